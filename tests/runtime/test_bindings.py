"""Native bindings, raw buffers, and TFLite's entry points."""

import pickle

import numpy as np
import pytest

import pyre_nb as pyre

TFLITE = "--iree-tflite-bindings-support --iree-native-bindings-support=false"
SCALE = """
func.func @main(%x: tensor<?x2xf32> {iree.abi.name = "x"}, %k: tensor<2xi32>) -> (tensor<?x2xf32>, tensor<2xi32>)
    attributes {iree.reflection = {author = "me"}} {
  %y = arith.addf %x, %x : tensor<?x2xf32>
  return %y, %k : tensor<?x2xf32>, tensor<2xi32>
}"""
X, K = np.arange(6, dtype=np.float32).reshape(3, 2), np.int32([7, 8])


def test_native_bindings_check_arguments_and_declare_the_function():
    main = pickle.loads(pickle.dumps(pyre.compile(SCALE, "--iree-native-bindings-support")))["main"]
    assert main.reflection == {
        "author": "me",
        "iree.abi.declaration": "sync func @main(%x: tensor<?x2xf32>, %input1: tensor<2xi32>)"
        " -> (%output0: tensor<?x2xf32>, %output1: tensor<2xi32>)",
    }
    for wrong in X.ravel(), X.T, X.view(np.int32), X.tobytes():
        with pytest.raises(pyre.ArgumentError, match=r"must be \?x2xf32"):
            main(wrong, K)


def test_without_them_arguments_are_raw_buffers():
    main = pickle.loads(pickle.dumps(pyre.compile(SCALE, "--iree-native-bindings-support=false")))["main"]
    assert main.reflection == {"author": "me"}
    for raw in X, X.ravel(), X.view(np.int32), X.tobytes(), memoryview(b"." + X.tobytes())[1:]:
        y, k = main(raw, K.tobytes())
        assert (y == 2 * X).all() and (k == K).all()
    assert main(b"", [1, 2])[0].shape == (0, 2)
    for x, k in (bytes(12), K), (X, bytes(7)), (X, None):
        with pytest.raises(pyre.ArgumentError):
            main(x, k)


PRODUCT = """
func.func @model(%a: tensor<?x?xf32> {iree.abi.name = "a;b"}, %b: tensor<?x3xf32>, %s: f32)
    -> (tensor<?x3xf32> {iree.abi.name = "product"}, tensor<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x?xf32>
  %start = tensor.splat %s[%n] : tensor<?x3xf32>
  %y = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x3xf32>) outs(%start : tensor<?x3xf32>) -> tensor<?x3xf32>
  %flat = tensor.collapse_shape %y [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
  return %y, %flat, %n : tensor<?x3xf32>, tensor<?xf32>, index
}"""


@pytest.fixture(scope="module")
def product():
    return pyre.compile(PRODUCT, TFLITE, verify_each=True)


def shapes(details):
    return [each["shape"].tolist() for each in details]


def test_the_entry_points(product):
    suffixes = "", "_query_input_shape", "_query_output_shape", "_resize_input_shape"
    assert set(product) == {f"_tflite_main{suffix}" for suffix in suffixes}
    assert product["_tflite_main"].reflection["tfl.io.names"] == "a;b;arg1;arg2;product;ret1;ret2"
    assert product["_tflite_main"](np.float32(2).tobytes(), [1, 2, 3], [10])[0].tolist() == [12, 14, 16]
    with pytest.raises(pyre.ExecutionError, match="'arg1' does not have the size"):
        product["_tflite_main"]([1], [1, 2], [0])
    with pytest.raises(pyre.ExecutionError, match="no such output"):
        product["_tflite_main_query_output_shape"](-1)


@pytest.mark.parametrize("form", ["program", "path", "bytes", "pickle"])
def test_an_interpreter_resizes_and_invokes(product, form, tmp_path):
    product.save(path := tmp_path / "m.pyre")
    content = {"program": product, "bytes": path.read_bytes(), "pickle": pickle.loads(pickle.dumps(product))}.get(form)
    model = pyre.TFLiteInterpreter(model_content=content) if content else pyre.TFLiteInterpreter(model_path=path)
    first = model.get_input_details()[0]
    assert (first["name"], first["dtype"], first["shape_signature"].tolist()) == ("a;b", np.float32, [-1, -1])
    assert shapes(model.get_input_details()) == [[1, 1], [1, 3], []]
    for n, k in (5, 7), (0, 2), (2, 0):
        a, b = (np.random.default_rng(0).random(shape, np.float32) for shape in ((n, k), (k, 3)))
        model.resize_tensor_input(0, a.shape)
        model.resize_tensor_input(np.int32(1), np.int32(b.shape))
        model.allocate_tensors()
        assert shapes(model.get_output_details()) == [[n, 3], [3 * n], []]
        model.set_tensor(0, a)
        model.tensor(1)()[...] = b
        model.set_tensor(2, 0.5)
        model.invoke()
        y, flat, count = (model.get_tensor(each["index"]) for each in model.get_output_details())
        np.testing.assert_allclose(y, a @ b + 0.5, rtol=1e-5)
        assert (flat == y.ravel()).all() and count == n
    assert product["_tflite_main_query_input_shape"](0).tolist() == [1, 1]


def test_wrong_steps_are_errors(product):
    model = pyre.TFLiteInterpreter(model_content=product)
    with pytest.raises(pyre.ExecutionError, match="allocate_tensors"):
        model.set_tensor(2, 1.0)
    for index, shape in (1, [2, 4]), (1, [-1, 3]), (1, [3]), (3, [1, 3]), (0, [1.5, 2]), (0, "ab"), (0, [[1], [1, 2]]):
        with pytest.raises(pyre.PyreError):
            model.resize_tensor_input(index, shape)
    model.allocate_tensors()
    for index, value in (0, np.zeros((1, 1))), (0, np.zeros((2, 1), np.float32)), (3, [[1, 2, 3]]), ("a", 1):
        with pytest.raises(pyre.ArgumentError):
            model.set_tensor(index, value)
    model.resize_tensor_input(0, [2, 5])
    with pytest.raises(pyre.ExecutionError, match="does not match"):
        model.allocate_tensors()
    model.resize_tensor_input(0, [1 << 62, 1])
    with pytest.raises(pyre.ExecutionError, match=r"too large|no memory"):
        model.allocate_tensors()


def test_a_size_that_depends_on_elements_is_known_after_invoke():
    source = """
    util.global private mutable @calls = 0 : index
    func.func @main(%n: tensor<index>) -> tensor<?xindex> {
      %one = arith.constant 1 : index
      %old = util.global.load @calls : index
      %new = arith.addi %old, %one : index
      util.global.store %new, @calls : index
      %size = tensor.extract %n[] : tensor<index>
      %y = tensor.splat %new[%size] : tensor<?xindex>
      return %y : tensor<?xindex>
    }"""
    model = pyre.TFLiteInterpreter(model_content=pyre.compile(source, TFLITE, execution_model="inline-dynamic"))
    model.allocate_tensors()
    assert shapes(model.get_output_details()) == [[-1]]
    model.set_tensor(0, 3)
    model.invoke()
    assert model.get_tensor(1).tolist() == [1, 1, 1] and shapes(model.get_output_details()) == [[3]]


@pytest.mark.parametrize(
    "source, flags, message",
    [
        (SCALE, "--iree-tflite-bindings-support", "native-bindings-support=false"),
        (SCALE + PRODUCT, TFLITE, "exactly one public function, and there are 2"),
        (SCALE.replace("@main", "private @main"), TFLITE, "there are 0"),
        (SCALE.replace("@main", "@_tflite_main"), TFLITE, "need the names"),
        (SCALE, "", "has no TFLite bindings"),
    ],
    ids=["native", "two", "none", "name", "plain"],
)
def test_what_cannot_have_tflite_bindings(source, flags, message):
    with pytest.raises(pyre.PyreError, match=message):
        pyre.TFLiteInterpreter(model_content=pyre.compile(source, flags))
