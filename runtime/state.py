"""Python's hold on a native state."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import limits
from .binding import Handle, Runtime, function_at, words
from .image import Description
from .native.abi import Status, View, dtype_code


class NativeState:
    """Its tensors go by their numbers among the description's pairings. It keeps `owner` alive."""

    def __init__(
        self, runtime: Runtime, model: Sequence[int], description: Description, owner: object
    ) -> None:
        self._handle = Handle(runtime, "state", model, owner)
        self.address = self._handle.value
        self.tensors = [description.inputs[each.input] for each in description.pairings]
        self._get, self._set = (
            function_at(runtime.address(f"state_{n}"), 3) for n in ("get", "set")
        )

    def _described(self, number: int) -> tuple[int, dict[str, int]]:
        view = words([0] * View.WORDS)
        status = self._get(self.address, number, ctypes.addressof(view))
        return status, dict(zip(View.FIELDS, view, strict=True))

    @property
    def is_spoilt(self) -> bool:
        return self._described(0)[0] == Status.SPOILT_STATE

    def view(self, number: int) -> npt.NDArray[Any] | None:
        """Of the state's own memory, until it next changes. None if the tensor has no sizes yet."""
        status, view = self._described(number)
        if status:
            return None
        dtype, dims = self.tensors[number].dtype, ctypes.c_int64 * view["rank"]
        shape, strides = (np.array(dims.from_address(view[key])) for key in ("shape", "strides"))
        memory = (ctypes.c_char * (int(shape.prod()) * dtype.itemsize)).from_address(view["data"])
        return np.ndarray(shape, dtype, memoryview(memory), strides=strides * dtype.itemsize)

    def views(self, only: str | None = None) -> dict[str, npt.NDArray[Any]]:
        """By name, of the tensors that have sizes."""
        named = ((t.name, at) for at, t in enumerate(self.tensors) if only in (None, t.name))
        return {name: view for name, at in named if (view := self.view(at)) is not None}

    def fill(self, arrays: Mapping[str, npt.NDArray[Any]]) -> bool:
        """Copy in the tensors that are named here. False if this code cannot hold their shapes."""
        given = ((at, t.name) for at, t in enumerate(self.tensors) if t.name in arrays)
        return all(self._copy_in(at, arrays[name]) for at, name in given)

    def _copy_in(self, number: int, array: npt.NDArray[Any]) -> bool:
        array = np.require(array, requirements="A")
        shape, strides = words(array.shape), words([n // array.itemsize for n in array.strides])
        view = words(
            View.laid_out(
                data=array.ctypes.data,
                shape=ctypes.addressof(shape),
                rank=array.ndim,
                dtype=dtype_code(array.dtype),
                strides=ctypes.addressof(strides),
                room=0,
            )
        )
        if (status := self._set(self.address, number, ctypes.addressof(view))) == Status.NO_MEMORY:
            raise limits.out_of_memory(f"the state {self.tensors[number].name}", array.nbytes)
        return status == Status.OK
