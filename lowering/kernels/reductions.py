"""The reduce template: sweep each row once for each reduction that waits for another.

If the reduced axis is the contiguous one, a vector runs along one row. Otherwise each lane has a
row of its own. A few long rows are reduced in pieces, whose number depends only on the shape, so
the result is the same with any number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...dialects.core.op import Kind
from ...dialects.core.reductions import identity
from ...dialects.index import Expr, Role, Var, ravel, unravel
from ...dialects.kernel.body import Node
from ...dialects.kernel.layout import Use
from ...dialects.routes import Indices
from ...dialects.shapes import DType
from ...dialects.symbols import ample, at_most, hint, is_static
from ...dialects.vectors import arithmetic
from ...dialects.vectors.conversions import cast
from ...dialects.vectors.vec import Vec
from ..emitter import CACHE_LINE, Buffer, Emitter
from ..plan import Plan
from ..splits import Strip
from ..template import template
from .kernel import Kernel
from .lanes import lane_of, read, write
from .maps import point_at
from .nest import Loops, Nest, Place, size_of
from .point import Point
from .site import Site
from .sweeps import RowSweep, divisions_by_sums, plan_sweeps, varies_along_row

_LONGEST_SINGLE_SUM = 256
"""A lane that adds more terms than this adds them in float64."""

_SHORT_ROW = 4
_FEW_ROWS = 8
_LEAST_PIECE = 1 << 14
_MOST_PIECES = 1024
_SLOT = Var(Role.SLOT, 0, 1 << 10)


@template(Kind.REDUCTION)
def reduce(site: Site, plan: Plan) -> None:
    rows = Rows(site.kernel)
    rows.choose_pieces()
    direction = "along" if rows.along else "across"
    plan.cycles = rows.layout.space.elements * site.kernel.instructions / 16
    plan.summary = f"reduce {direction} rows{', in pieces' * (rows.pieces > 1)}"
    if rows.pieces > 1:
        rows.lower_in_pieces()
    else:
        rows.lower_whole()


class Rows:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.plan, self.layout = kernel, kernel.plan, kernel.layout
        self.nest = nest = Nest(kernel)
        varying = [use for use in kernel.stores if varies_along_row(self.layout, use)]
        self.row_stores = [use for use in kernel.stores if use not in varying]
        parallel = [axis for axis in nest.axes if axis not in nest.reduced]
        short = ample(self.layout.space.row_size) <= _SHORT_ROW and not varying
        axes = parallel if parallel and short else nest.axes
        self.vector = nest.most_contiguous(axes, nest.accesses) if axes else None
        self.along = self.vector in nest.reduced
        self.width = min(kernel.choose_width(), ample(size_of(self.vector))) if self.vector else 1
        self.parallel = sorted(parallel, key=lambda axis: axis == self.vector)
        reduced = (axis for axis in nest.axes if axis in nest.reduced)
        self.reduced = sorted(reduced, key=lambda axis: axis == self.vector)
        self.slots = self.layout.space.row_size * (1 if self.along else self.width)
        keeps = self.plan.uses("row-cache")
        if max(self.layout.depths.values()) > 1 or varying:
            keeps = self.plan.switch("keeps", keeps)
        room = self.plan.target.l2_bytes // 4 if keeps else 0
        self.sweeps = plan_sweeps(self.layout, varying, room // hint(self.slots))
        self.terms = self.layout.space.row_size // (self.width if self.along else 1)
        self.pieces, self.prefetches = 1, False
        self.scratch: dict[tuple[Node, Indices], tuple[Buffer, Expr]] = {}

    def _width_of(self, axis: Var) -> int:
        return self.width if axis == self.vector else 1

    def choose_pieces(self) -> None:
        if len(self.sweeps) != 1 or not self.reduced:
            return
        rows = math.prod(hint(size_of(axis)) for axis in self.parallel if axis != self.vector)
        steps = hint(size_of(self.reduced[0])) // self._width_of(self.reduced[0])
        terms, most = hint(self.terms), max(1, min(steps, _MOST_PIECES))
        wanted = max(_FEW_ROWS, -(-terms // _LONGEST_SINGLE_SUM))
        default = max(1, min(wanted, most, terms // 16, self.layout.space.elements // _LEAST_PIECE))
        default = default if rows < _FEW_ROWS and self.plan.uses("split-rows") else 1
        trying = None if rows < _FEW_ROWS else ()
        self.pieces = self.plan.choose("pieces", default, range(1, most + 1), trying=trying)

    def _loops(self, tasks: int) -> Loops:
        if self.along:
            self.parallel = self.nest.interleave(self.parallel)
        return Loops(self.nest, {axis: self._width_of(axis) for axis in self.parallel}, tasks)

    def lower_whole(self) -> None:
        plan, space = self.plan, self.layout.space
        if self.along and self.parallel and len(self.sweeps) > 1:
            target = plan.target
            streams = space.elements * 4 > target.l2_bytes
            streams = streams and hint(space.row_size) * 16 <= target.l1_bytes
            self.prefetches = plan.switch("prefetch", streams and plan.uses("prefetch"))
        loops = self._loops(self.nest.wanted_tasks())

        @plan.stage(loops.tasks)
        def _(e: Emitter) -> None:
            self._allocate(e)
            loops.run(e, lambda place: self._row_at(e, place))

    def takes_rows_of(self, buffers: Sequence[Buffer], length: int) -> bool:
        """Whether `one_row` touches just that row of each of these, and the rows are so long."""
        if not self.along or [size_of(axis) for axis in self.reduced] != [length]:
            return False
        own = _position([*self._outermost_first(), *self.reduced])
        loads = (use for use in self.layout.uses if use.node.op is None)
        uses = [u for u in (*loads, *self.kernel.stores) if self.kernel.buffers[u.node] in buffers]
        offsets = (self.kernel.offset(u.node, u.indices).substitute(self.nest.values) for u in uses)
        whole = all(buffer.size == self.layout.space.size for buffer in buffers)
        return whole and all(offset == own for offset in offsets)

    def one_row(self, e: Emitter, number: Expr) -> None:
        """Of a kernel that runs among others, whose rows are already in the cache."""
        axes = self._outermost_first()
        self._allocate(e)
        index = unravel(number, tuple(map(size_of, axes)))
        self._row_at(e, {axis: (i, 1) for axis, i in zip(axes, index, strict=True)})

    def _outermost_first(self) -> list[Var]:
        row = ravel(self.layout.space.point, self.layout.space.shape).substitute(self.nest.values)
        return sorted(self.parallel, key=lambda axis: -ample(_stride(row, axis)))

    def _allocate(self, e: Emitter) -> None:
        slot = _position(self.reduced)
        slot = slot if self.along else slot * self.width + Expr.of(_SLOT)
        for node, index, _ in (use for sweep in self.sweeps for use in sweep.keeps):
            self.scratch[node, index] = e.scratch(node.spec.dtype, self.slots), slot

    def _row_at(self, e: Emitter, place: Place) -> None:
        row = point_at(self.nest, e, place)
        for sweep in self.sweeps:
            row = replace(row, given={**row.given, **self._inverses(row, sweep)})
            row = _finished(row, sweep, self._sweep(row, place, sweep, Expr()))
            kept = {(n, index): self.scratch[n, index] for n, index, _ in sweep.keeps}
            row = replace(row, kept={**row.kept, **kept})
        row.store(self.row_stores)

    def lower_in_pieces(self) -> None:
        [sweep], loops = self.sweeps, self._loops(1)
        position, rows = _position(self.parallel), math.prod(map(size_of, self.parallel))
        dtypes = [self._accumulator(node, self.terms // self.pieces) for node in sweep.reductions]
        partials = [self.plan.workspace(dtype, self.pieces * rows) for dtype in dtypes]

        def reduce_piece(e: Emitter, place: Place) -> None:
            row = point_at(self.nest, e, place)
            for buffer, total in zip(partials, self._sweep(row, place, sweep, e.task), strict=True):
                write(e, buffer, row.at(position) + e.task * rows, total)

        def join_pieces(e: Emitter, place: Place) -> None:
            row = point_at(self.nest, e, place)

            def step(piece: Expr, totals: list[Vec]) -> list[Vec]:
                offset = row.at(position) + piece * rows
                return _combined(sweep, totals, [read(e, b, offset, row.lanes) for b in partials])

            starts = self._starts(e, sweep, self.terms, row.lanes)
            _finished(row, sweep, e.fold(self.pieces, starts, step)).store(self.row_stores)

        self.plan.stage(self.pieces)(lambda e: loops.run(e, partial(reduce_piece, e)))
        self.plan.stage(1)(lambda e: loops.run(e, partial(join_pieces, e)))

    def _sweep(self, row: Point, place: Place, sweep: RowSweep, piece: Expr) -> list[Vec]:
        """Returns a total for each reduction, with a lane for each row."""
        e, lanes = row.e, self.width if self.along else row.lanes
        for node, index, _ in self.nest.independent(sweep.uses, self.reduced):
            replace(row, lanes=lanes).value(node, index)
        ahead = self._wanted_soon(sweep)

        def visit(inner: Place, totals: list[Vec]) -> list[Vec]:
            point = point_at(self.nest, e, {**place, **inner})
            values = {**point.values, _SLOT: Expr.of(lane_of(point.lanes))}
            point = replace(point, values=values, given=row.given, kept=row.kept)
            for buffer, offset in ahead:
                start = point.part(0, 1).at(offset)
                for lane in range(0, point.lanes, CACHE_LINE // buffer.dtype.itemsize):
                    e.prefetch(buffer, start + lane, locality=2)
            terms = [point.value(*self.layout.reduced(node)[:2]) for node in sweep.reductions]
            for node, index, _ in sweep.keeps:
                buffer, slot = self.scratch[node, index]
                write(e, buffer, point.at(slot), point.value(node, index))
            point.store(sweep.stores)
            return _combined(sweep, totals, terms)

        starts = self._starts(e, sweep, self.terms // self.pieces, lanes)
        totals = self._fold(e, sweep, {}, piece, starts, visit)
        if not self.along:
            return totals
        pairs = zip(sweep.reductions, totals, strict=True)
        return [arithmetic.across(node.attrs["kind"], total) for node, total in pairs]

    def _fold(
        self,
        e: Emitter,
        sweep: RowSweep,
        inner: Place,
        piece: Expr,
        totals: list[Vec],
        visit: Callable[[Place, list[Vec]], list[Vec]],
    ) -> list[Vec]:
        if len(inner) == len(self.reduced):
            return visit(inner, totals)
        axis = self.reduced[len(inner)]
        for strip in self.nest.strips(axis, self._width_of(axis)):
            first, count = strip.share(e, *((Expr(), 1) if inner else (piece, self.pieces)))

            def step(
                i: Expr, so_far: list[Vec], strip: Strip = strip, first: Expr = first
            ) -> list[Vec]:
                place = {**inner, axis: strip.at(e, first + i)}
                return self._fold(e, sweep, place, piece, so_far, visit)

            is_open = axis == self.reduced[-1] and not is_static([strip.steps])
            if is_open and strip.width == self._width_of(axis):
                totals = self._fold_in_blocks(e, sweep, count, totals, step)
            else:
                totals = e.fold(count, totals, step)
        return totals

    def _fold_in_blocks(
        self,
        e: Emitter,
        sweep: RowSweep,
        count: Expr,
        totals: list[Vec],
        step: Callable[[Expr, list[Vec]], list[Vec]],
    ) -> list[Vec]:
        """A row that may be short pays for wide sums only once in each block."""
        length = _LONGEST_SINGLE_SUM
        if [self._accumulator(n, length) for n in sweep.reductions] == [t.dtype for t in totals]:
            return e.fold(count, totals, step)

        def block(i: Expr, so_far: list[Vec]) -> list[Vec]:
            steps = e.minimum(length, count - i * length)
            starts = self._starts(e, sweep, length, totals[0].lanes)
            sums = e.fold(steps, starts, lambda j, values: step(i * length + j, values))
            return _combined(sweep, so_far, sums)

        return e.fold((count + length - 1) // length, totals, block)

    def _starts(self, e: Emitter, sweep: RowSweep, terms: int, lanes: int) -> list[Vec]:
        typed = ((node.attrs["kind"], self._accumulator(node, terms)) for node in sweep.reductions)
        return [e.constant(identity(kind, dtype), dtype, lanes) for kind, dtype in typed]

    def _accumulator(self, reduction: Node, terms: int) -> DType:
        dtype, kind = reduction.spec.dtype, reduction.attrs["kind"]
        if dtype.kind != "f":
            return dtype
        is_long = not at_most(terms, _LONGEST_SINGLE_SUM) or self.plan.options.strict_floats
        wide = kind == "mul" or (kind == "add" and is_long)
        return np.promote_types(dtype, np.float64 if wide else np.float32)

    def _wanted_soon(self, sweep: RowSweep) -> list[tuple[Buffer, Expr]]:
        """What to prefetch, since memory would stand idle while a sweep works from the cache.

        The second sweep fetches the next row, and any sweep what the one after it will write.
        """
        if not self.prefetches:
            return []
        space = self.layout.space
        number = next(i for i, each in enumerate(self.sweeps) if each is sweep)
        uses: list[Use] = [use for later in self.sweeps[number + 1 :][:1] for use in later.stores]
        if number == 1:
            uses += [
                u
                for u in self.sweeps[0].uses
                if u.node.op is None and u.node.elements >= space.elements
            ]
        wanted: list[tuple[Buffer, Expr]] = []
        for node, index, bounds in uses:
            offset = self.kernel.offset(node, index).substitute(self.nest.values)
            known = offset.variables <= set(self.nest.axes) and not bounds
            if known and offset.stride(self.reduced[-1]) == 1:
                onward = 0 if node.op else _stride(offset, self.parallel[-1])
                wanted.append((self.kernel.buffers[node], offset + onward))
        return wanted

    def _inverses(self, row: Point, sweep: RowSweep) -> dict[Hashable, Vec]:
        """Two factors for each division. The first is 1, unless the inverse would overflow."""
        factors: dict[Hashable, Vec] = {}
        if not self.plan.options.strict_floats:
            for (node, index, _), divisor in divisions_by_sums(self.layout, sweep):
                value = row.value(divisor.node, divisor.indices)
                tiny = value.compare("lt", 2.0**-100) & value.compare("gt", -(2.0**-100))
                factors[node, index, 0] = scale = value.like(2.0**64).where(tiny, 1.0)
                factors[node, index, 1] = value.like(1.0) / (value * scale)
        return factors


def _stride(offset: Expr, axis: Var) -> int:
    return 0 if (stride := offset.stride(axis)) is None else stride


def _position(axes: Sequence[Var]) -> Expr:
    return ravel([Expr.of(axis) for axis in axes], tuple(map(size_of, axes)))


def _finished(row: Point, sweep: RowSweep, totals: Sequence[Vec]) -> Point:
    pairs = zip(sweep.reductions, totals, strict=True)
    rounded = {node: cast(total, node.spec.dtype) for node, total in pairs}
    return replace(row, given={**row.given, **rounded})


def _combined(sweep: RowSweep, totals: Sequence[Vec], terms: Sequence[Vec]) -> list[Vec]:
    combined: list[Vec] = []
    for reduction, total, term in zip(sweep.reductions, totals, terms, strict=True):
        kind, wide = reduction.attrs["kind"], cast(term, total.dtype)
        first = arithmetic.combine(kind, total.part(0, term.lanes), wide)
        missing = total.lanes - term.lanes
        combined.append(first.join(total.part(term.lanes, missing)) if missing else first)
    return combined
