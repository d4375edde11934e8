"""NumPy's answer for each element, and how far from it a correct compiler may be.

One tolerance for a whole program is either too tight after a cancellation or too loose everywhere else. So a bound on
the error travels with each element. It is zero, and the bits must match, until something happens that may be done in
more than one way: a sum in another order, a product that joins a fused multiply-add, an approximate function. It is
infinite where nothing can be said, as for the comparison of two numbers that are closer than their bounds.
"""

import itertools
import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import ml_dtypes
import numpy as np

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = {"i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "index": np.int64}
DTYPES = {name: np.dtype(scalar) for name, scalar in (FLOATS | INTEGERS).items()}
UNKNOWN = np.inf
_EPS, _TINY = 2.0**-23, 2.0**-126  # those of f32, in which narrower floats are computed


class Estimate(NamedTuple):
    value: np.ndarray
    slack: np.ndarray

    @classmethod
    def of(cls, value: np.ndarray, slack: np.ndarray | float = 0.0) -> "Estimate":
        return cls(np.asarray(value), np.broadcast_to(slack, np.shape(value)))

    @property
    def wide(self) -> np.ndarray:
        return self.value.astype(np.float64)

    def unknown_where(self, mask: np.ndarray) -> "Estimate":
        return Estimate.of(self.value, np.where(mask, UNKNOWN, self.slack))

    def rejects(self, actual: np.ndarray) -> np.ndarray:
        """Which elements of `actual` are wrong."""
        if not is_float(self.value.dtype):
            return (actual != self.value) & (self.slack == 0)
        found, wanted = actual.astype(np.float64), self.wide
        same_sign = (np.signbit(found) == np.signbit(wanted)) | np.isnan(wanted) | (self.slack > 0)
        return ~((distance(found, wanted) <= self.slack) & same_sign)


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind not in "biu"


def limits(dtype: np.dtype) -> tuple[float, float, float]:
    """The gap above 1, the smallest normal number and the largest number."""
    info = ml_dtypes.finfo(dtype)
    return float(info.eps), float(info.smallest_normal), float(info.max)


def distance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    gap = np.abs(x - y)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.where(np.isnan(gap), UNKNOWN, gap))


def anywhere(masks: list[np.ndarray]) -> np.ndarray:
    return reduce(np.logical_or, masks)


def finite_size(x: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x), np.abs(x), 0)


def moved(function: Callable[..., np.ndarray], *operands: Estimate) -> Estimate:
    """The result of a function that only rearranges elements."""
    return Estimate.of(function(*(x.value for x in operands)), function(*(x.slack for x in operands)))


def exactly(function: Callable[..., np.ndarray], *operands: Estimate) -> Estimate:
    """The result of an elementwise function about which nothing is known unless its operands are exact."""
    return Estimate.of(function(*(x.value for x in operands))).unknown_where(anywhere([x.slack > 0 for x in operands]))


def rounded(centre: np.ndarray, slack: np.ndarray, dtype: np.dtype) -> Estimate:
    """`centre` as a `dtype`. Where there is any slack, the rounding may go the other way, or overflow."""
    eps, tiny, largest = limits(dtype)
    size = finite_size(centre)
    slack = np.where(slack > 0, slack + eps * (size + slack) + eps * tiny, 0)
    value = np.asarray(centre).astype(dtype)
    return Estimate.of(value, slack).unknown_where((slack > 0) & ~(size + slack < largest))


def through(function: Callable[..., np.ndarray], dtype: np.dtype, ulps: float, *operands: Estimate) -> Estimate:
    """The result of an elementwise function of floats whose extremes are at the corners of its operands' bounds."""
    eps, tiny, _ = limits(dtype)
    values = [x.wide for x in operands]
    centre = np.asarray(function(*values))
    slack = np.where(np.isfinite(centre), ulps * (min(eps, _EPS) * np.abs(centre) + min(tiny, _TINY)), 0)
    if any(x.slack.any() for x in operands):
        ends = [(v - x.slack, v + x.slack) if x.slack.any() else (v,) for v, x in zip(values, operands, strict=True)]
        slack = slack + reduce(np.maximum, (distance(function(*at), centre) for at in itertools.product(*ends)))
        slack = slack + eps * tiny * (anywhere([x.slack > 0 for x in operands]) & np.isfinite(centre))
    overflows = np.isinf(centre) & ~anywhere([~np.isfinite(v) | (v == 0) for v in values]) & (ulps > 0)
    return rounded(centre, slack, dtype).unknown_where(anywhere([overflows, *(np.isinf(x.slack) for x in operands)]))


def summed(total: np.ndarray, size: np.ndarray, inherited: np.ndarray, terms: int, dtype: np.dtype) -> Estimate:
    """A sum, in any order, of `terms` numbers whose magnitudes add up to `size`. Narrow floats accumulate in f32."""
    eps, tiny, largest = limits(dtype)
    error = (terms * min(eps, _EPS) + eps) * (size + inherited) + (terms + 1) * tiny
    slack = np.where(np.isfinite(total), inherited + error, 0)
    return rounded(total, slack, dtype).unknown_where(~(size + inherited < largest / 2))


def contracted(equation: str, x: Estimate, y: Estimate, start: Estimate) -> Estimate:
    """`start + einsum(equation, x, y)`, in the type of `start`."""
    dtype = start.value.dtype

    def product(left: np.ndarray, right: np.ndarray, wide: type = np.float64) -> np.ndarray:
        return np.einsum(equation, left.astype(wide), right.astype(wide), optimize=True)

    def touched(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return product(left, right, np.float32) > 0 if left.any() and right.any() else np.False_

    all_x, all_y = np.ones(x.value.shape, bool), np.ones(y.value.shape, bool)
    if not is_float(dtype):
        total = product(x.value, y.value, np.int64) + start.value
        doubts = [start.slack > 0, touched(x.slack > 0, all_y), touched(all_x, y.slack > 0)]
        return Estimate.of(total.astype(dtype)).unknown_where(anywhere(doubts))
    a, b = x.wide, y.wide
    doubts = [touched(np.isinf(x.slack), all_y), touched(all_x, np.isinf(y.slack))]
    doubts += [touched(np.isinf(a), (y.slack > 0) & (y.slack >= np.abs(b)))]  # an infinity times a doubtful sign
    doubts += [touched((x.slack > 0) & (x.slack >= np.abs(a)), np.isinf(b))]
    size, inherited = product(finite_size(a), finite_size(b)), start.slack
    if x.slack.any() or y.slack.any():
        error_x, error_y = finite_size(x.slack), finite_size(y.slack)
        inherited = inherited + product(error_x, finite_size(b) + error_y) + product(finite_size(a), error_y)
    letters = dict(zip(equation.partition(",")[0], a.shape, strict=True))
    terms = math.prod(n for letter, n in letters.items() if letter not in equation.partition("->")[2])
    total = product(a, b) + start.wide
    return summed(total, size + finite_size(start.wide), inherited, terms + 1, dtype).unknown_where(anywhere(doubts))


def folded(combine: np.ufunc, x: Estimate, axes: tuple[int, ...], start: Estimate) -> Estimate:
    """`start` combined, in any order, with the elements along `axes`."""
    dtype, kept = x.value.dtype, start.value.shape
    count = math.prod(x.value.shape[axis] for axis in axes)

    def rows(elements: np.ndarray, first: np.ndarray) -> np.ndarray:
        last = np.moveaxis(elements, axes, range(-len(axes), 0)).reshape(*kept, count)
        return np.concatenate([first[..., None], last], -1)

    terms = moved(rows, x, start)
    if not is_float(dtype):
        return Estimate.of(combine.reduce(terms.value, -1, dtype)).unknown_where(terms.slack.any(-1))
    (eps, tiny, largest), values = limits(dtype), terms.wide
    total, sizes = combine.reduce(values, -1), finite_size(values)
    if combine is np.add:
        return summed(total, sizes.sum(-1), terms.slack.sum(-1), count + 1, dtype)
    if combine is np.multiply:
        sizes = np.where(sizes == 0, 1, sizes)
        in_range = (np.maximum(sizes, 1).prod(-1) < largest / 2) & (np.minimum(sizes, 1).prod(-1) > 2 * tiny)
        slack = finite_size(total) * (count * min(eps, _EPS) + eps)
        return rounded(total, slack, dtype).unknown_where(~in_range | terms.slack.any(-1))
    return Estimate.of(np.asarray(total).astype(dtype), terms.slack.max(-1) + eps * tiny * (total == 0))
