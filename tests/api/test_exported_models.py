"""Small PyTorch models as torch-mlir prints them, against PyTorch's own results."""

import numpy as np
import pytest

import pyre_nb as pyre


@pytest.mark.parametrize("name", ["mlp", "convnet", "encoder", "decoder"])
def test_matches_pytorch(corpus, name):
    program = pyre.compile(corpus / "torch-mlir" / f"{name}.linalg.mlir")
    with np.load(corpus / "torch-mlir" / f"{name}.npz") as data:
        np.testing.assert_allclose(program(data["input"]), data["expected"], rtol=0, atol=1e-4)
        assert all(row.flops is not None and row.sources for row in program.profile(data["input"]))
