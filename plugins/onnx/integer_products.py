"""A product of two dequantised tensors of bytes is an integer product, dequantised once.

Ops are named by strings, because this pass is loaded for models of every format.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnrankedTensorType, f32, i32
from xdsl.passes import ModulePass

from ...extend import (
    Array,
    Attr,
    Attrs,
    Const,
    DType,
    Maybe,
    Rewrite,
    Rule,
    RuleSet,
    Spec,
    Tensor,
    apply_rules,
    check,
    computed,
    op,
    rewrite,
    rule,
    shared,
)

_MOST_TERMS = (2**31 - 1) // 255**2
_BYTES = (np.dtype(np.uint8), np.dtype(np.int8))
_SUMS, _FLOATS = UnrankedTensorType(i32), UnrankedTensorType(f32)

dequantise = op("onnx.DequantizeLinear")


@check("{x} and {w} have 8 bits, and their sums fit in 32")
def are_bytes(x: DType, w: Spec, outputs: int) -> bool:
    return x in _BYTES and w.dtype in _BYTES and 0 < w.size <= _MOST_TERMS * w.shape[outputs]


@check("{scale} and {zero} are for the whole tensor")
def per_tensor(scale: Spec, zero: Spec | None) -> bool:
    return scale.size == 1 and (zero is None or zero.size == 1)


@check("{scale} and {zero}, along axis {axis}, are for all of {w} or for each output")
def per_output(scale: Spec, zero: Spec | None, axis: int, w: Spec, outputs: int) -> bool:
    fits = axis in (outputs, outputs - w.rank)
    given = [each for each in (scale, zero) if each is not None]
    return all(each.size == 1 or (fits and each.shape == (w.shape[outputs],)) for each in given)


@check("the scales are float32, and their product neither overflows nor vanishes")
def scales_combine(first: Array, second: Array) -> bool:
    if first.dtype != np.float32 or second.dtype != np.float32:
        return False
    sizes = np.abs(np.concatenate([first.ravel(), second.ravel()]))
    return bool(((sizes > 2**-50) & (sizes < 2**30)).all())


@computed
def product(first: Array, second: Array) -> Array:
    return first.ravel() * second.ravel()


@computed
def zero_point(given: Array | None, dtype: DType) -> Array:
    return np.zeros((), dtype) if given is None else given


@computed
def by_channel(bias: Spec, rank: int) -> Array:
    return np.array([bias.size, *[1] * (rank - 2)], np.int64)


@computed
def transposed(w: Array) -> Array:
    return w.T


def _example(draw: Any, op_type: str, outputs: int, has_bias: bool) -> dict[str, Any]:
    pick, (x, w) = draw.random.randint, (draw.choice(_BYTES) for _ in range(2))
    made = pick(1, 3)
    read = draw.choice([made, 4])
    shape = (made, read) if outputs == 0 else (read, made)
    image, window = ((4, 3), (2, 2)) if op_type == "Conv" else ((), ())
    batch = (2, made) if op_type == "MatMul" else (2,)
    each = draw.choice([(), (made,)])

    def numbers(shape: tuple[int, ...], dtype: DType) -> Array:
        drawn = [pick(0, 255) for _ in range(math.prod(shape))]
        return np.array(drawn, np.uint8).view(dtype).reshape(shape)

    def scales(shape: tuple[int, ...]) -> Array:
        drawn = [pick(1, 3) / draw.choice([-32, 32, 64]) for _ in range(math.prod(shape))]
        return np.array(drawn, np.float32).reshape(shape)

    return {
        "x": Spec((*batch, read, *image), x),
        "x_scale": scales(()),
        "x_zero": draw.choice([None, numbers((), x)]),
        "x_axis": 1,
        "w": numbers(shape + window, w),
        "w_scale": scales(each),
        "w_zero": draw.choice([None, numbers(each, w)]),
        "axis": draw.choice([outputs, outputs, 0, 1]),
        "window": {"pads": (1, 0, 0, 1), "strides": (2, 1)} if image else {},
        **({"bias": scales((made,))} if has_bias else {}),
    }


def _on_integers(op_type: str, outputs: int, *, has_bias: bool = False) -> Rule:
    """`outputs` is the axis of the weight that has one index for each output."""
    is_conv = op_type == "Conv"
    is_transposed = not is_conv and outputs == 0
    name = "_".join(
        ["onnx_integer", *["biased"] * has_bias, *["transposed"] * is_transposed, op_type.lower()]
    )

    @rule(
        name=name,
        floats="reassociating",
        examples=lambda draw: _example(draw, op_type, outputs, has_bias),
    )
    def on_integers(
        x: Tensor, x_scale: Const, x_zero: Maybe[Const], x_axis: Attr[int],
        w: Const, w_scale: Const, w_zero: Maybe[Const], axis: Attr[int],
        bias: Tensor, window: Attrs,
    ) -> Rewrite:  # fmt: skip
        """f(dequantise(x), dequantise(w)) = dequantise(f(x, w)), with the scales' product"""
        operands = [
            shared(dequantise(x, x_scale, x_zero, axis=x_axis)),
            shared(dequantise(w, w_scale, w_zero, axis=axis)),
            *[bias] * has_bias,
        ]
        zeros = zero_point(x_zero.value, x.dtype), zero_point(w_zero.value, w.dtype)
        if is_conv:
            source = op("onnx.Conv")(*operands, group=1, **window)
            sums = op("onnx.ConvInteger")(x, w, *zeros, **window)
        else:
            source = op(f"onnx.{op_type}")(*operands, **({"transB": 1} if is_transposed else {}))
            sums = op("onnx.MatMulInteger")(x, transposed(w.value) if is_transposed else w, *zeros)
        scale = product(x_scale.value, w_scale.value)
        y = dequantise(sums.typed(_SUMS), scale, axis=1 if is_conv else -1)
        if has_bias:
            if is_conv:
                bias = op("onnx.Reshape")(bias, by_channel(bias, w.rank)).typed(_FLOATS)
            y = op("onnx.Add")(y.typed(_FLOATS), bias)
        conditions = [
            w.rank > 2 if is_conv else w.rank == 2,
            are_bytes(x.dtype, w, outputs),
            per_tensor(x_scale, x_zero),
            per_output(w_scale, w_zero, axis, w, outputs),
            scales_combine(x_scale.value, w_scale.value),
        ]
        return rewrite(source, to=y, where=conditions)

    return on_integers


@dataclass(frozen=True)
class IntegerProductsPass(ModulePass):
    """Afterwards a dequantised input and constant weight are multiplied as integers."""

    name = "input-rules"
    RULES: ClassVar[RuleSet] = RuleSet(
        _on_integers("MatMul", 1),
        *(
            _on_integers(op_type, outputs, has_bias=has_bias)
            for op_type, outputs in (("Conv", 0), ("Gemm", 0), ("Gemm", 1))
            for has_bias in (False, True)
        ),
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(each.name == "onnx.DequantizeLinear" for each in op.walk()):
            apply_rules(ctx, op, self.RULES)
