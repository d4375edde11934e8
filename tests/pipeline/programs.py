"""Small programs that between them reach every part of the code generator, with NumPy's answers."""

import numpy as np


def tensor(*sizes, element="f32"):
    return "tensor<" + "".join(f"{'?' if size is None else size}x" for size in sizes) + f"{element}>"


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def layer(m, n, k, attributes=""):
    """`relu(a @ b + bias)`. A size of None is dynamic."""
    a, b, c, bias = tensor(m, k), tensor(k, n), tensor(m, n), tensor(n)
    sizes = ", ".join(name for name, size in [("%m", m), ("%n", n)] if size is None)
    return f"""
func.func @main(%a: {a}, %b: {b}, %bias: {bias}) -> {c} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : {a}
  %n = tensor.dim %b, %c1 : {b}
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty({sizes}) : {c}
  %start = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
  %product = linalg.matmul {attributes} ins(%a, %b : {a}, {b}) outs(%start : {c}) -> {c}
  %y = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>,
                                        affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}}
      ins(%product, %bias : {c}, {bias}) outs(%empty : {c}) {{
  ^bb0(%p: f32, %q: f32, %out: f32):
    %sum = arith.addf %p, %q : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  }} -> {c}
  return %y : {c}
}}"""


def layer_case(m, n, k):
    a, b, bias = random(m, k), random(k, n, seed=1), random(n)
    return (a, b, bias), np.maximum(a.astype(np.float64) @ b + bias, 0)


def convolution(size, channels, filters, window, stride):
    """A padded NCHW convolution, added to its last argument."""
    pad = window // 2
    out = (size + 2 * pad - window) // stride + 1
    x, padded = tensor(1, channels, size, size), tensor(1, channels, size + 2 * pad, size + 2 * pad)
    w, y = tensor(filters, channels, window, window), tensor(1, filters, out, out)
    source = f"""
func.func @main(%x: {x}, %w: {w}, %start: {y}) -> {y} {{
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 0, {pad}, {pad}] high[0, 0, {pad}, {pad}] {{
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %zero : f32
  }} : {x} to {padded}
  %y = linalg.conv_2d_nchw_fchw {{strides = dense<{stride}> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}}
      ins(%padded, %w : {padded}, {w}) outs(%start : {y}) -> {y}
  return %y : {y}
}}"""
    arguments = random(1, channels, size, size), random(filters, channels, window, window), random(1, filters, out, out)
    framed = np.pad(arguments[0], [(0, 0), (0, 0), (pad, pad), (pad, pad)]).astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(framed, (window, window), (2, 3))[:, :, ::stride, ::stride]
    return source, arguments, np.einsum("nchwij,fcij->nfhw", windows, arguments[1]) + arguments[2]


def softmax(shape, axis, dynamic=False):
    type = tensor(*[None if dynamic else size for size in shape])
    source = f"""
func.func @main(%x: {type}) -> {type} {{
  %y = linalg.softmax dimension({axis}) ins(%x : {type}) outs(%x : {type}) -> {type}
  return %y : {type}
}}"""
    x = random(*shape) * 3
    powers = np.exp(x.astype(np.float64))
    return source, (x,), powers / powers.sum(axis, keepdims=True)
