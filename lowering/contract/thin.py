"""A product of a few rows with a right side that is no weight, read where it lies.

To pack it would cost as much as to multiply. A cache of keys or of values is such a side.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...dialects.index import Expr, unravel
from ...dialects.symbols import Sym, ample, hint, same
from ...dialects.vectors.conversions import cast
from ...dialects.vectors.primitives import F32
from ...dialects.vectors.vec import Vec
from ..emitter import CACHE_LINE, Buffer, Emitter
from ..kernels.lanes import joined
from ..kernels.site import Site
from ..plan import Plan
from ..splits import Strip, ceil_div, for_vectors, strips
from .hidden import Mask, nonzero_span
from .operands import matrix_strides
from .tiles import are_few

_MOST_ROWS, _SUMS, _LINES_AHEAD, _PIECE = 3, 8, 16, 256


@dataclass(frozen=True)
class Thin:
    site: Site
    strides: tuple[int, int]
    runs: int
    """A size: 1 where the rows are few enough."""

    mask: Mask | None

    @staticmethod
    def of(site: Site, plan: Plan) -> Thin | None:
        a, b = site.operand(0), site.operand(1)
        rows, (depth, columns) = math.prod(a.shape[b.rank - 2 : -1]), b.shape[-2:]
        if site.is_weight(1) or b.dtype not in ("float16", "float32"):
            return None
        if not (found := matrix_strides(site, 1)):
            return None
        # Where the rows are as many as the keys, few of them are next to no work.
        if isinstance(rows, Sym) and (same(rows, depth) or same(rows, columns)):
            return None
        lengths = (n for n, stride in zip((depth, columns), found, strict=True) if stride == 1)
        is_long = max(map(ample, lengths), default=0) >= plan.target.lanes(F32)
        if not is_long or same(runs := are_few(plan, rows, _MOST_ROWS), 0):
            return None
        return Thin(site, found, runs, Mask.of(site, plan))

    @property
    def row_size(self) -> int:
        """How many elements of the right side one row meets."""
        return math.prod(self.site.operand(1).shape[-2:])

    def lower(self, plan: Plan) -> None:
        *shape, columns = self.site.anchor.spec.shape
        rows, pieces = math.prod(shape), ceil_div(columns, _PIECE)
        batches = math.prod(self.site.operand(1).shape[:-2])

        def piece(e: Emitter, number: Expr) -> None:
            row, part = unravel(number, (rows, pieces))
            length = e.minimum(_PIECE, columns - part * _PIECE)
            self.some_rows(e, [row], (part * _PIECE, length) if pieces != 1 else None)

        with plan.when(self.runs, batches * self.row_size):
            plan.for_each(rows * pieces, hint(plan.work) / 4, piece, "few_tasks")

    def some_rows(
        self,
        e: Emitter,
        rows: Sequence[Expr],
        part: tuple[Expr, Expr] | None = None,
        *,
        is_sparse: bool = False,
    ) -> None:
        """They meet one matrix. `part` is a first column and a count. Sparse rows end in zeros."""
        site, lanes = self.site, e.target.lanes(F32)
        depth, columns = site.operand(1).shape[-2:]
        places = [unravel(row, site.anchor.spec.shape[:-1]) for row in rows]
        left = e.scratch(F32, len(rows) * depth)
        starts = [Expr.of(r * depth) for r in range(len(rows))]

        def copy(i: Expr, n: int) -> None:
            for start, place in zip(starts, places, strict=True):
                e.store(left, start + i, cast(site.load(e, 0, [*place, i], n), F32))

        for_vectors(e, depth, lanes, copy)
        address = site.address(1, [*places[0][: site.operand(1).rank - 2], 0, 0], widened=True)
        assert address is not None
        right, corner = address[0], e.settled(address[1])
        sides = _Sides(e, left, starts, depth, right, self.strides)
        first, count = part or (Expr(), columns)
        by_dots = self.strides[1] != 1 or (self.strides[0] == 1 and ample(depth) > ample(columns))
        span = Expr(), Expr.of(depth)
        if is_sparse and not by_dots:
            span = nonzero_span(e, left, starts, depth)
        most = _SUMS if len(rows) == 1 else _SUMS // 2 if len(rows) < 4 else _SUMS // 4

        def some(i: Expr, n: int) -> None:
            column = e.narrowed(first + i, columns - n + 1)
            at, indices = corner + column * self.strides[1], [[*p, column] for p in places]

            def totals() -> list[Vec]:
                if not by_dots:
                    return sides.sums(at, n, span)
                parts = [
                    sides.dots(at + j * self.strides[1], min(most, n - j))
                    for j in range(0, n, most)
                ]
                return [joined(each) for each in zip(*parts, strict=True)]

            is_shown = self.mask.shows(e, indices, n) if self.mask and n > 1 else True
            values = e.branch(is_shown, totals, lambda: [e.constant(0, F32, n)] * len(rows))
            for index, value in zip(indices, values, strict=True):
                site.finish(e, index, cast(value, site.anchor.spec.dtype))

        for_vectors(e, count, _SUMS if by_dots else most * lanes, some)


@dataclass(frozen=True)
class _Sides:
    e: Emitter
    left: Buffer
    rows: Sequence[Expr]
    depth: int
    right: Buffer
    strides: tuple[int, int]

    def _fetch(self, at: Expr, lanes: int, stride: int) -> Vec:
        for offset in range(0, lanes, CACHE_LINE // self.right.dtype.itemsize):
            self.e.prefetch(self.right, at + offset + _LINES_AHEAD * stride)
        return cast(self.e.load(self.right, at, lanes), F32)

    def sums(self, at: Expr, lanes: int, span: tuple[Expr, Expr]) -> list[Vec]:
        """The columns lie side by side."""
        e, (first, count), stride = self.e, span, self.strides[0]

        def step(i: Expr, totals: list[Vec]) -> list[Vec]:
            line = self._fetch(at + (first + i) * stride, lanes, stride)
            factors = (e.load_splat(self.left, row + first + i, lanes) for row in self.rows)
            return [x.fma(line, total) for x, total in zip(factors, totals, strict=True)]

        return e.fold(count, [e.constant(0, F32, lanes)] * len(self.rows), step)

    def dots(self, at: Expr, count: int) -> list[Vec]:
        """Each column lies in one piece."""
        e, lanes, stride = self.e, self.e.target.lanes(F32), self.strides[1]

        def step(strip: Strip, i: Expr, totals: list[Vec]) -> list[Vec]:
            start, width = strip.at(e, i)
            for offset in range(0, width, lanes):
                n, here = min(lanes, width - offset), start + offset
                xs = [e.load(self.left, row + here, n) for row in self.rows]
                sums, totals = iter(totals), []
                for place in (at + j * stride + here for j in range(count)):
                    line = (
                        cast(e.load(self.right, place, n), F32)
                        if offset
                        else self._fetch(place, n, stride)
                    )
                    totals += [_padded(x, lanes).fma(_padded(line, lanes), next(sums)) for x in xs]
            return totals

        totals = [e.constant(0, F32, lanes)] * (count * len(self.rows))
        for strip in strips(e.target, 0, self.depth, max(lanes, CACHE_LINE // 4)):
            totals = e.fold(strip.steps, totals, partial(step, strip))
        return [_across_each(totals[r :: len(self.rows)]) for r in range(len(self.rows))]


def _padded(x: Vec, lanes: int) -> Vec:
    return x.shuffle([min(i, x.lanes) for i in range(lanes)], x.like(0))


def _across_each(vectors: list[Vec]) -> Vec:
    """A lane for each vector, which holds its sum. They have a power of two lanes."""
    whole, count = joined(vectors), len(vectors)
    while whole.lanes > count:
        run = whole.lanes // count // 2
        firsts = [i for i in range(whole.lanes) if i // run % 2 == 0]
        whole = whole.shuffle(firsts) + whole.shuffle([i + run for i in firsts])
    return whole
