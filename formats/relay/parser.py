"""Read Relay text, as TVM prints it and as people type it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ... import limits
from ...dialects.relay.attributes import DROPPED
from ...dialects.relay.expressions import (
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Let,
    Op,
    Tuple,
    TupleGetItem,
    Var,
)
from ...dialects.relay.module import IRModule
from ...dialects.relay.objects import Attrs, Span
from ...dialects.relay.traversal import Steps, run
from ...errors import Error
from .json_reader import Unsupported, is_plain
from .names import Names
from .scanner import STRING, unquote
from .value_parser import IDENTIFIER, META, NUMBER, ValueParser

E = TypeVar("E", bound=Expr)

VERSION = "0.0.5"
_HEADER = re.compile(r'#\[\s*version\s*=\s*"([^"\n]*)"\s*\]')
_DEFINITION = re.compile(r"(def|type|extern\s+type)\b")
_STATEMENT = re.compile(r"(let|free_var)\b|%(\w+)(?=\s*=(?!=))")
_GRAPH_NODE = re.compile(r"%(\w+)")
_GLOBAL = re.compile(rf"@(?:({STRING})|([\w.:]+))")
_KEY = re.compile(rf"({IDENTIFIER.pattern}|{STRING})\s*=(?!=)")
_FIELD = re.compile(r"\.\s*(\d{1,9})", re.ASCII)
_FN, _ELSE, _IF = (re.compile(rf"{word}\b") for word in ("fn", "else", "if"))
_BEYOND_TENSORS = ("match", "ref", "ref_read", "ref_write")
_INFIX = re.compile(r"[<>=!]=|[-+*/<>]")
_INFIX_OPERATORS = {
    "*": (4, "multiply"),
    "/": (4, "divide"),
    "+": (3, "add"),
    "-": (3, "subtract"),
    "<": (2, "less"),
    "<=": (2, "less_equal"),
    ">": (2, "greater"),
    ">=": (2, "greater_equal"),
    "==": (1, "equal"),
    "!=": (1, "not_equal"),
}


def _negated(operand: Expr) -> Expr:
    if isinstance(operand, Constant) and not operand.data.shape and operand.data.dtype != "bool":
        return Constant(np.asarray(np.negative(operand.data.array)))
    return -operand


class _Parser(ValueParser):
    def __init__(
        self, text: str, source: str, meta: Mapping[str, Sequence[Any]], old_spans: bool
    ) -> None:
        super().__init__(text, source, meta)
        self.keeps_old_spans = old_spans
        self.names = Names(self.scanner)
        self.graph_nodes: dict[str, Expr] = {}
        self.globals: dict[str, GlobalVar] = {}
        self.free: list[Var] = []
        self.constructors: set[str] = set()
        self.depth = 0
        if (header := self.scanner.take(_HEADER)) and header[1] != VERSION:
            message = f"this is Relay text of version {header[1]}; only {VERSION} is read"
            raise self.scanner.error(message, header.start())

    def _placed(self, node: E, start: int) -> E:
        """Give a node, which ends at the last token, its place and the span of its comment."""
        place = self.scanner.place(start, self.scanner.end)
        earlier = node.span.plain if node.span else None
        given = self.keeps_old_spans and (self.scanner.commented_span() or earlier)
        node.earlier_spans, node.span = (place,) if given else (), Span.of(given or place)
        return node

    def module(self, module: IRModule) -> IRModule:
        scanner, unreadable = self.scanner, dict[str, Error]()
        self.globals = {var.name_hint: var for var in module.get_global_vars()}
        if scanner.at_end:
            raise Error("there is no program in this text", scanner.source)
        if not scanner.peek(_DEFINITION):
            main = self.lone_expression()
            if not isinstance(main, Function):
                main = Function(self.free, main).placed_like(main)
            module["main"] = main
        while not scanner.at_end:
            keyword = scanner.require(_DEFINITION, "'def' or 'type'")
            if keyword[1] != "def":
                scanner.require(IDENTIFIER, "the type's name")
                self._skip_definition(has_body=keyword[1] == "type")
                self.constructors.update(
                    IDENTIFIER.findall(scanner.text, keyword.end(), scanner.end)
                )
                continue
            name, start = self._global(), scanner.position
            if name in module or name.name_hint in unreadable:
                raise scanner.error(f"@{name.name_hint} is defined twice", keyword.start())
            try:
                module[name] = self._placed(run(self._function()), keyword.start())
            except Unsupported as error:
                unreadable[name.name_hint] = error
                self.names.unwind(0)
                scanner.position, self.depth = start, 0
                self._skip_definition(has_body=True)
        for name, var in self.globals.items():
            if name not in module and name not in unreadable:
                raise var.error(f"the program has no function @{name}")
        return module.without(unreadable)

    def _skip_definition(self, *, has_body: bool) -> None:
        scanner = self.scanner
        while not scanner.at_end and (has_body or scanner.sees("[")):
            has_body = has_body and not scanner.sees("{")
            if scanner.text[scanner.position] in "([{":
                scanner.skip_brackets()
            else:
                scanner.skip(1)

    def lone_expression(self) -> Expr:
        expr = run(self._sequence())
        if not self.scanner.at_end:
            raise self.scanner.unexpected("the end of the program")
        return expr

    def _sequence(self) -> Steps[Expr]:
        """Bindings, and then the expression that they are for."""
        scanner, outer = self.scanner, len(self.names.hidden)
        lets: list[tuple[Var, Expr, Span | None]] = []
        while True:
            statement = scanner.take(_STATEMENT)
            if statement is None:
                start, result = scanner.position, (yield self._expression())
                if not scanner.accept(";") or scanner.at_end or scanner.sees("}"):
                    break
                scanner.accept(";")
                lets.append((self._placed(Var("_"), start), result, None))
                continue
            if statement[1] == "free_var":
                self.free.append(self._declaration())
                self.names.bind_for_good(self.free[-1])
            elif statement[1] == "let":
                lets.append((yield self._let()))
            else:
                scanner.expect("=")
                self.graph_nodes[statement[2]] = yield self._expression()
            scanner.expect(";")
        for var, value, span in reversed(lets):
            result = Let(var, value, result, span)
        self.names.unwind(outer)
        return result

    def _let(self) -> Steps[tuple[Var, Expr, Span | None]]:
        span = self.keeps_old_spans and self.scanner.commented_span()
        var = self._declaration()
        self.scanner.expect("=")
        if may_recurse := self.scanner.peek(_FN):
            self.names.bind(var)
        value = yield self._expression()
        if not may_recurse:
            self.names.bind(var)
        return var, value, Span.of(span) if span else None

    def _declaration(self) -> Var:
        scanner, start = self.scanner, self.scanner.position
        var = Var(self.names.declared_name())
        if scanner.sees("{"):
            scanner.skip_brackets()
        if scanner.accept(":"):
            var.type_annotation = self.type()
        return self._placed(var, start)

    def _expression(self, weakest: int = 1) -> Steps[Expr]:
        scanner, start = self.scanner, self.scanner.position
        self.depth += 1
        if self.depth > limits.NESTING:
            self.located(start, limits.check_nesting, self.depth)
        left = yield from self._atom()
        while True:
            if scanner.accept("("):
                left = yield from self._call(left, start)
            elif field := scanner.take(_FIELD):
                left = self._placed(TupleGetItem(left, int(field[1])), start)
            else:
                break
        while sign := scanner.peek(_INFIX):
            strength, name = _INFIX_OPERATORS[sign[0]]
            if strength < weakest:
                break
            scanner.skip(len(sign[0]))
            right = yield self._expression(strength + 1)
            left = self._placed(Call(Op.get(name), [left, right]), start)
        self.depth -= 1
        return left

    def _atom(self) -> Steps[Expr]:
        scanner, start = self.scanner, self.scanner.position
        if scanner.sees("%"):
            return self._variable()
        if number := scanner.take(NUMBER):
            return self._placed(Constant(self.literal(number)), start)
        if reference := scanner.take(META):
            return self._meta_expression(reference)
        if scanner.sees("@"):
            return self._global()
        if scanner.sees("{"):
            return (yield from self._block())
        if scanner.accept("("):
            return (yield from self._parenthesised(start))
        if scanner.accept("-"):
            strongest = max(strength for strength, _ in _INFIX_OPERATORS.values())
            return self._placed(_negated((yield self._expression(strongest + 1))), start)
        match word := scanner.require(IDENTIFIER, "an expression")[0]:
            case "True" | "False":
                return self._placed(Constant(np.array(word == "True")), start)
            case "if":
                return (yield from self._if(start))
            case "fn":
                return self._placed((yield from self._function()), start)
            case _ if word in self.constructors or word in _BEYOND_TENSORS:
                raise self.unsupported(word, start)
            case _:
                return self.located(start, Op.get, word)

    def _variable(self) -> Expr:
        scanner = self.scanner
        if (var := self.names.used()) is not None:
            return var
        if (node := scanner.peek(_GRAPH_NODE)) and node[1] in self.graph_nodes:
            scanner.skip(len(node[0]))
            return self.graph_nodes[node[1]]
        raise scanner.error(f"%{self.names.unbound_name()} is not defined")

    def _global(self) -> GlobalVar:
        match = self.scanner.require(_GLOBAL, "a name that starts with '@'")
        name = unquote(match[1]) if match[1] else match[2]
        if name not in self.globals:
            self.globals[name] = self._placed(GlobalVar(name), match.start())
        return self.globals[name]

    def _meta_expression(self, reference: re.Match[str]) -> Expr:
        found = self.meta(reference)
        if not isinstance(found, Expr):
            raise self.scanner.error(f"{reference[0]} is not an expression", reference.start())
        if isinstance(found, Constant) and self.graph and not found.earlier_spans:
            self._placed(found, reference.start())
        return found

    def _block(self) -> Steps[Expr]:
        self.scanner.expect("{")
        result = yield self._sequence()
        self.scanner.expect("}")
        return result

    def _parenthesised(self, start: int) -> Steps[Expr]:
        fields: list[Expr] = []
        while self.scanner.more(")", first=not fields):
            fields.append((yield self._sequence()))
            if len(fields) == 1 and self.scanner.accept(")"):
                return fields[0]
        return self._placed(Tuple(fields), start)

    def _if(self, start: int) -> Steps[Expr]:
        self.scanner.expect("(")
        condition = yield self._sequence()
        self.scanner.expect(")")
        first = yield from self._block()
        self.scanner.require(_ELSE, "'else'")
        second = yield self._expression() if self.scanner.peek(_IF) else self._block()
        return self._placed(If(condition, first, second), start)

    def _key(self, attrs: Mapping[str, Any]) -> str | None:
        if (match := self.scanner.take(_KEY)) is None:
            return None
        key = unquote(match[1]) if match[1].startswith('"') else match[1]
        if key in attrs:
            raise self.scanner.error(f"the attribute {key} is given twice", match.start())
        return key

    def _function(self) -> Steps[Function]:
        scanner, outer = self.scanner, len(self.names.hidden)
        if scanner.sees("["):
            raise self.unsupported("a function with type parameters", scanner.position)
        scanner.expect("(")
        params: list[Var] = []
        attrs: dict[str, Any] = {}
        while scanner.more(")", first=not (params or attrs)):
            if (key := self._key(attrs)) is not None:
                attrs[key] = self.attribute(wanted=False)
            else:
                params.append(self._declaration())
                self.names.bind(params[-1])
        result = self.type() if scanner.accept("->") else None
        body = yield from self._block()
        self.names.unwind(outer)
        kept = {k: tuple(v) if isinstance(v, list) else v for k, v in attrs.items() if is_plain(v)}
        return Function(params, body, result, attrs=kept)

    def _call(self, callee: Expr, start: int) -> Steps[Expr]:
        scanner = self.scanner
        fields = callee.operator.schema.fields if isinstance(callee, Op) else {}
        args: list[Expr] = []
        attrs: dict[str, Any] = {}
        while scanner.more(")", first=not (args or attrs)):
            if (key := self._key(attrs)) is not None:
                wanted = key in fields and fields[key].kind not in DROPPED
                is_operand = not wanted and scanner.sees("%")
                attrs[key] = (
                    (yield self._expression()) if is_operand else self.attribute(wanted=wanted)
                )
            elif (reference := scanner.peek(META)) and reference[1].endswith("Attrs"):
                scanner.skip(len(reference[0]))
                found = self.meta(reference)
                attrs |= {
                    "attrs_type_key": None,
                    **(found.plain if isinstance(found, Attrs) else {}),
                }
            else:
                args.append((yield self._expression()))
        attrs.pop("attrs_type_key", None)
        return self._placed(self.located(start, Call, callee, args, attrs), start)


def parse_module(
    text: str,
    source: str,
    meta: Mapping[str, Sequence[Any]] | None = None,
    *,
    keep_old_spans: bool = True,
    extending: IRModule | None = None,
) -> IRModule:
    """Without `keep_old_spans`, each expression's only span is its place in `text`."""
    module = IRModule(extending.functions if extending else None)
    return _Parser(text, source, meta or {}, keep_old_spans).module(module)


def parse_expression(text: str, source: str) -> Expr:
    return _Parser(text, source, {}, True).lone_expression()
