"""The 23 Flow passes, by name: the IR that each makes, its results, and a program that it leaves alone."""

from dataclasses import dataclass

import numpy as np
import pytest
from test_flow_flags import arguments_for, matmul
from test_fusion_passes import Function

import pyre_nb as pyre
from pyre_nb.errors import CompileError, OptionError
from pyre_nb.flow.matrix_products import ConvertConv1x1ToMatmul, ConvertConvToImg2Col
from pyre_nb.flow.outer_concat import ConcatAlongOuterDim
from pyre_nb.flow.padded_products import PadLinalgOps
from pyre_nb.flow.split_reduction import SplitLongReductions
from pyre_nb.flow.to_generics import ConvertElementwiseToLinalg, GeneralizeNamedOps
from pyre_nb.flow.whole_numbers import OptimizeNumerics
from pyre_nb.options.flags import Options
from pyre_nb.pipeline.phases import pipeline
from pyre_nb.pipeline.registry import PASSES


def one(result, text, before="", **arguments):
    """A function of one op, after the lines `before`."""
    f = Function(**arguments)
    f.lines.append(before)
    return f.returning(f.add(result, text))


def conv(name, image, filter, result, **settings):
    f = Function(x=image, w=filter, y=result)
    given = ", ".join(f"{key} = dense<{values}> : tensor<{len(values)}xi64>" for key, values in settings.items())
    return f.returning(f.named(f"{name} {{{given}}}", ["%x", "%w"], "%y"))


def after(source, *passes):
    return str(pyre.opt(source, f"builtin.module({', '.join(passes)})"))


def sums(dimension):
    f = Function(x="3x3", y="3")
    source = f.returning(f.named("reduce { arith.addf }", ["%x"], "%y", f" dimensions = [{dimension}]"))
    return after(source, "iree-global-opt-generalize-linalg-named-ops")


def two_steps(second, between=""):
    f = Function(x="4")
    first = f.op("math.absf", "%x")
    f.lines.append(between)
    return after(f.returning(f.op(second, first)), "convert-elementwise-to-linalg")


T4, DYNAMIC = "tensor<4xf32>", "tensor<?x2xf32>"
C0 = "%c0 = arith.constant 0 : index"
DISPATCH, OUTLINE = "iree-flow-dispatch-linalg-on-tensors-pass", "iree-flow-outline-dispatch-regions2"
PLAIN = one("4", "arith.negf %x : $", x="4")
WORKGROUPS = after(matmul(2, 3, 4), DISPATCH)
PAD = f"tensor.pad %x low[1] high[2] {{{{ ^bb0(%i: index): {{}} }}}} : {T4} to $"
STATE = """
util.global private mutable @state : {0}
func.func @main(%x: {0}) -> {0} {{
  util.global.store %x, @state : {0}
  %y = util.global.load @state : {0}
  return %y : {0}
}}"""
SPLATS = f"""
func.func @main(%x: {T4}) -> ({T4}, {T4}) {{
  %a = flow.tensor.clone %x : {T4}
  %one = arith.constant 1.0 : f32
  %b = flow.tensor.splat %one : {T4}
  return %a, %b : {T4}, {T4}
}}"""
WEIGHTS = """
util.global private {0} @a = dense<[1.0, 1.0]> : tensor<2xf32>
util.global private @scalar = 7.0 : f32
util.global private {0} @b = dense<[3, 4]> : tensor<2xi8>
util.global private {0} @c = dense<[3.0, 4.0]> : tensor<2xf16>
func.func @main() -> tensor<2xf32> {{
  %a = util.global.load @a : tensor<2xf32>
  return %a : tensor<2xf32>
}}"""


@dataclass
class Case:
    source: str
    checks: str
    "What the output holds, in order, between bars. A leading `!` means that it does not."
    untouched: str


CASES = {
    "iree-flow-convert-conv2d-1x1-to-matmul": Case(
        conv("conv_2d_nhwc_hwcf", "1x4x5x2", "1x1x2x7", "1x4x5x7"),
        "collapse_shape | linalg.matmul {{.*}}tensor<20x2xf32>, tensor<2x7xf32> | expand_shape",
        conv("conv_2d_nhwc_hwcf", "1x?x?x2", "1x1x2x7", "1x?x?x7"),
    ),
    "iree-flow-convert-conv2d-to-img2col": Case(
        conv("conv_2d_nhwc_hwcf", "1x7x7x2", "3x3x2x4", "1x3x3x4", strides=[2, 2]),
        "tensor<1x3x3x3x3x2xf32> | linalg.generic | linalg.matmul {{.*}}tensor<9x18xf32>, tensor<18x4xf32>",
        conv("conv_2d_nhwc_hwcf", "1x7x7x2", "3x3x2x4", "1x3x3x4", dilations=[2, 2]),
    ),
    "iree-flow-convert-tensor-ops-pass": Case(
        one("3", "tensor.extract_slice %x[1, 0] [1, 3] [1, 1] : tensor<4x3xf32> to $", x="4x3"),
        "flow.tensor.slice | flow.tensor.reshape",
        one("4", "tensor.extract_slice %x[0, 1] [4, 1] [1, 1] : tensor<4x3xf32> to $", x="4x3"),
    ),
    "iree-flow-convert-linalg-tensor-ops-pass": Case(
        one("?", f"tensor.collapse_shape %x [[0, 1]] : {DYNAMIC} into $", x="?x2"),
        "arith.muli | flow.tensor.reshape %x",
        one("4", "linalg.fill ins(%zero : f32) outs(%x : $) -> $", x="4"),
    ),
    "iree-flow-convert-linalg-tensor-ops-pass{run-before-dispatch-region-formation=false}": Case(
        one("4", "linalg.fill ins(%zero : f32) outs(%x : $) -> $", x="4"),
        "flow.tensor.splat %zero",
        one("?", f"tensor.collapse_shape %x [[0, 1]] : {DYNAMIC} into $", x="?x2"),
    ),
    "iree-flow-deduplicate-executables": Case(
        after(two_steps("math.absf"), DISPATCH, OUTLINE),
        "private @main_dispatch_0 | !executable private | dispatch @main_dispatch_0 | dispatch @main_dispatch_0",
        after(two_steps("arith.negf"), DISPATCH, OUTLINE),
    ),
    DISPATCH: Case(
        matmul(2, 3, 4),
        "flow.dispatch.workgroups | flow.dispatch.tensor.load | linalg.matmul | flow.dispatch.tensor.store",
        one("400", "linalg.fill ins(%zero : f32) outs(%x : $) -> $", x="400"),
    ),
    "iree-flow-expand-global-dynamic-dims": Case(
        STATE.format(DYNAMIC),
        "mutable @state_d0 = 0 | private @state_d1 = 2 | store {{.*}}@state_d0 | load @state_d0 | tie_shape",
        STATE.format(T4),
    ),
    "iree-flow-export-benchmark-funcs-pass": Case(
        PLAIN,
        "@_benchmark_input_0 {noinline} = dense<0 | private @main{{.*}}noinline"
        ' | @main_benchmark() {{.*}}benchmark = "entry" | call @main | util.optimization_barrier',
        PLAIN.replace("func.func", "func.func private"),
    ),
    "iree-flow-form-streams": Case(
        SPLATS, "flow.ex.stream.fragment | flow.tensor.clone | flow.ex.stream.fragment | flow.tensor.splat", PLAIN
    ),
    "iree-flow-fusion-of-tensor-ops": Case(
        two_steps("arith.negf"), "linalg.generic | math.absf | !linalg.generic | arith.negf", sums(1)
    ),
    "iree-flow-hoist-unstreamable-ops": Case(
        SPLATS,
        "arith.constant | flow.tensor.clone | flow.tensor.splat",
        SPLATS.replace("arith.constant 1.0 : f32", f"flow.tensor.load %a[%c0] : {T4}").replace("%a =", f"{C0} %a ="),
    ),
    "iree-flow-inject-dispatch-tracing": Case(
        after(WORKGROUPS, OUTLINE),
        'trace "main_dispatch_0::{{.*}} inputs" = [%a | flow.dispatch @ | trace "main_dispatch_0::{{.*}} outputs"',
        WORKGROUPS,
    ),
    "iree-flow-insert-constant-clones": Case(
        one("2", "arith.constant dense<[1.0, 2.0]> : $"), "arith.constant dense | flow.tensor.clone | return", PLAIN
    ),
    "iree-flow-interchange-generic-ops": Case(sums(0), '(d1, d0){{.*}}["parallel", "reduction"]', sums(1)),
    OUTLINE: Case(
        WORKGROUPS, "executable private @main_dispatch_0 | matmul | @main( | dispatch @main_dispatch_0", PLAIN
    ),
    "iree-flow-outline-large-constants": Case(
        one("7", "arith.constant dense<1.0> : $"),
        "util.global private @_large_const_0 {noinline} | util.global.load @_large_const_0",
        one("6", "arith.constant dense<1.0> : $"),
    ),
    "iree-flow-pad-linalg-ops": Case(
        matmul(5, 8, 3),
        "tensor.pad | linalg.matmul {{.*}}tensor<8x8xf32>, tensor<8x4xf32> | extract_slice {{.*}}[5, 3]",
        matmul(4, 8, 12),
    ),
    "iree-flow-convert-matmul-to-mmt4d": Case(
        matmul(8, 4, 12), "linalg.mmt4d {{.*}}tensor<2x1x4x4xf32>, tensor<3x1x4x4xf32>", matmul(8, 5, 12)
    ),
    "iree-flow-pad-tensor-to-subtensor-insert": Case(
        one("7", PAD.format("tensor.yield %zero : f32"), x="4"),
        "tensor.empty | linalg.fill | tensor.insert_slice %x {{.*}}[1] [4] [1]",
        one("7", PAD.format("%n = arith.negf %zero : f32 tensor.yield %n : f32"), x="4"),
    ),
    "iree-flow-promote-i1-to-i8": Case(
        one("3xi1", "arith.constant dense<[true, false, true]> : $"),
        "dense<[1, 0, 1]> : tensor<3xi8> | linalg.generic | arith.trunci",
        one("1xi1", "tensor.from_elements %true : $", "%true = arith.constant true"),
    ),
    "iree-flow-promote-tensor-loads": Case(
        one("1", "tensor.from_elements %e : $", f"{C0} %e = tensor.extract %x[%c0] : {T4}", x="4"),
        "flow.tensor.load %x[%c0]",
        one(
            "1",
            f"tensor.generate {{ ^bb0(%i: index): %e = tensor.extract %x[%i] : {T4} tensor.yield %e : f32 }} : $",
            x="4",
        ),
    ),
    "iree-flow-strip-and-splat-constant-variables": Case(
        WEIGHTS.format(""),  # only @a is read, and it is 1/1 already
        "@a {noinline} = dense<1.0 | @scalar = 7.0 | @b {noinline} = dense<2> | @c {noinline} = dense<{{(0.333|3.33)}}",
        WEIGHTS.format("mutable"),
    ),
    "iree-verify-input-legality": Case(PLAIN, "arith.negf", PLAIN),
}


@pytest.mark.parametrize("name", CASES)
def test_the_ir(name, filecheck):
    checks = [part.strip() for part in CASES[name].checks.split(" | ")]
    lines = [f"CHECK-NOT: {check[1:]}" if check[0] == "!" else f"CHECK: {check}" for check in checks]
    filecheck(after(CASES[name].source, name), "\n".join(lines))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("run", [pyre.interpret, pytest.param(pyre.compile, marks=pytest.mark.slow)])
def test_the_results_are_kept(name, run):
    source = CASES[name].source
    arguments, changed = arguments_for(source), after(source, name)
    if "benchmark" in name:  # the function is still there, but only its benchmark can be called
        assert run(changed)() is None
        changed = changed.replace("private @main", "@main")
    np.testing.assert_array_equal(run(changed)(*arguments), pyre.interpret(source)(*arguments))


@pytest.mark.parametrize("name", CASES)
def test_what_is_left_alone(name):
    assert after(CASES[name].untouched, name) == str(pyre.parse(CASES[name].untouched))


def test_every_pass_is_in_the_pipeline_or_has_a_flag():
    flags = """--iree-global-opt-use-im2col-for-convs --iree-flow-enable-padding-linalg-ops --pyre-promote-i1-to-i8
    --iree-flow-trace-dispatch-tensors --iree-flow-export-benchmark-funcs --pyre-strip-and-splat-constants"""
    names = {name.partition("{")[0] for name in CASES}
    assert len(names) == 23 and names <= PASSES.keys()
    assert names <= {step.name for passes in pipeline(Options(flags)).values() for step in passes}


def test_an_op_of_a_front_end_is_illegal():
    with pytest.raises(CompileError, match="--iree-input-type=stablehlo"):
        after(one("4", "stablehlo.add %x, %x : $", x="4"), "iree-verify-input-legality")


def test_an_unfinished_conversion_is_illegal():
    with pytest.raises(CompileError, match="unfinished conversion"):
        after(one("4", f"builtin.unrealized_conversion_cast %x : {T4} to $", x="4"), "iree-verify-input-legality")


@pytest.mark.parametrize(
    ("source", "product"),
    [
        (conv("conv_2d_nchw_fchw", "2x3x6x5", "4x3x3x2", "2x4x2x4", strides=[2, 1]), "linalg.matmul"),
        (conv("depthwise_conv_2d_nhwc_hwc", "2x5x5x3", "2x2x3", "2x4x4x3"), "linalg.batch_matvec"),
        (conv("depthwise_conv_2d_nhwc_hwcm", "1x5x5x3", "2x2x3x2", "1x4x4x3x2"), "linalg.batch_matmul"),
        (conv("conv_2d_ngchw_gfchw", "1x2x3x4x4", "2x5x3x2x2", "1x2x5x3x3"), "linalg.batch_matmul"),
        (conv("conv_1d", "9", "3", "7"), "linalg.matvec"),
        (conv("conv_2d_nhwc_hwcf", "1x4x4x2xi8", "2x2x2x3xi8", "1x3x3x3xi32"), "linalg.matmul"),
    ],
)
@pytest.mark.parametrize("generalized", [False, True])
def test_im2col_goes_by_the_maps(source, product, generalized, same_results):
    steps = [*[GeneralizeNamedOps()] * generalized, ConvertConvToImg2Col()]
    assert product in str(same_results(source, steps, *arguments_for(source)))


@pytest.mark.parametrize(
    ("source", "converts"),
    [
        (conv("conv_2d_nhwc_hwcf", "3x1x5x1", "1x1x1x7", "3x1x5x7"), True),
        (conv("conv_2d_nhwc_fhwc", "1x4x5x2", "7x1x1x2", "1x4x5x7"), True),
        (conv("conv_2d_nhwc_hwcf", "1x6x5x2", "1x1x2x7", "1x4x5x7"), False),
        (conv("conv_2d_nhwc_hwcf", "1x5x5x2", "1x1x2x7", "1x3x3x7", strides=[2, 2]), False),
        (conv("conv_2d_nchw_fchw", "1x2x4x5", "7x2x1x1", "1x7x4x5"), False),
        (conv("conv_2d_nhwc_hwcf", "0x4x5x2", "1x1x2x7", "0x4x5x7"), False),
    ],
)
def test_which_convolutions_are_pointwise(source, converts, same_results):
    assert ("matmul" in str(same_results(source, ConvertConv1x1ToMatmul(), *arguments_for(source)))) == converts


def test_padding_only_k_needs_no_slice_and_keeps_nan(same_results):
    a, b = arguments_for(source := matmul(4, 5, 4))
    a[1, 4], b[4, 2] = np.inf, np.nan
    assert "extract_slice" not in str(same_results(source, PadLinalgOps(), a, b))
    with pytest.raises(OptionError, match="pad-size"):
        PadLinalgOps(0)(pyre.parse(source))


def test_dynamic_pieces_are_concatenated_on_the_outside(same_results):
    source = one(
        "1x?x?", "tensor.concat dim(2) %a, %b : (tensor<1x?x2xf32>, tensor<1x?x?xf32>) -> $", a="1x?x2", b="1x?x?"
    )
    assert "dim(1)" in str(same_results(source, ConcatAlongOuterDim(), *arguments_for(source)))


@pytest.mark.parametrize("name", ["arith.maximumf", "arith.minnumf", "arith.addf"])
def test_split_reductions_count_the_start_once_and_keep_nan(name, same_results):
    f = Function(x="1030x3", y="3")
    source = f.returning(f.named(f"reduce {{ {name} }}", ["%x"], "%y", " dimensions = [0]"))
    x, y = arguments_for(source)
    x[700, 1] = np.nan
    assert "tensor<10x3xf32>" in str(same_results(source, [GeneralizeNamedOps(), SplitLongReductions()], x, y + 9))


@pytest.mark.parametrize(
    ("maximum", "rounding", "high", "depth", "narrows"),
    [
        ("maxnumf", "roundeven", 127, 5, True),
        ("maxnumf", "floor", 127.5, 5, False),
        ("maximumf", "roundeven", 127, 5, False),
        ("maxnumf", "absf", 127, 5, False),
        ("maxnumf", "ceil", 128, 5, False),
        ("maxnumf", "trunc", 127, 131072, False),
    ],
)
def test_only_proven_bytes_are_narrowed(maximum, rounding, high, depth, narrows, same_results):
    f = Function(x=(shape := f"2x{depth}"))
    x = f.op(f"arith.{maximum}", f.op(f"math.{rounding}", "%x"), f.constant(shape, "-128.0"))
    x = f.op("arith.minimumf", x, f.constant(shape, float(high)))
    source = f.returning(f.named("matmul", [x, f.constant(f"{depth}x3", "-128.0")], "2x3"))
    values = np.resize(np.float32([np.nan, np.inf, -np.inf, 2.5, -300.7, 126.6, -0.0]), (2, depth))
    module = same_results(source, [ConvertElementwiseToLinalg(), OptimizeNumerics()], values)
    assert ("arith.muli" in str(module)) == narrows
