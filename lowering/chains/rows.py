"""Products, reductions along their rows and maps, run together a tile of rows at a time.

Attention has this form, whatever its mask and its softmax, and its scores never leave the cache.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...dialects.core.op import Kind
from ...dialects.core.ops import MatmulOp
from ...dialects.index import Expr, unravel
from ...dialects.kernel.ops import ChainOp
from ...dialects.symbols import ample, floored, hint, is_static, same
from ..contract import blocked, direct
from ..contract.hidden import SPAN_MULTIPLE
from ..contract.operands import repeats
from ..contract.thin import Thin
from ..contract.tiles import fitting_rows
from ..emitter import Emitter
from ..kernels.reductions import Rows
from ..kernels.site import Site
from ..plan import Plan
from ..splits import Split, for_vectors
from ..template import template
from .links import Links

_MOST_HEADS = 4

OneRow = Callable[[Emitter, Expr], None]


def _row_count(site: Site) -> int:
    space = site.kernel.layout.space
    if site.anchor.KIND is Kind.REDUCTION:
        return floored(space.size, space.row_size)
    return math.prod(space.shape[:-1]) if space.shape else 0


def _product(chain: Links, position: int, plan: Plan) -> blocked.Product:
    site = chain.sites[position]
    product = direct.matmul_product(plan, site, rows="shared")
    if position and product.sides.left is not chain.between[position - 1]:
        plan.decline(f"a product of {site.operand(0).dtype} would copy all of its left side first")
    return product


def _one_row(chain: Links, position: int, plan: Plan) -> OneRow:
    site = chain.sites[position]
    kernel, name = site.kernel, site.anchor.name
    plan.cycles += kernel.layout.space.elements * kernel.instructions / 16
    if site.anchor.KIND is Kind.REDUCTION:
        rows = Rows(kernel)
        links = chain.between[max(position - 1, 0) : position + 1]
        if not rows.takes_rows_of(links, kernel.layout.space.row_size):
            plan.decline(f"{name} does not run along the rows of its neighbours")
        return rows.one_row
    if site.anchor.KIND is not Kind.MAP:
        plan.decline(f"{name} does not work row by row")
    if position < len(chain.between) and not kernel.stores_in_order():
        plan.decline(f"the result of {name} is stored in another order")
    if position and chain.columns_read(position, chain.between[position - 1]) is None:
        plan.decline(f"{name} reads beyond its own row")
    *row_shape, length = kernel.layout.space.shape
    width = kernel.choose_width()

    def one_row(e: Emitter, number: Expr) -> None:
        place = unravel(number, tuple(row_shape))

        def store(column: Expr, lanes: int) -> None:
            site.point(e, [*place, column], lanes, {}).store(kernel.stores)

        for_vectors(e, length, width, store)

    return one_row


@template(ChainOp)
def rows(chain: Links, plan: Plan) -> None:
    count = _row_count(chain.sites[0])
    if count == 0 or any(_row_count(site) != count for site in chain.sites):
        plan.decline("the kernels do not have the same rows")
    thins: dict[int, Thin | None] = {}
    maps: dict[int, OneRow] = {}
    for position, site in enumerate(chain.sites):
        if isinstance(site.anchor, MatmulOp):
            chain.require_whole_links(position)
            thins[position] = Thin.of(site, plan)
    few = [thin.runs if thin else 0 for thin in thins.values()]
    runs = few[0] if few and all(same(each, few[0]) for each in few) else 0
    steps: list[blocked.Product | OneRow] = []
    with plan.when(1 - runs):
        for position in range(len(chain.sites)):
            with plan.part(f"k{position}"):
                if position not in thins:
                    steps.append(maps.setdefault(position, _one_row(chain, position, plan)))
                elif not same(runs, 1):
                    steps.append(_product(chain, position, plan))
        if not same(runs, 1):
            _in_tiles(chain, plan, steps, count)
    plan.summary = " > ".join("rows" if at in maps else "matmul" for at in range(len(chain.sites)))
    if not same(runs, 0):
        _row_by_row(chain, plan, {at: thin for at, thin in thins.items() if thin}, maps, count)


def _row_by_row(
    chain: Links, plan: Plan, thins: dict[int, Thin], maps: dict[int, OneRow], count: int
) -> None:
    first = next(iter(thins.values()))

    batches = math.prod(first.site.operand(1).shape[:-2])
    # Heads that share their keys and values read them together, while all threads have work.
    shared = math.gcd(*(repeats(thin.site, 1) for thin in thins.values()))
    heights = [n for n in range(1, _MOST_HEADS + 1) if shared % n == 0]
    busy = [n for n in heights if hint(batches) >= n * plan.threads]
    height = plan.choose("heads", max(busy, default=1), heights) if shared > 1 else 1

    def some_rows(e: Emitter, number: Expr) -> None:
        top = number * height
        for link in chain.between:
            length = floored(link.size, count)
            e.keep_part(link, top * length, height * length)
        for position in range(len(chain.sites)):
            if position in maps:
                with e.loop(height) as r:
                    maps[position](e, top + r)
            else:
                is_sparse = first.mask is not None and thins[position] is not first
                thins[position].some_rows(e, [top + r for r in range(height)], is_sparse=is_sparse)

    with plan.when(first.runs, batches * first.row_size):
        cycles = hint(batches * sum(thin.row_size for thin in thins.values())) / 4
        plan.for_each(floored(count, height), cycles, some_rows, "few_tasks")


def _in_tiles(chain: Links, plan: Plan, steps: list[blocked.Product | OneRow], count: int) -> None:
    products = [step for step in steps if isinstance(step, blocked.Product)]
    batches, height, cycles = 1, 1, plan.cycles
    if products:
        batches, cycles = products[0].panels.batches, sum(each.cycles for each in products)
        if any(each.panels.batches != batches for each in products):
            plan.decline("the products do not have the same batch")
        panels = [each.panels for each in products]
        most = min(fitting_rows(plan.target, p.products, p.tile.width) for p in panels)
        height = min(each.tile.rows.longest for each in panels)
        height = plan.choose("rows", height, range(1, most + 1), "the registers hold no more sums")
    split = Split.at_most(floored(count, batches), height)

    def fitted(product: blocked.Product) -> blocked.Product:
        tile = replace(product.panels.tile, rows=split)
        is_masked = product is not products[0] and products[0].mask is not None
        is_sparse = is_masked and SPAN_MULTIPLE % product.sides.unroll == 0
        return replace(product, panels=replace(product.panels, tile=tile), is_sparse=is_sparse)

    steps = [fitted(s) if isinstance(s, blocked.Product) else s for s in steps]
    plan.for_each(batches * split.parts, cycles, partial(_row_tile, chain, steps, batches, split))


def _row_tile(
    chain: Links,
    steps: list[blocked.Product | OneRow],
    batches: int,
    split: Split,
    e: Emitter,
    number: Expr,
) -> None:
    batch, part = unravel(number, (batches, split.parts))
    start, height = split.run(e, part)
    top, count = batch * split.total + start, batches * split.total
    for link in chain.between:
        length = floored(link.size, count)
        e.keep_part(link, top * length, split.longest * length)
    for step in steps:
        if isinstance(step, blocked.Product):
            blocked.one_tile(e, step, batch, Expr(), part)
        else:
            with e.loop(height) as r:
                row = e.narrowed(start + r, split.total) if split.most else start + r
                step(e, batch * split.total + row)


def pays(chain: Links, plan: Plan) -> bool | str:
    sides = [site.operand(1) for site in chain.sites if isinstance(site.anchor, MatmulOp)]
    # Each row tile reads the whole of every right side.
    reread = sum(side.shape[-2] * side.shape[-1] * side.dtype.itemsize for side in sides)
    link = chain.between[0]
    are_many = (
        not is_static([reread]) or ample(link.size) * link.dtype.itemsize > plan.target.l3_bytes
    )
    if hint(reread) > 2 * plan.target.l2_bytes and not (are_many and sides[0].rank > 2):
        return "the right sides would not stay in the cache"
    return 8 * ample(link.size) * link.dtype.itemsize > plan.target.l2_bytes or "the scores are few"
