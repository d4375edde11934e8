"""A program under construction: its text, its arguments, and what each step of it means in NumPy."""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from fuzz.estimates import DTYPES, FLOATS, Estimate, limits

T = TypeVar("T")
Known: TypeAlias = dict[str, Estimate]
Meaning: TypeAlias = Callable[[Known], Estimate]


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


class Size(NamedTuple):
    """A number that the generator knows. If it has a `name`, the compiler sees only that."""

    n: int
    name: str = ""

    def __str__(self) -> str:
        return self.name or str(self.n)


@dataclass(frozen=True)
class Value:
    """A tensor, or else a scalar. Its shape is the one that it has in this run."""

    name: str
    element: str
    shape: tuple[int, ...] = ()
    dynamic: tuple[bool, ...] = ()
    is_scalar: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> str:
        sizes = "".join("?x" if hidden else f"{n}x" for n, hidden in zip(self.shape, self.dynamic, strict=True))
        return self.element if self.is_scalar else f"tensor<{sizes}{self.element}>"

    def __str__(self) -> str:
        return self.name

    def __call__(self, known: Known) -> Estimate:
        return known[self.name]


def typed(*values: Value) -> str:
    return f"{listed(values)} : {listed(value.type for value in values)}"


def shaped(sizes: Sequence[Size], element: str, name: str = "") -> Value:
    return Value(name, element, tuple(size.n for size in sizes), tuple(bool(size.name) for size in sizes))


class Step(NamedTuple):
    result: Value
    text: str
    meaning: Meaning
    outside: str = ""  # a function or a global that the text refers to


def run(steps: Iterable[Step], known: Known) -> Known:
    for step in steps:
        known[step.result.name] = step.meaning(known)
    return known


def names_in(text: str) -> set[str]:
    return set(re.findall(r"%v\d+", text))


@dataclass(frozen=True)
class Program:
    arguments: dict[Value, np.ndarray]
    steps: tuple[Step, ...]
    results: tuple[Value, ...]

    def __str__(self) -> str:
        arguments = listed(f"{x}: {x.type}" for x in self.arguments)
        return "\n".join(
            [
                *(step.outside for step in self.steps if step.outside),
                f"func.func @main({arguments}) -> ({listed(x.type for x in self.results)}) {{",
                *(step.text for step in self.steps),
                f"return {typed(*self.results)}\n}}",
            ]
        )

    def evaluate(self) -> Known:
        with np.errstate(all="ignore"):
            return run(self.steps, {x.name: Estimate.of(array) for x, array in self.arguments.items()})

    def pruned(self) -> "Program":
        """The program without what its results do not need."""
        needed, steps = {x.name for x in self.results}, []
        for step in reversed(self.steps):
            if step.result.name in needed:
                steps.insert(0, step)
                needed |= names_in(step.text)
        return Program({x: a for x, a in self.arguments.items() if x.name in needed}, tuple(steps), self.results)


def literal(array: np.ndarray) -> str:
    """One element, exact to the bit."""
    if array.dtype.kind in "bi":
        return str(array.item()).lower()
    return f"0x{array.view(f'u{array.itemsize}').item():0{2 * array.itemsize}X}"


def dense(array: np.ndarray) -> str:
    if array.size == 0:
        return "dense<>"
    if array.tobytes() == array.ravel()[:1].tobytes() * array.size:
        return f"dense<{literal(array.ravel()[:1])}>"
    return f"dense<{str(array.tolist()).lower()}>" if array.dtype == bool else f'dense<"0x{array.tobytes().hex()}">'


SMALL = (1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 16, 17)
MEDIUM = (*SMALL, 12, 15, 16, 24, 31, 32, 32, 33, 48, 63, 64, 64, 65, 70)
LARGE = (*MEDIUM, 96, 100, 127, 128, 128, 129, 192, 250, 256, 257, 384, 515, 1000, 1024, 2051, 4096, 20011)
SCALES = {(SMALL, 1_000): 10, (MEDIUM, 12_000): 7, (LARGE, 150_000): 3}
ELEMENTS = dict.fromkeys(DTYPES, 2) | {"f32": 14, "i32": 4, "i8": 3, "index": 1}


class Writer:
    """Makes random choices and collects steps. Sizes and data have their own streams, so `cap` changes little else."""

    def __init__(self, seed: int, cap: int | None = None) -> None:
        self.random, self.sizing, self.data = random.Random(seed), random.Random(~seed), np.random.default_rng(seed)
        (self.menu, self.room), self.cap = self.weighted(SCALES), cap
        self.dynamism, self.emptiness = self.pick([0, 0, 0.3, 0.8]), self.pick([0] * 9 + [0.25])
        self.wildness, self.constancy = self.pick([0, 0, 0.01, 0.2]), self.pick([0.1, 0.4, 0.9])
        self.favourites: list[object] = []
        self.arguments: dict[Value, np.ndarray] = {}
        self.steps: list[Step] = []
        self.lines: list[str] = []
        self.visible: list[Value] = []
        self.depth, self.numbers = 0, itertools.count()

    def pick(self, options: Iterable[T]) -> T:
        every = list(options)
        return every[int(self.random.random() * len(every))]

    def weighted(self, weights: dict[T, float]) -> T:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.random.random())

    def some(self, items: Sequence[T], least: int = 0) -> list[T]:
        """At least `least` of `items`, in any order."""
        return self.shuffled(items)[: self.pick(range(least, len(items) + 1))]

    def shape(self, rank: int, beside: int = 1) -> list[int]:
        """Sizes that leave room for `beside` times as many elements."""
        sizes = [0 if self.sizing.random() < self.emptiness else self.sizing.choice(self.menu) for _ in range(rank)]
        while max(sizes, default=1) > 1 and math.prod(n or 1 for n in [beside, *sizes]) > self.room:
            axis = self.sizing.randrange(rank)
            sizes[axis] = (sizes[axis] + 1) // 2
        return [min(n, self.cap or n) for n in sizes]

    def array(self, shape: Sequence[int], element: str) -> np.ndarray:
        dtype, data = DTYPES[element], self.data
        if element == "i1":
            return np.asarray(data.random(shape) < data.choice([0.1, 0.5, 0.9]))
        if element in FLOATS:
            eps, tiny, largest = limits(dtype)
            edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, 2.5, largest, -largest, tiny, tiny * eps, 100]
            plain = data.integers(-4, 5, shape) if data.random() < 0.25 else data.standard_normal(shape)
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            edges = [low, high, low + 1, 0, -1, 1]
            plain = data.integers(low, high, shape) if data.random() < 0.4 else data.integers(-9, 10, shape)
        return np.where(data.random(shape) < self.wildness, data.choice(edges, shape), plain).astype(dtype)

    def name(self, prefix: str = "%t") -> str:
        return f"{prefix}{next(self.numbers)}"

    def emit(self, text: str) -> str:
        """Add an op to the step that is being written, and name its result."""
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def define(self, text: str, like: Value, meaning: Meaning, outside: str = "") -> Value:
        """End the step with an op whose result has the type of `like`."""
        result = replace(like, name=self.name("%v"))
        self.steps.append(Step(result, "\n".join([*self.lines, f"{result} = {text}"]), meaning, outside))
        self.lines = []
        self.visible.append(result)
        return result

    def argument(self, like: Value, array: np.ndarray) -> Value:
        self.arguments[x := replace(like, name=self.name("%v"))] = array
        return x

    def given(self, like: Value, array: np.ndarray, constancy: float) -> Value:
        """An argument, a constant or a global that holds `array`."""
        if not self.chance(constancy) or any(like.dynamic):
            self.visible.append(x := self.argument(like, array))
            return x
        pending, self.lines, symbol = self.lines, [], self.name("@weight")
        text, outside = f"arith.constant {dense(array)} : {like.type}", ""
        if self.chance(0.15):
            outside = f"util.global private {symbol} = {dense(array)} : {like.type}"
            text = f"util.global.load {symbol} : {like.type}"
        x = self.define(text, like, lambda _: Estimate.of(array), outside)
        self.lines = pending
        return x

    def operand(self, shape: Sequence[int], element: str, dynamic: Sequence[bool] | None = None) -> Value:
        """A tensor that exists already, or a new one."""
        hidden = tuple(self.chance(self.dynamism) for _ in shape) if dynamic is None else tuple(dynamic)
        like = Value("", element, tuple(shape), hidden)
        fitting = [x for x in self.visible if (x.shape, x.element) == (like.shape, element)]
        fitting = [x for x in fitting if dynamic is None or x.dynamic == hidden]
        if self.chance(0.5) and fitting:
            return self.pick(fitting)
        array = np.full(shape, self.array((), element)) if self.chance(0.1) else self.array(shape, element)
        return self.given(like, array, self.constancy)

    def constant(self, number: object, element: str) -> tuple[str, Estimate]:
        array = np.asarray(number).astype(DTYPES[element])
        return self.emit(f"arith.constant {literal(array)}{'' if element == 'i1' else f' : {element}'}"), Estimate.of(
            array
        )

    def number(self, n: int) -> Size:
        """An offset, a size or a count, which may come from an argument."""
        if not self.chance(self.dynamism / 2):
            return Size(n)
        return Size(n, self.argument(Value("", "index", is_scalar=True), np.asarray(n, np.int64)).name)

    def index(self, size: Size | int) -> str:
        size = Size(size) if isinstance(size, int) else size
        return size.name or self.emit(f"arith.constant {size.n} : index")

    def sizes(self, x: Value) -> list[Size]:
        return [
            Size(n, self.emit(f"tensor.dim {x}, {self.index(axis)} : {x.type}") if x.dynamic[axis] else "")
            for axis, n in enumerate(x.shape)
        ]

    def derived(self, size: Size, formula: str, n: int) -> Size:
        """The size `n`, which is the affine `formula` of `size`, called `s`."""
        return Size(n, size.name and self.emit(f"affine.apply affine_map<()[s] -> ({formula})>()[{size}]"))

    def empty(self, sizes: Sequence[Size], element: str) -> Value:
        like = shaped(sizes, element)
        return replace(like, name=self.emit(f"tensor.empty({listed(n for n in sizes if n.name)}) : {like.type}"))

    def filled(self, sizes: Sequence[Size], element: str, number: object) -> tuple[Value, Meaning]:
        (name, scalar), empty = self.constant(number, element), self.empty(sizes, element)
        full = self.emit(f"linalg.fill ins({name} : {element}) outs({typed(empty)}) -> {empty.type}")
        return replace(empty, name=full), lambda _: Estimate.of(np.full(empty.shape, scalar.value))

    def accumulator(self, sizes: Sequence[Size], element: str, identity: object) -> tuple[Value, Meaning]:
        """What a reduction starts from: its identity, some other number, or a whole tensor."""
        if self.chance(0.2):
            x = self.operand([size.n for size in sizes], element)
            return x, x
        return self.filled(sizes, element, self.array((), element) if self.chance(0.15) else identity)


def affine_map(loops: Iterable[str], subscripts: Iterable[object]) -> str:
    return f"affine_map<({listed(loops)}) -> ({listed(subscripts)})>"


def generic(
    loops: Sequence[str], operands: Sequence[tuple[Value, Sequence[object], str]], body: Sequence[str], outputs: int = 1
) -> str:
    """A `linalg.generic`. Each operand comes with its subscripts and the name of its element in `body`."""
    values, maps = [x for x, _, _ in operands], listed(affine_map(loops, at) for _, at, _ in operands)
    kinds = listed('"parallel"' if loop in operands[-1][1] else '"reduction"' for loop in loops)
    ins = f"ins({typed(*values[:-outputs])}) " if values[:-outputs] else ""
    return "\n".join(
        [
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}",
            f"    {ins}outs({typed(*values[-outputs:])}) {{",
            f"^bb0({listed(f'{name}: {x.element}' for x, _, name in operands)}):",
            *(f"  {line}" for line in body),
            f"}} -> ({listed(x.type for x in values[-outputs:])})",
        ]
    )
