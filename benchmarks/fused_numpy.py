"""Functions written in NumPy, run by NumPy and by `pyre.jit`, on f32 matrices. Whole Python calls are timed."""

import argparse
import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

import pyre_nb as pyre
from benchmarks.matmul import parse_count, turn

Matrix = NDArray[np.floating]


def gelu_then_layer_norm(x: Matrix, gain: Matrix, bias: Matrix) -> object:
    # Products and Python floats, since a general power or a float64 constant would slow NumPy down several times.
    y = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    centred = y - y.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias


def softmax(x: Matrix, gain: Matrix, bias: Matrix) -> object:
    scores = x * gain + bias
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def laplacian(x: Matrix, *_: Matrix) -> object:
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=parse_count, default=1024, help="rows and columns of the matrix")
    parser.add_argument("--threads", nargs="+", type=parse_count, default=[1, 2])
    parser.add_argument("--rounds", type=parse_count, default=5, help="turns that each side takes; the best counts")
    given, random = parser.parse_args(), np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in [(given.size, given.size), given.size, given.size]]
    print(f"{given.size}x{given.size} f32, against NumPy {np.__version__}, which uses one thread\n")
    print(f"{'':22}{'dispatches':>11}{'threads':>9}{'NumPy ms':>10}{'pyre ms':>10}{'ratio':>9}")
    for function in (gelu_then_layer_norm, softmax, laplacian):
        compiled = pyre.jit(function)
        np.testing.assert_allclose(np.asarray(compiled(*arrays)), np.asarray(function(*arrays)), rtol=1e-4, atol=1e-4)
        label = f"{function.__name__:22}{len(compiled.compile(*arrays).dispatches):11}"
        for threads in given.threads:
            pyre.set_num_threads(threads)
            turns = [[turn(partial(side, *arrays)) for side in (function, compiled)] for _ in range(given.rounds)]
            theirs, ours = np.min(turns, axis=0) * 1e3
            print(f"{label}{threads:9}{theirs:10.3f}{ours:10.3f}{theirs / ours:8.1f}x", flush=True)
