"""Single ONNX operators at the edges of their definitions, with values worked out from the operators' texts."""

import math

import numpy as np
import pytest
from onnx import helper, numpy_helper

import pyre_nb as pyre

F16, F32, F64, I32, I64, U8 = np.float16, np.float32, np.float64, np.int32, np.int64, np.uint8
INF, NAN, LARGEST = np.inf, np.nan, np.finfo(F32).max


def model_of(operator, opset, inputs, attributes):
    "An array is an argument, `None` is left out, and anything else is a constant."
    named = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
    arguments = {name: x for name, x in named.items() if isinstance(x, np.ndarray)}
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    node = helper.make_node(operator, names, ["y", "positions"] if operator == "TopK" else ["y"], **attributes)
    graph = helper.make_graph(
        [node],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arguments.items()
        ],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in named.items() if name not in arguments],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), arguments.values()


def count(n):
    return np.arange(n, dtype=F32)


FAR, SPREAD = F32([[[10001, 10002, 10003]]]), F32([[[-1, 0, 1]]]) * F32(1.5**0.5)
ONE = F32([[[1]]])
FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
# fmt: off
CASES = [
    ("Mod", 28, [F32([0, -0.0, 4, -4, 3]), F32([-2, 2, -2, 2, -INF])], {}, F32([-0.0, 0, -0.0, 0, -INF])),
    ("Softplus", 13, [F32([-INF, -20, 100, NAN])], {}, F32([0, math.exp(-20), 100, NAN])),
    ("Softplus", 22, [F16([12, -5])], {}, F16([12, math.log1p(math.exp(-5))])),
    ("Mish", 18, [F32([-20, 100])], {}, F32([-20 * math.exp(-20), 100])),
    ("Selu", 13, [F32([-1e-7, 3])], {"alpha": 2.0, "gamma": 3.0}, F32([-6e-7, 9])),
    ("Celu", 12, [F32([-1, 1])], {"alpha": -2.0}, F32([-2 * math.expm1(0.5), 1])),
    ("Shrink", 9, [U8([0, 1, 5])], {"lambd": 1.5, "bias": 1.0}, U8([0, 0, 4])),
    ("Clip", 13, [F32([-INF, INF, NAN]), F32(0)], {}, F32([0, LARGEST, NAN])),
    ("Clip", 13, [F16([-INF, INF])], {}, F16([-65504, 65504])),
    ("Clip", 13, [np.uint64([0, 2**64 - 1]), np.uint64(1)], {}, np.uint64([1, 2**64 - 1])),
    ("Pow", 15, [F32([-1, -1, -0.0, -2]), I64([2**53 + 1, 2**53, -(2**25) - 1, -3])], {}, F32([-1, 1, -INF, -0.125])),
    ("ReduceL1", 11, [I32([[-3, 4]])], {"axes": [-1], "keepdims": 0}, I32([7])),
    ("ReduceL2", 13, [F16([300, 400])], {}, F16([500])),
    ("ReduceL2", 18, [F64([3e30, 4e30])], {}, F64([5e30])),
    ("ReduceSumSquare", 18, [F32([-2, 3])], {"noop_with_empty_axes": 1}, F32([4, 9])),
    ("ReduceLogSum", 18, [I32([3, 40000])], {}, I32([10])),
    ("ReduceLogSum", 13, [F32([])], {}, F32([-INF])),
    ("ReduceLogSumExp", 18, [F32([[1000, 1000], [-INF, -INF], [INF, 0], [0, -20]]), [1]], {"keepdims": 0},
     F32([1000 + math.log(2), -INF, INF, math.exp(-20)])),
    ("ReduceMean", 18, [I32([2**30] * 3)], {}, I32([2**30])),
    ("MeanVarianceNormalization", 13, [FAR], {"axes": [2]}, SPREAD),
    ("GroupNormalization", 21, [FAR, [F32(2)], [F32(1)]], {"num_groups": 1, "epsilon": 0.0}, SPREAD * 2 + 1),
    ("BatchNormalization", 15, [F64([[1 + 2**-40]]), *F32([[1], [0], [1], [1]])], {"epsilon": 0.0}, F64([[2**-40]])),
    ("Gemm", 13, [F16([[400]]), F16([[400]])], {"alpha": 1 / 128}, F16([[1250]])),
    ("Gemm", 13, [I32([[3]]), I32([[3]]), I32([1])], {"alpha": 0.5, "beta": 0.5}, I32([[5]])),
    ("QuantizeLinear", 19, [I32([2**29, 2**29 + 1]), I32(2**30)], {}, U8([0, 1])),
    ("Pad", 19, [count(2), I64([]), None, I64([])], {}, count(2)),
    ("Dropout", 13, [count(2), F32(0), True], {}, count(2)),
    ("Resize", 19, [count(14), None, None, [18]], FLOOR, count(18) * 14 // 18),
    ("Resize", 19, [count(14), None, None, [17]], {}, (count(17) * 28 + 13) // 34),
    ("Resize", 19, [count(6), None, [F32(1.2)]], FLOOR, F32([0, 0, 1, 2, 3, 4, 5])),
    ("Mean", 13, [F16([60000, 1]), F16([60000, 2])], {}, F16([60000, 1.5])),
    ("BitShift", 11, [U8([255, 255, 255]), U8([7, 8, 200])], {"direction": "LEFT"}, U8([128, 0, 0])),
    ("LpNormalization", 22, [F16([[300, 400], [0, 0]])], {}, F16([[0.6, 0.8], [0, 0]])),
    ("LRN", 13, [F32([[1, 2, 3]])], {"size": 2, "alpha": 2.0, "beta": 1.0}, F32([[1 / 6, 2 / 14, 3 / 10]])),
    ("OneHot", 11, [np.uint64([2**64 - 1, 1]), 2, [False, True]], {}, np.bool_([[0, 0], [0, 1]])),
    ("OneHot", 11, [F32([-0.5, -1.5, 1e30]), F32(2.9), I32([3, 4])], {"axis": 0}, I32([[4, 3, 3], [3, 4, 3]])),
    ("TopK", 11, [count(3), [0]], {}, F32([])),
    ("TopK", 11, [U8([200, 3, 100]), I64([2])], {"largest": 0}, U8([3, 100])),
    ("ScatterND", 18, [count(2), I64([[], []]), F32([[1, 2], [4, 8]])], {"reduction": "add"}, F32([5, 11])),
    ("ScatterND", 13, [count(2), I64([-1]), np.array(7, F32)], {}, F32([0, 7])),
    ("ScatterElements", 18, [np.bool_([0, 0]), I64([1, 1]), np.bool_([1, 0])], {"reduction": "add"}, np.bool_([0, 1])),
    ("ScatterElements", 29, [np.int8([-128, 5]), I32([0, 0]), np.int8([-128, -127])], {"reduction": "mean"},
     np.int8([-128, 5])),
    ("ConvInteger", 10, [U8([[[3, 5]]]), U8([[[2]], [[9]]]), U8(1), U8([0, 10])], {"pads": [1, 0]},
     I32([[[0, 4, 8], [0, -2, -4]]])),
    ("QLinearMatMul", 10, [U8([[3], [7]]), F32([1, 2]), U8([0, 1]), U8([5]), F32(1), U8(0), F32(6), U8(1)], {},
     U8([3, 11])),
    ("RNN", 14, [F16([[[2048], [1], [1]]]), F16([[[1]]]), F16([[[1]]]), None, None, F16([[[4]]])],
     {"activations": ["Relu"], "layout": 1}, F16([[[[2052]], [[2052]], [[2054]]]])),
    # Where the text and the implementations disagree, these are the choices that the reference page lists.
    ("MaxPool", 19, [count(5)[None, None]], {"kernel_shape": [2], "strides": [2], "auto_pad": "VALID", "ceil_mode": 1},
     F32([[[1, 3, 4]]])),
    ("MaxPool", 19, [F32([[[1, NAN, 2, 3]]])], {"kernel_shape": [2]}, F32([[[NAN, NAN, 3]]])),
    ("AveragePool", 19, [count(8)[None, None]], {"kernel_shape": [1], "strides": [4], "auto_pad": "SAME_UPPER"},
     F32([[[0, 4]]])),
    ("ConvTranspose", 19, [F32([[[1, 2]]]), F32([[[1]]])], {"strides": [2], "auto_pad": "SAME_UPPER"},
     F32([[[1, 0, 2, 0]]])),
    ("Resize", 19, [U8([0, 3]), None, [F32(2)]], {"mode": "linear"}, U8([0, 1, 2, 3])),
    ("TopK", 11, [F32([1, NAN, INF]), [2]], {}, F32([NAN, INF])),
    ("ScatterElements", 11, [count(2), I64([0, 0]), F32([5, 6])], {}, F32([6, 1])),
    ("Slice", 13, [count(4), [3], [2**63 - 1], [0], [-1]], {}, F32([])),
    ("Squeeze", 13, [F32([[5]]), I64([])], {}, F32([[5]])),
]
# fmt: on


@pytest.mark.parametrize("engine", [pyre.interpret, pytest.param(pyre.compile, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_values(case, engine):
    (model, arguments), expected = model_of(*case[:4]), case[4]
    actual = engine(model)(*arguments)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, 1e-6, strict=True)
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all()
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (
            ("QuantizeLinear", 21, [count(2), F32(1), np.int8(1)], {"output_dtype": 2}),
            "uint8, but the zero point is int8",
        ),
        (("GroupNormalization", 21, [FAR, [F32(1)], [F32(0)]], {"num_groups": 0}), "must be positive"),
        (("GroupNormalization", 18, [FAR, [F32(1)], [F32(0)]], {"num_groups": 1}), "deprecated"),
        (("Dropout", 13, [count(2), None, True], {}), "training mode"),
        (("DepthToSpace", 13, [np.zeros((0, 6, 1, 1), F32)], {"blocksize": 2}), "dimension 1 .* must divide by 4"),
        (("SpaceToDepth", 13, [np.zeros((1, 1, 2, 2), F32)], {"blocksize": 0}), "positive blocksize"),
        (("ScatterND", 13, [count(2), I64([[0]]), count(2)], {}), "the updates"),
        (("ScatterND", 13, [count(2), I64([[0, 0]]), count(1)], {}), "the indices"),
        (("ScatterND", 13, [count(0), I64([[0]]), count(1)], {}), "out of range"),
        (("TopK", 11, [count(2), [3]], {}), "does not have 3 elements"),
        (("LpNormalization", 22, [count(2)], {"p": 3}), "1 or 2"),
        (("EyeLike", 22, [count(2)], {}), "must be a matrix"),
        (("MatMulInteger", 10, [U8([[1]]), U8([[1]]), U8([1, 2])], {}), "its zero point"),
        (("GRU", 14, [ONE, ONE, ONE], {}), "of 'R'"),
        (("RNN", 14, [ONE, ONE, ONE], {"activations": ["Gelu"]}), "activations out of"),
    ],
)
def test_refusals(case, message):
    with pytest.raises(pyre.PyreError, match=message):
        pyre.parse(model_of(*case)[0])


@pytest.mark.parametrize(
    ("operator", "inputs", "place", "wrong", "message"),
    [
        ("ScatterND", [count(6).reshape(3, 2), I64([[0]]), F32([[1, 2]])], 1, (3, -4, 2**62), "out of range"),
        ("ScatterElements", [count(3), I32([0]), count(1)], 1, (3, -4, -(2**31)), "out of range"),
        ("TopK", [count(3), I64([1])], 1, (4, -1), "does not have|negative size"),
        ("RNN", [ONE, ONE, ONE, None, I32([1])], 4, (2, -1), "out of range"),
    ],
    ids=["ScatterND", "ScatterElements", "TopK", "RNN"],
)
def test_data_out_of_range_is_an_error(operator, inputs, place, wrong, message):
    model, arguments = model_of(operator, 18, inputs, {})
    program = pyre.compile(model)
    before = program(*arguments)
    for value in wrong:
        changed = [np.full_like(x, value) if x is inputs[place] else x for x in arguments]
        with pytest.raises(pyre.PyreError, match=message):
            program(*changed)
    np.testing.assert_array_equal(program(*arguments), before)
