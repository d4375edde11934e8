"""A second opinion on what the ops mean: run a trial with IREE, and hold it to the interpreter's bounds."""

import re
import subprocess

from fuzz.trials import Failure, Trial, mismatch

FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-llvmcpu-enable-ukernels=none",  # in IREE 3.14 they give wrong results for mmt4d with odd tiles
    "--iree-input-demote-f64-to-f32=false",
    "--mlir-disable-threading",
)


def attempt_with_iree(trial: Trial) -> Failure | None:
    import iree.runtime
    from iree.compiler.tools.binaries import find_tool

    command = [find_tool("iree-compile"), *FLAGS, "-"]
    compiled = subprocess.run(command, input=trial.source.encode(), capture_output=True, timeout=120)
    if compiled.returncode:
        return Failure("refused by IREE", compiled.stderr.decode(errors="replace")[:300])
    config = iree.runtime.Config("local-sync")
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, compiled.stdout)
    types = re.findall(r": (\w+)", trial.source.partition("@main(")[2].partition(")")[0])
    arguments = [x if type == "tensor" else int(x) for x, type in zip(trial.arguments, types, strict=True)]
    returned = iree.runtime.load_vm_module(module, config)["main"](*arguments)
    results = returned if isinstance(returned, tuple | list) else [returned]
    return mismatch("IREE differs", tuple(x.to_host() for x in results), trial.expected)


def suits_iree(trial: Trial) -> bool:
    """Whether the program avoids empty tensors, and the element types that IREE may store in another way."""
    return not re.search(r"[<x](0x|bf16>|f64>|index>|i1>)", trial.source)
