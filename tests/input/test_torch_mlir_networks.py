"""Networks exported by torch-mlir give PyTorch's results, in each dialect. `exported/make.py` made the files."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre

FOLDER = Path(__file__).with_name("exported")
FILES = sorted(path.name.removesuffix(".mlir.gz") for path in FOLDER.glob("*.*.mlir.gz"))


def check(name, run):
    arrays = np.load(FOLDER / f"{name.partition('.')[0]}.npz")
    inputs, outputs = ([arrays[key] for key in arrays if key.startswith(side)] for side in ("input", "output"))
    results = run(gzip.decompress((FOLDER / f"{name}.mlir.gz").read_bytes()).decode())(*inputs)
    for actual, expected in zip(results if isinstance(results, tuple) else [results], outputs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name.endswith((".torch", ".tosa")) else pytest.mark.slow) for name in FILES]
)
def test_interpreted(name):
    check(name, pyre.interpret)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".torch")])
def test_compiled(name):
    check(name, pyre.compile)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["torch", "tosa"])
@pytest.mark.parametrize("network", ["convnet", "decoder", "encoder", "mlp", "ranking"])
def test_corpus(corpus, network, dialect):
    arrays = np.load(corpus / "torch-mlir" / f"{network}.npz")
    program = pyre.compile(corpus / "torch-mlir" / f"{network}.{dialect}.mlir", input_type=dialect)
    np.testing.assert_allclose(program(arrays["input"]), arrays["expected"], rtol=0, atol=1e-4)
