"""Say what each kernel holds, and why it was not fused with the kernels that feed it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...dialects.kernel.body import Node
from ...dialects.locations import spans_of
from ...dialects.shapes import Shape
from .graph import Graph, Group
from .rule import FusionRule, Merge, Sweep


@dataclass(frozen=True)
class KernelReport:
    number: int
    kind: str
    space: Shape
    ops: tuple[str, ...]
    spans: tuple[str, ...]
    steps: tuple[str, ...]
    boundaries: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"kernel {self.number}: {self.kind} over {list(self.space)}"]
        for label, items in (("ops", self.ops), ("from", self.spans), ("steps", self.steps)):
            lines += [f"  {label}: {', '.join(items)}"] if items else []
        return "\n".join([*lines, *(f"  {boundary}" for boundary in self.boundaries)])


def _spans(nodes: Sequence[Node]) -> tuple[str, ...]:
    spans = (span for node in nodes if node.op for span in spans_of(node.op.location))
    return tuple(dict.fromkeys(map(str, spans)))


def _boundaries(graph: Graph) -> Iterator[Merge]:
    for consumer in graph.groups():
        for producer in sorted(consumer.before, key=lambda group: group.position):
            if not (producer.fixed or consumer.fixed):
                yield Merge(producer, consumer)


def _reason(merge: Merge, rules: Sequence[FusionRule], off: frozenset[str]) -> str:
    if merge.obstacle:
        return merge.obstacle
    reasons: list[str] = []
    for rule in rules:
        if rule.covers(merge) and Sweep.SIDEWAYS not in rule.sweeps:
            unused = "it is switched off" if off & {rule.name, "fusion"} else "it was not tried"
            reasons.append(f"{rule.name}: {rule.objection(merge) or unused}")
    kinds = f"a {merge.producer.kind} to a {merge.consumer.kind}"
    return "; ".join(reasons) or f"no rule joins {kinds}"


def describe(
    graph: Graph, rules: Sequence[FusionRule], off: frozenset[str], first: int
) -> list[KernelReport]:
    kernels = [group for group in graph.groups() if not group.fixed]
    numbers = {group: first + i for i, group in enumerate(kernels)}
    boundaries: dict[Group, list[str]] = {group: [] for group in kernels}
    for merge in _boundaries(graph):
        reason = _reason(merge, rules, off)
        boundaries[merge.consumer].append(f"apart from kernel {numbers[merge.producer]}: {reason}")
    return [
        KernelReport(
            numbers[group],
            str(group.kind),
            group.shape,
            tuple(group.ops),
            _spans(group.own),
            tuple(rule for rule, _, _ in group.steps),
            tuple(boundaries[group]),
        )
        for group in kernels
    ]


def near_misses(graph: Graph, rule: FusionRule) -> Iterator[str]:
    """The merges that the rule covers and did not make."""
    for merge in _siblings(graph) if Sweep.SIDEWAYS in rule.sweeps else _boundaries(graph):
        if rule.covers(merge) and (objection := rule.objection(merge)):
            ends = merge.edges[0] if merge.edges else (merge.producer.own[0], merge.consumer.own[0])
            where = "".join(f"{span}: " for span in _spans(ends[1:])[:1])
            yield f"{where}{rule.name} does not join {ends[0].name} and {ends[1].name}: {objection}"


def _siblings(graph: Graph) -> Iterator[Merge]:
    latest: dict[int, Group] = {}
    for group in graph.groups():
        if not group.fixed:
            size = group.layout.space.size
            if size in latest and latest[size] not in group.before:
                yield Merge(latest[size], group)
            latest[size] = group
