"""`tvm.nd`: arrays, and the one device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ...dialects.relay.objects import NDArray
from ...errors import Error
from ._tree import mirror

__all__ = ["Device", "NDArray", "array", "cpu", "device", "empty"]


@dataclass(frozen=True)
class Device:
    device_id: int = 0
    device_type = 1
    exist = True

    def sync(self) -> None:
        """A run has finished when it returns."""

    def __repr__(self) -> str:
        return f"cpu({self.device_id})"


def cpu(dev_id: int = 0) -> Device:
    return Device(dev_id)


def device(dev_type: Any, dev_id: int = 0) -> Device:
    if isinstance(dev_type, Mapping):
        targets = [dev_type["kind"]] if "kind" in dev_type else dev_type.values()
        for each in targets:
            device(each)
    elif str(dev_type).partition(" ")[0] not in ("llvm", "c", "cpu", "1"):
        raise Error(f"the target {dev_type} is not offered: Anchorfuse compiles for CPUs")
    return Device(dev_id)


def array(arr: npt.ArrayLike, device: Device | None = None) -> NDArray:
    return NDArray(np.array(arr, order="C"))


def empty(shape: Sequence[int], dtype: str = "float32", device: Device | None = None) -> NDArray:
    return NDArray(np.zeros(shape, dtype))


mirror(__name__)
