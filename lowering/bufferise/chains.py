"""Find neighbouring launches that can run together, a few rows at a time, and plan them as one.

Fusion gives a kernel one anchor. A chain joins kernels whose anchors differ, where the tensors
between them are seen by nothing else: those then live only in each task's scratch.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from xdsl.dialects import memref
from xdsl.ir import SSAValue

from ...dialects.core import ops as core
from ...dialects.declared import attrs_of
from ..contract import attention, chains
from ..kernels.kernel import Kernel
from ..kernels.rows import Rows
from ..kernels.site import KernelSite
from ..plan import Argument, Plan, Site
from . import ops

Launches = Sequence[ops.LaunchOp]


def values_of(launch: ops.LaunchOp) -> list[SSAValue]:
    """What stands for each operand and then each result of the launch's kernel."""
    memory: dict[SSAValue, SSAValue] = dict(
        zip(launch.regions[0].block.args, launch.operands, strict=False)
    )
    return [*(memory.get(x, x) for x in launch.kernel.operands), *launch.written]


def root_of(value: SSAValue) -> tuple[SSAValue, int]:
    offset = 0
    while isinstance(view := value.owner, ops.ViewOp):
        value, offset = view.operands[0], offset + view.attrs["offset"]
    return value, offset


def _next_launch(launch: ops.LaunchOp) -> ops.LaunchOp | None:
    following = launch.next_op
    while isinstance(following, memref.AllocOp | ops.ViewOp | ops.ConstantOp):
        following = following.next_op
    return following if isinstance(following, ops.LaunchOp) else None


def _read_from(writer: ops.LaunchOp, reader: ops.LaunchOp) -> list[int]:
    """The positions of the kernel's operands that are the writer's result."""
    operands = values_of(reader)[: len(reader.kernel.operands)]
    return [i for i, value in enumerate(operands) if value is writer.written[0]]


def links_of(chain: Launches) -> tuple[int, ...]:
    """Which operand of each later kernel is the result of the one before."""
    return tuple(_read_from(*pair)[0] for pair in itertools.pairwise(chain))


def _is_closed(chain: Launches) -> bool:
    """Whether each result but the last goes to the next launch alone."""
    for position, (writer, reader) in enumerate(itertools.pairwise(chain)):
        if len(writer.written) != 1 or len(read := _read_from(writer, reader)) != 1:
            return False
        result, anchor = writer.written[0], reader.kernel.anchor
        users, allowed = [use.operation for use in result.uses], {writer, reader}
        if isinstance(anchor, core.ReduceOp):
            # A row is overwritten only by its own values, so the two may share memory.
            allowed.update(chain[position:] if result in reader.written else ())
        elif [use.operation for use in reader.kernel.block.args[read[0]].uses] != [anchor]:
            return False
        if isinstance(writer.kernel.anchor, core.ReduceOp):
            allowed.add(chain[0])
        elif users.count(writer) != 1:
            return False
        if not isinstance(result.owner, memref.AllocOp) or not allowed.issuperset(users):
            return False
    # The earlier kernels would still be reading rows that the last has overwritten.
    touched = {root_of(value)[0] for launch in chain[:-1] for value in launch.operands}
    return not any(root_of(value)[0] in touched for value in chain[-1].written)


class _Members:
    """A chain's kernels, on a plan that has the arguments of all its launches in order."""

    def __init__(self, chain: Launches, plan: Plan) -> None:
        starts = list(itertools.accumulate((len(values_of(op)) for op in chain), initial=0))
        self.chain = chain
        self.between: list[Argument] = [plan.arguments[start - 1] for start in starts[1:-1]]
        for pair, start in zip(itertools.pairwise(chain), starts[1:], strict=False):
            plan.arguments[start + _read_from(*pair)[0]] = plan.arguments[start - 1]
        self.kernels = [Kernel(op.kernel, plan, i) for op, i in zip(chain, starts, strict=False)]

    def site(self, position: int) -> Site:
        return KernelSite(
            self.kernels[position], attrs_of(self.chain[position].kernel)["constants"]
        )


def _is_attention(chain: Launches, plan_for: Callable[[Launches], Plan]) -> bool:
    kinds = [type(launch.kernel.anchor) for launch in chain]
    if kinds != [core.MatmulOp, core.ReduceOp, core.MatmulOp] or not _is_closed(chain):
        return False
    members = _Members(chain, plan := plan_for(chain))
    first, second = members.site(0), members.site(2)
    return (
        plan.uses("attention")
        and members.kernels[0].stores_in_order()
        and attention.suits(plan, first, second, members.between[1])
        and Rows(members.kernels[1]).takes_rows_of(members.between, first.anchor.spec.shape[-1])
    )


def _is_line_chain(chain: Launches, plan_for: Callable[[Launches], Plan]) -> bool:
    anchors = [launch.kernel.anchor for launch in chain]
    if not all(isinstance(anchor, core.ConvOp | core.PoolOp) for anchor in anchors):
        return False
    plan = plan_for(chain)
    windows = [chains.is_window(plan, anchor) for anchor in anchors]
    if windows not in ([False, True], [True, False], [False, True, False]) or not _is_closed(chain):
        return False
    members = _Members(chain, plan)
    return plan.uses("line-chains") and all(
        members.kernels[i].stores_in_order()
        and chains.links(plan, members.site(i), between, members.site(i + 1))
        for i, between in enumerate(members.between)
    )


def chain_from(launch: ops.LaunchOp, plan_for: Callable[[Launches], Plan]) -> Launches:
    """The launches that run with this one, which is the first of them."""
    chain = [launch]
    while len(chain) < 3 and (following := _next_launch(chain[-1])):
        chain.append(following)
    while len(chain) > 1 and not (
        _is_attention(chain, plan_for) or _is_line_chain(chain, plan_for)
    ):
        chain.pop()
    return chain


def lower_chain(chain: Launches, plan: Plan) -> None:
    members = _Members(chain, plan)
    if isinstance(chain[0].kernel.anchor, core.MatmulOp):
        one_row = Rows(members.kernels[1]).one_row
        attention.lower(plan, [members.site(0), members.site(2)], one_row, members.between)
        return
    sites = [members.site(position) for position in range(len(chain))]
    window = int(not chains.is_window(plan, sites[0].anchor))
    before, after = sites[0] if window else None, sites[-1] if len(sites) > window + 1 else None
    chains.lower(plan, chains.Chain(before, sites[window], after), members.between)
