"""Op declarations in the form that Paddle writes its own: a YAML list.

`IntArray` and `Scalar` arguments become operands after the tensors. Paddle keeps a few of them as
attributes, which its entries do not show; ours list those under `attributes`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from ...errors import Error, Span
from ..declared import REQUIRED
from .attributes import ITEM_TYPES, item_type, parse_default

_KEYS = ("op", "args", "output", "optional", "intermediate", "no_need_buffer", "inplace", "view")
_OUR_KEYS = ("attributes",)
_PADDLE_ONLY_KEYS = (
    "infer_meta", "kernel", "backward", "data_transform", "interfaces", "traits", "invoke",
    "python_api",
)  # fmt: skip
_ARGUMENT = re.compile(r"(\w+)(?:\(\w+\))?(\[\])?\s+(\w+)\s*(?:=\s*(.+))?", re.DOTALL)
_OUTPUT = re.compile(r"Tensor(\[\])?\s*(?:\(\s*(\w+)\s*\))?\s*(?:\{.*\})?", re.DOTALL)
_PIECE = re.compile(r'(?:"[^"]*"|\{[^{}]*\}|[^,])+')


@dataclass(frozen=True)
class Port:
    """An operand or a result. `type` is `Tensor`, `Tensor[]`, `IntArray` or `Scalar`."""

    name: str
    type: str


@dataclass(frozen=True)
class Declaration:
    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    types: Mapping[str, str]
    """Of the attributes, by name."""

    defaults: Mapping[str, Any]
    optional: frozenset[str] = frozenset()
    intermediate: frozenset[str] = frozenset()
    no_need_buffer: frozenset[str] = frozenset()
    inplace: Mapping[str, str] = field(default_factory=dict[str, str])
    """By output, the input that the twin `name_` overwrites."""

    view: Mapping[str, str] = field(default_factory=dict[str, str])
    """By output, the input whose storage it shares."""

    def positions(self, aliases: Mapping[str, str]) -> dict[int, int]:
        """`inplace` or `view`, from result number to operand number."""
        inputs, outputs = ([port.name for port in side] for side in (self.inputs, self.outputs))
        return {outputs.index(out): inputs.index(source) for out, source in aliases.items()}


class _Entry:
    """One item of the list: its texts by key, each with its line."""

    def __init__(self, node: yaml.Node, source: str) -> None:
        self.start = Span(source, node.start_mark.line + 1)
        if not isinstance(node, yaml.MappingNode):
            raise Error("an op is declared by the keys op, args and output", self.start)
        self.texts: dict[str, str] = {}
        self.spans: dict[str, Span] = {}
        for key, value in node.value:
            span = Span(source, key.start_mark.line + 1)
            if key.value in _PADDLE_ONLY_KEYS:
                continue
            if key.value not in _KEYS + _OUR_KEYS:
                known = ", ".join(_KEYS + _OUR_KEYS)
                raise Error(f"unknown key {key.value}", span, notes=[f"the keys are {known}"])
            if key.value in self.texts or not isinstance(value, yaml.ScalarNode):
                raise Error(f"{key.value} must be given once, as one piece of text", span)
            self.texts[key.value], self.spans[key.value] = value.value.strip(), span
        for key in _KEYS[:3]:
            if key not in self.texts:
                raise Error(f"op {self.texts.get('op', '?')} has no {key}", self.start)
        if not re.fullmatch(r"[A-Za-z]\w*", self.texts["op"], re.ASCII):
            raise self.error("op", "this is not a name")

    def error(self, key: str, problem: str) -> Error:
        return Error(f"op {self.texts['op']}: {key}: {problem}", self.spans[key])

    def pieces(self, key: str) -> list[str]:
        text = self.texts.get(key, "")
        if key == "args":
            if not (text.startswith("(") and text.endswith(")")):
                raise self.error(key, "the list must be in parentheses")
            text = text[1:-1]
        return [piece.strip() for piece in _PIECE.findall(text) if piece.strip()]

    def names(self, key: str, allowed: list[str], what: str) -> frozenset[str]:
        for name in self.pieces(key):
            if name not in allowed:
                raise self.error(key, f"{name} is not {what}")
        return frozenset(self.pieces(key))


def _alias_maps(entry: _Entry, inputs: list[str], outputs: list[str]) -> dict[str, dict[str, str]]:
    """The in-place map and the view map, each from output to input."""
    maps: dict[str, dict[str, str]] = {"inplace": {}, "view": {}}
    for key, aliases in maps.items():
        for piece in entry.pieces(key):
            if (pair := re.fullmatch(r"\(?\s*(\w+)\s*->\s*(\w+)\s*\)?", piece)) is None:
                raise entry.error(key, f"expected (input -> output), not {piece}")
            source, result = pair.groups()
            for name, names, side in ((source, inputs, "input"), (result, outputs, "output")):
                if name not in names:
                    listed = f"the {side}s are {', '.join(names) or 'none'}"
                    raise entry.error(key, f"{name} is not an {side}; {listed}")
            if result in aliases:
                raise entry.error(key, f"{result} is given twice")
            aliases[result] = source
    return maps


def _arguments(entry: _Entry) -> tuple[list[Port], dict[str, str], dict[str, Any]]:
    ports: list[Port] = []
    types: dict[str, str] = {}
    defaults: dict[str, Any] = {}
    for piece in entry.pieces("args"):
        if (match := _ARGUMENT.fullmatch(piece)) is None:
            raise entry.error("args", f"expected a type and a name, not {piece}")
        type, name, default = match[1] + (match[2] or ""), match[3], match[4]
        if name in types or any(port.name == name for port in ports):
            raise entry.error("args", f"{name} is given twice")
        computed = type in ("IntArray", "Scalar") and name not in entry.pieces("attributes")
        if computed or match[1] == "Tensor":
            ports.append(Port(name, type))
            continue
        if (item_type(type) or type) not in ITEM_TYPES:
            raise entry.error("args", f"{name} has the unknown type {type}")
        types[name] = "double" if piece.startswith("Scalar(double) ") else type
        try:
            defaults[name] = REQUIRED if default is None else parse_default(types[name], default)
        except Error as error:
            raise entry.error("args", f"the default of {name}: {error.message}") from None
    entry.names("attributes", list(types), "an argument")
    return sorted(ports, key=lambda port: not port.type.startswith("Tensor")), types, defaults


def _outputs(entry: _Entry) -> list[Port]:
    ports: list[Port] = []
    for piece in entry.pieces("output"):
        if (match := _OUTPUT.fullmatch(piece)) is None:
            raise entry.error("output", f"expected Tensor(name) or Tensor[](name), not {piece}")
        name = match[2] or "out"
        if any(port.name == name for port in ports):
            raise entry.error("output", f"{name} is given twice")
        ports.append(Port(name, f"Tensor{match[1] or ''}"))
    return ports


def _declaration(entry: _Entry) -> Declaration:
    (inputs, types, defaults), outputs = _arguments(entry), _outputs(entry)
    input_names, output_names = [p.name for p in inputs], [p.name for p in outputs]
    return Declaration(
        entry.texts["op"],
        tuple(inputs),
        tuple(outputs),
        types,
        defaults,
        entry.names("optional", input_names + output_names, "an input or an output"),
        entry.names("intermediate", output_names, "an output"),
        entry.names("no_need_buffer", input_names, "an input"),
        **_alias_maps(entry, input_names, output_names),
    )


def parse_declarations(text: str, source: str) -> dict[str, Declaration]:
    try:
        top = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 0
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise Error(f"this is not YAML: {problem}", Span(source, line)) from None
    if not isinstance(top, yaml.SequenceNode):
        raise Error("expected a list of ops, each starting with `- op:`", Span(source, 1))
    declarations: dict[str, Declaration] = {}
    for node in top.value:
        entry = _Entry(node, source)
        if entry.texts["op"] in declarations:
            raise entry.error("op", "it is declared twice")
        declarations[entry.texts["op"]] = _declaration(entry)
    return declarations
