"""Generate programs from consecutive seeds, and report each one that is refused, crashes or gives a wrong answer."""

import argparse
import re
import sys
from pathlib import Path

import numpy as np

from fuzz.generator import generate, random_flags
from fuzz.shrinking import Case, shrink
from fuzz.trials import Child, Trial, attempt


def save(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.mlir").write_text(f"// Flags: {' '.join(case.flags)}\n{case.program}\n")
    for i, array in enumerate(case.program.arguments.values()):
        np.save(folder / f"argument{i}.npy", array)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10_000, help="how many programs to try")
    parser.add_argument("--failures", type=int, default=1, help="stop after this many failures")
    parser.add_argument("--no-shrink", action="store_true", help="report a failing program as it is")
    parser.add_argument("--output", type=Path, default=Path("_fuzz"), help="the folder for failing programs")
    options = parser.parse_args(arguments)
    child, failures, shares = Child(), 0, []
    for done, seed in enumerate(range(options.first, options.first + options.count), 1):
        case = Case(generate(seed), random_flags(seed))
        trial = Trial.of(*case)
        slack = np.concatenate([x.slack.ravel() for x in trial.expected])
        shares += [[np.mean(slack == 0), np.mean(np.isinf(slack))]] if slack.size else []
        if failure := child(attempt, trial):
            case, failure = (case, failure) if options.no_shrink else shrink(seed, case, failure, child)
            save(case, options.output / str(seed))
            text = re.sub(r'"0x\w{40,}"', '"..."', str(case.program))
            print(f"seed {seed}: {failure.kind}: {failure.detail}\nflags: {' '.join(case.flags)}\n{text}\n", flush=True)
            failures += 1
        stops = failures == options.failures or done == options.count
        if stops or done % 100 == 0:
            exact, unknown = np.mean(shares or [[0, 0]], 0)
            checked = f"on average {exact:.0%} of a program's elements must be exact, and {unknown:.1%} go unchecked"
            print(f"{done} programs, {failures} failed; {checked}", flush=True)
        if stops:
            break
    child.close()
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
