"""Cut a few ops out of a program, as a program of their own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType
from xdsl.ir import Block, Operation, Region, SSAValue

from ..dialects import program
from ..dialects.core.ops import BroadcastOp, ConstantOp


class Excerpt(NamedTuple):
    module: ModuleOp
    inputs: list[SSAValue]
    """The values of the whole program that have become its arguments."""


def _uses(op: Operation) -> Iterator[SSAValue]:
    """What the op and its regions take from the block around it."""
    for inner in op.walk():
        for value in inner.operands:
            owner = value.owner
            if (owner if isinstance(owner, Block) else owner.parent) is op.parent:
                yield value


def is_constant(op: Operation) -> bool:
    if isinstance(op, BroadcastOp):
        return isinstance(op.operands[0].owner, ConstantOp)
    return not op.operands and not op.regions


def excerpt(last: Operation, depth: int, positions: dict[Operation, int]) -> Excerpt:
    """`last` and the ops fewer than `depth` steps before it, with all their constants."""
    steps = {last: 1}
    pending = [last]
    for op in pending:
        for value in _uses(op):
            if not isinstance(producer := value.owner, Operation) or producer in steps:
                continue
            # Only a tensor can become an argument.
            is_free = is_constant(producer) or not isinstance(value.type, TensorType)
            if is_free or steps[op] < depth:
                steps[producer] = steps[op] + (not is_free)
                pending.append(producer)
    ops = sorted(steps, key=positions.__getitem__)
    inputs = list(dict.fromkeys(v for op in ops for v in _uses(op) if v.owner not in steps))
    block = Block(arg_types=[value.type for value in inputs])
    copies: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
    for op in ops:
        block.add_op(op.clone(copies))
    results = [copies[result] for result in last.results if result.first_use is not None]
    block.add_op(func.ReturnOp(*results))
    main = func.FuncOp("main", (block.arg_types, [r.type for r in results]), Region(block))
    names = [{program.NAME: StringAttr(f"x{i}")} for i in range(len(inputs))]
    program.set_argument_attrs(main, names)
    return Excerpt(ModuleOp([main]), inputs)
