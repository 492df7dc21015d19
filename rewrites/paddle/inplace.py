"""Switch ops to their in-place twins where no one can see the write."""

from __future__ import annotations

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects.paddle.op import PaddleOp
from ...dialects.paddle.ops import paddle_op
from ...dialects.paddle.structure import CombineOp, SliceOp, SplitOp, WhileOp, YieldOp
from ...dialects.shapes import spec_of

_INPUTS = ("pd_op.data", "pd_op.feed")


class _Storage:
    """Which values' storage each value may share, and when each storage is last read."""

    def __init__(self, module: ModuleOp) -> None:
        self.times = {op: time for time, op in enumerate(module.walk())}
        self._owners: dict[SSAValue, frozenset[SSAValue]] = {}
        self.last_read: dict[SSAValue, float] = {}
        self.last_measured: dict[SSAValue, float] = {}
        for op, time in self.times.items():
            self._share(op)
            escapes = isinstance(op, YieldOp | WhileOp) or op.name == "pd_op.fetch"
            for index, operand in enumerate(op.operands):
                shape_only = isinstance(op, PaddleOp) and _needs_no_buffer(op, index)
                last = self.last_measured if shape_only else self.last_read
                for owner in self.owners(operand):
                    last[owner] = max(last.get(owner, 0), math.inf if escapes else time)

    def owners(self, value: SSAValue) -> frozenset[SSAValue]:
        return self._owners.get(value) or frozenset([value])

    def _share(self, op: Operation) -> None:
        if isinstance(op, CombineOp | SplitOp | SliceOp):
            shared = frozenset[SSAValue]().union(*map(self.owners, op.operands))
            self._owners |= dict.fromkeys(op.results, shared)
        elif isinstance(op, PaddleOp):
            declared = op.DECLARATION
            aliases = {**declared.view, **(declared.inplace if op.name.endswith("_") else {})}
            for result, operand in declared.positions(aliases).items():
                self._owners[op.results[result]] = self.owners(op.operands[operand])


def _needs_no_buffer(op: PaddleOp, index: int) -> bool:
    return op.DECLARATION.inputs[index].name in op.DECLARATION.no_need_buffer


def _may_overwrite(op: PaddleOp, result: int, operand: int, storage: _Storage) -> bool:
    owners, now = storage.owners(op.operands[operand]), storage.times[op]
    others = [x for i, x in enumerate(op.operands) if i != operand]
    is_view = op.DECLARATION.outputs[result].name in op.DECLARATION.view
    for owner in owners:
        maker = owner.owner
        # A value from outside a loop is read again on the next trip.
        is_temporary = isinstance(maker, PaddleOp) and maker.parent is op.parent
        if not is_temporary or getattr(maker, "name", None) in _INPUTS:
            return False
        # The twin of a view changes the shape that `no_need_buffer` operands are read for.
        if storage.last_read[owner] > now or (
            is_view and storage.last_measured.get(owner, 0) > now
        ):
            return False
    if any(owners & storage.owners(other) for other in others):
        return False
    if is_view:
        return True
    if op.operands[operand].type != op.results[result].type:
        return False
    ports = zip(op.DECLARATION.inputs, op.operands, strict=True)
    tensors = [
        x for port, x in ports if port.type == "Tensor" and port.name not in op.DECLARATION.optional
    ]
    # Of two open sizes, either may turn out to be the 1 that is broadcast.
    return sum(not spec_of(x.type).is_static for x in tensors) <= 1


@dataclass(frozen=True)
class InplacePass(ModulePass):
    """Afterwards an op is its twin `name_` wherever the input dies there and fits the result.

    Inputs, parameters, block arguments, outputs and views of them are never overwritten.
    """

    name = "paddle-inplace"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        storage = _Storage(op)
        chosen = [
            plain
            for plain in storage.times
            if isinstance(plain, PaddleOp)
            and not plain.name.endswith("_")
            and (pairs := plain.DECLARATION.positions(plain.DECLARATION.inplace))
            and all(_may_overwrite(plain, *pair, storage) for pair in pairs.items())
        ]
        for plain in chosen:
            twin = paddle_op(f"{plain.name}_")
            made = twin.make(plain.operands, plain.attrs, plain.result_types, plain.location)
            Rewriter.replace_op(plain, made)
