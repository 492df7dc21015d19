"""`tvm.contrib`."""

from .._tree import mirror
from . import graph_executor

__all__ = ["graph_executor"]

mirror(__name__, graph_runtime=graph_executor)
