"""Routes: how a tensor's indices follow from a point of a kernel's iteration space.

`sources` says which elements an op reads, and is the one statement of each op's index map.
`forward` and `backward` carry a route across an op, where that keeps it one-to-one.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ..core import ops
from ..shapes import Shape, inverse_permutation
from .body import Node
from .index import Expr, Var, point_of, ravel, unravel, variables_of

Indices: TypeAlias = tuple[Expr, ...]


class Bound(NamedTuple):
    """The condition `0 <= value < size`."""

    value: Expr
    size: int

    def __str__(self) -> str:
        return f"0 <= {self.value} < {self.size}"


Bounds: TypeAlias = tuple[Bound, ...]


@dataclass(frozen=True)
class Route:
    """The points that meet `bounds` reach each element of the tensor exactly once, at `index`."""

    index: Indices
    bounds: Bounds = ()

    def outside(self, loops: frozenset[Var]) -> Route | None:
        """The same route without `loops`, if they only choose one of several equal visits."""
        if loops & variables_of(self.index):
            return None
        kept = tuple(bound for bound in self.bounds if not bound.value.variables <= loops)
        mixed = loops & variables_of(bound.value for bound in kept)
        return None if mixed else Route(self.index, kept)

    def __str__(self) -> str:
        index = f"[{', '.join(map(str, self.index))}]"
        return f"{index} if {' and '.join(map(str, self.bounds))}" if self.bounds else index


def _undecided(*bounds: Bound) -> Bounds:
    return tuple(dict.fromkeys(b for b in bounds if not b.value.within(0, b.size)))


class Source(NamedTuple):
    """An op reads `operand` at `indices`, wherever `bounds` hold."""

    operand: Node
    indices: Indices
    bounds: Bounds = ()


def gathered(node: Node) -> Var:
    """Stands for the index that a gather finds in its data."""
    return Var(-1 - node.number, node.operands[0].shape[node.attrs["axis"]] - 1)


@lru_cache(maxsize=4096)
def _reshaped(index: Indices, shape: Shape, other: Shape) -> Indices:
    if [n for n in shape if n != 1] != [n for n in other if n != 1]:
        return unravel(ravel(index, shape), other)
    kept = (i for i, n in zip(index, shape, strict=True) if n != 1)
    return tuple(Expr() if n == 1 else next(kept) for n in other)


def _strides_of_slice(node: Node) -> list[tuple[int, int]]:
    """Each axis's start and step. A step that is never taken can be any number, so it is 1."""
    axes = zip(node.attrs["starts"], node.attrs["steps"], node.shape, strict=True)
    return [(start, step if size > 1 else 1) for start, step, size in axes]


def sources(node: Node, index: Indices) -> list[Source]:
    """What the element at `index` is made from, for any op of the map kind."""
    if node.is_elementwise or not node.operands:
        return [Source(operand, index) for operand in node.operands]
    x, attrs = node.operands[0], node.attrs
    match node.op:
        case ops.ReshapeOp():
            return [Source(x, _reshaped(index, node.shape, x.shape))]
        case ops.TransposeOp():
            return [Source(x, tuple(index[axis] for axis in inverse_permutation(attrs["perm"])))]
        case ops.BroadcastOp():
            axes = zip(attrs["axes"], x.shape, strict=True)
            return [Source(x, tuple(Expr() if n == 1 else index[axis] for axis, n in axes))]
        case ops.SliceOp():
            axes = zip(index, _strides_of_slice(node), strict=True)
            return [Source(x, tuple(i * step + start for i, (start, step) in axes))]
        case ops.PadOp():
            inner = tuple(i - low for i, low in zip(index, attrs["low"], strict=True))
            padded = (a for a, n in enumerate(x.shape) if n != node.shape[a])
            return [Source(x, inner, _undecided(*(Bound(inner[a], x.shape[a]) for a in padded)))]
        case ops.ConcatOp():
            axis, start, pieces = attrs["axis"], 0, list[Source]()
            for piece in node.operands:
                inner = (*index[:axis], index[axis] - start, *index[axis + 1 :])
                bounds = _undecided(Bound(inner[axis], piece.shape[axis]))
                pieces.append(Source(piece, inner, bounds))
                start += piece.shape[axis]
            return pieces
        case ops.GatherOp():
            axis, picks = attrs["axis"], node.operands[1]
            after = axis + picks.spec.rank
            row = (*index[:axis], Expr.of(gathered(node)), *index[after:])
            return [Source(x, row), Source(picks, index[axis:after])]
        case _:
            raise AssertionError(f"{node.name} has no index map")


def forward(node: Node, route: Route) -> Route | None:
    """The route of `node`, given that of an operand."""
    if node.is_elementwise:
        return route
    x, attrs = node.operands[0], node.attrs
    match node.op:
        case ops.ReshapeOp() | ops.BroadcastOp() if node.size == x.size:
            return Route(_reshaped(route.index, x.shape, node.shape), route.bounds)
        case ops.TransposeOp():
            return Route(tuple(route.index[axis] for axis in attrs["perm"]), route.bounds)
        case ops.SliceOp():
            index, bounds = list[Expr](), list(route.bounds)
            for axis, (start, step) in enumerate(_strides_of_slice(node)):
                distance = (route.index[axis] - start) * (1 if step > 0 else -1)
                index.append(distance // abs(step))
                if node.shape[axis] != x.shape[axis]:
                    bounds += [Bound(index[-1], node.shape[axis]), Bound(distance % abs(step), 1)]
            return Route(tuple(index), _undecided(*bounds))
        case ops.ReduceOp():
            kept = tuple(i for axis, i in enumerate(route.index) if axis not in attrs["axes"])
            firsts = (Bound(route.index[axis], 1) for axis in attrs["axes"])
            return Route(kept, _undecided(*route.bounds, *firsts))
        case _:
            return None


def backward(node: Node, route: Route) -> list[tuple[Node, Route]]:
    """The routes of the operands that `node` reads in full, given its own."""
    if node.is_elementwise:
        return [(operand, route) for operand in node.operands]
    if node.kind != "map" or isinstance(node.op, ops.GatherOp):
        return []
    if isinstance(node.op, ops.SliceOp) and node.size != node.operands[0].size:
        return []
    firsts: list[Bound] = []
    if isinstance(node.op, ops.BroadcastOp):
        sizes = dict(zip(node.attrs["axes"], node.operands[0].shape, strict=True))
        repeated = (axis for axis, n in enumerate(node.shape) if sizes.get(axis, 1) != n)
        firsts = [Bound(route.index[axis], 1) for axis in repeated]
    return [
        (operand, Route(index, _undecided(*route.bounds, *bounds, *firsts)))
        for operand, index, bounds in sources(node, route.index)
    ]


@lru_cache(maxsize=4096)
def parse_route(text: str, space: Shape) -> Route:
    """The inverse of `str`. Raises `ValueError`."""
    names = {f"d{axis}": i for axis, i in enumerate(point_of(space))}
    index, _, bounds = text.replace("floordiv", "//").partition(" if ")
    try:
        listed = ast.parse(index, mode="eval").body
        tests = [ast.parse(each, mode="eval").body for each in bounds.split(" and ") if each]
    except SyntaxError:
        raise ValueError(text) from None
    match listed:
        case ast.List(items):
            exprs = tuple(_expr(item, names) for item in items)
            return Route(exprs, tuple(_bound(test, names) for test in tests))
        case _:
            raise ValueError(text)


def _bound(tree: ast.expr, names: Mapping[str, Expr]) -> Bound:
    match tree:
        case ast.Compare(ast.Constant(0), [ast.LtE(), ast.Lt()], [value, ast.Constant(int(size))]):
            return Bound(_expr(value, names), size)
        case _:
            raise ValueError(ast.unparse(tree))


def _expr(tree: ast.expr, names: Mapping[str, Expr]) -> Expr:
    match tree:
        case ast.Constant(int(number)):
            return Expr.of(number)
        case ast.Name(name) if name in names:
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_expr(operand, names)
        case ast.BinOp(left, ast.Add(), right):
            return _expr(left, names) + _expr(right, names)
        case ast.BinOp(left, ast.Mult(), right) if not (factor := _expr(right, names)).terms:
            return _expr(left, names) * factor.constant
        case ast.BinOp(left, ast.FloorDiv(), ast.Constant(int(divisor))) if divisor > 0:
            return _expr(left, names) // divisor
        case _:
            raise ValueError(ast.unparse(tree))
