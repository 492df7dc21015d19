"""A product, and a map that combines equal runs of its columns, as a gate does its two halves.

A panel holds the same columns of every run, so the map follows each panel at once.
"""

from __future__ import annotations

from dataclasses import replace

from ...dialects.core.op import Kind
from ...dialects.core.ops import MatmulOp
from ...dialects.index import Expr, unravel
from ...dialects.kernel.ops import ChainOp
from ...dialects.symbols import is_static
from ..contract import blocked, direct
from ..emitter import Emitter
from ..plan import Plan
from ..template import template
from .links import Links


@template(ChainOp)
def gated(chain: Links, plan: Plan) -> None:
    first, gate = chain.sites[0], chain.sites[-1]
    if (
        len(chain.sites) > 2
        or not isinstance(first.anchor, MatmulOp)
        or gate.anchor.KIND != Kind.MAP
    ):
        plan.decline("it takes one matmul and elementwise ops after it, with no reduction")
    chain.require_whole_links(0)
    [link] = chain.between
    shape, length = gate.kernel.layout.space.shape, first.anchor.spec.shape[-1]
    parts, rest = divmod(length, shape[-1]) if shape and is_static((length, shape[-1])) else (0, 0)
    if rest or parts < 2 or link.size != parts * gate.kernel.layout.space.size:
        plan.decline("the map does not combine equal runs of the product's columns")
    distances = chain.columns_read(1, link)
    if distances is None or any(distance % shape[-1] != 0 for distance in distances):
        plan.decline("the map does not read the same column of each run")
    is_weight, product = first.is_weight(1), direct.matmul_product(plan, first, parts=parts)
    tile = product.panels.tile
    rows = product.lines * tile.rows.total

    def before_rows(e: Emitter, batch: Expr, row: Expr) -> None:
        e.keep_part(link, (batch * rows + row) * length, tile.rows.longest * length)

    def after_panel(
        e: Emitter, batch: Expr, row: Expr, height: Expr, column: Expr, width: int
    ) -> None:
        with e.loop(height) as r:
            place = unravel(batch * rows + row + r, shape[:-1])
            gate.point(e, [*place, column], width, {}).store(gate.kernel.stores)

    plan.summary = direct.described("matmul, gated", tile)
    lower = blocked.lower_weight if is_weight else blocked.lower
    lower(plan, replace(product, before_rows=before_rows, after_panel=after_panel))
