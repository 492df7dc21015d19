"""The table of legalisations, and how they read the operands that stand for attributes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .... import limits
from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.paddle.attributes import UNDEFINED, dtype_named
from ....dialects.paddle.op import PaddleOp
from ....dialects.paddle.ops import PREFIX, declarations
from ....dialects.shapes import Array, DType
from ....errors import Error
from .. import compositions as c
from ..driver import Legalisations, Legaliser

IntArray: TypeAlias = Value | Sequence[Value]
"""A vector of integers, or a list of one-element tensors."""

F = TypeVar("F", bound=Callable[..., Any])

CHANNELS_FIRST = ("NCHW", "NCDHW", "NCL", "NCW", "NC", "AnyLayout")
CHANNELS_LAST = ("NHWC", "NDHWC", "NLC", "NWC")

LEGALISATIONS = Legalisations()
_DECLARED = declarations()


def legalises(*names: str) -> Callable[[F], F]:
    """Register a function for these ops and for their in-place twins, which mean the same.

    It takes the builder if its first parameter is `b`, then the operands, then the attributes that
    it names as keyword-only parameters.
    """

    def register(function: F) -> F:
        parameters = inspect.signature(function).parameters
        wanted = [key for key, each in parameters.items() if each.kind is each.KEYWORD_ONLY]
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        takes_builder = next(iter(parameters), None) == "b"

        def legalise(b: Legaliser, /, *operands: Any, **attrs: Any) -> Any:
            _require_operands(b, operands)
            given = attrs if takes_all else {key: attrs[key] for key in wanted if key in attrs}
            try:
                result = function(*([b] if takes_builder else []), *operands, **given)
            except (ValueError, IndexError, ArithmeticError, MemoryError) as failure:
                raise Error(f"its operands and attributes do not fit together: {failure}") from None
            if isinstance(result, Value):
                limits.check_tensor(result.shape, result.dtype.itemsize)
                return result if len(b.op.results) == 1 else [result]
            return result

        for name in (PREFIX + name for name in names):
            twins = [name + "_"] if _DECLARED.get(name + "_") is _DECLARED[name] else []
            LEGALISATIONS.of(name, *twins)(legalise)
        return function

    return register


def _require_operands(b: Legaliser, operands: Sequence[Any]) -> None:
    if isinstance(op := b.op, PaddleOp):
        op.check()
        for port, value, operand in zip(op.DECLARATION.inputs, op.operands, operands, strict=True):
            is_absent = getattr(value.owner, "name", None) == "pd_op.absent"
            require(operand is not None or is_absent, f"{port.name} exists only in training")


def known(value: Value, what: str) -> Array:
    if (array := value.known) is None:
        raise Error(f"{what} depends on the data, and must be known when the model is compiled")
    return array


def number(value: Value, what: str) -> Any:
    require(value.size == 1, f"{what} must be one number, not {value.spec}")
    return known(value, what).item()


def integer(value: Value, what: str) -> int:
    return int(number(value, what))


def items(values: IntArray) -> list[Value]:
    """The elements, each of rank 0."""
    if isinstance(values, Value):
        require(values.size <= 2 * limits.RANK, f"expected a short vector, not {values.spec}")
        return c.unstack(c.reshape(values, (values.size,)))
    return [c.reshape(value, ()) for value in values]


def integers(values: IntArray, what: str) -> list[int]:
    if isinstance(values, Value):
        require(values.size <= 1 << 16, f"{what} cannot be {values.spec}")
        return [int(n) for n in known(values, what).flat]
    return [integer(value, what) for value in values]


def bounded(shape: Sequence[int]) -> tuple[int, ...]:
    """A shape that is safe to make an array for."""
    require(min(shape, default=0) >= 0, f"{list(shape)} is not a shape")
    limits.check_tensor(shape, 8)
    return tuple(shape)


def scalar(value: Value, dtype: DType) -> Value:
    return c.cast(c.reshape(value, ()), dtype)


def dtype_or(name: str, otherwise: DType) -> DType:
    return otherwise if name == UNDEFINED else dtype_named(name)


def floating(x: Value) -> Value:
    return x if x.dtype.kind == "f" else c.cast(x, np.float32)


def is_channels_last(data_format: str) -> bool:
    require(data_format in CHANNELS_FIRST + CHANNELS_LAST, f"{data_format} is not a data format")
    return data_format in CHANNELS_LAST


def channel_axis(x: Value, data_format: str) -> int:
    return x.rank - 1 if is_channels_last(data_format) or x.rank < 2 else 1
