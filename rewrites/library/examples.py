"""Draws for the checker, for rules whose conditions chance would seldom meet."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...dialects.core.sampling import Draw
from ...dialects.shapes import Spec


def neighbouring_slices(draw: Draw) -> dict[str, Any]:
    shape, pick = draw.shape(least=1), draw.random.randint
    axis, step, m, n = pick(0, len(shape) - 1), draw.random.choice([1, 1, 2, -1]), pick(1, 3), 2

    def along(size: int, others: tuple[int, ...]) -> tuple[int, ...]:
        return (*others[:axis], size, *others[axis + 1 :])

    start, zeros = 6 if step < 0 else pick(0, 1), (0,) * len(shape)
    return {
        "x": Spec(along(12, shape), draw.dtype()),
        "first": along(start, zeros),
        "second": along(start + m * step + draw.random.choice([0, 0, 0, 1]), zeros),
        "a": along(m, shape),
        "b": along(n, shape),
        "steps": along(step, (1,) * len(shape)),
        "axis": axis,
    }


def regular_indices(draw: Draw) -> dict[str, Any]:
    pick = draw.random.randint
    steps = np.arange(pick(1, 4)) * draw.random.choice([1, 1, 2, -1])
    indices = np.repeat(pick(0, 3) + steps, pick(1, 3))
    folds = indices.size % 2 == 0 and pick(0, 1)
    return {"indices": indices.reshape(2, -1) if folds else indices}
