"""Lists of tensors. One is a Python list until data decides its length or a place in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Builder, Value
from ....dialects.core.op import require
from ....dialects.shapes import DType
from ....dialects.symbols import depends_on_data, largest, same
from .computed_sizes import Integer, as_tensor, data_of, integers, size_from
from .indexing import pad, take
from .shaping import arange, concat, moveaxis, normalise_axis, reshape, stack, unsqueeze, window


class ListForm(NamedTuple):
    """What is known of all the items. A size is None where they may differ."""

    dtype: DType
    shape: tuple[int | None, ...]
    in_order: bool = True
    """Whether the items lie one after another, with nothing between them."""

    def meet(self, other: ListForm) -> ListForm:
        is_alike = (self.dtype, len(self.shape)) == (other.dtype, len(other.shape))
        require(is_alike, "the tensors of a list whose length varies need one rank and one dtype")
        sizes = tuple(n if same(n, m) else None for n, m in zip(self.shape, other.shape))
        return ListForm(self.dtype, sizes, self.in_order and other.in_order)


@dataclass(frozen=True, eq=False)
class PackedList:
    """`elements` holds all the items, and only grows. A row of `table` is one's start and shape."""

    form: ListForm
    elements: Value
    table: Value

    @staticmethod
    def of(b: Builder, items: TensorList, form: ListForm) -> PackedList:
        if isinstance(items, PackedList):
            return replace(items, form=form)
        table = b.full((0, 1 + len(form.shape)), 0, np.int64)
        packed = PackedList(form, b.full((0,), 0, form.dtype), table)
        for item in items:
            packed = packed.with_item(item)
        return packed

    def with_item(self, item: Value, at: Value | None = None) -> PackedList:
        """At the end, or in place of another. `at` may also be the end."""
        b, form, count = item.builder, self.form.meet(_form_of(item)), self.table.shape[0]
        row = unsqueeze(b.constant((self.elements.size, *item.shape), np.int64), 0)
        elements = concat([self.elements, reshape(item, (item.size,))])
        if at is None:
            return PackedList(form, elements, concat([self.table, row]))
        at = core.check_index(at, size=count + 1)
        longer = core.scatter(pad(self.table, (0, 0), (1, 0)), reshape(at, (1,)), row, kind="set")
        length = size_from(core.max(at + 1, count), "the length of the list")
        return PackedList(form._replace(in_order=False), elements, window(longer, 0, 0, length))

    def shape_from(self, row: Value) -> list[int]:
        sizes = enumerate(self.form.shape, 1)
        return [
            size_from(_entry(row, i), "a size of an item") if n is None else n for i, n in sizes
        ]


TensorList: TypeAlias = list[Value] | PackedList


def _form_of(item: Value) -> ListForm:
    return ListForm(item.dtype, item.shape)


def form_of(items: TensorList) -> ListForm | None:
    """None for an empty one."""
    if isinstance(items, PackedList):
        return items.form
    form = None
    for each in map(_form_of, items):
        form = each if form is None else form.meet(each)
    return form


def _entry(table: Value, column: int) -> Value:
    return take(table, table.builder.constant(column, np.int64), -1)


def _packed(b: Builder, items: TensorList, *more: Value) -> PackedList:
    form = form_of(items) or form_of(list(more))
    require(form is not None, "the list is empty")
    return PackedList.of(b, items, form)  # type: ignore


def list_length(items: TensorList) -> int:
    """A size, which may be from data."""
    return items.table.shape[0] if isinstance(items, PackedList) else len(items)


def _place(position: Integer) -> Integer:
    [place] = integers([position], "the position")
    return place


def _is_number(place: Integer) -> bool:
    return not isinstance(place, Value) and not depends_on_data(place)


def list_item(b: Builder, items: TensorList, position: Integer) -> Value:
    """A negative position counts from the end."""
    place = _place(position)
    if isinstance(items, list) and _is_number(place):
        inside = -len(items) <= place < len(items)
        require(inside, f"position {place} is out of range for a list of {len(items)}")  # type: ignore
        return items[place]  # type: ignore
    if isinstance(items, list) and len({item.spec for item in items}) == 1:
        return take(stack(items), as_tensor(b, place), 0)
    packed = _packed(b, items)
    shape = packed.shape_from(row := take(packed.table, as_tensor(b, place), 0))
    start = data_of(b).size(_entry(row, 0), "the place of an item", hint=0)
    return reshape(window(packed.elements, 0, start, math.prod(shape)), shape)


def list_appended(items: TensorList, item: Value) -> TensorList:
    """With `item` at the end."""
    return [*items, item] if isinstance(items, list) else items.with_item(item)


def list_written(b: Builder, items: TensorList, position: Integer, item: Value) -> TensorList:
    """With `item` in place of another, or at the end."""
    place = _place(position)
    if not isinstance(place, Value) and same(place, list_length(items)):
        return list_appended(items, item)
    if isinstance(items, list) and _is_number(place):
        require(0 <= place <= len(items), f"position {place} is past a list of {len(items)}")  # type: ignore
        return [*items[:place], item, *items[place + 1 :]]  # type: ignore
    return _packed(b, items, item).with_item(item, as_tensor(b, place))


def list_rearranged(
    b: Builder, items: TensorList, position: Integer, item: Value | None = None
) -> TensorList:
    """With `item` put in ahead of `position`, or else without the item that is there."""
    place, count, grows = _place(position), list_length(items), item is not None
    if isinstance(items, list) and _is_number(place):
        inside = -count <= place < count + grows
        require(inside, f"position {place} is out of range for a list of {count}")  # type: ignore
        at: int = place + count * (place < 0)  # type: ignore
        return [*items[:at], *([item] if item is not None else []), *items[at + (not grows) :]]
    packed = _packed(b, items) if item is None else _packed(b, items, item).with_item(item)
    where = as_tensor(b, place)
    where = core.check_index(core.select(where < 0, where + count, where), size=count + grows)
    ranks = arange(b, count + 1 if grows else largest(count - 1, 0))
    later = (
        core.select(core.eq(ranks, where), as_tensor(b, count), ranks - 1) if grows else ranks + 1
    )
    table = core.gather(packed.table, core.select(ranks < where, ranks, later), axis=0)
    return PackedList(packed.form._replace(in_order=False), packed.elements, table)


def list_sizes(b: Builder, items: TensorList, axis: int) -> Value:
    """Each item's, along an axis."""
    if isinstance(items, PackedList):
        return _entry(items.table, 1 + normalise_axis(axis, len(items.form.shape)))
    return b.constant([item.shape[axis] for item in items], np.int64)


def list_joined(items: TensorList, axis: int, *, stacks: bool = False) -> Value:
    """Concatenated, or stacked along a new axis."""
    if isinstance(items, list):
        return (stack if stacks else concat)(items, axis)
    form, count = items.form, list_length(items)
    axis = normalise_axis(axis, len(form.shape) + stacks)
    differing = [i for i, n in enumerate(form.shape) if n is None and (stacks or i != axis)]
    shape = _agreed(items, differing)
    if stacks or form.shape[axis] is not None:
        whole = _in_order(items, math.prod(shape))  # type: ignore
        moved = moveaxis(whole.builder.recast(whole, (count, *shape)), 0, axis)  # type: ignore
        merged = (*shape[:axis], count * shape[axis], *shape[axis + 1 :]) if not stacks else None  # type: ignore
        return moved if merged is None else reshape(moved, merged)  # type: ignore
    return _ragged(items, axis, shape)  # type: ignore


def _agreed(items: PackedList, axes: Sequence[int]) -> list[int | None]:
    """The items' shape, where the run checks that they agree along `axes`."""
    shape = list(items.form.shape)
    for axis in axes:
        sizes = _entry(items.table, 1 + axis)
        most = core.max(core.reduce(sizes, kind="max", axes=(0,)), 0)
        least = core.min(core.reduce(sizes, kind="min", axes=(0,)), most)
        shape[axis] = size_from(most, "the largest size of the items")
        alike = size_from(least, "the smallest size of the items") == shape[axis]
        require(alike, "the items of the list do not fit together")
    return shape


def _in_order(items: PackedList, size: int) -> Value:
    if items.form.in_order:
        return items.elements
    places = unsqueeze(_entry(items.table, 0), 1) + arange(items.table.builder, size)
    return core.gather(items.elements, places, axis=0)


def _ragged(items: PackedList, axis: int, shape: Sequence[int]) -> Value:
    b, lengths = items.table.builder, _entry(items.table, 1 + axis)
    total = size_from(core.reduce(lengths, kind="add", axes=(0,)), "the length of the joined items")
    whole = (*shape[:axis], total, *shape[axis + 1 :])
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    if items.form.in_order and same(outer, 1):
        return b.recast(items.elements, whole)
    ends = core.scan(lengths, kind="add", axis=0)
    passed = core.scatter(b.full((total + 1,), 0, np.int64), ends, ends * 0 + 1, kind="add")
    owners = window(core.scan(passed, kind="add", axis=0), 0, 0, total)
    start, length, end = (
        core.gather(x, owners, axis=0) for x in (_entry(items.table, 0), lengths, ends)
    )
    rows = unsqueeze(arange(b, outer), 1) * length + (arange(b, total) - end + length)
    places = unsqueeze(rows * inner + start, 2) + arange(b, inner)
    return reshape(core.gather(items.elements, places, axis=0), whole)
