"""Quantised products on their stored bytes: `(a - zero) @ w` is `a @ w - zero * sum(w)`.

Front ends widen both sides to int16. Unsigned bytes times signed bytes is the form that CPUs have
dot-product instructions for, and it halves the weights.
"""

from __future__ import annotations

import numpy as np

from ..dialects import core
from ..dialects.core import ops
from ..dialects.core.builder import Value
from ..dialects.core.folding import compact

U8, I8, I32 = np.dtype(np.uint8), np.dtype(np.int8), np.dtype(np.int32)
_MOVES = (ops.ReshapeOp, ops.TransposeOp, ops.SliceOp)


def _widened_bytes(x: Value) -> Value | None:
    op = x.ssa.owner
    if not isinstance(op, ops.CastOp):
        return None
    narrow = x.builder.value(op.operands[0])
    return narrow if narrow.dtype in (U8, I8) else None


def _zero_point(x: Value) -> Value | None:
    """The one number, in a byte's range, that fills `x`."""
    if (known := x.known) is not None:
        low, high = compact(known).min(), compact(known).max()
        return x.builder.constant(low, I32) if -256 < low == high < 256 else None
    op = x.ssa.owner
    if isinstance(op, (ops.BroadcastOp, *_MOVES)):
        return _zero_point(x.builder.value(op.operands[0]))
    if (narrow := _widened_bytes(x)) is None:
        return None
    while narrow.size > 1 and isinstance(op := narrow.ssa.owner, ops.BroadcastOp):
        narrow = x.builder.value(op.operands[0])
    return core.cast(core.reshape(narrow, shape=()), dtype=I32) if narrow.size == 1 else None


def _as_bytes(x: Value) -> tuple[Value, Value] | None:
    """Unsigned bytes and a zero point whose difference is `x`."""
    b, op = x.builder, x.ssa.owner
    if isinstance(op, _MOVES):
        found = _as_bytes(b.value(op.operands[0]))
        return found and (b.emit(type(op), [found[0]], op.attrs), found[1])
    zero = b.constant(0, I32)
    if isinstance(op, ops.SubOp | ops.AddOp):
        x, offset = b.value(op.operands[0]), _zero_point(b.value(op.operands[1]))
        if offset is None:
            return None
        zero = offset if isinstance(op, ops.SubOp) else -offset
    if (stored := _widened_bytes(x)) is None:
        return None
    if stored.dtype == U8:
        return stored, zero
    return core.bitcast(stored, dtype=U8) ^ 128, zero + 128


def on_bytes(op: ops.MatmulOp | ops.ConvOp, x: Value, w: Value) -> Value | None:
    """The op's result from a product of bytes, if its operands allow one."""
    weight, attrs = w.known, op.attrs
    if x.dtype != np.int16 or weight is None or attrs.get("groups", 1) != 1:
        return None
    batched = isinstance(op, ops.MatmulOp) and w.rank > 2
    if batched or weight.min() < -128 or weight.max() > 127 or (found := _as_bytes(x)) is None:
        return None
    stored, zero = found
    if isinstance(op, ops.ConvOp) and any(attrs["low"] + attrs["high"]):
        if zero.known is None or not 0 <= (fill := int(zero.known)) <= 255:
            return None
        stored = core.pad(
            stored, low=(0, *attrs["low"], 0), high=(0, *attrs["high"], 0), value=fill
        )
        attrs["low"] = attrs["high"] = (0,) * (x.rank - 2)
    product = x.builder.emit(type(op), [stored, weight.astype(I8)], attrs)
    if zero.known is not None and not zero.known:
        return product
    return product - zero * weight.sum(tuple(range(w.rank - 1)), I32)
