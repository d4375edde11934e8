"""The passes that make dot product instructions, each run alone."""

import ml_dtypes
import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.llvmcpu.custom_kernels import VectorContractCustomKernels
from pyre_nb.llvmcpu.mmt4d_vector_lowering import Mmt4dVectorLowering
from pyre_nb.options.target_attribute import AssignTarget

KERNELS, MMT4D = "iree-llvmcpu-vector-contract-custom-kernels", "iree-llvmcpu-mmt4d-vector-lowering"
ARM = ("generic", "cortex-a76", "neoverse-n2")
DTYPES = {"i8": np.int8, "i16": np.int16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "i32": np.int32}


def on(cpu, source):
    return str(AssignTarget("aarch64" if cpu in ARM else "x86_64", cpu)(pyre.parse(source)))


def opt(source, step):
    return pyre.opt(source, f"builtin.module({step})")


def contraction(m, n, k, element="i8", extensions=("extsi", "extsi"), *, added_after=False):
    sums, add, zero = ("i32", "addi", "0") if element[0] == "i" else ("f32", "addf", "0.0")
    a, b, c = f"vector<{m}x{k}x{element}>", f"vector<{n}x{k}x{element}>", f"vector<{m}x{n}x{sums}>"
    x, y = a.replace(element, sums), b.replace(element, sums)
    return f"""
    func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %zero = arith.constant dense<{zero}> : {c}
      %x = arith.{extensions[0]} %a : {a} to {x}
      %y = arith.{extensions[1]} %b : {b} to {y}
      %d = vector.contract {{
        indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                         affine_map<(m, n, k) -> (m, n)>],
        iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>
      }} %x, %y, {"%zero" if added_after else "%c"} : {x}, {y} into {c}
      {f"%e = arith.{add} %c, %d : {c}" * added_after}
      return {"%e" if added_after else "%d"} : {c}
    }}"""


def arguments(m, n, k, element="i8"):
    random, sums = np.random.default_rng(0), "i32" if element[0] == "i" else "f32"
    ends = [-32768, 32767, -1, 2] if element == "i16" else [-128, 127, -1, 2]
    shapes = {"a": ((m, k), element), "b": ((n, k), element), "c": ((m, n), sums)}
    return [random.choice(ends, shape).astype(DTYPES[type]) for shape, type in shapes.values()]


SIGNED, UNSIGNED, MIXED, FLOATS = ("extsi", "extsi"), ("extui", "extui"), ("extui", "extsi"), ("extf", "extf")


@pytest.mark.parametrize("m, n", [(8, 8), (3, 5), (1, 1)])
@pytest.mark.parametrize(
    "cpu, k, element, extensions, instruction",
    [
        ("haswell", 2, "i8", MIXED, "pmaddwd"),
        ("haswell", 4, "i16", SIGNED, "pmaddwd"),
        ("cascadelake", 4, "i8", MIXED, "vpdpbusd"),
        ("cascadelake", 8, "i8", MIXED[::-1], "vpdpbusd"),
        ("cascadelake", 4, "i8", SIGNED, "vpdpwssd"),
        ("sapphirerapids", 4, "i8", UNSIGNED, "vpdpwssd"),
        ("znver4", 2, "bf16", FLOATS, "vdpbf16ps"),
        ("cortex-a76", 4, "i8", SIGNED, "sdot"),
        ("cortex-a76", 8, "i8", UNSIGNED, "udot"),
        ("neoverse-n2", 4, "i8", MIXED[::-1], "usdot"),
        ("neoverse-n2", 8, "i8", SIGNED, "smmla"),
        ("neoverse-n2", 16, "i8", UNSIGNED, "ummla"),
        ("neoverse-n2", 8, "i8", MIXED, "usmmla"),
    ],
)
def test_each_kernel(same_results, filecheck, cpu, m, n, k, element, extensions, instruction):
    source = on(cpu, contraction(m, n, k, element, extensions))
    module = same_results(source, VectorContractCustomKernels(), *arguments(m, n, k, element), rtol=0, atol=0)
    filecheck(module, f"CHECK-NOT: vector.contract\nCHECK: cpu.{instruction} \nCHECK-NOT: vector.contract")


@pytest.mark.parametrize(
    "cpu, source",
    [
        ("generic", contraction(8, 8, 4)),
        ("cortex-a76", contraction(8, 8, 3)),
        ("cortex-a76", contraction(8, 8, 4, "i8", MIXED)),
        ("cascadelake", contraction(8, 8, 2, "bf16", FLOATS)),
        ("haswell", contraction(8, 8, 2, "i16", UNSIGNED)),
        ("haswell", contraction(8, 8, 2).replace("<add>", "<maxsi>")),
    ],
    ids=["no feature", "odd depth", "mixed signs", "no bf16", "unsigned 16 bits", "not a sum"],
)
def test_a_contraction_with_no_instruction_is_left_alone(cpu, source):
    assert str(opt(on(cpu, source), KERNELS)) == on(cpu, source)


@pytest.mark.parametrize("name", [KERNELS, MMT4D])
def test_floats_keep_their_order_if_asked(filecheck, name):
    source = on("znver4", contraction(2, 16, 2, "bf16", FLOATS, added_after=True))
    kept = opt(source, f"{name}{{reassociate-fp-reductions=false}}")
    filecheck(kept, "CHECK: vector.contract\nCHECK: arith.addf")
    filecheck(opt(source, name), "CHECK: cpu.vdpbf16ps")


def test_mmt4d_lowering_with_and_without_kernels(same_results, filecheck):
    source = on("cortex-a76", contraction(8, 8, 4, added_after=True))
    plain = opt(source, f"{MMT4D}{{vector-contract-custom-kernels=false}}")
    filecheck(plain, "CHECK: vector.contract {{.*}}, %c :\nCHECK-NEXT: return")
    filecheck(opt(source, MMT4D), "CHECK-COUNT-8: cpu.sdot\nCHECK-NOT: arith.addi")
    for kernels in (False, True):
        same_results(source, Mmt4dVectorLowering(kernels), *arguments(8, 8, 4))


SPELLED_OUT = """
func.func @main(%a: vector<3x4xf32>, %b: vector<5x4xf32>, %c: vector<3x5xf32>) -> vector<3x5xf32> {
  %wide = vector.broadcast %a : vector<3x4xf32> to vector<5x3x4xf32>
  %x = vector.transpose %wide, [1, 0, 2] : vector<5x3x4xf32> to vector<3x5x4xf32>
  %y = vector.broadcast %b : vector<5x4xf32> to vector<3x5x4xf32>
  %terms = arith.mulf %x, %y : vector<3x5x4xf32>
  %d = vector.multi_reduction <add>, %terms, %c [2] : vector<3x5x4xf32> to vector<3x5xf32>
  return %d : vector<3x5xf32>
}"""


def test_a_sum_of_products_becomes_a_contraction(same_results, filecheck):
    module = same_results(SPELLED_OUT, Mmt4dVectorLowering(), *arguments(3, 5, 4, "f32"))
    filecheck(module, "CHECK-NOT: vector.broadcast\nCHECK: vector.contract {{.*}} %a, %b, %c :")


@pytest.mark.parametrize("old, new", [("<add>", "<maxnumf>"), ("mulf", "subf")])
def test_another_reduction_does_not(old, new):
    source = SPELLED_OUT.replace(old, new)
    assert str(opt(source, MMT4D)) == str(pyre.parse(source))


@pytest.mark.parametrize(
    "ops, message",
    [
        ("cpu.tile_zero 0", "has not been given a shape"),
        ("cpu.tile_zero 8", "numbered from 0 to 7"),
        ("cpu.tile_configure %n", "two sizes each"),
        ("cpu.tile_configure %n, %zero", "from 1 to 16"),
        (
            "cpu.tile_configure %n, %n \n cpu.tile_load 0, %m[%zero, %zero] down 0 : memref<8x64xi8>",
            "inside the buffer",
        ),
        ("cpu.tile_load 0, %m[%zero, %zero] down 2 : memref<8x64xi8>", "no axis 2"),
    ],
)
def test_misused_tiles(ops, message):
    with pytest.raises(pyre.PyreError, match=message):
        pyre.interpret(f"""
        func.func @main(%m: memref<8x64xi8>) {{
          %zero = arith.constant 0 : index
          %n = arith.constant 16 : index
          {ops}
          return
        }}""")(np.zeros((8, 64), np.int8))
