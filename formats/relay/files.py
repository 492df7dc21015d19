"""Whole Relay files, to the dialect and back."""

from __future__ import annotations

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects.relay.expressions import Expr
from ...dialects.relay.from_ir import from_ir
from ...dialects.relay.module import IRModule
from ...dialects.relay.to_ir import to_ir
from ...errors import Error, Span
from .json_reader import load_json
from .json_writer import save_json
from .parser import parse_module
from .printer import print_text
from .scanner import excerpt


def read_text(text: str, path: Path) -> ModuleOp:
    return to_ir(parse_module(text, str(path)))


def read_json(text: str, path: Path) -> ModuleOp:
    root = load_json(text, str(path))
    if not isinstance(root, IRModule | Expr):
        raise Error(f"this graph holds a {type(root).__name__}, not a program", str(path))
    return to_ir(root if isinstance(root, IRModule) else IRModule.from_expr(root))


def write_text(module: ModuleOp) -> str:
    return print_text(from_ir(module))


def write_json(module: ModuleOp) -> str:
    return save_json(from_ir(module))


def show_source(error: Error, text: str, source: str) -> None:
    """Add the line that an error points at, or else the name of the file."""
    where = error.where
    if isinstance(where, Span) and where.source == source:
        lines = text.split("\n", where.line)
        if error.excerpt is None and 0 < where.line <= len(lines):
            error.excerpt = excerpt(lines[where.line - 1], where.column)
    elif where != source:
        error.notes += [f"from {where}"] if where else []
        error.where = source
