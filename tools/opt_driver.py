"""`anchorfuse-opt`: xDSL's driver, with our formats, options and errors."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.xdsl_opt_main import xDSLOptMain

from ..driver import modules
from ..driver.collector import collector_paused
from ..driver.general import at_usual_sizes
from ..driver.hints import opened, typical_shapes
from ..driver.passes import summary_of
from ..driver.pipeline import (
    ENDS_WITH,
    LADDER,
    InternalError,
    ladder_passes,
    passes_named,
    remaining_ladder,
    run_passes,
    verify,
)
from ..driver.ports import Port, Shapes, narrow_inputs
from ..driver.registry import formats_of
from ..driver.signature import signature_of
from ..errors import Error
from ..files import Contents, decode_text, joined, peek_text, read_file, write_beside
from ..formats.stored import print_ir, stored_files, streamed_weights
from ..plugin import Format
from ..rewrites.language.remarks import grouped
from ..rewrites.specialise import prepare
from .arguments import settings_of
from .diagnostics import Expectation, expectations, mismatches
from .pipelines import PassTable, multiverse
from .terminal import REFUSED, Progress, duration, say, show, show_bytes, table

MACHINE_TARGETS = ("llvm", "asm")
_SEPARATOR = re.compile(r"^[ \t]*// -----+[ \t]*$", re.M)


class OptDriver(xDSLOptMain):
    def __init__(self, args: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
        # The base would parse the arguments itself, but they decide which plugins there are.
        self.args, self.parser = args, parser
        self.settings = settings_of(args, explain=tuple(args.explain))
        self.ctx = self.context = self.settings.context()
        self.ctx.allow_unregistered = args.allow_unregistered_dialect
        universe = multiverse()
        for name in universe.all_dialects.keys() - set(self.ctx.registered_dialect_names):
            self.ctx.register_dialect(name, universe.all_dialects[name])
        self.passes = PassTable(self.context, universe)
        self.available_targets = {modules.MLIR: universe.all_targets[modules.MLIR]}
        self.path = modules.STDIN if args.input_file in (None, "-") else Path(args.input_file)
        self.times: list[tuple[str, float]] = []
        self.mismatches: list[Error] = []
        self.progress = Progress()
        self.clock = time.perf_counter()
        self._choose_target()
        self.setup_pipeline()

    def _choose_target(self) -> None:
        args, plugins = self.args, self.context.plugins
        if args.target is None:
            implied = args.output_file and modules.format_for_output(plugins, args.output_file)
            args.target = implied.name if implied else modules.MLIR
        ours = [modules.MLIR, *formats_of(plugins), *MACHINE_TARGETS, "pdl"]
        self._require("target", args.target, ours)
        if args.frontend:
            self._require("format", args.frontend, [modules.MLIR, *formats_of(plugins)])

    def _require(self, kind: str, name: str, known: list[str]) -> None:
        if name not in known:
            self.parser.error(f"there is no {kind} {name}; choose from {', '.join(known)}")

    def setup_pipeline(self) -> None:
        try:
            self.pipeline = PassPipeline(tuple(self.passes.parse(self.args.passes)))
            for name in set(self.args.print_ir_after) - {"all"}:
                self.passes.require(name)
        except ValueError as failure:
            self.parser.error(str(failure))
        self.args.until = ENDS_WITH.get(self.args.until, self.args.until)
        shown = self.args.print_ir_after
        shown += [ENDS_WITH[name] for name in shown if name in ENDS_WITH]
        if self.args.until not in (None, *LADDER):
            self.parser.error(f"--until takes one of {', '.join(dict.fromkeys(LADDER))}")

    def execute(self) -> int:
        args = self.args
        if args.list_passes:
            rows = [(name, summary_of(load())) for name, load in self.passes.ours.items()]
            show(table(rows, "<<"))
            return 0
        if args.list_rules or args.check_rules or args.target == "pdl":
            from . import opt_rules

            return opt_rules.main(args, self.context, self._rewriting)
        format, data = self._input()
        self.is_testing = args.verify_diagnostics or args.parsing_diagnostics
        self.has_expectations = self.is_testing and bool(self._expectations(data))
        with collector_paused():
            results = [self._outcome(format, chunk) for chunk in self._chunks(data)]
            if not self.mismatches:
                self._deliver(results)
        self._report()
        return REFUSED if self.mismatches else 0

    def _input(self) -> tuple[Format | None, bytes]:
        plugins, named = self.context.plugins, self.args.frontend
        if not named:
            modules.check_size(plugins, self.path)
        data = sys.stdin.buffer.read() if self.path == modules.STDIN else read_file(self.path)
        if named:
            return modules.format_named(plugins, named), data
        return modules.format_of(plugins, self.path, data), data

    def _rewriting(self) -> Callable[[], None]:
        """What runs the given passes on the input, or else those of the ladder that have rules."""
        format, data = self._input()

        def rewrite(chunk: bytes) -> None:
            module = modules.parse_module(self.context, format, self.path, chunk, self.args.params)
            ports = self._open_ports(module)
            self._choose_shapes(ports, typical_shapes(ports or ()))
            first = passes_named(self.context, ["specialise"] if self.args.shape else [])
            run_passes(self.context, module, [*first, *self.pipeline.passes])
            if self.args.until or not self.pipeline.passes:
                names = list(takewhile(lambda name: name != "fuse", remaining_ladder(module)))
                run_passes(
                    self.context, module, self._ladder(module) or passes_named(self.context, names)
                )

        def rewrite_all() -> None:
            for chunk in self._chunks(data):
                rewrite(chunk)

        return rewrite_all

    def _expectations(self, data: bytes) -> list[Expectation]:
        if "expected-" not in peek_text(data):
            return []
        return expectations(decode_text(data, self.path), str(self.path))

    def _outcome(self, format: Format | None, data: bytes) -> Mapping[str, Contents]:
        """What is written for one part of the input, which in a test may be refused."""
        contents: Mapping[str, Contents] = {"": b""}
        refusal = None
        try:
            contents = self._process(format, data)
        except Error as error:
            error.where = error.where or str(self.path)
            if not self.is_testing or isinstance(error, InternalError):
                raise
            refusal = error
        if not self.has_expectations:
            return contents if refusal is None else {"": f"{refusal}\n".encode()}
        remarks, self.context.remarks = self.context.remarks, []
        self.mismatches += mismatches(self._expectations(data), str(self.path), refusal, remarks)
        return contents

    def _chunks(self, data: bytes) -> list[bytes]:
        """Each is padded, so that its lines keep their numbers."""
        if not self.args.split_input_file:
            return [data]
        chunks: list[bytes] = []
        lines = 0
        for chunk in _SEPARATOR.split(decode_text(data, self.path)):
            chunks.append(("\n" * lines + chunk).encode())
            lines += chunk.count("\n")
        return chunks

    def _process(self, format: Format | None, data: bytes) -> Mapping[str, Contents]:
        def load() -> ModuleOp:
            return modules.parse_module(self.context, format, self.path, data, self.args.params)

        self.clock = time.perf_counter()
        unused = [load()]
        ports = self._open_ports(unused[0])

        def attempt(hints: Shapes) -> Mapping[str, Contents]:
            self._choose_shapes(ports, hints)
            return self._transformed(unused.pop() if unused else load(), load)

        self._lap("read")
        return at_usual_sizes(ports or (), attempt)

    def _transformed(
        self, module: ModuleOp, load: Callable[[], ModuleOp]
    ) -> Mapping[str, Contents]:
        passes = list(self.pipeline.passes)
        if self.args.shape and not any(each.name == "specialise" for each in passes):
            passes = [*passes_named(self.context, ["specialise"]), *passes]
        self._run(module, passes, load)
        for choose in (self._ladder, self._before_writing):
            if later := choose(module):
                self._run(module, later, lambda done=passes: self._replayed(load(), done))
                passes = [*passes, *later]
        contents = self._contents(module)
        self._lap("write")
        return contents

    def _choose_shapes(self, ports: Sequence[Port] | None, hints: Shapes) -> None:
        shapes = dict(self.args.shape) if ports is None else opened(ports, hints)
        self.context.options = replace(self.context.options, shapes=shapes)

    def _open_ports(self, module: ModuleOp) -> Sequence[Port] | None:
        """Whose open sizes become symbols. None if the shapes are whole, and bound as they are."""
        shapes: Mapping[str, Any] = dict(self.args.shape)
        goes_down = self.args.until not in (None, *LADDER[: LADDER.index("legalise")])
        goes_down |= self.args.target in MACHINE_TARGETS
        goes_down |= remaining_ladder(module) == LADDER and bool(self._before_writing(module))
        if (shapes or goes_down) and remaining_ladder(module) == LADDER:
            prepare(self.context, prepared := module.clone())
            inputs, optional, _ = signature_of(prepared)
            names = {port.name for port in (*inputs, *optional)}
            are_whole = all(type(n) is int for dims in shapes.values() for n in dims)
            is_open = any(not port.is_fixed and port.name not in shapes for port in inputs)
            if not are_whole or shapes.keys() - names or (goes_down and is_open):
                return narrow_inputs(inputs, optional, shapes)[0]
        return None

    def _replayed(self, module: ModuleOp, passes: list[ModulePass]) -> ModuleOp:
        PassPipeline(tuple(passes)).apply(self.ctx, module)
        return module

    def _ladder(self, module: ModuleOp) -> list[ModulePass]:
        until = self.args.until or (LADDER[-1] if self.args.target in MACHINE_TARGETS else None)
        names = remaining_ladder(module)
        return ladder_passes(
            self.context, names[: names.index(until) + 1] if until in names else ()
        )

    def _before_writing(self, module: ModuleOp) -> list[ModulePass]:
        format = formats_of(self.context.plugins).get(self.args.target)
        return passes_named(self.context, modules.passes_before_writing(module, format))

    def _run(
        self, module: ModuleOp, passes: list[ModulePass], reload: Callable[[], ModuleOp]
    ) -> None:
        flags = self.settings.flags
        run_passes(self.context, module, passes, observer=self._between, reload=reload, flags=flags)

    def _lap(self, name: str) -> None:
        self.times.append((name, time.perf_counter() - self.clock))
        self.clock = time.perf_counter()

    def _between(self, ran: ModulePass | None, module: ModuleOp, coming: ModulePass | None) -> None:
        args = self.args
        if ran:
            self._lap(ran.name)
            if {ran.name, "all"} & set(args.print_ir_after):
                say(f"// IR after {ran.name}:\n{self._print(module)}")
        if not args.disable_verify:
            verify(module, after=ran.name if ran else None)
        if ran and coming and args.print_between_passes:
            show(f"IR after {ran.name}:\n{self._print(module)}")
        if coming:
            self.progress(ran, module, coming)
        self.clock = time.perf_counter()

    def _print(self, module: ModuleOp) -> str:
        return print_ir(
            module, locations=self.args.print_debuginfo, generic=self.args.print_op_generic
        )

    def _contents(self, module: ModuleOp) -> Mapping[str, Contents]:
        target, output = self.args.target, self.args.output_file
        if target in MACHINE_TARGETS:
            from ..runtime.codegen import assembly, llvm_text

            text = (llvm_text if target == "llvm" else assembly)(module, self.context.options)
            return {"": text.encode()}
        if format := formats_of(self.context.plugins).get(target):
            return modules.module_files(module, format, output)
        if output is not None and (output.is_file() or not output.exists()):
            return stored_files(module, generic=self.args.print_op_generic)
        text = self.output_resulting_program(module).encode()
        if self.args.elide_weights or (output is None and sys.stdout.isatty()):
            return {"": text}
        return {"": [text, *streamed_weights(module)]}

    def _deliver(self, results: list[Mapping[str, Contents]]) -> None:
        output = self.args.output_file
        beside = {suffix: each for result in results for suffix, each in result.items() if suffix}
        if beside and output is not None and len(results) > 1:
            raise Error("--split-input-file cannot write a file of weights for each part")
        text = b"// -----\n".join(joined(result[""]) for result in results)
        if output is not None:
            write_beside(output, {**beside, "": text})
            return
        if beside:
            say(f"note: the weights are left out; -o writes them, to a {', '.join(beside)} file")
        show_bytes(text)

    def _report(self) -> None:
        for message in (*grouped(self.context.remarks), *self.mismatches):
            say(message)
        if self.args.stats:
            hits = sorted(self.context.hits.items(), key=lambda hit: (-hit[1], hit[0]))
            say(table([("hits", "rule"), *((count, name) for name, count in hits)], "><"))
        if self.args.timing:
            total = sum(seconds for _, seconds in self.times)
            rows = [(name, duration(t), f"{t / total:.0%}") for name, t in self.times]
            say(table([*rows, ("total", duration(total), "100%")], "<>>"))
