"""The pass `emit-loops`. It decides nothing: the IR says how each kernel runs, and on what memory.

Afterwards `@main` takes the bytes of the inputs and the outputs, a table of the weights, and the
arena; with symbolic sizes, also a `SizeTable` and the runtime's rooms. The module's attributes
describe them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, cast

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, memref, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..context import CompileContext
from ..dialects.core.data_sizes import DrawOp, RequireOp
from ..dialects.declared import encode
from ..dialects.dominance import early_uses
from ..dialects.locations import error_at
from ..dialects.open_shapes import symbols_of
from ..dialects.symbols import Sym, Symbol, depends_on_data, may_be_empty, same
from ..dialects.symbols.syntax import parse_size
from ..dialects.vectors.primitives import I64
from ..dialects.vectors.vec import INDEX, integer
from ..dialects.weights import Weight
from ..errors import Error
from ..store.weights import SLACK
from .bufferise import ops
from .bufferise.places import strides_of
from .description import ROOM_WORDS, Kernel, SizeTable
from .emitter import BYTE, Buffer, Emitter
from .guard_bytes import guard_function
from .interface import interface_of
from .launches import (
    bufferised_main,
    described,
    job_of,
    launches_of,
    require_packing,
    scheduled,
    updated_input,
)
from .measuring import Measures
from .plan import Argument, Packed
from .plan_memory import offset_of, room_of, verified_arena, verified_rooms
from .planner import Job, Planned, Planner, guarding
from .records import encode_records, pairings_of
from .rooms import FIRST_ROOM, needs_room
from .to_llvm.module import EXTERNALS, FAILURES, GIVE, RESERVE, SCRATCH_BYTES
from .upstream_ops import CmpiOp

_FILL_GUARD, _CHECK_GUARD = "fill_guard", "check_guard"
_MEASURE, _SYMBOL_VALUES = "measure", -1
_ANY_BYTES = builtin.MemRefType(builtin.i8, [builtin.DYNAMIC_INDEX])


class Written(NamedTuple):
    """A function for each stage, and the positions among the launch's operands of its buffers."""

    functions: list[func.FuncOp]
    operands: list[list[int]]
    declarations: list[func.FuncOp]
    growing_bytes: list[int]


class Compiled(NamedTuple):
    """What `@main` must know of a kernel that was compiled apart from it."""

    names: Sequence[str]
    operands: Sequence[Sequence[int]]
    failures: Sequence[Sequence[str]]
    scratch_bytes: int
    externals: Sequence[Sequence[str]]
    growing_bytes: Sequence[str]


class CodeSink(Protocol):
    def expect(self, weights: Iterable[Weight]) -> None: ...
    def provide(
        self, identity: str, is_ours: bool, write: Callable[[str], Written]
    ) -> Compiled: ...


@dataclass(frozen=True)
class EmitLoopsPass(ModulePass):
    """Afterwards each distinct kernel is functions of loops, and `@main` is the calls of them."""

    name = "emit-loops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        main = bufferised_main(op, self.name)
        inputs, outputs = interface_of(op)
        arena_bytes, guard = verified_arena(op, main)
        rooms = verified_rooms(main, guard)
        measures = Measures(op, main, guard) if symbols_of(op) else None
        writer = _MainWriter(CompileContext.of(ctx), main, arena_bytes, guard, measures)
        made, overwrites = writer.function(), _overwrites(op, main, len(inputs))
        if measures:
            op.attributes["af.table_words"] = encode(measures.table.size)
        if rooms > FIRST_ROOM or (measures and measures.scratch_depends_on_data):
            op.attributes["af.rooms"] = encode(rooms)
        op.body.block.erase_op(main, safe_erase=False)
        op.body.block.add_ops([*writer.declarations.values(), *writer.functions, made])
        op.attributes["af.inputs"] = encode_records(inputs)
        op.attributes["af.outputs"] = encode_records(outputs)
        op.attributes["af.weights"] = encode(list(writer.weights))
        if overwrites:
            op.attributes["af.overwrites"] = encode(overwrites)
        op.attributes["af.kernels"] = encode_records(writer.kernels)


def _overwrites(module: ModuleOp, main: func.FuncOp, inputs: int) -> list[int]:
    """The numbers of the kernels that change what a state held."""
    kept = {main.args[inputs + each.output] for each in pairings_of(module) if each.in_place}
    return [
        number
        for number, launch in enumerate(launches_of(main) if kept else ())
        if ops.root_of(launch.written[0])[0] in kept and updated_input(launch) is not None
    ]


def _write(planned: Planned, job: Job, name: str, symbols: Sequence[Symbol]) -> Written:
    plan, written = planned.plan, Written([], [], [], [])

    def position_of(buffer: Buffer) -> int:
        if buffer is e.symbol_values:
            return _SYMBOL_VALUES
        if isinstance(buffer, Argument | Packed) and buffer.position >= 0:
            return buffer.position
        if buffer not in plan.workspaces:
            raise Error("a stage uses a buffer that is not of its plan")
        return len(job.strides) + plan.workspaces.index(buffer)

    for number, stage in enumerate(plan.stages):
        e = Emitter(plan.target, stage.tasks, plan.options.strict_floats, symbols)
        with guarding(planned.template):
            stage.body(e)
            written.operands.append([position_of(buffer) for buffer in e.buffers])
            written.functions.append(e.function(f"{name}_{number}" if number else name))
            if not planned.template.is_built_in and any(early_uses(written.functions[-1])):
                help = "carry it out with e.fold, or store it in e.scratch"
                raise Error("a vector is used outside the loop or branch that made it", help=help)
        written.growing_bytes.append(e.growing_bytes)
        known = {each.sym_name for each in written.declarations}
        written.declarations.extend(d for d in e.declarations.values() if d.sym_name not in known)
    with guarding(planned.template):
        results = range(len(job.kernel.operands), len(job.strides))
        if not {at for each in written.operands for at in each}.issuperset(results):
            raise Error("no stage stores the result", help="give each element to site.finish")
    return written


class _Callee(NamedTuple):
    name: str
    operands: Sequence[int]


class _MainWriter:
    def __init__(
        self,
        ctx: CompileContext,
        old: func.FuncOp,
        arena_bytes: int,
        guard: int,
        measures: Measures | None,
    ) -> None:
        self.functions: list[func.FuncOp] = []
        self.declarations: dict[str, func.FuncOp] = {}
        self.kernels: list[Kernel] = []
        self.weights: dict[Weight, int] = {}
        self._old, self._guard, self._measures = old, guard, measures
        self._planner, self._sink = Planner.of(ctx), ctx.kernel_code
        for op in old.walk():
            if isinstance(op, ops.ConstantOp):
                self.weights.setdefault(op.weight, len(self.weights))
        if self._sink is not None:
            self._sink.expect(self.weights)
        types = [Buffer(BYTE, strides_of(argument).nbytes).type for argument in old.args]
        table = builtin.MemRefType(_ANY_BYTES, [len(self.weights)])
        rooms = builtin.MemRefType(_ANY_BYTES, [builtin.DYNAMIC_INDEX])
        memory = [_ANY_BYTES] * 2 if measures else [Buffer(BYTE, arena_bytes).type]
        memory += [rooms] * any(
            symbol.from_data for symbol in (measures.symbols if measures else ())
        )
        self._entry = Block(arg_types=[*types, table, *memory])
        self._at_entry: dict[object, SSAValue] = {}
        self._sizings: list[tuple[Operation, func.CallOp]] = []
        """The calls that stand in for those that work on the table, until its length is known."""
        self._callees: dict[Planned, tuple[str, list[_Callee]]] = {}
        for name in (_FILL_GUARD, _CHECK_GUARD) if guard else ():
            emitter = guard_function(self._planner.target, name == _CHECK_GUARD)
            self.functions.append(emitter.function(name))

    def function(self) -> func.FuncOp:
        body = self._translate(self._old.body.block)
        if measures := self._measures:
            self.functions.append(measures.function(_MEASURE, self._planner.target))
            table = self._words(0, measures.table)
            holder = Block(body)
            for number, (op, stand_in) in enumerate(self._sizings):
                Rewriter.replace_op(stand_in, self._sizing(op, stand_in, f"size{number}", table))
            *run, end = [holder.detach_op(op) for op in list(holder.ops)]
            body = list[Operation]()
            measure = [func.CallOp(_MEASURE, [self._index(0), table], []), scf.YieldOp()]
            flag = self._is_set(self._word(SizeTable.MEASURING), body)
            body += [scf.IfOp(flag, [], measure, [*run, scf.YieldOp()]), end]
        self._entry.add_ops(body)
        return func.FuncOp("main", (self._entry.arg_types, ()), Region(self._entry))

    def _translate(self, old: Block) -> list[Operation]:
        made: list[Operation] = []
        truths: dict[SSAValue, SSAValue] = {}
        for op in old.ops:
            match op:
                case ops.LaunchOp():
                    self._launch_unless_empty(op, made)
                case memref.CopyOp() if all(strides_of(x).is_dense for x in op.operands):
                    whole = Buffer(BYTE, strides_of(op.source).nbytes)
                    made.append(memref.CopyOp(*[self._view(x, whole, made) for x in op.operands]))
                case memref.LoadOp():
                    truths[op.res] = self._truth(op.memref, made)
                case scf.IfOp():
                    then, otherwise = self._regions(op)
                    made.append(scf.IfOp(truths[op.cond], [], then, otherwise))
                case scf.WhileOp():
                    made.append(scf.WhileOp([], [], *self._regions(op)))
                case scf.ConditionOp():
                    made.append(scf.ConditionOp(truths[op.condition]))
                case scf.YieldOp() | func.ReturnOp():
                    made.append(type(op)())
                case ops.BindOp() | DrawOp() | RequireOp():
                    self._expect_sizing(op, made)
                case memref.AllocOp() if needs_room(op):
                    self._reserve(op, strides_of(op.memref).nbytes, 0, made)
                case ops.GrowOp():
                    self._reserve(op.operands[0].owner, op.bytes, op.kept, made)
                case ops.GiveOp():
                    source, result = op.operands
                    view = self._view(source, Buffer(BYTE, 0), made)
                    self._ask(GIVE, [self._index(cast(BlockArgument, result).index), view], made)
                case memref.AllocOp() | ops.ViewOp() | ops.ConstantOp() | ops.SizeOp():
                    pass
                case _:
                    raise error_at(op, f"this {op.name} has no place in a bufferised function")
        return made

    def _expect_sizing(self, op: Operation, made: list[Operation]) -> None:
        if self._measures is None:
            raise error_at(op, f"{op.name} needs symbols, and the module declares none")
        for value in op.values if isinstance(op, ops.BindOp) else ():
            self._measures.word_for(value)
        views = [self._view(operand, Buffer(I64, 1), made) for operand in op.operands]
        made.append(stand_in := func.CallOp("", views, []))
        self._sizings.append((op, stand_in))

    def _sizing(self, op: Any, stand_in: Operation, name: str, table: SSAValue) -> list[Operation]:
        measures, target = cast(Measures, self._measures), self._planner.target
        is_check = op.name == RequireOp.name
        e, buffers = (measures.requirement if is_check else measures.binding)(op, target)
        views = dict(zip(buffers, (table, *stand_in.operands), strict=True))
        made: list[Operation] = [
            func.CallOp(name, [self._index(0), *map(views.__getitem__, e.buffers)], [])
        ]
        self.functions.append(e.function(name))
        if isinstance(op, ops.BindOp) and measures.scratch_depends_on_data:
            self._ask(RESERVE, [self._index(0)] * 3, made)
        return made

    def _reserve(self, allocation: Any, size: int, kept: int, made: list[Operation]) -> None:
        start = offset_of(allocation)
        sizes = size + start + self._guard + SLACK, 0 if same(kept, 0) else kept + start
        self._ask(RESERVE, [self._size(n, made) for n in (room_of(allocation) or 0, *sizes)], made)

    def _ask(self, name: str, operands: Sequence[SSAValue], made: list[Operation]) -> None:
        self.declarations[name] = func.FuncOp.external(name, [x.type for x in operands], ())
        made.append(func.CallOp(name, operands, []))

    def _regions(self, op: Operation) -> list[Region]:
        return [Region(Block(self._translate(region.block))) for region in op.regions]

    def _index(self, value: int) -> SSAValue:
        if value not in self._at_entry:
            op = arith.ConstantOp(IntegerAttr(value, INDEX))
            self._entry.add_op(op)
            self._at_entry[value] = op.result
        return self._at_entry[value]

    def _words(self, first: int, buffer: Buffer) -> SSAValue:
        """A part of the table of sizes."""
        if (key := (first, buffer.size)) not in self._at_entry:
            operands = [
                self._entry.args[len(self._old.args) + 2],
                self._index(first * I64.itemsize),
            ]
            self._entry.add_op(
                op := memref.ViewOp.create(operands=operands, result_types=[buffer.type])
            )
            self._at_entry[key] = op.results[0]
        return self._at_entry[key]

    def _word(self, position: int, made: list[Operation] | None = None) -> SSAValue:
        """One that can change is read where it is used, into `made`."""
        if (key := ("word", position)) not in self._at_entry:
            word = memref.LoadOp.get(self._words(position, Buffer(I64, 1)), [self._index(0)])
            index = arith.IndexCastOp(word, INDEX)
            if made is not None:
                made += [word, index]
                return index.result
            self._entry.add_ops([word, index])
            self._at_entry[key] = index.result
        return self._at_entry[key]

    def _size(self, size: int | memref.AllocOp, made: list[Operation]) -> SSAValue:
        if type(size) is int:
            return self._index(size)
        assert self._measures is not None
        return self._word(self._measures.word_for(size), made if depends_on_data(size) else None)

    def _view(
        self, value: SSAValue, buffer: Buffer, made: list[Operation], skip: int = 0
    ) -> SSAValue:
        weights, source = self._entry.args[len(self._old.args) :][:2]
        root, offset = ops.root_of(value)
        maker, moving = root.owner, None
        if isinstance(root, BlockArgument):
            source = self._entry.args[root.index]
        elif isinstance(maker, ops.ConstantOp):
            source = self._entry_of(weights, self.weights[maker.weight], made)
        elif isinstance(maker, memref.AllocOp) and needs_room(maker):
            source = self._entry_of(self._entry.args[-1], (room_of(maker) or 0) * ROOM_WORDS, made)
            offset += offset_of(maker)
        elif isinstance(maker, memref.AllocOp) and self._measures:
            moving = maker
        elif isinstance(maker, memref.AllocOp):
            offset += offset_of(maker)
        start = self._size(offset + skip, made)
        if moving and offset + skip == 0:
            start = self._size(moving, made)
        elif moving:
            made.append(arith.AddiOp(self._size(moving, made), start))
            start = made[-1].results[0]
        sizes = [self._size(buffer.size, made)] if isinstance(buffer.size, Sym) else []
        operands = [source, start, *sizes]
        made.append(memref.ViewOp.create(operands=operands, result_types=[buffer.type]))
        return made[-1].results[0]

    def _entry_of(self, table: SSAValue, position: int, made: list[Operation]) -> SSAValue:
        made.append(memref.LoadOp.get(table, [self._index(position)]))
        return made[-1].results[0]

    def _truth(self, value: SSAValue, made: list[Operation]) -> SSAValue:
        made.append(memref.LoadOp.get(self._view(value, Buffer(BYTE, 1), made), [self._index(0)]))
        return self._is_set(made[-1].results[0], made)

    def _is_set(self, number: SSAValue, made: list[Operation]) -> SSAValue:
        zero = arith.ConstantOp(integer(0, number.type))  # type: ignore
        differs = IntegerAttr(arith.CMPI_COMPARISON_OPERATIONS.index("ne"), builtin.i64)
        test = CmpiOp.create(
            operands=[number, zero.result],
            result_types=[builtin.i1],
            properties={"predicate": differs},
        )
        made += [zero, test]
        return test.result

    def _launch_unless_empty(self, launch: ops.LaunchOp, made: list[Operation]) -> None:
        sizes = [strides_of(result).spec.size for result in launch.written]
        if updated_input(launch) is not None:
            sizes = [launch.kernel.parts[-1].anchor.operand_spec(2).size]
        if not all(map(may_be_empty, sizes)):
            return self._launch(launch, made)
        self._launch(launch, inner := list[Operation]())
        test = self._is_set(self._size(sum(sizes), made), made)
        made.append(scf.IfOp(test, [], [*inner, scf.YieldOp()]))

    def _launch(self, launch: ops.LaunchOp, made: list[Operation]) -> None:
        job = job_of(launch)
        planned = scheduled(self._planner, launch, job)
        symbols = self._measures.symbols if self._measures and job.symbols else []
        buffers = [*_buffers(launch, planned), Buffer(I64, len(symbols))]
        if planned not in self._callees:
            anchor = launch.kernel.parts[-1].anchor.name.partition(".")[2]
            name = f"{anchor}{len(self._callees)}"
            self._callees[planned] = name, self._define(planned, job, name, buffers, symbols)
        name, callees = self._callees[planned]
        used = dict.fromkeys(position for callee in callees for position in callee.operands)
        used.pop(_SYMBOL_VALUES, None)
        views = {at: self._view(launch.operands[at], buffers[at], made) for at in used}
        if self._measures and symbols:
            views[_SYMBOL_VALUES] = self._words(self._measures.first_symbol, buffers[-1])
        guards = self._guards([launch.operands[at] for at in used], made)
        made += [self._call(_FILL_GUARD, self._index(0), [guard]) for guard in guards]
        for stage, callee in zip(planned.plan.stages, callees, strict=True):
            arguments = [views[position] for position in callee.operands]
            if (tasks := stage.tasks * stage.runs) == 1:
                made.append(self._call(callee.name, self._index(0), arguments))
                continue
            body = Block(arg_types=[INDEX])
            body.add_ops([self._call(callee.name, body.args[0], arguments), scf.ReduceOp()])
            start, stop, step = ([self._size(n, made)] for n in (0, tasks, 1))
            made.append(scf.ParallelOp(start, stop, step, Region(body)))
        made += [self._call(_CHECK_GUARD, self._index(0), [guard]) for guard in guards]
        self.kernels.append(described(launch, name, planned))

    def _define(
        self,
        planned: Planned,
        job: Job,
        name: str,
        buffers: list[Buffer],
        symbols: Sequence[Symbol],
    ) -> list[_Callee]:
        sink: CodeSink | None = self._sink
        if sink is None:
            written = _write(planned, job, name, symbols)
            self._need_scratch(written.growing_bytes)
            self.functions += written.functions
            self.declarations |= {each.sym_name.data: each for each in written.declarations}
            names = (function.sym_name.data for function in written.functions)
            return list(map(_Callee, names, written.operands))
        identity = f"{job.key} {planned.plan.identity}"
        identity += "".join(f" {symbol}" for symbol in symbols)
        is_ours = planned.template.is_built_in and all(
            m.dialect_name() == "core" for m in job.kernel.members
        )
        code = sink.provide(identity, is_ours, lambda name: _write(planned, job, name, symbols))
        self._need_scratch(parse_size(text, symbols) for text in code.growing_bytes)
        for name, operands, failures in zip(code.names, code.operands, code.failures, strict=True):
            declared = func.FuncOp.external(
                name, [INDEX, *(buffers[at].type for at in operands)], ()
            )
            facts = {
                FAILURES: failures,
                SCRATCH_BYTES: code.scratch_bytes,
                EXTERNALS: code.externals,
            }
            declared.attributes |= {key: encode(value) for key, value in facts.items()}
            self.declarations[name] = declared
        return list(map(_Callee, code.names, code.operands))

    def _need_scratch(self, sizes: Iterable[int]) -> None:
        if self._measures:
            self._measures.scratch_bytes |= dict.fromkeys(sizes)

    def _call(self, name: str, task: SSAValue, buffers: Sequence[SSAValue]) -> Operation:
        call = func.CallOp(name, [task, *buffers], [])
        call.attributes["af.kernel"] = encode(len(self.kernels))
        return call

    def _guards(self, values: Sequence[SSAValue], made: list[Operation]) -> list[SSAValue]:
        roots = dict.fromkeys(ops.root_of(value)[0] for value in values if self._guard)
        return [
            self._view(root, Buffer(BYTE, self._guard), made, skip)
            for root in roots
            if isinstance(root.owner, memref.AllocOp)
            and not any(isinstance(use.operation, ops.GrowOp) for use in root.uses)
            for skip in (-self._guard, strides_of(root).nbytes)
        ]


def _buffers(launch: ops.LaunchOp, planned: Planned) -> list[Buffer]:
    """Each of the launch's operands as flat memory, if they are what the plan needs."""
    packed = {each.position: each for each in planned.plan.packed}
    for position in launch.kernel.constants:
        require_packing(launch, position, packed.get(position))
    buffers = [Buffer(each.spec.dtype, each.span) for each in map(strides_of, launch.operands)]
    given = buffers[len(buffers) - len(launch.workspaces) :]
    if [(b.dtype, b.size) for b in given] != [(b.dtype, b.size) for b in planned.plan.workspaces]:
        help = "settle the schedule, and then run the pass plan-memory"
        raise error_at(launch, "the launch lacks the workspaces that its schedule needs", help=help)
    return buffers
