"""The fuzzer finds no fault in the compiler, and does find the ones that are planted in it."""

import ctypes
from contextlib import closing

import numpy as np
import pytest

from fuzz.__main__ import main
from fuzz.against_iree import attempt_with_iree, suits_iree
from fuzz.estimates import Estimate, contracted
from fuzz.generator import generate, random_flags
from fuzz.shrinking import Case, shrink
from fuzz.trials import Child, Trial, mismatch
from pyre_nb.interpreter.program import interpret
from pyre_nb.llvmcpu import machine, serialize


@pytest.fixture
def child():
    with closing(Child()) as process:
        yield process


@pytest.mark.parametrize("first", [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in range(0, 160, 10)])
def test_generated_programs(first, tmp_path):
    assert main([f"--first={first}", "--count=10", f"--output={tmp_path}"]) == 0


def test_a_seed_fixes_the_program():
    assert (str(generate(7)), random_flags(7)) == (str(generate(7)), random_flags(7))
    assert str(generate(7)) != str(generate(8))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [(" fadd ", " fsub ", "mismatch"), (" icmp slt ", " icmp sle ", "crash")],
)
def test_a_planted_fault_is_found_and_shrunk(monkeypatch, child, right, wrong, kind):
    monkeypatch.setattr(serialize, "object_code", lambda text, to: machine.object_code(text.replace(right, wrong), to))
    cases = ((seed, Case(generate(seed, cap=9), random_flags(seed))) for seed in range(40))
    seed, case, failure = next(
        (seed, case, failure) for seed, case in cases if (failure := case.run(child)) and failure.kind == kind
    )
    small, again = shrink(seed, case, failure, child)
    assert again.kind == kind and len(small.program.steps) == 1 and not small.flags


def test_the_bound_on_a_sum_allows_any_order_and_no_lost_term():
    x, y = np.random.default_rng(0).uniform(0.5, 1, (2, 1000)).astype(np.float32)
    total = contracted("k,k->", Estimate.of(x), Estimate.of(y), Estimate.of(np.float32(0)))
    assert not any(total.rejects(np.cumsum(terms)[-1]) for terms in (x * y, np.sort(x * y)[::-1]))
    assert total.rejects(np.sum((x * y)[1:]))


def test_an_exact_result_has_no_tolerance():
    exact = Estimate.of(np.float32([0.0, 1, np.nan, np.inf]))
    with np.errstate(invalid="ignore"):
        assert not exact.rejects(exact.value).any()
        assert exact.rejects(np.float32([-0.0, 1 + 2**-23, 0, -np.inf])).all()


def spin():
    while True:
        pass


def test_a_child_survives_a_crash_and_a_hang():
    with closing(Child(cpu_seconds=0.2)) as child:
        assert child(ctypes.string_at, 8) == ("crash", "SIGSEGV")
        assert child(spin).kind == "hang"
        assert child(abs, -2) == 2


def interpreted_and_by_iree(trial):
    return mismatch("interpreter", interpret(trial.source)(*trial.arguments), trial.expected) or attempt_with_iree(
        trial
    )


@pytest.mark.slow
def test_iree_agrees_with_the_interpreter(child):
    pytest.importorskip("iree.runtime")
    trials = (Trial.of(generate(seed, cap=9), ()) for seed in range(25))
    outcomes = [child(interpreted_and_by_iree, trial) for trial in trials if suits_iree(trial)]
    assert [failure for failure in outcomes if failure and failure.kind != "refused by IREE"] == []
    assert outcomes.count(None) >= 10
