"""Folding, dead code and common subexpressions: the IR made, the meaning kept, and what is left alone."""

import itertools

import numpy as np
import pytest

from pyre_nb.ir.canonicalize import CSE, Canonicalize, simplify
from pyre_nb.ir.effects import is_pure
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import all_ops

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(9))
MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)


def function(arguments, lines, result):
    return f"func.func @main({arguments}) -> {result} {{\n{CONSTANTS}\n{lines}\nreturn %r : {result}\n}}"


def names(module):
    hidden = ("func.func", "func.return", "arith.constant", "scf.yield", "linalg.yield")
    return [op.name.partition(".")[2] for op in all_ops(module) if op.name not in hidden]


def table(op, type, result, rows):
    """A function that applies `op` to each row of constants, and returns all the results in one tensor."""
    lines = []
    for i, row in enumerate(rows):
        lines += [f"%k{i}_{j} = arith.constant {value} : {type}" for j, value in enumerate(row)]
        to = f" to {result}" if len(row) == 1 else ""
        lines.append(f"%v{i} = arith.{op} {', '.join(f'%k{i}_{j}' for j in range(len(row)))} : {type}{to}")
    tensor = f"tensor<{len(rows)}x{result}>"
    lines.append(f"%r = tensor.from_elements {', '.join(f'%v{i}' for i in range(len(rows)))} : {tensor}")
    return function("", "\n".join(lines), tensor)


BYTES = list(itertools.product([-128, -7, 0, 5, 127], [-3, 1, 2, 127]))
SHIFTS = list(itertools.product([-128, -7, 5], [0, 1, 7]))
FLOATS = list(itertools.product(["-0.0", "0.1", "60000.0"], ["0.3", "-7.0", "60000.0"]))
UNORDERED = list(itertools.product(["-0.0", "1.0", "0x7E00"], ["0.0", "0x7C00"]))
INTEGER_OPS = (
    "addi subi muli andi ori xori divsi divui remsi remui floordivsi ceildivsi ceildivui minsi minui maxsi maxui"
)


@pytest.mark.parametrize(
    ("op", "type", "result", "rows"),
    [
        *((op, "i8", "i8", BYTES) for op in INTEGER_OPS.split()),
        *((op, "i8", "i8", SHIFTS) for op in ("shli", "shrsi", "shrui")),
        *((f"cmpi {predicate},", "i8", "i1", BYTES) for predicate in ("eq", "ne", "slt", "sge", "ule", "ugt")),
        *((op, "i1", "i1", list(itertools.product([0, 1], repeat=2))) for op in ("andi", "xori", "cmpi ult,")),
        *((op, type, type, FLOATS) for op in ("addf", "subf", "mulf", "divf") for type in ("f16", "bf16", "f32")),
        *((f"cmpf {predicate},", "f16", "i1", UNORDERED) for predicate in ("oeq", "one", "olt", "une", "uge")),
        *((op, "i8", "i32", [(-1,), (5,)]) for op in ("extsi", "extui")),
        *((op, "i1", "i32", [(0,), (1,)]) for op in ("extsi", "extui")),
        *((op, "i8", "f32", [(-1,), (5,)]) for op in ("sitofp", "uitofp")),
        ("trunci", "i32", "i8", [(-129,), (511,)]),
        ("truncf", "f64", "f32", [("0.1",), ("1.0e+300",)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_constants_fold_to_what_the_op_computes(same_results, op, type, result, rows):
    module = same_results(table(op, type, result, rows), Canonicalize(), rtol=0, atol=0)
    assert names(module) == ["from_elements"]


@pytest.mark.parametrize(
    ("op", "type", "other", "folds"),
    [
        ("addi", "i32", "0", True),
        ("muli", "i32", "1", True),
        ("muli", "i32", "0", True),
        ("andi", "i32", "-1", True),
        ("divsi", "i32", "0", False),
        ("mulf", "f32", "1.0", True),
        ("addf", "f32", "-0.0", True),
        ("addf", "f32", "0.0", False),
        ("subf", "f32", "-0.0", False),
        ("mulf", "f32", "0.0", False),
        ("mulf", "vector<3xf32>", "dense<1.0>", True),
    ],
)
def test_identities(op, type, other, folds):
    source = function(f"%x: {type}", f"%k = arith.constant {other} : {type}\n%r = arith.{op} %x, %k : {type}", type)
    assert names(Canonicalize()(parse(source))) == ([] if folds else [op])


@pytest.mark.parametrize(("op", "row"), [("divsi", (1, 0)), ("remui", (1, 0)), ("shli", (1, 8)), ("shrsi", (1, -1))])
def test_an_op_without_an_answer_is_left_for_the_run(op, row):
    assert op in names(Canonicalize()(parse(table(op, "i8", "i8", [row]))))


T, D = "tensor<4x6xf32>", "tensor<?x?xf32>"
SHAPES = {
    "whole slice": (f"%r = tensor.extract_slice %t[0, 0] [%c4, %c6] [1, 1] : {T} to {D}", D, ["cast"]),
    "whole dynamic slice": (
        f"""%m = tensor.dim %d, %c0 : {D}
        %n = tensor.dim %d, %c1 : {D}
        %r = tensor.extract_slice %d[0, 0] [%m, %n] [1, 1] : {D} to {D}""",
        D,
        [],
    ),
    "size that becomes 1": (
        f"%r = tensor.extract_slice %t[2, 3] [%c1, 1] [1, 1] : {T} to tensor<?xf32>",
        "tensor<?xf32>",
        ["extract_slice", "cast"],
    ),
    "empty slice": (
        f"%r = tensor.extract_slice %t[%c4, 0] [%c0, %c6] [1, 1] : {T} to {D}",
        D,
        ["extract_slice", "cast"],
    ),
    "slice of a slice": (
        f"""%a = tensor.extract_slice %t[%c3, 1] [1, 3] [1, 2] : {T} to tensor<3xf32>
        %r = tensor.extract_slice %a[1] [2] [1] : tensor<3xf32> to tensor<2xf32>""",
        "tensor<2xf32>",
        ["extract_slice"],
    ),
    "taken out and put back": (
        f"""%a = tensor.extract_slice %t[1, 1] [2, 2] [1, 1] : {T} to tensor<2x2xf32>
        %r = tensor.insert_slice %a into %t[1, 1] [2, 2] [1, 1] : tensor<2x2xf32> into {T}""",
        T,
        [],
    ),
    "put somewhere else": (
        f"""%a = tensor.extract_slice %t[1, 1] [%c2, %c2] [1, 1] : {T} to {D}
        %r = tensor.insert_slice %a into %t[0, 1] [%c2, %c2] [1, 1] : {D} into {T}""",
        T,
        ["extract_slice", "insert_slice"],
    ),
    "slice of a splat": (
        f"""%a = arith.constant dense<-0.0> : {T}
        %r = tensor.extract_slice %a[1, 1] [2, 2] [1, 1] : {T} to tensor<2x2xf32>""",
        "tensor<2x2xf32>",
        [],
    ),
    "two collapses": (
        f"""%a = tensor.expand_shape %t [[0, 1], [2]] output_shape [2, 2, 6] : {T} into tensor<2x2x6xf32>
        %b = tensor.collapse_shape %a [[0], [1, 2]] : tensor<2x2x6xf32> into tensor<2x12xf32>
        %r = tensor.collapse_shape %b [[0, 1]] : tensor<2x12xf32> into tensor<24xf32>""",
        "tensor<24xf32>",
        ["expand_shape", "collapse_shape"],
    ),
    "same groups and other sizes": (
        f"""%a = tensor.collapse_shape %d [[0, 1]] : {D} into tensor<?xf32>
        %r = tensor.expand_shape %a [[0, 1]] output_shape [%c6, %c4] : tensor<?xf32> into {D}""",
        D,
        ["collapse_shape", "cast", "expand_shape", "cast"],
    ),
    "reshaped constant": (
        """%a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
        %b = tensor.collapse_shape %a [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
        %r = tensor.extract %b[%c2] : tensor<4xf32>""",
        "f32",
        [],
    ),
    "reshaped empty": (
        f"""%a = tensor.empty(%c2, %c3) : {D}
        %b = tensor.collapse_shape %a [[0, 1]] : {D} into tensor<?xf32>
        %k = arith.constant 2.0 : f32
        %r = linalg.fill ins(%k : f32) outs(%b : tensor<?xf32>) -> tensor<?xf32>""",
        "tensor<?xf32>",
        ["empty", "fill", "cast"],
    ),
    "cast that checks": (
        f"%a = tensor.cast %d : {D} to {T}\n%r = tensor.cast %a : {T} to {D}",
        D,
        ["cast", "cast"],
    ),
    "size through ops": (
        f"""%a = linalg.add ins(%d, %d : {D}, {D}) outs(%d : {D}) -> {D}
        %r = tensor.dim %a, %c1 : {D}""",
        "index",
        ["dim"],
    ),
}


@pytest.mark.parametrize("case", SHAPES)
def test_shapes(same_results, case):
    lines, result, expected = SHAPES[case]
    module = same_results(function(f"%t: {T}, %d: {D}", lines, result), Canonicalize(), MATRIX, MATRIX)
    assert names(module) == expected
    assert str(module) == str(Canonicalize()(parse(str(module))))


@pytest.mark.parametrize(
    ("lines", "result"),
    [
        (f"%r = tensor.extract_slice %t[%c3, 0] [%c2, %c6] [1, 1] : {T} to {D}", D),
        ("%k = arith.constant -1 : index\n%r = tensor.empty(%k) : tensor<?xf32>", "tensor<?xf32>"),
        ("%k = arith.constant dense<1.0> : tensor<2xf32>\n%r = tensor.extract %k[%c2] : tensor<2xf32>", "f32"),
        (f"%r = tensor.dim %t, %c2 : {T}", "index"),
    ],
)
def test_a_fault_is_not_folded_into_invalid_ir(lines, result):
    module = parse(function(f"%t: {T}", lines, result))
    before = names(module)
    assert names(parse(str(Canonicalize()(module)))) == before


def loop(bounds, yields="%s, %p"):
    return function(
        "%n: index",
        f"""%r, %other = scf.for %i = {bounds} iter_args(%sum = %n, %product = %c2) -> (index, index) {{
          %s = arith.addi %sum, %i : index
          %p = arith.muli %product, %sum : index
          scf.yield {yields} : index, index
        }}""",
        "index",
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (loop("%c4 to %c2 step %c1"), []),
        (loop("%n to %n step %c1"), []),
        (loop("%c3 to %c5 step %c2"), ["addi"]),
        (loop("%c3 to %c6 step %c2"), ["for", "addi"]),
        (loop("%c0 to %n step %c1", "%sum, %p"), []),
        (loop("%c0 to %n step %c1", "%p, %s"), ["for", "addi", "muli"]),
        (loop("%c0 to %n step %c1", "%p, %product"), ["for", "muli"]),
    ],
    ids=["backwards", "no steps", "one step", "dead carry", "unchanged", "crossed", "constant carry"],
)
def test_loops(same_results, source, expected):
    assert names(same_results(source, Canonicalize(), 5)) == expected


def test_a_dead_value_is_dropped_from_a_nest(same_results):
    lines = """%r, %dead = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0, %b = %c1) -> (index, index) {
      %inner:2 = scf.for %j = %c0 to %n step %c1 iter_args(%c = %a, %d = %b) -> (index, index) {
        %s = arith.addi %c, %j : index
        %p = arith.muli %d, %c3 : index
        scf.yield %s, %p : index, index
      }
      scf.yield %inner#0, %inner#1 : index, index
    } {note}"""
    module = same_results(function("%n: index", lines, "index"), Canonicalize(), 3)
    assert names(module) == ["for", "for", "addi"] and "{note}" in str(module)


def test_known_conditions(same_results):
    lines = """%yes = arith.cmpi ult, %c1, %c2 : index
    %no = arith.cmpi ne, %n, %n : index
    cf.assert %yes, "holds"
    scf.if %no { cf.assert %no, "never reached" }
    %r = scf.if %yes -> index { %a = arith.muli %n, %n : index
      scf.yield %a : index } else { scf.yield %c0 : index }"""
    assert names(same_results(function("%n: index", lines, "index"), Canonicalize(), 3)) == ["muli"]


def test_ops_that_act_stay():
    lines = """%r = util.optimization_barrier %c1 : index
    %hidden = util.unfoldable_constant 1 : index
    %m = memref.alloc() : memref<4xf32>
    %v = vector.load %m[%c0] : memref<4xf32>, vector<4xf32>
    scf.for %i = %c0 to %r step %c1 { vector.store %v, %m[%c0] : memref<4xf32>, vector<4xf32> }
    %no = arith.constant false
    cf.assert %no, "fails"
    """
    module = parse(function("", lines, "index"))
    before = names(module)
    simplify(module)
    assert names(module) == before
    assert not any(is_pure(op) for op in all_ops(module) if op.name != "arith.constant")


def test_cse_respects_scopes(same_results):
    lines = """%c = arith.cmpi ult, %n, %c4 : index
    %a = arith.addi %n, %n : index
    %b = scf.if %c -> index {
      %x = arith.addi %n, %n : index
      %y = arith.muli %x, %x : index
      scf.yield %y : index
    } else {
      %y = arith.muli %a, %a : index
      scf.yield %y : index
    }
    %z = arith.muli %a, %a : index
    %r = arith.subi %z, %b : index"""
    module = same_results(function("%n: index", lines, "index"), CSE(), 3)
    assert names(module) == ["cmpi", "addi", "if", "muli", "muli", "muli", "subi"]


def test_cse_tells_zeros_apart_and_keeps_functions_apart():
    text = """func.func @{}() -> (f32, f32, f32) {{
      %a = arith.constant 0.0 : f32
      %b = arith.constant -0.0 : f32
      %c = arith.constant 0.0 : f32
      return %a, %b, %c : f32, f32, f32 }}"""
    assert str(parse(str(CSE()(parse(text.format("f") + text.format("g")))))).count("arith.constant") == 4


@pytest.mark.parametrize(("argument", "count"), [("%m: f32", 1), ("%m: memref<f32>", 2)])
def test_cse_merges_empty_tensors_only_outside_kernels(argument, count):
    lines = "\n".join(
        f"%e{i} = tensor.empty() : {T}\n%f{i} = linalg.fill ins(%x : f32) outs(%e{i} : {T}) -> {T}" for i in range(2)
    )
    lines += f"\n%r = arith.addf %f0, %f1 : {T}"
    found = names(CSE()(parse(function(f"%x: f32, {argument}", lines, T))))
    assert found.count("empty") == found.count("fill") == count


@pytest.mark.parametrize("result", ["tensor<1xf32>", "tensor<1x1x1xf32>"])
def test_a_round_trip_through_rank_zero_may_change_the_rank(same_results, result):
    lines = f"""%s = tensor.collapse_shape %x [] : tensor<1x1xf32> into tensor<f32>
    %r = tensor.expand_shape %s [] output_shape {[1] * result.count("1x")} : tensor<f32> into {result}"""
    same_results(function("%x: tensor<1x1xf32>", lines, result), Canonicalize(), np.float32([[2]]))
