"""The errors that docs/numerics.md states, in units in the last place (ULP)."""

import math
import platform
import re
from pathlib import Path

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects import core
from anchorfuse.dialects.program import build_program
from anchorfuse.dialects.shapes import Spec

CPUS = [None, "x86-64-v2"] if platform.machine() == "x86_64" else [None]
COUNT = 40_000
MANUAL = (Path(__file__).parents[2] / "docs" / "numerics.md").read_text()


def precise_erf(x):
    """The series of positive terms, which loses nothing to cancellation."""
    x = x.clip(-7, 7)
    term = total = x
    for n in range(1, 180):
        term = term * 2 * x * x / (2 * n + 1)
        total = total + term
    return total * np.exp(-x * x) / np.sqrt(np.arctan(x.dtype.type(1)))


EXACT = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": precise_erf,
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "pow": np.power,
    "rem": np.fmod,
}


def stated(name, dtype):
    row = re.search(rf"^\| `{name}` \| ([\d.]+) \| ([\d.]+) \|", MANUAL, re.MULTILINE)
    return float(row[1 if dtype == np.float32 else 2])


def arguments(name, dtype, count=COUNT):
    random, reach = np.random.default_rng(0), 1.2 * math.log(np.finfo(dtype).max)
    anything = np.frombuffer(random.bytes(count * dtype().itemsize), dtype)
    quarter_turns = random.integers(1, 2 ** random.integers(2, 40, count)) * (np.pi / 2)
    spread = [random.uniform(-size, size, count) for size in (0.1, 1.2, 6, reach)]
    x = np.concatenate([anything, quarter_turns, 1 + spread[0] ** 3, *spread]).astype(dtype)
    if dtype == np.float64:
        x[0] = math.ldexp(6381956970095103, 797)  # Of all float64s, the nearest to a zero of cos.
    if name == "pow":
        return np.abs(x), (random.uniform(-reach, reach, x.size) / np.log(np.abs(x))).astype(dtype)
    return (x, random.permutation(x)) if name == "rem" else (x,)


def worst_error(name, dtype, cpu, count=COUNT):
    xs = arguments(name, dtype, count)
    specs = {f"x{i}": Spec(x.shape, x.dtype) for i, x in enumerate(xs)}
    (found,) = af.compile(build_program(specs, getattr(core, name)), cpu=cpu, cache=False)(*xs)
    exact = EXACT[name](
        *(x.astype(np.float64 if dtype == np.float32 else np.longdouble) for x in xs)
    )
    finite = np.isfinite(exact.astype(dtype))
    np.testing.assert_array_equal(found[~finite], exact.astype(dtype)[~finite])
    return (np.abs(found - exact) / np.spacing(np.abs(exact).astype(dtype)))[finite].max()


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXACT)
def test_error_is_as_stated(name, dtype, cpu):
    if dtype == np.float64 and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("this platform has no float wider than float64 to compare with")
    with np.errstate(all="ignore"):
        assert worst_error(name, dtype, cpu) <= stated(name, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_limits_are_reached_and_never_passed(dtype):
    """A masked softmax, a saturated gate and GELU's negative tail all count on these."""
    x = np.append(np.linspace(0, 30, 100_001), [1e4, 1e30, np.inf]).astype(dtype)
    module = build_program(
        {"x": Spec(x.shape, x.dtype)}, lambda x: [core.tanh(x), core.erf(x), core.exp(-x)]
    )
    tanh, erf, exp = af.compile(module)(x)
    assert (tanh[0], erf[0], exp[0]) == (0, 0, 1)
    assert tanh.max() == erf.max() == exp.max() == 1
    assert (tanh[x >= 20] == 1).all()
    assert (erf[x >= 6] == 1).all()
    assert (exp[-3:] == 0).all()
