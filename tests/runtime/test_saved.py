"""Saved programs and pickles."""

import copy
import os
import pickle
import platform
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main

WEIGHTS = np.random.default_rng(0).standard_normal((33, 70), np.float32)
SOURCE = f"""
util.global private mutable @calls = dense<0> : tensor<i32>
func.func @main(%x: tensor<?x33xf32>, %start: tensor<?x70xf32>) -> tensor<?x70xf32> {{
  %w = arith.constant dense<"0x{WEIGHTS.tobytes().hex()}"> : tensor<33x70xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x33xf32>, tensor<33x70xf32>)
                     outs(%start : tensor<?x70xf32>) -> tensor<?x70xf32>
  return %y : tensor<?x70xf32>
}}
func.func @count() -> tensor<i32> {{
  %one = arith.constant dense<1> : tensor<i32>
  %old = util.global.load @calls : tensor<i32>
  %new = arith.addi %old, %one : tensor<i32>
  util.global.store %new, @calls : tensor<i32>
  return %new : tensor<i32>
}}
func.func @tables() -> (tensor<2xbf16>, tensor<3xi1>, tensor<0xf64>) {{
  %a = arith.constant dense<[1.5, -2.0]> : tensor<2xbf16>
  %b = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %c = arith.constant dense<> : tensor<0xf64>
  return %a, %b, %c : tensor<2xbf16>, tensor<3xi1>, tensor<0xf64>
}}
func.func @divide(%a: i32, %b: i32) -> i32 {{
  %c = arith.divsi %a, %b : i32
  return %c : i32
}}"""
X, START = WEIGHTS.T[:9].copy(), WEIGHTS[:9].copy()


@pytest.fixture(scope="module")
def program():
    return pyre.compile(SOURCE)


@pytest.fixture
def file(program, tmp_path):
    program.save(path := tmp_path / "modèle 1.pyre")
    return path


def assert_is_the_program(loaded):
    np.testing.assert_allclose(loaded(X, START), X @ WEIGHTS + START, atol=1e-4)
    assert [loaded["count"](), loaded["count"]()] == [1, 2]
    assert [each.tolist() for each in loaded["tables"]()] == [[1.5, -2.0], [True, False, True], []]
    with pytest.raises(pyre.ExecutionError, match=r"arith.divsi %a, %b"):
        loaded["divide"](1, 0)


def test_a_file_holds_the_program_as_it_was_compiled(program, tmp_path):
    program["count"]()
    program.save(first := tmp_path / "first")
    assert_is_the_program(loaded := pyre.load(first))
    assert np.array_equal(loaded(X, START), program(X, START))
    loaded.save(second := tmp_path / "second")
    assert second.read_bytes() == first.read_bytes()
    assert [row.name for row in loaded.profile(X, START)] == [row.name for row in program.profile(X, START)]
    with pytest.raises(pyre.PyreError, match="compile its source"):
        loaded.ir("flow")


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda program: pickle.loads(pickle.dumps(program))])
def test_pickles(program, copied):
    assert_is_the_program(copied(program))


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the files hold x86-64 Linux code"
)
def test_what_version_1_wrote_still_opens():
    "Both files are `SOURCE` compiled for a generic x86-64. They stand for users' files, and are never written again."
    folder = Path(__file__).with_name("version_1")
    for loaded in pyre.load(folder / "program.pyre"), pickle.loads((folder / "program.pickle").read_bytes()):
        assert_is_the_program(loaded)
        rows = np.tile(X, (300, 1))  # enough for several workgroups
        np.testing.assert_allclose(loaded(rows, rows @ WEIGHTS), 2 * rows @ WEIGHTS, atol=1e-4)
        assert loaded.profile(X, START).seconds > 0


def test_a_new_process_imports_no_compiler_and_compiles_nothing(program, file):
    script = """if True:
        import pickle, sys, llvmlite.binding, pyre_nb
        del llvmlite.binding.parse_assembly
        program = pyre_nb.load(sys.argv[1])
        assert "xdsl" not in sys.modules
        pickle.dump(program(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"""
    output = subprocess.check_output([sys.executable, "-c", script, file], input=pickle.dumps((X, START)))
    assert np.array_equal(pickle.loads(output), program(X, START))


def test_weights_are_used_where_they_lie(file):
    loaded = pyre.load(file)
    with file.open("r+b") as stream:
        stream.seek(file.read_bytes().index(WEIGHTS[0, :4].tobytes()))
        stream.write(np.float32(1000).tobytes())
    assert loaded(np.eye(1, 33, dtype=np.float32), np.zeros((1, 70), np.float32))[0, 0] == 1000


def test_a_killed_save_leaves_the_old_file(file):
    script = """if True:
        import os, sys, pyre_nb.runtime.program as programs
        def dying(binary):
            yield bytes(100_000)
            os.kill(os.getpid(), 9)
        programs.pieces_of = dying
        programs.load(sys.argv[1]).save(sys.argv[1])"""
    assert subprocess.run([sys.executable, "-c", script, file]).returncode == -signal.SIGKILL
    assert_is_the_program(pyre.load(file))


def test_any_cut_or_changed_byte_is_refused(file):
    data, random = file.read_bytes(), np.random.default_rng(0)
    places = [*range(70), *random.integers(70, len(data), 200), len(data) - 1]
    for place in places:
        for spoiled in (data[:place], data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :]):
            file.write_bytes(spoiled)
            with pytest.raises(pyre.ParseError, match=file.name):
                pyre.load(file)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "damaged"),
        (lambda data: data[:8] + struct.pack("<I", 2), "cut short"),
        (lambda data: data[:8] + struct.pack("<I", 2) + bytes(100), "format 2.*newer"),
        (lambda data: SOURCE.encode(), "not a saved program"),
    ],
)
def test_messages(file, spoil, message):
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(pyre.ParseError, match=message):
        pyre.load(file)


def test_bad_paths(program, file, tmp_path):
    for use in [
        lambda: pyre.load(tmp_path),
        lambda: pyre.load(tmp_path / "missing.pyre"),
        lambda: pyre.load(3),
        lambda: program.save(tmp_path),
        lambda: program.save(tmp_path / "no" / "folder.pyre"),
        lambda: pyre.compile(str(file)),
    ]:
        with pytest.raises(pyre.PyreError):
            use()
    assert os.listdir(tmp_path) == [file.name]


def test_a_program_for_another_machine_saves_and_does_not_load(tmp_path):
    pyre.compile(SOURCE, target_triple="riscv64-linux-gnu").save(file := tmp_path / "other.pyre")
    with pytest.raises(pyre.ExecutionError, match=r"other\.pyre.*compiled for riscv64"):
        pyre.load(file)


def test_the_command_writes_and_runs_saved_programs(tmp_path, capsys):
    (source := tmp_path / "in.mlir").write_text(SOURCE)
    output = str(tmp_path / "out.vmfb")
    assert main(["compile", str(source), "-o", output]) == 0
    assert_is_the_program(pyre.load(output))
    assert main(["run", output, "--function=divide", "--input=i32=9", "--input=i32=2"]) == 0
    assert capsys.readouterr().out == "i32=4\n"
    assert main(["run", output, "--iree-opt-level=O1"]) == 2
    assert main(["opt", output]) == 1 and "compiled program" in capsys.readouterr().err


@pytest.mark.slow
def test_batches_on_a_cluster():
    example = Path(__file__).parents[2] / "examples" / "cluster.py"
    assert subprocess.check_output([sys.executable, example], text=True, timeout=300) == "8 batches match NumPy\n"
