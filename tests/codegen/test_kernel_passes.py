"""Random structured ops under random tile sizes: each pass of the kernel pipeline must keep the result."""

import random

import numpy as np
import pytest

from pyre_nb.codegen.config import Level
from pyre_nb.codegen.peeling import Peel
from pyre_nb.codegen.samples import dense_layer, row_sums
from pyre_nb.codegen.split_reduction import SplitReduction
from pyre_nb.codegen.tiling import DistributeToWorkgroups, Tile, TileAndFuse, TileRootAndFuse
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.parser import parse
from pyre_nb.ir.verifier import verify
from pyre_nb.llvmcpu.lower_executable import LowerExecutableTarget
from pyre_nb.llvmcpu.strategy import SelectLoweringStrategy


def subscripts(rng, extents):
    """Subscripts for an input, each with the size that it needs."""
    chosen = []
    for loop in rng.sample(range(len(extents)), rng.randint(0, len(extents))):
        other, last = rng.randrange(len(extents)), extents[loop] - 1
        chosen += rng.choice(
            [
                *[[(f"d{loop}", last + 1)]] * 4,
                [(f"d{loop} * 2 + 1", 2 * last + 2)],
                [(f"d{loop} + d{other}", last + extents[other])],
                [(f"{last} - d{loop}", last + 1)],
                [(f"d{loop} floordiv 4", last // 4 + 1), (f"d{loop} mod 4", 4)],
            ]
        )
    return chosen


def random_program(rng):
    """A reduction or elementwise root between a producer and a consumer, and arguments for it."""
    extents = [rng.choice([1, 2, 5, 8, 11]) for _ in range(rng.randint(1, 3))]
    loops, dynamic = range(len(extents)), rng.random() < 0.4
    kept = rng.sample(loops, rng.randint(0, len(extents)))
    plain = [(f"d{loop}", extents[loop]) for loop in rng.sample(loops, len(extents))]
    operands = [plain, subscripts(rng, extents), [(f"d{loop}", extents[loop]) for loop in kept]]
    x, y, z = ("tensor<" + "".join(f"{'?' if dynamic else n}x" for _, n in each) + "f32>" for each in operands)
    dims = ", ".join(f"d{loop}" for loop in loops)
    maps = ", ".join(f"affine_map<({dims}) -> ({', '.join(text for text, _ in each)})>" for each in operands)
    kinds = ", ".join('"parallel"' if loop in kept else '"reduction"' for loop in loops)
    reducing = (Level.CACHE_REDUCTION, Level.VECTOR_REDUCTION)
    levels = [
        [rng.choice([0, 0, 1, 2, 3, 4, 8]) * ((loop in kept) != (level in reducing)) for loop in loops]
        for level in Level
    ]
    config = f"attrs = {{lowering_config = #iree_codegen.lowering_config<tile_sizes = {levels}>}}"
    term = rng.choice(
        [
            "%t = arith.mulf %a, %b : f32",
            "%t = arith.subf %a, %b : f32",
            f"%i = linalg.index {rng.choice(loops)} : index\n %j = arith.index_cast %i : index to i32\n"
            " %f = arith.sitofp %j : i32 to f32\n %t = arith.addf %a, %f : f32",
        ]
    )
    source = f"""
    func.func @main(%x: {x}, %y: {y}, %z: {z}) -> ({z}, {x}) {{
      %p = linalg.map {{ arith.negf }} ins(%x : {x}) outs(%x : {x})
      %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%p, %y : {x}, {y}) outs(%z : {z}) {config if rng.random() < 0.8 else ""} {{
      ^bb0(%a: f32, %b: f32, %c: f32):
        {term}
        %s = arith.{rng.choice(["addf", "addf", "maximumf", "subf"])} %c, %t : f32
        linalg.yield %s : f32
      }} -> {z}
      %e = linalg.map {{ arith.addf }} ins(%r, %z : {z}, {z}) outs(%r : {z})
      return %e, {rng.choice(["%p", "%x"])} : {z}, {x}
    }}"""
    values = np.random.default_rng(rng.randrange(100))
    return source, [values.integers(-4, 5, [n for _, n in each]).astype(np.float32) for each in operands]


def check_random_program(seed):
    source, arguments = random_program(random.Random(seed))
    module = parse(source)
    expected = interpret(module)(*arguments)
    for step in LowerExecutableTarget().steps(SelectLoweringStrategy()(module)):
        verify(module)
        if step.name.endswith(("peel", "parallel-loops")):
            for actual, wanted in zip(interpret(module)(*arguments), expected, strict=True):
                np.testing.assert_array_equal(actual, wanted, err_msg=f"after {step.name}:\n{source}")
    assert "linalg" not in str(module)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_keep_their_results(seed):
    check_random_program(seed)


def test_fusion_puts_the_whole_layer_in_one_nest(filecheck):
    filecheck(
        TileRootAndFuse(0)(dense_layer(8, 32, 5, [[4, 16, 0]])),
        """
        CHECK: scf.for
        CHECK: scf.for
        CHECK: linalg.fill {{.*}} -> tensor<4x16xf32>
        CHECK: linalg.matmul {{.*}} tensor<4x5xf32>, tensor<5x16xf32>
        CHECK: arith.maximumf
        CHECK: tensor.insert_slice
        CHECK-NOT: linalg
        """,
    )


def test_a_tiled_reduction_leaves_the_fill_and_the_epilogue_outside(filecheck):
    filecheck(
        TileRootAndFuse(2)(dense_layer(8, 32, 6, [[0, 0, 0], [0, 0, 0], [0, 0, 2]])),
        """
        CHECK: linalg.fill
        CHECK: scf.for
        CHECK: linalg.matmul {{.*}} tensor<8x2xf32>, tensor<2x32xf32>
        CHECK: scf.yield
        CHECK: arith.maximumf
        """,
    )


def test_peeling_makes_full_tiles_and_a_static_remainder(filecheck):
    filecheck(
        Peel()(TileRootAndFuse(0)(dense_layer(11, 8, 5, [[4, 0, 0]]))),
        """
        CHECK-NOT: arith.minsi
        CHECK: scf.for
        CHECK: linalg.matmul {{.*}} -> tensor<4x8xf32>
        CHECK: scf.yield
        CHECK: linalg.matmul {{.*}} -> tensor<3x8xf32>
        """,
    )


def test_workgroup_loops_are_not_peeled():
    module = DistributeToWorkgroups()(dense_layer(11, 8, 5, [[4, 0, 0]]))
    before = str(module)
    assert str(Peel()(module)) == before


@pytest.mark.parametrize("step", [Tile(), TileAndFuse(), TileRootAndFuse(), TileRootAndFuse(4), SplitReduction()])
def test_a_pass_with_nothing_to_do_changes_nothing(step):
    module = row_sums(8, 64, [[4, 0], [2, 0], [0, 16]])
    before = str(module)
    assert str(step(module)) == before
