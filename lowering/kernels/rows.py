"""The reduce template: sweep each row once for each reduction that waits for another.

If the reduced axis is the contiguous one, a vector runs along one row. Otherwise each lane has a
row of its own. A costly value that a later sweep needs waits in scratch memory meanwhile.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...dialects.core import ops
from ...dialects.core.reductions import identity
from ...dialects.kernel.body import Kind, Node
from ...dialects.kernel.index import Expr, Var, ravel, variables_of
from ...dialects.kernel.layout import Use
from ...dialects.kernel.routes import Indices, sources
from ...dialects.shapes import DType
from .. import arithmetic
from ..emitter import Buffer, Emitter, Vec
from .kernel import Kernel
from .lanes import lane_of, write
from .maps import point_at
from .nest import Loops, Nest, Place, size_of
from .point import Point

_LONGEST_SINGLE_SUM = 256
"""A lane that adds more terms than this adds them in float64."""

_SHORT_ROW = 4
_WORTH_KEEPING = 3
_SLOT = Var(1 << 18, 1 << 10)
_SMOOTH = (ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp, ops.NegOp, ops.MaxOp, ops.MinOp)


@dataclass
class Sweep:
    reductions: list[Node]
    stores: list[Use]
    uses: list[Use] = field(default_factory=list[Use])
    keeps: list[Use] = field(default_factory=list[Use])


def lower(kernel: Kernel) -> None:
    Rows(kernel).lower()


class Rows:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.layout, self.nest = kernel, kernel.layout, Nest(kernel)
        nest, row = self.nest, self.layout.space.row
        varying = [use for use in kernel.stores if _variables(use) & row]
        self.row_stores = [use for use in kernel.stores if use not in varying]
        self.vector = self._vector_axis(bool(varying))
        order = sorted(nest.axes, key=lambda axis: axis == self.vector)
        self.parallel = [axis for axis in order if axis not in nest.reduced]
        self.reduced = [axis for axis in order if axis in nest.reduced]
        self.along = self.vector in self.reduced
        self.width = self._width()
        depths, reductions = self.layout.depths, self.layout.reductions
        sweeps = (
            Sweep(
                [reduction for reduction in reductions if depths[reduction] == depth + 1],
                [use for use in varying if depths[use.node] == depth],
            )
            for depth in range(max(depths.values()) + 1)
        )
        self.sweeps = [sweep for sweep in sweeps if sweep.reductions or sweep.stores]
        self._choose_what_to_keep()

    def _vector_axis(self, stores_rows: bool) -> Var | None:
        nest = self.nest
        parallel = [axis for axis in nest.axes if axis not in nest.reduced]
        short = self.layout.space.row_size <= _SHORT_ROW and not stores_rows
        axes = parallel if parallel and short else nest.axes
        return nest.most_contiguous(axes, nest.accesses) if axes else None

    def _width(self) -> int:
        width = self.kernel.width
        if self.vector is None:
            return 1
        if not self.along and len(self.parallel) == 1:
            # The vectors are all that there is to share among the threads.
            tasks = min(self.nest.wanted_tasks(), self.kernel.plan.options.threads)
            while width > 16 and size_of(self.vector) // width < tasks:
                width //= 2
        return min(width, size_of(self.vector))

    def _choose_what_to_keep(self) -> None:
        layout, plan = self.layout, self.kernel.plan
        elements = layout.space.row_size * (1 if self.along else self.width)
        room = plan.target.l2_bytes // 4 if plan.uses("row-cache") else 0
        made_by: dict[Use, Sweep] = {}
        for sweep in self.sweeps:
            roots = [*map(layout.reduced, sweep.reductions), *sweep.stores]
            sweep.uses = list(layout.trace(dict.fromkeys(roots, 1.0)))
            pending, seen = [Use(root.node, root.index) for root in roots], set[Use]()
            while pending:
                use = pending.pop()
                node, needed = use.node, elements * use.node.spec.dtype.itemsize
                if use in seen or node.op is None or node.kind is not Kind.MAP:
                    continue
                seen.add(use)
                if use in made_by and use in made_by[use].keeps:
                    continue
                if use in made_by and needed <= room and self._is_costly(use):
                    made_by[use].keeps.append(use)
                    room -= needed
                elif node.is_elementwise or node.is_view:
                    pending += [Use(x, index) for x, index, _ in sources(node, use.index)]
            for use in sweep.uses:
                if use in seen and not use.node.is_view and _variables(use) & layout.space.row:
                    made_by.setdefault(use, sweep)

    def _is_costly(self, use: Use) -> bool:
        row, traced = self.layout.space.row, self.layout.trace({use: 1.0})
        costs = (u.node.cost for u in traced if _variables(u) & row)
        return sum(costs) >= _WORTH_KEEPING

    def lower(self) -> None:
        plan = self.kernel.plan
        plan.template = "reduce along rows" if self.along else "reduce across rows"
        widths = {axis: self.width if axis == self.vector else 1 for axis in self.parallel}
        loops = Loops(self.nest, widths)
        with plan.stage(loops.tasks) as e:
            slot = ravel(
                [Expr.of(axis) for axis in self.reduced], tuple(map(size_of, self.reduced))
            )
            size = self.layout.space.row_size
            if not self.along:
                slot, size = slot * self.width + Expr.of(_SLOT), size * self.width
            scratch = {
                (node, index): (e.scratch(node.spec.dtype, size), slot)
                for sweep in self.sweeps
                for node, index, _ in sweep.keeps
            }
            loops.run(e, lambda place: self._row(e, place, scratch))

    def _row(
        self, e: Emitter, place: Place, scratch: Mapping[tuple[Node, Indices], tuple[Buffer, Expr]]
    ) -> None:
        row = point_at(self.nest, e, place)
        for sweep in self.sweeps:
            row = replace(row, given={**row.given, **self._reciprocals(row, sweep)})
            wide = replace(row, lanes=self.width) if self.along else row
            for node, index, _ in self.nest.independent(sweep.uses, self.reduced):
                wide.value(node, index)
            totals = self._sweep(row, place, sweep, scratch)
            kept = {use[:2]: scratch[use.node, use.index] for use in sweep.keeps}
            row = replace(row, given={**row.given, **totals}, kept={**row.kept, **kept})
        row.store(self.row_stores)

    def _sweep(
        self,
        row: Point,
        place: Place,
        sweep: Sweep,
        scratch: Mapping[tuple[Node, Indices], tuple[Buffer, Expr]],
    ) -> dict[Hashable, Vec]:
        e, lanes = row.e, self.width if self.along else row.lanes
        kinds = [reduction.attrs["kind"] for reduction in sweep.reductions]

        def visit(inner: Place, totals: list[Vec]) -> list[Vec]:
            point = point_at(self.nest, e, {**place, **inner})
            values = {**point.values, _SLOT: Expr.of(lane_of(point.lanes))}
            point = replace(point, values=values, given=row.given, kept=row.kept)
            terms = [point.value(*self.layout.reduced(r)[:2]) for r in sweep.reductions]
            for node, index, _ in sweep.keeps:
                buffer, slot = scratch[node, index]
                write(e, buffer, point.at(slot), point.value(node, index))
            point.store(sweep.stores)
            return [_accumulate(*each) for each in zip(kinds, totals, terms, strict=True)]

        dtypes = [self._accumulator(reduction) for reduction in sweep.reductions]
        starts = [e.constant(identity(k, t), t, lanes) for k, t in zip(kinds, dtypes, strict=True)]
        totals = self._fold(e, {}, starts, visit)
        if self.along:
            totals = [arithmetic.across(k, total) for k, total in zip(kinds, totals, strict=True)]
        pairs = zip(sweep.reductions, totals, strict=True)
        return {node: arithmetic.cast(total, node.spec.dtype) for node, total in pairs}

    def _fold(
        self,
        e: Emitter,
        inner: Place,
        totals: list[Vec],
        visit: Callable[[Place, list[Vec]], list[Vec]],
    ) -> list[Vec]:
        if len(inner) == len(self.reduced):
            return visit(inner, totals)
        axis = self.reduced[len(inner)]
        for start, width, steps in self.nest.strips(axis, self.width if axis == self.vector else 1):

            def step(i: Expr, so_far: list[Vec], start: int = start, n: int = width) -> list[Vec]:
                return self._fold(e, {**inner, axis: (i * n + start, n)}, so_far, visit)

            totals = e.fold(steps, totals, step)
        return totals

    def _accumulator(self, reduction: Node) -> DType:
        dtype, kind = reduction.spec.dtype, reduction.attrs["kind"]
        if dtype.kind != "f":
            return dtype
        terms = self.layout.space.row_size // (self.width if self.along else 1)
        strict = self.kernel.plan.options.strict_floats
        wide = kind == "mul" or (kind == "add" and (strict or terms > _LONGEST_SINGLE_SUM))
        return np.promote_types(dtype, np.float64 if wide else np.float32)

    def _reciprocals(self, row: Point, sweep: Sweep) -> dict[Hashable, Vec]:
        """Factors that replace a division by a row's sum, or by something made from it.

        The first factor is 1, unless the divisor is so small that its inverse would overflow.
        """
        factors: dict[Hashable, Vec] = {}
        for node, index, bounds in () if self.kernel.plan.options.strict_floats else sweep.uses:
            if bounds or not isinstance(node.op, ops.DivOp) or node.spec.dtype != np.float32:
                continue
            divisor = Use(node.operands[1], index)
            while divisor.node.is_view:
                divisor = Use(*sources(divisor.node, divisor.index)[0])
            if not self.nest.independent([divisor], self.reduced) or self.nest.independent(
                [Use(node, index)], self.reduced
            ):
                continue
            if self._comes_from_sum(divisor) and self._is_never_rounded(node):
                value = row.value(divisor.node, divisor.index)
                tiny = value.compare("lt", 2.0**-100) & value.compare("gt", -(2.0**-100))
                scale = value.like(2.0**64).where(tiny, 1.0)
                factors[node, index, 0] = scale
                factors[node, index, 1] = value.like(1.0) / (value * scale)
        return factors

    def _comes_from_sum(self, use: Use) -> bool:
        traced = (each.node for each in self.layout.trace({use: 1.0}))
        return any(node.kind is Kind.REDUCTION and node.attrs["kind"] == "add" for node in traced)

    def _is_never_rounded(self, node: Node) -> bool:
        """A floor, cast or comparison would turn an error in the last place into a large one."""
        moved = {node}
        for member in self.kernel.body.members:
            if moved.intersection(member.operands):
                if member.is_elementwise and not isinstance(member.op, _SMOOTH):
                    return False
                moved.add(member)
        return True


def _variables(use: Use) -> frozenset[Var]:
    return variables_of((*use.index, *(bound.value for bound in use.bounds)))


def _accumulate(kind: str, total: Vec, term: Vec) -> Vec:
    term = arithmetic.cast(term, total.dtype)
    if missing := total.lanes - term.lanes:
        term = term.join(term.e.constant(identity(kind, total.dtype), total.dtype, missing))
    return arithmetic.combine(kind, total, term)
