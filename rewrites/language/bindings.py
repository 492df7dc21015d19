"""What the terms of a rule stand for in one match."""

from __future__ import annotations

from typing import Any, cast

from ...dialects.shapes import Spec
from ...errors import Error
from .meanings import contents, describe, type_of_value
from .printing import show
from .terms import Attr, Check, Computed, Member, Property, Tensor


class Unknown(Error):
    """A rule asked about a value for something that its type does not say."""


class Bindings:
    """Maps a `Call` to an op, a tensor's term to a value, and an `Attr` to a plain value."""

    def __init__(self, bound: dict[Any, Any]) -> None:
        self.bound = bound

    def tensor(self, term: Tensor) -> Any:
        if isinstance(term, Member):
            return self.bound[term.group][self.plain(term.index)]
        return self.bound[term]

    def plain(self, term: Any) -> Any:
        """A term as a @check or @computed function gets it."""
        if isinstance(term, Attr):
            if term not in self.bound:
                self.bound[term] = self._compute(term)
            return self.bound[term]
        if isinstance(term, Tensor):
            return describe(self.tensor(term))
        if isinstance(term, tuple | list):
            return tuple(self.plain(item) for item in cast("tuple[Any, ...]", term))
        return term

    def _compute(self, term: Any) -> Any:
        if isinstance(term, Computed):
            return term.function(*map(self.plain, term.args))
        return self._property(self.tensor(term.of), cast(Property, term))

    def _property(self, value: Any, term: Property) -> Any:
        if term.name == "ssa":
            return value
        if term.name == "value":
            return contents(value)
        if term.name == "type":
            return type_of_value(value)
        spec = describe(value)
        if term.name == "spec" or spec is None:
            return spec
        if not isinstance(spec, Spec):
            raise Unknown(f"{show(term)} is not known for {spec}")
        return getattr(spec, term.name)

    def claim(self, condition: Check) -> str:
        """The condition, with values in place of its terms."""
        values = (
            self.claim(arg) if isinstance(arg, Check) else show(self.plain(arg))
            for arg in condition.args
        )
        return condition.spelling.format(*values)
