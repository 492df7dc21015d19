"""`tvm.relay.annotation`. Annotations are kept in the program, and change nothing that it does."""

from .._tree import mirror
from ._operator import operator

stop_fusion = operator("annotation.stop_fusion")
checkpoint = operator("annotation.checkpoint")
compiler_begin = operator("annotation.compiler_begin", "data compiler")
compiler_end = operator("annotation.compiler_end", "data compiler")

mirror(__name__)
