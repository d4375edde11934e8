"""mlir-aie's tests check only the shape of the lowered IR. Here their functions also run, before and after."""

import re
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.func import FuncOp

import pyre_nb as pyre
from pyre_nb.aievec.samples import random_value
from pyre_nb.cli.compiling import chunks
from pyre_nb.errors import PyreWarning
from pyre_nb.interpreter.simulator import simulate
from pyre_nb.ir.passes import ops_of

FOLDER = Path(__file__).resolve().parents[3] / "shared/corpus/mlir-aie"
CONVOLUTION = "aie2-conv-i16-shift.mlir"
RUNS = [
    (path.name, f"{name}{{{options}}}")
    for path in sorted(FOLDER.glob("*.mlir"))
    for name, options in dict.fromkeys(
        re.findall(r'-(convert-vector-to-aievec|optimize-aievec)(?:="(.*)")?', path.read_text())
    )
    if path.name != CONVOLUTION
]


def outcome(module, function):
    """What `function` returns, and its arguments afterwards."""
    rng = np.random.default_rng(0)
    arguments = [random_value(type, rng) for type in function.function_type.inputs]
    results = simulate(module)[function.sym_name.data](*arguments)
    return [*arguments, *(results if isinstance(results, tuple) else [] if results is None else [results])]


@pytest.mark.filterwarnings("error::pyre_nb.errors.PyreWarning")
@pytest.mark.parametrize(("name", "pipeline"), RUNS)
def test_lowering_keeps_the_numbers(name, pipeline):
    for text in chunks((FOLDER / name).read_text()):
        before, after = pyre.parse(text), pyre.opt(text, pipeline)
        for function in ops_of(before, FuncOp):
            for expected, found in zip(outcome(before, function), outcome(after, function), strict=True):
                if expected.dtype == np.float32:
                    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)
                else:
                    assert np.array_equal(found, expected), function.sym_name


def test_the_convolution_is_right_only_with_its_unused_tap_cleared(corpus):
    before = pyre.parse(corpus / "mlir-aie" / CONVOLUTION)
    [function] = ops_of(before, FuncOp)
    with pytest.warns(PyreWarning, match=rf"{CONVOLUTION}:\d+.*3 taps"):
        trusting = pyre.opt(before, "convert-vector-to-aievec{aie-target=aie2}")
    careful = pyre.opt(before, "convert-vector-to-aievec{aie-target=aie2 zero-offset=-1}")
    expected, wrong, right = (outcome(module, function)[2] for module in (before, trusting, careful))
    assert np.array_equal(right, expected) and not np.array_equal(wrong, expected)
