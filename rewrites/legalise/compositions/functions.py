"""Elementwise functions and activations, accurate near 0 and at the extremes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.shapes import Scalar
from ....dialects.symbols import Sym, largest, smallest
from .shaping import cast, channels_last_source, moveaxis, widen

P = ParamSpec("P")


def on_floats(
    function: Callable[Concatenate[Value, P], Value],
) -> Callable[Concatenate[Value, P], Value]:
    """Refuse other dtypes, and compute float16 in float32 so that it is rounded once."""

    @functools.wraps(function)
    def widened(x: Value, *args: P.args, **kwargs: P.kwargs) -> Value:
        require(x.dtype.kind == "f", f"{function.__name__} takes floats, not {x.dtype}")
        return cast(function(widen(x), *args, **kwargs), x.dtype)

    return widened


def relu(x: Value) -> Value:
    """`max(x, 0)`."""
    if (image := channels_last_source(x)) is not None:
        return moveaxis(core.max(image, 0), -1, 1)
    return core.max(x, 0)


def clip(x: Value, low: Value | Scalar | None, high: Value | Scalar | None) -> Value:
    """`high` wins if the bounds cross. A number past the dtype's range is no bound."""
    for bound, limit in ((low, core.max), (high, core.min)):
        if bound is None:
            continue
        if x.dtype.kind in "iu" and not isinstance(bound, Value):
            info = np.iinfo(x.dtype)
            bound = smallest(info.max, largest(info.min, bound))
            bound = bound if isinstance(bound, Sym) else int(bound)
        x = limit(x, bound)
    return x


def sign(x: Value) -> Value:
    """Zeros and NaN stay as they are."""
    if x.dtype.kind != "f":
        return clip(x, -1, 1)
    return core.select(x > 0, 1, core.select(x < 0, -1, x))


def isnan(x: Value) -> Value:
    """Whether each element is NaN."""
    return core.ne(x, x)


def isinf(x: Value) -> Value:
    """Whether each element is infinite."""
    return core.eq(core.abs(x), math.inf) if x.dtype.kind == "f" else core.ne(x, x)


def isfinite(x: Value) -> Value:
    """Whether each element is neither infinite nor NaN."""
    return core.abs(x) < math.inf if x.dtype.kind == "f" else core.eq(x, x)


def floor(x: Value) -> Value:
    """NumPy's `floor`, which leaves integers as they are."""
    return core.floor(x) if x.dtype.kind == "f" else x


def ceil(x: Value) -> Value:
    """NumPy's `ceil`, which leaves integers as they are."""
    return core.ceil(x) if x.dtype.kind == "f" else x


def trunc(x: Value) -> Value:
    """NumPy's `trunc`, which leaves integers as they are."""
    return core.trunc(x) if x.dtype.kind == "f" else x


def fmax(x: Value, y: Value) -> Value:
    """The larger, or the one that is not NaN."""
    return core.select(isnan(x), y, core.select(isnan(y), x, core.max(x, y)))


def fmin(x: Value, y: Value) -> Value:
    """The smaller, or the one that is not NaN."""
    return core.select(isnan(x), y, core.select(isnan(y), x, core.min(x, y)))


def round_half_even(x: Value) -> Value:
    """Round to the nearest integer, with halves to the even one."""
    return core.round(x) if x.dtype.kind == "f" else x


def round_half_away(x: Value) -> Value:
    """Round to the nearest integer, with halves away from zero."""
    if x.dtype.kind != "f":
        return x
    whole = core.trunc(x)
    return core.select(core.abs(x - whole) >= 0.5, whole + core.select(x < 0, -_one(x), 1), whole)


def _one(like: Value) -> Value:
    return like.builder.constant(1, like.dtype)


def _truncation_went_up(remainder: Value, b: Value) -> Value:
    return core.ne(remainder, 0) & ((remainder < 0) ^ (b < 0))


def floor_mod(a: Value, b: Value) -> Value:
    """Python's `%`: the result has the sign of `b`."""
    remainder = a % b
    if a.dtype.kind == "u":
        return remainder
    return core.select(_truncation_went_up(remainder, b), remainder + b, remainder)


def floor_divide(a: Value, b: Value) -> Value:
    """Python's `//`. For floats this is not always `floor(a / b)`: `1.0 // 0.1` is 9."""
    if a.dtype.kind == "u":
        return a / b
    if a.dtype.kind != "f":
        return a / b - cast(_truncation_went_up(a % b, b), a.dtype)
    x, y = widen(a), widen(b)
    remainder = x % y
    whole = core.round((x - remainder) / y) - cast(_truncation_went_up(remainder, y), x.dtype)
    return cast(core.select(core.eq(y, 0), x / y, whole), a.dtype)


@on_floats
def rsqrt(x: Value) -> Value:
    """`1 / sqrt(x)`."""
    return 1 / core.sqrt(x)


@on_floats
def log1p(x: Value) -> Value:
    """`log(1 + x)`, accurate near zero."""
    # The quotient undoes the rounding of the sum. The cap keeps it from being inf / inf.
    rounded = core.min(x + 1, float(np.finfo(x.dtype).max))
    return core.select(core.eq(rounded, 1), x, core.log(rounded) * (x / (rounded - 1)))


@on_floats
def expm1(x: Value) -> Value:
    """`exp(x) - 1`, accurate near zero."""
    return core.tanh(x * 0.5) * (core.exp(x) + 1)


@on_floats
def log2(x: Value) -> Value:
    """The logarithm to base 2."""
    return core.log(x) / math.log(2)


@on_floats
def log10(x: Value) -> Value:
    """The logarithm to base 10."""
    return core.log(x) / math.log(10)


@on_floats
def tan(x: Value) -> Value:
    """The tangent."""
    return core.sin(x) / core.cos(x)


@on_floats
def asin(x: Value) -> Value:
    """The inverse sine."""
    return core.atan(x / core.sqrt((1 - x) * (1 + x)))


@on_floats
def acos(x: Value) -> Value:
    """The inverse cosine."""
    return core.atan(core.sqrt((1 - x) / (1 + x))) * 2


@on_floats
def atan2(y: Value, x: Value) -> Value:
    """NumPy's `arctan2`."""
    x = widen(x)
    level = core.select(core.eq(x, 0), 0, _one(x))
    slope = core.select(core.eq(core.abs(y), core.abs(x)), level, core.abs(y / x))
    angle = core.select(_sign_bit(x), math.pi - core.atan(slope), core.atan(slope))
    return core.select(_sign_bit(y), -angle, angle)


def _sign_bit(x: Value) -> Value:
    return core.bitcast(x, dtype=np.dtype(f"i{x.dtype.itemsize}")) < 0


def hypot(x: Value, y: Value) -> Value:
    """`sqrt(x * x + y * y)`, in which no square overflows."""
    large, small = (pick(core.abs(x), core.abs(y)) for pick in (core.max, core.min))
    part = core.select(core.eq(small, large), 1, small / large)
    return core.select(isinf(x) | isinf(y), math.inf, large * core.sqrt(1 + part * part))


def _scaled_erfc(x: float) -> float:
    if x < 3:
        return math.erfc(x) * math.exp(x * x)
    fraction = functools.reduce(lambda y, k: x + k / 2 / y, range(100, 0, -1), x)
    return 1 / math.sqrt(math.pi) / fraction


@functools.cache
def _erfc_series(degree: int) -> list[float]:
    """`erfc(x) / (t * exp(-x * x))` in powers of `2 * t - 1`, where `t` is `2 / (2 + x)`."""
    chebyshev = np.polynomial.chebyshev
    ratio = np.vectorize(lambda u: _scaled_erfc(4 / (u + 1) - 2) * 2 / (u + 1))
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(ratio, degree)).tolist()


@on_floats
def erfc(x: Value) -> Value:
    """`1 - erf(x)`, accurate far into its tail."""
    t = 2 / (core.abs(x) + 2)
    u, (*rest, last) = t * 2 - 1, _erfc_series(26 if x.dtype == np.float64 else 11)
    series = functools.reduce(lambda y, a: y * u + a, rest[::-1], x.builder.constant(last, x.dtype))
    tail = t * series * core.exp(-(x * x))
    return core.select(x < 0, 2 - tail, tail)


@on_floats
def cosh(x: Value) -> Value:
    """The hyperbolic cosine."""
    # exp(x) itself overflows a little before cosh(x) does.
    root = core.exp(core.abs(x) * 0.5)
    return root / (2 / root) + 0.5 / (root * root)


@on_floats
def sinh(x: Value) -> Value:
    """The hyperbolic sine."""
    return core.tanh(x) * cosh(x)


_HUGE = 2.0**28
"""From here on `sqrt(x * x + 1)` is `x`, even in float64."""


def _log_of_double(x: Value) -> Value:
    return core.log(x) + math.log(2)


@on_floats
def asinh(x: Value) -> Value:
    """The inverse hyperbolic sine."""
    size, square = core.abs(x), x * x
    usual = log1p(size + square / (1 + core.sqrt(1 + square)))
    magnitude = core.select(size > _HUGE, _log_of_double(size), usual)
    return core.select(x < 0, -magnitude, magnitude)


@on_floats
def acosh(x: Value) -> Value:
    """The inverse hyperbolic cosine."""
    excess = x - 1
    usual = log1p(excess + core.sqrt(excess) * core.sqrt(x + 1))
    return core.select(x > _HUGE, _log_of_double(x), usual)


@on_floats
def atanh(x: Value) -> Value:
    """The inverse hyperbolic tangent."""
    size = core.abs(x)
    magnitude = log1p((size + size) / (1 - size)) * 0.5
    return core.select(x < 0, -magnitude, magnitude)


@on_floats
def sigmoid(x: Value) -> Value:
    """`1 / (1 + exp(-x))`."""
    return 1 / (1 + core.exp(-x))


@on_floats
def silu(x: Value) -> Value:
    """`x * sigmoid(x)`."""
    return x / (1 + core.exp(-x))


@on_floats
def softplus(x: Value) -> Value:
    """`log(1 + exp(x))`."""
    return relu(x) + log1p(core.exp(-core.abs(x)))


@on_floats
def softsign(x: Value) -> Value:
    """`x / (1 + abs(x))`."""
    return x / (1 + core.abs(x))


@on_floats
def mish(x: Value) -> Value:
    """`x * tanh(softplus(x))`."""
    # tanh(log(1 + e)) as a ratio, which is 1 to the last bit long before the cap.
    e = core.exp(core.min(x, 30))
    grown = e * (e + 2)
    return x * (grown / (grown + 2))


@on_floats
def gelu(x: Value, approximate: bool = False) -> Value:
    """The Gaussian error linear unit."""
    if not approximate:
        return x * (core.erf(x * math.sqrt(0.5)) * 0.5 + 0.5)
    # (1 + tanh(u)) / 2 is sigmoid(2u).
    slope = -2 * math.sqrt(2 / math.pi)
    return x / (1 + core.exp(x * (x * x * (slope * 0.044715) + slope)))


@on_floats
def hard_sigmoid(x: Value, slope: float = 1 / 6, offset: float = 0.5) -> Value:
    """`x * slope + offset`, clipped to lie from 0 to 1."""
    return clip(x * slope + offset, 0, 1)


@on_floats
def hard_swish(x: Value) -> Value:
    """`x` times its hard sigmoid."""
    return x * clip(x + 3, 0, 6) * (1 / 6)


def leaky_relu(x: Value, slope: Value | Scalar) -> Value:
    """`x` above zero, and a multiple of it below."""
    return core.select(x < 0, x * slope, x)


@on_floats
def elu(x: Value, alpha: float = 1.0) -> Value:
    """`x` above zero, and `alpha * expm1(x)` below."""
    return core.select(x > 0, x, expm1(x) * alpha)


@on_floats
def selu(x: Value, alpha: float = 1.6732632423543772, scale: float = 1.0507009873554805) -> Value:
    """`scale * elu(x, alpha)`."""
    return elu(x, alpha) * scale


@on_floats
def celu(x: Value, alpha: float = 1.0) -> Value:
    """ELU with a continuous slope."""
    return core.select(x > 0, x, expm1(x / alpha) * alpha)
