"""TVM 0.19's Python spelling of Relay. Code moves here by changing its imports:

from anchorfuse.compat import tvm
from anchorfuse.compat.tvm import relay
"""

from ...errors import Error
from . import contrib, ir, nd, relay, runtime, target, testing, tir, transform
from ._tree import mirror
from .ir import IRModule
from .nd import cpu, device

__all__ = [
    "DiagnosticError",
    "IRModule",
    "TVMError",
    "contrib",
    "cpu",
    "device",
    "ir",
    "nd",
    "relay",
    "runtime",
    "target",
    "testing",
    "tir",
    "transform",
]

TVMError = DiagnosticError = Error

mirror(__name__, "error", parser=relay)
