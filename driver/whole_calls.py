"""Call code that has state as if it had none: all of its inputs in, and all of its outputs out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error
from ..runtime.inputs import InputMismatch, conform
from .destinations import deliver
from .ports import Array

if TYPE_CHECKING:
    from ..runtime.executable import Runnable
    from ..runtime.state import NativeState


class WholeCalls:
    """Each call copies into a state of its own, and out of it."""

    def __init__(self, stepper: Runnable) -> None:
        self.stepper, self.description = stepper, stepper.description
        self.inputs, self.outputs = self.description.inputs, self.description.outputs
        self.kernels, self.threads = stepper.kernels, stepper.threads

    def _split(self, arrays: Sequence[Any]) -> tuple[list[Array], NativeState]:
        inputs = self.inputs
        named = dict(zip((t.name for t in inputs), conform(arrays, inputs), strict=True))
        if not (state := self.stepper.new_state()).fill(named):
            raise InputMismatch("the state is larger than a tensor may be")
        return [named[tensor.name] for tensor in self.stepper.inputs], state

    def _joined(self, passed: Sequence[Any], kept: Callable[[int], Any]) -> list[Any]:
        numbers = {each.output: number for number, each in enumerate(self.description.pairings)}
        others, places = iter(passed), range(len(self.description.outputs))
        return [kept(numbers[at]) if at in numbers else next(others) for at in places]

    def __call__(self, *arrays: Any, out: Sequence[Array | None] = ()) -> tuple[Array, ...]:
        passed, state = self._split(arrays)
        made = self.stepper(*passed, state=state.address)
        results = tuple(self._joined(made, lambda number: np.array(state.view(number), order="C")))
        return deliver(results, out) if out else results

    def output_shapes(self, *arrays: Array) -> list[tuple[int, ...]] | None:
        """Only a run gives the state its next sizes, so those are -1 unless they are fixed."""
        try:
            passed, state = self._split(arrays)
        except Error:
            return None
        if (shapes := self.stepper.output_shapes(*passed, state=state.address)) is None:
            return None
        whole = self.description
        return self._joined(
            shapes, lambda number: whole.outputs[whole.pairings[number].output].dims
        )

    def profile(self, *arrays: Any) -> tuple[float, ...]:
        passed, state = self._split(arrays)
        return self.stepper.profile(*passed, state=state.address)

    def trips(self, *arrays: Any) -> tuple[int, ...]:
        passed, state = self._split(arrays)
        return self.stepper.trips(*passed, state=state.address)


def called_whole(code: Runnable) -> Runnable | WholeCalls:
    return WholeCalls(code) if code.description.pairings else code
