"""Programs with parameters: every flag's effect, saving and pickling, and agreement with IREE's tools."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import pyre_nb as pyre
from pyre_nb.cli.main import main
from pyre_nb.parameters.archives import read_archive

W, B, X = (np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32) for shape in [(5, 70), 70, (6, 5)])
LAYER = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<5x70xf32>
func.func @main(%x: tensor<6x5xf32>) -> tensor<6x70xf32> {
  %w = util.global.load @w : tensor<5x70xf32>
  %b = flow.tensor.constant #stream.parameter.named<"model"::"b"> : tensor<70xf32>
  %e = tensor.empty() : tensor<6x70xf32>
  %init = linalg.broadcast ins(%b : tensor<70xf32>) outs(%e : tensor<6x70xf32>) dimensions = [0]
  %y = linalg.matmul ins(%x, %w : tensor<6x5xf32>, tensor<5x70xf32>) outs(%init : tensor<6x70xf32>) -> tensor<6x70xf32>
  return %y : tensor<6x70xf32>
}"""
INLINE = LAYER.replace('#flow.parameter.named<"model"::"w">', f"dense<{W.tolist()}>").replace(
    'flow.tensor.constant #stream.parameter.named<"model"::"b">', f"arith.constant dense<{B.tolist()}>"
)
GIVEN = ["model=w.irpa"]


@pytest.fixture(autouse=True)
def in_a_folder_with_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyre.save_parameters("w.irpa", {"w": W, "b": B})


def is_right(program):
    return np.array_equal(program(X), X @ W + B)


def lengths(file):
    return {key: entry.length for key, entry in read_archive(file).items()}


OTHER_FLAGS = ["--iree-opt-level=O0", "--iree-opt-data-tiling", "--iree-opt-const-expr-hoisting=0"]


@pytest.mark.parametrize("flags", ["", *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_FLAGS)])
def test_every_stage_prints_parses_and_runs(flags):
    program = pyre.compile(LAYER, flags, parameters=GIVEN)
    assert is_right(program) and is_right(pyre.interpret(LAYER, parameters=GIVEN))
    for phase in ("input", "global-optimization", "flow", "stream"):
        assert is_right(pyre.interpret(str(program.ir(phase)), parameters=GIVEN)), phase
    for phase in ("stream", "llvm"):
        assert is_right(pyre.compile(str(program.ir(phase)), parameters=GIVEN))


def test_a_call_runs_the_kernels_that_it_would_with_the_weights_inside():
    outside, inside = pyre.compile(LAYER, parameters=GIVEN), pyre.compile(INLINE)
    [ours], [theirs] = outside.profile(X), inside.profile(X)
    sizes = {each.name: each.tile_sizes for each in outside.dispatches}
    assert sizes[ours.name] == inside.dispatches[0].tile_sizes and ours.flops == theirs.flops
    assert "linalg.pack" in str(outside.ir("global-optimization")).partition("util.initializer")[2]
    assert outside["main"]._instance.lock is None


KINDS = """
util.global private mutable @count = #flow.parameter.named<"ints", {offset = 4}> : tensor<2xi32>
util.global private mutable @step = #flow.parameter.named<"ints", {length = 4}> : i32
util.global private @half = #flow.parameter.named<"half"> : f16
util.global private @mask = #flow.parameter.named<"mask"> : tensor<3xi1>
util.global private @none = #flow.parameter.named<"none"> : tensor<0xf32>
util.global private @unused = #flow.parameter.named<"ints"> : tensor<3xi32>
func.func @main() -> (tensor<2xi32>, i32, f16, tensor<3xi32>, tensor<0xf32>) {
  %count = util.global.load @count : tensor<2xi32>
  %twice = arith.addi %count, %count : tensor<2xi32>
  util.global.store %twice, @count : tensor<2xi32>
  %step = util.global.load @step : i32
  %half = util.global.load @half : f16
  %mask = util.global.load @mask : tensor<3xi1>
  %bits = arith.extui %mask : tensor<3xi1> to tensor<3xi32>
  %none = util.global.load @none : tensor<0xf32>
  return %twice, %step, %half, %bits, %none : tensor<2xi32>, i32, f16, tensor<3xi32>, tensor<0xf32>
}"""


def test_scalars_parts_booleans_and_state():
    arrays = {"ints": np.int32([-7, 1, 2]), "half": np.float16(0.5), "mask": np.uint8([0, 2, 1]), "none": np.zeros(0)}
    pyre.save_parameters("k.irpa", arrays)
    before, everything = (
        Path("k.irpa").read_bytes(),
        {"parameter_import": "k.irpa", "parameter_import_maximum_size": 99},
    )
    compiled = pyre.compile(KINDS, parameters="k.irpa")
    encoded = pyre.compile(KINDS, parameter_encoder_output_file="encoder.mlir")
    encoded.save("encoded.pyre")
    pyre.encode_parameters("encoder.mlir", "e.irpa", parameters="k.irpa")
    for program in (
        compiled,
        pyre.interpret(KINDS, parameters="k.irpa"),
        pyre.compile(KINDS, **everything),
        pyre.compile(KINDS, **everything, parameter_export="x.irpa", parameters="x.irpa"),
        pyre.load("encoded.pyre", "encoded=e.irpa"),
    ):
        program()
        assert [x.tolist() for x in program()] == [[4, 8], -7, 0.5, [0, 1, 1], []]
    assert pickle.loads(pickle.dumps(compiled))()[0].tolist() == [2, 4] and Path("k.irpa").read_bytes() == before


def test_archives_share_a_scope_and_the_first_wins():
    save_file({"w": W}, "first.safetensors")
    pyre.save_parameters("second.irpa", {"w": -W, "b": B})
    pyre.save_parameters("unscoped.irpa", {"w": -W, "b": -B})
    assert is_right(pyre.compile(LAYER, parameters=["unscoped.irpa", "model=first.safetensors", "model=second.irpa"]))


def test_parameters_pass_through_a_front_end():
    source = """
    util.global private @u = #stream.parameter.named<"u"> : tensor<2xui8>
    util.global private @c = #flow.parameter.named<"c"> : tensor<2xcomplex<f32>>
    func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {
      %u = util.global.load @u : tensor<2xui8>
      %c = util.global.load @c : tensor<2xcomplex<f32>>
      %floats = stablehlo.convert %u : (tensor<2xui8>) -> tensor<2xf32>
      %imaginary = stablehlo.imag %c : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
      return %floats, %imaginary : tensor<2xf32>, tensor<2xf32>
    }"""
    pyre.save_parameters("u.irpa", {"u": np.uint8([1, 200]), "c": np.complex64([1 + 2j, 3 - 4j])})
    assert [x.tolist() for x in pyre.compile(source, parameters="u.irpa")()] == [[1, 200], [2, -4]]


def test_a_type_conversion_casts_the_stored_type():
    with pytest.warns(pyre.PyreWarning):
        program = pyre.compile(LAYER, demote_f32_to_f16=True, parameters=GIVEN)
    assert np.array_equal(program(X.astype(np.float16)), X @ W + B)


@pytest.mark.parametrize(
    "arrays, scope, message",
    [
        ({"w": W}, "model=", "'b' of the scope 'model' is not in bad.irpa"),
        ({"w": W, "b": B}, "", "--parameters=model=bad.irpa"),
        ({"w": W, "b": B[1:]}, "model=", "'b' of the scope 'model' has 276 bytes in bad.irpa, but .* 280"),
        ({"w": W.astype(float), "b": B}, "model=", "'w' of the scope 'model' has 2,800 bytes"),
    ],
)
def test_a_missing_key_or_wrong_length_is_named(arrays, scope, message):
    pyre.save_parameters("bad.irpa", arrays)
    pyre.compile(LAYER).save("layer.pyre")
    for make, source in [(pyre.compile, LAYER), (pyre.interpret, LAYER), (pyre.load, "layer.pyre")]:
        with pytest.raises(pyre.ArgumentError, match=message):
            make(source, parameters=f"{scope}bad.irpa")


@pytest.mark.parametrize(
    "value",
    [
        '<"w">',
        '<"w"> : tensor<*xf32>',
        '<"w"> : memref<3xf32>',
        '<"w"> : tensor<3xi4>',
        '<"w", {offset = -1}> : f32',
        '<"w", {stride = 1}> : f32',
        '<"w", 3> : f32',
        '<"a":"w"> : f32',
    ],
)
def test_a_malformed_reference_is_refused_at_its_line(value):
    with pytest.raises(pyre.PyreError, match=r"<string>:[23]:") as caught:
        pyre.compile(f"\nutil.global @w = #flow.parameter.named{value}\n")
    assert "internal" not in str(caught.value)


def test_a_file_leaves_parameters_out_and_a_pickle_takes_them_along():
    program, unbound = pyre.compile(LAYER, parameters=GIVEN), pyre.compile(LAYER)
    program.save("bound.pyre")
    unbound.save("unbound.pyre")
    assert Path("bound.pyre").read_bytes() == Path("unbound.pyre").read_bytes()
    for attempt in (
        lambda: pyre.load("bound.pyre"),
        lambda: unbound(X),
        lambda: pickle.loads(pickle.dumps(unbound))(X),
    ):
        with pytest.raises(pyre.PyreError, match="of the scope 'model' is missing"):
            attempt()
    loaded = pyre.load("bound.pyre", GIVEN)
    pyre.save_parameters("w.irpa", {})
    assert is_right(loaded) and is_right(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(loaded)))))


def test_a_saved_file_does_not_grow_with_its_parameters():
    pyre.save_parameters("big.irpa", {"w": np.ones((5, 70_000), np.float32), "b": np.ones(70_000, np.float32)})
    pyre.compile(LAYER.replace("70", "70000"), parameters="model=big.irpa").save("big.pyre")
    assert Path("big.pyre").stat().st_size < 100_000


def test_loading_imports_no_xdsl():
    save_file({"w": W, "b": B}, "w.safetensors")
    pyre.compile(LAYER).save("layer.pyre")
    script = f"""import sys, pyre_nb
program = pyre_nb.load("layer.pyre", parameters=["model=w.safetensors", "w.irpa"])
print(program({X.tolist()}).tolist(), "xdsl" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{(X @ W + B).tolist()} False\n"


def left(*flags, **keywords):
    text = str(pyre.compile(LAYER, *flags, **keywords).ir("global-optimization"))
    return {key for key in "wb" if f'::"{key}"' in text}


def test_import():
    opened = "--iree-parameter-import=model=w.irpa"
    assert left(opened, "--iree-parameter-import-keys=w") == {"b"}
    assert left(opened, "--iree-parameter-import-maximum-size=279") == {"w", "b"}
    assert left(opened, "--iree-parameter-import-maximum-size=280") == {"w"}
    assert left(parameter_import=["w.irpa", "other=w.irpa"], parameter_import_maximum_size=9999) == {"w", "b"}
    with pytest.warns(pyre.PyreWarning, match="nothing is imported"):
        assert left(opened) == {"w", "b"}
    with pytest.warns(pyre.PyreWarning, match="not imported: 'w,b'"):
        assert left(opened, "--iree-parameter-import-keys=w,b") == {"w", "b"}
    both = [opened, "--iree-parameter-import-keys=w", "--iree-parameter-import-keys=b"]
    assert is_right(program := pyre.compile(LAYER, both)) and is_right(pyre.interpret(LAYER, both))
    assert "util.initializer" not in str(program.ir("flow"))
    pyre.save_parameters("w.irpa", {"w": B, "b": B})
    with pytest.raises(pyre.ArgumentError, match="<string>:2:1: error: the parameter 'w'"):
        pyre.compile(LAYER, both)


def test_export():
    program = pyre.compile(INLINE, "--iree-parameter-export=s=out.irpa", parameters="s=out.irpa")
    small, large = sorted(lengths("out.irpa").values())
    assert is_right(program) and small == B.nbytes and large >= W.nbytes
    assert "util.initializer" not in (text := str(program.ir("flow"))) and "dense_resource" not in text
    for minimum, count in [(280, 2), (281, 1)]:
        flags = f"--iree-parameter-export=out.irpa --iree-parameter-export-minimum-size={minimum}"
        assert is_right(pyre.compile(INLINE, flags, parameters="out.irpa")) and len(lengths("out.irpa")) == count
    with pytest.warns(pyre.PyreWarning, match="none.irpa is not written"):
        assert is_right(pyre.compile(INLINE, parameter_export="none.irpa", parameter_export_minimum_size=10**6))
    assert not Path("none.irpa").exists()


def test_export_without_evaluation_keeps_the_sources_weights():
    path = Path("rate=1.irpa")
    assert is_right(pyre.compile(INLINE, parameter_export=path, const_eval=False, parameters=path))
    assert read_archive(str(path))["w"].pattern.tobytes() == W.tobytes()


def test_no_archive_can_make_a_checked_divisor_zero():
    source = """func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
      %d = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
      %y = arith.divsi %x, %d : tensor<3xi32>
      return %y : tensor<3xi32>
    }"""
    with pytest.warns(pyre.PyreWarning, match="not written"):
        program = pyre.compile(source, parameter_export="d.irpa", parameter_splat="0.irpa", parameters="0.irpa")
    assert program([6, 6, 6]).tolist() == [6, 3, 2]
    named = source.replace("arith.constant dense<[1, 2, 3]>", 'flow.tensor.constant #flow.parameter.named<"d">')
    with pytest.raises(pyre.ExecutionError, match="zero"):
        pyre.compile(named, parameter_splat="0.irpa", parameters="0.irpa")([6, 6, 6])


def test_splat():
    program = pyre.compile(LAYER, "--iree-parameter-splat=0.irpa", parameters="model=0.irpa")
    assert lengths("0.irpa") == {"w": W.nbytes, "b": B.nbytes} and not program(X).any()
    assert all(entry.is_splat for entry in read_archive("0.irpa").values())
    assert str(program.ir("flow")) == str(pyre.compile(LAYER).ir("flow"))
    pyre.compile(INLINE, parameter_splat="0.irpa")
    assert lengths("0.irpa") == {}
    with pytest.raises(pyre.CompileError, match="cannot stand in for both"):
        pyre.compile(LAYER.replace('"model"::"b"', '"other"::"w"'), parameter_splat="0.irpa")


@pytest.mark.parametrize("tiling", ["", pytest.param("--iree-opt-data-tiling", marks=pytest.mark.slow)])
@pytest.mark.parametrize("mode, count, originals", [("consolidate", 2, []), ("overlay", 1, GIVEN)])
def test_encoder(mode, count, originals, tiling):
    flags = f"--iree-parameter-encoder-output-file=encoder.mlir --iree-parameter-encoder-mode={mode} {tiling}"
    program = pyre.compile(LAYER, flags, "--iree-parameter-encoder-output-scope=packed")
    program.save("layer.pyre")
    pyre.encode_parameters("encoder.mlir", "e.irpa", parameters=GIVEN)
    assert list(lengths("e.irpa")) == [f"parameter{i}" for i in range(count)]
    assert is_right(pyre.load("layer.pyre", ["packed=e.irpa", *originals]))
    assert "util.initializer" not in str(program.ir("flow"))
    assert main(["run", "encoder.mlir", "--parameters=model=w.irpa", "--output=@compiled.irpa"]) == 0
    assert Path("compiled.irpa").read_bytes() == Path("e.irpa").read_bytes()


def test_an_encoder_with_nothing_to_do_and_one_in_bytecode():
    assert is_right(pyre.compile(INLINE, parameter_encoder_output_file="encoder.mlir"))
    pyre.encode_parameters("encoder.mlir", "e.irpa")
    assert lengths("e.irpa") == {}
    with pytest.raises(pyre.OptionError, match="it is text"):
        pyre.compile(LAYER, parameter_encoder_output_file="encoder.mlirbc")


def test_combining_initializers_leaves_a_read_before_the_store():
    source = """
    util.global private @late : i32
    util.global private @copy : i32
    util.initializer {
      %early = util.global.load @late : i32
      util.global.store %early, @copy : i32
      util.return
    }
    util.initializer {
      %one = arith.constant 1 : i32
      util.global.store %one, @late : i32
      util.return
    }
    func.func @main() -> (i32, i32) {
      %copy = util.global.load @copy : i32
      %late = util.global.load @late : i32
      return %copy, %late : i32, i32
    }"""
    module = pyre.opt(source, "iree-util-combine-initializers")
    assert str(module).count("util.initializer") == 1 and pyre.interpret(module)() == (0, 1)


@pytest.mark.parametrize("name", ["export", "splat"])
def test_a_deprecated_alias_warns_once_and_works(name):
    with pytest.warns(pyre.PyreWarning, match=f"deprecated; use --iree-parameter-{name}") as caught:
        pyre.compile(INLINE, f"--iree-opt-{name}-parameters=out.irpa")
    assert len(caught) == 1 and Path("out.irpa").exists()


def test_the_cache_serves_no_stale_weights_and_skips_no_file(monkeypatch):
    monkeypatch.setenv("PYRE_CACHE", "1")
    monkeypatch.setenv("PYRE_CACHE_DIR", "cache")
    for sign in (1, -1):
        pyre.save_parameters("w.irpa", {"w": sign * W, "b": sign * B})
        for keywords in ({"parameters": GIVEN}, {"parameter_import": GIVEN, "parameter_import_maximum_size": 9999}):
            assert np.array_equal(pyre.compile(LAYER, **keywords)(X), sign * (X @ W + B))
        for flag in ("parameter_export", "parameter_splat", "parameter_encoder_output_file"):
            program = pyre.compile(INLINE, **{flag: "out.irpa"})
            Path("out.irpa").unlink()
            assert program.dispatches and not Path("out.irpa").exists()
    assert len(list(Path("cache").iterdir())) == 1


def test_the_commands(capsys):
    Path("layer.mlir").write_text(LAYER)
    np.save("x.npy", X)
    assert main(["compile", "layer.mlir", "-o", "layer.pyre"]) == 0
    for file in ("layer.mlir", "layer.pyre"):
        assert main(["run", file, "--parameters=model=w.irpa", "--input=@x.npy", "--output=@y.npy"]) == 0
        assert np.array_equal(np.load("y.npy"), X @ W + B)
        assert main(["run", file, "--input=@x.npy"]) == 1 and "--parameters=model=FILE" in capsys.readouterr().err
    assert main(["bench", "layer.pyre", "--parameters", "model=w.irpa", "--repetitions=1"]) == 0
    Path("test.mlir").write_text(f"""func.func @bias() {{
      %b = flow.tensor.constant #flow.parameter.named<"b"> : tensor<70xf32>
      check.expect_eq_const(%b, dense<{B.tolist()}> : tensor<70xf32>) : tensor<70xf32>
      return
    }}""")
    assert main(["check", "test.mlir", "--parameters=w.irpa"]) == 0
    assert main(["run", "test.mlir", "--parameters=w.irpa", "--find-guilty-pass"]) == 0
    assert main(["opt", "layer.mlir", "--iree-io-import-parameters=paths=model=w.irpa keys=w,b"]) == 0
    assert "parameter.named" not in capsys.readouterr().out


def iree(tool, *words):
    path = shutil.which(f"iree-{tool}", path=Path(sys.executable).parent) or pytest.skip("IREE is not installed")
    return subprocess.run([path, *words], check=True, capture_output=True, text=True, timeout=120).stdout


FOR_CPU = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"]


def test_irees_tools_read_our_archives():
    Path("layer.mlir").write_text(str(pyre.parse(LAYER)))
    np.save("x.npy", X)
    iree("compile", "layer.mlir", *FOR_CPU, "-o", "layer.vmfb")
    pyre.compile(LAYER, parameter_splat="0.irpa")
    pyre.save_parameters("mixed.irpa", {"b": np.broadcast_to(np.float32(2), 70), "odd": np.int8([1, 2, 3]), "w": W})
    for file, expected in [("w.irpa", X @ W + B), ("0.irpa", 0 * X @ W), ("mixed.irpa", X @ W + 2)]:
        iree("run-module", "--module=layer.vmfb", f"--parameters=model={file}", "--input=@x.npy", "--output=@y.npy")
        assert np.array_equal(np.load("y.npy"), expected)
    pyre.compile(INLINE, parameter_export="out.irpa")
    for key, entry in read_archive("out.irpa").items():
        assert f"`{key}`" in iree("dump-parameters", "--parameters=out.irpa")
        iree("dump-parameters", "--parameters=out.irpa", "--parameter_mode=preload", f"--extract={key}=entry.bin")
        assert Path("entry.bin").read_bytes() == entry.pattern.tobytes()
    pyre.save_parameters("empty.irpa", {})
    assert "0 entries" in iree("dump-parameters", "--parameters=empty.irpa")


def test_we_read_irees_archives():
    source = LAYER.replace(
        '%b = flow.tensor.constant #stream.parameter.named<"model"::"b">', "%b = util.global.load @b"
    )
    source = 'util.global private @b = #flow.parameter.named<"model"::"b"> : tensor<70xf32>' + source
    inside = source.replace(' = #flow.parameter.named<"model"::"w">', f" {{noinline}} = dense<{W.tolist()}>")
    inside = inside.replace(' = #flow.parameter.named<"model"::"b">', " {noinline} = dense<1.5>")
    Path("inside.mlir").write_text(inside.replace("{noinline}", "<inlining_policy = #util.inline.never>"))
    flags = ["--iree-parameter-export=model=theirs.irpa", "--iree-parameter-splat=0.irpa"]
    iree("compile", "inside.mlir", *FOR_CPU, *flags, "--compile-to=global-optimization", "-o", "out.mlir")
    pyre.compile(source).save("layer.pyre")
    assert np.array_equal(pyre.load("layer.pyre", "model=theirs.irpa")(X), X @ W + 1.5)
    assert not pyre.load("layer.pyre", "model=0.irpa")(X).any()
