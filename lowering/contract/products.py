"""The instruction inside a register tile, for each dtype and CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest

import numpy as np

from ...dialects.shapes import DType
from ...dialects.vectors.conversions import cast
from ...dialects.vectors.vec import Vec
from ..kernels.site import Site
from ..plan import Plan
from ..target import Target

U8, I8, U16, I16, I32 = map(np.dtype, ("uint8", "int8", "uint16", "int16", "int32"))
_HALVES = {"float16": np.dtype(np.float16), "bfloat16": U16}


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

    is_centred: bool = False
    """Whether the instruction takes 128 from each left element, which a row of zeros undoes."""

    def widened(self, stored: Vec) -> Vec:
        """The right side as `add` takes it. Among floats, uint16 is bfloat16."""
        if self.group > 1:
            return stored.bitcast(self.total)
        if (stored.dtype, self.total.kind) == (U16, "f"):
            return (stored.convert(I32) << 16).bitcast(self.total)
        return cast(stored, self.total)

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


# By vector width: the feature needed, then the instructions that multiply and add pairs of words
# and pairs of bytes.
_PAIR_INSTRUCTIONS = {
    16: ("ssse3", "llvm.x86.sse2.pmadd.wd", "llvm.x86.ssse3.pmadd.ub.sw.128"),
    32: ("avx2", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx2.pmadd.ub.sw"),
    64: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512", "llvm.x86.avx512.pmaddubs.w.512"),
}


def _add_pairs(total: Vec, left: Vec, right: Vec) -> Vec:
    _, name, _ = _PAIR_INSTRUCTIONS[total.e.target.vector_bytes]
    return total + total.e.intrinsic(
        name, [left.bitcast(I16), right.bitcast(I16)], I32, total.lanes
    )


PAIRS = Products(I16, I16, I32, 2, 1, _add_pairs)


def _add_small_quads(total: Vec, left: Vec, right: Vec) -> Vec:
    """The first step saturates at 16 bits, which small weights cannot reach."""
    _, _, name = _PAIR_INSTRUCTIONS[total.e.target.vector_bytes]
    pairs = total.e.intrinsic(name, [left.bitcast(U8), right.bitcast(I8)], I16, 2 * total.lanes)
    return _add_pairs(total, pairs, pairs.like(1))


def add_quads(total: Vec, left: Vec, right: Vec) -> Vec:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.lanes}"
    return total.e.intrinsic(name, [total, left.bitcast(U8), right.bitcast(I8)], I32, total.lanes)


def _add_signed_quads(total: Vec, left: Vec, right: Vec) -> Vec:
    name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
    return total.e.intrinsic(name, [total, left.bitcast(I8), right.bitcast(I8)], I32, total.lanes)


def _add_centred_quads(total: Vec, left: Vec, right: Vec) -> Vec:
    return _add_signed_quads(total, left.bitcast(U8) ^ 0x80, right)


def has_pairs(target: Target) -> bool:
    return _PAIR_INSTRUCTIONS[target.vector_bytes][0] in target.features


def nibble_sums(target: Target, steps: Iterable[Sequence[tuple[Vec, Vec]]]) -> list[Vec]:
    """A sum for each pair of a step: bytes below 16 times signed ones above -128, four to a lane.

    There are at most 8 steps, which cannot overflow 16 bits on the way.
    """
    _, words, quads = _PAIR_INSTRUCTIONS[target.vector_bytes]

    def add(total: Vec | None, a: Vec, b: Vec) -> Vec:
        if has_byte_dot_product(target) or "dotprod" in target.features:
            dot = _add_signed_quads if "dotprod" in target.features else add_quads
            return dot(a.like(0) if total is None else total, a, b)
        if has_pairs(target):
            more = a.e.intrinsic(quads, [a.bitcast(U8), b.bitcast(I8)], I16, 2 * a.lanes)
        else:
            more = reduce(
                Vec.__add__, ((a >> n & 15) * (b << 24 - n >> 24) for n in (0, 8, 16, 24))
            )
        return more if total is None else total + more

    totals: list[Vec] = []
    for pairs in steps:
        totals = [add(total, *pair) for total, pair in zip_longest(totals, pairs)]
    return [
        x if x.dtype == I32 else x.e.intrinsic(words, [x, x.like(1)], I32, x.lanes // 2)
        for x in totals
    ]


def products_for(plan: Plan, site: Site, *, may_group: Callable[[int], bool] = bool) -> Products:
    """`may_group(n)` says whether the sum can be taken `n` neighbouring elements at a time."""
    left, right = site.operand(0).dtype, site.operand(1).dtype
    if left.kind == "f" or left.itemsize > 2:
        wide = np.dtype(np.float32) if left == np.float16 else left
        form = site.weight_form(1)
        stored = _HALVES[form] if form and plan.keeps("narrow-weights") else wide
        return Products(wide, stored, wide, spare_registers=int(left.kind != "f"))
    offered: dict[str, Products] = {}
    if (left, right) == (U8, I8) and has_byte_dot_product(plan.target):
        offered["quads"] = Products(U8, I8, I32, 4, 0, add_quads)
    if (left, right) == (U8, I8) and "dotprod" in plan.target.features:
        offered["quads"] = Products(U8, I8, I32, 4, 1, _add_centred_quads, is_centred=True)
    if (left, right) == (U8, I8) and has_pairs(plan.target) and site.weight_form(1) == "small":
        offered["small_quads"] = Products(U8, I8, I32, 4, 1, _add_small_quads)
    if left != np.uint16 and has_pairs(plan.target):
        offered["pairs"] = PAIRS
    offered["singles"] = Products(I32, right if site.is_weight(1) else I32, I32, spare_registers=1)
    names = [name for name, products in offered.items() if may_group(products.group)]
    default = names[0 if plan.uses("integer-dot-products") else -1]
    because = "no other suits this CPU and these operands"
    return offered[plan.choose("products", default, names, because, trying=())]
