"""Compiled models on disk, by key. Trouble with the disk is only ever a miss.

An entry is one file with a checksum, renamed into place when whole, so writers need no lock. The
entries used longest ago go when the folder outgrows its limit.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import struct
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Error
from .image import IMAGE_VERSION, Description, Image, aligned_bytes

DEFAULT_LIMIT = 4 << 30
_MAGIC = b"anchorfuse cache"
_HEAD = struct.Struct("<16sII4Q")
"""Magic, version, checksum, and the sizes of the description, notes, code and weights."""

_OURS = re.compile(r"[0-9a-f]{64}(\.model|\.record|\.[0-9a-f]{12}\.partial)")
_ABANDONED_SECONDS = 3600


class Entry(NamedTuple):
    path: Path
    bytes: int
    used: float


def directory() -> Path | None:
    """`None` when the cache is switched off, or the user has no home."""
    if chosen := os.environ.get("ANCHORFUSE_CACHE"):
        return None if chosen == "off" else Path(os.path.expanduser(chosen))
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return base / "anchorfuse" if base.is_absolute() else None


def limit() -> int:
    text = os.environ.get("ANCHORFUSE_CACHE_BYTES", "").strip()
    if text and not text.isdecimal():
        raise Error(f"ANCHORFUSE_CACHE_BYTES must be a whole number of bytes, not {text!r}")
    return int(text) if text else DEFAULT_LIMIT


def _path(key: str, kind: str) -> Path | None:
    digest = hashlib.sha256(f"{IMAGE_VERSION} {key}".encode(errors="surrogatepass")).hexdigest()
    return None if (folder := directory()) is None else folder / f"{digest}.{kind}"


def _checksum(path: Path, parts: Iterable[Any]) -> int:
    total = zlib.crc32(path.name.encode())
    for part in parts:
        total = zlib.crc32(part, total)
    return total


def fetch(key: str) -> Image | None:
    """Weights are read, not mapped: the checksum needs them all, and huge pages run faster."""
    if (parts := _read(_path(key, "model"))) is None:
        return None
    description, notes, code, weights = parts
    return Image(Description.from_json(description), code, weights, json.loads(notes))


def store(key: str, image: Image) -> None:
    texts = image.description.to_json(), json.dumps(image.notes)
    _write(_path(key, "model"), [*map(str.encode, texts), image.code, image.weights.data])


def fetch_record(key: str) -> dict[str, Any] | None:
    parts = _read(_path(key, "record"))
    return None if parts is None else json.loads(parts[1])


def store_record(key: str, record: dict[str, Any]) -> None:
    """Keep a few facts, as an entry that has only notes."""
    _write(_path(key, "record"), [b"", json.dumps(record).encode(), b"", b""])


def _read(path: Path | None) -> list[Any] | None:
    if path is None:
        return None
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            magic, version, checksum, *sizes = _HEAD.unpack(file.read(_HEAD.size))
            if (magic, version, _HEAD.size + sum(sizes)) != (_MAGIC, IMAGE_VERSION, status.st_size):
                return None
            # An entry is machine code, so another user's is not trusted.
            if status.st_uid not in (0, os.geteuid()):
                return None
            parts = [*map(file.read, sizes[:3]), weights := aligned_bytes(sizes[3])]
            file.readinto(weights.data)
    except (OSError, struct.error):
        return None
    if _checksum(path, parts) != checksum:
        return None
    with suppress(OSError):
        os.utime(path)
    return parts


def _write(path: Path | None, parts: list[Any]) -> None:
    if path is None:
        return
    sizes = list(map(len, parts))
    if (size := _HEAD.size + sum(sizes)) > limit():
        return
    partial = path.with_suffix(f".{os.urandom(6).hex()}.partial")
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        _trim(limit() - size)
        try:
            with open(partial, "xb", opener=lambda name, how: os.open(name, how, 0o644)) as file:
                file.write(_HEAD.pack(_MAGIC, IMAGE_VERSION, _checksum(path, parts), *sizes))
                file.writelines(parts)
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
        _trim(limit())


def _files() -> list[Entry]:
    """Models, records and unfinished writes, oldest first. Other files there are not ours."""
    found: list[Entry] = []
    if (folder := directory()) is not None:
        with suppress(OSError):
            for name in filter(_OURS.fullmatch, os.listdir(folder)):
                with suppress(FileNotFoundError):
                    status = (folder / name).stat()
                    found.append(Entry(folder / name, status.st_size, status.st_mtime))
    return sorted(found, key=lambda entry: entry.used)


def entries() -> list[Entry]:
    return [entry for entry in _files() if entry.path.suffix == ".model"]


def _trim(room: int) -> None:
    files = _files()
    total, stale = sum(entry.bytes for entry in files), time.time() - _ABANDONED_SECONDS
    for entry in files:
        if total > room or (entry.path.suffix == ".partial" and entry.used < stale):
            entry.path.unlink(missing_ok=True)
            total -= entry.bytes


def clear() -> int:
    """Remove every entry, and return how many were models."""
    count = len(entries())
    try:
        _trim(-1)
    except OSError as error:
        raise Error(f"cannot clear the cache: {error.strerror}", str(directory())) from None
    return count
