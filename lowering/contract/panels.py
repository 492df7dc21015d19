"""The right side of a product, packed as `[batch][panel][step][column][group]`.

Constant weights are packed at compile time, and others by a stage of the kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...dialects.halves import bfloat16_bits
from ...dialects.index import Expr, Index, unravel
from ...dialects.shapes import Array, Shape
from ...dialects.symbols import Sym, floored, hint
from ...dialects.vectors.vec import Vec
from ..emitter import Buffer, Emitter
from ..kernels.site import Site
from ..plan import Packing, Plan
from ..splits import ceil_div, for_vectors, round_up
from .operands import matrix_strides
from .products import Products
from .tiles import Depth, Sides, Tile


@dataclass(frozen=True)
class Panels:
    """`batches` matrices of `taps * channels` rows. Each tap's channels fill whole groups."""

    products: Products
    tile: Tile
    batches: int
    taps: Shape
    channels: int
    repeat: int = 1
    """So many batches in a row share one matrix."""

    @property
    def groups(self) -> int:
        return ceil_div(self.channels, self.products.group)

    @property
    def width(self) -> int:
        """Of a packed panel."""
        return self.tile.width // self.tile.span

    @property
    def tap_size(self) -> int:
        return self.groups * self.width * self.products.group

    @property
    def panel_size(self) -> int:
        """Of all that a tile spans."""
        return self.tile.span * math.prod(self.taps) * self.tap_size

    @property
    def batch_size(self) -> int:
        return ceil_div(self.tile.columns, self.width) * math.prod(self.taps) * self.tap_size

    @property
    def matrices(self) -> int:
        return floored(self.batches, self.repeat)

    @property
    def size(self) -> int:
        return self.matrices * self.batch_size

    def start(self, batch: Expr, panel: Expr) -> Expr:
        return batch // self.repeat * self.batch_size + panel * self.panel_size

    def sides(self, plan: Plan, depth: Depth, left: Buffer, right: Buffer) -> Sides:
        unroll = depth.choose_unroll(plan, self.products)
        stride = math.prod(self.taps) * self.tap_size
        return Sides(self.products, depth, left, right, self.width, unroll, stride)

    def of_weight(self, site: Site, pack: Callable[..., Array], count: int) -> Buffer:
        """`pack` is one of the functions below, and `count` its second argument."""
        dtype = self.products.right
        arguments = count, self.width, self.products.group, dtype.name
        return site.packed(1, Packing(pack, arguments, dtype, self.size))

    def at_run_time(
        self,
        plan: Plan,
        site: Site,
        index: Callable[[Expr, Sequence[Expr], Expr, Expr], list[Expr]],
    ) -> Buffer:
        """`index(batch, tap, channel, column)` is where the anchor's second operand has it."""
        dtype, group, tile = self.products.right, self.products.group, self.tile
        buffer = plan.workspace(dtype, self.size)
        register = plan.target.lanes(self.products.total)
        found = matrix_strides(site, 1)
        turned = group == 1 and found is not None and found[0] == 1 != found[1]

        def fill(e: Emitter, number: Expr) -> None:
            batch, panel, *tap = unravel(number, (self.matrices, tile.panels, *self.taps))
            batch *= self.repeat
            start = number * (self.groups * tile.width * group)

            def by_rows(panel: Expr, width: int, count: Index) -> None:
                def step(channel: Expr, present: int) -> None:
                    at = start + channel * tile.width
                    # The left side has zeros where a last group runs past a symbolic end.
                    taken = [e.minimum(channel + g, self.channels - 1) for g in range(present)]

                    def move(column: Expr, columns: int, lanes: int) -> None:
                        places = (index(batch, tap, c, panel * tile.width + column) for c in taken)
                        rows = [site.load(e, 1, p, columns).convert(dtype) for p in places]
                        e.store(buffer, at + column * group, _interleaved(rows, lanes, group))

                    def some() -> None:
                        e.store(buffer, at, e.constant(0, dtype, width * group))
                        for_vectors(e, count, register, lambda column, n: move(column, n, n))

                    whole = partial(move, Expr(), width, round_up(width, register))
                    e.branch(e.inside(count, width, width + 1), whole, some)

                is_open = isinstance(self.channels, Sym)
                for_vectors(e, self.groups * group if is_open else self.channels, group, step)

            def by_columns(panel: Expr, width: int, count: Index) -> None:
                def square(column: Expr, columns: int) -> None:
                    first = panel * tile.width
                    taken = [first + e.minimum(column + j, count - 1) for j in range(columns)]

                    def step(channel: Expr, channels: int) -> None:
                        places = (index(batch, tap, channel, each) for each in taken)
                        lines = [site.load(e, 1, p, channels, -2).convert(dtype) for p in places]
                        rows = _interleaved(lines, channels, register)
                        for i in range(channels):
                            at = start + (channel + i) * tile.width + column
                            e.store(buffer, at, rows.part(i * register, register))

                    for_vectors(e, self.channels, min(register, 8), step)

                for_vectors(e, width, register, square)

            tile.specialise_panel(e, panel, by_columns if turned else by_rows)

        count = self.matrices * tile.panels * math.prod(self.taps)
        plan.for_each(count, hint(self.size) / 2, fill, "pack_tasks")
        return buffer


def matmul_panels(weight: Array, parts: int, width: int, group: int, dtype: str) -> Array:
    """Each of `parts` equal runs of the columns is packed as a tap."""
    *_, channels, columns = weight.shape
    matrices = weight.reshape(-1, channels, parts, columns // parts).transpose(0, 2, 1, 3)
    return _panels(matrices, width, group, dtype)


def conv_panels(weight: Array, groups: int, width: int, group: int, dtype: str) -> Array:
    *_, channels, columns = weight.shape
    matrices = weight.reshape(-1, channels, groups, columns // groups).transpose(2, 0, 1, 3)
    return _panels(matrices, width, group, dtype)


def _panels(matrices: Array, width: int, group: int, dtype: str) -> Array:
    """From `[batches, taps, channels, columns]`, as a view where it can be."""
    batches, taps, channels, columns = matrices.shape
    if (matrices.dtype, dtype) == (np.float32, "uint16"):
        matrices = bfloat16_bits(matrices)
    if any(gaps := (0, 0, -channels % group, -columns % width)):
        matrices = np.pad(matrices, [(0, gap) for gap in gaps])
    split = matrices.reshape(batches, taps, -1, group, ceil_div(columns, width), width)
    return split.transpose(0, 4, 1, 2, 5, 3).astype(dtype, copy=False)


def _interleaved(rows: Sequence[Vec], lanes: int, count: int) -> Vec:
    """Lane `i` of each of `count` rows, for each `i` below `lanes`; zeros where there is none.

    `count` is a power of two, and each round of shuffles is one that CPUs have an instruction for.
    """
    zero = rows[0].like(0)
    picks = [min(i, zero.lanes) for i in range(lanes)]
    level = [row.shuffle(picks, zero) for row in [*rows, *[zero] * (count - len(rows))]]
    while len(level) > 1:
        half, n = len(level) // 2, level[0].lanes
        zipped = [i // 2 + i % 2 * n for i in range(2 * n)]
        level = [a.shuffle(zipped, b) for a, b in zip(level[:half], level[half:], strict=True)]
    return level[0]
