"""Whole models against ONNX Runtime and IREE: accuracy, speed, compile time and the compile's peak memory.

`python -m benchmarks.models [--models NAME...] [--engines NAME...]`
"""

import argparse
import sys
from collections.abc import Sequence

from benchmarks.engines import (
    MEGABYTE,
    Case,
    Report,
    Verdict,
    add_arguments,
    conclude,
    error_of,
    measure,
    speed_goals,
    started,
)
from benchmarks.model_files import MODELS, example_inputs, fetch, path_of

TIMED = ("resnet50", "minilm", "distilgpt2")
OTHER_FAMILIES = ("wav2vec2", "t5_small")
OTHER_SIZES = ((1, 1), (3, 17), (8, 64), (2, 512))
TOLERANCE = 1e-3
# A rounding difference moves some activations to the next of 256 levels, and the layers amplify it. ONNX Runtime
# differs from itself by up to 8e-2 on this model when its graph optimizations are turned off.
QUANTIZED_TOLERANCE = 1e-1


def print_rows(name: str, reports: dict[str, Report]) -> None:
    for engine, report in reports.items():
        cells = [
            f"{report.seconds * 1e3:.1f}",
            f"{report.seconds / reports['pyre_nb'].seconds:.2f}x" if "pyre_nb" in reports else "",
            f"{error_of(report, reports['onnxruntime']):.1e}" if "onnxruntime" in reports else "",
            f"{report.compile_seconds:.1f}",
            f"{report.peak_megabytes:.0f}" if report.peak_megabytes else "",
        ]
        print(f"{name:17} {engine:12}", *(f"{cell:>10}" for cell in cells), "", report.flags, flush=True)


def goals(results: dict[str, dict[str, Report]]) -> list[Verdict]:
    "Each goal that these results can settle, and whether it is met."
    verdicts = []
    for name, reports in results.items():
        if (ours := reports.get("pyre_nb")) is None:
            continue
        if reference := reports.get("onnxruntime"):
            error, tolerance = error_of(ours, reference), QUANTIZED_TOLERANCE if "quantized" in name else TOLERANCE
            verdicts.append((f"{name}: error {error:.1e}, at most {tolerance:.0e}", error <= tolerance))
        allowed = 3 * path_of(name).stat().st_size / MEGABYTE + 300
        verdicts.append(
            (f"{name}: peak {ours.peak_megabytes:.0f} MB, at most {allowed:.0f}", ours.peak_megabytes <= allowed)
        )
        if iree := reports.get("iree"):
            share = ours.compile_seconds / iree.compile_seconds
            verdicts.append((f"{name}: compile takes {share:.2f}x IREE's time, at most 1x", share <= 1))
    timed = [reports for name, reports in results.items() if name in TIMED]
    for name in results.keys() & OTHER_FAMILIES:
        for peer, goal in (("onnxruntime", 0.9), ("iree", 1.0)):
            verdicts += [(f"{name} {text}", met) for text, met in speed_goals([results[name]], peer, goal, goal)[1:]]
    return verdicts + speed_goals(timed, "onnxruntime", 1.15, 1.0) + speed_goals(timed, "iree", 1.5, 1.0)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    add_arguments(parser, turns=9, seconds=0.4)
    arguments = parser.parse_args(argv)
    fetch(arguments.models)
    print(
        f"Threads: {arguments.threads}. The ratio is an engine's time over pyre_nb's; errors are against ONNX Runtime."
    )
    print(
        f"{'model':17} {'engine':12}", *(f"{title:>10}" for title in ("ms", "ratio", "error", "compile s", "peak MB"))
    )
    results, verdicts = {}, []
    for name in arguments.models:
        engines = [engine for engine in arguments.engines if engine != "iree" or "quantized" not in name]
        others = [example_inputs(name, *sizes) for sizes in OTHER_SIZES if name.startswith("minilm")]
        case = Case(path_of(name), example_inputs(name), others, times_compile=True)
        with started(engines, arguments.threads) as connections:  # anew for each model, to see its peak memory
            results[name] = measure(connections, case, arguments.turns, arguments.seconds)
        verdicts += [(f"{name}: {engine} runs", False) for engine in engines if engine not in results[name]]
        print_rows(name, results[name])
    return conclude(verdicts + goals(results))


if __name__ == "__main__":
    sys.exit(main())
