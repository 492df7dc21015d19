"""`tvm.relay.analysis`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ....dialects.relay.expressions import Call, Expr, Op, Var
from ....dialects.relay.module import IRModule
from ....dialects.relay.traversal import bound_vars, free_vars, post_order
from .._tree import mirror

__all__ = ["all_vars", "bound_vars", "free_vars", "list_op_freqs", "post_order_visit"]


def all_vars(expr: Expr) -> list[Var]:
    return [node for node in post_order(expr) if isinstance(node, Var)]


def post_order_visit(expr: Expr, fvisit: Callable[[Expr], object]) -> None:
    for node in post_order(expr):
        fvisit(node)


def list_op_freqs(mod: IRModule) -> dict[str, int]:
    nodes = post_order(mod["main"])
    return dict(Counter(n.op.name for n in nodes if isinstance(n, Call) and isinstance(n.op, Op)))


mirror(__name__, "analysis")
