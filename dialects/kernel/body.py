"""A kernel's ops as a light graph, which fusion can try out before any IR is changed."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, cast

from xdsl.ir import Block, SSAValue

from ..core import ops
from ..shapes import Shape, spec_of

VIEWS = (ops.ReshapeOp, ops.TransposeOp, ops.SliceOp, ops.BroadcastOp)
"""Ops whose every element is one known element of their one operand."""


class Kind(StrEnum):
    """What a kernel's anchor is, and so which template runs it."""

    MAP = "map"
    REDUCTION = "reduction"
    CONTRACTION = "contraction"
    SERIAL = "serial"


_KINDS: dict[type, Kind] = {
    ops.ReduceOp: Kind.REDUCTION,
    **dict.fromkeys((ops.MatmulOp, ops.ConvOp, ops.ConvTransposeOp, ops.PoolOp), Kind.CONTRACTION),
    **dict.fromkeys((ops.ScanOp, ops.ArgsortOp, ops.ScatterOp), Kind.SERIAL),
}
_INSTRUCTIONS: dict[type, int] = {
    **dict.fromkeys((*VIEWS, ops.ConstantOp, ops.BitcastOp, ops.ConcatOp, ops.PadOp), 0),
    **dict.fromkeys((ops.DivOp, ops.SqrtOp, ops.GatherOp, ops.CheckIndexOp), 6),
    **dict.fromkeys((ops.ExpOp, ops.LogOp, ops.TanhOp, ops.ErfOp), 16),
    **dict.fromkeys((ops.SinOp, ops.CosOp, ops.AtanOp, ops.RemOp, ops.PowOp), 32),
}


class Node:
    """A tensor. `number` orders producers before consumers; `op` is None if no kernel holds it."""

    def __init__(
        self, value: SSAValue, number: int, operands: Sequence[Node] | None = None
    ) -> None:
        self.value = value
        self.number = number
        self.spec = spec_of(value.type)
        self.size = self.spec.size
        self.operands = list(operands or ())
        self.op = None if operands is None else cast(ops.CoreOp, value.owner)
        op_type = type(self.op)
        self.kind = _KINDS.get(op_type, Kind.MAP)
        self.is_view = op_type in VIEWS
        self.is_elementwise = issubclass(op_type, ops.ElementwiseOp)
        self.cost = _INSTRUCTIONS.get(op_type, 1)
        """About how many vector instructions the op takes for one register."""

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return self.op.attrs if self.op else {}

    @property
    def name(self) -> str:
        return self.op.name if self.op else "an input"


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
