"""How large a model may be. Past a limit it is refused, before anything is allocated for it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .errors import Error, Span

FILE_BYTES = 4 << 30
"""Of a model's own file, which is read whole. Weight files are mapped, and may be larger."""

TEXT_BYTES = 1 << 30
NESTING = 200
OPS = 2_000_000
RANK = 32
TENSOR_BYTES = 16 << 30


def check_tensor(shape: Sequence[int], itemsize: int, where: Span | str | None = None) -> None:
    """Open dimensions, which are negative, count as 1."""
    if len(shape) > RANK:
        raise Error(f"a tensor has {len(shape)} axes; the limit is {RANK}", where)
    # An empty tensor's other axes still become strides and loop bounds.
    if math.prod(max(n, 1) for n in shape) * itemsize > TENSOR_BYTES:
        limit = f"the limit of {TENSOR_BYTES >> 30} GiB"
        raise Error(f"a tensor of shape {list(shape)} is larger than {limit}", where)


def check_file(size: int, where: str) -> None:
    if size > FILE_BYTES:
        raise Error(f"the file is larger than the limit of {FILE_BYTES >> 30} GiB", where)


def check_nesting(depth: int, where: Span | str | None = None) -> None:
    if depth > NESTING:
        raise Error(f"nesting is deeper than the limit of {NESTING} levels", where)


def check_op_count(count: int, where: Span | str | None = None) -> None:
    if count > OPS:
        raise Error(f"the program has more ops than the limit of {OPS:,}", where)
