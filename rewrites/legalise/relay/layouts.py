"""Layout strings. A capital is an axis, and `8c` is the inner part of axis `C`, of size 8."""

from __future__ import annotations

import re
from functools import lru_cache

from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.shapes import Ints, Shape
from .. import compositions as c

_AXIS = re.compile(r"([A-Z])|([1-9]\d{0,8})([a-z])", re.ASCII)


def space(rank: int) -> str:
    return "DHW"[-rank:]


@lru_cache(maxsize=256)
def parse(layout: str) -> tuple[str, dict[str, int]]:
    """One letter for each axis, and the size of each inner part."""
    axes = _AXIS.findall(layout)
    letters = "".join(whole or inner for whole, _, inner in axes)
    sound = "".join(map("".join, axes)) == layout and len(set(letters)) == len(letters)
    require(sound and set(letters.upper()) <= set(letters), f"{layout!r} is not a layout")
    return letters, {inner: int(size) for _, size, inner in axes if inner}


def sizes_in(layout: str, shape: Shape) -> dict[str, int]:
    """The whole size of each axis, its inner part included."""
    letters, factors = parse(layout)
    sizes = dict(zip(letters, shape, strict=False))
    fits = len(letters) == len(shape) and all(sizes[key] == n for key, n in factors.items())
    require(fits, f"a tensor of shape {list(shape)} is not in layout {layout}")
    return {key: n * factors.get(key.lower(), 1) for key, n in sizes.items() if key.isupper()}


def shape_in(layout: str, sizes: dict[str, int]) -> Shape:
    letters, factors = parse(layout)
    wanted = "".join(sizes)
    require(set(letters.upper()) == set(wanted), f"layout {layout} must have the axes {wanted}")
    return tuple(
        factors.get(key) or -(-sizes[key] // factors.get(key.lower(), 1)) for key in letters
    )


def axes_of(x: Value, layout: str, wanted: str) -> Ints:
    sizes_in(layout, x.shape)
    letters, _ = parse(layout)
    whole = all(key in letters and key.lower() not in letters for key in wanted)
    require(whole, f"layout {layout} must have the axes {wanted}, unsplit")
    return tuple(map(letters.index, wanted))


def convert(x: Value, source: str, target: str) -> Value:
    """An axis that does not fill its last block is padded with zeros."""
    sizes = sizes_in(source, x.shape)
    old, (new, factors) = parse(source)[0], parse(target)
    new_sizes = dict(zip(new, shape_in(target, sizes), strict=True))
    if old.isupper() and new.isupper():
        return c.transpose(x, map(old.index, new))
    x = c.transpose(x, (old.index(key) for key in _paired("".join(sizes), old)))
    missing = [-n % factors.get(key.lower(), 1) for key, n in sizes.items()]
    x = c.pad(c.reshape(x, sizes.values()), [0] * len(sizes), missing)
    order = _paired("".join(sizes), new)
    return c.transpose(c.reshape(x, (new_sizes[key] for key in order)), map(order.index, new))


def _paired(axes: str, letters: str) -> str:
    return "".join(key + key.lower() * (key.lower() in letters) for key in axes)


def per_axis(what: str, sizes: Ints, rank: int) -> Ints:
    require(len(sizes) in (1, rank), f"{what} {list(sizes)} must have {rank} elements")
    return sizes * (rank // len(sizes))


def sides(padding: Ints, rank: int) -> tuple[Ints, Ints]:
    """One width for all sides, one for each axis, or all the low ones and then the high ones."""
    if len(padding) == 2 * rank:
        return padding[:rank], padding[rank:]
    counts = " or ".join(map(str, sorted({1, rank, 2 * rank})))
    require(len(padding) in (1, rank), f"padding {list(padding)} must have {counts} elements")
    widths = per_axis("padding", padding, rank)
    return widths, widths
