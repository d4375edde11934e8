"""What `pyre.tune` gains on kernels of the suite: whole calls, with and without its spec, timed in turns."""

import argparse
import statistics
import timeit
from collections.abc import Sequence

import pyre_nb as pyre
from benchmarks.kernel_graphs import kernels


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="only the kernels whose names hold one of these")
    parser.add_argument("--seconds", type=float, default=10, help="the search time for each")
    arguments = parser.parse_args(argv)
    for kernel in kernels():
        if arguments.words and not any(word in kernel.name for word in arguments.words):
            continue
        tuning = pyre.tune(model := kernel.model(), kernel.inputs, seconds=arguments.seconds)
        default, tuned = pyre.compile(model), pyre.compile(model, tuning_spec=tuning.spec)

        def seconds(program: pyre.Program, inputs=kernel.inputs) -> float:
            return min(timeit.repeat(lambda: program(**inputs), number=1, repeat=2))

        speedup = statistics.median(seconds(default) / seconds(tuned) for _ in range(30))
        print(f"{kernel.name}: whole calls {speedup:.2f}x\n{tuning}", flush=True)
        for subject in tuning.winners:
            print(f"the default of {subject}: {[list(level) for level in subject.default]}")
        print()
    return 0
