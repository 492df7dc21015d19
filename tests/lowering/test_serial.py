"""Scan, argsort and scatter against the reference engine, with guards around every buffer."""

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import DTYPES, Spec


def agree(body, *arrays):
    def program():
        return build_program({f"x{i}": Spec(x.shape, x.dtype) for i, x in enumerate(arrays)}, body)

    found = af.compile(program(), threads=2, disable=["tight-arena"], cache=False)(*arrays)
    wanted = af.compile(program(), engine="reference")(*arrays)
    for position, pair in enumerate(zip(found, wanted, strict=True)):
        np.testing.assert_array_equal(*pair, err_msg=f"result {position}", strict=True)


def draw(shape, dtype, seed=0):
    """Small whole numbers, so that there are ties and every sum is exact."""
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


def kinds(dtype):
    return ["max", "min"] if dtype.kind == "b" else ["add", "mul", "max", "min"]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scan(dtype):
    x = draw((3, 5, 37), dtype)
    agree(lambda x: [core.scan(x, kind=k, axis=a) for k in kinds(dtype) for a in (1, 2)], x)


def test_scan_between_other_ops_on_many_rows():
    def body(x):
        return [
            core.scan(core.transpose(x, perm=(1, 0)) * 2, kind="add", axis=a) + 1 for a in (0, 1)
        ]

    agree(body, draw((301, 403), np.float32))


def test_running_maximum_keeps_nan():
    x = draw((9, 21), np.float32)
    x[4, 10] = np.nan
    agree(lambda x: [core.scan(x, kind="max", axis=a) for a in (0, 1)], x)


def test_a_long_running_sum_keeps_its_accuracy():
    agree(lambda x: core.scan(x, kind="add", axis=0), np.full(1_000_003, 0.1, np.float32))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_argsort(dtype):
    x = draw((5, 37), dtype)
    if dtype.kind == "f":
        x.flat[::5] = np.resize([np.nan, -0.0, np.inf, -np.nan, -np.inf, 0.5, -0.5], 37)
    elif dtype.kind != "b":
        x.flat[::7], x.flat[::11] = np.iinfo(dtype).max, np.iinfo(dtype).min
    agree(lambda x: [core.argsort(x, axis=1), core.argsort(x, axis=0, descending=True)], x)


@pytest.mark.parametrize("shape", [(1,), (2,), (4, 1), (64,), (200_001,), (300, 129)])
def test_argsort_of_any_length(shape):
    x = np.random.default_rng(1).normal(size=shape).round(2).astype(np.float32)
    agree(lambda x: core.argsort(-x, axis=len(shape) - 1) + 1, x)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scatter_repeats_and_clamps_indices(dtype):
    rows = np.array([3, 0, 3, -7, 99, 4, 3], np.int32)
    arrays = draw((5, 2, 19), dtype), rows, draw((7, 2, 19), dtype, 1)
    agree(lambda *xs: [core.scatter(*xs, kind=k) for k in ["set", *kinds(dtype)]], *arrays)


@pytest.mark.parametrize("row", [(), (1,), (3000,)])
def test_scatter_between_other_ops(row):
    def body(x, rows, updates):
        doubled = x * 2
        return core.scatter(doubled, rows + 1, -updates, kind="add") + doubled

    agree(
        body, draw((70, *row), np.float32), draw(90, np.int64) * 30, draw((90, *row), np.float32, 1)
    )
