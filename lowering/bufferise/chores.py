"""Functions that compute nothing: copies with gaps, and the guards around buffers."""

from __future__ import annotations

import numpy as np

from ...dialects.kernel.index import Expr, Index
from ..emitter import BYTE, Buffer, Emitter, Vec
from ..functions.primitives import fold_lanes
from ..plan import Plan
from ..target import Target
from .layout import Layout

GUARD_BYTES = 256
_WORD = np.dtype(np.uint64)
_PATTERN = 0xFFF9_FFDA_FFFB_FEA5  # NaN as a float of any width, so that a stray read shows too.


def lower_copy(plan: Plan, source: Layout, target: Layout) -> None:
    plan.template = "copy"
    *rows, width = source.spec.shape
    lanes = plan.target.lanes(source.spec.dtype)
    with plan.stage(1) as e:

        def move(read: Index, write: Index, count: int) -> None:
            e.store(plan.arguments[1], write, e.load(plan.arguments[0], read, count))

        def nest(axis: int, read: Expr, write: Expr) -> None:
            if axis < len(rows):
                with e.loop(rows[axis]) as i:
                    nest(
                        axis + 1, read + i * source.strides[axis], write + i * target.strides[axis]
                    )
                return
            whole, tail = divmod(width, lanes)
            if whole:
                with e.loop(whole) as i:
                    move(read + i * lanes, write + i * lanes, lanes)
            if tail:
                move(read + whole * lanes, write + whole * lanes, tail)

        nest(0, Expr(), Expr())


def guard_function(target: Target, checks: bool) -> Emitter:
    """A function that fills one guard with a pattern, or fails the run unless it still holds it."""
    e, guard = Emitter(target, 1), Buffer(BYTE, GUARD_BYTES)
    pattern = e.constant(np.array([_PATTERN], _WORD).view(BYTE), BYTE, _WORD.itemsize)
    with e.loop(GUARD_BYTES // pattern.lanes) as i:
        if checks:
            intact = e.load(guard, i * pattern.lanes, pattern.lanes).compare("eq", pattern)
            e.check(fold_lanes(intact, Vec.__and__).scalar(), "a kernel wrote outside its buffer")
        else:
            e.store(guard, i * pattern.lanes, pattern)
    return e
