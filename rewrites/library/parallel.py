"""Contractions of one input with constant weights become one, whose result is sliced.

Slices of a convolution's channels would have to be copied, so convolutions merge only where a
concat puts them together again, or where there is one pixel and the slices are views.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...dialects import core
from ...dialects.core import ops
from ...dialects.shapes import Array, Ints, Shape, Spec
from ..language import (
    Attr,
    Attrs,
    Check,
    Const,
    Many,
    Rewrite,
    Rule,
    RuleSet,
    Tensor,
    check,
    computed,
    op,
    rewrite,
    rule,
)
from .constants import channels, is_float, is_per_channel

# Merging goes pair by pair and copies both weights, so many large ones would take quadratic time.
MOST_MERGED_BYTES = 64 << 20


@check("the weights {v} and {w} are ungrouped, alike but for their outputs, and not too large")
def can_join(v: Spec, w: Spec, attrs: Mapping[str, Any]) -> bool:
    alike = v.shape[:-1] == w.shape[:-1] and attrs.get("groups", 1) == 1
    small = v.size > 0 and w.size > 0 and v.nbytes + w.nbytes <= MOST_MERGED_BYTES
    return alike and small and (bool(attrs) or v.rank == 2)


@check("{shape} has one pixel")
def has_one_pixel(shape: Shape) -> bool:
    return math.prod(shape[:-1]) == 1


@computed
def side_by_side(a: Array, b: Array) -> Array:
    return np.concatenate([a, b], axis=-1)


@computed
def no_bias(w: Spec) -> Array:
    return np.full(w.shape[-1], -0.0, w.dtype)


@computed
def from_channel(start: int, rank: int) -> Ints:
    return (0,) * (rank - 1) + (start,)


@computed
def ones(rank: int) -> Ints:
    return (1,) * rank


def _merge(kind: type[ops.CoreOp], biases: int) -> Rule:
    f, name = op(kind), kind.name.removeprefix("core.")

    @rule(name=f"merge_{('', 'half_biased_', 'biased_')[biases]}{name}s")
    def merge(x: Tensor, v: Const, w: Const, a: Const, b: Const, rest: Attrs) -> Rewrite:
        """f(x, v) + a and f(x, w) + b are slices of f(x, [v w]) + [a b]"""
        first, second = f(x, v, **rest), f(x, w, **rest)
        merged = f(x, side_by_side(v.value, w.value), **rest)
        where: list[Check] = [is_float(x.dtype), can_join(v, w, rest)]
        where += [has_one_pixel(first.shape)] if kind is ops.ConvOp else []
        where += [is_per_channel(bias.value) for bias in (a, b)[:biases]]
        if biases:
            first, second = first + a, second + b if biases == 2 else second
            other = channels(b.value) if biases == 2 else no_bias(w)
            merged = merged + side_by_side(channels(a.value), other)
        rank = first.rank
        parts = [
            core.slice(merged, starts=from_channel(start, rank), shape=y.shape, steps=ones(rank))
            for start, y in ((0, first), (v.shape[-1], second))
        ]
        return rewrite((first, second), to=parts, where=where)

    return merge


def _merge_concatenated(*, biased: bool, rectified: bool) -> Rule:
    conv = op(ops.ConvOp)

    @rule(name=f"merge_concatenated_{'rectified_' * rectified}{'biased_' * biased}convs")
    def merge(
        x: Tensor,
        v: Const,
        w: Const,
        a: Const,
        b: Const,
        others: Many,
        axis: Attr[int],
        rest: Attrs,
    ) -> Rewrite:
        """concat(conv(x, v), conv(x, w)) = conv(x, [v w]), with their biases and ReLUs"""
        first, second = conv(x, v, **rest), conv(x, w, **rest)
        merged = conv(x, side_by_side(v.value, w.value), **rest)
        where = [axis == x.rank - 1, is_float(x.dtype), can_join(v, w, rest)]
        if biased:
            first, second = first + a, second + b
            merged = merged + side_by_side(channels(a.value), channels(b.value))
            where += [is_per_channel(a.value), is_per_channel(b.value)]
        if rectified:
            first, second, merged = (core.max(y, 0) for y in (first, second, merged))
        return rewrite(
            core.concat(first, second, *others, axis=axis),
            to=core.concat(merged, *others, axis=axis),
            where=where,
        )

    return merge


_CONCATENATED = RuleSet(
    _merge_concatenated(biased=biased, rectified=rectified)
    for biased in (False, True)
    for rectified in (False, True)
)

PHASES = (
    _CONCATENATED,
    *(RuleSet(_merge(ops.MatmulOp, biases), _merge(ops.ConvOp, biases)) for biases in (2, 1, 0)),
)
"""Biased ones go first, so that each bias stays ahead of the slices."""
