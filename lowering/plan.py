"""What a template makes of one kernel: stages of parallel tasks, and the memory that they use.

A plan depends on the kernel's body and types, and on its weights' contents only through
`small_weights`, so equal kernels share one.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from ..dialects.core.ops import CoreOp
from ..dialects.kernel.index import Expr, Index
from ..dialects.shapes import Array, DType, Ints
from ..rewrites.context import Options
from .emitter import Buffer, Emitter, Vec
from .target import Target


@dataclass(frozen=True, eq=False)
class Argument(Buffer):
    """The kernel's operand, or after the operands its result, at `position`.

    `strides` are row-major, except for a tensor that lives inside a concat's result.
    """

    position: int
    strides: Ints


@dataclass(frozen=True, eq=False)
class Packed(Buffer):
    """Weights rearranged at compile time: `pack` takes the constant operand at `position`."""

    position: int
    pack: Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Workspace(Buffer):
    """Memory that the stages of one launch share, with any contents at first."""


@dataclass(frozen=True)
class Stage:
    """One function, called once for each task, in any order and on any thread.

    Neighbouring tasks mostly go to one thread. A stage starts when the one before it has ended.
    """

    emitter: Emitter
    tasks: int


class Plan:
    def __init__(self, target: Target, options: Options, arguments: Sequence[Argument]) -> None:
        self.target = target
        self.options = options
        self.arguments = list(arguments)
        self.stages: list[Stage] = []
        self.small_weights: frozenset[int] = frozenset()
        """The positions of the int8 constants that lie from -64 to 64."""
        self.template = ""
        """How the kernel runs, in a few words, for reports."""

    def uses(self, mechanism: str) -> bool:
        return mechanism not in self.options.disabled

    def workspace(self, dtype: DType, size: int) -> Buffer:
        return Workspace(dtype, size)

    @contextmanager
    def stage(self, tasks: int) -> Generator[Emitter]:
        emitter = Emitter(self.target, tasks)
        yield emitter
        if tasks:
            self.stages.append(Stage(emitter, tasks))


class Site(Protocol):
    """A kernel as the template for its anchor sees it: the fused ops are behind these methods.

    An `index` is into the anchor's own operand or result, and a vector's lanes run along the last
    axis unless `axis` says otherwise. Callers keep every lane in bounds.
    """

    @property
    def anchor(self) -> CoreOp: ...

    @property
    def epilogue_cost(self) -> int:
        """About how many vector instructions `finish` takes for one register."""
        ...

    def address(self, operand: int, index: Sequence[Index]) -> tuple[Buffer, Expr] | None:
        """Where the element lies, if only views stand between memory and the operand."""
        ...

    def load(
        self, e: Emitter, operand: int, index: Sequence[Index], lanes: int, axis: int = -1
    ) -> Vec:
        """Elements of the operand, computed through whatever was fused ahead of it."""
        ...

    def has_seams(self, operand: int) -> bool:
        """Whether a concat or a pad is fused ahead of the operand."""
        ...

    def constant(self, operand: int) -> int | None:
        """The position of the kernel's operand, if the anchor's is that very constant."""
        ...

    def finish(self, e: Emitter, index: Sequence[Index], value: Vec) -> None:
        """Run the ops after the anchor on its `value`, and store the kernel's results.

        It is called exactly once for each element, since a result may overwrite what it reads.
        """
        ...
