"""Spell QNN's operators in plain Relay, by legalising each and reading the `core` ops back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects.core.folding import known_value
from ...dialects.declared import attrs_of
from ...dialects.relay import ops
from ...dialects.relay.expressions import Constant, Expr, Function, Tuple, TupleGetItem
from ...dialects.relay.traversal import rewrite
from ...dialects.relay.types import TensorType, TupleType
from ...dialects.shapes import OPEN, Shape, spec_of
from .building import call, calls, spread_spans
from .result_types import legalise_call

_RENAMED = {
    **{
        name: name for name in ("abs", "add", "erf", "exp", "floor", "log", "sqrt", "tanh", "trunc")
    },
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
    "max": "maximum",
    "min": "minimum",
    "eq": "equal",
    "lt": "less",
    "le": "less_equal",
    "and": "bitwise_and",
    "shl": "left_shift",
    "shr": "right_shift",
    "select": "where",
}


def _reshape(x: Expr, *, shape: Shape) -> Expr:
    return call("reshape", x, newshape=shape, allowzero=True)


def _broadcast(x: Expr, before: Shape, *, shape: Shape, axes: Shape) -> Expr:
    sizes = dict(zip(axes, before, strict=True))
    aligned = _reshape(x, shape=tuple(sizes.get(axis, 1) for axis in range(len(shape))))
    return call("broadcast_to", aligned, shape=shape)


def _spelled(op: Operation, xs: list[Expr]) -> Expr | None:
    name, attrs = op.name.removeprefix("core."), attrs_of(op)
    specs, dtype = [spec_of(x.type) for x in op.operands], spec_of(op.results[0].type).dtype.name
    match name:
        case _ if name in _RENAMED:
            return call(_RENAMED[name], *xs)
        case "cast" | "bitcast":
            return call("cast" if name == "cast" else "reinterpret", *xs, dtype=dtype)
        case "reshape":
            return _reshape(*xs, **attrs)
        case "broadcast":
            return _broadcast(xs[0], specs[0].shape, **attrs)
        case "transpose":
            return call("transpose", *xs, axes=attrs["perm"])
        case "concat":
            return call("concatenate", Tuple(xs), **attrs)
        case "gather":
            return call("take", *xs, **attrs)
        case "reduce" if attrs["kind"] in ("add", "max"):
            return call("sum" if attrs["kind"] == "add" else "max", *xs, axis=attrs["axes"])
        case "matmul" if specs[1].rank == 2:
            return call("nn.dense", xs[0], call("transpose", xs[1]), out_dtype=dtype)
        case "matmul":
            return call("nn.batch_matmul", *xs, out_dtype=dtype, transpose_b=False)
        case "conv":
            return call(
                "nn.conv2d",
                call("transpose", xs[0], axes=(0, 3, 1, 2)),
                call("transpose", xs[1], axes=(3, 2, 0, 1)),
                strides=attrs["strides"],
                padding=attrs["low"] + attrs["high"],
                dilation=attrs["dilations"],
                groups=attrs.get("groups", 1),
                out_layout="NHWC",
                out_dtype=dtype,
            )
        case _:
            return None


def _operand(old: Expr, new: Expr, note: Callable[[Expr], None]) -> Any:
    """What `legalise_call` takes for it. The parts that are not constants are noted in order."""
    if isinstance(new, Constant):
        return new.data.array
    if isinstance(old, Tuple) and isinstance(new, Tuple):
        return [_operand(a, b, note) for a, b in zip(old.fields, new.fields, strict=True)]
    type = old._checked_type_
    if isinstance(type, TupleType):
        fields = [TupleGetItem(new, index) for index in range(len(type.fields))]
        for field, each in zip(fields, type.fields, strict=True):
            field._checked_type_ = each
        return [_operand(field, field, note) for field in fields]
    if not isinstance(type, TensorType) or OPEN in type.shape:
        raise old.error("CanonicalizeOps needs every size to be known")
    note(new)
    return type.spec


def _change(old: Any, new: Any) -> Expr:
    if not calls(new) or not new.op.name.startswith("qnn."):
        return new
    inputs: list[Expr] = []
    operands = [_operand(a, b, inputs.append) for a, b in zip(old.args, new.args, strict=True)]
    made = ops.OPS[new.op.name].make((), new.plain_attrs, [ops.UNKNOWN])
    result = legalise_call(made, operands)
    last, block = result.ssa, result.builder.block
    found: dict[SSAValue, Expr] = dict(zip(block.args, inputs, strict=True))
    for op in block.ops:
        if not op.operands and (known := known_value(op.results[0])) is not None:
            found[op.results[0]] = Constant(np.array(known, order="C"))
        elif (spelled := _spelled(op, [found[x] for x in op.operands])) is not None:
            found[op.results[0]] = spelled
        else:
            message = f"CanonicalizeOps is not offered for {new.op.name}"
            raise old.error(message, help="relay.build takes QNN's operators as they are")
    return spread_spans(found[last], old, [*inputs, *new.args])


def canonicalise_qnn(function: Function) -> Function:
    """The function must have its types."""
    return rewrite(function, _change)
