"""CHLO's special functions. Series are fitted here, from the functions' definitions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce, wraps
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from ....extend import Array, Value, core
from ....extend import compositions as c
from .table import legalises

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
"""Those of index 2, 4, 6 and so on."""

_SHIFT = 10
"""From here on, the asymptotic series are exact in float64."""


def _in_float64(function: Callable[..., Value]) -> Callable[..., Value]:
    @wraps(function)
    def widened(*xs: Value) -> Value:
        return c.cast(function(*(c.cast(x, np.float64) for x in xs)), xs[0].dtype)

    return widened


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    *rest, last = coefficients
    return reduce(lambda y, a: y * x + a, reversed(rest), x.builder.constant(last, x.dtype))


@c.on_floats
def _erf_inv(x: Value) -> Value:
    """Winitzki's approximation, and then Halley's method."""
    size = core.abs(x)
    log = core.log((1 - size) * (1 + size))
    middle = log * 0.5 + 2 / (math.pi * 0.147)
    y = core.sqrt(-log / 0.147 / (core.sqrt(middle * middle - log / 0.147) + middle))
    y = core.select(size < 0.01, size, y)
    for _ in range(3 if x.dtype == np.float64 else 2):
        excess = core.select(size < 0.5, core.erf(y) - size, (1 - size) - c.erfc(y))
        step = excess * core.exp(y * y) * (math.sqrt(math.pi) / 2)
        y = y - step / (1 + y * step)
    y = core.select(core.eq(size, 1), math.inf, y)
    return core.select(x < 0, -y, y)


def _is_pole(x: Value) -> Value:
    return (x <= 0) & core.eq(x, core.floor(x))


def _angle(x: Value) -> Value:
    return (x - core.round(x)) * math.pi


@_in_float64
def _lgamma(x: Value) -> Value:
    """Stirling's series, after a reflection and a shift."""
    z = core.select(x < 0.5, 1 - x, x)
    is_near = z < _SHIFT
    skipped = core.select(is_near, math.prod((z + i for i in range(1, _SHIFT)), start=z), 1)
    w = core.select(is_near, z + _SHIFT, z)
    terms = [n / (2 * k * (2 * k - 1)) for k, n in enumerate(_BERNOULLI, 1)]
    y = (w - 0.5) * (core.log(w) - 1) + (math.log(2 * math.pi) - 1) / 2 - core.log(skipped)
    y = core.select(core.eq(z, 1) | core.eq(z, 2), 0, y + _polynomial(terms, 1 / (w * w)) / w)
    y = core.select(x < 0.5, math.log(math.pi) - core.log(core.abs(core.sin(_angle(x)))) - y, y)
    return core.select(c.isinf(x), math.inf, y)


@_in_float64
def _digamma(x: Value) -> Value:
    z = core.select(x < 0.5, 1 - x, x)
    w = z + _SHIFT
    terms = [0, *(n / (2 * k) for k, n in enumerate(_BERNOULLI, 1))]
    y = core.log(w) - 0.5 / w - _polynomial(terms, 1 / (w * w))
    y = reduce(core.sub, (1 / (z + i) for i in range(_SHIFT)), y)
    y = core.select(x < 0.5, y - math.pi / c.tan(_angle(x)), y)
    return core.select(_is_pole(x), math.nan, y)


@_in_float64
def _zeta(s: Value, q: Value) -> Value:
    """Hurwitz's, by the Euler-Maclaurin formula."""
    w = q + _SHIFT
    power = core.pow(w, -s)
    y = reduce(core.add, (core.pow(q + i, -s) for i in range(_SHIFT)), power * (w / (s - 1) + 0.5))
    term = power * s / w
    for k, number in enumerate(_BERNOULLI, 1):
        y = y + term * (number / math.factorial(2 * k))
        term = term * (s + (2 * k - 1)) * (s + 2 * k) / (w * w)
    at_pole = core.select(core.eq(s % 2, 0), s.builder.constant(math.inf), math.nan)
    y = core.select(_is_pole(q), at_pole, y)
    y = core.select((s < 1) | ((q <= 0) & core.ne(s, core.floor(s))), math.nan, y)
    return core.select(core.eq(s, 1), math.inf, y)


@_in_float64
def _polygamma(n: Value, x: Value) -> Value:
    y = (n % 2 * 2 - 1) * core.exp(_lgamma(n + 1)) * _zeta(n + 1, x)
    y = core.select(core.eq(n, 0), _digamma(x), y)
    return core.select((n < 0) | core.ne(n, core.floor(n)), math.nan, y)


def _i1e_over_x(x: Array) -> Array:
    """By the midpoint rule, on an integral whose terms do not cancel."""
    angles = (np.arange(4096) + 0.5) * np.pi / 4096
    return (np.exp(-2 * x[:, None] * np.sin(angles / 2) ** 2) * np.sin(angles) ** 2).mean(1)


@cache
def _i1e_series() -> tuple[Array, Array]:
    near: Any = lambda u: _i1e_over_x(4 * (u + 1))
    far: Any = lambda u: _i1e_over_x(16 / (u + 1)) * (16 / (u + 1)) ** 1.5
    return chebyshev.chebinterpolate(near, 30), chebyshev.chebinterpolate(far, 26)


def _clenshaw(series: Array, u: Value) -> Value:
    last = before = u.builder.constant(0, u.dtype)
    for coefficient in series[:0:-1].tolist():
        last, before = (u + u) * last - before + coefficient, last
    return u * last - before + float(series[0])


@_in_float64
def _bessel_i1e(x: Value) -> Value:
    (near, far), size = _i1e_series(), core.abs(x)
    beyond = _clenshaw(far, 16 / size - 1) / core.sqrt(size) * c.sign(x)
    return core.select(size <= 8, _clenshaw(near, size / 4 - 1) * x, beyond)


legalises("chlo.erfc")(c.erfc)
for _function in (_erf_inv, _lgamma, _digamma, _zeta, _polygamma, _bessel_i1e):
    legalises(f"chlo.{_function.__name__[1:]}")(_function)
