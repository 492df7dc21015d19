"""The `fuse` pass."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from ...dialects.kernel.ops import FusedOp
from ...dialects.program import functions, remove_dead_ops
from ..context import CompileContext
from .empties import remove_empty_tensors
from .graph import Graph
from .outline import outline
from .report import KernelReport, describe, near_misses
from .rule import FusionRule
from .rules import RULES
from .sweeps import Fuser


@dataclass(frozen=True)
class FusePass(ModulePass):
    """Afterwards all that is computed is in `kernel.fused` ops.

    Constants, control flow and the views that launch nothing stay outside them.
    """

    name = "fuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _fuse(op, CompileContext.of(ctx), None)


def explain_fusion(module: ModuleOp, ctx: Context) -> list[KernelReport]:
    """Fuse `module`, and describe its kernels. Those in loops and branches come first."""
    reports: list[KernelReport] = []
    _fuse(module, CompileContext.of(ctx), reports)
    return reports


def _blocks(op: Operation) -> Iterator[Block]:
    """Inner blocks first: what they read from around them is then known."""
    for region in () if isinstance(op, FusedOp) else op.regions:
        for block in region.blocks:
            for inner in block.ops:
                if inner.regions:
                    yield from _blocks(inner)
            yield block


def _fuse(module: ModuleOp, ctx: CompileContext, reports: list[KernelReport] | None) -> None:
    options = ctx.options
    added = (*options.rules, *(rule for plugin in ctx.plugins for rule in plugin.rules()))
    rules = list(dict.fromkeys((*RULES, *(r for r in added if isinstance(r, FusionRule)))))
    fuses = "fusion" not in options.disabled
    active = [rule for rule in rules if fuses and rule.name not in options.disabled]
    for function in functions(module):
        for block in list(_blocks(function)):
            remove_empty_tensors(block)
        remove_dead_ops(function)
        for block in list(_blocks(function)):
            graph = Graph(block, views_float=fuses)
            fuser = Fuser(graph, active)
            fuser.run()
            for name, count in fuser.hits.items():
                ctx.hits[name] = ctx.hits.get(name, 0) + count
            for rule in rules:
                if rule.name in options.explain:
                    ctx.remarks += near_misses(graph, rule)
            if reports is not None:
                reports += describe(graph, rules, options.disabled, len(reports))
            outline(graph)
