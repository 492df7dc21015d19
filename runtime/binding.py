"""Python's hold on native objects: the runtime's functions, its pools and its contexts."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ..errors import Error
from ..lowering.target import host
from . import machine
from .image import Description, Tensor
from .native import abi
from .native.arrays import call_with_arrays
from .native.context import define_runtime
from .native.words import Module
from .outputs import allocator

_PREFIX = "anchorfuse"
_FUNCTIONS = ("pool_create", "pool_destroy", "context_create", "context_destroy", "profile", "run")


def words(values: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(values))(*values)


def _function(address: int, arity: int) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_int64] * arity)(address)


def _release(function: Callable[[int], int], handle: int, *needed: object) -> None:
    function(handle)


class Runtime:
    """One copy of the native runtime: this process's own, or the one inside a library."""

    def __init__(self, address: Callable[[str], int], owner: object) -> None:
        self.address = address
        self.owner = owner
        """Keeps the code loaded."""

        self._pools = weakref.WeakValueDictionary[int, Handle]()

    def pool(self, threads: int) -> Handle:
        """Models share a pool, so that one's workers never spin against another's."""
        if (pool := self._pools.get(threads)) is None:
            pool = self._pools[threads] = Handle(self, "pool", [threads])
        return pool


class Handle:
    """A native object, destroyed with this one and before what it `needs`."""

    def __init__(self, runtime: Runtime, kind: str, arguments: Sequence[int], *needs: object):
        result = words([0])
        create = _function(runtime.address(f"{kind}_create"), len(arguments) + 1)
        if status := create(*arguments, ctypes.addressof(result)):
            reason = abi.MESSAGES.get(abi.Status(status), "the model was built for another CPU")
            raise Error(f"cannot make the model's {kind}: {reason}")
        self.value: int = result[0]
        destroy = _function(runtime.address(f"{kind}_destroy"), 1)
        weakref.finalize(self, _release, destroy, self.value, runtime.owner, *needs).atexit = False


@cache
def process_runtime() -> Runtime:
    module = Module(host().architecture)
    define_runtime(module, _PREFIX)
    module.define(
        f"{_PREFIX}_context_create",
        lambda f, model, pool, result: f.call("af.context_create", model, pool, result),
        public=True,
    )
    module.define(f"{_PREFIX}_call", call_with_arrays, public=True)
    exports = [f"{_PREFIX}_{name}" for name in (*_FUNCTIONS, "call")]
    code = machine.link(machine.emit(str(module), host().triple), exports, module.imports)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(code))
    return Runtime(lambda name: code[f"{_PREFIX}_{name}"], code)


def native_call() -> Callable[[Any, tuple[Any, ...]], int]:
    """Takes `Caller.record` and the arrays, and releases the GIL while it runs."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)
    return prototype(process_runtime().address("call"))


def tensor_words(tensors: Sequence[Tensor], shapes: Sequence[Any]) -> list[Any]:
    """Descriptors as a model holds them, given where each shape is."""
    rows = zip(tensors, shapes, strict=True)
    described = ((int(t.nbytes > 0), at, len(t.shape), abi.dtype_code(t.dtype)) for t, at in rows)
    return [word for descriptor in described for word in descriptor]


def model_words(description: Description, main: Any, weights: Any, tensors: Any) -> list[Any]:
    counts = len(description.inputs), len(description.outputs)
    return [main, weights, description.arena_bytes, description.scratch_bytes, *counts, tensors]


class Caller:
    """All that one call at a time needs: a context, descriptors, and memory for its results."""

    def __init__(self, runtime: Runtime, context: Handle, description: Description) -> None:
        tensors = description.inputs + description.outputs
        self._runtime, self._context = runtime, context
        self._tables = (
            words([id(tensor.dtype) for tensor in tensors]),
            words(tensor_words(tensors, [0] * len(tensors))),
        )
        counts = len(description.inputs), len(description.outputs)
        tables = map(ctypes.addressof, self._tables)
        self._record = words([runtime.address("run"), context.value, *counts, *tables])
        self.record = ctypes.c_void_p(ctypes.addressof(self._record))
        self.allocators = [allocator(tensor) for tensor in description.outputs]

    def time_into(self, nanoseconds: ctypes.Array[ctypes.c_int64] | None) -> None:
        address = 0 if nanoseconds is None else ctypes.addressof(nanoseconds)
        _function(self._runtime.address("profile"), 2)(self._context.value, address)
