"""Machine code against NumPy, over the shapes and configs that take different paths through code generation."""

import numpy as np
import pytest
from programs import convolution, layer, layer_case, softmax

import pyre_nb as pyre
from pyre_nb.options.targets import Target


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max(initial=1))


def config(levels):
    return f"{{lowering_config = #iree_codegen.lowering_config<tile_sizes = {levels}>}}"


SHAPES = [(1, 1, 1), (1, 700, 90), (3, 1100, 77), (300, 1, 333), (130, 5, 64), (97, 131, 53), (50, 70, 5000), (5, 9, 0)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_static_products(shape):
    arguments, expected = layer_case(*shape)
    assert_close(pyre.compile(layer(*shape))(*arguments), expected)


def test_one_dynamic_product_serves_every_shape():
    program = pyre.compile(layer(None, None, None))
    for shape in [*SHAPES, (0, 4, 4), (4, 0, 4), (6, 64, 1), (400, 300, 200)]:
        arguments, expected = layer_case(*shape)
        assert_close(program(*arguments), expected)


def test_nan_stays_in_its_row():
    (a, b, bias), _ = layer_case(13, 70, 9)
    a[12, 8] = np.nan
    result = pyre.compile(layer(13, 70, 9))(a, b, bias)
    assert np.isnan(result[12]).all() and not np.isnan(result[:12]).any()


def test_another_config_changes_the_code_and_not_the_result():
    arguments, expected = layer_case(50, 70, 33)
    configs = [
        [[32, 32, 0], [4, 16, 0], [0, 0, 1], [0, 0, 0]],
        [[0, 0, 0], [3, 5, 0], [0, 0, 7]],
        [[25, 0, 0], [10, 48, 0], [0, 0, 16], [2, 24, 0], [0, 0, 4], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
        [[16, 16, 0]],
    ]
    programs = [pyre.compile(layer(50, 70, 33, attributes)) for attributes in ["", *map(config, configs)]]
    assert len({program.assembly for program in programs}) == len(programs)
    for program in programs:
        assert_close(program(*arguments), expected)


def test_a_config_can_be_edited_in_the_middle_of_the_pipeline():
    arguments, expected = layer_case(50, 200, 33)
    program = pyre.compile(layer(50, 200, 33))
    text = str(program.ir("executable-configurations"))
    edited = pyre.compile(text.replace("[0, 0, 1]", "[0, 0, 3]"))
    assert edited.assembly != program.assembly
    assert_close(edited(*arguments), expected)


@pytest.mark.parametrize(
    ("levels", "cause"),
    [([[8, 8, 8]], "only parallel loops"), ([[0, 0, 0]] * 5, "5 lists"), ([[1, 1, 0, 4]], "3 loops")],
)
def test_a_bad_config_is_explained(levels, cause):
    with pytest.raises(pyre.PyreError, match=cause) as caught:
        pyre.compile(layer(16, 16, 16, config(levels)))
    assert "linalg.matmul" in caught.value.position.text


@pytest.mark.parametrize(
    "sizes", [(9, 3, 70, 3, 1), (14, 32, 48, 3, 2), (7, 300, 20, 1, 1), (23, 3, 16, 7, 2)], ids=str
)
def test_convolutions(sizes):
    source, arguments, expected = convolution(*sizes)
    assert_close(pyre.compile(source)(*arguments), expected)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((1, 7), 1), ((301, 129), 1), ((3, 50, 70), 1), ((1000,), 0)], ids=str)
def test_softmax(shape, axis, dynamic):
    source, arguments, expected = softmax(shape, axis, dynamic)
    assert_close(pyre.compile(source)(*arguments), expected)


@pytest.mark.parametrize("cpu", ["x86-64", "haswell"])
def test_narrower_vectors_give_the_same_results(cpu):
    if not Target.host().triple.startswith("x86_64") or not Target.resolve("", cpu).runs_on_host():
        pytest.skip(f"this machine cannot run code for {cpu}")
    for source, arguments, expected in [(layer(97, 131, 53), *layer_case(97, 131, 53)), softmax((9, 75), 1, True)]:
        assert_close(pyre.compile(source, f"--iree-llvmcpu-target-cpu={cpu}")(*arguments), expected)


def test_strict_order_adds_from_left_to_right():
    (a, b, bias), _ = layer_case(1, 1, 64)
    a[0], b[:], bias[:] = [2**24, *[1] * 63], 1, 0
    program = pyre.compile(layer(1, 1, 64), "--iree-llvmcpu-reassociate-fp-reductions=false")
    assert program(a, b, bias).item() == 2**24
