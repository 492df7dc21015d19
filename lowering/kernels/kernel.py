"""A kernel's recorded layout, joined to the buffers that its plan gives it."""

from __future__ import annotations

from xdsl.ir import Operation

from ...dialects.kernel.body import Node
from ...dialects.kernel.index import Expr, ravel, strided
from ...dialects.kernel.ops import layout_of
from ...dialects.kernel.routes import Indices
from ..plan import Argument, Plan

_REGISTERS = 4


class Kernel:
    def __init__(self, op: Operation, plan: Plan, first_argument: int = 0) -> None:
        self.plan, arguments = plan, plan.arguments[first_argument:]
        self.layout = layout_of(op)
        self.body = self.layout.body
        inputs = len(op.regions[0].block.args)
        self.buffers: dict[Node, Argument] = {x: arguments[x.number] for x in self.body.inputs}
        self.buffers.update(zip(self.body.results, arguments[inputs:], strict=False))
        self.stores = [self.layout.stored(result) for result in self.body.results]
        self._offsets: dict[tuple[Node, Indices], Expr] = {}

    def offset(self, node: Node, index: Indices) -> Expr:
        """Where an element of an input or result lies in its buffer."""
        if (node, index) not in self._offsets:
            self._offsets[node, index] = strided(index, self.buffers[node].strides)
        return self._offsets[node, index]

    def stores_in_order(self) -> bool:
        """Whether each point of the space is stored at its own row-major place."""
        space = self.layout.space
        own = ravel(space.point, space.shape)
        return all(
            not use.bounds and self.offset(use.node, use.indices) == own for use in self.stores
        )

    @property
    def instructions(self) -> int:
        """About how many vector instructions the ops at one point of the space take."""
        inside = self.body.inside
        costs = (use.node.cost if use.node in inside else 1 for use in self.layout.uses)
        return sum(costs) + len(self.stores)

    @property
    def width(self) -> int:
        """Lanes that fill several registers, whose chains of instructions then overlap."""
        target = self.plan.target
        computed = (
            use.node for use in self.layout.uses if use.node.size * 4 >= self.layout.space.size
        )
        widest = max((node.spec.dtype.itemsize for node in computed), default=4)
        return target.vector_bytes // max(widest, 4) * _REGISTERS
