"""Find the tensors of a state whose next values can be made where they lie."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core.data_sizes import AppendOp, RecastOp
from ...dialects.core.ops import ReshapeOp, SliceOp
from ...dialects.kernel.ops import FusedOp, layout_of
from ...dialects.shapes import spec_of
from ...dialects.symbols import depends_on_data


def steps_in_place(
    old: SSAValue, new: SSAValue, positions: Mapping[Operation, int]
) -> list[SSAValue] | None:
    """What appends and scatters make on the way, if nothing else stands between the two."""
    if depends_on_data(spec_of(new.type).shape):
        return None
    path = [new]
    while path[-1] is not old:
        if (source := _source(path[-1])) is None:
            return None
        path.append(source)
    block, made = old.owner, [x for x in path[:-1] if not isinstance(x.owner, ReshapeOp)]
    assert isinstance(block, Block)
    for index, value in enumerate(path[:-1]):
        if isinstance(scatter := value.owner, FusedOp):
            readers = [op for x in path[index + 1 :] for op in _readers(x, block, path)]
            if sum(positions[op] >= positions[scatter] for op in readers) > 1:
                return None
    return made


def _source(value: SSAValue) -> SSAValue | None:
    op = value.owner
    if isinstance(op, ReshapeOp | AppendOp):
        return op.operands[0]
    table = layout_of(op).updated_input if isinstance(op, FusedOp) else None
    return op.operands[table.number] if table and isinstance(op, FusedOp) else None


def _readers(value: SSAValue, block: Block, path: list[SSAValue]) -> Iterator[Operation]:
    """The ops of the block that read it, or a view of it that is off the path."""
    for use in value.uses:
        op = block.find_ancestor_op_in_block(use.operation)
        assert op is not None
        yield op
        is_view = isinstance(op, ReshapeOp | SliceOp | RecastOp) or op.name == "core.condition"
        if is_view and op.results[0] not in path:
            yield from _readers(op.results[0], block, path)
