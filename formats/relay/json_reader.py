"""Read the graphs that `save_json` writes, which are also a text's `#[metadata]` section."""

from __future__ import annotations

import base64
import json
from typing import Any

from ...dialects.relay.attributes import DROPPED, IN_PLACE, SCHEMAS, Kind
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
from ...dialects.relay.objects import Attrs, NDArray, SourceName, Span
from ...dialects.relay.traversal import Steps, run
from ...dialects.relay.types import AnyDim, FuncType, TensorType, TupleType, Type
from ...errors import Error
from ...errors import Span as Place
from .params import decode_tensor

_SCHEMAS = {schema.type_key: schema for schema in SCHEMAS.values()}
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_BEYOND_TENSORS = "Match Constructor RefCreate RefRead RefWrite RefType TypeCall TypeVar".split()


class Unsupported(Error):
    """A part of Relay that tensor programs do without: data types, `match` and references."""


def _expect(value: Any, *kinds: type | None) -> Any:
    if not isinstance(value, tuple(kind or type(None) for kind in kinds)):
        raise TypeError(f"a field holds a {type(value).__name__}")
    return value


def is_plain(value: object, depth: int = 2) -> bool:
    """Whether a function can keep it as an attribute."""
    if isinstance(value, list | tuple):
        return depth > 0 and all(is_plain(item, depth - 1) for item in value)
    return isinstance(value, float | str | None) or (isinstance(value, int) and abs(value) < 2**63)


class Graph:
    """Builds each node when it is first asked for, so that those we lack do no harm unused."""

    def __init__(self, text: str, source: str, first_line: int = 1) -> None:
        self.source = source
        self.built: dict[int, Any] = {0: None}
        self.begun: set[int] = set()
        try:
            document = json.loads(text)
            self.nodes: list[dict[str, Any]] = _expect(document["nodes"], list)
            self.root = int(document["root"])
            self.tensors: list[str] = document.get("b64ndarrays", [])
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            where = Place(source, line, line, error.colno, error.colno)
            raise Error(f"this is not valid JSON: {error.msg}", where) from None
        except (*_MALFORMED, RecursionError):
            raise Error("this is not a graph as save_json writes it", source) from None

    def load(self, index: int) -> Any:
        try:
            return run(self._node(index))
        except Error as error:
            error.where = error.where or self.source
            raise

    def meta(self, key: str, position: int) -> Any:
        """What `meta[key][position]` stands for, or None if the table has no such entry."""
        try:
            table = self.nodes[self.root]
            index = self.nodes[table["data"][table["keys"].index(key)]]["data"][position]
        except _MALFORMED:
            return None
        return self.load(index)

    def _node(self, reference: Any) -> Steps[Any]:
        try:
            index = int(reference)
            if index not in self.built:
                if not 0 < index < len(self.nodes):
                    raise ValueError("there is no such node")
                if index in self.begun:
                    raise ValueError("it contains itself")
                self.begun.add(index)
                self.built[index] = yield from self._build(self.nodes[index])
            return self.built[index]
        except _MALFORMED as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise Error(f"node {reference!s:.20} of the graph is malformed: {reason}") from None

    def _all(self, references: Any) -> Steps[list[Any]]:
        found: list[Any] = []
        for reference in references:
            found.append((yield self._node(reference)))
        return found

    def _fields(self, fields: dict[str, str], *names: str) -> Steps[list[Any]]:
        return self._all(fields.get(name, 0) for name in names)

    def _build(self, node: dict[str, Any]) -> Steps[Any]:
        key, fields = node["type_key"], node.get("attrs", {})
        text = node.get("repr_str") or base64.b64decode(node.get("repr_b64", "")).decode()
        if key in _SCHEMAS:
            return (yield from self._attrs(key, fields))
        match key.removeprefix("relay."):
            case "Array":
                return (yield from self._all(node.get("data", ())))
            case "Map":
                items = yield from self._all(node.get("data", ()))
                keys = node.get("keys")
                return dict(zip(keys or items[::2], items if keys else items[1::2], strict=True))
            case "runtime.String":
                return _expect(text, str)
            case "runtime.BoxInt":
                return int(text)
            case "runtime.BoxFloat":
                return float(text)
            case "runtime.BoxBool":
                return text in ("true", "1")
            case "IntImm":
                return (bool if fields["dtype"] == "bool" else int)(int(fields["value"]))
            case "FloatImm":
                return float(fields["value"])
            case "tir.Any" | "tir.Var" | "tir.SizeVar":
                return AnyDim()
            case "Op":
                return Op.get(text)
            case "SourceName":
                return SourceName(_expect(text, str))
            case "Span":
                name = _expect((yield self._node(fields["source_name"])), SourceName, None)
                numbers = ("line", "end_line", "column", "end_column")
                return Span(name, *(int(fields[number]) for number in numbers))
            case "SequentialSpan":
                return (yield self._node(fields["spans"]))[-1]
            case "Id":
                return (yield from self._name(fields))
            case "DictAttrs":
                return (yield from self._function_attrs(fields))
            case "IRModule" if node is self.nodes[self.root]:
                return self._module(fields)
            case kind if kind in _BEYOND_TENSORS:
                raise Unsupported(f"{key} is not supported: only tensor programs are")
            case kind if kind.endswith("Type"):
                return (yield from self._type(kind, fields))
            case kind:
                expr = yield from self._expression(kind, fields)
                expr.span = _expect((yield self._node(fields.get("span", 0))), Span, None)
                return expr

    def _name(self, fields: dict[str, str]) -> Steps[str]:
        return _expect((yield self._node(fields["name_hint"])), str)

    def _type(self, kind: str, fields: dict[str, str]) -> Steps[Type | None]:
        match kind:
            case "TensorType":
                return TensorType(
                    (yield self._node(fields["shape"])), _expect(fields["dtype"], str)
                )
            case "TupleType":
                parts = yield self._node(fields["fields"])
                return TupleType(_expect(part, Type, None) for part in parts)
            case "FuncType":
                parts, result = yield from self._fields(fields, "arg_types", "ret_type")
                checked = [_expect(part, Type, None) for part in (*parts, result)]
                return FuncType(checked[:-1], result)
            case "IncompleteType":
                return None
            case _:
                raise Unsupported(f"the type {kind} is not supported")

    def _expression(self, kind: str, fields: dict[str, str]) -> Steps[Expr]:
        match kind:
            case "Var":
                name, type = yield from self._fields(fields, "vid", "type_annotation")
                return Var(_expect(name, str), _expect(type, Type, None))
            case "GlobalVar":
                return GlobalVar((yield from self._name(fields)))
            case "Constant":
                data = base64.b64decode(self.tensors[int(fields["data"])])
                return Constant(NDArray(decode_tensor(data)))
            case "Call":
                return Call(*(yield from self._fields(fields, "op", "args", "attrs")))
            case "Tuple":
                return Tuple((yield self._node(fields["fields"])))
            case "TupleGetItem":
                return TupleGetItem((yield self._node(fields["tuple_value"])), int(fields["index"]))
            case "Let":
                return Let(*(yield from self._fields(fields, "var", "value", "body")))
            case "If":
                return If(*(yield from self._fields(fields, "cond", "true_branch", "false_branch")))
            case "Function":
                names = ("params", "body", "ret_type", "type_params", "attrs")
                params, body, result, *rest = yield from self._fields(fields, *names)
                return Function(params, body, _expect(result, Type, None), *rest)
            case _:
                raise Unsupported(f"nodes of the kind {kind} are not supported")

    def _attrs(self, key: str, fields: dict[str, str]) -> Steps[Attrs]:
        attrs: dict[str, Any] = {}
        for name, value in fields.items():
            if (field := _SCHEMAS[key].fields.get(name)) is None:
                attrs[name] = value
            elif field.kind in IN_PLACE:
                convert = {Kind.INT: int, Kind.BOOL: int, Kind.FLOAT: float}.get(field.kind, str)
                attrs[name] = convert(value)
            elif field.kind not in DROPPED:
                attrs[name] = yield self._node(value)
        return Attrs(attrs)

    def _function_attrs(self, fields: dict[str, str]) -> Steps[Attrs]:
        table = self.nodes[int(fields["__dict__"])]
        kinds = ("IntImm", "FloatImm", "runtime.")
        entries = zip(table.get("keys", ()), table.get("data", ()), strict=True)
        kept = {
            _expect(k, str): i
            for k, i in entries
            if i == 0 or self.nodes[i]["type_key"].startswith(kinds)
        }
        values = zip(kept, (yield from self._all(kept.values())), strict=True)
        return Attrs({key: value for key, value in values if is_plain(value)})

    def _module(self, fields: dict[str, str]) -> IRModule:
        module, unreadable = IRModule(), dict[str, Error]()
        entries = self.nodes[int(fields["functions"])].get("data", [])
        for key, value in zip(entries[::2], entries[1::2], strict=True):
            name: GlobalVar = _expect(run(self._node(key)), GlobalVar)
            try:
                module[name] = _expect(run(self._node(value)), Function)
            except Unsupported as error:
                unreadable[name.name_hint] = error
                self.begun.clear()
        return module.without(unreadable)


def load_json(text: str, source: str = "<json>") -> Any:
    graph = Graph(text, source)
    return graph.load(graph.root)
