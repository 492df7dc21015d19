"""The viewer's first column: the model's own text, or else the names of its nodes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ...errors import Span
from ...files import decode_text, map_file, peek_text

_MOST_COLUMNS = 400
_MOST_TEXT_BYTES = 256 << 20


def _lines(path: Path) -> list[str]:
    data = map_file(path)
    if len(data) > _MOST_TEXT_BYTES or "\0" in peek_text(bytes(data[:4096])):
        return []
    return decode_text(bytes(data), path).split("\n")


def source_rows(path: Path, origins: Mapping[Span, int]) -> list[tuple[str, str, list[int]]]:
    """Each row is a label, a text, and the origins that it stands for."""
    by_line: dict[int, list[int]] = {}
    for span, origin in origins.items():
        if span.source == str(path) and span.line:
            by_line.setdefault(span.line, []).append(origin)
    lines = _lines(path)[: max(by_line) + 3] if by_line else []
    # A program that is saved on one long line reads better as a list of its ops.
    if len(by_line) == 1 and lines and max(map(len, lines)) > _MOST_COLUMNS:
        lines = []
    rows = [
        (str(number), line.expandtabs(4)[:_MOST_COLUMNS], by_line.get(number, []))
        for number, line in enumerate(lines, start=1)
    ]
    shown = {origin for _, _, listed in rows for origin in listed}
    return rows + [("", str(span), [n]) for span, n in origins.items() if n not in shown]
