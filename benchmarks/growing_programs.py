"""Families of programs that grow in one direction each. A family maps a count to a source with that many repeats."""

from collections.abc import Callable, Iterable

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

T = "tensor<16x16xf32>"
STEPS = ("arith.addf", "arith.mulf", "arith.subf", "arith.maximumf")


def function(lines: Iterable[str], result: str, type: str = T, name: str = "@main") -> str:
    "A function of `%x` and `%v0`."
    header = f"func.func {name}(%x: {type}, %v0: {type}) -> {type} {{"
    return "\n".join([header, *lines, f"return {result} : {type}", "}", ""])


def product(result: str, lhs: str, rhs: str) -> str:
    return f"{result} = linalg.matmul ins({lhs}, {rhs} : {T}, {T}) outs(%x : {T}) -> {T}"


def chain(n: int, type: str = T) -> str:
    "Elementwise ops, each of which needs the last."
    return function((f"%v{i + 1} = {STEPS[i % 4]} %v{i}, %x : {type}" for i in range(n)), f"%v{n}", type)


def size_chain(n: int) -> str:
    "Integer ops, each of which needs the last, that end in the size of a tensor."
    kinds, type = ("arith.muli", "arith.addi", "arith.minsi", "arith.subi"), "tensor<?xf32>"
    lines = ["%zero = arith.constant 0 : index", f"%s0 = tensor.dim %x, %zero : {type}"]
    lines += [f"%s{i + 1} = {kinds[i % 4]} %s{i}, %s0 : index" for i in range(n)]
    lines += [f"%part = tensor.extract_slice %v0[0] [%s{n}] [1] : {type} to {type}", f"%y = math.absf %part : {type}"]
    return function(lines, "%y", type)


def many_uses(n: int) -> str:
    "One computed value that every other op reads."
    lines = [f"%shared = math.absf %x : {T}"]
    for i in range(n):
        lines += [product(f"%p{i}", "%shared", f"%v{i}"), f"%v{i + 1} = arith.addf %p{i}, %shared : {T}"]
    return function(lines, f"%v{n}")


def many_alive(n: int) -> str:
    "Results that are all made before the first is used again."
    lines = [product(f"%v{i + 1}", f"%v{i}", "%x") for i in range(n)]
    lines += [product(f"%v{n + i + 1}", f"%v{n + i}", f"%v{i}") for i in range(n)]
    return function(lines, f"%v{2 * n}")


def constants(n: int) -> str:
    lines = []
    for i in range(n):
        weights = np.arange(i, i + 256, dtype=np.float32).tobytes().hex()
        lines += [f'%c{i} = arith.constant dense<"0x{weights}"> : {T}', product(f"%v{i + 1}", f"%v{i}", f"%c{i}")]
    return function(lines, f"%v{n}")


def globals_(n: int) -> str:
    lines = []
    for i in range(n):
        lines += [f"%w{i} = util.global.load @w{i} : {T}", product(f"%v{i + 1}", f"%v{i}", f"%w{i}")]
    declared = [f"util.global private mutable @w{i} = dense<{i}.0> : {T}\n" for i in range(n)]
    return "".join(declared) + function(lines, f"%v{n}")


def functions(n: int) -> str:
    "Public functions, each with a kernel of its own: a loop over whole vector tiles, so that all are alike."
    return "".join(chain(1, f"tensor<{64 * (i + 2)}xf32>").replace("@main", f"@f{i}") for i in range(n))


def calls(n: int) -> str:
    "Private functions, each of which calls the next."

    def link(i: int) -> str:
        call = f"%r = func.call @f{i + 1}(%x, %p) : ({T}, {T}) -> {T}"
        return function([product("%p", "%v0", "%x"), call], "%r", name=f"private @f{i}" if i else "@main")

    return "".join(map(link, range(n))) + function([], "%v0", name=f"private @f{n}")


def graph(nodes: list[NodeProto], result: str, shape: list[int | str], weights: list[TensorProto]) -> ModelProto:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("v0", result))
    whole = helper.make_graph(nodes, "growing", [x], [y], weights)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)])


def layers(n: int, rows: int | str = 16) -> ModelProto:
    "An ONNX network of dense layers, with softmax and a residual."
    random, nodes, weights = np.random.default_rng(0), [], []
    for i in range(n):
        weights.append(numpy_helper.from_array(random.random((16, 16), np.float32), f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"p{i}"], f"dense{i}"),
            helper.make_node("Softmax", [f"p{i}"], [f"s{i}"], f"softmax{i}"),
            helper.make_node("Add", [f"s{i}", f"v{i}"], [f"v{i + 1}"], f"residual{i}"),
        ]
    return graph(nodes, f"v{n}", [rows, 16], weights)


def onnx_chain(n: int) -> ModelProto:
    "Elementwise ONNX nodes between transposes, at a size that only the run can tell."
    kinds = ("Relu", "Transpose", "Neg", "Transpose")
    nodes = [helper.make_node(kinds[i % 4], [f"v{i}"], [f"v{i + 1}"], f"node{i}") for i in range(n)]
    return graph(nodes, f"v{n}", ["n", "n"], [])


def wide(n: int, kind: str) -> ModelProto:
    "Many branches from one value, which one node of `kind` joins."
    weights = [
        numpy_helper.from_array(np.full(16, i + 2, np.float32) + np.arange(16, dtype="f"), f"w{i}") for i in range(n)
    ]
    nodes = [helper.make_node("Relu", ["v0"], ["shared"])]
    nodes += [helper.make_node("Mul", ["shared", f"w{i}"], [f"b{i}"]) for i in range(n)]
    joint = helper.make_node(kind, [f"b{i}" for i in range(n)], ["y"], **{"axis": 0} if kind == "Concat" else {})
    mean = helper.make_node("ReduceMean", ["y"], ["mean"])
    return graph([*nodes, joint, mean, helper.make_node("Add", ["v0", "mean"], ["z"])], "z", [16, 16], weights)


FAMILIES: dict[str, Callable[[int], str | ModelProto]] = {
    "chain": chain,
    "dynamic_chain": lambda n: chain(n, "tensor<?x?xf32>"),
    "scalar_chain": lambda n: chain(n, "f32"),
    "size_chain": size_chain,
    "many_uses": many_uses,
    "many_alive": many_alive,
    "constants": constants,
    "globals": globals_,
    "functions": functions,
    "calls": calls,
    "layers": layers,
    "dynamic_layers": lambda n: layers(n, "rows"),
    "onnx_chain": onnx_chain,
    "wide_sum": lambda n: wide(n, "Sum"),
    "wide_concat": lambda n: wide(n, "Concat"),
}
