"""A kernel's ops as a light graph, which fusion can try out before any IR is changed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

from xdsl.ir import Block, SSAValue

from ..core import ops
from ..core.op import Kind
from ..index import Expr, Var
from ..routes import Bounds, Indices, Route
from ..shapes import Shape, spec_of
from ..symbols import hint


class Source(NamedTuple):
    """An op reads `operand` at `indices`, wherever `bounds` hold."""

    operand: Node
    indices: Indices
    bounds: Bounds = ()


def is_view(op: object) -> bool:
    return isinstance(op, ops.MovementOp) and op.IS_VIEW


class Node:
    """A tensor. `number` orders producers before consumers; `op` is None if no kernel holds it."""

    def __init__(
        self, value: SSAValue, number: int, operands: Sequence[Node] | None = None
    ) -> None:
        self.value = value
        self.number = number
        self.spec = spec_of(value.type)
        self.size = self.spec.size
        self.elements = hint(self.size)
        """For cost models."""
        self.operands = list(operands or ())
        self.op = None if operands is None else cast(ops.CoreOp, value.owner)
        self.kind = self.op.KIND if self.op else Kind.MAP
        self.is_view = is_view(self.op)
        self.is_elementwise = isinstance(self.op, ops.ElementwiseOp)
        self.cost = self.op.COST if self.op else 1

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def widens(self) -> bool:
        """Whether it is a cast from float16 to float32, which costs a load next to nothing."""
        is_cast = isinstance(self.op, ops.CastOp) and self.spec.dtype == "float32"
        return is_cast and self.operands[0].spec.dtype == "float16"

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return self.op.attrs if self.op else {}

    @property
    def name(self) -> str:
        return self.op.name if self.op else "an input"

    @property
    def gathered(self) -> Var:
        """Stands for the index that this gather finds in its data."""
        return cast(ops.GatherOp, self.op).found(self.number)

    def sources(self, index: Indices) -> list[Source]:
        """What the element at `index` is made from, for any op of the map kind."""
        if not isinstance(self.op, ops.MovementOp):
            return [Source(operand, index) for operand in self.operands]
        reads = self.op.reads(index)
        if isinstance(self.op, ops.GatherOp):
            row, axis = reads[0].indices, self.op.axis
            own = (*row[:axis], Expr.of(self.gathered), *row[axis + 1 :])
            reads[0] = reads[0]._replace(indices=own)
        return [Source(self.operands[at], inner, bounds) for at, inner, bounds in reads]

    def forward(self, route: Route) -> Route | None:
        """Its route, given that of an operand."""
        if isinstance(self.op, ops.MovementOp | ops.ReduceOp):
            return self.op.forward(route)
        return route if self.is_elementwise else None

    def backward(self, route: Route) -> list[tuple[Node, Route]]:
        """The routes of the operands that it reads in full, given its own."""
        if isinstance(self.op, ops.MovementOp):
            return [(self.operands[at], each) for at, each in self.op.backward(route).items()]
        return [(operand, route) for operand in self.operands if self.is_elementwise]


class Body:
    """`members` in order, of which `results` are stored. Other operands are read from memory."""

    def __init__(self, members: Sequence[Node], results: Sequence[Node]) -> None:
        self.members = list(members)
        self.results = list(results)
        self.inside = set(members)

    @staticmethod
    def of(block: Block) -> Body:
        """An input's number is its position among the block's arguments."""
        nodes: dict[SSAValue, Node] = {arg: Node(arg, arg.index) for arg in block.args}
        *members, terminator = block.ops
        for op in members:
            operands = [nodes[operand] for operand in op.operands]
            nodes[op.results[0]] = Node(op.results[0], len(nodes), operands)
        return Body(
            [nodes[op.results[0]] for op in members], [nodes[v] for v in terminator.operands]
        )

    @cached_property
    def inputs(self) -> list[Node]:
        read = (x for member in self.members for x in member.operands if x not in self.inside)
        return list(dict.fromkeys(read))

    @cached_property
    def users(self) -> dict[Node, list[Node]]:
        users: dict[Node, list[Node]] = {}
        for member in self.members:
            for operand in member.operands:
                users.setdefault(operand, []).append(member)
        return users
