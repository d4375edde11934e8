"""The algebra of sizes agrees with integer arithmetic, once the symbols have values."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyre_nb.input.builder import sizes
from pyre_nb.input.builder.graph import Graph
from pyre_nb.input.builder.layout import matching_cuts, slice_bounds
from pyre_nb.input.builder.sizes import atom
from pyre_nb.interpreter.program import interpret

N, M = atom("n"), atom("m")
OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (sizes.minimum, min),
    (sizes.maximum, max),
    (sizes.less, operator.lt),
    (sizes.equal, operator.eq),
    (lambda a, b: a // (b * b + 1), lambda a, b: a // (b * b + 1)),
    (lambda a, b: (a + b) // 3, lambda a, b: (a + b) // 3),
    (lambda a, b: sizes.ceil_divide(a - b, -2), lambda a, b: -((a - b) // 2)),
    (lambda a, b: sizes.truncating_divide(a - b, 2), lambda a, b: int((a - b) / 2)),
    (lambda a, b: sizes.select(sizes.less(a, 2), a, b), lambda a, b: a if a < 2 else b),
]
expressions = st.recursive(
    st.sampled_from(["n", "m"]) | st.integers(-4, 4),
    lambda inner: st.tuples(st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=6,
)


def value_of(expression, symbols, side):
    if isinstance(expression, tuple):
        return expression[0][side](*(value_of(operand, symbols, side) for operand in expression[1:]))
    return symbols.get(expression, expression)


def computed(results):
    "A function from the values of n and m to those of `results`."
    graph = Graph()
    graph.argument([N, M], np.float32)
    program = interpret(graph.finish([graph.constant(results, np.int64)]))
    return lambda n, m: program(np.zeros((n, m), np.float32)).tolist()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(expressions)
def test_simplifying_keeps_the_value(expression):
    run = computed([value_of(expression, {"n": N, "m": M}, 0)])
    for n, m in [(0, 0), (1, 5), (4, 1), (3, 3)]:
        assert run(n, m) == [value_of(expression, {"n": n, "m": m}, 1)]


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_of_a_symbolic_size_are_pythons(step):
    bounds = [(start, stop) for start in (0, 2, -1, 2**63 - 1) for stop in (0, 3, -2, 2**63 - 1, -(2**63))]
    run = computed([slice_bounds(N, start, stop, step) for start, stop in bounds])
    for n in range(6):
        for (start, stop), (first, count) in zip(bounds, run(n, 0), strict=True):
            assert [first + step * i for i in range(count)] == list(range(n))[start:stop:step]


def test_a_reshape_is_cut_only_where_that_is_proved():
    assert matching_cuts([N, M, 6], [N, M, 2, 3]) == [(0, 0), (1, 1), (2, 2), (3, 4)]
    assert matching_cuts([N, M], [M, N]) == [(0, 0), (2, 2)]
    assert matching_cuts([N, 6], [N, M]) == [(0, 0), (2, 2)]
