"""The names of `anchorfuse.extend` that need xDSL."""

from .dialects import core, program
from .dialects.core import ops as core_ops
from .dialects.core.builder import Builder, Value
from .dialects.core.op import CoreOp, core_op, require
from .dialects.core.ops import ConstantOp
from .dialects.declared import REQUIRED, DeclaredOp, attrs_of, declare, decode, encode
from .dialects.locations import error_at, fuse_locations, location_of, spans_of
from .dialects.operand import Arg, Attr, term
from .dialects.program import build_program
from .dialects.shapes import (
    DTYPES,
    OPEN,
    Array,
    Dim,
    DType,
    Ints,
    Scalar,
    Shape,
    Spec,
    dtype_of,
    element_type,
    spec_of,
    type_of,
)
from .dialects.weights import Weight, WeightAttr
from .rewrites.context import CompileContext
from .rewrites.fusion import FusionRule, Merge, fusion_rule
from .rewrites.legalise import compositions
from .rewrites.legalise.driver import Legalisations, Legaliser, Lowered

__all__ = [
    "DTYPES",
    "OPEN",
    "REQUIRED",
    "Arg",
    "Array",
    "Attr",
    "Builder",
    "CompileContext",
    "ConstantOp",
    "CoreOp",
    "DType",
    "DeclaredOp",
    "Dim",
    "FusionRule",
    "Ints",
    "Legalisations",
    "Legaliser",
    "Lowered",
    "Merge",
    "Scalar",
    "Shape",
    "Spec",
    "Value",
    "Weight",
    "WeightAttr",
    "attrs_of",
    "build_program",
    "compositions",
    "core",
    "core_op",
    "core_ops",
    "declare",
    "decode",
    "dtype_of",
    "element_type",
    "encode",
    "error_at",
    "fuse_locations",
    "fusion_rule",
    "location_of",
    "program",
    "require",
    "spans_of",
    "spec_of",
    "term",
    "type_of",
]  # fmt: skip
