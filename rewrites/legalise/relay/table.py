"""The table of Relay's legalisations, and the checks that many of them share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from .... import limits
from ....dialects.core.builder import Value
from ....dialects.core.op import require
from ....dialects.relay.operators import OPERATORS, Operator
from ....dialects.relay.types import dtype_named
from ....dialects.shapes import Array, DType, Ints
from ....errors import Error
from ..driver import Legalisations, Legaliser, Lowered, flatten

F = TypeVar("F", bound=Callable[..., Any])

LEGALISATIONS = Legalisations()
LONGEST_TABLE = 1 << 26
"""Of the indices or coordinates that a legalisation works out ahead of the run."""


class DependsOnData(Error):
    """An operand that decides a shape is not known, or not yet."""


def check_operands(operator: Operator, operands: Sequence[Any]) -> None:
    for index, operand in enumerate(operands):
        if index < operator.tuples:
            fits = isinstance(operand, list) and all(isinstance(x, Value) for x in operand)
            require(fits and len(operand) > 0, f"operand {index + 1} must be a tuple of tensors")
        else:
            require(isinstance(operand, Value), f"operand {index + 1} must be a tensor")


def _checked(operator: Operator, function: Callable[..., Any], builder: bool) -> Callable[..., Any]:
    def legalise(b: Legaliser, /, *operands: Any, **attrs: Any) -> Lowered:
        check_operands(operator, operands)
        result: Lowered = function(*[b] * builder, *operands, **attrs)
        for value in flatten(result):
            limits.check_tensor(value.shape, value.dtype.itemsize)
        return result

    return legalise


def legalises(*names: str, builder: bool = False) -> Callable[[F], F]:
    """Register `function(*operands, **attrs)`. With `builder`, the builder comes first."""

    def register(function: F) -> F:
        for operator in (OPERATORS[name] for name in names):
            LEGALISATIONS.of(operator.ir_name)(_checked(operator, function, builder))
        return function

    return register


def dtype_or(name: str, default: Any) -> DType:
    return dtype_named(name) if name else np.dtype(default)


def choice(what: str, given: str, offered: Collection[str]) -> str:
    require(given in offered, f"{what} must be one of {', '.join(offered)}, not {given!r}")
    return given


def needed(what: str, value: Ints | None) -> Ints:
    if value is None:
        raise Error(f"the attribute {what} is missing")
    return value


def known(what: str, x: Value) -> Array:
    if (contents := x.known) is None:
        raise DependsOnData(f"{what} is computed at run time; a shape cannot depend on data")
    return contents


def known_ints(what: str, x: Value) -> Ints:
    require(x.dtype.kind in "iu" and x.rank <= 1, f"{what} must be integers, not {x.spec}")
    require(x.size <= 2 * limits.RANK, f"{what} has {x.size} elements")
    return tuple(known(what, x).reshape(-1).tolist())


def known_int(what: str, x: Value) -> int:
    require(x.size == 1, f"{what} must be one integer, not {x.spec}")
    return known_ints(what, x)[0]


def check_table(length: int) -> None:
    require(0 <= length <= LONGEST_TABLE, f"a size of {length} is not from 0 to {LONGEST_TABLE}")


def same_dtype(*xs: Value) -> None:
    for x in xs:
        require(x.dtype == xs[0].dtype, f"the dtypes differ: {xs[0].dtype} and {x.dtype}")
