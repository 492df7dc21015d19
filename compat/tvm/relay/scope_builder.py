"""`tvm.relay.scope_builder`: write `let` and `if` as statements."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ....dialects.relay.expressions import Expr, If, Let, Var
from ....dialects.relay.types import Type
from ....errors import Error
from .._tree import mirror

__all__ = ["ScopeBuilder"]


@dataclass
class _Scope:
    bindings: list[tuple[Var, Expr]] = field(default_factory=list[tuple[Var, Expr]])
    result: Expr | None = None
    open_if: tuple[Expr, Expr] | None = None

    def close(self) -> Expr:
        if (body := self.result) is None:
            raise Error("a scope must end in ret(), or in if_scope and else_scope")
        for var, value in reversed(self.bindings):
            body = Let(var, value, body)
        return body


class ScopeBuilder:
    def __init__(self) -> None:
        self._scopes = [_Scope()]

    def let(self, var: Var | str | tuple[str, Type], value: Expr) -> Var:
        bound = Var(var) if isinstance(var, str) else var if isinstance(var, Var) else Var(*var)
        self._scopes[-1].bindings.append((bound, value))
        return bound

    def ret(self, value: Expr) -> None:
        if self._scopes[-1].result is not None:
            raise Error("this scope has a result already")
        self._scopes[-1].result = value

    @contextmanager
    def if_scope(self, cond: Expr) -> Generator[None]:
        self._scopes.append(_Scope())
        yield
        branch = self._scopes.pop().close()
        self._scopes[-1].open_if = cond, branch

    @contextmanager
    def else_scope(self) -> Generator[None]:
        if (first := self._scopes[-1].open_if) is None:
            raise Error("else_scope must follow if_scope")
        self._scopes.append(_Scope())
        yield
        self.ret(If(*first, self._scopes.pop().close()))

    def get(self) -> Expr:
        return self._scopes[0].close()


mirror(__name__)
