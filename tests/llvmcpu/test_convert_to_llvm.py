"""Vectors, memory, control flow and host ops through `iree-convert-to-llvm`, run natively."""

import re

import numpy as np
import pytest

from pyre_nb.errors import CheckError, CompileError, ExecutionError
from pyre_nb.ir.parser import parse
from pyre_nb.llvmcpu.convert_to_llvm import ConvertToLLVM
from pyre_nb.llvmcpu.serialize import assembly_of, serialize
from pyre_nb.llvmcpu.translate import to_llvm_ir
from pyre_nb.options.target_attribute import AssignTarget

INDICES = "".join(f"%c{i} = arith.constant {i} : index\n" for i in range(5))


def assembly(source, triple, cpu):
    return assembly_of(ConvertToLLVM()(AssignTarget(triple, cpu)(parse(source))))


def column_sums(lanes):
    v = f"vector<{lanes}xf32>"
    return f"""
    func.func @main(%m: memref<?x{lanes}xf32>) -> memref<{lanes}xf32> {{
      {INDICES}
      %zero = arith.constant dense<0.0> : {v}
      %n = memref.dim %m, %c0 : memref<?x{lanes}xf32>
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> {v} {{
        %row = vector.load %m[%i, %c0] : memref<?x{lanes}xf32>, {v}
        %next = arith.addf %sum, %row : {v}
        scf.yield %next : {v}
      }}
      %out = memref.alloc() : memref<{lanes}xf32>
      vector.store %r, %out[%c0] : memref<{lanes}xf32>, {v}
      return %out : memref<{lanes}xf32>
    }}"""


@pytest.mark.parametrize("lanes", [1, 7, 17, 48, 63])
@pytest.mark.parametrize("cpu", ["host", "haswell"])
def test_loops_carry_vectors_of_any_length(native, lanes, cpu):
    main = native(column_sums(lanes), cpu, reparse=True)["main"]
    for rows in (0, 3):
        m = np.arange(rows * lanes, dtype=np.float32).reshape(rows, lanes)
        np.testing.assert_array_equal(main(m), m.sum(0))


@pytest.mark.parametrize(
    ("triple", "cpu", "add", "count"),
    [
        ("x86_64-linux-gnu", "skylake-avx512", "vadd", 3),
        ("x86_64-linux-gnu", "haswell", "vadd", 6),
        ("aarch64-linux-gnu", "cortex-a76", "fadd", 12),
    ],
)
def test_an_odd_vector_stays_in_whole_registers(triple, cpu, add, count):
    text = assembly(column_sums(47), triple, cpu)
    assert text.count(add) == count and "addss" not in text


@pytest.mark.parametrize(
    ("type", "dtype"), [("f32", np.float32), ("i8", np.int8), ("f16", np.float16), ("i1", np.bool_)]
)
def test_masks_and_gathers(native, type, dtype):
    v, m, mask = f"vector<21x{type}>", f"memref<?x{type}>", "vector<21xi1>"
    main = native(
        f"""
    func.func @main(%x: {m}, %fill: {type}, %n: index) -> ({m}, {m}) {{
      {INDICES}
      %c21 = arith.constant 21 : index
      %mask = vector.create_mask %n : {mask}
      %other = vector.broadcast %fill : {type} to {v}
      %step = vector.step : vector<21xindex>
      %even = arith.addi %step, %step : vector<21xindex>
      %loaded = vector.maskedload %x[%c1], %mask, %other : {m}, {mask}, {v} into {v}
      %picked = vector.gather %x[%c1] [%even], %mask, %other : {m}, vector<21xindex>, {mask}, {v} into {v}
      %a = memref.alloc(%c21) : {m}
      %b = memref.alloc(%c21) : {m}
      vector.store %loaded, %a[%c0] : {m}, {v}
      vector.store %other, %b[%c0] : {m}, {v}
      vector.maskedstore %b[%c0], %mask, %picked : {m}, {mask}, {v}
      return %a, %b : {m}, {m}
    }}""",
        reparse=True,
    )["main"]
    x = (np.arange(50) % 3).astype(dtype)
    for n in (-1, 0, 5, 18, 1 << 32):
        loaded, picked = main(x, dtype(1), n)
        np.testing.assert_array_equal(loaded, np.where(np.arange(21) < n, x[1:22], dtype(1)))
        np.testing.assert_array_equal(picked, np.where(np.arange(21) < n, x[1:43:2], dtype(1)))


@pytest.mark.parametrize("cpu", ["host", "haswell"])
@pytest.mark.parametrize("lanes", [1, 4, 64, 143])
def test_masks_of_any_length(native, lanes, cpu):
    source = f"""
    func.func @main(%n: index) -> memref<{lanes}xi1> {{
      {INDICES}
      %mask = vector.create_mask %n : vector<{lanes}xi1>
      %out = memref.alloc() : memref<{lanes}xi1>
      vector.store %mask, %out[%c0] : memref<{lanes}xi1>, vector<{lanes}xi1>
      return %out : memref<{lanes}xi1>
    }}"""
    main = native(source, cpu)["main"]
    for n in [-(1 << 63), *range(lanes + 2)]:
        np.testing.assert_array_equal(main(n), np.arange(lanes) < n)


def test_lanes_move(native):
    main = native(
        f"""
    func.func @main(%x: memref<20xi32>, %i: index) -> (memref<4xi32>, i32, i16) {{
      {INDICES}
      %v = vector.load %x[%c0] : memref<20xi32>, vector<20xi32>
      %few = arith.constant dense<[-1, -2, -3]> : vector<3xi32>
      %e = vector.extract %v[18] : i32 from vector<20xi32>
      %w = vector.insert %e, %v[%i] : i32 into vector<20xi32>
      %u = vector.insert %e, %w[17] : i32 into vector<20xi32>
      %s = vector.shuffle %few, %u [2, 5, 20, 22] : vector<3xi32>, vector<20xi32>
      %d = vector.extract %v[%i] : i32 from vector<20xi32>
      %halves = vector.bitcast %v : vector<20xi32> to vector<40xi16>
      %h = vector.extract %halves[38] : i16 from vector<40xi16>
      %out = memref.alloc() : memref<4xi32>
      vector.store %s, %out[%c0] : memref<4xi32>, vector<4xi32>
      return %out, %d, %h : memref<4xi32>, i32, i16
    }}""",
        reparse=True,
    )["main"]
    assert [result.tolist() for result in main(np.arange(20, dtype=np.int32), 2)] == [[-3, 18, 18, 19], 2, 19]


@pytest.mark.parametrize("reassociate", [False, True])
def test_reductions(native, reassociate):
    kinds = {
        "f32": {"add": np.sum, "mul": np.prod, "maximumf": np.max, "minimumf": np.min, "maxnumf": np.nanmax},
        "i32": {"add": np.sum, "minsi": np.min, "xor": np.bitwise_xor.reduce},
    }
    functions = native(
        "".join(
            f"""
    func.func @{kind}_{type}(%x: memref<19x{type}>, %start: {type}) -> {type} {{
      {INDICES}
      %v = vector.load %x[%c0] : memref<19x{type}>, vector<19x{type}>
      %r = vector.reduction <{kind}>, %v, %start : vector<19x{type}> into {type}
      return %r : {type}
    }}"""
            for type in kinds
            for kind in kinds[type]
        ),
        reassociate=reassociate,
        reparse=True,
    )
    numbers = np.array([1, -2, 1, 2] * 4 + [-4, 1, 8, 2])
    for type, x in [
        ("i32", numbers.astype(np.int32)),
        ("f32", numbers.astype(np.float32)),
        ("f32", np.where(numbers == 8, np.nan, numbers).astype(np.float32)),
    ]:
        for kind, reference in kinds[type].items():
            np.testing.assert_array_equal(functions[f"{kind}_{type}"](x[:19], x[19]), reference(x))


def test_strided_views_cross_calls(native):
    view = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
    main = native(
        f"""
    func.func private @dense(%v: {view}) -> memref<?x?xf32> {{
      {INDICES}
      %m = memref.dim %v, %c0 : {view}
      %n = memref.dim %v, %c1 : {view}
      %out = memref.alloc(%m, %n) : memref<?x?xf32>
      memref.copy %v, %out : {view} to memref<?x?xf32>
      return %out : memref<?x?xf32>
    }}
    func.func @main(%x: memref<?x12xf32>, %i: index, %rows: index) -> memref<?xf32> {{
      %m = arith.addi %i, %rows : index
      %cube = memref.expand_shape %x [[0], [1, 2]] output_shape [%m, 3, 4]
        : memref<?x12xf32> into memref<?x3x4xf32>
      %part = memref.subview %cube[%i, 2, 1] [%rows, 1, 2] [1, 1, 2]
        : memref<?x3x4xf32> to memref<?x2xf32, strided<[12, 2], offset: ?>>
      %any = memref.cast %part : memref<?x2xf32, strided<[12, 2], offset: ?>> to {view}
      %copy = func.call @dense(%any) : ({view}) -> memref<?x?xf32>
      %flat = memref.collapse_shape %copy [[0, 1]] : memref<?x?xf32> into memref<?xf32>
      return %flat : memref<?xf32>
    }}""",
        reparse=True,
    )["main"]
    x = np.arange(48, dtype=np.float32).reshape(4, 12)
    for i in (1, 4):
        np.testing.assert_array_equal(main(x, i, 4 - i), x.reshape(4, 3, 4)[i:, 2, 1::2].ravel())


def test_control_flow(native):
    functions = native(
        """
    func.func @collatz(%n: i64) -> i64 {
      %zero = arith.constant 0 : i64
      %one = arith.constant 1 : i64
      %three = arith.constant 3 : i64
      %r:2 = scf.while (%x = %n, %steps = %zero) : (i64, i64) -> (i64, i64) {
        %more = arith.cmpi ne, %x, %one : i64
        scf.condition(%more) %x, %steps : i64, i64
      } do {
      ^bb0(%x: i64, %steps: i64):
        %bit = arith.andi %x, %one : i64
        %which = arith.index_cast %bit : i64 to index
        %next = scf.index_switch %which -> i64
        case 0 {
          %half = arith.shrui %x, %one : i64
          scf.yield %half : i64
        }
        default {
          %triple = arith.muli %x, %three : i64
          %odd = arith.addi %triple, %one : i64
          scf.yield %odd : i64
        }
        %count = arith.addi %steps, %one : i64
        scf.yield %next, %count : i64, i64
      }
      return %r#1 : i64
    }
    func.func @pick(%key: i32, %a: i32, %b: i32) -> i32 {
      cf.switch %key : i32, [default: ^decide, 5: ^done(%a : i32), -1: ^done(%b : i32)]
    ^done(%r: i32):
      return %r : i32
    ^decide:
      %less = arith.cmpi slt, %a, %b : i32
      cf.cond_br %less, ^done(%key : i32), ^done(%b : i32)
    }""",
        reparse=True,
    )
    assert functions["collatz"](27) == 111
    assert [functions["pick"](*row) for row in [(5, 1, 2), (-1, 1, 2), (9, 1, 2), (9, 3, 2)]] == [1, 2, 9, 2]


def test_endless_recursion_is_an_error(native):
    with pytest.raises(ExecutionError, match="nested too deeply"):
        native("func.func @main() { func.call @main() : () -> () return }")["main"]()


def test_what_a_loop_does_not_change_is_computed_before_it(filecheck):
    source = f"""
    func.func private @f(%x: memref<?xf32>, %n: index) {{
      {INDICES}
      %ones = arith.constant dense<1.0> : vector<4xf32>
      scf.for %i = %c0 to %n step %c4 {{
        %mask = vector.create_mask %n : vector<4xi1>
        vector.maskedstore %x[%c0], %mask, %ones : memref<?xf32>, vector<4xi1>, vector<4xf32>
      }}
      return
    }}"""
    filecheck(ConvertToLLVM()(parse(source)), "CHECK: llvm.intr.smin\nCHECK: llvm.cond_br\nCHECK: masked.store")


def test_parallel_loop_with_bounds_steps_and_scratch(native):
    main = native(
        f"""
    func.func @main(%lo: index, %hi: index, %gain: f32) -> memref<9x4x4xf32> {{
      {INDICES}
      %c9 = arith.constant 9 : index
      %zero = arith.constant dense<0.0> : vector<4xf32>
      %out = memref.alloc() : memref<9x4x4xf32>
      scf.parallel (%i, %j) = (%c0, %c0) to (%c9, %c4) step (%c1, %c1) {{
        vector.store %zero, %out[%i, %j, %c0] : memref<9x4x4xf32>, vector<4xf32>
        scf.reduce
      }}
      %v = vector.broadcast %gain : f32 to vector<4xf32>
      scf.parallel (%i, %j) = (%lo, %c1) to (%hi, %c4) step (%c3, %c2) {{
        %scratch = memref.alloc() : memref<4xf32>
        vector.store %v, %scratch[%c0] : memref<4xf32>, vector<4xf32>
        %row = memref.subview %out[%i, %j, 0] [1, 1, 4] [1, 1, 1]
          : memref<9x4x4xf32> to memref<4xf32, strided<[1], offset: ?>>
        memref.copy %scratch, %row : memref<4xf32> to memref<4xf32, strided<[1], offset: ?>>
        memref.dealloc %scratch : memref<4xf32>
        scf.reduce
      }}
      return %out : memref<9x4x4xf32>
    }}""",
        reparse=True,
    )["main"]
    for lo, hi in [(0, 9), (1, 8), (5, 2)]:
        expected = np.zeros((9, 4, 4))
        expected[lo:hi:3, 1::2] = 2.5
        np.testing.assert_array_equal(main(lo, hi, 2.5), expected)


def test_globals_and_initializers(native):
    functions = native(
        """
    memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
    memref.global "private" @hoisted : memref<2xf32> = uninitialized
    util.global private mutable @flag = true
    util.global private mutable @history : memref<?xf32>
    util.initializer {
      %from = memref.get_global @table : memref<2xf32>
      %to = memref.get_global @hoisted : memref<2xf32>
      memref.copy %from, %to : memref<2xf32> to memref<2xf32>
      util.return
    }
    func.func @read() -> (memref<2xf32>, memref<?xf32>, i1) {
      %hoisted = memref.get_global @hoisted : memref<2xf32>
      %history = util.global.load @history : memref<?xf32>
      %flag = util.global.load @flag : i1
      return %hoisted, %history, %flag : memref<2xf32>, memref<?xf32>, i1
    }
    func.func @write(%x: memref<?xf32>, %flag: i1) {
      %old = util.global.load @history : memref<?xf32>
      memref.dealloc %old : memref<?xf32>
      util.global.store %x, @history : memref<?xf32>
      util.global.store %flag, @flag : i1
      return
    }""",
        reparse=True,
    )
    assert [result.tolist() for result in functions["read"]()] == [[1, 2], [], True]
    for values in ([3.0], [4.0, 5.0, 6.0]):
        functions["write"](values, False)
        assert [result.tolist() for result in functions["read"]()] == [[1, 2], values, False]


def test_checks_report_the_element(native):
    functions = native("""
    func.func @near(%x: memref<?x2xf32>, %y: memref<?x2xf32>) {
      check.expect_almost_eq(%x, %y) : memref<?x2xf32>
      return
    }
    func.func @equal(%x: memref<2xi8>, %y: memref<2xi8>, %truth: i32) {
      check.expect_eq(%x, %y) : memref<2xi8>
      check.expect_true(%truth) : i32
      return
    }""")
    functions["near"]([[np.inf, 1.0]], [[np.inf, 1.00005]])
    for name, arguments, message in [
        ("near", ([[0, 1], [2, 3]], [[0, 1], [2.5, 3]]), r"test.mlir:3:7: .*element 2 is 2, expected 2.5"),
        ("near", ([[0, np.nan]], [[0, 1]]), "element 1 is nan"),
        ("near", ([[0, 1]], [[0, 1], [2, 3]]), "dimension 0 has size 1, expected 2"),
        ("equal", ([1, -2], [1, 2], 1), "element 1 is -2, expected 2"),
        ("equal", ([1, 2], [1, 2], 0), "expected true"),
    ]:
        with pytest.raises(CheckError, match=message):
            functions[name](*arguments)


def test_trace_prints(native, capsys):
    source = 'func.func @main(%x: memref<2xi32>) { flow.tensor.trace "seen" = [%x : memref<2xi32>] return }'
    native(source)["main"]([4, 5])
    assert capsys.readouterr().err == "=== seen ===\n2xi32=[4 5]\n"


def test_any_name_and_message_survive(native):
    functions = native(
        r"""
    func.func @"llvm.trap"() { return }
    func.func @memmove() { return }
    func.func @"a \22b\22 é"(%ok: i1) {
      cf.assert %ok, "100% {wrong} \22x\22\0A"
      return
    }""",
        reparse=True,
    )
    assert functions["llvm.trap"]() is functions["memmove"]() is None
    with pytest.raises(ExecutionError) as raised:
        functions['a "b" é'](False)
    assert raised.value.message == '100% {wrong} "x"\n'


@pytest.mark.parametrize(
    ("triple", "cpu"),
    [("x86_64-linux-gnu", "x86-64"), ("x86_64-linux-gnu", "haswell"), ("aarch64-linux-gnu", "generic")],
)
def test_code_imports_nothing_by_name(triple, cpu):
    ops = [
        "math.floor %x",
        "math.round %x",
        "math.fma %x, %x, %x",
        "arith.remf %x, %x",
        "arith.maxnumf %x, %y",
        "math.exp %x",
        "math.sqrt %x",
        "math.roundeven %x",
        "arith.minimumf %x, %y",
    ]
    source = "".join(
        f"""
    func.func @f{i}{type}(%d: f64, %n: i64) -> f64 {{
      %x = arith.truncf %d : f64 to {type}
      %y = arith.sitofp %n : i64 to {type}
      %r = {op} : {type}
      %s = arith.addf %r, %y : {type}
      %e = arith.extf %s : {type} to f64
      return %e : f64
    }}"""
        for i, op in enumerate(ops)
        for type in ("f16", "bf16", "f32")
    )
    callees = re.findall(r"^\s+(?:callq|bl|jmp|b)\s+(\w\S*)", assembly(source, triple, cpu), re.M)
    assert callees and all(callee.startswith("body.") for callee in callees)


def test_weights_stay_out_of_llvm_and_kernels_do_not_alias():
    module = ConvertToLLVM()(
        parse("""
    memref.global "private" constant @w : memref<2xi32> = dense<[123456, 654321]>
    flow.executable private @e {
      flow.executable.export public @k
      builtin.module {
        func.func @k(%a: memref<2xi32>, %b: memref<2xi32>) { return }
      }
    }
    func.func @main() -> memref<2xi32> {
      %w = memref.get_global @w : memref<2xi32>
      return %w : memref<2xi32>
    }""")
    )
    text = to_llvm_ir(module)
    assert "123456" not in text and text.count("ptr noalias") == 2
    assert serialize(module).constants[0].tolist() == [123456, 654321]
    assert str(ConvertToLLVM()(parse(str(module)))) == str(module)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%t = tensor.empty() : tensor<4xf32>", "'tensor.empty' cannot be converted"),
        ("%v = vector.broadcast %x : f32 to vector<2x2xf32>", "one dimension"),
        ("%m = memref.alloca(%n) : memref<?xf32>", "static size"),
        ("func.call @outside() : () -> ()", "declared but not defined"),
    ],
)
def test_what_cannot_be_converted_is_reported_at_its_line(line, message):
    source = f"func.func private @outside()\nfunc.func @f(%x: f32, %n: index) {{\n{line}\nreturn\n}}"
    with pytest.raises(CompileError, match=f"a.mlir:3:.*{message}"):
        ConvertToLLVM()(parse(source, "a.mlir"))
