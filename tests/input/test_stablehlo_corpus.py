"""IREE's StableHLO tests, and networks that torch-mlir exported as StableHLO."""

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main


@pytest.mark.slow
def test_iree_s_checks_pass(corpus, capsys):
    files = sorted((corpus / "iree" / "stablehlo").glob("*.mlir"))
    assert files and main(["check", *map(str, files)]) == 0, capsys.readouterr()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mlp", "convnet", "encoder", "decoder", "ranking"])
def test_an_exported_network_matches_pytorch(corpus, name):
    saved = np.load(corpus / "torch-mlir" / f"{name}.npz")
    result = pyre.compile(corpus / "torch-mlir" / f"{name}.stablehlo.mlir")(saved["input"])
    np.testing.assert_allclose(result, saved["expected"], rtol=1e-4, atol=1e-4)
