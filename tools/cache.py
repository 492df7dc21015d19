"""`anchorfuse cache`."""

from __future__ import annotations

import argparse

from ..runtime import cache
from .terminal import show, size


def main(args: argparse.Namespace) -> None:
    if (directory := cache.directory()) is None:
        show("the cache is off, by ANCHORFUSE_CACHE")
        return
    if args.clear or args.action == "clear":
        cache.clear()
    entries = cache.entries()
    show(f"folder   {directory}")
    show(f"entries  {len(entries)}")
    show(f"size     {size(sum(entry.bytes for entry in entries))} of {size(cache.limit())}")
