"""Families of ONNX operators against ONNX Runtime. Each is one model, whose sizes `n` and `m` may be symbolic."""

from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import pyre_nb as pyre

F16, F32, F64, I8, I32, I64, U8 = np.float16, np.float32, np.float64, np.int8, np.int32, np.int64, np.uint8


class Given(NamedTuple):
    "A random argument. Its sizes and its bounds may be formulas in `n` and `m`."

    shape: list
    dtype: type = F32
    low: object = -1
    high: object = 1

    def drawn(self, rng, sizes):
        low, high, *shape = (eval(str(each), {}, sizes) for each in (self.low, self.high, *self.shape))
        values = rng.uniform(low, high, shape)
        return np.asarray(values if np.dtype(self.dtype).kind == "f" else np.floor(values)).astype(self.dtype)


def node(operator, *inputs, outputs=1, **attributes):
    "`None` is an input that is left out, and anything but a `Given` is a constant."
    return operator, inputs, outputs, attributes


def model_of(nodes, sizes=None, opset=21):
    protos, arguments, constants = [], {}, []
    for k, (operator, inputs, outputs, attributes) in enumerate(nodes):
        names = ["" if x is None else f"x{k}_{i}" for i, x in enumerate(inputs)]
        protos.append(helper.make_node(operator, names, [f"{operator}{k}_{i}" for i in range(outputs)], **attributes))
        for name, x in zip(names, inputs, strict=True):
            if isinstance(x, Given):
                arguments[name] = x
            elif name:
                constants.append(numpy_helper.from_array(np.asarray(x), name))
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)),
            [eval(str(size), {}, sizes) for size in x.shape] if sizes else x.shape,
        )
        for name, x in arguments.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for proto in protos for name in proto.output]
    graph = helper.make_graph(protos, "family", declared, results, constants)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]), arguments


def weights(*shape, dtype=F32, low=-1, high=1):
    return Given(shape, dtype, low, high).drawn(np.random.default_rng(shape), {})


def levels(*shape, dtype=U8):
    return Given(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max + 1)


def recurrent(operator, *, whole=False, **attributes):
    gates, states = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}[operator]
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    inputs = [Given(["n", "m", 3]), weights(ways, gates * 5, 3), weights(ways, gates * 5, 5)]
    if whole:
        inputs += [weights(ways, gates * 10), Given(["m"], I32, 0, "n+1"), *[Given([ways, "m", 5])] * states]
        inputs += [weights(ways, 15)] * (states - 1)
    return node(operator, *inputs, outputs=1 + states, hidden_size=5, **attributes)


MATRIX, FILTERS = Given(["n", "m"]), weights(6, 2, 3, 2, dtype=I8, low=-60, high=60)
# fmt: off
FAMILIES = {
    "elements": [
        *(node(name, MATRIX) for name in ("Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh")),
        node("Acosh", Given(["n"], F32, 1, 50)),
        node("Mean", MATRIX, Given(["m"]), F32(3)),
        node("Mean", MATRIX),
        node("BitShift", levels("n", "m"), Given(["m"], U8, 0, 8), direction="LEFT"),
        node("BitShift", levels("n", dtype=np.uint32), np.uint32(31), direction="RIGHT"),
        node("EyeLike", MATRIX, k=-1),
        node("EyeLike", MATRIX, k=2, dtype=7),
    ],
    "blocks": [
        node("DepthToSpace", Given(["n", 18, "m", 3]), blocksize=3),
        node("DepthToSpace", Given([2, "4*n", 1, "m"]), blocksize=2, mode="CRD"),
        node("SpaceToDepth", Given([1, 3, "3*n", "3*m"]), blocksize=3),
    ],
    "norms": [
        node("LpNormalization", Given(["n", 3, "m"]), p=1, axis=1),
        node("LpNormalization", Given(["n", 7], F64)),
        node("LRN", Given([2, "m", "n", 3]), size=5, alpha=2.0, beta=0.6, bias=1.5),
    ],
    "scatters": [
        node("ScatterND", Given(["n", "m"]), Given(["n", 2, 1], I64, "-n", "n"), Given(["n", 2, "m"]), reduction="add"),
        node("ScatterND", Given([3, 3], I32, -9, 9), Given(["m", 2], I64, -3, 3), Given(["m"], I32, -9, 9),
             reduction="max"),
        node("ScatterND", Given([3, "n", 2]), [[-1], [0]], Given([2, "n", 2])),
        node("ScatterElements", MATRIX, Given(["n", "m"], I32, "-m", "m"), MATRIX, axis=-1, reduction="mul"),
        node("ScatterElements", Given([4, "m+1"]), Given([1, "m"], I64, -4, 4), Given([1, "m"])),
    ],
    "ranks": [
        node("TopK", Given(["n", "m+3"]), [3], outputs=2),
        node("TopK", Given(["n+2", "m"], I32, 0, 3), [2], outputs=2, axis=0),
        node("TopK", Given(["n", "m+1"], I64, 0, 3), Given([1], I64, 1, "m+2"), outputs=2, largest=0),
        node("OneHot", Given(["n", "m"], I64, -7, 7), Given([], I64, 1, 6), F32([-2, 5]), axis=1),
        node("OneHot", Given(["n"], F32, 0, 7), [F32(4.5)], Given([2])),
    ],
    "integers": [
        node("ConvInteger", levels("n", 4, "m+2", 5), levels(6, 2, 3, 2), U8(131), U8(7), group=2, pads=[1, 0, 2, 1]),
        node("ConvInteger", levels("n", 2, "m+1"), levels(3, 2, 3), strides=[2], auto_pad="SAME_LOWER"),
        node("QLinearConv", levels("n", 4, "m+4", 5), F32(0.02), U8(120), FILTERS, weights(6, low=0.01, high=0.03),
             np.zeros(6, I8), F32(0.07), U8(99), weights(6, dtype=I32, low=-999, high=999),
             group=2, dilations=[2, 1], pads=[1, 1, 0, 0]),
        node("QLinearMatMul", levels(2, "n", "m"), F32(0.02), U8(120), levels("m", 5), weights(5, low=0.01, high=0.03),
             weights(5, dtype=U8, low=100, high=150), F32(0.11), U8(131)),
        node("QLinearMatMul", levels("n", 7, dtype=I8), [F32(0.02)], [I8(-3)], weights(7, dtype=I8, low=-60, high=60),
             F32(0.013), I8(0), F32(0.03), I8(5)),
    ],
    "recurrent": [
        recurrent("LSTM", whole=True, direction="reverse", clip=0.9),
        recurrent("GRU", linear_before_reset=1),
        recurrent("RNN", direction="bidirectional", activations=["LeakyRelu", "ScaledTanh"],
                  activation_alpha=[0.3, 0.7], activation_beta=[1.5]),
    ],
    "cells": [
        recurrent("LSTM", direction="bidirectional"),
        recurrent("LSTM", input_forget=1, activations=["HardSigmoid", "Elu", "Softsign"], activation_alpha=[0.3, 0.8],
                  activation_beta=[0.4]),
        recurrent("GRU", whole=True, direction="bidirectional", clip=0.7),
        recurrent("GRU", whole=True, linear_before_reset=1, activations=["Sigmoid", "Affine"], activation_alpha=[0.3],
                  activation_beta=[0.1]),
        *(recurrent("RNN", activations=[name]) for name in ("Relu", "Softplus")),
        recurrent("RNN", whole=True, activations=["ThresholdedRelu"], activation_alpha=[0.4]),
    ],
}
# fmt: on
# ONNX Runtime aborts on an empty recurrent layer, and leaves the result of an empty integer sum unwritten.
EMPTY = {"recurrent": [], "cells": [], "integers": [(0, 3)]}


def compare(program, model, arguments, sizes):
    rng = np.random.default_rng(list(sizes.values()))
    given = {name: x.drawn(rng, sizes) for name, x in arguments.items()}
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, given)
    for value, actual, wanted in zip(model.graph.output, program(**given), expected, strict=True):
        np.testing.assert_allclose(
            actual, wanted, 1e-4 * (wanted.dtype.kind == "f"), 1e-5, err_msg=value.name, strict=True
        )


@pytest.mark.parametrize("engine", [pyre.interpret, pytest.param(pyre.compile, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", FAMILIES)
def test_symbolic_sizes(family, engine):
    model, arguments = model_of(FAMILIES[family])
    program = engine(model)
    for n, m in ((1, 1), (5, 19), *EMPTY.get(family, [(0, 3), (3, 0)])):
        compare(program, model, arguments, {"n": n, "m": m})


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_static_sizes(family):
    model, arguments = model_of(FAMILIES[family], sizes := {"n": 7, "m": 3})
    compare(pyre.compile(model), model, arguments, sizes)


@pytest.mark.parametrize("engine", [pyre.interpret, pytest.param(pyre.compile, marks=pytest.mark.slow)])
@pytest.mark.parametrize("is_static", [False, True])
def test_a_layer_with_no_steps_keeps_its_state(engine, is_static):
    layer = node(
        "GRU", Given(["n", "m", 3]), weights(1, 6, 3), weights(1, 6, 2), None, None, Given([1, "m", 2]), outputs=2
    )
    for steps, batch in ((0, 3), (3, 0)):
        model, _ = model_of([layer], {"n": steps, "m": batch} if is_static else None)
        outputs, last = engine(model)(np.ones((steps, batch, 3), F32), start := weights(1, batch, 2))
        assert outputs.shape == (steps, 1, batch, 2)
        np.testing.assert_array_equal(last, start, strict=True)
