"""The register tile: its shape, and the loop that accumulates it.

A tile is a few rows of the left side times one panel of the right. A left element is broadcast
from wherever it lies; a panel is packed so that it is read straight through.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from ...dialects.kernel.index import Expr, Index
from ..emitter import CACHE_LINE, Buffer, Emitter, Vec
from ..target import Target
from .products import Products

# Two multiply-adds and two loads a cycle, each sum ready after four, with a little slack.
_PORTS, _LATENCY = 2, 4.6
_TALLEST, _ROWS_A_SET, _PAGE = 14, 6, 4096


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


@dataclass(frozen=True)
class Split:
    """`total` items in `parts` runs, whose lengths differ by at most one: the long ones first."""

    total: int
    parts: int

    @staticmethod
    def at_most(total: int, longest: int) -> Split:
        return Split(total, ceil_div(total, max(longest, 1)))

    @property
    def longest(self) -> int:
        return ceil_div(self.total, self.parts)

    @property
    def kinds(self) -> list[tuple[int, int]]:
        """Each length that occurs, and how many runs have it."""
        short, extra = divmod(self.total, self.parts)
        return [kind for kind in ((short + 1, extra), (short, self.parts - extra)) if kind[1]]

    def specialise(self, e: Emitter, part: Expr, body: Callable[[Expr, int], None]) -> None:
        """Call `body(start, length)` for run `part`, in one copy for each length."""
        if len(self.kinds) == 1:
            body(part * self.longest, self.longest)
            return
        (long, longs), (short, shorts) = self.kinds
        e.branch(
            e.inside(part, 0, longs),
            lambda: body(e.narrowed(part, longs) * long, long),
            lambda: body(e.narrowed(part - longs, shorts) * short + longs * long, short),
        )

    def run(self, e: Emitter, part: Expr) -> tuple[Expr, Expr]:
        """The start and the length of run `part`."""
        short, extra = divmod(self.total, self.parts)
        if not extra:
            return part * short, Expr.of(short)
        return part * short + e.minimum(part, extra), e.choose(
            e.inside(part, 0, extra), short + 1, short
        )


@dataclass(frozen=True)
class Tile:
    rows: Split
    width: int
    """Columns in a panel; the last panel may have fewer."""

    columns: int
    cycles: float
    """For one step of the sum, over all the rows and columns."""

    @property
    def panels(self) -> int:
        return ceil_div(self.columns, self.width)

    def specialise_panel(self, e: Emitter, panel: Expr, body: Callable[[Expr, int], None]) -> None:
        """Call `body(panel, width)`, in one copy for whole panels and one for the last."""
        whole, rest = divmod(self.columns, self.width)
        if not (whole and rest):
            body(e.narrowed(panel, self.panels), rest or self.width)
            return
        e.branch(
            e.inside(panel, 0, whole),
            lambda: body(e.narrowed(panel, whole), self.width),
            lambda: body(Expr.of(whole), rest),
        )


def _step_cycles(rows: int, vectors: int) -> float:
    # The small terms break ties towards fewer loads, those from the panel above all.
    busy = max(rows * vectors / _PORTS, (rows + vectors) / _PORTS, _LATENCY)
    return busy + 0.03 * rows + 0.1 * vectors


def tallest_tile(row_bytes: int) -> int:
    """Rows that lie a multiple of a page apart compete for one set of the first-level cache."""
    return min(_TALLEST, _ROWS_A_SET * _PAGE // math.gcd(row_bytes, _PAGE))


@cache
def best_tile(target: Target, products: Products, rows: int, columns: int, tallest: int) -> Tile:
    lanes = target.lanes(products.total)
    needed = ceil_div(columns, lanes)
    free = target.registers - 1 - products.spare_registers
    tiles: list[Tile] = []
    for vectors in range(1, min(needed, 8) + 1):
        # NEON multiplies by a lane of a register, so there each row holds one more.
        fitting = (free - vectors) // (vectors + ("neon" in target.features))
        split = Split.at_most(rows, min(fitting, tallest))
        whole, rest = divmod(needed, vectors)
        cycles = sum(
            count * (whole * _step_cycles(height, vectors) + (rest and _step_cycles(height, rest)))
            for height, count in split.kinds
        )
        tiles.append(Tile(split, vectors * lanes, columns, cycles))
    return min(tiles, key=lambda tile: tile.cycles)


@dataclass(frozen=True)
class Depth:
    """The loops of the sum, outermost first: for each, its count and the left side's stride."""

    loops: tuple[tuple[int, int], ...]

    @staticmethod
    def of(axes: Sequence[tuple[int, int]]) -> Depth:
        """With neighbouring axes merged where memory allows."""
        loops: list[tuple[int, int]] = []
        for count, stride in axes:
            if loops and loops[-1][1] == count * stride:
                count *= loops.pop()[0]
            if count != 1:
                loops.append((count, stride))
        return Depth(tuple(loops) or ((1, 0),))

    @property
    def steps(self) -> int:
        return math.prod(count for count, _ in self.loops)


@dataclass(frozen=True)
class Stream:
    """Memory that is wanted soon: each iteration of the sum prefetches `step` more elements."""

    buffer: Buffer
    start: Index
    step: int
    locality: int

    def prefetch(self, e: Emitter, iteration: Expr) -> None:
        for offset in range(0, self.step, CACHE_LINE // self.buffer.dtype.itemsize):
            e.prefetch(self.buffer, iteration * self.step + self.start + offset, self.locality)


@dataclass(frozen=True)
class Sides:
    """What a tile multiplies. `right` holds `[step][panel_width][group]` from `panel` on."""

    products: Products
    depth: Depth
    left: Buffer
    right: Buffer
    panel_width: int

    @property
    def unroll(self) -> int:
        count = self.depth.loops[-1][0]
        # LLVM regroups a longer run of integer additions, and then has too few registers for them.
        if self.products.spare_registers:
            return 2 - count % 2
        return count if count <= 5 else next(n for n in (4, 3, 2, 1) if count % n == 0)

    @property
    def iterations(self) -> int:
        return self.depth.steps // self.unroll

    def next_rows(self, rows: Sequence[Expr], panel: Expr, panels: int) -> list[Stream]:
        """The rows after these, fetched over `panels` tiles, if they all lie in one piece."""
        length = self.depth.steps * self.products.group
        if len(rows) < 2 or rows[-1] - rows[0] != Expr.of((len(rows) - 1) * length):
            return []
        step = ceil_div(len(rows) * length, panels * self.iterations)
        return [Stream(self.left, rows[-1] + length + panel * (self.iterations * step), step, 3)]

    def accumulate(
        self, e: Emitter, rows: Sequence[Expr], panel: Expr, width: int, streams: Sequence[Stream]
    ) -> list[Vec]:
        """For each offset in `rows`, `width` sums."""
        products, unroll = self.products, self.unroll
        register = e.target.lanes(products.total)
        lanes = round_up(width, register)
        *outer, (inner, inner_stride) = self.depth.loops
        loops = [*outer, (inner // unroll, inner_stride * unroll)]

        def step(offset: Expr, number: Expr, totals: list[Vec]) -> list[Vec]:
            at = panel + number * (self.panel_width * products.group)
            right = e.load(self.right, at, lanes * products.group).bitcast(products.total)
            stepped: list[Vec] = []
            for row, total in zip(rows, totals, strict=True):
                if products.group == 1:
                    left = e.load_splat(self.left, row + offset, lanes)
                else:
                    packed = e.load(self.left, row + offset, products.group)
                    left = packed.bitcast(products.total).shuffle([0] * register)
                stepped.append(products.add(total, left, right))
            return stepped

        def nest(level: int, offset: Expr, iteration: Expr, totals: list[Vec]) -> list[Vec]:
            if level < len(loops):
                count, stride = loops[level]
                return e.fold(
                    count,
                    totals,
                    lambda i, sums: nest(
                        level + 1, offset + i * stride, iteration * count + i, sums
                    ),
                )
            for stream in streams:
                stream.prefetch(e, iteration)
            for u in range(unroll):
                totals = step(offset + u * inner_stride, iteration * unroll + u, totals)
            return totals

        return nest(0, Expr(), Expr(), [e.constant(0, products.total, lanes)] * len(rows))
