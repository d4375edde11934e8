"""Single layers against ONNX Runtime and IREE, and against what the machine can do.

`python -m benchmarks.kernels [WORD...]` runs the kernels whose names have one of the words, or all of them.

A kernel's limit is the longer of two times, both measured in this run: its arithmetic at the peak rate of f32
multiply-adds, and a plain pass over as many bytes as its inputs, weights and result have. Integer dot products and
Winograd's convolution do not use that arithmetic, so they can pass 100%.
"""

import argparse
import sys
from collections.abc import Sequence

import pyre_nb as pyre
from benchmarks.engines import (
    Case,
    Report,
    add_arguments,
    conclude,
    error_of,
    measure,
    speed_goals,
    started,
)
from benchmarks.kernel_graphs import Kernel, kernels
from benchmarks.model_files import path_of
from pyre_nb.api.peak import peak_gflops, streaming_seconds

TOLERANCE = 1e-4


def case_of(kernel: Kernel) -> Case:
    "The file is rewritten only if it differs, because IREE's binaries are kept for as long as it stays."
    path, contents = path_of(f"kernels/{kernel.name.replace(' ', '_')}"), kernel.model().SerializeToString()
    if not path.exists() or path.read_bytes() != contents:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    return Case(path, kernel.inputs)


def share_of_limit(kernel: Kernel, report: Report, peak: float) -> str:
    arrays = [*kernel.inputs.values(), *kernel.weights.values(), *report.outputs]
    limits = {"compute": kernel.flops / peak / 1e9, "memory": streaming_seconds(sum(each.nbytes for each in arrays))}
    kind = max(limits, key=limits.__getitem__)
    return f"{limits[kind] / report.seconds:5.0%} of {kind}"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    add_arguments(parser, turns=3, seconds=0.06)
    arguments = parser.parse_args(argv)
    chosen = [each for each in kernels() if any(word in each.name for word in arguments.words or [""])]
    if not chosen or "pyre_nb" not in arguments.engines:
        parser.error("no kernel has such a name" if not chosen else "the engines must include pyre_nb")
    pyre.set_num_threads(arguments.threads)
    peak = max(peak_gflops(arguments.threads) for _ in range(10))  # a shared machine is not at its best for long
    peers = [engine for engine in arguments.engines if engine != "pyre_nb"]
    print(f"Threads: {arguments.threads}, with a peak of {peak:.0f} GFLOP/s. A ratio is an engine's time over ours.")
    print(f"{'kernel':28}{'µs':>9}", *(f"{peer:>12}" for peer in peers), " share of the limit")
    results, verdicts = [], []
    with started(arguments.engines, arguments.threads) as connections:
        for kernel in chosen:
            results.append(reports := measure(connections, case_of(kernel), arguments.turns, arguments.seconds))
            if (ours := reports.get("pyre_nb")) is None:
                verdicts.append((f"{kernel.name}: pyre_nb runs", False))
                continue
            if "onnxruntime" in reports and not (error := error_of(ours, reports["onnxruntime"])) <= TOLERANCE:
                verdicts.append((f"{kernel.name}: error {error:.1e}, at most {TOLERANCE:.0e}", False))
            ratios = [f"{reports[peer].seconds / ours.seconds:.2f}x" if peer in reports else "failed" for peer in peers]
            cells = [f"{ratio:>12}" for ratio in ratios]
            print(f"{kernel.name:28}{ours.seconds * 1e6:9.1f}", *cells, share_of_limit(kernel, ours, peak), flush=True)
    return conclude(verdicts + speed_goals(results, "onnxruntime", 1.0, 0.7) + speed_goals(results, "iree", 2.0, 0.9))


if __name__ == "__main__":
    sys.exit(main())
