"""Run the two sides of a rewrite, and compare what they give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.program import functions, main_function
from ...dialects.shapes import Array
from ...errors import Error
from ..context import CompileContext
from ..language.meanings import attributes_of, contents, meaning_of
from ..legalise.driver import LegalisePass
from ..specialise import SpecialisePass

Evaluate: TypeAlias = Callable[[Block, Sequence[Array], dict[SSAValue, Array]], list[Array]]

TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-9}
"""For a reassociating rule, by the float's bytes: the error allowed, as part of the largest value."""


def _has_meaning(op: Operation) -> bool:
    return op.name == "arith.constant" or meaning_of(type(op)).evaluate is not None


def _by_meanings(block: Block, inputs: Sequence[Array], values: dict[SSAValue, Any]) -> list[Array]:
    values.update(zip(block.args, inputs, strict=True))
    *body, terminator = block.ops
    for op in body:
        if op.name == "arith.constant":
            values[op.results[0]] = contents(op.results[0])
        elif (evaluate := meaning_of(type(op)).evaluate) is not None:
            with np.errstate(all="ignore"):
                result = evaluate(*(values[x] for x in op.operands), **attributes_of(op))
            results = [result] if len(op.results) == 1 else result
            values.update(zip(op.results, map(np.asarray, results), strict=True))
        else:
            raise Error(f"{op.name} has no meaning")
    return [values[operand] for operand in terminator.operands]


class Runnable:
    """A program whose ops say what they mean, or else its legalisation."""

    def __init__(self, ctx: CompileContext, module: ModuleOp, evaluate: Evaluate | None) -> None:
        self.evaluate: Evaluate = _by_meanings
        bodies = [list(function.body.block.ops)[:-1] for function in functions(module)]
        if len(bodies) != 1 or not all(map(_has_meaning, bodies[0])):
            module = module.clone()
            SpecialisePass().apply(ctx, module)
            LegalisePass().apply(ctx, module)
            self.evaluate = evaluate or _by_meanings
        self.block = main_function(module).body.block

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        return self.evaluate(self.block, inputs, {})


def agree(before: Array, after: Array, *, exact: bool, sums: bool) -> Array:
    """Where two results of one type are the same. The order of `sums` decides a zero's sign."""
    if before.dtype.kind != "f":
        return before == after
    if exact:
        same = (before == after) & (sums | (np.signbit(before) == np.signbit(after)))
        return same | (np.isnan(before) & np.isnan(after))
    finite = np.isfinite(before)
    scale = float(np.abs(before[finite]).max(initial=1))
    with np.errstate(all="ignore"):
        near = np.abs(before - after) <= TOLERANCES[before.itemsize] * scale
    return np.where(finite, near, ~np.isfinite(after))
