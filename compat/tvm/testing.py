"""`tvm.testing`: what TVM's style of test needs to run."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from ._tree import mirror
from .nd import Device, cpu

__all__ = [
    "assert_allclose",
    "device_enabled",
    "enabled_targets",
    "main",
    "parameter",
    "parametrize_targets",
    "requires_llvm",
    "uses_gpu",
]

T = TypeVar("T")


def enabled_targets() -> list[tuple[str, Device]]:
    return [("llvm", cpu())]


def device_enabled(target: object) -> bool:
    return str(target).partition(" ")[0] == "llvm"


def assert_allclose(
    actual: npt.ArrayLike, desired: npt.ArrayLike, rtol: float = 1e-7, atol: float = 1e-7
) -> None:
    found, wanted = np.asarray(actual), np.asarray(desired)
    np.testing.assert_equal(found.shape, wanted.shape)
    np.testing.assert_allclose(found, wanted, rtol=rtol, atol=atol)


def requires_llvm(test: T) -> T:
    return test


uses_gpu = requires_llvm


def parameter(*values: Any, ids: Any = None) -> Any:
    """A pytest fixture that takes each of the values in turn."""
    import pytest

    return pytest.fixture(params=values, ids=ids)(lambda request: request.param)


def parametrize_targets(*targets: Any) -> Any:
    """Run a test that takes `target` and `dev` on those of the targets that are offered."""
    import pytest

    is_bare = len(targets) == 1 and callable(targets[0])
    offered = [(each, cpu()) for each in targets if device_enabled(each)]
    mark = pytest.mark.parametrize(("target", "dev"), enabled_targets() if is_bare else offered)
    return mark(targets[0]) if is_bare else mark


def main() -> Any:
    """Run pytest on the script that was started."""
    import pytest

    sys.exit(pytest.main(sys.argv))


mirror(__name__)
