"""Shorthands for passes that work on Relay's expressions."""

from __future__ import annotations

from typing import Any, TypeGuard

from ...dialects.relay.expressions import Call, Expr, Op


def call(name: str, *args: Expr, **attrs: Any) -> Call:
    return Call(Op.get(name), args, attrs)


def calls(node: Expr, *names: str) -> TypeGuard[Call]:
    """Whether it is a call of one of these operators, or with no names, of any."""
    return (
        isinstance(node, Call) and isinstance(node.op, Op) and (not names or node.op.name in names)
    )


def along(vector: Expr, axis: int, rank: int) -> Expr:
    """A vector, shaped to broadcast along `axis` of a tensor of this rank."""
    after = rank - 1 - axis % rank
    return call("expand_dims", vector, axis=1, num_newaxis=after) if after else vector


def spread_spans(new: Expr, old: Expr, operands: list[Expr]) -> Expr:
    """Give the nodes between `operands` and `new`, which replace `old`, the spans of `old`."""
    pending, seen = [new], set(operands)
    while pending:
        if (node := pending.pop()) not in seen and not isinstance(node, Op):
            seen.add(node)
            pending += node.placed_like(old).children
    return new
