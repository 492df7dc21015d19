"""Arithmetic, comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Value
from ....dialects.shapes import Scalar
from .. import compositions as c
from ..driver import Legaliser
from .table import dtype_or, floating, legalises, scalar

_ON_FLOATS: dict[str, Callable[[Value], Value]] = {
    "acos": c.acos, "acosh": c.acosh, "asin": c.asin, "asinh": c.asinh, "atan": core.atan,
    "atanh": c.atanh, "cos": core.cos, "cosh": c.cosh, "erf": core.erf, "exp": core.exp,
    "expm1": c.expm1, "log": core.log, "log10": c.log10, "log1p": c.log1p, "log2": c.log2,
    "reciprocal": lambda x: 1 / x, "rsqrt": c.rsqrt, "sin": core.sin, "sinh": c.sinh,
    "sqrt": core.sqrt, "tan": c.tan, "tanh": core.tanh,
}  # fmt: skip


def _truth(x: Value) -> Value:
    return c.cast(x, bool)


_UNARY: dict[str, Callable[[Value], Value]] = {
    **{name: lambda x, f=f: f(floating(x)) for name, f in _ON_FLOATS.items()},
    "abs": core.abs,
    "bitwise_not": core.not_,
    "ceil": c.ceil,
    "floor": c.floor,
    "isfinite": c.isfinite,
    "isinf": c.isinf,
    "isnan": c.isnan,
    "logical_not": lambda x: ~_truth(x),
    "sign": c.sign,
    "square": lambda x: x * x,
    "trunc": c.trunc,
}


def _copysign(x: Value, y: Value) -> Value:
    x, y = floating(x), floating(y)
    is_negative = core.bitcast(y, dtype=np.dtype(f"i{y.dtype.itemsize}")) < 0
    return core.select(is_negative, -core.abs(x), core.abs(x))


def _atan2(y: Value, x: Value) -> Value:
    dtype = y.dtype if y.dtype.kind == "f" else np.float64
    return c.atan2(c.cast(y, dtype), c.cast(x, dtype))


def _equal_all(x: Value, y: Value) -> Value:
    return c.reduce(core.eq(x, y), "min") if x.shape == y.shape else x.builder.constant(False)


_BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "add": lambda x, y: x | y if x.dtype == bool else x + y,
    "atan2": _atan2,
    "bitwise_and": core.and_,
    "bitwise_or": core.or_,
    "bitwise_xor": core.xor,
    "copysign": _copysign,
    "divide": core.div,
    "elementwise_pow": core.pow,
    "equal": core.eq,
    "equal_all": _equal_all,
    "floor_divide": c.floor_divide,
    "fmax": c.fmax,
    "fmin": c.fmin,
    "greater_equal": lambda x, y: x >= y,
    "greater_than": lambda x, y: x > y,
    "heaviside": lambda x, y: core.select(core.eq(x, 0), y, c.cast(x > 0, x.dtype)),
    "less_equal": core.le,
    "less_than": core.lt,
    "logical_and": lambda x, y: _truth(x) & _truth(y),
    "logical_or": lambda x, y: _truth(x) | _truth(y),
    "logical_xor": lambda x, y: _truth(x) ^ _truth(y),
    "maximum": core.max,
    "minimum": core.min,
    "multiply": lambda x, y: x & y if x.dtype == bool else x * y,
    "not_equal": core.ne,
    "remainder": c.floor_mod,
    "subtract": core.sub,
}

for _name, _function in _UNARY.items():
    legalises(_name)(lambda x, f=_function: f(x))
for _name, _function in _BINARY.items():
    legalises(_name)(lambda x, y, f=_function: f(x, y))


@legalises("bitwise_left_shift")
def _shift_left(x: Value, y: Value) -> Value:
    return x << y


@legalises("bitwise_right_shift")
def _shift_right(x: Value, y: Value, *, is_arithmetic: bool) -> Value:
    through = x.dtype if is_arithmetic else np.dtype(f"u{x.dtype.itemsize}")
    return c.cast(c.cast(x, through) >> c.cast(y, through), x.dtype)


@legalises("add_n")
def _add_n(inputs: Sequence[Value]) -> Value:
    return sum(inputs[1:], inputs[0])


@legalises("isclose")
def _isclose(x: Value, y: Value, rtol: Value, atol: Value, *, equal_nan: bool) -> Value:
    x, y = c.cast(x, np.float64), c.cast(y, np.float64)
    room = scalar(atol, y.dtype) + scalar(rtol, y.dtype) * core.abs(y)
    close = core.eq(x, y) | (core.abs(x - y) <= room)
    return close | (c.isnan(x) & c.isnan(y)) if equal_nan else close


@legalises("allclose")
def _allclose(x: Value, y: Value, rtol: Value, atol: Value, *, equal_nan: bool) -> Value:
    return c.reduce(_isclose(x, y, rtol, atol, equal_nan=equal_nan), "min")


@legalises("cast")
def _cast(x: Value, *, dtype: str) -> Value:
    return c.cast(x, dtype_or(dtype, x.dtype))


@legalises("clip")
def _clip(x: Value, low: Value, high: Value) -> Value:
    return c.clip(x, scalar(low, x.dtype), scalar(high, x.dtype))


@legalises("increment")
def _increment(b: Legaliser, x: Value, *, value: float) -> Value:
    return x + scalar(b.constant(value), x.dtype)


@legalises("lerp")
def _lerp(x: Value, y: Value, weight: Value) -> Value:
    return x + weight * (y - x)


@legalises("logit")
def _logit(x: Value, *, eps: float) -> Value:
    x = floating(x)
    inside = c.clip(x, eps, 1 - eps) if eps else x
    return core.log(inside / (1 - inside))


@legalises("masked_fill")
def _masked_fill(x: Value, mask: Value, value: Value) -> Value:
    return core.select(_truth(mask), c.cast(value, x.dtype), x)


@legalises("pow")
def power(x: Value, *, y: Scalar) -> Value:
    if y in (1, 2, 3):
        return x if y == 1 else x * x if y == 2 else x * x * x
    if x.dtype.kind != "f":
        return core.pow(x, int(y))
    if y in (0.5, -0.5):
        return core.sqrt(x) if y > 0 else c.rsqrt(x)
    return 1 / power(x, y=-y) if y in (-1, -2) else core.pow(x, y)


@legalises("round")
def _round(x: Value, *, decimals: int) -> Value:
    if x.dtype.kind != "f" or decimals == 0:
        return c.round_half_even(x)
    unit = 10.0 ** abs(decimals)
    return core.round(x * unit) / unit if decimals > 0 else core.round(x / unit) * unit


@legalises("scale")
def _scale(b: Legaliser, x: Value, scale: Value, *, bias: Scalar, bias_after_scale: bool) -> Value:
    """On integers, the factor and the bias are truncated first."""
    y = c.cast(x, np.int32) if x.dtype == bool else c.widen(x)
    factor, shift = scalar(scale, y.dtype), scalar(b.constant(bias), y.dtype)
    if bias and not bias_after_scale:
        y = y + shift
    if factor.known is None or factor.known != 1:
        y = y * factor
    return c.cast(y + shift if bias and bias_after_scale else y, x.dtype)


@legalises("where")
def _where(condition: Value, x: Value, y: Value) -> Value:
    return core.select(_truth(condition), x, y)
