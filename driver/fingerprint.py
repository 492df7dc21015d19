"""What a cached model depends on besides its own files: the code that compiled it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from ..files import file_digest
from ..plugin import Plugin
from ..store.digests import PACKAGE, digest_of, sources_under, version_of
from ..version import VERSION
from .registry import ENTRY_POINTS
from .settings import Settings, is_path

_LIBRARIES = ("xdsl", "llvmlite", "numpy", "onnx")
_OURS_AND_PYTHONS = (os.path.join(PACKAGE, ""), os.path.join(os.path.dirname(os.__file__), ""))
_STARTED = time.time_ns()


def _package_digest(name: str) -> str | None:
    """Contents rather than a version number, which stays the same while a plugin is edited."""
    with suppress(ImportError, ValueError, OSError):
        if (spec := find_spec(name)) is not None:
            folders = map(Path, spec.submodule_search_locations or ())
            sources = [path for folder in folders for path in sources_under(folder)]
            return digest_of(sources or [Path(str(spec.origin))])
    return None


@cache
def installation() -> str:
    entries = sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name)
    packages = sorted({entry.module.partition(".")[0] for entry in entries} - {"anchorfuse"})
    return repr(
        (
            VERSION,
            digest_of(sources_under(PACKAGE)),
            [version_of(library) for library in _LIBRARIES],
            [entry.value for entry in entries],
            [_package_digest(package) for package in packages],
        )
    )


def _distributions() -> Iterator[tuple[str, int]]:
    """Each that is installed, and when."""
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder):
                if name.endswith((".dist-info", ".egg-info")):
                    yield name, os.stat(os.path.join(folder, name)).st_mtime_ns


def _is_installed(file: str) -> bool:
    return file.startswith(_OURS_AND_PYTHONS) or any(
        folder in file for folder in ("/site-packages/", "/dist-packages/")
    )


def users_modules(settings: Settings) -> dict[str, str] | None:
    """The digest of each loaded module that is not installed, if rules or plugins may use them.

    `None` if one has been edited meanwhile, since its file then does not say what was imported.
    """
    digests: dict[str, str] = {}
    for module in sys.modules.copy().values() if settings.rules or settings.plugins else ():
        names = getattr(module, "__dict__", {})
        file = names.get("__file__")
        if isinstance(file, str) and not _is_installed(file) and os.path.isfile(file):
            # A file of rules has no spec, and is run again whenever it has changed.
            if names.get("__spec__") and os.stat(file).st_ctime_ns > _STARTED:
                return None
            digests[os.path.abspath(file)] = file_digest(Path(file))
    return digests


def code_fingerprint(settings: Settings) -> str | None:
    """`None` if what the rules and plugins do cannot be compared, as when they are objects."""
    given = [*settings.rules, *settings.plugins]
    if not all(is_path(each) for each in given):
        return None
    if not given:
        return installation()
    loaded = [plugin.name for plugin in settings.loaded_plugins], len(settings.loaded_rules)
    if (modules := users_modules(settings)) is None:
        return None
    # Where a file is counts too: it may name a C function's file beside itself.
    paths = [Path(each).resolve() for each in given if not isinstance(each, Plugin)]
    files = [(str(path), file_digest(path)) for path in paths]
    return repr((installation(), loaded, files, sorted(modules.items()), sorted(_distributions())))
