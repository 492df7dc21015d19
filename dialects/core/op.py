"""The base of `core`'s ops: a shape rule and a NumPy meaning, from which the rest derives."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ...errors import Error
from ..declared import REQUIRED, DeclaredOp, define
from ..shapes import Array, Spec, spec_of, type_of
from ..symbols import symbols_in
from ..symbols.questions import is_guarding, trusting_hints
from .exactness import KEEPS, Exactness
from .external import CFunction
from .sampling import Draw


class Kind(StrEnum):
    """How an op's elements are computed, and so what it can share a kernel with."""

    MAP = "map"
    """Each alone, wherever it is needed."""
    REDUCTION = "reduction"
    TILED = "contraction"
    """A tile of registers at a time: products, convolutions and pools."""
    SERIAL = "serial"
    """In loops of the op's own."""


class TensorOp(DeclaredOp):
    """An op that gives one tensor and has no other effect."""

    traits = traits_def(Pure())

    @property
    def result(self) -> SSAValue:
        return self.results[0]

    @property
    def spec(self) -> Spec:
        return spec_of(self.results[0].type)


class CoreOp(TensorOp):
    """An op on static tensors with one result.

    `infer` takes the operands' `Spec`s and returns the result's, or raises `Error`; `evaluate`
    does the same on arrays. The keyword-only parameters of `infer` are the op's attributes.
    `sample` draws operands and attributes that are likely to be legal: by default, tensors alike.
    `EXACTNESS` says what becomes of floats that have no rounding error.

    To be compiled, a plugin's op needs a legalisation, a template, or a `C_FUNCTION`.
    """

    KIND: ClassVar[Kind] = Kind.SERIAL
    COST: ClassVar[int] = 1
    """About how many vector instructions the op takes for one register."""

    C_FUNCTION: ClassVar[CFunction | None] = None
    EXACTNESS: ClassVar[Exactness] = KEEPS

    @staticmethod
    def infer(*operands: Any, **attrs: Any) -> Spec:
        raise NotImplementedError

    @staticmethod
    def evaluate(*operands: Any, **attrs: Any) -> Array:
        raise NotImplementedError

    @staticmethod
    def sample(draw: Draw) -> None:
        first = draw.tensor(0)
        for index in range(1, draw.arity):
            draw.tensor(index, shape=first.shape, dtype=first.dtype)

    @classmethod
    def of(
        cls,
        operands: Sequence[SSAValue],
        attrs: Mapping[str, Any],
        location: LocationAttr | None = None,
    ) -> Self:
        spec = cls.result_spec([spec_of(operand.type) for operand in operands], attrs)
        return cls.make(operands, attrs, [type_of(spec)], location)

    @classmethod
    def takes_symbols(cls) -> bool:
        """A plugin's op was written for ints."""
        return cls.name.startswith("core.")

    @classmethod
    def result_spec(cls, operands: Sequence[Spec], attrs: Mapping[str, Any]) -> Spec:
        """`infer`. Its checks need guards only in a legalisation: a rewrite keeps them true."""
        if not cls.takes_symbols():
            for size in symbols_in([spec.shape for spec in operands]):
                operator.index(size.size)
        elif not is_guarding() and symbols_in([*(spec.shape for spec in operands), dict(attrs)]):
            with trusting_hints():
                return cls.infer(*operands, **attrs)
        return cls.infer(*operands, **attrs)

    @classmethod
    def compute(cls, arrays: Sequence[Array], attrs: Mapping[str, Any]) -> Array:
        """`evaluate`, silent about overflow, and an array even at rank 0."""
        with np.errstate(all="ignore"):
            return np.asarray(cls.evaluate(*arrays, **attrs))

    def operand_spec(self, position: int) -> Spec:
        return spec_of(self.operands[position].type)

    @property
    def flops(self) -> int:
        """How many operations a profile credits it with."""
        return self.operand_spec(0).size if self.operands else 0

    def verify_(self) -> None:
        super().verify_()
        if len(self.results) != 1 or self.regions:
            raise VerifyException(f"{self.name} has one result and no region")
        try:
            specs = [spec_of(operand.type) for operand in self.operands]
            require(all(spec.is_static for spec in specs), "shapes must be static")
            with trusting_hints():
                inferred, declared = type(self).infer(*specs, **self.attrs), self.spec
        except Error as error:
            raise VerifyException(f"{self.name}: {error.message}") from None
        except (TypeError, AttributeError) as error:
            raise VerifyException(f"{self.name}: wrong operands or attributes: {error}") from None
        if not inferred.is_like(declared):
            raise VerifyException(f"{self.name} gives {inferred}, not {declared}")


C = TypeVar("C", bound=CoreOp)


def core_op(cls: type[C]) -> type[C]:
    """Complete a `CoreOp` subclass, as `irdl_op_definition` does for other ops."""
    keywords = [
        p for p in inspect.signature(cls.infer).parameters.values() if p.kind is p.KEYWORD_ONLY
    ]
    cls.ATTRS = {p.name: REQUIRED if p.default is p.empty else p.default for p in keywords}
    if list(cls.ATTRS.values()) == [REQUIRED]:
        cls.BARE_ATTR = keywords[0].name
    return define(cls)


def require(holds: bool, message: str) -> None:
    """Raise `Error` with this message unless the condition holds."""
    if not holds:
        raise Error(message)
