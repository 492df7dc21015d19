"""Complex tensors, as a real part and an imaginary one, and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....extend import Ints, Legaliser, Value, attrs_of, core, require
from ....extend import compositions as c
from ..elements import is_complex
from .regions import kind_of
from .table import LEGALISATIONS, MOVES, Complex, as_bits, legalises

Function = Callable[..., Any]

legalises("complex")(lambda x, y: Complex(x, y))
legalises("real")(lambda z: z.real if isinstance(z, Complex) else z)
legalises("imag")(lambda z: _as_complex(z).imag)
legalises("chlo.conj")(lambda z: Complex(z.real, -z.imag) if isinstance(z, Complex) else z)


def _as_complex(x: Value | Complex) -> Complex:
    return x if isinstance(x, Complex) else Complex(x, x.builder.full(x.shape, 0, x.dtype))


def _by_parts(b: Legaliser, function: Function, *operands: Any) -> Complex:
    parts = ([x[i] if isinstance(x, Complex) else x for x in operands] for i in range(2))
    return Complex(*(function(*each) for each in parts))


def _summed(b: Legaliser, function: Function, *operands: Any) -> Complex:
    kind_of(b.op.regions[0], "on complex numbers, a region", "add sub set")
    return _by_parts(b, function, *operands)


def _bilinear(b: Legaliser | None, times: Function, x: Any, y: Any, *rest: Value) -> Complex:
    (p, q), (r, s) = _as_complex(x), _as_complex(y)
    real = times(p, r, *rest) - times(q, s, *rest)
    return Complex(real, times(p, s, *rest) + times(q, r, *rest))


def _quotient(x: Complex, y: Complex) -> Complex:
    size = c.hypot(*y)
    turned = _bilinear(None, core.mul, x, Complex(y.real / size, -y.imag / size))
    return Complex(*(core.select(core.eq(size, 0), p, q) / size for p, q in zip(x, turned)))


def _exp(z: Complex) -> Complex:
    size = core.exp(z.real)
    imag = core.select(core.eq(z.imag, 0), z.imag, size * core.sin(z.imag))
    return Complex(size * core.cos(z.imag), imag)


def _sqrt(z: Complex) -> Complex:
    large = core.sqrt(c.hypot(*z) * 0.5 + core.abs(z.real) * 0.5)
    small = core.select(core.eq(large, 0), 0, core.abs(z.imag) / large * 0.5)
    real, imag = core.select(z.real < 0, small, large), core.select(z.real < 0, large, small)
    return Complex(real, core.select(as_bits(z.imag, "i") < 0, -imag, imag))


def _compared(b: Legaliser, compare: Function, x: Complex, y: Complex) -> Value:
    direction = attrs_of(b.op)["comparison_direction"]
    require(direction in ("EQ", "NE"), "complex numbers have no order")
    return (core.and_ if direction == "EQ" else core.or_)(*map(compare, x, y))


def _converted(b: Legaliser, convert: Function, x: Any) -> Any:
    if is_complex(attrs_of(b.op)["dtype"]):
        return _by_parts(b, convert, _as_complex(x))
    y = convert(x.real)
    return y | convert(x.imag) if y.dtype == bool else y


def _reinterpreted(b: Legaliser, _: Function, x: Any) -> Any:
    """At the program's edge, a complex tensor is a real one with a last axis of 2."""
    if not isinstance(x, Complex):
        return Complex(*c.unstack(x, -1))
    return x if is_complex(attrs_of(b.op)["dtype"]) else c.stack(x, -1)


def _as_it_is(b: Legaliser, function: Function, *operands: Any) -> Any:
    return function(*operands)


LEGALISATIONS.on_complex = {
    **dict.fromkeys([*MOVES, "add", "subtract", "negate"], _by_parts),
    **dict.fromkeys(("reduce", "reduce_window", "dynamic_reduce_window", "scatter"), _summed),
    **dict.fromkeys(("multiply", "dot", "dot_general", "convolution", "dynamic_conv"), _bilinear),
    **dict.fromkeys(("real", "imag", "chlo.conj", "fft", "custom_call"), _as_it_is),
    **dict.fromkeys(("iota", "dynamic_iota"), lambda b, iota, *shape: _as_complex(iota(*shape))),
    "abs": lambda b, _, z: c.hypot(*z),
    "bitcast_convert": _reinterpreted,
    "chlo.square": lambda b, _, z: _bilinear(b, core.mul, z, z),
    "compare": _compared,
    "convert": _converted,
    "divide": lambda b, _, x, y: _quotient(x, y),
    "exponential": lambda b, _, z: _exp(z),
    "get_dimension_size": lambda b, size, z: size(z.real),
    "log": lambda b, _, z: Complex(core.log(c.hypot(*z)), c.atan2(z.imag, z.real)),
    "sqrt": lambda b, _, z: _sqrt(z),
}


def _transformed(x: Value | Complex, axis: int, length: int, **how: bool) -> Any:
    parts = [c.moveaxis(part, axis, -1) for part in (x if isinstance(x, Complex) else [x])]
    made = [
        c.moveaxis(y, -1, axis) for y in c.unstack(c.dft(c.stack(parts, -1), length, **how), -1)
    ]
    return Complex(*made) if len(made) == 2 else made[0]


@legalises("fft")
def _fft(x: Value | Complex, *, fft_type: str, fft_length: Ints) -> Value | Complex:
    require(fft_type in ("FFT", "IFFT", "RFFT", "IRFFT"), f"there is no transform {fft_type}")
    is_inverse = fft_type.startswith("I")
    axes = list(enumerate(fft_length, -len(fft_length)))
    for axis, length in axes if is_inverse else reversed(axes):
        x = _transformed(
            x, axis, length, inverse=is_inverse, onesided="R" in fft_type and axis == -1
        )
    return x
