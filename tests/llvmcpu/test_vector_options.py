"""The options of the vector lowering passes."""

import re

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.interpreter.machine import Interpreter
from pyre_nb.pipeline.parsing import make_pass

VIRTUAL, TRANSPOSE = "iree-llvmcpu-virtual-vector-lowering", "iree-llvmcpu-vector-transpose-lowering"


def copy(layout=""):
    return f"""func.func @f(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %i: index, %j: index) {{
      %pad = arith.constant -1.0 : f32
      %v = vector.transfer_read %x[%i, %j], %pad {layout} : memref<?x?xf32>, vector<2x4xf32>
      vector.transfer_write %v, %y[%j, %i] : vector<2x4xf32>, memref<?x?xf32>
      return
    }}"""


@pytest.mark.parametrize(
    ("mode", "checks"),
    [
        ("none", "CHECK-NOT: scf.if"),
        ("''", "CHECK-NOT: scf.if"),
        (
            "linalg-copy",
            """CHECK: %[[S:.*]] = memref.alloca() {{.*}} memref<2x4xf32>
            CHECK: scf.if
            CHECK-NEXT: transfer_read %x{{.*}}in_bounds = [true, true]
            CHECK: linalg.fill
            CHECK-NEXT: memref.copy
            CHECK-NEXT: transfer_read %[[S]][{{.*}}in_bounds = [true, true]
            CHECK: scf.if
            CHECK: transfer_write %v, %[[S]][
            CHECK-NEXT: memref.copy""",
        ),
        (
            "vector-transfers",
            """CHECK: %[[S:.*]] = memref.alloca() {{.*}} memref<2x4xf32>
            CHECK: } else {
            CHECK-NEXT: transfer_read %x
            CHECK-NEXT: transfer_write {{.*}}, %[[S]][
            CHECK-NEXT: transfer_read %[[S]][
            CHECK-NOT: memref.copy""",
        ),
    ],
    ids=range(4),
)
@pytest.mark.parametrize("layout", ["", "{permutation_map = affine_map<(r, c) -> (c, r)>}"], ids=["plain", "turned"])
def test_split_transfers(filecheck, mode, checks, layout):
    modules = pyre.parse(copy(layout)), pyre.parse(str(pyre.opt(copy(layout), f"{VIRTUAL}{{split-transfers={mode}}}")))
    if not layout:
        filecheck(modules[1], checks)
    x = np.arange(30, dtype=np.float32).reshape(5, 6)
    for corner in [(0, 0), (3, 2), (4, 2), (1, 3), (5, 0), (2, 6)]:
        before, after = np.zeros((2, 6, 7), np.float32)
        for module, y in zip(modules, (before, after), strict=True):
            Interpreter(module).call("f", x, y, *map(np.int64, corner))
        np.testing.assert_array_equal(after, before)


BYTES = """func.func @f(%a: vector<4x8xi8>, %b: vector<4x8xi8>, %c: vector<4x4xi32>) -> vector<4x4xi32> {
  %x = arith.extsi %a : vector<4x8xi8> to vector<4x8xi32>
  %y = arith.extsi %b : vector<4x8xi8> to vector<4x8xi32>
  %d = vector.contract {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
    affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}
    %x, %y, %c : vector<4x8xi32>, vector<4x8xi32> into vector<4x4xi32>
  return %d : vector<4x4xi32>
}"""


@pytest.mark.parametrize("enabled", [False, True])
def test_bytes_go_to_the_matrix_instruction_when_asked(filecheck, same_results, enabled):
    a = (np.arange(32) * 8 - 128).astype(np.int8).reshape(4, 8)
    target = make_pass("iree-hal-assign-target-devices", "triple=aarch64-linux-gnu features=+i8mm")
    steps = [target, make_pass(VIRTUAL, f"enable-arm-i8mm={enabled}")]
    module = same_results(BYTES, steps, a, a[::-1], np.ones((4, 4), np.int32))
    filecheck(module, "CHECK-NOT: arith.muli\nCHECK: mmla" if enabled else "CHECK: arith.muli")


def test_an_unknown_way_to_split_is_refused():
    with pytest.raises(pyre.PyreError, match="linalg-copy"):
        make_pass(VIRTUAL, "split-transfers=linalg")


def transposing(height, width, element="f32"):
    before, after = f"vector<{height}x{width}x{element}>", f"vector<{width}x{height}x{element}>"
    return f"""func.func @f(%x: {before}) -> {after} {{
      %y = vector.transpose %x, [1, 0] : {before} to {after}
      return %y : {after}
    }}"""


UNPACK_8, UNPACK_16 = "[0, 8, 1, 9, 4, 12, 5, 13]", "[0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29]"


@pytest.mark.parametrize(
    ("shape", "element", "avx2", "checks"),
    [
        ((8, 8), "f32", True, f"CHECK: {UNPACK_8}\nCHECK: [0, 1, 2, 3, 8, 9, 10, 11]"),
        ((4, 8), "f32", True, f"CHECK: {UNPACK_8}\nCHECK: [2, 3, 10, 11, 6, 7, 14, 15]"),
        ((8, 8), "f32", False, f"CHECK-NOT: {UNPACK_8}"),
        ((8, 8), "i32", True, f"CHECK-NOT: {UNPACK_8}"),
        ((7, 8), "f32", True, f"CHECK-NOT: {UNPACK_8}"),
        ((16, 16), "f32", False, f"CHECK: {UNPACK_16}\nCHECK: [0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24,"),
        ((16, 16), "i32", False, f"CHECK: {UNPACK_16}"),
    ],
    ids=range(7),
)
def test_transposes(filecheck, same_results, shape, element, avx2, checks):
    x = np.arange(np.prod(shape), dtype=f"{element[0]}4").reshape(shape)
    step = make_pass(TRANSPOSE, f"lower-vector-transpose-to-avx2={avx2}")
    filecheck(same_results(transposing(*shape, element), step, x), checks)


@pytest.mark.parametrize(("cpu", "most"), [("haswell", 24), ("x86-64-v4", 64)])
def test_the_pipeline_transposes_with_one_instruction_for_each_shuffle(cpu, most):
    source = """func.func @main(%x: tensor<64x64xf32>, %y: tensor<64x64xf32>) -> tensor<64x64xf32> {
      %t = linalg.transpose ins(%x : tensor<64x64xf32>) outs(%y : tensor<64x64xf32>) permutation = [1, 0]
      return %t : tensor<64x64xf32>
    }"""
    assembly = pyre.compile(source, target_triple="x86_64-linux-gnu", target_cpu=cpu).assembly
    assert "vunpcklps" in assembly and len(re.findall(r"\tv(unpck|shuf|perm|insert|blend)", assembly)) <= most
