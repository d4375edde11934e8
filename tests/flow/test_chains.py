"""A product, ops on its rows and a second product, as one dispatch."""

import numpy as np
import pytest

import pyre_nb as pyre


def attention(q, k, v, mask):
    scores = q @ k.swapaxes(-1, -2) * np.float32(0.25) + mask
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v


def operands(heads, queries, keys, width):
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((*heads, n, width), np.float32) for n in (queries, keys, keys))
    return q, k, v, np.where(np.arange(keys) > np.arange(queries)[:, None], -np.inf, 0).astype(np.float32)


@pytest.mark.parametrize(
    ("sizes", "flags", "dispatches"),
    [
        (((2, 3), 101, 67, 19), "", 1),
        (((), 301, 33, 80), "", 1),
        (((5,), 2, 130, 64), "", 1),
        (((3,), 29, 50, 40), "--iree-dispatch-creation-data-tiling", 1),
        (((3,), 29, 50, 40), "--iree-dispatch-creation-enable-aggressive-fusion=false", None),
        (((), 29, 50, 40), "", 3),
    ],
)
def test_attention_keeps_its_result_and_its_nans(sizes, flags, dispatches):
    q, k, v, mask = operands(*sizes)
    q.reshape(-1)[3] = np.nan
    program = pyre.jit(attention, *flags.split()).compile(q, k, v, mask)
    assert len(program.dispatches) == dispatches if dispatches else len(program.dispatches) >= 3
    np.testing.assert_allclose(program(q, k, v, mask), attention(q, k, v, mask), atol=1e-5)


def test_the_scores_are_never_whole_in_memory():
    program = pyre.jit(attention).compile(*operands((2,), 512, 512, 16))
    allocations = [line for line in str(program.ir("executable-targets")).splitlines() if "memref.alloc" in line]
    assert allocations and not any("512x512" in line or "xi8>" in line for line in allocations)


def test_dynamic_sizes():
    T = "tensor<?x?x?xf32>"
    program = pyre.compile(f"""
func.func @main(%q: {T}, %k: {T}, %v: {T}, %mask: {T}, %start: {T}) -> {T} {{
  %scores = linalg.batch_matmul ins(%q, %k : {T}, {T}) outs(%mask : {T}) -> {T}
  %shares = linalg.softmax dimension(2) ins(%scores : {T}) outs(%mask : {T}) -> {T}
  %y = linalg.batch_matmul ins(%shares, %v : {T}, {T}) outs(%start : {T}) -> {T}
  return %y : {T}
}}""")
    assert len(program.dispatches) == 1
    for heads, queries, keys, width in [(3, 7, 9, 5), (1, 500, 131, 70), (0, 4, 4, 4), (2, 0, 3, 4), (2, 3, 4, 0)]:
        q, k, v, mask = operands((heads,), queries, keys, width)
        found = program(q / 4, k.swapaxes(1, 2), v, np.broadcast_to(mask, (heads, queries, keys)), np.ones_like(q))
        np.testing.assert_allclose(found, attention(q, k, v, mask) + 1, atol=1e-5)


@pytest.mark.parametrize("cpu", ["haswell", "skylake-avx512"])
def test_projections_of_one_tensor_each_keep_their_bias(cpu):
    weights, biases = (np.random.default_rng(0).random(shape, np.float32) for shape in [(3, 40, 96), (3, 96)])
    x = np.ones((9, 40), np.float32)
    project = pyre.jit(lambda x: tuple(x @ w + b for w, b in zip(weights, biases, strict=True)))
    module = pyre.compile(project.ir(x), target_cpu=cpu, target_triple="x86_64-linux-gnu").ir("dispatch-creation")
    assert str(module).count("flow.dispatch.region") == 3
    np.testing.assert_allclose(pyre.interpret(module)(x), x @ weights + biases[:, None], rtol=1e-5)


def test_right_sides_that_dwarf_the_scores_stay_apart():
    q, k, v, mask = operands((2,), 8, 2048, 64)
    assert str(pyre.compile(pyre.jit(attention).ir(q, k, v, mask)).ir("dispatch-creation")).count("region") == 3
