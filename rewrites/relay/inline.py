"""Bring a program to one `@main`: calls are inlined, and bindings and tuples are seen through.

A recursive function stays, as a closure called where it is defined, and is legalised to a loop.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp, TupleType

from ... import limits
from ...dialects import program
from ...dialects.relay import ops, types
from ...dialects.relay.expressions import (
    Call,
    Expr,
    Function,
    GlobalVar,
    Let,
    Op,
    Tuple,
    TupleGetItem,
    Var,
)
from ...dialects.relay.from_ir import from_ir
from ...dialects.relay.module import IRModule
from ...dialects.relay.to_ir import replace_functions
from ...dialects.relay.traversal import Steps, post_order, run
from .infer_types import infer_types

_MOST_NESTED_CALLS = 10_000


@dataclass(eq=False)
class _Frame:
    """One call's values, by the expressions of its function."""

    parent: _Frame | None
    values: dict[Expr, Expr] = field(default_factory=dict[Expr, Expr])

    def find(self, node: Expr) -> Expr | None:
        frame: _Frame | None = self
        while frame is not None and node not in frame.values:
            frame = frame.parent
        return frame and frame.values[node]


class _Closure(Expr):
    def __init__(self, function: Function, frame: _Frame | None) -> None:
        self.function, self.frame = function, frame
        self.placed_like(function)


class _Inliner:
    def __init__(self, module: IRModule) -> None:
        self.globals = {name: _Closure(f, None) for name, f in module.by_name.items()}
        self.running: dict[_Closure, Var] = {}
        self.recursive: set[Function] = set()
        self.steps = 0

    def _value(self, node: Expr, frame: _Frame) -> Steps[Expr]:
        if (found := frame.find(node)) is None:
            self.steps += 1
            limits.check_op_count(self.steps)
            found = frame.values[node] = yield from self._evaluate(node, frame)
        return found

    def _evaluate(self, node: Expr, frame: _Frame) -> Steps[Expr]:
        match node:
            case GlobalVar():
                return self.globals[node.name_hint]
            case Function():
                return _Closure(node, frame)
            case Let():
                frame.values[node.var] = yield self._value(node.value, frame)
                return (yield self._value(node.body, frame))
        children: list[Expr] = []
        for child in node.children:
            children.append(child if isinstance(child, Op) else (yield self._value(child, frame)))
        match node, children:
            case Call(), [_Closure() as callee, *arguments]:
                return (yield self.call(callee, arguments, node))
            case TupleGetItem(), [Tuple() as whole] if node.index in range(len(whole)):
                return whole[node.index]
            case _:
                return node.with_children(children)

    def _body(self, callee: _Closure, arguments: list[Expr]) -> Steps[Expr]:
        frame = _Frame(callee.frame, dict(zip(callee.function.params, arguments, strict=True)))
        return self._value(callee.function.body, frame)

    def call(self, callee: _Closure, arguments: list[Expr], site: Expr) -> Steps[Expr]:
        function = callee.function
        if len(arguments) != len(function.params):
            raise site.error(f"the function takes {len(function.params)} arguments")
        if callee in self.running:
            self.recursive.add(function)
            return Call(self.running[callee], arguments).placed_like(site)
        if len(self.running) > _MOST_NESTED_CALLS:
            raise site.error(f"calls nest deeper than the limit of {_MOST_NESTED_CALLS:,}")
        itself = self.running[callee] = Var("loop")
        result = None if function in self.recursive else (yield self._body(callee, arguments))
        if result is None or function in self.recursive:
            state = [Var(p.name_hint, p.type_annotation).placed_like(p) for p in function.params]
            body = yield self._body(callee, [*state])
            loop = Function(state, body, function.ret_type).placed_like(function)
            result = Call(Let(itself, loop, itself), arguments).placed_like(site)
        del self.running[callee]
        return result


def _inputs(name: str, type: types.Type | None, like: Var, inputs: list[Var]) -> Expr:
    """A tuple among the inputs becomes one input for each field: `pair.0`, `pair.1`."""
    if isinstance(type, types.TupleType):
        return Tuple(_inputs(f"{name}.{i}", t, like, inputs) for i, t in enumerate(type.fields))
    inputs.append(Var(name, type).placed_like(like))
    return inputs[-1]


def inline_calls(module: IRModule, entry: str) -> Function:
    main, inliner, inputs = module[entry], _Inliner(module), list[Var]()
    arguments = [_inputs(p.name_hint, p.type_annotation, p, inputs) for p in main.params]
    body = run(inliner.call(inliner.globals[entry], arguments, main))
    for node in post_order(body):
        if isinstance(node, _Closure):
            raise node.error("a function cannot be returned, chosen or passed on at run time")
    return Function(inputs, body, main.ret_type, attrs=main.attrs).placed_like(main)


def prepare(module: ModuleOp) -> None:
    main = program.main_function(module)
    is_flat = not any(
        isinstance(op, ops.GlobalOp | ops.FunctionOp | ops.LetOp) for op in main.walk()
    )
    if is_flat and not any(isinstance(argument.type, TupleType) for argument in main.args):
        for function in program.functions(module):
            if function is not main:
                module.body.block.erase_op(function)
        return
    entry = main.sym_name.data
    replace_functions(module, IRModule({entry: inline_calls(from_ir(module), entry)}))
    infer_types(module)
