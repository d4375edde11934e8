"""TOSA's operators, against IREE where it has them, and against values worked out from the specification."""

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main

RANDOM = np.random.default_rng(0)
ELEMENTS = {"b": "i1", "i": "i{}", "f": "f{}"}


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def ints(dtype, *shape, low=-128, high=128):
    return RANDOM.integers(low, high, shape).astype(dtype)


def tensor(x):
    return f"tensor<{''.join(f'{n}x' for n in x.shape)}{ELEMENTS[x.dtype.kind].format(8 * x.itemsize)}>"


def program(op, attributes, result, *operands):
    """One op in generic form. An array is an argument, a tuple is a shape, and `(type, values...)` is a constant."""
    lines, types, arguments = [], [], {}
    for i, x in enumerate(operands):
        if isinstance(x, np.ndarray):
            types.append(tensor(x))
            arguments[f"%v{i}: {tensor(x)}"] = x
            continue
        name, element, values = ("const", x[0], x[1:]) if isinstance(x[0], str) else ("const_shape", "index", x)
        stored = f"tensor<{len(values)}x{element}>"
        types.append(stored if name == "const" else f"!tosa.shape<{len(values)}>")
        lines.append(f'%v{i} = "tosa.{name}"() <{{values = dense<{list(values)}> : {stored}}}> : () -> {types[-1]}')
    results = [f"tensor<{each}>" for each in result.split()]
    names, returned = ", ".join(f"%v{i}" for i in range(len(types))), ", ".join(results)
    lines.append(f'%r:{len(results)} = "tosa.{op}"({names}) {{{attributes}}} : ({", ".join(types)}) -> ({returned})')
    lines.append(f"return {', '.join(f'%r#{i}' for i in range(len(results)))} : {returned}")
    body = "\n".join(lines)
    return f"func.func @main({', '.join(arguments)}) -> ({returned}) {{\n{body}\n}}\n", list(arguments.values())


def listed(**named):
    return ", ".join(f"{name} = array<i64: {str(values)[1:-1]}>" for name, values in named.items())


def rescale(mode="SINGLE_ROUND", scale32=True, per_channel=False, signs=(False, False)):
    flags = dict(scale32=scale32, per_channel=per_channel, input_unsigned=signs[0], output_unsigned=signs[1])
    return f"rounding_mode = #tosa.rounding_mode<{mode}>, " + ", ".join(f"{k} = {v}".lower() for k, v in flags.items())


F0, NO_SHIFT, ZERO = ("f32", 0.0), ("i8", 0), ("i32", 0)
IGNORE, BILINEAR = "nan_mode = #tosa.nan_mode<IGNORE>", "mode = #tosa.resize_mode<BILINEAR>"
NEAREST = "mode = #tosa.resize_mode<NEAREST_NEIGHBOR>"
SLIDE = listed(pad=[1, 0, 2, 1], stride=[2, 1], dilation=[1, 2])
POOL = listed(pad=[1, 0, 1, 1], stride=[2, 1], kernel=[3, 2])
SOLID = listed(pad=[1, 0, 0, 0, 0, 1], stride=[1, 2, 1], dilation=[1, 1, 1])
SPREAD = listed(out_pad=[0, 1, -1, 0], stride=[2, 3])
IMAGE, BYTES, WORDS = floats(2, 6, 5, 3), ints("i1", 2, 6, 5, 3), ints("i4", 40, 3, low=-(2**20), high=2**20)
BITS, COUNTS = ints("?", 2, 40, 3, low=0, high=2), ints("i4", 40, 3, low=0, high=32)
POINTS = ("i8", -7), ("i8", 3)
# fmt: off
CASES = [
    *((name, "", "2x6x5x3xf32", abs(IMAGE)) for name in ("cos", "erf", "exp", "log", "rsqrt", "sin", "reciprocal")),
    *((name, "", "40x3xi32", WORDS) for name in ("clz", "bitwise_not", "abs", "identity")),
    *((name, "", "40x3xi32", WORDS, WORDS[:1] // 99) for name in ("intdiv", "bitwise_xor", "sub", "maximum")),
    *((f"logical_{name}", "", "40x3xi1", *BITS) for name in ("and", "or", "xor")),
    *((f"logical_{side}_shift", "", "40x3xi32", WORDS, COUNTS) for side in ("left", "right")),
    *(("arithmetic_right_shift", f"round = {flag}", "40x3xi32", WORDS, COUNTS) for flag in ("true", "false")),
    *((f"reduce_{name}", "axis = 2 : i32", "2x40x1xi1", BITS) for name in ("any", "all")),
    ("logical_not", "", "2x40x3xi1", BITS),
    ("greater", "", "40x3xi1", WORDS, COUNTS),
    ("pow", "", "2x6x5x3xf32", abs(IMAGE), floats(1, 1, 5, 1)),
    ("mul", "", "2x6x5x3xi32", BYTES, BYTES[:1], NO_SHIFT),
    ("mul", "", "40x3xi32", WORDS, WORDS[::-1].copy(), ("i8", 13)),
    ("negate", "", "2x6x5x3xi8", BYTES, *POINTS),
    ("clamp", "min_val = -5 : i8, max_val = 90 : i8", "2x6x5x3xi8", BYTES),
    ("table", "", "2x6x5x3xi8", BYTES, ints("i1", 256)),
    ("table", "", "40x3xi32", WORDS.astype("i2"), ints("i2", 513, low=-9999, high=9999)),
    ("cast", "", "2x6x5x3xi8", np.round(IMAGE * 200) / 2),
    ("cast", "", "40x3xi8", WORDS),
    ("cast", "", "2x40x3xf32", BITS),
    ("rescale", rescale(), "40x3xi8", WORDS, ("i32", 1234567890), ("i8", 43), ZERO, ("i8", -9)),
    ("rescale", rescale("DOUBLE_ROUND", per_channel=True), "40x3xi32", WORDS, ("i32", 2**30, 1234567890, 2**31 - 1),
     ("i8", 32, 33, 30), ZERO, ZERO),
    ("rescale", rescale(scale32=False), "2x6x5x3xi16", BYTES, ("i16", 12345), ("i8", 5), ("i8", 7), ("i16", 0)),
    ("rescale", rescale(signs=(True, False)), "2x6x5x3xi8", BYTES, ("i32", 2**30), ("i8", 30), ("i8", -128), NO_SHIFT),
    ("rescale", rescale(signs=(False, True)), "2x6x5x3xi8", BYTES, ("i32", 2**30), ("i8", 29), NO_SHIFT, ("i8", -128)),
    ("conv2d", f"{SLIDE}, acc_type = f32", "2x3x6x4xf32", IMAGE, floats(4, 3, 2, 3), floats(1), F0, F0),
    ("conv2d", f"{SLIDE}, acc_type = i32", "2x3x6x4xi32", BYTES, ints("i1", 4, 3, 2, 3), ints("i4", 4), *POINTS),
    ("conv3d", f"{SOLID}, acc_type = f32", "1x2x3x4x2xf32", IMAGE[None], floats(2, 2, 2, 3, 3), floats(2), F0, F0),
    ("depthwise_conv2d", f"{SLIDE}, acc_type = f32", "2x3x6x6xf32", IMAGE, floats(3, 2, 3, 2), floats(6), F0, F0),
    ("depthwise_conv2d", f"{SLIDE}, acc_type = i32", "2x3x6x3xi32", BYTES, ints("i1", 3, 2, 3, 1),
     ints("i4", 3), *POINTS),
    ("transpose_conv2d", f"{SPREAD}, acc_type = f32", "2x14x15x2xf32", IMAGE, floats(2, 3, 4, 3), floats(2), F0, F0),
    ("matmul", "", "6x5x2xi32", BYTES[0], ints("i1", 6, 3, 2), *POINTS),
    ("avg_pool2d", f"{POOL}, acc_type = f32", "2x3x6x3xf32", IMAGE, F0, F0),
    ("avg_pool2d", f"{POOL}, acc_type = i32", "2x3x6x3xi8", BYTES, *POINTS),
    ("max_pool2d", POOL, "2x3x6x3xi8", BYTES),
    ("argmax", "axis = 1 : i32", "2x5x3xi32", BYTES // 64),
    ("resize", BILINEAR, "2x12x7x3xf32", IMAGE, (4, 2, 3, 2), (-1, 0), (1, 0)),
    ("resize", BILINEAR, "2x12x7x3xi32", BYTES, (4, 2, 3, 2), (-1, 0), (1, 0)),
    ("resize", NEAREST, "2x11x7x3xi8", BYTES, (2, 1, 3, 2), (0, 0), (0, 0)),
    ("slice", "", "1x2x5x2xf32", IMAGE, (1, 3, 0, 1), (1, 2, 5, 2)),
    ("tile", "", "80x9xi32", WORDS, (2, 3)),
    ("reshape", "", "4x45xf32", IMAGE, (4, -1)),
    ("reverse", "axis = 1 : i32", "2x6x5x3xf32", IMAGE),
    ("concat", "axis = 1 : i32", "40x6xi32", WORDS, COUNTS),
    ("transpose", "perms = array<i32: 2, 0, 3, 1>", "5x2x3x6xf32", IMAGE),
    ("scatter", "", "2x6x3xf32", IMAGE[:, :, 0].copy(), np.int32([[5, 0], [2, 3]]), floats(2, 2, 3)),
]
# fmt: on


@pytest.mark.slow
def test_operators_and_keyword_spelling_against_iree():
    compiler, runtime = pytest.importorskip("iree.compiler"), pytest.importorskip("iree.runtime")
    from iree.compiler import ir

    programs = [program(*case) for case in CASES]
    generic = "".join(text.replace("@main", f"@f{i}") for i, (text, _) in enumerate(programs))
    binary = compiler.compile_str(generic, target_backends=["vmvx"], input_type="tosa")
    theirs, printed = (
        runtime.load_vm_flatbuffer(binary, driver="local-sync"),
        str(ir.Module.parse(generic, ir.Context())),
    )
    assert "rounding_mode<" in printed
    ours = pyre.interpret(printed)
    for i, (case, (_, arguments)) in enumerate(zip(CASES, programs, strict=True)):
        actual, expected = ours[f"f{i}"](*arguments), theirs[f"f{i}"](*arguments).to_host()
        exact = actual.dtype.kind != "f"
        np.testing.assert_allclose(actual, expected, 0 if exact else 1e-4, 0 if exact else 1e-5, err_msg=str(case[:3]))


NAN, HOLES = np.nan, np.float32([[np.nan, -np.inf, np.nan], [1, np.nan, 2], [np.nan] * 3])
PAIRS = listed(pad=[0, 0, 1, 0], stride=[1, 2], kernel=[1, 2])
ONE = listed(pad=[0] * 4, stride=[1, 1], dilation=[1, 1])
WAVES = floats(2, 1, 4, 8)
# fmt: off
SPECIFIED = [
    (("reduce_max", f"axis = 1 : i32, {IGNORE}", "3x1xf32", HOLES), [[-np.inf], [2], [NAN]]),
    (("reduce_min", "axis = 1 : i32", "3x1xf32", HOLES), [[NAN]] * 3),
    (("argmax", f"axis = 1 : i32, {IGNORE}", "3xi32", HOLES), [1, 2, 0]),
    (("argmax", "axis = 1 : i32", "3xi32", HOLES), [0, 1, 0]),
    (("max_pool2d", f"{PAIRS}, {IGNORE}", "1x1x2x1xf32", HOLES[0].reshape(1, 1, 3, 1)), [[[[NAN], [-np.inf]]]]),
    (("minimum", IGNORE, "3xf32", HOLES[0], HOLES[1]), [1, -np.inf, 2]),
    (("clamp", f"min_val = 0.0 : f32, max_val = 1.5 : f32, {IGNORE}", "3xf32", HOLES[1]), [1, 0, 1.5]),
    (("clamp", "min_val = 0.0 : f16, max_val = 1.5 : f16", "3xf16", HOLES[1].astype("f2")), [1, NAN, 1.5]),
    (("cast", "", "5xi32", np.float32([2.5, -3.5, 3e9, -3e9, np.inf])), [2, -4, 2**31 - 1, -(2**31), 2**31 - 1]),
    (("cast", "", "2xi16", np.float16([65504, -0.6])), [32767, -1]),
    (("rescale", rescale("DOUBLE_ROUND"), "4xi32", np.int32([1, -1, 2, -2]), ("i32", 2**30), ("i8", 32), ZERO, ZERO),
     [1, 0, 1, -1]),
    (("conv2d", f"{ONE}, acc_type = i48", "1x1x1x1xi48", np.full((1, 1, 1, 999), 2**15 - 1, "i2"),
      np.full((1, 1, 1, 999), 127, "i1"), ("i48", -(2**40)), ("i16", 0), NO_SHIFT), [[[[999 * 127 * 32767 - 2**40]]]]),
    (("transpose_conv2d", f"{listed(out_pad=[0, 0, -1, 2], stride=[1, 2])}, acc_type = i32", "1x1x6x1xi32",
      np.int8([-6, 3]).reshape(1, 1, 2, 1), np.int8([4, 5, 6]).reshape(1, 1, 3, 1), ("i32", 100), *POINTS),
     np.reshape([102, 113, 120, 130, 100, 100], (1, 1, 6, 1))),
    (("rfft2d", "", "1x4x5xf32 1x4x5xf32", WAVES[0]), np.fft.rfft2(WAVES[0])),
    (("fft2d", "inverse = false", "1x4x8xf32 1x4x8xf32", *WAVES), np.fft.fft2(WAVES[0] + 1j * WAVES[1])),
    (("fft2d", "inverse = true", "1x4x8xf32 1x4x8xf32", *WAVES), 32 * np.fft.ifft2(WAVES[0] + 1j * WAVES[1])),
]
# fmt: on


@pytest.mark.parametrize(("case", "expected"), SPECIFIED, ids=[case[0] for case, _ in SPECIFIED])
def test_values_from_the_specification(case, expected):
    text, arguments = program(*case)
    actual = pyre.compile(text)(*arguments)
    if isinstance(actual, tuple):
        np.testing.assert_allclose(actual[0] + 1j * actual[1], expected, atol=1e-4)
    else:
        np.testing.assert_array_equal(actual, expected)


def test_branch_arguments_and_dynamic_sizes():
    text = """
    func.func @main(%c: tensor<1xi1>, %x: tensor<?x2xf32>) -> tensor<?xf32> {
      %y = tosa.cond_if %c (%a = %x) : tensor<1xi1> (tensor<?x2xf32>) -> tensor<?x2xf32> {
      ^bb0(%a: tensor<?x2xf32>):
        %b = tosa.reverse %a {axis = 0 : i32} : (tensor<?x2xf32>) -> tensor<?x2xf32>
        tosa.yield %b : tensor<?x2xf32>
      } else {
      ^bb0(%a: tensor<?x2xf32>):
        tosa.yield %a : tensor<?x2xf32>
      }
      %flat = tosa.const_shape {values = dense<-1> : tensor<1xindex>} : () -> !tosa.shape<1>
      %z = tosa.reshape %y, %flat : (tensor<?x2xf32>, !tosa.shape<1>) -> tensor<?xf32>
      return %z : tensor<?xf32>
    }"""
    compiled, x = pyre.compile(text, "--iree-input-type=tosa"), np.float32([[1, 2], [3, 4]])
    assert compiled([True], x).tolist() == [3, 4, 1, 2] and compiled([False], x[:1]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (("slice", "", "3xf32", HOLES[0], (1,), (3,)), "does not lie inside"),
        (("table", "", "2x6x5x3xi8", BYTES, ints("i1", 9)), "256 entries"),
        (("reduce_sum", "axis = 2 : i32", "3x1xf32", HOLES), "not all in range"),
        (("add", "", "3x3xf32", HOLES), "tosa.add"),
        (("max_pool2d", listed(pad=[0] * 4, stride=[0, 1], kernel=[1, 1]), "2x6x5x3xf32", IMAGE), "must be positive"),
        (("maximum", 'nan_mode = "DROP"', "3x3xf32", HOLES, HOLES), "one of PROPAGATE, IGNORE"),
        (("matmul", "", "1x3x3xf32", HOLES[None], HOLES[None], ("f32", 1.0), F0), "only integers have zero points"),
        (("custom", "", "3x3xf32", HOLES), "tosa.custom: line 2"),
        (("gather", "", "1x1x3xf32", HOLES[None], np.int32([[-1]])), "out of range"),
    ],
)
def test_mistakes_are_named(case, message):
    text, arguments = program(*case)
    with pytest.raises(pyre.PyreError, match=message):
        pyre.interpret(text)(*arguments)


@pytest.mark.slow
def test_iree_corpus(corpus, capsys):
    assert main(["check", *map(str, sorted((corpus / "iree" / "tosa").glob("*.mlir")))]) == 0
    assert capsys.readouterr().out.endswith(" 0 failed\n")
