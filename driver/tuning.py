"""Find faster schedules by timing them.

A kernel alone would find its weights in the cache, so each is timed inside the whole model. In
each round every kernel tries one change to its best schedule, and the two models take turns.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.kernel.layout import Refusal
from ..dialects.kernel.schedule import Schedule
from ..dialects.program import main_function
from ..errors import Error
from ..lowering.launches import job_of, launches_of
from ..lowering.plan import Plan
from ..lowering.planner import Job, Planner
from ..runtime.executable import Executable
from ..runtime.kernel_code import KernelCode
from .collector import collector_paused
from .compiler import Compiler, image_from
from .pipeline import LADDER, ladder_passes, remaining_ladder, run_passes
from .ports import Array, Shapes
from .whole_calls import called_whole

_LEAST_GAIN = 0.02
_LEAST_WINS = 0.75
_LEAST_SHARE = 0.001
"""Of the model's time. A kernel with less is not worth compiling again."""

_WORST_ESTIMATE = 2.5
"""Another template is tried unless it expects to take so many times as long."""

_ROUND_SECONDS, _LEAST_TURNS, _MOST_TURNS = 0.5, 6, 200


class Tuned(NamedTuple):
    key: str
    numbers: list[int]
    schedule: Schedule
    untuned: Schedule
    seconds: float
    untuned_seconds: float


class Outcome(NamedTuple):
    kernels: list[Tuned]
    seconds: float
    untuned_seconds: float
    tried: int


@dataclass(eq=False)
class _Search:
    """For all the launches of one kernel. `changes` holds only what differs from the defaults."""

    job: Job
    written: Schedule | None
    untuned: Plan
    best: Plan
    changes: Schedule
    numbers: list[int] = field(default_factory=list[int])
    seen: set[Schedule] = field(default_factory=set[Schedule])
    visits: dict[str, int] = field(default_factory=dict[str, int])

    def _moves(self, planner: Planner) -> Iterator[tuple[str, Schedule]]:
        if self.written is None:
            yield from (("", Schedule(name)) for name in planner.candidates(self.job.kernel))
        settled = dict(self.written.choices) if self.written else {}
        # Every choice gets a turn before any gets a second.
        for name in sorted(self.best.decisions, key=lambda name: self.visits.get(name, 0)):
            for value in () if name in settled else self.best.decisions[name].others:
                yield name, self.changes.choosing(name, value)

    def next_candidate(self, planner: Planner) -> tuple[Schedule, Plan] | None:
        for name, changes in self._moves(planner):
            try:
                plan = planner.plan(self.job, changes).plan
            except Refusal:
                continue
            is_hopeless = not name and plan.cycles > _WORST_ESTIMATE * self.best.cycles
            if plan.schedule not in self.seen and not is_hopeless:
                self.seen.add(plan.schedule)
                self.visits[name] = self.visits.get(name, 0) + 1
                return changes, plan
        return None


class _Turns(NamedTuple):
    """Seconds by turn and by kernel."""

    old: Array
    new: Array

    def medians(self, numbers: Sequence[int] | slice) -> tuple[float, float]:
        old, new = (float(np.median(each[:, numbers].sum(1))) for each in self)
        return old, new

    def gains(self, numbers: Sequence[int] | slice, least: float = _LEAST_GAIN) -> bool:
        old, new = (each[:, numbers].sum(1) for each in self)
        ratios = new / np.maximum(old, 1e-9)
        return statistics.median(ratios) < 1 - least and np.mean(ratios < 1) >= _LEAST_WINS


class Tuner:
    def __init__(self, compiler: Compiler, shapes: Shapes, arrays: Mapping[str, Array]) -> None:
        self._ctx = compiler.settings.context(shapes)
        self._module = compiler.lower(self._ctx, LADDER[: LADDER.index("schedule")])
        if "pack-weights" not in remaining_ladder(self._module):
            raise Error("this dump is too far down the ladder to tune", help="give the model")
        self._arrays, self._planner = arrays, Planner.of(self._ctx)
        self._code = KernelCode(self._planner.target, on_disk=False)
        self._searches: dict[tuple[str, Schedule | None], _Search] = {}
        for number, launch in enumerate(launches_of(main_function(self._module))):
            job, written = job_of(launch), launch.kernel.get_schedule()
            plan = self._planner.require(job, written).plan
            changes = written or Schedule(plan.schedule.template)
            search = _Search(job, written, plan, plan, changes, seen={plan.schedule})
            self._searches.setdefault((job.key, written), search).numbers.append(number)

    def _model(self, plans: Mapping[_Search, Plan]) -> Executable:
        ctx, module = self._ctx, self._module.clone()
        launches = launches_of(main_function(module))
        for search, plan in plans.items():
            for number in search.numbers:
                launches[number].kernel.set_schedule(plan.schedule)

        def lower() -> ModuleOp:
            run_passes(ctx, module, ladder_passes(ctx, LADDER[LADDER.index("schedule") :]))
            return module

        with collector_paused():
            return Executable(image_from(ctx, self._code, lower), ctx.options.threads)

    def _turns(self, old: Executable, new: Executable, seconds: float) -> _Turns:
        models = called_whole(old), called_whole(new)
        ordered = [self._arrays[tensor.name] for tensor in models[0].inputs]
        for model in models:
            model(*ordered)
        times: tuple[list[Sequence[float]], ...] = [], []
        deadline = time.monotonic() + seconds
        while len(times[0]) < _LEAST_TURNS or (
            time.monotonic() < deadline and len(times[0]) < _MOST_TURNS
        ):
            for model, each in zip(models, times, strict=True):
                each.append(model.profile(*ordered))
        return _Turns(*map(np.array, times))

    def run(self, deadline: float, report: Callable[[int, float], None]) -> Outcome:
        """`report` gets how many schedules have been tried, and the share of time saved so far."""
        searches = list(self._searches.values())
        untuned = best = self._model({})
        tried, saved, longest = 0, 0.0, 0.0
        worthwhile = [
            search for search in searches if not (search.written and search.written.choices)
        ]
        # The last round's time is kept for the final comparison.
        while (started := time.monotonic()) + 2 * longest < deadline:
            found = ((search, search.next_candidate(self._planner)) for search in worthwhile)
            if not (candidates := {search: each for search, each in found if each}):
                break
            plans = {search: search.best for search in searches}
            model = self._model(plans | {search: plan for search, (_, plan) in candidates.items()})
            turns = self._turns(best, model, _ROUND_SECONDS)
            total, _ = turns.medians(slice(None))
            winners = [search for search in candidates if turns.gains(search.numbers)]
            for search in winners:
                search.changes, search.best = candidates[search]
                old, new = turns.medians(search.numbers)
                saved += (1 - saved) * (old - new) / total
            if winners:
                best = self._model({search: search.best for search in searches})
            worthwhile = [
                s for s in worthwhile if turns.medians(s.numbers)[0] > _LEAST_SHARE * total
            ]
            tried, longest = tried + len(candidates), max(longest, time.monotonic() - started)
            report(tried, saved)
        return self._confirmed(untuned, best, tried)

    def _confirmed(self, untuned: Executable, best: Executable, tried: int) -> Outcome:
        """A win may have been noise, or have cost its neighbours more, so all are timed afresh."""
        changed = [s for s in self._searches.values() if s.best is not s.untuned]
        turns = self._turns(untuned, best, 2 * _ROUND_SECONDS)
        if (kept := [search for search in changed if turns.gains(search.numbers, 0)]) != changed:
            best = self._model({search: search.best for search in kept})
            turns = self._turns(untuned, best, 2 * _ROUND_SECONDS)
        before, after = turns.medians(slice(None))
        if not kept or not turns.gains(slice(None), 0):
            return Outcome([], before, before, tried)
        kernels = [
            Tuned(
                s.job.key,
                s.numbers,
                s.best.schedule,
                s.untuned.schedule,
                *turns.medians(s.numbers)[::-1],
            )
            for s in kept
        ]
        return Outcome(kernels, after, before, tried)
