"""The five type conversions: as passes, as flags, beside iree-opt's, and in the precision report."""

import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.input.types.passes import CONVERSIONS, DemoteF32ToF16, DemoteF64ToF32, DemoteI64ToI32, SignatureWarning
from pyre_nb.interpreter.values import constant
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import all_ops, ops_named

pytestmark = pytest.mark.filterwarnings("ignore::pyre_nb.input.types.passes.SignatureWarning")
each_pass = pytest.mark.parametrize("step", [cls() for cls in CONVERSIONS], ids=lambda step: step.name[22:])
DTYPES = {"i32": np.int32, "i64": np.int64, "bf16": ml_dtypes.bfloat16} | {f"f{n}": f"float{n}" for n in (16, 32, 64)}

# In these programs T stands for the type that is converted, ADD and MUL for its ops, and 2.0 for its constants.
LAYER = """
util.global private mutable @calls = 2.0 : T
func.func private @twice(%x: T) -> T {
  %two = arith.constant 2.0 : T
  %y = MUL %x, %two : T
  return %y : T
}
func.func @main(%a: tensor<?x3xT>, %c: tensor<?x2xT>) -> (tensor<?x2xT>, T) {
  %w = arith.constant dense<[[1.0, -2.0], [3.0, 0.0], [-1.0, 2.0]]> : tensor<3x2xT>
  %p = linalg.matmul ins(%a, %w : tensor<?x3xT>, tensor<3x2xT>) outs(%c : tensor<?x2xT>) -> tensor<?x2xT>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %a, %c0 : tensor<?x3xT>
  %start = util.global.load @calls : T
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %start) -> T {
    %e = tensor.extract %p[%i, %c1] : tensor<?x2xT>
    %next = ADD %s, %e : T
    scf.yield %next : T
  }
  %few = arith.cmpi slt, %n, %c1 : index
  cf.cond_br %few, ^end(%sum : T), ^more
^more:
  %doubled = func.call @twice(%sum) : (T) -> T
  cf.br ^end(%doubled : T)
^end(%last: T):
  util.global.store %last, @calls : T
  return %p, %last : tensor<?x2xT>, T
}"""
CONVOLUTION = """
func.func @main(%x: tensor<1x5x2xT>, %w: tensor<2x2x3xT>) -> tensor<1x3x3xT> {
  %zero = arith.constant 0.0 : T
  %padded = tensor.pad %x low[0, 1, 0] high[0, 0, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %zero : T
  } : tensor<1x5x2xT> to tensor<1x6x2xT>
  %empty = tensor.empty() : tensor<1x3x3xT>
  %start = linalg.fill ins(%zero : T) outs(%empty : tensor<1x3x3xT>) -> tensor<1x3x3xT>
  %y = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
      ins(%padded, %w : tensor<1x6x2xT>, tensor<2x2x3xT>) outs(%start : tensor<1x3x3xT>) -> tensor<1x3x3xT>
  return %y : tensor<1x3x3xT>
}"""
CONTAINERS = """
util.global private @table = dense<[1.0, 2.0]> : tensor<2xT>
func.func @main(%v: vector<4xT>, %z: tensor<2xcomplex<T>>, %address: !util.ptr<tensor<2xT>>)
    -> (vector<4xT>, !util.ptr<tensor<2xT>>) {
  %ones = arith.constant dense<1.0> : vector<4xT>
  %sum = ADD %v, %ones : vector<4xT>
  return %sum, %address : vector<4xT>, !util.ptr<tensor<2xT>>
}"""
FLOAT_CASTS = """
func.func @main(%x: tensor<3xf16>, %n: i32) -> (tensor<3xf16>, i32) {
  %single = arith.extf %x : tensor<3xf16> to tensor<3xf32>
  %double = arith.extf %single : tensor<3xf32> to tensor<3xf64>
  %root = math.sqrt %double : tensor<3xf64>
  %back = arith.truncf %root : tensor<3xf64> to tensor<3xf32>
  %half = arith.truncf %back : tensor<3xf32> to tensor<3xf16>
  %long = arith.extsi %n : i32 to i64
  %real = arith.sitofp %long : i64 to bf16
  %whole = arith.fptosi %real : bf16 to i64
  %short = arith.trunci %whole : i64 to i32
  return %half, %short : tensor<3xf16>, i32
}"""


def spelled(template, type):
    text = re.sub(r"(?<![A-Z])T\b", str(type), template)
    if str(type).startswith("i"):
        return re.sub(r"(\d)\.0\b", r"\1", text).replace("ADD", "arith.addi").replace("MUL", "arith.muli")
    return text.replace("ADD", "arith.addf").replace("MUL", "arith.mulf")


def small_integers(type, *shapes):
    """Numbers on which every type's arithmetic is exact."""
    return [np.random.default_rng(0).integers(-3, 4, shape).astype(DTYPES[str(type)]) for shape in shapes]


def types_in(module):
    return [
        (op.name, op.result_types, op.properties.get("function_type"), op.properties.get("type"))
        for op in all_ops(module)
    ], [block.arg_types for op in all_ops(module) for region in op.regions for block in region.blocks]


def converted(step, text):
    return pyre.parse(str(pyre.opt(text, step.name)))


@each_pass
def test_every_place_gets_the_new_type(step, filecheck):
    checks = """
    CHECK: util.global private mutable @calls = {{2.*}} : T
    CHECK: func.func private @twice(%x: T) -> T
    CHECK: func.func @main(%a: tensor<?x3xT>, %c: tensor<?x2xT>) -> (tensor<?x2xT>, T)
    CHECK: arith.constant dense<{{.*}}> : tensor<3x2xT>
    CHECK: tensor.dim %a, %c0 : tensor<?x3xT>
    CHECK: iter_args(%s = %start) -> (T)
    CHECK: (%last: T):"""
    module = converted(step, spelled(LAYER, step.converter.source))
    filecheck(module, spelled(checks, step.converter.target))
    assert not re.search(rf"(?<!b){step.converter.source}", str(module))


@each_pass
def test_results_are_kept_where_both_types_are_exact(step):
    old, new = step.converter.source, step.converter.target
    for template, shapes in [
        (LAYER, [(5, 3), (5, 2)]),
        (LAYER, [(0, 3), (0, 2)]),
        (CONVOLUTION, [(1, 5, 2), (2, 2, 3)]),
    ]:
        source = spelled(template, old)
        expected = pyre.interpret(source)(*small_integers(old, *shapes))
        actual = pyre.interpret(converted(step, source))(*small_integers(new, *shapes))
        for before, after in zip(expected, actual, strict=True):
            assert after.dtype == DTYPES[str(new)] and (after.astype(float) == before.astype(float)).all()


@each_pass
def test_the_flag_changes_the_compiled_program(step):
    source, shapes = spelled(LAYER, step.converter.source), [(5, 3), (5, 2)]
    expected = pyre.interpret(source)(*small_integers(step.converter.source, *shapes))
    for verb in (pyre.compile, pyre.interpret):
        with pytest.warns(SignatureWarning):
            program = verb(source, step.flag)
        for before, after in zip(expected, program(*small_integers(step.converter.target, *shapes)), strict=True):
            assert after.dtype == DTYPES[str(step.converter.target)] and (after == before.astype(after.dtype)).all()


@each_pass
def test_a_program_without_the_type_is_left_alone(step):
    source = spelled(CONVOLUTION, "i16")
    with warnings.catch_warnings(action="error"):
        assert str(converted(step, source)) == str(pyre.parse(source))


@each_pass
def test_casts_stay_valid(step):
    x = np.float16([4, 9, np.inf])
    root, n = pyre.interpret(converted(step, FLOAT_CASTS))(step.converter.array(x), -7)
    assert root.tolist() == [2, 3, np.inf] and n == -7


@each_pass
@pytest.mark.parametrize("template", [LAYER, CONVOLUTION, CONTAINERS, FLOAT_CASTS], ids=range(4))
def test_the_types_are_those_that_iree_opt_gives(step, template):
    tool = shutil.which("iree-opt", path=Path(sys.executable).parent) or pytest.skip("iree-opt is not installed")
    source = spelled(template, step.converter.source)
    theirs = subprocess.run([tool, f"--{step.name}"], input=source, capture_output=True, text=True, check=True)
    assert types_in(converted(step, source)) == types_in(pyre.parse(theirs.stdout))


@pytest.mark.parametrize(
    "step, old, new",
    [
        (DemoteF64ToF32(), "memref<?xf64>", "memref<?xf32>"),
        (DemoteF64ToF32(), "tensor<*xf64>", "tensor<*xf32>"),
        (DemoteF64ToF32(), "tuple<f64, i64>", "tuple<f32, i64>"),
        (DemoteF64ToF32(), "!util.list<f64>", "!util.list<f32>"),
        (DemoteF64ToF32(), "vector<[4]xf64>", "vector<[4]xf32>"),
        (DemoteI64ToI32(), "tuple<si64, ui64, index>", "tuple<si32, ui32, index>"),
    ],
)
def test_containers(step, old, new):
    module = step(parse(f"func.func @f(%x: {old}) -> {old} {{ return %x : {old} }}"))
    assert f"(%x: {new}) -> {new}" in str(parse(str(module)))


@pytest.mark.parametrize(
    "step, cast, mended",
    [
        (DemoteI64ToI32(), "trunci %x : i64 to i16", ["trunci %x : i32 to i16"]),
        (DemoteI64ToI32(), "trunci %x : i64 to i48", ["extsi %x : i32 to i48"]),
        (DemoteI64ToI32(), "extsi %x : i48 to i64", ["trunci %x : i48 to i32"]),
        (DemoteI64ToI32(), "extui %x : i32 to i64", []),
        (DemoteF32ToF16(), "extf %x : bf16 to f32", ["extf %x : bf16 to f32", "truncf %0 : f32 to f16"]),
        (DemoteF32ToF16(), "truncf %x : f32 to bf16", ["extf %x : f16 to f32", "truncf %0 : f32 to bf16"]),
    ],
)
def test_casts_that_iree_leaves_invalid(step, cast, mended):
    *_, old, _, new = cast.split()
    module = converted(step, f"func.func @f(%x: {old}) -> {new} {{\n %y = arith.{cast}\n return %y : {new} }}")
    assert re.findall(r"arith\.(.*)", str(module)) == mended


@pytest.mark.parametrize(
    "step, literal, expected, warning",
    [
        (DemoteF64ToF32(), "0.1 : f64", np.float32(0.1), None),
        (DemoteF64ToF32(), "dense<0xFFF0000000000000> : tensor<1xf64>", -np.inf, None),
        (DemoteF64ToF32(), "1.0e300 : f64", np.finfo(np.float32).max, "does not fit in f32"),
        (DemoteF32ToF16(), "1.0e-12 : f32", 0, "becomes 0.0"),
        (DemoteI64ToI32(), "9223372036854775807 : i64", 2**31 - 1, "does not fit in 32 bits"),
        (DemoteI64ToI32(), "4294967297 : i64", 1, "becomes 1"),
    ],
)
def test_constants(step, literal, expected, warning):
    with warnings.catch_warnings(record=True, action="always") as caught:
        (op,) = ops_named(converted(step, f"%c = arith.constant {literal}"), "arith.constant")
    assert constant(op.value) == expected
    assert [warning in str(each.message) for each in caught] == [True] * bool(warning)


def test_resources_complex_constants_switch_cases_and_metadata(filecheck):
    source = """
    util.global private @g {scale = 2.0 : f64} = dense_resource<w> : tensor<2xf64>
    func.func private @f(%n: i64, %x: f64) -> f64 {
      %z = arith.constant dense<(1.0, 2.0)> : tensor<complex<f64>>
      %y = arith.addf %x, %x fastmath<nnan> : f64
      cf.switch %n : i64, [default: ^end, -7: ^end]
    ^end:
      return %y : f64
    }
    {-# dialect_resources: {builtin: {w: "0x08000000000000000000F03F00000000000000C0"}} #-}"""
    checks = """
    CHECK: {scale = 2.000000e+00 : f64} = dense<[1.0, -2.0]> : tensor<2xf32>
    CHECK: tensor<complex<f32>>
    CHECK: fastmath<nnan> : f32
    CHECK: cf.switch %n : i32
    CHECK: -7:"""
    filecheck(converted(DemoteI64ToI32(), converted(DemoteF64ToF32(), source)), checks)


def test_a_parameter_keeps_its_stored_type(filecheck):
    source = """
    util.global private @w = #flow.parameter.named<"w"> : tensor<4xf64>
    func.func @main() -> tensor<4xf64> {
      %w = util.global.load @w : tensor<4xf64>
      return %w : tensor<4xf64>
    }"""
    checks = 'CHECK: <"w"> : tensor<4xf64>\nCHECK: arith.truncf %w : tensor<4xf64> to tensor<4xf32>'
    filecheck(converted(DemoteF64ToF32(), source), checks)


@pytest.mark.parametrize(
    "body, message",
    [
        ("func.func private @outside(f64)", "external functions"),
        ("module @inner { func.func private @outside() -> f64 }", "external functions"),
        ("func.func @g(%x: f64) { %y = arith.bitcast %x : f64 to i64\n return }", "demote-f64-to-f32 would change"),
    ],
)
def test_a_refused_module_is_not_touched(body, message):
    module = pyre.parse(f"func.func @f(%x: f64) {{ return }}\n{body}")
    before = str(module)
    with pytest.raises(pyre.CompileError, match=message):
        DemoteF64ToF32()(module)
    assert str(module) == before


def test_one_warning_lists_the_public_signatures():
    source = """func.func private @outside(f32)
    func.func private @hidden(%x: f64) { return }
    func.func @shown(%x: f64) { return }
    module @inner { func.func @nested(%x: tensor<2xf64>) { return } }"""
    with pytest.warns(pyre.PyreWarning) as caught:
        converted(DemoteF64ToF32(), source)
    (text,) = (str(each.message) for each in caught)
    assert re.findall(r"@\w+\(.*?\)", text) == [
        "@shown(f64)",
        "@shown(f32)",
        "@nested(tensor<2xf64>)",
        "@nested(tensor<2xf32>)",
    ]


def test_a_shift_past_the_new_width_warns():
    source = "func.func private @f(%x: i64) { %n = arith.constant 40 : i64\n %y = arith.shli %x, %n : i64\n return }"
    with pytest.warns(pyre.PyreWarning, match="a shift by 40"):
        converted(DemoteI64ToI32(), source)


@pytest.mark.parametrize(
    "type, flags, expected",
    [
        ("f64", "demote-f32-to-f16 demote-f64-to-f32", np.float16(0.1)),
        ("f32", "promote-f16-to-f32 demote-f32-to-f16", np.float32(np.float16(0.1))),
        ("bf16", "promote-bf16-to-f32 demote-f32-to-f16", np.float32(ml_dtypes.bfloat16(0.1))),
        ("f64", "", np.float64(0.1)),
    ],
)
def test_the_order_is_fixed(type, flags, expected):
    source = f"func.func @main() -> {type} {{ %c = arith.constant 0.1 : {type}\n return %c : {type} }}"
    actual = pyre.compile(source, [f"--iree-input-{flag}" for flag in flags.split()])()
    assert actual == expected and actual.dtype == expected.dtype


def test_guards_are_made_for_the_new_type():
    source = "func.func @main(%x: i64) -> i64 { %d = arith.constant 4294967296 : i64\n"
    source += "%y = arith.divsi %x, %d : i64\n return %y : i64 }"
    with pytest.warns(pyre.PyreWarning), pytest.raises(pyre.ExecutionError, match="zero"):
        pyre.compile(source, demote_i64_to_i32=True)(5)


@each_pass
def test_the_report_finds_nothing_where_nothing_is_lost(step):
    inputs = small_integers(step.converter.source, (5, 3), (5, 2))
    report = pyre.precision_report(spelled(LAYER, step.converter.source), inputs, step.flag)
    assert report.error == 0 and report.origin is None and not report.overflows
    assert {"argument 0", "linalg.matmul", "scf.for", "func.call"} <= {row.op for row in report.rows}


@pytest.mark.parametrize("step, large", [(DemoteF32ToF16(), 3e4), (DemoteI64ToI32(), 2**30), (DemoteF64ToF32(), 2e38)])
def test_the_report_names_the_op_that_overflows(step, large):
    a, c = small_integers(step.converter.source, (5, 3), (5, 2))
    a[2, 1] = large
    report = pyre.precision_report(spelled(LAYER, step.converter.source), [a, c], step.flag)
    assert report.overflows[0].op == report.origin.op == "linalg.matmul" and report.origin.position.line == 10
    assert report.origin.overflows == 1 and "1 of 10 overflow" in str(report)


def test_the_report_survives_a_loop_that_no_longer_ends():
    source = """func.func @main(%goal: f32) -> f32 {
      %one = arith.constant 1.0 : f32
      %start = arith.constant 2040.0 : f32
      %end = scf.while (%x = %start) : (f32) -> f32 {
        %more = arith.cmpf olt, %x, %goal : f32
        scf.condition(%more) %x : f32
      } do {
      ^bb0(%x: f32):
        %next = arith.addf %x, %one : f32
        scf.yield %next : f32
      }
      return %end : f32
    }"""
    report = pyre.precision_report(source, [2060.0], demote_f32_to_f16=True)
    assert "a loop was stopped" in report.failure and report.error == np.inf


def test_the_report_needs_a_conversion_and_fitting_inputs():
    with pytest.raises(pyre.OptionError, match="needs a type conversion"):
        pyre.precision_report(FLOAT_CASTS, [])
    with pytest.raises(pyre.ArgumentError):
        pyre.precision_report(FLOAT_CASTS, [], demote_f64_to_f32=True)
