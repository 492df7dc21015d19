"""Rules as patterns of MLIR's PDL dialect.

What PDL cannot say becomes a native constraint or rewrite: ours are named `af.*`, and a rule's own
checks and computations keep their functions' names. Each commuted or optional form is a pattern.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xdsl.dialects import pdl
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialects.declared import REQUIRED, encode
from ...errors import Error
from .definition import Rule
from .meanings import defaults_of, meaning_of
from .terms import (
    Attr,
    AttrVariable,
    Call,
    Computed,
    Many,
    Member,
    Otherwise,
    Property,
    Result,
    Tensor,
    Variable,
    placeholders,
    walk,
)

IS_CONSTANT = "af.is_constant"
IS_FILLED_WITH = "af.is_filled_with"
IS_PRIVATE = "af.is_used_only_by"
HAS_DEFAULTS = "af.has_defaults_except"
INFER_TYPE = "af.infer_type"
CONSTANT = "af.constant"

_ATTRIBUTE, _VALUE = pdl.AttributeType(), pdl.ValueType()


def export_pdl(rules: Iterable[Rule]) -> ModuleOp:
    patterns: list[Operation] = []
    for rule in rules:
        for number, (swapped, absent) in enumerate(_forms(rule)):
            name = f"{rule.name}.{number}" if number else rule.name
            body = _Pattern(rule, swapped, absent).build()
            patterns.append(pdl.PatternOp(min(max(rule.benefit, 0), 2**15 - 1), name, body))
    return ModuleOp(patterns)


def _forms(rule: Rule) -> Iterator[tuple[set[Call], set[Variable]]]:
    pairs = [call for call in rule.calls if len(call.operands) == 2 and call.op is not None]
    commuting = [call for call in pairs if call.op and meaning_of(call.op).commutes]
    optional = [term for term in walk(rule.source) if isinstance(term, Variable) and term.optional]
    for flips in itertools.product((False, True), repeat=len(commuting)):
        for gaps in itertools.product((False, True), repeat=len(optional)):
            yield set(itertools.compress(commuting, flips)), set(itertools.compress(optional, gaps))


class _Pattern:
    def __init__(self, rule: Rule, swapped: set[Call], absent: set[Variable]) -> None:
        self.rule, self.swapped, self.absent = rule, swapped, absent
        self.block = self.matching = Block()
        self.handles: dict[Any, SSAValue] = {}

    def build(self) -> Region:
        rule = self.rule
        for call in rule.calls:
            self._match(call)
        for call in rule.calls:
            self._constrain(call)
        for condition in rule.where:
            self._require(condition.function.__name__, *map(self._handle, condition.args))
        self.block = Block()
        given = dict(zip(rule.source, rule.result, strict=True))
        new = [[self._replacement(result, given) for result in call.results] for call in rule.roots]
        for call, values in zip(rule.roots, new, strict=True):
            self.block.add_op(pdl.ReplaceOp(self.handles[call], repl_values=values))
        root = self.handles[rule.roots[0]] if len(rule.roots) == 1 else None
        self.matching.add_op(pdl.RewriteOp(root, Region(self.block)))
        return Region(self.matching)

    def _add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def _require(self, name: str, *args: SSAValue) -> None:
        self.block.add_op(pdl.ApplyNativeConstraintOp(name, args, []))

    def _native(self, name: str, args: Sequence[SSAValue], gives: Attribute) -> SSAValue:
        matching = self.block is self.matching
        kind = pdl.ApplyNativeConstraintOp if matching else pdl.ApplyNativeRewriteOp
        return self._add(kind(name, args or [self._handle(None)], [gives]))

    def _operation(
        self,
        call: Call,
        operands: list[SSAValue],
        attrs: dict[str, SSAValue],
        types: list[SSAValue],
    ) -> None:
        names = [StringAttr(key) for key in attrs]
        made = pdl.OperationOp(call.name, names, operands, list(attrs.values()), types)
        self.handles[call] = self._add(made)

    def _is_stored(self, call: Call, key: str) -> bool:
        """An attribute that has its default is left off an op, where PDL would miss it."""
        plain = next(placeholders(call.attrs[key]), None) is None
        if not (plain or isinstance(call.attrs[key], AttrVariable)):
            return False
        return call.op is None or defaults_of(call.op).get(key, REQUIRED) is REQUIRED

    def _match(self, call: Call) -> None:
        terms = [x for x in call.operands if not (isinstance(x, Variable) and x in self.absent)]
        operands = [self._match_operand(term) for term in terms]
        stored = {key: term for key, term in call.attrs.items() if self._is_stored(call, key)}
        for term in stored.values():
            if isinstance(term, AttrVariable) and term not in self.handles:
                self.handles[term] = self._add(pdl.AttributeOp())
        attrs = {key: self._handle(term) for key, term in stored.items()}
        types = [self._add(pdl.TypeOp()) for _ in call.results]
        self.handles.update(((result, "type"), t) for result, t in zip(call.results, types))
        self._operation(call, operands[:: -1 if call in self.swapped else 1], attrs, types)

    def _match_operand(self, term: Any) -> SSAValue:
        if isinstance(term, Result) or (isinstance(term, Tensor) and term in self.handles):
            return self._handle(term)
        value = self._add(pdl.OperandsOp(None) if isinstance(term, Many) else pdl.OperandOp())
        if not isinstance(term, Variable):
            self._require(IS_FILLED_WITH, value, self._handle(term))
            return value
        if term.constant:
            self._require(IS_CONSTANT, value)
        self.handles[term] = value
        return value

    def _constrain(self, call: Call) -> None:
        op = self.handles[call]
        for key, term in call.attrs.items():
            if not self._is_stored(call, key):
                self._bind(term, self._native("af.attribute", [op, self._handle(key)], _ATTRIBUTE))
        if call.rest is not None:
            named = self._handle(tuple(call.attrs))
            self._bind(call.rest, self._native("af.attributes_except", [op, named], _ATTRIBUTE))
        elif call.op is None or defaults_of(call.op).keys() - call.attrs.keys():
            self._require(HAS_DEFAULTS, op, self._handle(tuple(call.attrs)))
        if not call.shared and call not in self.rule.roots:
            others = [self.handles[other] for other in self.rule.calls if other is not call]
            self._require(IS_PRIVATE, op, *others)

    def _bind(self, term: Any, value: SSAValue) -> None:
        if isinstance(term, AttrVariable) and term not in self.handles:
            self.handles[term] = value
        else:
            self._require("eq", value, self._handle(term))

    def _replacement(self, root: Result, given: dict[Result, Any]) -> SSAValue:
        term = given.get(root, root)
        if isinstance(term, Result) and term.call not in self.handles:
            self.handles[term, "type"] = self.handles[root, "type"]
        return self._value(term, self.handles[root, "type"])

    def _value(self, term: Any, *like: SSAValue) -> SSAValue:
        if isinstance(term, Otherwise):
            return self._value(term.fallback if term.optional in self.absent else term.optional)
        if isinstance(term, Tensor):
            return self._handle(term)
        return self._native(CONSTANT, [self._handle(term), *like], _VALUE)

    def _handle(self, term: Any) -> SSAValue:
        if not isinstance(term, Tensor | Attr):
            return self._literal(term)
        if term not in self.handles:
            self.handles[term] = self._compute(term)
        return self.handles[term]

    def _literal(self, value: Any) -> SSAValue:
        if next(placeholders(value), None) is not None:
            return self._native("af.tuple", list(map(self._handle, value)), _ATTRIBUTE)
        try:
            attribute = StringAttr("none") if value is None else encode(value)
        except Error:
            attribute = StringAttr(repr(value))
        return self._add(pdl.AttributeOp(attribute))

    def _compute(self, term: Any) -> SSAValue:
        match term:
            case Result():
                if term.call not in self.handles:
                    self._create(term.call)
                return self._add(pdl.ResultOp(term.index, self.handles[term.call]))
            case Computed():
                args = list(map(self._handle, term.args))
                return self._native(term.function.__name__, args, _ATTRIBUTE)
            case Property():
                gives = pdl.TypeType() if term.name == "type" else _ATTRIBUTE
                return self._native(f"af.{term.name}", [self._handle(term.of)], gives)
            case Member():
                args = [self._handle(term.group), self._handle(term.index)]
                return self._native("af.member", args, _VALUE)
            case Otherwise():
                return self._value(term)
            case _:
                return self._literal(None)

    def _create(self, call: Call) -> None:
        terms = [x for x in call.operands if not (isinstance(x, Variable) and x in self.absent)]
        operands = [self._value(term) for term in terms]
        attrs = {key: self._handle(term) for key, term in call.attrs.items()}
        rest = [] if call.rest is None else [self._handle(call.rest)]
        types: list[SSAValue] = []
        for result in call.results:
            if (known := self.handles.get((result, "type"))) is None:
                given = [self._handle(each) for each in call.types.values()]
                args = [self._handle(call.name), *operands, *attrs.values(), *rest, *given]
                known = self._native(INFER_TYPE, args, pdl.TypeType())
            types.append(known)
        self._operation(call, operands, attrs, types)
        if rest:
            setter = pdl.ApplyNativeRewriteOp("af.set_attributes", [self.handles[call], *rest], [])
            self.block.add_op(setter)
