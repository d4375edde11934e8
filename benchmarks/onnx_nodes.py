"""ONNX's own node tests, run through the compiler.

`python -m benchmarks.onnx_nodes [PATTERN]` runs those that use only the core operators and ordinary element types. A
test may pass or be refused with a `PyreError`. A wrong value or any other exception is a fault, and so is a pass rate
under 95%.
"""

import argparse
import copy
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np
import onnx
from onnx.backend.test.case.test_case import TestCase

from pyre_nb.errors import PyreError
from pyre_nb.input.onnx.files import ELEMENT_TYPES

CORE = """Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv
    ConvTranspose Cos CumSum DequantizeLinear Div DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand Flatten Floor
    Gather GatherElements GatherND Gelu Gemm GlobalAveragePool Greater GreaterOrEqual HardSigmoid HardSwish Identity
    IsNaN LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul MatMulInteger Max MaxPool Min Mul Neg Not
    Or Pad Pow PRelu QuantizeLinear Range Reciprocal ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape
    Resize Shape Sigmoid Sin Slice Softmax Split Sqrt Squeeze Sub Tanh Tile Transpose Trilu Unsqueeze Where"""

# Inputs that decide the form of the loops. The tests pass them at run time, where real models have constants.
STRUCTURAL = {"axes", "axis", "steps"}

Engine = Callable[[onnx.ModelProto], Callable[..., object]]


def interpreted(model: onnx.ModelProto) -> Callable[..., object]:
    from pyre_nb.input.onnx.importer import import_onnx
    from pyre_nb.interpreter.program import interpret
    from pyre_nb.ir.verifier import verify

    module = import_onnx(model)
    verify(module)
    return interpret(module)


def compiled(model: onnx.ModelProto) -> Callable[..., object]:
    import pyre_nb

    return pyre_nb.compile(model)


@cache
def all_cases() -> list[TestCase]:
    "Every node test whose inputs and outputs are tensors of ordinary element types."
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)

    def ordinary(graph: onnx.GraphProto) -> bool:
        return all(value.type.tensor_type.elem_type in ELEMENT_TYPES for value in (*graph.input, *graph.output))

    return [case for case in cases if ordinary(case.model.graph)]


@cache
def core_cases() -> list[TestCase]:
    operators = set(CORE.split())
    return [case for case in all_cases() if all(node.op_type in operators for node in case.model.graph.node)]


def as_array(value: object) -> np.ndarray:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def structural_values(model: onnx.ModelProto) -> set[str]:
    "The names of the values whose elements give axes or steps."
    names = set()
    for node in reversed(model.graph.node):
        if node.op_type not in ("Shape", "Size") and names.intersection(node.output):
            names.update(node.input)
        if onnx.defs.has(node.op_type):
            parameters = onnx.defs.get_schema(node.op_type).inputs
            names.update(
                name for name, formal in zip(node.input, parameters, strict=False) if formal.name in STRUCTURAL
            )
    return names


def prepared(case: TestCase, dynamic: bool) -> tuple[onnx.ModelProto, list[np.ndarray]]:
    "The model with its axes made constants, and its remaining inputs. If `dynamic`, their sizes are unrelated symbols."
    model, arguments = copy.deepcopy(case.model), []
    structural = structural_values(model)
    for value, given in zip(model.graph.input, case.data_sets[0][0], strict=True):
        array = as_array(given)
        if value.name in structural:
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
            continue
        arguments.append(array)
        if dynamic and array.ndim > 1:
            for size in value.type.tensor_type.shape.dim:
                size.Clear()
    return model, arguments


def check(case: TestCase, engine: Engine, dynamic: bool = False) -> None:
    "Raise a `PyreError` if the test is refused, or an `AssertionError` if a result is wrong."
    model, arguments = prepared(case, dynamic)
    results = engine(model)(*arguments)
    for result, wanted in zip(results if isinstance(results, tuple) else [results], case.data_sets[0][1], strict=True):
        actual, expected = np.asarray(result), as_array(wanted)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), f"got {actual.dtype}{actual.shape}"
        if expected.dtype.kind in "iub":
            np.testing.assert_array_equal(actual, expected)
        else:
            # ONNX's own runner allows bfloat16, which has 8 bits, two units in the last place.
            rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, case.atol)


def outcome_of(error: Exception) -> str:
    "A `PyreError` that wraps another exception reports a fault in the compiler, and is no refusal."
    if isinstance(error, PyreError):
        return "refused" if isinstance(error.__cause__, PyreError | None) else "crashed"
    return "wrong" if isinstance(error, AssertionError) else "crashed"


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the tests whose names match")
    parser.add_argument("--interpret", action="store_true", help="use the interpreter instead of compiling")
    parser.add_argument("--dynamic", action="store_true", help="make the sizes of the inputs symbolic")
    parser.add_argument("--all", action="store_true", help="include tests of operators outside the core set")
    arguments = parser.parse_args(argv)
    cases = [
        case for case in (all_cases() if arguments.all else core_cases()) if re.search(arguments.pattern, case.name)
    ]
    counts = Counter(passed=0, refused=0, wrong=0, crashed=0)
    for case in cases:
        try:
            check(case, interpreted if arguments.interpret else compiled, arguments.dynamic)
            counts["passed"] += 1
        except Exception as error:
            outcome = outcome_of(error)
            counts[outcome] += 1
            print(f"{outcome:8} {case.name}: {type(error).__name__}: {' '.join(str(error).split())[:200]}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()), f"of {len(cases)}")
    return int(counts["wrong"] + counts["crashed"] > 0 or (not arguments.all and counts["passed"] < 0.95 * len(cases)))


if __name__ == "__main__":
    sys.exit(main())
