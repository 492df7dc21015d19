"""Write a model, its weights and the runtime as one object file or library, with a C header."""

from __future__ import annotations

import mmap
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..errors import Error
from ..files import reporting, write_files
from ..lowering.target import Target, host, target_for
from ..rewrites.context import Options
from . import binding, elf, library, machine
from .codegen import describe, fact, model_text
from .header import header
from .image import ALIGNMENT, ENTRY, Description
from .native.abi import ABI_VERSION, FIRST_FAILURE, MESSAGES, Status
from .native.context import define_runtime
from .native.cpu import has_features
from .native.words import Function, Module, Word

_WEIGHTS_SECTION = ".lrodata"
"""On x86-64 linkers place this one last, where its size pushes nothing out of reach."""


def build(module: ModuleOp, options: Options, path: Path) -> None:
    if path.suffix not in (".so", ".o"):
        raise Error("the output's name must end in .so or .o", str(path))
    target, prefix = target_for(options), symbol_prefix(path)
    if target.architecture == "x86_64" != host().architecture:
        raise Error("a library for x86_64 can be built only on x86_64")
    linker = _linker(target) if path.suffix == ".so" else None
    description = describe(module, target)
    # LLVM sees one byte of each section; the real contents are put in afterwards.
    sections = {"af.weights": _WEIGHTS_SECTION, "af.note": library.NOTE_SECTION}
    text = model_text(module, target, "internal") + str(_interface(description, target, prefix))
    for name, section in sections.items():
        text += f'@{name} = internal constant i8 0, section "{section}", align {ALIGNMENT}\n'
    contents: Any = elf.Elf(machine.emit(text, target.triple)).with_contents(
        {
            _WEIGHTS_SECTION: fact(module, "weights").data,
            library.NOTE_SECTION: library.note(description, prefix),
        }
    )
    if linker is not None:
        with reporting("write", path):
            contents = _link(linker, contents, path)
    write_files({path.with_suffix(".h"): header(description, prefix).encode(), path: contents})


def symbol_prefix(path: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_")
    return name if name[:1].isalpha() and name != "anchorfuse" else f"model_{name}".rstrip("_")


def _interface(description: Description, target: Target, prefix: str) -> Module:
    module = Module(target.architecture)
    define_runtime(module, prefix)
    tensors = description.inputs + description.outputs
    shapes = [f"af.shape{number}" for number in range(len(tensors))]
    for name, tensor in zip(shapes, tensors, strict=True):
        module.table(name, tensor.shape)
    module.table("af.tensors", binding.tensor_words(tensors, shapes))
    module.table("af.model", binding.model_words(description, ENTRY, "af.weights", "af.tensors"))

    needs = ", ".join(description.features)
    messages: dict[int, str] = {
        **{status.value: message for status, message in MESSAGES.items()},
        Status.WRONG_CPU.value: f"the model was built for {target.cpu} and needs {needs}",
        **dict(enumerate(description.failures, FIRST_FAILURE)),
    }
    for status, message in messages.items():
        module.string(f"af.message{status}", message)
    module.string("af.unknown", "unknown status")

    def status_message(f: Function, status: Word) -> Word:
        for known in messages:
            f.return_if((status & 0xFFFF_FFFF).equals(known), f.address(f"af.message{known}"))
        return f.address("af.unknown")

    def context_create(f: Function, pool: Word, result: Word) -> Word:
        with f.when(result):
            result[0] = 0
        f.return_if(f.call("af.has_features").equals(0), Status.WRONG_CPU.value)
        return f.call("af.context_create", f.address("af.model"), pool, result)

    module.define("af.has_features", has_features(target.features))
    module.define(f"{prefix}_abi_version", lambda f: ABI_VERSION, public=True)
    module.define(f"{prefix}_status_message", status_message, public=True)
    module.define(f"{prefix}_context_create", context_create, public=True)
    return module


def _linker(target: Target) -> list[str]:
    """A C compiler's driver, which knows where the C library is."""
    architecture, *_, environment = target.triple.split("-")
    names = [f"{architecture}-linux-{environment}-gcc"]
    if target.triple == host().triple:
        names = ["cc", "gcc", "clang"]
    commands = [[name] for name in names]
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise Error(f"CC is not a command: {str(error).lower()}") from None
    if chosen:
        commands.insert(0 if target.triple == host().triple else len(commands), chosen)
    for command in commands:
        if shutil.which(command[0]):
            return command
    raise Error(
        f"linking a .so needs {names[0]}, which was not found",
        help="install it, name another C compiler in CC, or write a .o file, which needs no linker",
    )


def _link(linker: list[str], pieces: list[Any], path: Path) -> memoryview:
    with tempfile.TemporaryDirectory(prefix="anchorfuse-") as folder:
        source, linked = Path(folder, "model.o"), Path(folder, "model.so")
        with open(source, "wb") as file:
            file.writelines(pieces)
        command = [*linker, "-shared", "-pthread", "-Wl,-z,defs", "-o", linked, source]
        try:
            result = subprocess.run(
                command, capture_output=True, text=True, errors="replace", check=False
            )
        except OSError as error:
            raise Error(f"cannot run {linker[0]}: {error.strerror}", str(path)) from None
        if result.returncode:
            notes = result.stderr.splitlines()[-5:]
            raise Error(f"{linker[0]} could not link the library", str(path), notes=notes)
        if not (linked.exists() and linked.stat().st_size):
            raise Error(f"{linker[0]} wrote no library", str(path))
        with open(linked, "rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    try:
        library.seal(data)
    except (KeyError, ValueError):
        raise Error(f"{linker[0]} left out a part of the library", str(path)) from None
    return data
