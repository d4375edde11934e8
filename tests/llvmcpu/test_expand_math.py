"""The error bounds and special values of the expanded math functions."""

import math

import ml_dtypes
import numpy as np
import pytest

from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import all_ops
from pyre_nb.llvmcpu.expand_math import FORMULAS, ExpandMath
from pyre_nb.llvmcpu.polynomials import ulps
from pyre_nb.options.target_attribute import AssignTarget

BOUNDS = {
    **dict.fromkeys(
        ["exp2", "log2", "log10", "log1p", "sinh", "cosh", "asinh", "acosh", "atanh", "cbrt", "erfc", "powf"], 1
    ),
    **dict.fromkeys(["exp", "log", "rsqrt"], 1.5),
    **dict.fromkeys(["expm1", "sin", "cos", "atan", "atan2"], 2),
    **dict.fromkeys(["tanh", "tan", "asin", "acos"], 4),
    "erf": 8,
}
EXACT = {
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "powf": np.power,
}
EDGES = np.array([0, 1e-45, 1e-39, 2**-126, 1e-8, 0.5, 1, 2, 3, 88.7, 88.8, 103.9, 2**24, 3.4e38, np.inf, np.nan])
EDGES = np.concatenate([EDGES, -EDGES]).astype(np.float32)
CPUS = pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3"], ids=["unfused", "fused"])


def samples(seed=0, count=20000):
    """Any bit patterns, and more of the ranges where something happens."""
    random = np.random.default_rng(seed)
    ranges = [random.uniform(-limit, limit, count).astype(np.float32) for limit in (1, 5, 110)]
    return np.concatenate([random.integers(0, 2**32, count, np.uint32).view(np.float32), *ranges])


def expanded(name, *types, cpu="x86-64-v3", constant=None):
    arguments = [f"%x{i}: {type}" for i, type in enumerate(types[:1] if constant else types)]
    module = parse(f"""func.func @f({", ".join(arguments)}) -> {types[0]} {{
      {f"%x1 = arith.constant {constant} : {types[1]}" if constant else ""}
      %y = math.{name} {", ".join(f"%x{i}" for i in range(len(types)))} : {", ".join(dict.fromkeys(types))}
      return %y : {types[0]}
    }}""")
    AssignTarget(triple="x86_64-linux-gnu", cpu=cpu)(module)
    return parse(str(ExpandMath()(module)))


def assert_within(bound, actual, exact, *arguments):
    error = ulps(actual, exact)
    worst = error.argmax()
    assert error[worst] <= bound, ([x[worst] for x in arguments], actual[worst], exact[worst])
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))


def check(name, cpu, *arguments):
    module = expanded(name, *[f"vector<{len(arguments[0])}xf32>"] * len(arguments), cpu=cpu)
    assert not any(op.name in FORMULAS or (cpu == "x86-64" and op.name == "math.fma") for op in all_ops(module))
    with np.errstate(all="ignore"):
        exact = (EXACT.get(name) or getattr(np, name))(*(x.astype(float) for x in arguments))
    assert_within(BOUNDS[name], interpret(module)(*arguments), exact, *arguments)


def test_every_formula_has_a_bound():
    assert {f"math.{name}" for name in BOUNDS} >= set(FORMULAS)


@CPUS
@pytest.mark.parametrize("name", [name for name in BOUNDS if name not in ("powf", "atan2")])
def test_one_argument(name, cpu):
    check(name, cpu, np.concatenate([EDGES, samples()]))


@CPUS
@pytest.mark.parametrize("name", ["powf", "atan2"])
def test_two_arguments(name, cpu):
    check(name, cpu, *(grid.ravel() for grid in np.meshgrid(EDGES, EDGES)))
    check(name, cpu, samples(), samples(1)[::-1])
    check(name, cpu, samples(), np.round(np.random.default_rng(2).normal(0, 30, len(samples()))).astype(np.float32))


@CPUS
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_near_multiples_of_a_quarter_turn(name, cpu):
    check(name, cpu, (np.arange(1, 660000, 7) * (np.pi / 2)).astype(np.float32))
    check(name, cpu, np.ldexp([16367173, 10741887, 13176795], [72, 11, -23]).astype(np.float32))


@CPUS
@pytest.mark.parametrize("name", ["erf", "tanh"])
def test_saturation_is_exact(name, cpu):
    x = np.geomspace(1, 1e38, 20000).astype(np.float32)
    y = interpret(expanded(name, "vector<20000xf32>", cpu=cpu))(x)
    assert y.max() == 1 and (y[x > 10] == 1).all()


@pytest.mark.parametrize("exponent", [0.0, 1.0, 2.0, 3.0, 4.0, -1.0, -2.0, 0.5, -0.5])
def test_constant_power(exponent):
    x = np.concatenate([EDGES, samples(count=2000)])
    module = expanded("powf", *[f"vector<{len(x)}xf32>"] * 2, constant=f"dense<{exponent}>")
    assert len(all_ops(module)) < 12
    with np.errstate(all="ignore"):
        assert_within(4, interpret(module)(x), np.power(x.astype(float), np.full(len(x), exponent)), x)


def test_float_to_an_integer():
    x, n = (grid.ravel() for grid in np.meshgrid(EDGES, np.array([0, 1, -1, 2, 7, -30, 2**24 + 1, -(2**31)], np.int32)))
    with np.errstate(all="ignore"):
        exact = np.power(x.astype(float), n)
    assert_within(1, interpret(expanded("fpowi", f"vector<{len(x)}xf32>", f"vector<{len(x)}xi32>"))(x, n), exact, x, n)
    assert interpret(expanded("fpowi", "f64", "i64"))(np.float64(-1), np.int64(2**60 + 1)) == -1


def test_integer_to_an_integer():
    x, n = (grid.ravel() for grid in np.meshgrid(*np.array([[1, -1, 2, -3, 7, 100], [0, 1, 5, 127, -1, -2]], np.int8)))
    exact = [pow(a, abs(b), 256) if b >= 0 or abs(a) == 1 else 0 for a, b in zip(x.tolist(), n.tolist(), strict=True)]
    actual = interpret(expanded("ipowi", "vector<36xi8>", "vector<36xi8>"))(x, n)
    np.testing.assert_array_equal(actual.view(np.uint8), exact)
    assert interpret(expanded("ipowi", "i32", "i32", constant="5"))(np.int32(-3)) == -243


@pytest.mark.parametrize("name", ["exp", "sin", "log", "erf"])
@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16), ("f32", np.float32)])
def test_scalars_tiles_and_narrow_floats(name, element, dtype):
    x = np.array([[0.25, 1.5], [3, 7]], dtype)
    exact, gap = (EXACT.get(name) or getattr(np, name))(x.astype(float)), BOUNDS[name] * ml_dtypes.finfo(dtype).eps
    np.testing.assert_allclose(interpret(expanded(name, f"vector<2x2x{element}>"))(x).astype(float), exact, float(gap))
    np.testing.assert_allclose(float(interpret(expanded(name, element))(x[0, 1])), exact[0, 1], float(gap))


@pytest.mark.parametrize(("name", "type"), [("exp", "f64"), ("tanh", "tensor<4xf32>"), ("sqrt", "f32")])
def test_left_alone(name, type):
    assert [op.name for op in all_ops(expanded(name, type))] == ["func.func", f"math.{name}", "func.return"]
