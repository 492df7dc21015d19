"""A model as IR: `func.func @main`, whose arguments carry the inputs' names.

An argument's attributes are `af.name`, the name as the user wrote it, and optionally `af.default`,
the weight that it holds unless a value is supplied. A result may have an `af.name` too.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.traits import is_side_effect_free

from ..errors import Error
from .core.builder import Builder, Value
from .shapes import Spec, type_of

NAME, DEFAULT = "af.name", "af.default"


def functions(module: ModuleOp) -> list[func.FuncOp]:
    return [op for op in module.ops if isinstance(op, func.FuncOp) and not op.is_declaration]


def main_function(module: ModuleOp) -> func.FuncOp:
    """`@main`, or the only function."""
    found = functions(module)
    for function in found:
        if function.sym_name.data == "main" or len(found) == 1:
            return function
    raise Error("the program has no function called main")


def argument_attrs(function: func.FuncOp) -> list[dict[str, Attribute]]:
    if function.arg_attrs is None:
        return [{} for _ in function.function_type.inputs]
    return [dict(entry.data) for entry in function.arg_attrs]


def set_argument_attrs(function: func.FuncOp, attrs: Sequence[Mapping[str, Attribute]]) -> None:
    function.arg_attrs = ArrayAttr([DictionaryAttr(each) for each in attrs]) if any(attrs) else None


def input_names(function: func.FuncOp) -> list[str]:
    names: list[str] = []
    for argument, attrs in zip(function.args, argument_attrs(function), strict=True):
        given = attrs.get(NAME)
        fallback = argument.name_hint or f"arg{argument.index}"
        name = given.data if isinstance(given, StringAttr) else fallback
        names.append(name if name not in names else f"{name}_{argument.index}")
    return names


def output_names(function: func.FuncOp) -> list[str]:
    given = [entry.data.get(NAME) for entry in function.res_attrs or ()]
    count = len(function.function_type.outputs)
    if len(given) != count:
        return [f"out{i}" for i in range(count)]
    return [n.data if isinstance(n, StringAttr) else f"out{i}" for i, n in enumerate(given)]


def remove_dead_ops(op: Operation) -> None:
    """Erase what nothing uses, in one backward sweep."""
    for region in op.regions:
        for block in region.blocks:
            for inner in list(reversed(block.ops))[0 if isinstance(op, ModuleOp) else 1 :]:
                unused = inner.results and all(result.first_use is None for result in inner.results)
                if unused and is_side_effect_free(inner):
                    block.erase_op(inner)
                elif inner.regions:
                    remove_dead_ops(inner)


def build_program(
    inputs: Mapping[str, Spec], body: Callable[..., Value | Sequence[Value]], *, folds: bool = True
) -> ModuleOp:
    """A `core` program from a Python function of its inputs."""
    block = Block(arg_types=[type_of(spec) for spec in inputs.values()])
    builder = Builder(block, folds=folds)
    returned = body(*(builder.value(argument) for argument in block.args))
    results = [value.ssa for value in ([returned] if isinstance(returned, Value) else returned)]
    block.add_op(func.ReturnOp(*results))
    main = func.FuncOp("main", (block.arg_types, [r.type for r in results]), Region(block))
    set_argument_attrs(main, [{NAME: StringAttr(name)} for name in inputs])
    return ModuleOp([main])
