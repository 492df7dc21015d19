"""`tvm.runtime`: compiled modules and parameter files."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.relay.objects import NDArray, Object
from ...driver import api
from ...errors import Error
from ...files import write_file
from ...formats.relay.params import decode_params, encode_params, read_params
from . import nd
from ._tree import mirror
from .nd import Device, cpu, device

__all__ = [
    "Device",
    "Module",
    "NDArray",
    "Object",
    "cpu",
    "device",
    "load_module",
    "load_param_dict",
    "load_param_dict_from_file",
    "save_param_dict",
    "save_param_dict_to_file",
]


class Module:
    """A compiled model. `module["default"](device)` is what `GraphModule` takes."""

    def __init__(self, model: api.Model, name: str = "default") -> None:
        self.model, self._name = model, name

    def __getitem__(self, name: str) -> Callable[..., Module]:
        if name != self._name:
            raise Error(f"the module is called {self._name}, not {name}")
        return lambda *devices: self


class BenchmarkResult:
    def __init__(self, results: Sequence[float]) -> None:
        self.results = tuple(results)
        self.mean, self.median = float(np.mean(results)), float(np.median(results))
        self.min, self.max, self.std = min(results), max(results), float(np.std(results))

    def __repr__(self) -> str:
        names = ("mean", "median", "max", "min", "std")
        return ", ".join(f"{name} {getattr(self, name) * 1e3:.4f} ms" for name in names)


def load_module(path: str | os.PathLike[str]) -> Module:
    """Open what `export_library` wrote. TVM's own libraries cannot be opened."""
    return Module(api.load(path))


def save_param_dict(params: Mapping[str, Any]) -> bytearray:
    return bytearray(encode_params({name: np.asarray(value) for name, value in params.items()}))


def load_param_dict(param_bytes: bytes | bytearray) -> dict[str, NDArray]:
    return {name: nd.array(array) for name, array in decode_params(bytes(param_bytes)).items()}


def save_param_dict_to_file(params: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    write_file(Path(path), save_param_dict(params))


def load_param_dict_from_file(path: str | os.PathLike[str]) -> dict[str, NDArray]:
    return {name: nd.array(array) for name, array in read_params(Path(path)).items()}


mirror(__name__, ndarray=nd)
