"""Complex tensors, as a real part and an imaginary one, and Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ....extend import Ints, Legaliser, Value, core, require
from ....extend import compositions as c
from .elementwise import promoted
from .table import LEGALISATIONS, Complex, gives_complex, legalises

Function = Callable[..., Any]


def _as_complex(b: Legaliser, x: Any) -> Any:
    if isinstance(x, list):
        items = [_as_complex(b, item) for item in x]
        return Complex([z.real for z in items], [z.imag for z in items])
    if isinstance(x, Complex):
        return x
    return Complex(x, b.full(x.shape, 0, x.dtype) if type(x) is Value else 0)


def _zipped(real: Any, imag: Any) -> Any:
    is_several = isinstance(real, tuple)
    return tuple(map(Complex, real, imag)) if is_several else Complex(real, imag)


def _linear(b: Legaliser, function: Function, *operands: Any) -> Any:
    parts = zip(*(_as_complex(b, x).parts for x in operands), strict=True)
    return _zipped(*(function(*each) for each in parts))


def _linear_in_first(b: Legaliser, function: Function, z: Complex, *rest: Any) -> Any:
    return _zipped(function(z.real, *rest), function(z.imag, *rest))


def _bilinear(b: Legaliser, times: Function, x: Any, y: Any) -> Complex:
    if not isinstance(y, Complex):
        return Complex(times(x.real, y), times(x.imag, y))
    if not isinstance(x, Complex):
        return Complex(times(x, y.real), times(x, y.imag))
    real = times(x.real, y.real) - times(x.imag, y.imag)
    return Complex(real, times(x.real, y.imag) + times(x.imag, y.real))


def _divided(b: Legaliser, divide: Function, x: Any, y: Any) -> Complex:
    if not isinstance(y, Complex):
        return _linear_in_first(b, divide, x, y)
    size = (c.hypot if isinstance(y.real, Value) else math.hypot)(*y.parts)
    times = lambda x, y: promoted(b, core.mul, x, y)
    turned = _bilinear(b, times, x, Complex(y.real / size, -y.imag / size))
    return _linear_in_first(b, divide, turned, size)


def _polar(size: Value, angle: Value) -> Complex:
    return Complex(size * core.cos(angle), size * core.sin(angle))


def _real_angle(x: Value) -> Value:
    return core.select(c.isnan(x), x, c.cast(x < 0, x.dtype) * math.pi)


def _converted(b: Legaliser, convert: Function, x: Any) -> Any:
    if gives_complex(b.op):
        return _linear(b, convert, x)
    y = convert(x.real)
    return y | convert(x.imag) if y.dtype == bool else y


def _padded(b: Legaliser, pad: Function, z: Complex) -> Complex:
    require(b.op.attrs["value"] == 0, "a complex tensor is padded only with 0")  # pyright: ignore
    return _linear_in_first(b, pad, z)


_FIRST = """alias clone detach diagonal embedding expand flip gather index.Tensor index_select
lift_fresh_copy mean mean.dim mul.Scalar div.Scalar neg _neg_view permute repeat select.int
slice.Tensor split_with_sizes squeeze.dim squeeze.dims sum.dim_IntList unfold unsqueeze view
_unsafe_view"""

LEGALISATIONS.on_complex = {
    **dict.fromkeys(_FIRST.split(), _linear_in_first),
    **dict.fromkeys("add.Tensor sub.Tensor cat copy slice_scatter select_scatter".split(), _linear),
    **dict.fromkeys(("mul.Tensor", "mm", "bmm"), _bilinear),
    **dict.fromkeys(
        "list complex polar view_as_complex view_as_real _conj _conj_physical _fft_r2c _fft_c2r "
        "_fft_c2c".split(),
        lambda b, function, *operands: function(*operands),
    ),
    "div.Tensor": _divided,
    "_to_copy": _converted,
    "constant_pad_nd": _padded,
    "sym_size.int": lambda b, size, z: size(z.real),
    "abs": lambda b, _, z: c.hypot(*z.parts),
    "angle": lambda b, _, z: c.atan2(z.imag, z.real),
    "exp": lambda b, _, z: _polar(core.exp(z.real), z.imag),
}

legalises("polar")(_polar)
legalises("view_as_complex")(lambda x: Complex(*c.unstack(x, -1)))
legalises("view_as_real")(lambda z: c.stack(z.parts, -1))
legalises("_conj _conj_physical")(lambda z: Complex(z.real, -z.imag) if type(z) is Complex else z)
legalises("_neg_view")(core.neg)
legalises("angle")(lambda b, x: promoted(b, _real_angle, x, floats=True))


@legalises("complex")
def _complex(real: Any, imag: Any) -> Complex:
    if not isinstance(real, Value):
        return Complex(real, imag)
    shape = c.broadcast_shape(real.shape, imag.shape)
    return Complex(c.broadcast_to(real, shape), c.broadcast_to(imag, shape))


def _along(
    parts: Sequence[Value], axis: int, scaling: int, *, length: int | None = None, **how: bool
) -> list[Value]:
    """`scaling` 0, 1 and 2 divide by 1, by the root of the length, and by the length."""
    length = parts[0].shape[axis] if length is None else length
    made = c.dft(c.stack([c.moveaxis(x, axis, -1) for x in parts], -1), length, **how)
    factor = length ** (how["inverse"] - scaling / 2)
    return [c.moveaxis(y, -1, axis) for y in c.unstack(made * factor, -1)]


@legalises("_fft_c2c")
def _fft(z: Complex, *, dim: Ints, normalization: int, forward: bool) -> Complex:
    for axis in dim:
        z = Complex(*_along(z.parts, axis, normalization, inverse=not forward, onesided=False))
    return z


@legalises("_fft_r2c")
def _real_fft(x: Value, *, dim: Ints, normalization: int, onesided: bool) -> Complex:
    z = Complex(*_along([x], dim[-1], normalization, inverse=False, onesided=onesided))
    return _fft(z, dim=dim[:-1], normalization=normalization, forward=True)


@legalises("_fft_c2r")
def _inverse_real_fft(z: Complex, *, dim: Ints, normalization: int, last_dim_size: int) -> Value:
    z = _fft(z, dim=dim[:-1], normalization=normalization, forward=False)
    how = {"inverse": True, "onesided": True}
    return _along(z.parts, dim[-1], normalization, length=last_dim_size, **how)[0]
