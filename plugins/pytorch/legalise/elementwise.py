"""Ops on each element, with PyTorch's promotion of dtypes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....extend import Legaliser, Value, core, require, same
from ....extend import compositions as c
from .table import (
    Number,
    Operand,
    common_dtype,
    default_float,
    fixed,
    legalises,
    tensor,
    working_dtype,
)

Function = Callable[..., Any]


def promoted(b: Legaliser, function: Function, *operands: Operand, floats: bool = False) -> Value:
    """The function in the operands' common dtype; with `floats`, in a float one."""
    dtype = common_dtype(b, *operands)
    if floats and dtype.kind != "f":
        dtype = default_float(b)
    working = working_dtype(dtype)
    # A number is not first rounded to float16, but a tensor is.
    given = [c.cast(x, dtype) if type(x) is Value and x.rank else x for x in operands]
    return c.cast(function(*(tensor(b, x, working) for x in given)), dtype)


def _in_common(b: Legaliser, function: Function, *operands: Operand) -> Value:
    dtype = common_dtype(b, *operands)
    return function(*(tensor(b, x, dtype) for x in operands))


def _ordered(compare: Function) -> Function:
    return lambda *xs: compare(*(c.cast(x, np.uint8) if x.dtype == bool else x for x in xs))


def _logical(function: Function) -> Function:
    return lambda *xs: function(*(c.cast(x, bool) for x in xs))


def _sign(x: Value) -> Value:
    """Of NaN it is 0."""
    return x if x.dtype == bool else c.cast(x > 0, x.dtype) - c.cast(x < 0, x.dtype)


def _sign_bit(x: Value) -> Value:
    if x.dtype.kind != "f":
        return c.cast(x, np.int64) < 0
    return core.bitcast(x, dtype=np.dtype(f"i{x.dtype.itemsize}")) < 0


_OF_FLOATS: dict[str, Function] = {
    **{name: getattr(core, name) for name in "sqrt exp log tanh erf sin cos atan".split()},
    **{
        name: getattr(c, name)
        for name in "acos acosh asin asinh atan2 atanh cosh expm1 log10 log1p log2 mish rsqrt "
        "sigmoid silu sinh tan".split()
    },
    "exp2": lambda x: core.pow(x.builder.constant(2, x.dtype), x),
    "erfc": lambda x: c.cast(c.erfc(c.cast(x, np.float64)), x.dtype),
    "hardsigmoid": c.hard_sigmoid,
    "hardswish": c.hard_swish,
    "hypot": c.hypot,
    "copysign.Tensor": lambda x, y: core.select(_sign_bit(x) ^ _sign_bit(y), -x, x),
    "reciprocal": lambda x: 1 / x,
}
_AS_THEY_ARE: dict[str, Function] = {
    "abs": lambda x: x if x.dtype == bool else core.abs(x),
    "neg": core.neg,
    "sign": _sign,
    "signbit": _sign_bit,
    "relu": c.relu,
    "isnan": c.isnan,
    "isinf": c.isinf,
    "bitwise_not": core.not_,
    **{name: getattr(c, name) for name in ("ceil", "floor", "trunc")},
    "round": c.round_half_even,
    **{f"logical_{name}": _logical(getattr(core, f"{name}_")) for name in ("and", "or", "not")},
    "logical_xor": _logical(core.xor),
}
_ARITHMETIC: dict[str, Function] = {
    "mul": core.mul,
    "fmod": core.rem,
    "remainder": c.floor_mod,
}
_IN_COMMON: dict[str, Function] = {
    "eq": core.eq,
    "ne": core.ne,
    **{name: _ordered(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "bitwise_and": core.and_,
    "bitwise_or": core.or_,
    "bitwise_xor": core.xor,
    "__lshift__": core.shl,
    "__rshift__": core.shr,
}


def _binary(name: str, build: Callable[..., Value]) -> None:
    """Its second operand is a tensor in one overload, and an attribute in the other."""
    legalises(f"{name}.Tensor")(build)
    legalises(f"{name}.Scalar")(lambda b, x, *, other, **attrs: build(b, x, other, **attrs))


def _with(how: Callable[..., Value], function: Function, **options: bool) -> Callable[..., Value]:
    return lambda b, *operands: how(b, function, *operands, **options)


for _name, _function in _OF_FLOATS.items():
    legalises(_name)(_with(promoted, _function, floats=True))
for _name, _function in _AS_THEY_ARE.items():
    legalises(_name)(_function)
for _name, _function in _ARITHMETIC.items():
    _binary(_name, _with(promoted, _function))
for _name, _function in _IN_COMMON.items():
    _binary(_name, _with(_in_common, _function))
for _name, _function in (("bitwise_left_shift", core.shl), ("bitwise_right_shift", core.shr)):
    legalises(f"{_name}.Tensor")(_with(_in_common, _function))
    legalises(f"{_name}.Tensor_Scalar")(
        lambda b, x, f=_function, *, other: _in_common(b, f, x, other)
    )
    legalises(f"{_name}.Scalar_Tensor")(
        lambda b, y, f=_function, *, self: _in_common(b, f, self, y)
    )
legalises("maximum")(_with(promoted, core.max))
legalises("minimum")(_with(promoted, core.min))
legalises("fmax")(_with(promoted, c.fmax))
legalises("fmin")(_with(promoted, c.fmin))
legalises("copysign.Scalar")(
    lambda b, x, *, other: promoted(b, _OF_FLOATS["copysign.Tensor"], x, other, floats=True)
)
legalises("floor_divide")(_with(promoted, c.floor_divide))
legalises("remainder.Scalar_Tensor")(lambda b, y, *, self: promoted(b, c.floor_mod, self, y))


def scaled(b: Legaliser, x: Value, factor: Number) -> Value:
    return (
        x if not isinstance(factor, Value) and same(factor, 1) else x * tensor(b, factor, x.dtype)
    )


def _add(b: Legaliser, x: Operand, y: Operand, *, alpha: Number) -> Value:
    return promoted(b, lambda x, y: x + scaled(b, y, alpha), x, y)


def _sub(b: Legaliser, x: Operand, y: Operand, *, alpha: Number) -> Value:
    return promoted(b, lambda x, y: x - scaled(b, y, alpha), x, y)


def _div(b: Legaliser, x: Operand, y: Operand, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return promoted(b, core.div, x, y, floats=True)
    ways = {"floor": c.floor_divide, "trunc": lambda x, y: c.trunc(x / y)}
    require(rounding_mode in ways, f"the rounding mode cannot be {rounding_mode}")
    return promoted(b, ways[rounding_mode], x, y)


_binary("add", _add)
_binary("sub", _sub)
_binary("div", _div)
legalises("div.Tensor_mode true_divide.Tensor")(_div)
legalises("div.Scalar_mode")(lambda b, x, *, other, **mode: _div(b, x, other, **mode))

_POWERS: dict[float, Function] = {
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: core.sqrt,
    -0.5: c.rsqrt,
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}


@legalises("pow.Tensor_Scalar")
def _power(b: Legaliser, x: Value, *, exponent: Number) -> Value:
    special = None if isinstance(exponent, Value) else _POWERS.get(exponent)
    return promoted(b, (lambda x, _: special(x)) if special else core.pow, x, exponent)


legalises("pow.Tensor_Tensor")(_with(promoted, core.pow))
legalises("pow.Scalar")(lambda b, exponent, *, self: promoted(b, core.pow, self, exponent))


@legalises("round.decimals")
def _round(b: Legaliser, x: Value, *, decimals: int) -> Value:
    unit = 10.0 ** abs(decimals)
    if decimals < 0:
        return promoted(b, lambda x: core.round(x / unit) * unit, x)
    return promoted(b, lambda x: core.round(x * unit) / unit, x)


@legalises("where.self")
def _where(b: Legaliser, test: Value, x: Operand, y: Operand) -> Value:
    return _in_common(b, lambda x, y: core.select(c.cast(test, bool), x, y), x, y)


@legalises("clamp.Tensor")
def _clamp(b: Legaliser, x: Value, low: Operand | None, high: Operand | None) -> Value:
    dtype = common_dtype(b, x, low, high)
    bounds = (None if each is None else tensor(b, each, dtype) for each in (low, high))
    return c.clip(c.cast(x, dtype), *bounds)


legalises("clamp")(lambda b, x, *, min, max: _clamp(b, x, min, max))


@legalises("hardtanh")
def _hardtanh(b: Legaliser, x: Value, *, min_val: Any, max_val: Any) -> Value:
    return c.clip(x, fixed(min_val, "the lower bound"), fixed(max_val, "the upper bound"))


@legalises("leaky_relu")
def _leaky_relu(b: Legaliser, x: Value, *, negative_slope: Number) -> Value:
    return promoted(b, c.leaky_relu, x, negative_slope)


@legalises("elu")
def _elu(b: Legaliser, x: Value, *, alpha: Number, scale: Number, input_scale: Number) -> Value:
    def elu(x: Value) -> Value:
        negative = scaled(b, c.expm1(scaled(b, x, input_scale)), alpha)
        return scaled(b, core.select(x > 0, x, negative), scale)

    return promoted(b, elu, x)


@legalises("gelu")
def _gelu(x: Value, *, approximate: str) -> Value:
    require(approximate in ("none", "tanh"), f"the approximation cannot be {approximate}")
    return c.gelu(x, approximate == "tanh")
