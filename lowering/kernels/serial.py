"""Templates for the anchors whose steps must come in order: scan, argsort and scatter.

Each runs in order along one axis, and in parallel along the others.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...dialects.core.ops import ArgsortOp, ScanOp
from ...dialects.core.reductions import accumulator, identity
from ...dialects.kernel.index import Expr, Index, unravel
from ...dialects.kernel.ops import YieldOp
from ...dialects.shapes import Shape, row_major_strides, spec_of
from ..arithmetic import as_index, cast, combine
from ..emitter import Buffer, Emitter, Vec
from ..functions.primitives import F16, F32, F64, I64, at_most, bits, is_nan
from ..plan import Plan, Site

_STEPS_IN_A_TASK = 8192
_MOST_TASKS = 64

Body = Callable[[Emitter, list[Index], int], object]


def lower(plan: Plan, site: Site) -> None:
    plan.template = site.anchor.name.partition(".")[2]
    if isinstance(site.anchor, ScanOp):
        _scan(plan, site, **site.anchor.attrs)
    elif isinstance(site.anchor, ArgsortOp):
        _argsort(plan, site, **site.anchor.attrs)
    else:
        _scatter(plan, site, **site.anchor.attrs)


def _sweep(plan: Plan, shape: Shape, lanes: int, steps: int, body: Body) -> None:
    """A stage that calls `body`, which takes about `steps`, for each vector along the last axis."""
    whole, tail = divmod(shape[-1], lanes)
    grid = (*shape[:-1], whole + bool(tail))
    count = math.prod(grid)
    share = min(count, max(-(-_STEPS_IN_A_TASK // steps), -(-count // _MOST_TASKS)))
    with plan.stage(-(-count // share)) as e:
        first = e.task * share
        with e.loop(e.minimum(share, count - first)) as i:
            *rows, column = unravel(e.bind(e.index(first + i), 0, count - 1), grid)

            def run(start: Index, width: int) -> None:
                body(e, [*rows, start], width)

            def full() -> None:
                run(e.bind(e.index(column), 0, whole - 1) * lanes, lanes)

            e.branch(
                e.inside(column, 0, whole), full, lambda: run(whole * lanes, tail) if tail else None
            )


def _with(index: Sequence[Index], axis: int, value: Index) -> list[Index]:
    return [*index[:axis], value, *index[axis + 1 :]]


def _without(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], 1, *shape[axis + 1 :])


def _scan(plan: Plan, site: Site, kind: str, axis: int) -> None:
    shape, dtype = site.anchor.spec.shape, site.anchor.spec.dtype
    wide, length = accumulator(dtype), shape[axis]
    start = -0.0 if (kind, dtype.kind) == ("add", "f") else identity(kind, dtype)
    lanes = plan.target.lanes(wide)

    def across_columns(e: Emitter, index: list[Index], width: int) -> None:
        def step(i: Expr, totals: list[Vec]) -> list[Vec]:
            here = _with(index, axis, i)
            total = combine(kind, totals[0], cast(site.load(e, 0, here, width), wide))
            site.finish(e, here, cast(total, dtype))
            return [total]

        e.fold(length, [e.constant(start, wide, width)], step)

    # Within a vector the sums are regrouped, which only a wider accumulator can hide.
    ordered = dtype.kind == "f" and kind in ("add", "mul")
    regroups = not ordered or (kind == "add" and dtype != F64 and not plan.options.strict_floats)
    run = min(lanes, length) if regroups else 1

    def along_row(e: Emitter, index: list[Index], _: int) -> None:
        def step(first: Index, width: int, carried: Vec) -> list[Vec]:
            here = _with(index, axis, first)
            totals = _prefixes(kind, cast(site.load(e, 0, here, width), wide), start)
            totals = combine(kind, carried.shuffle([0] * width), totals)
            site.finish(e, here, cast(totals, dtype))
            return [totals.part(width - 1, 1)]

        whole, tail = divmod(length, run)
        (carried,) = e.fold(
            whole, [e.constant(start, wide, 1)], lambda i, c: step(i * run, run, *c)
        )
        if tail:
            step(whole * run, tail, carried)

    body = along_row if axis == len(shape) - 1 else across_columns
    _sweep(plan, _without(shape, axis), lanes, length, body)


def _prefixes(kind: str, x: Vec, start: float) -> Vec:
    distance = 1
    while distance < x.lanes:
        picks = [lane - distance if lane >= distance else x.lanes for lane in range(x.lanes)]
        x, distance = combine(kind, x.shuffle(picks, x.like(start)), x), 2 * distance
    return x


def _argsort(plan: Plan, site: Site, axis: int, descending: bool) -> None:
    shape = site.anchor.spec.shape
    length = shape[axis]
    passes = (length - 1).bit_length()

    def sort_row(e: Emitter, index: list[Index], _: int) -> None:
        keys, places = e.scratch(I64, 2 * length), e.scratch(I64, 2 * length)

        def fill(i: Expr, place: list[Vec]) -> list[Vec]:
            key = _sort_key(site.load(e, 0, _with(index, axis, i), 1))
            e.store(keys, i, key ^ -1 if descending else key)
            e.store(places, i, place[0])
            return [place[0] + 1]

        e.fold(length, [e.constant(0, I64, 1)], fill)
        e.fold(passes, [e.constant(1, I64, 1)], lambda i, run: [_merge(keys, places, i, *run)])
        with e.loop(length) as i:
            site.finish(e, _with(index, axis, i), e.load(places, passes % 2 * length + i, 1))

    _sweep(plan, _without(shape, axis), 1, 4 * length * (passes + 1), sort_row)


def _sort_key(x: Vec) -> Vec:
    """An int64 in the order of `x`, with the two zeros equal and every NaN last."""
    if x.dtype.kind != "f":
        return x.convert(I64) ^ -(2**63) if x.dtype == np.uint64 else x.convert(I64)
    x = cast(x, F32) if x.dtype == F16 else x
    raw = bits(x + 0.0)
    largest = int(np.iinfo(raw.dtype).max)
    ordered = (raw ^ largest).where(raw.compare("lt", 0), raw)
    return raw.like(largest).where(is_nan(x), ordered).convert(I64)


def _merge(keys: Buffer, places: Buffer, number: Expr, run: Vec) -> Vec:
    """Merge pairs of sorted runs from one half of the buffers into the other, with no branch."""
    e, length = run.e, keys.size // 2
    source = number % 2 * length

    def step(k: Expr, state: list[Vec]) -> list[Vec]:
        left, middle, right, end = state
        done = left.compare("eq", middle) & right.compare("eq", end)
        split = at_most(end + run, length)
        fresh = end, split, split, at_most(split + run, length)
        left, middle, right, end = (a.where(done, b) for a, b in zip(fresh, state, strict=True))
        heads = [source + as_index(head, length) for head in (left, right)]
        in_order = e.load(keys, heads[0], 1).compare("le", e.load(keys, heads[1], 1))
        from_left = left.compare("lt", middle) & (right.compare("eq", end) | in_order)
        for buffer in (keys, places):
            a, b = (e.load(buffer, head, 1) for head in heads)
            e.store(buffer, length - source + k, a.where(from_left, b))
        return [(left + 1).where(from_left, left), middle, right.where(from_left, right + 1), end]

    e.fold(length, [run.like(0)] * 4, step)
    return run + run


def _scatter(plan: Plan, site: Site, kind: str) -> None:
    spec, count = site.anchor.spec, spec_of(site.anchor.operands[1].type).size
    lanes, last = plan.target.lanes(spec.dtype), site.anchor.next_op
    is_alone = isinstance(last, YieldOp) and tuple(last.operands) == (site.anchor.result,)
    if is_alone:
        table, strides = plan.arguments[-1], plan.arguments[-1].strides
    else:
        table, strides = plan.workspace(spec.dtype, spec.size), row_major_strides(spec.shape)

    def offset(index: Sequence[Index]) -> Expr:
        return Expr.of(sum(i * stride for i, stride in zip(index, strides, strict=True)))

    def copy(e: Emitter, index: list[Index], width: int) -> None:
        e.store(table, offset(index), site.load(e, 0, index, width))

    def update(e: Emitter, index: list[Index], width: int) -> None:
        with e.loop(count) as i:
            at = offset(_with(index, 0, as_index(site.load(e, 1, [i], 1), spec.shape[0])))
            value = site.load(e, 2, _with(index, 0, i), width)
            e.store(
                table,
                at,
                value if kind == "set" else combine(kind, e.load(table, at, width), value),
            )

    def finish(e: Emitter, index: list[Index], width: int) -> None:
        site.finish(e, index, e.load(table, offset(index), width))

    _sweep(plan, spec.shape, lanes, 1, copy)
    _sweep(plan, _without(spec.shape, 0), lanes, count, update)
    if not is_alone:
        _sweep(plan, spec.shape, lanes, 1, finish)
