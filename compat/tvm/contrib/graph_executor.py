"""`tvm.contrib.graph_executor`: set inputs, run, get outputs."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ....dialects.relay.objects import NDArray
from ....errors import Error
from .._tree import mirror
from ..runtime import BenchmarkResult, Module, load_param_dict

__all__ = ["GraphModule", "create"]


class GraphModule:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._ports = {port.name: port for port in module.model.inputs}
        self._inputs: dict[str, NDArray] = {}
        self._outputs: tuple[Any, ...] | None = None

    def _name(self, key: str | int) -> str:
        names = list(self._ports)
        if key in range(len(names)):
            return names[int(key)]
        if key not in names:
            raise Error(f"the model has no input {key}", notes=[f"its inputs: {', '.join(names)}"])
        return str(key)

    def set_input(self, key: str | int | None = None, value: Any = None, **params: Any) -> None:
        """Keywords that name no input are passed over: they may be weights that were built in."""
        given = {name: each for name, each in params.items() if name in self._ports}
        if key is not None:
            given[self._name(key)] = value
        for name, each in given.items():
            array = np.array(each, self._ports[name].dtype, order="C")
            self._inputs.setdefault(name, NDArray(array)).array = array

    def load_params(self, params_bytes: bytes | bytearray) -> None:
        for name, array in load_param_dict(params_bytes).items():
            if name in self._ports:
                self.set_input(name, array)

    def run(self, **input_dict: Any) -> None:
        self.set_input(**input_dict)
        self._outputs = self.module.model(**{k: v.array for k, v in self._inputs.items()})

    def get_num_inputs(self) -> int:
        return len(self._ports)

    def get_num_outputs(self) -> int:
        return len(self.module.model.outputs)

    def get_input_index(self, name: str) -> int:
        return list(self._ports).index(name) if name in self._ports else -1

    def get_input(self, index: str | int) -> NDArray:
        """The input itself, so that `copyfrom` sets it. One that was never set becomes zeros."""
        if (name := self._name(index)) not in self._inputs:
            port = self._ports[name]
            shape = [size for size in port.shape or () if size is not None]
            if tuple(shape) != port.shape:
                raise Error(f"the input {name} has not been set, and its shape is open")
            self.set_input(name, np.zeros(shape, port.dtype))
        return self._inputs[name]

    def get_input_info(self) -> tuple[dict[str, list[Any]], dict[str, str]]:
        shapes = {name: list(port.shape or ()) for name, port in self._ports.items()}
        return shapes, {name: str(port.dtype) for name, port in self._ports.items()}

    def get_output(self, index: int, out: NDArray | None = None) -> NDArray:
        if self._outputs is None:
            raise Error("there is no output before run()")
        if index not in range(len(self._outputs)):
            raise Error(f"the model has {len(self._outputs)} outputs, so none has index {index}")
        return NDArray(self._outputs[index]) if out is None else out.copyfrom(self._outputs[index])

    def benchmark(
        self, device: object, *, repeat: int = 5, number: int = 5, **inputs: Any
    ) -> BenchmarkResult:
        """After one run to warm up, `repeat` means of `number` runs each, in seconds."""
        self.run(**inputs)
        means: list[float] = []
        for _ in range(repeat):
            start = time.perf_counter()
            for _ in range(number):
                self.run()
            means.append((time.perf_counter() - start) / number)
        return BenchmarkResult(means)

    def __getitem__(self, key: str) -> Callable[..., Any]:
        return getattr(self, key)


def create(graph_json_str: str, libmod: Module, device: object) -> GraphModule:
    return GraphModule(libmod)


mirror(__name__)
