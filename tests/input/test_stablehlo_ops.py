"""StableHLO written by hand: the ops that JAX does not emit, and programs that are wrong."""

import random
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import pyre_nb as pyre

OPS = Path(__file__).with_name("stablehlo_ops.mlir")
FUNCTIONS = {name: text for text, name in re.findall(r"^(func\.func @(\w+).*?^})", OPS.read_text(), re.M | re.S)}


def function(arguments, op):
    return f"func.func @main({arguments}) {{\n  %y = {op}\n  return\n}}"


@pytest.mark.parametrize("runner", [pyre.interpret, pytest.param(pyre.compile, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_passes_its_checks(name, runner):
    assert "check.expect" in FUNCTIONS[name] and runner(FUNCTIONS[name])() is None


def test_tuples_in_a_signature_are_flattened_by_stablehlo_xla():
    pair = "tuple<tensor<2xui8>, tuple<tensor<complex<f64>>>>"
    text = f"func.func @main(%x: {pair}) -> {pair} {{ return %x : {pair} }}"
    for input_type in ("auto", "stablehlo_xla"):
        a, z = pyre.compile(text, input_type=input_type)(np.uint8([1, 200]), 1 + 2j)
        assert (a.tolist(), z.dtype, z.shape, z) == ([1, 200], np.complex128, (), 1 + 2j)
    with pytest.raises(pyre.PyreError, match="use --iree-input-type=stablehlo_xla"):
        pyre.parse(text, input_type="stablehlo")


def test_unequal_dynamic_sizes_stop_the_program():
    text = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
      %c = stablehlo.add %a, %b : tensor<?xf32>
      return %c : tensor<?xf32>
    }"""
    with pytest.raises(pyre.PyreError, match=r"2:12: error: .*must be equal"):
        pyre.compile(text)([1.0], [1.0, 2.0])


@pytest.mark.parametrize("start", [3, 2**63, 2**64 - 1])
def test_a_huge_unsigned_start_is_clamped_to_the_end(start):
    text = """func.func @main(%x: tensor<4xi32>, %at: tensor<ui64>) -> tensor<2xi32> {
      %y = stablehlo.dynamic_slice %x, %at, sizes = [2] : (tensor<4xi32>, tensor<ui64>) -> tensor<2xi32>
      return %y : tensor<2xi32>
    }"""
    assert pyre.interpret(text)([0, 1, 2, 3], np.uint64(start)).tolist() == [2, 3]


@pytest.mark.parametrize("value", [2**53 + 1, 2**63 - 1, -(2**63)])
def test_constant_like_keeps_every_bit_of_an_integer(value):
    text = f"""func.func @main(%x: tensor<?xi64>) -> tensor<?xi64> {{
      %y = "chlo.constant_like"(%x) {{value = {value} : i64}} : (tensor<?xi64>) -> tensor<?xi64>
      return %y : tensor<?xi64>
    }}"""
    assert pyre.interpret(text)([0, 0]).tolist() == [value] * 2


def test_an_unsigned_exponent_may_have_its_top_bit_set():
    text = """func.func @main(%x: tensor<3xui64>, %y: tensor<3xui64>) -> tensor<3xui64> {
      %z = stablehlo.power %x, %y : tensor<3xui64>
      return %z : tensor<3xui64>
    }"""
    bases, exponents = [2, 6, 3], [2**63, 2**63 + 1, 2**64 - 1]
    expected = [pow(base, exponent, 2**64) for base, exponent in zip(bases, exponents, strict=True)]
    assert pyre.interpret(text)(np.uint64(bases), np.uint64(exponents)).tolist() == expected


VECTOR = "%x: tensor<4xf32>"


@pytest.mark.parametrize(
    ("arguments", "op", "complaint"),
    [
        (VECTOR, "stablehlo.slice %x [1:9] : (tensor<4xf32>) -> tensor<8xf32>", "not a slice of a dimension of size 4"),
        (VECTOR, "stablehlo.reshape %x : (tensor<4xf32>) -> tensor<5xf32>", "cannot be reshaped"),
        (VECTOR, "stablehlo.negate %x : (tensor<4xf32>) -> tensor<4xi32>", "declared as tensor<4xi32>"),
        (VECTOR, "stablehlo.and %x, %x : tensor<4xf32>", "not defined for float32"),
        (VECTOR, "stablehlo.transpose %x : (tensor<4xf32>) -> tensor<4xf32>", "'permutation' is missing"),
        (VECTOR, "stablehlo.add %x : tensor<4xf32>", "do not fit together"),
        (VECTOR, "stablehlo.abs %z : tensor<4xf32>", "%z"),
        (
            VECTOR,
            "stablehlo.custom_call @mine(%x) : (tensor<4xf32>) -> tensor<4xf32>",
            "not built in:\n  @mine: line 2",
        ),
        (VECTOR, 'stablehlo.composite "a.b" %x {decomposition = @main} : (tensor<4xf32>) -> tensor<4xf32>', "nested"),
        (VECTOR, "stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xf8E5M2>", "f8E5M2 is not supported"),
        (VECTOR, "stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4x32xi1>", "booleans cannot be packed"),
    ],
)
def test_a_wrong_op_is_blamed(arguments, op, complaint):
    with pytest.raises(pyre.PyreError, match=re.escape(complaint)) as caught:
        pyre.parse(function(arguments, op))
    assert caught.value.position.line == 2


def test_locations_of_a_deep_call_stack_are_read():
    chain = "\n".join(f'#loc{i + 1} = loc(callsite("f{i}" at #loc{i}))' for i in range(300))
    text = function(VECTOR, "stablehlo.abs %x : tensor<4xf32> loc(#loc300)")
    assert "func.func" in str(pyre.parse(f"{text}\n#loc0 = loc(unknown)\n{chain}"))


@pytest.mark.slow
def test_damaged_programs_are_read_or_refused_cleanly():
    chance, refused = random.Random(0), 0
    for _ in range(600):
        words = re.findall(r"[\w.%#]+|\s+|.", chance.choice(list(FUNCTIONS.values())))
        place = chance.choice([i for i, word in enumerate(words) if word[0].isalnum() or word[0] == "%"])
        alike = [
            word
            for word in words
            if (word[0].isdigit(), "." in word, word[0] == "%")
            == (words[place][0].isdigit(), "." in words[place], words[place][0] == "%")
        ]
        words[place] = chance.choice([*alike, "", "0", "-1", "99"])
        try:
            pyre.parse("".join(words))
        except pyre.PyreError:
            refused += 1
    assert refused > 100


def applied(op, result, **arguments):
    "The result of one op, whose arguments are each a type and a value."
    signature = ", ".join(f"%{name}: tensor<{type}>" for name, (type, _) in arguments.items())
    types = ", ".join(f"tensor<{type}>" for type, _ in arguments.values())
    body = f"%result = stablehlo.{op} : ({types}) -> tensor<{result}>\nreturn %result : tensor<{result}>"
    program = pyre.compile(f"func.func @main({signature}) -> tensor<{result}> {{\n{body}\n}}")
    return program(*(value for _, value in arguments.values()))


def test_quantized_integers_keep_every_digit():
    stored, x = "2x!quant.uniform<i32:f32, 0.5:1073741824>", np.int32([2**30 + 1, 7])
    assert applied("reverse %x, dims = [0]", stored, x=(stored, x)).tolist() == [7, 2**30 + 1]
    assert applied("uniform_dequantize %x", "2xf32", x=(stored, x))[0] == 0.5


def test_a_product_of_bf16_may_be_asked_for_in_f16():
    x, y = (("1xbf16", np.array([value], ml_dtypes.bfloat16)) for value in (2**17, 2**-10))
    assert applied("dot %x, %y", "f16", x=x, y=y) == 128


def test_a_window_that_does_not_fit_gives_an_empty_convolution():
    op = "convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}"
    x, w = ("1x1x?xf32", np.ones((1, 1, 2), np.float32)), ("1x1x4xf32", np.ones((1, 1, 4), np.float32))
    assert applied(op, "1x1x?xf32", x=x, w=w).shape == (1, 1, 0)


def test_an_empty_inverse_transform():
    assert applied("fft %x, type = IRFFT, length = [0]", "0xf32", x=("0xcomplex<f32>", np.complex64([]))).shape == (0,)


@pytest.mark.parametrize(
    ("op", "given", "expected"),
    [
        ("exponential", [89 + 1e-25j, 200], [complex(np.inf, np.exp(89) * 1e-25), np.inf]),
        ("sqrt", [complex(1, -np.inf), complex(-np.inf, 1)], [complex(np.inf, -np.inf), complex(0, np.inf)]),
    ],
)
def test_complex_results_with_an_infinite_part(op, given, expected):
    actual = applied(f"{op} %x", "2xcomplex<f32>", x=("2xcomplex<f32>", np.complex64(given)))
    np.testing.assert_allclose(actual.view(np.float32), np.complex64(expected).view(np.float32), 1e-5)


def test_a_hash_of_a_size_wraps_around():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<i32> {
      %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
      %factor = stablehlo.constant dense<1103515245> : tensor<i32>
      %count = stablehlo.constant dense<1000> : tensor<i32>
      %product = stablehlo.multiply %n, %factor : tensor<i32>
      %y = stablehlo.remainder %product, %count : tensor<i32>
      return %y : tensor<i32>
    }"""
    assert pyre.interpret(text)([0.0] * 3) == -((2**32 - 3 * 1103515245) % 1000)
