"""The kernel suite's ONNX graphs: the layers that networks are made of, each at a few sizes."""

from dataclasses import dataclass
from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.model_files import Inputs

Node = tuple[str, str, dict[str, object]]
"An operator, its inputs, and its attributes. Node `i` is called `t{i}`, and the last is the result."


@dataclass(frozen=True)
class Kernel:
    "A small graph, with the arithmetic that it cannot do without."

    name: str
    inputs: Inputs
    weights: Inputs
    nodes: list[Node]
    flops: int = 0

    def model(self) -> onnx.ModelProto:
        nodes = [
            helper.make_node(operator, operands.split(), [f"t{i}"], **attributes)
            for i, (operator, operands, attributes) in enumerate(self.nodes)
        ]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        weights = [numpy_helper.from_array(array, name) for name, array in self.weights.items()]
        graph = helper.make_graph(
            nodes, "main", inputs, [helper.make_empty_tensor_value_info(f"t{len(nodes) - 1}")], weights
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def named(kind: str, *sizes: int) -> str:
    return f"{kind} {'x'.join(map(str, sizes))}"


def dense_gelu(m: int, n: int, k: int) -> Kernel:
    weights = {"w": normal(k, n, seed=1) / np.float32(k**0.5), "b": normal(n)}
    nodes: list[Node] = [("MatMul", "x w", {}), ("Add", "t0 b", {}), ("Gelu", "t1", {})]
    return Kernel(named("dense+GELU", m, n, k), {"x": normal(m, k)}, weights, nodes, 2 * m * n * k)


def matrix_vector(n: int, k: int) -> Kernel:
    nodes: list[Node] = [("MatMul", "x w", {})]
    return Kernel(named("matrix-vector", n, k), {"x": normal(1, k)}, {"w": normal(k, n)}, nodes, 2 * n * k)


def i8_matmul(m: int, n: int, k: int) -> Kernel:
    random = np.random.default_rng(0)
    x, w = random.integers(0, 256, (m, k), np.uint8), random.integers(-64, 64, (k, n), np.int8)
    return Kernel(named("i8 matmul", m, n, k), {"x": x}, {"w": w}, [("MatMulInteger", "x w", {})], 2 * m * n * k)


def convolution(channels: int, size: int, depthwise: bool = False) -> Kernel:
    depth = 1 if depthwise else channels
    weights = {"w": normal(channels, depth, 3, 3) / np.float32(3 * depth**0.5), "b": normal(channels)}
    nodes: list[Node] = [("Conv", "x w b", {"pads": [1] * 4, "group": channels // depth}), ("Relu", "t0", {})]
    name = named("depthwise 3x3" if depthwise else "conv 3x3", channels, size, size)
    return Kernel(name, {"x": normal(1, channels, size, size)}, weights, nodes, 18 * depth * channels * size**2)


def softmax(rows: int, columns: int) -> Kernel:
    return Kernel(named("softmax", rows, columns), {"x": normal(rows, columns)}, {}, [("Softmax", "x", {})])


def layer_norm(rows: int, columns: int) -> Kernel:
    weights = {"scale": normal(columns), "b": normal(columns, seed=1)}
    nodes: list[Node] = [("LayerNormalization", "x scale b", {})]
    return Kernel(named("layer norm", rows, columns), {"x": normal(rows, columns)}, weights, nodes)


def transpose(shape: tuple[int, ...], order: list[int]) -> Kernel:
    return Kernel(named("transpose", *shape), {"x": normal(*shape)}, {}, [("Transpose", "x", {"perm": order})])


def elementwise(rows: int, columns: int) -> Kernel:
    nodes: list[Node] = [("Mul", "x y", {}), ("Add", "t0 b", {}), ("Sigmoid", "t1", {}), ("Mul", "t1 t2", {})]
    inputs = {"x": normal(rows, columns), "y": normal(rows, columns, seed=1)}
    return Kernel(named("elementwise", rows, columns), inputs, {"b": normal(columns)}, [*nodes, ("Add", "t3 x", {})])


def attention(heads: int, length: int, width: int) -> Kernel:
    inputs = {name: normal(1, heads, length, width, seed=seed) for seed, name in enumerate("qkv")}
    nodes: list[Node] = [
        ("Transpose", "k", {"perm": [0, 1, 3, 2]}),
        ("MatMul", "q t0", {}),
        ("Mul", "t1 scale", {}),
        ("Softmax", "t2", {}),
        ("MatMul", "t3 v", {}),
    ]
    sizes = heads, length, width
    return Kernel(
        named("attention", *sizes), inputs, {"scale": np.float32(width**-0.5)}, nodes, 4 * length * prod(sizes)
    )


def kernels() -> list[Kernel]:
    return [
        *(dense_gelu(*sizes) for sizes in [(32, 1024, 256), (128, 3072, 768), (1000, 512, 512)]),
        *(matrix_vector(*sizes) for sizes in [(768, 768), (1000, 2048), (4096, 4096)]),
        *(i8_matmul(*sizes) for sizes in [(64, 768, 768), (256, 1024, 1024), (1000, 500, 300)]),
        *(convolution(*sizes) for sizes in [(32, 112), (128, 28), (256, 14)]),
        *(convolution(*sizes, depthwise=True) for sizes in [(32, 112), (144, 56), (576, 14)]),
        *(softmax(*sizes) for sizes in [(1536, 128), (1024, 1000), (16, 50257)]),
        *(layer_norm(*sizes) for sizes in [(128, 384), (512, 768), (2048, 1024)]),
        transpose((512, 512), [1, 0]),
        transpose((2000, 1500), [1, 0]),
        transpose((8, 128, 12, 64), [0, 2, 1, 3]),
        *(elementwise(*sizes) for sizes in [(128, 384), (512, 1024), (4096, 1024)]),
        *(attention(*sizes) for sizes in [(12, 128, 32), (12, 197, 64), (8, 1024, 64)]),
    ]
