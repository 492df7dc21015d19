"""A product, reductions along its rows and a second product, run together a row tile at a time.

Attention has this form, whatever its mask and its softmax, and its scores never leave the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...dialects.kernel.index import Expr, unravel
from ..emitter import Buffer, Emitter
from ..plan import Plan, Site
from . import blocked, direct
from .operands import for_each, operand_spec, reads_whole


def suits(plan: Plan, first: Site, second: Site, weights: Buffer) -> bool:
    """`weights` is the result of the reductions, which `second` should take as its left side."""
    scores, sides = first.anchor.spec, [operand_spec(site, 1) for site in (first, second)]
    if operand_spec(second, 0).shape != scores.shape or not reads_whole(second, weights):
        return False
    if any(side.dtype != "float32" or side.shape[:-2] != scores.shape[:-2] for side in sides):
        return False
    # Each row tile reads the whole of both right sides.
    reread = sum(side.shape[-2] * side.shape[-1] * side.dtype.itemsize for side in sides)
    return scores.nbytes > plan.target.l2_bytes / 8 and reread <= 2 * plan.target.l2_bytes


def lower(
    plan: Plan,
    sites: Sequence[Site],
    one_row: Callable[[Emitter, Expr], None],
    between: Sequence[Buffer],
) -> None:
    """`between` holds the first product's result and that of `one_row`."""
    products = [direct.matmul_product(plan, site) for site in sites]
    rows = min((product.panels.tile.rows for product in products), key=lambda split: split.longest)
    first, second = (
        replace(p, panels=replace(p.panels, tile=replace(p.panels.tile, rows=rows)))
        for p in products
    )
    batches, columns = first.panels.batches, first.panels.tile.columns
    plan.template = "matmul > rows > matmul"

    def row_tile(e: Emitter, number: Expr) -> None:
        batch, part = unravel(number, (batches, rows.parts))
        start, height = rows.run(e, part)
        top = batch * rows.total + start
        for buffer in between:
            e.keep_part(buffer, top * columns, rows.longest * columns)
        blocked.one_tile(e, first, batch, Expr(), part)
        with e.loop(height) as r:
            one_row(e, top + r)
        blocked.one_tile(e, second, batch, Expr(), part)

    for_each(plan, batches * rows.parts, first.cycles + second.cycles, row_tile)
