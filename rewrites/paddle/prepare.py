"""Turn a Paddle program's `data` ops and parameters into arguments of `@main`."""

from __future__ import annotations

from pathlib import Path

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation

from ...dialects import program
from ...dialects.locations import spans_of
from ...dialects.paddle.structure import ParameterOp


def _where_weights_go(parameter: Operation) -> StringAttr:
    source = next((span.source for span in spans_of(parameter.location)), None) or "model"
    file = f"{Path(source).stem}.pdiparams"
    return StringAttr(f"weights are missing: keep {file} beside the program, or use --params")


def prepare(module: ModuleOp) -> None:
    """A parameter's value becomes the argument's default, so that `params` can replace it."""
    main = program.main_function(module)
    block, attrs = main.body.block, program.argument_attrs(main)
    inputs = [op for op in main.walk() if op.name in ("pd_op.data", "pd_op.feed")]
    for op in inputs + [op for op in main.walk() if isinstance(op, ParameterOp)]:
        given = op.properties
        entry: dict[str, Attribute] = {program.NAME: given.get("name") or given["parameter_name"]}
        if "value" in given:
            entry[program.DEFAULT] = given["value"]
        elif isinstance(op, ParameterOp):
            entry["af.help"] = _where_weights_go(op)
        attrs.append(entry)
        argument = block.insert_arg(op.results[0].type, len(block.args))
        argument.location = op.location
        op.results[0].replace_all_uses_with(argument)
        op.detach()
        op.erase()
    program.set_argument_attrs(main, attrs)
    main.function_type = FunctionType.from_lists(block.arg_types, main.function_type.outputs.data)
