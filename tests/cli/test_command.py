"""`pyre-nb`, as a shell would use it."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pyre_nb.cli.main import COMMANDS, main
from pyre_nb.options.flags import FLAGS
from pyre_nb.pipeline.registry import PASSES

ROOT = Path(__file__).parents[2]
IREE_FILES = sorted(path.name for path in (ROOT.parent / "shared/corpus/iree/linalg").glob("*.mlir"))
LAYER = "examples/layer.mlir"
SQUARE = """func.func @square(%x: tensor<?xf32>) -> (tensor<?xf32>, index) {
  %c0 = arith.constant 0 : index
  %y = arith.mulf %x, %x : tensor<?xf32>
  %again = arith.mulf %x, %x : tensor<?xf32>
  %n = tensor.dim %y, %c0 : tensor<?xf32>
  return %again, %n : tensor<?xf32>, index
}
"""
BROKEN = "func.func @f(%x: f32) {\n  %y = arith.addi %x, %z : f32\n  return\n}\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """`command(line, stdin="")` runs `pyre-nb` in a new folder that holds a copy of `examples/`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def run(line, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert "internal error" not in err
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.mark.parametrize("name", IREE_FILES or ["absent"])
def test_check_passes_iree_s_own_tests(corpus, command, name):
    result = command(f"check {shlex.quote(str(corpus / 'iree/linalg' / name))}")
    assert result.status == 0, result.err
    assert re.search(r"\n[1-9]\d* passed, 0 failed\n$", result.out)


def test_check_fails_iree_s_test_with_a_changed_value(corpus, command):
    text = (corpus / "iree/linalg/conv2d.mlir").read_text()
    changed = text.replace("1466.0", "1466.001", 1)
    result = command("check -", changed)
    assert changed != text and result.status == 1 and result.out.endswith(" passed, 1 failed\n")


@pytest.mark.parametrize(("old", "new", "line"), [("11.0]]", "11.001]]", 7), ("[6, -5]", "[6, 5]", 15)])
def test_check_places_a_wrong_value_and_goes_on(command, old, new, line):
    result = command("check - examples/checks.mlir", Path("examples/checks.mlir").read_text().replace(old, new))
    assert result.status == 1 and result.out.endswith("\n3 passed, 1 failed\n")
    assert result.err.startswith(f"<stdin>:{line}:3: error: ")


def test_check_fails_a_file_that_is_broken_missing_or_without_tests(command):
    result = command(f"check - missing.mlir {LAYER} examples/checks.mlir", BROKEN)
    assert result.status == 1 and result.out.endswith("\n2 passed, 3 failed\n")


@pytest.mark.parametrize("line", re.findall(r"^pyre-nb (.*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE))
def test_the_readme_s_lines(command, line):
    result = command(line)
    assert (result.status, result.err) == (0, "") and result.out


def test_compile_stops_and_resumes(command):
    iree = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu"
    assert command(f"compile {iree} --iree-llvmcpu-target-cpu=host {LAYER} --compile-to flow -o flow.mlir").status == 0
    assert "flow.executable" in Path("flow.mlir").read_text()
    result = command("run flow.mlir --input=1x256xf32=1 --input=256x128xf32=0.5 --input=128xf32=-100")
    assert result.out == f"1x128xf32=[{' '.join(['28'] * 128)}]\n"


@pytest.mark.parametrize(("kind", "mark"), [("llvm", b"define"), ("asm", b".text"), ("obj", b"\x7fELF")])
def test_compile_emits(command, kind, mark):
    flags = "-iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-triple=x86_64-linux-gnu"
    assert command(f"compile - --emit={kind} {flags} -o out", SQUARE).status == 0
    assert mark in Path("out").read_bytes()


def test_a_failure_leaves_the_old_output_and_nothing_else(command):
    Path("out.mlir").write_text("old")
    result = command("compile - --compile-to=flow -o out.mlir", BROKEN)
    headline, line, caret = result.err.splitlines()
    assert result.status == 1 and headline.startswith("<stdin>:2:") and line == BROKEN.splitlines()[1]
    assert caret.strip() == "^"
    assert Path("out.mlir").read_text() == "old" and sorted(os.listdir()) == ["examples", "out.mlir"]


def test_an_output_that_is_a_link_or_a_pipe_stays_one(command):
    Path("link.mlir").symlink_to("real.mlir")
    assert command("opt -o link.mlir", SQUARE).status == 0
    assert Path("link.mlir").is_symlink() and "@square" in Path("real.mlir").read_text()
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert command("opt -o pipe", SQUARE).status == 0
        assert Path("pipe").is_fifo() and "@square" in pipe.read()


@pytest.mark.parametrize("passes", ["--cse", "-cse", "'--pass-pipeline=builtin.module(func.func(cse))'"])
def test_opt(command, passes):
    result = command(f"opt - {passes}", SQUARE)
    assert result.status == 0 and result.out.count("arith.mulf") == 1


def test_opt_gives_options_to_passes_and_dumps_in_order(command):
    assign = "--iree-hal-assign-target-devices='triple=x86_64-linux-gnu cpu=x86-64-v3'"
    result = command(f"opt --cse {assign} --canonicalize --mlir-print-ir-after-all", SQUARE)
    assert "x86-64-v3" in result.out
    assert re.findall(r"IR Dump After (\S+)", result.err) == ["cse", "iree-hal-assign-target-devices", "canonicalize"]


def test_opt_prints_generic_form_and_locations_that_parse_again(command):
    text = command("opt --mlir-print-op-generic --mlir-print-debuginfo", SQUARE).out
    assert '"arith.mulf"' in text and 'loc("<stdin>":3:' in text
    assert command("opt", text).out == command("opt", SQUARE).out


def test_opt_splits_its_input_and_counts_lines_in_the_whole(command):
    text = f"{SQUARE}// -----\n{BROKEN}// -----\n{SQUARE}"
    result = command("opt --split-input-file", text)
    assert result.status == 1 and result.out.count("@square") == 2 and result.out.count("// -----") == 1
    assert result.err.startswith("<stdin>:10:")
    assert command("opt --split-input-file -o out.mlir", text).status == 1 and not Path("out.mlir").exists()


def test_run_reads_and_writes_files(command):
    np.save("x.npy", np.float32([1, -2, 0.5]))
    assert command("run - --input=@x.npy", SQUARE).out == "3xf32=1 4 0.25\ni64=3\n"
    assert command("run - --function=square --input=@x.npy --output=@y.npy --output=", SQUARE).out == ""
    assert np.load("y.npy").tolist() == [1, 4, 0.25]
    assert command("run - --input=@y.npy --output=@z.bin --output=-", SQUARE).out == "i64=3\n"
    assert command("run - --input=3xf32=@z.bin", SQUARE).out.startswith("3xf32=1 256 ")


def test_bench_makes_up_static_arguments(command):
    static = SQUARE.replace("?", "4096")
    result = command("bench - --repetitions=3", static)
    assert result.status == 0 and "of peak" in result.out and "median of 3" in result.out and "<stdin>:" in result.out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "usage: pyre-nb"),
        ("compiel -", 2, "did you mean 'compile'"),
        ("compile - --mlir-print-op-generic -o out.pyre", 2, "need --compile-to"),
        ("compile - --emit=asm --compile-to=flow", 2, "either"),
        ("compile --emit=asm", 2, "takes one file"),
        ("compile a.mlir b.mlir --emit=asm", 2, "not 2"),
        ("compile - --emit", 2, "needs a value"),
        ("compile - --emit=exe", 2, "takes llvm|asm|obj"),
        ("compile - --compile-to=flwo", 2, "flow"),
        ("compile - --compile-too=flow", 2, "did you mean '--compile-to'"),
        ("compile - --emit=asm --iree-opt-levle=O3", 2, "did you mean '--iree-opt-level'"),
        ("compile - --emit=asm --iree-hal-target-backends=cuda", 2, "takes llvm-cpu"),
        ("compile - --compile-to=flow -o out.mlirbc", 2, "text only"),
        ("compile - --compile-to=flow -o nowhere/out.mlir", 2, "folder that exists"),
        ("compile - --compile-to=flow -o examples", 2, "must name a file"),
        ("compile missing.mlir --emit=asm", 1, "No such file"),
        ("compile examples --emit=asm", 1, "directory"),
        ("opt --canonicalise", 2, "did you mean '--canonicalize'"),
        ("opt --cse=fast", 2, "no option 'fast'"),
        ("opt --cse --pass-pipeline=cse", 2, "not both"),
        ("opt --iree-opt-level=O3", 2, "use compile"),
        ("run -", 1, "square(?xf32)"),
        ("run - --input=2xi32=1", 1, "square(?xf32)"),
        ("run - --input=2xf32=1,2,3", 2, "has 2 elements, but 3"),
        ("run - --input=@missing.npy", 1, "No such file"),
        (f"run - --input=@{LAYER}", 1, "not a .npy file"),
        ("run - --input=2xf32 --function=squre", 1, "did you mean 'square'"),
        ("run - --input=2xf32 --output=y.npy", 2, "--output=@y.npy"),
        ("run - --input=2xf32 --output=-", 2, "the 2 results"),
        ("check", 2, "one or more files"),
        ("bench -", 2, "dynamic sizes"),
        ("bench - --repetitions=0", 2, "at least 1"),
    ],
)
def test_mistakes(command, line, status, message):
    result = command(line, SQUARE)
    assert (result.status, result.out) == (status, "") and message in result.err


def test_help_lists_every_command_flag_and_pass(command):
    for line, names in [("--help", COMMANDS), ("compile --help", FLAGS), ("run -h", FLAGS), ("opt --help", PASSES)]:
        result = command(line)
        assert result.status == 0 and all(name in result.out for name in names)


def test_as_a_process_whose_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "pyre_nb", "opt", "--cse"]
    result = subprocess.run(line, input=SQUARE, text=True, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, "")
