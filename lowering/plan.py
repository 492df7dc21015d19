"""What a template makes of one kernel: its choices, its memory, and its stages of parallel tasks.

A template is one function that fills in a plan. It asks the plan for every choice, so the same
code proposes a schedule, verifies a written one, and tells a tuner what else to try. Loops are
only promised: the body of a stage runs in `emit-loops`, when nothing is left to decide.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np

from ..context import Options
from ..dialects.index import Expr
from ..dialects.kernel.layout import Refusal
from ..dialects.kernel.schedule import Choice, Schedule, is_spellable, spelt
from ..dialects.shapes import Array, DType, Ints
from ..dialects.symbols import Sym, hint, is_static, largest, sealed, smallest
from ..errors import Error
from .emitter import Buffer, Emitter
from .splits import Split
from .target import Target

C = TypeVar("C", bound=Choice)

_FEW_OPTIONS = 6
_TASKS_PER_THREAD = 12
_TASK_CYCLES = 8000
_MOST_PARTS = 1 << 14
_BY_SIZE = "auto"


@dataclass(frozen=True, eq=False)
class Argument(Buffer):
    """The kernel's operand, or after the operands its result, at `position`.

    `strides` are row-major, except for a tensor that lives inside a concat's result.
    """

    position: int
    strides: Ints


@dataclass(frozen=True)
class Packing:
    """A weight's layout: `pack(weight, *arguments)` gives `size` elements, at compile time."""

    pack: Callable[..., Array]
    arguments: tuple[Hashable, ...]
    dtype: DType
    size: int

    def __str__(self) -> str:
        return f"{self.pack.__name__}({', '.join(map(str, self.arguments))})"


@dataclass(frozen=True, eq=False)
class Packed(Buffer):
    """What stands in place of the kernel's constant operand at `position`."""

    position: int
    packing: Packing


class Stage(NamedTuple):
    """One function, called once for each task, in any order and on any thread.

    Neighbouring tasks mostly go to one thread. A stage starts when the one before it has ended.
    """

    tasks: int
    body: Callable[[Emitter], object]
    runs: int = 1
    """A size that is 0 where the stage is left out, and else 1."""


class Decision(NamedTuple):
    value: Choice
    others: tuple[Choice, ...]
    """What a tuner should try instead."""


class Plan:
    """What a template fills in for one kernel: its choices, its memory and its stages."""

    target: Target
    cycles: float
    """The template's estimate for one core, fused ops aside. The lowest gets the kernel."""

    summary: str
    """How the kernel runs, in a few words, for reports."""

    def __init__(self, target: Target, options: Options, given: Schedule) -> None:
        self.target, self.options = target, options
        self.cycles, self.summary = 0.0, given.template
        self.work = 1
        """A size that the kernel's time grows with. Estimates are for its hint."""
        self.decisions: dict[str, Decision] = {}
        self.packed: list[Packed] = []
        self.workspaces: list[Buffer] = []
        self.stages: list[Stage] = []
        self._template, self._given = given.template, dict(given.choices)
        self._prefix, self._runs = "", 1
        self._is_finished = False
        self._switched_off: set[str] = set()

    @property
    def threads(self) -> int:
        """How many threads the work is split for."""
        return self.options.threads

    @property
    def schedule(self) -> Schedule:
        choices = ((name, decision.value) for name, decision in self.decisions.items())
        return Schedule(self._template, tuple(choices))

    @property
    def identity(self) -> str:
        """With the kernel and the target, this settles the loops.

        The schedule alone does not: where it says `auto`, they follow the threads and the switches.
        """
        switches = self.options.strict_floats, sorted(self._switched_off)
        return f"{self.schedule} {self.threads} {switches}"

    def uses(self, mechanism: str) -> bool:
        self._switched_off |= {mechanism}.intersection(self.options.disabled)
        return mechanism not in self._switched_off

    def keeps(self, mechanism: str) -> bool:
        """`uses`, as a choice of the whole plan, which a schedule may set."""
        if (name := mechanism.replace("-", "_")) not in self.decisions:
            prefix, self._prefix = self._prefix, ""
            self.choose(name, self.uses(mechanism), (False, True), trying=())
            self._prefix = prefix
        return bool(self.decisions[name].value)

    def decline(self, reason: str) -> NoReturn:
        """Leave the kernel to other templates."""
        raise Refusal(reason)

    def choose(
        self,
        name: str,
        default: C,
        among: Sequence[C],
        because: str = "",
        trying: Iterable[C] | None = None,
    ) -> C:
        """The schedule's value for `name`, which must be in `among`, or else `default`.

        `because` explains the limit. A tuner tries `trying`: by default, values near this one.
        """
        name = self._prefix + name
        if self._is_finished or name in self.decisions:
            raise AssertionError(f"{name} is chosen twice, or inside a stage")
        if not all(map(is_spellable, (name, default))):
            raise Error(
                f"a choice has a name, and is a bool, an int or a name: not {name} = {default!r}"
            )
        value: Any = self._given.get(name, default)
        if type(value) is not type(default) or value not in among:
            limit = f"{name} must be {_described(among)}, not {spelt(value)}"
            self.decline(f"{limit}: {because}" if because else limit)
        others = dict.fromkeys(_near(value, among) if trying is None else trying)
        self.decisions[name] = Decision(
            value, tuple(v for v in others if v != value and v in among)
        )
        return value

    def switch(self, name: str, default: bool) -> bool:
        """A choice between true and false."""
        return self.choose(name, default, (False, True))

    @contextmanager
    def part(self, name: str) -> Generator[None]:
        """Choices made here are those of one kernel in a chain."""
        self._prefix = f"{name}."
        yield
        self._prefix = ""

    @contextmanager
    def when(self, runs: int, work: int | None = None) -> Generator[None]:
        """Stages added here run only where the size `runs` is 1, and not where it is 0."""
        outer, self._runs, self.work = self.work, runs, self.work if work is None else work
        yield
        self._runs, self.work = 1, outer

    def workspace(self, dtype: DType, size: int) -> Buffer:
        """Memory that the stages of one launch share, with any contents at first."""
        self.workspaces.append(Buffer(np.dtype(dtype), size))
        return self.workspaces[-1]

    def stage(self, tasks: int) -> Callable[[Callable[[Emitter], object]], None]:
        """Decorates `body(e)`, which writes the loops of task `e.task`. Stages run in order."""
        if not isinstance(cast(object, tasks), int | Sym) or hint(tasks) < 1:
            raise Error("a stage takes its number of tasks, at least one, as in @plan.stage(1)")
        return lambda body: self.stages.append(Stage(tasks, body, self._runs))

    def for_each(
        self,
        count: int,
        cycles: float,
        body: Callable[[Emitter, Expr], object],
        name: str = "tasks",
    ) -> None:
        """A stage that calls `body(e, i)` for each `i` below `count`, in `cycles` in all."""
        default = self.tasks_for(cycles, count)
        split = Split(count, self.choose_tasks(name, default, count))

        @self.stage(split.parts)
        def _(e: Emitter) -> None:
            start, length = split.run(e, e.task)
            with e.loop(length) as i:
                body(e, e.narrowed(start + i, count))

    def tasks_for(self, cycles: float, most: int) -> int:
        """Enough tasks to balance the threads, but none so short that claiming it shows."""
        threads = self.threads
        if threads == 1:
            return 1
        limit = threads * _TASKS_PER_THREAD
        tasks = smallest(limit, self.shares(cycles / _TASK_CYCLES), most)
        return sealed(largest(tasks - tasks % threads, smallest(tasks, threads)), limit)

    def shares(self, count: float) -> int:
        """`count`, rounded down. It is for the hints, and grows with the work."""
        if not isinstance(self.work, Sym):
            return int(count)
        return self.work // max(1, round(hint(self.work) / max(count, 2**-20)))

    def choose_count(
        self, name: str, default: int, most: int, because: str, trying: Iterable[int] | None = None
    ) -> int:
        """A number from 1 to `most`. Where that is symbolic, `auto` has it follow the sizes."""
        if is_static((default, most)):
            return self.choose(name, default, range(1, most + 1), because, trying)
        given: Any = self._given.get(self._prefix + name, _BY_SIZE)
        among = [_BY_SIZE] if isinstance(given, str) else range(1, _MOST_PARTS + 1)
        chosen = self.choose(name, given if type(given) is int else _BY_SIZE, among, because, ())
        return sealed(smallest(chosen if type(chosen) is int else default, most), _MOST_PARTS)

    def choose_tasks(self, name: str, default: int, most: int) -> int:
        trying = [n * self.threads for n in (1, 4, 16)] if self.threads > 1 else []
        because = "each task needs a share of the work"
        return self.choose_count(name, default, most, because, trying)

    def finish(self) -> None:
        self._is_finished = True
        for name in self._given.keys() - self.decisions.keys():
            known = ", ".join(self.decisions) or "none"
            self.decline(f"there is no choice called {name} here; the choices are {known}")


def _described(among: Sequence[Choice]) -> str:
    if isinstance(among, range) and len(among) > 2:
        steps = f" in steps of {among.step}" if among.step > 1 else ""
        return f"from {among[0]} to {among[-1]}{steps}"
    *others, last = [*map(spelt, among)] or ["one of no values"]
    return f"{', '.join(others)} or {last}" if others else last


def _near(value: Choice, among: Sequence[Choice]) -> Sequence[Choice]:
    if len(among) <= _FEW_OPTIONS:
        return among
    rank = among.index(value) + 1
    ranks = 2 * rank, rank // 2, 4 * rank, rank // 4
    return [among[min(max(each, 1), len(among)) - 1] for each in ranks]
