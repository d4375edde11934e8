"""What a compile costs for ten times the ops, and what a program costs to call or to leave idle.

`python -m benchmarks.scaling [--families NAME...] [--size N]`

Time is CPU time from the source to the loaded program, LLVM and the collection of its garbage included.
Memory is the peak that `tracemalloc` sees, in a
compile of its own: Python's objects and NumPy's arrays, but not LLVM's.
"""

import argparse
import gc
import os
import sys
import time
import timeit
import tracemalloc
from collections.abc import Sequence

import numpy as np
from onnx import ModelProto

import pyre_nb as pyre
from benchmarks.engines import MEGABYTE, Verdict, conclude
from benchmarks.growing_programs import FAMILIES, chain

GROWTH, ALLOWED = 10, 12
CALL_MICROSECONDS, IDLE_SHARE = 5, 1e-3


def seconds_for(source: str | ModelProto) -> float:
    gc.collect()
    start = time.process_time()
    pyre.compile(source)
    gc.collect(1)  # a long compile ends with this collection anyway; a short one would leave it to what comes next
    return time.process_time() - start


def megabytes_for(source: str | ModelProto) -> float:
    gc.collect()
    tracemalloc.start()
    pyre.compile(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / MEGABYTE


def growth(name: str, size: int) -> Verdict:
    small, large = FAMILIES[name](size), FAMILIES[name](GROWTH * size)
    pyre.compile(FAMILIES[name](2))  # the first compile of a kind imports what it needs
    before, long, after = map(seconds_for, (small, large, small))  # the machine's speed may drift
    short, little, much = (before + after) / 2, megabytes_for(small), megabytes_for(large)
    cells = [
        f"{short:.2f}",
        f"{long:.2f}",
        f"{long / short:.1f}x",
        f"{little:.1f}",
        f"{much:.1f}",
        f"{much / little:.1f}x",
    ]
    print(f"{name:15}", *(f"{cell:>9}" for cell in cells), flush=True)
    worst = max(long / short, much / little)
    return f"{name}: {GROWTH}x the ops costs {worst:.1f}x, at most {ALLOWED}x", worst <= ALLOWED


def call_cost() -> Verdict:
    program, x = pyre.compile(chain(1, "tensor<4xf32>")), np.ones(4, np.float32)
    runs = timeit.repeat("program(x, x)", globals={"program": program, "x": x}, number=20_000, repeat=9)
    microseconds = float(np.median(runs)) / 20_000 * 1e6
    return f"a tiny call takes {microseconds:.2f} µs, under {CALL_MICROSECONDS}", microseconds < CALL_MICROSECONDS


def idle_cost() -> Verdict:
    program, x = pyre.compile(chain(4, "tensor<1024x1024xf32>")), np.ones((1024, 1024), np.float32)
    program(x, x)  # large enough to start the threads, which spin for a moment before they sleep
    time.sleep(0.2)
    start = time.process_time()
    time.sleep(1)
    share = time.process_time() - start
    return f"an idle program uses {share:.3%} of a CPU, under {IDLE_SHARE:.1%}", share < IDLE_SHARE


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--families", nargs="*", choices=list(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--size", type=int, default=30, help="the repeats in the smaller program")
    given = parser.parse_args(argv)
    if given.size < 1:
        parser.error("--size must be 1 or more")
    os.environ["PYRE_CACHE"] = "0"
    verdicts = [call_cost(), idle_cost()]
    headings = [
        f"{unit} at {n}" if n else "ratio" for unit in ("s", "MB") for n in (given.size, GROWTH * given.size, 0)
    ]
    print(f"{'family':15}", *(f"{heading:>9}" for heading in headings))
    return conclude([growth(name, given.size) for name in given.families] + verdicts)


if __name__ == "__main__":
    sys.exit(main())
