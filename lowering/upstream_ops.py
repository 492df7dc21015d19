"""Upstream MLIR ops that xDSL 0.75 lacks, or defines for scalars only.

`DIALECTS` are xDSL's own with these ops put in; a context needs them to parse the lower rungs.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import new_class
from typing import Any, ClassVar, Self

from xdsl.dialects import arith, llvm, memref, vector
from xdsl.dialects.builtin import (
    ArrayAttr,
    BoolAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException


def _shape(type: Attribute) -> tuple[int, ...]:
    return type.get_shape() if isinstance(type, VectorType) else ()


def _truth_type(type: Attribute) -> Attribute:
    return VectorType(i1, _shape(type)) if _shape(type) else i1


@irdl_op_definition
class PrefetchOp(IRDLOperation):
    name = "memref.prefetch"
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    isWrite = prop_def(BoolAttr)
    localityHint = prop_def(IntegerAttr)
    isDataCache = prop_def(BoolAttr)


class _Cast(IRDLOperation):
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def verify_(self) -> None:
        if _shape(self.input.type) != _shape(self.result.type):
            raise VerifyException(f"{self.name} must keep the number of lanes")


class _Compare(IRDLOperation):
    PREDICATES: ClassVar[Sequence[str]]
    T: ClassVar = VarConstraint("T", AnyAttr())
    lhs = operand_def(T)
    rhs = operand_def(T)
    predicate = prop_def(IntegerAttr)
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.result.type != (wanted := _truth_type(self.lhs.type)):
            raise VerifyException(f"{self.name} must give {wanted}")

    def print(self, printer: Printer) -> None:
        how = self.PREDICATES[self.predicate.value.data]
        printer.print_string(f" {how}, " if self.dialect_name() == "arith" else f' "{how}" ')
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(" : ")
        printer.print_attribute(self.lhs.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        how = parser.parse_optional_str_literal() or parser.parse_identifier()
        if how not in cls.PREDICATES:
            parser.raise_error(f"{cls.name} has no predicate {how}")
        parser.parse_optional_punctuation(",")
        lhs = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        rhs = parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        return cls.create(
            operands=parser.resolve_operands([lhs, rhs], [type, type], parser.pos),
            result_types=[_truth_type(type)],
            properties={"predicate": IntegerAttr(cls.PREDICATES.index(how), i64)},
        )


@irdl_op_definition
class CmpiOp(_Compare):
    name = "arith.cmpi"
    PREDICATES: ClassVar[Sequence[str]] = arith.CMPI_COMPARISON_OPERATIONS


@irdl_op_definition
class CmpfOp(_Compare):
    name = "arith.cmpf"
    PREDICATES: ClassVar[Sequence[str]] = arith.CMPF_COMPARISON_OPERATIONS


@irdl_op_definition
class FCmpOp(_Compare):
    name = "llvm.fcmp"
    PREDICATES: ClassVar[Sequence[str]] = arith.CMPF_COMPARISON_OPERATIONS


class _Select(IRDLOperation):
    T: ClassVar = VarConstraint("T", AnyAttr())
    cond = operand_def()
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.cond.type not in (i1, _truth_type(self.result.type)):
            raise VerifyException(f"{self.name} needs one i1, or one for each lane")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(" : ")
        implied = self.cond.type == i1 and self.dialect_name() == "arith"
        printer.print_list(self.operand_types[int(implied) : 2], printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        bare = parser.Delimiter.NONE
        unresolved = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        *_, condition, type = [i1, *parser.parse_comma_separated_list(bare, parser.parse_type)]
        operands = parser.resolve_operands(unresolved, [condition, type, type], parser.pos)
        return cls.create(operands=operands, result_types=[type])


@irdl_op_definition
class ExtractElementOp(IRDLOperation):
    name = "llvm.extractelement"
    T: ClassVar = VarConstraint("T", AnyAttr())
    vector = operand_def(VectorType.constr(T))
    position = operand_def()
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


@irdl_op_definition
class ShuffleOp(IRDLOperation):
    """The mask is a list of integers, as in MLIR 19; xDSL's is the dense array of later ones."""

    name = "vector.shuffle"
    v1 = operand_def(VectorType)
    v2 = operand_def(VectorType)
    mask = prop_def(ArrayAttr[IntegerAttr])
    result = result_def(VectorType)
    traits = traits_def(Pure())

    @property
    def picks(self) -> list[int]:
        return [pick.value.data for pick in self.mask]

    def verify_(self) -> None:
        lanes = _shape(self.v1.type)[0] + _shape(self.v2.type)[0]
        if _shape(self.result.type) != (len(self.mask),) or max(self.picks) >= lanes:
            raise VerifyException(
                "vector.shuffle picks one lane of its operands for each of its own"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(f" {self.picks} : ")
        printer.print_list(self.operand_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        dense = vector.ShuffleOp.parse(parser)
        mask = ArrayAttr([IntegerAttr(pick, i64) for pick in dense.mask.get_values()])
        operands, dense.operands = list(dense.operands), []
        return cls.create(
            operands=operands, result_types=dense.result_types, properties={"mask": mask}
        )


def _named(base: type[IRDLOperation], name: str) -> type[Operation]:
    body = {"name": name, "__module__": __name__}
    made: Any = new_class(name.replace(".", "_"), (base,), exec_body=lambda ns: ns.update(body))
    return irdl_op_definition(made)


_CASTS = (
    *(f"arith.{name}" for name in ("fptosi", "fptoui", "sitofp", "uitofp")),
    *(f"arith.{name}" for name in ("trunci", "extsi", "extui")),
    *(f"llvm.{name}" for name in ("fptosi", "fptoui", "uitofp")),
)
OPS: dict[str, type[Operation]] = {
    op.name: op
    for op in (
        *(PrefetchOp, CmpiOp, CmpfOp, FCmpOp, ExtractElementOp, ShuffleOp),
        *(_named(_Cast, name) for name in _CASTS),
        *(_named(_Select, name) for name in ("arith.select", "llvm.select")),
    )
}


def _completed(dialect: Dialect) -> Dialect:
    ours = [op for op in OPS.values() if op.dialect_name() == dialect.name]
    theirs = [op for op in dialect.operations if op.name not in OPS]
    return Dialect(dialect.name, [*theirs, *ours], list(dialect.attributes))


LLVM = _completed(llvm.LLVM)
DIALECTS = (*map(_completed, (arith.Arith, memref.MemRef, vector.Vector)), LLVM)
