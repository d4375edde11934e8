"""f32 `linalg.matmul` against NumPy's BLAS. Both operands are given at run time, and whole Python calls are timed."""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean, median
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_info

import pyre_nb as pyre


class Shape(NamedTuple):
    """An MxK matrix times a KxN one."""

    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"


SHAPES = [
    *(Shape(n, n, n) for n in (128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096)),
    *(Shape(4096, 128, 128), Shape(128, 4096, 128), Shape(128, 128, 4096)),
    *(Shape(16, 4096, 4096), Shape(4096, 16, 4096)),
    *(Shape(197, 211, 223), Shape(383, 509, 257), Shape(1000, 999, 1001), Shape(1537, 769, 2049)),
    *(Shape(n, 1, n) for n in (1024, 2048, 4096)),
    *(Shape(1, n, n) for n in (1024, 2048, 4096)),
]
SHORTEST_SECONDS = 50e-6
"""A product that NumPy finishes sooner than this mostly measures the call, and is left out of the summary."""
TURN_SECONDS = 0.04


@dataclass(frozen=True)
class Measurement:
    """Seconds for one call on each side and for the compile."""

    numpy: float
    pyre: float
    compile: float

    @property
    def ratio(self) -> float:
        """Our speed as a multiple of NumPy's."""
        return self.numpy / self.pyre


def source(shape: Shape) -> str:
    a, b, c = (
        f"tensor<{rows}x{columns}xf32>"
        for rows, columns in [(shape.m, shape.k), (shape.k, shape.n), (shape.m, shape.n)]
    )
    return f"""
    func.func @main(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {c}
      %init = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
      %c = linalg.matmul ins(%a, %b : {a}, {b}) outs(%init : {c}) -> {c}
      return %c : {c}
    }}"""


def wait_until_idle() -> None:
    """Both thread pools spin for a while after a call. Wait until they sleep, so that neither slows the other."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


def turn(call: Callable[[], object]) -> float:
    """The median time of `call`, repeated for one turn. The first calls only wake threads and fill caches."""
    wait_until_idle()
    warm = time.perf_counter() + TURN_SECONDS / 2
    while time.perf_counter() < warm:
        call()
    times: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def measure(shape: Shape, rounds: int) -> Measurement:
    """The two sides take turns, so both meet the same drift in speed. A disturbance only slows, so the best counts."""
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(size, np.float32) for size in [(shape.m, shape.k), (shape.k, shape.n)])
    wait_until_idle()
    start = time.perf_counter()
    program = pyre.compile(source(shape))
    compile_seconds = time.perf_counter() - start
    np.testing.assert_allclose(program(a, b), a @ b, rtol=1e-4, atol=1e-4 * shape.k**0.5, err_msg=str(shape))
    theirs, ours = zip(
        *[(turn(partial(np.matmul, a, b)), turn(partial(program, a, b))) for _ in range(rounds)], strict=True
    )
    return Measurement(min(theirs), min(ours), compile_seconds)


def warm_up() -> str:
    """Import the compiler, so that no compile time includes that, and say which BLAS NumPy uses."""
    pyre.compile(source(Shape(8, 8, 8)))
    libraries = [each for each in threadpool_info() if each["user_api"] == "blas"]
    names = [
        f"{each['internal_api']} {each['version']} ({each.get('architecture', 'default')} kernels)"
        for each in libraries
    ]
    return ", ".join(names) or "its built-in BLAS"


def start_worker(threads: int) -> tuple[ProcessPoolExecutor, str]:
    """A fresh process to measure in, and its BLAS, which reads the environment once, when it is loaded."""
    counts = dict.fromkeys(("PYRE_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), str(threads))
    with patch.dict(os.environ, counts, PYRE_CACHE="0"):
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
            os.environ.pop(name, None)
        worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return worker, worker.submit(warm_up).result()


def measure_alone(shape: Shape, rounds: int) -> Measurement:
    """`measure`, leaving the processors free for the next worker."""
    measurement = measure(shape, rounds)
    wait_until_idle()
    return measurement


def print_row(label: object, cells: Sequence[str], last: str = "") -> None:
    print(f"{label!s:>16} |" + "".join(f"{cell:>25} |" for cell in cells) + f"{last:>9}", flush=True)


def cell(shape: Shape, measurement: Measurement) -> str:
    gigaflops = 2e-9 * shape.m * shape.n * shape.k
    ratio = f"{measurement.ratio:.2f}x" if measurement.numpy >= SHORTEST_SECONDS else f"({measurement.ratio:.2f}x)"
    return f"{gigaflops / measurement.numpy:8.1f}{gigaflops / measurement.pyre:8.1f}{ratio:>9}"


def parse_shape(text: str) -> Shape:
    sizes = text.split("x")
    if len(sizes) != 3 or not all(size.isdecimal() and int(size) for size in sizes):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shape such as 383x509x257")
    return Shape(*map(int, sizes))


def parse_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=parse_shape, default=SHAPES, metavar="MxNxK")
    parser.add_argument("--threads", nargs="+", type=parse_count, default=[1, 2])
    parser.add_argument("--rounds", type=parse_count, default=5, help="turns that each side takes on each shape")
    given = parser.parse_args()
    given.threads = sorted(set(given.threads))
    if hasattr(os, "getloadavg") and (load := os.getloadavg()[0]) > (os.cpu_count() or 1) - max(given.threads) + 0.5:
        print(f"The load average is {load:.1f}. If other programs are still running, these figures mean little.")
    workers, blas = zip(*map(start_worker, given.threads), strict=True)
    print(f"f32 matmul in GFLOP/s, against NumPy {np.__version__} with {blas[0]}\n")
    print_row("", [f"{threads} thread{'s' * (threads > 1)}" for threads in given.threads])
    print_row("MxNxK", [f"{'NumPy':>8}{'pyre':>8}{'ratio':>9}"] * len(workers), "compile")
    table = []
    for shape in given.shapes:
        row = [worker.submit(measure_alone, shape, given.rounds).result() for worker in workers]
        # OpenBLAS can be a thousand times slower when two of its threads share a core. That is no win of ours.
        row = [replace(each, numpy=min(fewer.numpy for fewer in row[: i + 1])) for i, each in enumerate(row)]
        print_row(shape, [cell(shape, each) for each in row], f"{max(each.compile for each in row):.2f} s")
        table.append(row)
    for worker in workers:
        worker.shutdown()
    ratios = [[each.ratio for each in column if each.numpy >= SHORTEST_SECONDS] for column in zip(*table, strict=True)]
    print_row("geometric mean", [f"{geometric_mean(column):.2f}x" if column else "" for column in ratios])
    print_row("minimum", [f"{min(column):.2f}x" if column else "" for column in ratios])
    print(f"\nThe slowest compile took {max(each.compile for row in table for each in row):.2f} s.")
    print("Where NumPy was faster with fewer threads, that speed is shown.")
    print(f"A ratio in brackets is not counted: NumPy took under {SHORTEST_SECONDS * 1e6:.0f} µs.")
