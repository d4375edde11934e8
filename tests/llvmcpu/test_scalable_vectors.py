"""Scalable vectors: in the interpreter for any vscale, on the host with a vscale of 1, and under qemu for SVE."""

import random

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.codegen.samples import dense_layer
from pyre_nb.interpreter.machine import Interpreter

SVE = {"target_triple": "aarch64-linux-gnu", "target_cpu_features": "+sve"}
TO_1D, TRANSFERS = "iree-llvmcpu-2d-scalable-to-1d-scalable", "iree-llvmcpu-vector-transfer-lowering"


def whole_numbers(*shapes, dtype=np.float32):
    values = np.random.default_rng(0)
    return [values.integers(-4, 5, shape).astype(dtype) for shape in shapes]


def config(levels):
    return f"{{lowering_config = #iree_codegen.lowering_config<tile_sizes = {levels}>}}"


def matmul(m, n, k, attributes="", name="main", element="f32"):
    a, b, c = (f"tensor<{rows}x{columns}x{element}>" for rows, columns in [(m, k), (k, n), (m, n)])
    return f"""func.func @{name}(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %y = linalg.matmul {attributes} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %y : {c}
    }}"""


def returning(type, body):
    return f"func.func @main() -> {type} {{ {body} return %y : {type} }}"


@pytest.mark.parametrize("vscale", [1, 2, 5])
def test_the_interpreter_plays_any_processor(vscale):
    for type, body, expected in [
        ("index", "%y = vector.vscale", vscale),
        ("vector<2x[2]xf32>", "%y = arith.constant dense<3.0> : vector<2x[2]xf32>", np.full((2, 2 * vscale), 3)),
        ("vector<[2]xindex>", "%y = vector.step : vector<[2]xindex>", np.arange(2 * vscale)),
        (
            "vector<2x[2]xi1>",
            "%y = vector.constant_mask [1, 2] : vector<2x[2]xi1>",
            [[1] * 2 * vscale, [0] * 2 * vscale],
        ),
    ]:
        np.testing.assert_array_equal(pyre.interpret(returning(type, body), vscale=vscale)(), expected, strict=False)


@pytest.mark.parametrize(
    "body",
    [
        "%y = arith.constant dense<[1.0, 2.0]> : vector<[2]xf32>",
        "%x = ub.poison : vector<2xf32> %y = vector.broadcast %x : vector<2xf32> to vector<[2]xf32>",
        "%x = ub.poison : vector<2xf32> %y = vector.shape_cast %x : vector<2xf32> to vector<[2]xf32>",
        "%x = ub.poison : vector<2xf32> %y = vector.transpose %x, [0] : vector<2xf32> to vector<[2]xf32>",
    ],
)
def test_a_fixed_vector_does_not_pass_for_a_scalable_one(body):
    with pytest.raises(pyre.PyreError):
        pyre.parse(returning("vector<[2]xf32>", body))


def add(levels):
    type = "tensor<?x?xf32>"
    return f"""func.func @main(%x: {type}) -> {type} {{
      %y = linalg.add {config(levels)} ins(%x, %x : {type}, {type}) outs(%x : {type}) -> {type}
      return %y : {type}
    }}"""


SME = "iree-hal-assign-target-devices{triple=aarch64-linux-gnu features=+sve,+sme},"


@pytest.mark.parametrize("pipeline", [TO_1D + "{assume-arm-sme}", SME + TO_1D])
def test_only_the_last_size_stays_scalable(filecheck, pipeline):
    module, [x] = pyre.opt(add("[[0, 0], [[4], [4]]]"), pipeline), whole_numbers((7, 9))
    filecheck(module, "CHECK: scf.for\nCHECK: <add> {{.*}}[0, 0], [4, [4]]]>\nCHECK-NOT: scf.for")
    np.testing.assert_array_equal(pyre.interpret(module)(x), 2 * x)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (add("[[0, 0], [[4], [4]]]"), ""),
        (add("[[0, 0], [4, [4]]]"), "assume-arm-sme"),
        (matmul(9, 9, 9, config("[[0, 0, 0], [[4], [4], 0]]")), "assume-arm-sme"),
        (
            f"""func.func @main(%x: tensor<9x9xf32>, %s: f32) -> tensor<9x9xf32> {{
              %f = linalg.fill {config("[[0, 0], [[4], [4]]]")} ins(%s : f32)
                  outs(%x : tensor<9x9xf32>) -> tensor<9x9xf32>
              %t = linalg.transpose ins(%x : tensor<9x9xf32>) outs(%f : tensor<9x9xf32>) permutation = [1, 0]
                  {config("[[0, 0], [[4], [4]]]")}
              return %t : tensor<9x9xf32>
            }}""",
            "assume-arm-sme",
        ),
    ],
    ids=["no SME", "one size", "matmul", "fill and transpose"],
)
def test_other_tiles_keep_their_sizes(source, options):
    assert str(pyre.opt(source, f"{TO_1D}{{{options}}}")) == str(pyre.parse(source))


def copy(type, between="", written=None, layout=""):
    return f"""func.func @main(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {{
      %c0 = arith.constant 0 : index
      %pad = arith.constant 9.0 : f32
      %v = vector.transfer_read %x[%c0, %c0], %pad {layout} : memref<?x?xf32>, vector<{type}xf32>
      {between}
      vector.transfer_write %{"w" if between else "v"}, %y[%c0, %c0] : vector<{written or type}xf32>, memref<?x?xf32>
      return
    }}"""


TURNED = copy("2x[4]", "%w = vector.transpose %v, [1, 0] : vector<2x[4]xf32> to vector<[4]x2xf32>", "[4]x2")
COLUMNS = copy("2x[4]", layout="{permutation_map = affine_map<(r, c) -> (c, r)>}")

MASKED = (
    copy("2x[4]")
    .replace("%pad  :", "%pad, %mask :")
    .replace("%y[%c0, %c0]", "%y[%c0, %c0], %other")
    .replace(
        "%v =",
        """%c3 = arith.constant 3 : index
    %mask = vector.create_mask %c3, %c3 : vector<2x[4]xi1>
    %other = vector.constant_mask [1, 4] : vector<2x[4]xi1>
    %v =""",
    )
)


@pytest.mark.parametrize(
    ("source", "needs_loops"),
    [
        (copy("2x[4]"), False),
        (copy("[4]x2"), True),
        (copy("[2]x[2]"), True),
        (TURNED, True),
        (COLUMNS, True),
        (MASKED, False),
    ],
    ids=range(6),
)
def test_scalable_transfers(filecheck, source, needs_loops):
    filecheck(pyre.opt(source, TRANSFERS), "CHECK: vector.transfer" if needs_loops else "CHECK: vector.maskedload")
    module = pyre.parse(str(pyre.opt(source, TRANSFERS + "{enable-scalable-lowerings}")))
    filecheck(module, "CHECK: vector.vscale\nCHECK: scf.for" if needs_loops else "CHECK-NOT: scf.for")
    assert "vector.transfer" not in str(module) and "vector.transpose" not in str(module)
    for vscale, shape in [(1, (7, 7)), (2, (7, 6)), (3, (1, 13))]:
        [x], (before, after) = whole_numbers(shape), np.zeros((2, 7, 7), np.float32)
        Interpreter(pyre.parse(source), vscale=vscale).call("main", x, before)
        Interpreter(module, vscale=vscale).call("main", x, after)
        np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 24))])
def test_random_scalable_tiles_are_right_at_every_length(seed):
    rng = random.Random(seed)
    m, n, k = (rng.choice([1, 3, 9, 21]) for _ in range(3))

    def level(*loops):
        return [rng.choice([0, 2, 3, [1], [3], [4], [4], [8]]) if loop in loops else 0 for loop in range(3)]

    source, (a, b) = dense_layer(m, n, k, [level(0), level(0, 1), level(2)]), whole_numbers((m, k), (k, n))
    program = pyre.compile(source)
    lowered = pyre.parse(str(program.ir("hal")))
    for run in (program, pyre.interpret(lowered, vscale=2), pyre.interpret(lowered, vscale=3)):
        np.testing.assert_array_equal(run(a, b), np.maximum(a @ b, 0), err_msg=str(source))


def test_a_config_and_a_target_as_iree_writes_them():
    sizes = "distribution = [8, 64, 0], vector_common_parallel = [8, [8], 0], vector_reduction = [0, 0, 4]"
    target = '#hal.executable.target<"llvm-cpu", "embedded-elf-arm_64", {cpu = "", cpu_features = "+sve,+reserve-x18"}>'
    source = matmul(16, 70, 9, f"{{lowering_config = #iree_cpu.lowering_config<{sizes}>}}")
    program = pyre.compile(f"module attributes {{hal.executable.target = {target}}} {{ {source} }}")
    a, b, c = whole_numbers((16, 9), (9, 70), (16, 70))
    np.testing.assert_array_equal(pyre.interpret(program.ir("hal"), vscale=3)(a, b, c), a @ b + c)
    assert "fmla\tz" in program.assembly


def test_the_flag_keeps_to_neon():
    assert "fmla\tz" not in pyre.compile(matmul(9, 40, 5), enable_scalable_vectorization=False, **SVE).assembly


def test_scalable_llvm_ir_prints_and_parses():
    program = pyre.compile(matmul(3, 9, 5), **SVE)
    assert (
        pyre.compile(str(program.ir("llvm"))).llvm_ir == program.llvm_ir and "<vscale x 4 x float>" in program.llvm_ir
    )


PRODUCTS = {"odd": (13, 71, 37), "narrow": (2, 5, 3), "row": (1, 130, 9), "dynamic": ("?", "?", "?")}


@pytest.mark.parametrize("machine", ["sve128", "sve256", pytest.param("sve512", marks=pytest.mark.slow)])
def test_matmul_under_qemu(emulated, machine):
    program = emulated("".join(matmul(*sizes, name=name) for name, sizes in PRODUCTS.items()), machine)
    for name, (m, n, k) in [*list(PRODUCTS.items())[:-1], ("dynamic", (19, 45, 7)), ("dynamic", (1, 1, 0))]:
        a, b, c = whole_numbers((m, k), (k, n), (m, n))
        np.testing.assert_array_equal(program(a, b, c, function=name), a @ b + c, err_msg=name)
    assert "fmla\tz" in program.assembly and "fmla\tv" not in program.assembly


@pytest.mark.slow
@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64", "i8", "i32", "i64"])
def test_epilogues_under_qemu(emulated, element):
    floats = "math.exp math.tanh math.erf math.log math.sin math.floor math.rsqrt math.powf arith.remf arith.maximumf"
    integers = "arith.muli arith.divsi arith.remui arith.maxsi arith.shli math.ctlz math.absi math.ipowi"
    type, ops = f"tensor<37x{element}>", (floats if "f" in element else integers).split()
    source = "".join(
        f"""func.func @f{i}(%x: {type}) -> {type} {{
          %y = linalg.map ins(%x : {type}) outs(%x : {type}) {config("[[0], [[8]]]")} (%a: {element}) {{
            %r = {op} %a{", %a" * (op.startswith("arith") or "pow" in op)} : {element}
            linalg.yield %r : {element}
          }}
          return %y : {type}
        }}"""
        for i, op in enumerate(ops)
    )
    program, oracle = emulated(source, "sve256"), pyre.interpret(source)
    x = (np.arange(37) % 5 + 1.25).astype(oracle["f0"].signature.arguments[0].dtype)
    for i, op in enumerate(ops):
        actual, expected = (y.astype(np.float64) for y in (program(x, function=f"f{i}"), oracle[f"f{i}"](x)))
        np.testing.assert_allclose(actual, expected, rtol=1e-2 if "16" in element else 1e-5, err_msg=op)
    assert "whilelo" in program.assembly


LANES = """
func.func @main(%x: memref<?x2xf32>, %i: index) -> (index, f32, f32, f32, index) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %v = vector.transfer_read %x[%c0, %c0], %pad {permutation_map = affine_map<(r, c) -> (r)>}
    : memref<?x2xf32>, vector<[8]xf32>
  %sum = vector.reduction <add>, %v : vector<[8]xf32> into f32
  %most = vector.reduction <maximumf>, %v : vector<[8]xf32> into f32
  %lane = vector.extract %v[%i] : f32 from vector<[8]xf32>
  %steps = vector.step : vector<[8]xindex>
  %total = vector.reduction <add>, %steps : vector<[8]xindex> into index
  %vscale = vector.vscale
  return %vscale, %sum, %most, %lane, %total : index, f32, f32, f32, index
}"""


@pytest.mark.parametrize("bits", [256, pytest.param(512, marks=pytest.mark.slow)])
def test_lanes_under_qemu(emulated, bits):
    x = np.arange(42, dtype=np.float32).reshape(21, 2)
    empty = pyre.compile("module {}", **SVE).ir("executable-configurations")
    source = f"{str(empty).splitlines()[0]} {LANES} }}"
    assert list(emulated(source, f"sve{bits}")(x, 13)) == list(pyre.interpret(LANES, vscale=bits // 128)(x, 13))
