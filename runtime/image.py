"""A compiled model as plain data: what the cache stores and a pickle carries."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ..errors import Error

ENTRY = "anchorfuse_main"
ALIGNMENT = 64
IMAGE_VERSION = 1
"""Of the description, and of how the runtime calls the code."""


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Kernel(NamedTuple):
    name: str
    template: str
    ops: tuple[str, ...]
    spans: tuple[str, ...]
    flops: int
    bytes: int


@dataclass(frozen=True)
class Description:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    kernels: tuple[Kernel, ...]
    arena_bytes: int
    scratch_bytes: int
    failures: tuple[str, ...]
    """The message of each check that can end a run."""

    triple: str
    cpu: str
    features: tuple[str, ...]

    def to_json(self) -> str:
        return json.dumps(vars(self), default=str)

    @staticmethod
    def from_json(text: str | bytes) -> Description:
        fields: dict[str, Any] = {key: _frozen(value) for key, value in json.loads(text).items()}
        for key in ("inputs", "outputs"):
            fields[key] = tuple(Tensor(n, shape, np.dtype(type)) for n, shape, type in fields[key])
        fields["kernels"] = tuple(Kernel(*kernel) for kernel in fields["kernels"])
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


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def aligned_bytes(size: int) -> npt.NDArray[np.uint8]:
    """NumPy asks the OS for huge pages when it allocates this much."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size]


@dataclass(frozen=True, eq=False)
class Image:
    description: Description
    code: bytes
    """An object file that defines `ENTRY`."""

    weights: npt.NDArray[np.uint8]
    notes: dict[str, Any] = field(default_factory=dict[str, Any])
    """Anything that JSON can hold, for whoever made the image."""

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.description.to_json(), self.code, self.weights, self.notes
        return _unpickled, (IMAGE_VERSION, *parts)


def _unpickled(version: int, *parts: Any) -> Image:
    if version != IMAGE_VERSION:
        raise Error(
            f"the pickled model has format {version}, and this Anchorfuse reads {IMAGE_VERSION}",
            help="use one version of Anchorfuse on both sides",
        )
    description, code, weights, notes = parts
    return Image(Description.from_json(description), code, weights, notes)
