"""pyre_nb, ONNX Runtime and IREE, each running the same ONNX file.

Each engine lives in a process of its own, and the engines take turns, so that drift in the machine's speed falls on all
alike. A time is the median of the turns' medians, for a whole Python call. ONNX Runtime and pyre_nb read the file with
its symbolic sizes left open. IREE gets static shapes, and the fastest of several sets of flags.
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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.model_files import Inputs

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


@dataclass(frozen=True)
class Case:
    "An ONNX file, the inputs to time it on, and others to check it on where an engine leaves sizes dynamic."

    path: Path
    inputs: Inputs
    others: Sequence[Inputs] = ()
    times_compile: bool = False

    @cached_property
    def convolves(self) -> bool:
        import onnx

        return any(node.op_type.startswith("Conv") for node in onnx.load(self.path).graph.node)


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


def start_pyre(case: Case, threads: int) -> tuple[Run, Report]:
    os.environ |= {"PYRE_NUM_THREADS": str(threads), "PYRE_CACHE": "0"}
    import pyre_nb

    start = time.perf_counter()
    program = pyre_nb.compile(case.path)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    return lambda inputs: program(**inputs), Report(seconds, peak_bytes / MEGABYTE)


def start_onnxruntime(case: Case, threads: int) -> tuple[Run, Report]:
    import onnxruntime

    options, start = onnxruntime.SessionOptions(), time.perf_counter()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(case.path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0], Report(time.perf_counter() - start)


def iree_source(case: Case, folder: Path) -> Path:
    "The model with static shapes, imported by IREE's own tool."
    import onnx

    if not (source := folder / "model.mlirbc").exists():
        model, inputs = onnx.load(case.path), case.inputs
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


def iree_binary(case: Case, flags: Sequence[str], anew: bool = False) -> tuple[Path, float | None]:
    "The compiled file, and how long `iree-compile` took, or None if it failed. Both are kept beside the model."
    from iree.compiler.tools.binaries import find_tool

    path = case.path
    folder = path.with_name(f"{path.stem}.iree-{version('iree-base-compiler')}-{path.stat().st_mtime_ns:x}")
    binary = folder / f"{hashlib.sha256(' '.join(flags).encode()).hexdigest()[:12]}.vmfb"
    if not (record := binary.with_suffix(".json")).exists() or anew:
        folder.mkdir(exist_ok=True)
        command = [
            find_tool("iree-compile"),
            iree_source(case, folder),
            *flags,
            "-o",
            scratch := folder / "partial.vmfb",
        ]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        seconds = None if done.returncode else time.perf_counter() - start
        if seconds is not None:
            scratch.replace(binary)
        record.write_text(json.dumps({"flags": flags, "seconds": seconds, "errors": done.stderr[:2000]}))
    return binary, json.loads(record.read_text())["seconds"]


def start_iree(case: Case, threads: int) -> tuple[Run, Report]:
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
        if "im2col" in label and not case.convolves:
            continue
        binary, seconds = iree_binary(case, (*IREE_TARGET, *flags))
        if seconds is None:
            print(
                f"IREE cannot compile {case.path.stem} with {label}; see {binary.with_suffix('.json')}", file=sys.stderr
            )
        else:
            candidates.append((load(binary), Report(seconds, flags=label)))
    if not candidates:
        raise RuntimeError(f"IREE cannot compile {case.path.stem}")
    inputs = case.inputs
    rounds = [[median_seconds(run, inputs, 0.3) for run, _ in candidates] for _ in range(3)]
    run, report = candidates[np.median(rounds, axis=0).argmin()]
    if case.times_compile:  # a time from an earlier run would not have met the same drift
        report.compile_seconds = iree_binary(case, (*IREE_TARGET, *IREE_FLAGS[report.flags]), anew=True)[1] or np.nan
    return run, report


ENGINES = {"pyre_nb": start_pyre, "onnxruntime": start_onnxruntime, "iree": start_iree}


def serve(engine: str, threads: int, connection: Connection) -> None:
    "An engine's process. It answers a case with a report, and a number of seconds with one turn on the last case."
    while (request := connection.recv()) is not None:
        if isinstance(request, Case):
            try:
                (run, report), case = ENGINES[engine](request, threads), request
                checked = (case.inputs, *(case.others if engine != "iree" else ()))
                report.outputs = [np.array(run(inputs)) for inputs in checked]
            except Exception as error:
                print(f"{engine} failed on {request.path.stem}: {error}", file=sys.stderr)
                report = None
            connection.send(report)
        else:
            connection.send(median_seconds(run, case.inputs, request))


@contextmanager
def started(engines: Sequence[str], threads: int) -> Iterator[dict[str, Connection]]:
    "A new process for each engine."
    context, connections, processes = multiprocessing.get_context("spawn"), {}, []
    for engine in engines:
        connections[engine], theirs = context.Pipe()
        processes.append(context.Process(target=serve, args=(engine, threads, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
    yield connections
    for connection, process in zip(connections.values(), processes, strict=True):
        connection.send(None)
        process.join()


def measure(connections: dict[str, Connection], case: Case, turns: int, budget: float) -> dict[str, Report]:
    "The report of each engine that could run `case`."
    reports = {}
    for engine, connection in connections.items():
        connection.send(case)
        if report := connection.recv():
            reports[engine] = report
    for _ in range(max(turns, 1)):
        for engine, report in reports.items():
            time.sleep(0.1)  # the last engine's threads spin for a while before they sleep
            connections[engine].send(budget)
            report.turns.append(connections[engine].recv())
    return reports


def add_arguments(parser: argparse.ArgumentParser, turns: int, seconds: float) -> None:
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=turns, help="how many turns each engine takes")
    parser.add_argument("--seconds", type=float, default=seconds, help="the length of a turn")


Verdict = tuple[str, bool]
"A goal, and whether it is met."


def speed_goals(results: Iterable[dict[str, Report]], peer: str, mean_goal: float, least_goal: float) -> list[Verdict]:
    "How our speed over that of `peer` compares with the goals for its geometric mean and its minimum."
    ratios = [each[peer].seconds / each["pyre_nb"].seconds for each in results if {peer, "pyre_nb"} <= each.keys()]
    if not ratios:
        return []
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    return [
        (f"speed: {mean:.2f}x {peer} (geometric mean), at least {mean_goal}x", mean >= mean_goal),
        (f"speed: {least:.2f}x {peer} at worst, at least {least_goal}x", least >= least_goal),
    ]


def conclude(verdicts: Sequence[Verdict]) -> int:
    "Print the verdicts, and return the exit status."
    print(*(f"{'met' if met else 'MISSED':7} {goal}" for goal, met in verdicts), sep="\n")
    return int(not all(met for _, met in verdicts))


def error_of(report: Report, reference: Report) -> float:
    "The largest difference from the reference, over all sizes, as a share of the largest output."
    pairs = zip(report.outputs, reference.outputs, strict=False)
    return float(np.max([abs(a - b).max() / abs(b).max() if a.shape == b.shape else np.inf for a, b in pairs]))
