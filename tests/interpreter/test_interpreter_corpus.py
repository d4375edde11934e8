"""The interpreter against the answers that IREE's tests and PyTorch give."""

import numpy as np
import pytest

from pyre_nb.errors import CheckError
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse_file


def test_iree_linalg_checks_pass(corpus):
    paths = sorted((corpus / "iree" / "linalg").glob("*.mlir"))
    assert paths
    for path in paths:
        tests = [f for f in interpret(parse_file(path)).functions.values() if not f.signature.arguments]
        assert tests, path
        for test in tests:
            test()


def test_a_changed_expectation_fails(corpus):
    text = (corpus / "iree" / "linalg" / "unpack.mlir").read_text()
    program = interpret(text.replace("[12, 13, 14, 15]]", "[12, 13, 14, 16]]"))
    with pytest.raises(CheckError, match=r"expected 16 at \[3, 3\], but found 15"):
        program["static_unpack_simple"]()


@pytest.mark.parametrize("model", ["mlp", "convnet", "encoder", "decoder"])
def test_torch_models_match(corpus, model):
    data = np.load(corpus / "torch-mlir" / f"{model}.npz")
    result = interpret(parse_file(corpus / "torch-mlir" / f"{model}.linalg.mlir"))(data["input"])
    np.testing.assert_allclose(result, data["expected"], rtol=0, atol=1e-4)
