"""Random `arith` and `math` ops, on whole tensors and in the body of a generic.

The meanings are written afresh, not taken from the interpreter, so that they check it.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzz.estimates import DTYPES, FLOATS, Estimate, exactly, moved, through
from fuzz.layouts import updated
from fuzz.programs import ELEMENTS, Meaning, Value, Writer, generic, listed, typed


def unsigned(x: np.ndarray) -> np.ndarray:
    return x.view(f"u{x.itemsize}")


def signed(x: np.ndarray) -> np.ndarray:
    return np.asarray(-x.astype(np.int8)) if x.dtype == bool else x


def _maximum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


class FloatOp(NamedTuple):
    function: Callable[..., np.ndarray]
    arity: int = 1
    ulps: float = 0
    monotonic: bool = True
    weight: float = 1


APPROXIMATE = 8  # the widest bound that the compiler states for its polynomials
_MONOTONIC = "exp exp2 expm1 log log2 log10 log1p tanh sinh cosh cbrt atan asin acos asinh acosh atanh"
FLOAT_OPS = {
    "arith.addf": FloatOp(np.add, 2, weight=14),
    "arith.subf": FloatOp(np.subtract, 2, weight=6),
    "arith.mulf": FloatOp(np.multiply, 2, 0.5, weight=12),  # it may become half of a fused multiply-add
    "arith.divf": FloatOp(np.divide, 2, weight=4),
    "arith.remf": FloatOp(np.fmod, 2, monotonic=False),
    "arith.negf": FloatOp(np.negative, weight=2),
    "arith.maximumf": FloatOp(_maximum, 2, weight=5),
    "arith.minimumf": FloatOp(lambda x, y: -_maximum(-x, -y), 2, weight=2),
    "arith.maxnumf": FloatOp(np.fmax, 2),
    "arith.minnumf": FloatOp(np.fmin, 2),
    "math.absf": FloatOp(np.abs, weight=2),
    "math.roundeven": FloatOp(np.rint),
    "math.round": FloatOp(lambda x: np.copysign(np.floor(abs(x)) + (abs(x) % 1 >= 0.5), x)),
    "math.copysign": FloatOp(np.copysign, 2, monotonic=False),
    "math.rsqrt": FloatOp(lambda x: 1 / np.sqrt(x), 1, APPROXIMATE),
    "math.erf": FloatOp(np.vectorize(math.erf, [float]), 1, APPROXIMATE),
    "math.erfc": FloatOp(np.vectorize(math.erfc, [float]), 1, APPROXIMATE, weight=0.5),
    "math.powf": FloatOp(np.float_power, 2, APPROXIMATE, False),
    "math.atan2": FloatOp(np.arctan2, 2, APPROXIMATE, False),
    **{f"math.{f}": FloatOp(getattr(np, f)) for f in ("sqrt", "floor", "ceil", "trunc")},
    **{f"math.{f}": FloatOp(getattr(np, f), 1, APPROXIMATE, False, 0.5) for f in ("sin", "cos", "tan")},
    **{f"math.{f}": FloatOp(getattr(np, f), 1, APPROXIMATE, weight=0.5) for f in _MONOTONIC.split()},
}


def float_result(name: str, *operands: Estimate) -> Estimate:
    op, last = FLOAT_OPS[name], operands[-1]
    if not op.monotonic:
        operands = tuple(x.unknown_where(x.slack > 0) for x in operands)
    result = through(op.function, last.value.dtype, op.ulps, *operands)
    match name:
        case "arith.divf":
            return result.unknown_where((last.slack > 0) & (last.slack >= np.abs(last.wide)))
        case "math.copysign":  # the sign of a NaN is not defined
            return result.unknown_where(np.isnan(last.wide))
        case "arith.maxnumf" | "arith.minnumf":  # nor is their choice between two zeros
            return result._replace(slack=result.slack + 5e-324 * ((operands[0].wide == 0) & (last.wide == 0)))
    return result


def _on_bits(function: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda *operands: function(*map(unsigned, operands))


def _each(function: Callable[[int, int], int]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: np.vectorize(function, [int])(unsigned(x).astype(object), 8 * x.itemsize)


BOOLEAN_OPS = {"arith.andi": operator.and_, "arith.ori": operator.or_, "arith.xori": operator.xor}
DIVISIONS = {
    "arith.divsi": lambda x, y: x // y + ((x % y != 0) & ((x < 0) != (y < 0))),
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": lambda x, y: x // y + (x % y != 0),
    "arith.remsi": np.fmod,
    "arith.divui": _on_bits(np.floor_divide),
    "arith.ceildivui": _on_bits(lambda x, y: x // y + (x % y != 0)),
    "arith.remui": _on_bits(np.remainder),
}
SHIFTS = {"arith.shli": np.left_shift, "arith.shrsi": np.right_shift, "arith.shrui": _on_bits(np.right_shift)}
COUNTS = {
    "math.absi": np.abs,
    "math.ctpop": _on_bits(np.bitwise_count),
    "math.ctlz": _each(lambda n, bits: bits - n.bit_length()),
    "math.cttz": _each(lambda n, bits: (n & -n).bit_length() - 1 if n else bits),
}
ARITHMETIC = {"arith.addi": np.add, "arith.subi": np.subtract, "arith.muli": np.multiply}
EXTREMES = {"arith.maxsi": np.maximum, "arith.minsi": np.minimum}
EXTREMES |= {"arith.maxui": _on_bits(np.maximum), "arith.minui": _on_bits(np.minimum)}
POWERS = {"math.ipowi": lambda x, y: np.where(y >= 0, x ** np.maximum(y, 0), np.where(abs(x) == 1, x ** (y & 1), 0))}
INTEGER_OPS = BOOLEAN_OPS | POWERS | DIVISIONS | SHIFTS | COUNTS | ARITHMETIC | EXTREMES


def integer_result(name: str, *operands: Estimate) -> Estimate:
    def result(*xs: np.ndarray) -> np.ndarray:
        wide = np.asarray(INTEGER_OPS[name](*map(signed, xs)))
        return (wide & 1 if xs[0].dtype == bool else wide).astype(xs[0].dtype)

    return exactly(result, *operands)


def _compared(predicate: str, x: Estimate, y: Estimate) -> Estimate:
    relation = getattr(operator, predicate[-2:])
    if x.value.dtype.kind in "bi":
        reading = unsigned if predicate[0] == "u" else signed
        return exactly(lambda a, b: relation(reading(a), reading(b)), x, y)
    a, b, slack = x.wide, y.wide, x.slack + y.slack
    holds = np.where(np.isnan(a) | np.isnan(b), predicate[0] == "u", relation(a, b))
    return Estimate.of(holds).unknown_where(np.isinf(slack) | ((slack > 0) & (np.abs(a - b) <= slack)))


def _classified(test: str, x: Estimate) -> Estimate:
    return Estimate.of(getattr(np, test)(x.wide)).unknown_where(np.isinf(x.slack))


def _selected(condition: Estimate, x: Estimate, y: Estimate) -> Estimate:
    return moved(partial(np.where, condition.value), x, y).unknown_where(condition.slack > 0)


def converted(name: str, element: str, x: Estimate) -> Estimate:
    """The result of the cast `arith.NAME`."""
    dtype = DTYPES[element]
    if name == "bitcast":  # the bits of a NaN are not defined, and some bits are a NaN that signals
        result = exactly(lambda a: a.view(dtype), x)
        return result.unknown_where(np.isnan(x.wide) | np.isnan(result.wide))
    if name in ("fptosi", "fptoui"):
        doubtful = ~(np.trunc(x.wide - x.slack) == np.trunc(x.wide + x.slack))
        return Estimate.of(x.wide.astype(np.int64).astype(dtype)).unknown_where(doubtful)
    if name not in ("extf", "truncf"):
        x = x._replace(value=unsigned(x.value) if "ui" in name else signed(x.value))
    if element not in FLOATS:
        return exactly(lambda a: (a & 1 if element == "i1" else a).astype(dtype), x)
    # NumPy rounds twice on the way to bf16, and so does the way through f64 from 64 bits.
    twice = x.value.itemsize == 8 if name.endswith("tofp") else False
    twice |= element == "bf16" and x.value.itemsize >= 4 and x.value.dtype != np.float32
    return through(lambda a: a, dtype, 0.5 * twice, x)


class Term(NamedTuple):
    name: str
    element: str
    meaning: Meaning


@dataclass
class Formula:
    """Writes scalar ops. `like` gives the shape of their operands, and `other` makes one more of an element type."""

    g: Writer
    like: Value
    other: Callable[[str], Term]

    def type(self, element: str) -> str:
        return replace(self.like, element=element).type

    def op(self, text: str, element: str, function: Callable[..., Estimate], *operands: Term) -> Term:
        name = self.g.emit(text.format(listed(x.name for x in operands)))
        return Term(name, element, lambda known: function(*(x.meaning(known) for x in operands)))

    def apply(self, name: str, *operands: Term) -> Term:
        element = operands[0].element
        result = float_result if element in FLOATS else integer_result
        return self.op(f"{name} {{}} : {self.type(element)}", element, partial(result, name), *operands)

    def constant(self, number: object, element: str) -> Term:
        if self.like.is_scalar:
            name, scalar = self.g.constant(number, element)
            return Term(name, element, lambda _: scalar)
        full, meaning = self.g.filled(self.g.sizes(self.like), element, number)
        return Term(full.name, element, meaning)

    def cast(self, x: Term, element: str) -> Term:
        g, source = self.g, x.element
        if source == element:
            return x
        pair, growth = {source, element}, DTYPES[element].itemsize - DTYPES[source].itemsize
        if pair == {"f16", "bf16"}:
            return self.cast(self.cast(x, "f32"), element)
        if "index" in pair and pair & FLOATS.keys():
            return self.cast(self.cast(x, "i32"), element)
        if source in FLOATS and element == "i1":
            return self.compare(x)
        if "index" in pair:
            name = g.pick(["index_cast", "index_castui"])
        elif pair <= FLOATS.keys():
            name = "extf" if growth > 0 else "truncf"
        elif not pair & FLOATS.keys():
            name = g.pick(["extsi", "extui"]) if growth > 0 or source == "i1" else "trunci"
        elif growth == 0 and g.chance(0.2):
            name = "bitcast"
        elif element in FLOATS:
            name = g.pick(["sitofp", "uitofp"])
        else:  # a float that does not fit has no defined result
            name, low, high = g.pick([("fptosi", -128, 127), ("fptoui", 0, 255)])
            x = self.apply("arith.maxnumf", x, self.constant(low, source))
            x = self.apply("arith.minnumf", x, self.constant(high, source))
        text = f"arith.{name} {{}} : {self.type(source)} to {self.type(element)}"
        return self.op(text, element, partial(converted, name, element), x)

    def compare(self, x: Term) -> Term:
        if x.element in FLOATS and self.g.chance(0.15):
            test = self.g.pick(["isnan", "isinf", "isfinite"])
            return self.op(f"math.{test} {{}} : {self.type(x.element)}", "i1", partial(_classified, test), x)
        relation, is_float = self.g.pick(["eq", "ne", "lt", "le", "gt", "ge"]), x.element in FLOATS
        predicate = self.g.pick("ou" if is_float else [""] if relation in ("eq", "ne") else "su") + relation
        text = f"arith.cmp{'f' if is_float else 'i'} {predicate}, {{}} : {self.type(x.element)}"
        return self.op(text, "i1", partial(_compared, predicate), x, self.other(x.element))

    def select(self, condition: Term, x: Term) -> Term:
        types = listed([*[self.type("i1")] * (not self.like.is_scalar), self.type(x.element)])
        return self.op(f"arith.select {{}} : {types}", x.element, _selected, condition, x, self.other(x.element))

    def random(self, x: Term) -> Term:
        """Any op of `x`, with operands for which it is defined."""
        g, element = self.g, x.element
        match g.weighted({"arithmetic": 12, "cast": 3, "compare": 0.5, "select": 1.5}):
            case "cast":
                return self.cast(x, g.weighted({name: w for name, w in ELEMENTS.items() if name != element}))
            case "compare":
                return self.compare(x)
            case "select":
                return self.select(x, self.other("f32")) if element == "i1" else self.select(self.compare(x), x)
        if element in FLOATS:
            name = g.weighted({name: op.weight for name, op in FLOAT_OPS.items()})
            return self.apply(name, *g.shuffled([x, *(self.other(element) for _ in range(FLOAT_OPS[name].arity - 1))]))
        tables = [
            BOOLEAN_OPS,
            DIVISIONS,
            SHIFTS,
            EXTREMES,
            ARITHMETIC,
            ARITHMETIC,
            *[COUNTS | POWERS] * (element != "index"),
        ]
        name = g.pick(g.pick([BOOLEAN_OPS, BOOLEAN_OPS, EXTREMES, ARITHMETIC] if element == "i1" else tables))
        if name in COUNTS:
            return self.apply(name, x)
        x, y = g.shuffled([x, self.other(element)])
        if name in DIVISIONS:
            y = self.apply("arith.maxui", y, self.constant(1, element))
        if name in SHIFTS:
            y = self.apply("arith.andi", y, self.constant(8 * DTYPES[element].itemsize - 1, element))
        return self.apply(name, x, y)


def on_tensors(g: Writer, x: Value, element: str | None = None) -> Value:
    """An op whose operands are whole tensors; with `element`, a cast."""

    def other(element: str) -> Term:
        y = g.operand(x.shape, element, x.dynamic)
        return Term(y.name, element, y)

    formula, term = Formula(g, x, other), Term(x.name, x.element, x)
    y = formula.cast(term, element) if element else formula.random(term)
    return g.define(g.lines.pop().partition(" = ")[2], replace(x, element=y.element), y.meaning)


def on_the_host(g: Writer, x: Value) -> Value | None:
    """An op of single elements, outside any kernel. Its result replaces an element of `x`, or fills a tensor."""
    if 0 in x.shape:
        return None

    def place() -> tuple[tuple[int, ...], str]:
        at = tuple(g.pick(range(n)) for n in x.shape)
        return at, listed([g.index(g.number(i)) for i in at])

    def element_of(y: Value) -> Term:
        at, indices = place()
        name = g.emit(f"tensor.extract {y}[{indices}] : {y.type}")
        return Term(name, y.element, lambda known: moved(lambda a: a[at], y(known)))

    formula = Formula(g, Value("", x.element, is_scalar=True), lambda element: element_of(g.operand(x.shape, element)))
    y, (at, indices) = formula.random(element_of(x)), place()
    if y.element == x.element and g.chance(0.5):
        text = f"tensor.insert {y.name} into {x}[{indices}] : {x.type}"
        return g.define(text, x, lambda known: moved(lambda a, b: updated(a, at, b), x(known), y.meaning(known)))
    out = g.empty(g.sizes(x), y.element)
    text = f"linalg.fill ins({y.name} : {y.element}) outs({typed(out)}) -> {out.type}"
    return g.define(text, out, lambda known: moved(lambda a: np.full(x.shape, a), y.meaning(known)))


def spread(x: Estimate, axes: list[int], rank: int) -> Estimate:
    """`x`, whose dimensions follow the loops `axes`, with one dimension for each loop."""
    absent = [loop for loop in range(rank) if loop not in axes]
    return moved(lambda a: np.expand_dims(a.transpose(np.argsort(axes)), absent), x)


def in_generic(g: Writer, x: Value, beside: tuple[Value, list[int]] | None = None) -> Value:
    """A few ops of `x`, constants, loop positions and tensors that are broadcast or transposed, such as `beside`."""
    loops, operands, waiting = [f"d{axis}" for axis in range(x.rank)], [], [beside] if beside else []

    def read(y: Value, axes: list[int]) -> Term:
        operands.append((y, [loops[axis] for axis in axes], name := g.name()))
        return Term(name, y.element, lambda known: spread(y(known), axes, x.rank))

    def other(element: str) -> Term:
        if waiting and waiting[0][0].element == element:
            return read(*waiting.pop())
        if g.chance(0.3):
            return formula.constant(g.pick([0, 0, 1, 2, -1, g.array((), element), g.array((), element)]), element)
        if x.rank and g.chance(0.1) and (element != "i1"):
            axis = g.pick(range(x.rank))
            positions = spread(Estimate.of(np.arange(x.shape[axis])), [axis], x.rank)
            return formula.cast(Term(g.emit(f"linalg.index {axis} : index"), "index", lambda _: positions), element)
        axes = list(range(x.rank)) if g.chance(0.4) else g.some(range(x.rank))
        axes = sorted(axes) if g.chance(0.7) else axes
        return read(g.operand([x.shape[axis] for axis in axes], element), axes)

    formula = Formula(g, Value("", x.element, is_scalar=True), other)
    y = read(x, list(range(x.rank)))
    for _ in range(g.pick([1, 1, 2, 3])):
        y = formula.random(y)
    body, g.lines = [*g.lines, f"linalg.yield {y.name} : {y.element}"], []
    order = g.shuffled(range(x.rank)) if not beside and g.chance(0.15) else list(range(x.rank))
    sizes = g.sizes(x)
    out = g.empty([sizes[axis] for axis in order], y.element)
    if (out.shape, out.element) == (x.shape, x.element) and g.chance(0.2):
        out = x
    last = out, [loops[axis] for axis in order], g.name()
    if out is x and order == sorted(order):  # the body reads what it overwrites
        last = operands.pop(0)
    text = generic(loops, [*operands, last], body)
    return g.define(
        text, out, lambda known: moved(lambda a: np.broadcast_to(a, x.shape).transpose(order), y.meaning(known))
    )


NAMED = {"add": "arith.add", "sub": "arith.sub", "mul": "arith.mul"}


def named(g: Writer, x: Value) -> Value | None:
    """`linalg.add` and its kin."""
    if x.element in ("i1", "index"):
        return None
    name, y, out = g.pick(NAMED), g.operand(x.shape, x.element), g.empty(g.sizes(x), x.element)
    result, suffix = (float_result, "f") if x.element in FLOATS else (integer_result, "i")
    text = f"linalg.{name} ins({typed(x, y)}) outs({typed(out)}) -> {out.type}"
    return g.define(text, out, lambda known: result(NAMED[name] + suffix, x(known), y(known)))
