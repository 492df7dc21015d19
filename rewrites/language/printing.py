"""Rules and values in words, for `--list-rules` and `--explain`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.folding import compact
from ...dialects.locations import spans_of
from ...dialects.shapes import Array, Spec
from .definition import Rule
from .terms import AttrVariable, Computed, Many, Member, Otherwise, Property, Result, Variable

_SHOWN_ELEMENTS = 6


def show(thing: Any) -> str:
    """A term as its rule spells it, or a plain value in brief."""
    match thing:
        case Many():
            return f"*{thing.name}"
        case Variable() | AttrVariable():
            return thing.name
        case Property():
            return f"{_brief(thing.of)}.{thing.name}"
        case Computed():
            return thing.spelling.format(*map(_brief, thing.args))
        case Member():
            return f"{thing.group.name}[{show(thing.index)}]"
        case Otherwise():
            return f"{show(thing.optional)}.otherwise({show(thing.fallback)})"
        case Result(call=call):
            items = [*map(show, call.operands), *(f"{k}={show(v)}" for k, v in call.attrs.items())]
            items += [] if call.rest is None else [f"**{show(call.rest)}"]
            index = f"[{thing.index}]" if len(call.results) > 1 else ""
            return f"{call.name.removeprefix('core.')}({', '.join(items)}){index}"
        case tuple() | list():
            return f"[{', '.join(map(show, cast('Iterable[Any]', thing)))}]"
        case np.ndarray():
            return _show_array(cast(Array, thing))
        case _:
            return repr(thing) if isinstance(thing, str) else str(thing)


def _brief(term: Any) -> str:
    return term.call.name.removeprefix("core.") if isinstance(term, Result) else show(term)


def _show_array(array: Array) -> str:
    stored = compact(array)
    items = ", ".join(map(str, stored.flat[:_SHOWN_ELEMENTS]))
    more = ", ..." if stored.size > _SHOWN_ELEMENTS else ""
    return f"{Spec(array.shape, array.dtype)} of ({items}{more})"


def show_op(op: Operation) -> str:
    spans = spans_of(op.location)
    hint = next((f" %{result.name_hint}" for result in op.results if result.name_hint), "")
    return f"{op.name}{hint}" + (f" at {spans[0]}" if spans else "")


def show_rule(rule: Rule) -> str:
    before, after = (", ".join(map(show, side)) for side in (rule.source, rule.result))
    lines = [f"{rule.name} ({rule.floats})" + (f": {rule.identity}" if rule.identity else "")]
    lines.append(f"    {before} -> {after}")
    lines += [f"    where {show(condition)}" for condition in rule.where]
    return "\n".join(lines)


def list_rules(rules: Iterable[Rule]) -> str:
    return "\n".join(map(show_rule, rules))
