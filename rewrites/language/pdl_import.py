"""Patterns of MLIR's PDL dialect as rules, with PDL's meaning.

Matched ops may have other users, and attributes that a pattern does not name may be anything.
Operands and results are of fixed number. Of native functions, only a few of the exporter's are
known. Anything else is refused by name.
"""

from __future__ import annotations

from typing import Any

from xdsl.dialects import pdl
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.declared import decode
from ...dialects.locations import error_at, spans_of
from ...dialects.shapes import Spec
from ...errors import Error, Span
from . import pdl_export as native
from .definition import Rule, rewrite
from .meanings import spec_or_type
from .terms import Attrs, AttrVariable, Call, Check, Tensor, Variable, calls


def import_pdl(module: ModuleOp) -> list[Rule]:
    patterns = [op for op in module.walk() if isinstance(op, pdl.PatternOp)]
    return [_Reader(pattern, number).read() for number, pattern in enumerate(patterns)]


class _Reader:
    def __init__(self, pattern: pdl.PatternOp, number: int) -> None:
        self.pattern = pattern
        self.name = pattern.sym_name.data if pattern.sym_name else f"pattern_{number}"
        self.terms: dict[SSAValue, Any] = {}
        self.where: list[Check] = []
        self.example: dict[str, Spec] = {}
        self.replaced: list[tuple[Tensor, Any]] = []
        self.matched: list[Call] = []

    def read(self) -> Rule:
        at: Operation = self.pattern
        try:
            for at in self.pattern.body.ops:
                self._match(at)
            for inner in at.regions[0].ops:
                self._rewrite(at := inner)
            at = self.pattern
            return self._rule()
        except Error as error:
            raise error_at(at, f"pattern {self.name}: {error.message}") from None

    def _rule(self) -> Rule:
        if not self.replaced:
            raise Error("it replaces no result")
        roots, results = zip(*self.replaced, strict=True)
        for call in set(self.matched) - set(calls(roots)):
            raise Error(f"it matches {call.name}, which no replaced op uses")
        return Rule.of(
            self.name,
            rewrite(roots, to=results, where=self.where),
            next(iter(spans_of(self.pattern.location)), Span(None)),
            benefit=self.pattern.benefit.value.data,
            examples=self.example,
        )

    def _term(self, handle: SSAValue) -> Any:
        if handle not in self.terms:
            raise Error("it uses a type that nothing binds")
        return self.terms[handle]

    def _has_type(self, value: Tensor, handle: SSAValue) -> None:
        if handle not in self.terms:
            self.terms[handle] = value.type
            return
        self.where.append(value.type == (wanted := self.terms[handle]))
        spec = spec_or_type(wanted) if isinstance(wanted, Attribute) else None
        if isinstance(value, Variable) and isinstance(spec, Spec):
            self.example[value.name] = spec

    def _either(self, op: Operation) -> None:
        """What means the same while matching and while rewriting."""
        match op:
            case pdl.TypeOp():
                if op.constantType is not None:
                    self.terms[op.result] = op.constantType
            case pdl.AttributeOp() if op.value is not None:
                self.terms[op.output] = op.value
            case pdl.ResultOp() if op.index.value.data < len(self.terms[op.parent_].results):
                self.terms[op.val] = self.terms[op.parent_].results[op.index.value.data]
            case pdl.ResultOp():
                raise Error(f"the op has no result {op.index.value.data}")
            case pdl.ApplyNativeConstraintOp() | pdl.ApplyNativeRewriteOp():
                raise Error(f'the native function "{op.constraint_name.data}" is not known')
            case pdl.AttributeOp():
                raise Error("a pdl.attribute with a type cannot be imported")
            case _:
                raise Error(f"{op.name} cannot be imported")

    def _match(self, op: Operation) -> None:
        name = (op.results[0].name_hint if op.results else None) or f"v{len(self.terms)}"
        match op:
            case pdl.OperandOp():
                self.terms[op.value] = variable = Variable(name)
                if op.value_type is not None:
                    self._has_type(variable, op.value_type)
            case pdl.AttributeOp() if op.value is None and op.value_type is None:
                self.terms[op.output] = AttrVariable(name)
            case pdl.OperationOp():
                call = self._call(op, len(op.type_values), decodes=True)
                call.shared, call.rest = True, Attrs(f"rest{len(self.matched)}")
                self.matched.append(call)
                for result, type in zip(call.results, op.type_values, strict=True):
                    self._has_type(result, type)
            case pdl.ApplyNativeConstraintOp() if not op.is_negated.value.data:
                self._constraint(op)
            case pdl.RewriteOp():
                if op.name_ is not None:
                    raise Error(f'the native function "{op.name_.data}" is not known')
            case _:
                self._either(op)

    def _constraint(self, op: pdl.ApplyNativeConstraintOp) -> None:
        match op.constraint_name.data, [self.terms.get(arg) for arg in op.args]:
            case native.IS_CONSTANT, [Variable() as variable]:
                variable.constant = True
            case native.IS_FILLED_WITH, [Variable() as variable, Attribute() as number]:
                for call in self.matched:
                    if any(operand is variable for operand in call.operands):
                        raise Error(f"{native.IS_FILLED_WITH} must come before its value's use")
                self.terms[op.args[0]] = decode(number)
            case native.IS_PRIVATE, [Call() as call, *_]:
                call.shared = False
            case native.HAS_DEFAULTS, [Call() as call, _]:
                call.rest = None
            case _:
                self._either(op)

    def _call(self, op: pdl.OperationOp, results: int, *, decodes: bool) -> Call:
        if op.opName is None:
            raise Error("a pdl.operation without a name cannot be imported")
        attrs: dict[str, Any] = {}
        for key, handle in zip(op.attributeValueNames, op.attribute_values, strict=True):
            term = self._term(handle)
            attrs[key.data] = decode(term) if decodes and isinstance(term, Attribute) else term
        operands = [self._term(operand) for operand in op.operand_values]
        self.terms[op.op] = call = Call.of(op.opName.data, operands, attrs, results)
        return call

    def _rewrite(self, op: Operation) -> None:
        match op:
            case pdl.OperationOp():
                is_core = op.opName is not None and op.opName.data.startswith("core.")
                call = self._call(op, len(op.type_values) or 1, decodes=is_core)
                types = enumerate(map(self._term, op.type_values))
                call.types = {index: type for index, type in types if type is not None}
            case pdl.ReplaceOp():
                old: Call = self.terms[op.op_value]
                new = [self._term(value) for value in op.repl_values]
                if op.repl_operation is not None:
                    new = self.terms[op.repl_operation].results
                if len(new) != len(old.results):
                    raise Error(f"it replaces {len(old.results)} results with {len(new)}")
                self.replaced += zip(old.results, new, strict=True)
            case pdl.ApplyNativeRewriteOp() if op.res and op.args:
                if op.constraint_name.data == native.INFER_TYPE:
                    self.terms[op.res[0]] = None
                elif op.constraint_name.data == native.CONSTANT:
                    self.terms[op.res[0]] = decode(self._term(op.args[0]))
                else:
                    self._either(op)
            case _:
                self._either(op)
