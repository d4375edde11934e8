"""Scalar ops against their definitions in Python's exact integers and floats."""

import math
import operator
from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest

from pyre_nb.errors import ExecutionError
from pyre_nb.interpreter.arithmetic import ROUNDED
from pyre_nb.interpreter.program import interpret

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def run(op, element, *columns, result=None):
    """`op` on tensors, after checking that it gives the same on scalars."""
    names, results = [f"%x{i}" for i in range(len(columns))], []
    for wrap in ("tensor<?x{}>".format, str):
        source, target = wrap(element), wrap(result or element)
        types = source if result is None or "cmp" in op else f"{source} to {target}"
        program = interpret(f"""func.func @main({", ".join(f"{x}: {source}" for x in names)}) -> {target} {{
          %r = {op} {", ".join(names)} : {types}
          return %r : {target}
        }}""")
        results.append(
            np.array([program(*row) for row in zip(*columns, strict=True)]) if results else program(*columns)
        )
    assert results[0].tobytes() == results[1].tobytes()
    return results[0]


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def integers(numbers, bits):
    return np.array([signed(number, bits) for number in numbers]).astype(f"int{bits}" if bits > 1 else bool)


def edges(bits):
    return sorted({signed(n, bits) for n in (0, 1, -1, 2, 7, -7, 1 << bits - 1, (1 << bits - 1) - 1)})


INTEGER_OPS = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "divsi": lambda x, y: math.trunc(Fraction(x, y)),
    "divui": operator.floordiv,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda x, y: math.ceil(Fraction(x, y)),
    "ceildivui": lambda x, y: math.ceil(Fraction(x, y)),
    "remsi": lambda x, y: x - y * math.trunc(Fraction(x, y)),
    "remui": operator.mod,
    **{f"{f.__name__}{sign}i": f for f in (min, max) for sign in "su"},
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "shrui": operator.rshift,
}


@pytest.mark.parametrize("bits", [1, 8, 64])
def test_integer_ops(bits):
    for name, definition in INTEGER_OPS.items():
        pairs = [
            (x % 2**bits, y % 2**bits) if name.endswith("ui") else (x, y)
            for x, y in product(edges(bits), repeat=2)
            if (y or not ("div" in name or "rem" in name)) and (0 <= y < bits or not name.startswith("sh"))
        ]
        found = run(f"arith.{name}", f"i{bits}", *(integers(column, bits) for column in zip(*pairs, strict=True)))
        assert found.tolist() == integers([definition(*pair) for pair in pairs], bits).tolist(), name


@pytest.mark.parametrize("bits", [1, 8, 64])
def test_bit_counts(bits):
    x, texts = integers(edges(bits), bits), [f"{n % 2**bits:0{bits}b}" for n in edges(bits)]
    assert run("math.ctpop", f"i{bits}", x).tolist() == [text.count("1") for text in texts]
    assert run("math.ctlz", f"i{bits}", x).tolist() == [bits - len(text.lstrip("0")) for text in texts]
    assert run("math.cttz", f"i{bits}", x).tolist() == [bits - len(text.rstrip("0")) for text in texts]


def test_integer_power():
    found = run("math.ipowi", "i32", np.int32([2, -3, 2, -1, -1, 0, 0]), np.int32([10, 3, -1, -3, -2, 0, -1]))
    assert found.tolist() == [1024, -27, 0, -1, 1, 1, 0]


@pytest.mark.parametrize("name", [name for name in INTEGER_OPS if "div" in name or "rem" in name])
def test_division_by_zero_stops_at_its_line(name):
    with pytest.raises(ExecutionError, match=r"2:\d+: error: integer division by zero"):
        run(f"arith.{name}", "i32", np.int32([1, 1]), np.int32([1, 0]))


def test_comparisons():
    x, y = np.float32([1, 2, 3, np.nan]), np.float32([2, 2, 2, 2])
    truth = {"oeq": "0100", "one": "1010", "olt": "1000", "oge": "0110", "ord": "1110", "false": "0000"}
    truth |= {"ueq": "0101", "une": "1011", "ule": "1101", "ugt": "0011", "uno": "0001", "true": "1111"}
    for predicate, bits in truth.items():
        assert run(f"arith.cmpf {predicate},", "f32", x, y, result="i1").tolist() == [b == "1" for b in bits], predicate
    for predicate, holds in {"slt": True, "ult": False, "ne": True, "eq": False, "uge": True}.items():
        assert run(f"arith.cmpi {predicate},", "i8", np.int8([-1]), np.int8([0]), result="i1") == holds
        assert run(f"arith.cmpi {predicate},", "i1", np.array([True]), np.array([False]), result="i1") == holds


@pytest.mark.parametrize("element", FLOATS)
def test_extrema_order_zeros_and_treat_nan_by_name(element):
    x, y = np.array([[0.0, -0.0, np.nan, 1], [-0.0, 0.0, 1, 2]], FLOATS[element])
    expected = {"maximumf": "0.0 0.0 nan 2.0", "minimumf": "-0.0 -0.0 nan 1.0"}
    expected |= {"maxnumf": "0.0 0.0 1.0 2.0", "minnumf": "-0.0 -0.0 1.0 1.0"}
    for name, text in expected.items():
        assert " ".join(str(float(v)) for v in run(f"arith.{name}", element, x, y)) == text


@pytest.mark.parametrize("element", FLOATS)
def test_math_is_rounded_once(element):
    for name in (name for name in ROUNDED if hasattr(math, name[5:]) and name != "math.atan2"):
        x = (np.array([0.125, 0.5, 0.75]) + (name == "math.acosh")).astype(FLOATS[element])
        expected = np.array([getattr(math, name[5:])(float(v)) for v in x]).astype(x.dtype)
        np.testing.assert_allclose(run(name, element, x).astype(float), expected.astype(float), 1e-15, err_msg=name)


def test_rounding_and_fma():
    x = np.array([0.49999999999999994, 0.5, -2.5, -0.2, np.inf])
    assert str(run("math.round", "f64", x).tolist()) == "[0.0, 1.0, -3.0, -0.0, inf]"
    near_one = np.float32([1 + 2**-13])
    assert run("math.fma", "f32", near_one, near_one, np.float32([-1 - 2**-12])) == 2**-26


@pytest.mark.parametrize(
    ("op", "source", "target", "x", "expected"),
    [
        ("extsi", "i1", "i32", np.array([True]), -1),
        ("extui", "i1", "i32", np.array([True]), 1),
        ("extui", "i8", "i32", np.int8([-1]), 255),
        ("trunci", "i32", "i1", np.int32([2]), False),
        ("trunci", "i32", "i8", np.int32([384]), -128),
        ("index_castui", "i32", "index", np.int32([-1]), 2**32 - 1),
        ("sitofp", "i1", "f32", np.array([True]), -1),
        ("uitofp", "i64", "f32", np.int64([-1]), 2.0**64),
        ("fptosi", "bf16", "i8", np.array([-2.75], ml_dtypes.bfloat16), -2),
        ("fptoui", "f32", "i8", np.float32([200.9]), -56),
        ("truncf", "f32", "f16", np.float32([1e6]), np.inf),
        ("bitcast", "f32", "i32", np.float32([-0.0]), -(2**31)),
    ],
)
def test_conversions(op, source, target, x, expected):
    assert run(f"arith.{op}", source, x, result=target).tolist() == [expected]


def test_extended_ops():
    program = interpret("""func.func @main(%x: i64, %y: i64) -> (i64, i64, i64, i1) {
      %low, %high = arith.mulsi_extended %x, %y : i64
      %same, %unsigned = arith.mului_extended %x, %y : i64
      %sum, %carry = arith.addui_extended %x, %y : i64, i1
      return %low, %high, %unsigned, %carry : i64, i64, i64, i1
    }""")
    assert program(-1, 3) == (-3, -1, 2, True)


@pytest.mark.parametrize("element", ["i4", "i48", "i80"])
def test_lanes_that_numpy_would_wrap_at_the_wrong_bit_are_refused(element):
    source = f"""func.func @main() -> vector<2x{element}> {{
      %x = arith.constant dense<7> : vector<2x{element}>
      %y = arith.muli %x, %x : vector<2x{element}>
      return %y : vector<2x{element}>
    }}"""
    with pytest.raises(ExecutionError, match=f"cannot compute arith.muli on {element}"):
        interpret(source)()
