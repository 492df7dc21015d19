"""`tvm.target`. Code is always made for the CPU at hand, whatever options a target lists."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace

from ._tree import mirror
from .nd import device

__all__ = ["Target"]


class Target:
    def __init__(self, target: object, host: object = None) -> None:
        device(target)
        self._text = str(target.get("kind", "llvm") if isinstance(target, Mapping) else target)
        self.kind = SimpleNamespace(name=self._text.partition(" ")[0])

    def __enter__(self) -> Target:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __str__(self) -> str:
        return self._text


mirror(__name__)
