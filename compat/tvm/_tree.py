"""The rest of TVM's module tree: its second names for modules, and all that is not offered.

A name that we lack can be imported, since much code imports `te` and the like without using them,
and any use of it says that it is not offered.
"""

from __future__ import annotations

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from ...errors import Error

_ROOT = __name__.rpartition(".")[0]


class NotOffered(Error, AttributeError):
    pass


def _refuse(path: str) -> NoReturn:
    raise NotOffered(
        f"tvm{path.removeprefix(_ROOT)} is not offered by Anchorfuse",
        help="docs/tvm.md lists what anchorfuse.compat.tvm has",
    )


class _Lacking(ModuleType):
    __all__ = ()

    def __getattr__(self, name: str) -> Any:
        _refuse(f"{self.__name__}.{name}")

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        _refuse(self.__name__)

    __mro_entries__ = __instancecheck__ = __call__


class _LastResort(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_ours = fullname.startswith(f"{_ROOT}.") and not fullname.endswith("__")
        return ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Lacking(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


sys.meta_path.append(_LastResort())


def mirror(name: str, *itself: str, **others: ModuleType) -> None:
    """Finish a module. It is its own submodule under the names in `itself`."""
    module = sys.modules[name]
    vars(module).setdefault("__path__", [])
    vars(module)["__getattr__"] = lambda missing: _refuse(f"{name}.{missing}")
    for alias, target in {**dict.fromkeys(itself, module), **others}.items():
        sys.modules[f"{name}.{alias}"] = target
        setattr(module, alias, target)
