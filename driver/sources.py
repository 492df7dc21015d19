"""Where a model comes from. A source gives the same module every time, whatever happens since."""

from __future__ import annotations

import hashlib
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import limits
from ..errors import Error
from ..files import Bytes, consulted_files, file_exists, joined, map_file, pinned_files, read_file
from .ports import Array

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ..context import CompileContext

_MOST_COPIED_BYTES = 16 << 20
_IN_MEMORY = Path("<module>.mlir")


def _digest(contents: Bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _snapshot(path: Path) -> Bytes:
    """A mapping costs no memory of ours, and outlives the file's deletion or replacement."""
    view = map_file(path)
    return view if len(view) > _MOST_COPIED_BYTES else bytes(view)


class FileSource:
    """A model's file, and those that it refers to."""

    def __init__(
        self,
        path: Path,
        params: Path | Mapping[str, Array] | None,
        contents: Mapping[Path, Bytes | None] | None = None,
    ) -> None:
        self.path, self.params = path, params
        self.contents = dict(contents or {})
        self._digests: dict[Path, str | None] = {}
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self.is_tracked = False
        """Whether `contents` is known to hold every file that the module depends on."""
        for each in (path, params):
            if isinstance(each, Path) and each not in self.contents:
                self.contents[each] = _snapshot(each) if file_exists(each) else read_file(each)
                limits.check_file(len(self.contents[path] or b""), str(path))
                self._note(each)

    def with_params(self, params: Mapping[str, Array]) -> FileSource:
        """It keeps to the same contents of the same files."""
        other = FileSource(self.path, params, self.contents)
        other._digests, other._stamps = dict(self._digests), dict(self._stamps)
        return other

    def _note(self, path: Path) -> None:
        if isinstance(self.contents[path], memoryview):
            self._stamps[path] = _stamp(path)
            self.digest_of(path)

    def digest_of(self, path: Path) -> str | None:
        """`None` if there is no such file. From now on the source keeps to what it finds."""
        if path not in self.contents:
            self.contents[path] = _snapshot(path) if file_exists(path) else None
            self._note(path)
        if path not in self._digests:
            contents = self.contents[path]
            self._digests[path] = None if contents is None else _digest(contents)
        return self._digests[path]

    def digests(self) -> dict[str, str | None]:
        return {str(path): self.digest_of(path) for path in self.contents}

    def params_digest(self) -> str:
        if not isinstance(self.params, Mapping):
            return str(self.params)
        digest = hashlib.sha256()
        for name, array in sorted(self.params.items()):
            digest.update(repr((name, array.shape, array.dtype.str)).encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def _check_unchanged(self) -> None:
        """A mapping shows what is written into its file, unlike what replaces the file."""
        for path, stamp in self._stamps.items():
            view = self.contents[path]
            if not isinstance(view, memoryview) or not isinstance(view.obj, mmap.mmap):
                continue
            is_whole = view.obj.size() == len(view)
            if not is_whole or (_stamp(path) != stamp and _digest(view) != self._digests[path]):
                message = "the file has been overwritten since the model was opened"
                raise Error(message, str(path), help="compile it again")

    def load(self, ctx: CompileContext) -> ModuleOp:
        from .modules import format_of, parse_module

        self._check_unchanged()
        with pinned_files(self.contents), consulted_files() as consulted:
            data = read_file(self.path)
            format = format_of(ctx.plugins, self.path, data)
            module = parse_module(ctx, format, self.path, data, self.params)
        for path in consulted:
            self.digest_of(path)
        self.is_tracked = format is None or format.tracks_files
        return module

    def release_pages(self) -> None:
        """Until the next compile, the mapped files need not be in memory."""
        for view in self.contents.values():
            if isinstance(view, memoryview) and isinstance(view.obj, mmap.mmap):
                view.obj.madvise(mmap.MADV_DONTNEED)

    def __reduce__(self) -> tuple[Any, ...]:
        self._check_unchanged()
        whole = {path: each and bytes(each) for path, each in self.contents.items()}
        return FileSource, (self.path, self.params, whole), {"is_tracked": self.is_tracked}


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


class ModuleSource:
    """A private copy of a module. It shares the weights, which may be views of a file."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._keyed_weights: list[str] | None = None

    def _weight_digests(self) -> list[str]:
        from ..formats.stored import weights_of

        return [weight.digest() for weight in weights_of(self._module) if weight.is_resolved]

    def load(self, ctx: CompileContext) -> ModuleOp:
        if self._keyed_weights is not None and self._keyed_weights != self._weight_digests():
            message = "a weight has been overwritten since the model was opened"
            raise Error(message, help="compile it again")
        return self._module.clone()

    def digest(self) -> str:
        from ..formats.stored import print_ir

        self._keyed_weights = weights = self._weight_digests()
        text = print_ir(self._module, locations=True)
        return _digest(f"{weights} {text}".encode(errors="surrogatepass"))

    def __reduce__(self) -> tuple[Any, ...]:
        from ..formats.stored import stored_files

        contents = {
            _IN_MEMORY.with_suffix(suffix or _IN_MEMORY.suffix): joined(pieces)
            for suffix, pieces in stored_files(self._module).items()
        }
        return FileSource, (_IN_MEMORY, None, contents), {"is_tracked": True}


Source = FileSource | ModuleSource
