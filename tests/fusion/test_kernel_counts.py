"""Graphs that must become few kernels, and still give the reference's results."""

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import Spec


def cut(x, axis, start, size, step=1):
    starts = [start * (a == axis) for a in range(x.rank)]
    shape = [size if a == axis else n for a, n in enumerate(x.shape)]
    steps = [step if a == axis else 1 for a in range(x.rank)]
    return core.slice(x, starts=starts, shape=shape, steps=steps)


def total(x, axis=-1, kind="add"):
    axis %= x.rank
    kept = [1 if a == axis else n for a, n in enumerate(x.shape)]
    return core.reshape(core.reduce(x, kind=kind, axes=(axis,)), shape=kept)


def mean(x, axis=-1):
    return total(x, axis) / x.shape[axis]


def softmax(x, axis=-1):
    e = core.exp(x - total(x, axis, "max"))
    return e / total(e, axis)


def layer_norm(x, axis=-1):
    centred = x - mean(x, axis)
    return centred / core.sqrt(mean(centred * centred, axis) + 1e-5)


def residual_rms_norm(x, r, w):
    h = x + r
    return h, h / core.sqrt(mean(h * h) + 1e-6) * w


def capped_softmax(x, mask):
    return softmax(core.tanh(x / 30) * 30 + mask)


def rotary(x, cos, sin):
    x = core.transpose(x, perm=(1, 0, 2))
    half = x.shape[2] // 2
    return x * cos + core.concat(-cut(x, 2, half, half), cut(x, 2, 0, half), axis=2) * sin


def interleaved_rotary(x, cos, sin):
    half = x.shape[1] // 2
    even, odd = cut(x, 1, 0, half, 2), cut(x, 1, 1, half, 2)
    pairs = (even * cos - odd * sin, even * sin + odd * cos)
    joined = core.concat(*(core.reshape(p, shape=(*p.shape, 1)) for p in pairs), axis=2)
    return core.reshape(joined, shape=x.shape)


def fan_out(x):
    t = x / (1 + core.exp(-x))
    squares = total(t * t)
    return core.max(t - 0.5, 0), core.exp(-t), t / core.sqrt(squares), squares


def three_and_broadcast(x, y):
    t = core.tanh(x)
    return t * 2, t * t, core.exp(t), t + y


def two_broadcasts(x, y, z):
    t = core.tanh(x)
    return t * 2, t + y, t * z


def through_transposes(x):
    t = core.exp(x)
    return (
        t * 2,
        core.sqrt(core.transpose(t, perm=(2, 0, 1))),
        core.transpose(t, perm=(0, 2, 1)) + 1,
    )


def through_reshapes(x, y):
    t = core.exp(x)
    return t * 2, core.log(core.reshape(t, shape=(24, 10))), core.reshape(t, shape=(4, 60)) * y


def through_slices(x):
    t = core.sin(x) * 3
    corner = cut(cut(t, 0, 2, 3), 1, 5, 7)
    return t + 1, cut(t, 1, 0, 12) * core.tanh(cut(t, 1, 12, 12)), core.abs(corner)


def only_through_slices(x):
    t = core.sin(x)
    return core.exp(cut(t, 1, 0, 5)), core.tanh(cut(t, 1, 23, 9, -2))


def through_pad_and_concat(x):
    t = core.exp(x)
    return t + 1, core.pad(t, low=(1, 2), high=(0, 3)) * 2


def through_concat(x, y):
    t = core.exp(x)
    return t + 1, core.concat(y, t, axis=1) * 2


def two_reductions(x):
    t = core.tanh(x) * x
    return core.reduce(t, kind="add", axes=(1,)), core.reduce(t, kind="max", axes=(1,)), t * 2


def reduce_through_transpose(x):
    t = core.tanh(x)
    return t * 2, total(core.transpose(t, perm=(1, 0))), total(t, 0, "max")


def two_axes(x):
    t = core.exp(x) * 2
    return core.sqrt(total(t, 0)), core.log(total(t, 1))


def group_norm(x):
    return core.max(core.reshape(layer_norm(core.reshape(x, shape=(2, 3, 40))), shape=x.shape), 0)


def horizontal(x, y, z):
    return core.max(x, 0) * 2, core.exp(y * 3), core.tanh(z) + 1


def around_matmul(x, w):
    t = core.tanh(x) * 2
    return core.max(core.matmul(t, w), 0) + t


def matmul_two_results(x, w, b):
    t = core.matmul(x, w) + b
    return core.max(t, 0), core.tanh(t) * 2


def matmul_through_views(x, w):
    t = core.matmul(core.transpose(x, perm=(1, 0)), cut(w, 1, 1, 24))
    heads = core.transpose(core.reshape(t, shape=(12, 3, 8)), perm=(1, 0, 2))
    return heads, core.exp(cut(t, 1, 3, 9) / 8), core.transpose(t, perm=(1, 0)) + 1


def depth_to_space(x, w, b):
    t = core.reshape(core.matmul(x, w), shape=(5, 6, 2, 2, 3))
    return core.reshape(core.transpose(t, perm=(0, 2, 1, 3, 4)), shape=(10, 12, 3)) + b


def norm_then_range(x):
    y = layer_norm(x)
    return y, core.reduce(y, kind="max", axes=(0, 1)) - core.reduce(y, kind="min", axes=(0, 1))


CASES = [
    (residual_rms_norm, [(64, 1024), (64, 1024), (1024,)], 1),
    (capped_softmax, [(3, 64, 256), (1, 64, 256)], 1),
    (rotary, [(256, 4, 64), (256, 64), (256, 64)], 1),
    (fan_out, [(512, 512)], 1),
    (interleaved_rotary, [(9, 70), (9, 35), (9, 35)], 1),
    (three_and_broadcast, [(6, 20), (3, 6, 20)], 1),
    (three_and_broadcast, [(6, 1), (6, 37)], 1),
    (three_and_broadcast, [(65, 257), (8, 65, 257)], 1),
    (three_and_broadcast, [(60, 1, 203), (60, 9, 203)], 1),
    (three_and_broadcast, [(2000, 1, 3), (2000, 5, 3)], 1),
    (two_broadcasts, [(6, 20), (3, 6, 20), (3, 6, 20)], 1),
    (through_transposes, [(5, 6, 19)], 1),
    (through_reshapes, [(4, 6, 10), (4, 60)], 1),
    (through_slices, [(8, 24)], 1),
    (only_through_slices, [(8, 24)], 1),
    (through_pad_and_concat, [(5, 21)], 1),
    (through_concat, [(5, 21), (5, 3)], 1),
    (two_reductions, [(10, 45)], 1),
    (reduce_through_transpose, [(10, 45)], 1),
    (two_axes, [(18, 21)], 2),
    (softmax, [(2, 6, 37)], 1),
    (lambda x: softmax(x, 1), [(2, 6, 37)], 1),
    (softmax, [(1, 50_001)], 1),
    (layer_norm, [(3, 16_384)], 1),
    (softmax, [(1, 200_000)], 3),
    (layer_norm, [(3, 5, 40)], 1),
    (lambda x: layer_norm(x, 0), [(7, 5, 40)], 1),
    (group_norm, [(2, 6, 4, 5)], 1),
    (horizontal, [(7, 33)] * 3, 1),
    (around_matmul, [(10, 16), (16, 16)], 1),
    (around_matmul, [(640, 16), (16, 16)], 2),
    (matmul_two_results, [(12, 20), (20, 24), (24,)], 1),
    (matmul_through_views, [(20, 12), (20, 30)], 1),
    (depth_to_space, [(5, 6, 8), (8, 12), (3,)], 1),
    (norm_then_range, [(128, 384)], 2),
]


@pytest.mark.parametrize(("body", "shapes", "count"), CASES)
def test_kernel_count(agree, noise, body, shapes, count):
    assert len(agree(body, *(noise(*shape) for shape in shapes), threads=2)) == count


def test_padding_is_not_the_producers_value(agree, noise):
    agree(lambda x: core.pad(core.exp(x), low=(1, 1), high=(2, 40)) + 1, noise(3, 9))


def test_a_fused_cast_still_rounds_and_wraps(agree, noise):
    def body(x):
        half = core.cast(core.cast(x, dtype=np.float16), dtype=np.float32)
        byte = core.cast(core.cast(x * 100, dtype=np.int32), dtype=np.int8)
        return half - x, core.cast(byte * 3, dtype=np.int32)

    assert len(agree(body, noise(50), rtol=0, atol=0)) == 1


def test_indices_are_not_checked_under_padding(agree):
    def body(x):
        return core.pad(core.check_index(x - 5, size=40), low=(3,), high=(50,)) + 1

    assert len(agree(body, np.arange(5, 42))) == 1


def test_an_index_that_a_slice_keeps_is_checked():
    x = np.arange(40)
    module = build_program(
        {"x": Spec(x.shape, x.dtype)}, lambda x: cut(core.check_index(x, size=40), 0, 1, 19, 2) + 1
    )
    model = af.compile(module, cache=False)
    np.testing.assert_array_equal(model(x)[0], x[1:39:2] + 1)
    x[37] = 40
    with pytest.raises(af.Error, match="out of range"):
        model(x)


def test_a_step_that_is_never_taken_may_be_huge(agree, noise):
    def body(x):
        return core.pad(core.exp(cut(x, 0, 1, 1, 2**63 - 1)), low=(2, 0), high=(2, 0)) + 1

    assert len(agree(body, noise(4, 50))) == 1


def test_strided_slices_of_padding_keep_indices_in_64_bits(agree, noise):
    def body(x):
        for _ in range(12):
            x = core.pad(cut(x, 0, 1, 2, 97), low=(1, 0), high=(97, 0)) + 1
        return x

    agree(body, noise(100, 40))


def test_without_fusion_each_op_is_a_kernel(agree, noise):
    def body(x):
        return core.tanh(core.reshape(core.exp(x) * x, shape=(6,)))

    assert len(agree(body, noise(2, 3), disable=["fusion"])) == 3
