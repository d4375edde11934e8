"""A sample of ONNX's node tests. `python -m benchmarks.onnx_nodes` runs them all."""

from contextlib import nullcontext

import pytest

from benchmarks.onnx_nodes import CORE, all_cases, check, compiled, interpreted
from pyre_nb.errors import CompileError
from pyre_nb.input.onnx.importer import OPERATORS

DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
FUNCTIONS = [
    "test_softsign",
    "test_rms_normalization_4d_axis1",
    "test_attention_4d_causal",
    "test_castlike_FLOAT_to_DOUBLE",
]
OTHERS = """Acos Acosh Asin Asinh Atan Atanh BitShift ConvInteger Cosh DepthToSpace EyeLike GRU LpNormalization LRN LSTM
    Mean OneHot QLinearConv QLinearMatMul RNN ScatterElements ScatterND Sinh SpaceToDepth TopK"""


def cases_of(operator):
    return [case for case in all_cases() if [node.op_type for node in case.model.graph.node] == [operator]]


def test_every_core_operator_has_a_converter():
    assert set(CORE.split()) <= set(OPERATORS)


@pytest.mark.parametrize("operator", [*CORE.split(), *OTHERS.split()])
def test_interpreted(operator):
    cases = cases_of(operator)
    assert cases
    for case in cases:
        with pytest.raises(CompileError, match="disagree") if case.name == DISPUTED else nullcontext():
            check(case, interpreted)


@pytest.mark.parametrize("operator", CORE.split())
def test_compiled(operator):
    check(cases_of(operator)[-1], compiled)


@pytest.mark.slow
@pytest.mark.parametrize("operator", OTHERS.split())
def test_compiled_with_symbolic_sizes(operator):
    for case in cases_of(operator):
        check(case, compiled, dynamic=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_expanded(name):
    (case,) = (case for case in all_cases() if case.name == name)
    assert case.model.graph.node[0].op_type not in OPERATORS
    check(case, interpreted)
