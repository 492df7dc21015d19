"""Matrix products and convolutions, each described as a blocked `Product`.

A convolution's rows are its output pixels and its groups are the batch. It is never unfolded: the
taps are more loops of the sum.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...dialects.kernel.index import Expr, Var, strided, unravel
from ...dialects.shapes import Array, Ints, Shape
from ..plan import Plan, Site
from . import blocked
from .operands import Strided, copied, in_place, operand_spec
from .panels import Panels
from .products import Products, products_for
from .tiles import Depth, Sides, Tile, best_tile, tallest_tile

# Rows at unrelated addresses take a general-purpose register each.
_TALLEST_SCATTERED = 7


def _left(plan: Plan, site: Site, products: Products, low: Ints, high: Ints) -> Strided:
    """The first operand, with the padding and the dtype that the tile needs."""
    spec, found = operand_spec(site, 0), in_place(site, 0)
    high = (*high[:-1], -spec.shape[-1] % products.group)
    if found is not None and spec.dtype == products.left and not any(low + high):
        if products.group == 1 or found.strides[-1] == 1:
            return found
    # A tile broadcasts single elements, so a channels-first image need not be transposed.
    planar = products.group == 1 and found is not None and found.strides[-2] == 1
    return copied(plan, site, 0, products.left, low, high, -2 if planar else -1)


def _tiling(
    plan: Plan,
    products: Products,
    shape: Shape,
    strides: Ints,
    columns: int,
    by_lines: bool = False,
) -> tuple[int, Tile]:
    """Rows of this shape as lines, and the tile for one line."""
    rows, row = math.prod(shape), Var(0, math.prod(shape) - 1)
    evenly_spaced = strided(unravel(Expr.of(row), shape), strides).stride(row) is not None
    tallest = tallest_tile(strides[-1] * products.left.itemsize)
    by_line = best_tile(plan.target, products, shape[-1], columns, tallest)
    tallest = tallest if evenly_spaced else min(tallest, _TALLEST_SCATTERED)
    flat = best_tile(plan.target, products, rows, columns, tallest)
    lines = rows // shape[-1]
    if by_lines or (not evenly_spaced and by_line.cycles * lines <= 1.03 * flat.cycles):
        return lines, by_line
    return 1, flat


def _described(kind: str, tile: Tile) -> str:
    return f"{kind} {tile.rows.longest}x{tile.width}"


def lower_matmul(plan: Plan, site: Site) -> None:
    product = matmul_product(plan, site)
    plan.template = _described("matmul", product.panels.tile)
    blocked.lower(plan, product)


def matmul_product(plan: Plan, site: Site) -> blocked.Product:
    a, b = operand_spec(site, 0), operand_spec(site, 1)
    products = products_for(plan, site)
    left = _left(plan, site, products, (0,) * a.rank, (0,) * a.rank)
    batch_shape, (channels, columns) = b.shape[:-2], b.shape[-2:]
    row_shape, row_strides = a.shape[b.rank - 2 : -1], left.strides[b.rank - 2 : -1]
    lines, tile = _tiling(plan, products, row_shape, row_strides, columns)
    panels = Panels(products, tile, math.prod(batch_shape), (), channels)

    def right_index(batch: Expr, _: Sequence[Expr], channel: Expr, column: Expr) -> list[Expr]:
        return [*unravel(batch, batch_shape), channel, column]

    if (position := site.constant(1)) is not None:
        right = panels.of_constant(position, lambda w: w.reshape(-1, 1, channels, columns))
    else:
        right = panels.at_run_time(plan, site, right_index)

    def index(batch: Expr, row: Expr, last: Expr) -> list[Expr]:
        return [*unravel(batch, batch_shape), *unravel(row, row_shape), last]

    depth = Depth.of([(panels.groups, left.strides[-1] * products.group)])
    return blocked.Product(
        Sides(products, depth, left.buffer, right, tile.width),
        panels,
        lines,
        lambda batch, row: left.at(index(batch, row, Expr())),
        a.nbytes // panels.batches,
        site,
        index,
    )


def lower_conv(plan: Plan, site: Site) -> None:
    product = conv_product(plan, site)
    plan.template = _described("conv", product.panels.tile)
    if product.panels.batches > 1 and operand_spec(site, 1).nbytes <= plan.target.l2_bytes * 3 // 4:
        blocked.lower_by_rows(plan, product)
    else:
        blocked.lower(plan, product)


def conv_product(plan: Plan, site: Site, *, by_lines: bool = False) -> blocked.Product:
    x, w, result = operand_spec(site, 0), operand_spec(site, 1), site.anchor.spec
    attrs = site.anchor.attrs
    groups, (*taps, channels, _) = attrs["groups"], w.shape
    columns, products = w.shape[-1] // groups, products_for(plan, site)
    if groups > 1 and channels % products.group:
        products = Products(result.dtype, result.dtype, result.dtype, spare_registers=1)
    left = _left(plan, site, products, (0, *attrs["low"], 0), (0, *attrs["high"], 0))
    image_stride, *space_strides, channel_stride = left.strides
    steps = zip(space_strides, attrs["strides"], strict=True)
    row_shape, row_strides = result.shape[:-1], (image_stride, *(a * b for a, b in steps))
    lines, tile = _tiling(plan, products, row_shape, row_strides, columns, by_lines)
    panels = Panels(products, tile, groups, tuple(taps), channels)

    def as_matrices(weight: Array) -> Array:
        return weight.reshape(-1, channels, groups, columns).transpose(2, 0, 1, 3)

    def right_index(group: Expr, tap: Sequence[Expr], channel: Expr, column: Expr) -> list[Expr]:
        return [*tap, channel, group * columns + column]

    if (position := site.constant(1)) is not None:
        right = panels.of_constant(position, as_matrices)
    else:
        right = panels.at_run_time(plan, site, right_index)

    def left_at(group: Expr, row: Expr) -> Expr:
        pixel = strided(unravel(row, row_shape), row_strides)
        return pixel + group * (channels * channel_stride) + left.offset

    def result_at(group: Expr, row: Expr, column: Expr) -> list[Expr]:
        return [*unravel(row, row_shape), group * columns + column]

    spread = zip(taps, space_strides, attrs["dilations"], strict=True)
    tap_loops = [(count, stride * dilation) for count, stride, dilation in spread]
    depth = Depth.of([*tap_loops, (panels.groups, channel_stride * products.group)])
    sides = Sides(products, depth, left.buffer, right, tile.width)
    left_bytes = x.nbytes // groups
    return blocked.Product(sides, panels, lines, left_at, left_bytes, site, result_at)
