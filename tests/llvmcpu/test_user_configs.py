"""Configs that users write, the options of the tiling passes, and machine code under random tile sizes."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.codegen.samples import dense_layer, row_sums, sample_result
from pyre_nb.interpreter.machine import Interpreter
from pyre_nb.ir.build import known
from pyre_nb.ir.passes import ops_named
from pyre_nb.pipeline.parsing import make_pass
from pyre_nb.pipeline.registry import PASSES

LOWER = "iree-llvmcpu-select-lowering-strategy,iree-llvmcpu-lower-executable-target"
OLD = "#iree_codegen.lowering_config<tile_sizes = [[10, 0, 0], [3, 8, 0], [0, 0, 2], [0, 0, 0]]>"
NEW = """#iree_cpu.lowering_config<distribution = [10, 0, 0], vector_common_parallel = [3, 8, 0],
    vector_reduction = [0, 0, 2]>"""


def layer(attributes, sizes=(20, 19, 6)):
    return str(dense_layer(*sizes)).replace("linalg.matmul", f"linalg.matmul {{{attributes}}}")


def info(pipeline, config=OLD):
    return (
        f"compilation_info = #iree_codegen.compilation_info<lowering_config = {config}, "
        f"translation_info = #iree_codegen.translation_info<pipeline = {pipeline}>>"
    )


def steps_of(module):
    return [known(loop.operands[2]) for loop in ops_named(module, "scf.for")]


def compiled_and_checked(source, *shapes, **options):
    values = np.random.default_rng(0)
    arguments = [values.integers(-4, 5, shape).astype(np.float32) for shape in shapes or [(20, 6), (6, 19)]]
    program = pyre.compile(source, **options)
    np.testing.assert_array_equal(program(*arguments), pyre.interpret(source)(*arguments), err_msg=source)
    return program


def test_every_pass_of_the_inventory_is_there(corpus):
    names = json.loads(Path(corpus.parent, "reference", "inventory.json").read_text())["llvmcpu_passes"]
    assert len(names) == 25 and set(names) <= PASSES.keys()


def test_every_spelling_gives_the_same_code():
    spellings = [
        f"lowering_config = {OLD}",
        f"lowering_config = {NEW}",
        info("CPUDoubleTilingExpert, {enable_loop_peeling}"),
        info("#iree_cpu.pipeline<DoubleTilingExpert>", NEW),
    ]
    programs = [compiled_and_checked(layer(attributes)) for attributes in spellings]
    assert len({program.assembly for program in programs}) == 1
    assert steps_of(programs[0].ir("hal"))[:3] == [3, 8, 2]


@pytest.mark.parametrize(
    ("pipeline", "present", "absent"),
    [
        *(
            (name, "vector<3xf32>", "maskedload")
            for name in ("CPUConvTileAndDecomposeExpert", "Mmt4dTilingExpert", "CPUDataTiling")
        ),
        ("CPULinalgExtTileAndVectorize", "vector.fma", "maskedload"),
        ("CPUDoubleTilingExpert, {enable_loop_peeling = false}", "maskedload", "vector<3xf32>"),
        ("CPUDefault", "scf.parallel", "vector."),
    ],
)
def test_the_named_pipeline_is_obeyed(pipeline, present, absent):
    text = str(compiled_and_checked(layer(info(pipeline))).ir("hal"))
    assert present in text and absent not in text


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        (info("CPUDoubleTilingExpret"), "did you mean 'CPUDoubleTilingExpert'"),
        (info("CPUDefault, {enable_loop_peling}"), "did you mean 'enable_loop_peeling'"),
        ("lowering_config = [4, 4, 0]", "write it as"),
        ("compilation_info = 3", "is written"),
        ("lowering_config = #iree_cpu.lowering_config<vector_reduction = [4, 0, 0]>", "only reduction loops, and d0"),
        ("lowering_config = #iree_cpu.lowering_config<distribution = [4], distribution = [2]>", "twice"),
        ("lowering_config = #iree_cpu.lowering_config<distribution = {sizes = [4, 4], interchange = [1, 1]}>", "once"),
    ],
)
def test_a_bad_config_is_explained_at_its_line(attributes, cause):
    with pytest.raises(pyre.PyreError, match=cause) as caught:
        pyre.compile(layer(attributes))
    assert caught.value.position.line == 6


def test_a_pipeline_that_tiles_needs_a_config_and_none_does_nothing():
    def named(pipeline):
        settings = f"attributes {{translation_info = #iree_codegen.translation_info<pipeline = {pipeline}>}}"
        return str(dense_layer(4, 8, 3)).replace("-> tensor<4x8xf32> {", f"-> tensor<4x8xf32> {settings} {{", 1)

    lower = "iree-llvmcpu-lower-executable-target"
    with pytest.raises(pyre.PyreError, match="needs a lowering_config"):
        pyre.opt(named("CPUDoubleTilingExpert"), lower)
    assert str(pyre.opt(named("None"), lower)) == str(pyre.parse(named("None")))
    assert "linalg" not in str(pyre.opt(named("CPUDefault"), lower))


def test_an_interchange_orders_the_loops():
    config = "#iree_codegen.lowering_config<tile_sizes = [[0, 0, 0], {sizes = [3, 8, 0], interchange = [1, 0, 2]}]>"
    assert steps_of(compiled_and_checked(layer(f"lowering_config = {config}")).ir("hal"))[:2] == [8, 3]


@pytest.mark.parametrize("other", ["%y", "%x"])
def test_ops_on_buffers_are_vectorized(filecheck, other):
    source = f"""func.func @f(%x: memref<?x70xf32>, %y: memref<?x70xf32>) {{
      linalg.add ins(%x, {other} : memref<?x70xf32>, memref<?x70xf32>) outs(%y : memref<?x70xf32>)
      linalg.mul ins(%y, %y : memref<?x70xf32>, memref<?x70xf32>) outs(%x : memref<?x70xf32>)
      return
    }}"""
    module = pyre.opt(source, LOWER)
    filecheck(module, "CHECK: CPUBufferOpsTileAndVectorize\nCHECK: arith.addf {{.*}} vector<\nCHECK-NOT: linalg")
    before, after = (np.arange(420, dtype=np.float32).reshape(2, 3, 70) for _ in range(2))
    Interpreter(pyre.parse(source)).call("f", *before)
    Interpreter(module).call("f", *after)
    np.testing.assert_array_equal(after, before)


ROOT = "iree-llvmcpu-tile-root-and-fuse-producer-consumer"


@pytest.mark.parametrize(
    ("name", "options", "order"),
    [
        ("iree-llvmcpu-tile", "tiling-level=1", "for fill yield for matmul yield for generic yield"),
        ("iree-llvmcpu-tile", "tiling-level=2", "fill for matmul yield generic"),
        ("iree-llvmcpu-tile-and-fuse", "tiling-level=1", "for fill matmul generic yield"),
        (ROOT, "tiling-level=1", "for fill matmul generic yield"),
        (ROOT, "tiling-level=1 only-fuse-producer-input-operands", "fill for matmul yield generic"),
        (ROOT, "tiling-level=0", "fill matmul generic"),
    ],
)
def test_options_of_the_tiling_passes(filecheck, name, options, order):
    module = dense_layer(7, 5, 6, [[0, 0, 0], [3, 0, 0], [0, 0, 4]])
    expected, names = (
        sample_result(module),
        [("scf." if w in ("for", "yield") else "linalg.") + w for w in order.split()],
    )
    filecheck(
        make_pass(name, options)(module), "\n".join([*(f"CHECK: {each}" for each in names), "CHECK-NOT: scf.for"])
    )
    assert str(module).count("scf.for") == names.count("scf.for") and sample_result(module) == expected


@pytest.mark.parametrize(
    ("element", "options", "split"),
    [("f32", "", False), ("f32", "enable-fp-reduction-reordering", True), ("i32", "", True)],
)
def test_floats_are_split_only_with_permission(filecheck, same_results, element, options, split):
    source = str(row_sums(3, 43, [[0, 0], [0, 0], [0, 8]])).replace("f32", element).replace("addf", f"add{element[0]}")
    x = np.arange(129, dtype=f"{element[0]}4").reshape(3, 43)
    module = same_results(source, make_pass("iree-llvmcpu-split-reduction", options), x, x[:, 0])
    filecheck(module, f"CHECK: scf.for {{{{.*}}}} (tensor<3x8x{element}>)" if split else "CHECK-NOT: scf.for")


def random_level(rng, parallel):
    sizes = [rng.choice([0, 0, 1, 2, 3, 5, 8, 16]) * ((loop < 2) == parallel) for loop in range(3)]
    return f"{{sizes = {sizes}, interchange = {rng.sample(range(3), 3)}}}"


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 60))])
def test_random_tiles_and_shapes_give_the_interpreters_result(seed):
    rng = random.Random(seed)
    m, n, k = (rng.choice([1, 2, 7, 16, 23, 37]) for _ in range(3))
    levels = ", ".join(random_level(rng, parallel) for parallel in (True, True, False, True, False, True))
    pipeline = f"CPUDoubleTilingExpert, {{enable_loop_peeling = {rng.choice(['true', 'false'])}}}"
    source = layer(info(pipeline, f"#iree_codegen.lowering_config<tile_sizes = [{levels}]>"), (m, n, k))
    if rng.random() < 0.4:
        source = source.replace(f"%a: tensor<{m}x{k}x", f"%a: tensor<{m}x?x").replace(
            f"%b: tensor<{k}x", "%b: tensor<?x"
        )
        source = source.replace(
            f"tensor<{m}x{k}xf32>, tensor<{k}x{n}xf32>)", f"tensor<{m}x?xf32>, tensor<?x{n}xf32>)", 1
        )
    compiled_and_checked(
        source, (m, k), (k, n), split_transfers=rng.choice(["none", "linalg-copy", "vector-transfers"])
    )
