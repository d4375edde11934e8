"""Running code for other processors: a cross gcc links the object file with driver.c, and qemu runs the result."""

import io
import math
import os
import shutil
import struct
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.api.stepping import lower_to
from pyre_nb.errors import ExecutionError
from pyre_nb.llvmcpu.serialize import assembly_of, serialize
from pyre_nb.options.flags import Options
from pyre_nb.options.spelling import choose
from pyre_nb.signature import Signature

MACHINES = {
    "neon": ("aarch64", "", "cortex-a72"),
    "dotprod": ("aarch64", "+dotprod", "neoverse-n1"),
    "i8mm": ("aarch64", "+dotprod,+i8mm", "max,sve=off"),
    "sve128": ("aarch64", "+neon,+sve", "max,sve-default-vector-length=16"),
    "sve256": ("aarch64", "+neon,+sve", "max,sve-default-vector-length=32"),
    "sve512": ("aarch64", "+neon,+sve", "max,sve-default-vector-length=64"),
    "riscv": ("riscv64", "", "rv64"),
    "rvv": ("riscv64", "+v,+zvl256b", "rv64,v=true,vlen=256,vext_spec=v1.0"),
}
"""For each machine: its architecture, the features to compile for, and qemu's name for a CPU that has them."""


def words(*numbers):
    return struct.pack(f"<{len(numbers)}q", *numbers)


def blob(data):
    return words(len(data)) + data


def symbol(name):
    return blob(f"{name}\0".encode())


def listed(parts):
    return words(len(parts)) + b"".join(parts)


def run(*command, given=b""):
    done = subprocess.run(command, input=given, capture_output=True, timeout=300)
    assert done.returncode == 0, f"{command[0]} ended with {done.returncode}: {done.stderr.decode()}"
    return done.stdout


@dataclass(frozen=True)
class Emulated:
    """A program for another processor. It is called as a `Program` is."""

    module: object
    binary: object
    command: tuple

    @cached_property
    def assembly(self):
        return assembly_of(self.module)

    def table_entry(self, kind, key):
        if kind in ("service", "import"):
            return words(1) + symbol(f"service_{key}" if kind == "service" else key)
        return words(0) + blob(self.binary.constants[int(key)].tobytes())

    def __call__(self, *arguments, function=None):
        manifest = self.binary.manifest
        entry = choose({each["name"]: each for each in manifest["functions"]}, function)
        signature = Signature.of(entry)
        job = [
            listed([self.table_entry(each["kind"], each["key"]) for each in manifest["table"]]),
            listed([symbol(each["symbol"]) for each in manifest["initializers"]]),
            symbol(entry["symbol"]),
            listed([blob(x.tobytes()) + words(x.ndim, *x.shape) for x in signature.bind(arguments, {})]),
            listed([words(slot.dtype.itemsize, len(slot.shape)) for slot in signature.results]),
        ]
        answer, results = io.BytesIO(run(*self.command, given=b"".join(job))), []
        if status := int.from_bytes(answer.read(8), "little"):
            raise ExecutionError(manifest["failures"][status - 1]["message"])
        for slot in signature.results:
            shape = np.frombuffer(answer.read(8 * len(slot.shape)), np.int64).tolist()
            elements = answer.read(math.prod(shape) * slot.dtype.itemsize)
            results.append(np.frombuffer(elements, slot.dtype).reshape(shape))
        return results[0] if len(results) == 1 else tuple(results)


@pytest.fixture(scope="session")
def emulated(tmp_path_factory):
    """`emulated(source, machine, *flags)` compiles for one of `MACHINES`, and gives an `Emulated`."""

    @cache
    def tools(architecture):
        gcc, qemu = f"{architecture}-linux-gnu-gcc", f"qemu-{architecture}"
        if missing := [tool for tool in (gcc, qemu) if not shutil.which(tool)]:
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"running {architecture} code needs {' and '.join(missing)}; .ci/run names the Debian packages")
        driver = tmp_path_factory.mktemp(architecture) / "driver.o"
        run(gcc, "-c", Path(__file__).with_name("driver.c"), "-o", driver)
        return gcc, qemu, driver

    def build(source, machine, *flags):
        architecture, features, cpu = MACHINES[machine]
        (gcc, qemu, driver), triple = tools(architecture), f"{architecture}-linux-gnu"
        options = Options(*flags, target_triple=triple, target_cpu="generic", target_cpu_features=features)
        module = lower_to(pyre.parse(source, options), options, "llvm")
        binary, code = serialize(module), tmp_path_factory.mktemp(machine) / "program.o"
        code.write_bytes(binary.code)
        run(gcc, driver, code, "-rdynamic", "-Wl,--no-as-needed", "-lm", "-o", code.with_suffix(""))
        return Emulated(module, binary, (qemu, "-L", f"/usr/{triple}", "-cpu", cpu, code.with_suffix("")))

    return build
