"""The `onnx` dialect, declared from the `onnx` package's schemas.

One class serves an op in every opset: it has the attributes of all its versions, with the newest
defaults, and the module's `onnx.opsets` says which version is meant. An attribute that is a graph
holds the number of its region. Classes are made on demand, as a model uses few of them.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from xdsl.ir import Dialect, Operation, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.traits import Commutative, IsTerminator, Pure

from ...extend import REQUIRED, DeclaredOp, declare, decode
from .package import AttributeProto, OpSchema, all_schemas, default_of, newest_opset

OLDEST_OPSET = 7
OPSETS, IR_VERSION, METADATA = "onnx.opsets", "onnx.ir_version", "onnx.metadata"
DIMS = "onnx.dims"
"""On an input or output: the names of its open dimensions."""
STORED_AS = "onnx.stored_as"
"""On a constant: the file's element type, if the array had to be widened from it."""

_COMMUTATIVE = {"Add", "Mul", "And", "Or", "Xor", "Equal", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}


@irdl_attr_definition
class UnknownType(ParametrizedAttribute, TypeAttribute):
    """The type of a sequence, or of a tensor whose element type only legalisation will find."""

    name = "onnx.unknown"


UNKNOWN = UnknownType()

NoValueOp = declare("onnx.NoValue", traits=[Pure()], doc="An optional input that is left out.")
YieldOp = declare("onnx.Yield", traits=[Pure(), IsTerminator()], doc="The outputs of a subgraph.")
CustomOp = declare(
    "onnx.Custom",
    {"domain": REQUIRED, "op_type": REQUIRED, "settings": ()},
    doc="An op without a schema. `settings` are its attributes, as pairs of name and value.",
    stands_for=property(lambda op: op_name(*domain_and_type(op))),
)


def op_name(domain: str, op_type: str) -> str:
    return f"onnx.{domain}.{op_type}" if domain else f"onnx.{op_type}"


def domain_and_type(op: Operation) -> tuple[str, str]:
    if isinstance(op, CustomOp):
        return op.attrs["domain"], op.attrs["op_type"]
    domain, _, op_type = op.name.removeprefix("onnx.").rpartition(".")
    return domain, op_type


@cache
def versions() -> dict[tuple[str, str], list[OpSchema]]:
    """By domain and op type, the schemas in force from the oldest opset on, oldest first."""
    found: dict[tuple[str, str], list[OpSchema]] = defaultdict(list)
    for schema in sorted(all_schemas(), key=lambda s: s.since_version):
        history = found[schema.domain, schema.name]
        if not schema.domain and schema.since_version <= OLDEST_OPSET:
            history.clear()
        history.append(schema)
    return dict(found)


@cache
def schema_at(domain: str, op_type: str, opset: int) -> OpSchema | None:
    history = versions().get((domain, op_type), ())
    return next((schema for schema in reversed(history) if schema.since_version <= opset), None)


def opset_of(op: Operation, domain: str = "") -> int:
    """The opset that gives `op` its meaning: its module's, or else the newest."""
    if (opsets := op.get_toplevel_object()) and isinstance(opsets, Operation):
        listed = opsets.attributes.get(OPSETS)
        if listed is not None and domain in (by_domain := dict(decode(listed))):
            return by_domain[domain]
    return newest_opset(domain)


def plain_value(attribute: AttributeProto) -> Any:
    """An attribute of numbers or strings, with each float in its shortest spelling."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(plain(item) for item in value)
        if isinstance(value, float):
            return float(str(np.float32(value)))
        return value.decode() if isinstance(value, bytes) else value

    kind = AttributeProto.AttributeType.Name(attribute.type).lower()
    if kind in ("floats", "ints", "strings"):
        return plain(list(getattr(attribute, kind)))
    return plain(getattr(attribute, kind[0]))


@cache
def defaults_at(domain: str, op_type: str, opset: int) -> dict[str, Any]:
    """Each attribute of that version, with its default or None."""
    schema = schema_at(domain, op_type, opset)
    return {
        key: plain_value(default) if (default := default_of(attribute)).type else None
        for key, attribute in (schema.attributes if schema else {}).items()
    }


def op_class(op_type: str, domain: str = "") -> type[DeclaredOp]:
    """The class of an op that has a schema: `op_class("Conv")` is `onnx.Conv`."""
    return _declared(domain, op_type)


@cache
def _declared(domain: str, op_type: str) -> type[DeclaredOp]:
    *older, newest = versions()[domain, op_type]
    attrs: dict[str, Any] = {key: None for schema in older for key in schema.attributes}
    attrs |= defaults_at(domain, op_type, newest.since_version)
    traits = [Pure(), Commutative()] if op_type in _COMMUTATIVE else [Pure()]
    return declare(op_name(domain, op_type), dict(sorted(attrs.items())), traits=traits)


@cache
def dialect() -> Dialect:
    declared = [op_class(op_type, domain) for domain, op_type in sorted(versions())]
    return Dialect("onnx", [NoValueOp, YieldOp, CustomOp, *declared], [UnknownType])
