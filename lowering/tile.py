"""Turn each distinct kernel into functions of loops, and `@main` into the calls of them.

Afterwards `@main` takes the bytes of the inputs, the outputs, the weights and the arena, and the
module's attributes describe them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, memref, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from ..dialects.core import ops as core
from ..dialects.declared import decode, encode
from ..dialects.kernel.ops import FusedOp
from ..dialects.locations import error_at, spans_of
from ..dialects.program import NAME, argument_attrs, main_function
from ..dialects.shapes import spec_of
from ..rewrites.context import CompileContext
from .bufferise import ops
from .bufferise.arena import SLACK, Lifetime, live_peak, plan_arena
from .bufferise.blob import Stored
from .bufferise.chores import guard_function
from .bufferise.layout import layout_of
from .bufferise.schedule import Address, Launch, Schedule
from .emitter import BYTE, INDEX, Buffer
from .plan import Plan
from .target import target_for
from .upstream_ops import CmpiOp

_FILL_GUARD, _CHECK_GUARD = "fill_guard", "check_guard"


@dataclass(frozen=True)
class TilePass(ModulePass):
    name = "tile"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        main, options = main_function(op), CompileContext.of(ctx).options
        types = (*main.function_type.inputs, *main.function_type.outputs)
        if not all(isinstance(type, builtin.MemRefType) for type in types):
            raise error_at(main, "tile needs memrefs", help="run the pass bufferise first")
        schedule = Schedule(main.body.block, target_for(options), options)
        arena_bytes = plan_arena(schedule.lifetimes) + SLACK
        _release_constants(main)
        weights = schedule.blob.lay_out()

        inputs, outputs = list[Any](), list[Any]()
        for argument, attrs in zip(main.args, argument_attrs(main), strict=True):
            spec = layout_of(argument).spec
            entry = decode(attrs[NAME]), spec.shape, spec.dtype
            (outputs if ops.RESULT in attrs else inputs).append(entry)
        sizes = [*(layout_of(argument).nbytes for argument in main.args), weights.size, arena_bytes]
        writer = _MainWriter(schedule, sizes)
        made = writer.function(main.body.block)
        op.body.block.erase_op(main, safe_erase=False)
        op.body.block.add_ops([*writer.functions, made])
        described = {
            "af.inputs": inputs,
            "af.outputs": outputs,
            "af.weights": weights,
            "af.arena_bytes": arena_bytes,
            "af.live_bytes": live_peak(schedule.lifetimes),
            "af.kernels": writer.kernels,
        }
        op.attributes |= {key: encode(value) for key, value in described.items()}


def _release_constants(main: func.FuncOp) -> None:
    for op in main.walk():
        inside_kernel = isinstance(op.parent_op(), FusedOp)
        if isinstance(op, core.ConstantOp | ops.ConstantOp) and not inside_kernel:
            op.properties.clear()


def _flops(op: core.CoreOp) -> int:
    match op:
        case core.MatmulOp():
            return 2 * op.spec.size * spec_of(op.operands[0].type).shape[-1]
        case core.ConvOp():
            return 2 * op.spec.size * spec_of(op.operands[1].type).size // op.spec.shape[-1]
        case core.PoolOp():
            return op.spec.size * math.prod(op.attrs["window"])
        case core.ElementwiseOp() | core.ReduceOp() | core.ScanOp():
            return spec_of(op.operands[0].type).size
        case _:
            return 0


class _MainWriter:
    def __init__(self, schedule: Schedule, sizes: Sequence[int]) -> None:
        self.schedule = schedule
        self.functions: list[func.FuncOp] = []
        self.kernels: list[tuple[Any, ...]] = []
        self._entry = Block(arg_types=[Buffer(BYTE, size).type for size in sizes])
        self._constants: dict[int, SSAValue] = {}
        self._names: dict[Plan, list[str]] = {}
        if schedule.guard_bytes:
            for name in (_FILL_GUARD, _CHECK_GUARD):
                emitter = guard_function(schedule.target, name == _CHECK_GUARD)
                self.functions.append(emitter.function(name))

    def function(self, old: Block) -> func.FuncOp:
        self._entry.add_ops(self._translate(old))
        return func.FuncOp("main", (self._entry.arg_types, ()), Region(self._entry))

    def _translate(self, old: Block) -> list[Operation]:
        made: list[Operation] = []
        truths: dict[SSAValue, SSAValue] = {}
        for op in old.ops:
            match op:
                case _ if op in self.schedule.launches:
                    self._launch(op, self.schedule.launches[op], made)
                case _ if op in self.schedule.deferred:
                    pass
                case memref.CopyOp():
                    whole = Buffer(BYTE, layout_of(op.source).nbytes)
                    ends = [self._view(at, whole, made) for at in self.schedule.operands[op]]
                    made.append(memref.CopyOp(*ends))
                case memref.LoadOp():
                    truths[op.res] = self._truth(self.schedule.operands[op][0], made)
                case scf.IfOp():
                    then, otherwise = self._regions(op)
                    made.append(scf.IfOp(truths[op.cond], [], then, otherwise))
                case scf.WhileOp():
                    made.append(scf.WhileOp([], [], *self._regions(op)))
                case scf.ConditionOp():
                    made.append(scf.ConditionOp(truths[op.condition]))
                case scf.YieldOp() | func.ReturnOp():
                    made.append(type(op)())
                case memref.AllocOp() | ops.ViewOp() | ops.ConstantOp():
                    pass
                case _:
                    raise error_at(op, f"{op.name} has no place in a bufferised function")
        return made

    def _regions(self, op: Operation) -> list[Region]:
        return [Region(Block(self._translate(region.block))) for region in op.regions]

    def _index(self, value: int) -> SSAValue:
        if value not in self._constants:
            op = arith.ConstantOp(IntegerAttr(value, INDEX))
            self._entry.add_op(op)
            self._constants[value] = op.result
        return self._constants[value]

    def _view(self, address: Address, buffer: Buffer, made: list[Operation]) -> SSAValue:
        *_, weights, arena = self._entry.args
        match address.base:
            case Lifetime(offset=start):
                source = arena
            case Stored(offset=start):
                source = weights
            case position:
                source, start = self._entry.args[position], 0
        operands = [source, self._index(start + address.offset)]
        made.append(memref.ViewOp.create(operands=operands, result_types=[buffer.type]))
        return made[-1].results[0]

    def _truth(self, address: Address, made: list[Operation]) -> SSAValue:
        byte = memref.LoadOp.get(self._view(address, Buffer(BYTE, 1), made), [self._index(0)])
        zero = arith.ConstantOp(IntegerAttr(0, builtin.i8))
        differs = IntegerAttr(arith.CMPI_COMPARISON_OPERATIONS.index("ne"), builtin.i64)
        test = CmpiOp.create(
            operands=[byte.res, zero.result],
            result_types=[builtin.i1],
            properties={"predicate": differs},
        )
        made += [byte, zero, test]
        return test.result

    def _launch(self, op: Operation, launch: Launch, made: list[Operation]) -> None:
        plan = launch.plan
        kernel = op.kernel if isinstance(op, ops.LaunchOp) else None
        if plan not in self._names:
            name = f"{kernel.anchor.name.partition('.')[2] if kernel else 'copy'}{len(self._names)}"
            self._names[plan] = [f"{name}_{i}" if i else name for i in range(len(plan.stages))]
            for stage, name in zip(plan.stages, self._names[plan], strict=True):
                self.functions.append(stage.emitter.function(name))
        if not plan.stages:
            return
        views = {buffer: self._view(at, buffer, made) for buffer, at in launch.addresses.items()}
        guards = self._guards(launch.addresses.values(), made)
        made += [self._call(_FILL_GUARD, self._index(0), [guard]) for guard in guards]
        for stage, name in zip(plan.stages, self._names[plan], strict=True):
            buffers = [views[buffer] for buffer in stage.emitter.buffers]
            if stage.tasks == 1:
                made.append(self._call(name, self._index(0), buffers))
                continue
            body = Block(arg_types=[INDEX])
            body.add_ops([self._call(name, body.args[0], buffers), scf.ReduceOp()])
            start, stop, step = ([self._index(n)] for n in (0, stage.tasks, 1))
            made.append(scf.ParallelOp(start, stop, step, Region(body)))
        made += [self._call(_CHECK_GUARD, self._index(0), [guard]) for guard in guards]
        self.kernels.append((self._names[plan][0], plan.template, *_described(launch.ops)))

    def _call(self, name: str, task: SSAValue, buffers: Sequence[SSAValue]) -> Operation:
        call = func.CallOp(name, [task, *buffers], [])
        call.attributes["af.kernel"] = encode(len(self.kernels))
        return call

    def _guards(self, addresses: Iterable[Address], made: list[Operation]) -> list[SSAValue]:
        size = self.schedule.guard_bytes
        blocks = dict.fromkeys(a.base for a in addresses if size and isinstance(a.base, Lifetime))
        return [
            self._view(Address(block, offset), Buffer(BYTE, size), made)
            for block in blocks
            for offset in (0, block.size - size)
        ]


def _described(launched: Sequence[Operation]) -> tuple[list[str], list[str], int, int]:
    """A launch's ops, source spans, operations and bytes."""
    kernels = [op.kernel for op in launched if isinstance(op, ops.LaunchOp)]
    if not kernels:
        return [launched[0].name], [], 0, 2 * layout_of(launched[0].operands[0]).spec.nbytes
    members = [m for k in kernels for m in k.members if not isinstance(m, core.ConstantOp)]
    # Equal broadcasts are merged, so one may come from any line that has the same constant.
    own = [m for m in members if not isinstance(m, core.BroadcastOp)] or members
    spans = dict.fromkeys(span for each in own for span in spans_of(each.location))
    moved = sum(spec_of(x.type).nbytes for k in kernels for x in (*k.operands, *k.results))
    moved -= 2 * sum(spec_of(k.results[0].type).nbytes for k in kernels[:-1])
    return [m.name for m in members], list(map(str, spans)), sum(map(_flops, members)), moved
