"""8-bit and bf16 products with constant weights, against our own f32 and against ONNX Runtime's `MatMulInteger`.

Both engines are given the same ONNX model, and whole Python calls are timed. ONNX Runtime gets unsigned activations and
signed weights, which is its fastest case.
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import pyre_nb as pyre
from benchmarks.matmul import Shape, parse_count, parse_shape, turn
from pyre_nb.options.dot_products import choose_dot
from pyre_nb.options.targets import Target

SHAPES = [
    *(Shape(n, n, n) for n in (256, 512, 1024)),
    *(Shape(128, 1536, 384), Shape(128, 384, 1536), Shape(64, 3072, 768), Shape(383, 509, 257), Shape(1, 4096, 4096)),
]
COLUMNS = ("f32", "bf16", "i8", "u8", "ORT u8")
OVER_F32 = 2.5


def product(x: NDArray[np.generic], weights: NDArray[np.generic]) -> onnx.ModelProto:
    "A model that multiplies an input like `x` by `weights`."
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    op, result = ("MatMulInteger", onnx.TensorProto.INT32) if x.dtype.kind in "iu" else ("MatMul", element)
    graph = helper.make_graph(
        [helper.make_node(op, ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info("y", result, [x.shape[0], weights.shape[1]])],
        [numpy_helper.from_array(weights, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def calls(shape: Shape, threads: int, cpu: str) -> dict[str, Callable[[], object]]:
    "A call for each of `COLUMNS`. Ours are checked first: integers must be exact."
    random, made = np.random.default_rng(0), dict[str, Callable[[], object]]()
    x, weights = (random.integers(-128, 128, size, np.int8) for size in [(shape.m, shape.k), (shape.k, shape.n)])
    operands: dict[str, tuple[NDArray[np.generic], NDArray[np.generic]]] = {
        "f32": (x.astype(np.float32), weights.astype(np.float32)),
        "bf16": (x.astype(ml_dtypes.bfloat16), weights.astype(ml_dtypes.bfloat16)),
        "i8": (x, weights),
        "u8": (x.view(np.uint8), weights),
    }
    for name, (left, right) in operands.items():
        program = pyre.compile(product(left, right), target_cpu=cpu)
        expected = left.astype(np.float64) @ right.astype(np.float64)
        tolerance = {"f32": 1e-5, "bf16": 2**-8}.get(name, 0) * np.abs(expected).max()
        np.testing.assert_allclose(np.asarray(program(left), np.float64), expected, 0, tolerance, err_msg=name)
        made[name] = partial(program, left)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(product(*operands["u8"]).SerializeToString(), options)
    return made | {"ORT u8": partial(session.run, None, {"x": operands["u8"][0]})}


def measure(shape: Shape, threads: int, rounds: int, cpu: str) -> dict[str, float]:
    "Billions of operations a second. The columns take turns, and the best turn of each counts."
    each = calls(shape, threads, cpu)
    turns = [{name: turn(call) for name, call in each.items()} for _ in range(rounds)]
    return {name: 2e-9 * shape.m * shape.n * shape.k / min(row[name] for row in turns) for name in each}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=parse_shape, default=SHAPES, metavar="MxNxK")
    parser.add_argument("--threads", nargs="+", type=parse_count, default=[1, 2])
    parser.add_argument("--rounds", type=parse_count, default=3, help="turns that each column takes on each shape")
    parser.add_argument("--cpu", default="host", help="the CPU that we compile for; ONNX Runtime uses all of the host")
    given, met = parser.parse_args(), True
    choice = choose_dot(Target.resolve(cpu=given.cpu), "uint8", "int8")
    for threads in given.threads:
        pyre.set_num_threads(threads)
        print(f"\nGOP/s on {threads} thread{'s' * (threads > 1)}, against ONNX Runtime {onnxruntime.__version__}")
        print(f"{'MxNxK':>16}", *(f"{name:>8}" for name in (*COLUMNS, "i8/f32", "u8/ORT")))
        ratios = []
        for shape in given.shapes:
            speed = measure(shape, threads, given.rounds, given.cpu)
            ratios.append((speed["i8"] / speed["f32"], speed["u8"] / speed["ORT u8"]))
            cells = [*(f"{speed[name]:8.0f}" for name in COLUMNS), *(f"{ratio:7.2f}x" for ratio in ratios[-1])]
            print(f"{shape!s:>16}", *cells, flush=True)
        over_f32, over_ort = map(geometric_mean, zip(*ratios, strict=True))
        print(f"{'geometric mean':>16}{'':{9 * len(COLUMNS)}} {over_f32:7.2f}x {over_ort:7.2f}x")
        met &= over_f32 >= OVER_F32 and over_ort >= 1
    if choice is None or choice.dot.depth < 4:
        print("\nThis processor has no dot product of bytes, so no goal applies.")
        return 0
    print(f"\nThe goal, i8 at {OVER_F32}x f32 and u8 no slower than ONNX Runtime, is {'met' if met else 'NOT met'}.")
    return int(not met)
