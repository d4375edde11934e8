"""Each fault that the fuzzer has found, as a small program with its right value."""

import re

import numpy as np
import pytest

import pyre_nb as pyre


def test_padding_an_empty_tensor():
    source = """
func.func @main(%x: tensor<0x0x2xf32>) -> tensor<2x1x3xf32> {
  %c = arith.constant 5.0 : f32
  %r = tensor.pad %x low[1, 1, 1] high[1, 0, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %c : f32
  } : tensor<0x0x2xf32> to tensor<2x1x3xf32>
  return %r : tensor<2x1x3xf32>
}"""
    assert pyre.compile(source)(np.zeros((0, 0, 2), np.float32)).tolist() == [[[5] * 3]] * 2


def test_a_filter_of_dynamic_size_needs_no_huge_scratch_buffer():
    X, W = "tensor<?x?x?x?xf32>", "tensor<?x2x?x?xf32>"
    source = f"""
func.func @main(%x: {X}, %w: {W}, %start: {X}) -> {X} {{
  %r = linalg.conv_2d_nchw_fchw {{strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}}
      ins(%x, %w : {X}, {W}) outs(%start : {X}) -> {X}
  return %r : {X}
}}"""
    program = pyre.compile(source, "--iree-opt-level=O0 --iree-opt-data-tiling=true")
    assert not re.search(r"memref\.alloc\(.*memref<[\dx]*\d{7}", str(program.ir("executable-targets")))
    x, w, start = (np.ones(shape, np.float32) for shape in [(5, 2, 7, 8), (9, 2, 3, 3), (5, 9, 3, 3)])
    assert (program(x, w, start) == 19).all()


def test_an_empty_result_whose_other_size_is_too_large():
    program = pyre.compile("""
func.func @main(%m: index, %n: index) -> tensor<?x?xf32> {
  %r = tensor.empty(%m, %n) : tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}""")
    with pytest.raises(pyre.PyreError, match="too large"):
        program(0, 2**62)
    assert program(0, 3).shape == (0, 3)


@pytest.mark.parametrize("run", [pyre.interpret, pyre.compile])
def test_nan_is_almost_equal_to_nan_alone(run):
    check = run("""
func.func @main(%x: tensor<1xf32>, %y: tensor<1xf32>) {
  check.expect_almost_eq(%x, %y) : tensor<1xf32>
  return
}""")
    nan, one = np.full(1, np.nan, np.float32), np.ones(1, np.float32)
    check(nan, nan)
    for pair in [(nan, one), (one, nan)]:
        with pytest.raises(pyre.PyreError, match="expected"):
            check(*pair)


@pytest.mark.parametrize(("name", "start"), [("max", "0xFF800000"), ("max", "0x7FC00000"), ("min", "0.5")])
def test_the_extreme_number_of_a_row_with_nans(name, start):
    program = pyre.compile(f"""
func.func @main(%x: tensor<3x131xf32>) -> tensor<3xf32> {{
  %start = arith.constant dense<{start}> : tensor<3xf32>
  %y = linalg.reduce {{ arith.{name}numf }} ins(%x : tensor<3x131xf32>) outs(%start : tensor<3xf32>) dimensions = [1]
  return %y : tensor<3xf32>
}}""")
    x = np.random.default_rng(0).standard_normal((3, 131), np.float32)
    x[0], x[1, ::3] = np.nan, np.nan
    first = {"0xFF800000": -np.inf, "0x7FC00000": np.nan, "0.5": 0.5}[start]
    np.testing.assert_array_equal(program(x), getattr(np, f"f{name}").reduce(x, 1, initial=first))


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_rows_of_a_tensor_whose_sizes_come_through_an_earlier_loop(level):
    T, ROW = "tensor<?x2x?xf32>", "tensor<2x?xf32>"

    def doubling(result, source):
        return f"""
  %n{result} = tensor.dim {source}, %c2 : {T}
  %{result} = scf.for %i = %c0 to %c2 step %c1 iter_args(%whole = {source}) -> {T} {{
    %row = tensor.extract_slice %whole[%i, 0, 0] [1, 2, %n{result}] [1, 1, 1] : {T} to {ROW}
    %twice = arith.addf %row, %row : {ROW}
    %next = tensor.insert_slice %twice into %whole[%i, 0, 0] [1, 2, %n{result}] [1, 1, 1] : {ROW} into {T}
    scf.yield %next : {T}
  }}"""

    constants = "\n".join(f"%c{i} = arith.constant {i} : index" for i in range(3))
    source = (
        f"func.func @main(%x: {T}) -> {T} {{ {constants} {doubling('y', '%x')} {doubling('z', '%y')} return %z : {T} }}"
    )
    x = np.arange(30, dtype=np.float32).reshape(3, 2, 5)
    np.testing.assert_array_equal(pyre.compile(source, opt_level=level)(x), x * [[[4]], [[4]], [[1]]])
