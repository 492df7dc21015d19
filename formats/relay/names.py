"""Variables' names. TVM prints them unquoted, whatever they hold: `%aten::conv_0.weight`."""

from __future__ import annotations

import re

from ...dialects.relay.expressions import Var
from ...dialects.relay.types import DTYPE_NAMES
from .scanner import STRING, Scanner, unquote

_QUOTED = re.compile(f"%({STRING})")
_CHARACTER = r"(?!/\*|//)[^\s,(){}=;%\"]"
_RUN = re.compile(rf"(?:{_CHARACTER}|;(?=[^\s%]+:\s))+")
_TYPE_FOLLOWS = re.compile(rf":(?:$|Tensor\[|(?:fn|Tensor|{'|'.join(DTYPE_NAMES)})$)")
_NAME_END = re.compile(r"[\s,)]")
_WORD = re.compile(r"\w+")
_BARE = re.compile(rf"(?!\d)(?:{_CHARACTER})+")


def spell(name: str) -> str | None:
    """How to write the name after `%` without quotes, if it can be read back so."""
    return name if _BARE.fullmatch(name) and not _TYPE_FOLLOWS.search(name) else None


class Names:
    """The variables in scope."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.visible: dict[str, Var] = {}
        self.hidden: list[tuple[str, Var | None]] = []
        self.longest = 0

    def declared_name(self) -> str:
        scanner = self.scanner
        if quoted := scanner.take(_QUOTED):
            return unquote(quoted[1])
        if not scanner.sees("%") or not (run := _RUN.match(scanner.text, scanner.position + 1)):
            raise scanner.unexpected("a variable")
        typed = _TYPE_FOLLOWS.search(run[0], 1)
        name = run[0][: typed.start()] if typed else run[0]
        scanner.skip(1 + len(name))
        return name

    def bind(self, var: Var) -> None:
        self.hidden.append((var.name_hint, self.visible.get(var.name_hint)))
        self.visible[var.name_hint] = var
        self.longest = max(self.longest, len(var.name_hint))

    def bind_for_good(self, var: Var) -> None:
        self.bind(var)
        self.hidden.pop()

    def unwind(self, count: int) -> None:
        """End the scope that began when `hidden` had this many entries."""
        while len(self.hidden) > count:
            name, outer = self.hidden.pop()
            if outer is None:
                self.visible.pop(name, None)
            else:
                self.visible[name] = outer

    def used(self) -> Var | None:
        """Read the longest name in scope that stands here, so `%t.0` may be a field of `%t`."""
        scanner = self.scanner
        if (quoted := scanner.peek(_QUOTED)) and unquote(quoted[1]) in self.visible:
            scanner.skip(len(quoted[0]))
            return self.visible[unquote(quoted[1])]
        ahead = scanner.text[scanner.position + 1 : scanner.position + 2 + self.longest]
        end = _NAME_END.search(ahead)
        for size in range(end.start() if end else len(ahead), 0, -1):
            if (var := self.visible.get(ahead[:size])) and not _WORD.match(ahead, size):
                scanner.skip(1 + size)
                return var
        return None

    def unbound_name(self) -> str:
        run = _RUN.match(self.scanner.text, self.scanner.position + 1)
        return run[0][:80] if run else ""
