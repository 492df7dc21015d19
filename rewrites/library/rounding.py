"""Keep reassociation away from steps, which turn an error in the last place into a whole unit.

`floor(49 / 49)` is 1, but `floor(49 * (1 / 49))` is 0.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from ...dialects.core import ops
from ...dialects.shapes import spec_of
from ..language import Rule, RuleSet, check
from ..language.meanings import is_constant

_ROUNDINGS = (ops.FloorOp, ops.CeilOp, ops.TruncOp, ops.RoundOp, ops.RemOp, ops.BitcastOp)
_COMPARISONS = (ops.EqOp, ops.NeOp, ops.LtOp, ops.LeOp, ops.ArgsortOp)
_CONTRACTIONS = (ops.ConvOp, ops.ConvTransposeOp, ops.MatmulOp)
_INEXACT = (ops.ExpOp, ops.LogOp, ops.TanhOp, ops.ErfOp, ops.SinOp, ops.CosOp, ops.AtanOp)
_SEARCHED_OPS = 32


def _follows_contraction(value: SSAValue) -> bool:
    for _ in range(_SEARCHED_OPS):
        op = value.owner
        if isinstance(op, _CONTRACTIONS):
            return True
        inputs = [x for x in op.operands if not is_constant(x)] if isinstance(op, Operation) else []
        if len(inputs) != 1 or isinstance(op, ops.CastOp):
            return False
        value = inputs[0]
    return False


@check("the result is not about to be rounded or compared")
def meets_no_step(value: SSAValue) -> bool:
    """Comparing is harmless after a contraction, whose sums have no stated order anyway."""
    if spec_of(value.type).dtype.kind != "f":
        return True
    reached, seen = [value], set[Operation]()
    while reached and len(seen) < _SEARCHED_OPS:
        for op in (use.operation for use in reached.pop(0).uses):
            if op in seen or not isinstance(op, ops.CoreOp):
                continue
            seen.add(op)
            if isinstance(op, _COMPARISONS):
                if not _follows_contraction(value):
                    return False
            elif isinstance(op, _ROUNDINGS) or op.spec.dtype.kind != "f":
                return False
            elif not isinstance(op, _CONTRACTIONS + _INEXACT):
                reached.append(op.result)
    return True


def guarded(rules: Iterable[Rule]) -> RuleSet:
    """The same rules; those that reassociate get one more condition."""
    return RuleSet(
        rule
        if rule.floats == "exact"
        else replace(rule, where=(*rule.where, *(meets_no_step(y.ssa) for y in rule.source)))
        for rule in rules
    )
