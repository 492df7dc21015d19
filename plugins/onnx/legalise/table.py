"""The table of legalisations, and what they all need.

A legalisation takes the op's inputs by position and its attributes by keyword. It returns a
`Value`, a list for an ONNX sequence, or a tuple for several outputs.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects import func
from xdsl.ir import BlockArgument, Operation, SSAValue

from ....extend import (
    Array,
    Error,
    Ints,
    Legalisations,
    Legaliser,
    Value,
    error_at,
    limits,
    program,
    require,
)
from ..dialect import domain_and_type, op_class, op_name, opset_of, schema_at, versions

NEWEST_OPSET = 29
"""An op that a later opset redefines is refused, since its new meaning is not known here."""

LEGALISATIONS = Legalisations()
DIRECT: dict[tuple[str, str], str] = {}
"""By domain and op type, the ops that have a legalisation of their own, and its restriction."""

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def legalises(
    *op_types: str, domain: str = "", ignores: Sequence[str] = (), limit: str = ""
) -> Callable[[F], F]:
    """An attribute that the function neither takes nor `ignores` must have its default."""

    def register(function: F) -> F:
        for op_type in op_types:
            DIRECT[domain, op_type] = limit
            adapted = _adapted(function, domain, op_type, ignores)
            LEGALISATIONS.of(op_name(domain, op_type))(adapted)
        return function

    return register


def _adapted(
    function: Callable[..., Any], domain: str, op_type: str, ignores: Sequence[str]
) -> Callable[..., Any]:
    def legalise(b: Legaliser, *operands: Any, **attrs: Any) -> Any:
        defaults = op_class(op_type, domain).ATTRS if (domain, op_type) in versions() else {}
        taken = _keywords(function, attrs)
        for key, value in attrs.items():
            if key not in taken and key not in ignores and value != defaults.get(key):
                raise Error(f"the attribute {key} = {value!r} is not supported")
        schema = schema_at(domain, op_type, opset(b))
        if not domain and schema is not None and schema.since_version > NEWEST_OPSET:
            raise Error(f"its meaning in opset {schema.since_version} is not supported")
        given = {k: _as_stored(v) for k, v in {**defaults, **attrs}.items() if k in taken}
        op = b.op
        try:
            with np.errstate(all="ignore"):
                return as_results(op, function(b, *operands, **given))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            # A file can pair any op with any ranks and lengths; few mistakes deserve own words.
            listed = ", ".join(str(x.spec) if isinstance(x, Value) else "-" for x in operands)
            raise Error(
                f"the inputs ({listed}) and the attributes do not suit this op", notes=[str(error)]
            ) from error

    return legalise


def _keywords(function: Callable[..., Any], given: Mapping[str, Any]) -> Sequence[str]:
    code = function.__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        return list(given)
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


def _as_stored(value: Any) -> Any:
    """Files hold float attributes in 32 bits."""
    if isinstance(value, tuple):
        return tuple(_as_stored(item) for item in value)
    return float(np.float32(value)) if isinstance(value, float) else value


def as_results(op: Operation, returned: Any) -> Any:
    """What the driver expects of an op with this many results."""
    results = returned if isinstance(returned, tuple) else (returned,)
    for result in results:
        if isinstance(result, Value):
            limits.check_tensor(result.shape, result.dtype.itemsize)
    for extra in op.results[len(results) :]:
        require(extra.first_use is None, f"its output {extra.index} is not supported")
    return results[0] if len(op.results) == 1 else results


def opset(b: Legaliser) -> int:
    return opset_of(b.op)


def op_type(b: Legaliser) -> str:
    return domain_and_type(b.op)[1]


def wants(b: Legaliser, output: int) -> bool:
    return output < len(b.op.results) and b.op.results[output].first_use is not None


def choice(options: Mapping[Any, T], key: object, what: str) -> T:
    require(key in options, f"{what} must be one of {', '.join(map(str, options))}, not {key}")
    return options[key]


class NeedsConstant(Error):
    """A shape, an axis or the like depends on the values of the model's `inputs`."""

    inputs: Sequence[str] = ()


def known(b: Legaliser, value: Value | None, what: str) -> Array:
    if value is None:
        raise Error(f"{what} is missing")
    if (array := value.known) is not None:
        return array
    message = f"{b.op.name}: {what} must be known at compile time"
    error = NeedsConstant(message, error_at(b.op, message).where)
    error.inputs = _inputs_behind(b, value)
    if error.inputs:
        error.notes.append(f"it depends on the values of {', '.join(map(repr, error.inputs))}")
        error.help = "if these never change, bind them as constants with --params"
    raise error


def ints(b: Legaliser, value: Value | Ints | None, what: str) -> Ints:
    """A list of integers, which is an attribute in old opsets and an input in new ones."""
    if isinstance(value, tuple):
        return value
    array = known(b, value, what)
    require(array.size <= 2**20, f"{what} cannot have {array.size} elements")
    return tuple(int(n) for n in array.flat)


def integer(b: Legaliser, value: Value | None, what: str) -> int:
    array = known(b, value, what)
    require(array.size == 1, f"{what} must be one number, not {array.size}")
    return int(array.item())


def either(given: Value | None, attribute: T) -> Value | T:
    return attribute if given is None else given


def _inputs_behind(b: Legaliser, value: Value) -> list[str]:
    reached: set[SSAValue] = set()
    pending = [value.ssa]
    while pending:
        if (ssa := pending.pop()) not in reached:
            reached.add(ssa)
            owner = ssa.owner if isinstance(ssa.owner, Operation) else ssa.owner.parent_op()
            pending += [each for op in (owner.walk() if owner else ()) for each in op.operands]
    return [
        program.input_names(function)[source.index]
        for source, lowered in b.lowered.items()
        if isinstance(source, BlockArgument)
        and isinstance(function := source.block.parent_op(), func.FuncOp)
        and lowered.ssa in reached
    ]
