"""What it means for a program to fail, and to fail in the same way as another."""

from __future__ import annotations

import os
import pickle
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects import program
from ...dialects.shapes import Array
from ...driver.pipeline import passes_named, remaining_ladder, run_passes, verify
from ...driver.settings import Settings
from ...errors import Error
from ...files import write_beside
from ...formats.stored import stored_files
from ...formats.weights import npz_bytes
from ...runtime.codegen import make_image
from ...runtime.executable import Executable
from ...runtime.reference import evaluate_function
from ..opening import allowed_difference, difference
from .cases import Case

INPUTS_SUFFIX = ".inputs.npz"
_SIZES = re.compile(r"\[[\d, ?]*\]|\d+x|\d+|%\w+")


@dataclass(frozen=True)
class Failure:
    """Two are equal if they are the same fault, on whatever program."""

    signature: tuple[object, ...]
    text: str = field(compare=False)
    passes: int = field(default=0, compare=False)
    """How many passes it took."""
    error: float = field(default=0, compare=False)
    """For a wrong result, how wrong, in tolerances."""


def isolated(steps: Callable[[], Iterator[Any]], seconds: int = 0) -> tuple[Any, int]:
    """The last thing that `steps` yields in a child process, and the signal that ended it, or 0."""
    sys.stdout.flush()
    sys.stderr.flush()
    with tempfile.TemporaryFile() as file:
        if (child := os.fork()) == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(seconds)
                for each in steps():
                    pickle.dump(each, file)
                    file.flush()
            finally:
                os._exit(0)
        try:
            status = os.waitpid(child, 0)[1]
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        file.seek(0)
        last = None
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                last = pickle.load(file)
    return last, os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0


def meaning(settings: Settings, module: ModuleOp, arrays: Sequence[Array]) -> Sequence[Array]:
    """The results of IR that the reference engine can evaluate, or of the LLVM dialect."""
    ctx, left = settings.context(), remaining_ladder(module)
    if not left:
        return Executable(make_image(module, ctx.options), ctx.options.threads)(*arrays)
    if "legalise" in left:
        run_passes(ctx, module := module.clone(), passes_named(ctx, ["legalise"]))
    return evaluate_function(program.main_function(module), arrays)


def _can_run(module: ModuleOp) -> bool:
    return "bufferise" in (left := remaining_ladder(module)) or not left


def _thrown(step: str, count: int, thrown: BaseException) -> Failure:
    cause = thrown.__cause__ or thrown
    if isinstance(cause, Error):
        return Failure((step, _SIZES.sub("", cause.message)), f"{step}: {cause.message}", count)
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    text = f"{step} crashes: {type(cause).__name__}: {cause}"
    return Failure((step, type(cause).__name__, frame.filename, frame.lineno), text, count)


@dataclass(frozen=True)
class Passes:
    """Fails if a pass or the writer throws, breaks the IR, or changes the program's results."""

    settings: Settings
    passes: Sequence[ModulePass]
    write: Callable[[ModuleOp], object] | None
    tolerance: float
    compares: slice
    """The passes after which the results are compared."""

    def __call__(self, case: Case, seconds: int) -> Failure | None:
        last, ended_by = isolated(lambda: self._steps(case), seconds)
        if isinstance(last, tuple) and ended_by not in (0, signal.SIGALRM):
            step, count = last
            text = f"{step} ends the process with {signal.Signals(ended_by).name}"
            return Failure((step, ended_by), text, count)
        return last if isinstance(last, Failure) else None

    def _steps(self, case: Case) -> Iterator[tuple[str, int] | Failure]:
        verify(module := case.module)
        ctx, expected = self.settings.context(), None
        compared = range(1, len(self.passes) + 1)[self.compares]
        with suppress(Exception):
            expected = meaning(self.settings, module, case.arrays) if compared else None
        step, count = "", 0
        try:
            for count, each in enumerate(self.passes, 1):
                yield (step := f"the pass {each.name}"), count
                run_passes(ctx, module, [each])
                verify(module)
                if expected is not None and count in compared and _can_run(module):
                    yield (step := step if remaining_ladder(module) else "the compiled code"), count
                    error = self._error(meaning(self.settings, module, case.arrays), expected)
                    if error > 1:
                        yield Failure((step,), f"{step} changes the results", count, error)
                        return
            if self.write is not None:
                yield (step := "the writer"), count + 1
                self.write(module)
        except Exception as thrown:
            yield _thrown(step, count + (step == "the writer"), thrown)

    def _error(self, actual: Sequence[Array], expected: Sequence[Array]) -> float:
        def error(got: Array, wanted: Array) -> float:
            found, allowed = difference(got, wanted), allowed_difference(self.tolerance, wanted)
            return found and (found / allowed if allowed else np.inf)

        return (
            max(map(error, actual, expected), default=0) if len(actual) == len(expected) else np.inf
        )


@dataclass(frozen=True)
class Command:
    """Fails if a command does. Its status and its first error, or else `match`, tell how."""

    words: Sequence[str]
    match: re.Pattern[str] | None

    def on(self, path: Path) -> list[str]:
        words = self.words if any("{}" in word for word in self.words) else [*self.words, "{}"]
        inputs = str(path.with_suffix(INPUTS_SUFFIX))
        return [word.replace("{inputs}", inputs).replace("{}", str(path)) for word in words]

    def __call__(self, case: Case, seconds: int) -> Failure | None:
        with tempfile.TemporaryDirectory(prefix="anchorfuse-") as folder:
            path = Path(folder, "candidate.mlir")
            write_beside(path, {INPUTS_SUFFIX: npz_bytes(case.inputs), **stored_files(case.module)})
            try:
                done = subprocess.run(
                    self.on(path),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    timeout=seconds or None,
                )
            except subprocess.TimeoutExpired:
                return None
        output, status = done.stdout.decode(errors="replace").replace(folder, ""), done.returncode
        if status == 0 or (self.match and not self.match.search(output)):
            return None
        error = None if self.match else re.search(r"(?:error|\w*Error): .*", output)
        text = f"{shlex.join(self.words)} exits with {status}" + (f": {error[0]}" if error else "")
        return Failure((status, error and _SIZES.sub("", error[0])), text)
