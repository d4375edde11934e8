"""Run one program in every way, in a child process that may crash or hang."""

import faulthandler
import gc
import multiprocessing
import random
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple, Self

import numpy as np

import pyre_nb as pyre
from fuzz.estimates import Estimate
from fuzz.guard_pages import guard_pages
from fuzz.programs import Program
from pyre_nb.api.stepping import lower_to
from pyre_nb.interpreter.program import results_of
from pyre_nb.llvmcpu.serialize import serialize
from pyre_nb.runtime.program import Program as Loaded
from pyre_nb.runtime.wrapper import services
from pyre_nb.signature import Signature


class Failure(NamedTuple):
    kind: str
    detail: str


class Trial(NamedTuple):
    source: str
    flags: tuple[str, ...]
    arguments: list[np.ndarray]
    expected: list[Estimate]

    @classmethod
    def of(cls, program: Program, flags: Sequence[str]) -> Self:
        known = program.evaluate()
        return cls(str(program), tuple(flags), list(program.arguments.values()), [x(known) for x in program.results])


def mismatch(kind: str, returned: object, expected: Sequence[Estimate]) -> Failure | None:
    for i, (actual, wanted) in enumerate(zip(results_of(returned), expected, strict=True)):
        if (actual.shape, actual.dtype) != (wanted.value.shape, wanted.value.dtype):
            return Failure(
                kind, f"result {i} is {actual.dtype}{actual.shape}, not {wanted.value.dtype}{wanted.value.shape}"
            )
        with np.errstate(all="ignore"):
            wrong = wanted.rejects(actual)
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            found = f"{actual[at].item()}, not {wanted.value[at].item()} within {wanted.slack[at]:.3g}"
            return Failure(kind, f"result {i} at {list(at)} is {found}; {wrong.sum()} of {wrong.size} are wrong")
    return None


def spoiled(trial: Trial, signature: Signature, choices: random.Random) -> Iterator[list[np.ndarray]]:
    """The arguments with one dynamic size or one set of integers changed, which may make the call a mistake."""
    has_loop = "scf.for" in trial.source or "scf.while" in trial.source  # a large trip count is no mistake, only slow
    numbers = [-1, 0, 1, *([12] if has_loop else [1000, 2**31 - 1, 2**40, 2**62, 2**63 - 1, -(2**63)])]
    for i, (x, slot) in enumerate(zip(trial.arguments, signature.arguments, strict=True)):
        changes = []
        if axes := [axis for axis, n in enumerate(slot.shape) if n is None]:
            shape, axis = list(x.shape), choices.choice(axes)
            shape[axis] = choices.choice([0, max(shape[axis] - 1, 0), shape[axis] + 1])
            changes.append(np.resize(x, shape))
        if x.dtype.kind == "i" and x.ndim < 2:
            changes += [x + x.dtype.type(1), np.full(x.shape, choices.choice(numbers)).astype(x.dtype)]
        yield from ([*trial.arguments[:i], np.asarray(y), *trial.arguments[i + 1 :]] for y in changes)


def attempt(trial: Trial) -> Failure | None:
    """Hold the interpreter to NumPy's answer, and the compiled code too: plainly, and against each of its guard pages.

    A call with spoiled arguments may return anything or raise `PyreError`, but the next call must be right.
    """
    stage = "parser"
    try:
        options = pyre.Options(*trial.flags)
        module, stage = pyre.parse(trial.source, options), "interpreter"
        if failure := mismatch("interpreter mismatch", pyre.interpret(module)(*trial.arguments), trial.expected):
            return failure
        stage = "compiler"
        binary, stage = serialize(lower_to(module, options, "llvm")), "compiled code"
        failure = mismatch("mismatch", Loaded(binary)(*trial.arguments), trial.expected)
        for at_end in (True, False):
            with guard_pages(at_end) as memory:
                main = Loaded(binary)["main"]
                for arguments in spoiled(trial, main.signature, random.Random(f"{at_end} {trial.source}")):
                    with suppress(pyre.PyreError):
                        main(*map(memory.copy, arguments))
                returned = main(*map(memory.copy, trial.arguments))
            failure = failure or mismatch("mismatch", returned, trial.expected)
        return failure
    except Exception as error:
        cause = error.__cause__ or error
        place = "".join(traceback.format_tb(cause.__traceback__)[-3:])
        return Failure(f"{type(cause).__name__} in the {stage}", f"{str(error)[:1000]}\n{place}")


def _serve(connection: Connection, parents_end: Connection, cpu_seconds: float) -> None:
    parents_end.close()  # or the child would outlive a parent that is killed
    faulthandler.disable()  # the parent reports a crash
    gc.freeze()
    gc.set_threshold(100_000)
    pyre.set_num_threads(3)  # an odd number shares the workgroups out unevenly
    while True:
        function, arguments = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        connection.send(function(*arguments))


class Child:
    """A process that stays warm from one call to the next, and is replaced when it dies."""

    def __init__(self, cpu_seconds: float = 30, wall_seconds: float = 900) -> None:
        self.cpu_seconds, self.wall_seconds, self.process = cpu_seconds, wall_seconds, None

    def __call__(self, function: Callable[..., Failure | None], *arguments: object) -> Failure | None:
        if self.process is None:
            services()  # built once, not in every child
            context = multiprocessing.get_context("fork")
            self.connection, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs, self.connection, self.cpu_seconds), daemon=True)
            self.process.start()
            theirs.close()
        self.connection.send((function, arguments))
        try:
            if self.connection.poll(self.wall_seconds):
                return self.connection.recv()
            failure = Failure("hang", f"no answer in {self.wall_seconds} s")
        except EOFError:
            self.process.join()
            code = self.process.exitcode
            failure = Failure("crash", signal.Signals(-code).name if code < 0 else f"exit status {code}")
            if code == -signal.SIGPROF:
                failure = Failure("hang", f"no answer in {self.cpu_seconds} s of CPU")
        self.close()
        return failure

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None
