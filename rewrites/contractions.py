"""Bring contractions to the forms that the templates take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..context import CompileContext, Options
from ..dialects import core
from ..dialects.core import ops
from ..dialects.core.builder import Builder, Value
from ..dialects.core.folding import compact
from ..dialects.core.reductions import identity
from ..dialects.program import remove_dead_ops
from ..dialects.shapes import Ints, Shape
from ..dialects.symbols import hint, largest
from .byte_products import on_bytes
from .exactness import note_exact_ops
from .narrow_weights import in_plain_ops, narrow_look_up
from .sliced_rows import compute_only_sliced_rows

_FEWEST_PRODUCTS = 1 << 18
_ORDINARY_WEIGHT = 2.0**-20
"""Beside a weight this large, a denormal one is negligible."""


def _resized(x: Value, axis: int, low: int, high: int) -> Value:
    """Zeros added at the ends of one axis, or elements cut where a width is negative."""

    def along(n: int) -> Ints:
        return tuple(n * (each == axis) for each in range(x.rank))

    x = core.pad(x, low=along(max(low, 0)), high=along(max(high, 0)))
    shape = tuple(
        n + cut for n, cut in zip(x.shape, along(min(low, 0) + min(high, 0)), strict=True)
    )
    return core.slice(x, starts=along(max(-low, 0)), shape=shape, steps=(1,) * x.rank)


def _spaced(x: Value, axis: int, step: int) -> Value:
    """`step - 1` zeros between the elements along one axis."""
    before, n, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if step == 1:
        return x
    x = _resized(core.reshape(x, shape=(*before, n, 1, *after)), axis + 1, 0, step - 1)
    return _resized(core.reshape(x, shape=(*before, n * step, *after)), axis, 0, 1 - step)


def _flipped(x: Value, axes: Sequence[int]) -> Value:
    starts = tuple(n - 1 if axis in axes else 0 for axis, n in enumerate(x.shape))
    steps = tuple(-1 if axis in axes else 1 for axis in range(x.rank))
    return core.slice(x, starts=starts, shape=x.shape, steps=steps)


def _by_stuffing(x: Value, w: Value, attrs: dict[str, Any]) -> Value:
    """A plain convolution of the input with zeros between its pixels."""
    rank = x.rank - 2
    for axis in range(rank):
        reach = (w.shape[axis] - 1) * attrs["dilations"][axis]
        x = _spaced(x, axis + 1, attrs["strides"][axis])
        x = _resized(x, axis + 1, reach - attrs["low"][axis], reach - attrs["high"][axis])
    plain = {**attrs, "strides": (1,) * rank, "low": (0,) * rank, "high": (0,) * rank}
    return core.conv(x, _flipped(w, range(rank)), **plain)


def _by_phases(x: Value, w: Value, attrs: dict[str, Any], shape: Shape) -> Value:
    """One convolution gives each place within a stride as more channels, which are then spread."""
    rank, strides, groups = x.rank - 2, attrs["strides"], attrs["groups"]
    channels, columns = w.shape[-2], w.shape[-1] // groups
    for axis, (stride, dilation) in enumerate(zip(strides, attrs["dilations"], strict=True)):
        w = _spaced(w, axis, dilation)
        w = _resized(w, axis, 0, -w.shape[axis] % stride)
    taps = tuple(n // stride for n, stride in zip(w.shape, strides, strict=False))
    paired = [n for pair in zip(taps, strides, strict=True) for n in pair]
    tap_axes, phase_axes = range(0, 2 * rank, 2), range(1, 2 * rank, 2)
    w = _flipped(core.reshape(w, shape=(*paired, channels, groups, columns)), tap_axes)
    w = core.transpose(w, perm=(*tap_axes, 2 * rank, 2 * rank + 1, *phase_axes, 2 * rank + 2))
    w = core.reshape(w, shape=(*taps, channels, groups * math.prod(strides) * columns))

    low, high, skipped = list[int](), list[int](), list[int]()
    for axis, (stride, cut) in enumerate(zip(strides, attrs["low"], strict=True)):
        first = min(cut // stride, taps[axis] - 1)
        low.append(taps[axis] - 1 - first)
        high.append(largest(-(-(cut + shape[axis + 1]) // stride) - x.shape[axis + 1], 0))
        skipped.append(cut - first * stride)
    ones = (1,) * rank
    y = core.conv(
        x, w, strides=ones, dilations=ones, low=tuple(low), high=tuple(high), groups=groups
    )

    space = y.shape[1:-1]
    y = core.reshape(y, shape=(shape[0], *space, groups, *strides, columns))
    woven = [axis for i in range(rank) for axis in (1 + i, rank + 2 + i)]
    y = core.transpose(y, perm=(0, *woven, rank + 1, 2 * rank + 2))
    spread = (n * stride for n, stride in zip(space, strides, strict=True))
    y = core.reshape(y, shape=(shape[0], *spread, shape[-1]))
    return core.slice(y, starts=(0, *skipped, 0), shape=shape, steps=(1,) * y.rank)


def _suits_phases(op: ops.CoreOp, x: Value, w: Value, options: Options) -> bool:
    """Phases may pad the weight with zeros, which turn an infinite input into NaN."""
    axes = zip(w.shape, op.attrs["strides"], op.attrs["dilations"], strict=False)
    if x.dtype.kind != "f" or all(taps % stride == 0 and step == 1 for taps, stride, step in axes):
        return True
    products = hint(x.size // x.shape[-1] * w.size)
    return products >= _FEWEST_PRODUCTS and not options.strict_floats


def _without_denormals(w: Value) -> Value:
    """Dead channels leave them in trained weights, and Intel's cores multiply them very slowly."""
    if (weight := w.known) is None or weight.dtype != np.float32:
        return w
    sizes = np.abs(stored := compact(weight))
    denormal = (sizes < np.finfo(np.float32).tiny) & (sizes > 0)
    if not denormal.any() or sizes.max() < _ORDINARY_WEIGHT:
        return w
    return w.builder.constant(np.broadcast_to(np.where(denormal, 0, stored), w.shape))


def _fitted(op: ops.CoreOp, xs: list[Value], options: Options) -> Value | None:
    result = op.spec
    if isinstance(op, ops.TransposeOp):
        moved = [axis for axis in op.attrs["perm"] if xs[0].shape[axis] != 1]
        return core.reshape(xs[0], shape=result.shape) if moved == sorted(moved) else None
    if any(x.size == 0 for x in xs):
        start = identity(op.attrs.get("kind", "add"), result.dtype)
        return xs[0].builder.full(result.shape, start, result.dtype)
    if isinstance(op, ops.NarrowMatmulOp):
        are_weights = all(isinstance(x.owner, ops.ConstantOp) for x in op.operands[1:])
        stays = are_weights and "narrow-weights" not in options.disabled
        return None if stays else in_plain_ops(op, xs)
    if len(xs) == 2 and not options.strict_floats and "flush-weights" not in options.disabled:
        if (flushed := _without_denormals(xs[1])) is not xs[1]:
            op.operands[1], xs[1] = flushed.ssa, flushed
    if isinstance(op, ops.ConvTransposeOp):
        if "transposed-phases" in options.disabled or not _suits_phases(op, xs[0], xs[1], options):
            return _by_stuffing(xs[0], xs[1], op.attrs)
        return _by_phases(xs[0], xs[1], op.attrs, result.shape)
    if isinstance(op, ops.MatmulOp | ops.ConvOp) and "byte-products" not in options.disabled:
        return on_bytes(op, xs[0], xs[1])
    return None


_FITTED = (
    ops.MatmulOp,
    ops.ConvOp,
    ops.ConvTransposeOp,
    ops.PoolOp,
    ops.TransposeOp,
    ops.NarrowMatmulOp,
    ops.GatherOp,
)


@dataclass(frozen=True)
class ShapeContractionsPass(ModulePass):
    """Afterwards there is no transposed convolution, and no contraction with an empty operand.

    A product makes no rows that only a slice would drop. A transpose that moves only axes of size 1
    has become a reshape. An op that must be computed as written has the note `af.exact`.
    """

    name = "shape-contractions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        options, tables = CompileContext.of(ctx).options, dict[Operation, Value]()
        if "sliced-rows" not in options.disabled:
            for block in [b for each in op.walk() for r in each.regions for b in r.blocks]:
                compute_only_sliced_rows(block)
            remove_dead_ops(op)
        for inner in list(op.walk()):
            if isinstance(inner, _FITTED) and inner.parent is not None:
                builder = Builder(inner.parent, inner)
                builder.location = inner.location
                xs = [builder.value(x) for x in inner.operands]
                if not isinstance(inner, ops.GatherOp):
                    fitted = _fitted(inner, xs, options)
                elif "narrow-weights" not in options.disabled:
                    fitted = narrow_look_up(inner, xs[1], tables)
                else:
                    continue
                if fitted is not None:
                    inner.result.replace_all_uses_with(fitted.ssa)
        remove_dead_ops(op)
        note_exact_ops(op)
