"""The `buffer` dialect: kernels and views on memrefs. Allocations and copies are `memref`'s own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, cast

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import IsolatedFromAbove, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from ...dialects.declared import REQUIRED, DeclaredOp, define
from ...dialects.kernel.ops import FusedOp
from ...dialects.shapes import element_type, row_major_strides, spec_of
from ...dialects.weights import Weight, WeightAttr
from .layout import Layout, layout_of

RESULT = "af.result"
"""Marks the arguments of `@main` that the model's results are written to."""


def memref_type(layout: Layout) -> Attribute:
    shape, element = layout.spec.shape, element_type(layout.spec.dtype)
    if layout.strides == row_major_strides(shape):
        return builtin.MemRefType(element, shape)
    return builtin.MemRefType(element, shape, builtin.StridedLayoutAttr(layout.strides))


@define
class ConstantOp(DeclaredOp):
    """Memory that holds `value`, and is never written."""

    name = "buffer.constant"
    ATTRS: ClassVar[Mapping[str, Any]] = {"value": REQUIRED}
    traits = traits_def(Pure())

    @property
    def weight(self) -> Weight:
        return cast(WeightAttr, self.properties["value"]).data


@define
class ViewOp(DeclaredOp):
    """The operand's memory from byte `offset` on, under another type."""

    name = "buffer.view"
    ATTRS: ClassVar[Mapping[str, Any]] = {"offset": 0}
    traits = traits_def(Pure())

    def verify_(self) -> None:
        if len(self.operands) != 1 or len(self.results) != 1:
            raise VerifyException("buffer.view has one operand and one result")
        whole, part = layout_of(self.operands[0]), layout_of(self.results[0])
        if not 0 <= self.attrs["offset"] <= whole.nbytes - part.nbytes:
            raise VerifyException("buffer.view reaches outside its operand")


@define
class LaunchOp(DeclaredOp):
    """Run the kernel that ends the region, whose arguments are the contents of the first operands.

    The kernel's results go to the remaining operands. Its constants stand ahead of it.
    """

    name = "buffer.launch"
    traits = traits_def(IsolatedFromAbove(), NoTerminator())

    @property
    def kernel(self) -> FusedOp:
        return cast(FusedOp, self.regions[0].block.last_op)

    @property
    def written(self) -> tuple[SSAValue, ...]:
        return tuple(self.operands[len(self.regions[0].block.args) :])

    def verify_(self) -> None:
        if len(self.regions) != 1 or not isinstance(cast(Any, self.kernel), FusedOp):
            raise VerifyException("buffer.launch has one region, which ends in a kernel")
        tensors = [*self.regions[0].block.args, *self.kernel.results]
        if [spec_of(x.type) for x in tensors] != [layout_of(x).spec for x in self.operands]:
            raise VerifyException("the operands of buffer.launch do not fit its kernel")


BUFFER = Dialect("buffer", [ConstantOp, ViewOp, LaunchOp])
