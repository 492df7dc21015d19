"""`tvm.transform`: passes on whole modules, and the context that switches them on and off."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ...dialects.relay.module import IRModule
from ...errors import Error
from ._tree import mirror

__all__ = ["ModulePass", "Pass", "PassContext", "PassInfo", "Sequential", "module_pass"]

_entered: ContextVar[tuple[PassContext, ...]] = ContextVar("pass_contexts", default=())


@dataclass(frozen=True)
class PassInfo:
    opt_level: int
    name: str


class PassContext:
    """It decides which passes of a `Sequential` run. `relay.build` always optimises in full."""

    def __init__(
        self,
        opt_level: int = 2,
        required_pass: Iterable[str] | None = None,
        disabled_pass: Iterable[str] | None = None,
        instruments: Iterable[object] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        if list(instruments or ()):
            raise Error("pass instruments are not offered by Anchorfuse")
        self.opt_level, self.config = opt_level, dict(config or {})
        self.required_pass, self.disabled_pass = [*(required_pass or ())], [*(disabled_pass or ())]

    @staticmethod
    def current() -> PassContext:
        return (_entered.get() or (PassContext(),))[-1]

    def enables(self, info: PassInfo) -> bool:
        wanted = info.name in self.required_pass or info.opt_level <= self.opt_level
        return wanted and info.name not in self.disabled_pass

    def __enter__(self) -> PassContext:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])


class Pass:
    def __init__(self, info: PassInfo, run: Callable[[IRModule, PassContext], IRModule]) -> None:
        self.info, self._run = info, run

    def __call__(self, mod: IRModule) -> IRModule:
        return self._run(IRModule(mod.functions), PassContext.current())


ModulePass = Pass


def _check_required(names: Iterable[str] | None) -> None:
    """Relay's passes infer types themselves. No other pass is run for being named."""
    if others := sorted(set(names or ()) - {"InferType"}):
        raise Error(f"a pass cannot require {others[0]}", help="put it first in a Sequential")


class Sequential(Pass):
    def __init__(
        self,
        passes: Iterable[Pass] | None = None,
        opt_level: int = 0,
        name: str = "sequential",
        required: Iterable[str] | None = None,
    ) -> None:
        _check_required(required)
        super().__init__(PassInfo(opt_level, name), self._run_enabled)
        self.passes = list(passes or ())

    def _run_enabled(self, mod: IRModule, context: PassContext) -> IRModule:
        for each in self.passes:
            mod = each(mod) if context.enables(each.info) else mod
        return mod


def pass_decorator(method: str, make: Callable[[PassInfo, Callable[..., Any]], Pass]) -> Any:
    """A decorator that turns a function, or a class with this method, into a pass."""

    def decorator(
        pass_func: Any = None,
        opt_level: int = 0,
        name: str | None = None,
        required: Iterable[str] | None = None,
    ) -> Any:
        _check_required(required)
        if pass_func is None:
            return lambda given: decorator(given, opt_level, name)
        info = PassInfo(opt_level, name or pass_func.__name__)
        if isinstance(pass_func, type):
            return lambda *args, **kwargs: make(info, getattr(pass_func(*args, **kwargs), method))
        return make(info, pass_func)

    return decorator


module_pass = pass_decorator("transform_module", Pass)

mirror(__name__)
