"""QNN's elementwise operators, with each rounding where TVM has it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.relay.types import dtype_named
from ....dialects.shapes import DType
from .. import compositions as c
from .fixed_point import is_all, scaled
from .pools import pool
from .table import choice, dtype_or, legalises, same_dtype

_INT32 = np.dtype(np.int32)


def _check(quantised: DType, scale: Value, zero_point: Value) -> None:
    fits = quantised.kind in "iu" and np.can_cast(quantised, _INT32)
    require(fits, f"quantised values must be integers that fit in int32, not {quantised}")
    fits = scale.dtype.kind == "f" and scale.rank <= 1
    require(fits, f"a scale must be a float or a vector of them, not {scale.spec}")
    fits = zero_point.dtype.kind in "iu" and zero_point.rank <= 1
    require(fits, f"a zero point must be an integer or a vector of them, not {zero_point.spec}")


def _saturated(x: Value, dtype: DType) -> Value:
    limits = np.iinfo(dtype)
    return c.cast(x if dtype == _INT32 else c.clip(x, limits.min, limits.max), dtype)


def _shifted(x: Value, zero_point: Value, axis: int, combine: Callable[..., Value]) -> Value:
    offset = c.along(c.cast(zero_point, x.dtype), x, axis)
    return x if is_all(zero_point, 0) else combine(x, offset)


def _centred(x: Value, zero_point: Value, axis: int = -1, dtype: DType = _INT32) -> Value:
    return _shifted(c.cast(x, dtype), zero_point, axis, core.sub)


@legalises("qnn.quantize")
def quantize(x: Value, scale: Value, zero_point: Value, *, out_dtype: str, axis: int = -1) -> Value:
    _check(dtype := dtype_named(out_dtype), scale, zero_point)
    require(x.dtype.kind == "f", f"the data must be floats, not {x.dtype}")
    x = c.widen(x)
    scale = c.cast(scale, x.dtype)
    # TVM multiplies by the reciprocal of a constant scalar, which can tip a value near a half.
    is_inverted = scale.rank == 0 and scale.known is not None
    steps = c.round_half_away(x * (1 / scale) if is_inverted else x / c.along(scale, x, axis))
    return _saturated(_shifted(steps, zero_point, axis, core.add), dtype)


@legalises("qnn.dequantize")
def dequantize(
    x: Value, scale: Value, zero_point: Value, *, out_dtype: str = "", axis: int = -1
) -> Value:
    _check(x.dtype, scale, zero_point)
    dtype = np.dtype(choice("out_dtype", out_dtype or "float32", ("float32", "float16")))
    y = c.cast(_centred(x, zero_point, axis), np.float32) * c.along(
        c.cast(scale, np.float32), x, axis
    )
    largest = float(np.finfo(dtype).max)
    return y if dtype == y.dtype else c.cast(c.clip(y, -largest, largest), dtype)


@legalises("qnn.requantize")
def requantize(
    x: Value,
    scale: Value,
    zero_point: Value,
    new_scale: Value,
    new_zero_point: Value,
    *,
    axis: int = -1,
    rounding: str = "None",
    compute_dtype: str = "None",
    out_dtype: str = "int32",
) -> Value:
    _check(_INT32 if x.dtype == np.int64 else x.dtype, scale, zero_point)
    _check(dtype := dtype_or(out_dtype, np.int8), new_scale, new_zero_point)
    upward = choice("rounding", rounding, ("None", "UPWARD", "TONEAREST")) != "TONEAREST"
    choice("compute_dtype", compute_dtype, ("None", "int64", "float32", "float64"))
    factor = c.cast(scale, np.float64) / c.cast(new_scale, np.float64)
    if compute_dtype in ("None", "int64"):
        y = scaled(_centred(x, zero_point, axis), factor, axis, upward=upward)
        return _saturated(_shifted(y, new_zero_point, axis, core.add), dtype)
    y = _centred(x, zero_point, axis, np.dtype(compute_dtype))
    y = _shifted(y * c.along(c.cast(factor, y.dtype), y, axis), new_zero_point, axis, core.add)
    y = core.floor(y + 0.5) if upward else core.trunc(core.select(y < 0, y - 0.5, y + 0.5))
    return _saturated(c.cast(y, _INT32), dtype)


def _sum(name: str, combine: Callable[..., Value], undo: Callable[..., Value]) -> None:
    @legalises(name)
    def _(a: Value, b: Value, *quantisation: Value, lhs_axis: int, rhs_axis: int) -> Value:
        """Each operand is rounded to the result's scale first, and so holds its zero point."""
        same_dtype(a, b)
        a_scale, a_zero, b_scale, b_zero, scale, zero_point = quantisation
        left = requantize(a, a_scale, a_zero, scale, zero_point, axis=lhs_axis)
        right = requantize(b, b_scale, b_zero, scale, zero_point, axis=rhs_axis)
        return _saturated(_shifted(combine(left, right), zero_point, lhs_axis, undo), a.dtype)


_sum("qnn.add", core.add, core.sub)
_sum("qnn.subtract", core.sub, core.add)


@legalises("qnn.mul")
def mul(a: Value, b: Value, *quantisation: Value, lhs_axis: int, rhs_axis: int) -> Value:
    a_scale, a_zero, b_scale, b_zero, scale, zero_point = quantisation
    same_dtype(a, b)
    _check(a.dtype, a_scale, a_zero)
    _check(b.dtype, b_scale, b_zero)
    product = _centred(a, a_zero, lhs_axis) * _centred(b, b_zero, rhs_axis)
    axes = {
        c.normalise_axis(axis, x.rank) - x.rank
        for x, axis, each in ((a, lhs_axis, a_scale), (b, rhs_axis, b_scale))
        if each.size > 1
    }
    require(len(axes) <= 1, "the operands' scales must lie along the same axis")
    origin, axis = a.builder.constant(0, _INT32), min(axes, default=-1)
    return requantize(
        product, a_scale * b_scale, origin, scale, zero_point, axis=axis, out_dtype=a.dtype.name
    )


@legalises("qnn.concatenate")
def concatenate(
    xs: list[Value],
    scales: list[Value],
    zeros: list[Value],
    scale: Value,
    zero: Value,
    *,
    axis: int,
) -> Value:
    require(len(xs) == len(scales) == len(zeros), "each tensor needs a scale and a zero point")
    parts = zip(xs, scales, zeros, strict=True)
    return c.concat([requantize(*p, scale, zero, out_dtype=p[0].dtype.name) for p in parts], axis)


@legalises("qnn.leaky_relu")
def leaky_relu(
    x: Value, scale: Value, zero: Value, new_scale: Value, new_zero: Value, *, alpha: float
) -> Value:
    y, constant = requantize(x, scale, zero, new_scale, new_zero), x.builder.constant
    leaked = scaled(y, constant(alpha)) + scaled(c.cast(new_zero, _INT32), constant(1 - alpha))
    return _saturated(core.select(_centred(x, zero) < 0, leaked, y), x.dtype)


@legalises("qnn.avg_pool2d")
def avg_pool(x: Value, *quantisation: Value, **attrs: Any) -> Value:
    return _saturated(pool(requantize(x, *quantisation), "avg", 2, **attrs), x.dtype)


@legalises("qnn.softmax")
def softmax(
    x: Value, scale: Value, zero: Value, new_scale: Value, new_zero: Value, *, axis: int
) -> Value:
    """In integers: `exp` is a shift, by a whole and a linearly interpolated power of two."""
    _check(x.dtype, scale, zero)
    require(x.dtype == np.int8, f"the data must be int8, not {x.dtype}")
    one = c.cast(c.round_half_away(1 / c.reshape(scale, ())), _INT32)
    centred = _centred(x, zero)
    below = centred - c.reduce(centred, "max", axis, True)
    in_twos = below + (below >> 1) - (below >> 4)
    halvings = c.clip(in_twos / -one, 0, 20)
    fraction = ((in_twos + halvings * one) >> 1) + one
    powers = fraction << (c.reduce(halvings, "max", axis, True) - halvings)
    shares = (((1 << 30) / c.reduce(powers, "add", axis, True)) * powers) >> 23
    unit, origin = x.builder.constant(2**-7, np.float32), x.builder.constant(0, _INT32)
    return requantize(shares, unit, origin, new_scale, new_zero, out_dtype="int8")


def _tabulated(name: str, function: Callable[[Value], Value]) -> None:
    @legalises(f"qnn.{name}")
    def _(x: Value, scale: Value, zero: Value, new_scale: Value, new_zero: Value) -> Value:
        require(x.dtype.kind in "iu" and x.dtype.itemsize <= 2, f"{x.dtype} has no table of values")
        require(
            scale.size == zero.size == new_scale.size == new_zero.size == 1,
            "scales must be scalars",
        )
        limits = np.iinfo(x.dtype)
        every = x.builder.constant(np.arange(limits.min, limits.max + 1), x.dtype)
        real = function(dequantize(every, scale, zero))
        table = quantize(real, new_scale, new_zero, out_dtype=x.dtype.name)
        return core.gather(table, c.cast(x, _INT32) - limits.min, axis=0)


for _name in ("abs", "erf", "exp", "log", "sqrt", "tanh"):
    _tabulated(_name, getattr(core, _name))
_tabulated("rsqrt", c.rsqrt)
_tabulated("sigmoid", c.sigmoid)
_tabulated("hardswish", lambda x: x * c.clip(x + 3, 0, 6) / 6)
