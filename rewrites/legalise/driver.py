"""Rewrite input dialects into `core`, in program order.

Every type comes from `core`'s inference, so the types that a file left open or got wrong do not
matter. Afterwards only `core`, `scf` and `func` ops remain, and tuples are flattened.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, cast

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from ... import limits
from ...context import CompileContext
from ...dialects.core.builder import Builder, Value
from ...dialects.core.data_sizes import DATA_SIZE_OPS, names_data_sizes
from ...dialects.core.ops import ConditionOp, ConstantOp, CoreOp, IotaOp, SliceOp
from ...dialects.core.shape_values import sizes_of
from ...dialects.declared import attrs_of
from ...dialects.locations import error_at, op_at, shown_name, spans_of
from ...dialects.open_shapes import symbols_of
from ...dialects.program import functions, input_names, remove_dead_ops
from ...dialects.shapes import Shape, is_one_or_equal, spec_of
from ...dialects.symbols import Size, depends_on_data, hint, same, symbols_in
from ...errors import Error
from .blockers import Blocker, Survey, UnsupportedOp, refusal
from .data_questions import DataQuestions
from .data_sizes import DataSizes, remove_idle_binds, seems_empty
from .open_shapes import Guards

Lowered: TypeAlias = "Value | Sequence[Lowered] | None"
"""What a source value becomes: a tensor, a tuple of them, or nothing."""

_AMPLER = 32


class Legaliser(Builder):
    """A builder that also knows `op`, the source op at hand, and can inline source regions."""

    op: Operation

    def __init__(
        self,
        block: Block,
        table: Mapping[str, Callable[..., Lowered]],
        *,
        strict_floats: bool = False,
        guards: Guards | None = None,
        keeps_state: bool = False,
    ) -> None:
        super().__init__(block)
        self.table = table
        self.strict_floats = strict_floats
        self.keeps_state = keeps_state
        self._once: dict[Hashable, list[Value]] = {}
        self.lowered: dict[SSAValue, Any] = {}
        self.guards = guards
        self.symbol_names = (
            {symbol.name for symbol in symbols_of(guards.module)} if guards else set()
        )
        self.has_symbols = bool(self.symbol_names)
        self.found_sizes: dict[SSAValue, Any] = {}
        self.data = DataSizes(self)

    def inline(self, region: Region, arguments: Sequence[Lowered]) -> list[Any]:
        """Legalise a source region here, and return what its terminator's operands became."""
        outer = getattr(self, "op", None), self.location
        self.lowered.update(zip(region.block.args, arguments, strict=True))
        *body, terminator = region.block.ops
        for index, op in enumerate(body):
            try:
                self.legalise(op)
            except Error as error:
                Survey(self).after(op, error, body[index + 1 :])
                raise
        self.op, self.location = cast(Operation, outer[0]), outer[1]
        return [self.lowered[operand] for operand in terminator.operands]

    def legalise(self, op: Operation) -> None:
        self.op, self.location = op, op.location
        operands = [self.lowered[operand] for operand in op.operands]
        if self.guards:
            self.guards.unequal.clear()
        try:
            result = DataQuestions(self, partial(self._convert, op), operands).settle()
        except Exception as error:
            if self.guards and self.has_symbols:
                # With numbers, either the op has a way or the refusal names them.
                self.op, why = op, f"which needs numbers: {getattr(error, 'message', error)}"
                self.guards.correct_guesses()
                self.guards.pin(self._sizes_in(operands), why)
                self.guards.pin_all(why)
            if not isinstance(error, Error):
                raise
            if error.where is None and spans_of(op.location):
                placed = error_at(op, f"{shown_name(op)}: {error.message}", *error.notes)
                error.message, error.where, error.notes = placed.message, placed.where, placed.notes
            raise
        results = [result] if len(op.results) == 1 else list(result or ())
        results += [None] * (len(op.results) - len(results))
        self.lowered.update(zip(op.results, results, strict=False))

    def emit(self, op: type[CoreOp], operands: Sequence[Any], attrs: Mapping[str, Any]) -> Value:
        for x in operands:
            if isinstance(x, Value) and x.rank > limits.RANK:  # NumPy could not broadcast it.
                limits.check_shape(x.shape)
        if op is SliceOp and self.has_symbols:
            attrs = {**attrs, "shape": tuple(map(self._ample, attrs["shape"]))}
        elif op is IotaOp and self.has_symbols:
            attrs = {"size": self._ample(attrs["size"])}
        return super().emit(op, operands, attrs)

    def broadcast_to(self, x: Value, shape: Shape) -> Value:
        for own, wanted in zip(x.shape[::-1], shape[::-1], strict=False):
            # A state's open axis is likelier to equal a size that is 1 for now than to spread it.
            if self.guards and self.keeps_state and is_one_or_equal(own, wanted):
                self.guards.correct_guess(wanted - own)
        return super().broadcast_to(x, shape)

    def _ample(self, size: Size) -> Size:
        return self.data.size(self.constant(size), "a size") if seems_empty(size) else size

    def _sizes_in(self, lowered: Any) -> Any:
        if isinstance(lowered, Value):
            contents = (
                None if lowered.known is not None else sizes_of(lowered.ssa, self.found_sizes)
            )
            return lowered.shape, () if contents is None else list(contents.flat)
        return (
            [self._sizes_in(each) for each in lowered] if isinstance(lowered, list | tuple) else ()
        )

    def usually_equal(self, first: Size, second: Size) -> bool:
        """`first == second`. Where a state's size is only a guess so far, it is made to fit."""
        if self.guards and not same(hint(first), hint(second)):
            self.guards.correct_guess(first - second)
        return same(first, second) or (not depends_on_data((first, second)) and first == second)

    def once(self, key: Hashable, make: Callable[[], list[Value]]) -> list[Value]:
        """What many ops of a block need alike. Sizes from data would else differ in name."""
        if (self.block, key) not in self._once:
            self._once[self.block, key] = make()
        return self._once[self.block, key]

    def cause(self) -> str:
        return op_at(self.op)

    def unsupported(self, kind: str) -> Error:
        """What to raise for an op without a meaning. A refusal lists all such `kind`s together."""
        error = UnsupportedOp("this op is not supported")
        error.kind = kind
        return error

    def call(
        self, function: Callable[..., Lowered], operands: Sequence[Any], attrs: Mapping[str, Any]
    ) -> Any:
        """Run an entry of the table. One that is not `symbolic` gets ints, under a guard."""
        if self.guards and self.has_symbols and not getattr(function, "symbolic", False):
            self.guards.pin(
                sizes := self._sizes_in(operands), "whose legalisation was written for ints"
            )
            for symbol in symbols_in(sizes):
                operator.index(symbol.size)
        return function(self, *operands, **attrs)

    def _convert(self, op: Operation, operands: list[Any]) -> Any:
        if (function := self.table.get(op.name)) is not None:
            return self.call(function, operands, attrs_of(op))
        match op:
            case ConstantOp():
                return self.constant(op.weight.array)
            case CoreOp() if not (self.has_symbols and names_data_sizes(op)):
                return self.emit(type(op), operands, op.attrs)
            case _ if isinstance(op, (CoreOp, *DATA_SIZE_OPS)):
                # What it needs of its sizes is checked already, by the ops around it.
                copy = op.clone(value_mapper=dict(zip(op.operands, (x.ssa for x in operands))))
                results = list(map(self.value, self.insert(copy).results))
            case ConditionOp():
                return operands[0]
            case scf.IfOp():
                first, second = op.regions
                results = self.if_(
                    operands[0], lambda: self.inline(first, ()), lambda: self.inline(second, ())
                )
            case scf.WhileOp():
                results = self._while(op, operands)
            case _:
                raise Blocker(
                    f"no legalisation converts {'this op' if spans_of(op.location) else op.name}"
                    " to core",
                    help="add one in a plugin, and load it with --plugin FILE.py",
                )
        return results[0] if len(results) == 1 else results

    def _while(self, op: scf.WhileOp, state: list[Value]) -> list[Value]:
        def test(*values: Value) -> list[Value]:
            return self.inline(op.before_region, values)

        def step(*values: Value) -> list[Value]:
            return self.inline(op.after_region, test(*values)[1:])

        return test(*self.while_(state, lambda *values: test(*values)[0], step))[1:]


def flatten(lowered: Lowered) -> list[Value]:
    if lowered is None:
        raise Error("a result of the program has no value")
    if isinstance(lowered, Value):
        return [lowered]
    if not isinstance(lowered, Sequence):
        raise Error("a result of the program must be a fixed number of tensors")
    return [value for item in lowered for value in flatten(item)]


def legalise_function(
    function: func.FuncOp,
    table: Mapping[str, Callable[..., Lowered]],
    *,
    strict_floats: bool = False,
    guards: Guards | None = None,
    keeps_state: bool = False,
    is_ample: bool = False,
) -> None:
    block = Block(arg_types=function.body.block.arg_types)
    for name, old, new in zip(input_names(function), function.args, block.args, strict=True):
        new.name_hint = old.name_hint
        if not (spec := spec_of(old.type)).is_static:
            raise Error(f"the shape of input {name} is open: {spec}", help="give it with --shape")
    options: dict[str, Any] = {"strict_floats": strict_floats, "keeps_state": keeps_state}
    legaliser = Legaliser(block, table, **options, guards=guards)
    legaliser.typical_size *= _AMPLER if is_ample else 1
    if guards:
        guards.cause = legaliser.cause
    try:
        returned = legaliser.inline(function.body, [legaliser.value(arg) for arg in block.args])
    except Error as error:
        if legaliser.data.causes and not is_ample:
            # A window, say, may be longer than what a size from data was taken to be.
            with suppress(Error):
                return legalise_function(function, table, **options, guards=guards, is_ample=True)
        raise refusal(error) from error.__cause__
    results = [value.ssa for value in flatten(returned)]
    block.add_op(func.ReturnOp(*results))
    if function.res_attrs is not None and len(function.res_attrs) != len(results):
        function.res_attrs = None
    function.body.erase_block(0, safe_erase=False)
    function.body.add_block(block)
    function.function_type = FunctionType.from_lists(block.arg_types, [r.type for r in results])
    remove_dead_ops(function)
    while legaliser.has_symbols and remove_idle_binds(function):
        remove_dead_ops(function)


def table_for(ctx: CompileContext, dialects: Iterable[str]) -> dict[str, Callable[..., Lowered]]:
    table: dict[str, Callable[..., Lowered]] = {}
    for plugin in ctx.plugins:
        for dialect in sorted(plugin.legalisations.keys() & dialects):
            table |= plugin.legalisations[dialect]().functions
    return table


@dataclass(frozen=True)
class LegalisePass(ModulePass):
    """Afterwards no op of an input dialect remains; if one must, fail and say why."""

    name = "legalise"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        context = CompileContext.of(ctx)
        table = table_for(context, {inner.dialect_name() for inner in op.walk()})
        legalise = partial(
            legalise_function,
            table=table,
            strict_floats=context.options.strict_floats,
            keeps_state=bool(context.options.state),
        )
        for function in functions(op):
            guards = Guards(op)
            guards.run(partial(legalise, function, guards=guards))
