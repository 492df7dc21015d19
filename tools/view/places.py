"""The places in the source that ops come from. An *origin* is the number of one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation

from ...dialects.locations import shown_name, spans_of
from ...errors import Span

Origins = tuple[int, ...]

# These bring values to where others compute, and merged or split ones bear the others' locations.
_CARRIERS = frozenset(
    f"core.{name}" for name in ("constant", "broadcast", "reshape", "transpose", "slice")
)
_SHARED = ("core.constant", "core.broadcast")


def only_carries(op: Operation) -> bool:
    return op.name in _CARRIERS


def is_shared(op: Operation) -> bool:
    """Equal ones are merged, so it may come from any place that has the same constant."""
    return op.name in _SHARED


class SourceOp(NamedTuple):
    """What was read at a place: the op's type without its dialect, and its line of IR."""

    kind: str
    text: str


class Places:
    def __init__(self) -> None:
        self.origins: dict[Span, int] = {}
        self.read: dict[int, SourceOp] = {}
        self._became: set[tuple[int, str]] = set()
        self._by_text: dict[str, int] = {}
        # By identity, since hashing a fused location walks all of it.
        self._known: dict[int, tuple[LocationAttr, Origins]] = {}

    def of(self, op: Operation) -> Origins:
        location = op.location
        if id(location) not in self._known:
            origins = tuple(dict.fromkeys(map(self._origin, spans_of(location))))
            self._known[id(location)] = location, origins
        return self._known[id(location)][1]

    def of_all(self, ops: Iterable[Operation]) -> Origins:
        return tuple(dict.fromkeys(origin for op in ops for origin in self.of(op)))

    def named(self, spans: Iterable[str]) -> Origins:
        return tuple(self._by_text[span] for span in spans if span in self._by_text)

    def chief(self, op: Operation) -> list[int]:
        """Its origins, and first those that were such an op before others were folded into it."""
        return sorted(self.of(op), key=lambda o: ((o, op.name) not in self._became, o))

    def note(self, printed: Iterable[tuple[Operation, str]]) -> None:
        """Of a place's first ops, one that computes speaks for it. Weights get theirs late."""
        located = [(op, text) for op, text in printed if self.of(op)]
        for op, text in sorted(located, key=lambda x: (bool(x[0].regions), only_carries(x[0]))):
            if len(origins := self.of(op)) == 1:
                self._became.add((origins[0], op.name))
            for origin in origins:
                if origin not in self.read:
                    self.read[origin] = SourceOp(shown_name(op).partition(".")[2], text.strip())

    def _origin(self, span: Span) -> int:
        if span not in self.origins:
            self.origins[span] = self._by_text.setdefault(str(span), len(self._by_text))
        return self.origins[span]
