"""Fixtures that the tests of every room share."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import Options
from filecheck.parser import Parser, pattern_for_opts

os.environ["PYRE_CACHE"] = "0"  # a test is of the compiler, unless it says otherwise
CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


@pytest.fixture(scope="session")
def corpus():
    """The folder of other projects' test programs, which is not part of this repository."""
    if not CORPUS.is_dir():
        pytest.skip(f"the corpus of IREE and torch-mlir programs is not at {CORPUS}")
    return CORPUS


@pytest.fixture(scope="session")
def filecheck():
    """`filecheck(text_or_module, checks)` fails unless the `CHECK` lines match, by the rules of LLVM's FileCheck."""

    def check(subject, checks):
        text, options = f"{subject}\n", Options("<checks>")
        directives = Parser(options, io.StringIO(checks), *pattern_for_opts(options))
        matcher = Matcher(options, FInput("<ir>", text), directives)
        matcher.stderr = io.StringIO()
        if matcher.run():
            pytest.fail(f"{matcher.stderr.getvalue()}\nThe whole input:\n{text}", pytrace=False)

    return check


@pytest.fixture(scope="session")
def same_results():
    """`same_results(source, passes, *arguments)` interprets a program before and after `passes`, and compares.

    The new module is printed and parsed again first, and is returned. Integers must be equal.
    """
    from pyre_nb.interpreter.program import interpret
    from pyre_nb.ir.parser import parse

    def results(module, function, arguments):
        program = interpret(module)
        values = (program[function] if function else program)(*arguments)
        return [
            np.asarray(value) for value in (values if isinstance(values, tuple) else () if values is None else [values])
        ]

    def compare(source, passes, *arguments, function=None, rtol=1e-4, atol=1e-5):
        module = parse(str(source))
        before = results(module, function, arguments)
        for each in passes if isinstance(passes, list | tuple) else [passes]:
            each(module)
        module = parse(str(module))
        for expected, actual in zip(before, results(module, function, arguments), strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected)
            else:
                np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol)
        return module

    return compare


@pytest.fixture(scope="session")
def native():
    """`native(source, cpu=...)` compiles a program on buffers and 1-D vectors, and gives its functions.

    With `reparse`, the converted module is printed and parsed again first. A `cpu` that the host is not skips the test.
    """
    from pyre_nb.ir.parser import parse
    from pyre_nb.llvmcpu.convert_to_llvm import ConvertToLLVM
    from pyre_nb.llvmcpu.serialize import serialize
    from pyre_nb.options.target_attribute import AssignTarget, target_of
    from pyre_nb.runtime.loader import load

    def build(source, cpu="host", *, reassociate=False, reparse=False):
        module = AssignTarget("" if cpu == "host" else "x86_64-linux-gnu", cpu)(parse(source, "test.mlir"))
        if not target_of(module).runs_on_host():
            pytest.skip(f"this machine cannot run code for {cpu}")
        ConvertToLLVM(reassociate)(module)
        return load(serialize(parse(str(module)) if reparse else module)).functions

    return build
