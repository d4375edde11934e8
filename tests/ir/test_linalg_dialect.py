"""Named linalg ops: their text, their errors, and their agreement with MLIR's own definitions."""

import subprocess

import numpy as np
import pytest

from pyre_nb.errors import ParseError
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.dialects.linalg_table import ARITY, DEFINITIONS
from pyre_nb.ir.dialects.structured import StructuredOp
from pyre_nb.ir.parser import parse
from pyre_nb.ir.printer import to_text

M, V, C = "tensor<4x4xf32>", "tensor<4xf32>", "tensor<2x2x2x2xf32>"
MAPS = "[affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]"
PRODUCT = f"ins(%m, %m : {M}, {M}) outs(%m : {M}) -> {M}"
UNARY = f"ins(%m : {M}) outs(%m : {M})"
FORMS = [
    f"fill {{note = 1}} ins(%s : f32) outs(%m : {M}) -> {M}",
    f"copy {{cast = #linalg.type_fn<cast_unsigned>, note = 1}} {UNARY} -> {M}",
    f"matmul indexing_maps = {MAPS} {{note = 1}} {PRODUCT}",
    f"contract indexing_maps = {MAPS} {{note = 1}} {PRODUCT}",
    f"matmul_transpose_a {{note = 1}} {PRODUCT}",
    f"add {{note = 1}} {PRODUCT}",
    f"elementwise <sub> {{note = 1}} {PRODUCT}",
    f"elementwise kind=#linalg.elementwise_kind<exp> {{note = 1}} {UNARY} -> {M}",
    f"transpose {UNARY} permutation = [1, 0] {{note = 1}}",
    f"broadcast ins(%v : {V}) outs(%m : {M}) dimensions = [1] {{note = 1}}",
    f"reduce {{ arith.subf }} ins(%m : {M}) outs(%v : {V}) dimensions = [0] {{note = 1}}",
    f"map {{ arith.negf }} {UNARY} {{note = 1}}",
    f"map {UNARY} {{note = 1}} (%only: f32) {{ linalg.yield %only : f32 }}",
    f"softmax {{note = 1}} dimension(1) {UNARY} -> {M}",
    f"pack %m padding_value(%s : f32) inner_dims_pos = [1, 0] inner_tiles = [2, %i] into %d {{note = 1}} : {M} -> "
    "tensor<2x2x2x?xf32>",
    f"unpack %c outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %m {{note = 1}} "
    f": {C} -> {M}",
]


def holding(op):
    arguments = f"%m: {M}, %v: {V}, %c: {C}, %d: tensor<2x2x2x?xf32>, %s: f32, %i: index"
    return f"func.func @main({arguments}) {{\n  %r = linalg.{op}\n  return\n}}"


def function(name, op, types, settings=""):
    names = [f"%x{i}" for i in range(len(types))]
    return f"""func.func @{name}({", ".join(f"{n}: {t}" for n, t in zip(names, types, strict=True))}) -> {types[-1]} {{
      %r = linalg.{op} {settings} ins({", ".join(names[:-1])} : {", ".join(types[:-1])})
          outs({names[-1]} : {types[-1]}) -> {types[-1]}
      return %r : {types[-1]}
    }}"""


def table_function(name):
    """The op `name` from i8 to i32, with a different extent for each loop, and strides and dilations if it has any."""
    subscripts, _ = DEFINITIONS[name]
    extents = {letter: 2 + i % 3 for i, letter in enumerate(subscripts.loops)}
    windows, strided = subscripts.windows, name not in ("conv_1d", "conv_2d", "conv_3d")
    strides, dilations = ([2, 1, 3], [1, 3, 2]) if strided else ([1] * 3, [1] * 3)
    image = extents | {
        x: (extents[x] - 1) * s + (extents[x.upper()] - 1) * d + 1
        for x, s, d in zip(windows, strides, dilations, strict=False)
    }
    types = []
    for i, letters in enumerate(subscripts.operands):
        shape = "".join(f"{(extents if i else image)[x]}x" for x in letters)
        is_output = i == len(subscripts.operands) - 1
        types.append(f"tensor<{shape}i32>" if is_output else f"tensor<{shape}i8>" if letters else "i32")
    n = len(windows)
    settings = (
        f"{{strides = dense<{strides[:n]}> : tensor<{n}xi64>, dilations = dense<{dilations[:n]}> : tensor<{n}xi64>}}"
    )
    return function(name, name, types, settings if n and strided else "")


def elementwise_function(kind):
    element = "i32" if kind.endswith("unsigned") else "f32"
    types = [f"tensor<5x{element}>"] * (ARITY[kind] + 1)
    return function(kind, f"elementwise <{kind}>", ["tensor<5xi1>", *types[1:]] if kind == "select" else types)


@pytest.fixture(scope="module")
def iree_opt():
    tool = pytest.importorskip("iree.compiler.tools.binaries").find_tool("iree-opt")

    def run(text, *flags):
        done = subprocess.run([tool, *flags], input=text, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def structure(module):
    return [(op.iterators, op.maps) for op in module.walk() if isinstance(op, StructuredOp)]


def test_every_named_op_means_what_mlir_says(iree_opt):
    ours = parse("\n".join([*map(table_function, DEFINITIONS), *map(elementwise_function, ARITY)]))
    theirs = parse(iree_opt(str(ours), "--linalg-generalize-named-ops"))
    assert {op.name for op in theirs.walk() if isinstance(op, StructuredOp)} == {"linalg.generic"}
    assert structure(ours) == structure(theirs)
    expected, random = interpret(theirs), np.random.default_rng(0)
    for name, run in interpret(ours).functions.items():
        arguments = [np.asarray(random.uniform(-99, 99, x.shape)).astype(x.dtype) for x in run.signature.arguments]
        np.testing.assert_array_equal(run(*arguments), expected[name](*arguments), err_msg=name)


@pytest.mark.parametrize("form", FORMS)
def test_text_round_trips_with_its_attributes(form):
    module = parse(holding(form))
    text = str(module)
    assert "note = 1" in text
    assert str(parse(text)) == text == str(parse(to_text(module, generic=True)))


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",)])
def test_mlir_reads_our_text_and_we_read_its(iree_opt, flags):
    ours = parse("\n".join(holding(form).replace("@main", f"@f{i}") for i, form in enumerate(FORMS)))
    theirs = parse(iree_opt(str(ours), *flags))
    assert [op.name for op in theirs.walk()] == [op.name for op in ours.walk()]
    assert structure(theirs) == structure(ours)
    assert iree_opt(str(theirs)) == iree_opt(str(ours))


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        (f"matmul {UNARY} -> {M}", "takes 2 ins"),
        (f"matmul ins(%m, %v : {M}, {V}) outs(%m : {M}) -> {M}", "subscripts"),
        (f"matmul ins(%m, %m : {M}, {M}) outs(%m : {M}) -> {V}", "result type"),
        (f"matmul {{cast = 1}} {PRODUCT}", "not a valid value for cast"),
        (f"matmul indexing_maps = {MAPS.replace('-> (m, n)', '-> (m, k)')} {PRODUCT}", "parallel loops"),
        (f"matmul indexing_maps = [] {PRODUCT}", "indexing maps"),
        (f"contract {PRODUCT}", "needs indexing_maps"),
        (f"conv_2d {PRODUCT}", "reaches 6"),
        (f"pooling_nwc_sum {{strides = dense<0> : tensor<1xi64>}} {PRODUCT}", "positive"),
        (f"elementwise <frobnicate> {PRODUCT}", "expected one of"),
        (f"exp {PRODUCT}", "takes 1 ins"),
        (f"fill ins(%s : f32) outs(%s : f32) -> {M}", "result type"),
        (f"transpose {UNARY} permutation = [0, 0]", "different numbers"),
        (f"broadcast ins(%v : {V}) outs(%m : {M}) dimensions = [0, 1]", "subscripts"),
        (f"reduce {{ arith.nothing }} ins(%m : {M}) outs(%v : {V}) dimensions = [0]", "arith or math op"),
        (f"map {{ arith.addf }} {UNARY}", "arith.addf"),
        (f"softmax dimension(2) {UNARY} -> {M}", "below 2"),
        (f"pack %m inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %c : {M} -> {C}", "packs to tensor<2x1x2x4xf32>"),
        (f"pack %m inner_dims_pos = [0, 1] inner_tiles = [2, 0] into %c : {M} -> {C}", "positive"),
        (f"unpack %c inner_dims_pos = [0] inner_tiles = [2, 2] into %m : {C} -> {M}", "inner_dims_pos"),
    ],
)
def test_bad_ops_are_refused_at_their_line(form, complaint):
    with pytest.raises(ParseError, match=complaint) as caught:
        parse(holding(form))
    assert caught.value.position.line == 2
