"""Constant tensors: NumPy arrays held by an attribute, and freed with it.

A small one prints inline. A large one prints as a handle, a digest of its contents, and its bytes
go to a file beside the IR.
"""

from __future__ import annotations

import hashlib
from functools import cached_property

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import Error
from .halves import half_form
from .shapes import Array, Spec, spec_of, type_of

INLINE_ELEMENTS = 64


class Weight:
    """A read-only array. One parsed from a handle has no contents until `resolve` gives them."""

    def __init__(self, spec: Spec, array: Array | None = None, handle: str | None = None) -> None:
        self.spec = spec
        self._array: Array | None = None
        if handle is not None:
            self.handle = handle
        if array is not None:
            self.resolve(array)

    @staticmethod
    def of(array: Array) -> Weight:
        return Weight(Spec(array.shape, array.dtype), array)

    def resolve(self, array: Array) -> None:
        if (found := Spec(array.shape, array.dtype)) != self.spec:
            raise Error(f"weight {self.handle} is {found} in its file but {self.spec} in the IR")
        self._array = array.view()
        self._array.flags.writeable = False

    @property
    def is_resolved(self) -> bool:
        return self._array is not None

    @property
    def is_inline(self) -> bool:
        return self.spec.size <= INLINE_ELEMENTS and self.is_resolved

    @property
    def array(self) -> Array:
        if self._array is None:
            raise Error(
                f"the contents of weight {self.handle} are missing",
                help="keep the .safetensors file beside the IR that it was written with",
            )
        return self._array

    @cached_property
    def handle(self) -> str:
        return self.digest()

    def digest(self) -> str:
        """Of the contents as they are now. A handle that was read from a file may be any name."""
        digest = hashlib.sha256(str(self.spec).encode())
        digest.update(np.ascontiguousarray(self.array).reshape(-1).view(np.uint8).data)
        vars(self).setdefault("handle", found := digest.hexdigest()[:24])
        return found

    @cached_property
    def half_form(self) -> str | None:
        return half_form(self.array)

    def __hash__(self) -> int:
        return hash((self.spec, self.array.tobytes() if self.is_inline else None))

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Weight) or self.spec != other.spec:
            return False
        if self.is_resolved and other.is_resolved:
            # Most weights of one shape differ at once, which spares reading them whole.
            head = slice(0, INLINE_ELEMENTS)
            if self.array.flat[head].tobytes() != other.array.flat[head].tobytes():
                return False
        return self.handle == other.handle

    def __deepcopy__(self, memo: object) -> Weight:
        return self


def print_weight(printer: Printer, weight: Weight) -> None:
    if weight.is_inline:
        items = [_spell(item) for item in weight.array.flat]
        printer.print_string(f"[{', '.join(items)}]")
    else:
        printer.print_string_literal(weight.handle)
    printer.print_string(" : ")
    printer.print_attribute(type_of(weight.spec))


def _spell(item: np.generic) -> str:
    if not isinstance(item, np.floating):
        return str(item).lower()
    mantissa, e, exponent = str(item).partition("e")
    # MLIR's float literals need a point.
    return f"{mantissa}.0e{exponent}" if e and "." not in mantissa else str(item)


def _parse_item(parser: AttrParser) -> int | float:
    if (truth := parser.parse_optional_boolean()) is not None:
        return truth
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    for word in ("inf", "nan"):
        if parser.parse_optional_keyword(word):
            return sign * float(word)
    return sign * parser.parse_number()


def parse_weight(parser: AttrParser) -> Weight:
    handle = parser.parse_optional_str_literal()
    items: list[int | float] = []
    if handle is None:
        items = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: _parse_item(parser)
        )
    parser.parse_punctuation(":")
    spec = spec_of(parser.parse_type())
    if handle is not None:
        return Weight(spec, handle=handle)
    if len(items) != spec.size:
        parser.raise_error(f"{spec} needs {spec.size} elements, not {len(items)}")
    if spec.dtype.kind != "f" and any(isinstance(item, float) for item in items):
        parser.raise_error(f"{spec} cannot hold a fraction")
    try:
        return Weight.of(np.array(items, spec.dtype).reshape(spec.shape))
    except OverflowError as overflow:
        parser.raise_error(str(overflow))


@irdl_attr_definition
class WeightAttr(Data[Weight]):
    """The attribute that holds a `Weight`."""

    name = "core.weight"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Weight:
        with parser.in_angle_brackets():
            return parse_weight(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_weight(printer, self.data)
