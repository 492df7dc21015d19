"""Carry a vector from block to block in whole registers.

LLVM splits a wide vector well inside a block. Between blocks it does so only if the lanes are a
power of two, and otherwise moves them one by one: 24 sums in a loop become 24 scalar registers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, SSAValue

Shuffle: TypeAlias = Callable[[SSAValue, SSAValue, Sequence[int]], SSAValue]
_ANY_LANE = -1


def lanes_of(value: SSAValue) -> int:
    type: Any = value.type
    return type.shape.data[0].data


def piece_lanes(type: Any, register_bytes: int) -> Sequence[int]:
    """The widths to cut it into; none if it can go as it is."""
    if type.__class__ is not VectorType or (lanes := type.shape.data[0].data) & (lanes - 1) == 0:
        return ()
    width = register_bytes // type.element_type.size
    whole, rest = divmod(lanes, width)
    return [*[width] * whole, *[rest] * bool(rest)] if whole else ()


def piece_types(type: Any, register_bytes: int) -> list[Attribute]:
    widths = piece_lanes(type, register_bytes)
    return [VectorType(type.element_type, [width]) for width in widths] or [type]


def cut(value: SSAValue, widths: Sequence[int], shuffle: Shuffle) -> list[SSAValue]:
    step = widths[0]
    return [shuffle(value, value, range(n * step, n * step + w)) for n, w in enumerate(widths)]


def join(pieces: Sequence[SSAValue], shuffle: Shuffle) -> SSAValue:
    """Neighbours are paired, so that every step but the last is a plain concatenation."""
    total, parts = sum(map(lanes_of, pieces)), list(pieces)
    width = lanes_of(parts[0])
    if (last := lanes_of(parts[-1])) < width:
        parts[-1] = shuffle(parts[-1], parts[-1], [*range(last), *[_ANY_LANE] * (width - last)])
    while len(parts) > 2:
        pairs = [shuffle(a, b, range(2 * width)) for a, b in zip(parts[::2], parts[1::2])]
        if len(parts) % 2:
            pairs.append(shuffle(parts[-1], parts[-1], [*range(width), *[_ANY_LANE] * width]))
        parts, width = pairs, 2 * width
    return shuffle(parts[0], parts[1], range(total))
