"""Walks over expressions. None recurses in Python, since a graph is as deep as a model is long."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from .expressions import Expr, Function, Let, Var

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, Any, T]
"""A recursive function written as a generator: `result = yield f(x)` is its call of `f(x)`."""


def run(steps: Steps[T]) -> T:
    stack: list[Steps[Any]] = [steps]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


def post_order(root: Expr, skips: Callable[[Expr], bool] = lambda _: False) -> Iterator[Expr]:
    """Each node once, after its children. One that it `skips` is neither listed nor entered."""
    seen, stack = {root}, [] if skips(root) else [(root, iter(root.children))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen and not skips(child):
                seen.add(child)
                stack.append((child, iter(child.children)))
                break
        else:
            yield stack.pop()[0]


def rewrite(root: Expr, change: Callable[[Any, Any], Expr]) -> Any:
    """Rebuild from the leaves up. `change` gets each old node, and it on its new children."""
    new: dict[Expr, Expr] = {}
    for node in post_order(root):
        new[node] = change(node, node.with_children([new[child] for child in node.children]))
    return new[root]


def substitute(root: Expr, values: Mapping[Any, Expr]) -> Any:
    return rewrite(root, lambda old, new: values.get(old, new))


def users(root: Expr) -> dict[Expr, list[Expr]]:
    """Each node's parents, once for each use, with the nodes in post order."""
    found: dict[Expr, list[Expr]] = {}
    for node in post_order(root):
        found[node] = []
        for child in node.children:
            found[child].append(node)
    return found


def bound_vars(root: Expr) -> list[Var]:
    nodes = list(post_order(root))
    bound = {node.var for node in nodes if isinstance(node, Let)}
    bound.update(param for node in nodes if isinstance(node, Function) for param in node.params)
    return [node for node in nodes if isinstance(node, Var) and node in bound]


def free_vars(root: Expr) -> list[Var]:
    """In the order of their first use."""
    bound = set(bound_vars(root))
    return [node for node in post_order(root) if isinstance(node, Var) and node not in bound]
