"""The public names, used as a program outside the project would use them."""

import io
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tqdm
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

import pyre_nb as pyre
from pyre_nb.api import sources, stepping
from pyre_nb.pipeline.phases import PHASES
from pyre_nb.pipeline.registry import PASSES

EXAMPLES = Path(__file__).parents[2] / "examples"
LAYER = EXAMPLES / "layer.mlir"
SEVERAL = """
func.func @twice(%x: tensor<3xi32> {iree.abi.name = "x"}) -> tensor<3xi32> {
  %y = arith.addi %x, %x : tensor<3xi32>
  return %y : tensor<3xi32>
}
func.func @both(%x: tensor<3xi32> {iree.abi.name = "x"}, %y: tensor<3xi32> {iree.abi.name = "y"})
    -> (tensor<3xi32>, tensor<3xi32>) {
  %q = arith.divsi %x, %y : tensor<3xi32>
  return %q, %x : tensor<3xi32>, tensor<3xi32>
}
func.func private @hidden() { return }
"""


def layer_case(rows=37):
    random = np.random.default_rng(rows)
    x, weights, bias = (random.standard_normal(shape, np.float32) for shape in [(rows, 256), (256, 128), 128])
    return (x, weights, bias), np.maximum(x @ weights + bias, 0)


def computes_layer(function, rows=37):
    arguments, expected = layer_case(rows)
    np.testing.assert_allclose(function(*arguments), expected, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def layer():
    return pyre.compile(LAYER)


@pytest.fixture(scope="module")
def several():
    return pyre.compile(SEVERAL)


@pytest.fixture
def model():
    return onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        difference (float[n, 4] a, float[4] b) => (float[n, 4] y) { y = Sub(a, b) }""")


def test_every_public_name_resolves():
    assert all(hasattr(pyre, name) for name in dir(pyre))
    assert not hasattr(pyre, "no_such_name")


def test_the_top_level_and_the_runtime_load_no_compiler():
    code = "import sys, pyre_nb; pyre_nb.set_num_threads(1); assert 'xdsl' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("read", [str, Path.read_text], ids=["name", "text"])
def test_sources(read):
    computes_layer(pyre.compile(read(LAYER)))


def test_a_module_is_never_changed_and_later_edits_do_not_reach_the_program(layer):
    module = pyre.parse(LAYER)
    before, program = str(module), pyre.compile(module)
    pyre.opt(module, "canonicalize")
    pyre.interpret(module)
    assert str(module) == before
    module.body.block.erase_op(module.body.block.first_op)
    assert str(program.ir("flow")) == str(layer.ir("flow"))


def test_a_module_made_by_xdsl_alone():
    context = Context()
    for name, dialect in get_all_dialects().items():
        context.register_dialect(name, dialect)
    text = """func.func @main(%a: tensor<1x2xf32>) -> tensor<1x2xf32> {
      %b = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
      %y = linalg.matmul ins(%a, %b : tensor<1x2xf32>, tensor<2x2xf32>) outs(%a : tensor<1x2xf32>) -> tensor<1x2xf32>
      func.return %y : tensor<1x2xf32>
    }"""
    assert pyre.compile(Parser(context, text).parse_module())([[1, 1]]).tolist() == [[5, 7]]


@pytest.mark.parametrize("rows", [0, 1, 1000])
def test_one_compile_serves_every_size(layer, rows):
    computes_layer(layer, rows)


def test_strided_and_read_only_inputs_work_and_stay_as_they_were(layer):
    (x, weights, bias), expected = layer_case()
    arguments = (np.asfortranarray(x), weights[::-1].copy()[::-1], bias.copy())
    for array in arguments:
        array.flags.writeable = False
    np.testing.assert_allclose(layer(*arguments), expected, rtol=1e-4, atol=1e-4)
    assert all(map(np.array_equal, arguments, (x, weights, bias)))


def test_functions_and_inputs_by_name(several):
    x, y = np.int32([7, -8, 9]), np.int32([2, 2, -3])
    assert list(several) == ["twice", "both"] and "hidden" not in several
    assert several["twice"](x).tolist() == [14, -16, 18]
    quotient, same = several["both"](y=y, x=x)
    assert (quotient.tolist(), same.tolist()) == ([3, -4, -3], x.tolist())
    assert not np.shares_memory(same, x)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda program: program(np.int32([1, 2, 3])), "choose one of its functions: twice, both"),
        (lambda program: program["twise"], "did you mean 'twice'"),
        (lambda program: program["hidden"], "no public function 'hidden'"),
        (lambda program: program["twice"](), r"twice\(x: 3xi32\)"),
        (lambda program: program["twice"](np.int32([1, 2])), r"twice\(x: 3xi32\)"),
        (lambda program: program["twice"](np.float32([1, 2, 3])), r"twice\(x: 3xi32\)"),
        (lambda program: program["twice"](z=np.int32([1, 2, 3])), "no argument named 'z'"),
        (lambda program: program["both"](np.int32([1, 2, 3]), np.int32([1, 0, 1])), "zero"),
        (lambda program: pyre.interpret(program.ir("llvm")), "earlier phase"),
        (lambda program: program.ir("flwo"), "did you mean 'flow'"),
    ],
)
def test_bad_uses(several, use, message):
    with pytest.raises(pyre.PyreError, match=message):
        use(several)


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("missing.mlir", (), "missing.mlir"),
        ("missing.onnx", (), "missing.onnx"),
        (str(EXAMPLES / "demo.py"), (), r"pass Path\("),
        (b"module {}", (), "not bytes"),
        (None, (), "not NoneType"),
        ("func.func @f() {\n  arith.nothing\n}", (), "<string>:2:3: error"),
        (SEVERAL, ("--iree-opt-levle=O3",), "did you mean '--iree-opt-level'"),
        (SEVERAL, ("--pyre-input-shape=x=3",), "ONNX"),
        (SEVERAL, ("--iree-input-type=onnx",), "does not fit"),
    ],
)
def test_bad_compiles(source, flags, message):
    with pytest.raises(pyre.PyreError, match=message):
        pyre.compile(source, *flags)


def test_flags_in_every_spelling():
    spellings = [
        pyre.compile("", "--iree-opt-level=O1", "--iree-opt-data-tiling=false"),
        pyre.compile("", ["--iree-opt-level=O1 --iree-opt-data-tiling=false"]),
        pyre.compile("", pyre.Options(opt_level="O1"), data_tiling=False),
    ]
    assert {program.options for program in spellings} == {pyre.Options(opt_level="O1", data_tiling=False)}


@pytest.mark.parametrize("phase", PHASES)
def test_the_text_after_each_phase_compiles_on(layer, phase):
    resumed = pyre.compile(str(layer.ir(phase)), verify_each=True)
    computes_layer(resumed)
    assert resumed.profile(*layer_case()[0]).seconds > 0


def test_a_lowered_module_keeps_its_target():
    module = pyre.compile(LAYER, target_triple="aarch64-linux-gnu").ir("flow")
    assert "fmla" in pyre.compile(module).assembly
    with pytest.raises(pyre.OptionError, match="already lowered"):
        pyre.compile(module, target_triple="x86_64-linux-gnu")


@pytest.mark.filterwarnings("error")
def test_a_flag_whose_phase_is_past_or_whose_partner_is_off_warns(layer):
    module = layer.ir("hal")
    pyre.compile(module, target_cpu="host", execution_model="async-internal", reassociate_fp_reductions=False)
    idle = {
        "--iree-input-demote-f32-to-f16": "past 'hal'",
        "--iree-parameter-export-minimum-size=8": "without --iree-parameter-export",
        "--iree-parameter-splat=unwritten.irpa": "past 'hal'",
        "--iree-dispatch-creation-split-reduction-low-parallelism": "without --iree-dispatch-creation-enable-split",
    }
    with pytest.warns(pyre.PyreWarning) as caught:
        pyre.compile(module, list(idle))
    assert {warning.filename for warning in caught} == {__file__}
    for warning, (flag, reason) in zip(caught, idle.items(), strict=True):
        assert f"{flag.partition('=')[0]} has no effect" in str(warning.message) and reason in str(warning.message)


def test_what_is_one_step_from_a_source_is_told_the_step(layer):
    loaded = pickle.loads(pickle.dumps(layer))
    steps = {layer: "its .source()", pyre.jit(np.exp): "its .ir(", np.exp: "pyre.jit(f).ir(", loaded: "what it was"}
    for given, step in steps.items():
        with pytest.raises(pyre.ParseError, match=re.escape(f"; pass {step}")):
            pyre.interpret(given)
    assert hasattr(layer, "ir") and not hasattr(loaded, "ir")
    with pytest.raises(pyre.PyreError, match="send its program"):
        pickle.dumps(next(iter(layer.functions.values())))


def test_the_text_of_the_code(layer):
    assert "define" in layer.llvm_ir and ".text" in layer.assembly


def test_another_machine_s_program_is_inspected_and_not_called():
    other = "x86_64-linux-gnu" if "x86" not in pyre.Options().target.triple else "aarch64-linux-gnu"
    program = pyre.compile(LAYER, target_triple=other)
    assert "mulps" in program.assembly or "fmla" in program.assembly
    with pytest.raises(pyre.ExecutionError, match="this machine cannot run"):
        computes_layer(program)


def test_a_profile_counts_the_arithmetic_of_dynamic_sizes(layer):
    profile = layer.profile(*layer_case(50)[0])
    assert sum(row.flops for row in profile) == 50 * 128 * (2 * 256 + 2)
    assert {row.name for row in profile} == {dispatch.name for dispatch in layer.dispatches}
    heaviest = max(profile, key=lambda row: row.flops)
    assert heaviest.gflops > 0 and any(source.startswith(f"{LAYER}:8:") for source in heaviest.sources)
    assert heaviest.name in str(profile)


def test_a_large_file_is_read_again_and_must_be_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "LARGE_FILE_BYTES", 1)
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(SEVERAL)
    program = pyre.compile("a.mlir")
    monkeypatch.chdir(EXAMPLES)
    assert "@twice" in str(program.ir("input"))
    (tmp_path / "a.mlir").write_text("")
    with pytest.raises(pyre.PyreError, match="has changed"):
        program.ir("input")


def test_onnx_from_a_proto_and_from_a_file(model, tmp_path):
    before, a, b = model.SerializeToString(), np.ones((3, 4), np.float32), np.arange(4, dtype=np.float32)
    onnx.save(model, tmp_path / "m.onnx")
    for function in (pyre.compile(model), pyre.compile(str(tmp_path / "m.onnx")), pyre.interpret(model)):
        np.testing.assert_array_equal(function(b=b, a=a), a - b)
    assert model.SerializeToString() == before
    assert "a: 3x4xf32" in repr(pyre.compile(model, input_shapes={"a": (3, 4)}))


def test_a_missing_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(pyre.PyreError, match=r"\[onnx\]"):
        pyre.compile(model)


def test_a_bug_in_a_pass_names_the_pass(monkeypatch):
    monkeypatch.setattr(PASSES["iree-convert-to-llvm"], "run", lambda self, module: [][0])
    with pytest.raises(pyre.CompileError, match="pass 'iree-convert-to-llvm': IndexError") as caught:
        pyre.compile(SEVERAL)
    assert isinstance(caught.value.__cause__, IndexError)


@pytest.mark.filterwarnings("error")
def test_a_warning_that_a_filter_makes_an_error_is_no_bug_in_its_pass():
    source, demotion = "func.func @main(%x: f64) -> f64 { return %x : f64 }", "iree-input-conversion-demote-f64-to-f32"
    for keywords in {"demote_f64_to_f32": True}, {"insert_passes": {"input": demotion}}:
        with pytest.raises(pyre.PyreWarning, match="changed public function signatures"):
            pyre.compile(source, **keywords)


def test_a_pass_that_breaks_the_ir_is_named(monkeypatch):
    def drop_return(self, module):
        block = module.body.block.first_op.body.block
        block.erase_op(block.last_op)

    monkeypatch.setattr(PASSES["cse"], "run", drop_return)
    with pytest.raises(pyre.CompileError, match="invalid after pass 'cse'"):
        pyre.opt(SEVERAL, "cse")
    with pytest.raises(pyre.CompileError, match="invalid after pass 'cse'"):
        pyre.compile("func.func @main() { return }", verify_each=True)


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_gets_a_progress_bar(terminal, monkeypatch):
    stream, bar = io.StringIO(), tqdm.tqdm
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(tqdm, "tqdm", lambda **settings: bar(**settings | {"delay": 0}))
    stepping.lower_to(pyre.parse(SEVERAL), pyre.Options(), "flow")
    assert ("compiling" in stream.getvalue()) == terminal


def test_the_demo_matches_numpy_on_the_tuned_path():
    demo = runpy.run_path(str(EXAMPLES / "demo.py"))
    program = pyre.compile(demo["in_mlir"](demo["random_layers"](np.random.default_rng(0))))
    assert "linalg.mmt4d" in str(program.ir("dispatch-creation"))
    assert len(program.dispatches) == 4, "three fused layers and the softmax; the weights are packed at compile time"
    assert all("lowering_config" in str(dispatch.kernel) for dispatch in program.dispatches)
    output = subprocess.run([sys.executable, EXAMPLES / "demo.py"], check=True, capture_output=True, text=True).stdout
    assert "Matches NumPy" in output and "the speed of NumPy" in output
