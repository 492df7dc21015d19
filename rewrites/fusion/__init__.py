"""Group `core` ops into kernels.

A kernel grows around one anchor and absorbs the ops that can run in the anchor's loops, so their
intermediates never reach memory. A value that is also needed outside becomes one more result of
the kernel. Every kernel formed here can be lowered.

Loop order and tiling belong to `anchorfuse.lowering`.
"""

from .driver import FusePass, explain_fusion
from .report import KernelReport
from .rule import FusionRule, Merge, fusion_rule
from .rules import RULES

__all__ = [
    "RULES",
    "FusePass",
    "FusionRule",
    "KernelReport",
    "Merge",
    "explain_fusion",
    "fusion_rule",
]
