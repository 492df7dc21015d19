"""The engines of one model: which of them takes a call, and one more for a call that none takes."""

from __future__ import annotations

import os
import sys
import threading
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import Error
from ..lowering.description import ModelTensor, Pairing
from . import general
from .engines import Engine
from .hints import typical_shapes
from .pairings import Guess, guesses, with_zeros
from .ports import Array, Port, Shapes
from .whole_calls import WholeCalls

if TYPE_CHECKING:
    from .compiler import Compiler

MOST_SPECIALISATIONS = 32
"""Kept in memory by one model. One that was dropped comes back from the disk cache."""

_MANY_VARIANTS, _MOST_SHORTCUTS = 8, 512
_PACKAGE = __name__.partition(".")[0]

_everyone: weakref.WeakSet[Variants] = weakref.WeakSet()


def _renew_locks() -> None:
    """A thread that was compiling when the process forked does not exist in the child."""
    for each in _everyone:
        each.lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_locks)


def takes(engine: Engine, values: Mapping[str, Array]) -> bool:
    names = [port.name for port in engine.inputs]
    fits = values.keys() == set(names)
    return fits and engine.output_shapes(*(values[name] for name in names)) is not None


def _main(engines: Iterable[Engine], ports: Sequence[Port]) -> Engine | None:
    def zeros(inputs: Sequence[Port]) -> dict[str, int]:
        return {port.name: (port.shape or ()).count(0) for port in inputs}

    return next((each for each in engines if zeros(each.inputs) == zeros(ports)), None)


def _warn(message: str) -> None:
    """At the line that called into the package."""
    level, frame = 1, sys._getframe()  # pyright: ignore[reportPrivateUsage]
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(f"{_PACKAGE}."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


class Variants:
    """Only a compile holds `lock`, so a call that known code takes never waits for one."""

    def __init__(self, compiler: Compiler | None) -> None:
        self._compiler = compiler
        self.general: tuple[Engine, ...] = ()
        self._general_count = 0
        self._exact: OrderedDict[frozenset[Any], Engine] = OrderedDict()
        self._begin()

    def _begin(self) -> None:
        self.shortcuts: dict[tuple[Any, ...], Engine] = {}
        """By the shapes and dtypes of calls that have been checked."""

        self.lock = threading.Lock()
        _everyone.add(self)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._compiler, self.general, self._general_count, self._exact.copy()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._compiler, self.general, self._general_count, self._exact = state
        self._begin()

    @property
    def count(self) -> int:
        return self._general_count + len(self._exact)

    def remember(self, arrays: Sequence[Array], engine: Engine) -> None:
        if len(self.shortcuts) >= _MOST_SHORTCUTS:
            self.shortcuts = {}
        self.shortcuts[tuple([(x.shape, x.dtype) for x in arrays])] = engine

    def for_call(self, ports: Sequence[Port], values: Mapping[str, Array]) -> Engine:
        compiler, shapes = self._compiler, {name: array.shape for name, array in values.items()}
        assert compiler is not None
        if not compiler.leaves_shapes_open or all(port.is_fixed for port in ports):
            return self.exact(shapes)
        if found := self._exact.get(frozenset(shapes.items())) or self._known(values):
            return found
        with self.lock:
            return self._known(values) or self._new(compiler, ports, values)

    def _known(self, values: Mapping[str, Array]) -> Engine | None:
        return next((each for each in self.general if takes(each, values)), None)

    def _new(
        self, compiler: Compiler, ports: Sequence[Port], values: Mapping[str, Array]
    ) -> Engine:
        for stored in general.stored_variants(compiler, ports):
            if takes(stored, values):
                return self._keep(stored)
        shapes = {name: array.shape for name, array in values.items()}
        is_first = not self.main(ports) and all(map(all, shapes.values()))
        if is_first and (hints := typical_shapes(ports, shapes)) != shapes:
            # What is typical of one dimension may not suit this call's other sizes.
            with suppress(Error):
                if takes(found := self._keep(general.variant(compiler, ports, hints)), values):
                    return found
        return self._keep(general.variant(compiler, ports, shapes))

    def for_start(
        self, ports: Sequence[Port], outputs: Sequence[Port], known: Shapes
    ) -> Iterator[Engine]:
        """Code for a state that is empty or has no sizes: what there is, and then one more."""
        compiler, tried = self._compiler, self.general
        assert compiler is not None
        yield from tried
        if not compiler.leaves_shapes_open:
            return
        with self.lock:
            # Where the first guess has not served, another would not either.
            if not self.general:
                choices = guesses(compiler.settings.state, ports, outputs, known)
                stored = next(general.stored_variants(compiler, ports), None)
                make = partial(general.variant, compiler, ports)
                self._keep(stored or general.first_accepted(choices, lambda guess: make(*guess)))
        yield from (each for each in self.general if each not in tried)

    def started(
        self,
        ports: Sequence[Port],
        outputs: Sequence[Port],
        given: Mapping[str, Array],
        fixed: Engine | None,
    ) -> dict[str, Array]:
        """All inputs, with zeros for the tensors of the state that are not given."""
        if all(port.name in given for port in ports):
            return dict(given)
        if isinstance(calls := fixed and fixed.run, WholeCalls):
            return with_zeros(given, ports, calls.description.inputs, calls.description.pairings)
        shapes = {name: array.shape for name, array in given.items()}
        return with_zeros(given, ports, *self._pairings(ports, outputs, shapes))

    def _pairings(
        self, ports: Sequence[Port], outputs: Sequence[Port], known: Shapes
    ) -> tuple[Sequence[ModelTensor], Sequence[Pairing]]:
        """The inputs, and how the state's axes start, as legalisation finds them."""
        from ..dialects.program import input_names, main_function
        from ..dialects.shapes import spec_of
        from ..lowering.records import pairings_of

        compiler = self._compiler
        assert compiler is not None

        def found(shapes: Shapes, _: object) -> tuple[list[ModelTensor], Sequence[Pairing]]:
            rungs = ["specialise", "legalise", "keep-state"]
            main = main_function(module := compiler.lower(compiler.settings.context(shapes), rungs))
            named = zip(input_names(main), (spec_of(x.type) for x in main.args), strict=True)
            return [ModelTensor(name, x.shape, x.dtype) for name, x in named], pairings_of(module)

        def at(guess: Guess) -> tuple[list[ModelTensor], Sequence[Pairing]]:
            inputs, pairings = general.with_symbols(ports, guess.hints, found, guess.axes)
            return list(map(guess.opened, inputs)), pairings

        return general.first_accepted(guesses(compiler.settings.state, ports, outputs, known), at)

    def main(self, ports: Sequence[Port]) -> Engine | None:
        """The first general code for these inputs, leaving out any for empty ones."""
        return _main(self.general, ports)

    def prepare(self, ports: Sequence[Port]) -> None:
        """Have general code ahead of any call, for typical sizes, unless there is some."""
        compiler = self._compiler
        if compiler and compiler.leaves_shapes_open and not self.main(ports):
            with self.lock:
                if not self.main(ports):
                    stored = _main(general.stored_variants(compiler, ports), ports)
                    make = partial(general.variant, compiler, ports)
                    self._keep(stored or general.at_usual_sizes(ports, make))

    def _keep(self, variant: Engine) -> Engine:
        kept = self.general
        if len(kept) >= MOST_SPECIALISATIONS:
            kept, self.shortcuts = (*kept[:1], *kept[2:]), {}
        self.general = (*kept, variant)
        self._general_count += 1
        if self._general_count == _MANY_VARIANTS:
            causes = "".join(f"; it needs {says}, for {why}" for says, why in variant.guards[:3])
            _warn(f"the model has been compiled for {_MANY_VARIANTS} kinds of shape{causes}")
        return variant

    def exact(self, shapes: Shapes) -> Engine:
        assert self._compiler is not None
        with self.lock:
            if (key := frozenset(shapes.items())) not in self._exact:
                self._exact[key], self.shortcuts = self._compiler.engine(shapes), {}
                if len(self._exact) > MOST_SPECIALISATIONS:
                    self._exact.popitem(last=False)
            self._exact.move_to_end(key)
            return self._exact[key]
