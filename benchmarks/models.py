"""Whole models against ONNX Runtime and IREE: accuracy, speed, compile time and the compile's peak memory.

`python -m benchmarks.models [--models NAME...] [--engines NAME...]`

Each engine lives in a process of its own, and the engines take turns, so that drift in the machine's speed falls on all
alike. A time is the median of the turns' medians, for a whole Python call. ONNX Runtime and pyre_nb read the same file,
with its symbolic sizes left open. IREE gets static shapes, and the fastest of several sets of flags.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.model_files import MODELS, Inputs, example_inputs, fetch, path_of

TIMED = ("resnet50", "minilm", "distilgpt2")
OTHER_SIZES = ((1, 1), (3, 17), (8, 64), (2, 512))
TOLERANCE = 1e-3
# A rounding difference moves some activations to the next of 256 levels, and the layers amplify it. ONNX Runtime
# differs from itself by up to 8e-2 on this model when its graph optimizations are turned off.
QUANTIZED_TOLERANCE = 1e-1
MEGABYTE = 1e6

IREE_TARGET = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-llvmcpu-stack-allocation-limit=1048576",
    "--iree-opt-level=O3",
)
IREE_FLAGS = {
    "O3": (),
    "data tiling": ("--iree-opt-data-tiling",),
    "im2col": ("--iree-global-opt-use-im2col-for-convs",),
    "im2col, data tiling": ("--iree-global-opt-use-im2col-for-convs", "--iree-opt-data-tiling"),
}

Run = Callable[[Inputs], np.ndarray]


@dataclass
class Report:
    "What one engine did with one model."

    compile_seconds: float
    peak_megabytes: float = 0
    flags: str = ""
    outputs: list[np.ndarray] = field(default_factory=list)
    turns: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns)


def median_seconds(run: Run, inputs: Inputs, budget: float) -> float:
    run(inputs)
    times, end = list[float](), time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def start_pyre(name: str, threads: int) -> tuple[Run, Report]:
    os.environ |= {"PYRE_NUM_THREADS": str(threads), "PYRE_CACHE": "0"}
    import pyre_nb

    start = time.perf_counter()
    program = pyre_nb.compile(path_of(name))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    return lambda inputs: program(**inputs), Report(seconds, peak_bytes / MEGABYTE)


def start_onnxruntime(name: str, threads: int) -> tuple[Run, Report]:
    import onnxruntime

    options, start = onnxruntime.SessionOptions(), time.perf_counter()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path_of(name), options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0], Report(time.perf_counter() - start)


def iree_source(name: str, folder: Path) -> Path:
    "The model with static shapes, imported by IREE's own tool."
    import onnx

    if not (source := folder / "model.mlirbc").exists():
        model, inputs = onnx.load(path_of(name)), example_inputs(name)
        for value in model.graph.input:
            for size, number in zip(value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True):
                size.dim_value = number
        opset = max(17, *(entry.version for entry in model.opset_import if not entry.domain))
        onnx.save(model, static := folder / "static.onnx")
        importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", "--opset-version", str(opset)]
        subprocess.run([*importer, static, "-o", scratch := folder / "partial.mlirbc"], check=True)
        scratch.replace(source)
        static.unlink()
    return source


def iree_binary(name: str, flags: Sequence[str]) -> tuple[Path, float | None]:
    "The compiled file, and how long `iree-compile` took, or None if it failed. Both are kept beside the model."
    from iree.compiler.tools.binaries import find_tool

    path = path_of(name)
    folder = path.with_name(f"{name}.iree-{version('iree-base-compiler')}-{path.stat().st_mtime_ns:x}")
    binary = folder / f"{hashlib.sha256(' '.join(flags).encode()).hexdigest()[:12]}.vmfb"
    if not (record := binary.with_suffix(".json")).exists():
        folder.mkdir(exist_ok=True)
        command = [find_tool("iree-compile"), iree_source(name, folder), *flags, "-o", binary]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        seconds = None if done.returncode else time.perf_counter() - start
        record.write_text(json.dumps({"flags": flags, "seconds": seconds, "errors": done.stderr[:2000]}))
    return binary, json.loads(record.read_text())["seconds"]


def start_iree(name: str, threads: int) -> tuple[Run, Report]:
    import iree.runtime

    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    config = iree.runtime.Config("local-task")

    def load(binary: Path) -> Run:
        module = iree.runtime.VmModule.mmap(config.vm_instance, str(binary))
        entry = next(each for each in module.function_names if "$" not in each and not each.startswith("__"))
        function = iree.runtime.load_vm_module(module, config)[entry]
        return lambda inputs: function(*inputs.values()).to_host()

    candidates = []
    for label, flags in IREE_FLAGS.items():
        binary, seconds = iree_binary(name, (*IREE_TARGET, *flags))
        if seconds is None:
            print(f"IREE cannot compile {name} with {label}; see {binary.with_suffix('.json')}", file=sys.stderr)
        else:
            candidates.append((load(binary), Report(seconds, flags=label)))
    if not candidates:
        raise RuntimeError(f"IREE cannot compile {name}")
    inputs = example_inputs(name)
    rounds = [[median_seconds(run, inputs, 0.3) for run, _ in candidates] for _ in range(3)]
    return candidates[np.median(rounds, axis=0).argmin()]


ENGINES = {"pyre_nb": start_pyre, "onnxruntime": start_onnxruntime, "iree": start_iree}


def serve(engine: str, name: str, threads: int, connection: Connection) -> None:
    "An engine's process: report the compile and the outputs, then time one turn for each budget that arrives."
    run, report = ENGINES[engine](name, threads)
    inputs = example_inputs(name)
    others = OTHER_SIZES if name.startswith("minilm") and engine != "iree" else ()
    report.outputs = [np.array(run(each)) for each in (inputs, *(example_inputs(name, *sizes) for sizes in others))]
    connection.send(report)
    while (budget := connection.recv()) is not None:
        connection.send(median_seconds(run, inputs, budget))


def measure(name: str, engines: Sequence[str], threads: int, turns: int, budget: float) -> dict[str, Report]:
    "The report of each engine that could run the model."
    context, reports, workers = multiprocessing.get_context("spawn"), dict[str, Report](), {}
    for engine in engines:
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(engine, name, threads, theirs), daemon=True)
        process.start()
        theirs.close()
        try:
            reports[engine], workers[engine] = ours.recv(), (process, ours)
        except EOFError:
            print(f"{engine} failed on {name}", file=sys.stderr)
    for _ in range(turns):
        for engine, (_, connection) in workers.items():
            time.sleep(0.25)  # the last engine's threads spin for a while before they sleep
            connection.send(budget)
            reports[engine].turns.append(connection.recv())
    for process, connection in workers.values():
        connection.send(None)
        process.join()
    return reports


def error_of(report: Report, reference: Report) -> float:
    "The largest difference from the reference, over all sizes, as a share of the largest output."
    pairs = zip(report.outputs, reference.outputs, strict=False)
    return float(np.max([abs(a - b).max() / abs(b).max() if a.shape == b.shape else np.inf for a, b in pairs]))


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


def goals(results: dict[str, dict[str, Report]]) -> list[tuple[str, bool]]:
    "Each goal that these results can settle, and whether it is met."
    verdicts, ratios = [], {"onnxruntime": list[float](), "iree": list[float]()}
    for name, reports in results.items():
        if (ours := reports.get("pyre_nb")) is None:
            continue
        if reference := reports.get("onnxruntime"):
            error, tolerance = error_of(ours, reference), TOLERANCE if name in TIMED else QUANTIZED_TOLERANCE
            verdicts.append((f"{name}: error {error:.1e}, at most {tolerance:.0e}", error <= tolerance))
        allowed = 3 * path_of(name).stat().st_size / MEGABYTE + 300
        verdicts.append(
            (f"{name}: peak {ours.peak_megabytes:.0f} MB, at most {allowed:.0f}", ours.peak_megabytes <= allowed)
        )
        if iree := reports.get("iree"):
            share = ours.compile_seconds / iree.compile_seconds
            verdicts.append((f"{name}: compile takes {share:.2f}x IREE's time, at most 2x", share <= 2))
        for peer in ratios.keys() & reports.keys() if name in TIMED else ():
            ratios[peer].append(reports[peer].seconds / ours.seconds)
    for peer, mean_goal, least_goal in (("onnxruntime", 1.0, 0.85), ("iree", 1.5, 1.0)):
        if ratios[peer]:
            mean, least = statistics.geometric_mean(ratios[peer]), min(ratios[peer])
            verdicts.append((f"speed: {mean:.2f}x {peer} (geometric mean), at least {mean_goal}x", mean >= mean_goal))
            verdicts.append(
                (f"speed: {least:.2f}x {peer} on the worst model, at least {least_goal}x", least >= least_goal)
            )
    return verdicts


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=7, help="how many turns each engine takes")
    parser.add_argument("--seconds", type=float, default=0.6, help="the length of a turn")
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
        engines = [engine for engine in arguments.engines if engine != "iree" or name in TIMED]
        results[name] = measure(name, engines, arguments.threads, max(arguments.turns, 1), arguments.seconds)
        verdicts += [(f"{name}: {engine} runs", False) for engine in engines if engine not in results[name]]
        print_rows(name, results[name])
    verdicts += goals(results)
    print(*(f"{'met' if met else 'MISSED':7} {goal}" for goal, met in verdicts), sep="\n")
    return int(not all(met for _, met in verdicts))


if __name__ == "__main__":
    sys.exit(main())
