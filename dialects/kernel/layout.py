"""Express a kernel's members in its anchor's iteration space, or say why that cannot be done.

This is the test for what can be lowered. Fusion, the verifier and the loop generator all use it.

Results are stored where their routes say. Everything else is computed on demand, at whichever
index its consumer reads, except that a reduction or contraction exists only at its own route.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ... import limits
from ..core import ops
from ..core.op import Kind
from ..index import Expr, Role, Var, point_of, ravel, unravel, variables_of
from ..routes import Bounds, Indices, Route
from ..shapes import Ints, Shape, row_major_strides
from ..symbols import ample, divided, hint, is_static, may_be_empty
from .body import Body, Node, Source

MOST_USES = 512
"""Bounds the code of a kernel whose members are computed at many indices."""

_MOST_REPEATS = 32  # Each is a stream of memory, for each tensor.
_PRODUCTS = ops.ConvOp, ops.MatmulOp, ops.NarrowMatmulOp
_COSTLY = 12  # Instructions.
_LARGEST_OFFSET = 1 << 56  # Leaves room in 64 bits for bytes, and for a part of a larger buffer.


class Refusal(Exception):
    """Why some ops cannot be one kernel."""


@dataclass(frozen=True)
class Space:
    shape: Shape
    reduced: Ints = ()

    @staticmethod
    def around(anchor: Node) -> Space:
        if anchor.kind is Kind.REDUCTION:
            return _space(anchor.operands[0].shape, anchor.attrs["axes"])
        return _space(anchor.shape, ())

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def elements(self) -> int:
        return hint(self.size)

    @cached_property
    def point(self) -> Indices:
        return point_of(self.shape)

    @cached_property
    def row(self) -> frozenset[Var]:
        """The variables of the reduced axes."""
        return variables_of(self.point[axis] for axis in self.reduced)

    @property
    def row_size(self) -> int:
        return math.prod(self.shape[axis] for axis in self.reduced)


_space = lru_cache(maxsize=1024)(Space)


class Use(NamedTuple):
    """`node` is computed or loaded at `indices`, at the points that meet `bounds`."""

    node: Node
    indices: Indices
    bounds: Bounds = ()


def operand_point(anchor: Node, operand: int) -> Indices:
    return point_of(anchor.operands[operand].shape, Role.OPERAND)


class Layout:
    """A body with a route for each member that has one."""

    def __init__(self, body: Body, anchor: Node, routes: Mapping[Node, Route]) -> None:
        self.body = body
        self.anchor = anchor
        self.routes = routes
        self.kind = anchor.kind
        self._sources: dict[tuple[Node, Indices], list[Source]] = {}
        self.space = Space.around(anchor)
        self.reductions = [member for member in body.members if member.kind is Kind.REDUCTION]

    def stored(self, result: Node) -> Use:
        """Where a result is stored. One with an element for each row is stored outside the row."""
        route = self.routes[result]
        route = route.outside(self.space.row) or route
        return Use(result, route.index, route.bounds)

    def reduced(self, reduction: Node) -> Use:
        """What a reduction takes in at each point."""
        operand = reduction.operands[0]
        return Use(operand, self.routes[operand].index)

    def sources(self, node: Node, index: Indices) -> list[Source]:
        """Like `Node.sources`, and sure to undo a reshape that a route has passed through."""
        if isinstance(node.op, ops.ReshapeOp):
            earlier = self.routes.get(node.operands[0])
            if earlier and not earlier.bounds and node.forward(earlier) == Route(index):
                return [Source(node.operands[0], earlier.index)]
        if (node, index) not in self._sources:
            self._sources[node, index] = node.sources(index)
        return self._sources[node, index]

    def through_views(self, node: Node, index: Indices) -> tuple[Node, Indices]:
        while node.is_view:
            [(node, index, _)] = self.sources(node, index)
        return node, index

    @cached_property
    def uses(self) -> dict[Use, float]:
        """All that is computed or loaded in the space, with the share of the points that do so."""
        stored = {self.stored(r): r.elements / self.space.elements for r in self.body.results}
        return self.trace({self.reduced(r): 1.0 for r in self.reductions} | stored)

    @cached_property
    def operand_uses(self) -> list[dict[Use, float]]:
        """The same for each operand of an anchor that reads its operands by itself."""
        if self.kind in (Kind.MAP, Kind.REDUCTION):
            return []
        roots = (Use(x, operand_point(self.anchor, i)) for i, x in enumerate(self.anchor.operands))
        return [self.trace({root: 1.0}) for root in roots]

    @cached_property
    def _is_one_op(self) -> bool:
        """One op that reads through views is always a kernel, however many operands it has."""
        alone = sum(not (m.is_view or isinstance(m.op, ops.ConstantOp)) for m in self.body.members)
        return alone <= 1

    def trace(self, roots: Mapping[Use, float]) -> dict[Use, float]:
        """`roots` and all that they need, as far as memory, reductions and the anchor."""
        found: dict[Use, float] = {}
        inside = self.body.inside
        pending = sorted(roots.items(), key=lambda root: not root[0].bounds)
        while pending:
            use, share = pending.pop()
            node, index, bounds = use
            if use in found or (bounds and (node, index, ()) in found):
                continue
            found[use] = share
            if node not in inside or node.kind is not Kind.MAP:
                continue
            if node.is_elementwise:
                pending += [(Use(operand, index, bounds), share) for operand in node.operands]
                continue
            if len(found) > MOST_USES + len(self.body.members) and not self._is_one_op:
                raise Refusal("its ops would be repeated at too many indices")
            for operand, inner, more in self.sources(node, index):
                part = operand.elements / node.elements if more else 1
                pending.append((Use(operand, inner, bounds + more), share * part))
        return found

    @cached_property
    def depths(self) -> dict[Node, int]:
        """How many sweeps over a row must end before each member can be computed."""
        depths: dict[Node, int] = {}
        for member in self.body.members:
            deepest = max((depths.get(operand, 0) for operand in member.operands), default=0)
            depths[member] = deepest + (member.kind is Kind.REDUCTION)
        return depths

    @cached_property
    def repeated_axis(self) -> Var | None:
        """A short outer axis of a map along which costly members stay the same.

        Its loop goes inside all others, so that they are computed once.
        """
        if self.kind is not Kind.MAP:
            return None
        axes = [axis for i in self.space.point for axis in i.variables]
        saved = {axis: 0 for axis in axes[:-1] if ample(axis.high) < _MOST_REPEATS}
        for node, index, bounds in self.uses if saved else ():
            if node.elements < self.space.elements and node in self.body.inside and not bounds:
                moving = variables_of(index)
                for axis in saved.keys() - moving if axes[-1] in moving else ():
                    saved[axis] += node.cost
        worthwhile = (axis for axis in saved if saved[axis] >= _COSTLY)
        return max(worthwhile, key=lambda axis: saved[axis] * hint(axis.high), default=None)

    def check(self) -> None:
        for result in self.body.results:
            if result not in self.routes:
                raise Refusal(
                    f"{result.name} gives {result.spec}, which the loops of {self.anchor.name} "
                    f"over {list(self.space.shape)} do not cover"
                )
            self._check_emptiness(result)
        for reduction in self.reductions:
            self._check_rows(reduction)
        for node, index, _ in self.uses:
            fixed = node.kind is not Kind.MAP and node in self.body.inside
            if fixed and index != self.routes[node].index:
                raise Refusal(f"the result of {node.name} is read away from where it is computed")
        for position, uses in enumerate(self.operand_uses):
            computes = position == 0 and isinstance(self.anchor.op, _PRODUCTS)
            for node, _, _ in uses:
                is_read = node.is_view or (node.widens and isinstance(self.anchor.op, ops.MatmulOp))
                if node in self.body.inside and node.operands and not (is_read or computes):
                    raise Refusal(f"{self.anchor.name} reads operand {position} only through views")
        if not self._is_one_op:
            self._check_offsets()

    def _check_emptiness(self, result: Node) -> None:
        """Loops of no steps store nothing, so the result must then be empty too."""
        space = self.space
        is_outside_row = self.routes[result].outside(space.row) is not None
        for axis, size in enumerate(space.shape):
            if may_be_empty(size) and not (is_outside_row and axis in space.reduced):
                if divided(result.size, size) is None:
                    raise Refusal(f"{result.name} must be stored even if {size} is 0")

    def _check_offsets(self) -> None:
        """Under padding, each strided slice multiplies an index that is then out of range."""
        for uses in (self.uses, *self.operand_uses):
            for shape, index in {(use.node.shape, use.indices) for use in uses if use.bounds}:
                axes = zip(index, row_major_strides(shape), strict=True)
                # A symbolic size may yet grow to the limit.
                share = 1 if is_static(shape) else ample(math.prod(shape)) / limits.ELEMENTS
                if sum(i.magnitude * ample(n) for i, n in axes) > _LARGEST_OFFSET * share:
                    raise Refusal("its indices would not fit in 64 bits")

    def _check_rows(self, reduction: Node) -> None:
        route, row = self.routes.get(reduction.operands[0]), self.space.row
        if route is None or route.bounds or not all(
            i.variables <= row if axis in reduction.attrs["axes"] else not i.variables & row
            for axis, i in enumerate(route.index)
        ):  # fmt: skip
            raise Refusal("the reductions run over different rows")

    @cached_property
    def updated_input(self) -> Node | None:
        """The input of which a scatter's result is a copy, but for some rows, if it can be that."""
        anchor = self.anchor
        if not isinstance(anchor.op, ops.ScatterOp) or list(self.body.results) != [anchor]:
            return None
        table, index = self.through_views(anchor.operands[0], point := operand_point(anchor, 0))
        is_whole = table.size == anchor.size and table.op is None
        is_read = any(use.node is table for uses in self.operand_uses[1:] for use in uses)
        in_order = is_whole and ravel(index, table.shape) == ravel(point, anchor.shape)
        return table if in_order and not is_read else None

    def may_overwrite(self, result: Node, operand: Node) -> bool:
        """Whether every read of `operand` is at the offset written, and ahead of that write."""
        if operand is self.updated_input:
            return True
        route = self.routes[result]
        same_room = result.size == operand.size and result.spec.nbytes == operand.spec.nbytes
        if route.bounds or not same_room or self.depths[result] < max(self.depths.values()):
            return False
        if any(use.node is operand for uses in self.operand_uses for use in uses):
            return False
        written = ravel(route.index, result.shape)
        reads = (use.indices for use in self.uses if use.node is operand)
        return all(ravel(index, operand.shape) == written for index in reads)


def replay(body: Body, anchor: Node) -> Layout:
    """The layout around `anchor`. Raises `Refusal`."""
    if any(node.size == 0 for node in (*body.inputs, *body.members)):
        raise Refusal("a kernel holds no empty tensor")
    for member in body.members:
        alike = member.kind is anchor.kind is Kind.REDUCTION
        if member is not anchor and member.kind is not Kind.MAP and not alike:
            raise Refusal(f"{anchor.name} and {member.name} each need loops of their own")
    layout = Layout(body, anchor, _spread_routes(body, anchor))
    layout.check()
    return layout


def arrange(body: Body) -> Layout:
    """The layout around the member that constrains the loops most. Raises `Refusal`."""
    fixed = [member for member in body.members if member.kind is not Kind.MAP]
    if fixed:
        return replay(body, min(fixed, key=lambda member: member.kind is Kind.REDUCTION))
    largest = max(body.results, key=lambda result: ample(result.size))
    try:
        return replay(body, largest)
    except Refusal:
        # Results that are slices of one producer are covered by that producer's space.
        whole = max(body.members, key=lambda member: (ample(member.size), not member.is_view))
        if whole is largest or whole.elements > 4 * sum(result.elements for result in body.results):
            raise
        return replay(body, whole)


def _spread_routes(body: Body, anchor: Node) -> dict[Node, Route]:
    """Carry the anchor's route through the members, then through inputs that they share."""
    space, inside, users = Space.around(anchor), body.inside, body.users
    start = anchor.operands[0] if anchor.kind is Kind.REDUCTION else anchor
    routes = {start: Route(space.point)}
    near, far = deque([start]), deque[Node]()
    unseeded = [*(m.operands[0] for m in body.members if m.kind is Kind.REDUCTION), *body.results]
    while near or far or unseeded:
        if not (near or far):
            node = unseeded.pop(0)
            if node not in routes and (seed := _seed(node, space)):
                routes[node] = seed
                near.append(node)
            continue
        node = (near or far).popleft()
        route = routes[node]
        for user in users.get(node, ()):
            if user not in routes and (onward := user.forward(route)):
                routes[user] = onward
                near.append(user)
        if node in inside:
            for operand, earlier in node.backward(route):
                # A reduction's route follows from its operand's, and a constant is everywhere.
                if operand in routes or (
                    operand in inside and (operand.kind is Kind.REDUCTION or not operand.operands)
                ):
                    continue
                routes[operand] = earlier
                (near if operand in inside else far).append(operand)
    return routes


def _seed(node: Node, space: Space) -> Route | None:
    """A route for a value that no chain of ops ties to the anchor."""
    if node.shape == space.shape:
        return Route(space.point)
    if node.size != space.size:
        return None
    offset: Expr = ravel(space.point, space.shape)
    return Route(unravel(offset, node.shape))
