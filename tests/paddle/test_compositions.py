"""Each shared composition against its NumPy meaning."""

import itertools
import math

import numpy as np
import pytest

from anchorfuse import Error
from anchorfuse.dialects.program import build_program, main_function
from anchorfuse.dialects.shapes import Spec
from anchorfuse.extend import compositions as c
from anchorfuse.runtime.reference import evaluate_function

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 4, 5, 6))
TIES = RANDOM.integers(0, 3, (4, 5))
INDEX = RANDOM.integers(-5, 5, (2, 4, 3, 6))
erf = np.vectorize(math.erf)


def build(function, *arrays):
    specs = {f"x{i}": Spec(array.shape, array.dtype) for i, array in enumerate(arrays)}
    return main_function(build_program(specs, function))


def run(function, *arrays):
    results = evaluate_function(build(function, *arrays), arrays)
    return results[0] if len(results) == 1 else np.stack(results)


def agree(ours, theirs, *arrays):
    np.testing.assert_allclose(run(ours, *arrays), theirs(*arrays), 1e-9, 1e-12, strict=True)


def standard(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.1)


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


def lrn(x):
    squares = np.pad(x * x, [(0, 0), (1, 2), (0, 0), (0, 0)])
    return x / (2 + 0.3 / 4 * sum(squares[:, i : i + 4] for i in range(4))) ** 0.75


def shuffled(x):
    return x.reshape(2, 1, 2, 2, 5, 6).transpose(0, 1, 4, 2, 5, 3).reshape(2, 1, 10, 12)


ON_ONE_TENSOR = [
    (lambda x: c.squeeze(c.unsqueeze(x, [0, -1]), 0), lambda x: x[..., None]),
    (lambda x: c.moveaxis(x, -1, 1), lambda x: np.moveaxis(x, -1, 1)),
    (
        lambda x: c.slice_axes(x, {-1: slice(9, 0, -2), 1: slice(-3, 9)}),
        lambda x: x[:, 1:, :, :0:-2],
    ),
    (lambda x: c.stack(c.split(x, 3, -1), 1), lambda x: np.stack(np.split(x, 3, -1), 1)),
    (lambda x: c.tile(x, [2, 1, 3, 1, 2]), lambda x: np.tile(x, [2, 1, 3, 1, 2])),
    (lambda x: c.repeat(c.flip(x, 1), 3, -2), lambda x: np.repeat(x[:, ::-1], 3, -2)),
    (lambda x: c.roll(x, -7, 2), lambda x: np.roll(x, -7, 2)),
    (lambda x: c.depth_to_space(x, 2, mode="CRD"), shuffled),
    (lambda x: c.space_to_depth(c.depth_to_space(x, 2), 2), lambda x: x),
    (lambda x: c.tril(x, -1) + 2 * c.triu(x, 2), lambda x: np.tril(x, -1) + 2 * np.triu(x, 2)),
    (lambda x: c.diagonal(x, 3, 1, -1), lambda x: np.diagonal(x, -1, 3, 1)),
    (lambda x: c.pad(x, [0, -1, 0, 0], [0, 0, 0, -2]), lambda x: x[:, 1:, :, :-2]),
    (lambda x: c.mean(x, [1, -1], True), lambda x: x.mean((1, -1), keepdims=True)),
    (lambda x: c.variance(x + 1e4, 2, correction=1), lambda x: x.var(2, ddof=1)),
    (lambda x: c.logsumexp(x + 1e3, 1), lambda x: np.log(np.exp(x).sum(1)) + 1e3),
    (lambda x: c.sort(x, 1)[0], lambda x: np.sort(x, 1)),
    (lambda x: c.topk(x, 2)[1], lambda x: np.argsort(-x)[..., :2]),
    (
        lambda x: c.cumsum(x, 2, exclusive=True, reverse=True),
        lambda x: x.sum(2, keepdims=True) - x.cumsum(2),
    ),
    (lambda x: c.softmax(x + 1e3, [1, 2]), lambda x: softmax(x, (1, 2))),
    (lambda x: c.log_softmax(x, 1), lambda x: np.log(softmax(x, 1))),
    (lambda x: c.layer_norm(x, x, x, epsilon=0.1), lambda x: standard(x, -1) * x + x),
    (lambda x: c.instance_norm(x, None, None, epsilon=0.1), lambda x: standard(x, (2, 3))),
    (
        lambda x: c.group_norm(x, None, None, groups=2, epsilon=0.1),
        lambda x: standard(x.reshape(2, 2, -1), 2).reshape(x.shape),
    ),
    (
        lambda x: c.rms_norm(x, None, epsilon=0.1),
        lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1),
    ),
    (lambda x: c.lrn(x, size=4, alpha=0.3, beta=0.75, bias=2), lrn),
    (lambda x: c.global_pool(x, "max"), lambda x: x.max((2, 3), keepdims=True)),
    (c.gelu, lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    (
        lambda x: c.gelu(x, True),
        lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    ),
    (c.hard_swish, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    (c.mish, lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    (lambda x: c.celu(x, 2), lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2))),
]


@pytest.mark.parametrize(("ours", "theirs"), ON_ONE_TENSOR)
def test_compositions_of_one_tensor(ours, theirs):
    agree(ours, theirs, X)


ELEMENTWISE = {
    c.log1p: np.log1p, c.expm1: np.expm1, c.tan: np.tan, c.asin: np.arcsin, c.acos: np.arccos,
    c.sinh: np.sinh, c.cosh: np.cosh, c.asinh: np.arcsinh, c.acosh: np.arccosh, c.sign: np.sign,
    c.atanh: np.arctanh, c.isinf: np.isinf, c.isnan: np.isnan, c.isfinite: np.isfinite,
    c.softplus: lambda x: np.logaddexp(x, 0), c.sigmoid: lambda x: np.exp(-np.logaddexp(-x, 0)),
    c.round_half_away: lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
}  # fmt: skip


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("ours", ELEMENTWISE, ids=lambda function: function.__name__)
def test_functions_are_accurate_near_zero_and_at_the_extremes(ours, dtype):
    near_one = [0.49999997, 0.5, 2.5, 1 - 2e-7, 1, 1 + 2e-7]
    sizes = [0, *np.logspace(-30, 38, 300), *near_one, 89.2, np.inf, np.nan]
    with np.errstate(all="ignore"):
        x = np.array([*sizes, *np.negative(sizes)]).astype(dtype)
        wanted = ELEMENTWISE[ours](x.astype(np.float64)).astype(dtype)
    np.testing.assert_allclose(run(ours, x), wanted, 4 * np.finfo(dtype).eps, np.finfo(dtype).tiny)


@pytest.mark.parametrize("values", [[-7, -3, -1, 1, 3, 6], [-7.5, -1, -0.1, 0.1, 1, 6]])
def test_division_follows_python(values):
    a, b = np.meshgrid(values, values)
    agree(c.floor_divide, np.floor_divide, a, b)
    agree(c.floor_mod, np.mod, a, b)


def test_atan2_in_every_quadrant():
    agree(c.atan2, np.arctan2, *np.meshgrid(*[[-np.inf, -2, -0.0, 0, 1, np.inf, np.nan]] * 2))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding(mode):
    widths = [(0, 0), (1, 0), (7, 2), (0, 6)]
    agree(
        lambda x: c.pad(x, *zip(*widths, strict=True), mode=mode),
        lambda x: np.pad(x, widths, mode),
        X,
    )


def test_padding_with_a_value_from_the_run():
    agree(
        lambda x, v: c.pad(x, [1] * 4, [2] * 4, value=v),
        lambda x, v: np.pad(x, (1, 2), constant_values=v),
        X,
        np.array(3.5),
    )


def test_indexing():
    agree(
        lambda x, i: c.take(x, i, 1, mode="wrap"), lambda x, i: x.take(i, 1, mode="wrap"), X, INDEX
    )
    agree(
        lambda x, i: c.gather_elements(x, i, 2), lambda x, i: np.take_along_axis(x, i, 2), X, INDEX
    )
    agree(lambda i: c.one_hot(i, 4, 0), lambda i: np.stack([i == n for n in range(4)]), INDEX)
    pairs = np.array([[[3, -1], [0, 2]], [[1, 1], [-4, 0]]])
    wanted = X[[[0], [1]], pairs[..., 0], pairs[..., 1]]
    agree(lambda x, i: c.gather_nd(x, i, batch_dims=1), lambda *_: wanted, X, pairs)
    with pytest.raises(Error, match="out of range"):
        run(lambda x, i: c.take(x, i, 1), X, INDEX)


def test_known_indices_in_every_short_pattern():
    for places in itertools.product(range(3), repeat=4):
        np.testing.assert_array_equal(
            run(lambda x, p=places: c.take_known(x, p, 1), TIES), TIES[:, places]
        )


def test_scatters_accumulate():
    updates, wanted = RANDOM.normal(size=INDEX.shape), X.copy()
    places = list(np.indices(INDEX.shape))
    places[2] = INDEX
    np.add.at(wanted, tuple(places), updates)
    for ours, index in [
        (lambda x, i, u: c.scatter_elements(x, i, u, 2, kind="add"), INDEX),
        (lambda x, i, u: c.scatter_nd(x, i, u, kind="add"), np.stack(places, -1)),
    ]:
        agree(ours, lambda *_: wanted, X, index, updates)


def test_ties_and_nan_in_argmax():
    agree(lambda x: c.argmax(x, 1), lambda x: x.argmax(1), np.where(TIES == 1, np.nan, TIES))
    agree(lambda x: c.argmin(x, 0, last=True), lambda x: 3 - x[::-1].argmin(0), TIES)


def test_float16_is_summed_in_float32():
    assert run(c.mean, np.full(1000, 100, np.float16)) == 100


@pytest.mark.parametrize("a", [(4,), (3, 4), (2, 1, 3, 4)])
@pytest.mark.parametrize("b", [(4,), (4, 2), (1, 1, 1, 4, 2), (5, 4, 2)])
def test_matmul(a, b):
    agree(c.matmul, np.matmul, RANDOM.normal(size=a), RANDOM.normal(size=b))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bqd,bkd->bkq", [(2, 3, 4), (2, 5, 4)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iji->j", [(3, 2, 3)]),
        ("ab,cd,b->ca", [(2, 3), (4, 5), (3,)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
        ("Ba", [(2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    arrays = [RANDOM.normal(size=shape) for shape in shapes]
    agree(lambda *xs: c.einsum(equation, *xs), lambda *xs: np.einsum(equation, *xs), *arrays)


def test_conv_and_its_transpose_are_adjoint():
    how = {"strides": [2, 1], "dilations": [1, 2], "low": [1, 0], "high": [1, 2], "groups": 2}
    w = RANDOM.normal(size=(6, 2, 3, 2))
    y = run(lambda x, w: c.conv(x, w, **how), X, w)
    corner = (X[1, 2:, 1:4, 0:3:2] * w[4]).sum()
    assert y[1, 4, 1, 0] == pytest.approx(corner)
    back = run(lambda y, w: c.conv_transpose(y, w, **how), y, w)
    assert (back * X).sum() == pytest.approx((y * y).sum())


@pytest.mark.parametrize(
    ("pool", "wanted"),
    [
        (lambda x: c.max_pool(x, [2], strides=[2], ceil_mode=True), [2, 4, 5]),
        (lambda x: c.max_pool(x, [2], strides=[2], low=[1], high=[1], ceil_mode=True), [1, 3, 5]),
        (lambda x: c.avg_pool(x, [2], dilations=[2], low=[1]), [2, 2, 3, 4]),
        (
            lambda x: c.avg_pool(
                x, [3], strides=[3], high=[0], ceil_mode=True, count_include_pad=True
            ),
            [2, 4.5],
        ),
        (
            lambda x: c.avg_pool(x, [2], strides=[2], low=[1], count_include_pad=True),
            [0.5, 2.5, 4.5],
        ),
        (lambda x: c.adaptive_pool(x, "avg", [3]), [1.5, 3, 4.5]),
        (lambda x: c.adaptive_pool(x, "max", [2]), [3, 5]),
        (lambda x: c.resize_linear(x, {2: [-1, 0.25, 3.5, 9]}), [1, 1.25, 4.5, 5]),
        (lambda x: c.resize_cubic(x, {2: [1.25, 2]}, a=-0.5), [2.25, 3]),
        (lambda x: c.resize_nearest(x, {2: [0, 3, 9]}), [1, 4, 5]),
    ],
)
def test_pools_and_resizing_of_one_to_five(pool, wanted):
    np.testing.assert_allclose(run(pool, np.arange(1.0, 6).reshape(1, 1, 5))[0, 0], wanted)


def test_whole_number_upsampling_gathers_nothing():
    def upsample(x):
        return c.resize_nearest(x, {2: np.arange(10) // 2, 3: np.arange(18) // 3})

    names = [op.name for op in build(upsample, X).body.ops]
    assert names == ["core.broadcast", "core.reshape", "func.return"]
    agree(upsample, lambda x: x.repeat(2, 2).repeat(3, 3), X)
