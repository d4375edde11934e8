"""Each way of running a structured op, against plain Python loops or NumPy."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyre_nb.errors import ExecutionError
from pyre_nb.interpreter import structured
from pyre_nb.interpreter.machine import evaluate
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse


def generic(subscripts, kinds, body, element="i64", outputs=1):
    """A function of dynamic tensors %t0...; `body` sees their elements as %x0..., and the loops are i, j, k."""
    types = [f"tensor<{'?x' * len(each)}{element}>" for each in subscripts]
    maps = [f"affine_map<({', '.join('ijk'[: len(kinds)])}) -> ({', '.join(each)})>" for each in subscripts]
    iterators = ['"parallel"' if kind == "p" else '"reduction"' for kind in kinds]
    names, n = [f"%t{i}" for i in range(len(types))], len(types) - outputs
    results = ", ".join(types[n:])
    return f"""func.func @main({", ".join(f"{x}: {t}" for x, t in zip(names, types, strict=True))}) -> ({results}) {{
      %r:{outputs} = linalg.generic {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(iterators)}]}}
          ins({", ".join(names[:n])} : {", ".join(types[:n])}) outs({", ".join(names[n:])} : {results}) {{
      ^bb0({", ".join(f"%x{i}: {element}" for i in range(len(types)))}):
        {body}
      }} -> ({results})
      return {", ".join(f"%r#{i}" for i in range(outputs))} : {results}
    }}"""


def ops(*lines):
    return "\n".join(f"{line} : i64" for line in [*lines, "linalg.yield %r0"])


BODIES = [
    (ops("%p = arith.muli %x0, %x1", "%r0 = arith.addi %x3, %p"), lambda x, y, total: total + x * y),
    (ops("%p = arith.subi %x0, %x1", "%r0 = arith.maxsi %p, %x3"), lambda x, y, total: max(total, x - y)),
    (ops("%r0 = arith.addi %x0, %x3"), lambda x, y, total: total + x),
    (ops("%r0 = arith.subi %x0, %x3"), lambda x, y, total: x - total),
    (ops("%r0 = arith.subi %x0, %x1"), lambda x, y, total: x - y),
    (ops("%p = arith.maxsi %x0, %x3", "%r0 = arith.minsi %p, %x1"), lambda x, y, total: min(max(x, total), y)),
    (
        ops("%r0 = scf.execute_region -> i64 { %s = arith.subi %x1, %x3 : i64 scf.yield %s : i64 } //"),
        lambda x, y, t: y - t,
    ),
]
INPUT_SUBSCRIPTS = st.lists(
    st.sampled_from(["i", "j", "k", "i * 2 + k", "4 - j", "j floordiv 2", "j mod 2", "1"]), max_size=3
)
OUTPUTS = [
    ("ppp", ["k", "i", "j"]),
    ("ppr", ["j", "i"]),
    ("rpr", ["j"]),
    ("rrr", []),
    ("ppr", ["j floordiv 2", "i", "j mod 2"]),
    ("ppp", ["j floordiv 2", "k", "i", "j mod 2"]),
    ("rpr", ["i + k", "j"]),
    ("ppp", ["i"]),
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    INPUT_SUBSCRIPTS,
    INPUT_SUBSCRIPTS,
    st.sampled_from(OUTPUTS),
    st.sampled_from(BODIES),
    st.tuples(*[st.integers(0, 5)] * 3),
)
def test_any_nest_equals_its_loops(lhs, rhs, output, body, extents):
    (kinds, written), (text, step), random = output, body, np.random.default_rng(0)
    subscripts = [lhs, rhs, ["i", "j", "k"], written]
    sizes = dict(zip("ijk", extents, strict=True))
    x, y, space, total = (random.integers(-9, 9, [sizes.get(s, 14) for s in each]) for each in subscripts)
    found = interpret(generic(subscripts, kinds, text))(x, y, space, total)
    for point in np.ndindex(*extents):
        loops = dict(zip("ijk", point, strict=True))
        at = [
            tuple(eval(s.replace("floordiv", "//").replace("mod", "%"), {}, loops) for s in each) for each in subscripts
        ]
        total[at[3]] = step(x[at[0]], y[at[1]], total[at[3]])
    np.testing.assert_array_equal(found, total)


def test_a_fold_in_pieces(monkeypatch):
    monkeypatch.setattr(structured, "_BOX_ITERATIONS", 7)
    x = np.random.default_rng(0).integers(99, size=(5, 3, 11))
    program = interpret(generic([["i", "j", "k"], ["j"]], "rpr", ops("%r0 = arith.addi %x0, %x1")))
    np.testing.assert_array_equal(program(x, np.ones(3, int)), x.sum((0, 2)) + 1)


@pytest.mark.parametrize(
    "x", [np.random.default_rng(0).integers(9999, size=(3, 20000)), np.arange(300).reshape(3, 100)]
)
def test_argmax_keeps_the_first_maximum(x):
    body = """%j = linalg.index 1 : index
      %at = arith.index_cast %j : index to i64
      %better = arith.cmpi sgt, %x0, %x1 : i64
      %value = arith.select %better, %x0, %x1 : i64
      %where = arith.select %better, %at, %x2 : i64
      linalg.yield %value, %where : i64, i64"""
    values, places = interpret(generic([["i", "j"], ["i"], ["i"]], "pr", body, outputs=2))(x, [-1] * 3, [0] * 3)
    assert (values == x.max(1)).all() and (places == x.argmax(1)).all()


def test_a_guard_sees_only_the_real_accumulator():
    body = '%ok = arith.cmpi ne, %x0, %x1 : i64\n cf.assert %ok, "repeated"\n linalg.yield %x0 : i64'
    program = interpret(generic([["i"], []], "r", body))
    assert program([1, 0, 1, 0, 1, 0, 7], 0) == 7
    with pytest.raises(ExecutionError, match="repeated"):
        program([1, 0, 1, 1, 0], 0)


@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
@pytest.mark.parametrize("term", ["arith.mulf", "arith.maximumf"])
def test_half_precision_accumulates_in_f32(element, dtype, term):
    body = f"%p = {term} %x0, %x1 : {element}\n %s = arith.addf %x2, %p : {element}\n linalg.yield %s : {element}"
    ones = np.ones(4096, dtype)
    assert interpret(generic([["i"], ["i"], []], "r", body, element))(ones, ones, dtype(0)) == 4096


def test_gathers_and_sizes_are_checked():
    body = """%at = arith.index_cast %x1 : i64 to index
      %e = tensor.extract %t0[%at] : tensor<?xi64>
      linalg.yield %e : i64"""
    gather = interpret(generic([["i"], ["i"], ["i"]], "p", body))
    assert gather([5, 6, 7], [2, 0, 2], [0] * 3).tolist() == [7, 5, 7]
    for bad in (3, -1):
        with pytest.raises(ExecutionError, match=f"6:.*index {bad} is out of range"):
            gather([5, 6, 7], [2, bad, 2], [0] * 3)
    with pytest.raises(ExecutionError, match="must be 3 to match"):
        gather([5, 6, 7], [0], [0] * 3)
    with pytest.raises(ExecutionError, match="index 3 is out of range"):
        interpret(generic([["i + 1"], ["i"]], "p", "linalg.yield %x0 : i64"))([1, 2, 3], [0] * 3)


def test_a_condition_guards_a_gather():
    body = """%i = linalg.index 0 : index
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %inside = arith.cmpi ne, %i, %zero : index
      %e = scf.if %inside -> (i64) {
        %above = arith.subi %i, %one : index
        %j = linalg.index 1 : index
        %v = tensor.extract %t0[%above, %j] : tensor<?x?xi64>
        scf.yield %v : i64
      } else {
        scf.yield %x1 : i64
      }
      linalg.yield %e : i64"""
    x = np.arange(6).reshape(3, 2)
    assert interpret(generic([["i", "j"]] * 2, "pp", body))(x, -x).tolist() == [[0, -1], [0, 1], [2, 3]]


def relayouts(plain, packed, layout):
    plain, packed = (f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in (plain, packed))
    return f"""func.func @main(%x: {plain}, %pad: f32) -> ({packed}, {plain}) {{
      %e = tensor.empty() : {packed}
      %p = linalg.pack %x padding_value(%pad : f32) {layout} into %e : {plain} -> {packed}
      %f = tensor.empty() : {plain}
      %u = linalg.unpack %p {layout} into %f : {packed} -> {plain}
      return %p, %u : {packed}, {plain}
    }}"""


@pytest.mark.parametrize("shape", [(4, 2, 6), (5, 2, 7), (1, 1, 1), (0, 2, 4)])
def test_pack_and_unpack(shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    padded = np.pad(x, [(0, -shape[0] % 2), (0, 0), (0, -shape[2] % 3)], constant_values=-1)
    expected = padded.reshape(len(padded) // 2, 2, shape[1], padded.shape[2] // 3, 3).transpose(2, 3, 0, 4, 1)
    layout = "outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0] inner_tiles = [3, 2]"
    packed, restored = interpret(relayouts(shape, expected.shape, layout))(x, -1)
    np.testing.assert_array_equal(packed, expected)
    np.testing.assert_array_equal(restored, x)


def test_packing_a_weight_copies_it_once():
    layout = "outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [64]"
    pack = next(op for op in parse(relayouts((1000, 1000), (16, 1000, 64), layout)).walk() if op.name == "linalg.pack")
    operands = [np.ones((1000, 1000), np.float32).T, np.empty((16, 1000, 64), np.float32), np.float32(0)]
    tracemalloc.start()
    (packed,) = evaluate(pack, operands)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.1 * packed.nbytes and packed.sum() == 10**6
