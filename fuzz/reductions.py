"""Random reductions, softmax, contractions, convolutions and pooling."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fuzz.elementwise import converted, float_result, in_generic, unsigned
from fuzz.estimates import DTYPES, FLOATS, Estimate, contracted, finite_size, folded, limits, moved, through
from fuzz.programs import Known, Size, Value, Writer, generic, listed, typed
from pyre_nb.ir.dialects.linalg_table import CONVOLUTIONS, DEFINITIONS, POOLINGS, PRODUCTS, QUANTIZED

FLOAT_FOLDS = {
    "addf": (np.add, 0),
    "mulf": (np.multiply, 1),
    "maximumf": (np.maximum, -np.inf),
    "minimumf": (np.minimum, np.inf),
    "maxnumf": (np.fmax, -np.inf),
    "minnumf": (np.fmin, np.inf),
}
BOOLEAN_FOLDS = {"andi": (np.bitwise_and, -1), "ori": (np.bitwise_or, 0), "xori": (np.bitwise_xor, 0)}
INTEGER_FOLDS = {"addi": (np.add, 0), "muli": (np.multiply, 1), "maxsi": (np.maximum, -128), "minsi": (np.minimum, 127)}
INTEGER_FOLDS |= {"maxui": (np.maximum, 0), "minui": (np.minimum, -1)} | BOOLEAN_FOLDS


def fold_result(name: str, x: Estimate, axes: tuple[int, ...], start: Estimate) -> Estimate:
    combine, dtype = (FLOAT_FOLDS | INTEGER_FOLDS)[name][0], x.value.dtype
    if not name.endswith("ui"):
        return folded(combine, x, axes, start)
    result = folded(combine, x._replace(value=unsigned(x.value)), axes, start._replace(value=unsigned(start.value)))
    return result._replace(value=result.value.view(dtype))


def reduction(g: Writer, x: Value, axes: Sequence[int] = ()) -> Value | None:
    if not x.rank:
        return None
    axes = tuple(sorted(axes or g.some(range(x.rank), 1)))
    table = FLOAT_FOLDS if x.element in FLOATS else BOOLEAN_FOLDS if x.element == "i1" else INTEGER_FOLDS
    name = next(iter(table)) if g.chance(0.4) else g.pick(table)
    kept = [axis for axis in range(x.rank) if axis not in axes]
    sizes = g.sizes(x)
    out, start = g.accumulator([sizes[axis] for axis in kept], x.element, table[name][1])
    a, b, c = g.name(), g.name(), g.name()
    body = [f"{c} = arith.{name} {listed(g.shuffled([a, b]))} : {x.element}", f"linalg.yield {c} : {x.element}"]
    if g.chance(0.4):
        text = f"linalg.reduce ins({typed(x)}) outs({typed(out)}) dimensions = [{listed(axes)}]"
        text += f" ({a}: {x.element}, {b}: {x.element}) {{ {' '.join(body)} }}"
    else:
        loops = [f"d{axis}" for axis in range(x.rank)]
        order = g.shuffled(loops) if g.chance(0.3) else loops
        text = generic(order, [(x, loops, a), (out, [loops[axis] for axis in kept], b)], body)
    return g.define(text, out, lambda known: fold_result(name, x(known), axes, start(known)))


def normalization(g: Writer, x: Value) -> Value | None:
    """A reduction that is broadcast back over its operand, as in a layer norm."""
    if not x.rank:
        return None
    axes = [x.rank - 1] if g.chance(0.6) else g.some(range(x.rank), 1)
    return in_generic(g, x, (reduction(g, x, axes), [axis for axis in range(x.rank) if axis not in axes]))


def argmax(g: Writer, x: Value) -> Value | None:
    """A reduction with two results, whose order matters: the first of equal elements wins."""
    if not x.rank or x.element == "i1":
        return None
    axis, element, is_float = g.pick(range(x.rank)), x.element, x.element in FLOATS
    sizes, loops = g.sizes(x), [f"d{axis}" for axis in range(x.rank)]
    del sizes[axis]
    lowest, kept = -np.inf if is_float else np.iinfo(DTYPES[element]).min, loops[:axis] + loops[axis + 1 :]
    (best, _), (place, _) = g.filled(sizes, element, lowest), g.filled(sizes, "i32", 0)
    a, b, at, i, here, wins, larger, there, pair = (g.name() for _ in range(9))
    body = [
        f"{i} = linalg.index {axis} : index",
        f"{here} = arith.index_cast {i} : index to i32",
        f"{wins} = arith.{'cmpf ogt' if is_float else 'cmpi sgt'}, {a}, {b} : {element}",
        f"{larger} = arith.select {wins}, {a}, {b} : {element}",
        f"{there} = arith.select {wins}, {here}, {at} : i32",
        f"linalg.yield {larger}, {there} : {element}, i32",
    ]
    g.lines.append(f"{pair}:2 = {generic(loops, [(x, loops, a), (best, kept, b), (place, kept, at)], body, 2)}")

    def meaning(known: Known) -> Estimate:
        values = np.fmax(x(known).wide, lowest) if is_float else x(known).value
        found = values.argmax(axis) if x.shape[axis] else np.zeros(place.shape)
        return Estimate.of(np.asarray(found, np.int32)).unknown_where(x(known).slack.any(axis))

    return g.define(f"tensor.cast {pair}#1 : {place.type} to {place.type}", place, meaning)


def softmax(g: Writer, x: Value, axis: int = 0) -> Value | None:
    if not x.rank or x.element not in FLOATS:
        return None
    axis, dtype = axis or (x.rank - 1 if g.chance(0.6) else g.pick(range(x.rank))), DTYPES[x.element]
    out = g.empty(g.sizes(x), x.element)

    def along(name: str, y: Estimate) -> Estimate:
        start = Estimate.of(np.full(x.shape[:axis] + x.shape[axis + 1 :], FLOAT_FOLDS[name][1], dtype))
        return moved(partial(np.expand_dims, axis=axis), fold_result(name, y, (axis,), start))

    def meaning(known: Known) -> Estimate:
        powers = float_result("math.exp", through(np.subtract, dtype, 0.5, x(known), along("maximumf", x(known))))
        return float_result("arith.divf", powers, along("addf", powers))

    text = f"linalg.softmax dimension({axis}) ins({typed(x)}) outs({typed(out)}) -> {out.type}"
    return g.define(text, out, meaning)


WIDER = {"f16": ["f32"], "bf16": ["f32", "f32"], "i8": ["i32"] * 4 + ["i16"], "i16": ["i32"], "i32": ["i64"]}


def _windows(sliding: dict[int, tuple[int, int, int]], array: np.ndarray) -> np.ndarray:
    """`array` with one more dimension for each axis that has a window: its size, stride and dilation."""
    for axis, (size, stride, dilation) in sliding.items():
        view = sliding_window_view(array, (size - 1) * dilation + 1, axis)[..., ::dilation]
        array = view[(slice(None),) * axis + (slice(None, None, stride),)]
    return array


def _other_sizes(g: Writer, letters: str, sizes: dict[str, Size], operands: Sequence[str]) -> dict[str, int]:
    """A size for each loop, such that no operand is too large."""
    new = [letter for letter in letters if letter not in sizes]
    largest = max(math.prod(sizes[letter].n or 1 for letter in each if letter in sizes) for each in operands)
    return {letter: size.n for letter, size in sizes.items()} | dict(zip(new, g.shape(len(new), largest), strict=True))


def _winograd_error(x: Estimate, y: Estimate, result: Estimate, filters: int) -> Estimate:
    """Winograd's method mixes neighbouring pixels, so its error follows the largest, and so does an infinity."""
    scale = (np.abs(x.wide) + x.slack).max(initial=0) * np.abs(y.wide).sum() / max(filters, 1)
    eps, _, largest = limits(result.value.dtype)
    slack = result.slack + 64 * eps * finite_size(scale)
    return Estimate.of(result.value, slack).unknown_where(not scale < largest / 1e4)


def _named(g: Writer, x: Value, names: Sequence[str]) -> Value | None:
    fitting = [name for name in names if len(DEFINITIONS[name][0].operands[0]) == x.rank]
    fitting = [name for name in fitting if x.element in ("i8", "i16") or name not in QUANTIZED]
    fitting = [name for name in fitting if x.element not in FLOATS or "unsigned" not in name]
    if not fitting or x.element in ("i1", "index"):
        return None
    name = g.pick(fitting)
    subscripts, pools = DEFINITIONS[name][0], name.startswith("pooling")
    (left, right, *_, last), windows = subscripts.operands, subscripts.windows
    if any(x.shape[left.index(letter)] == 0 for letter in windows):
        return None
    sizes, sliding = dict(zip(left, g.sizes(x), strict=True)), {}
    usual = g.pick([None, None, (3, 1, 1), (3, 1, 1), (1, 1, 1), (2, 2, 1), (3, 2, 1)])
    for letter in windows:
        size, stride, dilation = usual or (g.pick([1, 2, 3, 5]), g.pick([1, 1, 2, 3]), g.pick([1, 1, 2]))
        stride, dilation = (1, 1) if left == windows else (stride, dilation)
        size = min(size, (sizes[letter].n - 1) // dilation + 1)
        span, sliding[left.index(letter)] = (size - 1) * dilation + 1, (size, stride, dilation)
        count = (sizes[letter].n - span) // stride + 1
        sizes[letter] = g.derived(sizes[letter], f"(s - {span}) floordiv {stride} + 1", count)
        sizes[letter.upper()] = Size(size)
    numbers = _other_sizes(g, subscripts.loops, sizes, [right, last])
    shape = [numbers[letter] for letter in right]
    y = g.empty([Size(n) for n in shape], x.element) if pools else g.operand(shape, x.element)
    sizes = dict(zip(right, g.sizes(y), strict=True)) | sizes
    element = x.element if pools else "i32" if name in QUANTIZED else g.pick([x.element, *WIDER.get(x.element, [])])
    kind = name.split("_", 2)[-1] if pools else "sum"
    fold = {"sum": "addf", "max": "maximumf", "min": "minimumf"}.get(kind) if element in FLOATS else None
    fold = fold or {"sum": "addi", "max": "maxsi", "min": "minsi"}.get(kind, kind[:3] + "ui")
    out, start = g.accumulator([sizes[letter] for letter in last], element, (FLOAT_FOLDS | INTEGER_FOLDS)[fold][1])
    zeros = [g.constant(g.pick([0, 3, -128, 127]), "i32") for _ in range(2 * (name in QUANTIZED))]
    ins = f"{listed([x, y, *(zero for zero, _ in zeros)])} : {listed([x.type, y.type, *['i32'] * len(zeros)])}"
    settings = ""
    if windows and left != windows:
        _, strides, dilations = (
            f"dense<{list(n)}> : tensor<{len(n)}xi64>" for n in zip(*sliding.values(), strict=True)
        )
        settings = f"{{strides = {strides}, dilations = {dilations}}} "

    def meaning(known: Known) -> Estimate:
        a = moved(partial(_windows, sliding), x(known))
        if pools:
            return fold_result(fold, a, tuple(range(x.rank, a.value.ndim)), start(known))
        b = y(known)
        if zeros:
            a, b = (z._replace(value=z.value - zero.value) for z, (_, zero) in zip((a, b), zeros, strict=True))
        result = contracted(f"{left}{windows.upper()},{right}->{last}", a, b, start(known))
        if (
            element == "f32"
            and list(sliding.values()) == [(3, 1, 1)] * 2
            and min(numbers.get(k, 0) for k in "fc") >= 64
        ):
            return _winograd_error(x(known), b, result, numbers["f"])
        return result

    return g.define(f"linalg.{name} {settings}ins({ins}) outs({typed(out)}) -> {out.type}", out, meaning)


def product(g: Writer, x: Value) -> Value | None:
    return _named(g, x, [*PRODUCTS, *["matmul", "batch_matmul"] * 3, "quantized_matmul", "quantized_batch_matmul"])


def convolution(g: Writer, x: Value) -> Value | None:
    common = ["conv_2d_nhwc_hwcf", "conv_2d_nchw_fchw"] * 2
    return _named(g, x, [*CONVOLUTIONS, *common, *(name for name in QUANTIZED if name.endswith("_q"))])


def pooling(g: Writer, x: Value) -> Value | None:
    return _named(g, x, [f"pooling_{text.partition(',')[0]}_{kind}" for text in POOLINGS for kind in POOLINGS[text]])


def einsum(g: Writer, x: Value) -> Value | None:
    """A contraction written as a generic, with its dimensions in any order."""
    if not x.rank or x.element in ("i1", "index"):
        return None
    left = "abcdefghijklmnop"[: x.rank]
    shared, new = g.some(left, 1), list("yz"[: g.pick([0, 1, 1, 1, 2])])
    reduced = shared[: g.pick([0, 1, 1, 1, 2, 3])]
    right, last = "".join(g.shuffled(shared + new)), [letter for letter in [*left, *new] if letter not in reduced]
    return _contraction(g, x, left, right, "".join(g.shuffled(last) if g.chance(0.3) else last))


def attention(g: Writer, x: Value) -> Value | None:
    """Two products with a softmax or a normalization of each row between them. Some heads may share a right side."""
    if x.rank < 2 or x.element not in FLOATS:
        return None
    heads = "abcdefgh"[: x.rank - 2]

    def times(y: Value) -> Value:
        right = [*(head for head in heads if g.chance(0.85)), *g.shuffled("nk")]
        return _contraction(g, y, f"{heads}mk", "".join(g.shuffled(right) if g.chance(0.2) else right), f"{heads}mn")

    scores = in_generic(g, times(x)) if g.chance(0.3) else times(x)
    if scores.rank != x.rank or scores.element not in FLOATS:
        return scores
    shares = softmax(g, scores, x.rank - 1) if g.chance(0.7) else normalization(g, scores)
    return times(shares) if shares.rank == x.rank and shares.element in FLOATS else shares


def _contraction(g: Writer, x: Value, left: str, right: str, last: str) -> Value:
    sizes, reduced = dict(zip(left, g.sizes(x), strict=True)), [letter for letter in left if letter not in last]
    numbers = _other_sizes(g, right, sizes, [right, last])
    y, element = g.operand([numbers[letter] for letter in right], x.element), x.element
    sizes, wide = dict(zip(right, g.sizes(y), strict=True)) | sizes, g.pick([element, *WIDER.get(element, [])])
    out, start = g.accumulator([sizes[letter] for letter in last], wide, 0)
    a, b, c, term, total = (g.name() for _ in range(5))
    suffix, body, factors = "f" if element in FLOATS else "i", [], [a, b]
    casts = ["extf" if element in FLOATS else g.pick(["extsi", "extsi", "extui"]) for _ in factors] * (wide != element)
    for i, cast in enumerate(casts):
        body.append(f"{(name := g.name())} = arith.{cast} {factors[i]} : {element} to {wide}")
        factors[i] = name
    body += [f"{term} = arith.mul{suffix} {listed(g.shuffled(factors))} : {wide}"]
    body += [f"{total} = arith.add{suffix} {listed(g.shuffled([c, term]))} : {wide}", f"linalg.yield {total} : {wide}"]

    def meaning(known: Known) -> Estimate:
        operands = [x(known), y(known)]
        operands = [converted(cast, wide, z) for cast, z in zip(casts, operands, strict=False)] or operands
        return contracted(f"{left},{right}->{last}", *operands, start(known))

    loops = g.shuffled([*last, *reduced]) if g.chance(0.3) else [*last, *reduced]
    return g.define(generic(loops, [(x, list(left), a), (y, list(right), b), (out, list(last), c)], body), out, meaning)
