"""`tvm.relay.image`."""

from __future__ import annotations

from collections.abc import Callable

from ....dialects.relay.expressions import Call
from .._tree import mirror
from ._operator import operator, usual


def _resize(rank: int) -> Callable[..., Call]:
    return operator(
        f"image.resize{rank}d",
        "data size",
        roi=(0.0,) * 2 * rank,
        **usual("layout method coordinate_transformation_mode"),
        rounding_method="",
        **usual("cubic_alpha cubic_exclude extrapolation_value out_dtype"),
    )


resize1d, resize2d, resize3d = map(_resize, (1, 2, 3))
affine_grid = operator("image.affine_grid", "data target_shape")
grid_sample = operator(
    "image.grid_sample", "data grid", **usual("method layout padding_mode align_corners")
)

mirror(__name__)
