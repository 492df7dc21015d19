"""Fold `nn.batch_norm` into the convolution before it, leaving the program in Relay.

With `k = gamma / sqrt(variance + epsilon)`, the norm of `conv(x, w)` is
`conv(x, w * k) + (beta - mean * k)`. Relay's batch_norm has no training mode.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from ...dialects.relay import ops
from ...dialects.relay.types import TensorType, TupleType, type_to_ir
from ...dialects.shapes import Array, Spec
from ..language import (
    Attr,
    Attrs,
    Check,
    Const,
    Rewrite,
    Rule,
    RuleSet,
    Tensor,
    apply_rules,
    check,
    computed,
    op,
    rewrite,
    rule,
)
from .conv_bn_examples import examples
from .infer_types import infer_types

Settings = Mapping[str, Any]
_add, _subtract, _multiply, _divide, _sqrt, _take, _einsum, _bias_add, _batch_norm = (
    op(ops.OPS[name])
    for name in "add subtract multiply divide sqrt take einsum nn.bias_add nn.batch_norm".split()
)


def _first(whole: Tensor) -> Tensor:
    return op(ops.FieldOp)(whole, index=0)


@check("axis {axis} holds the convolution's channels")
def _is_channel_axis(axis: int, conv: Settings) -> bool:
    layout: str = conv["out_layout"] or conv["data_layout"]
    return layout.isalpha() and axis in (layout.find("C"), layout.find("C") - len(layout))


@check("the weight {w} is unblocked floats, like the norm's {gamma}")
def _can_be_scaled(w: Spec | None, gamma: Spec | None, conv: Settings) -> bool:
    if not (isinstance(w, Spec) and isinstance(gamma, Spec) and w.is_static and gamma.is_static):
        return False
    return w.dtype.kind == "f" and w.dtype == gamma.dtype and conv["kernel_layout"].isalpha()


@check("one axis of the weight {w} holds the channels of {gamma}")
def _has_channel_axis(w: Spec, gamma: Spec, conv: Settings) -> bool:
    return w.shape[conv["kernel_layout"].index("O")] == gamma.size


@computed
def _channel_numbers(w: Spec, gamma: Spec, conv: Settings) -> Array:
    """The channel of the result that each weight feeds, in a shape that broadcasts to `w`."""
    layout: str = conv["kernel_layout"]
    places = np.indices(w.shape, np.int32, sparse=True)
    (outer, outers), (inner, inners) = ((places[i], w.shape[i]) for i in map(layout.index, "OI"))
    if outers == gamma.size:
        return outer
    if "output_padding" in conv:
        return inner // (inners // conv["groups"]) * outers + outer
    return outer * inners + inner


@computed
def _factor(gamma: Array, variance: Array, norm: Settings) -> Array:
    with np.errstate(all="ignore"):
        return (gamma if norm["scale"] else 1) / np.sqrt(variance.astype(float) + norm["epsilon"])


@computed
def _scaled_weight(w: Array, factor: Array, channels: Array) -> Array:
    with np.errstate(all="ignore"):
        return (w * factor[channels]).astype(w.dtype)


@computed
def _shift(beta: Array, mean: Array, factor: Array, norm: Settings) -> Array:
    with np.errstate(all="ignore"):
        return ((beta if norm["center"] else 0) - mean * factor).astype(beta.dtype)


@computed
def _equation(conv: Settings) -> str:
    axes = conv["kernel_layout"].lower()
    return f"{axes},o->{axes}"


@computed
def _pair_type(a: Spec, b: Spec) -> Attribute:
    return type_to_ir(TupleType(TensorType(x.shape, x.dtype) for x in (a, b)))


@computed
def _gathered_type(indices: Array, like: Spec) -> Spec:
    return Spec(indices.shape, like.dtype)


@computed
def _filled(like: Spec, number: int) -> Array:
    return np.full(like.shape, number, like.dtype)


@check("the bias and the mean are constants")
def _are_known(bias: Array | None, mean: Array | None) -> bool:
    return bias is not None and mean is not None


@check("{flag} is set")
def _is_set(flag: str, norm: Settings) -> bool:
    return norm[flag]


def _foldable(w: Tensor, gamma: Tensor, conv: Attrs, norm: Attrs) -> list[Check]:
    return [_is_channel_axis(norm["axis"], conv), _can_be_scaled(w, gamma, conv)]


def _rules_for(kind: str) -> Iterator[Rule]:
    convolve = op(ops.OPS[f"nn.{kind}"])

    def named(name: str, benefit: int = 1, **form: Any) -> Any:
        drawn = examples(kind, **form)
        return rule(
            name=f"relay_{kind}_{name}", floats="reassociating", benefit=benefit, examples=drawn
        )

    @named("bn_constants", 3, constant=True)
    def constants(
        x: Tensor,
        w: Const,
        gamma: Const,
        beta: Const,
        mean: Const,
        variance: Const,
        conv: Attrs,
        norm: Attrs,
    ) -> Rewrite:
        """With constant weights, the norm becomes one new weight and one bias."""
        y = convolve(x, w, **conv)
        factor = _factor(gamma.value, variance.value, norm)
        scaled = _scaled_weight(w.value, factor, _channel_numbers(w, gamma, conv))
        shift = _shift(beta.value, mean.value, factor, norm)
        return rewrite(
            _first(_batch_norm(y, gamma, beta, mean, variance, **norm)),
            to=_bias_add(convolve(x, scaled, **conv).typed(y), shift, axis=norm["axis"]),
            where=_foldable(w, gamma, conv, norm),
        )

    yield constants

    def at_run_time(one_axis: bool) -> Rule:
        @named("bn" if one_axis else "bn_grouped", one_axis=one_axis)
        def _(
            x: Tensor,
            w: Tensor,
            gamma: Tensor,
            beta: Tensor,
            mean: Tensor,
            variance: Tensor,
            conv: Attrs,
            norm: Attrs,
        ) -> Rewrite:
            """With weights given at run time, ops scale the weight and work out the bias."""
            y = convolve(x, w, **conv)
            root = _sqrt(_add(variance, norm["epsilon"]).typed(gamma)).typed(gamma)
            factor = _divide(gamma, root).typed(gamma)
            shift = _subtract(beta, _multiply(mean, factor).typed(gamma)).typed(gamma)
            if one_axis:
                pair = op(ops.TupleOp)(w, factor).typed(_pair_type(w, gamma))
                scaled = _einsum(pair, equation=_equation(conv))
            else:
                channels = _channel_numbers(w, gamma, conv)
                scaled = _multiply(w, _take(factor, channels).typed(_gathered_type(channels, w)))
            fits = _has_channel_axis(w, gamma, conv)
            return rewrite(
                _first(_batch_norm(y, gamma, beta, mean, variance, **norm)),
                to=_bias_add(
                    convolve(x, scaled.typed(w), **conv).typed(y), shift, axis=norm["axis"]
                ),
                where=[
                    *_foldable(w, gamma, conv, norm),
                    _is_set("center", norm),
                    _is_set("scale", norm),
                    fits if one_axis else ~fits,
                ],
            )

        return _

    yield at_run_time(True)
    yield at_run_time(False)

    def spelled_out(flag: str) -> Rule:
        @named(f"bn_without_{flag}", off=flag)
        def _(
            x: Tensor,
            w: Tensor,
            gamma: Tensor,
            beta: Tensor,
            mean: Tensor,
            variance: Tensor,
            conv: Attrs,
            norm: Attrs,
        ) -> Rewrite:
            """An ignored gamma is ones, and an ignored beta is zeros."""
            y = convolve(x, w, **conv)
            old = _batch_norm(y, gamma, beta, mean, variance, **norm)
            affine = (_filled(gamma, 1), beta) if flag == "scale" else (gamma, _filled(beta, 0))
            settings = {key: norm[key] for key in ("axis", "epsilon", "center", "scale")}
            new = _batch_norm(y, *affine, mean, variance, **{**settings, flag: True})
            return rewrite(
                _first(old),
                to=_first(new.typed(old)),
                where=[*_foldable(w, gamma, conv, norm), ~_is_set(flag, norm)],
            )

        return _

    yield from map(spelled_out, ("scale", "center"))

    def past_bias(constant: bool) -> Rule:
        @named(
            "bias_bn_constants" if constant else "bias_bn",
            1 + constant,
            bias=True,
            constant=constant,
        )
        def _(
            x: Tensor,
            w: Tensor,
            bias: Tensor,
            gamma: Tensor,
            beta: Tensor,
            mean: Tensor,
            variance: Tensor,
            conv: Attrs,
            axis: Attr[int],
            norm: Attrs,
        ) -> Rewrite:
            """A bias before the norm is the same as a smaller mean."""
            y = convolve(x, w, **conv)
            old = _batch_norm(_bias_add(y, bias, axis=axis), gamma, beta, mean, variance, **norm)
            less = mean - bias if constant else _subtract(mean, bias).typed(mean)
            return rewrite(
                _first(old),
                to=_first(_batch_norm(y, gamma, beta, less, variance, **norm).typed(old)),
                where=[
                    *_foldable(w, gamma, conv, norm),
                    _is_channel_axis(axis, conv),
                    *([_are_known(bias.value, mean.value)] if constant else []),
                ],
            )

        return _

    yield from map(past_bias, (True, False))


@dataclass(frozen=True)
class FuseConvBatchNormPass(ModulePass):
    """Afterwards no batch_norm over the channels is the only user of a convolution."""

    name = "fuse-conv-bn"
    RULES: ClassVar[RuleSet] = RuleSet(
        *map(_rules_for, ("conv1d", "conv2d", "conv3d", "conv2d_transpose"))
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(isinstance(inner, ops.OPS["nn.batch_norm"]) for inner in op.walk()):
            infer_types(op)
            apply_rules(ctx, op, self.RULES)
