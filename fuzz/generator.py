"""A whole program from a seed: a chain of random steps, some of which hold chains of their own, and random flags."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from fuzz import elementwise, layouts, reductions
from fuzz.estimates import DTYPES, Estimate, moved
from fuzz.programs import (
    ELEMENTS,
    Known,
    Program,
    Size,
    Step,
    Value,
    Writer,
    dense,
    listed,
    names_in,
    run,
    shaped,
    typed,
)
from pyre_nb.options import flags
from pyre_nb.options.targets import Target


@contextmanager
def _region(g: Writer, *arguments: Value) -> Iterator[list[Step]]:
    """Collect the steps that are written meanwhile. What they define is not visible afterwards."""
    outer = g.steps, g.lines, g.visible
    g.steps, g.lines, g.visible, g.depth = [], [], [*g.visible, *arguments], g.depth + 1
    yield g.steps
    (g.steps, g.lines, g.visible), g.depth = outer, g.depth - 1


def _text(steps: list[Step], last: str) -> str:
    return "\n".join([*(step.text for step in steps), last]).replace("\n", "\n  ")


def _outside(steps: list[Step]) -> str:
    return "\n".join(step.outside for step in steps if step.outside)


def _same_type(g: Writer, x: Value) -> Value:
    """A step or two from `x` to a value of its type and shape."""
    y = x
    for _ in range(g.pick([1, 1, 2])):
        y = step_from(g, y)
    if y.shape != x.shape and y.rank == x.rank:
        y = y if y.element == x.element else elementwise.on_tensors(g, y, x.element)
        sizes = [Size(min(m, n)) for m, n in zip(x.shape, y.shape, strict=True)]
        where = f"{[0] * x.rank} [{listed(sizes)}] {[1] * x.rank}"
        part, key, source = shaped(sizes, x.element), tuple(slice(size.n) for size in sizes), y
        name = g.emit(f"tensor.extract_slice {y}{where} : {y.type} to {part.type}")
        return g.define(
            f"tensor.insert_slice {name} into {x}{where} : {part.type} into {x.type}",
            x,
            lambda known: moved(lambda a, b: layouts.updated(a, key, b[key]), x(known), source(known)),
        )
    while y.shape != x.shape:
        y = elementwise.in_generic(g, x)
    y = y if y.element == x.element else elementwise.on_tensors(g, y, x.element)
    return y if y.dynamic == x.dynamic else layouts.cast(g, y, x.dynamic)


def branch(g: Writer, x: Value) -> Value:
    """An `scf.if`, or two blocks of the function."""
    taken, arms = g.chance(0.5), []
    condition = g.argument(Value("", "i1", is_scalar=True), np.asarray(taken))
    for changes in g.shuffled([True, g.chance(0.5)]):
        with _region(g) as steps:
            arms.append((steps, _same_type(g, x) if changes else x))
    if g.depth == 0 and g.chance(0.3):
        yes, no, end, joined = g.name("^b"), g.name("^b"), g.name("^b"), g.name()
        first, second = (_text(steps, f"cf.br {end}({typed(y)})") for steps, y in arms)
        g.lines += [f"cf.cond_br {condition}, {yes}, {no}", f"{yes}: {first}", f"{no}: {second}"]
        g.lines += [f"{end}({joined}: {x.type}):"]
        text = f"tensor.cast {joined} : {x.type} to {x.type}"
    else:
        first, second = (_text(steps, f"scf.yield {typed(y)}") for steps, y in arms)
        text = f"scf.if {condition} -> ({x.type}) {{\n  {first}\n}} else {{\n  {second}\n}}"
    chosen, result = arms[not taken]
    return g.define(text, x, lambda known: result(run(chosen, known)), _outside(arms[0][0] + arms[1][0]))


def loop(g: Writer, x: Value) -> Value:
    """An `scf.for` or an `scf.while` that carries two tensors, which may change places."""
    count, other = g.number(g.pick([0, 1, 2, 3, 3])), g.operand(x.shape, x.element, x.dynamic)
    a, b, i, pair = replace(x, name=g.name("%v")), replace(x, name=g.name("%v")), g.name(), g.name()
    with _region(g, a, b) as steps:
        yielded = g.pick([(y := _same_type(g, a), b), (y, a), (b, y), (y, y)])
    zero, one, limit, types = g.index(0), g.index(1), g.index(count), f"{x.type}, {x.type}"
    if g.chance(0.6):
        head = (
            f"{pair}:2 = scf.for {i} = {zero} to {limit} step {one} iter_args({a} = {x}, {b} = {other}) -> ({types}) {{"
        )
        body = _text(steps, f"scf.yield {typed(*yielded)}")
    else:
        p, q, j, more, following = (g.name() for _ in range(5))
        head = (
            f"{pair}:3 = scf.while ({p} = {x}, {q} = {other}, {j} = {zero}) : ({types}, index) -> ({types}, index) {{\n"
        )
        head += f"  {more} = arith.cmpi slt, {j}, {limit} : index\n"
        head += f"  scf.condition({more}) {p}, {q}, {j} : {types}, index\n"
        head += f"}} do {{\n^bb0({a}: {x.type}, {b}: {x.type}, {i}: index):\n"
        head += f"  {following} = arith.addi {i}, {one} : index"
        body = _text(steps, f"scf.yield {listed(yielded)}, {following} : {types}, index")
    g.lines.append(f"{head}\n  {body}\n}}")

    def meaning(known: Known) -> Estimate:
        state = [x(known), other(known)]
        for _ in range(count.n):
            known[a.name], known[b.name] = state
            run(steps, known)
            state = [y(known) for y in yielded]
        return state[0]

    return g.define(f"tensor.cast {pair}#0 : {x.type} to {x.type}", x, meaning, _outside(steps))


def row_by_row(g: Writer, x: Value) -> Value | None:
    """A loop that reads one row of the tensor that it carries, and writes another."""
    if not x.rank or not 0 < x.shape[0] <= 9:
        return None
    sizes, whole, i, at = g.sizes(x), replace(x, name=g.name("%v")), g.name(), g.name()
    zero, one, count, shift = g.index(0), g.index(1), g.index(sizes[0]), g.pick([0, 1])
    where, like = f"{', 0' * (x.rank - 1)}] [{listed([1, *sizes[1:]])}] {[1] * x.rank}", shaped(sizes[1:], x.element)
    with _region(g) as steps:
        text = f"tensor.extract_slice {whole}[{i}{where} : {x.type} to {like.type}"
        y = _same_type(g, g.define(text, like, lambda known: moved(lambda a: a[known[i].value], whole(known))))
        g.lines.append(f"{at} = arith.remui {g.emit(f'arith.addi {i}, {g.index(shift)} : index')}, {count} : index")

        def written(known: Known) -> Estimate:
            row = (known[i].value + shift) % x.shape[0]
            return moved(lambda a, b: layouts.updated(a, row, b), whole(known), y(known))

        last = g.define(f"tensor.insert_slice {y} into {whole}[{at}{where} : {y.type} into {x.type}", x, written)

    def meaning(known: Known) -> Estimate:
        known[whole.name] = x(known)
        for row in range(x.shape[0]):
            known[i] = Estimate.of(np.asarray(row))
            known[whole.name] = last(run(steps, known))
        return whole(known)

    text = f"scf.for {i} = {zero} to {count} step {one} iter_args({whole} = {x}) -> ({x.type}) {{\n"
    return g.define(f"{text}  {_text(steps, f'scf.yield {typed(last)}')}\n}}", x, meaning, _outside(steps))


def growing(g: Writer, x: Value) -> Value | None:
    """A loop that appends to the tensor that it carries, as a decoder does to its cache."""
    if not x.rank or math.prod(x.shape) > g.room:
        return None
    axis, count, whole, longer = g.pick(range(x.rank)), g.number(g.pick([0, 1, 3])), g.name(), g.name()
    start = layouts.cast(g, x, [hidden or d == axis for d, hidden in enumerate(x.dynamic)])
    part = g.operand(x.shape, x.element, x.dynamic)
    like = replace(start, shape=tuple(n * (count.n + 1) if d == axis else n for d, n in enumerate(x.shape)))
    text = f"scf.for {g.name()} = {g.index(0)} to {g.index(count)} step {g.index(1)}"
    text += f" iter_args({whole} = {start}) -> ({like.type}) {{\n"
    text += f"  {longer} = tensor.concat dim({axis}) {whole}, {part} : ({like.type}, {part.type}) -> {like.type}\n"
    text += f"  scf.yield {longer} : {like.type}\n}}"
    return g.define(
        text, like, lambda known: moved(lambda *xs: np.concatenate(xs, axis), start(known), *[part(known)] * count.n)
    )


def scatter(g: Writer, x: Value) -> Value | None:
    """A loop that writes single elements, at places that a tensor names."""
    if not x.rank or 0 in x.shape:
        return None
    count = g.pick([1, 2, 7])
    places = g.data.integers(0, x.shape, (count, x.rank))
    keys, news = g.given(Value("", "index", places.shape, (False, False)), places, 0.3), g.operand([count], x.element)
    i, whole, new, changed, at = g.name(), g.name(), g.name(), g.name(), [g.name() for _ in x.shape]
    body = [f"{name} = tensor.extract {keys}[{i}, {g.index(d)}] : {keys.type}" for d, name in enumerate(at)]
    body += [f"{new} = tensor.extract {news}[{i}] : {news.type}"]
    body += [
        f"{changed} = tensor.insert {new} into {whole}[{listed(at)}] : {x.type}",
        f"scf.yield {changed} : {x.type}",
    ]
    head = f"scf.for {i} = {g.index(0)} to {g.index(count)} step {g.index(1)} iter_args({whole} = {x}) -> ({x.type}) {{"
    return g.define(
        "\n  ".join([head, *body]) + "\n}",
        x,
        lambda known: moved(lambda a, b: layouts.updated(a, tuple(places.T), b), x(known), news(known)),
    )


def through_global(g: Writer, x: Value) -> Value | None:
    """A value that is loaded from a mutable global must outlive the next store to it."""
    if any(x.dynamic):
        return None
    symbol, other = g.name("@state"), g.operand(x.shape, x.element, x.dynamic)
    g.lines.append(f"util.global.store {x}, {symbol} : {x.type}")
    loaded = g.emit(f"util.global.load {symbol} : {x.type}")
    g.lines.append(f"util.global.store {other}, {symbol} : {x.type}")
    outside = f"util.global private mutable {symbol} = {dense(np.zeros(x.shape, DTYPES[x.element]))} : {x.type}"
    return g.define(f"tensor.cast {loaded} : {x.type} to {x.type}", x, x, outside)


def call(g: Writer, x: Value) -> Value:
    with _region(g) as steps:
        y = step_from(g, x)
    body, symbol = _text(steps, f"return {typed(y)}"), g.name("@function")
    used = names_in(body)
    taken = [value for value in dict.fromkeys([x, *g.visible, *g.arguments]) if value.name in used]
    header = f"func.func private {symbol}({listed(f'{value}: {value.type}' for value in taken)}) -> {y.type}"
    text = f"func.call {symbol}({listed(taken)}) : ({listed(value.type for value in taken)}) -> {y.type}"
    return g.define(text, y, lambda known: y(run(steps, known)), f"{_outside(steps)}\n{header} {{\n  {body}\n}}")


Rule = Callable[[Writer, Value], Value | None]
CONTROL: dict[Rule, float] = {branch: 1.5, loop: 1.5, row_by_row: 1, growing: 0.7, scatter: 0.7, call: 0.5}
PLAIN: dict[Rule, float] = {
    **{elementwise.on_tensors: 8, elementwise.in_generic: 14, elementwise.named: 1},
    **{reductions.reduction: 7, reductions.normalization: 2, reductions.argmax: 1.5, reductions.softmax: 2},
    **{reductions.product: 7, reductions.einsum: 4, reductions.convolution: 6, reductions.pooling: 3},
    reductions.attention: 4,
    **{layouts.transpose: 5, layouts.broadcast: 2, layouts.collapse: 4, layouts.expand: 4, layouts.cast: 1.5},
    **{layouts.pad: 4, layouts.extract_slice: 4, layouts.insert_slice: 3, layouts.concat: 3, layouts.gather: 3},
    **{layouts.pack: 2.5, layouts.unpack: 2.5, layouts.reshape: 1, elementwise.on_the_host: 2, through_global: 0.7},
}


def step_from(g: Writer, x: Value) -> Value:
    """Apply random rules to `x` until one fits."""
    rules = PLAIN | CONTROL if g.depth < 2 else PLAIN
    while True:
        if y := g.weighted({rule: weight + 25 * (rule in g.favourites) for rule, weight in rules.items()})(g, x):
            return y


def _first_value(g: Writer) -> Value:
    """The type that a program starts from. Some passes act only on the large layers of a network, so some are that."""
    if g.chance(0.05):
        g.menu, g.room, g.constancy = (8, 32, 64, 64, 64, 72, 96), 150_000, 0.9
        g.favourites = [reductions.convolution, elementwise.in_generic, g.pick([layouts.pad, reductions.pooling])]
        pixels, channels = [g.pick(range(5, 22)) for _ in "hw"], g.pick([3, 64, 64, 65])
        shape = [g.pick([1, 1, 2]), *g.pick([[channels, *pixels], [*pixels, channels]])]
        shape, element = [min(n, g.cap or n) for n in shape], "f32"
    else:
        g.favourites = [g.weighted(PLAIN | CONTROL) for _ in range(g.pick([0, 2, 3]))]
        shape, element = g.shape(g.weighted({0: 0.3, 1: 2, 2: 7, 3: 4, 4: 5, 5: 0.7})), g.weighted(ELEMENTS)
    return Value("", element, tuple(shape), tuple(g.chance(g.dynamism) for _ in shape))


def generate(seed: int, cap: int | None = None) -> Program:
    """The program for `seed`. With `cap`, a similar one in which no size is chosen larger than that."""
    g = Writer(seed, cap)
    like = _first_value(g)
    chain = [g.given(like, g.array(like.shape, like.element), 0.05)]
    ends = []
    for _ in range(g.weighted({1: 4, 2: 7, 3: 5, 4: 2, 6: 0.7, 10: 0.2})):
        forks = len(chain) > 1 and g.chance(0.12)
        ends += chain[-1:] * forks
        chain.append(step_from(g, g.pick(chain[:-1]) if forks else chain[-1]))
        if math.prod(chain[-1].shape) > 4 * g.room:
            break
    ends += [chain[-1], *(x for x in chain if g.chance(0.06))]
    return Program(g.arguments, tuple(g.steps), tuple(ends)).pruned()


_GROUPS = flags.GlobalOptimization, flags.Forms, flags.DataTiling, flags.DispatchCreation
_SWITCHES = [flag for group in _GROUPS for flag in flags.flags_of(group) if isinstance(flag.default, bool)]
SETTINGS = [
    *([f"--{flag.name}={not flag.default}"] for flag in _SWITCHES),
    [f"--iree-opt-level=O{level}" for level in (0, 1, 3)],
    ["--iree-opt-data-tiling=true"],
    ["--iree-llvmcpu-reassociate-fp-reductions=false"],
    ["--iree-llvmcpu-stack-allocation-limit=1", "--iree-llvmcpu-stack-allocation-limit=512"],
    ["--pyre-split-transfers=linalg-copy", "--pyre-split-transfers=vector-transfers"],
    ["--iree-opt-const-expr-max-size-increase-threshold=0"],
    ["--iree-preprocessing-pass-pipeline=builtin.module(canonicalize,cse)"],
]
_CPUS = "generic x86-64-v2 x86-64-v3 x86-64-v4 sandybridge alderlake cascadelake cooperlake neoverse-n1 neoverse-v1"


@cache
def runnable_cpus() -> list[str]:
    """The processors, besides the host, whose code the host can run."""
    is_arm = Target.host().triple.startswith(("aarch64", "arm64"))
    names = [name for name in _CPUS.split() if name == "generic" or name.startswith("neoverse") == is_arm]
    return [name for name in names if Target.resolve(cpu=name).runs_on_host()]


def random_flags(seed: int) -> tuple[str, ...]:
    choices = random.Random(f"flags {seed}")
    share = choices.choice([0, 0.05, 0.15, 0.4])
    chosen = [choices.choice(settings) for settings in SETTINGS if choices.random() < share]
    chosen += ["--pyre-plan-arena=false"] * (choices.random() < 0.5)
    return (*chosen, *[f"--iree-llvmcpu-target-cpu={choices.choice(runnable_cpus())}"] * (choices.random() < 0.5))
