"""Kernels that run together, line by line or row tile by row tile, against the reference."""

import os
import random

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import Spec
from anchorfuse.lowering.target import WIDE_HOST, host
from anchorfuse.rewrites.legalise import compositions

SEEDS = range(int(os.environ.get("CONTRACTION_SEEDS", "3")))
F32 = np.dtype(np.float32)


def templates(body, shapes, **options):
    numbers = np.random.default_rng(0)
    inputs = {name: numbers.standard_normal(shape, F32) for name, shape in shapes.items()}
    module = build_program({name: Spec(shape, F32) for name, shape in shapes.items()}, body)
    model = af.compile(module, cache=False, **options)
    expected = af.compile(module, engine="reference")(**inputs)
    for got, wanted in zip(model(**inputs), expected, strict=True):
        np.testing.assert_allclose(got, wanted, 0, 2e-5 * np.abs(wanted).max(), strict=True)
    return [kernel.template for kernel in model.specialise({}).kernels]


def machine(seed):
    guards = ["tight-arena"] * (seed % 2)
    return {"threads": 1 + seed % 3, "cpu": WIDE_HOST if seed % 4 == 2 else None, "disable": guards}


def conv(x, columns, size=1, stride=1, dilation=1, low=None, groups=1):
    shape = (size, size, x.shape[-1] // groups, columns)
    w = x.builder.constant(np.random.default_rng(shape).standard_normal(shape, F32))
    pads = {"low": (size // 2 if low is None else low,) * 2, "high": (size // 2,) * 2}
    y = core.conv(x, w, strides=(stride,) * 2, dilations=(dilation,) * 2, groups=groups, **pads)
    return core.max(y + np.linspace(-1, 1, columns), -3)


def tall_image(images, width, wide):
    """So tall that `wide` channels of it outgrow the cache four times."""
    return images, max(4 * host().l2_bytes // (4 * width * wide * images), 90) + 1, width, 8


@pytest.mark.parametrize("seed", SEEDS)
def test_lines(seed):
    pick = random.Random(seed).choice
    wide, size, stride = pick([44, 64]), pick([2, 3, 3, 5]), pick([1, 1, 2, 3])
    first, dilation, low, pooled = pick([1, 3]), pick([1, 1, 2]), pick([0, 1, 2]), pick([0, 0, 1])

    def body(x):
        y = conv(x, wide, first, stride=1 + (first > 1))
        if pooled:
            pair = {
                "strides": (stride,) * 2,
                "dilations": (dilation,) * 2,
                "low": (min(low, 1),) * 2,
            }
            y = core.pool(y, kind="max", window=(size, size), high=(0, 0), **pair)
        else:
            y = conv(y, wide, size, stride, dilation, low, groups=wide)
        return conv(y, 12)

    images, height, width, channels = tall_image(pick([1, 2]), pick([23, 30]), wide)
    grow = 1 + (first > 1)
    found = templates(body, {"x": (images, height * grow, width * grow, channels)}, **machine(seed))
    assert any(template.startswith("lines") for template in found)


def test_a_residual_does_not_overwrite_lines_that_are_still_needed():
    def body(x):
        x = conv(x, 8, groups=2)
        return conv(conv(conv(conv(x, 48), 48, 3, groups=48), 8) + x, 8, groups=2)

    found = templates(body, {"x": tall_image(1, 20, 48)}, threads=3)
    assert any(template.startswith("lines") for template in found)


def test_lines_that_are_also_needed_whole_are_stored():
    def body(x):
        wide = conv(x, 48)
        spread = conv(wide, 48, 3, groups=48)
        return wide, spread, conv(spread, 8)

    assert not any(
        "lines" in template for template in templates(body, {"x": tall_image(1, 20, 48)})
    )


def attention(q, k, v, mask, also_weights=False, axis=-1):
    scores = core.matmul(q, core.transpose(k, perm=(0, 2, 3, 1))) * 0.25 + mask
    weights = compositions.softmax(scores, axis)
    mixed = core.matmul(weights, core.transpose(v, perm=(0, 2, 1, 3)))
    return [core.transpose(mixed, perm=(0, 2, 1, 3)), *[weights] * also_weights]


def attention_shapes(batch, heads, queries, keys, depth):
    sides = dict.fromkeys("kv", (batch, keys, heads, depth))
    return {"q": (batch, heads, queries, depth), **sides, "mask": (batch, 1, queries, keys)}


@pytest.mark.parametrize("seed", SEEDS)
def test_attention_is_one_kernel(seed):
    pick = random.Random(seed).choice
    shapes = attention_shapes(
        pick([1, 2]), 5, pick([120, 131]), pick([128, 197]), pick([15, 32, 64])
    )
    assert templates(attention, shapes, **machine(seed)) == ["matmul > rows > matmul"]


@pytest.mark.parametrize("change", [{"also_weights": True}, {"axis": 2}, {"axis": 1}])
def test_other_uses_of_the_scores_keep_the_kernels_apart(change):
    shapes = attention_shapes(1, 8, 128, 128, 16)
    assert len(templates(lambda *xs: attention(*xs, **change), shapes)) >= 3


def test_equal_kernels_that_are_linked_differently_share_no_code():
    def rows(a, b):
        largest = [compositions.reduce(x, "max", [-1], True) for x in (a, b)]
        return (a - largest[0]) * largest[1]

    def body(q, k, v, m, q2, k2, v2, m2):
        first = core.matmul(rows(core.matmul(q, k), m), v)
        return first, core.matmul(rows(m2, core.matmul(q2, k2)), v2)

    one = {"q": (6, 128, 16), "k": (6, 16, 128), "v": (6, 128, 16), "m": (6, 128, 128)}
    shapes = one | {f"{name}2": shape for name, shape in one.items()}
    assert templates(body, shapes) == ["matmul > rows > matmul"] * 2
