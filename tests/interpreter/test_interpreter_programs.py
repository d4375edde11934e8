"""Control flow, tensors, buffers, vectors, dispatches and the calling convention."""

import numpy as np
import pytest

from pyre_nb.errors import ArgumentError, CheckError, ExecutionError
from pyre_nb.interpreter.machine import Interpreter
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse

T, B = "tensor<3x4xi64>", "memref<3x4xi64>"
X = np.arange(12).reshape(3, 4)
PRELUDE = (
    "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(5))
    + f"""
  %pad = arith.constant -1 : i64
  %b = memref.alloc() : {B}
  bufferization.materialize_in_destination %t in writable %b : ({T}, {B}) -> ()
  %v = vector.transfer_read %t[%c0, %c0], %pad : {T}, vector<3x4xi64>
  %row = vector.extract %v[1] : vector<4xi64> from vector<3x4xi64>
  %mask = vector.create_mask %c2 : vector<4xi1>
"""
)


def run(body, result, returned="%r"):
    """`body`, with `X` at hand as the tensor %t, the buffer %b and the vector %v."""
    return interpret(f"func.func @main(%t: {T}) -> {result} {{\n{PRELUDE}{body}\nreturn {returned} : {result}\n}}")(X)


def type_of(kind, expected):
    shape = np.shape(expected)
    return f"{kind}<{'x'.join(map(str, shape))}xi64>" if shape else "i64"


V, ROW = "vector<3x4xi64>", "vector<4xi64>"
VECTORS = [
    (f"vector.transpose %v, [1, 0] : {V} to vector<4x3xi64>", X.T),
    (f"vector.shape_cast %v : {V} to vector<12xi64>", X.ravel()),
    (f"vector.broadcast %row : {ROW} to vector<2x4xi64>", X[[1, 1]]),
    (f"vector.extract %v[2, %c1] : i64 from {V}", 9),
    (f"vector.insert %row, %v[0] : {ROW} into {V}", X[[1, 1, 2]]),
    (f"vector.shuffle %row, %row [7, 0, 2] : {ROW}, {ROW}", [7, 4, 6]),
    (f"vector.extract_strided_slice %v {{offsets = [1], sizes = [2], strides = [1]}} : {V} to vector<2x4xi64>", X[1:]),
    (f"vector.reduction <mul>, %row, %pad : {ROW} into i64", -840),
    (f"vector.multi_reduction <add>, %v, %row [0] : {V} to {ROW}", X.sum(0) + X[1]),
    (f"vector.multi_reduction <maxui>, %v, %pad [0, 1] : {V} to i64", -1),
    (f"vector.outerproduct %row, %row : {ROW}, {ROW}", np.outer(X[1], X[1])),
    (
        "vector.contract {indexing_maps = [affine_map<(n, k) -> (k, n)>, affine_map<(n, k) -> (k, n)>, "
        f'affine_map<(n, k) -> (n)>], iterator_types = ["parallel", "reduction"]}} %v, %v, %row : {V}, {V} into {ROW}',
        (X * X).sum(0) + X[1],
    ),
    (f"vector.load %b[%c2, %c1] : {B}, vector<3xi64>", [9, 10, 11]),
    (f"vector.maskedload %b[%c2, %c2], %mask, %row : {B}, vector<4xi1>, {ROW} into {ROW}", [10, 11, 6, 7]),
    (f"vector.gather %b[%c1, %c2] [%row], %mask, %row : {B}, {ROW}, vector<4xi1>, {ROW} into {ROW}", [10, 11, 6, 7]),
    (f"vector.transfer_read %b[%c2, %c3], %pad : {B}, vector<2x2xi64>", [[11, -1], [-1, -1]]),
    (f"vector.transfer_read %b[%c4, %c0], %pad : {B}, vector<1x2xi64>", [[-1, -1]]),
    (f"vector.transfer_read %b[%c1, %c0], %pad, %mask : {B}, {ROW}", [4, 5, -1, -1]),
    (
        "vector.transfer_read %b[%c1, %c1], %pad {in_bounds = [false, true], "
        f"permutation_map = affine_map<(i, j) -> (i, 0)>}} : {B}, vector<3x2xi64>",
        [[5, 5], [9, 9], [-1, -1]],
    ),
]
TENSORS = [
    (f"tensor.extract_slice %t[2, 3] [1, 2] [1, -2] : {T} to tensor<2xi64>", [11, 9]),
    (f"tensor.extract_slice %t[3, 0] [0, 4] [1, 1] : {T} to tensor<0x4xi64>", X[3:]),
    (f"tensor.concat dim(1) %t, %t : ({T}, {T}) -> tensor<3x8xi64>", np.hstack([X, X])),
    (f"tensor.expand_shape %t [[0], [1, 2]] output_shape [3, 2, 2] : {T} into tensor<3x2x2xi64>", X.reshape(3, 2, 2)),
    (f"tensor.insert %pad into %t[%c1, %c1] : {T}", np.where(X == 5, -1, X)),
    (f"flow.tensor.slice %t[%c1, %c2 for %c2, %c1] : {T} -> tensor<2x1xi64>", [[6], [10]]),
    (f"flow.tensor.reshape %t : {T} -> tensor<6x2xi64>", X.reshape(6, 2)),
    (f"flow.tensor.load %t[%c2, %c1] : {T}", 9),
    (f"flow.tensor.store %pad, %t[%c0, %c1] : {T}", np.where(X == 1, -1, X)),
]


@pytest.mark.parametrize(("op", "expected"), VECTORS + TENSORS)
def test_one_op(op, expected):
    kind = "vector" if op.startswith("vector") else "tensor"
    np.testing.assert_array_equal(run(f"%r = {op}", type_of(kind, expected)), expected)


@pytest.mark.parametrize(
    ("op", "place", "values"),
    [
        (f"vector.store %row, %b[%c0, %c0] : {B}, {ROW}", np.s_[0], X[1]),
        (f"vector.maskedstore %b[%c2, %c2], %mask, %row : {B}, vector<4xi1>, {ROW}", np.s_[2, 2:], [4, 5]),
        (
            f"vector.transfer_write %row, %b[%c1, %c3] {{permutation_map = affine_map<(i, j) -> (i)>}} : {ROW}, {B}",
            np.s_[1:, 3],
            [4, 5],
        ),
        (
            f"%s = memref.subview %b[0, 1] [3, 1] [1, 1] : {B} to memref<3xi64, strided<[4], offset: 1>>\n"
            "linalg.fill ins(%pad : i64) outs(%s : memref<3xi64, strided<[4], offset: 1>>)",
            np.s_[:, 1],
            -1,
        ),
        (
            "scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c4) step (%c2, %c2) {\n"
            f"memref.store %pad, %b[%i, %j] : {B}\n scf.reduce }}",
            np.s_[::2, 1::2],
            -1,
        ),
        (f"affine.for %i = 0 to 2 {{ affine.store %pad, %b[%i, %i * 2 + 1] : {B} }}", ([0, 1], [1, 3]), -1),
    ],
)
def test_writes(op, place, values):
    expected = X.copy()
    expected[place] = values
    np.testing.assert_array_equal(run(op, B, "%b"), expected)


@pytest.mark.parametrize(
    ("op", "complaint"),
    [
        (f"%r = tensor.extract %t[%c3, %c0] : {T}", "index 3 is out of range"),
        (f"%r = tensor.extract_slice %t[%c2, 0] [%c2, 4] [1, 1] : {T} to tensor<?x4xi64>", "out of range"),
        (f"%r = tensor.dim %t, %c2 : {T}", "out of range"),
        ("%e = tensor.empty(%c2) : tensor<?xf32>\n%r = tensor.cast %e : tensor<?xf32> to tensor<3xf32>", "shape"),
        ("%n = arith.subi %c0, %c1 : index\n%r = memref.alloc(%n) : memref<?xf32>", "negative"),
        (
            "%n = arith.constant 0x1000000000000000 : index\n%r = memref.alloc(%n) : memref<?xf64>",
            "memref.alloc failed",
        ),
        (f"%r = vector.load %b[%c0, %c1] : {B}, {ROW}", "out of range"),
        (f"vector.maskedstore %b[%c0, %c3], %mask, %row : {B}, vector<4xi1>, {ROW}", "index 4"),
        ("%n = arith.subi %c1, %c1 : index\nscf.for %i = %c0 to %c1 step %n {}", "must be positive"),
        (
            "%e = tensor.empty(%c1) : tensor<?xf32>\n%f = tensor.empty(%c2) : tensor<?xf32>\n"
            "%r = arith.addf %e, %f : tensor<?xf32>",
            "must have shape",
        ),
    ],
)
def test_undefined_behaviour_stops_at_its_line(op, complaint):
    with pytest.raises(ExecutionError, match=complaint) as caught:
        run(op, "i64", "%pad")
    assert caught.value.position.text == op.splitlines()[-1]


def test_while_branches_and_recursion():
    program = interpret("""
    func.func @gcd(%a: i32, %b: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %r:2 = scf.while (%x = %a, %y = %b) : (i32, i32) -> (i32, i32) {
        %more = arith.cmpi ne, %y, %zero : i32
        scf.condition(%more) %x, %y : i32, i32
      } do {
      ^bb0(%x: i32, %y: i32):
        %rest = arith.remsi %x, %y : i32
        scf.yield %y, %rest : i32, i32
      }
      return %r#0 : i32
    }
    func.func @triangle(%n: i32) -> i32 {
      %one = arith.constant 1 : i32
      %last = arith.cmpi eq, %n, %one : i32
      cf.cond_br %last, ^done(%one : i32), ^more
    ^more:
      %less = arith.subi %n, %one : i32
      %rest = func.call @triangle(%less) : (i32) -> i32
      %sum = arith.addi %rest, %n : i32
      cf.br ^done(%sum : i32)
    ^done(%result: i32):
      return %result : i32
    }""")
    assert program["gcd"](84, 36) == 12 and program["triangle"](10) == 55
    with pytest.raises(ExecutionError, match="recursion"):
        program["triangle"](0)
    with pytest.raises(ArgumentError, match="gcd, triangle"):
        program(1)


def test_arguments_are_checked_and_never_written():
    text = f"""func.func @main(%b: {B}, %x: i64) {{
      linalg.fill ins(%x : i64) outs(%b : {B})
      return
    }}"""
    x = X.copy()
    for arguments in [(x,), (x.T, 1), (x.astype(np.float32), 1), (x, 1.5), ("text", 1)]:
        with pytest.raises(ArgumentError, match=r"main\(3x4xi64, i64\)"):
            interpret(text)(*arguments)
    with pytest.raises(ExecutionError, match="read-only"):
        interpret(text)(x, 1)
    assert (x == X).all() and x.flags.writeable
    Interpreter(parse(text)).call("main", x, np.int64(1))
    assert (x == 1).all()


def test_results_are_the_callers_own():
    program = interpret("""
    func.func @main(%x: tensor<2xi8> {pyre.dtype = "uint8"}) -> (tensor<2xi8> {pyre.dtype = "uint8"}, tensor<2xi8>) {
      %c = arith.constant dense<[1, 2]> : tensor<2xi8>
      return %x, %c : tensor<2xi8>, tensor<2xi8>
    }""")
    x = np.uint8([200, 0, 3, 0])[::2]
    same, constant = program(x)
    assert same.tolist() == [200, 3] and not np.shares_memory(same, x)
    constant[:] = 0
    assert program(x)[1].tolist() == [1, 2]


def test_a_loaded_program_outlives_changes_to_its_module():
    module = parse("func.func @main(%x: i32, %y: i32) -> i32 { return %x : i32 }")
    program, block = interpret(module), module.body.block.first_op.body.block
    block.last_op.operands = [block.args[1]]
    assert program(1, 2) == 1 and interpret(module)(1, 2) == 2


def test_a_global_buffer_keeps_state_outside_the_module():
    module = parse("""
    memref.global "private" @state : memref<2xi32> = dense<[1, 2]>
    func.func @main() -> memref<2xi32> {
      %s = memref.get_global @state : memref<2xi32>
      linalg.add ins(%s, %s : memref<2xi32>, memref<2xi32>) outs(%s : memref<2xi32>)
      return %s : memref<2xi32>
    }""")
    program = interpret(module)
    assert [program().tolist(), program().tolist(), interpret(module)().tolist()] == [[2, 4], [4, 8], [2, 4]]


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "passes"),
    [
        ("1.00005", "1.0", "", True),
        ("1.0002", "1.0", "", False),
        ("101.0", "100.0", ", rtol 0.02", True),
        ("1.00005", "1.0", ", atol 1.0e-6", False),
        ("0x7F800000", "0x7F800000", "", True),
        ("1.0", "0x7F800000", ", rtol 0.5", False),
        ("0x7FC00000", "1.0", "", False),
    ],
)
def test_almost_equal(actual, expected, tolerance, passes):
    program = interpret(f"""func.func @main() {{
      %x = util.unfoldable_constant dense<{actual}> : tensor<2xf32>
      check.expect_almost_eq_const(%x, dense<{expected}> : tensor<2xf32>{tolerance}) : tensor<2xf32>
      return
    }}""")
    if passes:
        program()
    else:
        with pytest.raises(CheckError, match="2 of 2 elements differ"):
            program()
