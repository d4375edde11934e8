"""Hoisting and evaluating constant expressions."""

import gc
import tracemalloc

import numpy as np
import pytest

from pyre_nb.errors import ExecutionError
from pyre_nb.flow.evaluation import JitGlobals
from pyre_nb.flow.globals import FoldGlobals, OutlineLargeConstants
from pyre_nb.flow.hoisting import HoistIntoGlobals
from pyre_nb.flow.host_pipeline import constant_folding, input_conversion
from pyre_nb.interpreter.program import interpret
from pyre_nb.ir.dense import DenseAttr
from pyre_nb.ir.parser import parse
from pyre_nb.ir.passes import ops_named, run_passes
from pyre_nb.options.flags import Options

FOLD = [HoistIntoGlobals(), JitGlobals()]
SCALED_AND_PACKED = """
func.func @main(%x: tensor<2x3x2xf32>) -> tensor<2x3x2xf32> {
  %w = arith.constant dense<[[1.0, -0.0, 3.0], [4.0, 0x7FC00000, 6.0], [7.0, 8.0, 9.0]]> : tensor<3x3xf32>
  %variance = arith.constant dense<[1.0, 4.0, 16.0]> : tensor<3xf32>
  %zero = arith.constant 0.0 : f32
  %scale = math.rsqrt %variance : tensor<3xf32>
  %e = tensor.empty() : tensor<3x3xf32>
  %wide = linalg.broadcast ins(%scale : tensor<3xf32>) outs(%e : tensor<3x3xf32>) dimensions = [1]
  %scaled = arith.mulf %w, %wide : tensor<3x3xf32>
  %into = tensor.empty() : tensor<2x3x2xf32>
  %packed = linalg.pack %scaled padding_value(%zero : f32) inner_dims_pos = [0] inner_tiles = [2] into %into
      : tensor<3x3xf32> -> tensor<2x3x2xf32>
  %r = arith.addf %x, %packed : tensor<2x3x2xf32>
  return %r : tensor<2x3x2xf32>
}"""
X = np.ones((2, 3, 2), np.float32)


def names(module):
    return [op.name for op in module.walk()][2:-1]


def test_a_chain_folds_to_one_constant_and_stays_that_way(same_results):
    module = same_results(SCALED_AND_PACKED, FOLD, X)
    assert names(module) == ["arith.constant", "arith.addf"]
    text = str(module)
    assert str(run_passes(module, FOLD)) == text


@pytest.mark.parametrize(("hoisting", "evaluation"), [(True, False), (False, True)])
def test_the_flags(same_results, hoisting, evaluation):
    passes = constant_folding(Options(const_expr_hoisting=hoisting, const_eval=evaluation))
    text = str(same_results(SCALED_AND_PACKED, passes * 2, X))
    assert "linalg.pack" in text and text.count("util.initializer") == hoisting


def outer_product(n, last="linalg.mul ins(%rows, %rows : T, T) outs(%e : T) -> T", result="T"):
    return f"""
    func.func @main() -> {result} {{
      %v = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %e = tensor.empty() : T
      %rows = linalg.broadcast ins(%v : tensor<2xf32>) outs(%e : T) dimensions = [0]
      %r = {last}
      return %r : {result}
    }}""".replace("T", f"tensor<{n}x2xf32>")


@pytest.mark.parametrize(("threshold", "moves"), [(791, False), (792, True)])
def test_the_threshold_counts_growth(threshold, moves):
    assert ("util.initializer" in str(HoistIntoGlobals(threshold)(parse(outer_product(100))))) == moves


def test_a_small_result_of_a_huge_broadcast_stays():
    last = "linalg.reduce { arith.addf } ins(%rows : T) outs(%v : tensor<2xf32>) dimensions = [0]"
    assert "linalg.reduce" in str(run_passes(parse(outer_product(10**10, last, "tensor<2xf32>")), FOLD))
    assert "linalg" not in str(run_passes(parse(outer_product(10, last, "tensor<2xf32>")), FOLD))


@pytest.mark.parametrize(
    "body",
    [
        "%c = arith.constant dense<2.0> : tensor<9999x9999xf32>\n%r = math.exp %c : tensor<9999x9999xf32>",
        "%c = arith.constant 1.0 : f32\n%e = tensor.empty() : tensor<4xf32>\n"
        "%r = linalg.fill ins(%c : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>",
        "%c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>\n%b = util.optimization_barrier %c : tensor<2xf32>\n"
        "%r = math.exp %b : tensor<2xf32>",
    ],
    ids=["splat", "fill", "barrier"],
)
def test_what_is_left_alone(body):
    type = body.split()[-1]
    module = parse(f"func.func @main() -> {type} {{ {body}\nreturn %r : {type} }}")
    text = str(module)
    assert str(run_passes(module, FOLD)) == text


def test_what_would_fail_does_so_only_if_it_is_reached():
    source = """
    func.func @main(%p: i1) -> (tensor<2xi32>, i32) {
      %x = arith.constant dense<[1, 0]> : tensor<2xi32>
      %c9 = arith.constant 9 : index
      %none = arith.constant 0 : i32
      %r, %s = scf.if %p -> (tensor<2xi32>, i32) {
        %q = arith.divsi %x, %x : tensor<2xi32>
        %e = tensor.extract %x[%c9] : tensor<2xi32>
        scf.yield %q, %e : tensor<2xi32>, i32
      } else {
        scf.yield %x, %none : tensor<2xi32>, i32
      }
      return %r, %s : tensor<2xi32>, i32
    }"""
    main = interpret(run_passes(parse(source), input_conversion(Options()) + FOLD))
    assert main(False)[0].tolist() == [1, 0]
    with pytest.raises(ExecutionError, match="division by zero"):
        main(True)


def test_a_programs_own_initializers_are_evaluated(same_results):
    source = """
    util.global private @seed = dense<[1, 2]> : tensor<2xi32>
    util.global private @twice : tensor<2xi32>
    util.global private @first : i32
    util.global private mutable @state : i32
    util.initializer {
      %c0 = arith.constant 0 : index
      %seed = util.global.load @seed : tensor<2xi32>
      %twice = arith.addi %seed, %seed : tensor<2xi32>
      util.global.store %twice, @twice : tensor<2xi32>
      %again = util.global.load @twice : tensor<2xi32>
      %first = tensor.extract %again[%c0] : tensor<2xi32>
      util.global.store %first, @first : i32
      util.global.store %first, @state : i32
      util.return
    }
    func.func @main() -> (tensor<2xi32>, i32, i32) {
      %twice = util.global.load @twice : tensor<2xi32>
      %first = util.global.load @first : i32
      %state = util.global.load @state : i32
      return %twice, %first, %state : tensor<2xi32>, i32, i32
    }"""
    text = str(same_results(source, [JitGlobals()]))
    assert text.count("util.global private") == 1 and "@state" in text


def test_old_weights_are_freed_as_new_ones_are_made():
    t, count = "tensor<256x256xf32>", 12
    lines = [
        f"%w{i} = arith.constant dense<0.0> : {t}\n%s{i} = arith.mulf %w{i}, %w{i} : {t}\n"
        f"%t{i} = linalg.transpose ins(%s{i} : {t}) outs(%e : {t}) permutation = [1, 0]\n"
        f"%x{i + 1} = arith.addf %x{i}, %t{i} : {t}"
        for i in range(count)
    ]
    body = "\n".join([f"%e = tensor.empty() : {t}", *lines])
    module = parse(f"func.func @main(%x0: {t}) -> {t} {{ {body}\nreturn %x{count} : {t} }}")
    gc.disable()
    tracemalloc.start()
    try:
        for op in ops_named(module, "arith.constant"):
            op.properties["value"] = DenseAttr.of(np.random.default_rng(0).random((256, 256), np.float32))
        run_passes(module, FOLD)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert "linalg.transpose" not in names(module) and peak < 1.5 * count * 256 * 256 * 4
    assert all(op.value.stored.flags.c_contiguous for op in ops_named(module, "arith.constant"))


def test_outlining_shares_equal_constants_and_leaves_small_ones(same_results):
    source = """
    func.func @main() -> (tensor<7xf32>, tensor<7xf32>, tensor<6xf32>) {
      %a = arith.constant dense<1.0> : tensor<7xf32>
      %b = arith.constant dense<1.0> : tensor<7xf32>
      %c = arith.constant dense<1.0> : tensor<6xf32>
      return %a, %b, %c : tensor<7xf32>, tensor<7xf32>, tensor<6xf32>
    }"""
    text = str(same_results(source, [OutlineLargeConstants(), FoldGlobals()]))
    assert (text.count("util.global private"), text.count("util.global.load"), text.count("arith.constant")) == (
        1,
        2,
        1,
    )
