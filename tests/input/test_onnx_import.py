"""Symbolic shapes, the form of the IR, and the refusal of bad models."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest

import pyre_nb as pyre
from pyre_nb.errors import CompileError, ExecutionError, OptionError, ParseError, PyreError
from pyre_nb.input.onnx.importer import import_onnx
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.locations import source_names
from pyre_nb.ir.parser import parse

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def model_of(inputs, body, opset=19, output="float", extra="", **constants):
    "A model in ONNX's text form that computes `y`. Lists of integers become int64 initializers."
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({output}[] y) {{ {body} }} {extra}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    return model


def expected(model, *arguments):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {value.name: x for value, x in zip(session.get_inputs(), arguments, strict=True)})[0]


def ops(module, name):
    return [op for op in module.walk() if op.name == name]


ATTENTION = model_of(
    "float[batch, tokens, 8] x",
    """shape = Shape(x)
    lead = Slice(shape, zero, two)
    split = Concat<axis = 0>(lead, heads)
    projected = MatMul(x, w)
    apart = Reshape(projected, split)
    q = Transpose<perm = [0, 2, 1, 3]>(apart)
    k = Transpose<perm = [0, 2, 3, 1]>(apart)
    [scores] s = MatMul(q, k)
    p = Softmax(s)
    mixed = MatMul(p, q)
    back = Transpose<perm = [0, 2, 1, 3]>(mixed)
    joined = Reshape(back, shape)
    y = LayerNormalization(joined, gain)""",
    zero=[0],
    two=[2],
    heads=[-1, 4],
    w=floats(8, 8),
    gain=floats(8),
)
IMAGE, IMAGES = "float[n, 4, h, w] x", [[(1, 4, 7, 8)], [(2, 4, 5, 11)]]
MATRIX, MATRICES = "float[n, m] x", [[(3, 5)], [(1, 2)], [(4, 9)]]
DYNAMIC = {
    "attention": (ATTENTION, [[(1, 1, 8)], [(2, 5, 8)]]),
    "unrelated sizes": (
        model_of("float[a, b] x, float[c, d] z", "s = Add(x, z) y = Mul(s, x)"),
        [[(1, 3), (2, 1)], [(2, 3), (2, 3)], [(2, 1), (1, 1)], [(0, 3), (1, 3)]],
    ),
    "static and symbolic": (model_of("float[a] x", "y = Sub(x, c)", c=floats(3)), [[(1,)], [(3,)]]),
    "batches": (
        model_of("float[a, 2, k] x, float[b, j, 3] z", "y = MatMul(x, z)"),
        [[(1, 2, 4), (3, 4, 3)], [(2, 2, 1), (2, 1, 3)]],
    ),
    "positions": (
        model_of(MATRIX, "n = Shape<start = 1>(x) p = Slice(c, zero, n) y = Add(x, p)", c=floats(16), zero=[0]),
        MATRICES,
    ),
    "conv": (
        model_of(
            IMAGE, 'y = Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, k, b)', k=floats(5, 4, 3, 4), b=floats(5)
        ),
        IMAGES,
    ),
    "grouped": (model_of(IMAGE, "y = Conv<group = 2, dilations = [2, 1]>(x, k)", k=floats(6, 2, 2, 3)), IMAGES),
    "depthwise": (model_of(IMAGE, "y = Conv<group = 4, pads = [1, 0, 2, 1]>(x, k)", k=floats(4, 1, 3, 3)), IMAGES),
    "multiplier": (model_of(IMAGE, "y = Conv<group = 4>(x, k)", k=floats(8, 1, 3, 3)), IMAGES),
    "transposed": (
        model_of(
            IMAGE,
            "y = ConvTranspose<group = 2, strides = [2, 3], pads = [0, 3, 1, 0], output_padding = [1, 0]>(x, k)",
            k=floats(4, 3, 3, 2),
        ),
        IMAGES,
    ),
    "average": (
        model_of(
            IMAGE, "y = AveragePool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1>(x)"
        ),
        IMAGES,
    ),
    "indices": (
        model_of(
            IMAGE, "m, y = MaxPool<kernel_shape = [2, 3], storage_order = 1, pads = [1, 1, 0, 1]>(x)", output="int64"
        ),
        IMAGES,
    ),
    "nearest": (model_of(IMAGE, "y = Resize(x, , s)", s=np.float32([1, 1, 2, 1.5])), IMAGES),
    "cubic": (model_of(IMAGE, 'y = Resize<mode = "cubic", axes = [2, 3]>(x, , , s)', s=[9, 6]), IMAGES),
    "reflect": (model_of(IMAGE, 'y = Pad<mode = "reflect">(x, p, , a)', p=[2, 1, 1, 3], a=[2, 3]), IMAGES),
    "crop": (model_of(MATRIX, "y = Pad(x, p, v)", p=[1, -1, 0, 2], v=np.float32(7)), MATRICES),
    "backwards": (model_of(MATRIX, "y = Slice(x, a, b, c, d)", a=[-1, 1], b=[-99, 4], c=[0, 1], d=[-2, 2]), MATRICES),
    "scan": (model_of(MATRIX, "y = CumSum<exclusive = 1, reverse = 1>(x, a)", a=1), MATRICES),
    "tile": (model_of(MATRIX, "t = Tile(x, r) a, y = Split<axis = 1, num_outputs = 2>(t)", r=[2, 3]), MATRICES),
    "swap": (model_of(MATRIX, "s = Shape(x) r = Gather(s, i) y = Reshape(x, r)", i=[1, 0]), MATRICES),
    "size as a number": (
        model_of(MATRIX, "s = Shape<end = 1>(x) f = Cast<to = 1>(s) r = Sqrt(f) y = Div(x, r)"),
        MATRICES,
    ),
    "sizes as a result": (model_of(MATRIX, "s = Shape(x) y = Mul(s, s)", output="int64"), MATRICES),
}


@pytest.mark.parametrize("engine", [pyre.interpret, pyre.compile], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("name", DYNAMIC)
def test_one_import_serves_every_size(name, engine):
    model, calls = DYNAMIC[name]
    program = engine(model)
    for shapes in calls:
        arguments = [floats(*shape) for shape in shapes]
        np.testing.assert_allclose(program(*arguments), expected(model, *arguments), 1e-4, 1e-4, strict=True)


@pytest.mark.parametrize("name", DYNAMIC)
def test_the_module_prints_and_parses(name):
    text = str(import_onnx(DYNAMIC[name][0]))
    assert str(parse(text)) == text


def test_shape_chains_leave_only_one_value_for_each_size():
    module = import_onnx(ATTENTION)
    assert len(ops(module, "tensor.dim")) == 2
    assert not any(ops(module, name) for name in ("tensor.extract", "tensor.reshape", "tensor.from_elements"))
    sizes = {size for op in ops(module, "tensor.empty") for size in op.operands}
    assert sizes == {op.results[0] for op in ops(module, "tensor.dim")}


def test_ops_carry_their_nodes_names():
    assert ["scores"] in map(source_names, ops(import_onnx(ATTENTION), "linalg.generic"))


def test_pinning():
    model = model_of("float[n, 3] x, float[n, 3] z", "y = Add(x, z)")
    assert "?" not in str(import_onnx(model, {"x": (2, 3)}))
    for pinned, message in [
        ({"w": (2, 3)}, "inputs are x, z"),
        ({"x": (2, 4)}, r"its shape is \[n, 3\]"),
        ({"x": (2,)}, "cannot be pinned"),
        ({"x": (2, 3), "z": (5, 3)}, r"make \[2, 3\]"),
    ]:
        with pytest.raises(OptionError, match=message):
            import_onnx(model, pinned)


def test_an_input_without_a_rank_must_be_pinned():
    model = model_of("float[] x", "y = Relu(x)")
    with pytest.raises(CompileError, match="--pyre-input-shape"):
        import_onnx(model)
    assert interpret(import_onnx(model, {"x": (2,)}))(np.float32([-1, 1])).tolist() == [0, 1]


@pytest.mark.parametrize("engine", [pyre.interpret, pyre.compile], ids=["interpreted", "compiled"])
@pytest.mark.parametrize(
    ("inputs", "body", "arguments", "message"),
    [
        ("float[n] x, float[n] z", "y = Add(x, z)", [floats(2), floats(3)], "dimension 0 of z is n"),
        ("float[n] x, float[m] z", "y = Add(x, z)", [floats(2), floats(3)], "do not broadcast"),
        ("float[n] x, float[m] z", "y = MatMul(x, z)", [floats(1), floats(3)], "contracted sizes"),
        ("float[3] x, int64[2] i", "y = Gather(x, i)", [floats(3), np.int64([0, 3])], "out of range"),
        ("float[3] x, int64[2] i", "y = GatherElements(x, i)", [floats(3), np.int64([-4, 0])], "out of range"),
        ("float[6] x, int64[2] s", "y = Reshape(x, s)", [floats(6), np.int64([4, -1])], "cannot be reshaped"),
        ("float[6] x, int64[2] s", "y = Reshape(x, s)", [floats(6), np.int64([-2, -3])], "negative size"),
        ("float[1, 1, n] x", "y = MaxPool<kernel_shape = [5]>(x)", [floats(1, 1, 2)], "negative size"),
    ],
)
def test_bad_arguments_stop_the_program(engine, inputs, body, arguments, message):
    with pytest.raises(ExecutionError, match=message):
        engine(model_of(inputs, body))(*arguments)


def test_all_unsupported_operators_are_listed_at_once():
    body = "[first] a = Det(x) [second] b = Det(a) c = Relu(b) [third] d = local.Odd(c) [fourth] y = NonZero(d)"
    with pytest.raises(CompileError) as caught:
        import_onnx(model_of("float[2, 2] x", body))
    assert caught.value.message.splitlines()[1:] == ["  Det: first, second", "  NonZero: fourth", "  local.Odd: third"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, missing)", "'missing' is used"),
        ("y = Add(x, i)", "must hold float32"),
        ("y = Add(x)", "input size"),
        ("y = Softmax<axis = 2>(x)", "not all in range"),
        ("y = Softmax<axes = 1>(x)", "axes"),
        ("y = MatMul(x, x)", "contracted sizes"),
        ("y = Transpose<perm = [0, 0]>(x)", "repeat"),
        ('y = Einsum<equation = "ij->k">(x)', "not an equation"),
        ("y = Conv(x, x)", "spatial dimensions"),
        ("y = Tile(x, i)", "do not fit together"),
        ("y = Gather(x, i)", "out of range"),
        ("y = Cast<to = 17>(x)", "FLOAT8E4M3FN is not supported"),
        ("y = ReduceSum(x, a)", "must be known when compiling"),
    ],
)
def test_a_bad_node_is_named(body, message):
    with pytest.raises(PyreError, match=f"^culprit: error: .*{message}"):
        import_onnx(model_of("float[2, 3] x, int64[1] a", f"[culprit] {body}", i=[7]))


def test_opsets_out_of_range():
    with pytest.raises(CompileError, match="Clip before opset 11"):
        import_onnx(model_of("float[2] x", "y = Clip<min = 0.0>(x)", opset=9))
    with pytest.raises(CompileError, match="opset 999"):
        import_onnx(model_of("float[2] x", "y = Relu(x)", opset=999))


def test_old_softmax_flattens():
    model, x = model_of("float[2, 3, 4] x", "y = Softmax(x)", opset=11), floats(2, 3, 4)
    np.testing.assert_allclose(interpret(import_onnx(model))(x), expected(model, x), 1e-5)


def test_a_models_own_functions():
    header = '<domain: "local", opset_import: ["": 19, "local": 1]>'
    leak = f"{header} Leak <slope: float = 0.5> (a) => (b) {{ b = LeakyRelu<alpha: float = @slope>(a) }}"
    model = model_of("float[1] x", "h = local.Leak(x) y = local.Leak<slope = 0.25>(h)", extra=leak)
    assert interpret(import_onnx(model))(np.float32([-8])) == [-1]
    with pytest.raises(ParseError, match="without end"):
        import_onnx(
            model_of("float[1] x", "y = local.F(x)", extra=f"{header} F (a) => (b) {{ c = local.F(a) b = local.F(a) }}")
        )


def test_if_needs_a_known_condition():
    branches = "then_branch = t () => (float[] a) { a = Neg(x) }, else_branch = e () => (float[] b) { b = Abs(x) }"
    model = model_of("float[n] x", f"s = Size(x) c = Equal(s, two) y = If<{branches}>(c)", two=2)
    assert interpret(import_onnx(model, {"x": (2,)}))(np.float32([1, -2])).tolist() == [-1, 2]
    with pytest.raises(CompileError, match="If on a value"):
        import_onnx(model)


WEIGHTS = floats(16, 16)


@pytest.fixture
def saved(tmp_path):
    "The path of a model whose weights are in `weights.bin` beside it."
    path = tmp_path / "model" / "model.onnx"
    path.parent.mkdir()
    model = model_of("float[16] x", "y = MatMul(x, w)", w=WEIGHTS)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data(saved):
    x = floats(16)
    np.testing.assert_allclose(interpret(import_onnx(saved))(x), x @ WEIGHTS, 1e-4, 1e-5)


def test_links_into_one_store_are_followed(saved, tmp_path):
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / "snapshot").mkdir(exist_ok=True)
        (tmp_path / "snapshot" / name).symlink_to(saved.with_name(name))
    import_onnx(tmp_path / "snapshot" / "model.onnx")


def test_missing_or_short_external_data(saved):
    with pytest.raises(ParseError, match="pass the model's path"):
        import_onnx(onnx.load(saved, load_external_data=False))
    os.truncate(saved.with_name("weights.bin"), 100)
    with pytest.raises(ParseError, match="does not hold its 1024 bytes"):
        import_onnx(saved)
    saved.with_name("weights.bin").unlink()
    with pytest.raises(ParseError, match=r"model\.onnx: error: the external data of 'w' is missing"):
        import_onnx(saved)


@pytest.mark.parametrize("location", ["../outside.bin", "{outside}", "link.bin"])
def test_external_data_stays_in_the_folder(saved, tmp_path, location):
    outside = saved.with_name("weights.bin").rename(tmp_path / "outside.bin")
    saved.with_name("link.bin").symlink_to(outside)
    model = onnx.load(saved, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(outside=outside)
    saved.write_bytes(model.SerializeToString())
    with pytest.raises(ParseError, match="outside the model's folder"):
        import_onnx(saved)


def test_damaged_files(tmp_path):
    path, data = tmp_path / "model.onnx", ATTENTION.SerializeToString()
    with pytest.raises(ParseError, match="cannot read"):
        import_onnx(path)
    for content in (b"", b"not a model", b"version https://git-lfs.github.com/spec/v1", data[: len(data) // 2]):
        path.write_bytes(content)
        with pytest.raises(ParseError, match=r"model\.onnx: error"):
            import_onnx(path)


def test_a_changed_byte_gives_a_valid_module_or_a_diagnostic(tmp_path):
    path, data, random = tmp_path / "model.onnx", ATTENTION.SerializeToString(), np.random.default_rng(1)
    for place in range(0, len(data), 3):
        path.write_bytes(data[:place] + random.bytes(1) + data[place + 1 :])
        try:
            module = import_onnx(path)
        except PyreError:
            continue
        module.verify()
