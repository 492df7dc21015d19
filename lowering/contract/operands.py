"""An anchor's operands as strided memory: in place where they can be, else copied once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...dialects.index import Expr, Index, Role, Var, strided, unravel
from ...dialects.shapes import (
    DType,
    Ints,
    Shape,
    inverse_permutation,
    row_major_strides,
)
from ...dialects.symbols import floored, hint, is_static
from ..emitter import Buffer, Emitter
from ..kernels.site import Site
from ..plan import Plan
from ..splits import for_vectors

_MOST_UNROLLED, _MOST_REPEATS = 16, 256


@dataclass(frozen=True)
class Strided:
    buffer: Buffer
    offset: int
    strides: Ints

    def at(self, index: Sequence[Index]) -> Expr:
        return strided(index, self.strides) + self.offset


def in_place(site: Site, operand: int) -> Strided | None:
    """The operand where it lies, if each of its axes has one stride there."""
    shape = site.operand(operand).shape
    axes = [Var(Role.PROBE, axis, n - 1) for axis, n in enumerate(shape)]
    if (address := site.address(operand, [Expr.of(axis) for axis in axes])) is None:
        return None
    buffer, offset = address
    strides = tuple(stride for axis in axes if (stride := offset.stride(axis)) is not None)
    return Strided(buffer, offset.constant, strides) if len(strides) == len(axes) else None


def matrix_strides(site: Site, operand: int) -> tuple[int, int] | None:
    """Those of the last two axes, if they have one each, however the others lie."""
    axes = [Var(Role.PROBE, axis, n - 1) for axis, n in enumerate(site.operand(operand).shape)]
    if (address := site.address(operand, [Expr.of(axis) for axis in axes], widened=True)) is None:
        return None
    down, across = (address[1].stride(axis) for axis in axes[-2:])
    return None if down is None or across is None else (down, across)


def repeats(site: Site, operand: int) -> int:
    """How many neighbouring matrices of the operand are one in memory, as grouped heads are."""
    shape = site.operand(operand).shape
    if len(shape) < 3 or not is_static(shape[-3:-2]):
        return 1
    index = [Expr.of(Var(Role.PROBE, axis, n - 1)) for axis, n in enumerate(shape)]
    for count in (n for n in range(min(shape[-3], _MOST_REPEATS), 1, -1) if shape[-3] % n == 0):
        group, member = Var(Role.PROBE, -3, shape[-3] // count - 1), Var(Role.PROBE, -4, count - 1)
        index[-3] = Expr.of(group) * count + Expr.of(member)
        address = site.address(operand, index, widened=True)
        if address and member not in address[1].variables:
            return count
    return 1


def reads_whole(site: Site, buffer: Buffer) -> bool:
    """Whether the first operand is just what `buffer` holds, in row-major order."""
    spec, found = site.operand(0), in_place(site, 0)
    if found is None or found.buffer is not buffer or found.offset != 0 or spec.size != buffer.size:
        return False
    steps = zip(spec.shape, found.strides, row_major_strides(spec.shape), strict=True)
    return all(n == 1 or a == b for n, a, b in steps)


def copied(
    plan: Plan, site: Site, operand: int, dtype: DType, low: Ints, high: Ints, inner: int = -1
) -> Strided:
    """Add a stage that copies the operand as `dtype`, with zeros around it.

    Axis `inner` gets stride 1. Index 0 of the result is the first of the zeros.
    """
    shape = site.operand(operand).shape
    inner %= len(shape)
    padded: Shape = tuple(map(sum, zip(low, shape, high, strict=True)))
    outer = [axis for axis in range(len(shape)) if axis != inner]
    order = (*outer, inner)
    laid_out = row_major_strides(tuple(padded[axis] for axis in order))
    strides = tuple(laid_out[place] for place in inverse_permutation(order))
    copy = Strided(plan.workspace(dtype, math.prod(padded)), 0, strides)
    lanes = 4 * plan.target.lanes(max(dtype, site.operand(operand).dtype, key=_width))
    line_shape = tuple(padded[axis] for axis in outer)
    # A vector that may straddle the seam of a fused concat or pad is computed lane by lane.
    seams = site.has_seams(operand)
    lanes = lanes // 4 if seams else lanes
    unrolled = seams and is_static([shape[inner]]) and shape[inner] <= _MOST_UNROLLED * lanes

    def zeros(e: Emitter, start: Expr, count: int) -> None:
        def store(i: Expr, n: int) -> None:
            e.store(copy.buffer, start + i, e.constant(0, dtype, n))

        for_vectors(e, count, lanes, store)

    # To find each line by a symbolic size would take a division.
    run = line_shape[-1] if len(line_shape) > 2 and not is_static(line_shape[1:]) else 1

    def lines(e: Emitter, number: Expr) -> None:
        with e.loop(run) as i:
            line(e, number * run + i)

    def line(e: Emitter, number: Expr) -> None:
        start = number * padded[inner]
        place = [i - low[axis] for i, axis in zip(unravel(number, line_shape), outer, strict=True)]
        is_data = True
        for i, axis in zip(place, outer, strict=True):
            is_data = e.both(is_data, e.inside(i, 0, shape[axis]))

        def data() -> None:
            index = [e.narrowed(i, shape[axis]) for i, axis in zip(place, outer, strict=True)]

            def move(i: Expr, n: int) -> None:
                value = site.load(e, operand, [*index[:inner], i, *index[inner:]], n, inner)
                e.store(copy.buffer, start + low[inner] + i, value.convert(dtype))

            zeros(e, start, low[inner])
            if unrolled:
                for i in range(0, shape[inner], lanes):
                    move(Expr.of(i), min(lanes, shape[inner] - i))
            else:
                for_vectors(e, shape[inner], lanes, move)
            zeros(e, start + low[inner] + shape[inner], high[inner])

        e.branch(is_data, data, lambda: zeros(e, start, padded[inner]))

    count = floored(math.prod(line_shape), run)
    plan.for_each(count, hint(copy.buffer.size) / 2, lines, f"copy{operand}_tasks")
    return copy


def _width(dtype: DType) -> int:
    return dtype.itemsize


def with_unit_stride(plan: Plan, site: Site, operand: int) -> Strided:
    """The operand with its last axis contiguous."""
    spec, found = site.operand(operand), in_place(site, operand)
    if found is not None and (found.strides[-1] == 1 or spec.shape[-1] == 1):
        return found
    return copied(plan, site, operand, spec.dtype, (0,) * spec.rank, (0,) * spec.rank)
