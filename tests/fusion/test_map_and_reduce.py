"""The map and reduce templates, on every dtype and on each of their ways to run."""

import itertools

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import DTYPES, Spec
from anchorfuse.lowering.target import WIDE_HOST


def small_numbers(shape, dtype):
    return np.random.default_rng(0).integers(0, 3, shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_movement_of_each_dtype(agree, dtype):
    def body(x, picks):
        return (
            core.transpose(x, perm=(1, 0)),
            core.slice(x, starts=(1, 36), shape=(4, 18), steps=(2, -2)),
            core.pad(x, low=(1, 2), high=(0, 3), value=1),
            core.concat(x, x, axis=1),
            core.gather(x, picks, axis=0),
            core.gather(x, picks, axis=1),
        )

    agree(body, small_numbers((11, 37), dtype), np.array([3, -1, 99, 0, 7]))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_reductions_of_each_dtype(agree, dtype):
    kinds = ("max", "min") if dtype.kind == "b" else ("add", "mul", "max", "min")

    def body(x):
        return [core.reduce(x, kind=kind, axes=(axis,)) for axis in (0, 1) for kind in kinds]

    assert len(agree(body, small_numbers((5, 70), dtype))) == 2


def test_reductions_over_every_set_of_axes(agree, noise):
    sets = [axes for n in (1, 2, 3) for axes in itertools.combinations(range(3), n)]
    agree(lambda x: [core.reduce(x, kind="add", axes=axes) for axes in sets], noise(3, 9, 35))


@pytest.mark.parametrize("cpu", [None, WIDE_HOST])
@pytest.mark.parametrize(
    ("shape", "perm", "template"),
    [
        ((301, 515), (1, 0), "map, tiled transpose"),
        ((3, 150, 301), (1, 2, 0), "map, tiled transpose"),
        ((150, 301, 3), (2, 0, 1), "map, tiled transpose"),
        ((96, 13, 130), (1, 0, 2), "map"),
    ],
)
def test_transposes_on_three_threads(agree, noise, shape, perm, template, cpu):
    [kernel] = agree(lambda x: core.transpose(x, perm=perm) + 1, noise(*shape), threads=3, cpu=cpu)
    assert kernel.template == template


def test_short_rows_share_a_vector(agree, noise):
    [kernel] = agree(lambda x, b, s: (x + b) * s, noise(1001, 3), noise(3), noise(1001, 1))
    assert kernel.template == "map, short rows"


def test_a_long_concat_is_shared_among_threads(agree, noise):
    agree(lambda x, y: core.tanh(core.concat(x, y, x, axis=0)), noise(70_001), noise(5), threads=3)


def test_a_concat_of_many(agree, noise):
    def body(x):
        pieces = [core.slice(x, starts=(0, i), shape=(3, 2), steps=(1, 1)) for i in range(150)]
        return core.concat(*pieces, axis=1)

    agree(body, noise(3, 160))


def test_a_product_reads_through_a_concat(agree, noise):
    def body(a, b, w):
        return core.matmul(core.concat(a, b, a, a, axis=1), w)

    for width in (24, 21):
        kernels = agree(body, noise(9, width), noise(9, 40), noise(3 * width + 40, 8), atol=1e-4)
        assert len(kernels) == 1


@pytest.mark.parametrize(
    ("shape", "axes", "template"),
    [
        ((1_000_003,), (0,), "reduce along rows, in pieces"),
        ((2, 100, 101, 37), (1, 2), "reduce across rows, in pieces"),
        ((9, 100_003), (1,), "reduce along rows"),
        ((9, 5001, 20), (1,), "reduce across rows"),
    ],
)
def test_long_sums_keep_their_accuracy(agree, noise, shape, axes, template):
    def body(x):
        return core.reduce(x, kind="add", axes=axes), x * 2

    [kernel] = agree(body, noise(*shape) / 100 + 0.1, rtol=5e-7, atol=0, threads=3)
    assert kernel.template == template


def test_a_sum_does_not_depend_on_the_number_of_threads(noise):
    x = noise(300, 1001)
    module = build_program(
        {"x": Spec(x.shape, x.dtype)}, lambda x: core.reduce(x, kind="add", axes=(0, 1))
    )
    one, three = (af.compile(module, threads=n, cache=False)(x)[0] for n in (1, 3))
    assert one == three


def test_nan_reaches_the_largest_of_its_own_row_only(agree, noise):
    x = noise(4, 75)
    x[1, 3] = x[2, 74] = np.nan
    agree(lambda x: [core.reduce(x, kind="max", axes=(axis,)) for axis in (0, 1)], x)


def over_rows(x, kind):
    return x / core.broadcast(core.reduce(x, kind=kind, axes=(1,)), shape=x.shape, axes=(0,))


def test_dividing_by_a_tiny_sum_does_not_overflow(agree):
    x = np.array([[1e-42] * 40, [1e-30] * 40, [0] * 40, [1e30] * 40], np.float32)
    agree(lambda x: over_rows(x, "add"), x)


def test_quotients_stay_exact_where_the_last_place_matters(agree):
    x = np.repeat(np.arange(1, 200, dtype=np.float32)[:, None], 4, 1)
    options = {"rtol": 0, "atol": 0}
    agree(lambda x: core.floor(over_rows(x, "add") * 4), x, **options)
    agree(lambda x: over_rows(x, "max"), x, **options)
    agree(lambda x: over_rows(x, "add"), x, strict_floats=True, **options)


@pytest.mark.parametrize("disable", [(), ("row-cache",)])
@pytest.mark.parametrize("axis", [0, 1])
def test_values_kept_between_sweeps(agree, noise, axis, disable):
    def body(x):
        e = core.exp(x)
        sums = core.reduce(e, kind="add", axes=(axis,))
        return e * core.broadcast(sums, shape=x.shape, axes=(1 - axis,))

    assert len(agree(body, noise(45, 77), disable=disable)) == 1
