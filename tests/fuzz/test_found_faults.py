"""Each fault that the fuzzer has found, as a small program with its right value."""

import numpy as np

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
