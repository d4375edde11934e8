"""Preprocessing pipelines, transform specs, PDL specs and tuning specs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import convolution, layer, layer_case, random, softmax

import pyre_nb as pyre
from pyre_nb.cli.main import main
from pyre_nb.ir.passes import all_ops
from pyre_nb.options.flag import Spec
from pyre_nb.pipeline.specs.passes import ApplyPDLPatterns, TransformInterpreter

LAYER, (INPUTS, EXPECTED) = layer(13, 20, 6), layer_case(13, 20, 6)
ARITHMETIC = """func.func @main(%x: tensor<40xi32>, %y: tensor<40xi32>) -> tensor<40xi32> {
  %z = arith.addi %x, %y : tensor<40xi32>
  return %z : tensor<40xi32>
}"""
X, Y = np.arange(-20, 20, dtype=np.int32), np.arange(40, dtype=np.int32)


def script(steps, sequences="", target="linalg.matmul"):
    """A spec in which `%op` is each op called `target`. OP, VALUE and PARAM stand for the types of handles."""
    text = f"""module attributes {{transform.with_named_sequence}} {{ {sequences}
    transform.named_sequence @__transform_main(%module: OP {{transform.readonly}}) {{
      %op = transform.structured.match ops{{["{target}"]}} in %module : (OP) -> OP
      {steps}
      transform.yield
    }} }}"""
    return re.sub(r"\b(OP|VALUE|PARAM)\b", lambda word: f"!transform.any_{word[0].lower()}", text)


def configuring(sizes, name="lowering_config"):
    config = f"#iree_codegen.lowering_config<tile_sizes = {sizes}>"
    if name == "compilation_info":
        config = f"#iree_codegen.{name}<lowering_config = {config}, translation_info = <pipeline = CPUDefault>>"
    return f'%c = transform.param.constant {config} -> PARAM\n transform.annotate %op "{name}" = %c : OP, PARAM'


def tiling(sizes, more=""):
    count = 1 + np.count_nonzero(sizes)
    results = ", ".join(["OP"] * count)
    return f"%t:{count} = transform.structured.tile_using_for %op tile_sizes {sizes} {more} : (OP) -> ({results})"


def swap(old, new, benefit=1, operands=2, type=""):
    """A pattern that puts the op `new` in the place of `old`."""
    names = [f"%x{i}" for i in range(operands)]
    form = f"({', '.join(names)} : {', '.join(['!pdl.value'] * operands)}) -> (%type : !pdl.type)"
    return f"""pdl.pattern : benefit({benefit}) {{
      %type = pdl.type {type}
      {" ".join(f"{name} = pdl.operand" for name in names)}
      %old = pdl.operation "{old}"{form}
      pdl.rewrite %old {{
        %new = pdl.operation "{new}"{form}
        pdl.replace %old with %new
      }} }}\n"""


def transformed(spec, source=LAYER):
    return pyre.opt(source, TransformInterpreter(Spec("spec.mlir", spec)))


MATCHERS = """
transform.named_sequence @wide(%op: OP {transform.readonly}) -> OP {
  transform.match.operation_name %op ["linalg.matmul", "linalg.fill"] : OP
  %right = transform.get_operand %op[1] : (OP) -> VALUE
  transform.iree.match.cast_compatible_type %right = tensor<6x?xf32> : VALUE
  transform.iree.match.dim_is_multiple_of %right[1], 5 : VALUE
  transform.yield %op : OP
}
transform.named_sequence @mark(%op: OP {transform.readonly}) {
  transform.annotate %op "marked" : OP
  transform.yield
}"""
MARK = '\n transform.annotate %found "marked" : OP'
FINDERS = {
    "%found = transform.structured.match interface{LinalgOp} in %module : (OP) -> OP" + MARK: "fill matmul generic",
    "%found = transform.structured.match filter_result_type = f32 in %module : (OP) -> OP" + MARK: (
        "constant mulf addf addf maximumf"
    ),
    "%found = transform.structured.match attributes {value = 1 : index} in %module : (OP) -> OP" + MARK: "constant",
    "%found = transform.get_producer_of_operand %op[2] : (OP) -> OP" + MARK: "fill",
    "%found = transform.get_parent_op %op <isolated_from_above> : (OP) -> OP" + MARK: "func",
    """%all = transform.structured.match interface{TilingInterface} in %module : (OP) -> OP
    %a, %b, %c = transform.split_handle %all : (OP) -> (OP, OP, OP)
    %found = transform.merge_handles %a, %c : OP"""
    + MARK: "fill generic",
    "transform.foreach %op : OP { ^bb0(%x: OP): transform.include @mark failures(propagate) (%x) : (OP) -> () }": (
        "matmul"
    ),
    "%found = transform.include @wide failures(suppress) (%module) : (OP) -> OP" + MARK: "",
    "%f = transform.get_parent_op %op : (OP) -> OP\n"
    "%g = transform.foreach_match in %f @wide -> @mark : (OP) -> OP": "matmul",
}


@pytest.mark.parametrize("steps", FINDERS, ids=range(len(FINDERS)))
def test_finding_ops(steps):
    spec = script(steps, MATCHERS)
    marked = [op.name.split(".")[1] for op in all_ops(transformed(spec)) if "marked" in op.attributes]
    assert marked == FINDERS[steps].split()
    assert str(pyre.parse(str(pyre.parse(spec)))) == str(pyre.parse(spec))


def test_iree_reads_the_same_specs():
    tool = shutil.which("iree-opt", path=Path(sys.executable).parent) or pytest.skip("iree-opt is not installed")
    first, _, twin = pyre.compile(TWINS).dispatches
    specs = [*(script(steps, MATCHERS) for steps in FINDERS), pyre.tuning_spec({first: [[3, 0]], twin: [[5, 0]]})]
    done = subprocess.run(
        [tool, "--split-input-file"], input="\n// -----\n".join(specs), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "source, sizes, more",
    [(LAYER, [4, 0, 4], ""), (LAYER, [100, 8], "interchange = [1, 0]"), (layer(None, None, None), [5, 0, 2], "")],
    ids=["with a reduction", "interchanged", "dynamic"],
)
def test_tiling(source, sizes, more, filecheck):
    spec = script(tiling(sizes, more) + '\n transform.annotate %t#1 "outer" : OP')
    filecheck(
        transformed(spec, source), "CHECK: scf.for\nCHECK: scf.for\nCHECK: linalg.matmul\nCHECK: }\nCHECK: } {outer}"
    )
    np.testing.assert_allclose(pyre.compile(source, transform_spec=spec)(*INPUTS), EXPECTED, atol=1e-5)


def test_sizes_are_still_guarded_after_tiling():
    program = pyre.compile(layer(None, None, None), transform_spec=script(tiling([0, 0, 2])))
    with pytest.raises(pyre.ExecutionError):
        program(random(3, 4), random(6, 5), random(5))


def test_generalizing_keeps_a_config(same_results):
    spec = script(configuring([[4, 0, 0]]) + "\n %g = transform.structured.generalize %op : (OP) -> OP")
    text = str(same_results(LAYER, TransformInterpreter(Spec("spec", spec)), *INPUTS))
    assert "linalg.matmul" not in text and "tile_sizes = [[4, 0, 0]]" in text


@pytest.mark.parametrize("matmul", [True, False])
def test_a_registered_pass_gets_its_options(matmul):
    name, options = "iree-global-opt-generalize-linalg-named-ops", f'{{"matmul" = {str(matmul).lower()}}}'
    spec = script(f'%m = transform.apply_registered_pass "{name}" with options = {options} to %module : (OP) -> OP')
    assert ("linalg.matmul" in str(transformed(spec))) is not matmul


@pytest.mark.parametrize(
    "target, sizes, source, inputs",
    [
        ("linalg.matmul", [[8, 0, 0], [2, 4, 0], [0, 0, 2]], LAYER, INPUTS),
        ("linalg.matmul", [[8, 0, 0], [2, 4, 0]], layer(None, None, None), INPUTS),
        ("linalg.generic", [[0, 0], [3, 4]], LAYER, INPUTS),
        ("arith.addi", [[10], [2]], ARITHMETIC, (X, Y)),
        ("linalg.conv_2d_nchw_fchw", [[0] * 7, [1, 2, 1, 3, 0, 0, 0]], *convolution(5, 2, 4, 3, 2)[:2]),
    ],
    ids=["matmul", "dynamic", "epilogue", "arithmetic", "convolution"],
)
def test_a_config_survives_and_changes_the_code(target, sizes, source, inputs):
    program = pyre.compile(source, transform_spec=script(configuring(sizes), target=target))
    kernels = "".join(str(dispatch.kernel) for dispatch in program.dispatches)
    assert f"[{sizes[0]}, {[0] * len(sizes[0])}, {[0] * len(sizes[0])}, {sizes[1]}" in kernels
    assert program.assembly != pyre.compile(source).assembly
    np.testing.assert_allclose(program(*inputs), pyre.interpret(source)(*inputs), atol=1e-5)


def test_a_config_does_not_take_away_the_wide_accumulator():
    source, spec = layer(1, 2, 3000).replace("f32", "f16"), script(configuring([[0, 0, 0], [1, 2, 0]]))
    program = pyre.compile(source, transform_spec=spec)
    assert (program(np.ones((1, 3000), np.float16), np.ones((3000, 2), np.float16), [0, 0]) == 3000).all()
    assert program.dispatches[0].tile_sizes[3] == (1, 2, 0)


def test_compilation_info_chooses_the_pipeline():
    program = pyre.compile(LAYER, transform_spec=script(configuring([[0, 0, 0]], "compilation_info")))
    assert "CPUDefault" in str(program.dispatches[-1].kernel) and " x float>" not in program.llvm_ir
    np.testing.assert_allclose(program(*INPUTS), EXPECTED, atol=1e-5)


def test_the_order_is_pipeline_transform_patterns(tmp_path, capsys):
    """The spec prints an addition in a generic: the pipeline has made that, and the pattern has not yet run."""
    (source := tmp_path / "add.mlir").write_text(ARITHMETIC)
    (patterns := tmp_path / "pdl.mlir").write_text(swap("arith.addi", "arith.subi"))
    steps = '%add = transform.structured.match ops{["arith.addi"]} in %op : (OP) -> OP\n transform.print %add : OP'
    (spec := tmp_path / "spec.mlir").write_text(script(steps, target="linalg.generic"))
    flags = [
        f"--iree-preprocessing-pdl-spec-filename={patterns}",
        f"--iree-preprocessing-transform-spec-filename={spec}",
        "--iree-preprocessing-pass-pipeline=builtin.module(func.func(convert-elementwise-to-linalg, cse))",
    ]
    assert main(["run", str(source), "--input=40xi32=5", "--input=40xi32=3", *flags]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("40xi32=2 2") and re.search(r"arith.addi .* : i32", err)


def test_patterns_see_the_source_s_ops_and_the_best_benefit_wins():
    patterns = swap("arith.addi", "arith.subi") + swap("arith.addi", "arith.muli", 2, type=": tensor<40xi32>")
    assert (pyre.compile(ARITHMETIC, pdl_spec=patterns)(X, Y) == X * Y).all()


def test_what_a_pattern_adds_is_guarded():
    with pytest.raises(pyre.ExecutionError, match="zero"):
        pyre.compile(ARITHMETIC, pdl_spec=swap("arith.addi", "arith.divsi"))(X, Y)


def test_a_pattern_builds_a_named_linalg_op():
    source = ARITHMETIC.replace("arith.addi %x, %y :", "linalg.add ins(%x, %y : T, T) outs(%x : T) ->").replace(
        "T", "tensor<40xi32>"
    )
    assert (pyre.compile(source, pdl_spec=swap("linalg.add", "linalg.mul", operands=3))(X, Y) == X * Y).all()


def test_a_pattern_tells_results_apart_and_reads_float_attributes(filecheck):
    source = """func.func @main(%x: i32) -> (i32, i32, f32) {
      %low, %high = arith.mului_extended %x, %x : i32
      %a = math.absi %low : i32
      %b = math.absi %high : i32
      %c = arith.constant 2.0 : f32
      return %a, %b, %c : i32, i32, f32
    }"""
    patterns = """pdl.pattern : benefit(1) {
      %type = pdl.type
      %x = pdl.operand
      %product = pdl.operation "arith.mului_extended"(%x, %x : !pdl.value, !pdl.value)
          -> (%type, %type : !pdl.type, !pdl.type)
      %high = pdl.result 1 of %product
      %old = pdl.operation "math.absi"(%high : !pdl.value) -> (%type : !pdl.type)
      pdl.rewrite %old { pdl.replace %old with (%high : !pdl.value) }
    }
    pdl.pattern : benefit(1) {
      %type = pdl.type : f32
      %value = pdl.attribute : %type
      %old = pdl.operation "arith.constant" {"value" = %value} -> (%type : !pdl.type)
      pdl.rewrite %old {
        %new = pdl.operation "util.unfoldable_constant" {"value" = %value}
        pdl.replace %old with %new
      }
    }"""
    checks = "CHECK: math.absi %low\nCHECK-NEXT: util.unfoldable_constant\nCHECK-NEXT: return %a, %high"
    filecheck(pyre.opt(source, ApplyPDLPatterns(Spec("spec", patterns))), checks)


def test_specs_that_match_nothing_change_nothing():
    steps = [
        TransformInterpreter(Spec("a", script(tiling([2])))),
        ApplyPDLPatterns(Spec("b", swap("arith.muli", "arith.subi"))),
    ]
    assert str(pyre.opt(ARITHMETIC, steps)) == str(pyre.parse(ARITHMETIC))


MALFORMED = [
    ("preprocessing_passes", "builtin.module(cse", "expected ','"),
    ("preprocessing_passes", "builtin.module(nothing)", "unknown pass"),
    ("preprocessing_passes", "iree-preprocessing-apply-pdl-patterns", "needs a spec file"),
    ("transform_spec", "missing.mlir", "cannot read the spec missing.mlir"),
    ("transform_spec", 3, "takes FILE"),
    ("transform_spec", "module {\n", "the file ends here"),
    ("transform_spec", "module {\n}", "no transform.named_sequence @__transform_main"),
    ("transform_spec", "transform.named_sequence @__transform_main() {\n transform.yield }", "must take one"),
    ("transform_spec", script("%v = transform.structured.vectorize %op"), "unknown op"),
    ("transform_spec", script("%c = arith.constant 1 : i32"), "not supported in a spec"),
    ("transform_spec", script("transform.include @gone failures(propagate) () : () -> ()"), "no sequence @gone"),
    ("transform_spec", script("transform.include @mark failures(propagate) () : () -> ()", MATCHERS), "does not fit"),
    (
        "transform_spec",
        script("transform.include @__transform_main failures(suppress) (%op) : (OP) -> ()"),
        "calls itself",
    ),
    ("transform_spec", script("%a, %b = transform.split_handle %op : (OP) -> (OP, OP)"), "has 1 ops, not 2"),
    ("transform_spec", script("%a = transform.split_handle %op {overflow_result = 0} : (OP) -> OP"), "not supported"),
    ("transform_spec", script('%m = transform.apply_registered_pass "csee" to %op : (OP) -> OP'), "did you mean 'cse'"),
    ("transform_spec", script(tiling([1, 1, 1, 1])), "has only 3 loops"),
    ("transform_spec", script(tiling([-1])), "not negative"),
    ("transform_spec", script(tiling([2], "interchange = [1, 1]")), "not a permutation"),
    ("transform_spec", script(tiling([2]), target="tensor.empty"), "not a linalg op"),
    ("transform_spec", script(tiling([2]) + configuring([[1]])), "an earlier step replaced"),
    ("transform_spec", script('transform.annotate %op "lowering_config" : OP'), "must be a #iree_codegen"),
    ("transform_spec", script(configuring([[1]]), target="tensor.empty"), "not one loop nest"),
    ("transform_spec", script(configuring([[1, 1, 1]])), "d2 is not one"),
    ("pdl_spec", "module {\n}", "no pdl.pattern"),
    ("pdl_spec", swap("arith.addf", "arith.adddf"), "unknown op 'arith.adddf'"),
    ("pdl_spec", swap("arith.addf", "arith.addi"), "invalid after pass"),
    ("pdl_spec", swap("arith.addf", "arith.addf"), "never stops"),
    ("pdl_spec", swap("linalg.matmul", "linalg.exp", operands=3), "cannot rewrite linalg.matmul"),
    (
        "pdl_spec",
        swap("arith.addf", "arith.subf").replace(
            "pdl.rewrite", 'pdl.apply_native_constraint "f"(%x0 : !pdl.value) pdl.rewrite'
        ),
        "not supported",
    ),
    ("tuning_spec", script(""), "no transform.named_sequence @__kernel_config"),
]


@pytest.mark.parametrize("keyword, value, message", MALFORMED, ids=[case[2] for case in MALFORMED])
def test_a_malformed_spec_fails_the_compile(keyword, value, message):
    with pytest.raises(pyre.PyreError, match=message) as caught:
        pyre.compile(LAYER, **{keyword: value})
    assert "internal error" not in str(caught.value)


@pytest.mark.parametrize(
    "source", [layer(None, 70, 9), convolution(5, 2, 4, 3, 2)[0], softmax((5, 75), 1)[0]], ids=range(3)
)
def test_a_tuning_spec_of_the_compiler_s_own_sizes_changes_nothing(source):
    program = pyre.compile(source)
    spec = pyre.tuning_spec({dispatch: dispatch.tile_sizes for dispatch in program.dispatches})
    assert pyre.compile(source, tuning_spec=spec).llvm_ir == program.llvm_ir


TWINS = """func.func @main(%a: tensor<8x8xf32>, %b: tensor<4x8xf32>) -> (tensor<8xf32>, tensor<8xf32>, tensor<4xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<8xf32>
  %fewer = arith.constant dense<0.0> : tensor<4xf32>
  %other = util.optimization_barrier %a : tensor<8x8xf32>
  %x = linalg.reduce { arith.addf } ins(%a : tensor<8x8xf32>) outs(%zeros : tensor<8xf32>) dimensions = [1]
  %y = linalg.reduce { arith.addf } ins(%other : tensor<8x8xf32>) outs(%zeros : tensor<8xf32>) dimensions = [1]
  %z = linalg.reduce { arith.addf } ins(%b : tensor<4x8xf32>) outs(%fewer : tensor<4xf32>) dimensions = [1]
  %e = math.exp %y : tensor<8xf32>
  return %x, %e, %z : tensor<8xf32>, tensor<8xf32>, tensor<4xf32>
}"""


def test_each_dispatch_gets_its_own_sizes_and_the_file_may_go(tmp_path):
    first, _, twin = pyre.compile(TWINS).dispatches
    for configs, expected in [({first: [[3, 0]]}, [3, 0, 3]), ({first: [[3, 0]], twin: [[5, 0]]}, [3, 0, 5])]:
        (file := tmp_path / "spec.mlir").write_text(pyre.tuning_spec(configs))
        program = pyre.compile(TWINS, f"--iree-codegen-tuning-spec-path={file}")
        file.unlink()
        assert [dispatch.tile_sizes[0][0] for dispatch in program.dispatches] == expected
        np.testing.assert_allclose(program(a := random(8, 8), random(4, 8))[1], np.exp(a.sum(1)), rtol=1e-5)
    with pytest.warns(pyre.PyreWarning, match="matches no dispatch"):
        pyre.compile(ARITHMETIC, tuning_spec=pyre.tuning_spec(configs))


def test_a_bad_config_is_refused_when_the_spec_is_written():
    (dispatch,) = pyre.compile(ARITHMETIC).dispatches
    for configs in [
        {},
        {dispatch.name: [[1]]},
        {dispatch: [1]},
        {dispatch: [[1.5]]},
        {dispatch: [[-1]]},
        {dispatch: [[1, 1]]},
    ]:
        with pytest.raises(pyre.PyreError):
            pyre.tuning_spec(configs)
