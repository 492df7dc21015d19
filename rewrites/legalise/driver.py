"""Rewrite input dialects into `core`, in program order.

Every type comes from `core`'s inference, so the types that a file left open or got wrong do not
matter. Afterwards only `core`, `scf` and `func` ops remain, and tuples are flattened.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from ...dialects.core.builder import Builder, Value
from ...dialects.core.ops import ConditionOp, ConstantOp, CoreOp
from ...dialects.declared import attrs_of
from ...dialects.locations import error_at, spans_of
from ...dialects.program import functions, input_names, remove_dead_ops
from ...dialects.shapes import spec_of
from ...errors import Error
from ..context import CompileContext
from ..language.definition import Rule
from ..language.instantiate import Instance
from ..language.matcher import Matcher

Lowered: TypeAlias = "Value | Sequence[Lowered] | None"
"""What a source value becomes: a tensor, a tuple of them, or nothing."""

F = TypeVar("F", bound=Callable[..., Any])


class Legalisations:
    """One dialect's table: for each op's name, `function(b, *operands, **attrs)`.

    `b` is the `Legaliser`. The function returns what the op's result becomes, or a sequence of
    those if the op has several results.
    """

    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., Lowered]] = {}

    def of(self, *names: str) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.functions.update(dict.fromkeys(names, function))
            return function

        return register

    def add_rule(self, rule: Rule) -> Rule:
        """Legalise an op by a rule from it to `core`. Usable as a decorator above `@rule`.

        An op's rules are tried in order, ahead of a function that was registered before them.
        """
        if len(rule.calls) != 1:
            raise Error(f"legalisation {rule.name} must match exactly one op", rule.origin)
        name = rule.calls[0].name
        entry = self.functions.get(name)
        if not isinstance(entry, ByRules):
            entry = self.functions[name] = ByRules(entry)
        entry.rules.append(rule)
        return rule


class ByRules:
    """The legalisation of one op by the first of its rules that matches."""

    def __init__(self, fallback: Callable[..., Lowered] | None) -> None:
        self.rules: list[Rule] = []
        self.fallback = fallback

    def __call__(self, b: Legaliser, /, *operands: Any, **attrs: Any) -> Lowered:
        notes: list[str] = []
        for rule in self.rules:
            matcher = Matcher(rule, explains=self.fallback is None)
            if (bindings := matcher.match_values(b.op, operands)) is not None:
                values = Instance(rule, bindings, b).lowered()
                made = {root.index: value for root, value in zip(rule.source, values, strict=True)}
                results = [made.get(result.index) for result in b.op.results]
                unmade = (r for r in b.op.results if r.index not in made and r.first_use)
                if (missing := next(unmade, None)) is None:
                    return results[0] if len(results) == 1 else results
                notes.append(
                    f"rule {rule.name} does not give result {missing.index}, which is used"
                )
            elif matcher.miss is not None:
                origin = f"{Path(rule.origin.source or '').name}:{rule.origin.line}"
                notes.append(f"rule {rule.name} ({origin}): {matcher.miss.reason}")
        if self.fallback is not None:
            return self.fallback(b, *operands, **attrs)
        raise Error(
            "no rule converts this form of the op to core",
            notes=notes,
            help="add a legalisation for it in a plugin, and load that with --plugin FILE.py",
        )


class Legaliser(Builder):
    """A builder that also knows `op`, the source op at hand, and can inline source regions."""

    op: Operation

    def __init__(self, block: Block, table: Mapping[str, Callable[..., Lowered]]) -> None:
        super().__init__(block)
        self.table = table
        self.lowered: dict[SSAValue, Any] = {}

    def inline(self, region: Region, arguments: Sequence[Lowered]) -> list[Any]:
        """Legalise a source region here, and return what its terminator's operands became."""
        outer = getattr(self, "op", None), self.location
        self.lowered.update(zip(region.block.args, arguments, strict=True))
        *body, terminator = region.block.ops
        for op in body:
            self.legalise(op)
        self.op, self.location = cast(Operation, outer[0]), outer[1]
        return [self.lowered[operand] for operand in terminator.operands]

    def legalise(self, op: Operation) -> None:
        self.op, self.location = op, op.location
        try:
            result = self._convert(op, [self.lowered[operand] for operand in op.operands])
        except Error as error:
            if error.where is not None or not spans_of(op.location):
                raise
            raise error_at(
                op, f"{op.name}: {error.message}", *error.notes, help=error.help
            ) from None
        results = [result] if len(op.results) == 1 else list(result or ())
        results += [None] * (len(op.results) - len(results))
        self.lowered.update(zip(op.results, results, strict=False))

    def _convert(self, op: Operation, operands: list[Any]) -> Any:
        if (function := self.table.get(op.name)) is not None:
            return function(self, *operands, **attrs_of(op))
        match op:
            case ConstantOp():
                return self.constant(op.weight.array)
            case CoreOp() if op.dialect_name() == "core":
                return self.emit(type(op), operands, op.attrs)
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
                raise Error(
                    "no legalisation converts this op to core",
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
    return [value for item in lowered for value in flatten(item)]


def legalise_function(function: func.FuncOp, table: Mapping[str, Callable[..., Lowered]]) -> None:
    block = Block(arg_types=function.body.block.arg_types)
    for name, old, new in zip(input_names(function), function.args, block.args, strict=True):
        new.name_hint = old.name_hint
        if not (spec := spec_of(old.type)).is_static:
            raise Error(f"the shape of input {name} is open: {spec}", help="give it with --shape")
    legaliser = Legaliser(block, table)
    returned = legaliser.inline(function.body, [legaliser.value(arg) for arg in block.args])
    results = [value.ssa for value in flatten(returned)]
    block.add_op(func.ReturnOp(*results))
    if function.res_attrs is not None and len(function.res_attrs) != len(results):
        function.res_attrs = None
    source_constants = [op for op in function.walk() if isinstance(op, ConstantOp)]
    function.body.erase_block(0, safe_erase=False)
    for constant in source_constants:
        # Erased ops wait for the cycle collector, and their weights must not.
        constant.properties = {}
    function.body.add_block(block)
    function.function_type = FunctionType.from_lists(block.arg_types, [r.type for r in results])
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
        table = table_for(CompileContext.of(ctx), {inner.dialect_name() for inner in op.walk()})
        for function in functions(op):
            legalise_function(function, table)
