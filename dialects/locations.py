"""Spans as xDSL locations.

A span is `"span"(fused[start, end])`, so that all five fields survive. A name alone, such as an
ONNX node's, is a `NameLoc`. An op made from several others holds a flat `FusedLoc` of theirs.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast
from weakref import WeakKeyDictionary

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation

from ..errors import Error, Span

_NAMED, _NAMELESS = "span", "nameless span"
# Keeps a long chain of rewrites linear: each step would otherwise copy all earlier locations.
MOST_FUSED = 32

_places: WeakKeyDictionary[Operation, Span] = WeakKeyDictionary()


def location_of(span: Span) -> LocationAttr:
    """The location that an op read from this place should have."""
    if span.source is not None and span == Span(span.source):
        return NameLoc(StringAttr(span.source), NoneAttr())
    name = StringAttr(span.source or "")
    start = FileLineColLoc(name, IntAttr(span.line), IntAttr(span.column))
    end = FileLineColLoc(name, IntAttr(span.end_line), IntAttr(span.end_column))
    tag = _NAMELESS if span.source is None else _NAMED
    return NameLoc(StringAttr(tag), FusedLoc(ArrayAttr([start, end]), NoneAttr()))


def _parts(location: Attribute) -> list[LocationAttr]:
    if isinstance(location, FusedLoc):
        members = cast("ArrayAttr[Attribute]", location.locations)
        return [part for member in members for part in _parts(member)]
    return [] if isinstance(location, UnknownLoc) else [cast(LocationAttr, location)]


def fuse_locations(locations: Iterable[LocationAttr]) -> LocationAttr:
    """One location that stands for all of these."""
    parts = list(dict.fromkeys(part for each in locations for part in _parts(each)))[:MOST_FUSED]
    if len(parts) > 1:
        return FusedLoc(ArrayAttr(parts), NoneAttr())
    return parts[0] if parts else UNKNOWN_LOC


def spans_of(location: LocationAttr) -> list[Span]:
    """The places in the source that a location stands for."""
    spans: list[Span] = []
    for part in _parts(location):
        if isinstance(part, FileLineColLoc):
            line, column = part.line.data, part.column.data
            spans.append(Span(part.filename.data, line, line, column, column))
        elif isinstance(part, NameLoc):
            spans.append(_named_span(part))
        elif isinstance(part, CallSiteLoc):
            spans += [s for end in (part.callee, part.caller) for s in spans_of(cast(Any, end))]
    return spans


def _named_span(location: NameLoc) -> Span:
    parts = _parts(location.location)
    # MLIR fuses a start and an end that are equal into one.
    match parts * 2 if len(parts) == 1 else parts:
        case [FileLineColLoc() as start, FileLineColLoc() as end]:
            source = None if location.desc.data == _NAMELESS else start.filename.data
            return Span(source, start.line.data, end.line.data, start.column.data, end.column.data)
        case _:
            return Span(location.desc.data)


def note_place(op: Operation, span: Span) -> None:
    """Where an op without a location was read, for errors alone."""
    _places[op] = span


def error_at(op: Operation, message: str, *notes: str, help: str | None = None) -> Error:
    """An error at the op's first span, with its other spans as notes."""
    spans = list(dict.fromkeys(spans_of(op.location)))
    others = [f"from {span}" for span in spans[1:4]]
    where = spans[0] if spans else _places.get(op)
    return Error(message, where, notes=[*notes, *others], help=help)


def shown_name(op: Operation) -> str:
    """For messages. An op that stands for many of its framework's says which, as `stands_for`."""
    return getattr(op, "stands_for", op.name)


def op_at(op: Operation) -> str:
    spans = spans_of(op.location)
    return f"{shown_name(op)} at {spans[0]}" if spans else shown_name(op)
