"""Ops that move elements and compute nothing."""

from __future__ import annotations

import math

import numpy as np

from ..shapes import Array, Ints, Scalar, Shape, Spec
from .op import CoreOp, core_op, require


def require_axis(axis: int, x: Spec) -> None:
    require(0 <= axis < x.rank, f"axis {axis} is out of range for {x}")


def _require_shape(shape: Shape) -> None:
    require(all(n >= 0 for n in shape), f"shape {list(shape)} has a negative size")


@core_op
class BroadcastOp(CoreOp):
    """Repeat `x` to `shape`. Axis `i` of `x` becomes axis `axes[i]`, and has its size or size 1."""

    name = "core.broadcast"

    @staticmethod
    def infer(x: Spec, *, shape: Shape, axes: Ints) -> Spec:
        _require_shape(shape)
        rising = list(axes) == sorted(set(axes) & set(range(len(shape))))
        fits = rising and len(axes) == x.rank
        fits = fits and all(n in (1, shape[a]) for n, a in zip(x.shape, axes, strict=True))
        require(fits, f"{x} does not broadcast to {list(shape)} along axes {list(axes)}")
        return Spec(shape, x.dtype)

    @staticmethod
    def evaluate(x: Array, *, shape: Shape, axes: Ints) -> Array:
        new_axes = tuple(axis for axis in range(len(shape)) if axis not in axes)
        return np.broadcast_to(np.expand_dims(x, new_axes), shape)


@core_op
class ReshapeOp(CoreOp):
    """The same elements, in row-major order, in another shape."""

    name = "core.reshape"

    @staticmethod
    def infer(x: Spec, *, shape: Shape) -> Spec:
        _require_shape(shape)
        require(math.prod(shape) == x.size, f"{x} cannot be reshaped to {list(shape)}")
        return Spec(shape, x.dtype)

    @staticmethod
    def evaluate(x: Array, *, shape: Shape) -> Array:
        return x.reshape(shape)


@core_op
class TransposeOp(CoreOp):
    """Reorder axes: axis `i` of the result is axis `perm[i]` of `x`."""

    name = "core.transpose"

    @staticmethod
    def infer(x: Spec, *, perm: Ints) -> Spec:
        complete = sorted(perm) == list(range(x.rank))
        require(complete, f"perm {list(perm)} must list each axis of {x} once")
        return Spec(tuple(x.shape[axis] for axis in perm), x.dtype)

    @staticmethod
    def evaluate(x: Array, *, perm: Ints) -> Array:
        return np.transpose(x, perm)


@core_op
class SliceOp(CoreOp):
    """Element `i` of the result is element `starts + i * steps` of `x`. Steps may be negative."""

    name = "core.slice"

    @staticmethod
    def infer(x: Spec, *, starts: Ints, shape: Shape, steps: Ints) -> Spec:
        _require_shape(shape)
        ranks = {len(starts), len(shape), len(steps)}
        require(ranks == {x.rank}, f"a slice of {x} needs {x.rank} starts, sizes and steps")
        for n, start, size, step in zip(x.shape, starts, shape, steps, strict=True):
            inside = size == 0 or (0 <= start < n and 0 <= start + (size - 1) * step < n)
            problem = f"{size} elements from {start} in steps of {step} do not fit in {n}"
            require(step != 0 and inside, problem)
        return Spec(shape, x.dtype)

    @staticmethod
    def evaluate(x: Array, *, starts: Ints, shape: Shape, steps: Ints) -> Array:
        onward = x[tuple(slice(a, None, step) for a, step in zip(starts, steps, strict=True))]
        return onward[tuple(slice(size) for size in shape)]


@core_op
class PadOp(CoreOp):
    """Put `low[i]` copies of `value` before axis `i`, and `high[i]` after it."""

    name = "core.pad"

    @staticmethod
    def infer(x: Spec, *, low: Ints, high: Ints, value: Scalar = 0) -> Spec:
        require(len(low) == len(high) == x.rank, f"padding {x} needs {x.rank} widths a side")
        require(min(low + high, default=0) >= 0, "padding cannot be negative")
        if x.dtype.kind in "iu":
            limits = np.iinfo(x.dtype)
            require(limits.min <= value <= limits.max, f"{value} does not fit in {x.dtype}")
        return Spec(tuple(map(sum, zip(low, x.shape, high, strict=True))), x.dtype)

    @staticmethod
    def evaluate(x: Array, *, low: Ints, high: Ints, value: Scalar = 0) -> Array:
        padded = np.full(tuple(map(sum, zip(low, x.shape, high, strict=True))), value, x.dtype)
        padded[tuple(slice(a, a + n) for a, n in zip(low, x.shape, strict=True))] = x
        return padded


@core_op
class ConcatOp(CoreOp):
    """Join tensors along `axis`."""

    name = "core.concat"

    @staticmethod
    def infer(*xs: Spec, axis: int) -> Spec:
        require(bool(xs), "there is nothing to concatenate")
        require_axis(axis, xs[0])
        before, after = xs[0].shape[:axis], xs[0].shape[axis + 1 :]
        for x in xs:
            alike = (x.shape[:axis], x.shape[axis + 1 :]) == (before, after)
            fits = alike and (x.rank, x.dtype) == (xs[0].rank, xs[0].dtype)
            require(fits, f"{xs[0]} and {x} cannot be joined along axis {axis}")
        return Spec((*before, sum(x.shape[axis] for x in xs), *after), xs[0].dtype)

    @staticmethod
    def evaluate(*xs: Array, axis: int) -> Array:
        return np.concatenate(xs, axis)


@core_op
class GatherOp(CoreOp):
    """NumPy's `take` along `axis`. An index out of range is clamped; see `core.check_index`."""

    name = "core.gather"

    @staticmethod
    def infer(x: Spec, indices: Spec, *, axis: int) -> Spec:
        require_axis(axis, x)
        require(indices.dtype.kind == "i", f"indices must be signed integers, not {indices.dtype}")
        require(x.shape[axis] > 0 or indices.size == 0, f"axis {axis} of {x} is empty")
        return Spec(x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype)

    @staticmethod
    def evaluate(x: Array, indices: Array, *, axis: int) -> Array:
        return np.take(x, indices, axis, mode="clip")
