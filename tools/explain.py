"""`anchorfuse explain`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import ModuleOp

from ..dialects.kernel.ops import ChainOp, FusedOp, KernelOp
from ..dialects.locations import spans_of
from ..dialects.open_shapes import guards_of, symbols_of
from ..dialects.program import main_function
from ..driver.general import Guards, every_guard
from ..driver.pipeline import LADDER, remaining_ladder
from ..driver.ports import Shapes
from ..errors import Error
from ..lowering.interface import interface_of
from ..lowering.launches import launches_of
from ..rewrites.fusion.report import number_of, reasons_of
from .opening import Request, inputs_for, open_compiler, sizes_of
from .terminal import show


def _heading(part: FusedOp) -> str:
    return f"{part.anchor.KIND} over {list(part.space)}"


def _lines(kernel: KernelOp, number: int, numbers: Mapping[int | None, int]) -> Iterator[str]:
    parts = kernel.parts
    yield f"kernel {number}: {' > '.join(map(_heading, parts))}"
    spans = (span for part in parts for span in spans_of(part.location))
    steps = [step[0] for part in parts for step in part.attrs["steps"]]
    facts = {
        "ops": [member.name for member in kernel.members],
        "from": list(dict.fromkeys(map(str, spans))),
        "steps": [*steps, kernel.rule] if isinstance(kernel, ChainOp) and kernel.rule else steps,
        "schedule": [str(kernel.get_schedule())],
    }
    yield from (f"  {label}: {', '.join(items)}" for label, items in facts.items() if items)
    for part in parts:
        for producer, reason in reasons_of(part).items():
            if numbers.get(producer, number) != number:
                yield f"  apart from kernel {numbers[producer]}: {reason}"


def main(args: argparse.Namespace) -> None:
    compiler = open_compiler(args, cache=False)
    arrays = args.input and inputs_for(args, compiler)

    def scheduled(shapes: Shapes, pins: Guards) -> tuple[ModuleOp, Guards]:
        ctx = compiler.settings.context(shapes)
        ctx.notes_reasons = True
        module = compiler.lower(ctx, LADDER[: LADDER.index("schedule") + 1])
        guards = (*pins, *((says, guard.cause) for says, guard in guards_of(module)))
        dims = {tensor.name: tensor.shape for tensor in interface_of(module)[0]}
        return module, every_guard(dims, shapes, guards)

    request = Request.of(args, compiler, arrays)
    module, guards = request.make(scheduled)
    if "emit-loops" not in remaining_ladder(module):
        raise Error("this dump is loops already", help="give the model")
    kernels = [launch.kernel for launch in launches_of(main_function(module))]
    numbers = {number_of(part): i for i, kernel in enumerate(kernels) for part in kernel.parts}
    for number, kernel in enumerate(kernels):
        show("\n".join(_lines(kernel, number, numbers)) + "\n")
    if request.is_general:
        symbols = [(each.name, each.low, each.high, each.hint) for each in symbols_of(module)]
        show(f"code for {sizes_of(symbols) or 'one shape'}")
        show("\n".join(f"guard: {says}, for {cause}" for says, cause in guards) or "no guards")
    show(f"{len(kernels)} kernel{'s' * (len(kernels) != 1)}")
