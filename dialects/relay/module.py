"""A Relay program: functions by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...errors import Error
from .expressions import Expr, Function, GlobalVar, Printable
from .traversal import free_vars, post_order


def _name(key: str | GlobalVar) -> str:
    return key if isinstance(key, str) else key.name_hint


class IRModule(Printable):
    def __init__(self, functions: Mapping[Any, Function] | None = None) -> None:
        self.by_name: dict[str, Function] = {}
        self._globals: dict[str, GlobalVar] = {}
        for key, function in (functions or {}).items():
            self[key] = function

    @staticmethod
    def from_expr(expr: Expr, functions: Mapping[Any, Function] | None = None) -> IRModule:
        """A module whose `main` is `expr`, or computes it from its free variables."""
        module = IRModule(functions)
        module["main"] = expr
        return module

    @property
    def functions(self) -> dict[GlobalVar, Function]:
        return {self._globals[name]: function for name, function in self.by_name.items()}

    def __getitem__(self, key: str | GlobalVar) -> Function:
        return self.by_name[self.get_global_var(_name(key)).name_hint]

    def __setitem__(self, key: str | GlobalVar, value: Expr) -> None:
        self._globals.setdefault(_name(key), GlobalVar(key) if isinstance(key, str) else key)
        is_function = isinstance(value, Function)
        self.by_name[_name(key)] = value if is_function else Function(free_vars(value), value)

    def __contains__(self, key: str | GlobalVar) -> bool:
        return _name(key) in self.by_name

    update_func = __setitem__

    def update(self, other: IRModule) -> None:
        for key, function in other.functions.items():
            self[key] = function

    def get_global_var(self, name: str) -> GlobalVar:
        if name not in self._globals:
            raise Error(f"the module has no function @{name}")
        return self._globals[name]

    def get_global_vars(self) -> list[GlobalVar]:
        return list(self._globals.values())

    def without(self, unreadable: Mapping[str, Error]) -> IRModule:
        """Drop the functions that need an `unreadable` one, unless `main` is among them.

        Importers leave TVM's whole prelude in a module, of which a tensor program uses nothing.
        """
        if not unreadable:
            return self
        callers: dict[str, list[str]] = {}
        for name, function in self.by_name.items():
            for node in post_order(function):
                if isinstance(node, GlobalVar):
                    callers.setdefault(node.name_hint, []).append(name)
        dropped, pending = dict(unreadable), list(unreadable)
        while pending:
            callee = pending.pop()
            for caller in callers.get(callee, ()):
                if caller not in dropped:
                    dropped[caller] = dropped[callee]
                    pending.append(caller)
        if "main" in dropped or "main" not in self:
            raise dropped.get("main", next(iter(unreadable.values())))
        return IRModule({key: f for key, f in self.functions.items() if _name(key) not in dropped})
