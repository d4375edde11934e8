"""Each flag of global optimization and dispatch creation changes the IR, and the compiled results stay right."""

import numpy as np
import pytest
from test_fusion_passes import Function, count, dispatches, normal

import pyre_nb as pyre
from pyre_nb.errors import CompileError
from pyre_nb.flow.kinds import is_heavy, transpose_of
from pyre_nb.flow.nests import generics
from pyre_nb.ir.dialects.structured import shape_of
from pyre_nb.ir.passes import ops_named
from pyre_nb.pipeline.phases import lower

NO_PACKING = "--iree-opt-data-tiling=false"
SPLIT = "--iree-dispatch-creation-enable-split-reduction"
FUSE_PADDING = "--iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops"


def arguments_for(source, dynamic=5):
    """Small whole numbers, so that sums are exact in any order."""
    random = np.random.default_rng(0)
    *_, main = ops_named(pyre.parse(source), "func.func")
    shapes = [[dynamic if size < 0 else size for size in shape_of(argument)] for argument in main.args]
    types = [{"f": "float", "i": "int"}[(name := str(a.type.element_type))[0]] + name[1:] for a in main.args]
    return [random.integers(-3, 4, shape).astype(type) for shape, type in zip(shapes, types, strict=True)]


def compiled(source, *flags, phase="dispatch-creation"):
    """The IR after `phase`, once the machine code has agreed with the interpreter."""
    program, arguments = pyre.compile(source, *flags, verify_each=True), arguments_for(source)
    np.testing.assert_allclose(program(*arguments), pyre.interpret(source)(*arguments), rtol=1e-5, atol=1e-5)
    return program.ir(phase)


def lowered(source, *flags, phase="dispatch-creation"):
    return lower(pyre.parse(source), pyre.Options(*flags), to=phase)


def matmul(m, k, n):
    f = Function(a=f"{m}x{k}", b=f"{k}x{n}")
    return f.returning(f.named("matmul", ["%a", "%b"], f"{m}x{n}"))


def padded_convolution(size=9, channels=3, features=8, batch=1):
    f = Function(x=f"{batch}x{size}x{size}x{channels}", w=f"3x3x{channels}x{features}")
    padded = f.pad("%x", [0, 1, 1, 0], f"{batch}x{size + 2}x{size + 2}x{channels}")
    return f.returning(f.named("conv_2d_nhwc_hwcf", [padded, "%w"], f"{batch}x{size}x{size}x{features}"))


def transposes(module):
    return sum(transpose_of(op.results[0]) is not None for op in generics(module))


@pytest.mark.parametrize(
    ("flags", "named"),
    [("--iree-opt-level=O1", 1), ("--iree-opt-level=O2", 0), ("--iree-opt-level=O0 --iree-opt-generalize-matmul", 0)],
)
def test_matmuls_are_generalized_from_o2(flags, named):
    assert count(compiled(matmul(5, 7, 9), flags, NO_PACKING), "linalg.matmul") == named


@pytest.mark.parametrize(("level", "left"), [("O2", 1), ("O3", 0)])
def test_a_named_matmul_absorbs_a_transpose_at_o3(level, left):
    f = Function(a="7x5", b="7x9")
    source = f.returning(f.named("matmul", [f.transpose("%a", [1, 0], "5x7"), "%b"], "5x9"))
    module = compiled(source, f"--iree-opt-level={level}", "--iree-opt-generalize-matmul=false", NO_PACKING)
    assert transposes(module) == count(module, "linalg.matmul") == left


@pytest.mark.parametrize(("through", "left"), [(True, 0), (False, 2)])
def test_transposes_through_a_convolution(through, left):
    f = Function(x="2x6x6x4", w="5x4x3x3")
    y = f.named("conv_2d_nchw_fchw", [f.transpose("%x", [0, 3, 1, 2], "2x4x6x6"), f.weights(5, 4, 3, 3)], "2x5x4x4")
    source = f.returning(f.transpose(y, [0, 2, 3, 1], "2x4x4x5"))
    assert transposes(compiled(source, f"--iree-global-opt-propagate-transposes-through-conv={through}")) == left


@pytest.mark.parametrize(("through", "left"), [(True, 0), (False, 2)])
def test_transposes_through_a_pad(through, left):
    f = Function(x="4x6")
    source = f.returning(f.transpose(f.pad(f.transpose("%x", [1, 0], "6x4"), [1, 2], "8x8"), [1, 0], "8x8"))
    assert transposes(compiled(source, f"--iree-global-opt-enable-sink-transpose-through-pad={through}")) == left


@pytest.mark.parametrize(("flag", "whole"), [(False, (4, 5)), (True, (5, 4))])
def test_outer_dim_concat(flag, whole):
    f = Function(a="4x2", b="4x3")
    source = f.returning(f.add("4x5", "tensor.concat dim(1) %a, %b : (tensor<4x2xf32>, tensor<4x3xf32>) -> $"))
    module = compiled(source, f"--iree-opt-outer-dim-concat={flag}")
    assert {shape_of(op.results[0]) for op in ops_named(module, "tensor.insert_slice")} == {whole}


def test_im2col_costs_one_more_dispatch():
    source = padded_convolution()
    module = compiled(source, "--iree-global-opt-use-im2col-for-convs")
    assert dispatches(module) == dispatches(lowered(source)) + 1 and "81x27xf32" in str(module)


def test_numeric_precision_reduction():
    f = Function(a="9x40xi8", b="40x33xi8")
    a = f.add("9x40", "arith.sitofp %a : tensor<9x40xi8> to $")
    b = f.add("40x33", "arith.uitofp %b : tensor<40x33xi8> to $")
    source, flag = f.returning(f.named("matmul", [a, b], "9x33")), "--iree-opt-numeric-precision-reduction"
    assert count(compiled(source, flag), "arith.mulf") == 0 < count(lowered(source), "arith.mulf")


def test_padding_of_matmuls():
    flags = "--iree-flow-enable-padding-linalg-ops --iree-flow-linalg-ops-padding-size=8"
    assert [op.static_extents() for op in generics(compiled(matmul(5, 7, 9), flags, NO_PACKING)) if is_heavy(op)] == [
        [8, 16, 8]
    ]


@pytest.mark.parametrize(
    ("flags", "early", "late"),
    [
        ("", True, True),
        ("--iree-opt-data-tiling", False, True),
        ("--iree-opt-data-tiling --iree-global-opt-data-tiling", False, True),
        ("--iree-dispatch-creation-data-tiling", False, True),
        ("--iree-global-opt-data-tiling=false", False, False),
        ("--iree-opt-data-tiling=false --iree-dispatch-creation-data-tiling", False, False),
    ],
)
def test_the_paths_of_data_tiling(flags, early, late):
    source = matmul(12, 5, 130)
    assert ("mmt4d" in str(lowered(source, flags, phase="global-optimization"))) == early
    assert ("mmt4d" in str(lowered(source, flags))) == late


@pytest.mark.parametrize(("hoisting", "packs"), [(True, 1), (False, 2)])
def test_late_data_tiling_packs_weights_ahead_of_time(hoisting, packs):
    f = Function(a="12x5")
    source = f.returning(f.op("math.absf", f.named("matmul", ["%a", f.weights(5, 130)], "12x130")))
    module = compiled(source, "--iree-opt-data-tiling", f"--iree-opt-const-expr-hoisting={hoisting}")
    assert (dispatches(module), count(module, "linalg.pack")) == (1, packs)


def test_late_data_tiling_of_bytes():
    f = Function(a="12x7xi8", b="7x70xi8")
    compiled(f.returning(f.named("matmul", ["%a", "%b"], f.constant("12x70xi32", "0"))), "--iree-opt-data-tiling")


def row_sums(rows, columns, axis):
    f = Function(x=f"{rows}x{columns}")
    kept = f.constant(str([columns, rows][axis]), "2.0")
    return f, f.named("reduce { arith.addf }", ["%x"], kept, f" dimensions = [{axis}]")


@pytest.mark.parametrize(("flag", "expected"), [(True, 1), (False, 2)])
def test_reshapes_move_through_reductions(flag, expected):
    f, sums = row_sums(6, 10, axis=1)
    source = f.returning(f.op("math.absf", f.expand(sums, [[0, 1]], "2x3")))
    f = Function(x="2x3x10", bias="3")
    scaled = f.op("arith.mulf", "%x", f.broadcast("%bias", [0, 2], "2x3x10"))
    sums = f.named("reduce { arith.addf }", [f.collapse(scaled, [[0, 1], [2]], "6x10")], "6", " dimensions = [1]")
    flags = f"--iree-dispatch-creation-enable-aggressive-reshape-movement={flag}"
    compiled(source, flags)
    assert dispatches(compiled(f.returning(sums), flags)) == expected


def test_a_split_reduction_is_two_dispatches():
    f, sums = row_sums(4096, 16, axis=0)
    module = compiled(f.returning(sums), SPLIT)
    assert dispatches(module) == 2 and "tensor<64x16xf32>" in str(module)
    assert dispatches(lowered(f.returning(sums), SPLIT, "--iree-llvmcpu-reassociate-fp-reductions=false")) == 1


@pytest.mark.parametrize(("low", "parts"), [(False, 64), (True, 8)])
def test_low_parallelism_makes_fewer_parts(low, parts):
    flag = f"--iree-dispatch-creation-split-reduction-low-parallelism={low}"
    assert f"tensor<{parts}x128x128xf32>" in str(lowered(matmul(128, 32768, 128), SPLIT, flag))
    assert f"tensor<{parts}x7x70xf32>" in str(compiled(matmul(7, 4096, 70), SPLIT, flag))


@pytest.mark.slow
def test_a_deep_convolution_is_split():
    source = padded_convolution(size=3, channels=256, features=20)
    assert dispatches(compiled(source, SPLIT)) == dispatches(lowered(source)) + 1


@pytest.mark.parametrize("rows", ["4", "?"])
def test_a_pad_as_a_kernel(rows):
    f = Function(x=f"{rows}x6")
    source = f.returning(f.pad(f.op("math.absf", "%x"), [0, 2], f"{rows}x10"))
    module = compiled(source, "--iree-flow-enable-pad-handling", phase="flow")
    assert (count(module, "tensor.pad"), count(module, "flow.dispatch")) == (1, 2)
    assert count(lowered(source), "tensor.pad") == 0


@pytest.mark.parametrize("sizes", [(9, 3, 8, 1), pytest.param((40, 16, 70, 2), marks=pytest.mark.slow)])
def test_a_pad_joins_its_convolution(sizes):
    source = padded_convolution(*sizes)
    assert (dispatches(compiled(source, FUSE_PADDING)), dispatches(lowered(source))) == (1, 2)


@pytest.mark.slow
def test_a_fused_pad_stores_no_whole_copy():
    source = padded_convolution(120, 16, 16)
    assert "122x122x16" in str(lowered(source, phase="executable-targets"))
    assert "122x122x16" not in str(compiled(source, FUSE_PADDING, phase="executable-targets"))


def test_masks_as_bytes():
    f = Function(x="3", y="3")
    mask = f.constant("3xi1", "[true, false, true]")
    source = f.returning(f.add("3", f"arith.select {mask}, %x, %y : tensor<3xi1>, $"))
    module = compiled(source, "--pyre-promote-i1-to-i8", phase="flow")
    assert "xi1>" not in str(module) and count(module, "flow.dispatch") == 1


def test_tracing_prints_from_compiled_code_on_every_trip(capfd):
    source = """
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%y = %x) -> (tensor<?xf32>) {
        %z = arith.addf %y, %y : tensor<?xf32>
        scf.yield %z : tensor<?xf32>
      }
      return %r : tensor<?xf32>
    }"""
    assert pyre.compile(source, "--iree-flow-trace-dispatch-tensors")(np.float32([1, 7])).tolist() == [8, 56]
    printed = capfd.readouterr().err
    assert printed.count(" inputs ===") == printed.count(" outputs ===") == 3 and "56" in printed


def test_a_benchmark_function_runs_the_kernels():
    program = pyre.compile(matmul(5, 7, 9), "--iree-flow-export-benchmark-funcs")
    assert list(program) == ["main_benchmark"] and program() is None
    assert [row.calls for row in program.profile()] == [1]
    with pytest.raises(CompileError, match="has no zero"):
        pyre.compile("func.func @f(%x: tensor<?xf32>) { return }", "--iree-flow-export-benchmark-funcs")


def test_stripped_weights():
    f = Function(x="2x5")
    source = f.returning(f.named("matmul", [f.named("matmul", ["%x", f.weights(5, 7)], "2x7"), f.weights(7, 3)], "2x3"))
    program, x = pyre.compile(source, "--pyre-strip-and-splat-constants"), normal(2, 5)
    np.testing.assert_allclose(program(x), x @ np.ones((5, 7)) @ np.full((7, 3), 0.5), rtol=1e-5)
    assert "dense<[" not in str(program.ir("input"))


def test_a_global_that_grows_in_compiled_code():
    program = pyre.compile("""
    util.global private mutable @seen : tensor<?x2xi32>
    func.func @main(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
      %old = util.global.load @seen : tensor<?x2xi32>
      %new = tensor.concat dim(0) %old, %x : (tensor<?x2xi32>, tensor<?x2xi32>) -> tensor<?x2xi32>
      util.global.store %new, @seen : tensor<?x2xi32>
      return %new : tensor<?x2xi32>
    }""")
    rows = np.arange(12, dtype=np.int32).reshape(6, 2)
    assert "@seen_d0" in str(program.ir("flow"))
    for start, stop in [(0, 1), (1, 1), (1, 6)]:
        np.testing.assert_array_equal(program(rows[start:stop]), rows[:stop])
