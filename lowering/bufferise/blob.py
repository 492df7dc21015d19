"""All of a model's weights in one block of memory, in the order in which they are first used."""

from __future__ import annotations

import contextlib
import mmap
from collections import deque
from dataclasses import dataclass

import numpy as np

from ...dialects.shapes import Array
from ...dialects.weights import INLINE_ELEMENTS, Weight
from ..plan import Packed
from .arena import SLACK, aligned

_HUGE_PAGE = 2 << 20


@dataclass(eq=False)
class Stored:
    """One form of one weight."""

    size: int
    offset: int = 0


class WeightBlob:
    def __init__(self) -> None:
        self._forms: dict[tuple[bytes, Weight], dict[Packed | None, Stored]] = {}

    def add(self, weight: Weight, packed: Packed | None = None) -> Stored:
        """Equal weights are stored once. The offset is set by `lay_out`."""
        sample = weight.array.flat[:: max(weight.spec.size // INLINE_ELEMENTS, 1)].tobytes()
        size = weight.spec.nbytes if packed is None else packed.size * packed.dtype.itemsize
        return self._forms.setdefault((sample, weight), {}).setdefault(packed, Stored(size))

    def lay_out(self) -> Array:
        """Each weight is let go once it is packed, so the blob grows as its sources shrink."""
        room = sum(aligned(form.size) for forms in self._forms.values() for form in forms.values())
        memory, end = _zeroed_pages(room + SLACK), 0
        waiting = deque(self._forms.items())
        self._forms.clear()
        while waiting:
            (_, weight), forms = waiting.popleft()
            distinct: list[Stored] = []
            for packed, form in forms.items():
                array = weight.array if packed is None else packed.pack(weight.array)
                target = memory[end : end + form.size]
                target.view((packed or weight.spec).dtype).reshape(array.shape)[...] = array
                for other in distinct:
                    if np.array_equal(memory[other.offset :][: other.size], target):
                        form.offset, target[...] = other.offset, 0
                        break
                else:
                    form.offset, end = end, end + aligned(form.size)
                    distinct.append(form)
        return memory[: end + SLACK]


def _zeroed_pages(size: int) -> Array:
    """Huge pages where the system has them: every run streams through all the weights."""
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE else mmap.PAGESIZE
    pages = mmap.mmap(-1, size + boundary, access=mmap.ACCESS_COPY)
    if boundary == _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    memory = np.frombuffer(pages, np.uint8)
    return memory[-memory.ctypes.data % boundary :][:size]
