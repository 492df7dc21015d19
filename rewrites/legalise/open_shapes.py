"""Legalise a function whose inputs have symbolic sizes, and keep the guards that this takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects import open_shapes
from ...dialects.symbols import Size, Symbol, at_most, hint, same, symbols_in
from ...dialects.symbols.guards import (
    Guard,
    Revision,
    Substitution,
    isolated,
    narrowed,
    pins,
    reduced,
    solved,
    without_weaker,
)
from ...dialects.symbols.questions import Relation, guarding


class Guards:
    """`cause` names the op at hand."""

    def __init__(self, module: ModuleOp) -> None:
        self.cause: Callable[[], str] = str
        self.module = module
        self._new: dict[tuple[Size, Relation], Guard] = {}
        self.unequal: list[Size] = []
        """What the op at hand has found not to be 0."""

    def record(self, size: Any, relation: Relation) -> None:
        size = reduced(size)
        if relation is Relation.UNEQUAL:
            self.unequal.append(size)
        if relation is Relation.EQUAL:
            raise Revision(solved(size), Guard(size, relation, self.cause()))
        if relation is Relation.UNEQUAL and at_most(0, size):
            size, relation = size - 1, Relation.AT_LEAST
        if (size, relation) not in self._new:
            self._new[size, relation] = Guard(size, relation, self.cause())

    def correct_guess(self, size: Size) -> None:
        """Raises `Revision` that makes `size` zero, if it has a hint that was only a guess."""
        symbols = symbols_in(size)
        if any(s.low == 0 for s in symbols) and not any(s.from_data for s in symbols):
            for symbol, value in isolated(size).items():
                if max(symbol.low, 1) <= hint(value) <= symbol.high:
                    raise Revision({symbol: value}, Guard(size, Relation.EQUAL, self.cause()))

    def correct_guesses(self) -> None:
        """The op has failed, perhaps as two sizes differ. It compares with 1 to broadcast."""

        def likelihood(size: Size) -> tuple[int, bool]:
            return len(symbols_in(size)), not any(same(n, 1) for n in isolated(size).values())

        for size in sorted(self.unequal, key=likelihood)[::-1]:
            self.correct_guess(size)

    def pin(self, value: object, why: str) -> None:
        """Raises `Revision` if `value` has a symbol of an input's shape."""
        for symbol in sorted((s for s in symbols_in(value) if not s.from_data), key=str):
            guard = Guard(symbol.size - symbol.hint, Relation.EQUAL, f"{self.cause()}, {why}")
            raise Revision(pins([symbol]), guard)

    def pin_all(self, why: str) -> None:
        self.pin([symbol.size for symbol in open_shapes.symbols_of(self.module)], why)

    def run(self, build: Callable[[], None]) -> None:
        """Call `build`, which changes the module only as it ends, until no symbol is revised."""
        while True:
            self._new.clear()
            try:
                with guarding(self.record):
                    build()
                break
            except Revision as revision:
                sizes = revision.sizes
                is_whole = revision.guard.under(sizes).is_proved
                self._revise(
                    sizes, [revision.guard] * is_whole + _kept_ranges(sizes, revision.guard)
                )
        guards = list(self._new.values())
        self._revise(narrowed(guards), without_weaker(guards))

    def _revise(self, sizes: Substitution, guards: Sequence[Guard]) -> None:
        known = open_shapes.guards_of(self.module)
        said = {says for says, _ in known}
        added = {str(guard): guard for guard in guards if str(guard) not in said}
        open_shapes.set_guards(self.module, [*known, *added.items()])
        open_shapes.substitute_symbols(self.module, sizes)
        open_shapes.declare_argument_symbols(self.module)


def _kept_ranges(sizes: Substitution, guard: Guard) -> list[Guard]:
    """What takes the place of a symbol must stay in its range."""

    def limits(symbol: Symbol) -> list[Guard]:
        ends = symbol.size - symbol.low, symbol.high - symbol.size
        return [Guard(end, Relation.AT_LEAST, guard.cause) for end in ends]

    return [each for symbol in sizes for each in limits(symbol) if not each.under(sizes).is_proved]
