"""Each whole-program pass before dispatch formation: the IR that it makes, the results, and what it leaves alone."""

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.flow.channels_last import ConvertConvToChannelsLast
from pyre_nb.flow.collapse import CollapseDimensions
from pyre_nb.flow.data_tiling import DataTiling
from pyre_nb.flow.elementwise_fusion import FuseElementwise
from pyre_nb.flow.fusion_pipeline import dispatch_creation, global_optimization, preprocessing
from pyre_nb.flow.kinds import copy_of, window_loops
from pyre_nb.flow.loop_order import InterchangeGenericOps
from pyre_nb.flow.nests import generics
from pyre_nb.flow.regroup import FoldUnitExtentDims, PropagateReshapes
from pyre_nb.flow.to_generics import PadToInsertSlice
from pyre_nb.flow.transposes import PropagateTransposes
from pyre_nb.flow.winograd import ConvertConvToWinograd
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.dialects.structured import shape_of
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import ops_named, run_passes
from pyre_nb.options.flags import Options
from pyre_nb.options.target_attribute import AssignTarget

NORMALIZE = preprocessing(Options())
AVX2 = AssignTarget("x86_64-linux-gnu", "x86-64-v3")


def pipeline(*flags):
    options = Options(*flags)
    return [AVX2, *preprocessing(options), *global_optimization(options), *dispatch_creation(options)]


def normal(*shape, dtype=np.float32):
    return (np.random.default_rng(sum(shape)).standard_normal(shape) * (1 if dtype == np.float32 else 20)).astype(dtype)


class Function:
    """Writes the text of `@main`. A type is given without its `tensor<>`, and f32 is understood: `2x?`."""

    def __init__(self, **arguments):
        self.types, self.lines = {f"%{name}": self.type(text) for name, text in arguments.items()}, []
        self.header = ", ".join(f"{name}: {type}" for name, type in self.types.items())

    @staticmethod
    def type(text):
        return f"tensor<{text if 'f' in text or 'i' in text else f'{text}xf32'}>"

    def add(self, type, text):
        """One op. `$` in `text` stands for its type."""
        name = f"%v{len(self.lines)}"
        self.types[name] = type if type.startswith("tensor") else self.type(type)
        self.lines.append(f"{name} = {text}".replace("$", self.types[name]))
        return name

    def typed(self, *names):
        return f"{', '.join(names)} : {', '.join(self.types[name] for name in names)}"

    def constant(self, type, value="0.0"):
        return self.add(type, f"arith.constant dense<{value}> : $")

    def weights(self, *shape):
        return self.constant("x".join(map(str, shape)), (np.abs(normal(*shape)) + 0.5).round(2).tolist())

    def op(self, name, *operands):
        return self.add(self.types[operands[0]], f"{name} {', '.join(operands)} : $")

    def named(self, name, inputs, output, after=" -> $"):
        output = output if output.startswith("%") else self.constant(output)
        return self.add(self.types[output], f"linalg.{name} ins({self.typed(*inputs)}) outs({output} : $){after}")

    def transpose(self, x, order, type):
        return self.named("transpose", [x], type, f" permutation = {order}")

    def broadcast(self, x, dims, type):
        return self.named("broadcast", [x], type, f" dimensions = {dims}")

    def expand(self, x, groups, type):
        sizes = type.replace("x", ", ")
        return self.add(type, f"tensor.expand_shape {x} {groups} output_shape [{sizes}] : {self.types[x]} into $")

    def collapse(self, x, groups, type):
        return self.add(type, f"tensor.collapse_shape {x} {groups} : {self.types[x]} into $")

    def pad(self, x, amounts, type):
        region = f"{{ ^bb0({', '.join(f'%i{d}: index' for d in range(len(amounts)))}): tensor.yield %zero : f32 }}"
        return self.add(type, f"tensor.pad {x} low{amounts} high{amounts} {region} : {self.types[x]} to $")

    def returning(self, *names):
        lines = "\n".join(["%zero = arith.constant 0.0 : f32", *self.lines, f"return {self.typed(*names)}"])
        return f"func.func @main({self.header}) -> ({', '.join(self.types[name] for name in names)}) {{\n{lines}\n}}"


def count(module, *names):
    return len(list(ops_named(module, *names)))


def dispatches(module):
    return count(module, "flow.dispatch.region")


def steps(op):
    return [step.name for step in op.body.block.ops][:-1]


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_arithmetic_on_dynamic_tensors_becomes_one_generic(rows, same_results):
    f = Function(x="?x3")
    less = f.add("?x3xi1", f"arith.cmpf olt, %x, {f.op('math.sqrt', '%x')} : tensor<?x3xf32>")
    chosen = f.add("?x3", f"arith.select {less}, %x, {f.op('arith.negf', '%x')} : tensor<?x3xi1>, $")
    module = same_results(f.returning(chosen), [*NORMALIZE, FuseElementwise()], normal(rows, 3))
    assert count(module, "linalg.generic") == 1


def test_a_pad_that_depends_on_the_position_is_not_a_fill(same_results):
    source = """
    func.func @main(%x: tensor<?xindex>, %low: index) -> tensor<?xindex> {
      %0 = tensor.pad %x low[%low] high[2] { ^bb0(%i: index): tensor.yield %i : index }
          : tensor<?xindex> to tensor<?xindex>
      return %0 : tensor<?xindex>
    }"""
    assert count(PadToInsertSlice()(parse(source)), "tensor.pad") == 1
    assert count(same_results(source, NORMALIZE, np.array([7, 8]), 3), "tensor.pad") == 0


def test_concatenation_of_dynamic_and_empty_pieces(same_results):
    f = Function(x="2x?", y="?x0", z="?x3")
    joined = f.add("2x?", "tensor.concat dim(1) %x, %y, %z : (tensor<2x?xf32>, tensor<?x0xf32>, tensor<?x3xf32>) -> $")
    assert (
        count(same_results(f.returning(joined), pipeline(), normal(2, 4), normal(2, 0), normal(2, 3)), "tensor.concat")
        == 0
    )


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_keeps_infinities_and_nan(axis, same_results):
    f, x = Function(x="3x?x7"), normal(3, 5, 7) * 50
    x[0, 0, 0], x[1, 1, 1] = -np.inf, np.nan
    module = same_results(f.returning(f.named(f"softmax dimension({axis})", ["%x"], "%x")), pipeline(), x)
    assert axis != 2 or dispatches(module) == 1


def test_half_precision_products_accumulate_in_f32():
    f = Function(a="5x3000xf16", b="3000x2xf16")
    module = run_passes(parse(f.returning(f.named("matmul", ["%a", "%b"], "5x2xf16"))), pipeline())
    assert dispatches(module) == 1 and "arith.truncf" in str(module)
    assert (interpret(module)(np.ones((5, 3000), np.float16), np.ones((3000, 2), np.float16)) == 3000).all()


@pytest.mark.parametrize("reassociate", [True, False])
def test_an_accumulator_is_detached_only_with_leave(reassociate, same_results):
    f = Function(a="3x3")
    passes = preprocessing(Options(reassociate_fp_reductions=reassociate))
    assert (
        count(same_results(f.returning(f.named("matmul", ["%a", "%a"], "%a")), passes, normal(3, 3)), "linalg.fill")
        == reassociate
    )


def test_interchange_renumbers_the_indices_of_an_argmax(same_results):
    source = """
    func.func @main(%x: tensor<4x3xf32>, %best: tensor<3xf32>, %at: tensor<3xindex>) -> tensor<3xindex> {
      %0:2 = linalg.generic {iterator_types = ["reduction", "parallel"],
          indexing_maps = [affine_map<(k, i) -> (k, i)>, affine_map<(k, i) -> (i)>, affine_map<(k, i) -> (i)>]}
          ins(%x : tensor<4x3xf32>) outs(%best, %at : tensor<3xf32>, tensor<3xindex>) {
        ^bb0(%in: f32, %max: f32, %where: index):
          %k = linalg.index 0 : index
          %more = arith.cmpf ogt, %in, %max : f32
          %m = arith.maximumf %in, %max : f32
          %w = arith.select %more, %k, %where : index
          linalg.yield %m, %w : f32, index
      } -> (tensor<3xf32>, tensor<3xindex>)
      return %0#1 : tensor<3xindex>
    }"""
    arguments = normal(4, 3), np.full(3, -np.inf, np.float32), np.zeros(3, np.int64)
    (op,) = generics(same_results(source, [*NORMALIZE, InterchangeGenericOps()], *arguments))
    assert op.iterators == ("parallel", "reduction") and len(op.results) == 2  # the unused maximum is still needed


def test_a_unit_window_on_a_larger_image_cuts_the_image(same_results):
    f = Function(x="1x9x2", w="1x2x3")
    conv = f.named("conv_1d_nwc_wcf", ["%x", "%w"], "1x5x3")
    (op,) = generics(
        same_results(f.returning(conv), [*NORMALIZE, FoldUnitExtentDims()], normal(1, 9, 2), normal(1, 2, 3))
    )
    assert [shape_of(value) for value in op.operands] == [(5, 2), (2, 3), (5, 3)]


def test_a_reshape_with_no_common_factors_stays(same_results):
    f = Function(x="6x4")
    y = f.expand(f.collapse(f.op("math.exp", "%x"), [[0, 1]], "24"), [[0, 1]], "4x6")
    module = same_results(f.returning(f.op("math.sin", y)), [*NORMALIZE, PropagateReshapes()], normal(6, 4))
    assert [shape_of(op.results[0]) for op in generics(module)] == [(6, 4), (4, 6)]


def test_a_reshape_does_not_separate_a_product_from_its_epilogue(same_results):
    f = Function(x="2x7x5", w="5x6")
    product = f.named("matmul", [f.collapse("%x", [[0, 1], [2]], "14x5"), "%w"], "14x6")
    result = f.op("math.tanh", f.expand(product, [[0, 1], [2, 3]], "2x7x2x3"))
    module = same_results(f.returning(result), pipeline(), normal(2, 7, 5), normal(5, 6))
    assert dispatches(module) == 1 and [len(op.iterators) for op in generics(module)] == [3, 2]


def test_attention_copies_nothing(same_results):
    f = Function(x="6x8", w="8x24", out="8x8")
    qkv = f.named("matmul", ["%x", "%w"], "6x24")
    parts = [
        f.add("6x8", f"tensor.extract_slice {qkv}[0, {i}] [6, 8] [1, 1] : tensor<6x24xf32> to $") for i in (0, 8, 16)
    ]
    q, k, v = (f.transpose(f.expand(part, [[0], [1, 2]], "6x2x4"), [1, 0, 2], "2x6x4") for part in parts)
    scores = f.named("batch_matmul", [q, f.transpose(k, [0, 2, 1], "2x4x6")], "2x6x6")
    mixed = f.named("batch_matmul", [f.named("softmax dimension(2)", [scores], scores), v], "2x6x4")
    merged = f.collapse(f.transpose(mixed, [1, 0, 2], "6x2x4"), [[0], [1, 2]], "6x8")
    source = f.returning(f.named("matmul", [merged, "%out"], "6x8"))
    module = same_results(source, pipeline(), normal(6, 8), normal(8, 24) / 4, normal(8, 8))
    assert dispatches(module) == 3 and not any(copy_of(op.results[0]) for op in generics(module))
    assert len(list(generics(module))[-1].reduction_loops) == 1


def convolutional_network():
    f = Function(x="1x3x6x6")
    y = f.named("conv_2d_nchw_fchw", ["%x", f.weights(4, 3, 1, 1)], "1x4x6x6")
    y = f.op("arith.divf", y, f.broadcast(f.weights(4), [0, 2, 3], "1x4x6x6"))
    z = f.named(
        "depthwise_conv_2d_nchw_chw",
        [f.pad(f.op("math.tanh", y), [0, 0, 1, 1], "1x4x8x8"), f.weights(4, 3, 3)],
        "1x4x6x6",
    )
    window = f.add("2x2", "tensor.empty() : $")
    return f.returning(f.named("pooling_nchw_max {strides = dense<2> : tensor<2xi64>}", [z, window], "1x4x3x3"))


@pytest.mark.parametrize("channels_last", ["true", "false"])
def test_channels_stay_innermost_across_a_network(channels_last, same_results):
    passes = pipeline(f"--iree-global-opt-propagate-transposes-through-conv={channels_last}")
    module = same_results(convolutional_network(), passes, normal(1, 3, 6, 6))
    innermost = [shape_of(op.inputs[0])[-1] for op in generics(module) if window_loops(op)]
    assert innermost == ([4, 4] if channels_last == "true" else [8, 6])


def test_a_scale_moves_into_the_weights_and_the_layer_writes_into_the_next_pad():
    module = run_passes(parse(convolutional_network()), pipeline())
    (pad,) = ops_named(module, "tensor.insert_slice")
    assert steps(pad.operands[0].op) == ["arith.addf", "math.tanh"]
    assert pad.operands[0].op.parent is pad.parent


def test_a_convolution_with_one_channel_keeps_its_layout():
    f = Function(x="1x1x6x6", w="1x1x3x3")
    source = f.returning(f.named("conv_2d_nchw_fchw", ["%x", "%w"], "1x1x4x4"))
    assert count(run_passes(parse(source), [*NORMALIZE, ConvertConvToChannelsLast()]), "linalg.generic") == 1


def test_a_grouped_convolution_goes_channels_last(same_results):
    f = Function(x="2x2x3x5x5", w="4x2x3x2x2")
    source = f.returning(f.named("conv_2d_ngchw_fgchw", ["%x", "%w"], "2x2x4x4x4"))
    passes = [*NORMALIZE, ConvertConvToChannelsLast(), PropagateTransposes()]
    module = same_results(source, passes, normal(2, 2, 3, 5, 5), normal(4, 2, 3, 2, 2))
    (conv,) = (op for op in generics(module) if window_loops(op))
    assert shape_of(conv.inputs[0]) == (2, 5, 5, 2, 3)


@pytest.mark.parametrize(("multi_use", "expected"), [("true", 1), ("false", 2)])
def test_a_costly_producer_with_two_users_obeys_the_flag(multi_use, expected, same_results):
    f = Function(x="7")
    y = f.op("math.exp", "%x")
    passes = pipeline(f"--iree-dispatch-creation-fuse-multi-use={multi_use}")
    module = same_results(f.returning(y, f.op("math.sin", y)), passes, normal(7))
    assert dispatches(module) == expected and count(module, "math.exp") == 1


@pytest.mark.parametrize(("level", "expected"), [("O1", 2), ("O2", 1)])
def test_a_product_with_two_users_is_fused_from_o2(level, expected, same_results):
    f = Function(a="3x3")
    y = f.named("matmul", ["%a", "%a"], "3x3")
    module = same_results(f.returning(y, f.op("math.exp", y)), pipeline(f"--iree-opt-level={level}"), normal(3, 3))
    assert dispatches(module) == expected


def test_an_epilogue_that_reads_two_elements_of_a_product_stays_apart(same_results):
    f = Function(a="3x3")
    y = f.named("matmul", ["%a", "%a"], "3x3")
    result = f.op("arith.addf", y, f.transpose(y, [1, 0], "3x3"))
    assert dispatches(same_results(f.returning(result), pipeline(), normal(3, 3))) == 2


def test_a_gather_does_not_share_a_dispatch_with_its_table(same_results):
    source = """
    func.func @main(%a: tensor<3x3xf32>) -> tensor<3x3xf32> {
      %y = linalg.matmul ins(%a, %a : tensor<3x3xf32>, tensor<3x3xf32>) outs(%a : tensor<3x3xf32>) -> tensor<3x3xf32>
      %0 = linalg.map ins(%y : tensor<3x3xf32>) outs(%a : tensor<3x3xf32>) (%in: f32, %out: f32) {
        %c2 = arith.constant 2 : index
        %i = linalg.index 1 : index
        %last = tensor.extract %y[%c2, %i] : tensor<3x3xf32>
        %sum = arith.addf %in, %last : f32
        linalg.yield %sum : f32
      }
      return %0 : tensor<3x3xf32>
    }"""
    assert dispatches(same_results(source, pipeline(), normal(3, 3))) == 2


def test_loops_do_not_merge_across_the_gaps_of_a_slice(same_results):
    f = Function(x="4x5x6")
    part = f.add("4x3x6", "tensor.extract_slice %x[0, 1, 0] [4, 3, 6] [1, 1, 1] : tensor<4x5x6xf32> to $")
    (op,) = generics(
        same_results(f.returning(f.op("math.exp", part)), [*NORMALIZE, CollapseDimensions()], normal(4, 5, 6))
    )
    assert shape_of(op.inputs[0]) == (4, 18) and op.inputs[0].op.name == "tensor.extract_slice"


@pytest.mark.parametrize("types", [("f32", "f32"), ("i32", "i32")])
@pytest.mark.parametrize(("m", "k", "n"), [(7, 3, 41), (0, 3, 5), (5, 0, 33), (1, 1, 1)])
def test_dynamic_products_become_mmt4d(types, m, k, n, same_results):
    f, dtype = (
        Function(a=f"?x?x{types[0]}", b=f"?x?x{types[0]}", c=f"?x?x{types[1]}"),
        {"f": np.float32, "i": np.int32}[types[0][0]],
    )
    arguments = (
        normal(m, k, dtype=dtype),
        normal(k, n, dtype=dtype),
        normal(m, n).astype(types[1].replace("f", "float").replace("i", "int")),
    )
    module = same_results(f.returning(f.named("matmul", ["%a", "%b"], "%c")), pipeline(), *arguments)
    assert count(module, "linalg.mmt4d") == 1 and dispatches(module) == 1


def test_what_is_packed():
    def packs(m, n, *flags, constant=False):
        f = Function(a=f"{m}x2", b=f"2x{n}")
        source = f.returning(f.named("matmul", ["%a", f.weights(2, n) if constant else "%b"], f"{m}x{n}"))
        return count(run_passes(parse(source), pipeline(*flags)), "linalg.pack") > 0

    assert packs(9, 99) and packs(1, 99, constant=True)
    assert not any([packs(4, 99), packs(9, 8), packs(99, 1), packs(9, 99, "--iree-opt-data-tiling=false")])


def test_an_op_with_a_lowering_config_keeps_its_loops(same_results):
    f = Function(a="1x9x5", b="1x5x99")
    config = (
        "{lowering_config = #iree_codegen.lowering_config<tile_sizes = [[1, 4, 32, 0], [1, 2, 8, 0], [0, 0, 0, 1]]>}"
    )
    source = f.returning(f.op("math.tanh", f.named(f"batch_matmul {config}", ["%a", "%b"], "1x9x99")))
    module = same_results(source, [*pipeline(), DataTiling()], normal(1, 9, 5), normal(1, 5, 99))
    (op,) = ops_named(module, "linalg.batch_matmul")
    assert "lowering_config" in op.attributes and count(module, "linalg.pack") == 0


def test_ops_inside_a_loop_get_dispatches_inside_it(same_results):
    source = """
    func.func @main(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %step = math.exp %x : tensor<?xf32>
      %0 = scf.for %i = %c0 to %n step %c1 iter_args(%y = %x) -> tensor<?xf32> {
        %sum = arith.addf %y, %step : tensor<?xf32>
        %next = math.sin %sum : tensor<?xf32>
        scf.yield %next : tensor<?xf32>
      }
      return %0 : tensor<?xf32>
    }"""
    module = same_results(source, pipeline(), normal(5), 3)
    assert [op.parent_op().name for op in ops_named(module, "flow.dispatch.region")] == ["func.func", "scf.for"]


def test_fusion_alone_refuses_reductions_and_producers_that_read_their_output(same_results):
    f = Function(x="3x4")
    total = f.named("reduce { arith.addf }", [f.op("math.exp", "%x")], "3", " dimensions = [1]")
    assert count(same_results(f.returning(total), [*NORMALIZE, FuseElementwise()], normal(3, 4)), "linalg.generic") == 2
    source = """
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = linalg.generic {iterator_types = ["parallel"], indexing_maps = [affine_map<(i) -> (i)>]}
          outs(%x : tensor<4xf32>) {
        ^bb0(%out: f32):
          %y = math.exp %out : f32
          linalg.yield %y : f32
      } -> tensor<4xf32>
      %1 = math.sin %0 : tensor<4xf32>
      return %1 : tensor<4xf32>
    }"""
    assert count(same_results(source, [NORMALIZE[0], FuseElementwise()], normal(4)), "linalg.generic") == 2


@pytest.mark.parametrize(("scale", "expected"), [("0.125", 1), ("1.0e-20", 2)])
def test_a_moderate_scale_moves_past_a_product(scale, expected, same_results):
    f = Function(a="3x3")
    product = f.named("matmul", [f.op("arith.mulf", "%a", f.constant("3x3", scale)), "%a"], "3x3")
    assert dispatches(same_results(f.returning(product), pipeline(), normal(3, 3))) == expected


def test_a_pixel_shuffle_does_not_narrow_a_product(same_results):
    f = Function(x="5x3", w="3x8")
    blocks = f.expand(f.named("matmul", ["%x", "%w"], "5x8"), [[0], [1, 2]], "5x4x2")
    module = same_results(f.returning(f.transpose(blocks, [1, 0, 2], "4x5x2")), pipeline(), normal(5, 3), normal(3, 8))
    assert dispatches(module) == 2 and next(generics(module)).static_extents() == [5, 8, 3]


def test_an_update_is_not_fused_with_an_op_that_reads_the_updated_tensor(same_results):
    f = Function(x="9")
    y = f.op("math.exp", "%x")
    head = f.op("math.sin", f.add("8", f"tensor.extract_slice {y}[0] [8] [1] : tensor<9xf32> to $"))
    shifted = f.add("9", f"tensor.insert_slice {head} into {y}[1] [8] [1] : tensor<8xf32> into $")
    (update,) = ops_named(same_results(f.returning(shifted), pipeline(), normal(9)), "tensor.insert_slice")
    assert update.parent_op().name == "func.func"


@pytest.mark.parametrize(("channels", "dilation", "loops"), [(3, 1, 3), (3, 2, 4), (16, 1, 4)])
def test_window_rows_merge_only_if_short_and_contiguous(channels, dilation, loops, same_results):
    f = Function(x=f"1x9x{channels}", w=f"3x{channels}x2")
    conv = f.named(f"conv_1d_nwc_wcf {{dilations = dense<{dilation}> : tensor<1xi64>}}", ["%x", "%w"], "1x5x2")
    (op,) = generics(same_results(f.returning(conv), pipeline(), normal(1, 9, channels), normal(3, channels, 2)))
    assert len(op.iterators) == loops


def three_by_three(image, result, stride=1):
    f = Function(x=image, y=result)
    name = f"conv_2d_nhwc_hwcf {{strides = dense<{stride}> : tensor<2xi64>}}"
    return f.returning(f.named(name, ["%x", f.weights(3, 3, 2, 3)], "%y"))


@pytest.mark.parametrize(("batch", "height", "width"), [(1, 4, 6), (2, 5, 1), (0, 3, 3)])
def test_winograd_at_any_size(batch, height, width, same_results):
    arguments = normal(batch, height + 2, width + 2, 2), normal(batch, height, width, 3)
    passes = [*NORMALIZE, ConvertConvToWinograd(min_channels=1)]
    module = same_results(three_by_three("?x?x?x2", "?x?x?x3"), passes, *arguments)
    assert not any(map(window_loops, generics(module)))


@pytest.mark.parametrize(("stride", "growth"), [(2, 1000), (1, 100)])
def test_winograd_needs_unit_strides_and_room_for_the_weights(stride, growth):
    passes = [*NORMALIZE, ConvertConvToWinograd(min_channels=1, max_growth=growth)]
    assert any(map(window_loops, generics(run_passes(parse(three_by_three("?x?x?x2", "?x?x?x3", stride)), passes))))


@pytest.mark.parametrize(
    ("flag", "direct"),
    [("", False), ("--pyre-opt-winograd=false", True), ("--iree-llvmcpu-reassociate-fp-reductions=false", True)],
)
def test_winograd_is_on_unless_a_flag_forbids_it(flag, direct):
    x, w, y = "tensor<1x13x14x64xf32>", "tensor<3x3x64x65xf32>", "tensor<1x11x12x65xf32>"
    source = f"""
    func.func @main(%x: {x}, %start: {y}) -> {y} {{
      %w = arith.constant dense<"0x{normal(3, 3, 64, 65).tobytes().hex()}"> : {w}
      %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : {x}, {w}) outs(%start : {y}) -> {y}
      return %y : {y}
    }}"""
    program, arguments = pyre.compile(source, flag), (normal(1, 13, 14, 64), normal(1, 11, 12, 65))
    assert any("conv" in dispatch.name for dispatch in program.dispatches) == direct
    np.testing.assert_allclose(program(*arguments), interpret(parse(source))(*arguments), atol=2e-4)
