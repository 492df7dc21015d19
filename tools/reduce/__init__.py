"""`anchorfuse-opt --reduce`: the fewest ops and smallest shapes that fail as the model does."""

from __future__ import annotations

import argparse
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, TensorType, UnrankedTensorType
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from ...dialects.shapes import Array
from ...driver import modules
from ...driver.pipeline import LADDER, passes_named, remaining_ladder, run_passes
from ...driver.signature import inputs_of, signature_of
from ...errors import Error
from ...files import write_beside
from ...formats.stored import print_ir, stored_files
from ...formats.weights import npz_bytes
from ...rewrites.library import LIBRARY, ApplyRulesPass
from ...rewrites.specialise import prepare
from ..opening import checked_inputs
from ..opt_driver import OptDriver
from ..terminal import say, show
from .cases import Case, Values, cut, fewest_ops, simpler
from .failures import INPUTS_SUFFIX, Command, Failure, Passes, isolated, meaning
from .shapes import smallest_shapes

_LEAST_SECONDS = 30
_MOST_SHOWN_OPS = 20


class Reducer(OptDriver):
    test: Passes | Command
    failure: Failure

    def __init__(self, args: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
        self.writes = args.target not in (None, modules.MLIR)
        self.output: Path = args.output_file or Path("reduced.mlir")
        if self.output.suffix != ".mlir" or args.target == "pdl":
            parser.error("--reduce writes IR, to a file whose name ends in .mlir")
        if args.test is not None and (args.passes or args.until or self.writes):
            parser.error("--test says what fails, so -p, --until and -t do not apply")
        if not (args.passes or args.until or self.writes):
            args.until = LADDER[-1]
        super().__init__(args, parser)
        self.trials = self.seconds = 0

    def execute(self) -> int:
        whole = self._whole()
        started = time.monotonic()
        self.test = self._command() if self.args.test is not None else self._passes(whole)
        if (failure := self.test(whole, 0)) is None:
            what = "the command does not fail so" if self.args.test else "nothing fails"
            raise Error(f"there is nothing to reduce: {what}", str(self.path))
        self.failure = failure
        self.seconds = _LEAST_SECONDS + int(10 * (time.monotonic() - started))
        say(f"reducing {whole.op_count} ops: {failure.text}")
        case = self._nearest(whole)
        while (smaller := self._round(case)) is not case:
            case = smaller
        self._finish(whole, case)
        return 0

    def _whole(self) -> Case:
        format, data = self._input()
        module = modules.parse_module(self.context, format, self.path, data, self.args.params)
        if "legalise" not in remaining_ladder(module):
            raise Error(
                "IR from fuse onwards cannot be reduced", str(self.path), help="give the model"
            )
        prepare(self.context, module)
        arrays = checked_inputs(self.args, *signature_of(module)[:2])
        ctx = self.settings.context({name: array.shape for name, array in arrays.items()})
        run_passes(ctx, module, passes_named(ctx, ["specialise"]))
        return Case(module, [arrays[port.name] for port in inputs_of(module)])

    def _command(self) -> Command:
        try:
            match = re.compile(self.args.match) if self.args.match else None
            words = shlex.split(self.args.test)
        except (ValueError, re.error) as mistake:
            self.parser.error(f"--test or --match cannot be understood: {mistake}")
        if not words:
            self.parser.error("--test needs a command")
        return Command(words, match)

    def _passes(self, whole: Case) -> Passes:
        def write(module: ModuleOp) -> None:
            run_passes(self.context, module, self._before_writing(module))
            self._contents(module)

        passes = [*self.pipeline.passes, *self._ladder(whole.module)]
        writer = write if self.writes else None
        return Passes(self.settings, passes, writer, self.args.tolerance, slice(None))

    def _fails(self, case: Case) -> bool:
        self.trials += 1
        found = self.test(case, self.seconds)
        # A result that is barely wrong may be no more than the rounding of a smaller sum.
        return (
            found is not None
            and found == self.failure
            and found.error >= min(self.failure.error / 10, 10)
        )

    def _after(self, case: Case, passes: Sequence[ModulePass]) -> Case | None:
        """None if a pass fails, or leaves the rungs that can be reduced."""
        ctx, module = self.settings.context(), case.module.clone()
        try:
            run_passes(ctx, module, passes)
        except Error:
            return None
        return Case(module, case.arrays) if "legalise" in remaining_ladder(module) else None

    def _nearest(self, case: Case) -> Case:
        """The program as late as it can be had, so that trials are quick and its ops are plain."""
        if isinstance(test := self.test, Command):
            nothing = case.with_body(Block(), [], [])
            if self._fails(nothing):
                message = "the command fails in the same way on a program with no ops"
                raise Error(
                    message, notes=[self.failure.text], help="--match can tell failures apart"
                )
            legal = self._after(case, passes_named(self.context, ["legalise"]))
            return legal if legal is not None and self._fails(legal) else case
        count = self.failure.passes
        passes, write = list(test.passes[:count]), test.write if count > len(test.passes) else None
        while len(passes) > (write is None) and (later := self._after(case, passes[:1])):
            case, passes = later, passes[1:]
        is_run = self.failure.error or self.failure.signature[0] == "the compiled code"
        compares = slice(-1, None) if is_run else slice(0)
        self.test = replace(test, passes=passes, write=write, compares=compares)
        return case

    def _values(self, case: Case) -> Values:
        """What each tensor holds in a run, as far as one can be had."""
        values: dict[SSAValue, Array] = dict(zip(case.block.args, case.arrays, strict=True))
        made = (result for op in case.ops if op.operands for result in op.results)
        tensors = [x for x in made if isinstance(x.type, TensorType | UnrankedTensorType)]
        if (probe := cut(case, case.ops, values, results=tensors)) is not None:
            arrays, _ = isolated(
                lambda: iter([meaning(self.settings, probe.module, probe.arrays)]), self.seconds
            )
            values.update(zip(tensors, arrays or ()))
        return values

    def _rewritten(self, case: Case) -> Iterator[Case | None]:
        """After one of the library's rules alone, which may only have cleared the way."""

        def fired() -> Iterator[list[str]]:
            ctx = replace(self.settings, rules=()).context()
            with suppress(Error):
                run_passes(ctx, case.module, passes_named(ctx, ["simplify"]))
            yield [rule.name for rule in LIBRARY if rule.name in ctx.hits]

        for name in isolated(fired, self.seconds)[0] or ():
            passes = [ApplyRulesPass((name,))]
            # In a child first, as this may be the rule that brings the process down.
            if isolated(
                lambda passes=passes: iter([self._after(case, passes) is not None]), self.seconds
            )[0]:
                yield self._after(case, passes)

    def _round(self, case: Case) -> Case:
        """The same object if nothing smaller fails."""

        def first(make: Callable[[Case], Iterator[Case | None]], case: Case) -> Case | None:
            size = case.op_count, len(case.results)
            fewer = (c for c in make(case) if c is not None and (c.op_count, len(c.results)) < size)
            return next(filter(self._fails, fewer), None)

        case = fewest_ops(case, self._values(case), self._fails)
        while found := first(lambda c: simpler(c, self._values(c)), case) or first(
            self._rewritten, case
        ):
            case = found
        by_value = isinstance(self.test, Command) or self.test.compares != slice(0)
        return smallest_shapes(self.context, case, self._fails, by_value=by_value)

    def _finish(self, whole: Case, case: Case) -> None:
        path, flags = self.output, self.settings.flags({})
        if isinstance(test := self.test, Command):
            commands = [test.on(path)]
        else:
            passes = ["-p", ",".join(str(each.pipeline_pass_spec()) for each in test.passes)]
            target = ["-t", self.args.target] if test.write else []
            commands = [
                ["anchorfuse-opt", str(path), *(passes if test.passes else ()), *target, *flags]
            ]
            if test.compares != slice(0):
                inputs = str(path.with_suffix(INPUTS_SUFFIX))
                commands.append(
                    ["anchorfuse", "run", str(path), "--input", inputs, "--compare", *flags]
                )
        note = "\n".join([self.failure.text, *map(shlex.join, commands)])
        files = stored_files(case.module, note=note)
        write_beside(path, {INPUTS_SUFFIX: npz_bytes(case.inputs), **files})
        if case.op_count <= _MOST_SHOWN_OPS:
            show(print_ir(case.module))
        show(f"{path}: {case.op_count} of {whole.op_count} ops, after {self.trials} trials")
        for label, command in zip(("to see it", "to run it"), commands):
            show(f"{label}: {shlex.join(command)}")
