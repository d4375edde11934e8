"""Programs written in JAX and compiled from their StableHLO, against `jax.jit`. Whole Python calls are timed."""

import argparse
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import pyre_nb as pyre
from benchmarks.matmul import parse_count, turn

Weights = dict[str, np.ndarray]
BLOCKS = [(1, 128, 384, 12), (1, 256, 768, 12), (8, 64, 256, 4), (1, 1024, 256, 4)]
"""The batch, the tokens, the width and the heads of each transformer block."""


def layer_norm(x: jax.Array, gain: np.ndarray, bias: np.ndarray) -> jax.Array:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * gain + bias


def block(heads: int, w: Weights, x: jax.Array) -> jax.Array:
    """Causal self-attention and a GELU layer, each after a layer norm and around a residual."""
    batch, tokens, width = x.shape
    projected = layer_norm(x, w["gain1"], w["bias1"]) @ w["qkv"] + w["qkv_bias"]
    q, k, v = (part.reshape(batch, tokens, heads, -1) for part in jnp.split(projected, 3, -1))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(width // heads)
    attention = jax.nn.softmax(jnp.where(jnp.tri(tokens, dtype=bool), scores, -1e9))
    x = x + jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ w["out"] + w["out_bias"]
    hidden = jax.nn.gelu(layer_norm(x, w["gain2"], w["bias2"]) @ w["up"] + w["up_bias"])
    return x + hidden @ w["down"] + w["down_bias"]


def block_arguments(batch: int, tokens: int, width: int) -> tuple[Weights, np.ndarray]:
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    layers = {"qkv": (width, 3 * width), "out": (width, width), "up": (width, 4 * width), "down": (4 * width, width)}
    weights = {name: normal(shape) / np.float32(np.sqrt(shape[0])) for name, shape in layers.items()}
    weights |= {f"{name}_bias": normal(shape[1]) for name, shape in layers.items()}
    weights |= {name: normal(width) for name in ("gain1", "bias1", "gain2", "bias2")}
    return weights, normal((batch, tokens, width))


def measure(function: object, arguments: tuple[object, ...], rounds: int) -> tuple[float, float, float]:
    """Seconds for JAX's call, for ours and for our compile. JAX's arguments are on its device beforehand."""
    lowered, leaves = jax.jit(function).lower(*arguments), jax.tree.leaves(arguments)
    theirs, placed, start = lowered.compile(), jax.device_put(arguments), time.perf_counter()
    ours = pyre.compile(lowered)
    compile_seconds = time.perf_counter() - start
    np.testing.assert_allclose(ours(*leaves), theirs(*placed), rtol=1e-3, atol=1e-3)
    calls = lambda: theirs(*placed).block_until_ready(), lambda: ours(*leaves)
    times = [[turn(call) for call in calls] for _ in range(rounds)]
    return min(each[0] for each in times), min(each[1] for each in times), compile_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=parse_count, default=5, help="turns that each side takes on each program")
    parser.add_argument("--first", type=parse_count, default=len(BLOCKS), help="measure only this many sizes")
    given = parser.parse_args()
    print(f"A transformer block in f32, against jax.jit of JAX {jax.__version__}\n")
    print(f"{'batch x tokens x width':>24}{'weights':>11}{'JAX ms':>9}{'pyre ms':>9}{'ratio':>8}{'compile':>9}")
    for *shape, heads in BLOCKS[: given.first]:
        weights, x = block_arguments(*shape)
        cases = {
            "arguments": (partial(block, heads), (weights, x)),
            "constants": (partial(block, heads, weights), (x,)),
        }
        for name, case in cases.items():
            theirs, ours, seconds = measure(*case, given.rounds)
            figures = f"{theirs * 1e3:9.2f}{ours * 1e3:9.2f}{theirs / ours:7.2f}x{seconds:7.1f} s"
            print(f"{'x'.join(map(str, shape)):>24}{name:>11}{figures}", flush=True)
