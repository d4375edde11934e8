"""Functions for JAX to lower, by name, each with its arguments."""

import jax
import jax.numpy as jnp
import jax.scipy.special as special
import numpy as np
from jax import lax

RANDOM = np.random.default_rng(0)
KEY = np.uint32([3, 1415])
EDGES = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 1.5, 1e-20, 30, -100, 3e38, np.inf, -np.inf, np.nan])


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def complex_normal(*shape):
    return (normal(*shape) + 1j * normal(*shape)).astype(np.complex64)


def integers(low, high, *shape, dtype=np.int32):
    return RANDOM.integers(low, high, shape).astype(dtype)


def mlp_loss(weights, x, labels):
    for w, b in weights[:-1]:
        x = jax.nn.gelu(x @ w + b)
    logits = x @ weights[-1][0] + weights[-1][1]
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def adam_step(weights, moments, x, labels, step):
    loss, gradients = jax.value_and_grad(mlp_loss)(weights, x, labels)
    moments = jax.tree.map(lambda m, g: 0.99 * m + 0.01 * g * g, moments, gradients)
    scale = 1 - 0.99**step
    return (
        loss,
        moments,
        jax.tree.map(lambda w, g, m: w - 0.01 * g / jnp.sqrt(m / scale + 1e-4), weights, gradients, moments),
    )


def convnet_loss(filters, x):
    layout = "NHWC", "HWIO", "NHWC"
    x = jax.nn.relu(lax.conv_general_dilated(x, filters[0], (2, 2), "SAME", dimension_numbers=layout))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    x = lax.conv_general_dilated(x, filters[1], (1, 1), "SAME", dimension_numbers=layout, feature_group_count=2)
    return (lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 1, 1), "VALID") ** 2).mean()


def recurrent(w, u, xs):
    def cell(h, x):
        gate, new = jnp.split(x @ w + h @ u, 2, -1)
        h = jax.nn.sigmoid(gate) * h + jnp.tanh(new)
        return h, h.sum(-1)

    return lax.scan(cell, jnp.zeros((3, 5)), xs)


def attention(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def collatz(n):
    return lax.while_loop(
        lambda s: s[0] != 1, lambda s: (jnp.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1), (n, 0)
    )


def branches(i, x):
    return [lax.switch(j, [jnp.sin, lambda v: v * 2, jnp.flip], x) for j in i], lax.cond(x[0] > 0, jnp.exp, jnp.abs, x)


def samples(key):
    a, b, c, d = jax.random.split(key, 4)
    return jax.random.normal(a, (7, 9)), jax.random.randint(b, (20,), -5, 50), jax.random.bernoulli(c, 0.3, (9,)), d


def kmeans(points, centres):
    def step(_, centres):
        nearest = jnp.argmin(((points[:, None] - centres) ** 2).sum(-1), 1)
        return jax.ops.segment_sum(points, nearest, 3) / jnp.maximum(jnp.bincount(nearest, length=3), 1)[:, None]

    return lax.fori_loop(0, 4, step, centres)


def indexing(x, i):
    updates = x.at[i].set(-1.0), x.at[i, 1:3].add(2.0), x.at[:, i].max(0.5), x.at[i, i].mul(3.0), x.at[1].set(x[0])
    batched = jax.vmap(lambda row, j: (row[j], row.at[j].add(1.0), lax.dynamic_slice(row, (j,), (2,))))(x, i[:5])
    return x[i], x[:, i], x[i, i], x.at[i].get(mode="fill", fill_value=7), x[::-2, 1::3], updates, batched


def integer_edges(a, b):
    shifts = lax.shift_left(a, b), lax.shift_right_logical(a, b), lax.shift_right_arithmetic(a, b)
    bits = lax.population_count(a), lax.clz(a), ~a, a & b, a ^ b
    return lax.div(a, b), lax.rem(a, b), a // b, a % b, jnp.sign(a), a**3, jnp.maximum(a, b), a < b, shifts, bits


def applying(module, names):
    return lambda *x: [getattr(module, name)(*x) for name in names.split()]


def bit_generators(key):
    kinds = lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX, lax.RandomAlgorithm.RNG_DEFAULT
    cases = [((3, 5), np.uint32), ((3, 4, 2), np.uint32), ((), np.uint32), ((5,), np.uint8)]
    return [lax.rng_bit_generator(key, *case, kind) for kind in kinds for case in cases]


def convolutions(x, w):
    options = [
        dict(window_strides=(2, 1), padding=[(2, -1), (0, 3)], rhs_dilation=(1, 2)),
        dict(window_strides=(1, 1), padding=[(3, -1), (0, 1)], lhs_dilation=(2, 3), rhs_dilation=(2, 1)),
        dict(window_strides=(2, 1), padding=[(1, 1), (1, 1)], lhs_dilation=(3, 1)),
        dict(window_strides=(1, 1), padding="SAME", batch_group_count=2),
    ]
    return [lax.conv_general_dilated(x, w, **each) for each in options]


def windows(x):
    def larger(a, b):
        return jnp.maximum(a[0], b[0]), jnp.where(a[0] >= b[0], a[1], b[1])

    return (
        lax.reduce_window(x, 0.0, lax.add, (2, 3), (2, 1), [(1, 0), (2, 2)], (2, 1), (1, 2)),
        lax.reduce_window((x, -x), (-np.float32(np.inf), np.float32(0)), larger, (2, 2), (1, 2), "SAME"),
        jnp.cumsum(x, 1),
        lax.cummax(x, 0, reverse=True),
        jnp.cumprod(x, 0),
        lax.cumlogsumexp(x, 1),
    )


def factorizations(a, b):
    square = a @ a.conj().mT + 4 * jnp.eye(4)
    solves = [
        lax.linalg.triangular_solve(
            square, b if left else b.mT, left_side=left, lower=lower, transpose_a=t, conjugate_a=t
        )
        for left, lower, t in [(True, False, False), (False, True, False), (True, True, True), (False, False, True)]
    ]
    return jnp.linalg.cholesky(square), jnp.linalg.solve(a, b), jnp.linalg.det(a), jnp.linalg.qr(b), solves


def conversions(x):
    narrow = [x.astype(dtype) for dtype in (np.int8, np.uint8, np.int32, np.uint32, bool, np.float16, jnp.bfloat16)]
    bits = lax.bitcast_convert_type(x, np.uint8)
    return narrow, bits, lax.bitcast_convert_type(bits, np.int32), lax.reduce_precision(x * 1.2345, 5, 7)


def constrained(x):
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("data",))
    return lax.with_sharding_constraint(x * 2, jax.NamedSharding(mesh, jax.P("data"))) + 1


WEIGHTS = [(normal(7, 13) / 3, normal(13)), (normal(13, 5) / 3, normal(5))]
BATCH = normal(6, 7), integers(0, 5, 6)
CIRCULAR = "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh"
INTEGERS = [-128, -128, 127, 7, -7, 0, 5, -1], [-1, 0, 8, -2, 2, 0, 3, 100]

PROGRAMS = {
    "gradient": (jax.grad(mlp_loss), WEIGHTS, *BATCH),
    "training step": (adam_step, WEIGHTS, jax.tree.map(np.abs, WEIGHTS), *BATCH, np.int32(3)),
    "convnet gradient": (jax.grad(convnet_loss, (0, 1)), [normal(3, 3, 3, 4), normal(3, 3, 2, 6)], normal(2, 11, 9, 3)),
    "embedding gradient": (jax.grad(lambda t, i: jnp.sin(t[i]).sum()), normal(9, 20), integers(0, 9, 4, 6)),
    "hessian": (jax.hessian(lambda x: jnp.sum(jnp.tanh(x) * jnp.roll(x, 1)) ** 2), normal(5)),
    "scan": (recurrent, normal(4, 10), normal(5, 10) / 3, normal(6, 3, 4)),
    "scan gradient": (jax.grad(lambda *a: recurrent(*a)[1].sum()), normal(4, 10), normal(5, 10) / 3, normal(6, 3, 4)),
    "associative scan": (lambda x: lax.associative_scan(jnp.matmul, x), normal(5, 2, 2)),
    "attention": (attention, normal(2, 7, 4, 8), normal(2, 7, 2, 8), normal(2, 7, 2, 8)),
    "while": (collatz, np.int32(27)),
    "batched while": (jax.vmap(collatz), np.int32([1, 6, 27])),
    "branches": (branches, np.int32([-1, 0, 1, 2, 9]), normal(5)),
    "k-means": (kmeans, normal(30, 2), normal(3, 2)),
    "sorting": (lambda x: (jnp.sort(x), jnp.argsort(x.round(), 0, descending=True), jnp.median(x, 1)), normal(6, 37)),
    "sorting edges": (lambda x: (jnp.argsort(x), lax.top_k(x, 5), jnp.argmax(x), jnp.argmin(x[:-1])), EDGES),
    "searching": (
        lambda x, v: (jnp.searchsorted(jnp.sort(x), v), jnp.unique(v, size=6)),
        normal(9),
        integers(-2, 2, 8),
    ),
    "top k": (lambda x: (lax.top_k(x, 3), lax.approx_max_k(x, 2)), normal(4, 11)),
    "top k of many": (
        lambda x, n: [lax.top_k(each, k) for each in (x.round(), n, n.astype(np.uint32)) for k in (4, 120)],
        normal(2, 130),
        np.int32([2**31 - 1, -(2**31), 0, -1] * 30),
    ),
    "random": (samples, KEY),
    "shuffle": (lambda k, x: (jax.random.permutation(k, 20), jax.random.categorical(k, x)), KEY, normal(6, 5)),
    "gamma samples": (lambda k: jax.random.gamma(k, 2.5, (4,)), KEY),
    "bit generators": (bit_generators, np.uint32([1, 2, 2**32 - 2, 2**32 - 1])),
    "indexing": (indexing, normal(5, 6), np.int32([4, 0, -2, 9, 2, -20])),
    "layout": (
        lambda x: (lax.pad(x, 1.5, [(2, -1, 1), (-1, 0, 2)]), jnp.tril(x), jnp.tile(x.T, 2), x[:0]),
        normal(3, 4),
    ),
    "einsum": (
        lambda a, b: (jnp.einsum("bik,kjb->jbi", a, b), jnp.outer(a[0], b[0])),
        normal(2, 3, 5),
        normal(5, 4, 2),
    ),
    "byte product": (
        lambda a: jnp.dot(a, a.T, preferred_element_type=np.int32),
        integers(0, 256, 5, 70, dtype=np.uint8),
    ),
    "convolutions": (convolutions, normal(2, 3, 7, 6), normal(4, 3, 3, 2)),
    "windows": (windows, normal(5, 7)),
    "reductions": (
        lambda x: (x.var(0), x.prod(), (x > 0).all(1), (x > 2).any(), x[:0].sum(0), x.min((0, 1))),
        normal(5, 3),
    ),
    "fft": (lambda z: (jnp.fft.fft2(z), jnp.fft.ifft(z, axis=0)), complex_normal(3, 130)),
    "real fft": (lambda x: (jnp.fft.rfft(x), jnp.fft.irfft2(jnp.fft.rfft2(x) * 1j, (4, 67))), normal(4, 67)),
    "complex functions": (
        applying(jnp, f"{CIRCULAR} exp expm1 log log1p sqrt abs sign angle square"),
        complex_normal(9),
    ),
    "complex algebra": (
        lambda z: (z @ z.T, z / z[::-1], z**z, z.prod(0), jnp.sort(z), z.at[1].add(2j)),
        complex_normal(3, 4),
    ),
    "real functions": (
        applying(jnp, f"{CIRCULAR} exp expm1 log log1p sqrt cbrt sign round floor ceil isfinite"),
        EDGES,
    ),
    "binary functions": (applying(jnp, "arctan2 power fmod maximum copysign"), EDGES[:, None], EDGES[:7]),
    "special": (
        applying(special, "erf erfc erfinv gammaln digamma i1e expit"),
        np.float32([0, 0.3, -0.99, 1, -4.5, 25, -3]),
    ),
    "zeta": (lambda x: (special.zeta(x + 1, x), special.polygamma(2, x), jnp.nextafter(x, 1)), np.float32([0.3, 1, 6])),
    "signed edges": (integer_edges, *map(np.int8, INTEGERS)),
    "unsigned edges": (integer_edges, *(np.array(each).astype(np.uint32) for each in INTEGERS)),
    "conversions": (conversions, EDGES),
    "factorizations": (factorizations, normal(2, 4, 4), normal(2, 4, 3)),
    "complex factorizations": (factorizations, complex_normal(4, 4), complex_normal(4, 3)),
    "sharding notes": (constrained, normal(4, 2)),
    "composite": (
        lambda x, unused, y: lax.composite(lambda v: v * jnp.tanh(v), "my.gate")(x) + y,
        normal(4),
        KEY,
        normal(4),
    ),
}
