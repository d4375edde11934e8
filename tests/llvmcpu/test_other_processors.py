"""Whole programs on every kind of processor: the host's own levels natively, and the others under qemu."""

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.cli.main import main
from pyre_nb.options.targets import Target

LAYERS = """
func.func @matmul(%a: tensor<13x37xf32>, %b: tensor<37x29xf32>, %c: tensor<13x29xf32>) -> tensor<13x29xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<13x37xf32>, tensor<37x29xf32>) outs(%c : tensor<13x29xf32>)
      -> tensor<13x29xf32>
  return %0 : tensor<13x29xf32>
}
func.func @bytes(%a: tensor<13x37xi8>, %b: tensor<37x29xi8>, %c: tensor<13x29xi32>) -> tensor<13x29xi32> {
  %0 = linalg.matmul ins(%a, %b : tensor<13x37xi8>, tensor<37x29xi8>) outs(%c : tensor<13x29xi32>) -> tensor<13x29xi32>
  return %0 : tensor<13x29xi32>
}
func.func @convolution(%x: tensor<1x9x11x5xf32>, %w: tensor<3x3x5x7xf32>, %y: tensor<1x7x9x7xf32>)
    -> tensor<1x7x9x7xf32> {
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x9x11x5xf32>, tensor<3x3x5x7xf32>)
      outs(%y : tensor<1x7x9x7xf32>) -> tensor<1x7x9x7xf32>
  return %0 : tensor<1x7x9x7xf32>
}
func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}"""
RANDOM = np.random.default_rng(0)


def floats(*shapes):
    return [RANDOM.standard_normal(shape, np.float32) for shape in shapes]


ARGUMENTS = {
    "matmul": floats((13, 37), (37, 29), (13, 29)),
    "bytes": [
        *(RANDOM.choice(np.int8([-128, -128, -1, 0, 5, 127]), shape) for shape in [(13, 37), (37, 29)]),
        RANDOM.integers(-(2**31), 2**31, (13, 29), np.int32),
    ],
    "convolution": floats((1, 9, 11, 5), (3, 3, 5, 7), (1, 7, 9, 7)),
    "softmax": floats((5, 43)),
}
INSTRUCTIONS = {"neon": "fmla", "dotprod": "sdot", "i8mm": "smmla", "riscv": "fmadd.s", "rvv": "vfmacc"}


def slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


def check_layers(call):
    oracle = pyre.interpret(LAYERS)
    for name, arguments in ARGUMENTS.items():
        actual, expected = call(name, arguments), oracle[name](*arguments)
        if name == "bytes":
            np.testing.assert_array_equal(actual, expected)
        else:
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("machine", ["i8mm", "rvv", *slow("neon", "dotprod", "sve128", "sve512", "riscv")])
def test_layers_under_qemu(emulated, machine):
    program = emulated(LAYERS, machine)
    check_layers(lambda name, arguments: program(*arguments, function=name))
    assert machine not in INSTRUCTIONS or INSTRUCTIONS[machine] in program.assembly


@pytest.mark.parametrize("cpu", ["x86-64", *slow("x86-64-v3", "x86-64-v4")])
def test_layers_at_each_level_of_x86(cpu):
    program = pyre.compile(LAYERS, target_triple="x86_64-linux-gnu", target_cpu=cpu)
    if not program.options.target.runs_on_host():
        pytest.skip(f"this machine cannot run code for {cpu}")
    check_layers(lambda name, arguments: program[name](*arguments))


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4"])
def test_the_linalg_corpus_at_each_level_of_x86(corpus, cpu, capsys):
    if not Target.resolve("x86_64-linux-gnu", cpu).runs_on_host():
        pytest.skip(f"this machine cannot run code for {cpu}")
    files = sorted(map(str, (corpus / "iree" / "linalg").glob("*.mlir")))
    assert main(["check", f"--iree-llvmcpu-target-cpu={cpu}", *files]) == 0, capsys.readouterr().err


@pytest.mark.parametrize(
    "cpu, features, has_vectors",
    [("", "", False), ("", "+v", True), ("sifive-p670", "", True), ("sifive-p670", "-v", False)],
)
def test_risc_v_has_vectors_only_if_asked(cpu, features, has_vectors):
    source = DIVIDE.replace("divsi", "addi").replace("3x", "64x")
    program = pyre.compile(source, target_triple="riscv64", target_cpu=cpu, target_cpu_features=features)
    assert ("vadd" in program.assembly) == has_vectors


DIVIDE = """
func.func @main(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
  %0 = arith.divsi %a, %b : tensor<3xi32>
  return %0 : tensor<3xi32>
}"""


def test_a_failure_is_reported_on_another_processor_too(emulated):
    program = emulated(DIVIDE, "riscv")
    assert program([7, -7, 0], [2, 2, 5]).tolist() == [3, -3, 0]
    with pytest.raises(pyre.PyreError, match="by zero"):
        program([1, 2, 3], [1, 0, 1])


def test_foreign_code_is_not_called():
    with pytest.raises(pyre.PyreError, match="cannot run"):
        pyre.compile(DIVIDE, target_triple="riscv64-linux-gnu")([1, 2, 3], [1, 1, 1])
