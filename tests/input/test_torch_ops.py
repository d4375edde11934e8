"""Single ATen ops against PyTorch's results, which `exported/make_ops.py` recorded; and `tm_tensor`."""

import gzip
import io
import re
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.input.builder.graph import Graph
from pyre_nb.input.builder.ranking import ranked
from pyre_nb.input.builder.sizes import atom

FOLDER = Path(__file__).with_name("exported")


def recorded():
    stream = io.BytesIO(gzip.decompress((FOLDER / "ops.npy.gz").read_bytes()))
    for text in gzip.decompress((FOLDER / "ops.mlir.gz").read_bytes()).decode().split("// -----\n"):
        call, _, header, *_ = text.splitlines()
        inputs, outputs = ([np.load(stream) for _ in range(side.count("vtensor"))] for side in header.split("->"))
        yield call[3:], text, inputs, outputs


CASES = list(recorded())


def check(program, call, inputs, outputs):
    results = program(*inputs)
    for actual, expected in zip(results if isinstance(results, tuple) else [results], outputs, strict=True):
        tolerance = 1e-3 if expected.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=call, strict=True)


@pytest.mark.parametrize(("call", "text", "inputs", "outputs"), CASES, ids=[case[0] for case in CASES])
def test_op(call, text, inputs, outputs):
    check(pyre.interpret(text), call, inputs, outputs)


def with_dynamic_sizes(text):
    """Every size above 1 becomes unknown."""
    return re.sub(r"vtensor<\[[\d,]*\]", lambda shape: re.sub(r"\d\d+|[2-9]", "?", shape[0]), text)


NEEDS_STATIC_SIZES = re.compile(r"split\.|chunk|unbind|enable_gqa")


@pytest.mark.slow
def test_ops_with_dynamic_sizes():
    for call, text, inputs, outputs in CASES:
        if not NEEDS_STATIC_SIZES.search(call):
            check(pyre.interpret(with_dynamic_sizes(text)), call, inputs, outputs)


def case_of(start):
    return next(case for case in CASES if case[0].startswith(start))


@pytest.mark.parametrize("start", ["embedding", "gather", "scatter_add", "index_put(x", "index_add", "one_hot"])
@pytest.mark.parametrize("bad", [99, -99])
def test_an_index_out_of_range_stops_the_program(start, bad):
    _, text, inputs, _ = case_of(start)
    with pytest.raises(pyre.ExecutionError, match="out of range"):
        pyre.interpret(text)(*(np.full_like(x, bad) if x.dtype == np.int64 else x for x in inputs))


@pytest.mark.parametrize(
    ("start", "old", "new", "message"),
    [
        ("dropout", "bool false", "bool true", "call its eval"),
        ("batch_norm(im", "bool false", "bool true", "call its eval"),
        ("relu(", "[2,3,4],f32", "*,f32", "with a rank and a type"),
        ("relu(", "f32", "complex<f32>", "real numbers"),
        ("relu(", "aten.relu", "aten.view", "torch.aten.view"),
        ("select.int", "int -1", "int 3", "out of range"),
        ("gelu(x, app", '"tanh"', '"fast"', "'none' or 'tanh'"),
        ("upsample_bicubic", "bicubic2d", "lanczos", "lanczos is not supported"),
    ],
)
def test_mistakes_are_named(start, old, new, message):
    with pytest.raises(pyre.PyreError, match=message):
        pyre.parse(case_of(start)[1].replace(old, new))


def test_named_sizes_assertions_and_builtin_tensors():
    program = pyre.compile("""
    func.func @main(%t: tensor<?xf32>, %n: !torch.int) -> (!torch.vtensor<[?],f32>, !torch.int) {
      %x = torch_c.from_builtin_tensor %t : tensor<?xf32> -> !torch.vtensor<[?],f32>
      %s = torch.symbolic_int "s0" {min_val = 2, max_val = 9} : !torch.int
      torch.bind_symbolic_shape %x, [%s], affine_map<()[s0] -> (s0)> : !torch.vtensor<[?],f32>
      %zero = torch.constant.int 0
      %size = torch.aten.size.int %x, %zero : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
      %fits = torch.aten.le.int %n, %size : !torch.int, !torch.int -> !torch.bool
      torch.runtime.assert %fits, "n is too large"
      %root = torch.aten.sqrt.int %size : !torch.int -> !torch.float
      %y = torch.aten.div.Scalar %x, %root : !torch.vtensor<[?],f32>, !torch.float -> !torch.vtensor<[?],f32>
      %rest = torch.aten.sub.int %size, %n : !torch.int, !torch.int -> !torch.int
      return %y, %rest : !torch.vtensor<[?],f32>, !torch.int
    }""")
    halves, rest = program(np.ones(4, np.float32), 1)
    assert halves.tolist() == [0.5] * 4 and rest == 3
    with pytest.raises(pyre.ExecutionError, match="n is too large"):
        program(np.ones(4, np.float32), 5)


def test_exclusive_scan_and_top_k():
    program = pyre.compile(
        """
    func.func @main(%x: tensor<2x?xf32>, %start: tensor<2xf32>)
        -> (tensor<2x?xf32>, tensor<2xf32>, tensor<2x2xf32>, tensor<2x2xi32>) {
      %s:2 = tm_tensor.scan dimension(1) inclusive(false) ins(%x : tensor<2x?xf32>)
          outs(%x, %start : tensor<2x?xf32>, tensor<2xf32>) {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tm_tensor.yield %c : f32
      } -> tensor<2x?xf32>, tensor<2xf32>
      %worst = arith.constant dense<0xFF800000> : tensor<2x2xf32>
      %none = arith.constant dense<-1> : tensor<2x2xi32>
      %t:2 = tm_tensor.topk dimension(1) ins(%x : tensor<2x?xf32>)
          outs(%worst, %none : tensor<2x2xf32>, tensor<2x2xi32>) {
      ^bb0(%a: f32, %b: f32):
        %c = arith.cmpf ogt, %a, %b : f32
        tm_tensor.yield %c : i1
      } -> tensor<2x2xf32>, tensor<2x2xi32>
      return %s#0, %s#1, %t#0, %t#1 : tensor<2x?xf32>, tensor<2xf32>, tensor<2x2xf32>, tensor<2x2xi32>
    }""",
        input_type="tm_tensor",
    )
    totals, last, best, places = program([[1, 5, 5], [3, 2, 4]], [10, 0])
    assert totals.tolist() == [[10, 11, 16], [0, 3, 5]] and last.tolist() == [16, 5]
    assert best.tolist() == [[5, 5], [4, 3]] and places.tolist() == [[1, 2], [2, 0]]


def test_attention_with_a_mask():
    q, k, v = np.random.default_rng(0).standard_normal((3, 2, 3, 4), np.float32)
    mask, each = np.broadcast_to(np.tri(3, dtype=bool), (2, 3, 3)), "tensor<2x3x4xf32>"
    program = pyre.compile(f"""
    func.func @main(%q: {each}, %k: {each}, %v: {each}, %m: tensor<2x3x3xi1>) -> {each} {{
      %y = tm_tensor.attention ins(%q, %k, %v, %m : {each}, {each}, {each}, tensor<2x3x3xi1>)
          outs(%q : {each}) -> {each}
      return %y : {each}
    }}""")
    weights = np.exp(q @ k.mT / 2) * mask
    np.testing.assert_allclose(program(q, k, v, mask), weights / weights.sum(-1, keepdims=True) @ v, atol=1e-5)


@pytest.mark.parametrize("k", [3, 60])
def test_top_k_by_selection_and_by_sorting(k):
    x = np.random.default_rng(0).integers(0, 9, (101, 3)).astype(np.float32)
    x[:, 0], x[[7, 50], 1] = -np.inf, np.nan
    given, results = "!torch.vtensor<[101,3],f32>", f"!torch.vtensor<[{k},3],f32>, !torch.vtensor<[{k},3],si64>"
    values, positions = pyre.compile(f"""
    func.func @main(%x: {given}) -> ({results}) {{
      %k = torch.constant.int {k}
      %dim = torch.constant.int 0
      %yes = torch.constant.bool true
      %v, %i = torch.aten.topk %x, %k, %dim, %yes, %yes
          : {given}, !torch.int, !torch.int, !torch.bool, !torch.bool -> {results}
      return %v, %i : {results}
    }}""")(x)
    expected = np.argsort(np.where(np.isnan(x), -99, -x), 0, stable=True)[:k]
    np.testing.assert_array_equal(positions, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, 0))


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.bool_])
def test_top_k_of_integers_down_a_dynamic_axis(dtype):
    x, graph = np.random.default_rng(0).choice([-(2**31), -1, 0, 1, 2**31 - 1], (9, 3)).astype(dtype), Graph()
    best = pyre.interpret(graph.finish(ranked(graph.argument([atom("n"), 3], dtype), 0, descending=True, k=9)))
    np.testing.assert_array_equal(best(x)[1], np.argsort(-x.astype(np.int64), 0, stable=True))


def test_any_and_all_of_bytes_are_zero_or_one():
    x, one = "!torch.vtensor<[3],ui8>", "!torch.vtensor<[],ui8>"
    text = f"""func.func @main(%x: {x}) -> ({one}, {one}, {x}) {{
      %any = torch.aten.any %x : {x} -> {one}
      %all = torch.aten.all %x : {x} -> {one}
      %no_axes = torch.prim.ListConstruct : () -> !torch.list<int>
      %false = torch.constant.bool false
      %each = torch.aten.any.dims %x, %no_axes, %false : {x}, !torch.list<int>, !torch.bool -> {x}
      return %any, %all, %each : {one}, {one}, {x}
    }}"""
    for given, expected in [([200, 7, 9], [1, 1, [1, 1, 1]]), ([0, 7, 0], [1, 0, [0, 1, 0]])]:
        assert [result.tolist() for result in pyre.interpret(text)(np.uint8(given))] == expected
