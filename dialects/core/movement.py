"""Ops that move elements and compute nothing."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from ..index import Expr, Role, Var
from ..routes import Bound, Indices, Read, Route, reshaped, undecided
from ..shapes import Array, Ints, Scalar, Shape, Spec, inverse_permutation, spec_of
from ..symbols import Sym, depends_on_data, hint, same, smallest
from .exactness import CHOOSES, Exactness
from .op import CoreOp, Kind, core_op, require
from .sampling import Draw


def require_axis(axis: int, x: Spec) -> None:
    require(0 <= axis < x.rank, f"axis {axis} is out of range for {x}")


def _require_shape(shape: Shape) -> None:
    require(all(n >= 0 for n in shape), f"shape {list(shape)} has a negative size")


def _spreads(size: int, to: int) -> bool:
    return same(size, 1) or size in ((to, 1) if hint(size) == hint(to) else (1, to))


class MovementOp(CoreOp):
    """`reads` is the op's index map. `forward` and `backward` carry a route across the op, where
    that keeps it one-to-one.
    """

    KIND: ClassVar[Kind] = Kind.MAP
    COST: ClassVar[int] = 0
    IS_VIEW: ClassVar[bool] = False
    """Whether every element is one known element of the one operand."""

    @property
    def flops(self) -> int:
        return 0

    def reads(self, index: Indices) -> list[Read]:
        """What the element at `index` is made from."""
        raise NotImplementedError

    def forward(self, route: Route) -> Route | None:
        """The route of the result, given that of an operand."""
        return None

    def backward(self, route: Route) -> dict[int, Route]:
        """By position, the routes of the operands that are read in full, given the result's."""
        reads = self.reads(route.index)
        return {at: Route(index, undecided(*route.bounds, *bounds)) for at, index, bounds in reads}


@core_op
class BroadcastOp(MovementOp):
    """Repeat `x` to `shape`. Axis `i` of `x` becomes axis `axes[i]`, and has its size or size 1."""

    name = "core.broadcast"
    IS_VIEW: ClassVar[bool] = True
    axes: Ints

    @staticmethod
    def infer(x: Spec, *, shape: Shape, axes: Ints) -> Spec:
        _require_shape(shape)
        rising = list(axes) == sorted(set(axes) & set(range(len(shape))))
        fits = rising and len(axes) == x.rank
        fits = fits and all(_spreads(n, shape[a]) for n, a in zip(x.shape, axes, strict=True))
        require(fits, f"{x} does not broadcast to {list(shape)} along axes {list(axes)}")
        return Spec(shape, x.dtype)

    @staticmethod
    def evaluate(x: Array, *, shape: Shape, axes: Ints) -> Array:
        new_axes = tuple(axis for axis in range(len(shape)) if axis not in axes)
        return np.broadcast_to(np.expand_dims(x, new_axes), shape)

    def reads(self, index: Indices) -> list[Read]:
        axes = zip(self.axes, self.operand_spec(0).shape, strict=True)
        return [Read(0, tuple(Expr() if n == 1 else index[axis] for axis, n in axes))]

    def forward(self, route: Route) -> Route | None:
        x = self.operand_spec(0)
        if x.size != self.spec.size:
            return None
        return Route(reshaped(route.index, x.shape, self.spec.shape), route.bounds)

    def backward(self, route: Route) -> dict[int, Route]:
        sizes = dict(zip(self.axes, self.operand_spec(0).shape, strict=True))
        repeated = (axis for axis, n in enumerate(self.spec.shape) if sizes.get(axis, 1) != n)
        firsts = (Bound(route.index[axis], 1) for axis in repeated)
        return super().backward(Route(route.index, (*route.bounds, *firsts)))

    @staticmethod
    def sample(draw: Draw) -> None:
        if "shape" not in draw.attrs and 0 not in draw.operands:
            draw.attr("shape", draw.shape())
        if "shape" in draw.attrs:
            shape = draw.attrs["shape"]
            axes = draw.attr("axes", draw.axes(len(shape)))
            draw.tensor(0, shape=tuple(1 if draw.chance(0.2) else shape[axis] for axis in axes))
            return
        x = draw.tensor(0)
        rank = x.rank + draw.choice([0, 1, 1, 2])
        axes = draw.attr("axes", tuple(sorted(draw.random.sample(range(rank), x.rank))))
        kept = {axis: n for axis, n in zip(axes, x.shape, strict=True) if n != 1}
        draw.attr("shape", tuple(kept.get(axis) or draw.size() for axis in range(rank)))


@core_op
class ReshapeOp(MovementOp):
    """The same elements, in row-major order, in another shape."""

    name = "core.reshape"
    IS_VIEW: ClassVar[bool] = True

    @staticmethod
    def infer(x: Spec, *, shape: Shape) -> Spec:
        _require_shape(shape)
        require(math.prod(shape) == x.size, f"{x} cannot be reshaped to {list(shape)}")
        return Spec(shape, x.dtype)

    @staticmethod
    def evaluate(x: Array, *, shape: Shape) -> Array:
        return x.reshape(shape)

    def reads(self, index: Indices) -> list[Read]:
        return [Read(0, reshaped(index, self.spec.shape, self.operand_spec(0).shape))]

    def forward(self, route: Route) -> Route | None:
        index = reshaped(route.index, self.operand_spec(0).shape, self.spec.shape)
        return Route(index, route.bounds)

    @staticmethod
    def sample(draw: Draw) -> None:
        sizes = list(draw.tensor(0, shape=draw.attrs.get("shape")).shape)
        for _ in range(draw.choice([0, 1, 1, 2, 3])):
            at = draw.random.randint(0, len(sizes))
            n = math.prod(run := sizes[at : at + draw.choice([0, 1, 2])])
            factor = draw.choice([k for k in range(1, n + 1) if n % k == 0] or [1])
            pieces = [factor, n // factor] if run and draw.chance(0.5) else [n]
            sizes[at : at + len(run)] = [] if run == [1] else pieces
        draw.attr("shape", tuple(sizes))


@core_op
class TransposeOp(MovementOp):
    """Reorder axes: axis `i` of the result is axis `perm[i]` of `x`."""

    name = "core.transpose"
    IS_VIEW: ClassVar[bool] = True
    perm: Ints

    @staticmethod
    def infer(x: Spec, *, perm: Ints) -> Spec:
        complete = sorted(perm) == list(range(x.rank))
        require(complete, f"perm {list(perm)} must list each axis of {x} once")
        return Spec(tuple(x.shape[axis] for axis in perm), x.dtype)

    @staticmethod
    def evaluate(x: Array, *, perm: Ints) -> Array:
        return np.transpose(x, perm)

    def reads(self, index: Indices) -> list[Read]:
        return [Read(0, tuple(index[axis] for axis in inverse_permutation(self.perm)))]

    def forward(self, route: Route) -> Route | None:
        return Route(tuple(route.index[axis] for axis in self.perm), route.bounds)

    @staticmethod
    def sample(draw: Draw) -> None:
        given = draw.attrs.get("perm")
        rank = draw.tensor(0, least=len(given or ())).rank
        draw.attr("perm", draw.permutation(rank))


@core_op
class SliceOp(MovementOp):
    """Element `i` of the result is element `starts + i * steps` of `x`. Steps may be negative."""

    name = "core.slice"
    IS_VIEW: ClassVar[bool] = True
    starts: Ints
    steps: Ints

    @staticmethod
    def infer(x: Spec, *, starts: Ints, shape: Shape, steps: Ints) -> Spec:
        _require_shape(shape)
        ranks = {len(starts), len(shape), len(steps)}
        require(ranks == {x.rank}, f"a slice of {x} needs {x.rank} starts, sizes and steps")
        for n, start, size, step in zip(x.shape, starts, shape, steps, strict=True):
            # With sizes from data, whoever makes the slice answers for it.
            inside = same(size, 0) or depends_on_data((n, start, size))
            # A whole axis needs no guard that it is not empty.
            inside = inside or (isinstance(n, Sym) and same((start, size, step), (0, n, 1)))
            inside = inside or (0 <= start < n and 0 <= start + (size - 1) * step < n)
            problem = f"{size} elements from {start} in steps of {step} do not fit in {n}"
            require(step != 0 and inside, problem)
        return Spec(shape, x.dtype)

    @staticmethod
    def evaluate(x: Array, *, starts: Ints, shape: Shape, steps: Ints) -> Array:
        onward = x[tuple(slice(a, None, step) for a, step in zip(starts, steps, strict=True))]
        return onward[tuple(slice(size) for size in shape)]

    def _strides(self) -> list[tuple[int, int]]:
        """Each axis's start and step. A step that is never taken can be any number, so it is 1."""
        axes = zip(self.starts, self.steps, self.spec.shape, strict=True)
        return [(start, 1 if same(size, 1) else step) for start, step, size in axes]

    def reads(self, index: Indices) -> list[Read]:
        axes = zip(index, self._strides(), strict=True)
        return [Read(0, tuple(i * step + start for i, (start, step) in axes))]

    def forward(self, route: Route) -> Route | None:
        index, bounds = list[Expr](), list(route.bounds)
        whole, shape = self.operand_spec(0).shape, self.spec.shape
        for axis, (start, step) in enumerate(self._strides()):
            distance = (route.index[axis] - start) * (1 if step > 0 else -1)
            index.append(distance // abs(step))
            if shape[axis] != whole[axis]:
                bounds += [Bound(index[-1], shape[axis]), Bound(distance % abs(step), 1)]
        return Route(tuple(index), undecided(*bounds))

    def backward(self, route: Route) -> dict[int, Route]:
        return super().backward(route) if self.spec.size == self.operand_spec(0).size else {}

    @staticmethod
    def sample(draw: Draw) -> None:
        x = draw.tensor(0)
        steps = draw.attr("steps", draw.ints(x.rank, [1, 1, 2, -1]))
        begins = tuple(draw.random.randrange(n) if n and draw.chance(0.6) else 0 for n in x.shape)
        axes = zip(x.shape, draw.attr("starts", begins), steps, strict=True)
        room = [len(range(n)[start::step]) for n, start, step in axes]
        draw.attr("shape", tuple(draw.choice([n, draw.random.randint(min(n, 1), n)]) for n in room))


@core_op
class PadOp(MovementOp):
    """Put `low[i]` copies of `value` before axis `i`, and `high[i]` after it."""

    name = "core.pad"
    low: Ints
    value: Scalar
    EXACTNESS: ClassVar[Exactness] = Exactness("always")

    @staticmethod
    def infer(x: Spec, *, low: Ints, high: Ints, value: Scalar = 0) -> Spec:
        require(len(low) == len(high) == x.rank, f"padding {x} needs {x.rank} widths a side")
        require(all(n >= 0 for n in low + high), "padding cannot be negative")
        if x.dtype.kind in "iu":
            limits = np.iinfo(x.dtype)
            require(limits.min <= value <= limits.max, f"{value} does not fit in {x.dtype}")
        return Spec(tuple(map(sum, zip(low, x.shape, high, strict=True))), x.dtype)

    @staticmethod
    def evaluate(x: Array, *, low: Ints, high: Ints, value: Scalar = 0) -> Array:
        shape = tuple(map(sum, zip(low, x.shape, high, strict=True)))
        padded = np.full_like(x, value, shape=shape, order="C")
        padded[tuple(slice(a, a + n) for a, n in zip(low, x.shape, strict=True))] = x
        return padded

    def reads(self, index: Indices) -> list[Read]:
        inner = tuple(i - low for i, low in zip(index, self.low, strict=True))
        axes = zip(inner, self.operand_spec(0).shape, self.spec.shape, strict=True)
        return [Read(0, inner, undecided(*(Bound(i, n) for i, n, whole in axes if n != whole)))]

    @staticmethod
    def sample(draw: Draw) -> None:
        x = draw.tensor(0)
        padded = range(x.rank)[1:-1] if draw.chance(0.4) else draw.axes(x.rank)
        for side in ("low", "high"):
            draw.attr(side, tuple(draw.choice([0, 1, 2]) * (a in padded) for a in range(x.rank)))
        draw.attr("value", draw.choice([0, 0, 0, 1, -math.inf if x.dtype.kind == "f" else 0]))


@core_op
class ConcatOp(MovementOp):
    """Join tensors along `axis`."""

    name = "core.concat"
    axis: int
    EXACTNESS: ClassVar[Exactness] = CHOOSES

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

    def reads(self, index: Indices) -> list[Read]:
        axis, start, pieces = self.axis, 0, list[Read]()
        for position, operand in enumerate(self.operands):
            size = spec_of(operand.type).shape[axis]
            inner = (*index[:axis], index[axis] - start, *index[axis + 1 :])
            pieces.append(Read(position, inner, undecided(Bound(inner[axis], size))))
            start += size
        return pieces

    @staticmethod
    def sample(draw: Draw) -> None:
        known = list(draw.operands.values()) or [draw.tensor(0, least=1)]
        first = known[0]
        differing = [
            a for x in known for a, n in enumerate(x.shape) if first.shape[a : a + 1] != (n,)
        ]
        axis = draw.attr("axis", differing[0] if differing else draw.axis(first.rank))
        for index in range(draw.arity or 2):
            shape = (*first.shape[:axis], draw.size(), *first.shape[axis + 1 :])
            draw.tensor(index, shape=shape, dtype=first.dtype)


@core_op
class GatherOp(MovementOp):
    """NumPy's `take` along `axis`. An index out of range is clamped; see `core.check_index`."""

    name = "core.gather"
    COST: ClassVar[int] = 6
    axis: int

    @staticmethod
    def infer(x: Spec, indices: Spec, *, axis: int) -> Spec:
        require_axis(axis, x)
        require(indices.dtype.kind == "i", f"indices must be signed integers, not {indices.dtype}")
        require(x.shape[axis] >= smallest(indices.size, 1), f"axis {axis} of {x} is empty")
        return Spec(x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype)

    @staticmethod
    def evaluate(x: Array, indices: Array, *, axis: int) -> Array:
        return np.take(x, indices, axis, mode="clip")

    def found(self, number: int = -1) -> Var:
        """Stands for the index that is found in the data. `reads` has the one with no number."""
        return Var(Role.GATHERED, number, self.operand_spec(0).shape[self.axis] - 1)

    def reads(self, index: Indices) -> list[Read]:
        axis, after = self.axis, self.axis + self.operand_spec(1).rank
        row = (*index[:axis], Expr.of(self.found()), *index[after:])
        return [Read(0, row), Read(1, index[axis:after])]

    def backward(self, route: Route) -> dict[int, Route]:
        return {}

    @staticmethod
    def sample(draw: Draw) -> None:
        draw.attr("axis", draw.axis(draw.tensor(0, least=1).rank))
        draw.tensor(1, shape=tuple(draw.size() for _ in range(draw.choice([0, 1, 2]))), kinds="i")
