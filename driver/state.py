"""What a model keeps between calls."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import Error
from ..runtime.inputs import InputMismatch
from .engines import Engine
from .pairings import pinned_axes, require_fit
from .ports import Array, Port, check_inputs, listed
from .whole_calls import WholeCalls

if TYPE_CHECKING:
    from ..runtime.executable import Runnable
    from ..runtime.state import NativeState
    from .model import Model


class _Held(NamedTuple):
    """The tensors, in the memory of one variant's code."""

    stepper: Runnable
    native: NativeState

    def ordered(self, values: Mapping[str, Array]) -> list[Array]:
        return [values[tensor.name] for tensor in self.stepper.inputs]


class State:
    """What `Model.start` returns. Call it with the other inputs, to get the other outputs.

    It serves one thread at a time. Any number may share a model.
    """

    inputs: tuple[Port, ...]
    """What a call must supply, in the order that positional arguments take."""

    def __init__(self, model: Model, arrays: Mapping[str, Any]) -> None:
        self._model, self._lock = model, threading.Lock()
        self.inputs = tuple(port for port in model.inputs if port.name not in model.state)
        self._arrays: dict[str, Array] = {}
        self._held: _Held | None = None
        self.reset(**arrays)

    @property
    def outputs(self) -> tuple[Port, ...]:
        """What a call returns."""
        kept = set(self._model.state.values())
        return tuple(port for port in self._model.outputs if port.name not in kept)

    def __call__(self, /, *arrays: Any, **named: Any) -> tuple[Array, ...]:
        with self._alone():
            for name in named.keys() & self._model.state.keys():
                raise Error(f"input {name} is state", help="give it to start() or reset()")
            values = check_inputs(self.inputs, (), arrays, named)
            if (held := self._held) is not None:
                with suppress(InputMismatch):
                    return _step(held, values)
            return self._call_anew(values)

    def _call_anew(self, values: Mapping[str, Array]) -> tuple[Array, ...]:
        """With the first code that takes these sizes. That works on a copy of the tensors."""
        model, kept, held = self._model, self._views(), None
        try:
            for engine in model._candidates(values, kept):  # pyright: ignore[reportPrivateUsage]
                if (held := _holding(engine, model.inputs, kept, values)) is not None:
                    results = _step(held, values)
                    self._keep(held, {})
                    return results
            made = model.run(model._completed(values, kept))  # pyright: ignore[reportPrivateUsage]
        except Error as error:
            ports = [Port(name, x.shape, x.dtype) for name, x in kept.items()]
            error.notes += [f"the state holds {listed(ports[:2])}"] * bool(ports)
            raise
        finally:
            if held is not None and held.native.is_spoilt:
                self._held = held
        self._keep(None, {name: made.pop(new) for name, new in model.state.items()})
        return tuple(made.values())

    def _keep(self, held: _Held | None, arrays: dict[str, Array]) -> None:
        """Unless the next call could not take them."""
        state, tensors = self._model.state, arrays if held is None else held.native.views()
        made = [Port(state[name], x.shape, x.dtype) for name, x in tensors.items()]
        require_fit(state, self._model.inputs, made)
        self._held, self._arrays = held, arrays

    @contextmanager
    def _alone(self) -> Generator[None]:
        if not self._lock.acquire(blocking=False):
            raise Error(
                "the state is in use", help="give each thread its own, by start() or copy()"
            )
        try:
            yield
        finally:
            self._lock.release()

    def _views(self, only: str | None = None) -> dict[str, Array]:
        if self._held is None:
            return self._arrays
        if self._held.native.is_spoilt:
            raise Error("a call failed while it was overwriting the state", help="reset() it")
        return self._held.native.views(only)

    def __getitem__(self, name: str) -> Array:
        """A copy of what the next call would get for this input."""
        with self._alone():
            if name not in self._model.state:
                raise KeyError(name)
            if name not in (views := self._views(name)):
                raise Error(f"the state {name} has no sizes until the first call")
            return np.array(views[name], order="C")

    def keys(self) -> Sequence[str]:
        """The names of the inputs that it keeps. So `dict(state)` reads them all."""
        return list(self._model.state)

    def __iter__(self) -> Iterator[str]:
        return iter(self._model.state)

    def copy(self) -> State:
        """Another that goes on from here."""
        other = State(self._model, {})
        with self._alone():
            views = self._views()
            if self._held is None:
                other._arrays = views
            else:
                native = self._held.stepper.new_state()
                native.fill(views)
                other._held = self._held._replace(native=native)
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> State:
        return self.copy()

    def reset(self, /, **arrays: Any) -> None:
        """Begin again, as `Model.start` does."""
        model = self._model
        ports = [port for port in model.inputs if port.name in model.state]
        for name in arrays.keys() & {port.name for port in self.inputs}:
            raise Error(f"input {name} is no state", notes=[f"the state: {listed(ports)}"])
        zeros = {p.name: np.zeros(p.shape, p.dtype) for p in ports if p.is_fixed}  # type: ignore
        given = {name: np.array(x) for name, x in check_inputs((), ports, (), arrays).items()}
        with self._alone():
            self._held, self._arrays = None, zeros | given

    def __reduce__(self) -> tuple[Any, ...]:
        with self._alone():
            arrays = {name: np.array(view, order="C") for name, view in self._views().items()}
        return State, (self._model, arrays)

    def __repr__(self) -> str:
        return f"<State ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


def _step(held: _Held, values: Mapping[str, Array]) -> tuple[Array, ...]:
    try:
        return held.stepper(*held.ordered(values), state=held.native.address)
    except Error as error:
        if held.native.is_spoilt:
            error.help = "reset() the state, which was being overwritten"
        raise


def _holding(
    engine: Engine, ports: Sequence[Port], kept: Mapping[str, Array], values: Mapping[str, Array]
) -> _Held | None:
    calls = engine.run
    if not isinstance(calls, WholeCalls) or len(calls.stepper.inputs) != len(values):
        return None
    # The runtime would start a tensor at the size that its code happens to have been made for.
    pinned = pinned_axes(ports, calls.description.inputs, calls.description.pairings)
    if any(name not in kept for name, _ in pinned):
        return None
    held = _Held(calls.stepper, calls.stepper.new_state())
    if not held.native.fill(kept):
        return None
    shapes = held.stepper.output_shapes(*held.ordered(values), state=held.native.address)
    return None if shapes is None else held
