"""Replace `pd_op` arithmetic on parameters with new parameters."""

from __future__ import annotations

from collections.abc import Set
from itertools import count

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import program
from ...dialects.core.ops import ConstantOp
from ...dialects.declared import attrs_of
from ...dialects.paddle.op import PaddleOp
from ...dialects.paddle.structure import ParameterOp, weight_of
from ..legalise.driver import Legaliser
from ..legalise.paddle import LEGALISATIONS

_LITERALS = ("pd_op.full", "pd_op.full_int_array")


def _is_constant(op: Operation) -> bool:
    weight = weight_of(op) if isinstance(op, ConstantOp | ParameterOp) else None
    return op.name in _LITERALS or (weight is not None and weight.is_resolved)


def fold_into_parameters(module: ModuleOp, made: Set[Operation]) -> None:
    """Fold those of the ops in `made` that see only constants and views of constants."""
    scratch = Legaliser(Block(), LEGALISATIONS.functions)
    folded: list[SSAValue] = []
    for op in module.walk():
        is_view = isinstance(op, PaddleOp) and bool(op.DECLARATION.view)
        foldable = (op in made or is_view) and len(op.results) == 1 and bool(op.operands)
        if _is_constant(op) or (foldable and all(x in scratch.lowered for x in op.operands)):
            scratch.legalise(op)
            if scratch.lowered[op.results[0]].known is None:
                del scratch.lowered[op.results[0]]
            elif foldable and op in made:
                folded.append(op.results[0])
    taken = {attrs_of(op)["parameter_name"] for op in module.walk() if isinstance(op, ParameterOp)}
    names = (name for n in count() if (name := f"folded_{n}") not in taken)
    inner = {value.owner for value in folded}
    for value in [each for each in folded if any(use.operation not in inner for use in each.uses)]:
        attrs = {"parameter_name": next(names), "value": scratch.lowered[value].known}
        _replace(value, ParameterOp.make((), attrs, [value.type]))
    program.remove_dead_ops(module)


def _replace(value: SSAValue, parameter: Operation) -> None:
    op = value.owner
    if isinstance(op, Operation) and op.parent is not None:
        parameter.location = op.location
        op.parent.insert_op_before(parameter, op)
        value.replace_all_uses_with(parameter.results[0])
