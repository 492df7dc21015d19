"""What a fusion rule is: which kinds of kernel it joins, and on which conditions.

A rule only chooses. Whatever it says, a merge that makes a cycle, grows too large or cannot be
lowered is refused, so no rule can change a result.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from ...dialects.kernel.body import Kind, Node
from ...dialects.kernel.layout import Layout, Refusal
from ...errors import Error, Span
from ..language.definition import blame
from .graph import Group

MOST_MEMBERS = 128
MOST_BUFFERS = 48
MOST_DIVISIONS = 3
"""Each reshape of a transpose nests an index in a division, and doubles its length."""


def _nested_divisions(layout: Layout) -> int:
    indices = {use.indices for uses in (layout.uses, *layout.operand_uses) for use in uses}
    indices.update(route.index for route in layout.routes.values())
    return max((i.divisions for index in indices for i in index), default=0)


@dataclass(frozen=True)
class Merge:
    """Two kernels that a rule may join. Each has `kind`, `ops`, `shape` and `cycles`."""

    producer: Group
    consumer: Group

    @cached_property
    def merged(self) -> Group:
        """The kernel that they would make."""
        own = sorted((*self.producer.own, *self.consumer.own), key=lambda node: node.number)
        return Group(self.producer.graph, own)

    @cached_property
    def edges(self) -> list[tuple[Node, Node]]:
        """Each of the producer's results with each of the consumer's ops that reads it."""
        readers, own = self.producer.graph.readers, set(self.consumer.own)
        return [(x, user) for x in self.producer.body.results for user in readers[x] if user in own]

    @cached_property
    def obstacle(self) -> str | None:
        """Why no rule may join them."""
        try:
            self.producer.graph.between(self.producer, self.consumer)
            body = self.merged.body
            if len(body.members) > MOST_MEMBERS:
                return f"the kernel would have more than {MOST_MEMBERS} ops"
            if len(body.inputs) + len(body.results) > MOST_BUFFERS:
                return f"the kernel would read and write more than {MOST_BUFFERS} tensors"
            if _nested_divisions(self.merged.layout) > MOST_DIVISIONS:
                return "the indices would pass through too many reshapes"
        except Refusal as refusal:
            return str(refusal)
        return None


Condition: TypeAlias = Callable[[Merge], bool | str]
"""True to allow the merge; False, or the reason, to refuse it."""


class Sweep(Enum):
    """When a rule is tried. The sweeps run in this order."""

    FORWARD = "each op with its producers, first op first"
    BACKWARD = "each kernel with its consumers, last op first"
    LATE = "the same again, on what is left"
    SIDEWAYS = "kernels that do not depend on each other"


@dataclass(frozen=True)
class FusionRule:
    name: str
    doc: str
    producers: tuple[Kind, ...]
    consumers: tuple[Kind, ...]
    conditions: tuple[Condition, ...]
    sweeps: tuple[Sweep, ...] = (Sweep.LATE,)

    def covers(self, merge: Merge) -> bool:
        return merge.producer.kind in self.producers and merge.consumer.kind in self.consumers

    def objection(self, merge: Merge) -> str | None:
        """Why the rule does not join two kernels that it covers."""
        if merge.obstacle:
            return merge.obstacle
        for condition in self.conditions:
            verdict = condition(merge)
            if isinstance(verdict, str) or not verdict:
                return verdict or "its condition does not hold"
        return None

    def __str__(self) -> str:
        kinds = " -> ".join(" | ".join(side) for side in (self.producers, self.consumers))
        return f"{self.name} ({kinds}): {self.doc}"


def fusion_rule(
    *, producer: str | Iterable[str], consumer: str | Iterable[str]
) -> Callable[[Condition], FusionRule]:
    """Make a rule of a function from a `Merge` to True, False or a reason to refuse.

    The kinds are "map", "reduction", "contraction" and "serial". The rule is tried on the
    boundaries that the built-in rules leave.
    """
    producers, consumers = _kinds(producer), _kinds(consumer)

    def declare(condition: Condition) -> FusionRule:
        doc = inspect.getdoc(condition) or ""
        name, code = condition.__name__, getattr(condition, "__code__", None)
        origin = Span(code.co_filename, code.co_firstlineno) if code else Span(None)

        def guarded(merge: Merge) -> bool | str:
            try:
                return condition(merge)
            except Exception as error:
                raise blame(error, origin, f"fusion rule {name}") from None

        return FusionRule(name, doc, producers, consumers, (guarded,))

    return declare


def _kinds(names: str | Iterable[str]) -> tuple[Kind, ...]:
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in list(Kind):
            raise Error(f"{name!r} is not a kind of kernel", help=f"use {', '.join(Kind)}")
    return tuple(map(Kind, listed))
