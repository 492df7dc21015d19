"""The loops around a register tile for a matrix product or a direct convolution.

A task takes one block of panels, small enough to stay in the second-level cache, and a run of row
tiles. While it works, it prefetches the block that comes next, since weights come from memory.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ...dialects.index import Expr, Index, unravel
from ...dialects.symbols import Sym, ample, hint, is_static, largest, same, smallest
from ...dialects.vectors.primitives import F32
from ...dialects.vectors.vec import BOOL, Condition, Vec
from ..emitter import Buffer, Emitter
from ..kernels.site import Site
from ..plan import Packed, Plan
from ..splits import Run, Split, ceil_div, for_vectors, round_up
from .hidden import Mask, nonzero_span
from .panels import Panels
from .tiles import Sides, Stream, are_few, hoisted

# Past this, an epilogue's constants and temporaries would push the sums out of their registers.
_LONGEST_UNROLLED_EPILOGUE = 10
FEW_ROWS, STREAM_AHEAD = 2, 2048


def choose_spill(plan: Plan, site: Site) -> bool:
    return plan.switch("spill", site.epilogue_cost > _LONGEST_UNROLLED_EPILOGUE)


@dataclass(frozen=True)
class Product:
    """For each batch, `lines` runs of rows, each tiled alike, times that batch's panels."""

    sides: Sides
    panels: Panels
    lines: int
    left_at: Callable[[Expr, Expr], Expr]
    """The offset of `(batch, row)`."""

    left_bytes: int
    site: Site
    result_at: Callable[[Expr, Expr, Expr], list[Expr]]
    """The index of `(batch, row, column)` in the anchor's result."""

    spills: bool
    """Whether the sums wait in memory for a loop over the rows to run the fused ops."""

    parts: int = 1
    """The result's columns are so many equal runs, and a panel has the same columns of each."""

    after_panel: Callable[[Emitter, Expr, Expr, Expr, Expr, int], None] | None = None
    """Given the batch, the first row and the height, the first column and the width."""

    before_rows: Callable[[Emitter, Expr, Expr], None] | None = None
    """Given the batch and the first row of a tile."""

    mask: Mask | None = None
    is_sparse: bool = False
    """Whether the left side's rows are likely to begin or end with many zeros."""

    decode: Callable[[Emitter, Expr, Buffer, Expr], None] | None = None
    """For a narrow weight: it stores a panel's floats at an offset, for many rows to share."""

    def finish(self, e: Emitter, batch: Expr, row: Expr, column: Expr, total: Vec) -> None:
        value = total.convert(self.site.anchor.spec.dtype)
        self.site.finish(e, self.result_at(batch, row, column), value)

    @property
    def cycles(self) -> float:
        panels = self.panels
        steps = self.sides.depth.steps * self.parts
        return hint(panels.batches * self.lines * steps) * panels.tile.cycles


@dataclass(frozen=True)
class _Blocking:
    blocks: Split
    chunks: Split
    """Of row tiles."""

    blocks_outermost: bool
    """Whether threads share out the right side, or else the left: the larger is read once."""

    prefetch: str


def _choose_blocking(plan: Plan, product: Product) -> _Blocking:
    panels, tile, cache = product.panels, product.panels.tile, plan.target.l2_bytes
    panel_bytes = panels.panel_size * (4 if product.decode else panels.products.right.itemsize)
    right_bytes, tiles = panel_bytes * tile.panels, product.lines * tile.rows.parts
    cycles = product.cycles + hint(panels.batches * right_bytes) / 8
    tasks = ceil_div(plan.tasks_for(cycles, panels.batches * tiles * tile.panels), panels.batches)
    count, is_small = hint(tile.panels), hint(right_bytes) <= cache // 2
    fitting = count if is_small else cache // 4 // hint(panel_bytes)
    blocks = ceil_div(count, max(fitting, 1)) if plan.uses("cache-blocking") else 1
    larger = "weights" if hint(right_bytes) > hint(product.left_bytes) else "rows"
    blocks_outermost = plan.choose("outer", larger, ("weights", "rows")) == "weights"
    if blocks_outermost:
        likely = hint(tasks)
        if likely > 1:
            blocks = min(round_up(blocks, plan.threads), count)
        blocks = max(blocks, min(likely // min(ceil_div(likely, blocks), hint(tiles)), count))
    if isinstance(right_bytes, Sym) and plan.uses("cache-blocking"):
        blocks = largest(blocks, right_bytes // (cache // 4))
    blocks = plan.choose_count("blocks", blocks, tile.panels, "a block holds whole panels")
    in_chunks = hint(blocks) > 1 and not blocks_outermost
    chunks = ceil_div(product.left_bytes, cache // 4) if in_chunks else 1
    chunks = smallest(largest(chunks, ceil_div(tasks, blocks)), tiles)
    chunks = plan.choose_count("chunks", chunks, tiles, "a chunk holds whole row tiles")

    is_packed = isinstance(product.sides.right, Packed)
    is_shared = ample(tiles) > 1 if blocks_outermost else hint(tiles) >= 2 * hint(chunks)
    prefetch = "none"
    if plan.uses("prefetch") and is_packed and is_shared and (in_chunks or blocks_outermost):
        prefetch = "weights"
    elif plan.uses("prefetch") and hint(blocks) == 1 and hint(product.left_bytes) > cache:
        prefetch = "rows"
    has_right = is_packed or not product.decode
    prefetch = plan.choose("prefetch", prefetch, ("none", "rows", *["weights"] * has_right))
    return _Blocking(Split(tile.panels, blocks), Split(tiles, chunks), blocks_outermost, prefetch)


def lower(plan: Plan, product: Product) -> None:
    sides, panels, tile = product.sides, product.panels, product.panels.tile
    blocking = _choose_blocking(plan, product)
    blocks, chunks = blocking.blocks, blocking.chunks

    @plan.stage(panels.batches * blocks.parts * chunks.parts)
    def _(e: Emitter) -> None:
        if blocking.blocks_outermost:
            batch, block, chunk = unravel(e.task, (panels.batches, blocks.parts, chunks.parts))
        else:
            batch, chunk, block = unravel(e.task, (panels.batches, chunks.parts, blocks.parts))
        first_panel, panel_count = blocks.run(e, block)
        first_tile, tile_count = chunks.run(e, chunk)
        next_panel = first_panel + panel_count
        if not blocking.blocks_outermost:
            next_panel = e.choose(e.inside(block, 0, blocks.parts - 1), next_panel, 0)
        sharing = chunks.total
        if not blocking.blocks_outermost:
            sharing = largest(chunks.total // chunks.parts, 1)
        step = ceil_div(panels.panel_size, product.parts * sharing * sides.iterations)

        wide = _decoded(e, product, first_panel, panel_count, blocks) if product.decode else product

        with e.loop(tile_count) as t:
            number = e.narrowed(first_tile + t, chunks.total)
            tiles_done = number if blocking.blocks_outermost else t

            def streams(panel: Expr, rows: list[Expr]) -> list[Stream]:
                if blocking.prefetch == "rows":
                    return sides.next_rows(rows, panel, tile.panels * product.parts)
                ahead = panels.start(batch, next_panel)
                done = tiles_done * (blocks.longest * product.parts) + panel
                ahead += done * (sides.iterations * step)
                return [Stream(sides.right, ahead, step, 2)] * (blocking.prefetch == "weights")

            line, part = unravel(number, (product.lines, tile.rows.parts))
            _row_tile(e, wide, batch, line, part, (first_panel, panel_count), streams)


def _decoded(e: Emitter, product: Product, first: Expr, count: Expr, blocks: Split) -> Product:
    """The product with a block of its panels as floats, in scratch."""
    sides, size = product.sides, product.panels.panel_size
    assert product.decode is not None
    right = Buffer(sides.products.total, product.panels.size)
    e.keep_part(right, first * size, blocks.longest * size)
    with e.loop(count) as p:
        product.decode(e, first + p, right, (first + p) * size)
    products = replace(sides.products, right=right.dtype)
    return replace(product, sides=replace(sides, products=products, right=right))


def lower_weight(plan: Plan, product: Product) -> None:
    """With loops of their own for one or two rows, unless the number of rows is fixed."""
    rows = product.lines * product.panels.tile.rows.total
    few = are_few(plan, rows, FEW_ROWS) if isinstance(rows, Sym) else 0
    with plan.when(1 - few):
        is_shared = ample(rows) > product.panels.tile.rows.longest and product.panels.batches == 1
        is_half = product.sides.products.right != product.sides.products.total == F32
        decode = partial(_decode_halves, product) if is_half and is_shared else None
        lower(plan, replace(product, decode=decode))
    if not same(few, 0):
        with plan.when(few, work=1):
            _stream(plan, product)


def _decode_halves(product: Product, e: Emitter, panel: Expr, wide: Buffer, at: Expr) -> None:
    sides, panels = product.sides, product.panels
    length = e.minimum(panels.panel_size, panels.size - panel * panels.panel_size)
    with e.loop(length // panels.width) as i:
        stored = e.load(sides.right, panel * panels.panel_size + i * panels.width, panels.width)
        e.store(wide, at + i * panels.width, sides.products.widened(stored))


def _stream(plan: Plan, product: Product) -> None:
    """Each panel is read once, straight through, at the speed of memory."""
    sides, panels = product.sides, product.panels
    tile = replace(panels.tile, rows=Split.at_most(panels.tile.rows.total, 1))
    vectors = tile.width // plan.target.lanes(sides.products.total)
    chains = max(min(sides.unroll, plan.target.registers // 2 // vectors), 1)
    single = replace(
        product, panels=replace(panels, tile=tile), sides=replace(sides, chains=chains)
    )
    step = panels.panel_size // (product.parts * sides.iterations)
    ahead = STREAM_AHEAD // sides.right.dtype.itemsize

    def one_panel(e: Emitter, number: Expr) -> None:
        batch, panel = unravel(number, (panels.batches, tile.panels))

        def streams(part: Expr, _: list[Expr]) -> list[Stream]:
            start = panels.start(batch, panel) + part * panels.tap_size + ahead
            return [Stream(sides.right, start, step, 3)]

        with e.loop(product.lines) as line, e.loop(tile.rows.parts) as row:
            _row_tile(e, single, batch, line, row, (panel, Expr.of(1)), streams)

    cycles = panels.size * sides.right.dtype.itemsize / 8
    plan.for_each(panels.batches * tile.panels, cycles, one_panel, "few_tasks")


def lower_by_rows(plan: Plan, product: Product) -> None:
    """Every batch for each row tile in turn: a convolution's groups share their cache lines."""
    panels, rows = product.panels, product.panels.tile.rows

    def row_tile(e: Emitter, number: Expr) -> None:
        line, part = unravel(number, (product.lines, rows.parts))
        with e.loop(panels.batches) as batch:
            one_tile(e, product, batch, line, part)

    plan.for_each(product.lines * rows.parts, product.cycles, row_tile)


def one_line(e: Emitter, product: Product, line: Expr) -> None:
    """Of a product with one batch."""
    with e.loop(product.panels.tile.rows.parts) as part:
        one_tile(e, product, Expr(), line, part)


def one_tile(e: Emitter, product: Product, batch: Expr, line: Expr, part: Expr) -> None:
    """All the columns of one row tile."""
    every_panel = Expr(), Expr.of(product.panels.tile.panels)
    _row_tile(e, product, batch, line, part, every_panel, lambda *_: [])


def _row_tile(
    e: Emitter,
    product: Product,
    batch: Expr,
    line: Expr,
    part: Expr,
    block: tuple[Expr, Expr],
    streams: Callable[[Expr, list[Expr]], list[Stream]],
) -> None:
    panels, tile, finish = product.panels, product.panels.tile, _finisher(e, product, batch)
    first_panel, panel_count = block

    def rows(run: Run) -> None:
        top = line * tile.rows.total
        places = [top + row for row in run.items(e, tile.rows.total)]
        offsets = hoisted(e, [product.left_at(batch, row) for row in places])
        if product.before_rows:
            product.before_rows(e, batch, top + run.start)
        [(depth, _), *_], span = product.sides.depth.loops, None
        if product.is_sparse:
            span = nonzero_span(e, product.sides.left, offsets, depth)

        def shows(first: Expr, width: int, count: Index) -> Condition:
            """A last panel that is cut short is not tested."""
            if product.mask is None or (isinstance(count, int) and count < tile.width):
                return True
            mask, columns = product.mask, tile.columns - width + 1

            def test() -> list[Vec]:
                column = e.narrowed(first, columns)
                indices = [product.result_at(batch, row, column) for row in places]
                return [truth(mask.shows(e, indices, width))]

            def truth(condition: Condition) -> Vec:
                return e.constant(True, BOOL, 1).only_if(condition, False)

            is_whole = e.inside(count, width, width + 1)
            return e.branch(is_whole, test, lambda: [truth(True)])[0].scalar()

        with e.loop(panel_count) as p:

            def columns(panel: Expr, width: int, count: Index) -> None:
                first = panel * tile.width
                with e.loop(product.parts) as each:
                    at = panels.start(batch, panel) + each * panels.tap_size
                    ahead = streams(p * product.parts + each, offsets)
                    totals = e.branch(
                        shows(first, width, count),
                        lambda: product.sides.accumulate(e, offsets, at, width, ahead, span),
                        lambda: [e.constant(0, F32, width)] * len(offsets),
                    )
                    finish(top, run, each * tile.columns + first, count, totals)
                if product.after_panel:
                    product.after_panel(e, batch, top + run.start, run.count, first, width)

            tile.specialise_panel(e, first_panel + p, columns)

    tile.rows.specialise(e, part, rows)


def _finisher(
    e: Emitter, product: Product, batch: Expr
) -> Callable[[Expr, Run, Expr, Index, list[Vec]], None]:
    """The rows are those of a run from `top`, and there are `count` columns from `column`."""
    tile = product.panels.tile
    is_general = not is_static((tile.rows.total, tile.columns))
    size = tile.rows.longest * tile.width
    spilled = (
        e.scratch(product.sides.products.total, size) if product.spills or is_general else None
    )

    def finish(top: Expr, run: Run, column: Expr, count: Index, totals: list[Vec]) -> None:
        if isinstance(count, Expr):
            is_whole = e.inside(count, tile.width, tile.width + 1)
            whole = partial(finish, top, run, column, tile.width, totals)
            e.branch(is_whole, whole, partial(looped, top, run, column, count, totals))
        elif product.spills or not run.is_full:
            looped(top, run, column, count, totals)
        else:
            for r, total in enumerate(totals):
                product.finish(e, batch, top + run.start + r, column, total.part(0, count))

    def looped(top: Expr, run: Run, column: Expr, count: Index, totals: list[Vec]) -> None:
        assert spilled is not None
        held = spilled
        for r, total in enumerate(totals):
            e.store(held, r * tile.width, total)
        with e.loop(run.count) as r:
            row = top + run.item(e, r, tile.rows.total)

            def some(i: Expr, lanes: int) -> None:
                product.finish(e, batch, row, column + i, e.load(held, r * tile.width + i, lanes))

            widest = tile.width if isinstance(count, int) else e.target.vector_bytes // 4
            for_vectors(e, count, min(widest, tile.width), some)

    return finish
