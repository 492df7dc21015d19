"""Ops whose sizes and bounds are operands, which may be known, or be computed from data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias
from typing import cast as cast_type

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Builder, Value
from ....dialects.core.op import require
from ....dialects.shapes import Ints, Scalar
from ....dialects.symbols import LARGEST, at_most, depends_on_data, is_static, same, smallest
from ....dialects.symbols.proofs import limits
from ..data_sizes import DataSizes, seems_empty
from ..driver import Legaliser
from ..operands import knowable, known_ints, range_length
from .functions import clip, floor_divide
from .indexing import pad
from .shaping import arange, cast, flip, normalise_axis, reshape, slice_axis, window

Integer: TypeAlias = int | Value
"""A number or a symbolic size, or else one integer that only the run knows."""

Integers: TypeAlias = Value | Sequence[Integer]

_LONGEST = 64


def data_of(b: Builder) -> DataSizes:
    return cast_type(Legaliser, b).data


def integers(values: Integers, what: str) -> list[Integer]:
    """The items of a tensor or a list, each as a size if it is known."""
    if isinstance(values, Sequence):
        each = (integers(n, what) if isinstance(n, Value) else [n] for n in values)
        return [n for items in each for n in items]
    if knowable(values):
        return list(known_ints(values, what))
    count = int(values.size)
    require(count <= _LONGEST, f"{what} cannot have {count} elements")
    wide, data = cast(values, np.int64), data_of(values.builder)
    parts = (slice_axis(reshape(wide, (count,)), 0, i, i + 1) for i in range(count))
    items = (reshape(part, ()) for part in (parts if count != 1 else [wide]))
    return [x if (n := data.known(data.formula(x))) is None else n for x in items]


def size_from(number: Integer, what: str, most: int = LARGEST) -> int:
    """One integer as a size. If it is from data, the run fails where it is negative."""
    [n] = _planned([number], what)
    return data_of(n.builder).size(n, what, most) if isinstance(n, Value) else n


def sizes_from(values: Integers, what: str) -> Ints:
    """`size_from`, for each item."""
    return tuple(size_from(n, what) for n in _planned(values, what))


def _planned(values: Integers, what: str) -> list[Integer]:
    """`integers`, but a size that seems empty stays a value, and so gets a symbol of its own."""
    items = integers(values, what)
    given = values if isinstance(values, Sequence) else [values]
    if (b := next((x.builder for x in given if isinstance(x, Value)), None)) is None:
        return items
    return [n if isinstance(n, Value) or not seems_empty(n) else as_tensor(b, n) for n in items]


def as_tensor(b: Builder, number: Integer) -> Value:
    return number if isinstance(number, Value) else b.constant(number, np.int64)


def reshape_to(x: Value, shape: Integers, *, zero_copies: bool = False) -> Value:
    """`reshape`. With `zero_copies`, a size of 0 stands for that of the same axis of `x`."""
    b, sizes = x.builder, integers(shape, "the shape")
    for axis, n in enumerate(sizes if zero_copies else ()):
        if isinstance(n, Value) and axis < x.rank:
            sizes[axis] = core.select(core.eq(n, 0), as_tensor(b, x.shape[axis]), n)
        # A size from data is 0 only where there is nothing to arrange.
        elif not isinstance(n, Value) and not depends_on_data(n) and n == 0:
            require(axis < x.rank, f"{x.spec} cannot be reshaped to {sizes}")
            sizes[axis] = x.shape[axis]
    if not any(same(n, -1) for n in sizes if not isinstance(n, Value)):
        factors = [core.abs(n) if isinstance(n, Value) else n for n in sizes]
        if isinstance(others := math.prod(factors), Value):  # type: ignore
            left = as_tensor(b, x.size) / core.max(others, 1)
            sizes = [
                core.select(core.eq(n, -1), left, n) if isinstance(n, Value) else n for n in sizes
            ]
    return reshape(x, [size_from(n, "a size of the shape") for n in sizes])


def slice_between(x: Value, axis: int, start: Integer, stop: Integer, step: Integer = 1) -> Value:
    """Python's slice. A window that only moves keeps a fixed size, if it is sure to stay inside."""
    b, axis = x.builder, normalise_axis(axis, x.rank)
    start, stop, step = integers([start, stop, step], "a bound of the slice")
    bounds, length = (start, stop, step), x.shape[axis]
    if not any(
        isinstance(n, Value) or depends_on_data(n) and not at_most(0, n) for n in bounds
    ) and not depends_on_data(step):
        return slice_axis(x, axis, start, stop, step)  # type: ignore
    data, first, last = data_of(b), as_tensor(b, start), as_tensor(b, stop)
    begin, end = data.formula(first), data.formula(last)
    is_plain = not isinstance(step, Value) and same(step, 1)
    width = end - begin if is_plain and is_static([end - begin]) and end - begin >= 0 else None
    if width is not None and at_most(0, begin) and at_most(end, length):
        return window(x, axis, data.size(first, "the slice's start", hint=0), width)
    stride = as_tensor(b, step)
    forwards, whole = stride > 0, as_tensor(b, length)
    lowest = core.select(forwards, as_tensor(b, 0), -1)

    def placed(bound: Value) -> Value:
        return core.min(
            core.max(core.select(bound < 0, bound + whole, bound), lowest), whole + lowest
        )

    first, last = placed(first), placed(last)
    if isinstance(step, Value):
        stride = clip(stride, -LARGEST, LARGEST)
        step_size = data.size(core.abs(stride), "the size of the slice's step")
    else:
        step_size = step
    require(step_size != 0, "a slice's step cannot be 0")
    count = core.max(-floor_divide(first - last, stride), 0)
    most = length if width is None else smallest(width, limits(length)[1])
    size = data.size(count, "the slice's length", most, width or None)
    if not is_plain and (isinstance(step, Value) or not same(step, -1)):
        return core.gather(x, first + stride * arange(b, size), axis=axis)
    lower = first if is_plain else last + 1
    part = window(x, axis, data.size(lower, "the slice's start", length, 0), size)
    return part if is_plain else flip(part, axis)


def pad_by(
    x: Value, low: Integers, high: Integers, *, mode: str = "constant", value: Value | Scalar = 0
) -> Value:
    """`pad`, with widths that may be computed."""
    sides = [integers(side, "the pads") for side in (low, high)]
    for axis, widths in enumerate(zip(*sides, strict=True)):
        if any(isinstance(n, Value) or not at_most(0, n) and depends_on_data(n) for n in widths):
            before, after = (as_tensor(x.builder, n) for n in widths)
            end = core.max(core.min(after, 0) + x.shape[axis], 0)
            total = before + after + x.shape[axis]
            x = slice_between(x, axis, core.max(-before, 0), end)
            # A cut of more than there is goes on into the other side's padding.
            added = total - x.shape[axis]
            if after.known is not None and after.known <= 0:
                first, last = added, 0
            elif before.known is not None and before.known <= 0:
                first, last = 0, added
            else:
                first = core.min(core.max(before, 0), added)
                last = added - first
            for side, n in zip(sides, (first, last), strict=True):
                side[axis] = size_from(n, "a width of the padding")
    return pad(x, sides[0], sides[1], mode=mode, value=value)  # type: ignore


def range_size(start: Value, stop: Value, step: Value) -> int:
    """How many numbers there are from `start` up to `stop`."""
    bounds = [reshape(each, ()) for each in (start, stop, step)]
    data, is_float = data_of(start.builder), any(each.dtype.kind == "f" for each in bounds)
    if all(map(knowable, bounds)):
        return range_length(start, stop, step)
    first, last, stride = (cast(each, np.float64 if is_float else np.int64) for each in bounds)
    if is_float:
        count = core.ceil((last - first) / stride)
        # A range without an end is then too large, and one of NaN negative.
        count = cast(
            core.select(core.ne(count, count), -1, clip(count, 0, 2.0 * LARGEST)), np.int64
        )
    elif stride.known is not None and stride.known == 1:
        count = last - first
        if (size := data.known(data.formula(count))) is not None and at_most(0, size):
            return size
        count = core.max(count, 0)
    else:
        count = core.max(-floor_divide(first - last, stride), 0)
        count = core.select(core.eq(stride, 0), 2 * LARGEST, count)
    return data.size(count, "the length of the range")
