"""Trials and the tuner. Where a test needs a winner, the clock is replaced, so that none depends on timing."""

import os
import pty
import random
import re
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.api import trials, tuner
from pyre_nb.api.trials import Race, Study
from pyre_nb.cli.main import main

A, B, C = "tensor<?x24xf32>", "tensor<24x40xf32>", "tensor<?x40xf32>"
PRODUCT = f"""func.func @main(%a: {A}, %b: {B}, %c: {C}) -> {C} {{
  %y = linalg.matmul ins(%a, %b : {A}, {B}) outs(%c : {C}) -> {C}
  return %y : {C}
}}"""
INPUTS = [np.random.default_rng(0).random(shape, np.float32) for shape in [(13, 24), (24, 40), (13, 40)]]


def elementwise(op, element="f32"):
    t = f"tensor<9x50x{element}>"
    return f"func.func @main(%x: {t}, %z: {t}) -> {t} {{ %y = {op} : {t} return %y : {t} }}"


def first_subject(source, inputs=None):
    return Study(source, inputs, pyre.Options()).subjects[0]


@pytest.fixture
def challengers_win(monkeypatch):
    """Each challenger is twice as fast as the last, and Ctrl-C comes at the third candidate."""
    speeds, neighbour, count = {}, tuner.neighbour, iter(range(2))

    def race(rig, holder, challenger, rounds):
        return Race([tuple(speeds.setdefault(trial.sizes, 0.5 ** len(speeds)) for trial in (holder, challenger))])

    def interrupted(*arguments):
        if next(count, None) is None:
            raise KeyboardInterrupt
        return neighbour(*arguments)

    monkeypatch.setattr(trials, "race", race)
    monkeypatch.setattr(tuner, "race", race)
    monkeypatch.setattr(tuner, "neighbour", interrupted)


def in_the_program(monkeypatch, tuned_seconds):
    def seconds(study, function):
        return {str(subject): 1.0 if function is study.function else tuned_seconds for subject in study.subjects}

    monkeypatch.setattr(Study, "seconds", seconds)


def test_a_trial_has_the_sizes_of_the_call_and_the_code_of_a_spec():
    subject = first_subject(PRODUCT, INPUTS)
    assert subject.extents == [13, 40, 24]
    sizes = (*subject.default[:3], (3, 8, 0), *subject.default[4:])
    trial, whole = subject.measured(sizes), pyre.compile(PRODUCT, tuning_spec=tuner.spec_of({subject: sizes}))
    assert not trial.problem and trial.race.seconds > 0
    assert trial.llvm_ir.count("<8 x float>") == whole.llvm_ir.count("<8 x float>") > 0


def test_a_wrong_result_is_a_problem(monkeypatch):
    subject, other = first_subject(elementwise("arith.addf %x, %z")), first_subject(elementwise("arith.subf %x, %z"))
    assert subject.rig.written
    lowered = trials._lowered
    monkeypatch.setattr(trials, "_lowered", lambda _, sizes: lowered(other, sizes))
    trial = subject.measured((*subject.default[:3], (8,) * len(subject.extents), *subject.default[4:]))
    assert "change the kernel's result" in trial.problem and trial.race is None


@pytest.mark.parametrize("source", [elementwise("math.log %x"), elementwise("arith.remsi %x, %z", "i32")])
def test_made_up_data_suits_the_kernel(source):
    written = first_subject(source).rig.written
    assert written and all(np.isfinite(array).all() for array in written.values())


def test_an_interrupt_keeps_the_best_so_far(challengers_win, monkeypatch, tmp_path):
    in_the_program(monkeypatch, 0.5)
    tuning = pyre.tune(PRODUCT, INPUTS, output=tmp_path / "spec.mlir")
    [(subject, sizes)] = tuning.winners.items()
    assert tuning.interrupted and tuning.speedup == 2 and "2.00x" in repr(tuning) and sizes != subject.default
    tuned = pyre.compile(PRODUCT, tuning_spec=tmp_path / "spec.mlir")
    assert tuple(map(tuple, tuned.dispatches[-1].tile_sizes)) == sizes
    a, b, c = (np.tile(INPUTS[0], (5, 1)), INPUTS[1], np.tile(INPUTS[2], (5, 1)))
    np.testing.assert_allclose(tuned(a, b, c), a @ b + c, rtol=1e-5)


@pytest.mark.filterwarnings("error")
def test_a_winner_that_loses_in_the_program_is_dropped(challengers_win, monkeypatch):
    in_the_program(monkeypatch, 1.1)
    tuning = pyre.tune(PRODUCT, INPUTS)
    assert not tuning.winners and tuning.speedup == 1
    assert pyre.compile(PRODUCT, tuning_spec=tuning.spec).llvm_ir == pyre.compile(PRODUCT).llvm_ir


def test_the_command_writes_its_spec_after_an_interrupt(challengers_win, monkeypatch, tmp_path, capsys):
    in_the_program(monkeypatch, 0.5)
    (file := tmp_path / "add.mlir").write_text(elementwise("arith.addf %x, %z"))
    assert main(["tune", str(file)]) == 130
    printed = capsys.readouterr()
    assert "lowering_config" in printed.out and "stopped early" in printed.err


WINNING_COMMAND = """
import signal, sys
from pyre_nb.api import trials, tuner
from pyre_nb.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
trials.race = tuner.race = lambda *_: trials.Race([(2.0, 1.0)])
trials.Study.seconds = lambda study, f: {str(each): 1 + (f is study.function) for each in study.subjects}
sys.exit(main())"""


def test_in_a_terminal_the_command_shows_its_progress_and_ctrl_c_keeps_the_best(tmp_path):
    (file := tmp_path / "product.mlir").write_text(PRODUCT.replace("?", "130"))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    line = [sys.executable, "-c", WINNING_COMMAND, "tune", file, "--seconds=600", "-o", tmp_path / "spec.mlir"]
    with open(screen, "rb", buffering=0) as shown, subprocess.Popen(line, stderr=terminal) as child:
        os.close(terminal)
        text = b""
        while not re.search(rb"tuning +\d+% .* \d+ tried, [1-9] of \d kernels faster", text):
            text += shown.read(4096)
        child.send_signal(signal.SIGINT)
        while b"(stopped early)" not in text:
            text += shown.read(4096)
    assert child.returncode == 130 and b"2.00x" in text
    default, tuned = (pyre.compile(file, tuning_spec=spec) for spec in (tuner.spec_of({}), tmp_path / "spec.mlir"))
    assert [each.tile_sizes for each in tuned.dispatches] != [each.tile_sizes for each in default.dispatches]


def test_a_users_config_is_left_alone():
    config = "{lowering_config = #iree_codegen.lowering_config<tile_sizes = [[0, 0, 0], [2, 8, 0]]>}"
    tuning = pyre.tune(PRODUCT.replace("matmul", f"matmul {config}"), INPUTS, seconds=0.2)
    assert not tuning.study.subjects[0].trials


def test_a_program_without_kernels():
    assert pyre.tune("func.func @main(%x: f32) -> f32 { return %x : f32 }").speedup == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seconds": 0}, "above 0"),
        ({"seconds": float("nan")}, "above 0"),
        ({"seconds": "1"}, "above 0"),
        ({"output": "no/such/folder/spec.mlir"}, "cannot write"),
        ({"tuning_spec": tuner.spec_of({})}, "give it none"),
        ({"target_triple": "riscv64-linux-gnu"}, "cannot run"),
        ({"inputs": None}, "dynamic sizes"),
    ],
)
def test_bad_requests(keywords, message):
    with pytest.raises(pyre.OptionError, match=message):
        pyre.tune(PRODUCT, **{"inputs": INPUTS} | keywords)


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: np.maximum(x @ w, 0),
        lambda x, w: np.exp(x) / np.exp(x).sum(1, keepdims=True),
        lambda x, w: w.T + 1,
        lambda x, w: x.astype(np.int8).astype(np.int32) @ w.astype(np.int8).astype(np.int32),
    ],
)
def test_a_random_walk_never_changes_a_result(function):
    inputs = [np.ones((37, 70), np.float32), np.ones((70, 99), np.float32)]
    subject, chance = first_subject(pyre.jit(function).ir(*inputs), inputs), random.Random(0)
    sizes = subject.default
    for _ in range(5):
        sizes = tuner.neighbour(subject, sizes, chance)
        assert not (problem := subject.compiled(sizes).problem) or "a trial stops" in problem
