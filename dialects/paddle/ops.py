"""Every op of the dialect by name. A class is made when it is first asked for."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from xdsl.ir import Dialect
from xdsl.traits import Commutative, Pure

from ...errors import Error
from ...files import decode_text, read_file
from ..declared import DeclaredOp, declare
from .declaration import Declaration, parse_declarations
from .op import PaddleOp
from .structure import STRUCTURE_OPS

PREFIX = "pd_op."
_STRUCTURE = {op.name: op for op in STRUCTURE_OPS}
_COMMUTATIVE = ("add", "multiply")
_FEEDS = ("data", "feed")

# A reader is given no context, so users' ops are known to the whole process.
_added: dict[str, Declaration] = {}
_classes: dict[str, type[PaddleOp]] = {}


def _with_twins(declarations: dict[str, Declaration]) -> dict[str, Declaration]:
    twins = {f"{name}_": each for name, each in declarations.items() if each.inplace}
    twins = {name: each for name, each in twins.items() if not name.endswith("__")}
    return {PREFIX + name: each for name, each in (twins | declarations).items()}


@cache
def _built_in() -> dict[str, Declaration]:
    declarations: dict[str, Declaration] = {}
    for path in sorted(Path(__file__).with_name("declarations").glob("*.yaml")):
        declarations |= parse_declarations(path.read_text("utf-8"), str(path))
    return _with_twins(declarations)


def declarations() -> dict[str, Declaration]:
    """By full name. An in-place twin shares the declaration of its plain op."""
    return _built_in() | _added


def declare_paddle_ops(source: str | os.PathLike[str]) -> dict[str, type[PaddleOp]]:
    """Add ops to `pd_op`, from YAML text or the path of a file. Returns them by full name."""
    if isinstance(source, str) and "\n" in source:
        text, name = source, "<declarations>"
    else:
        text, name = decode_text(read_file(Path(source)), Path(source)), str(source)
    new = _with_twins(parse_declarations(text, name))
    for taken in sorted(new.keys() & (_built_in().keys() | _STRUCTURE.keys())):
        raise Error(f"{taken} is built in, and cannot be declared again", name)
    for each, declaration in new.items():
        if _added.get(each) != declaration:
            _added[each] = declaration
            _classes.pop(each, None)
    return {each: paddle_op(each) for each in new}


def paddle_op(name: str) -> type[PaddleOp]:
    """The class of a declared op, such as `pd_op.relu`."""
    if name not in _classes:
        if (declaration := _built_in().get(name) or _added.get(name)) is None:
            help = "a plugin can add it with declare_paddle_ops; load that with --plugin FILE.py"
            raise Error(f"unknown op {name}", help=help)
        short = name.removeprefix(PREFIX)
        # A write is never visible through another value, so even a twin is pure.
        traits = [] if short in _FEEDS else [Pure()]
        traits += [Commutative()] if short in _COMMUTATIVE else []
        _classes[name] = declare(
            name, declaration.defaults, base=PaddleOp, traits=traits, DECLARATION=declaration
        )
    return _classes[name]


def op_class(name: str) -> type[DeclaredOp]:
    return _STRUCTURE.get(name) or paddle_op(name)


def dialect() -> Dialect:
    return Dialect("pd_op", [*STRUCTURE_OPS, *map(paddle_op, declarations())])
