"""The pass `keep-state`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass

from ..context import CompileContext
from ..dialects import core
from ..dialects.core import ops
from ..dialects.core.builder import Builder, Value
from ..dialects.core.data_sizes import AppendOp
from ..dialects.program import input_names, main_function, output_names, remove_dead_ops
from ..dialects.shapes import Ints, Shape, Spec, inverse_permutation, spec_of, type_of
from ..dialects.symbols import Sym, same
from ..errors import Error
from .description import EMPTY, GIVEN, Pairing
from .records import encode_records
from .stacked_state import join_once


@dataclass(frozen=True)
class KeepStatePass(ModulePass):
    """Afterwards `af.state` pairs inputs with outputs, and a concat onto one is `core.append`.

    The argument and the result keep their types, but their elements lie with the axis that grows
    outermost, so that to append moves nothing.
    """

    name = "keep-state"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        state = CompileContext.of(ctx).options.state
        if not state or "af.state" in op.attributes:
            return
        main = main_function(op)
        end, inputs, outputs = main.get_return_op(), input_names(main), output_names(main)
        assert end is not None
        named = zip(inputs, main.args, strict=True)
        others = [None if name in state else n for name, x in named for n in spec_of(x.type).shape]
        pairings: list[Pairing] = []
        for names in state.items():
            at, to = _position(names[0], inputs, "input"), _position(names[1], outputs, "output")
            old, new = spec_of(main.args[at].type), spec_of(end.operands[to].type)
            if (old.dtype, old.rank) != (new.dtype, new.rank):
                raise Error(f"output {names[1]}: {new} cannot feed input {names[0]}: {old}")
            starts = _starts(old.shape, new.shape, others)
            pairings.append(Pairing(at, to, starts.index(EMPTY) if EMPTY in starts else 0, starts))
            join_once(main.args[at], end.operands[to], pairings[-1].major)
            _lay_out(main.args[at], end, pairings[-1])
        op.attributes["af.state"] = encode_records(pairings)
        remove_dead_ops(op)


def _position(name: str, names: Sequence[str], side: str) -> int:
    if name not in names:
        raise Error(f"the model has no {side} {name}, for the state")
    return names.index(name)


def _starts(old: Shape, new: Shape, others: Sequence[int | None]) -> Ints:
    def start(before: int, after: int) -> int:
        if not same(before, after):
            return EMPTY
        alike = (at for at, n in enumerate(others) if isinstance(n, Sym) and same(n, before))
        return next(alike, GIVEN)

    return tuple(map(start, old, new))


def _lay_out(argument: BlockArgument, end: func.ReturnOp, pairing: Pairing) -> None:
    block, spec, major = argument.block, spec_of(argument.type), pairing.major
    order = (major, *(axis for axis in range(spec.rank) if axis != major))[: spec.rank]
    b, uses = Builder(block, block.first_op, folds=False), list(argument.uses)
    stored = core.reshape(b.value(argument), shape=tuple(spec.shape[axis] for axis in order))
    old = core.transpose(stored, perm=inverse_permutation(order)).ssa
    for use in uses:
        use.operation.operands[use.index] = old
    for concat, axes in list(_concats(old, tuple(range(spec.rank)))):
        if axes[concat.axis] == major and concat.parent is block:
            _append(concat, stored, tuple(map(axes.index, order)))
    b.before = end
    new = b.value(end.operands[pairing.output])
    end.operands[pairing.output] = core.reshape(
        core.transpose(new, perm=order), shape=new.shape
    ).ssa


def _concats(value: SSAValue, axes: Ints) -> Iterator[tuple[ops.ConcatOp, Ints]]:
    """Those that begin with a transpose of the state, with the state's axis for each of theirs."""
    for use in value.uses:
        op: Operation = use.operation
        if isinstance(op, ops.TransposeOp):
            yield from _concats(op.result, tuple(axes[axis] for axis in op.perm))
        elif isinstance(op, ops.ConcatOp) and use.index == 0:
            yield op, axes


def _append(concat: ops.ConcatOp, stored: Value, order: Ints) -> None:
    b = Builder(stored.builder.block, concat, folds=False)
    b.location, spec = concat.location, concat.spec
    parts = [core.transpose(b.value(x), perm=order).ssa for x in concat.operands[1:]]
    type = type_of(Spec(tuple(spec.shape[axis] for axis in order), spec.dtype))
    grown = b.value(b.insert(AppendOp.make([stored.ssa, *parts], {}, [type])).results[0])
    concat.result.replace_all_uses_with(core.transpose(grown, perm=inverse_permutation(order)).ssa)
