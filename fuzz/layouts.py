"""Random ops that move elements without changing them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fuzz.estimates import Estimate, moved
from fuzz.programs import Known, Size, Value, Writer, generic, listed, shaped, typed


def _moves(g: Writer, text: str, like: Value, function: Callable[..., np.ndarray], *operands: Value) -> Value:
    return g.define(text, like, lambda known: moved(function, *(x(known) for x in operands)))


def cast(g: Writer, x: Value, dynamic: Sequence[bool] | None = None) -> Value:
    like = replace(x, dynamic=tuple(g.chance(0.5) for _ in x.shape) if dynamic is None else tuple(dynamic))
    return g.define(f"tensor.cast {x} : {x.type} to {like.type}", like, x)


def transpose(g: Writer, x: Value) -> Value | None:
    if x.rank < 2:
        return None
    order, sizes = g.shuffled(range(x.rank)), g.sizes(x)
    out = g.empty([sizes[axis] for axis in order], x.element)
    text = f"linalg.transpose ins({typed(x)}) outs({typed(out)}) permutation = {order}"
    return _moves(g, text, out, lambda a: a.transpose(order), x)


def broadcast(g: Writer, x: Value) -> Value | None:
    if x.rank > 4:
        return None
    axis, sizes = g.pick(range(x.rank + 1)), g.sizes(x)
    sizes.insert(axis, g.number(*g.shape(1, math.prod(n or 1 for n in x.shape))))
    out = g.empty(sizes, x.element)
    text = f"linalg.broadcast ins({typed(x)}) outs({typed(out)}) dimensions = [{axis}]"
    return _moves(g, text, out, lambda a: np.broadcast_to(np.expand_dims(a, axis), out.shape), x)


def collapse(g: Writer, x: Value) -> Value | None:
    if x.rank < 2:
        return None
    cuts = sorted(g.some(range(1, x.rank))[: x.rank - 2])
    groups = [list(range(low, high)) for low, high in zip([0, *cuts], [*cuts, x.rank], strict=True)]
    shape = tuple(math.prod(x.shape[axis] for axis in group) for group in groups)
    like = Value("", x.element, shape, tuple(any(x.dynamic[axis] for axis in group) for group in groups))
    return _moves(
        g, f"tensor.collapse_shape {x} {groups} : {x.type} into {like.type}", like, lambda a: a.reshape(shape), x
    )


def expand(g: Writer, x: Value) -> Value | None:
    if not 0 < x.rank < 6:
        return None
    axis, sizes = g.pick(range(x.rank)), g.sizes(x)
    n = x.shape[axis]
    factor = g.pick(k for k in range(1, 65) if n % k == 0)
    sizes[axis : axis + 1] = g.shuffled([Size(factor), g.derived(sizes[axis], f"s floordiv {factor}", n // factor)])
    groups, like = [[d, d + 1] if d == axis else [d + (d > axis)] for d in range(x.rank)], shaped(sizes, x.element)
    text = f"tensor.expand_shape {x} {groups} output_shape [{listed(sizes)}] : {x.type} into {like.type}"
    return _moves(g, text, like, lambda a: a.reshape(like.shape), x)


def reshape(g: Writer, x: Value) -> Value | None:
    """The same sizes in another order, given as a tensor."""
    if x.rank < 2:
        return None
    sizes = g.shuffled(g.sizes(x))
    like, type = shaped(sizes, x.element), f"tensor<{x.rank}xindex>"
    shape = g.emit(f"tensor.from_elements {listed([g.index(size) for size in sizes])} : {type}")
    text = f"tensor.reshape {x}({shape}) : ({x.type}, {type}) -> {like.type}"
    return _moves(g, text, like, lambda a: a.reshape(like.shape), x)


def _padded(array: np.ndarray, filler: np.ndarray, low: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    result = np.full(shape, filler)
    result[tuple(slice(start, start + n) for start, n in zip(low, array.shape, strict=True))] = array
    return result


def pad(g: Writer, x: Value) -> Value | None:
    if not x.rank or math.prod(x.shape) > g.room:
        return None
    axes = g.some(range(x.rank), 1)[:3]
    low, high = ([g.number(g.pick([0, 1, 1, 2, 5])) if d in axes else Size(0) for d in range(x.rank)] for _ in "lh")
    shape = tuple(a.n + n + b.n for a, n, b in zip(low, x.shape, high, strict=True))
    hidden = tuple(bool(a.name or d or b.name) for a, d, b in zip(low, x.dynamic, high, strict=True))
    like, (name, filler) = (
        Value("", x.element, shape, hidden),
        g.constant(g.pick([0, g.array((), x.element)]), x.element),
    )
    text = f"tensor.pad {x} low[{listed(low)}] high[{listed(high)}] {{\n"
    text += f"^bb0({listed(f'{g.name()}: index' for _ in shape)}):\n  tensor.yield {name} : {x.element}\n"
    starts = [size.n for size in low]
    return g.define(
        f"{text}}} : {x.type} to {like.type}",
        like,
        lambda known: moved(lambda a, b: _padded(a, b, starts, shape), x(known), filler),
    )


def _section(g: Writer, x: Value) -> tuple[str, Value, tuple[slice, ...]]:
    """A slice of `x`: its offsets, sizes and strides as text, its type, perhaps of lower rank, and NumPy's key."""
    rows = []
    for whole in g.sizes(x):
        if not whole.n or g.chance(0.4):
            rows.append((Size(0), whole, Size(1)))
            continue
        offset, stride = g.pick([0, g.pick(range(whole.n))]), g.pick([1, 1, 1, 2, 3])
        most = (whole.n - offset - 1) // stride + 1
        size = 0 if g.chance(g.emptiness) else g.pick([1, most, most, g.pick(range(1, most + 1))])
        rows.append((g.number(offset), g.number(size), g.number(stride) if stride > 1 else Size(1)))
    sizes = [size for _, size, _ in rows]
    kept = [size for size in sizes if size != Size(1)] if g.chance(0.5) else sizes
    key = tuple(slice(offset.n, offset.n + size.n * stride.n, stride.n) for offset, size, stride in rows)
    return " ".join(f"[{listed(column)}]" for column in zip(*rows, strict=True)), shaped(kept, x.element), key


def extract_slice(g: Writer, x: Value) -> Value | None:
    if not x.rank:
        return None
    where, like, key = _section(g, x)
    text = f"tensor.extract_slice {x}{where} : {x.type} to {like.type}"
    return _moves(g, text, like, lambda a: a[key].reshape(like.shape), x)


def updated(array: np.ndarray, key: object, part: np.ndarray) -> np.ndarray:
    result = np.array(array)
    result[key] = part.reshape(result[key].shape)
    return result


def insert_slice(g: Writer, x: Value) -> Value | None:
    if not x.rank:
        return None
    where, like, key = _section(g, x)
    part = g.operand(like.shape, x.element, like.dynamic)
    text = f"tensor.insert_slice {part} into {x}{where} : {part.type} into {x.type}"
    return _moves(g, text, x, lambda a, b: updated(a, key, b), x, part)


def concat(g: Writer, x: Value) -> Value | None:
    if not x.rank or math.prod(x.shape) > g.room:
        return None
    axis, parts = g.pick(range(x.rank)), [x]
    for _ in range(g.pick([1, 1, 2])):
        shape = list(x.shape)
        if g.chance(0.6):
            [shape[axis]] = g.shape(1, math.prod(n or 1 for d, n in enumerate(x.shape) if d != axis))
        parts.append(g.operand(shape, x.element))
    parts, shape = g.shuffled(parts), list(x.shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    hidden = tuple((any if d == axis else all)(part.dynamic[d] for part in parts) for d in range(x.rank))
    like = Value("", x.element, tuple(shape), hidden)
    text = f"tensor.concat dim({axis}) {listed(parts)} : ({listed(part.type for part in parts)}) -> {like.type}"
    return _moves(g, text, like, lambda *arrays: np.concatenate(arrays, axis), *parts)


def gather(g: Writer, x: Value) -> Value | None:
    """Along one axis, the elements that a tensor of indices names, or all of them backwards."""
    if not x.rank or not x.shape[axis := g.pick(range(x.rank))]:
        return None
    n, sizes, loops = x.shape[axis], g.sizes(x), [f"d{d}" for d in range(x.rank)]
    at, key, found = [g.name() for _ in loops], g.name(), g.name()
    body, operands = [f"{name} = linalg.index {d} : index" for d, name in enumerate(at)], []
    if g.chance(0.25):
        indices, last = np.arange(n)[::-1], g.index(g.derived(sizes[axis], "s - 1", n - 1))
        body.append(f"{key} = arith.subi {last}, {at[axis]} : index")
    else:
        [count], element = g.shape(1, math.prod(m or 1 for m in x.shape) // n), g.pick(["i32", "i64"])
        indices = g.data.integers(0, n, count).astype(element.replace("i", "int"))
        keys = g.given(Value("", element, (count,), (g.chance(g.dynamism),)), indices, 0.3)
        [sizes[axis]], operands = g.sizes(keys), [(keys, [loops[axis]], raw := g.name())]
        body.append(f"{key} = arith.index_cast {raw} : {element} to index")
    body += [f"{found} = tensor.extract {x}[{listed([*at[:axis], key, *at[axis + 1 :]])}] : {x.type}"]
    out = g.empty(sizes, x.element)
    text = generic(loops, [*operands, (out, loops, g.name())], [*body, f"linalg.yield {found} : {x.element}"])
    return _moves(g, text, out, lambda a: a.take(indices, axis), x)


def _tiling(order: list[int], axes: list[int], tiles: list[int]) -> str:
    permuted = f"outer_dims_perm = {order} " if order != sorted(order) else ""
    return f"{permuted}inner_dims_pos = {axes} inner_tiles = {tiles}"


def _places(shape: Sequence[int], order: list[int], axes: list[int], tiles: list[int]) -> tuple[np.ndarray, ...]:
    """Where each element of a tensor of `shape` is, once it is packed."""
    outer = list(np.indices(shape, sparse=True))
    inner = [outer[axis] % tile for axis, tile in zip(axes, tiles, strict=True)]
    for axis, tile in zip(axes, tiles, strict=True):
        outer[axis] = outer[axis] // tile
    return (*(outer[axis] for axis in order), *inner)


def pack(g: Writer, x: Value) -> Value | None:
    if not 0 < x.rank < 5 or math.prod(x.shape) > g.room:
        return None
    axes, sizes = g.some(range(x.rank), 1)[:2], g.sizes(x)
    tiles = [g.pick(tile for tile in (1, 2, 3, 4, 8, 16) if tile <= 2 * x.shape[axis] + 2) for axis in axes]
    order = g.shuffled(range(x.rank)) if g.chance(0.4) else list(range(x.rank))
    ragged = any(x.dynamic[axis] or x.shape[axis] % tile for axis, tile in zip(axes, tiles, strict=True))
    for axis, tile in zip(axes, tiles, strict=True):
        sizes[axis] = g.derived(sizes[axis], f"s ceildiv {tile}", -(-x.shape[axis] // tile))
    out = g.empty([*(sizes[axis] for axis in order), *map(Size, tiles)], x.element)
    name, filler = g.constant(g.pick([0, g.array((), x.element)]), x.element)
    text = f"linalg.pack {x} {f'padding_value({name} : {x.element}) ' * bool(ragged)}{_tiling(order, axes, tiles)}"

    def meaning(known: Known) -> Estimate:
        places = _places(x.shape, order, axes, tiles)
        return moved(lambda a, b: updated(np.full(out.shape, b), places, a), x(known), filler)

    return g.define(f"{text} into {out} : {x.type} -> {out.type}", out, meaning)


def unpack(g: Writer, x: Value) -> Value | None:
    rank = x.rank - g.pick([1, 2] if x.rank > 3 else [1])
    if rank < 1 or any(x.dynamic[rank:]) or 0 in x.shape[rank:]:
        return None
    tiles, outer = list(x.shape[rank:]), g.sizes(x)
    axes, order = g.shuffled(range(rank))[: len(tiles)], g.shuffled(range(rank)) if g.chance(0.4) else list(range(rank))
    sizes = [outer[order.index(axis)] for axis in range(rank)]
    for axis, tile in zip(axes, tiles, strict=True):
        spare = g.pick([0, g.pick(range(tile))]) if sizes[axis].n else 0
        sizes[axis] = g.derived(sizes[axis], f"s * {tile} - {spare}", sizes[axis].n * tile - spare)
    out = g.empty(sizes, x.element)
    text = f"linalg.unpack {x} {_tiling(order, axes, tiles)} into {out} : {x.type} -> {out.type}"
    return _moves(g, text, out, lambda a: a[_places(out.shape, order, axes, tiles)], x)
