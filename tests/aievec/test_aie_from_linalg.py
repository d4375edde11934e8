"""From linalg to a core: the same numbers in the simulator and from both back ends, in tiles that fit."""

from math import prod

import numpy as np
import pytest
from aie_models import call_entry, compile_cpp, main_of, run_llvm, with_entry

import pyre_nb as pyre
from pyre_nb.aievec.samples import instructions, matmul_program, random_value, sample
from pyre_nb.errors import PyreWarning
from pyre_nb.interpreter.program import results_of
from pyre_nb.ir.build import bit_width
from pyre_nb.ir.dialects.structured import shape_of

pytestmark = pytest.mark.filterwarnings("error::pyre_nb.errors.PyreWarning")
TARGETS = [("aie", "cpp"), ("aie2", "cpp"), ("aie2", "llvmir"), ("aie2p", "cpp"), ("aie2p", "llvmir")]


def tensors(*shapes):
    return [f"tensor<{shape}>" for shape in shapes]


def named(op, x, y, z, attributes=""):
    x, y, z = tensors(x, y, z)
    return sample(
        f"%x: {x}, %y: {y}, %z: {z}", z, f"%r = linalg.{op} {attributes} ins(%x, %y : {x}, {y}) outs(%z : {z}) -> {z}"
    )


def fir(count, taps, element="i16", sums="i32"):
    return named("conv_1d", f"{count + taps - 1}x{element}", f"{taps}x{element}", f"{count}x{sums}")


def elementwise(shape, source, result, body):
    x, r = tensors(f"{shape}x{source}", f"{shape}x{result}")
    return sample(f"%x: {x}, %y: {x}", r, body.replace("X", x).replace("R", r).replace("W", f"tensor<{shape}xi32>"))


GAIN = """%a = arith.extsi %x : X to W
  %b = arith.extsi %y : X to W
  %n = arith.constant dense<15> : W
  %p = arith.muli %a, %b : W
  %s = arith.shrsi %p, %n : W
  %r = arith.trunci %s : W to R"""
ROW_MAXIMA = (
    """%r = linalg.reduce { arith.maxsi } ins(%x : tensor<20x35xi32>) outs(%y : tensor<20xi32>) dimensions = [1]"""
)
TRANSPOSED = """indexing_maps = [
  affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]"""
LAYER = """%w = arith.constant dense<[[1, -2, 3], [-4, 5, -6]]> : tensor<2x3xi8>
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<3x3x2xi8> into tensor<9x2xi8>
  %zeros = arith.constant dense<0> : tensor<9x3xi32>
  %p = linalg.matmul ins(%rows, %w : tensor<9x2xi8>, tensor<2x3xi8>) outs(%zeros : tensor<9x3xi32>) -> tensor<9x3xi32>
  %gains = tensor.splat %gain : tensor<9x3xi32>
  %q = arith.muli %p, %gains : tensor<9x3xi32>
  %part = tensor.extract_slice %q[1, 0] [2, 3] [2, 1] : tensor<9x3xi32> to tensor<2x3xi32>
  %r = tensor.insert_slice %part into %p[0, 0] [2, 3] [1, 1] : tensor<2x3xi32> into tensor<9x3xi32>"""

# Each program, the instruction that aie2 should use for it, and whether the first generation can vectorize it.
PROGRAMS = {
    "i8 matmul": (lambda: matmul_program(13, 21, 35), "matmul", True),
    "i16 fir": (lambda: fir(70, 7), "fma_conv", True),
    "bf16 axpy": (
        lambda: elementwise("3x37", "bf16", "bf16", "%p = arith.mulf %x, %y : X\n%r = arith.addf %p, %y : X"),
        "mac_elem",
        False,
    ),
    "layer": (lambda: sample("%x: tensor<3x3x2xi8>, %gain: i32", "tensor<9x3xi32>", LAYER), "matmul", True),
    "i16 matmul": (lambda: matmul_program(5, 17, 9, "i16", "i32"), "matmul", True),
    "i64 sums": (lambda: matmul_program(5, 9, 6, "i16", "i64"), "matmul", False),
    "bf16 matmul": (lambda: matmul_program(9, 10, 19, "bf16", "f32"), "matmul", False),
    "bf16 sums": (lambda: matmul_program(4, 6, 9, "bf16", "bf16"), "matmul", False),
    "f32 matmul": (lambda: matmul_program(3, 18, 5, "f32", "f32"), "mul_elem", True),
    "i32 matmul": (lambda: matmul_program(2, 17, 37, "i32", "i32"), "mac_elem", True),
    "unsigned": (
        lambda: named("matmul", "5x9xi8", "9x7xi8", "5x7xi32", "{cast = #linalg.type_fn<cast_unsigned>}"),
        "matmul",
        False,
    ),
    "transposed": (lambda: named("matmul", "9x5xi8", "7x9xi8", "5x7xi32", TRANSPOSED), "matmul", True),
    "batched": (lambda: named("batch_matmul", "3x5x9xi8", "3x9x7xi8", "3x5x7xi32"), "matmul", True),
    "matvec": (lambda: named("matvec", "33x5xi16", "5xi16", "33xi32"), "mac_elem", True),
    "long fir": (lambda: fir(40, 37), "fma_conv", True),
    "i8 fir": (lambda: fir(100, 11, "i8"), "fma_conv", True),
    "wrapping fir": (lambda: fir(33, 4, "i16", "i16"), "fma_conv", True),
    "bf16 fir": (lambda: fir(20, 3, "bf16", "f32"), "mac_elem", False),
    "2-d filter": (lambda: named("conv_2d", "6x22xi16", "3x3xi16", "4x20xi32"), "fma_conv", True),
    "gain": (lambda: elementwise("700", "i16", "i16", GAIN), "mul_elem", True),
    "row maxima": (
        lambda: sample("%x: tensor<20x35xi32>, %y: tensor<20xi32>", "tensor<20xi32>", ROW_MAXIMA),
        "max",
        False,
    ),
}


def lower(source, target="aie2", backend="cpp", memory=1024):
    pipeline = f"convert-linalg-to-aievec{{aie-target={target} target-backend={backend} local-memory={memory}}}"
    return pyre.parse(str(pyre.opt(source, pipeline)))


def arguments_for(module):
    rng = np.random.default_rng(0)
    return [random_value(type, rng) for type in main_of(module).function_type.inputs]


def assert_same(found, expected):
    """Integers are equal. Floats may differ by the order of a sum, or by two roundings to bf16."""
    for x, y in zip(results_of(found), results_of(expected), strict=True):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        bound = 0 if y.dtype.kind == "i" else 1e-5 if y.dtype == np.float32 else 2**-6
        assert np.allclose(x.astype(float), y.astype(float), bound, bound) if bound else (x == y).all()


def cases():
    for i, (name, (_, _, first)) in enumerate(PROGRAMS.items()):
        others = TARGETS[2:] if i < 4 else [TARGETS[2 + i % 3]]
        for target, backend in TARGETS[not first : 2] + others:
            quick = (target, backend) == TARGETS[1] or i < 2
            yield pytest.param(name, target, backend, marks=[pytest.mark.slow] * (not quick or i > 3))


@pytest.mark.parametrize(("name", "target", "backend"), list(cases()))
def test_simulated(name, target, backend):
    source = PROGRAMS[name][0]()
    module, arguments = lower(source, target, backend), arguments_for(source)
    program, expected = pyre.simulate(module), pyre.interpret(source)(*arguments)
    assert_same(program(*arguments), expected)
    assert not program.report.overreads and not program.report.unaligned
    assert target != "aie2" or PROGRAMS[name][1] in instructions(module)
    for kernel in (op for op in module.ops if "aievec.kernel" in op.attributes):
        assert sum(prod(shape_of(x)) * bit_width(x.type) // 8 for x in kernel.args if shape_of(x)) <= 1024
    if backend == "llvmir" and list(PROGRAMS).index(name) < 4:
        assert_same(tuple(run_llvm(pyre.translate(with_entry(module), "llvmir"), module, arguments)), expected)


@pytest.mark.parametrize("target", ["aie2", pytest.param("aie", marks=pytest.mark.slow)])
def test_compiled_cpp(target, tmp_path):
    sources = [make() for make, _, first in list(PROGRAMS.values())[:4] if first or target != "aie"]
    modules = [lower(source, target) for source in sources]
    addresses = compile_cpp([pyre.translate(with_entry(module), "cpp") for module in modules], tmp_path)
    for source, module, address in zip(sources, modules, addresses, strict=True):
        arguments = arguments_for(source)
        assert_same(tuple(call_entry(address, module, arguments)), pyre.interpret(source)(*arguments))


def test_a_large_product_fits_by_default():
    module = pyre.opt(matmul_program(1000, 2000, 3000), "convert-linalg-to-aievec{aie-target=aie2}")
    size = sum(prod(shape_of(x)) * bit_width(x.type) // 8 for x in module.ops.first.args)
    assert 16384 < size <= 32768


def test_memrefs_may_have_dynamic_sizes():
    a, c = "memref<?x?xi8>", "memref<?x?xi32>"
    program = pyre.simulate(
        lower(sample(f"%a: {a}, %b: {a}, %c: {c}", "", f"linalg.matmul ins(%a, %b : {a}, {a}) outs(%c : {c})"))
    )
    for m, n, k in [(17, 3, 20), (1, 1, 1), (2, 3, 0)]:
        x, y = (np.random.default_rng(0).integers(-128, 128, shape, np.int8) for shape in ((m, k), (k, n)))
        z = np.ones((m, n), np.int32)
        program(x, y, z)
        assert (z == x.astype(int) @ y + 1).all()


def test_several_results_and_an_argument_that_is_returned():
    source = """func.func @main(%x: tensor<40xi32>) -> (tensor<40xi32>, i32, tensor<40xi32>, tensor<40xi32>) {
      %y = arith.addi %x, %x : tensor<40xi32>
      %c = arith.constant 3 : index
      %s = tensor.extract %y[%c] : tensor<40xi32>
      return %y, %s, %x, %y : tensor<40xi32>, i32, tensor<40xi32>, tensor<40xi32>
    }"""
    x = np.arange(40, dtype=np.int32)
    assert_same(pyre.simulate(source, target="aie2")(x), pyre.interpret(source)(x))


@pytest.mark.parametrize(
    ("element", "body", "reason"),
    [("i32", "%r = arith.remui %x, %y : X", "no tile"), ("f32", "%r = arith.divf %x, %y : X", "arith.divf")],
)
def test_what_has_no_vector_form_warns_and_is_right(element, body, reason):
    source = elementwise("40", element, element, body)
    with pytest.warns(PyreWarning, match=f"sample.mlir:2:.*scalar loops.*{reason}"):
        module = lower(source)
    arguments = arguments_for(source)
    assert_same(pyre.simulate(module)(*arguments), pyre.interpret(source)(*arguments))
    assert "for (" in pyre.translate(module, "cpp") and not instructions(module)


def test_a_tensor_of_one_number_is_not_read_as_a_vector():
    x, y = tensors("40xi16", "i16")
    body = f"""%b = linalg.broadcast ins(%y : {y}) outs(%x : {x}) dimensions = [0]
      %r = arith.muli %x, %b : {x}"""
    program = pyre.simulate(sample(f"%x: {x}, %y: {y}", x, body), target="aie2")
    assert program(np.ones(40, np.int16), 3).tolist() == [3] * 40 and not program.report.overreads


def test_padding_never_meets_an_infinity():
    source, x, h = fir(16, 37, "f32", "f32"), np.ones(52, np.float32), np.ones(37, np.float32)
    x[51] = np.inf
    assert pyre.simulate(source, target="aie2")(x, h, np.zeros(16, np.float32)).tolist() == [37] * 15 + [np.inf]


def test_refusals():
    with pytest.raises(pyre.CompileError, match="static shape"):
        lower(elementwise("?", "i32", "i32", "%r = arith.addi %x, %y : X"))
    with pytest.raises(pyre.OptionError, match="from 1 to 32768"):
        lower(fir(8, 2), "aie", memory=65536)
    with pytest.raises(pyre.OptionError, match="aie, aie2, aieml, aie2p"):
        pyre.simulate(fir(8, 2))
    loop = """%c1 = arith.constant 1 : index
      %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %x) -> tensor<8xi32> {
        %u = arith.addi %t, %t : tensor<8xi32>
        scf.yield %u : tensor<8xi32>
      }"""
    with pytest.raises(pyre.CompileError, match=r"sample.mlir:3:.*scf.for on tensors"):
        lower(sample("%x: tensor<8xi32>, %n: index", "tensor<8xi32>", loop))
