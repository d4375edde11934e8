"""Every stage is IR, and every stage runs."""

import numpy as np
import pytest
from programs import convolution, layer, layer_case, softmax

from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import run_passes
from pyre_nb.options.flags import Options
from pyre_nb.pipeline.phases import PHASES, lower, passes_of

CASES = {
    "matmul with an epilogue": (layer(13, 70, 5), *layer_case(13, 70, 5)),
    "convolution": convolution(size=5, channels=2, filters=5, window=3, stride=2),
    "softmax": softmax((5, 75), axis=1),
    "dynamic sizes": (layer(None, None, None), *layer_case(7, 70, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_module_prints_parses_and_runs_after_every_pass(name):
    source, arguments, expected = CASES[name]
    texts, names = [], []

    def check(phase, step, module):
        names.append(step.name)
        if (text := str(module)) not in texts[-1:]:
            texts.append(text)
            reread = parse(text)
            assert str(reread) == text, step.name
            if phase != "llvm":
                actual = interpret(reread)(*arguments)
                np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, err_msg=step.name)

    lower(parse(source), Options(), after_pass=check)
    assert {"iree-llvmcpu-peel", "iree-flow-form-streams", "iree-convert-to-llvm"} <= set(names)
    assert len(texts) > 12


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_a_pass_needs_nothing_but_printed_text(name):
    source, arguments, expected = CASES[name]
    text = source
    for phase in PHASES[:-1]:
        for step in passes_of(phase, Options()):
            text = str(run_passes(parse(text), [step]))
    np.testing.assert_allclose(interpret(parse(text))(*arguments), expected, rtol=1e-5, atol=1e-5)
