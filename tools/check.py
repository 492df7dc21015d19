"""`anchorfuse check`: compare the engines, and find the first step at which they part.

The reference engine can evaluate the IR after every pass down to `fuse`. The first pass that
changes the result is tried on a few ops at a time, and then without each rule that fired. If no
pass is at fault, each kernel is compiled alone.
"""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects import program
from ..dialects.core.data_sizes import is_barrier
from ..dialects.kernel.ops import KernelOp
from ..dialects.locations import spans_of
from ..dialects.shapes import Array
from ..driver.hints import opened
from ..driver.pipeline import (
    LADDER,
    ladder_passes,
    passes_named,
    remaining_ladder,
    run_passes,
    write_reproducer,
)
from ..driver.settings import Settings
from ..driver.signature import inputs_of
from ..errors import Error
from ..files import write_file
from ..formats.weights import npz_bytes
from ..rewrites.language import rules_in
from ..runtime.codegen import make_image
from ..runtime.executable import Executable
from ..runtime.reference import Values, evaluate_function, evaluate_op
from .excerpts import excerpt, is_constant
from .opening import (
    Request,
    allowed_difference,
    compiled,
    difference,
    generality,
    inputs_for,
    open_compiler,
    random_inputs,
    shapes_of,
)
from .terminal import REFUSED, show

BACK_END = "back end"
_DEPTHS = (1, 2, 3, 4, 6, 10)


class Case(NamedTuple):
    module: ModuleOp
    arrays: Sequence[Array]
    last: Operation | None = None
    """The op of the whole program at which this excerpt ends."""


@dataclass(frozen=True)
class Judge:
    settings: Settings
    tolerance: float

    def agree(self, actual: Sequence[Array], expected: Sequence[Array]) -> bool:
        pairs = zip(actual, expected, strict=True)
        return all(difference(x, y) <= allowed_difference(self.tolerance, y) for x, y in pairs)

    def after(self, module: ModuleOp, names: Sequence[str]) -> tuple[ModuleOp, list[str]]:
        """A copy after these passes, and the rules that fired."""
        ctx, copy = self.settings.context(), module.clone()
        run_passes(ctx, copy, ladder_passes(ctx, names))
        return copy, list(ctx.hits)

    def meaning(self, module: ModuleOp, arrays: Sequence[Array]) -> Sequence[Array]:
        if "legalise" in remaining_ladder(module):
            ctx, module = self.settings.context(), module.clone()
            run_passes(ctx, module, passes_named(ctx, ["legalise"]))
        return evaluate_function(program.main_function(module), arrays)

    def result(self, step: str, case: Case) -> Sequence[Array]:
        if step != BACK_END:
            return self.meaning(self.after(case.module, [step])[0], case.arrays)
        lowered, _ = self.after(case.module, LADDER[LADDER.index("bufferise") :])
        options = self.settings.context().options
        return Executable(make_image(lowered, options), options.threads)(*case.arrays)

    def breaks(self, step: str, case: Case) -> bool:
        try:
            expected = self.meaning(case.module, case.arrays)
        except Error:
            return False  # an excerpt that cannot stand alone
        try:
            return not self.agree(self.result(step, case), expected)
        except Error:
            return True

    def without(self, rules: Sequence[str]) -> Judge:
        settings = replace(self.settings, disable=(*self.settings.disable, *rules))
        return replace(self, settings=settings)


def _first_wrong_step(judge: Judge, whole: Case) -> tuple[str, Case]:
    """The step, and the program as that step got it."""
    module, expected = whole.module, judge.meaning(whole.module, whole.arrays)
    names = remaining_ladder(module)
    for name in names[: names.index("bufferise")]:
        after, _ = judge.after(module, [name])
        try:
            if not judge.agree(judge.meaning(after, whole.arrays), expected):
                return name, Case(module, whole.arrays)
        except Error:
            return name, Case(module, whole.arrays)
        module = after
    return BACK_END, Case(module, whole.arrays)


def _excerpts(whole: Case, depth: int) -> Iterator[list[Case]]:
    """For each op in order, the excerpts that end in it, smallest first, with their inputs."""
    block = program.main_function(whole.module).body.block
    positions = {op: index for index, op in enumerate(block.ops)}
    values: Values = dict(zip(block.args, whole.arrays, strict=True))
    for op in list(block.ops)[:-1]:
        if is_barrier(op):  # What follows may name sizes that an excerpt would not bind.
            return
        cases: list[Case] = []
        for each in () if is_constant(op) else (d for d in _DEPTHS if d <= depth):
            module, inputs = excerpt(op, each, positions)
            ports = inputs_of(module)
            if all(value in values for value in inputs):
                cases.append(Case(module, [values[value] for value in inputs], op))
            elif all(port.is_fixed for port in ports):
                cases.append(Case(module, list(random_inputs(ports).values()), op))
        yield cases
        # An op of an input dialect has no value here, so what follows it gets random inputs.
        if op.dialect_name() in ("core", "kernel", "scf"):
            if all(value in values for value in op.operands):
                values.update(zip(op.results, evaluate_op(op, values), strict=True))


def _smallest(judge: Judge, step: str, whole: Case) -> Case:
    for depth in (1, 3) if step == BACK_END else _DEPTHS[-1:]:
        for cases in _excerpts(whole, depth):
            if cases and judge.breaks(step, cases[-1]):
                return next(case for case in cases if judge.breaks(step, case))
    return whole


def _wrong_rules(judge: Judge, step: str, case: Case) -> list[str]:
    """Those without which the result is right. One that only clears the way does no harm alone."""
    fired = judge.after(case.module, [step])[1]
    needed = [name for name in fired if not judge.without([name]).breaks(step, case)]
    users = {rule.name for rule in rules_in(judge.settings.loaded_rules)}
    alone = [n for n in needed or fired if judge.without(list({*fired} - {n})).breaks(step, case)]
    return alone or [name for name in needed if name in users] or needed


def _culprit(judge: Judge, step: str, whole: Case, case: Case) -> str:
    if step != BACK_END:
        rules = _wrong_rules(judge, step, case)
        return f"the pass {step}" + (f", by the rule {' or '.join(rules)}" if rules else "")
    if not isinstance(case.last, KernelOp):
        return "the back end, though each kernel is right alone"
    kernels = [op for op in whole.module.walk() if isinstance(op, KernelOp) and not op.is_inner]
    members = ", ".join(op.name for op in case.last.members)
    return f"kernel {kernels.index(case.last)} ({members})"


def _report(args: argparse.Namespace, judge: Judge, whole: Case) -> None:
    step, before = _first_wrong_step(judge, whole)
    case = _smallest(judge, step, before)
    show(f"first wrong: {_culprit(judge, step, before, case)}")
    if case.last is not None and (spans := spans_of(case.last.location)):
        show(f"at: {', '.join(map(str, spans[:4]))}")
    _reproduce(args, case, step, judge.settings.flags({}))


def _reproduce(args: argparse.Namespace, case: Case, step: str, flags: Sequence[str]) -> None:
    selection = ["-t", "llvm"] if step == BACK_END else ["-p", step]
    command = write_reproducer(args.output, case.module, [*selection, *flags])
    names = program.input_names(program.main_function(case.module))
    inputs = args.output.with_suffix(".inputs.npz")
    write_file(inputs, npz_bytes(dict(zip(names, case.arrays, strict=True))))
    again = ["anchorfuse", "run", str(args.output), "--input", str(inputs), "--compare", *flags]
    show(f"to see it: {command}")
    show(f"to run it: {shlex.join(again)}")


def main(args: argparse.Namespace) -> int:
    compiler = open_compiler(args, cache=False, seed=args.random_seed or 0)
    arrays = inputs_for(args, compiler)
    judge = Judge(compiler.settings, args.tolerance)
    module = compiler.lower(compiler.settings.context(shapes_of(arrays)), ["specialise"])
    if "bufferise" not in remaining_ladder(module):
        raise Error("this dump is too far down the ladder to check", help="give the model")
    whole = Case(module, [arrays[n] for n in program.input_names(program.main_function(module))])
    expected = judge.meaning(module, whole.arrays)
    request = Request.of(args, compiler, arrays)
    actual = (model := request.model(arrays))(**arrays)
    for line in generality(model, arrays):
        show(line)
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        verdict = "agrees" if judge.agree([got], [wanted]) else "DIFFERS"
        show(f"out{index} {verdict}: {difference(got, wanted):.1e} of its largest magnitude")
    if judge.agree(actual, expected):
        return 0
    if request.is_general and judge.agree(compiled(compiler, arrays)(**arrays), expected):
        show("first wrong: the general code, since that for exactly these sizes agrees")
        shapes = opened(request.ports, request.hints)
        general = compiler.lower(compiler.settings.context(shapes), ["specialise"])
        _reproduce(args, Case(general, whole.arrays), BACK_END, judge.settings.flags(shapes))
    else:
        _report(args, judge, whole)
    return REFUSED
