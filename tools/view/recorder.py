"""Record the IR after every pass, with what changed and whose each line is."""

from __future__ import annotations

import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...context import CompileContext
from ...dialects.declared import decode
from ...dialects.kernel.ops import KernelOp
from ...dialects.program import main_function
from ...lowering.bufferise.ops import LaunchOp
from ...lowering.description import Kernel
from ...lowering.launches import launches_of
from ...rewrites.language.trace import Entry
from .alignment import ADDED, CHANGED, REMOVED, REPLACED, SAME, Row, align
from .credits import Credits
from .kernels import Node, dataflow, kernel_facts
from .listing import Lister, Listing
from .places import Origins, Places, is_shared

_MOST_COLUMNS = 2000
_LONG_CONSTANT = re.compile(r"(core\.constant \[(?:[^,\]]+, ){4})(?:[^,\]]+, ){4}[^\]]+")


class _Stage(NamedTuple):
    """`holders` has, for each line, the identity of the op that says which kernel's it is."""

    heading: dict[str, Any]
    lines: list[str]
    origins: list[Origins]
    holders: list[int]
    rows: list[Row]
    credits: list[str]


class Recorder:
    """An observer of the pipeline. It takes the entries out of `journal` as they come."""

    def __init__(self, ctx: CompileContext, journal: list[Entry]) -> None:
        self.places = Places()
        self.rules: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
        """For each origin, the rules that worked on it, with the numbers of their stages."""
        self._ctx, self._journal = ctx, journal
        self._lister = Lister(self.places)
        self._last: Listing | None = None
        self._stages: list[_Stage] = []
        self._hits = Counter[str]()
        self._nodes: list[Node] = []
        self._facts: list[dict[str, Any]] = []
        self._kernels: dict[int, tuple[int, ...]] = {}
        self._callers: dict[str, tuple[int, ...]] = {}
        self._clock = time.perf_counter()

    def __call__(self, ran: ModulePass | None, module: ModuleOp, coming: ModulePass | None) -> None:
        seconds = time.perf_counter() - self._clock if ran else None
        name, listing = ran.name if ran else "read", self._lister(module)
        self.places.note(zip(listing.owners, listing.lines, strict=True))
        rows, credits = self._changes(name, listing)
        marks, hits = Counter(row.mark for row in rows), Counter(self._ctx.hits)
        heading = {
            "name": name,
            "seconds": seconds,
            "added": marks[ADDED] + marks[REPLACED],
            "removed": marks[REMOVED] + marks[REPLACED],
            "changed": marks[CHANGED],
            "hits": (hits - self._hits).most_common(),
        }
        if coming and coming.name == "bufferise":
            self._nodes = dataflow(main_function(module), listing.identities)
        if coming and coming.name == "emit-loops":
            self._note_launches(launches_of(main_function(module)), listing)
        self._note_calls(listing)
        lines = [_clipped(line) for line in listing.lines]
        origins = [self.places.of(op) for op in listing.owners]
        self._stages.append(_Stage(heading, lines, origins, self._holders(listing), rows, credits))
        self._journal.clear()
        self._last, self._hits, self._clock = listing, hits, time.perf_counter()

    def _changes(self, name: str, listing: Listing) -> tuple[list[Row], list[str]]:
        if self._last is None:
            return [Row(-1, n, SAME) for n in range(len(listing.lines))], [""] * len(listing.lines)
        credits = Credits(name, self._last, listing, self._journal, self.places)
        for origin, rules in credits.by_origin.items():
            self.rules[origin] += [(len(self._stages), rule) for rule in rules]
        rows = list(align(self._last, listing, self.places))
        return rows, [credits.of(row) for row in rows]

    def _note_launches(self, launches: Sequence[LaunchOp], listing: Listing) -> None:
        self._facts = kernel_facts([launch.kernel for launch in launches], self.places)
        for number, launch in enumerate(launches):
            for op in launch.walk():
                if not is_shared(op):
                    self._kernels[listing.identities[op]] = (number,)

    def _note_calls(self, listing: Listing) -> None:
        """Loops have no locations: a function and its calls belong to the kernels that call it."""
        callers: defaultdict[str, list[int]] = defaultdict(list)
        for op, identity in listing.identities.items():
            if isinstance(op, func.CallOp) and "af.kernel" in op.attributes:
                self._kernels[identity] = (decode(op.attributes["af.kernel"]),)
                callers[op.callee.string_value()] += self._kernels[identity]
        self._callers |= {name: tuple(dict.fromkeys(each)) for name, each in callers.items()}
        for op, identity in listing.identities.items():
            if op.name in ("func.func", "llvm.func"):
                if kernels := self._callers.get(decode(op.properties["sym_name"])):
                    self._kernels[identity] = kernels

    def _holders(self, listing: Listing) -> list[int]:
        """The kernel or the kernel's function that a line is in; failing that, its own op."""
        around: dict[Operation | None, int] = {}
        for op, identity in listing.identities.items():
            if (outer := around.get(op.parent_op())) is not None:
                around[op] = outer
            elif isinstance(op, KernelOp):
                around[op] = listing.identities[op.parts[0]]
            elif op.regions and identity in self._kernels:
                around[op] = identity
            elif isinstance(op, LaunchOp):
                around[op] = listing.identities[op.kernel.parts[0]]
        return [around.get(op, listing.identities[op]) for op in listing.owners]

    def headings(self) -> list[dict[str, Any]]:
        return [stage.heading for stage in self._stages]

    def listings(self) -> list[dict[str, Any]]:
        """Each line has a number in `owners`, which lists pairs of origins and kernels."""
        return [self._listing(stage) for stage in self._stages]

    def _listing(self, stage: _Stage) -> dict[str, Any]:
        owners: dict[tuple[Origins, tuple[int, ...]], int] = {}
        pairs = zip(stage.origins, (self._kernels.get(h, ()) for h in stage.holders), strict=True)
        owned = [owners.setdefault(pair, len(owners)) for pair in pairs]
        return {
            "lines": stage.lines,
            "owned": owned,
            "owners": list(owners),
            "marks": "".join(row.mark for row in stage.rows),
            "credits": stage.credits,
        }

    def kernels(self, described: Sequence[Kernel]) -> list[dict[str, Any]]:
        """A dump that is loops already has only its description."""
        return self._facts or [
            {"origins": (origins := self.places.named(kernel.spans)), "leads": origins[:1]}
            | {"parts": [kernel.name], "rules": [], "apart": [], "result": ""}
            for kernel in described
        ]

    def graph(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "type": type, "before": before}
            | {"kernel": None if identity is None else self._kernels.get(identity, (None,))[0]}
            for label, type, before, identity in self._nodes
        ]


def _clipped(line: str) -> str:
    """A bias in full would fill the screen, and hide the changes around it."""
    line = _LONG_CONSTANT.sub(r"\1…", line)
    return line if len(line) <= _MOST_COLUMNS else f"{line[:_MOST_COLUMNS]} …"
