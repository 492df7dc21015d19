"""Convolutions and matrix products, and their QNN forms, which first take off the zero points."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.shapes import DType, Ints
from .. import compositions as c
from . import layouts
from .table import dtype_or, legalises, same_dtype

_INT16 = np.dtype(np.int16)


def _factors(a: Value, b: Value, out_dtype: str) -> tuple[Value, Value, DType]:
    """Relay converts both factors to the result's dtype; narrow integers need not go that far."""
    result = dtype_or(out_dtype, a.dtype)
    if not out_dtype and "f" in (a.dtype.kind, b.dtype.kind):
        same_dtype(a, b)
    narrow = all(np.can_cast(x.dtype, _INT16) and x.dtype != bool for x in (a, b))
    if narrow and result.kind in "iu" and result.itemsize <= 4:
        common = a.dtype if a.dtype == b.dtype else _INT16
    else:
        common = result
    return c.cast(a, common), c.cast(b, common), result


def _centred(x: Value, zero_point: Value | None, axis: int) -> Value:
    if zero_point is None:
        return x
    require(x.dtype.kind in "iu", f"quantised data must be integers, not {x.dtype}")
    require(
        zero_point.dtype.kind in "iu", f"a zero point must be an integer, not {zero_point.spec}"
    )
    known = zero_point.known
    if known is not None and not known.any():
        return c.cast(x, _INT16) if x.dtype.itemsize == 1 else x
    is_near = known is None or np.abs(known.astype(np.int64)).max() < 2**14
    wide = _INT16 if x.dtype.itemsize == 1 and is_near else np.promote_types(x.dtype, np.int32)
    return c.cast(x, wide) - c.along(c.cast(zero_point, wide), x, axis)


def _zero_points(
    quantisation: tuple[Value, ...], attrs: dict[str, Any]
) -> tuple[Value | None, ...]:
    """QNN's four more operands are two zero points, and two scales that only later ops use."""
    if quantisation and not attrs["out_dtype"]:
        attrs["out_dtype"] = "int32"
    return quantisation[:2] or (None, None)


def _check_weight(
    w: Value, found: tuple[int, Ints], channels: int | None, window: Ints | None
) -> None:
    require(channels in (None, found[0]), f"channels is {channels}, but {w.spec} gives {found[0]}")
    require(window in (None, found[1]), f"kernel_size {list(window or ())} does not suit {w.spec}")


def _convolution(rank: int, transposed: bool, *names: str) -> None:
    space = layouts.space(rank)

    @legalises(*names)
    def _(x: Value, weight: Value, *quantisation: Value, **attrs: Any) -> Value:
        x_zero, w_zero = _zero_points(quantisation, attrs)
        groups = attrs["groups"]
        x = _centred(layouts.convert(x, attrs["data_layout"], f"N{space}C"), x_zero, -1)
        w = layouts.convert(weight, attrs["kernel_layout"], ("IO" if transposed else "OI") + space)
        if not transposed and groups > 1 and groups == x.shape[-1] == w.shape[0]:
            # A depthwise weight may be [channels, multiplier, ...].
            if w_zero is not None and w_zero.size == groups:
                w_zero = c.repeat(c.reshape(w_zero, (groups,)), w.shape[1], 0)
            w = c.reshape(w, (groups * w.shape[1], 1, *w.shape[2:]))
        channels = w.shape[1] * groups if transposed else w.shape[0]
        _check_weight(weight, (channels, w.shape[2:]), attrs["channels"], attrs["kernel_size"])
        x, w, dtype = _factors(x, _centred(w, w_zero, int(transposed)), attrs["out_dtype"])
        low, high = layouts.sides(attrs["padding"], rank)
        if transposed:
            extra = layouts.per_axis("output_padding", attrs["output_padding"], rank)
            high = tuple(n - more for n, more in zip(high, extra, strict=True))
        y = (c.conv_transpose if transposed else c.conv)(
            x,
            w,
            strides=layouts.per_axis("strides", attrs["strides"], rank),
            dilations=layouts.per_axis("dilation", attrs["dilation"], rank),
            low=low,
            high=high,
            groups=groups,
            channels_last=True,
        )
        result_layout = attrs["out_layout"] or attrs["data_layout"]
        return layouts.convert(c.cast(y, dtype), f"N{space}C", result_layout)


for _rank in (1, 2, 3):
    _convolution(_rank, False, f"nn.conv{_rank}d")
    _convolution(_rank, True, f"nn.conv{_rank}d_transpose")
_convolution(2, False, "qnn.conv2d", "nn.contrib_conv2d_NCHWc", "nn.contrib_depthwise_conv2d_NCHWc")
_convolution(2, True, "qnn.conv2d_transpose")


def _product(
    a: Value,
    b: Value,
    *,
    out_dtype: str,
    transpose_a: bool = False,
    transpose_b: bool = False,
    units: int | None = None,
) -> Value:
    a, b, dtype = _factors(a, b, out_dtype)
    a, b = (
        c.moveaxis(x, -1, -2) if swap else x for x, swap in ((a, transpose_a), (b, transpose_b))
    )
    product = c.matmul(a, b)
    require(
        units is None or (units,) == product.shape[-1:], f"units is {units}, not as in {b.spec}"
    )
    return c.cast(product, dtype)


legalises("nn.matmul")(_product)


@legalises("nn.dense", "qnn.dense")
def dense(x: Value, w: Value, *quantisation: Value, **attrs: Any) -> Value:
    x_zero, w_zero = _zero_points(quantisation, attrs)
    fits = w.rank == 2 and x.shape[-1:] == w.shape[1:]
    require(fits, f"the weight {w.spec} must be [units, inputs] for the data {x.spec}")
    return _product(_centred(x, x_zero, -1), _centred(w, w_zero, 0), transpose_b=True, **attrs)


@legalises("nn.contrib_dense_pack")
def packed_dense(
    x: Value, w: Value, *, weight_layout: str, units: int | None, out_dtype: str
) -> Value:
    return dense(x, layouts.convert(w, weight_layout, "NC"), out_dtype=out_dtype)


@legalises("nn.batch_matmul", "qnn.batch_matmul")
def batch_matmul(a: Value, b: Value, *quantisation: Value, **attrs: Any) -> Value:
    a_zero, b_zero = _zero_points(quantisation, attrs)
    require(a.rank == b.rank == 3, f"{a.spec} and {b.spec} must have rank 3")
    if quantisation:
        attrs |= {"transpose_a": False, "transpose_b": True}
    return _product(_centred(a, a_zero, -1), _centred(b, b_zero, 1), **attrs)


@legalises("einsum")
def einsum(xs: list[Value], *, equation: str) -> Value:
    same_dtype(*xs)
    return c.einsum(equation, *xs)
