"""3x3 convolutions by Winograd's algorithm: patches in, one product for each point, patches out.

On a large image a task takes a run of patches through all three steps, in its own cache. On a
small one the transformed weights outweigh the image, so one stage transforms the whole image and
the tasks of a second share out the weights.

On bytes, F(2, 3) is exact: four times its weights are integers, and both sides fit in 16 bits.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...dialects.core.exactness import must_be_exact
from ...dialects.core.ops import ConvOp
from ...dialects.index import Expr, Index, unravel
from ...dialects.shapes import Array, Shape
from ...dialects.symbols import Sym, ample, hint, smallest
from ...dialects.vectors.vec import Vec
from ..emitter import CACHE_LINE, Buffer, Emitter
from ..kernels.site import Site
from ..plan import Packing, Plan
from ..splits import Run, Split, ceil_div, for_vectors, round_up
from ..template import template
from .operands import Strided, with_unit_stride
from .products import I8, PAIRS, U8, Products, has_pairs
from .tiles import MANY_ROWS, Depth, Sides, Stream, Tile, TileSpace, product_cycles, tallest_tile
from .winograd_transforms import TRANSFORMS, Transform

F32 = np.dtype(np.float32)
_FLOATS = Products(F32, F32, F32)
_MOST_BYTE_CHANNELS = 2**31 // (4 * 9 * 255 * 128)
_LINE = CACHE_LINE // F32.itemsize
# Below this a convolution takes microseconds, and is not worth the extra rounding.
_FEWEST_CYCLES = 100_000
_LEAST_GAIN = 1.1
_CHANNELS_AT_ONCE = 128


def _patch_grid(site: Site, transform: Transform) -> Shape:
    images, height, width, _ = site.anchor.spec.shape
    return images, ceil_div(height, transform.outputs), ceil_div(width, transform.outputs)


def _obstacle(plan: Plan, site: Site) -> str | None:
    op, w = site.anchor_as(ConvOp), site.operand(1)
    if not (op.strides == op.dilations == (1, 1) and op.groups == 1 and w.shape[:2] == (3, 3)):
        return "it takes a 3x3 window with no stride, dilation or groups"
    if (site.operand(0).dtype, w.dtype) == (U8, I8) and site.is_weight(1):
        fits = has_pairs(plan.target) and w.shape[2] in range(2, _MOST_BYTE_CHANNELS, 2)
        return None if fits else "on bytes, it takes pairs of channels, and an instruction for them"
    if w.dtype != F32 or not site.is_weight(1):
        return "it takes constant float32 weights"
    if plan.options.strict_floats or must_be_exact(op):
        return "it rounds more, and this result must be computed as written"
    return None


def _products(site: Site) -> Products:
    return _FLOATS if site.operand(1).dtype == F32 else PAIRS


def _transforms(site: Site) -> dict[int, Transform]:
    return TRANSFORMS if _products(site) is _FLOATS else {2: TRANSFORMS[2]}


def _cycles(plan: Plan, site: Site, transform: Transform) -> float:
    (channels, columns), lanes = site.operand(1).shape[2:], plan.target.lanes(F32)
    patches, points = hint(math.prod(_patch_grid(site, transform))), transform.size**2
    vectors = ceil_div(channels, lanes) + ceil_div(columns, lanes)
    products = product_cycles(plan, _products(site), patches, points, channels, columns)
    return max(_FEWEST_CYCLES, _LEAST_GAIN * (products + patches * points * (4 * vectors + 6)))


def beats_direct(plan: Plan, site: Site) -> bool:
    if _obstacle(plan, site) or not plan.uses("winograd"):
        return False
    channels, columns = site.operand(1).shape[2:]
    direct = product_cycles(
        plan, _products(site), site.anchor.spec.size // columns, 9, channels, columns
    )
    return min(_cycles(plan, site, each) for each in _transforms(site).values()) < direct


def winograd_panels(weight: Array, outputs: int, width: int, together: int) -> Array:
    """As `[block][point][panel][channel][column]`, with `together` panels in a block."""
    channels, columns = weight.shape[2:]
    if gap := -columns % (together * width):
        weight = np.pad(weight, [(0, 0)] * 3 + [(0, gap)])
    split = weight.reshape(3, 3, channels, -1, together, width).transpose(0, 1, 3, 4, 2, 5)
    if weight.dtype == F32:
        return TRANSFORMS[outputs].of_weights(split).swapaxes(0, 1)
    whole = (4 * TRANSFORMS[outputs].of_weights(split.astype(F32))).astype(PAIRS.right)
    return whole.reshape(*whole.shape[:3], -1, 2, width).transpose(1, 0, 2, 3, 5, 4)


@dataclass(frozen=True)
class _Patches:
    """Transformed patches as `[point][patch][channel]`."""

    buffer: Buffer
    channels: int
    point_stride: int

    @staticmethod
    def stride(patches: int, channels: int) -> int:
        # An odd number of cache lines keeps the points of one patch in different cache sets.
        return (ceil_div(patches * channels, _LINE) // 2 * 2 + 1) * _LINE

    def at(self, point: Expr, patch: Expr, channel: Expr) -> Expr:
        return point * self.point_stride + patch * self.channels + channel


class _Winograd:
    def __init__(self, plan: Plan, site: Site, transform: Transform) -> None:
        self.plan, self.site, self.transform = plan, site, transform
        self.grid = _patch_grid(site, transform)
        self.patches, self.points = math.prod(self.grid), transform.size**2
        self.channels, self.columns = site.operand(1).shape[2:]
        self.lanes = plan.target.lanes(F32)
        self.image: Strided = with_unit_stride(plan, site, 0)
        self.products = products = _products(site)
        self.depth = Depth.of([(self.channels // products.group, products.group)])
        self.unroll = self.depth.choose_unroll(plan, products)
        self.prefetches = plan.switch("prefetch", plan.uses("prefetch"))

    def choose_tile(self, rows: int) -> Tile:
        tallest = tallest_tile(self.channels * self.products.left.itemsize)
        space = TileSpace(self.plan.target, self.products, rows, self.columns, tallest)
        return space.choose(self.plan)

    def weights(self, tile: Tile, together: int) -> Buffer:
        size = self.points * self.channels * tile.panels * tile.width
        arguments = self.transform.outputs, tile.width, together
        return self.site.packed(1, Packing(winograd_panels, arguments, self.products.right, size))

    def transform_patch(self, e: Emitter, patch: Expr, into: _Patches, slot: Expr) -> None:
        size, step = self.transform.size, self.transform.outputs
        _, height, width, _ = self.site.operand(0).shape
        top, left = self.site.anchor_as(ConvOp).low
        image, y, x = unravel(patch, self.grid)
        rows = [y * step + i - top for i in range(size)]
        present = [e.inside(row, 0, height) for row in rows]
        rows = [e.choose(inside, row, 0) for inside, row in zip(present, rows, strict=True)]
        dtype, register = self.products.left, e.target.lanes(self.products.left)
        chunk = min(_CHANNELS_AT_ONCE, round_up(self.channels, register))
        halfway = e.scratch(dtype, size * size * chunk)

        def load(i: int, column: Expr, channel: Expr, lanes: int, is_whole: bool) -> Vec:
            at = self.image.at([image, rows[i], column, channel])
            value = e.load(self.image.buffer, at, lanes).convert(dtype)
            return value if is_whole else value.only_if(present[i], 0)

        def channels(first: Expr, count: int) -> None:
            with e.loop(size) as j:
                column = x * step + j - left

                def store(c: Expr, values: list[Vec]) -> None:
                    for i, value in enumerate(values):
                        e.store(halfway, (j + i * size) * chunk + c, value)

                def down(is_whole: bool, c: Expr, lanes: int) -> None:
                    loaded = [load(i, column, first + c, lanes, is_whole) for i in range(size)]
                    store(c, self.transform.of_inputs(loaded))

                def blank(c: Expr, lanes: int) -> None:
                    store(c, [e.constant(0, dtype, lanes)] * size)

                whole, cut, outside = (
                    partial(for_vectors, e, count, register, each)
                    for each in (partial(down, True), partial(down, False), blank)
                )
                some = partial(e.branch, e.both(present[0], present[-1]), whole, cut)
                e.branch(e.inside(column, 0, width), some, outside)
            with e.loop(size) as i:

                def across(c: Expr, lanes: int) -> None:
                    loaded = [
                        e.load(halfway, (i * size + j) * chunk + c, lanes) for j in range(size)
                    ]
                    for j, value in enumerate(self.transform.of_inputs(loaded)):
                        e.store(into.buffer, into.at(i * size + j, slot, first + c), value)

                for_vectors(e, count, register, across)

        for_vectors(e, self.channels, chunk, channels)

    def finish_patch(
        self, e: Emitter, patch: Expr, sums: _Patches, slot: Expr, first: Expr, count: int
    ) -> None:
        """Turn `count` columns of one patch's sums, in place, into results from column `first`."""
        size, step = self.transform.size, self.transform.outputs
        _, height, width, _ = self.site.anchor.spec.shape
        image, y, x = unravel(patch, self.grid)
        with e.loop(size) as j:

            def down(c: Expr, lanes: int) -> None:
                places = [sums.at(j + i * size, slot, c) for i in range(size)]
                loaded = [e.load(sums.buffer, place, lanes) for place in places]
                for place, value in zip(places, self.transform.of_products(loaded), strict=False):
                    e.store(sums.buffer, place, value)

            for_vectors(e, round_up(count, self.lanes), self.lanes, down)
        with e.loop(e.minimum(step, height - y * step)) as i:
            row = e.narrowed(y * step + i, height)

            def across(c: Expr, lanes: int) -> None:
                loaded = [
                    e.load(sums.buffer, sums.at(i * size + j, slot, c), lanes) for j in range(size)
                ]
                for j, value in enumerate(self.transform.of_products(loaded)):

                    def finish(column: Expr = x * step + j, value: Vec = value) -> None:
                        index = [image, row, e.narrowed(column, width), first + c]
                        self.site.finish(e, index, value if value.dtype == F32 else value >> 2)

                    e.branch(e.inside(x * step + j, 0, width), finish)

            for_vectors(e, count, self.lanes, across)

    def multiply_and_finish(
        self,
        e: Emitter,
        inputs: _Patches,
        weights: Buffer,
        tile: Tile,
        together: int,
        block: Expr,
        patches: tuple[Expr, Expr],
    ) -> None:
        """One block of columns, for the run of `patches` that `inputs` holds."""
        first_patch, patch_count = patches
        breadth, panel_size = together * tile.width, self.channels * tile.width
        stride = _Patches.stride(tile.rows.total, breadth)
        products = self.products
        sums = _Patches(e.scratch(products.total, self.points * stride), breadth, stride)
        sides = Sides(products, self.depth, inputs.buffer, weights, tile.width, self.unroll)
        iterations = sides.iterations
        step = ceil_div(panel_size, tile.rows.parts * iterations)
        row_tiles = Expr.of(tile.rows.parts)
        if patch_count != Expr.of(tile.rows.total):
            row_tiles = e.minimum((patch_count - 1) // tile.rows.longest + 1, row_tiles)

        with e.loop(self.points) as point, e.loop(row_tiles) as t:
            start_of_point = (block * self.points + point) * (together * panel_size)

            def rows(run: Run) -> None:
                slots = run.items(e, tile.rows.total)
                offsets = [inputs.at(point, slot, Expr()) for slot in slots]
                with e.loop(together) as p:
                    ahead = start_of_point + together * panel_size
                    ahead += (t * together + p) * (iterations * step)
                    streams = [Stream(weights, ahead, step, 2)]
                    streams += sides.next_rows(offsets, p, together)
                    streams = streams if self.prefetches else []
                    at = start_of_point + p * panel_size
                    totals = sides.accumulate(e, offsets, at, tile.width, streams)
                    for slot, total in zip(slots, totals, strict=True):
                        e.store(sums.buffer, sums.at(point, slot, p * tile.width), total)

            tile.rows.specialise(e, t, rows)

        def finish(block: Expr, count: int, _: Index) -> None:
            with e.loop(patch_count) as slot:
                patch = e.narrowed(first_patch + slot, self.patches)
                self.finish_patch(e, patch, sums, slot, block * breadth, count)

        Tile(tile.rows, breadth, self.columns, 0).specialise_panel(e, block, finish)

    def panels_together(self, tile: Tile, most_blocks_wanted: int) -> int:
        """As many as divide the columns evenly and keep their sums in a part of the cache."""
        panel_bytes = self.points * hint(tile.rows.total) * tile.width * F32.itemsize
        most = min(self.plan.target.l2_bytes // 4 // panel_bytes, tile.panels // most_blocks_wanted)
        divisors = [n for n in range(1, tile.panels + 1) if tile.panels % n == 0]
        default = max(n for n in divisors if n <= max(most, 1))
        return self.plan.choose("together", default, divisors, "blocks have equally many panels")

    def patches_in_cache(self) -> Tile:
        """The tile for a run of patches whose transforms fill about half of the cache."""
        typical = self.choose_tile(MANY_ROWS)
        height = typical.rows.longest
        every = ceil_div(ample(self.patches), height)
        patch_bytes = self.points * self.channels * self.products.left.itemsize
        fitting = self.plan.target.l2_bytes // 2 // patch_bytes
        # With fewer rows than this, streaming the weights would take longer than using them.
        row_tiles = max(fitting // height, ceil_div(16, height))
        row_tiles = ceil_div(every, round_up(ceil_div(every, row_tiles), self.plan.threads))
        trying = row_tiles + 1, row_tiles - 1, 2 * row_tiles, row_tiles // 2
        row_tiles = self.plan.choose("run", row_tiles, range(1, every + 1), trying=trying)
        return Tile(Split(row_tiles * height, row_tiles), typical.width, self.columns, 0)

    def lower_by_patches(self, tile: Tile) -> None:
        together, height = self.panels_together(tile, 1), tile.rows.longest
        weights = self.weights(tile, together)
        stride = _Patches.stride(tile.rows.total, self.channels)
        runs = Split.at_most(ceil_div(self.patches, height), tile.rows.parts)
        tasks = smallest(round_up(runs.parts, self.plan.threads), runs.total)
        if not isinstance(runs.total, Sym):
            counts, because = range(runs.parts, runs.total + 1), "a task takes one run of patches"
            tasks = self.plan.choose("tasks", tasks, counts, because, trying=())
        runs = replace(runs, parts=tasks)

        @self.plan.stage(runs.parts)
        def _(e: Emitter) -> None:
            held = e.scratch(self.products.left, self.points * stride)
            inputs = _Patches(held, self.channels, stride)
            first, count = (n * height for n in runs.run(e, e.task))
            with e.loop(count) as slot:
                # The last tile's spare rows repeat a patch: stale memory could hold slow denormals.
                patch = e.narrowed(e.minimum(first + slot, self.patches - 1), self.patches)
                self.transform_patch(e, patch, inputs, slot)
            patches = first, e.minimum(count, self.patches - first)
            with e.loop(tile.panels // together) as block:
                self.multiply_and_finish(e, inputs, weights, tile, together, block, patches)

    def lower_by_columns(self) -> None:
        tile, threads = self.choose_tile(self.patches), self.plan.threads
        together = self.panels_together(tile, 1 if threads == 1 else 4 * threads)
        weights, stride = self.weights(tile, together), _Patches.stride(self.patches, self.channels)
        held = self.plan.workspace(self.products.left, self.points * stride)
        inputs = _Patches(held, self.channels, stride)
        self.plan.for_each(
            self.patches,
            hint(inputs.buffer.size) / 2,
            lambda e, patch: self.transform_patch(e, patch, inputs, patch),
        )

        @self.plan.stage(tile.panels // together)
        def _(e: Emitter) -> None:
            everything = Expr(), Expr.of(self.patches)
            self.multiply_and_finish(e, inputs, weights, tile, together, e.task, everything)


@template(ConvOp)
def winograd(site: Site, plan: Plan) -> None:
    if obstacle := _obstacle(plan, site):
        plan.decline(obstacle)
    cycles = {outputs: _cycles(plan, site, each) for outputs, each in _transforms(site).items()}
    outputs = plan.choose("outputs", min(cycles, key=cycles.__getitem__), list(cycles))
    plan.cycles, plan.summary = cycles[outputs], f"winograd F({outputs},3)"
    steps = _Winograd(plan, site, TRANSFORMS[outputs])
    many = hint(steps.patches) > min(steps.columns, 64)
    if plan.choose("outer", "patches" if many else "weights", ("patches", "weights")) == "patches":
        steps.lower_by_patches(steps.patches_in_cache())
    else:
        steps.lower_by_columns()
