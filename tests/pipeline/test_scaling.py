"""A compile's work grows in proportion to the program. Work is counted in function calls, so nothing here is timed."""

import cProfile
import gc
import inspect
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects import test
from xdsl.ir import Block

import pyre_nb as pyre
from benchmarks.growing_programs import FAMILIES, function
from pyre_nb.api.stepping import lower_to
from pyre_nb.flow.arena import Lifetime, plan
from pyre_nb.ir.passes import precedes

# Cheap ops need a longer program to show a trend.
STEPS = {"chain": 40, "dynamic_chain": 40, "scalar_chain": 40, "size_chain": 40, "onnx_chain": 40}
# These level off only past the bounds on a kernel's size and on the users that a pass looks at, which is too slow here.
LEFT_TO_THE_BENCHMARK = ("many_uses", "wide_sum", "wide_concat")
COUNTED = [name for name in FAMILIES if name not in LEFT_TO_THE_BENCHMARK]
QUICK = ("chain", "size_chain", "calls", "many_alive")


def calls_to_lower(source):
    with cProfile.Profile(builtins=False) as profile:
        lower_to(pyre.parse(source), pyre.Options(), "llvm")
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in COUNTED]
)
def test_later_ops_cost_no_more_than_earlier_ones(name):
    step = STEPS.get(name, 5)
    lower_to(pyre.parse(FAMILIES[name](step)), pyre.Options(), "llvm")  # imports, and fills the caches
    first, second, third = (calls_to_lower(FAMILIES[name](k * step)) for k in (1, 2, 3))
    assert third - second <= 1.02 * (second - first)


@pytest.fixture
def shallow_stack():
    "Room for a compile, and not for a frame for each op."
    pyre.compile(FAMILIES["onnx_chain"](1))
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 400)
    yield
    sys.setrecursionlimit(limit)


@pytest.mark.parametrize("name", ["chain", "size_chain", pytest.param("onnx_chain", marks=pytest.mark.slow)])
def test_a_long_program_needs_no_deep_stack(name, shallow_stack):
    assert pyre.compile(FAMILIES[name](420))


@pytest.mark.parametrize("step", ["arith.addi %i{0}, %one", "arith.addi %i{0}, %i{0}"])
def test_a_long_chain_of_subscripts(step, shallow_stack):
    type, n = "tensor<16xf32>", 420
    body = ["%i0 = linalg.index 0 : index", *(f"%i{i + 1} = {step.format(i)} : index" for i in range(n))]
    body += [f"%j = arith.subi %i{n}, %i{n} : index" if "%one" not in step else f"%j = arith.addi %i{n}, %back : index"]
    lines = [
        f"%one = arith.constant 1 : index\n%back = arith.constant {-n} : index",
        '%y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}',
        f"outs(%v0 : {type}) {{ ^bb0(%out: f32):",
        *body,
        f"%e = tensor.extract %x[%j] : {type}\nlinalg.yield %e : f32 }} -> {type}",
    ]
    x = np.arange(1, 17, dtype=np.float32)
    np.testing.assert_array_equal(pyre.compile(function(lines, "%y", type))(x, x), x if "%one" in step else 1)


@pytest.mark.parametrize("name", ["wide_concat", "many_uses"])
@pytest.mark.slow
def test_results_are_right_past_the_bounds(name):
    source, x = FAMILIES[name](70), np.random.default_rng(0).random((16, 16), np.float32) / 16
    arguments = [x, x] if isinstance(source, str) else [x]
    np.testing.assert_allclose(pyre.compile(source)(*arguments), pyre.interpret(source)(*arguments), rtol=1e-4)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 500)), max_size=30))
def test_temporaries_that_are_alive_together_never_overlap(spans):
    lifetimes = [Lifetime(start, start + length, size) for start, (length, size) in enumerate(spans)]
    offsets, top = plan(lifetimes)
    placed = [(each, at) for each, at in zip(lifetimes, offsets, strict=True) if each.size]
    for i, (each, at) in enumerate(placed):
        assert at % 64 == 0 and at + each.size <= top
        for earlier, low in placed[:i]:
            assert earlier.end <= each.start or at + each.size <= low or low + earlier.size <= at


def test_precedes_agrees_with_positions():
    ops = list(Block([test.TestOp() for _ in range(6)]).ops)
    assert all(precedes(x, y) == (i < j) for i, x in enumerate(ops) for j, y in enumerate(ops))


def test_a_failed_compile_leaves_the_collector_as_it_was():
    thresholds = gc.get_threshold()
    with pytest.raises(pyre.PyreError):
        pyre.compile("func.func @main(")
    assert gc.get_threshold() == thresholds
