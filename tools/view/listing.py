"""Print a module after each pass, so that an op that stays as it was prints as it did.

An op has an *identity*, a number, for as long as it lives. Passes also rebuild ops, so a new op
takes over the identity of one that has just gone, if they have the same name and origins, or are
functions of one name. Values are named by identity, not by position.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping
from io import StringIO
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.printer import Printer

from ...dialects.kernel.ops import FusedOp
from ...rewrites.fusion.report import NOTES, number_of
from .places import Places


class Listing(NamedTuple):
    """`owners` has each line's op: a region's header and closing brace are its op's too."""

    lines: list[str]
    owners: list[Operation]
    identities: dict[Operation, int]
    inputs: dict[Operation, list[Operation]]
    """The ops whose results each op reads, which it forgets when it is erased."""


class _OwnedLines(StringIO):
    def __init__(self, root: Operation) -> None:
        super().__init__()
        self.current, self.owners = root, [root]

    def write(self, s: str, /) -> int:
        if "\n" in s:
            self.owners += [self.current] * s.count("\n")
        return super().write(s)


class _Printer(Printer):
    def __init__(self, root: Operation, names: Mapping[SSAValue, str]) -> None:
        self.text, self.names = _OwnedLines(root), names
        super().__init__(self.text)

    def print_ssa_value(self, value: SSAValue) -> str:
        self.print_string(f"%{self.names[value]}")
        return self.names[value]

    def print_op(self, op: Operation) -> None:
        outer, attributes = self.text.current, op.attributes
        self.text.current = self.text.owners[-1] = op
        if isinstance(op, FusedOp):
            op.attributes = {key: value for key, value in attributes.items() if key not in NOTES}
        super().print_op(op)
        self.text.current, op.attributes = outer, attributes


class Lister:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._identities: dict[Operation, int] = {}
        self._likenesses: dict[Operation, Hashable] = {}
        self._fresh = itertools.count()
        self._names: dict[tuple[int, int], str] = {}
        self._hints = Counter[str]()

    def __call__(self, module: ModuleOp) -> Listing:
        self._identify(list(module.walk()))
        printer = _Printer(module, self._value_names())
        printer.print_op(module)
        lines, ops = printer.text.getvalue().split("\n"), self._identities
        inputs = {op: [x.op for x in op.operands if isinstance(x, OpResult)] for op in ops}
        return Listing(lines, printer.text.owners, ops, inputs)

    def _identify(self, ops: list[Operation]) -> None:
        present, before = set(ops), self._identities
        vacant: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for op, identity in before.items():
            if op not in present:
                vacant[self._likenesses[op]].append(identity)
        self._identities, self._likenesses = {}, {}
        for op in ops:
            likeness = self._likenesses[op] = self._likeness(op)
            if op in before:
                self._identities[op] = before[op]
            else:
                free = vacant.get(likeness)
                self._identities[op] = free.popleft() if free else next(self._fresh)

    def _likeness(self, op: Operation) -> Hashable:
        if isinstance(op, FusedOp):
            return op.name, self._places.of(op), number_of(op)
        if "sym_name" in op.properties:
            return op.name, op.properties["sym_name"]
        parent = op.parent_op()
        return op.name, self._places.of(op) or (parent and self._identities[parent])

    def _value_names(self) -> dict[SSAValue, str]:
        names: dict[SSAValue, str] = {}
        for op, identity in self._identities.items():
            arguments = (x for region in op.regions for block in region.blocks for x in block.args)
            for position, value in enumerate((*op.results, *arguments)):
                if (identity, position) not in self._names:
                    self._names[identity, position] = self._new_name(value.name_hint or "")
                names[value] = self._names[identity, position]
        return names

    def _new_name(self, hint: str) -> str:
        count = self._hints[hint]
        self._hints[hint] += 1
        return str(count) if not hint else f"{hint}_{count}" if count else hint
