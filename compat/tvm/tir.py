"""`tvm.tir`: only the numbers that Relay's shapes and attributes hold."""

from __future__ import annotations

from ...dialects.relay import objects
from ...dialects.relay.types import AnyDim as Any
from ._tree import mirror

__all__ = ["Any", "IntImm"]


class IntImm(objects.IntImm):
    def __new__(cls, dtype: str, value: int) -> IntImm:
        return super().__new__(cls, value)


mirror(__name__, "expr")
