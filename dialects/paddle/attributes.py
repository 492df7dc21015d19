"""The C++ types that declarations give attributes, and the Python values that stand for them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import Error
from ..shapes import DTYPES, DType

ITEM_TYPES = ("bool", "int", "int64_t", "float", "double", "str", "Scalar", "DataType", "Place")
UNDEFINED = "undefined"
"""The `DataType` or `Place` that is not set."""

_DTYPES = {dtype.name: dtype for dtype in DTYPES}


def item_type(type: str) -> str | None:
    """The type of a list type's items."""
    if type == "IntArray":
        return "int64_t"
    return type.removesuffix("[]") if type.endswith("[]") else None


def dtype_named(name: str) -> DType:
    if name not in _DTYPES:
        raise Error(f"dtype {name} is not supported")
    return _DTYPES[name]


def single(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def conform(type: str, value: Any) -> Any:
    """`value` as an attribute of that type. Numbers of either width are accepted."""
    if (item := item_type(type)) is not None:
        if not isinstance(value, list | tuple):
            raise Error(f"expected a list, not {value!r:.40}")
        return tuple(conform(item, each) for each in value)
    is_integer = (
        isinstance(value, int) and not isinstance(value, bool) and -(2**63) <= value < 2**63
    )
    match type, value:
        case "bool" | "Scalar", bool():
            return value
        case "int" | "int64_t" | "Scalar", int() if is_integer:
            return value
        case "float" | "double" | "Scalar", int() | float() if is_integer or isinstance(
            value, float
        ):
            return float(value)
        case "str", str() if value.encode(errors="replace").decode() == value:
            return value
        case "Place", str():
            return "cpu" if value == "cpu" else UNDEFINED
        case "DataType", str():
            return UNDEFINED if value.lower().startswith(UNDEFINED) else dtype_named(value).name
        case _:
            raise Error(f"expected {type}, not {value!r:.40}")


def parse_default(type: str, text: str) -> Any:
    """A default as C++ spells it: `{1, 1}`, `1.0f`, `DataType::FLOAT32`, `CPUPlace()`."""
    if (item := item_type(type)) is not None:
        if not (text.startswith("{") and text.endswith("}")):
            raise Error(f"expected a list in braces, not {text}")
        items = text[1:-1].split(",") if text[1:-1].strip() else []
        return tuple(parse_default(item, each.strip()) for each in items)
    if type == "Place":
        return "cpu" if text.startswith("CPU") else UNDEFINED
    if type == "DataType":
        return conform(type, text.rpartition("::")[2].lower())
    if text in ("true", "false") or text.startswith('"'):
        return conform(type, text.strip('"') if text.startswith('"') else text == "true")
    try:
        number = int(text) if text.lstrip("-").isdigit() else float(text.removesuffix("f"))
    except ValueError:
        raise Error(f"expected {type}, not {text}") from None
    return conform(type, single(number) if type == "float" or text.endswith("f") else number)
