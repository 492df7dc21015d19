"""Compute only the rows that a slice takes, as of a transformer's first or last token.

A slice moves up through the ops that treat each row alone, as far as the last product among them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from ..dialects.core import ops
from ..dialects.core.builder import Builder, Value
from ..dialects.shapes import Shape
from ..dialects.symbols import ample, at_most, depends_on_data, same
from .legalise.compositions.shaping import window

_PRODUCTS = ops.MatmulOp, ops.NarrowMatmulOp


class _Rows(NamedTuple):
    axis: int
    start: int
    size: int

    def of(self, shape: Shape) -> Shape:
        return (*shape[: self.axis], self.size, *shape[self.axis + 1 :])


def compute_only_sliced_rows(block: Block) -> None:
    """It leaves the whole ops, dead."""
    asked: dict[tuple[Operation, int], _Rows] = {}
    enough: dict[Operation, _Rows] = {}
    for op in (op for op in reversed(block.ops) if isinstance(op, ops.CoreOp)):
        wishes = {asked.get((use.operation, use.index)) for use in op.result.uses}
        if len(wishes) == 1 and (rows := wishes.pop()) and (axes := _operand_axes(op, rows.axis)):
            enough[op] = rows
            asked |= {(op, at): rows._replace(axis=axis) for at, axis in enumerate(axes)}
        elif isinstance(op, ops.SliceOp) and (rows := _taken_by(op)):
            asked[op, 0] = rows

    parts: dict[SSAValue, Value] = {}
    for op in [op for op in block.ops if (op, 0) in asked and isinstance(op, ops.CoreOp)]:
        if not isinstance(op, _PRODUCTS) and not any(x in parts for x in op.operands):
            continue
        if op not in enough:
            op.result.replace_all_uses_with(parts[op.operands[0]].ssa)
            continue
        b = Builder(block, op)
        b.location, operands = op.location, [b.value(x) for x in op.operands]
        for at, x in enumerate(op.operands):
            if rows := asked.get((op, at)):
                operands[at] = b.value(parts[x].ssa) if x in parts else window(operands[at], *rows)
        attrs = {k: enough[op].of(v) if k == "shape" else v for k, v in op.attrs.items()}
        parts[op.result] = b.emit(type(op), operands, attrs)


def _is_whole(op: ops.SliceOp, axis: int) -> bool:
    own = op.starts[axis], op.spec.shape[axis], op.steps[axis]
    return same(own, (0, op.operand_spec(0).shape[axis], 1))


def _taken_by(op: ops.SliceOp) -> _Rows | None:
    """If it cuts one axis, to half or less.

    Where that axis's length is from data, only a check that comes late may show the rows to exist.
    """
    match [axis for axis in range(op.spec.rank) if not _is_whole(op, axis)]:
        case [axis] if op.steps[axis] == 1:
            rows = _Rows(axis, op.starts[axis], op.spec.shape[axis])
            length = op.operand_spec(0).shape[axis]
            is_few = 2 * ample(rows.size) <= ample(length) and at_most(1, rows.size)
            return rows if is_few and not depends_on_data((rows, length)) else None
        case _:
            return None


def _operand_axes(op: ops.CoreOp, axis: int) -> list[int]:
    """Where the first operands have this axis, if the op treats each row along it alone."""
    if not op.operands or op.dialect_name() != "core":
        return []
    shape, given = op.spec.shape, op.operand_spec(0).shape
    match op:
        case ops.ElementwiseOp():
            return [axis] * len(op.operands)
        case ops.ConcatOp():
            return [axis] * len(op.operands) * (axis != op.axis)
        case ops.TransposeOp():
            return [op.perm[axis]]
        case ops.SliceOp():
            return [axis] * _is_whole(op, axis)
        case ops.ReduceOp():
            return [[each for each in range(len(given)) if each not in op.axes][axis]]
        case ops.BroadcastOp():
            return [
                at for at, to in enumerate(op.axes) if to == axis and same(given[at], shape[to])
            ]
        case ops.ReshapeOp():
            own = math.prod(shape[:axis]), shape[axis]
            return [at for at, n in enumerate(given) if same((math.prod(given[:at]), n), own)][:1]
        case ops.MatmulOp() | ops.NarrowMatmulOp():
            return [axis] * (op.operand_spec(1).rank - 2 <= axis < len(shape) - 1)
        case _:
            return []
