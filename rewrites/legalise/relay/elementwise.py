"""Operators that work on each element alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....dialects import core
from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.relay.operators import OPERATORS
from ....dialects.relay.types import dtype_named
from ...language import Rewrite, Tensor, op, rewrite, rule
from .. import compositions as c
from .table import LEGALISATIONS, legalises, same_dtype


def _rename_unary(name: str, build: Callable[[Tensor], Tensor]) -> None:
    @LEGALISATIONS.add_rule
    @rule(name=f"relay_{name}")
    def _(x: Tensor) -> Rewrite:
        """The same function under `core`'s name."""
        return rewrite(op(OPERATORS[name].ir_name)(x), to=build(x))


def _rename_binary(name: str, build: Callable[[Tensor, Tensor], Tensor]) -> None:
    @LEGALISATIONS.add_rule
    @rule(name=f"relay_{name}")
    def _(a: Tensor, b: Tensor) -> Rewrite:
        """The same function under `core`'s name, with the broadcast spelled out."""
        return rewrite(op(OPERATORS[name].ir_name)(a, b), to=build(a, b))


_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "negative": core.neg,
    "abs": core.abs,
    "bitwise_not": core.not_,
    "sqrt": core.sqrt,
    "exp": core.exp,
    "fast_exp": core.exp,
    "log": core.log,
    "tanh": core.tanh,
    "fast_tanh": core.tanh,
    "erf": core.erf,
    "fast_erf": core.erf,
    "sin": core.sin,
    "cos": core.cos,
    "atan": core.atan,
    "nn.relu": lambda x: core.max(x, 0),
}
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": core.add,
    "subtract": core.sub,
    "divide": core.div,
    "mod": core.rem,
    "trunc_mod": core.rem,
    "power": core.pow,
    "maximum": core.max,
    "minimum": core.min,
    "equal": core.eq,
    "not_equal": core.ne,
    "less": core.lt,
    "less_equal": core.le,
    "greater": lambda a, b: core.lt(b, a),
    "greater_equal": lambda a, b: core.le(b, a),
    "bitwise_and": core.and_,
    "bitwise_or": core.or_,
    "bitwise_xor": core.xor,
    "left_shift": core.shl,
    "right_shift": core.shr,
}
for _name, _unary in _UNARY.items():
    _rename_unary(_name, _unary)
for _name, _binary in _BINARY.items():
    _rename_binary(_name, _binary)

_COMPOSED = (
    "rsqrt log2 log10 sigmoid tan asin acos sinh cosh asinh acosh atanh isfinite isinf isnan"
)
for _name in _COMPOSED.split():
    legalises(_name)(getattr(c, _name))


def _logical(build: Callable[..., Any]) -> Callable[..., Value]:
    return lambda *xs: build(*(c.cast(x, bool) for x in xs))


legalises("floor")(c.floor)
legalises("ceil")(c.ceil)
legalises("trunc")(c.trunc)
legalises("round")(c.round_half_away)
legalises("logical_not")(_logical(core.not_))
legalises("logical_and")(_logical(core.and_))
legalises("logical_or")(_logical(core.or_))
legalises("logical_xor")(_logical(core.xor))


@legalises("copy", "on_device", "annotation.stop_fusion", "annotation.checkpoint")
@legalises("annotation.compiler_begin", "annotation.compiler_end")
def unchanged(x: Value, **_: Any) -> Value:
    return x


@legalises("nn.dropout")
def dropout(x: Value, *, rate: float) -> list[Value]:
    return [x, x.builder.full(x.shape, 1, x.dtype)]


@legalises("multiply")
def multiply(a: Value, b: Value) -> Value:
    return a & b if a.dtype == b.dtype == bool else a * b


@legalises("trunc_divide")
def trunc_divide(a: Value, b: Value) -> Value:
    return c.trunc(a / b)


@legalises("floor_divide")
def floor_divide(a: Value, b: Value) -> Value:
    return core.floor(a / b) if a.dtype.kind == "f" else c.floor_divide(a, b)


@legalises("floor_mod")
def floor_mod(a: Value, b: Value) -> Value:
    return a - core.floor(a / b) * b if a.dtype.kind == "f" else c.floor_mod(a, b)


@legalises("sign")
def sign(x: Value) -> Value:
    """Of NaN, 0."""
    return c.cast(x > 0, x.dtype) - c.cast(x < 0, x.dtype)


@legalises("clip")
def clip(x: Value, *, a_min: float, a_max: float) -> Value:
    """`a_min` wins if the bounds cross."""
    require(not np.isnan([a_min, a_max]).any(), "a bound is NaN")
    return c.clip(x, a_min, max(a_min, a_max))


@legalises("cast")
def cast(x: Value, *, dtype: str) -> Value:
    return c.cast(x, dtype_named(dtype))


@legalises("cast_like")
def cast_like(x: Value, like: Value) -> Value:
    return c.cast(x, like.dtype)


@legalises("reinterpret")
def reinterpret(x: Value, *, dtype: str) -> Value:
    return core.bitcast(x, dtype=dtype_named(dtype))


@legalises("where")
def where(condition: Value, a: Value, b: Value) -> Value:
    return core.select(c.cast(condition, bool), a, b)


@legalises("nn.leaky_relu")
def leaky_relu(x: Value, *, alpha: float) -> Value:
    return c.leaky_relu(x, c.cast(x.builder.constant(alpha), x.dtype))


def channel_vector(what: str, vector: Value, x: Value, axis: int) -> Value:
    """`vector`, if it has one element for each index of `x` along `axis`."""
    count = x.shape[c.normalise_axis(axis, x.rank)]
    problem = f"{what} is {vector.spec}, but axis {axis} of {x.spec} needs {count} elements"
    require(vector.shape == (count,), problem)
    same_dtype(x, vector)
    return vector


@legalises("nn.prelu")
def prelu(x: Value, alpha: Value, *, axis: int) -> Value:
    return c.leaky_relu(x, c.along(channel_vector("alpha", alpha, x, axis), x, axis))


@legalises("nn.bias_add")
def bias_add(x: Value, bias: Value, *, axis: int) -> Value:
    return x + c.along(channel_vector("the bias", bias, x, axis), x, axis)
