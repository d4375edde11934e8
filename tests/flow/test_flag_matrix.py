"""The linalg corpus at each level, and with each switch of the optimizer flipped: a seeded sample of that matrix."""

import random

import numpy as np
import pytest
from test_fusion_programs import RandomProgram

import pyre_nb as pyre
from pyre_nb.options import flags

GROUPS = flags.GlobalOptimization, flags.Forms, flags.DataTiling, flags.DispatchCreation
SWITCHES = [flag for group in GROUPS for flag in flags.flags_of(group) if isinstance(flag.default, bool)]
SETTINGS = [
    *(f"--iree-opt-level=O{level}" for level in range(4)),
    *(f"--{flag.name}={not flag.default}" for flag in SWITCHES),
    "--iree-opt-data-tiling=true",
]


def seeds(quick, slow):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(quick + slow)]


@pytest.mark.parametrize("seed", seeds(3, len(SETTINGS) - 3))
def test_the_linalg_corpus_passes(corpus, seed):
    path = random.Random(seed).choice(sorted((corpus / "iree" / "linalg").glob("*.mlir")))
    checks = [f for f in pyre.compile(path, SETTINGS[seed]).functions.values() if not f.signature.arguments]
    assert checks
    for check in checks:
        check()


@pytest.mark.parametrize("seed", seeds(4, 16))
@pytest.mark.filterwarnings("ignore:.*has no effect without")
def test_random_programs_under_random_flags(seed):
    program = RandomProgram(seed)
    source, settings = str(program.module), random.Random(seed).sample(SETTINGS, 10)
    actual = pyre.compile(source, settings, verify_each=True)(program.argument)
    expected = pyre.interpret(source)(program.argument)
    for pair in zip(actual, expected, strict=True) if isinstance(actual, tuple) else [(actual, expected)]:
        np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-4)
