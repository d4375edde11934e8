"""Whole products of 8-bit and 16-bit numbers, through every dot product instruction that can be run here."""

import ctypes
import itertools

import ml_dtypes
import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.llvmcpu.machine import object_code
from pyre_nb.options.targets import Target
from pyre_nb.runtime.linking import Library

KINDS = {
    "s8": (np.int8, "i8", "arith.extsi"),
    "u8": (np.uint8, "i8", "arith.extui"),
    "s16": (np.int16, "i16", "arith.extsi"),
    "bf16": (ml_dtypes.bfloat16, "bf16", "arith.extf"),
}
SIGNS = list(itertools.product(["s8", "u8"], repeat=2))
X86 = ["x86-64", "haswell", "alderlake", "cascadelake", "sapphirerapids"]
ARM = ["dotprod", "i8mm"]


def numbers(random, kind, shape):
    """Half of the integers are at an end of their range. The floats are small integers, so every sum is exact."""
    dtype = KINDS[kind][0]
    if kind == "bf16":
        return random.integers(-64, 65, shape).astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends, anywhere = random.choice([low, high], shape), random.integers(low, high + 1, shape)
    return np.where(random.random(shape) < 0.5, ends, anywhere).astype(dtype)


def tensor(shape, element):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def product(kinds, maps, shapes, *, dynamic="", weights=None, from_zero=False):
    """`maps` has the subscripts of both factors and the result. The loops in `dynamic` get no static size."""
    loops = list(dict.fromkeys(c for subscripts in maps[::-1] for c in subscripts if c.isalpha()))
    sums, suffix, zero = ("f32", "f", "0.0") if kinds[0] == "bf16" else ("i32", "i", "0")
    (_, x, widen_x), (_, y, widen_y) = (KINDS[kind] for kind in kinds)
    a, b, c = (
        tensor(
            ["?" if loop in dynamic else size for loop, size in zip(subscripts.split(","), shape, strict=True)], element
        )
        for subscripts, shape, element in zip(maps, shapes, (x, y, sums), strict=True)
    )
    indexing = ", ".join(f"affine_map<({', '.join(loops)}) -> ({subscripts})>" for subscripts in maps)
    iterators = ", ".join('"parallel"' if loop in maps[2] else '"reduction"' for loop in loops)
    constant = "" if weights is None else f'%w = arith.constant dense<"0x{weights.tobytes().hex()}"> : {b}'
    return f"""
    func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      {constant}
      %zero = arith.constant {zero} : {sums}
      %zeros = linalg.fill ins(%zero : {sums}) outs(%c : {c}) -> {c}
      %0 = linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{iterators}]}}
          ins(%a, {"%w" if constant else "%b"} : {a}, {b}) outs({"%zeros" if from_zero else "%c"} : {c}) {{
      ^bb0(%x: {x}, %y: {y}, %sum: {sums}):
        %wide_x = {widen_x} %x : {x} to {sums}
        %wide_y = {widen_y} %y : {y} to {sums}
        %term = arith.mul{suffix} %wide_x, %wide_y : {sums}
        %next = arith.add{suffix} %sum, %term : {sums}
        linalg.yield %next : {sums}
      }} -> {c}
      return %0 : {c}
    }}"""


@pytest.fixture
def check(emulated):
    """`check(machine, kinds, maps, shapes, ...)` compares with the interpreter, bit for bit, and gives the program."""

    def compare(machine, kinds, maps, shapes, *, constant=False, **options):
        random = np.random.default_rng(0)
        a, b = (numbers(random, kind, shape) for kind, shape in zip(kinds, shapes, strict=False))
        floats = kinds[0] == "bf16"
        c = (
            numbers(random, "bf16", shapes[2]).astype(np.float32)
            if floats
            else random.integers(-(2**31), 2**31, shapes[2], np.int32)
        )
        source = product(kinds, maps, shapes, weights=b if constant else None, **options)
        if machine in ARM:
            program = call = emulated(source, machine)
        else:
            program = call = pyre.compile(source, target_triple="x86_64-linux-gnu", target_cpu=machine)
            if not program.options.target.runs_on_host():
                call = pyre.interpret(program.ir("executable-targets"))
        np.testing.assert_array_equal(call(a, b, c), pyre.interpret(source)(a, b, c))
        return program

    return compare


def matmul(m, n, k):
    return ("m,k", "k,n", "m,n"), [(m, k), (k, n), (m, n)]


@pytest.mark.parametrize(
    "machine, kinds, instruction",
    [
        ("haswell", ("u8", "s8"), "vpmaddwd"),
        ("cascadelake", ("s8", "s8"), "vpdpbusd"),
        ("cascadelake", ("s16", "s16"), "vpdpwssd"),
        ("cooperlake", ("bf16", "bf16"), "vdpbf16ps"),
        ("sapphirerapids", ("s8", "u8"), "tdpbsud"),
        ("sapphirerapids", ("bf16", "bf16"), "tdpbf16ps"),
        ("dotprod", ("s8", "s8"), "sdot"),
        ("i8mm", ("u8", "s8"), "usmmla"),
    ],
)
def test_the_instruction_is_used(check, machine, kinds, instruction):
    assert instruction in check(machine, kinds, *matmul(19, 35, 71), constant=True).assembly


@pytest.mark.slow
@pytest.mark.parametrize("machine", X86 + ARM)
@pytest.mark.parametrize("kinds", SIGNS, ids="-".join)
def test_every_pair_of_signs(check, machine, kinds):
    check(machine, kinds, *matmul(7, 18, 37))


@pytest.mark.parametrize(
    "machine",
    ["sapphirerapids", *(pytest.param(m, marks=pytest.mark.slow) for m in ("haswell", "cascadelake", "i8mm"))],
)
@pytest.mark.parametrize("dynamic", ["mn", "mnk"])
def test_dynamic_sizes(check, machine, dynamic):
    program, random = (
        check(machine, ("s8", "s8"), *matmul(5, 3, 64), dynamic=dynamic, from_zero=True),
        np.random.default_rng(1),
    )
    if machine in X86 and not program.options.target.runs_on_host():
        pytest.skip(f"this machine cannot run code for {machine}")
    for m, n, k in [(0, 4, 4), (4, 0, 4), (3, 3, 0), (1, 1, 1), (16, 17, 5), (17, 16, 130), (33, 49, 7), (150, 97, 66)]:
        a, b = (numbers(random, "s8", shape) for shape in matmul(m, n, k if "k" in dynamic else 64)[1][:2])
        np.testing.assert_array_equal(program(a, b, np.ones((m, n), np.int32)), a.astype(int) @ b)


LAYOUTS = {
    "one row": matmul(1, 70, 96),
    "one row over": matmul(33, 33, 128),
    "transposed weights": (("m,k", "n,k", "m,n"), [(20, 64), (40, 64), (20, 40)]),
    "transposed activations": (("k,m", "k,n", "m,n"), [(64, 20), (64, 40), (20, 40)]),
    "transposed result": (("m,k", "k,n", "n,m"), [(20, 64), (64, 40), (40, 20)]),
    "batch": (("b,m,k", "b,k,n", "b,m,n"), [(3, 18, 40), (3, 40, 20), (3, 18, 20)]),
    "convolution": (("y+i,x+j,c", "i,j,c,f", "y,x,f"), [(6, 21, 32), (3, 3, 32, 24), (4, 19, 24)]),
    "strided convolution": (("2*y+i,2*x+j,c", "i,j,c,f", "y,x,f"), [(7, 37, 28), (3, 3, 28, 40), (3, 18, 40)]),
    "three channels": (("y+i,x+j,c", "i,j,c,f", "y,x,f"), [(6, 11, 3), (3, 3, 3, 16), (4, 9, 16)]),
    "packed by the user": (("m,k,i,l", "n,k,j,l", "m,n,i,j"), [(2, 9, 8, 4), (3, 9, 8, 4), (2, 3, 8, 8)]),
}


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["cascadelake", "sapphirerapids", "i8mm"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(check, machine, layout):
    check(machine, ("s8", "s8"), *LAYOUTS[layout], constant=True, from_zero=True)


def test_a_convolution_keeps_its_sums_in_tiles(check, filecheck):
    program = check("sapphirerapids", ("u8", "s8"), *LAYOUTS["strided convolution"], constant=True, from_zero=True)
    lines = ["cpu.tile_zero", "scf.for", "scf.for", "cpu.tdpbusd", "cpu.tile_store"]
    filecheck(program.ir("executable-targets"), "\n".join(f"CHECK: {line}" for line in lines))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_random_products(check, seed):
    random = np.random.default_rng(seed)
    kinds = [*SIGNS, ("bf16", "bf16"), ("s16", "s16"), ("u8", "s16")][random.integers(7)]
    dynamic, constant = [("", True), ("m", True), ("", False), ("n", False), ("k", False)][random.integers(5)]
    shapes = matmul(*random.integers(1, [80, 80, 200]).tolist())
    machine = [*X86[1:], "cooperlake", "sapphirerapids", *ARM][seed % 8]
    check(machine, kinds, *shapes, dynamic=dynamic, constant=constant, from_zero=seed % 3 == 0)


@pytest.mark.parametrize("cpu", ["cooperlake", "sapphirerapids"])
def test_bf16_is_summed_in_order_when_that_is_asked_for(cpu):
    source = product(("bf16", "bf16"), *matmul(8, 32, 64))
    program = pyre.compile(source, target_triple="x86_64-linux-gnu", target_cpu=cpu, reassociate_fp_reductions=False)
    assert "dpbf16ps" not in str(program.ir("executable-targets"))


QUANTIZED = """
func.func @main(%a: tensor<?x45xi8>, %b: tensor<45x21xi8>, %c: tensor<?x21xi32>, %p: i32, %q: i32) -> tensor<?x21xi32> {
  %0 = linalg.quantized_matmul ins(%a, %b, %p, %q : tensor<?x45xi8>, tensor<45x21xi8>, i32, i32)
      outs(%c : tensor<?x21xi32>) -> tensor<?x21xi32>
  return %0 : tensor<?x21xi32>
}"""
QUANTIZED_CONVOLUTION = """
func.func @main(%a: tensor<1x6x9x24xi8>, %b: tensor<3x3x24x21xi8>, %c: tensor<1x4x7x21xi32>, %p: i32, %q: i32)
    -> tensor<1x4x7x21xi32> {
  %0 = linalg.conv_2d_nhwc_hwcf_q ins(%a, %b, %p, %q : tensor<1x6x9x24xi8>, tensor<3x3x24x21xi8>, i32, i32)
      outs(%c : tensor<1x4x7x21xi32>) -> tensor<1x4x7x21xi32>
  return %0 : tensor<1x4x7x21xi32>
}"""


@pytest.mark.parametrize("cpu", ["host", pytest.param("generic", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "source, shapes",
    [(QUANTIZED, matmul(37, 21, 45)[1]), (QUANTIZED_CONVOLUTION, [(1, 6, 9, 24), (3, 3, 24, 21), (1, 4, 7, 21)])],
    ids=["matmul", "convolution"],
)
def test_zero_points(cpu, source, shapes):
    random, program = np.random.default_rng(0), pyre.compile(source, target_cpu=cpu)
    a, b, c = (numbers(random, "s8", shape) for shape in shapes)
    for points in [(0, 0), (-128, 127), (127, -128), (2**31 - 1, 12345)]:
        arguments = a, b, c.astype(np.int32), *points
        np.testing.assert_array_equal(program(*arguments), pyre.interpret(source)(*arguments))


def test_a_call_leaves_the_tiles_without_shapes_even_if_it_fails():
    if not Target.host().has("amx-int8"):
        pytest.skip("this machine has no matrix tiles")
    reader = "define void @read(ptr %p) {\n call void @llvm.x86.sttilecfg(ptr %p)\n ret void }"
    library, shapes = Library(object_code(reader, Target.host()), ["read"]), np.ones(64, np.uint8)
    divided = "%1 = arith.divsi %0, %c : tensor<9x32xi32>\n return %1"
    program = pyre.compile(product(("s8", "s8"), *matmul(9, 32, 64)).replace("return %0", divided))
    a, b, c = np.ones((9, 64), np.int8), np.ones((64, 32), np.int8), np.ones((9, 32), np.int32)
    assert "tdpbssd" in program.assembly and (program(a, b, c) == 65).all()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["read"])(shapes.ctypes.data)
    assert not shapes.any()
    with pytest.raises(pyre.PyreError, match="by zero"):
        program(a, b, 0 * c)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["read"])(shapes.ctypes.data)
    assert not shapes.any()
