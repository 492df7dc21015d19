"""Run the two sides of a rewrite, and compare what they give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core import ops
from ...dialects.core.sampling import Draw
from ...dialects.program import functions, main_function
from ...dialects.shapes import Array, Spec
from ...errors import Error
from ..context import CompileContext
from ..language.meanings import attributes_of, contents, describe, meaning_of
from ..language.printing import show
from ..legalise.driver import LegalisePass
from ..specialise import SpecialisePass

Evaluate: TypeAlias = Callable[[Block, Sequence[Array], dict[SSAValue, Array]], list[Array]]

SUMS = (ops.MatmulOp, ops.ConvOp, ops.ConvTransposeOp, ops.PoolOp, ops.ReduceOp, ops.ScanOp)

TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-9}
"""By a float's bytes: the error that reassociating may make, as part of the largest value."""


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


class Skipped(Exception):
    """The draw does not exercise the rule."""


class Trial:
    """One program before and after the rewrite."""

    def __init__(self, before: Runnable, after: Runnable, exact: bool) -> None:
        self.before, self.after, self.exact = before, after, exact
        self.sums = any(isinstance(op, SUMS) for op in before.block.walk())

    def difference(self, inputs: Sequence[Array]) -> str | None:
        try:
            expected = self.before(inputs)
        except Error as error:
            raise Skipped(error.message) from None
        try:
            found = self.after(inputs)
        except Error as error:
            return f"the rewritten program fails: {error.message}"
        for index, (a, b) in enumerate(zip(expected, found, strict=True)):
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                return f"result {index} is {describe(a)} before, and {describe(b)} after"
            if not (same := agree(a, b, exact=self.exact, sums=self.sums)).all():
                at = np.unravel_index(np.argmin(same), a.shape)
                return f"result {index} at {show(at)} is {a[at]!s} before, and {b[at]!s} after"
        return None

    def search(self, draw: Draw) -> list[Array] | None:
        """Inputs on which the two differ: ordinary ones first, then special ones."""
        specs = [describe(argument) for argument in self.before.block.args]
        if not all(isinstance(spec, Spec) for spec in specs):
            raise Skipped("an input is neither a tensor nor a number")
        for special in (False, True):
            inputs = [draw.array(s, special=special, whole=self.exact and self.sums) for s in specs]
            try:
                if self.difference(inputs):
                    return self._simplified(inputs)
            except Skipped:
                if not special:
                    raise
        return None

    def _simplified(self, inputs: list[Array]) -> list[Array]:
        for array in (array for array in inputs if array.size <= 16):
            for at in np.ndindex(array.shape):
                old = array[at]
                for simple in (0, 1, np.rint(old) if array.dtype.kind == "f" else old):
                    array[at] = simple
                    try:
                        if self.difference(inputs):
                            break
                    except Skipped:
                        pass
                    array[at] = old
        return inputs

    def describe(self, inputs: Sequence[Array]) -> str:
        names = (argument.name_hint or argument.index for argument in self.before.block.args)
        values = (" ".join(np.array2string(x, separator=", ").split()) for x in inputs)
        lines = [f"with %{name} = {value}" for name, value in zip(names, values, strict=True)]
        return "\n".join([*lines, str(self.difference(inputs))])
