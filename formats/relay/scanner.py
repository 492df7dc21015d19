"""A position in Relay text. What a name or a number is depends on where it stands, so the parser
asks for one pattern at a time instead of reading a list of tokens."""

from __future__ import annotations

import json
import re
from bisect import bisect_right

from ...errors import Error, Span

STRING = r'"(?:[^"\\\n]|\\.)*"'
NAMELESS = "(nullptr)"

_BLANK = re.compile(r"(?:\s+|//[^\n]*)*+")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_SPAN = re.compile(
    r"span=(.*):(-?\d{1,9}):(-?\d{1,9})(?: to=(-?\d{1,9}):(-?\d{1,9}))?\s*\*/$", re.DOTALL
)
_NEXT_WORD = re.compile(r"[%@]?\w{1,40}|.", re.DOTALL)
_BRACKET = re.compile(rf"[(\[{{]|[)\]}}]|{STRING}|/\*|//")
_EXCERPT_COLUMNS = 100


def unquote(literal: str) -> str:
    try:
        text = json.loads(literal, strict=False)
        text.encode()
    except ValueError:
        return literal[1:-1]
    return text


def excerpt(line: str, column: int) -> str:
    """The line, or the part of a long one around `column`, with a caret under that column."""
    at = min(max(column - 1, 0), len(line))
    start = max(at - _EXCERPT_COLUMNS * 2 // 3, 0) if len(line) > _EXCERPT_COLUMNS else 0
    shown = "".join(c if c.isprintable() else " " for c in line[start : start + _EXCERPT_COLUMNS])
    return f"  {shown}\n  {' ' * (at - start)}^"


class Scanner:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self.position = 0
        """The start of the next token."""
        self.end = 0
        """The end of the last token."""
        self.comment = ""
        """The last block comment between the two."""
        self._advance(0)

    def _advance(self, position: int) -> None:
        self.end, self.comment, text = position, "", self.text
        while True:
            position = blank.end() if (blank := _BLANK.match(text, position)) else position
            if not text.startswith("/*", position):
                break
            end = self._comment_end(position)
            self.comment, position = text[position:end], end
        self.position = position

    def _comment_end(self, start: int) -> int:
        depth = 0
        for mark in _COMMENT_MARK.finditer(self.text, start):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                return mark.end()
        raise self.error("this comment is never closed", start)

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.text)

    def sees(self, token: str) -> bool:
        return self.text.startswith(token, self.position)

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self._advance(match.end())
        return match

    def skip(self, count: int) -> None:
        self._advance(self.position + count)

    def accept(self, token: str) -> bool:
        if found := self.text.startswith(token, self.position):
            self._advance(self.position + len(token))
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise self.unexpected(what)

    def more(self, closer: str, *, first: bool) -> bool:
        """Whether a list with commas goes on. It may end in one."""
        if not (first or self.accept(",") or self.sees(closer)):
            raise self.unexpected(f"',' or '{closer}'")
        return not self.accept(closer)

    def skip_brackets(self) -> None:
        """Move past the bracket here and all up to its partner."""
        start, depth = self.position, 0
        while match := _BRACKET.search(self.text, self.position):
            self._advance(match.start() if match[0] in ("/*", "//") else match.end())
            depth += (match[0] in "([{") - (match[0] in ")]}")
            if depth == 0:
                return
        raise self.error("this bracket is never closed", start)

    def place(self, start: int, end: int) -> Span:
        first, last = bisect_right(self.line_starts, start), bisect_right(self.line_starts, end)
        columns = start - self.line_starts[first - 1] + 1, end - self.line_starts[last - 1] + 1
        return Span(self.source, first, last, *columns)

    def commented_span(self) -> Span | None:
        """The span that the comment after the last token gives."""
        start = self.comment.find("span=")
        if start < 0 or (match := _SPAN.match(self.comment, start)) is None:
            return None
        name = unquote(match[1]) if re.fullmatch(STRING, match[1]) else match[1]
        line, column = int(match[2]), int(match[3])
        end_line, end_column = int(match[4] or line), int(match[5] or column)
        return Span(None if match[1] == NAMELESS else name, line, end_line, column, end_column)

    def locate(self, error: Error, position: int) -> Error:
        error.where = where = self.place(position, position)
        start = self.line_starts[where.line - 1]
        end = self.text.find("\n", start)
        error.excerpt = excerpt(self.text[start : None if end < 0 else end], where.column)
        return error

    def error(self, message: str, position: int | None = None, help: str | None = None) -> Error:
        return self.locate(
            Error(message, help=help), self.position if position is None else position
        )

    def unexpected(self, wanted: str) -> Error:
        word = self.peek(_NEXT_WORD)
        if word is None:
            return self.error(f"expected {wanted}, but the text ends", self.end)
        return self.error(f"expected {wanted}, not {word[0]!r}")
