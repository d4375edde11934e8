"""Every arith and math op, compiled for scalars and odd vectors, against NumPy."""

import re

import ml_dtypes
import numpy as np
import pytest

from pyre_nb.ir.parser import parse
from pyre_nb.llvmcpu.convert_to_llvm import ConvertToLLVM
from pyre_nb.llvmcpu.serialize import assembly_of
from pyre_nb.options.target_attribute import AssignTarget

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "index": np.int64}
DTYPES = FLOATS | INTEGERS | {"i1": np.bool_}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 3.0, 1e-7, 1000.25, -60000.0, np.inf, -np.inf, np.nan]


def program(bodies, source, lanes):
    """A function for each `(op, result type)`, which applies it to two arrays, `lanes` elements at a time."""
    shaped = (lambda type: f"vector<{lanes}x{type}>") if lanes else (lambda type: type)
    dialect, text = "vector" if lanes else "memref", ""
    for i, (body, result) in enumerate(bodies):
        both = [f"memref<?x{type}>" + f", {shaped(type)}" * bool(lanes) for type in (source, result)]
        text += f"""
        func.func @f{i}(%a: memref<?x{source}>, %b: memref<?x{source}>) -> memref<?x{result}> {{
          %c0 = arith.constant 0 : index
          %step = arith.constant {lanes or 1} : index
          %n = memref.dim %a, %c0 : memref<?x{source}>
          %out = memref.alloc(%n) : memref<?x{result}>
          scf.for %i = %c0 to %n step %step {{
            %x = {dialect}.load %a[%i] : {both[0]}
            %y = {dialect}.load %b[%i] : {both[0]}
            {body.replace("$T", shaped(source)).replace("$R", shaped(result))}
            {dialect}.store %r, %out[%i] : {both[1]}
          }}
          return %out : memref<?x{result}>
        }}"""
    return text


def same(actual, expected, message):
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64), message)
    numbers = ~np.isnan(expected.astype(np.float64))
    assert actual[numbers].tobytes() == expected[numbers].tobytes(), message


@pytest.fixture
def check(native):
    def run(cases, source, x, y, lanes, cpu="host"):
        functions = native(program([case[:2] for case in cases], source, lanes), cpu, reparse=lanes == 3)
        x, y = (np.resize(values, len(x) + -len(x) % (lanes or 1)) for values in (x, y))
        for (body, result, reference), function in zip(cases, functions.values(), strict=True):
            with np.errstate(all="ignore"):
                same(function(x, y), np.asarray(reference(x, y)).astype(DTYPES[result]), body)

    return run


def pairs(values, dtype):
    return (grid.ravel().astype(dtype) for grid in np.meshgrid(values, values))


def wide(function):
    return lambda x, y: function(x.astype(np.float64), y.astype(np.float64))


def maximum(x, y):
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


FLOAT_OPS = {
    "arith.addf %x, %y": np.add,
    "arith.subf %x, %y": np.subtract,
    "arith.mulf %x, %y": np.multiply,
    "arith.divf %x, %y": np.divide,
    "arith.remf %x, %y": np.fmod,
    "arith.maximumf %x, %y": maximum,
    "arith.minimumf %x, %y": lambda x, y: -maximum(-x, -y),
    "arith.negf %x": lambda x, y: -x,
    "math.absf %x": lambda x, y: abs(x),
    "math.copysign %x, %y": np.copysign,
    "math.sqrt %x": lambda x, y: np.sqrt(x),
    "math.floor %x": lambda x, y: np.floor(x),
    "math.ceil %x": lambda x, y: np.ceil(x),
    "math.trunc %x": lambda x, y: np.trunc(x),
    "math.roundeven %x": lambda x, y: np.rint(x),
    "math.round %x": lambda x, y: np.trunc(x + np.copysign(0.5, x)),
    "math.fma %x, %y, %x": lambda x, y: x.astype(np.longdouble) * y + x,
}
FLOAT_TESTS = {
    "arith.cmpf olt, %x, %y": np.less,
    "arith.cmpf uge, %x, %y": lambda x, y: ~(x < y),
    "arith.cmpf true, %x, %y": lambda x, y: np.ones(len(x)),
    "math.isnan %x": lambda x, y: np.isnan(x),
    "math.isinf %x": lambda x, y: np.isinf(x),
    "math.isfinite %x": lambda x, y: np.isfinite(x),
}


@pytest.mark.parametrize(
    ("type", "lanes", "cpu"),
    [
        ("f32", 0, "host"),
        ("f32", 19, "host"),
        ("f64", 3, "host"),
        ("f16", 5, "host"),
        ("bf16", 8, "haswell"),
        ("f16", 2, "x86-64"),
    ],
)
def test_float_ops(check, type, lanes, cpu):
    cases = [(f"%r = {op} : $T", type, wide(reference)) for op, reference in FLOAT_OPS.items()]
    cases += [(f"%r = {op} : $T", "i1", wide(reference)) for op, reference in FLOAT_TESTS.items()]
    values = [value for value in SPECIAL if type != "f64" or value != 1e-7]
    check(cases, type, *pairs(values, FLOATS[type]), lanes, cpu)


@pytest.mark.parametrize("type", ["f32", "bf16"])
def test_extrema_against_constants_keep_nan_and_order_zeros(check, type):
    cases = []
    for bound in (0.0, -0.0, 3.0):
        constant = f"%c = arith.constant dense<{bound}> : $T\n"
        cases.append((constant + "%r = arith.maximumf %x, %c : $T", type, wide(lambda x, y, c=bound: maximum(x, c))))
        cases.append((constant + "%r = arith.minimumf %c, %x : $T", type, wide(lambda x, y, c=bound: -maximum(-x, -c))))
    check(cases, type, *pairs(SPECIAL, FLOATS[type]), 16)


def test_maxnum_prefers_a_number(check):
    cases = [(f"%r = arith.{name}numf %x, %y : $T", "f16", getattr(np, f"f{name}")) for name in ("max", "min")]
    check(cases, "f16", *pairs(SPECIAL[1:], np.float16), 4)


def test_relu_is_at_most_two_instructions():
    relu = "%c = arith.constant dense<0.0> : $T\n%r = arith.maximumf %x, %c : $T"
    module = ConvertToLLVM()(AssignTarget("x86_64-linux-gnu", "znver4")(parse(program([(relu, "f32")], "f32", 16))))
    assert len(re.findall(r".*%zmm.*", assembly_of(module))) <= 4  # with the load and the store


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def exact(function):
    """A reference on Python's integers, wrapped to the operands' width."""
    return lambda x, y: np.array([function(int(a), int(b)) % 2**64 for a, b in zip(x, y, strict=True)], np.uint64)


def on_unsigned(function):
    return lambda x, y: exact(function)(unsigned(x), unsigned(y))


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize(("type", "lanes"), [("i8", 17), ("i16", 3), ("i32", 0), ("i64", 4), ("index", 0)])
def test_integer_ops(check, type, lanes):
    limits = np.iinfo(INTEGERS[type])
    ops = {
        "arith.addi %x, %y": np.add,
        "arith.muli %x, %y": np.multiply,
        "arith.xori %x, %y": np.bitwise_xor,
        "arith.divsi %x, %y": exact(toward_zero),
        "arith.remsi %x, %y": exact(lambda a, b: a - b * toward_zero(a, b)),
        "arith.floordivsi %x, %y": exact(lambda a, b: a // b),
        "arith.ceildivsi %x, %y": exact(lambda a, b: -(-a // b)),
        "arith.divui %x, %y": on_unsigned(lambda a, b: a // b),
        "arith.remui %x, %y": on_unsigned(lambda a, b: a % b),
        "arith.ceildivui %x, %y": on_unsigned(lambda a, b: -(-a // b)),
        "arith.minsi %x, %y": np.minimum,
        "arith.maxui %x, %y": on_unsigned(max),
        "math.absi %x": lambda x, y: abs(x),
        "math.ctpop %x": on_unsigned(lambda a, b: a.bit_count()),
        "math.ctlz %x": on_unsigned(lambda a, b: limits.bits - a.bit_length()),
        "math.ipowi %x, %y": exact(lambda a, b: pow(a, abs(b), 2**64) if b > 0 or abs(a) == 1 else 0),
    }
    cases = [(f"%r = {op} : $T", type, reference) for op, reference in ops.items()]
    cases.append(("%low, %r = arith.mulsi_extended %x, %y : $T", type, exact(lambda a, b: a * b >> limits.bits)))
    cases.append(("%r = arith.cmpi ult, %x, %y : $T", "i1", lambda x, y: unsigned(x) < unsigned(y)))
    if type != "index":
        cases.append(
            ("%s, %r = arith.addui_extended %x, %y : $T, $R", "i1", lambda x, y: unsigned(x + y) < unsigned(x))
        )
    x, y = pairs([0, 1, -1, 2, -2, 7, -7, 100, limits.min, limits.max], INTEGERS[type])
    check(cases, type, x[y != 0], y[y != 0], lanes)


def test_dividing_padding_by_zero_does_not_trap(native):
    ops = [(f"%r = arith.{name} %x, %y : $T", "i32") for name in ("divsi", "remsi", "divui", "floordivsi")]
    for function in native(program(ops, "i32", 4)).values():
        assert function(np.array([6, 1, 1, 1], np.int32), np.array([4, 0, 0, 0], np.int32))[0] in (1, 2)


def test_booleans_are_bytes(check):
    cases = [
        ("%r = arith.xori %x, %y : $T", "i1", np.logical_xor),
        ("%r = arith.extsi %x : $T to $R", "i32", lambda x, y: -x.astype(int)),
        ("%r = arith.uitofp %x : $T to $R", "f16", lambda x, y: x),
    ]
    for lanes in (0, 3, 70):
        check(cases, "i1", *pairs([False, True], np.bool_), lanes)


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize("half", ["f16", "bf16"])
def test_every_half_widens_and_every_tie_rounds_to_even(check, half, cpu):
    every = np.arange(1 << 16).astype(np.uint16).view(FLOATS[half])
    with np.errstate(invalid="ignore"):
        check([("%r = arith.extf %x : $T to $R", "f32", lambda x, y: x)], half, every, every, 8, cpu)
        singles = every.astype(np.float32)
        ties = singles[:-1] / 2 + singles[1:] / 2
        near = np.concatenate([singles, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65520, 1e10]])
        near = near.astype(np.float32)
        check([("%r = arith.truncf %x : $T to $R", half, lambda x, y: x)], "f32", near, near, 8, cpu)


def test_doubles_are_rounded_once(check):
    x = np.array([1 + 2**-11 + 2**-40, 1 + 3 * 2**-11 - 2**-40, -1e300, 1e-300, np.nan, 2**-25 + 2**-70])
    check([("%r = arith.truncf %x : $T to $R", "f16", lambda x, y: x)], "f64", x, x, 2)


def test_conversions_of_integers(check):
    x = np.array([0, 1, -1, 300, -70000, 2**31 - 1], np.int32)
    cases = [("%r = arith.sitofp %x : $T to $R", type, lambda x, y: x) for type in FLOATS]
    cases += [
        ("%r = arith.uitofp %x : $T to $R", "f64", lambda x, y: unsigned(x)),
        ("%r = arith.trunci %x : $T to $R", "i8", lambda x, y: x),
        ("%r = arith.index_castui %x : $T to $R", "index", lambda x, y: unsigned(x)),
        (
            "%f = arith.sitofp %x : $T to vector<3xf64>\n%r = arith.fptosi %f : vector<3xf64> to $R",
            "i64",
            lambda x, y: x,
        ),
    ]
    check(cases, "i32", x, x, 3)


def test_double_precision_functions_come_from_the_library(native):
    names = ["exp", "log", "sin", "tanh", "cbrt", "log1p"]
    functions = native(program([(f"%r = math.{name} %x : $T", "f64") for name in names], "f64", 3))
    x = np.array([0.25, 1.0, 7.5])
    for name, function in zip(names, functions.values(), strict=True):
        np.testing.assert_allclose(function(x, x), getattr(np, name)(x), rtol=1e-14)
