"""Compile a small classifier, check it against NumPy, and time both."""

import itertools
import statistics
import time
from collections.abc import Callable

import numpy as np

import pyre_nb as pyre

BATCH = 256
WIDTHS = (784, 1024, 512, 10)
Layers = list[tuple[np.ndarray, np.ndarray]]


def random_layers(random: np.random.Generator) -> Layers:
    return [
        (random.standard_normal((k, n), np.float32) * (2 / k) ** 0.5, random.standard_normal(n, np.float32))
        for k, n in itertools.pairwise(WIDTHS)
    ]


def in_numpy(layers: Layers, x: np.ndarray) -> np.ndarray:
    "Dense layers with a ReLU between them, then a softmax. In place wherever NumPy allows, to be fair to it."
    for i, (weights, bias) in enumerate(layers, 1):
        x = x @ weights
        x += bias
        if i < len(layers):
            np.maximum(x, 0, out=x)
    x = np.exp(x - x.max(axis=1, keepdims=True))
    return x / x.sum(axis=1, keepdims=True)


def tensor(*shape: int) -> str:
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


def in_mlir(layers: Layers) -> str:
    "The same network as linalg, one op for each step, with its weights as constants."
    x, x_type, lines = "%x", tensor(BATCH, WIDTHS[0]), []
    for i, (weights, bias) in enumerate(layers, 1):
        w_type, b_type, y_type = tensor(*weights.shape), tensor(*bias.shape), tensor(BATCH, *bias.shape)
        activation = "linalg.max" if i < len(layers) else "linalg.softmax dimension(1)"
        activated = f"%sum{i}, %zeros{i} : {y_type}, {y_type}" if i < len(layers) else f"%sum{i} : {y_type}"
        lines += [
            f'%w{i} = arith.constant dense<"0x{weights.tobytes().hex()}"> : {w_type}',
            f'%b{i} = arith.constant dense<"0x{bias.tobytes().hex()}"> : {b_type}',
            f"%zeros{i} = arith.constant dense<0.0> : {y_type}",
            f"%empty{i} = tensor.empty() : {y_type}",
            f"%dot{i} = linalg.matmul ins({x}, %w{i} : {x_type}, {w_type}) outs(%zeros{i} : {y_type}) -> {y_type}",
            f"%rows{i} = linalg.broadcast ins(%b{i} : {b_type}) outs(%empty{i} : {y_type}) dimensions = [0]",
            f"%sum{i} = linalg.add ins(%dot{i}, %rows{i} : {y_type}, {y_type}) outs(%empty{i} : {y_type}) -> {y_type}",
            f"%y{i} = {activation} ins({activated}) outs(%empty{i} : {y_type}) -> {y_type}",
        ]
        x, x_type = f"%y{i}", y_type
    header = f"func.func @main(%x: {tensor(BATCH, WIDTHS[0])}) -> {x_type} {{"
    return "\n".join([header, *lines, f"return {x} : {x_type}", "}"])


def median_seconds(call: Callable[[], object], calls: int = 100) -> float:
    # An idle thread pool spins for a while, and would take a core from the other side.
    time.sleep(0.3)
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    random = np.random.default_rng(0)
    layers, x = random_layers(random), random.standard_normal((BATCH, WIDTHS[0]), np.float32)
    print(f"A {'-'.join(map(str, WIDTHS))} classifier (matmul, bias, ReLU, softmax) on a batch of {BATCH}")

    compile_program, source = pyre.compile, in_mlir(layers)  # the first mention of `compile` imports the compiler
    start = time.perf_counter()
    program = compile_program(source)
    print(f"Compiled in {time.perf_counter() - start:.2f} s")

    actual, expected = program(x), in_numpy(layers, x)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)
    print(f"Matches NumPy: the largest difference is {np.abs(actual - expected).max():.1e}\n")

    theirs, ours = median_seconds(lambda: in_numpy(layers, x)), median_seconds(lambda: program(x))
    print(program.profile(x), end="\n\n")
    flops = 2 * BATCH * sum(weights.size for weights, _ in layers)
    for name, seconds in (("NumPy", theirs), ("pyre_nb", ours)):
        print(f"{name:8}{seconds * 1e3:7.2f} ms {flops / seconds / 1e9:6.0f} GFLOP/s")
    print(f"pyre_nb runs at {theirs / ours:.2f}x the speed of NumPy")


if __name__ == "__main__":
    main()
