"""The host's passes one at a time, from the input to streams, and the dialects that they use."""

import numpy as np
import pytest

from pyre_nb.errors import CompileError, ParseError
from pyre_nb.flow import host_pipeline
from pyre_nb.flow.executables import DeduplicateExecutables
from pyre_nb.flow.inlining import Inline
from pyre_nb.flow.legalize import ExpandShorthands, VerifyInputLegality
from pyre_nb.flow.loops import LowerAffine, ParallelLoopsToFor
from pyre_nb.flow.regions import wrap_in_dispatch
from pyre_nb.flow.streams import FormStreams, HoistUnstreamableOps, InsertConstantClones
from pyre_nb.flow.tensor_ops import ConvertTensorOps
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.dialects.flow import ExportOp
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import ops_named, ops_of, run_passes
from pyre_nb.options.flags import Options

INPUT, FLOW, STREAM = (
    phase(Options()) for phase in (host_pipeline.input_conversion, host_pipeline.flow, host_pipeline.stream)
)

FLOW_TENSOR_OPS = """
util.func public @main(%a: tensor<?x4xf32>, %n: index, %x: f32)
    -> (tensor<?x2x2xf32>, tensor<?x4xi32>, tensor<?x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %k = flow.tensor.constant dense<1.5> : tensor<1x4xf32>
  %d = flow.tensor.dynamic_constant dense<2.5> : tensor<1x4xf32> -> tensor<?x4xf32>
  %t = flow.tensor.tie_shape %a : tensor<?x4xf32>{%n}
  %l = flow.tensor.load %t[%c0, %c1] : tensor<?x4xf32>{%n}
  %s = flow.tensor.store %x, %t[%c0, %c1] : tensor<?x4xf32>{%n}
  %e = flow.tensor.empty : tensor<?x4xf32>{%n}
  %scratch = flow.tensor.alloca : tensor<?x4xf32>{%n}
  %sp = flow.tensor.splat %l : tensor<?x4xf32>{%n}
  %cl = flow.tensor.clone %sp : tensor<?x4xf32>{%n}
  %sl = flow.tensor.slice %s[%c0, %c0 for %c1, %c4] : tensor<?x4xf32>{%n} -> tensor<1x4xf32>
  %u = flow.tensor.update %sl, %cl[%c1, %c0] : tensor<1x4xf32> -> %cl as tensor<?x4xf32>{%n}
  %v = flow.tensor.update %d, %u[%c0, %c0] : tensor<?x4xf32>{%c1} -> %u as tensor<?x4xf32>{%n}
  %w = flow.tensor.update %k, %s[%c1, %c0] : tensor<1x4xf32> -> %s as tensor<?x4xf32>{%n}
  flow.tensor.trace "key" = [%t : tensor<?x4xf32>{%n}, %k : tensor<1x4xf32>]
  %r = flow.tensor.reshape %v : tensor<?x4xf32>{%n} -> tensor<?x2x2xf32>{%n}
  %b = flow.tensor.bitcast %w : tensor<?x4xf32>{%n} -> tensor<?x4xi32>{%n}
  util.return %r, %b, %u : tensor<?x2x2xf32>, tensor<?x4xi32>, tensor<?x4xf32>
}"""


def test_flow_tensor_ops_print_as_they_were_written():
    text = str(parse(FLOW_TENSOR_OPS))
    assert [line for line in FLOW_TENSOR_OPS.splitlines() if "flow." in line and line.strip() not in text] == []


def test_every_pass_leaves_a_program_that_prints_parses_and_runs(same_results):
    source, arguments = FLOW_TENSOR_OPS, (np.arange(12, dtype=np.float32).reshape(3, 4), 3, np.float32("nan"))
    for step in INPUT + FLOW + STREAM:
        source = same_results(source, step, *arguments)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flow.tensor.reshape %a : tensor<4xf32> -> tensor<5xf32>", "differ in size"),
        ("flow.tensor.reshape %a : tensor<4xf32> -> tensor<4xi32>", "keep the element type"),
        ("flow.tensor.empty : tensor<?x?xf32>{%n}", "must come with 2 sizes"),
        ("flow.tensor.load %a[%n, %n] : tensor<4xf32>", "takes 1 subscripts"),
        ("flow.tensor.dynamic_constant dense<1> : tensor<2xi32> -> tensor<?x?xi32>", "is not a"),
        ("flow.dispatch @no::@such(%a) : (tensor<4xf32>) -> tensor<4xf32>", "not an exported function"),
        ("flow.dispatch @no::@such(%a) : (tensor<4xf32>) -> %n", "tied to an argument"),
        ("flow.dispatch.region -> (tensor<2xf32>) { flow.return %a : tensor<4xf32> }", "flow.return"),
        ("scf.forall (%i, %j) in (4) shared_outs(%o = %a) -> (tensor<4xf32>) {}", "three bounds"),
    ],
)
def test_bad_ops_are_refused_with_their_line(line, message):
    with pytest.raises(ParseError, match=f":2:\\d+: error: .*{message}"):
        parse(f"func.func @main(%a: tensor<4xf32>, %n: index) {{\n%r = {line}\nreturn }}")


@pytest.mark.parametrize(
    ("type", "message"), [("tensor<*xf32>", "has no rank"), ("tensor<2xi7>", "i7 is not supported")]
)
def test_unsupported_types_are_illegal(type, message):
    with pytest.raises(CompileError, match=f":1:1: error: .*{message}"):
        VerifyInputLegality()(parse(f"func.func @main(%a: {type}) {{ return }}"))


def test_hidden_constants_do_not_fold_and_checks_compare_two_tensors(filecheck):
    source = """
    func.func @main() {
      %x = util.unfoldable_constant dense<1.0> : tensor<2xf32>
      check.expect_almost_eq_const(%x, dense<1.25> : tensor<2xf32>, atol 0.5) : tensor<2xf32>
      return
    }"""
    module = ExpandShorthands()(parse(source))
    filecheck(
        module, "CHECK: arith.constant\nCHECK: util.optimization_barrier\nCHECK: check.expect_almost_eq({{.*}}atol"
    )
    interpret(run_passes(module, FLOW + STREAM))()


@pytest.mark.parametrize(("level", "kept"), [("O0", True), ("O1", False)])
def test_assertions_are_stripped_from_level_one(level, kept):
    module = parse('func.func @main(%p: i1) { cf.assert %p, "mine"\nreturn }')
    assert ("mine" in str(run_passes(module, host_pipeline.input_conversion(Options(opt_level=level))))) == kept


def test_inlining_does_not_explode(monkeypatch):
    monkeypatch.setattr("pyre_nb.flow.inlining.MAX_COPIED_OPS", 100)
    twice = """func.func private @f{0}(%x: i32) -> i32 {{
      %y = call @f{1}(%x) : (i32) -> i32
      %z = call @f{1}(%y) : (i32) -> i32
      return %z : i32 }}"""
    source = "\n".join(twice.format(i, i + 1) for i in range(30)).replace("private @f0(", "@main(")
    module = Inline()(
        parse(source + "func.func private @f30(%x: i32) -> i32 { %y = arith.muli %x, %x : i32\nreturn %y : i32 }")
    )
    assert "func.call" in str(module)


def test_a_call_in_a_linalg_body_is_inlined_or_refused(same_results):
    source = """
    func.func private @square(%x: f32) -> f32 { %y = arith.mulf %x, %x : f32
      return %y : f32 }
    func.func @main(%a: tensor<3xf32>) -> tensor<3xf32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%a : tensor<3xf32>) {
      ^bb0(%x: f32):
        %y = func.call @square(%x) : (f32) -> f32
        linalg.yield %y : f32
      } -> tensor<3xf32>
      return %r : tensor<3xf32>
    }"""
    same_results(source, INPUT + FLOW + STREAM, np.float32([1, -2, 3]))
    with pytest.raises(CompileError, match=r":8:\d+: error: .*func.call"):
        run_passes(parse(source), FLOW)


@pytest.mark.parametrize(("i", "n"), [(-7, 3), (0, 0), (7, 10), (5, -5)])
def test_affine_ops(same_results, i, n):
    source = """
    func.func @main(%i: index, %n: index) -> (index, index, index) {
      %a = affine.apply affine_map<(i)[n] -> (i mod 3 + n ceildiv 4 * 10 + i floordiv 2 * 100)>(%i)[%n]
      %b = affine.max affine_map<(i)[n] -> (i - n, 2)>(%i)[%n]
      %c = affine.if affine_set<(i)[n] : (i - n >= 0, i mod 5 == 0)>(%i)[%n] -> index {
        affine.yield %a : index
      } else {
        affine.yield %b : index
      }
      %d = affine.for %k = 1 to 8 step 3 iter_args(%sum = %c) -> (index) {
        %next = arith.addi %sum, %k : index
        affine.yield %next : index
      }
      return %a, %b, %d : index, index, index
    }"""
    assert "affine" not in str(same_results(source, LowerAffine(), i, n))


@pytest.mark.parametrize("n", [0, 3])
def test_parallel_loops(same_results, n):
    source = """
    func.func @main(%a: tensor<?x4xf32>, %n: index) -> (tensor<?x4xf32>, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.forall (%i, %j) in (%n, 2) shared_outs(%out = %a) -> (tensor<?x4xf32>) {
        %part = tensor.extract_slice %out[%i, %j] [1, 2] [1, 2] : tensor<?x4xf32> to tensor<2xf32>
        %new = math.exp %part : tensor<2xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %new into %out[%i, %j] [1, 2] [1, 2] : tensor<2xf32> into tensor<?x4xf32>
        }
      }
      %sum = scf.parallel (%k) = (%c0) to (%n) step (%c1) init (%c1) -> index {
        scf.reduce(%k : index) {
        ^bb0(%x: index, %y: index):
          %z = arith.addi %x, %y : index
          scf.reduce.return %z : index
        }
      }
      return %r, %sum : tensor<?x4xf32>, index
    }"""
    a = np.linspace(-1, 1, 4 * n, dtype=np.float32).reshape(n, 4)
    assert "parallel" not in str(same_results(source, ParallelLoopsToFor(), a, n))
    same_results(source, INPUT + FLOW + STREAM, a, n)


def test_wrapping_moves_a_user_between_the_ops_behind_the_region(same_results, filecheck):
    source = """
    func.func @main(%x: tensor<2xf32>, %i: index) -> (tensor<2xf32>, f32) {
      %a = linalg.exp ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
      %peek = tensor.extract %a[%i] : tensor<2xf32>
      %b = linalg.exp ins(%a : tensor<2xf32>) outs(%x : tensor<2xf32>) -> tensor<2xf32>
      return %b, %peek : tensor<2xf32>, f32
    }"""
    module = same_results(
        source, lambda m: wrap_in_dispatch(list(ops_named(m, "linalg.elementwise"))), np.float32([0, 1]), 1
    )
    filecheck(module, "CHECK: flow.dispatch.region\nCHECK: flow.return\nCHECK: tensor.extract")


@pytest.mark.parametrize(
    ("box", "type", "contiguous"),
    [
        ("[1, 0, 0] [2, 3, 4] [1, 1, 1]", "2x3x4", True),
        ("[%i, 1, 0] [1, 2, 4] [5, 1, 1]", "2x4", True),
        ("[1, %i, 1] [1, 1, %i] [1, 1, 1]", "?", True),
        ("[2, 2, 3] [1, 1, 1] [1, 1, 1]", "", True),
        ("[0, 0, 0] [2, 3, 4] [2, 1, 1]", "2x3x4", False),
        ("[0, 0, 0] [2, 1, 4] [1, 1, 1]", "2x4", False),
        ("[0, 0, 0] [1, 2, %i] [1, 1, 1]", "2x?", False),
    ],
)
def test_only_contiguous_slices_become_flow_ops(same_results, box, type, contiguous):
    part, whole = f"tensor<{type}{'x' * bool(type)}i16>", "tensor<3x3x4xi16>"
    source = f"""
    func.func @main(%a: {whole}, %b: {whole}, %i: index) -> {whole} {{
      %part = tensor.extract_slice %a{box} : {whole} to {part}
      %r = tensor.insert_slice %part into %b{box} : {part} into {whole}
      return %r : {whole}
    }}"""
    a = np.arange(36, dtype=np.int16).reshape(3, 3, 4)
    assert ("_slice" not in str(same_results(source, ConvertTensorOps(), a, -a, 2))) == contiguous
    assert ("stream.cmd.dispatch" not in str(same_results(source, FLOW + STREAM, a, -a, 2))) == contiguous


def scaled_twice(first, second):
    steps = [
        f"%c{i} = arith.constant dense<{factor}> : tensor<2xf32>\n%x{i + 1} = arith.mulf %x{i}, %c{i} : tensor<2xf32>"
        for i, factor in enumerate((first, second))
    ]
    body = "\n".join([*steps, "return %x2 : tensor<2xf32>"])
    return f"func.func @main(%x0: tensor<2xf32>) -> tensor<2xf32> {{\n{body} }}"


@pytest.mark.parametrize(
    ("first", "second", "kernels"),
    [("2.0", "2.0", 1), ("2.0", "3.0", 2), ("0.0", "-0.0", 2), ("[1.0, 2.0]", "[3.0, 4.0]", 1)],
)
def test_kernels_merge_only_if_their_code_is_equal(same_results, first, second, kernels):
    same_results(source := scaled_twice(first, second), INPUT + FLOW, np.float32([1, -2]))
    exports = list(ops_of(DeduplicateExecutables()(run_passes(parse(source), INPUT + FLOW)), ExportOp))
    assert len(exports) == kernels and exports[0].sym_name.data == "main_dispatch_0_elementwise_2_f32"
    assert [name.split(":")[1] for export in exports for name in export.sources] == ["3", "5"]


def test_equal_dynamic_sizes_are_passed_once(filecheck):
    source = """
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = math.exp %x : tensor<?xf32>
      %z = arith.addf %x, %y : tensor<?xf32>
      return %z : tensor<?xf32>
    }"""
    checks = """
    CHECK: %[[N:.*]] = tensor.dim
    CHECK-NOT: tensor.dim
    CHECK: flow.dispatch @main_dispatch_1::@main_dispatch_1_elementwise_D_f32(%x, %{{[a-z0-9_]+}}, %[[N]]) :
    """
    filecheck(run_passes(parse(source), INPUT + FLOW), checks)


def test_a_read_back_ends_a_stream_and_a_guard_does_not(same_results, filecheck):
    source = """
    func.func @main(%x: i32, %y: i32, %p: i1) -> (tensor<i32>, tensor<i32>) {
      %a = flow.tensor.splat %x : tensor<i32>
      cf.assert %p, "y is zero" {pyre.guard}
      %quotient = arith.divsi %x, %y : i32
      %b = flow.tensor.splat %quotient : tensor<i32>
      %back = flow.tensor.load %b : tensor<i32>
      %c = flow.tensor.splat %back : tensor<i32>
      return %a, %c : tensor<i32>, tensor<i32>
    }"""
    module = same_results(source, [HoistUnstreamableOps(), FormStreams()], np.int32(7), np.int32(2), True)
    order = ["cf.assert", "arith.divsi", "flow.ex.stream", "flow.tensor.load", "flow.ex.stream"]
    filecheck(module, "\n".join(f"CHECK: {name}" for name in order))
    assert str(module).count("flow.ex.stream") == 2


def test_only_constants_are_cloned(same_results):
    source = """
    func.func @main(%x: tensor<2xi8>) -> (tensor<1x2xi8>, tensor<2xi8>) {
      %c = arith.constant dense<[1, 2]> : tensor<2xi8>
      %view = flow.tensor.reshape %c : tensor<2xi8> -> tensor<1x2xi8>
      return %view, %x : tensor<1x2xi8>, tensor<2xi8>
    }"""
    text = str(same_results(source, [InsertConstantClones()] * 2, np.int8([3, 4])))
    assert text.count("flow.tensor.clone") == text.count("flow.tensor.clone %view") == 1
