"""A file as editors, exporters and other tools leave it gives the clean file's result, by every way in."""

import io
import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main

T, V = "tensor<2xf32>", "!torch.vtensor<[2],f32>"
OPS = {  # the type, and the op in its custom and its generic form
    "linalg": (T, f"arith.addf %x, %x NOTE : {T}", f'"arith.addf"(%x, %x) NOTE : ({T}, {T}) -> {T}'),
    "stablehlo": (T, f"stablehlo.add %x, %x NOTE : {T}", f'"stablehlo.add"(%x, %x) NOTE : ({T}, {T}) -> {T}'),
    "tosa": (T, f"tosa.add %x, %x NOTE : ({T}, {T}) -> {T}", f'"tosa.add"(%x, %x) NOTE : ({T}, {T}) -> {T}'),
    "torch": (
        V,
        f"torch.aten.mul.Tensor %x, %x NOTE : {V}, {V} -> {V}",
        f'"torch.aten.mul.Tensor"(%x, %x) NOTE : ({V}, {V}) -> {V}',
    ),
}
NOTES = '{my.note = #my.thing<"größe", [1 -> 2]>, my.kind = !my.type<3>, "odd name" = "\\C3\\A9\\n", my.flag}'


def clean(kind, note=""):
    type, op, _ = OPS[kind]
    return f"""// Twice two is two times two.
func.func @main(%x: {type}) -> {type} {{
  %y = {op.replace("NOTE", note)}
  return %y : {type}
}}
"""


def generic(kind):
    type, _, op = OPS[kind]
    return f""""builtin.module"() ({{
  "func.func"() <{{function_type = ({type}) -> {type}, sym_name = "main"}}> ({{
  ^bb0(%x: {type}):
    %y = {op.replace("NOTE", "")}
    "func.return"(%y) : ({type}) -> ()
  }}) : () -> ()
}}) : () -> ()"""


def with_locations(kind):
    text = re.sub(r"(?m)^(  \S.*|\})$", r"\1 loc(#b)", clean(kind)).replace(") -> ", ' loc("x")) -> ', 1)
    place = r'"C:\\Users\\José\\net.py":3:1 to :9'
    return f'#a = loc({place})\n{text}#b = loc(callsite("层"(#a) at fused[#a, unknown]))\n'


def with_notes(kind):
    text = clean(kind, NOTES).replace(") -> ", f" {NOTES}) -> ", 1).replace(" {\n", f" attributes {NOTES} {{\n", 1)
    return f"module @m attributes {NOTES} {{\n{text}}}"


FORMS = {
    "windows": lambda kind: "\ufeff" + clean(kind).replace("\n", "\r\n"),
    "tabs": lambda kind: clean(kind).replace(" ", "\t"),
    "comments": lambda kind: clean(kind).replace("\n", ' // größe 大小 🙂 "{ \u2028 #-} {-#\n').rstrip(),
    "name": lambda kind: clean(kind).replace("@main", '@"größe 大小"'),
    "locations": with_locations,
    "nested": lambda kind: f"module {{ module @empty {{}} module @inner {{ module {{\n{clean(kind)}}} }} }}",
    "notes": with_notes,
    "generic": generic,
}


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "données d'été 模型 (1)").mkdir()
    return path


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        found, (out, err) = main(list(map(str, words))), capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", OPS)
def test_every_input_type(kind, form, folder, command):
    text, x = FORMS[form](kind), np.float32([2, 0])
    (file := folder / "réseau.mlir").write_bytes(text.encode())
    assert pyre.interpret(text)(x).tolist() == [4, 0]
    for printed in (
        command("opt", "-", "--cse", "--split-input-file", "--mlir-print-op-generic", stdin=text.encode()),
        command("compile", file, "--compile-to=flow", "--mlir-print-debuginfo"),
    ):
        assert pyre.interpret(printed)(x).tolist() == [4, 0]
    command("compile", file, "-o", folder / "réseau.pyre")
    np.save(folder / "é.npy", x)
    assert command("run", folder / "réseau.pyre", f"--input=@{folder / 'é.npy'}") == "2xf32=4 0\n"


CHECK = """// A comment.
func.func @main() {
  %x = util.unfoldable_constant dense<[1.0, // one
                                       2.0]> : tensor<2xf32>
  check.expect_eq_const(%x, dense<[1.0, 2.0]> : tensor<2xf32>) : tensor<2xf32>
  return
}
"""
ENGINE = """// A comment.
func.func @main(%x: vector<16xi32>) -> vector<16xi32> {
  %y = aievec.add_elem %x, %x : vector<16xi32>
  return %y : vector<16xi32>
}
"""
SPEC = """// A comment.
pdl.pattern : benefit(1) {
  %type = pdl.type
  %x = pdl.operand
  %old = pdl.operation "arith.addf"(%x, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %old {
    pdl.replace %old with (%x : !pdl.value)
  }
}
"""


def untidy(text):
    return ("\ufeff" + text.replace("  ", "\t").replace("\n", " // é > 大\r\n")).encode()


def test_the_other_commands_and_specs(folder, command):
    file, spec = folder / "é.mlir", folder / "règle.mlir"
    file.write_bytes(untidy(f"module {{ module {{\n{CHECK}}} }}"))
    assert "1 passed, 0 failed" in command("check", file) and "ms a call" in command("bench", file, "--repetitions=1")
    for to in (["--aievec-to-cpp", "--aie2"], ["--mlir-to-llvmir"]):
        file.write_bytes(untidy(f"module {{ module {{\n{ENGINE}}} }}"))
        assert command("translate", file, *to) == command("translate", *to, stdin=ENGINE.encode())
    spec.write_bytes(untidy(SPEC))
    assert pyre.compile(clean("linalg"), pdl_spec=spec)([2, 3]).tolist() == [2, 3]


def test_modules_that_use_the_same_names_stay_apart():
    part = """module @NAME {
      util.global private mutable @k = VALUE : i32
      func.func private @get() -> i32 { %k = util.global.load @k : i32  return %k : i32 }
      func.func @main() -> i32 { %k = func.call @get() : () -> i32  return %k : i32 }
    }"""
    program = pyre.compile("".join(part.replace("NAME", n).replace("VALUE", v) for n, v in ("a1", "b2")))
    assert {name: program[name]() for name in program} == {"main": 1, "b.main": 2}


def test_an_onnx_model_with_foreign_names(folder, command):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["批 n"]) for name in ("entrée", '出 "y"'))
    weight = onnx.numpy_helper.from_array(np.float32([2]), "poids/é")
    node = onnx.helper.make_node("Mul", [x.name, weight.name], [y.name], name="层\\1\n")
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "réseau", [x], [y], [weight]))
    onnx.save(
        model,
        file := folder / "MODÈLE.ONNX",
        "protobuf",
        save_as_external_data=True,
        location="é.bin",
        size_threshold=0,
    )
    assert command("run", file, "--input=2xf32=2,0") == "2xf32=4 0\n"
    printed = command("compile", file, "--compile-to=llvm", "--mlir-print-debuginfo")
    assert pyre.compile(printed)(entrée=[2, 0]).tolist() == [4, 0]


@pytest.mark.parametrize(
    "words",
    ["compile -o /dev/null", "opt", "opt --split-input-file", "translate --aievec-to-cpp", "run", "check", "bench"],
)
def test_bytecode_is_named_with_the_way_to_convert_it(words, folder, command):
    for name in ("a.mlirbc", "a.mlir"):
        (folder / name).write_bytes(data := b"ML\xefR\x0dMLIR22.0.0git\x00\x01\x1b")
        for file in (folder / name, "-"):
            assert re.search("MLIR bytecode.*iree-opt", command(*words.split(), file, stdin=data, status=1))
    with pytest.raises(pyre.OptionError, match="MLIR bytecode"):
        pyre.Options(pdl_spec=folder / "a.mlirbc")


def test_another_encoding_is_named_with_its_line(folder, command):
    (file := folder / "a.mlir").write_bytes("module {\n  // é\n}".encode("latin-1"))
    assert re.search(r"a.mlir:2:6: error: .*not UTF-8", command("opt", file, status=1))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems insist that a file's name is text")
def test_a_name_that_is_not_text_in_a_locale_that_is_not_unicode(tmp_path):
    text = CHECK.replace("@main", '@"größe 大小"')
    (file := tmp_path / os.fsdecode(b"caf\xe9.mlir")).write_bytes(text.encode())
    code = "import sys; from pyre_nb.cli.main import main; f = sys.argv[1]; sys.exit(main(['check', f]) "
    code += "or main(['opt', f, '--mlir-print-debuginfo', '-o', f]) or main(['compile', f, '--compile-to=llvm']))"
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = subprocess.run([sys.executable, "-c", code, file], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert list(pyre.compile(done.stdout.partition(b"0 failed\n")[2].decode())) == ["größe 大小"]
