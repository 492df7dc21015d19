"""Products with a weight of codes, which is packed as `[panel][word][column]` in words of 32 bits.

A few rows decode it in registers. Many share a block that is decoded once, or, if they may be
rounded to int8, multiply the codes as they are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...dialects.core.narrow import BITS, LEVELS, SMALLEST_PEAK, NarrowMatmulOp
from ...dialects.index import Expr, Index, unravel
from ...dialects.shapes import Array
from ...dialects.symbols import hint, same
from ...dialects.vectors.arithmetic import across
from ...dialects.vectors.conversions import cast
from ...dialects.vectors.primitives import F32, magnitude, rounded
from ...dialects.vectors.vec import Vec
from ..emitter import CACHE_LINE, Buffer, Emitter
from ..kernels.lanes import joined
from ..kernels.site import Site
from ..plan import Packing, Plan
from ..splits import Split, ceil_div
from ..template import template
from . import blocked, direct
from .panels import Panels
from .products import I8, I32, Products, nibble_sums
from .tiles import Depth, Tile, are_few, product_cycles

_CHAINS, _LONGEST_RUN, _TILE_ROWS, _TILE_VECTORS = 4, 16, 4, 2
_LOOK_UPS = {
    32: ("avx2", "llvm.x86.avx2.permps"),
    64: ("avx512f", "llvm.x86.avx512.permvar.sf.512"),
}


def column_panels(rows: Array, width: int, dtype: str) -> Array:
    """A row of the weight is a column of the product. Codes are taken four bytes at a time."""
    items = np.ascontiguousarray(rows).view(dtype)
    items = np.pad(items, [(0, -len(items) % width), (0, 0)]) if len(items) % width else items
    return items.reshape(-1, width, items.shape[1]).transpose(0, 2, 1)


@dataclass(frozen=True)
class _Weight:
    site: Site
    op: NarrowMatmulOp
    width: int
    tables: list[Buffer]
    """The codes, the scales and any zeros."""

    @staticmethod
    def of(site: Site, width: int) -> _Weight:
        op, tables = site.anchor_as(NarrowMatmulOp), list[Buffer]()
        for operand in range(1, len(op.operands)):
            spec = site.operand(operand)
            dtype = I32 if operand == 1 else spec.dtype
            size = (
                ceil_div(spec.shape[0], width)
                * width
                * (spec.nbytes // spec.shape[0] // dtype.itemsize)
            )
            tables.append(
                site.packed(operand, Packing(column_panels, (width, dtype.name), dtype, size))
            )
        return _Weight(site, op, width, tables)

    @property
    def depth(self) -> int:
        return self.site.operand(0).shape[-1]

    @property
    def blocks(self) -> int:
        return self.site.operand(2).shape[1]

    @property
    def per_word(self) -> int:
        return 32 // BITS[self.op.format]

    @property
    def panels(self) -> int:
        return ceil_div(self.site.operand(1).shape[0], self.width)

    @property
    def cycles_to_read(self) -> float:
        return sum(table.size * table.dtype.itemsize for table in self.tables) / 6

    def words(self, e: Emitter, panel: Expr, first: Index, count: int) -> list[Vec]:
        """Those that hold `count` codes of each column, from code `first` on."""
        at = (panel * (self.depth // self.per_word) + first // self.per_word) * self.width
        size = count // self.per_word * self.width
        for offset in range(0, size, CACHE_LINE // 4):
            e.prefetch(self.tables[0], at + offset + blocked.STREAM_AHEAD // 4)
        return [e.load(self.tables[0], at + i, self.width) for i in range(0, size, self.width)]

    def scale_and_zero(self, e: Emitter, panel: Expr, block: Expr) -> tuple[Vec, Vec]:
        at = (panel * self.blocks + block) * self.width
        e.prefetch(self.tables[1], at + blocked.STREAM_AHEAD // 8)
        scale, *zeros = (cast(e.load(table, at, self.width), F32) for table in self.tables[1:])
        return scale, zeros[0] if zeros else scale.like(self.op.zero)

    def steps(self, e: Emitter, panel: Expr, first: Index, count: int, zero: Vec) -> list[Vec]:
        """The weights before their scales."""
        bits, levels = BITS[self.op.format], LEVELS.get(self.op.format)
        words = self.words(e, panel, first, count)
        codes = [word >> shift & (1 << bits) - 1 for word in words for shift in range(0, 32, bits)]
        steps = [x.convert(F32) if levels is None else _looked_up(e, x, levels) for x in codes]
        return [x - zero for x in steps] if self.op.zero or self.tables[2:] else steps

    def finish(self, e: Emitter, row: Expr, panel: Expr, total: Vec) -> None:
        *shape, columns = self.op.spec.shape
        place = unravel(row, tuple(shape))

        def store(panel: Expr, width: int, _: Index) -> None:
            self.site.finish(e, [*place, panel * self.width], total.part(0, width))

        Tile(Split(1, 1), self.width, columns, 0).specialise_panel(e, panel, store)


def _looked_up(e: Emitter, codes: Vec, levels: Array) -> Vec:
    lanes = e.target.lanes(F32)
    feature, permute = _LOOK_UPS.get(e.target.vector_bytes, ("", ""))
    if codes.lanes > lanes:
        parts = (codes.part(i, lanes) for i in range(0, codes.lanes, lanes))
        return joined([_looked_up(e, part, levels) for part in parts])
    if len(levels) == lanes and feature in e.target.features:
        return e.intrinsic(permute, [e.constant(levels, F32, lanes), codes], F32, lanes)
    if len(levels) == 1:
        return e.constant(levels[0], F32, lanes)
    low, high = (_looked_up(e, codes, half) for half in np.split(levels, 2))
    return low.where((codes & len(levels) // 2).compare("eq", 0), high)


@template(NarrowMatmulOp)
def codes_product(site: Site, plan: Plan) -> None:
    op, rows = site.anchor_as(NarrowMatmulOp), math.prod(site.anchor.spec.shape[:-1])
    few = are_few(plan, rows, blocked.FEW_ROWS)
    weight, one_row = (_on_bytes if op.rounds else _on_floats)(site, plan, rows, few)

    def one_panel(e: Emitter, panel: Expr) -> None:
        with e.loop(rows) as row:
            weight.finish(e, row, panel, one_row(e, row, panel))

    if not same(few, 0):
        with plan.when(few, work=1):
            plan.for_each(weight.panels, weight.cycles_to_read, one_panel, "few_tasks")


OneRow = Callable[[Emitter, Expr, Expr], Vec]
"""The sums of a row and a panel."""


def _on_floats(site: Site, plan: Plan, rows: int, few: int) -> tuple[_Weight, OneRow]:
    x, products, columns = site.operand(0), Products(F32, F32, F32), site.anchor.spec.shape[-1]
    left = direct.left_side(plan, site, products, (0,) * x.rank, (0,) * x.rank)
    lines, tile = direct.tiling(
        plan, site, products, x.shape[:-1], left.strides[:-1], columns, "free"
    )
    weight, depth = _Weight.of(site, tile.width // tile.span), x.shape[-1]
    block = depth // weight.blocks
    run = math.gcd(block, _LONGEST_RUN)
    plan.summary = direct.described(f"matmul of {weight.op.format}", tile)
    plan.cycles += product_cycles(plan, products, rows, 1, depth, columns)

    def index(_: Expr, row: Expr, last: Expr) -> list[Expr]:
        return [*unravel(row, x.shape[:-1]), last]

    def decode(e: Emitter, panel: Expr, wide: Buffer, at: Expr) -> None:
        with e.loop(e.minimum(tile.span, weight.panels - panel * tile.span)) as part:
            with e.loop(weight.blocks) as number, e.loop(block // run) as i:
                own, first = panel * tile.span + part, number * block + i * run
                scale, zero = weight.scale_and_zero(e, own, number)
                for k, steps in enumerate(weight.steps(e, own, first, run, zero)):
                    e.store(wide, at + (part * depth + first + k) * weight.width, steps * scale)

    def one_row(e: Emitter, row: Expr, panel: Expr) -> Vec:
        start, nothing = left.at(index(Expr(), row, Expr())), e.constant(0, F32, weight.width)

        def one_block(number: Expr, totals: list[Vec]) -> list[Vec]:
            scale, zero = weight.scale_and_zero(e, panel, number)

            def one_run(i: Expr, sums: list[Vec]) -> list[Vec]:
                first = number * block + i * run
                for k, steps in enumerate(weight.steps(e, panel, first, run, zero)):
                    at = start + (first + k) * left.strides[-1]
                    sums = [
                        *sums[1:],
                        e.load_splat(left.buffer, at, weight.width).fma(steps, sums[0]),
                    ]
                return sums

            sums = e.fold(block // run, [nothing] * _CHAINS, one_run)
            return [reduce(Vec.__add__, sums).fma(scale, totals[0])]

        return e.fold(weight.blocks, [nothing], one_block)[0]

    if not same(few, 1):
        panels = Panels(products, tile, 1, (1,), depth)
        loops = Depth.of([(depth, left.strides[-1])])
        product = blocked.Product(
            panels.sides(plan, loops, left.buffer, Buffer(F32, 0)),
            panels,
            lines,
            lambda batch, row: left.at(index(batch, row, Expr())),
            x.nbytes,
            site,
            index,
            blocked.choose_spill(plan, site),
            decode=decode,
        )
        with plan.when(1 - few):
            blocked.lower(plan, product)
    return weight, one_row


def _on_bytes(site: Site, plan: Plan, rows: int, few: int) -> tuple[_Weight, OneRow]:
    """Each run of each row becomes a record: its bytes, their scale and minus their sum."""
    x, lanes = site.operand(0), plan.target.lanes(F32)
    weight = _Weight.of(site, _TILE_VECTORS * lanes)
    run = weight.op.rounds
    runs, record = weight.depth // run, run // 4 + 2
    records = plan.workspace(I32, (runs * rows + _TILE_ROWS) * record)
    plan.summary = "matmul of uint4 and int8"
    plan.cycles += (cycles := hint(rows) * runs * weight.panels * 16)

    def round_row(e: Emitter, row: Expr) -> None:
        with e.loop(runs) as number:
            values = site.load(e, 0, [*unravel(row, x.shape[:-1]), number * run], run)
            # As integers, magnitudes keep their order, and NaN is the largest.
            peak = across("max", magnitude(values).bitcast(I32)).bitcast(F32)
            factor = (127 / peak).where(peak >= SMALLEST_PEAK, 0).shuffle([0] * run)
            steps = rounded("roundeven", values * factor)
            steps = steps.where(steps.compare("eq", steps), 0).convert(I32)
            # A byte of codes has an even one in its low half, and the next in its high half.
            order = [
                word + 2 * i + half
                for word in range(0, run, 8)
                for half in (0, 1)
                for i in range(4)
            ]
            at = (number * rows + row) * record
            e.store(records, at, steps.convert(I8).shuffle(order).bitcast(I32))
            facts = (peak / 127).join((-across("add", steps)).convert(F32))
            e.store(records, at + run // 4, facts.bitcast(I32))

    plan.for_each(rows, hint(x.size), round_row, "round_tasks")

    def adder(e: Emitter, panel: Expr, number: Expr) -> Callable[[Expr, list[Vec]], list[Vec]]:
        """Adds one run's part to the sums of some rows, from any row on."""
        words = weight.words(e, panel, number * run, run)
        codes = [half & 0x0F0F0F0F for word in words for half in (word, word >> 4)]
        scale, zero = weight.scale_and_zero(e, panel, number // (runs // weight.blocks))

        def add(top: Expr, totals: list[Vec]) -> list[Vec]:
            starts = [(number * rows + top + r) * record for r in range(len(totals))]

            def step(i: int) -> list[tuple[Vec, Vec]]:
                parts = [codes[i].part(first, lanes) for first in range(0, weight.width, lanes)]
                quads = (e.load_splat(records, at + i, lanes) for at in starts)
                return [(part, quad) for quad in quads for part in parts]

            sums, added = nibble_sums(plan.target, map(step, range(len(codes)))), list[Vec]()
            for r, (at, total) in enumerate(zip(starts, totals, strict=True)):
                whole = joined(sums[r * _TILE_VECTORS :][:_TILE_VECTORS]).convert(F32)
                facts = (e.load_splat(records, at + len(codes) + i, weight.width) for i in (0, 1))
                own, minus = (fact.bitcast(F32) for fact in facts)
                added.append(minus.fma(zero, whole).fma(own * scale, total))
            return added

        return add

    def one_row(e: Emitter, row: Expr, panel: Expr) -> Vec:
        nothing = e.constant(0, F32, weight.width)
        return e.fold(runs, [nothing], lambda i, sums: adder(e, panel, i)(row, sums))[0]

    if same(few, 1):
        return weight, one_row
    fitting = max(plan.target.l2_bytes // 4 // (runs * record * 4), 1)
    height = plan.choose("tiles", min(ceil_div(fitting, _TILE_ROWS), 32), range(1, 65))
    chunks = Split.at_most(ceil_div(rows, _TILE_ROWS), height)

    def one_chunk(e: Emitter, number: Expr) -> None:
        """The last tile may run past the rows, into other records. Those sums are dropped."""
        chunk, panel = unravel(number, (chunks.parts, weight.panels))
        (first, count), width = chunks.run(e, chunk), weight.width
        top, sums = first * _TILE_ROWS, e.scratch(F32, height * _TILE_ROWS * width)
        with e.loop(count * _TILE_ROWS) as r:
            e.store(sums, r * width, e.constant(0, F32, width))
        with e.loop(runs) as i:
            add = adder(e, panel, i)
            with e.loop(count) as t:
                places = [(t * _TILE_ROWS + r) * width for r in range(_TILE_ROWS)]
                added = add(top + t * _TILE_ROWS, [e.load(sums, at, width) for at in places])
                for at, total in zip(places, added, strict=True):
                    e.store(sums, at, total)
        with e.loop(e.minimum(count * _TILE_ROWS, rows - top)) as r:
            weight.finish(e, e.narrowed(top + r, rows), panel, e.load(sums, r * width, width))

    with plan.when(1 - few):
        plan.for_each(chunks.parts * weight.panels, cycles, one_chunk)
    return weight, one_row
