"""A session's model, compiled again for each value of the small inputs that decide its shapes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ...driver.compiler import Compiler
from ...driver.model import Model
from ...driver.ports import Array, as_array, check_inputs
from ...driver.settings import Settings
from ...driver.sources import FileSource
from ...driver.variants import MOST_SPECIALISATIONS
from ...errors import Error
from ._errors import Fail, InvalidArgument, restated

_MOST_BOUND_ELEMENTS = 8
"""A shape or a setting is this short. To bind more would be to run the model in the compiler."""

_Values = tuple[tuple[str, tuple[int, ...], bytes], ...]


class Program:
    def __init__(self, source: FileSource, settings: Settings) -> None:
        compiler = Compiler(source, settings)
        self._inputs, self._optional, _ = compiler.signature()
        self._ports = ports = {port.name: port for port in (*self._inputs, *self._optional)}
        self._scalars = [port.name for port in self._inputs if port.shape == ()]
        self._bound: frozenset[str] = frozenset()

        @lru_cache(MOST_SPECIALISATIONS)
        def model_for(values: _Values) -> Model:
            if not values:
                return compiler.model({})
            arrays = {
                name: np.frombuffer(data, ports[name].dtype).reshape(shape)
                for name, shape, data in values
            }
            return Compiler(source.with_params(arrays), settings).model({})

        self._model_for = model_for

    def compile_if_fixed(self) -> None:
        try:
            self._model_for(())
        except Error as error:
            if not (needed := _needed_constants(error)):
                raise restated(error, Fail) from None
            if not all(_is_small(self._ports[name].shape or ()) for name in needed):
                raise restated(error, Fail) from None

    def run(self, feed: dict[str, Any], out: Mapping[str, Array] | None) -> dict[str, Array]:
        """It may change `feed`."""
        for name in self._scalars:
            # ONNX Runtime checks no rank where a scalar is declared.
            if np.ndim(feed[name]) and np.size(feed[name]) == 1:
                feed[name] = np.reshape(feed[name], ())
        while True:
            bound = self._bound
            try:
                if not bound:
                    return self._model_for(()).run(feed, out=out)
                rest = {name: value for name, value in feed.items() if name not in bound}
                return self._model_for(self._values(feed, bound)).run(rest, out=out)
            except Error as error:
                self._bind_more(error, feed, bound)

    def _values(self, feed: Mapping[str, Any], names: frozenset[str]) -> _Values:
        arrays = {name: as_array(self._ports[name], feed[name]) for name in names & feed.keys()}
        if not all(_is_small(array.shape) for array in arrays.values()):
            raise Error(f"too many values in the inputs that decide shapes: {', '.join(arrays)}")
        return tuple((name, x.shape, x.tobytes()) for name, x in sorted(arrays.items()))

    def _bind_more(self, error: Error, feed: Mapping[str, Any], bound: frozenset[str]) -> None:
        """Or raise the error, as ONNX Runtime would class it."""
        try:
            arrays = check_inputs(self._inputs, self._optional, (), feed)
        except Error as unfit:
            raise restated(unfit, InvalidArgument) from None
        more = _needed_constants(error) - bound
        if not more or not all(name in arrays and _is_small(arrays[name].shape) for name in more):
            raise restated(error, Fail) from None
        self._bound = self._bound | more


def _is_small(shape: tuple[int | None, ...]) -> bool:
    return len(shape) <= 1 and all((size or 0) <= _MOST_BOUND_ELEMENTS for size in shape)


def _needed_constants(error: Error) -> frozenset[str]:
    from ...extend import NeedsConstant

    return frozenset(error.inputs if isinstance(error, NeedsConstant) else ())
