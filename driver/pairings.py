"""Which outputs feed which inputs, and sizes at which to compile for a state that has none yet."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error
from ..lowering.description import EMPTY, GIVEN, ModelTensor, Pairing
from .dimensions import Open
from .ports import Array, Port, Shapes, by_name, declared, listed, no_such_input

_GUESSES = 251, 29, 3
"""Primes are seldom equal to another size by chance. The later ones suit few positions."""


def checked_state(given: Any) -> dict[str, str]:
    state = by_name(given, "state", "the name of an output for each input that it feeds")
    fed: dict[str, str] = {}
    for name, output in state.items():
        if not isinstance(output, str):
            raise Error(f"the state {name} needs the name of an output, not {output!r}")
        if fed.setdefault(output, name) != name:
            raise Error(f"output {output} cannot feed both {fed[output]} and {name}")
    return state


def require_fit(state: Mapping[str, str], inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    """As far as these ports say."""
    olds, news = ({port.name: port for port in side} for side in (inputs, outputs))
    for name, output in state.items():
        if name not in olds:
            raise no_such_input(name, inputs)
        if output not in news:
            close = difflib.get_close_matches(output, list(news), n=1)
            raise Error(
                f"the model has no output {output}, to feed {name}",
                notes=[f"its outputs: {listed(outputs)}"],
                help=f"did you mean {close[0]}?" if close else None,
            )
        if not _feeds(news[output], olds[name]):
            raise Error(f"output {news[output]} cannot feed input {olds[name]}")


def _feeds(new: Port, old: Port) -> bool:
    if None not in (old.dtype, new.dtype) and old.dtype != new.dtype:
        return False
    if old.shape is None or new.shape is None:
        return True
    pairs = zip(old.shape, new.shape, strict=False)
    return len(old.shape) == len(new.shape) and all(None in (n, m) or n == m for n, m in pairs)


class Guess(NamedTuple):
    """Hints for all inputs. Those of `axes` are made up, and stand for any size from 0."""

    hints: Shapes
    axes: frozenset[tuple[str, int]]

    def opened(self, tensor: ModelTensor) -> ModelTensor:
        """An axis that an op has pinned to its made-up size has no size yet."""
        name, hints = tensor.name, self.hints.get(tensor.name, ())
        made_up = {(axis, n) for axis, n in enumerate(hints) if (name, axis) in self.axes}
        axes = enumerate(tensor.dims)
        return tensor._replace(shape=tuple(-1 if each in made_up else each[1] for each in axes))


def guesses(
    state: Mapping[str, str], inputs: Sequence[Port], outputs: Sequence[Port], known: Shapes
) -> Iterator[Guess]:
    """`known` lacks the tensors of the state that have no sizes. An empty axis is guessed too.

    Names only predict which sizes go together. Where they mislead, legalisation corrects the hints.
    """
    sizes = {
        own.name: n
        for port in inputs
        if port.name not in state
        for own, n in zip(declared(port, len(known[port.name])), known[port.name], strict=True)
        if isinstance(own, Open) and own.name
    }
    names = {port.name: port.dimensions or () for port in outputs}
    base, axes, grown = {name: list(shape) for name, shape in known.items()}, set[Any](), set[Any]()
    for port in (port for port in inputs if port.name in state):
        if port.shape is None and port.name not in known:
            raise Error(f"the state {port.name} has no rank", help="give it a shape, or an array")
        dims = declared(port, len(known.get(port.name, ())))
        shape = base.setdefault(port.name, [n if isinstance(n, int) else 0 for n in dims])
        after = dict(enumerate(names[state[port.name]]))
        for axis, own in enumerate(dims):
            if isinstance(own, Open) and not shape[axis]:
                if port.name not in known and own.name and own.name in sizes:
                    shape[axis] = sizes[own.name]
                else:
                    axes.add((port.name, axis))
                    grown |= {after.get(axis)} - {own.name}
    for size in _GUESSES if axes else ():

        def hint(port: Port, axis: int, own: int | Open, guess: int = size) -> int:
            n = base[port.name][axis]
            if isinstance(own, int):
                return n
            is_more = (port.name, axis) in axes or (own.name is not None and own.name in grown)
            return max(own.low, min(n + guess * is_more, own.high or n + guess))

        each = ((port, enumerate(declared(port, len(base[port.name])))) for port in inputs)
        hints = {port.name: tuple(hint(port, *pair) for pair in dims) for port, dims in each}
        yield Guess(hints, frozenset(axes))
    if not axes:
        yield Guess({name: tuple(shape) for name, shape in base.items()}, frozenset())


def pinned_axes(
    ports: Sequence[Port], inputs: Sequence[ModelTensor], pairings: Sequence[Pairing]
) -> Iterator[tuple[str, bool]]:
    """The state's open axes that this code takes at one size, not 0: whose, and if it grows."""
    shapes = {port.name: port.shape for port in ports}
    for pairing in pairings:
        tensor = inputs[pairing.input]
        own = shapes[tensor.name] or (None,) * len(tensor.dims)
        for wanted, size, start in zip(own, tensor.dims, pairing.starts, strict=True):
            if wanted is None and size > 0:
                yield tensor.name, start == EMPTY


def with_zeros(
    given: Mapping[str, Array],
    ports: Sequence[Port],
    inputs: Sequence[ModelTensor],
    pairings: Sequence[Pairing],
) -> dict[str, Array]:
    """The tensors of the state that are not given are as the runtime would start them."""
    dims = [n for t in inputs for n in (given[t.name].shape if t.name in given else t.dims)]
    whole = dict(given)
    for pairing in pairings:
        tensor = inputs[pairing.input]
        if tensor.name not in given:
            axes = list(zip(tensor.dims, pairing.starts, strict=True))
            if (-1, GIVEN) in axes:
                where = f"axis {axes.index((-1, GIVEN))} of the state {tensor.name}"
                raise Error(f"nothing gives {where} a size", help="give start() an array for it")
            shape = [0 if start == EMPTY else n if n >= 0 else dims[start] for n, start in axes]
            fixed = next(port.shape for port in ports if port.name == tensor.name) or shape
            shape = [n if own is None else own for n, own in zip(shape, fixed, strict=True)]
            whole[tensor.name] = np.zeros(shape, tensor.dtype)
    return whole
