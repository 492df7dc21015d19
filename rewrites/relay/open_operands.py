"""The types that an operator implies for operands that were declared without one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...dialects.relay.operators import Operator
from ...dialects.shapes import OPEN, Shape, Spec
from ..legalise.compositions import normalise_axis
from ..legalise.relay import layouts


def _conv_weight(name: str, data: Spec, attrs: Mapping[str, Any]) -> Shape | None:
    channels, window, groups = attrs["channels"], attrs["kernel_size"], attrs["groups"]
    inputs = layouts.sizes_in(attrs["data_layout"], data.shape).get("C", OPEN)
    if channels is None or not window or len(window) > 3 or min(inputs, groups, channels) <= 0:
        return None
    if name.endswith("Transpose"):
        sizes = {"I": inputs, "O": channels // groups}
    elif groups == inputs > 1 and attrs["kernel_layout"] == "HWOI":
        sizes = {"O": groups, "I": channels // groups}
    else:
        sizes = {"O": channels, "I": inputs // groups}
    sizes |= dict(zip(layouts.space(len(window)), window, strict=True))
    return layouts.shape_in(attrs["kernel_layout"], sizes)


def implied_type(
    operator: Operator, index: int, data: Spec, attrs: Mapping[str, Any]
) -> Spec | None:
    """The type of operand `index`, given that of the first."""
    name, shape = operator.schema.name, None
    if name.endswith("Norm") or name in ("BiasAdd", "PRelu"):
        shape = (data.shape[normalise_axis(attrs["axis"], data.rank)],)
    elif name.startswith("Conv") and index == 1:
        shape = _conv_weight(name, data, attrs)
    elif name in ("Dense", "Matmul") and index == 1 and attrs["units"] is not None:
        depth = data.shape[normalise_axis(-2 if attrs.get("transpose_a") else -1, data.rank)]
        shape = (attrs["units"], depth)[:: 1 if attrs.get("transpose_b", True) else -1]
    return None if shape is None or min(shape) < OPEN else Spec(shape, data.dtype)
