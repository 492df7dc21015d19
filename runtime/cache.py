"""Compiled models in the disk cache. Large weights have entries of their own.

What is stored may name files that it `needs`, with their digests, which are known only once it is
made. It is found only while they are unchanged.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Error
from ..files import file_digest
from ..store import disk, weights
from .image import IMAGE_VERSION, Description, Externals, Image

_LENGTH = struct.Struct("<Q")


def joined(facts: dict[str, Any], blobs: Sequence[Any]) -> list[Any]:
    """The parts of an entry that holds some JSON and some bytes."""
    text = json.dumps([facts, [len(blob) for blob in blobs]]).encode()
    return [_LENGTH.pack(len(text)), text, *blobs]


def split(entry: memoryview) -> tuple[dict[str, Any], list[memoryview]]:
    start = _LENGTH.size + _LENGTH.unpack_from(entry)[0]
    facts, sizes = json.loads(bytes(entry[_LENGTH.size : start]))
    return facts, [entry[a:b] for a, b in pairwise(accumulate(sizes, initial=start))]


def _are_unchanged(needs: Mapping[str, str]) -> bool:
    try:
        return all(file_digest(Path(path)) == digest for path, digest in needs.items())
    except Error:
        return False


def fetch(key: str) -> Image | None:
    if (entry := disk.read("model", f"{IMAGE_VERSION} {key}")) is None:
        return None
    facts, (library, *blobs) = split(entry)
    if not _are_unchanged(facts["needs"]):
        return None
    code, inline = blobs[: facts["objects"]], blobs[facts["objects"] :]
    externals = Externals(tuple(facts["symbols"]), facts["sources"], bytes(library))
    slab, held = weights.Slab(map(len, inline)), list[weights.Stored]()
    for (name, size), data in zip(facts["weights"], inline, strict=True):
        if size < weights.OWN_FILE_BYTES:
            held.append(slab.hold(name, size, lambda data=data: np.frombuffer(data, np.uint8)))
        elif (stored := weights.find(name, size, on_disk=True)) is not None:
            held.append(stored)
        else:
            return None
    description = Description.from_json(facts["description"])
    return Image(description, tuple(map(bytes, code)), tuple(held), externals, facts["notes"])


def store(key: str, image: Image, needs: Mapping[str, str] = {}) -> None:
    facts = {
        "needs": {**needs, **image.externals.sources},
        "description": image.description.to_json(),
        "notes": image.notes,
        "objects": len(image.code),
        "weights": [(each.key, each.data.size) for each in image.weights],
        "symbols": image.externals.symbols,
        "sources": image.externals.sources,
    }
    inline = [w.data.data if w.data.size < weights.OWN_FILE_BYTES else b"" for w in image.weights]
    parts = joined(facts, [image.externals.library, *image.code, *inline])
    disk.write([*weights.unwritten(image.weights), ("model", f"{IMAGE_VERSION} {key}", parts)])


def fetch_record(key: str) -> dict[str, Any] | None:
    if (entry := disk.read("record", key)) is None:
        return None
    record, needs = json.loads(bytes(entry))
    return record if _are_unchanged(needs) else None


def store_record(key: str, record: dict[str, Any], needs: Mapping[str, str] = {}) -> None:
    """Keep a few facts."""
    disk.write([("record", key, [json.dumps([record, needs]).encode()])])
