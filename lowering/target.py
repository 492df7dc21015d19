"""The CPU that code is made for. Every tile size derives from it."""

from __future__ import annotations

from dataclasses import dataclass

from ..dialects.shapes import DType


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: frozenset[str]
    """LLVM's names of the features that the code may use, such as "avx2"."""

    vector_bytes: int
    registers: int
    l1_bytes: int
    l2_bytes: int
    """Of one core."""

    l3_bytes: int

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // dtype.itemsize
