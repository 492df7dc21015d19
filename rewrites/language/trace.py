"""Which rules made an op."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from xdsl.ir import Operation

_MADE_BY: WeakKeyDictionary[Operation, tuple[str, ...]] = WeakKeyDictionary()


def made_by(op: Operation) -> tuple[str, ...]:
    """The rule that made `op`, last, after those that made the ops which it replaced."""
    return _MADE_BY.get(op, ())


def record(rule: str, replaced: Iterable[Operation], made: Iterable[Operation]) -> None:
    earlier = dict.fromkeys(name for op in replaced for name in made_by(op) if name != rule)
    _MADE_BY.update(dict.fromkeys(made, (*earlier, rule)))
