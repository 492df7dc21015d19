"""Draw programs for a rule, rewrite them with the real driver, and compare the two sides."""

from __future__ import annotations

import copy
import itertools
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException

from ...dialects.core.sampling import Draw
from ...dialects.shapes import Array, DType, Spec
from ...errors import Error
from ..context import CompileContext, Options
from ..language import Rule, apply_rules
from ..language.definition import blame
from ..language.matcher import Matcher
from ..language.meanings import describe
from .programs import Program
from .running import SUMS, Evaluate, Runnable, Skipped, Trial

RANKS = (0, 1, 2, 3, 4)
QUOTA = 12
"""Cases for each rank: mere rejection would leave almost only low ranks."""

_TRIES_PER_CASE = 12
_LEAST_TRIES = 80
_SHRINKING_TRIES = 60


@dataclass(frozen=True)
class Outcome:
    rule: Rule
    verdict: Literal["ok", "wrong", "unchecked"]
    cases: int
    detail: str = ""

    def __str__(self) -> str:
        if self.verdict == "ok":
            return f"ok         {self.rule.name} ({self.cases} cases)"
        heading = f"{self.verdict.upper():10} {self.rule.name} ({self.rule.origin})"
        return f"{heading}\n{textwrap.indent(self.detail, '  ')}"


@dataclass(frozen=True)
class Report:
    outcomes: tuple[Outcome, ...]

    @property
    def ok(self) -> bool:
        return all(outcome.verdict == "ok" for outcome in self.outcomes)

    def __str__(self) -> str:
        counts = Counter(outcome.verdict for outcome in self.outcomes)
        ordered = sorted(self.outcomes, key=lambda outcome: outcome.verdict != "ok")
        total = f"{counts['ok']} ok, {counts['wrong']} wrong, {counts['unchecked']} unchecked"
        return "\n".join([*map(str, ordered), total])


@dataclass(frozen=True)
class _Counterexample:
    size: int
    text: str


def check_rules(
    ctx: CompileContext,
    rules: Iterable[Rule],
    *,
    evaluate: Evaluate | None = None,
    quota: int = QUOTA,
) -> Report:
    """`evaluate` runs legalised programs, and is needed if they have control flow."""
    return Report(tuple(check_rule(ctx, rule, evaluate=evaluate, quota=quota) for rule in rules))


def check_rule(
    ctx: CompileContext, rule: Rule, *, evaluate: Evaluate | None = None, quota: int = QUOTA
) -> Outcome:
    return _Checker(ctx, rule, evaluate).run(quota)


class _Checker:
    def __init__(self, ctx: CompileContext, rule: Rule, evaluate: Evaluate | None) -> None:
        self.ctx = copy.copy(ctx)
        self.ctx.options, self.ctx.hits = Options(), {}
        self.rule, self.evaluate = rule, evaluate
        self.exact = rule.floats == "exact"
        self.skips: Counter[str] = Counter()
        self.misses: Counter[str] = Counter()
        self.below = np.inf
        """Once a counterexample is known, only smaller programs are run."""

    def run(self, quota: int) -> Outcome:
        # float32 is the second choice of a reassociating rule that never fires on float64.
        for floats in (None,) if self.exact else (np.dtype("f8"), np.dtype("f4")):
            cases = 0
            for found in self._cases(quota, floats):
                cases += 1
                if found is not None:
                    return Outcome(self.rule, "wrong", cases, self._smallest(found, floats))
            if cases:
                return Outcome(self.rule, "ok", cases)
        reason = (self.misses or self.skips).most_common(1)[0][0]
        advice = "help: give it @rule(examples=...), or give its ops a `sample` and a meaning"
        return Outcome(self.rule, "unchecked", 0, f"no draw exercised it: {reason}\n{advice}")

    def _cases(self, quota: int, floats: DType | None) -> Iterator[_Counterexample | None]:
        """The ranks take turns, and those that the rule applies to make up for the others."""
        patience = max(quota * _TRIES_PER_CASE, _LEAST_TRIES)
        streams = [self._results(rank, (4, 3, 4, 6), floats, patience) for rank in RANKS]
        turns = itertools.zip_longest(*streams, fillvalue=False)
        results = (found for turn in turns for found in turn if not isinstance(found, bool))
        return itertools.islice(results, quota * len(RANKS))

    def _results(
        self, rank: int, limits: Sequence[int], floats: DType | None, tries: int
    ) -> Iterator[_Counterexample | None]:
        for index in range(tries):
            limit = limits[index % len(limits)]
            try:
                yield self._try(
                    Draw(f"{rank} {limit} {index}", rank=rank, limit=limit, floats=floats)
                )
            except Skipped as skipped:
                self.skips[str(skipped)] += 1

    def _smallest(self, found: _Counterexample, floats: DType | None) -> str:
        self.below = found.size
        for rank in RANKS:
            for smaller in filter(
                None, self._results(rank, (1, 2, 2, 3), floats, _SHRINKING_TRIES)
            ):
                found, self.below = smaller, smaller.size
        return found.text

    def _program(self, draw: Draw) -> ModuleOp:
        example: Any = self.rule.examples
        try:
            if isinstance(example, list | tuple):
                example = draw.choice(cast("Sequence[Any]", example))
            example = example(draw) if callable(example) else example
            if isinstance(example, str):
                return Parser(self.ctx, example).parse_module()
        except Exception as error:
            raise blame(error, self.rule.origin, f"the examples of {self.rule.name}") from None
        if isinstance(example, ModuleOp):
            return example
        given: Mapping[str, Any] = example or {}
        whole = self.exact and any(self._has_sums(call.op) for call in self.rule.calls)

        def values(spec: Spec) -> Array:
            return draw.array(spec, special=draw.chance(0.2), whole=whole)

        try:
            return Program(self.ctx, self.rule, draw, given, values).build()
        except Exception as error:
            # A draw is only likely to be legal, and an op or its legalisation may refuse it anyhow.
            raise Skipped(error.message if isinstance(error, Error) else repr(error)) from None

    @staticmethod
    def _has_sums(op: type[Any] | None) -> bool:
        return op is not None and issubclass(op, SUMS)

    def _require_match(self, module: ModuleOp) -> None:
        matcher = Matcher(self.rule, explains=self.misses.total() < 20)
        root = self.rule.roots[0]
        candidates = (op for op in module.walk() if op.name == root.name)
        if not any(next(matcher.matches(root, op), None) for op in candidates):
            if matcher.miss is not None:
                self.misses[matcher.miss.reason.partition("; ")[0]] += 1
            raise Skipped("it does not match")

    def _try(self, draw: Draw) -> _Counterexample | None:
        before = self._program(draw)
        values = [x for op in before.walk() for x in (*op.operands, *op.results)]
        size = sum(s.size + s.rank for s in map(describe, values) if isinstance(s, Spec))
        if size >= self.below:
            return None
        try:
            self._require_match(before)
            original = self._runnable(before)
            if not apply_rules(self.ctx, after := before.clone(), [self.rule]):
                raise Skipped("it matches, but its result cannot be placed")
            after.verify()
            rewritten = Runnable(self.ctx, after, self.evaluate)
        except (Error, DiagnosticException) as error:
            problem = error.message if isinstance(error, Error) else str(error).strip()
            return _Counterexample(size, f"// {problem.splitlines()[0]}\n{_text(before)}")
        trial = Trial(original, rewritten, self.exact)
        if (inputs := trial.search(draw)) is None:
            return None
        notes = textwrap.indent(f"{trial.describe(inputs)}\nrewritten:\n{_text(after)}", "// ")
        return _Counterexample(size, f"{_text(before)}\n{notes}")

    def _runnable(self, module: ModuleOp) -> Runnable:
        try:
            return Runnable(self.ctx, module, self.evaluate)
        except Error as error:
            raise Skipped(error.message) from None


def _text(module: ModuleOp) -> str:
    return str(module.body.block.first_op if len(module.ops) == 1 else module)
