"""The compile cache: a hit is a load, and whatever could change the program is a miss."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import pyre_nb as pyre
import pyre_nb.api.program


def adding(number, type="f32"):
    return f"""
    func.func @main(%x: tensor<3x{type}>) -> tensor<3x{type}> {{
      %c = arith.constant dense<{number:.1f}> : tensor<3x{type}>
      %y = arith.addf %x, %c : tensor<3x{type}>
      return %y : tensor<3x{type}>
    }}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYRE_CACHE", "1")
    monkeypatch.setenv("PYRE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    "A list with an item for each real compile."
    seen, serialize = [], pyre_nb.api.program.serialize
    monkeypatch.setattr(pyre_nb.api.program, "serialize", lambda module: seen.append(1) or serialize(module))
    return seen


def test_a_hit_is_the_same_program(compiles):
    first, second = pyre.compile(adding(1)), pyre.compile(adding(1))
    assert len(compiles) == 1 and list(second([1, 2, 3])) == [2, 3, 4]
    assert str(second.ir("flow")) == str(first.ir("flow")) and second.profile([1, 2, 3])[0].flops == 3


def test_other_sources_and_flags_miss(compiles, tmp_path):
    file = tmp_path / "add.mlir"
    for number, flags in [(1, ""), (2, ""), (2, "--iree-opt-level=O0"), (2, "--iree-llvmcpu-target-cpu=generic")] * 2:
        file.write_text(adding(number))
        assert pyre.compile(file, flags)([0, 0, 0])[0] == number
    assert len(compiles) == 4


def test_external_weights_are_part_of_the_key(compiles, tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]> g (float[3] x) => (float[3] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    assert [pyre.compile(model)([0, 0, 0])[2] for _ in range(2)] == [3, 3] and len(compiles) == 1
    onnx.save(model, file := tmp_path / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    assert [pyre.compile(file)([0, 0, 0])[2] for _ in range(2)] == [3, 3] and len(compiles) == 2
    np.float32([4, 5, 6]).tofile(tmp_path / "w.bin")
    assert pyre.compile(file)([0, 0, 0])[2] == 6


def test_warnings_and_own_passes_happen_every_time(folder):
    seen = []
    for _ in range(2):
        with pytest.warns(pyre.PyreWarning):
            pyre.compile(adding(1, "f64"), demote_f64_to_f32=True)
        pyre.compile(adding(1), insert_passes={"flow": seen.append})
    assert len(seen) == 2 and not folder.exists()


def test_it_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setenv("PYRE_CACHE", "0")
    pyre.compile(adding(1))
    assert not folder.exists()


def test_a_damaged_entry_or_an_unusable_folder_is_a_miss(folder, compiles, monkeypatch):
    pyre.compile(adding(1))
    [entry] = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [pyre.compile(adding(1))([0, 0, 0])[0] for _ in range(2)] == [1, 1] and len(compiles) == 2
    monkeypatch.setenv("PYRE_CACHE_DIR", str(entry / "inside a file"))
    assert pyre.compile(adding(1))([0, 0, 0])[0] == 1


def test_the_longest_unused_go_first(folder, compiles, monkeypatch):
    pyre.compile(adding(1))
    [entry] = folder.iterdir()
    limit = entry.stat().st_size * 5 // 2
    monkeypatch.setattr(pyre_nb.api.cache, "size_limit", lambda: limit)
    (folder / "mine.pyre").write_bytes(bytes(100_000))
    for number in (2, 1, 3, 1):
        pyre.compile(adding(number))
    assert len(compiles) == 3 and len(list(folder.iterdir())) == 3 and (folder / "mine.pyre").exists()


@pytest.mark.slow
def test_processes_share_a_folder(folder):
    script = "import sys, pyre_nb; assert all(pyre_nb.compile(sys.argv[1])([0, 0, 0])[0] == 7 for _ in range(5))"
    processes = [subprocess.Popen([sys.executable, "-c", script, adding(7)]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0] and len(list(folder.iterdir())) == 1
