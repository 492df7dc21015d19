"""Python's operators on anything that `core`'s builders take."""

from __future__ import annotations

from typing import Self

from ..operand import Operand, term
from . import Literal, ops


class Arithmetic(Operand):
    """`/` and `%` are `core.div` and `core.rem`, so integers truncate. `==` is not overloaded."""

    def __neg__(self) -> Self:
        return term(ops.NegOp, self)

    def __invert__(self) -> Self:
        return term(ops.NotOp, self)

    def __add__(self, other: Self | Literal) -> Self:
        return term(ops.AddOp, self, other)

    def __sub__(self, other: Self | Literal) -> Self:
        return term(ops.SubOp, self, other)

    def __mul__(self, other: Self | Literal) -> Self:
        return term(ops.MulOp, self, other)

    def __truediv__(self, other: Self | Literal) -> Self:
        return term(ops.DivOp, self, other)

    def __mod__(self, other: Self | Literal) -> Self:
        return term(ops.RemOp, self, other)

    def __and__(self, other: Self | Literal) -> Self:
        return term(ops.AndOp, self, other)

    def __or__(self, other: Self | Literal) -> Self:
        return term(ops.OrOp, self, other)

    def __xor__(self, other: Self | Literal) -> Self:
        return term(ops.XorOp, self, other)

    def __lshift__(self, other: Self | Literal) -> Self:
        return term(ops.ShlOp, self, other)

    def __rshift__(self, other: Self | Literal) -> Self:
        return term(ops.ShrOp, self, other)

    def __lt__(self, other: Self | Literal) -> Self:
        return term(ops.LtOp, self, other)

    def __le__(self, other: Self | Literal) -> Self:
        return term(ops.LeOp, self, other)

    def __radd__(self, other: Self | Literal) -> Self:
        return term(ops.AddOp, other, self)

    def __rsub__(self, other: Self | Literal) -> Self:
        return term(ops.SubOp, other, self)

    def __rmul__(self, other: Self | Literal) -> Self:
        return term(ops.MulOp, other, self)

    def __rtruediv__(self, other: Self | Literal) -> Self:
        return term(ops.DivOp, other, self)

    def __gt__(self, other: Self | Literal) -> Self:
        return term(ops.LtOp, other, self)

    def __ge__(self, other: Self | Literal) -> Self:
        return term(ops.LeOp, other, self)
