"""Each widget but the tiling explorer: a control is moved, and what is shown is held against an independent answer."""

import html
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import pyre_nb as pyre
from pyre_nb import viz
from pyre_nb.aievec.samples import filter_block
from pyre_nb.codegen.samples import dense_layer
from pyre_nb.ir.dialects.aievec import SHUFFLE_MODES
from pyre_nb.viz import dispatches, lanes, layouts, passes, vector_code, vector_sizes
from pyre_nb.viz.specimens import specimen_of

NAMED = """func.func @"<script>"(%x: tensor<8x200xf32> {iree.abi.name = "<script>"}) -> tensor<8x200xf32> {
  %y = math.exp %x : tensor<8x200xf32> loc("<script>")
  %e = tensor.empty() : tensor<4x200x2xf32>
  %p = linalg.pack %y inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<8x200xf32> -> tensor<4x200x2xf32>
  %z = linalg.unpack %p inner_dims_pos = [0] inner_tiles = [2] into %x : tensor<4x200x2xf32> -> tensor<8x200xf32>
  return %z : tensor<8x200xf32>
}"""
X = np.ones((8, 200), np.float32)


def text_of(widget):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", widget.shown().replace("</td>", "|"), flags=re.S))


def option(widget, name, containing):
    [control] = [control for control, _ in widget.state if control.name == name]
    return next(each for each in control.options if containing in str(each))


@pyre.jit
def residual(x, w):
    first = np.tanh(x @ w)
    y = first + np.tanh(first @ w) @ w
    powers = np.exp(y - y.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def network():
    return residual.ir(np.ones((4, 16), np.float32), np.ones((16, 16), np.float32))


def test_the_stepper_goes_from_the_source_to_assembly():
    program = pyre.compile(dense_layer(8, 32, 8), target_triple="x86_64-linux-gnu", target_cpu="haswell")
    stepper = viz.pass_stepper(program)
    assert "linalg.matmul" in text_of(stepper)
    shown = text_of(stepper.set(step=option(stepper, "step", "generalize")))
    assert "-1 linalg.matmul" in shown and re.search(r"\+ +%product = linalg.generic", shown)
    stepper.set(passes="all")
    assert "Nothing changed" in text_of(stepper.set(step=option(stepper, "step", "lower-affine")))
    stepper.set(function=option(stepper, "function", "dispatch_0"), passes="that change it")
    assert "outline" in stepper.state[-1][1]
    shown = text_of(stepper.set(step=option(stepper, "step", "assembly")))
    assert "vfmadd" in shown and "pyre_main" not in shown


@pytest.mark.slow
def test_no_change_escapes_the_record(network):
    specimen, printed = specimen_of(network, (), {}), []
    module = specimen.module()
    for _ in passes.lowering(module, specimen.options):
        printed.append(re.sub(r', pyre.phase = "[\w-]+"', "", repr(module)))
    assert [stage.text for stage in passes.record(specimen)[1:-3]] == printed


def test_the_stepper_keeps_the_passes_before_a_failure():
    stepper = viz.pass_stepper(dense_layer(4, 4, 4), insert_passes={"flow": lambda module: 1 / 0})
    assert "ZeroDivisionError" in text_of(stepper.set(step=option(stepper, "step", "stops")))
    assert "flow.executable" in text_of(stepper.set(step=option(stepper, "step", "outline")))


def test_the_graph_has_the_edges_and_the_sources_of_each_call(network):
    nodes = dispatches.graph_of(specimen_of(network, (), {}), None, None).nodes
    assert [node.reads for node in nodes] == [set(), {0}, {0, 1}, {2}]
    assert nodes[0].name == nodes[1].name and not set(nodes[0].ops) & set(nodes[1].ops)
    assert all(node.seconds > 0 for node in nodes) and nodes[0].flops == 4 * 16 * (2 * 16 + 1)


def test_a_flag_changes_the_graph(network):
    explorer = viz.dispatch_explorer(network, variants=["--iree-opt-level=O0", "--nonsense"])
    assert re.search(r"Dispatch 4 holds reduce maximumf.*divf.*It reads 3\.", text_of(explorer.set(dispatch=4)))
    assert re.match(r"5 dispatches.*As given: 4 dispatches", text_of(explorer.set(flags="--iree-opt-level=O0")))
    assert "unknown flag '--nonsense'" in text_of(explorer.set(flags="--nonsense"))


def test_a_graph_that_cannot_be_timed_is_still_drawn():
    source = vector_sizes.sample_op("add", "f32", "?")
    assert "Not timed" in text_of(viz.dispatch_explorer(source))
    assert "Not timed" not in text_of(viz.dispatch_explorer(source, inputs=[X[0]] * 3))
    identity = "func.func @f(%x: f32) -> f32 {\n return %x : f32\n}"
    assert "The function has no dispatches" in viz.dispatch_explorer(identity).shown()


def test_a_long_graph_is_drawn_a_window_at_a_time():
    nodes = [dispatches.Node(f"kernel_{n}", ["/a/b/add", "/a/b/mul"], {n - 1} - {-1}, "", 1e-3) for n in range(500)]
    strip, rows = dispatches.draw_graph(dispatches.Graph(nodes), 499).axes
    texts = [text.get_text() for text in rows.texts]
    assert "500" in strip.get_title("left") and "kernel_499" in texts and "kernel_480" not in texts
    assert "a/b:  add · mul" in texts


def test_vector_sizes_follow_the_type_the_length_and_the_machine():
    explorer = viz.vector_explorer()
    shown = text_of(explorer.set(element="i16", machine="NEON"))
    for machine, count in {"SSE": 8, "AVX2": 16, "AVX-512": 32, "NEON": 8}.items():
        assert re.search(rf"{machine}\|{count}, of 16 bits each\|\d+\|peeled", shown)
    assert ".8h" in shown and "padded" in shown
    assert "aievec.add_elem" in text_of(explorer.set(machine="AIE2"))
    shown = text_of(explorer.set(element="f32", length="?", machine="AVX-512"))
    assert "masked" in shown and "peeled" not in shown and "%zmm" in shown


def test_sve_scales_a_product():
    code = vector_code.on_cpu(vector_sizes.sample_op("matmul", "f32", "128"), pyre.Options(), "SVE")
    assert "[" in code.tile and code.tail == "masked" and re.search(r"fmla\s+z\d+\.s", code.listing)


def test_a_lifted_op_computes_what_it_did():
    product, relu = vector_sizes.ops_in(specimen_of(dense_layer(3, 5, 4), (), {})).values()
    a, b = (np.random.default_rng(0).integers(-5, 5, shape).astype(np.float32) for shape in ((3, 4), (4, 5)))
    assert np.array_equal(pyre.interpret(product)(a, b), a @ b)
    assert np.array_equal(pyre.interpret(relu)(a @ b), np.maximum(a @ b, 0))


@pytest.mark.slow
@pytest.mark.parametrize(("op", "element"), [("add", "f16"), ("add", "i8"), ("matmul", "f64"), ("row sum", "i32")])
def test_samples_are_vectorized_on_every_cpu(op, element):
    for machine in vector_code.CPUS:
        code = vector_code.on_cpu(vector_sizes.sample_op(op, element, "1001"), pyre.Options(), machine)
        assert code.lanes > 1 and code.extent == 1001 and code.listing, machine


@pytest.mark.parametrize("tile", [(1, 1, 1), (2, 4, 2), (3, 3, 1), (6, 5, 3)])
def test_an_element_goes_where_the_interpreter_puts_it(tile):
    for layout in layouts.small_product(*tile)[:2]:
        plain, packed = re.findall(r"tensor<[^>]*>", layout.text)
        op = re.sub(r"padding_value\(%\w+", "padding_value(%p", layout.text.partition("linalg.pack ")[2])
        op = re.sub(r"into %\w+", "into %e", op.partition(" ")[2])
        source = f"""func.func @f(%x: {plain}, %p: f32) -> {packed} {{
          %e = tensor.empty() : {packed}
          %y = linalg.pack %x {op}
          return %y : {packed}
        }}"""
        x = np.arange(np.prod(layout.shape), dtype=np.float32).reshape(layout.shape)
        memory = pyre.interpret(source)(x, -1.0).ravel()
        assert np.array_equal(memory[layout.address(np.indices(x.shape))], x)
        rows, columns = layout.index(np.arange(memory.size))
        assert np.array_equal((rows >= x.shape[0]) | (columns >= x.shape[1]), memory == -1)


def test_the_packing_sliders_move_the_element():
    explorer = viz.packing_explorer()
    assert "Right operand|[5, 9]|[1, 1, 4, 2]|59|59|" in text_of(explorer.set(N0=5, K0=3, k=5, n=9))
    explorer = viz.packing_explorer(dense_layer(32, 200, 24), target_triple="x86_64-linux-gnu", target_cpu="haswell")
    width = int(re.search(r"x(\d+)x1$", explorer.state[0][1])[1])
    panel, lane = divmod(199, width)
    assert f"|[{panel}, 2, {lane}, 0]|599|{(panel * 24 + 2) * width + lane}|" in text_of(explorer.set(k=2, n=199))
    with pytest.raises(pyre.OptionError, match="nothing is packed"):
        viz.packing_explorer(dense_layer(32, 200, 24), data_tiling=False)


def test_the_level_sets_what_was_not_given():
    explorer = viz.options_explorer(generalize_matmul=False)
    shown = text_of(explorer.set(level="O3"))
    assert "propagate-transposes|true|from --iree-global-optimization-opt-level=O3" in shown
    assert "generalize-matmul|false|given" in shown
    assert "iree-util-strip-debug-ops" in text_of(explorer.set(level="O1"))
    assert "--iree-opt-data-tiling|true|default" in text_of(explorer.set(group="Data tiling"))


def test_larger_inputs_overflow():
    explorer = viz.precision_explorer(NAMED, inputs=[X])
    assert "overflow" not in text_of(explorer) and "off by" in text_of(explorer)
    assert "1600 of 1600 overflow" in text_of(explorer.set(scale="16"))
    with pytest.raises(pyre.OptionError, match="no type conversion applies"):
        viz.precision_explorer(vector_sizes.sample_op("add", "i8", "4"), inputs=[])


def test_rounding_and_saturation_change_the_lanes():
    def row(**at):
        axes = viz.plot_lanes(at=at).axes[0]
        y = 2.3 + list(lanes.ROUNDINGS).index(at["rounding"])
        return [int(text.get_text()) for text in axes.texts if text.get_position()[1] == y]

    operands = lanes.sample_moment("srs").operands[0]
    assert row(rounding="half_even", saturation="saturate") == np.clip(np.rint(operands / 4), -128, 127).tolist()
    assert "9600" in [text.get_text() for text in viz.plot_lanes(at={"op": "ups", "shift": 4}).axes[0].texts]
    assert row(rounding="floor", shift=1) == (operands >> 1).astype(np.int8).tolist()


def test_the_origins_of_lanes_explain_every_shuffle():
    random = np.random.default_rng(0)
    for mode in SHUFFLE_MODES:
        moment = lanes.sample_moment("shuffle", mode=mode)
        operands = [random.integers(-128, 128, x.shape).astype(x.dtype) for x in moment.operands]
        assert np.array_equal(np.concatenate(operands)[lanes.origins(moment).astype(int)], moment.result(*operands))
    assert lanes.origins(lanes.sample_moment("shift", shift=6))[0] == 1.5


def test_every_moment_of_a_lowered_kernel_is_shown():
    module = pyre.opt(filter_block(4), "convert-vector-to-aievec{aie-target=aie2}")
    inputs = list(np.random.default_rng(0).integers(-99, 99, (2, 128), np.int16))
    explorer = viz.lane_explorer(module, inputs=inputs)
    assert all("<img" in explorer.set(op=op).shown() for op in explorer.state[0][0].options)
    assert "Under ceil" in text_of(explorer.set(op=option(explorer, "op", "srs"), rounding="ceil"))
    with pytest.raises(pyre.OptionError, match="lower it"):
        viz.lane_explorer(filter_block(4), inputs=inputs)


@pytest.mark.parametrize(
    ("make", "plot", "keywords", "names_it"),
    [
        (viz.pass_stepper, viz.plot_passes, {}, True),
        (viz.dispatch_explorer, viz.plot_dispatches, {}, True),
        (viz.precision_explorer, viz.plot_precision, {"inputs": [X]}, True),
        (viz.packing_explorer, viz.plot_packing, {}, False),
        pytest.param(viz.vector_explorer, viz.plot_vector_sizes, {}, False, marks=pytest.mark.slow),
    ],
)
def test_a_symbol_named_script_is_text(make, plot, keywords, names_it):
    page = make(NAMED, **keywords).page(every_frame=False)
    assert page.count("<script>") == 1 and ("&lt;script&gt;" in page or not names_it) and "<img" in page
    assert isinstance(plot(NAMED, **keywords), Figure)


def test_a_flag_named_script_is_text():
    assert viz.options_explorer(preprocessing_passes="<script>").page(every_frame=False).count("<script>") == 1
    assert isinstance(viz.plot_options(), Figure)


def test_a_traced_dense_layer_lists_each_of_its_ops():
    layer = pyre.jit(lambda x, w, b: np.maximum(x @ w + b, 0))
    shown = pyre.viz.dispatch_explorer(layer.ir(*(np.ones(s, np.float32) for s in [(8, 8), (8, 8), 8]))).shown()
    assert all(f"{name} (line" in shown for name in ("product", "addf", "maximumf"))
