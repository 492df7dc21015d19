"""The `Site` through which a contraction's or serial op's template reaches the fused ops."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialects.core.ops import ConcatOp, CoreOp, PadOp
from ...dialects.kernel.index import Expr, Index, Var
from ...dialects.kernel.layout import operand_point
from ...dialects.kernel.routes import Indices
from ...dialects.shapes import Ints
from ..emitter import Buffer, Emitter, Vec
from .kernel import Kernel
from .lanes import lane_of
from .point import Point


class KernelSite:
    def __init__(self, kernel: Kernel, constants: Ints) -> None:
        self._kernel = kernel
        self._anchor = kernel.layout.anchor
        self._constants = constants
        self.epilogue_cost = kernel.instructions - 1

    @property
    def anchor(self) -> CoreOp:
        assert self._anchor.op is not None
        return self._anchor.op

    def address(self, operand: int, index: Sequence[Index]) -> tuple[Buffer, Expr] | None:
        point = operand_point(self._anchor, operand)
        node, inner = self._kernel.layout.through_views(self._anchor.operands[operand], point)
        if node.op is not None:
            return None
        offset = self._kernel.offset(node, inner)
        return self._kernel.buffers[node], offset.substitute(_values(point, index, 1, -1))

    def load(
        self, e: Emitter, operand: int, index: Sequence[Index], lanes: int, axis: int = -1
    ) -> Vec:
        point = operand_point(self._anchor, operand)
        here = Point(self._kernel, e, _values(point, index, lanes, axis), lanes)
        return here.value(self._anchor.operands[operand], point)

    def has_seams(self, operand: int) -> bool:
        uses = self._kernel.layout.operand_uses[operand]
        return any(isinstance(use.node.op, ConcatOp | PadOp) for use in uses)

    def constant(self, operand: int) -> int | None:
        node = self._anchor.operands[operand]
        is_constant = node.op is None and node.number in self._constants
        return self._kernel.buffers[node].position if is_constant else None

    def finish(self, e: Emitter, index: Sequence[Index], value: Vec) -> None:
        values = _values(self._kernel.layout.space.point, index, value.lanes, -1)
        Point(self._kernel, e, values, value.lanes, {self._anchor: value}).store(
            self._kernel.stores
        )


def _values(point: Indices, index: Sequence[Index], lanes: int, axis: int) -> dict[Var, Expr]:
    places = [Expr.of(i) for i in index]
    if lanes > 1:
        places[axis] += Expr.of(lane_of(lanes))
    return {var: place for i, place in zip(point, places, strict=True) for var in i.variables}
