"""Choosing a front end, plug-ins, and the errors that all MLIR front ends share."""

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main

PROGRAM = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.add %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
TOY = PROGRAM.replace("stablehlo.add %x, %x", "toy.scale %x, by = 3")
PLUG_IN = """
from pyre_nb.input.builder.loops import elementwise
from pyre_nb.input.mlir.nodes import FrontEnd

FRONT_END = FrontEnd(("toy",), {"toy.scale": lambda n: elementwise(lambda a: a * n.get("by", float), n.tensor())})
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a distribution as pip would leave it: a module, and metadata with an entry point."""

    def installed(entry):
        (tmp_path / "toy_dialect.py").write_text(PLUG_IN)
        (info := tmp_path / "toy_dialect-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-dialect\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[pyre_nb.input_types]\n{entry}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return installed


def test_a_plug_in_adds_a_type(install):
    with pytest.raises(pyre.PyreError, match="the dialect 'toy' is not supported"):
        pyre.parse(TOY)
    install("toy = toy_dialect:FRONT_END")
    for flags in ([], ["--iree-input-type=toy"]):
        assert pyre.compile(TOY, *flags)(np.float32([1, 2])).tolist() == [3, 6]
    with pytest.raises(pyre.PyreError, match="use --iree-input-type=toy"):
        pyre.parse(TOY, input_type="stablehlo")
    with pytest.raises(pyre.PyreError, match=r"must be one of .*stablehlo.*toy"):
        pyre.parse(TOY, input_type="unheard_of")
    with pytest.raises(pyre.PyreError, match="no one input type reads stablehlo and toy"):
        pyre.parse(TOY.replace("  return", "  %z = stablehlo.add %y, %y : tensor<?xf32>\n  return"))


@pytest.mark.parametrize("entry", ["toy = toy_dialect:MISSING", "toy = toy_dialect:elementwise"])
def test_a_broken_plug_in_is_named_and_harms_no_other_type(install, entry):
    install(entry)
    with pytest.raises(pyre.PyreError, match="the input type 'toy'"):
        pyre.parse(TOY)
    assert "linalg.generic" in str(pyre.parse(PROGRAM))


def test_a_wrong_type_names_the_right_one():
    with pytest.raises(pyre.PyreError, match=r"2:8: error: --iree-input-type=none .* use --iree-input-type=stablehlo"):
        pyre.compile(PROGRAM, "--iree-input-type=none")


def test_unsupported_ops_are_listed_together():
    lines = ["%a = stablehlo.infeed ?? odd syntax", '%b = "stablehlo.send"(%x) : () -> ()', "%c = stablehlo.infeed %x"]
    with pytest.raises(pyre.PyreError) as caught:
        pyre.parse(PROGRAM.replace("  return", "\n".join([*lines, "// stablehlo.recv", "  return"])))
    assert caught.value.message.splitlines()[1:] == ["  stablehlo.infeed: lines 3, 5", "  stablehlo.send: line 4"]


def test_the_commands_take_a_front_end_s_file(tmp_path, capsys):
    (file := tmp_path / "add.mlir").write_text(PROGRAM)
    assert main(["opt", str(file), "--split-input-file", "--cse"]) == 0
    assert "linalg.generic" in capsys.readouterr().out
    assert main(["run", str(file), "--input=2xf32=4", "--iree-input-type=stablehlo"]) == 0
    assert "8 8" in capsys.readouterr().out
    assert main(["run", str(file), "--iree-input-type=stablehl0"]) == 2
