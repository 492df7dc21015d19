"""A compiled model as plain data: what the cache stores and a pickle carries."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .. import limits
from ..errors import Error
from ..lowering.description import Kernel, ModelTensor, Pairing
from ..store.weights import ALIGNMENT, Stored, hold_all

ENTRY = "anchorfuse_main"
IMAGE_VERSION = 5
"""Of the description, and of how the runtime calls the code."""


class Dimension(NamedTuple):
    """An open axis of a library's input."""

    name: str
    input: int
    axis: int
    low: int
    high: int
    typical: int


@dataclass(frozen=True)
class Description:
    inputs: tuple[ModelTensor, ...]
    outputs: tuple[ModelTensor, ...]
    kernels: tuple[Kernel, ...]
    arena_bytes: int
    scratch_bytes: int
    failures: tuple[str, ...]
    """The message of each check that can end a run."""

    triple: str
    cpu: str
    features: tuple[str, ...]
    table_words: int = 0
    """The length of its `SizeTable`, or 0 if no size is open."""

    symbols: tuple[tuple[str, int, int, int], ...] = ()
    """Each one's name, its lowest and highest values, and its hint."""

    guards: tuple[tuple[str, str], ...] = ()
    """What each says, and the op that caused it."""

    hinted: tuple[tuple[int, ...], ...] = ()
    """The shapes of the inputs and then of the outputs for which the code is fastest."""

    dimensions: tuple[Dimension, ...] = ()
    """Those of a library, over all of its variants."""

    rooms: int = 0
    """How many pieces of memory it needs whose sizes depend on data."""

    late_outputs: tuple[int, ...] = ()
    """The positions of the outputs whose shapes depend on data."""

    pairings: tuple[Pairing, ...] = ()
    overwrites: tuple[int, ...] = ()
    """The numbers of the kernels that change what the state held."""

    @property
    def passed(self) -> Description:
        """With only the tensors that a call passes, which are those that are no state."""
        inputs, outputs = {p.input for p in self.pairings}, {p.output for p in self.pairings}
        left = [at for at in range(len(self.outputs)) if at not in outputs]
        hinted = (shape for shape, is_state in zip(self.hinted, self.are_state) if not is_state)
        return replace(
            self,
            inputs=tuple(tensor for at, tensor in enumerate(self.inputs) if at not in inputs),
            outputs=tuple(self.outputs[at] for at in left),
            hinted=tuple(hinted),
            dimensions=tuple(
                each._replace(input=each.input - sum(at < each.input for at in inputs))
                for each in self.dimensions
                if each.input not in inputs
            ),
            late_outputs=tuple(i for i, at in enumerate(left) if at in self.late_outputs),
            pairings=(),
        )

    @property
    def are_state(self) -> list[bool]:
        """For each input and then each output."""
        kept = {at for p in self.pairings for at in (p.input, len(self.inputs) + p.output)}
        return [at in kept for at in range(len(self.inputs + self.outputs))]

    @property
    def dims(self) -> list[int]:
        return [n for tensor in self.inputs + self.outputs for n in tensor.dims]

    @property
    def ranges(self) -> list[str]:
        return [span(name, low, high) for name, low, high, _ in self.symbols]

    def to_json(self) -> str:
        return json.dumps(vars(self), default=str)

    @staticmethod
    def from_json(text: str | bytes) -> Description:
        fields: dict[str, Any] = {key: _frozen(value) for key, value in json.loads(text).items()}
        for key in ("inputs", "outputs"):
            fields[key] = tuple(
                ModelTensor(n, shape, np.dtype(type)) for n, shape, type in fields[key]
            )
        fields["kernels"] = tuple(Kernel(*kernel) for kernel in fields["kernels"])
        fields["dimensions"] = tuple(Dimension(*each) for each in fields.get("dimensions", ()))
        fields["pairings"] = tuple(Pairing(*each) for each in fields.get("pairings", ()))
        return Description(**fields)

    def require_cpu(self, triple: str, features: frozenset[str], where: str | None = None) -> None:
        """Refuse unless the code can run on a CPU of this kind."""
        ours, theirs = self.triple.partition("-")[0], triple.partition("-")[0]
        help = "compile it on this machine, or name a CPU that both have with --cpu"
        if ours != theirs:
            raise Error(f"the model was built for {ours}, and this is {theirs}", where, help=help)
        if missing := ", ".join(sorted(set(self.features) - features)):
            message = f"the model was built for {self.cpu}, and this CPU lacks {missing}"
            raise Error(message, where, help=help)


def span(name: str, low: int, high: int) -> str:
    return f"{name} from {low}" + (f" to {high}" if high < limits.ELEMENTS else "")


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def aligned_bytes(size: int) -> npt.NDArray[np.uint8]:
    """NumPy asks the OS for huge pages when it allocates this much."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size]


@dataclass(frozen=True)
class Externals:
    """The functions in C that the code calls."""

    symbols: tuple[str, ...] = ()
    sources: dict[str, str] = field(default_factory=dict[str, str])
    """The digest of each file that they came from, headers included."""

    library: bytes = b""


@dataclass(frozen=True, eq=False)
class Image:
    description: Description
    code: tuple[bytes, ...]
    """Object files, of which one defines `ENTRY`."""

    weights: tuple[Stored, ...]
    externals: Externals = field(default_factory=Externals)
    notes: dict[str, Any] = field(default_factory=dict[str, Any])
    """Anything that JSON can hold, for whoever made the image."""

    def __reduce__(self) -> tuple[Any, ...]:
        weights = [(each.key, each.data) for each in self.weights]
        parts = self.description.to_json(), self.code, weights, self.externals, self.notes
        return _unpickled, (IMAGE_VERSION, *parts)


def _unpickled(version: int, *parts: Any) -> Image:
    if version != IMAGE_VERSION:
        raise Error(
            f"the pickled model has format {version}, and this Anchorfuse reads {IMAGE_VERSION}",
            help="use one version of Anchorfuse on both sides",
        )
    description, code, weights, externals, notes = parts
    return Image(Description.from_json(description), code, hold_all(weights), externals, notes)
