"""The register tile: its shape, and the loop that accumulates it.

A tile is a few rows of the left side times one panel of the right. A left element is broadcast
from wherever it lies; a panel is packed so that it is read straight through.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import zip_longest
from typing import Any

from ...dialects.index import Expr, Index
from ...dialects.symbols import Sym, ample, divided, hint, largest, same, smallest
from ...dialects.vectors.vec import Vec
from ..emitter import CACHE_LINE, Buffer, Emitter
from ..kernels.lanes import joined
from ..plan import Plan
from ..size_code import split_constant
from ..splits import Split, ceil_div, round_up
from ..target import Target
from .products import Products

# Two multiply-adds and two loads a cycle, each sum ready after four, with a little slack.
_PORTS, _LATENCY = 2, 4.6
_TALLEST, _ROWS_A_SET, _PAGE = 14, 6, 4096
_WIDEST, _FEW_ROWS, _MOST_UNROLLED = 8, 4, 9
_MEMORY_BYTES_PER_CYCLE = 5
MANY_ROWS = 840  # Most heights divide it.
TALLEST_SCATTERED = 7
"""Rows at unrelated addresses take a general-purpose register each."""

_MANY_COLUMNS, _MOST_AHEAD = 32, 32


@dataclass(frozen=True)
class Tile:
    rows: Split
    width: int
    """Columns in a panel; the last panel may have fewer."""

    columns: int
    cycles: float
    """For one step of the sum, over all the rows and columns."""

    span: int = 1
    """A panel is so many packed ones, side by side. Few rows want more columns than many do, and a
    weight's packing must suit any number of rows."""

    @property
    def panels(self) -> int:
        return ceil_div(self.columns, self.width)

    def specialise_panel(
        self, e: Emitter, panel: Expr, body: Callable[[Expr, int, Index], None]
    ) -> None:
        """Call `body(panel, width, count)` for `count` columns, in code for `width` of them.

        There is one copy for whole panels and one for the last, unless that is symbolic.
        """
        whole, rest = divmod(self.columns, self.width)
        if isinstance(rest, Sym):
            count = e.index(e.minimum(self.width, self.columns - panel * self.width))
            body(panel, self.width, e.bind(count, 1, self.width))
        elif same(whole, 0) or not rest:
            body(e.narrowed(panel, self.panels), rest or self.width, rest or self.width)
        else:
            e.branch(
                e.inside(panel, 0, whole),
                lambda: body(e.narrowed(panel, whole), self.width, self.width),
                lambda: body(Expr.of(whole), rest, rest),
            )


def are_few(plan: Plan, rows: int, most: int) -> int:
    """A size that is 1 where there are at most so many rows, and else 0."""
    few = smallest(largest(most + 1 - rows, 0), 1)
    return few if same(few, 0) or plan.keeps("few-rows") else 0


def _step_cycles(rows: int, vectors: int) -> float:
    # The small terms break ties towards fewer loads, those from the panel above all.
    busy = max(rows * vectors / _PORTS, (rows + vectors) / _PORTS, _LATENCY)
    return busy + 0.03 * rows + 0.1 * vectors


def tallest_tile(row_bytes: int) -> int:
    """Rows that lie a multiple of a page apart compete for one set of the first-level cache."""
    if isinstance(row_bytes, Sym):
        return TALLEST_SCATTERED
    return min(_TALLEST, _ROWS_A_SET * _PAGE // math.gcd(row_bytes, _PAGE))


def fitting_rows(target: Target, products: Products, width: int) -> int:
    vectors, free = width // target.lanes(products.total), target.registers - 1
    # NEON multiplies by a lane of a register, so there each row holds one more.
    free -= products.spare_registers + vectors
    # One row uses each vector of the panel once, and so needs no register for it.
    return max(1, free // (vectors + ("neon" in target.features)) - products.is_centred)


def _typical(columns: int) -> int:
    return round_up(columns.hint, _MANY_COLUMNS) if isinstance(columns, Sym) else columns


def _widths(target: Target, products: Products, columns: int) -> list[int]:
    lanes = target.lanes(products.total)
    return list(range(lanes, min(round_up(_typical(columns), lanes), _WIDEST * lanes) + 1, lanes))


def _tile(
    target: Target, products: Products, rows: Split, columns: int, width: int, span: int
) -> Tile:
    lanes = target.lanes(products.total)
    vectors = width * span // lanes
    whole, rest = divmod(ceil_div(_typical(columns), lanes), vectors)
    cycles = sum(
        count * (whole * _step_cycles(height, vectors) + (rest and _step_cycles(height, rest)))
        for height, count in rows.kinds
    )
    return Tile(rows, width * span, columns, cycles, span)


@dataclass(frozen=True)
class TileSpace:
    """The tiles that a product can have. A packing that `is_shared` serves other shapes too."""

    target: Target
    products: Products
    rows: int
    columns: int
    tallest: int
    is_shared: bool = False

    def _tallest(self, width: int, span: int) -> Tile:
        height = min(fitting_rows(self.target, self.products, width * span), self.tallest)
        height = min(height, TALLEST_SCATTERED) if isinstance(self.rows, Sym) else height
        split = Split.at_most(self.rows, height)
        return _tile(self.target, self.products, split, self.columns, width, span)

    def _spans(self, width: int) -> range:
        widest = _WIDEST * self.target.lanes(self.products.total)
        most = min(widest // width, ceil_div(_typical(self.columns), width))
        return range(1, 1 + (most if self.is_shared else 1))

    def best_of(self, width: int) -> Tile:
        if isinstance(self.rows, Sym):
            return self._tallest(width, self._with_many_rows().best_of(width).span)
        return min((self._tallest(width, span) for span in self._spans(width)), key=_cycles)

    def _with_many_rows(self) -> TileSpace:
        """A first call says little about the rows of later ones."""
        return replace(self, rows=MANY_ROWS, tallest=min(self.tallest, TALLEST_SCATTERED))

    def best(self) -> Tile:
        if isinstance(self.rows, Sym) and not self.is_shared:
            return self.best_of(self._with_many_rows().best().width)
        return _best(self)

    def choose(self, plan: Plan, *, with_rows: bool = True) -> Tile:
        """Without `with_rows`, the caller chooses a height that several products share."""
        target, products, default = self.target, self.products, self.best()
        widths = _widths(target, products, self.columns)
        because = "a panel is whole registers, and no wider than the columns need"
        trying = widths if ample(self.rows) < _FEW_ROWS and not self.is_shared else widths[1:4]
        width = plan.choose("width", default.width // default.span, widths, because, trying)
        span, spans = self.best_of(width).span, self._spans(width)
        if len(spans) > 1 and (span > 1 or ample(self.rows) <= _TALLEST):
            span = plan.choose("span", span, spans)
        height = self._tallest(width, span).rows.longest
        if with_rows:
            fitting = fitting_rows(target, products, width * span)
            because = f"the registers hold no more sums of {width * span} columns"
            trying = fitting, height - 1
            height = plan.choose("rows", height, range(1, fitting + 1), because, trying)
        return _tile(target, products, Split.at_most(self.rows, height), self.columns, width, span)


def _cycles(tile: Tile) -> float:
    return tile.cycles


@cache
def _best(space: TileSpace) -> Tile:
    if space.is_shared:
        return space.best_of(replace(space, rows=MANY_ROWS, is_shared=False).best().width)
    widths = _widths(space.target, space.products, space.columns)
    return min(map(space.best_of, widths), key=_cycles)


def product_cycles(
    plan: Plan, products: Products, rows: int, steps: int, channels: int, columns: int
) -> float:
    """Of `steps` products over `channels` each, counting the traffic of their right sides."""
    rows, steps, channels, columns = map(hint, (rows, steps, channels, columns))
    tallest = tallest_tile(channels * products.left.itemsize)
    tile = TileSpace(plan.target, products, rows, columns, tallest).best()
    busy = tile.cycles * ceil_div(channels, products.group) * steps
    waiting = steps * channels * columns * products.right.itemsize / _MEMORY_BYTES_PER_CYCLE
    return max(busy, waiting) + 0.2 * min(busy, waiting)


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

    def choose_unroll(self, plan: Plan, products: Products) -> int:
        count = self.loops[-1][0]
        divisors = [n for n in range(1, _MOST_UNROLLED + 1) if divided(count, n) is not None]
        default = count if count in divisors and count <= 5 else max(n for n in divisors if n <= 4)
        # LLVM regroups a longer run of integer additions, and then has too few registers for them.
        default = 1 + (2 in divisors) if products.spare_registers else default
        return plan.choose("unroll", default, divisors, f"it divides a loop of {count} steps")


@dataclass(frozen=True)
class Stream:
    """Memory that is wanted soon: each iteration of the sum prefetches `step` more elements."""

    buffer: Buffer
    start: Index
    step: int
    locality: int

    def prefetch(self, e: Emitter, iteration: Expr) -> None:
        length = min(hint(self.step), _MOST_AHEAD) if isinstance(self.step, Sym) else self.step
        for offset in range(0, length, CACHE_LINE // self.buffer.dtype.itemsize):
            e.prefetch(self.buffer, iteration * self.step + self.start + offset, self.locality)


def hoisted(e: Emitter, offsets: Sequence[Expr]) -> list[Expr]:
    """The offsets computed here and now, as one value where they differ by numbers."""
    numbers = [split_constant(offset.constant)[1] for offset in offsets]
    bases = [offset - number for offset, number in zip(offsets, numbers, strict=True)]
    settled = {base: e.settled(base) for base in dict.fromkeys(bases)}
    return [settled[base] + number for base, number in zip(bases, numbers, strict=True)]


@dataclass(frozen=True)
class Sides:
    """What a tile multiplies. `right` holds `[step][panel_width][group]` from `panel` on."""

    products: Products
    depth: Depth
    left: Buffer
    right: Buffer
    panel_width: int
    unroll: int
    panel_stride: int = 0
    """From one packed panel to the next, for a tile that spans several."""

    chains: int = 1
    """Neighbouring steps add to so many sums, where a tile has too few to keep a core busy."""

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
        self,
        e: Emitter,
        rows: Sequence[Expr],
        panel: Expr,
        width: int,
        streams: Sequence[Stream],
        span: tuple[Expr, Expr] | None = None,
    ) -> list[Vec]:
        """For each offset in `rows`, `width` sums. Of one loop, `span` is a start and a length."""
        products, unroll = self.products, self.unroll
        register = e.target.lanes(products.total)
        lanes = round_up(width, register)
        widths = [min(self.panel_width, lanes - i) for i in range(0, lanes, self.panel_width)]
        *outer, (inner, inner_stride) = self.depth.loops
        loops: list[tuple[Any, int]] = [*outer, (inner // unroll, inner_stride * unroll)]
        height = len(rows) + products.is_centred
        if span:
            rows = [row + span[0] * inner_stride for row in rows]
            panel += span[0] * (self.panel_width * products.group)
            loops = [(span[1] // unroll, inner_stride * unroll)]

        def step(places: Sequence[Expr], number: Expr, totals: list[Vec]) -> list[Vec]:
            at = panel + number * (self.panel_width * products.group)
            pieces = (
                e.load(self.right, at + i * self.panel_stride, n * products.group)
                for i, n in enumerate(widths)
            )
            right = joined([products.widened(piece) for piece in pieces])
            stepped: list[Vec] = []
            for place, total in zip_longest(places, totals[:height]):
                if place is None:
                    left = e.constant(0, products.total, register)
                elif products.group == 1:
                    left = e.load_splat(self.left, place, lanes)
                else:
                    packed = e.load(self.left, place, products.group)
                    left = packed.bitcast(products.total).shuffle([0] * register)
                stepped.append(products.add(total, left, right))
            return [*totals[height:], *stepped]

        def nest(level: int, places: Sequence[Expr], iteration: Expr, sums: list[Vec]) -> list[Vec]:
            if level == len(loops):
                for stream in streams:
                    stream.prefetch(e, iteration)
                for u in range(unroll):
                    moved = [place + u * inner_stride for place in places]
                    sums = step(moved, iteration * unroll + u, sums)
                return sums
            count, stride = loops[level]
            if level == len(outer) and e.symbols and count != 1:
                places = hoisted(e, places)

            def inside(i: Expr, sums: list[Vec]) -> list[Vec]:
                moved = [place + i * stride for place in places]
                return nest(level + 1, moved, i if span else iteration * count + i, sums)

            return e.fold(count, sums, inside)

        zeros = [e.constant(0, products.total, lanes)] * (height * self.chains)
        sums = nest(0, rows, Expr(), zeros)
        sums = [reduce(Vec.__add__, sums[row::height]) for row in range(height)]
        return [each - sums[-1] for each in sums[:-1]] if products.is_centred else sums
