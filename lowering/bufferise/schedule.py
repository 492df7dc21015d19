"""Read a bufferised function: the plan of each launch, where its buffers are, and for how long."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import memref
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ...dialects.core import ops as core
from ...dialects.kernel.ops import fingerprint
from ...dialects.locations import error_at
from ...errors import Error
from ...rewrites.context import Options
from ..emitter import Buffer
from ..kernels.templates import lower_kernel
from ..plan import Argument, Packed, Plan
from ..target import Target
from . import ops
from .arena import TIGHT_ARENA, Lifetime
from .blob import Stored, WeightBlob
from .chains import chain_from, links_of, lower_chain, root_of, values_of
from .chores import GUARD_BYTES, lower_copy
from .layout import Layout, layout_of


@dataclass(frozen=True)
class Address:
    """A byte of a block in the arena, of a weight, or of the function's argument at a position."""

    base: Lifetime | Stored | int
    offset: int = 0


@dataclass(frozen=True)
class Launch:
    plan: Plan
    addresses: dict[Buffer, Address]
    ops: Sequence[Operation]


class Schedule:
    def __init__(self, body: Block, target: Target, options: Options) -> None:
        self.target, self.options = target, options
        self.guard_bytes = GUARD_BYTES if TIGHT_ARENA in options.disabled else 0
        self.blob = WeightBlob()
        self.lifetimes: list[Lifetime] = []
        self.launches: dict[Operation, Launch] = {}
        self.operands: dict[Operation, list[Address]] = {}
        """Of the plain copies and the loads."""
        self.deferred: set[Operation] = set()
        """The launches of a chain before its last, and the allocations between them."""
        self._chains: dict[Operation, Sequence[ops.LaunchOp]] = {}
        self._plans: dict[Hashable, Plan] = {}
        self._allocations: dict[SSAValue, Lifetime] = {}
        self._step = 0
        self._read(body)

    def _read(self, block: Block) -> set[Lifetime]:
        """The allocations from outside that the block uses."""
        used, own = set[Lifetime](), set[Lifetime]()
        self._find_chains(block)
        for op in (op for op in block.ops if op not in self.deferred):
            operands = (value for each in self._chains.get(op, [op]) for value in each.operands)
            touched = {self._allocations.get(root_of(value)[0]) for value in operands}
            if isinstance(op, memref.AllocOp):
                # It starts with the launch that follows, and not beside the one before.
                lifetime = self._allocate(layout_of(op.memref).nbytes, self._step + 1)
                own.add(self._allocations.setdefault(op.memref, lifetime))
            elif isinstance(op, ops.LaunchOp | memref.CopyOp | memref.LoadOp):
                self._step += 1
                self._visit(op)
            else:
                for inner in (inner for region in op.regions for inner in region.blocks):
                    touched |= self._read(inner)
            for lifetime in filter(None, touched):
                lifetime.last = max(lifetime.last, self._step)
                used.add(lifetime)
        return used - own

    def _allocate(self, size: int, step: int) -> Lifetime:
        self.lifetimes.append(Lifetime(size + 2 * self.guard_bytes, step, step))
        return self.lifetimes[-1]

    def _visit(self, op: Operation) -> None:
        layouts = [layout_of(value) for value in op.operands]
        if isinstance(op, ops.LaunchOp):
            self._launch(op)
        elif all(layout.is_dense for layout in layouts):
            self.operands[op] = [self._address(value) for value in op.operands]
        else:
            if (plan := self._plans.get(key := tuple(layouts))) is None:
                plan = self._plans[key] = self._empty_plan(layouts)
                lower_copy(plan, *layouts)
            self._record([op], plan, op.operands)

    def _find_chains(self, block: Block) -> None:
        """A chain runs in the place of its last launch, by when all its buffers exist."""
        for op in block.ops:
            if isinstance(op, ops.LaunchOp) and op not in self.deferred and op not in self._chains:
                chain = chain_from(op, self._plan_for)
                self._chains[chain[-1]] = chain
                for each in chain[:-1]:
                    self.deferred.update((each, cast(Operation, each.written[0].owner)))

    def _launch(self, op: ops.LaunchOp) -> None:
        chain = self._chains[op]
        values = [value for each in chain for value in values_of(each)]
        plan = self._plan_for(chain)
        strides = tuple(argument.strides for argument in plan.arguments)
        bodies = tuple(fingerprint(each.kernel) for each in chain)
        key = bodies, links_of(chain), strides, plan.small_weights
        if self._plans.setdefault(key, plan) is plan:
            _lower(chain, plan)
        self._record(chain, self._plans[key], values)

    def _plan_for(self, chain: Sequence[ops.LaunchOp]) -> Plan:
        values = [value for each in chain for value in values_of(each)]
        plan = self._empty_plan(
            [
                Layout.of(x.owner.spec) if isinstance(x.owner, core.ConstantOp) else layout_of(x)
                for x in values
            ]
        )
        plan.small_weights = frozenset(i for i, x in enumerate(values) if _is_small_weight(x))
        return plan

    def _empty_plan(self, layouts: Sequence[Layout]) -> Plan:
        arguments = [
            Argument(layout.spec.dtype, layout.span, position, layout.strides)
            for position, layout in enumerate(layouts)
        ]
        return Plan(self.target, self.options, arguments)

    def _record(self, members: Sequence[Operation], plan: Plan, values: Sequence[SSAValue]) -> None:
        addresses: dict[Buffer, Address] = {}
        for buffer in dict.fromkeys(b for stage in plan.stages for b in stage.emitter.buffers):
            if isinstance(buffer, Argument):
                addresses[buffer] = self._address(values[buffer.position])
            elif isinstance(buffer, Packed):
                weight = cast(core.ConstantOp, values[buffer.position].owner).weight
                addresses[buffer] = Address(self.blob.add(weight, buffer))
            else:
                workspace = self._allocate(buffer.size * buffer.dtype.itemsize, self._step)
                addresses[buffer] = Address(workspace, self.guard_bytes)
        self.launches[members[-1]] = Launch(plan, addresses, members)

    def _address(self, value: SSAValue) -> Address:
        root, offset = root_of(value)
        if isinstance(root.owner, core.ConstantOp | ops.ConstantOp):
            return Address(self.blob.add(root.owner.weight), offset)
        if root in self._allocations:
            return Address(self._allocations[root], self.guard_bytes + offset)
        assert isinstance(root, BlockArgument), "a tensor inside a chain has no address"
        return Address(root.index, offset)


def _is_small_weight(value: SSAValue) -> bool:
    if not isinstance(value.owner, core.ConstantOp) or value.owner.spec.dtype != "int8":
        return False
    weight = value.owner.weight.array
    return bool(weight.min(initial=0) >= -64 and weight.max(initial=0) <= 64)


def _lower(chain: Sequence[ops.LaunchOp], plan: Plan) -> None:
    try:
        if len(chain) > 1:
            lower_chain(chain, plan)
        else:
            lower_kernel(chain[0].kernel, plan)
    except Error as error:
        if error.where is not None:
            raise
        raise error_at(chain[0].kernel, error.message, *error.notes, help=error.help) from None
