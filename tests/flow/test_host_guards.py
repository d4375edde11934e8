"""Guards: bad sizes, indices and divisors stop the program at a guard, and good ones need as few as possible."""

import itertools

import numpy as np
import pytest

from pyre_nb.errors import CompileError, ExecutionError
from pyre_nb.flow.host_pipeline import input_conversion
from pyre_nb.flow.ranges import Ranges
from pyre_nb.interpreter.machine import MEANINGS, Interpreter
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import ops_named, run_passes
from pyre_nb.options.flags import Options


def guarded(source):
    return parse(str(run_passes(parse(source), input_conversion(Options()))))


class GuardFailedError(Exception):
    """The interpreter checks bounds too; this tells a guard's verdict from its own."""


def accepts(module, *arguments):
    def check(frame, op, condition):
        if not condition.all():
            raise GuardFailedError

    values = [np.ones(x, np.float32) if isinstance(x, tuple) else np.int64(x) for x in arguments]
    try:
        Interpreter(module, MEANINGS | {"cf.assert": check}).call("main", *values)
    except GuardFailedError:
        return False
    return True


def function(parameters, body, type):
    return f"func.func @main({parameters}) -> {type} {{\n{body}\nreturn %r : {type}\n}}"


V, M = "tensor<?xf32>", "tensor<?x?xf32>"
CASES = {
    "matmul": (
        function(f"%a: {M}, %b: {M}, %c: {M}", f"%r = linalg.matmul ins(%a, %b : {M}, {M}) outs(%c : {M}) -> {M}", M),
        [[(2, 3), (3, 4), (2, 4)], [(0, 3), (3, 4), (0, 4)]],
        [[(2, 3), (2, 4), (2, 4)], [(1, 3), (3, 4), (2, 4)], [(2, 3), (3, 4), (2, 5)]],
    ),
    "convolution": (
        function(f"%a: {V}, %b: {V}, %c: {V}", f"%r = linalg.conv_1d ins(%a, %b : {V}, {V}) outs(%c : {V}) -> {V}", V),
        [[(6,), (3,), (4,)], [(9,), (3,), (4,)], [(1,), (3,), (0,)]],
        [[(5,), (3,), (4,)]],
    ),
    "elementwise": (function(f"%a: {V}, %b: {V}", f"%r = arith.addf %a, %b : {V}", V), [[(2,), (2,)]], [[(2,), (3,)]]),
    "cast there and back": (
        function(
            f"%a: {V}", f"%s = tensor.cast %a : {V} to tensor<4xf32>\n%r = tensor.cast %s : tensor<4xf32> to {V}", V
        ),
        [[(4,)]],
        [[(3,)], [(5,)]],
    ),
    "empty": (
        function("%m: index, %n: index", f"%r = tensor.empty(%m, %n) : {M}", M),
        [[2, 3], [0, 3]],
        [[-1, 3], [-1, -1], [2**32, 2**32], [2**62, 4]],
    ),
    "expand": (
        function(
            f"%a: {V}, %m: index, %n: index",
            f"%r = tensor.expand_shape %a [[0, 1]] output_shape [%m, %n] : {V} into {M}",
            M,
        ),
        [[(6,), 2, 3]],
        [[(6,), 2, 4], [(6,), -2, -3], [(4,), 2**62 + 1, 4]],
    ),
    "reshape": (
        function(
            f"%a: {V}, %m: index, %n: index",
            f"%s = tensor.from_elements %m, %n : tensor<2xindex>\n"
            f"%r = tensor.reshape %a(%s) : ({V}, tensor<2xindex>) -> {M}",
            M,
        ),
        [[(6,), 3, 2]],
        [[(6,), 3, 3]],
    ),
    "insert_slice": (
        function(
            f"%a: {V}, %b: {V}, %i: index, %n: index",
            f"%r = tensor.insert_slice %a into %b[%i] [%n] [1] : {V} into {V}",
            V,
        ),
        [[(2,), (5,), 3, 2], [(0,), (5,), 5, 0]],
        [[(2,), (5,), 4, 2], [(3,), (5,), 0, 2], [(2,), (5,), -1, 2], [(2,), (5,), 2**63 - 1, 2]],
    ),
    "flow.tensor.slice": (
        function(
            "%a: tensor<4xf32>, %i: index, %n: index",
            f"%r = flow.tensor.slice %a[%i for %n] : tensor<4xf32> -> {V}{{%n}}",
            V,
        ),
        [[(4,), 1, 3]],
        [[(4,), 2, 3]],
    ),
    "tie_shape": (
        function(f"%a: {V}, %n: index", f"%r = flow.tensor.tie_shape %a : {V}{{%n}}", V),
        [[(2,), 2]],
        [[(2,), 3]],
    ),
    "concat": (
        function(
            f"%a: {M}, %b: {M}", f"%r = tensor.concat dim(0) %a, %b : ({M}, {M}) -> tensor<5x?xf32>", "tensor<5x?xf32>"
        ),
        [[(2, 3), (3, 3)]],
        [[(2, 3), (3, 4)], [(2, 3), (2, 3)]],
    ),
    "pad": (
        function(
            f"%a: {V}, %n: index",
            f"%z = arith.constant 0.0 : f32\n"
            f"%r = tensor.pad %a low[%n] high[1] {{ ^bb0(%i: index): tensor.yield %z : f32 }} : {V} to {V}",
            V,
        ),
        [[(2,), 0], [(0,), 3]],
        [[(2,), -1], [(2,), 2**63 - 1]],
    ),
    "pack": (
        function(
            f"%a: {V}, %b: {M}, %n: index",
            f"%r = linalg.pack %a inner_dims_pos = [0] inner_tiles = [%n] into %b : {V} -> {M}",
            M,
        ),
        [[(6,), (2, 3), 3]],
        [[(6,), (2, 3), 0], [(5,), (2, 3), 3], [(6,), (3, 3), 3], [(6,), (2, 2), 3]],
    ),
    "extract": (
        function(f"%a: {M}, %i: index", f"%r = tensor.extract %a[%i, %i] : {M}", "f32"),
        [[(2, 3), 1]],
        [[(2, 3), 2], [(2, 3), -1], [(0, 0), 0]],
    ),
    "insert": (
        function(f"%a: {V}, %i: index", f"%z = arith.constant 0.0 : f32\n%r = tensor.insert %z into %a[%i] : {V}", V),
        [[(2,), 1]],
        [[(2,), 2]],
    ),
    "dim": (function(f"%a: {M}, %d: index", f"%r = tensor.dim %a, %d : {M}", "index"), [[(2, 3), 1]], [[(2, 3), 2]]),
    "step": (
        function(
            "%n: index",
            "%r = scf.for %i = %n to %n step %n iter_args(%x = %n) -> (index) { scf.yield %i : index }",
            "index",
        ),
        [[1]],
        [[0]],
    ),
    "affine": (
        function(
            "%n: index",
            "%c = arith.constant 7 : index\n%r = affine.apply affine_map<()[x, n] -> (x mod n)>()[%c, %n]",
            "index",
        ),
        [[2]],
        [[0]],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_guards_accept_the_valid_and_stop_the_rest(name):
    source, good, bad = CASES[name]
    module = guarded(source)
    assert [accepts(module, *arguments) for arguments in good + bad] == [True] * len(good) + [False] * len(bad)


def test_a_size_that_is_always_negative_is_refused():
    with pytest.raises(CompileError, match=r":3:\d+: error: .*always negative"):
        guarded(function("", f"%n = arith.constant -3 : index\n%r = tensor.empty(%n) : {V}", V))


def test_a_slice_is_accepted_exactly_if_it_is_in_range():
    body = f"%r = tensor.extract_slice %a[%i] [%n] [%s] : {V} to {V}"
    module = guarded(function(f"%a: {V}, %i: index, %n: index, %s: index", body, V))
    for start, size, stride in itertools.product([-1, 0, 3, 4], [-1, 1, 2, 3, 5], [-(2**63), -2, -1, 1, 3, 2**63 - 1]):
        valid = size > 0 and all(0 <= start + i * stride < 4 for i in range(size))
        assert accepts(module, (4,), start, size, stride) == valid, (start, size, stride)


@pytest.mark.parametrize("name", ["divsi", "remsi", "floordivsi", "ceildivsi", "divui", "remui", "ceildivui"])
def test_integer_division(name):
    t = "tensor<?xi8>"
    source = function(f"%x: {t}, %y: {t}", f"%r = arith.{name} %x, %y : {t}", t)
    module, x, y = guarded(source), np.int8([-128, -128, 7, -7]), np.int8([-1, 2, -1, 2])
    np.testing.assert_array_equal(interpret(module)(x, y), interpret(parse(source))(x, y))
    assert ("arith.select" in str(module)) == name.endswith("si")
    with pytest.raises(ExecutionError, match=f"arith.{name}: integer division by zero"):
        interpret(module)(x, y - 2)


def test_a_named_division_gets_a_body_that_can_be_guarded():
    t = "tensor<3xi32>"
    module = guarded(function(f"%x: {t}", f"%r = linalg.div ins(%x, %x : {t}, {t}) outs(%x : {t}) -> {t}", t))
    assert "linalg.generic" in str(module) and "division by zero" in str(module)


def gather(index):
    table = out = "tensor<8xf32>"
    body = f"""
    %c0 = arith.constant 0 : index
    %c7 = arith.constant 7 : index
    %c8 = arith.constant 8 : index
    %order = arith.constant dense<[3, 1, 7, 0, 2, 2, 5, 6]> : tensor<8xi32>
    %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
        outs(%out : {out}) {{
    ^bb0(%old: f32):
      %i = linalg.index 0 : index
      {index}
      %x = tensor.extract %table[%j] : {table}
      linalg.yield %x : f32
    }} -> {out}"""
    return guarded(function(f"%table: {table}, %out: {out}, %key: index", body, out))


@pytest.mark.parametrize(
    ("index", "guards"),
    [
        ("%j = arith.subi %c7, %i : index", 0),
        ("%j = arith.subi %c8, %i : index", 1),
        ("%j = arith.remui %key, %c8 : index", 0),
        ("%j = arith.remsi %key, %c8 : index", 1),
        ("%j = arith.andi %key, %c7 : index", 0),
        ("%j = arith.minsi %key, %c7 : index", 1),
        ("%k = arith.maxsi %key, %c0 : index\n%j = arith.minsi %k, %c7 : index", 0),
        ("%k = tensor.extract %order[%i] : tensor<8xi32>\n%j = arith.index_cast %k : i32 to index", 0),
        (
            '%j = arith.addi %key, %i : index\n%ok = arith.cmpi ult, %j, %c8 : index\ncf.assert %ok, "no" {pyre.guard}',
            1,
        ),
        ('%j = arith.addi %key, %i : index\n%ok = arith.cmpi ult, %j, %c8 : index\ncf.assert %ok, "stripped"', 1),
    ],
)
def test_only_unproved_indices_are_guarded(index, guards):
    assert str(gather(index)).count("cf.assert") == guards


def test_a_loop_over_a_dynamic_size_stays_within_it():
    source = function(
        f"%a: {V}, %b: {V}, %zero: f32",
        f"""%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %n = tensor.dim %a, %c0 : {V}
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> (f32) {{
          %x = tensor.extract %a[%i] : {V}
          %next = arith.addf %sum, %x : f32
          scf.yield %next : f32
        }}""",
        "f32",
    )
    assert "cf.assert" not in str(guarded(source))
    assert "cf.assert" in str(guarded(source.replace("extract %a", "extract %b")))


def test_a_guard_in_one_branch_does_not_cover_the_other():
    arm = f"%s = arith.addf %a, %b : {V}\nscf.yield %s : {V}"
    source = function(f"%a: {V}, %b: {V}, %p: i1", f"%r = scf.if %p -> ({V}) {{ {arm} }} else {{ {arm} }}", V)
    assert str(guarded(source)).count("cf.assert") == 2


def test_equal_sizes_are_compared_once():
    body = f"%x = arith.addf %a, %b : {V}\n%y = arith.mulf %b, %c : {V}\n%z = arith.subf %c, %a : {V}\n"
    body += f"%w = arith.addf %x, %y : {V}\n%r = arith.addf %w, %z : {V}"
    assert str(guarded(function(f"%a: {V}, %b: {V}, %c: {V}", body, V))).count("cf.assert") == 2


RANGED = "addi subi muli minsi maxsi minui andi remui remsi floordivsi divsi divui"


@pytest.mark.parametrize("name", RANGED.split())
def test_ranges_hold_every_value(name):
    rng = np.random.default_rng(0)
    for _ in range(12):
        x, y = (np.arange(low, low + 6) for low in rng.choice([-128, -9, -6, 1, 3, 122], 2))
        constants = [f"arith.constant dense<{v.tolist()}> : tensor<36xi8>" for v in (np.repeat(x, 6), np.tile(y, 6))]
        body = f"%x = {constants[0]}\n%y = {constants[1]}\n%r = arith.{name} %x, %y : tensor<36xi8>"
        module = parse(function("", body, "tensor<36xi8>"))
        (low, high), values = Ranges()(next(ops_named(module, f"arith.{name}")).results[0]), interpret(module)()
        assert low <= values.min() and values.max() <= high
