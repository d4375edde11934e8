"""A user's passes in the pipeline, and the search for the one that is wrong."""

import numpy as np
import pytest
from programs import layer, layer_case, softmax

import pyre_nb as pyre
from pyre_nb.cli.main import main
from pyre_nb.ir.build import Builder
from pyre_nb.ir.passes import all_ops, ops_named, replace
from pyre_nb.pipeline.insertions import pass_of
from pyre_nb.pipeline.phases import PHASES
from pyre_nb.pipeline.registry import PASSES

SOURCE, (INPUTS, EXPECTED) = layer(3, 5, 2), layer_case(3, 5, 2)
COUNT = """func.func @main(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %end = scf.while (%i = %zero) : (i32) -> i32 {
    %more = arith.cmpi slt, %i, %n : i32
    scf.condition(%more) %i : i32
  } do {
  ^bb0(%i: i32):
    %next = arith.addi %i, %one : i32
    scf.yield %next : i32
  }
  return %end : i32
}"""


def minimum_for_maximum(module):
    for op in ops_named(module, "arith.maximumf"):
        replace(op, [Builder.before(op).op("arith.minimumf", *op.operands)])


def never_adds(module):
    for op in ops_named(module, "arith.addi", "llvm.fadd"):
        replace(op, [op.operands[0]])


def drops_the_return(module):
    for op in ops_named(module, "func.return"):
        replace(op)


def test_a_pass_runs_once_at_the_end_of_each_phase():
    seen = []
    places = {phase: lambda module, phase=phase: seen.append((phase, len(all_ops(module)))) for phase in PHASES}
    program = pyre.compile(SOURCE, insert_passes=places)
    assert [phase for phase, _ in seen] == list(PHASES)
    assert dict(seen)["flow"] == len(all_ops(pyre.compile(SOURCE).ir("flow")))
    np.testing.assert_allclose(program(*INPUTS), EXPECTED, atol=1e-6)


def test_the_flag_inserts_passes_by_name():
    flag = "--pyre-insert-pass=input=iree-input-conversion-demote-f32-to-f16, cse"
    with pytest.warns(pyre.PyreWarning):
        assert pyre.compile(SOURCE, flag)(*(x.astype(np.float16) for x in INPUTS)).dtype == np.float16


@pytest.mark.parametrize(
    "places, message",
    [
        ({"flow": 3}, "a pipeline is text"),
        ({"flow": "csee"}, "did you mean 'cse'"),
        ({"input": lambda module: module.clone()}, "returned a new module"),
        ({"input": lambda module: 1 / 0}, "'<lambda>' raised ZeroDivisionError"),
        ("flow", "takes PLACE=PASSES"),
    ],
)
def test_bad_insertions(places, message):
    with pytest.raises(pyre.PyreError, match=message):
        pyre.compile(SOURCE, insert_passes=places)


@pytest.mark.parametrize(
    "place, phase", [("input", "input"), ("stream", "stream"), ("iree-llvmcpu-peel", "executable-targets")]
)
def test_a_wrong_pass_is_named_wherever_it_is(place, phase):
    verdict = pyre.find_guilty_pass(SOURCE, INPUTS, insert_passes={place: minimum_for_maximum})
    assert (verdict.guilty, verdict.phase) == ("minimum_for_maximum", phase)
    assert str(pyre.opt(verdict.before, minimum_for_maximum)) == str(verdict.after)
    assert "arith.minimumf" in verdict.diff() and "result 0 differs" in str(verdict)


@pytest.mark.parametrize(
    "source, inputs, place, wrong, reason",
    [
        (SOURCE, INPUTS, "input", drops_the_return, "the IR is invalid"),
        (SOURCE, INPUTS, "llvm", never_adds, "result 0 differs"),
        (COUNT, [5], "input", never_adds, "a loop was stopped"),
    ],
    ids=["invalid", "machine code", "endless"],
)
def test_other_ways_to_be_wrong(source, inputs, place, wrong, reason):
    verdict = pyre.find_guilty_pass(source, inputs, insert_passes={place: wrong})
    assert verdict.guilty == wrong.__name__ and reason in str(verdict)


def test_the_compiler_is_cleared_and_a_tolerance_is_obeyed():
    source, inputs, _ = softmax((2, 37), axis=1)
    verdict = pyre.find_guilty_pass(source, inputs)
    assert verdict.guilty is None and "iree-convert-to-llvm" in verdict.cleared
    assert pyre.find_guilty_pass(source, inputs, tolerance=0).guilty is not None


def test_a_type_conversion_is_not_blamed_and_hides_nothing():
    with pytest.warns(pyre.PyreWarning):
        verdict = pyre.find_guilty_pass(
            SOURCE, INPUTS, demote_f32_to_f16=True, insert_passes={"flow": minimum_for_maximum}, to="flow"
        )
    assert verdict.guilty == "minimum_for_maximum" and "iree-input-conversion-demote-f32-to-f16" in verdict.cleared


def test_the_command_s_two_switches(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(PASSES, "minimum_for_maximum", type(pass_of(minimum_for_maximum)))
    (file := tmp_path / "layer.mlir").write_text(SOURCE)
    run = ["run", str(file), "--input=3x2xf32=300", "--input=2x5xf32=300", "--input=5xf32=1"]
    assert main([*run, "--find-guilty-pass"]) == 0 and "kept the result" in capsys.readouterr().out
    assert main([*run, "--find-guilty-pass", "--pyre-insert-pass=flow=minimum_for_maximum"]) == 1
    assert "The guilty pass is 'minimum_for_maximum'" in capsys.readouterr().out
    assert main([*run, "--precision-report", "--iree-input-demote-f32-to-f16"]) == 0
    assert "linalg.matmul at" in capsys.readouterr().out
    assert main([*run, "--precision-report"]) == 2 and "needs a type conversion" in capsys.readouterr().err
    assert main(["compile", str(file), "--compile-to=input", "--iree-input-demote-f32-to-f16"]) == 0
    assert capsys.readouterr().err.startswith("WARNING: ConvertTypesPass")
