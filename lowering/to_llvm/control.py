"""Conversions of structured control flow to branches."""

from __future__ import annotations

from typing import Any

from xdsl.ir import Block

from .builder import NO_SIGNED_WRAP, Builder, converts
from .values import compare


@converts("scf.for")
def _for(b: Builder, op: Any) -> None:
    """The test is at the bottom, since no later pass rotates loops."""
    start, stop, step, *initial = b.operands(op)
    body, after = b.block_for(op.body.block.args), b.block_for(op.results)
    low, high = b.split(op.operands[0]), b.split(op.operands[1])
    if low[0] is high[0] and low[1] < high[1]:
        b.jump(body, [start, *initial])
    else:
        b.branch(compare(b, "slt", start, stop), body, after, [start, *initial], initial)
    b.enter(body, op.body.block.args)
    carried = b.convert(op.body.block)
    following = b.op("add", [body.args[0], step], step.type, NO_SIGNED_WRAP)
    goes_on = compare(b, "ne" if b.split(op.operands[2]) == (None, 1) else "slt", following, stop)
    b.branch(goes_on, body, after, [following, *carried], carried)
    b.enter(after, op.results)


@converts("scf.if")
def _if(b: Builder, op: Any) -> None:
    after = b.block_for(op.results)
    arms = [Block() if region.blocks else after for region in op.regions]
    b.branch(b.value(op.operands[0]), arms[0], arms[1])
    for arm, region in zip(arms, op.regions, strict=True):
        if arm is not after:
            b.enter(arm)
            b.jump(after, b.convert(region.block))
    b.enter(after, op.results)


@converts("scf.while")
def _while(b: Builder, op: Any) -> None:
    test, step = op.before_region.block, op.after_region.block
    head, body, after = b.block_for(test.args), b.block_for(step.args), b.block_for(op.results)
    b.jump(head, b.operands(op))
    b.enter(head, test.args)
    goes_on, *carried = b.convert(test)
    b.branch(goes_on, body, after, carried, carried)
    b.enter(body, step.args)
    b.jump(head, b.convert(step))
    b.enter(after, op.results)
