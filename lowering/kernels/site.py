"""The `Site` through which a template reaches the ops that are fused around its anchor."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ...dialects.core.ops import ConcatOp, CoreOp, PadOp
from ...dialects.index import Expr, Index, Var
from ...dialects.kernel.layout import operand_point
from ...dialects.routes import Indices
from ...dialects.shapes import Spec
from ...dialects.vectors.vec import Vec
from ..emitter import Buffer, Emitter
from ..plan import Packed, Packing
from .kernel import Kernel
from .lanes import lane_of
from .point import Point

Op = TypeVar("Op", bound=CoreOp)


class Site:
    """A kernel as the template for its anchor sees it: the fused ops are behind these methods.

    An `index` is into the anchor's own operand or result, and a vector's lanes run along the last
    axis unless `axis` says otherwise. Callers keep every lane in bounds.
    """

    def __init__(self, kernel: Kernel, forms: Mapping[int, str] = {}) -> None:
        self.kernel = kernel
        self._anchor = kernel.layout.anchor
        self._forms = forms

    @property
    def anchor(self) -> CoreOp:
        """The op that the template computes, with its `attrs` and its result's `spec`."""
        assert self._anchor.op is not None
        return self._anchor.op

    def anchor_as(self, kind: type[Op]) -> Op:
        anchor = self.anchor
        assert isinstance(anchor, kind)
        return anchor

    def operand(self, operand: int) -> Spec:
        """The shape and dtype of one of the anchor's operands."""
        return self._anchor.operands[operand].spec

    @cached_property
    def epilogue_cost(self) -> int:
        """About how many vector instructions `finish` takes for one register."""
        return self.kernel.instructions - 1

    @cached_property
    def may_repeat(self) -> bool:
        """Whether an element may be finished twice: no result can overwrite what that reads."""
        layout = self.kernel.layout
        pairs = ((result, x) for result in layout.body.results for x in layout.body.inputs)
        return not any(layout.may_overwrite(*pair) for pair in pairs)

    def address(
        self, operand: int, index: Sequence[Index], *, widened: bool = False
    ) -> tuple[Buffer, Expr] | None:
        """Where the element lies, if only views stand between memory and the operand.

        With `widened`, a cast from float16 may too, and the buffer then has that dtype.
        """
        point, layout = operand_point(self._anchor, operand), self.kernel.layout
        node, inner = layout.through_views(self._anchor.operands[operand], point)
        if widened and node.widens:
            node, inner = layout.through_views(node.operands[0], inner)
        if node.op is not None:
            return None
        offset = self.kernel.offset(node, inner)
        return self.kernel.buffers[node], offset.substitute(_values(point, index, 1, -1))

    def load(
        self, e: Emitter, operand: int, index: Sequence[Index], lanes: int, axis: int = -1
    ) -> Vec:
        """Elements of the operand, computed through whatever was fused ahead of it."""
        node = self._anchor.operands[operand]
        if node.op is None and node not in self.kernel.buffers:
            raise TypeError(f"operand {operand} is packed: load it from the packing's buffer")
        point = operand_point(self._anchor, operand)
        here = Point(self.kernel, e, _values(point, index, lanes, axis), lanes)
        return here.value(node, point)

    def has_seams(self, operand: int) -> bool:
        """Whether a concat or a pad is fused ahead of the operand."""
        uses = self.kernel.layout.operand_uses[operand]
        return any(isinstance(use.node.op, ConcatOp | PadOp) for use in uses)

    def is_weight(self, operand: int) -> bool:
        """Whether the operand is a constant that nothing else in the kernel reads."""
        node = self._anchor.operands[operand]
        is_constant = node.op is None and node.number in self.kernel.op.constants
        return is_constant and len(self.kernel.body.users[node]) == 1

    def weight_form(self, operand: int) -> str | None:
        """What holds it exactly: "float16", "bfloat16", or "small" for int8 from -64 to 64."""
        return self._forms.get(self._position(operand)) if self.is_weight(operand) else None

    def packed(self, operand: int, packing: Packing) -> Buffer:
        """A weight, laid out at compile time. It cannot be loaded in any other way afterwards."""
        plan = self.kernel.plan
        if not self.is_weight(operand):
            plan.decline(f"operand {operand} is no weight")
        del self.kernel.buffers[self._anchor.operands[operand]]
        dtype = np.dtype(packing.dtype)
        packing = Packing(packing.pack, tuple(packing.arguments), dtype, packing.size)
        hash(packing)  # `pack-weights` needs it, and could not say whose fault a failure is.
        plan.packed.append(Packed(dtype, packing.size, self._position(operand), packing))
        return plan.packed[-1]

    def _position(self, operand: int) -> int:
        return self.kernel.arguments[self._anchor.operands[operand].number].position

    def finish(self, e: Emitter, index: Sequence[Index], value: Vec) -> None:
        """Run the ops after the anchor on its `value`, and store the kernel's results.

        Call it exactly once for each element, since a result may overwrite what it reads.
        """
        if value.dtype != self._anchor.spec.dtype:
            raise TypeError(f"{self.anchor.name} gives {self.anchor.spec.dtype}, not {value.dtype}")
        self.point(e, index, value.lanes, {self._anchor: value}).store(self.kernel.stores)

    def point(
        self, e: Emitter, index: Sequence[Index], lanes: int, given: Mapping[Hashable, Vec]
    ) -> Point:
        values = _values(self.kernel.layout.space.point, index, lanes, -1)
        return Point(self.kernel, e, values, lanes, given)


def _values(point: Indices, index: Sequence[Index], lanes: int, axis: int) -> dict[Var, Expr]:
    places = [Expr.of(i) for i in index]
    if len(places) != len(point):
        raise TypeError(f"the index needs {len(point)} axes, and has {len(places)}")
    if lanes > 1:
        places[axis] += Expr.of(lane_of(lanes))
    return {var: place for i, place in zip(point, places, strict=True) for var in i.variables}
