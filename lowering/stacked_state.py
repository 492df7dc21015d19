"""A state that is cut into layers, each of which is appended to, and then stacked again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import BlockArgument, Operation, SSAValue

from ..dialects import core
from ..dialects.core import ops
from ..dialects.core.builder import Builder, Value
from ..dialects.shapes import Shape, spec_of
from ..dialects.symbols import same
from ..rewrites.legalise.compositions.shaping import window

Axes = dict[int, int]
"""For each axis whose size is not 1, which axis it is of another tensor."""


class _Layer(NamedTuple):
    concat: ops.ConcatOp
    axes: Axes
    """From the stack's axes to the concat's."""

    start: int
    shape: Shape
    """As a part of the stack."""


def join_once(old: BlockArgument, new: SSAValue, major: int) -> None:
    """Make `new` one concat onto `old` along `major`, and the layers its views, if that can be."""
    stack = new.owner
    if not isinstance(stack, ops.ConcatOp) or stack.axis == major or stack.parent is not old.block:
        return
    layers, start = list[_Layer](), 0
    for part in stack.operands:
        if (layer := _layer(part, old, stack.axis, start, major)) is None:
            return
        layers.append(layer)
        start += layer.shape[stack.axis]
    concats = [layer.concat for layer in layers]
    last = max(concats, key=old.block.get_operation_index)
    if not same(start, spec_of(old.type).shape[stack.axis]) or not _delay_users(concats, last):
        return
    b = Builder(old.block, last, folds=False)
    b.location = stack.location

    def added(layer: _Layer) -> Value:
        fresh = core.concat(*map(b.value, layer.concat.operands[1:]), axis=layer.concat.axis)
        shape = (*layer.shape[:major], fresh.shape[layer.concat.axis], *layer.shape[major + 1 :])
        return _arranged(fresh, layer.axes, shape)

    grown = core.concat(b.value(old), core.concat(*map(added, layers), axis=stack.axis), axis=major)
    for concat, axes, start, shape in layers:
        part = window(grown, stack.axis, start, shape[stack.axis])
        back = {own: axis for axis, own in axes.items()}
        concat.result.replace_all_uses_with(_arranged(part, back, concat.spec.shape).ssa)
    new.replace_all_uses_with(grown.ssa)


def _layer(part: SSAValue, old: SSAValue, axis: int, start: int, major: int) -> _Layer | None:
    """If `part` begins with what `old` has at the same place."""
    concat, axes = _under_views(part)
    if not isinstance(concat, ops.ConcatOp) or concat.parent is not old.owner:
        return None
    cut, inner = _under_views(concat.operands[0])
    if not isinstance(cut, ops.SliceOp) or cut.operands[0] is not old or not concat.operands[1:]:
        return None
    shape, held = spec_of(part.type).shape, spec_of(old.type).shape[major]
    is_same_place = (
        same(cut.starts, tuple(start * (each == axis) for each in range(len(shape))))
        and same(cut.spec.shape, (*shape[:major], held, *shape[major + 1 :]))
        and set(cut.steps) == {1}
    )
    is_same_order = all(inner.get(own, each) == each for each, own in axes.items())
    fits = is_same_place and is_same_order and axes.get(major) == concat.axis
    return _Layer(concat, axes, start, shape) if fits else None


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, n in enumerate(shape) if not same(n, 1)]


def _under_views(value: SSAValue) -> tuple[object, Axes]:
    """What makes it, but for transposes and for reshapes that add or drop axes of size 1."""
    axes = {axis: axis for axis in _long_axes(spec_of(value.type).shape)}
    while isinstance(op := value.owner, ops.TransposeOp | ops.ReshapeOp):
        if isinstance(op, ops.TransposeOp):
            step = dict(enumerate(op.perm))
        else:
            shapes = op.spec.shape, op.operand_spec(0).shape
            if not same(*(tuple(n for n in shape if not same(n, 1)) for shape in shapes)):
                break
            step = dict(zip(*map(_long_axes, shapes), strict=True))
        value, axes = op.operands[0], {axis: step[own] for axis, own in axes.items()}
    return value.owner, axes


def _arranged(x: Value, axes: Axes, shape: Shape) -> Value:
    order = [axes[axis] for axis in sorted(axes)]
    order += [axis for axis in range(x.rank) if axis not in order]
    return core.reshape(core.transpose(x, perm=tuple(order)), shape=shape)


def _delay_users(concats: Sequence[Operation], last: Operation) -> bool:
    """Move what needs any of them to after the last, unless one of them needs another."""
    made, users = set[SSAValue](concat.results[0] for concat in concats), list[Operation]()
    assert last.parent is not None
    for op in last.parent.ops:
        if any(x in made for inner in op.walk() for x in inner.operands):
            if op in concats or not isinstance(op, ops.CoreOp):
                return False
            users.append(op)
            made.add(op.result)
        if op is last:
            break
    for op in users:
        op.detach()
    last.parent.insert_ops_after(users, last)
    return True
