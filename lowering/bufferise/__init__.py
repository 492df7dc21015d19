"""Give every tensor a place in memory.

Views share their operand's storage, a kernel overwrites an operand that dies there, and producers
write straight into a concat or a result. Constants and inputs, but for a state, are never written.
Allocations get their offsets in the arena from `plan-memory`, which also knows the kernels'
workspaces.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.passes import ModulePass

from ...context import CompileContext
from ...dialects.program import NAME, input_names, main_function, output_names, set_argument_attrs
from ...dialects.shapes import spec_of
from ...dialects.symbols import depends_on_data
from ..arena import TIGHT_ARENA
from ..description import Pairing
from ..records import encode_records, pairings_of
from .blocks import BlockWriter, Moves
from .ops import RESULT, GiveOp, memref_type
from .places import Place, Storage, Strides
from .state import steps_in_place


@dataclass(frozen=True)
class BufferisePass(ModulePass):
    """Afterwards `@main` takes memrefs for its inputs and its results, and returns nothing."""

    name = "bufferise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        main, disabled = main_function(op), CompileContext.of(ctx).options.disabled
        writer = BlockWriter(main.body.block, {}, disabled)
        returned = list(writer.terminator.operands)
        arguments: list[Place] = []
        for value in (*main.args, *returned):
            spec = spec_of(value.type)
            argument = writer.new.insert_arg(memref_type(Strides.of(spec)), len(arguments))
            arguments.append(Storage(spec, writer.new, argument).whole)
        for value, place, argument in zip(main.args, arguments, writer.new.args, strict=False):
            writer.define(value, place)
            argument.name_hint = value.name_hint
        results = list(zip(returned, arguments[len(main.args) :], strict=True))
        fixed = _keep_in_place(op, writer, results, "in-place" not in disabled)
        # Only the arena has guards, so under them the results are made there and then copied.
        given = [pair for pair in results if depends_on_data(pair[1].layout.spec.shape)]
        sized = [pair for pair in results if pair not in given]
        body = writer.write(sized, results_are_live=TIGHT_ARENA in disabled, fixed=fixed)
        for value, place in given:
            body.add_op(GiveOp.make([writer.dense(value), writer.memref(place)], {}, []))
        body.add_op(func.ReturnOp())

        made = func.FuncOp("main", (body.arg_types, ()), Region(body))
        attrs: list[dict[str, Attribute]] = [{NAME: StringAttr(n)} for n in input_names(main)]
        attrs += [{NAME: StringAttr(n), RESULT: UnitAttr()} for n in output_names(main)]
        set_argument_attrs(made, attrs)
        for old in list(op.ops):
            op.body.block.erase_op(old, safe_erase=False)
        op.body.block.add_op(made)


def _keep_in_place(
    module: ModuleOp, writer: BlockWriter, results: Moves, is_allowed: bool
) -> list[tuple[SSAValue, Place]]:
    """Such a state is read from the start of its result's memory, where the runtime has put it."""
    positions = {op: position for position, op in enumerate(writer.old.ops)}
    fixed, pairings = list[tuple[SSAValue, Place]](), list[Pairing]()
    for pairing in pairings_of(module):
        old, (new, whole) = writer.old.args[pairing.input], results[pairing.output]
        steps = steps_in_place(old, new, positions) if is_allowed else None
        pairings.append(pairing._replace(in_place=steps is not None))
        if steps is not None:
            first, *made = (
                replace(whole, layout=Strides.of(spec_of(x.type))) for x in (old, *steps)
            )
            writer.define(old, first)
            fixed += zip(steps, made, strict=True)
    if pairings:
        module.attributes["af.state"] = encode_records(pairings)
    return fixed
