"""Name the rules of a run that does not end."""

from __future__ import annotations

from collections import Counter

from xdsl.ir import Operation, SSAValue

from ...dialects.core.ops import ConstantOp
from ...errors import Error
from .definition import Rule

WATCHED_STEPS = 60


def fingerprint(root: Operation) -> int:
    """A hash of what the program computes, blind to names and to the order of ops."""
    known: dict[SSAValue, int] = {}
    total = 0
    for op in root.walk():
        if isinstance(op, ConstantOp):
            array = op.weight.array
            attrs: object = (op.weight.spec, array.flat[:: array.size // 64 + 1].tobytes())
        else:
            attrs = tuple(op.properties.items())
        own = hash((op.name, attrs, *(known.get(value, id(value)) for value in op.operands)))
        known.update((result, hash((own, result.index))) for result in op.results)
        total += own
    return total


class Runaway:
    """Counts rewrites; past the budget it watches a few more, and then raises."""

    def __init__(self, root: Operation, ops: int) -> None:
        self.root = root
        self.budget = 500 + 10 * ops
        self.steps = 0
        self.watched: list[Rule] = []
        self.states: dict[int, int] = {}

    def step(self, rule: Rule) -> None:
        self.steps += 1
        if self.steps <= self.budget:
            return
        self.watched.append(rule)
        since = self.states.setdefault(fingerprint(self.root), len(self.watched))
        if since < len(self.watched):
            rules = list(dict.fromkeys(self.watched[since:]))
            verb = "undo each other" if len(rules) > 1 else "gives back what it matched"
            raise _error(rules, verb)
        if len(self.watched) == WATCHED_STEPS:
            rules = [rule for rule, _ in Counter(self.watched).most_common(4)]
            raise _error(rules, f"still fired after {self.steps} rewrites")


def _error(rules: list[Rule], verb: str) -> Error:
    rules = sorted(rules, key=lambda rule: rule.name)
    names = " and ".join(rule.name for rule in rules)
    return Error(
        f"rewriting does not end: {'rules' if len(rules) > 1 else 'rule'} {names} {verb}",
        notes=[f"{rule.name} is defined at {rule.origin}" for rule in rules],
        help="narrow a rule with `where`, or switch one off with --disable NAME",
    )
