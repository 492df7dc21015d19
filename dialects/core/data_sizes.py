"""The ops that give values to symbols while a model runs, so that sizes can depend on data.

A type may name such a symbol only after the op that binds it. No value links the two, so nothing
that names one may move up across an op that `is_barrier`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...errors import Error
from ..declared import REQUIRED, DeclaredOp, define
from ..shapes import Shape, Spec, spec_of
from ..symbols import Size, Symbol, depends_on_data, same, symbols_in
from ..symbols.questions import Relation, trusting_hints
from .movement import ConcatOp
from .op import TensorOp

SIZE_SPEC = Spec((), np.dtype(np.int64))


def symbol_of(size: Size) -> Symbol | None:
    """The symbol that `size` is, if it is just one that comes from data."""
    return next((s for s in symbols_in(size) if s.from_data and s.size is size), None)


def bound_by(op: DeclaredOp) -> list[Symbol]:
    sizes: Any = op.attrs["sizes"]
    symbols = [symbol_of(size) for size in sizes] if isinstance(sizes, tuple) else [None]
    if None in symbols:
        raise VerifyException(f"{op.name} binds a list of symbols that are declared from_data")
    return [symbol for symbol in symbols if symbol]


@define
class BindOp(DeclaredOp):
    """From here on each of `sizes`, which are symbols, has the value of one int64 operand.

    A value outside its symbol's range is an error, which names `cause`.
    """

    name = "core.bind"
    ATTRS: ClassVar[Mapping[str, Any]] = {"sizes": REQUIRED, "cause": ""}
    sizes: tuple[Size, ...]
    cause: str

    def verify_(self) -> None:
        super().verify_()
        if self.results or [spec_of(x.type) for x in self.operands] != [SIZE_SPEC] * len(
            bound_by(self)
        ):
            raise VerifyException(
                f"core.bind takes one {SIZE_SPEC} for each size, and gives nothing"
            )


@define
class DrawOp(DeclaredOp):
    """From here on each symbol of `sizes` is the next number of the call's random stream."""

    name = "core.draw"
    ATTRS: ClassVar[Mapping[str, Any]] = {"sizes": REQUIRED}
    BITS: ClassVar[int] = 32
    sizes: tuple[Size, ...]

    def verify_(self) -> None:
        super().verify_()
        ranges = {(symbol.low, symbol.high) for symbol in bound_by(self)}
        if self.operands or self.results or ranges != {(0, (1 << self.BITS) - 1)}:
            raise VerifyException(f"core.draw only binds symbols of {self.BITS} bits")


@define
class RequireOp(DeclaredOp):
    """The run ends with `message`, unless `size` has this `relation` to 0."""

    name = "core.require"
    ATTRS: ClassVar[Mapping[str, Any]] = dict.fromkeys(("size", "relation", "message"), REQUIRED)
    size: Size
    relation: str
    message: str

    def verify_(self) -> None:
        super().verify_()
        if self.operands or self.results or self.relation not in list(Relation):
            raise VerifyException(f"core.require has only a size and one of {', '.join(Relation)}")


@define
class RecastOp(TensorOp):
    """A reshape whose two sides have as many elements, though their forms do not show it."""

    name = "core.recast"

    def verify_(self) -> None:
        dtypes = [spec_of(x.type).dtype for x in (*self.operands, *self.results)]
        if (len(self.operands), len(self.results)) != (1, 1) or dtypes[0] != dtypes[1]:
            raise VerifyException("core.recast has one operand and one result, of one dtype")


@define
class CarryOp(TensorOp):
    """Hands a tensor to a loop's state or a branch's result, whose sizes vary.

    As control passes, each symbol of the result takes the size that the operands have there, when
    they are joined along `axis`. All axes before that one have size 1, so a state that is the first
    operand grows where it lies.
    """

    name = "core.carry"
    ATTRS: ClassVar[Mapping[str, Any]] = {"axis": 0}
    axis: int

    @property
    def given(self) -> Shape:
        shapes = [spec_of(x.type).shape for x in self.operands]
        if len(shapes) == 1:
            return shapes[0]
        first, axis = shapes[0], self.axis
        return (*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :])

    @property
    def bindings(self) -> dict[Symbol, Size]:
        pairs = zip(self.spec.shape, self.given, strict=True)
        return {symbol: n for own, n in pairs if not same(own, n) and (symbol := symbol_of(own))}

    def verify_(self) -> None:
        if not self.operands or len(self.results) != 1:
            raise VerifyException("core.carry has operands and one result")
        own, parts = self.spec, [spec_of(x.type) for x in self.operands]
        axis, is_joined = self.axis, len(parts) > 1
        fits = {(x.rank, x.dtype) for x in parts} == {(own.rank, own.dtype)}
        fits = fits and (not is_joined or axis in range(own.rank))
        for x in parts if fits and is_joined else ():
            rest = parts[0].shape[axis + 1 :]
            fits &= same(x.shape[:axis], (1,) * axis) and same(x.shape[axis + 1 :], rest)
        if not (fits and all(same(n, m) or symbol_of(n) for n, m in zip(own.shape, self.given))):
            raise VerifyException(f"core.carry cannot make {own} of {', '.join(map(str, parts))}")
        if not all(
            isinstance(u.operation, scf.YieldOp | scf.WhileOp) for u in self.results[0].uses
        ):
            raise VerifyException("only scf.while and scf.yield can take what core.carry gives")


@define
class AppendOp(TensorOp):
    """A concat along axis 0 whose first operand is a state, which can then grow where it lies."""

    name = "core.append"

    @property
    def axis(self) -> int:
        return 0

    def verify_(self) -> None:
        try:
            with trusting_hints():
                joined = ConcatOp.infer(*(spec_of(x.type) for x in self.operands), axis=0)
        except Error as error:
            raise VerifyException(f"core.append: {error.message}") from None
        if len(self.results) != 1 or not joined.is_like(self.spec):
            raise VerifyException(f"core.append gives {joined}")


DATA_SIZE_OPS = (BindOp, DrawOp, RequireOp, RecastOp, CarryOp, AppendOp)


def carried(values: Sequence[SSAValue]) -> dict[Symbol, Size]:
    """What the symbols become, all at once, as these values are handed over."""
    carries = (value.owner for value in values if isinstance(value.owner, CarryOp))
    return {symbol: size for carry in carries for symbol, size in carry.bindings.items()}


def is_barrier(op: Operation) -> bool:
    kinds = BindOp | DrawOp | RequireOp
    if op.dialect_name() != "scf":
        return isinstance(op, kinds)
    return any(isinstance(inner, kinds | CarryOp) for inner in op.walk())


def sizes_named_by(op: Operation) -> list[Any]:
    """Nested tuples, as `symbols_in` takes them."""
    tensors = (x.type for x in (*op.operands, *op.results) if x.type.name == "tensor")
    attrs = op.attrs.values() if isinstance(op, DeclaredOp) and op.name != "core.constant" else ()
    return [*(spec_of(type).shape for type in tensors), *attrs]


def names_data_sizes(op: Operation) -> bool:
    return depends_on_data(sizes_named_by(op))


def bound_symbols(root: Operation) -> Iterator[Symbol]:
    for op in root.walk():
        if isinstance(op, BindOp | DrawOp):
            yield from bound_by(op)
        elif isinstance(op, CarryOp):
            yield from op.bindings


def unbound_uses(
    block: Block, outer: frozenset[Symbol] = frozenset()
) -> Iterator[tuple[Operation, Symbol]]:
    """Each op that names a symbol from data where that may have no value."""
    bound = set(outer)
    for op in block.ops:
        if isinstance(op, BindOp | DrawOp):
            bound.update(bound_by(op))
        elif isinstance(op, scf.WhileOp):
            bound.update(carried(op.operands))
        blocks = [inner for region in op.regions for inner in region.blocks]
        for inner in blocks if op.dialect_name() == "scf" else ():
            yield from unbound_uses(inner, frozenset(bound))
        if isinstance(op, scf.IfOp):
            ends = [inner.last_op.operands if inner.last_op else () for inner in blocks]
            bound.update(*map(carried, ends))
        named = op.given if isinstance(op, CarryOp) else sizes_named_by(op)
        if not isinstance(op, scf.YieldOp):
            yield from ((op, s) for s in symbols_in(named) - bound if s.from_data)
