"""Keep float32 between float16 ops, as ONNX Runtime does on a CPU.

An op on float16 is legalised on float32 operands. Its result has the dtype that the standard says,
and remembers what it was rounded from; the next op takes that. So a value is rounded only where a
cast, a sequence, the edge of a subgraph or an output needs it, and the other casts are dead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....extend import Legaliser, Value
from ....extend import compositions as c
from ..dialect import domain_and_type, opset_of, schema_at

_ABOUT_DTYPES = {
    "Cast", "CastLike", "BitCast", "EyeLike", "IsInf", "QuantizeLinear", "DequantizeLinear",
}  # fmt: skip
_CONTAINERS = ("Sequence", "SplitToSequence", "Optional")
# These lose nothing in float16, and would double the size of a table or a cache.
_MOVES = {
    "Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Reshape",
    "Shape", "Size", "Slice", "Split", "Squeeze", "TensorScatter", "Tile", "Transpose", "Unsqueeze",
}  # fmt: skip
_WRITES_INTO = {"Concat", "ScatterElements", "ScatterND", "TensorScatter"}
_CACHES = {
    ("com.microsoft", "Attention"): (4,),
    ("com.microsoft", "GroupQueryAttention"): (3, 4),
    ("com.microsoft", "MultiHeadAttention"): (6, 7),
}
"""Operands that stay float16 where they may be state, which is updated where it lies."""


class _Rounded(Value):
    def __init__(self, wide: Value) -> None:
        self.wide, self.narrow = wide, c.cast(wide, np.float16)
        known = self.narrow.known
        super().__init__(wide.builder, self.narrow.ssa if known is None else known)


def rounded(values: Sequence[Any]) -> list[Any]:
    """The same values, with no memory of more digits."""
    return [x.narrow if isinstance(x, _Rounded) else x for x in values]


def _is_half(x: Any) -> bool:
    return isinstance(x, Value) and x.dtype == np.float16


def _widened(x: Any) -> Any:
    return x.wide if isinstance(x, _Rounded) else c.widen(x) if _is_half(x) else x


def _gives_half(b: Legaliser, operands: Sequence[Any], output: int) -> bool:
    domain, op_type = domain_and_type(b.op)
    if (schema := schema_at(domain, op_type, opset_of(b.op, domain))) is None:
        return _is_half(next(x for x in operands if isinstance(x, Value) and x.dtype.kind == "f"))

    def type_at(formals: Sequence[Any], index: int) -> str:
        return formals[min(index, len(formals) - 1)].type_str

    halves = {type_at(schema.inputs, i) for i, x in enumerate(operands) if _is_half(x)}
    return type_at(schema.outputs, output) in halves


def _is_moved_input(value: SSAValue) -> bool:
    while isinstance(op := value.owner, Operation):
        if domain_and_type(op)[1] not in _MOVES:
            return False
        value = op.operands[0]
    return True


def keeping_float32(b: Legaliser, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """What `function` gives for the operands of `b.op`."""
    op_type = domain_and_type(b.op)[1]
    if b.op.regions:
        return tuple(rounded(function(*rounded(operands))))
    if b.strict_floats or not any(map(_is_half, operands)):
        return function(*operands)
    only_moves = op_type in _MOVES and not any(isinstance(x, _Rounded) for x in operands)
    if b.keeps_state and op_type in _WRITES_INTO:
        only_moves |= _is_moved_input(b.op.operands[0])
    if only_moves or op_type in _ABOUT_DTYPES or op_type.startswith(_CONTAINERS):
        plain = rounded(operands)
        result = function(*plain)
        # A cast from float16 to float16 converts nothing, and ONNX Runtime drops it.
        return operands[0] if result is plain[0] else result

    def narrowed(y: Any, output: int) -> Any:
        is_wide = isinstance(y, Value) and y.dtype == np.float32
        return _Rounded(y) if is_wide and _gives_half(b, operands, output) else y

    caches = _CACHES.get(domain_and_type(b.op), ()) if b.keeps_state else ()
    given = (rounded([x])[0] if at in caches else _widened(x) for at, x in enumerate(operands))
    results = function(*given)
    if isinstance(results, tuple):
        return tuple(narrowed(y, output) for output, y in enumerate(results))
    return narrowed(results, 0)
