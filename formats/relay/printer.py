"""Write Relay text that reads back equal, with every constant bit for bit.

TVM can parse it too, unless a name has characters that its own parser does not take.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...dialects.relay.attributes import DROPPED, Kind
from ...dialects.relay.expressions import (
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Let,
    Op,
    Printable,
    Tuple,
    TupleGetItem,
    Var,
)
from ...dialects.relay.module import IRModule
from ...dialects.relay.objects import Span
from ...dialects.relay.traversal import Steps, run, users
from ...dialects.shapes import Array
from .json_writer import save_json
from .names import spell
from .parser import VERSION
from .scanner import NAMELESS
from .value_parser import IDENTIFIER

_SUFFIXES = {"int16": "i16", "int32": "", "int64": "i64"}
_SUFFIXES |= {"float16": "f16", "float32": "f", "float64": "f64"}
_FLOAT32 = np.finfo(np.float32)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _literal(array: Array) -> str | None:
    """None where TVM's parser would not get these very bits from a literal."""
    if array.ndim or (array.dtype.kind != "b" and array.dtype.name not in _SUFFIXES):
        return None
    value, suffix = array.item(), _SUFFIXES.get(array.dtype.name, "")
    if array.dtype.kind != "f":
        return None if suffix != "" and value == np.iinfo(array.dtype).min else f"{value}{suffix}"
    if math.isnan(value) or 0 < abs(value) < np.finfo(array.dtype).tiny:
        return None
    shortest = str(array[()])
    # A parser rounds twice, to a double and then to the dtype, which can move the last bit.
    in_range = abs(float(shortest)) <= float(np.finfo(array.dtype).max)
    exact = in_range and array.dtype.type(float(shortest)) == array[()]
    return f"{(shortest if exact else repr(value)).removesuffix('.0')}{suffix}"


def _attribute(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_attribute, value))}]"
    if isinstance(value, float):
        is_wide = float(_FLOAT32.max) < abs(value) < math.inf
        return f"{repr(value).removesuffix('.0')}{'f64' if is_wide else 'f'}"
    return _quoted(value) if isinstance(value, str) else str(value)


def _span(span: Span) -> str:
    name = NAMELESS if span.source_name is None else span.source_name.name
    if span.source_name and (name == NAMELESS or not name.isprintable() or re.search('[*"]', name)):
        name = json.dumps(name).replace("*", r"\u002a")
    is_point = (span.end_line, span.end_column) == (span.line, span.column)
    end = "" if is_point else f" to={span.end_line}:{span.end_column}"
    return f"span={name}:{span.line}:{span.column}{end}"


def _global(name: str) -> str:
    return f"@{name if re.fullmatch('[A-Za-z0-9_]+', name) else _quoted(name)}"


class _Printer:
    def __init__(self, annotate: Callable[[Expr], str] | None) -> None:
        self.annotate = annotate
        self.constants: dict[Constant, int] = {}
        self.lines: list[str] = []
        self.indent = ""
        self.count = 0

    def start(self, root: Expr) -> None:
        self.printed: dict[Expr, str] = {}
        self.repeats: dict[str, int] = {}
        self.taken: set[str] = set()
        parents = users(root)
        self.shared = {node for node, found in parents.items() if len(found) > 1}
        self.names = {node.name_hint for node in parents if isinstance(node, Var)}
        self.stems = {name[: m.start()] for name in self.names for m in re.finditer(r"\.\d", name)}

    def _note(self, node: Expr) -> str:
        if self.annotate is not None:
            return self.annotate(node)
        parts = [f"ty={node._checked_type_}"] if node._checked_type_ is not None else []
        parts += [_span(node.span)] if node.span else []
        return f" /* {' '.join(parts)} */" if parts else ""

    def _declare(self, var: Var, *, is_input: bool = False) -> str:
        """An input keeps its name at any price. Other names are made fit for TVM's parser."""
        hint = var.name_hint
        name = hint = f"v{hint}" if hint[:1].isdigit() and not is_input else hint
        while name in self.taken or (name != var.name_hint and name in self.names):
            self.repeats[hint] = self.repeats.get(hint, 0) + 1
            name = f"{hint}{self.repeats[hint]}"
        self.taken.add(name)
        self.printed[var] = f"%{spell(name) or _quoted(name)}"
        type = "" if var.type_annotation is None else f": {var.type_annotation}"
        return f"{self.printed[var]}{type}{self._note(var)}"

    def _meta(self, constant: Constant) -> str:
        return f"meta[relay.Constant][{self.constants.setdefault(constant, len(self.constants))}]"

    def _operand(self, node: Expr) -> Steps[str]:
        """A short name for the node, after the lines that define it."""
        match node:
            case Op():
                return node.name
            case GlobalVar():
                return _global(node.name_hint)
            case Constant():
                return f"{_literal(node.data.array) or self._meta(node)}{self._note(node)}"
            case _ if node in self.printed:
                pass
            case Var():
                self.lines.append(f"{self.indent}free_var {self._declare(node)};")
            case _:
                text = yield self._spelled(node)
                self.printed[node] = f"%{self._number()}"
                self.lines.append(f"{self.indent}{self.printed[node]} = {text};")
        return self.printed[node]

    def _number(self) -> int:
        while str(self.count) in self.names:
            self.count += 1
        self.count += 1
        return self.count - 1

    def _operands(self, nodes: Sequence[Expr]) -> Steps[list[str]]:
        texts: list[str] = []
        for node in nodes:
            texts.append((yield self._operand(node)))
        return texts

    def _spelled(self, node: Expr) -> Steps[str]:
        match node:
            case Call():
                *args, callee = yield from self._operands([*node.args, node.op])
                text = f"{callee}({', '.join(args + self._call_attrs(node, args))})"
            case Tuple():
                fields = yield from self._operands(node.fields)
                text = f"({', '.join(fields)}{',' * (len(fields) == 1)})"
            case TupleGetItem():
                whole = yield self._operand(node.tuple_value)
                is_ambiguous = whole[1:] in self.stems or isinstance(node.tuple_value, Constant)
                text = f"({whole}).{node.index}" if is_ambiguous else f"{whole}.{node.index}"
            case If():
                condition = yield self._operand(node.cond)
                first = yield self._nested(node.true_branch)
                second = yield self._nested(node.false_branch)
                text = f"if ({condition}) {{{first}}} else {{{second}}}"
            case Function():
                return (yield from self.function("fn ", node))
            case Let():
                return f"({(yield self._nested(node, node))})"
            case _:
                return (yield self._operand(node))
        return text + self._note(node)

    def _call_attrs(self, call: Call, args: Sequence[str]) -> list[str]:
        if not isinstance(call.op, Op):
            return []
        operator, texts = call.op.operator, list[str]()
        for index, (key, field) in enumerate(operator.schema.fields.items()):
            value = call.plain_attrs.get(key)
            if field.kind is Kind.OPERAND:
                operand = call.args[index]
                is_constant = isinstance(operand, Constant)
                texts.append(f"{key}={self._meta(operand) if is_constant else args[index]}")
            elif field.kind not in DROPPED and (field.always_written or value != field.default):
                texts.append(f"{key}={_attribute(value)}")
        if operator.names_its_schema:
            texts.append(f'attrs_type_key="{operator.schema.type_key}"')
        return texts

    def function(self, head: str, node: Function) -> Steps[str]:
        is_global = head.startswith("def")
        entries = [self._declare(param, is_input=is_global) for param in node.params]
        for key, value in node.attrs.plain.items():
            entries.append(
                f"{key if IDENTIFIER.fullmatch(key) else _quoted(key)}={_attribute(value)}"
            )
        result = "" if node.ret_type is None else f" -> {node.ret_type}"
        body = yield self._nested(node.body)
        note = (
            (f" /* {_span(node.span)} */" if node.span else "") if is_global else self._note(node)
        )
        return f"{head}({', '.join(entries)}){result} {{{body}}}{note}"

    def _nested(self, node: Expr, opened: Let | None = None) -> Steps[str]:
        outer = self.lines, self.indent
        self.lines, self.indent = [], self.indent + "  "
        text = yield self.sequence(node, opened)
        self.lines, self.indent = outer
        return f"\n{text}\n{self.indent}"

    def sequence(self, node: Expr, opened: Let | None = None) -> Steps[str]:
        while isinstance(node, Let) and (node is opened or node not in self.shared):
            span = f"/* {_span(node.span)} */ " if node.span else ""
            declaration = self._declare(node.var)
            value = yield self._last(node.value)
            self.lines.append(f"{self.indent}let {span}{declaration} = {value};")
            node = node.body
        result = yield self._last(node)
        return "\n".join([*self.lines, self.indent + result])

    def _last(self, node: Expr) -> Steps[str]:
        """Spelled out in place, unless it is shared and so needs a name."""
        return self._operand(node) if node in self.shared else self._spelled(node)


def print_text(
    root: Expr | IRModule,
    *,
    header: bool = True,
    metadata: bool = True,
    annotate: Callable[[Expr], str] | None = None,
) -> str:
    printer = _Printer(annotate)
    parts: list[str] = []
    if isinstance(root, IRModule):
        for name, function in root.by_name.items():
            printer.start(function)
            parts.append(run(printer.function(f"def {_global(name)}", function)) + "\n")
    else:
        printer.start(root)
        parts.append(run(printer.sequence(root)) + "\n" * bool(metadata and printer.constants))
    if metadata and printer.constants:
        parts.append("#[metadata]\n" + save_json({"relay.Constant": list(printer.constants)}))
    return f'#[version = "{VERSION}"]\n' * header + "\n".join(parts)


Printable.printer = print_text
