"""The functions in C that a plugin's ops call: compiled with the model, and loaded beside it."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import Error
from ..files import file_digest
from ..lowering.target import host
from ..temporaries import temporary_folder
from .image import Externals
from .linker import find_linker, run_linker

_SUFFIXES = (".c", ".o", ".a", ".so")


def link_arguments(externals: Iterable[Sequence[str]]) -> list[str]:
    """For a C compiler's driver, to put each `(symbol, source)` into a shared library."""
    arguments: list[str] = []
    for symbol, source in externals:
        if not os.path.isfile(source):
            raise Error(f"the file that should hold the C function {symbol} is missing", source)
        if not set(_SUFFIXES) & set(Path(source).suffixes):
            raise Error(f"the file of a C function ends in {', '.join(_SUFFIXES)}", source)
        is_shared = ".so" in Path(source).suffixes
        arguments += [f"-Wl,--undefined={symbol}", source]
        arguments += [f"-Wl,-rpath={os.path.dirname(source)}"] * is_shared
    return ["-O2", "-fPIC", "-Wl,--no-as-needed", *dict.fromkeys(arguments), "-lm", "-lc", "-lgcc"]


@contextmanager
def naming(externals: Sequence[Sequence[str]]) -> Generator[None]:
    """A failure of the C compiler says which functions were wanted of it."""
    try:
        yield
    except Error as error:
        if externals and error.where is None:
            listed = ", ".join(f"{symbol} of {source}" for symbol, source in externals)
            error.message = f"cannot compile the C function {listed}: {error.message}"
        raise


def _included(compiler: Sequence[str], sources: Sequence[str]) -> list[str]:
    """These files and their headers, but for the system's, from the rules that `make` would get."""
    if not sources:
        return []
    rules = subprocess.run([*compiler, "-O2", "-MM", *sources], capture_output=True, check=False)
    words = re.findall(r"(?:\\.|[^\s\\])+", os.fsdecode(rules.stdout))
    paths = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words)
    return [os.path.abspath(path) for path in paths if os.path.isfile(path)]


def compile_externals(externals: Sequence[Sequence[str]]) -> Externals:
    if not externals:
        return Externals()
    arguments = link_arguments(externals)
    sources = {source: file_digest(Path(source)) for _, source in externals}
    with temporary_folder() as folder, naming(externals):
        run_linker(linker := find_linker(host()), folder / "c.so", "-Wl,-z,defs", *arguments)
        library = (folder / "c.so").read_bytes()
        included = _included(linker, [source for source in sources if source.endswith(".c")])
    sources |= {path: file_digest(Path(path)) for path in included}
    return Externals(tuple(dict.fromkeys(symbol for symbol, _ in externals)), sources, library)
