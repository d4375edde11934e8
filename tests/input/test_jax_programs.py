"""Programs that JAX lowers give what JAX gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_programs import PROGRAMS, normal

import pyre_nb as pyre
from pyre_nb.cli.main import main
from pyre_nb.interpreter.program import results_of

QUICK = {"gradient", "scan", "while", "top k", "complex algebra", "composite"}


def assert_agrees(program, function, *arguments, tolerance=1e-4):
    expected = jax.tree.leaves(jax.jit(function)(*arguments))
    for i, (ours, theirs) in enumerate(zip(results_of(program(*jax.tree.leaves(arguments))), expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs, f"result {i}")
        else:
            wide = np.complex128 if ours.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(
                ours.astype(wide), np.asarray(theirs, wide), tolerance, tolerance, err_msg=f"result {i}"
            )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in PROGRAMS]
)
def test_a_lowered_program_matches_jax(name):
    function, *arguments = PROGRAMS[name]
    assert_agrees(pyre.compile(jax.jit(function).lower(*arguments)), function, *arguments)


@pytest.mark.parametrize("name", ["k-means", "indexing", "convolutions", "windows", "fft", "branches"])
def test_the_generic_form_with_locations_is_read_too(name):
    function, *arguments = PROGRAMS[name]
    module = jax.jit(function).lower(*arguments).compiler_ir()
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    assert_agrees(pyre.interpret(str(pyre.parse(text))), function, *arguments)


def test_double_precision_is_kept():
    def function(x):
        functions = (
            jax.scipy.special.erfinv,
            jax.scipy.special.gammaln,
            jax.scipy.special.digamma,
            jax.scipy.special.i1e,
        )
        return [each(x) for each in functions], jnp.fft.fft(x), jax.random.bits(jax.random.key(1), (3,), np.uint64)

    x = np.array([1e-12, 0.2, -0.7, 1 - 1e-12, 19.5, 21.0, -7.25])
    with jax.enable_x64():
        assert_agrees(pyre.interpret(jax.jit(function).lower(x)), function, x, tolerance=1e-11)


def test_symbolic_sizes_are_compiled_once_and_their_assumptions_checked():
    def function(x, y):
        joined = jnp.concatenate([x, y]).reshape(-1, 2)
        return (
            jax.nn.softmax(joined, 0) + jnp.arange(joined.shape[0])[:, None],
            jnp.sort(x[1:], 0),
            jnp.pad(y, 1).mean(),
        )

    (n,) = jax.export.symbolic_shape("n")
    shapes = [jax.ShapeDtypeStruct((rows, 4), np.float32) for rows in (n, 2 * n)]
    program = pyre.compile(jax.export.export(jax.jit(function))(*shapes))
    for rows in (1, 5):
        assert_agrees(program, function, normal(rows, 4), normal(2 * rows, 4))
    with pytest.raises(pyre.PyreError, match="Input shapes do not match"):
        program(normal(2, 4), normal(3, 4))


def test_a_portable_artifact_is_read_and_other_bytecode_explained(tmp_path, capsys):
    artifact = jax.export.export(jax.jit(lambda x: x * 3))(np.float32([1, 2])).mlir_module_serialized
    (file := tmp_path / "triple.mlirbc").write_bytes(artifact)
    assert main(["run", str(file), "--input=2xf32=2"]) == 0 and "6 6" in capsys.readouterr().out
    file.write_bytes(artifact[:40])
    with pytest.raises(pyre.PyreError, match="damaged"):
        pyre.parse(file)
    with file.open("wb") as stream:
        jax.jit(lambda x: x * 3).lower(1.0).compiler_ir().operation.write_bytecode(stream)
    with pytest.raises(pyre.PyreError, match="bytecode; turn it into text"):
        pyre.parse(file)
