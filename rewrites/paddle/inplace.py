"""Switch ops to their in-place twins where no one can see the write."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import product

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects.paddle.op import ABSENT, PaddleOp
from ...dialects.paddle.ops import paddle_op
from ...dialects.paddle.structure import CombineOp, SliceOp, SplitOp, WhileOp, YieldOp
from ...dialects.shapes import spec_of

_INPUTS = ("pd_op.data", "pd_op.feed")


def _aliases(op: Operation) -> list[tuple[int, int]]:
    """The pairs of a result and an operand that share storage."""
    if isinstance(op, CombineOp | SplitOp | SliceOp):
        return list(product(range(len(op.results)), range(len(op.operands))))
    if not isinstance(op, PaddleOp):
        return []
    declared = op.DECLARATION
    written = declared.inplace if op.name.endswith("_") else {}
    return list(declared.positions({**declared.view, **written}).items())


class _Liveness:
    """When storage is last read. Time is an op's place in the program."""

    def __init__(self, module: ModuleOp) -> None:
        self.times = {op: time for time, op in enumerate(module.walk())}
        self._reads: dict[SSAValue, list[tuple[float, Operation, int]]] = defaultdict(list)
        """For each use of a value, the last read that it leads to. The latest two are kept."""
        self._elsewhere: dict[SSAValue, float] = {}
        """The last read of a value's storage that does not go through the value."""
        for op in reversed(self.times):
            self._record_reads(op)
        for op in self.times:
            for result, operand in _aliases(op):
                value = op.results[result]
                latest = max(self._elsewhere.get(value, -1), self.last_other_read(op, operand))
                self._elsewhere[value] = latest

    def _record_reads(self, op: Operation) -> None:
        escapes = isinstance(op, YieldOp | WhileOp) or op.name == "pd_op.fetch"
        times = dict.fromkeys(range(len(op.operands)), math.inf if escapes else self.times[op])
        for result, operand in _aliases(op):
            times[operand] = max(
                [times[operand], *(t for t, *_ in self._reads[op.results[result]])]
            )
        for index, time in times.items():
            if not _reads_only_shape(op, index):
                reads = self._reads[op.operands[index]]
                reads[:] = nlargest(2, [*reads, (time, op, index)], key=lambda read: read[0])

    def last_other_read(self, op: Operation, index: int) -> float:
        """The last read of the operand's storage by another use; infinite unless a temporary."""
        value = op.operands[index]
        maker = value.owner
        is_computed = isinstance(maker, PaddleOp | CombineOp | SplitOp | SliceOp)
        # A value from outside a loop is read again on the next trip.
        if (
            not is_computed
            or maker.parent is not op.parent
            or getattr(maker, "name", "") in _INPUTS
        ):
            return math.inf
        others = [time for time, *use in self._reads[value] if use != [op, index]]
        return max([self._elsewhere.get(value, -1), *others])


def _reads_only_shape(op: Operation, index: int) -> bool:
    if not isinstance(op, PaddleOp):
        return False
    return op.DECLARATION.inputs[index].name in op.DECLARATION.no_need_buffer


def _may_overwrite(op: PaddleOp, result: int, operand: int, liveness: _Liveness) -> bool:
    declared, value, now = op.DECLARATION, op.operands[operand], liveness.times[op]
    if liveness.last_other_read(op, operand) >= now:
        return False
    if declared.outputs[result].name in declared.view:
        # The twin of a view changes the shape, which even a `no_need_buffer` operand is read for.
        return all(liveness.times[use.operation] <= now for use in value.uses)
    ports = zip(declared.inputs, op.operand_types, strict=True)
    specs = [spec_of(t) for port, t in ports if port.type == "Tensor" and t != ABSENT]
    # Of two open sizes, either may turn out to be the 1 that is broadcast.
    return value.type == op.results[result].type and sum(not s.is_static for s in specs) <= 1


@dataclass(frozen=True)
class InplacePass(ModulePass):
    """Afterwards an op is its twin `name_` wherever the input dies there and fits the result.

    Inputs, parameters, block arguments, outputs and views of them are never overwritten.
    """

    name = "paddle-inplace"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        liveness = _Liveness(op)
        chosen = [
            plain
            for plain in liveness.times
            if isinstance(plain, PaddleOp)
            and not plain.name.endswith("_")
            and (pairs := plain.DECLARATION.positions(plain.DECLARATION.inplace))
            and all(_may_overwrite(plain, *pair, liveness) for pair in pairs.items())
        ]
        for plain in chosen:
            twin = paddle_op(f"{plain.name}_")
            made = twin.make(plain.operands, plain.attrs, plain.result_types, plain.location)
            Rewriter.replace_op(plain, made)
