"""Take a module down the ladder. A failure of our own leaves a reproducer."""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from .. import limits
from ..context import CompileContext
from ..dialects.dominance import early_uses
from ..dialects.locations import error_at, spans_of
from ..dialects.open_shapes import shape_of
from ..dialects.program import functions, input_names, main_function
from ..dialects.symbols import symbols_in
from ..dialects.symbols.questions import Undecided, proving
from ..errors import Error
from ..files import write_beside
from ..formats.stored import stored_files
from .passes import pass_table
from .ports import Shapes
from .sizes import check_fused, check_legalised

LADDER = (
    "specialise",
    "input-rules",
    "legalise",
    "keep-state",
    "simplify",
    "channels-last",
    "simplify",
    "legalise-again",
    "shape-contractions",
    "fuse",
    "chain",
    "bufferise",
    "schedule",
    "pack-weights",
    "plan-memory",
    "emit-loops",
    "convert-to-llvm",
)
REFERENCE = ("specialise", "legalise")
ENDS_WITH = {"tile": "emit-loops"}
"""A pass that stands for several rungs of the ladder, and the last of them."""

Observer: TypeAlias = Callable[[ModulePass | None, ModuleOp, ModulePass | None], None]
"""Called between passes, with the one that ran, the module, and the one that comes next."""

_SIZE_CHECKS = {"legalise": check_legalised, "fuse": check_fused}


class InternalError(Error):
    """A fault of the compiler or of a plugin, not of the model."""


class NeedsNumbers(Error):
    """`axes` are the inputs' dimensions that a pass cannot leave open, by name and number."""

    def __init__(self, module: ModuleOp, undecided: Undecided, pass_name: str) -> None:
        symbols, main = symbols_in(undecided.sizes), main_function(module)
        self.cause = undecided.cause or f"the pass {pass_name}, which needs {undecided.sizes}"
        self.axes = [
            (name, axis)
            for name, argument in zip(input_names(main), main.args, strict=True)
            for axis, size in enumerate(shape_of(argument.type))
            if not symbols.isdisjoint(symbols_in(size))
        ]
        listed = ", ".join(sorted(map(str, symbols)))
        super().__init__(f"{listed} cannot stay open in {self.cause}", help="fix it with --shape")


def passes_named(ctx: CompileContext, names: Sequence[str]) -> list[ModulePass]:
    table = pass_table(ctx.plugins)
    return [table[name]()() for name in names]


def placed_passes(ctx: CompileContext) -> dict[tuple[str, str], list[str]]:
    """The plugins' passes, by "before" or "after" and a rung."""
    placed: dict[tuple[str, str], list[str]] = {}
    for plugin in ctx.plugins:
        for name, place in plugin.places.items():
            side, _, rung = str(place).strip().partition(" ")
            if side not in ("before", "after") or rung.strip() not in LADDER:
                message = (
                    f"plugin {plugin.name} puts its pass {name} at {place!r}, which is no place"
                )
                rungs = ", ".join(dict.fromkeys(LADDER))
                raise Error(message, help=f'write "before" or "after", and then one of {rungs}')
            if name not in plugin.passes:
                raise Error(f"plugin {plugin.name} places {name}, which is not among its passes")
            placed.setdefault((side, rung.strip()), []).append(name)
    return placed


def ladder_passes(ctx: CompileContext, rungs: Sequence[str]) -> list[ModulePass]:
    """These rungs, each with the passes that plugins put around it."""
    placed = placed_passes(ctx)
    names = [(*placed.get(("before", r), ()), r, *placed.get(("after", r), ())) for r in rungs]
    idle = None if ctx.options.state else "keep-state"
    return passes_named(ctx, [name for each in names for name in each if name != idle])


def remaining_ladder(module: ModuleOp) -> tuple[str, ...]:
    """The passes that a module has yet to go through, judged by the rung that it is on."""
    dialects = {op.dialect_name() for op in module.walk()}
    if any(op.name == "llvm.func" for op in module.ops):
        return ()
    if "af.kernels" in module.attributes:
        return LADDER[LADDER.index("convert-to-llvm") :]
    if "af.arena_bytes" in module.attributes:
        return LADDER[LADDER.index("emit-loops") :]
    takes_buffers = any(isinstance(a.type, MemRefType) for f in functions(module) for a in f.args)
    if "buffer" in dialects or takes_buffers:
        return LADDER[LADDER.index("schedule") :]
    return LADDER[LADDER.index("chain") :] if "kernel" in dialects else LADDER


def verify(module: ModuleOp, after: str | None = None) -> None:
    """Like xDSL's, but the message is about one op, at its place in the source."""
    blame = [f"the pass {after} broke the IR"] if after else []
    for op in module.walk(region_first=True):
        try:
            op.verify(verify_nested_ops=False)
        except DiagnosticException as failure:
            raise error_at(op, _verifier_message(op, failure), *blame) from None
    for op, index in early_uses(module):
        owner = op.operands[index].owner
        spans = spans_of(owner.location) if isinstance(owner, Operation) else []
        notes = [f"operand defined here: {span}" for span in spans[:1]]
        raise error_at(
            op, f"{op.name}: operand #{index} does not dominate this use", *notes, *blame
        )


def _verifier_message(op: Operation, failure: Exception) -> str:
    return str(failure) if op.name in str(failure) else f"{op.name}: {failure}"


def count_ops(module: ModuleOp) -> int:
    """Of those that compute something at run time."""
    return sum(bool(op.results) and op.name != "core.constant" for op in module.walk())


def run_passes(
    ctx: CompileContext,
    module: ModuleOp,
    passes: Sequence[ModulePass],
    *,
    observer: Observer | None = None,
    reload: Callable[[], ModuleOp] | None = None,
    flags: Callable[[Shapes], Sequence[str]] = lambda shapes: (),
) -> None:
    """`reload` gives the module as it was at first, and `flags` the options, for a reproducer."""
    for index, current in enumerate(passes):
        if observer:
            observer(passes[index - 1] if index else None, module, current)
        try:
            with proving():
                current.apply(ctx, module)
        except Undecided as undecided:
            raise NeedsNumbers(module, undecided, current.name) from None
        except Error:
            raise
        except MemoryError:
            raise limits.out_of_memory(f"the pass {current.name}") from None
        except DiagnosticException as failure:
            raise Error(f"{current.name}: {failure}") from None
        except Exception as failure:
            raise _internal(ctx, failure, passes[: index + 1], reload, flags) from failure
        if check := _SIZE_CHECKS.get(current.name):
            check(module)
    if observer:
        observer(passes[-1] if passes else None, module, None)


def write_reproducer(path: Path, module: ModuleOp, arguments: Sequence[str]) -> str:
    """Returns the command that runs it, which is also a comment at its top."""
    command = shlex.join(["anchorfuse-opt", str(path), *arguments])
    write_beside(path, stored_files(module, note=command))
    return command


def _internal(
    ctx: CompileContext,
    failure: Exception,
    passes: Sequence[ModulePass],
    reload: Callable[[], ModuleOp] | None,
    flags: Callable[[Shapes], Sequence[str]],
) -> InternalError:
    *earlier, failed = passes
    notes: list[str] = []
    # The reproducer is a courtesy: a second failure must not hide the first.
    with suppress(Exception):
        if reload is not None:
            module = reload()
            for each in earlier:
                with proving():
                    each.apply(ctx, module)
            path = Path(tempfile.mkdtemp(prefix="anchorfuse-")) / "reproducer.mlir"
            is_bound = any(each.name == "specialise" for each in earlier)
            options = flags({} if is_bound else ctx.options.shapes)
            arguments = ["-p", str(failed.pipeline_pass_spec()), *options, "--traceback"]
            notes.append(f"to reproduce it: {write_reproducer(path, module, arguments)}")
    message = f"internal failure in the pass {failed.name}: {type(failure).__name__}: {failure}"
    return InternalError(message, notes=notes)
