"""Upstream MLIR ops that xDSL 0.75 lacks, or defines for scalars only."""

from __future__ import annotations

from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, MemRefType
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, var_operand_def


@irdl_op_definition
class PrefetchOp(IRDLOperation):
    name = "memref.prefetch"
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    isWrite = prop_def(BoolAttr)
    localityHint = prop_def(IntegerAttr)
    isDataCache = prop_def(BoolAttr)
