"""Make a failing program smaller, for as long as it fails in the same way."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fuzz.generator import generate
from fuzz.programs import Program
from fuzz.trials import Child, Failure, Trial, attempt


class Case(NamedTuple):
    program: Program
    flags: tuple[str, ...]

    def run(self, child: Child) -> Failure | None:
        return child(attempt, Trial.of(self.program, self.flags))


def _smaller(case: Case) -> Iterator[Case]:
    """The case with no flags, an earlier result, a step's result as an argument, or half of its flags."""
    program, flags = case
    if flags:
        yield Case(program, ())
    for step in program.steps:
        if program.results != (step.result,):
            yield Case(replace(program, results=(step.result,)).pruned(), flags)
    known = program.evaluate()
    for step in reversed(program.steps):
        if step.result not in program.results:
            arguments = program.arguments | {step.result: step.result(known).value.copy()}
            others = tuple(other for other in program.steps if other is not step)
            yield Case(Program(arguments, others, program.results).pruned(), flags)
    for width in sorted({len(flags) // 2, len(flags) // 4, 1} - {0}, reverse=True) if len(flags) > 1 else ():
        for start in range(0, len(flags), width):
            yield Case(program, flags[:start] + flags[start + width :])


def shrink(seed: int, case: Case, failure: Failure, child: Child) -> tuple[Case, Failure]:
    tried = set()

    def first_failing(candidates: Iterator[Case]) -> tuple[Case, Failure] | None:
        for candidate in candidates:
            if (key := (str(candidate.program), candidate.flags)) not in tried:
                tried.add(key)
                if (found := candidate.run(child)) and found.kind == failure.kind:
                    return candidate, found
        return None

    best = first_failing(Case(generate(seed, cap), case.flags) for cap in (3, 9, 33)) or (case, failure)
    while smaller := first_failing(_smaller(best[0])):
        best = smaller
    return best
