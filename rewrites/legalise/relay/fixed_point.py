"""Multiplication of integers by a real factor, rounded exactly as TVM rounds it.

The factor is a 31-bit significand and a shift. They are worked out in `core` ops, which fold when
the factor is a constant and run with the model when it is not.
"""

from __future__ import annotations

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.shapes import Ints
from .. import compositions as c
from .table import legalises

_FRACTION_BITS, _DOUBLE_FRACTION_BITS, _DOUBLE_BIAS = 31, 52, 1022
_INT64 = np.dtype(np.int64)


def is_all(x: Value, number: float) -> bool:
    return x.known is not None and bool((x.known == number).all())


def _significand_and_shift(factor: Value) -> tuple[Value, Value]:
    """C's `frexp`, with the fraction rounded to 31 bits."""
    bits = core.bitcast(core.abs(factor), dtype=_INT64)
    leading, dropped = 1 << _DOUBLE_FRACTION_BITS, _DOUBLE_FRACTION_BITS + 1 - _FRACTION_BITS
    rounded = ((bits & (leading - 1)) + (leading + (1 << (dropped - 1)))) >> dropped
    carry = rounded >> _FRACTION_BITS
    significand = core.select(factor < 0, -(rounded >> carry), rounded >> carry)
    return significand, (bits >> _DOUBLE_FRACTION_BITS) - _DOUBLE_BIAS + carry


def _multiply(
    x: Value, significand: Value, left: Value, right: Value, axis: int, *, upward: bool = True
) -> Value:
    require(x.dtype.kind in "iu", f"the data must be integers, not {x.dtype}")
    significand, left, right = (c.cast(each, _INT64) for each in (significand, left, right))
    total = core.min(right + _FRACTION_BITS, 63)
    product = c.cast(x, _INT64) * c.along(significand << left, x, axis)
    if not upward:
        product = product - c.cast(product < 0, _INT64)
    product = product + c.along(core.shl(1, total - 1), x, axis)
    return c.cast(product >> c.along(total, x, axis), np.int32)


def scaled(x: Value, factor: Value, axis: int = -1, *, upward: bool = True) -> Value:
    """int32 `x` times a float64 factor. Halves go up, or else away from zero."""
    if is_all(factor, 1):
        return x
    significand, shift = _significand_and_shift(factor)
    return _multiply(x, significand, core.max(shift, 0), core.max(-shift, 0), axis, upward=upward)


@legalises("fixed_point_multiply")
def fixed_point_multiply(x: Value, *, multiplier: int, shift: int) -> Value:
    constants = (x.builder.constant(n, _INT64) for n in (multiplier, max(shift, 0), max(-shift, 0)))
    significand, left, right = constants
    return _multiply(x, significand, left, right, 0)


@legalises("fixed_point_multiply_per_axis")
def fixed_point_multiply_per_axis(
    x: Value,
    multiplier: Value,
    left: Value,
    right: Value,
    *,
    is_lshift_required: bool,
    is_rshift_required: bool,
    axes: Ints,
) -> Value:
    require(len(axes) == 1, f"only one axis is supported, not {list(axes)}")
    return _multiply(x, multiplier, left if is_lshift_required else left * 0, right, axes[0])
