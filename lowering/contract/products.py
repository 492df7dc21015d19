"""The instruction inside a register tile, for each dtype and CPU."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...dialects.shapes import DType
from ..emitter import Emitter, Vec
from ..plan import Plan
from ..target import Target

U8, I8, I16, I32 = (np.dtype(name) for name in ("uint8", "int8", "int16", "int32"))


@dataclass(frozen=True)
class Products:
    """Each lane of `total` adds the products of `group` neighbouring elements of each side."""

    left: DType
    right: DType
    total: DType
    group: int = 1
    spare_registers: int = 0
    instruction: Callable[[Vec, Vec, Vec], Vec] | None = None
    """`(total, left, right)`, one register each."""

    def add(self, total: Vec, left: Vec, right: Vec) -> Vec:
        if self.instruction is None:
            return left.fma(right, total)
        lanes = total.e.target.lanes(self.total)
        parts = [
            self.instruction(total.part(i, lanes), left, right.part(i, lanes))
            for i in range(0, total.lanes, lanes)
        ]
        return reduce(Vec.join, parts)


def has_byte_dot_product(target: Target) -> bool:
    return ("avx512vnni" if target.vector_bytes == 64 else "avxvnni") in target.features


def _pair_instruction(target: Target) -> str | None:
    feature, name = {
        16: ("sse2", "llvm.x86.sse2.pmadd.wd"),
        32: ("avx2", "llvm.x86.avx2.pmadd.wd"),
        64: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
    }[target.vector_bytes]
    return name if feature in target.features else None


def _add_pairs(total: Vec, left: Vec, right: Vec) -> Vec:
    e: Emitter = total.e
    name = _pair_instruction(e.target) or ""
    return total + e.intrinsic(name, [left.bitcast(I16), right.bitcast(I16)], I32, total.lanes)


def add_quads(total: Vec, left: Vec, right: Vec) -> Vec:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.lanes}"
    return total.e.intrinsic(name, [total, left.bitcast(U8), right.bitcast(I8)], I32, total.lanes)


def products_for(plan: Plan, left: DType, right: DType) -> Products:
    if left.kind == "f" or left.itemsize > 2:
        wide = np.dtype(np.float32) if left == np.float16 else left
        return Products(wide, wide, wide, spare_registers=int(left.kind != "f"))
    if plan.uses("integer-dot-products"):
        if (left, right) == (U8, I8) and has_byte_dot_product(plan.target):
            return Products(U8, I8, I32, 4, 0, add_quads)
        if left != np.uint16 and _pair_instruction(plan.target):
            return Products(I16, I16, I32, 2, 1, _add_pairs)
    return Products(I32, I32, I32, spare_registers=1)
