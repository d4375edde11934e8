"""`pyre.jit` against NumPy itself: every ufunc, the other functions, random expressions, and the errors."""

import collections
import inspect
import pickle
import random

import numpy as np
import pytest

import pyre_nb as pyre
from pyre_nb.input.numpy.ufuncs import UFUNCS
from pyre_nb.ir.locations import position_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
DTYPES = [np.dtype(name) for name in ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]]
ALL_UFUNCS = [getattr(np, name) for name in UFUNCS if hasattr(np, name)]


def assert_same(actual, expected, note=""):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), note
    if expected.dtype.kind == "f":
        tolerance = {2: 4e-3, 4: 1e-5, 8: 1e-12}[expected.itemsize]
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=str(note))
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=str(note))


def compare(function, *arguments, native=True, notes=None):
    """`function` returns a list of arrays. Interpreting the trace is much quicker than compiling it."""
    expected, compiled = function(*arguments), pyre.jit(function)
    actual = compiled(*arguments) if native else pyre.interpret(compiled.ir(*arguments))(*arguments)
    actual = actual if isinstance(actual, tuple | list) else [actual]
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert_same(ours, theirs, notes[i] if notes else i)


def edge_values(dtype):
    if dtype.kind == "f":
        return np.array([0, -0.0, 1, -1, 0.1, 0.5, -2.5, 3, 7.25, np.inf, -np.inf, np.nan], dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    return np.array([0, 1, -1, 2, 3, -7, 9, 64, np.iinfo(dtype).min], np.int64).astype(dtype)


def check_ufuncs(first, second, native):
    x, y = edge_values(first)[:, None], edge_values(second)

    def operands(ufunc, x, y):
        if ufunc is np.reciprocal and x.dtype.kind != "f":  # NumPy's answer for 0 depends on the processor
            return (x[1:],)
        return (x, np.maximum(y, 0) if ufunc is np.power and y.dtype.kind == "i" else y)[: ufunc.nin]

    def accepts(ufunc):
        try:
            return ufunc(*operands(ufunc, x, y)) is not None and (ufunc.nin == 2 or first == second)
        except TypeError:
            return False

    chosen = list(filter(accepts, ALL_UFUNCS))
    compare(lambda x, y: [u(*operands(u, x, y)) for u in chosen], x, y, native=native, notes=chosen)


@pytest.mark.parametrize(
    "pair", [*((d, d) for d in DTYPES), ("i8", "u8"), ("u8", "i1"), ("u1", "f2"), ("?", "i2")], ids=str
)
def test_every_ufunc_on_edge_values(pair):
    check_ufuncs(*map(np.dtype, pair), native=False)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["i4", "u1", "f4"])
def test_every_ufunc_in_native_code(dtype):
    check_ufuncs(np.dtype(dtype), np.dtype(dtype), native=True)


CALL_TEXT = """
np.sum(x, (0, -1), keepdims=True); x.prod(1); x.max(); np.amin(x, 0); x.any(1); np.all(x > -9); x.argmax()
x.argmin(1); np.argmax(x, keepdims=True); x.cumsum(); np.cumprod(m, 1); np.add.reduce(x)
np.maximum.accumulate(x, axis=2); np.subtract.outer(v, m); x.mean(); x.mean((0, 2), np.float32); x.var(1, ddof=1)
np.std(x, axis=-1, keepdims=True); np.ptp(x, 1); np.count_nonzero(x, 0); np.linalg.norm(m); np.linalg.norm(x, 1, 2)
np.linalg.norm(v, np.inf); np.linalg.norm(v, 3); x @ v; v @ m.T; x @ m.T; np.dot(x, m.T); np.dot(v, 2); np.inner(x, m)
np.vdot(m, m); np.outer(m, v); np.tensordot(x, m); np.tensordot(x, x, ([0, 2], [0, 2]))
np.einsum("bij,kj,j", x, m, v, optimize=True); np.einsum("...j->...", x); np.einsum("ii", m[:, :3])
np.trace(x, 1, 2, 1); m.diagonal(-1); np.diag(v, 2); np.diag(m); np.tril(x, 1); np.triu(m, -1); x.reshape(-1, 6)
x.reshape((4, 6)).T; x.ravel(); x.flatten(); x.mT; x.transpose(1, 2, 0); np.moveaxis(x, [0, 1], [-1, 0])
x.swapaxes(0, 2); np.expand_dims(m, (0, 3)).squeeze(0); np.atleast_3d(v); np.flip(x, 1); np.fliplr(m); np.flipud(m)
np.broadcast_to(v, (2, 1, 4)); np.tile(m, (2, 1, 2)); np.repeat(m, 2, 0); v.repeat([1, 0, 2, 3]); np.roll(x, 5)
np.roll(x, (1, -1), (0, 2)); np.diff(x, 2); np.pad(m, 1); np.pad(m, ((0, 5), (2, 1)), "reflect")
np.pad(v, (1, 2), constant_values=7); np.concatenate([m, np.ones((1, 4))]); np.concatenate([x, v], None)
np.stack([v, v], -1); np.vstack([m, v]); np.hstack([m, m]); np.dstack([m, m]); np.column_stack([m.T, v])
np.append(m, v); np.split(x, 2, -1)[1]; np.array_split(v, 3)[2]; np.split(m, [1, 9], 1)[1]; np.where(x > 0, x, 0.5)
np.where(m, 1, v); np.clip(x, -1, v); x.clip(max=1); np.round(x / 7, 2); np.round(x * 9, -1); np.nan_to_num(m / v)
np.isclose(m, v); np.zeros_like(x); np.full_like(m, v, np.float64); np.ones_like(v, shape=(2, 2))
x.astype(np.float16); np.take(x, [[0, -1]], 1); m.take(5); np.take_along_axis(x, x.argmax(1, keepdims=True), 1)
np.add(x, 1, dtype=np.float64); x[1]; x[-1, 2, 3]; x[..., None, ::-2]; x[:, 5:]; x[:, 5:].sum(1); x[:, 2:0:-1, 1]
x[[1, 0], :, [[2], [3]]]; x[:, m.argmax(0), -1]; x[0, :, [1, 2]]; v[v.argmin()]; x[:, np.eye(3, 4, dtype=bool)]
x[:, [0], ..., [1]]; x[[]]; sum(row for row in m); x.size * v; v.astype(np.result_type(v, 1.0))
np.sort(x, 1); np.sort(m / v, None); x.argsort(stable=True)
np.average(x, 1, m[:, 0] * 0 + 2); np.average(m, weights=m * m); np.average(x); np.unstack(x, axis=1)[2]
np.broadcast_arrays(x, v)[1]; np.lib.stride_tricks.sliding_window_view(x, (2, 3), (1, 2)); divmod(x, 2)[1]
"""
CALLS = [call for line in CALL_TEXT.strip().splitlines() for call in line.split("; ")]


def check_calls(dtype, native):
    generator, codes = np.random.default_rng(0), [compile(text.strip(), text, "eval") for text in CALLS]
    arrays = [generator.integers(-3, 4, shape).astype(dtype) for shape in [(2, 3, 4), (3, 4), 4]]

    def calls(x, m, v):
        return [eval(code, {"np": np, "x": x, "m": m, "v": v}) for code in codes]

    compare(calls, *arrays, native=native, notes=CALLS)


@pytest.mark.parametrize("dtype", ["f4", "i2", "u1"])
def test_functions(dtype):
    check_calls(dtype, native=False)


@pytest.mark.slow
def test_functions_in_native_code():
    check_calls("f4", native=True)


def random_step(draw, pool):
    """The text of one operation on the arrays `v[...]` of `pool`. NumPy may well refuse it."""
    i = draw.randrange(len(pool))
    a, b, c, rank = f"v[{i}]", *(f"v[{draw.randrange(len(pool))}]" for _ in "bc"), pool[i].ndim
    other, axis = (
        draw.choice([b, b, "2", "-3", "0.5", "True", "np.float32(2)"]),
        draw.choice([None, *range(-rank, rank)]),
    )
    key = ", ".join(draw.choices(["0", "-1", ":", "1:", "::-1", "::2", "None", "...", "[0, -1]"], k=draw.randint(1, 3)))
    reduction = draw.choice(["sum", "max", "min", "any", "all", "argmax", "mean", "var"])
    ufunc = draw.choice([each for each in ALL_UFUNCS if each is not np.reciprocal])
    return draw.choice(
        [
            f"np.{ufunc.__name__}({', '.join([a, other][: ufunc.nin])})",
            " ".join([a, draw.choice(["+", "-", "*", "/", "//", "%", "<", "==", "&"]), other][:: draw.choice([1, -1])]),
            f"{a} {draw.choice('+-*')} {b}",
            f"{a}.{reduction}({axis}, keepdims={draw.random() < 0.5})",
            f"{a}[{key}]",
            f"np.where({b} > 0, {a}, {draw.choice([c, other])})",
            draw.choice([f"{a} @ {b}", f"{a}.T @ {a}", f"np.einsum('...i,...i', {a}, {b})", f"{a}.cumsum({axis})"]),
            draw.choice([f"{a}.T", f"{a}.reshape(-1, {draw.randint(1, 3)})", f"{a}.astype('f4')"]),
            f"np.concatenate([{a}, {draw.choice([a, b])}], {axis})",
        ]
    )


def is_exact(array):
    """Small multiples of a quarter, on which the order of a sum cannot tip a later comparison."""
    wide = array.astype(float)
    return (abs(wide) <= 16).all() and (wide * 4 % 1 == 0).all() and not np.signbit(wide[wide == 0]).any()


def check_random_expression(seed, native):
    draw, generator = random.Random(seed), np.random.default_rng(seed)
    sizes = draw.choices([0, 1, 2, 3, 5, 17], [1, 4, 6, 6, 6, 4], k=3)
    shapes = [[draw.choice([size, size, 1]) for size in sizes[draw.randint(0, 3) :]] for _ in range(3)]
    arguments = []
    for shape, dtype in zip(shapes, draw.choices(DTYPES, k=3), strict=True):
        whole = generator.integers(0 if dtype.kind == "u" else -4, 5, shape)
        arguments.append(np.asarray(whole / 2 if dtype.kind == "f" else whole).astype(dtype))
    pool, steps = list(arguments), []
    while len(steps) < 8:
        try:
            result = eval(text := random_step(draw, pool), {"np": np, "v": pool})
        except (TypeError, ValueError, IndexError, OverflowError):
            continue
        if result.size <= 5000 and "v[" in text:
            steps.append((text, is_exact(result)))
            pool += [result] * int(steps[-1][1])

    def expression(*arguments):
        values, results = list(arguments), []
        for text, reused in steps:
            results.append(eval(text, {"np": np, "v": values}))
            values += results[-1:] * int(reused)
        return results

    notes = [(text, steps, [(a.shape, a.dtype) for a in arguments]) for text, _ in steps]
    compare(expression, *arguments, native=native, notes=notes)


@pytest.mark.parametrize("block", range(4))
def test_random_expressions(block):
    for seed in range(block * 20, block * 20 + 20):
        check_random_expression(seed, native=seed % 20 == 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 1020))
def test_random_expressions_in_native_code(seed):
    check_random_expression(seed, native=True)


def test_assignment_follows_numpy():
    def edits(x):
        y = x * 2
        alias, total = y, y.sum()
        before = total
        y += 1
        total += 1
        y[1:, ::-2] -= x[0, :2]
        y[0][1] = 9
        y[y < 3] = -1
        z = np.zeros_like(x, np.int32)
        z[..., 0] = y[:, 1]
        np.multiply(z, 2, out=z)
        return [alias, z, before, total]

    compare(edits, np.arange(12, dtype=np.float32).reshape(3, 4))


def test_compiles_once_for_each_signature():
    traces = []

    @pyre.jit(opt_level="O1")
    def scaled(x, factor, axis=0):
        traces.append(x.shape)
        return (x * (1 - factor)).sum(axis)

    x = np.ones((2, 3), np.float32)
    for arguments in [(x, 0.5), (x + 1, 3.0), (x.T.copy().T, 0.0), (x, 0.5, 1), (x, np.float64(0.5))]:
        assert_same(scaled(*arguments), scaled.__wrapped__(*arguments))
    assert len(traces) == 5 + 3
    assert scaled.compile(x, 0.1).options.opt_level == "O1"


def test_nests_methods_and_inner_functions():
    Pair = collections.namedtuple("Pair", "total parts")
    inner = pyre.jit(lambda x: x + 1)

    class Model:
        @pyre.jit
        def run(self, weights, *, rate):
            return Pair(inner(weights["a"][0]).sum(), {"same": weights["a"][1], "rate": rate * 2, "none": None})

    x = np.arange(3, dtype=np.int32)
    result = Model().run({"a": [x, x]}, rate=0.25)
    assert type(result.total) is np.int64 and result.total == 6
    assert result.parts["rate"] == 0.5 and type(result.parts["rate"]) is float and result.parts["none"] is None
    assert result.parts["same"].tolist() == [0, 1, 2] and not np.shares_memory(result.parts["same"], x)


def stale_view(x):
    y = x + 1
    view = y.T
    y += 1
    return view * 2


MISTAKES = [
    (lambda x: x if x.sum() > 0 else -x, "cannot decide a branch"),
    (lambda x: float(x[0, 0]), "cannot become a Python number"),
    (lambda x: np.asarray(x), "become a real array"),
    (lambda x: np.linalg.inv(x), "np.linalg.inv: this function is not supported"),
    (lambda x: np.gcd(x, x), "np.gcd: this ufunc is not supported"),
    (lambda x: np.sum(x, where=x > 0), "unexpected keyword argument 'where'"),
    (lambda x: np.add(x, x, where=x > 0), "unexpected keyword argument 'where'"),
    (lambda x: x.reshape(6, order="F"), "only the order 'C'"),
    (lambda x: x.strides, "'strides' is not supported"),
    (lambda x: x[x > 0], "traced mask"),
    (lambda x: x[2], "out of bounds"),
    (lambda x: x + x.T, "do not broadcast"),
    (lambda x: x @ x, "must be equal"),
    (lambda x: x[:0].max(), "empty array has no maximum"),
    (lambda x: x * 1j, "complex"),
    (lambda x: np.add(x, 1, out=x), "cannot change its arguments"),
    (lambda x: np.add(x, 1, out=np.zeros((2, 3))), "stored in a real array"),
    (stale_view, "changed through another view"),
]


@pytest.mark.parametrize(("function", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_errors_name_the_users_line(function, message):
    with pytest.raises(pyre.CompileError, match=message) as caught:
        pyre.jit(function)(np.ones((2, 3), np.float32))
    lines, first = inspect.getsourcelines(function)
    assert (caught.value.position.file, caught.value.position.line) == (__file__, first + len(lines) - 1)


@pytest.mark.filterwarnings("error")
def test_type_conversions_keep_numpys_types_at_the_edge():
    def function(x, scale, half, n, u):
        return x * scale, x.sum(), half + half, n + 1, u // 2, u

    arguments = np.array([0.1, 3.0]), 2.0, np.float16([1.5]), np.int64(-7), np.uint64([2**32 - 1])
    converted = pyre.jit(function, demote_f64_to_f32=True, promote_f16_to_f32=True, demote_i64_to_i32=True)
    actual, expected = converted(*arguments), function(np.float32(arguments[0]), *arguments[1:])
    assert [each.dtype for each in actual] == [each.dtype for each in function(*arguments)]
    assert all(map(np.array_equal, actual, expected))
    with pytest.raises(pyre.ArgumentError, match="do not fit the demoted type, int32"):
        converted(*arguments[:3], np.int64(2**31), arguments[4])


def test_each_operation_is_placed_at_its_own_sign():
    def function(x, größe):
        y = (größe @ x  # a comment)
             ) + x  # fmt: skip
        return np.exp(y).sum(0)[::2] > größe[0, :1]

    module = pyre.jit(function).ir(np.ones((2, 2)), np.ones((2, 2)))
    places = dict.fromkeys(filter(None, map(position_of, module.walk())))
    assert "".join(place.text[place.column - 1] for place in places) == "@+n.[[>"


def test_bad_arguments_and_leaked_values():
    for argument in (np.array(["a"]), np.ma.array([1.0]), {1}):
        with pytest.raises(pyre.ArgumentError):
            pyre.jit(lambda x: x)(argument)
    kept = []
    pyre.jit(kept.append).ir(np.ones(2))
    with pytest.raises(pyre.CompileError, match="another call"):
        kept[0] + 1


def test_an_index_out_of_range_stops_at_its_line():
    with pytest.raises(pyre.ExecutionError, match=r"table\[i\]"):
        pyre.jit(lambda table, i: table[i])(np.ones(3), np.array([3]))


@pyre.jit(opt_level="O0")
def doubled(x):
    return 2 * x


def test_a_jitted_function_pickles_under_its_own_name_or_another():
    assert doubled(np.int8(2)) == 4 and repr(doubled) == "<jitted doubled, compiled for 1 signature>"
    for _ in range(2):
        copy = pickle.loads(pickle.dumps(doubled))
    assert copy(np.int8(3)) == 6 and copy.compile(np.int8(3)).options == pyre.Options(opt_level="O0")
    assert "math.exp" in str(pickle.loads(pickle.dumps(pyre.jit(np.exp))).ir(np.ones(2)))
