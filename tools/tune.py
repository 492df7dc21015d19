"""`anchorfuse tune`."""

from __future__ import annotations

import argparse
import shlex
import time

from ..driver.hints import opened, shape_flags
from ..driver.schedules import schedules_text
from ..driver.tuning import Tuner
from ..errors import Error
from ..files import write_file
from .opening import Request, inputs_for, open_compiler
from .terminal import duration, say, show, table

_SECONDS_BETWEEN_REPORTS = 5


def main(args: argparse.Namespace) -> None:
    started = reported = time.monotonic()
    if not args.output.parent.is_dir() or args.output.is_dir():
        raise Error("cannot write this file: it is a folder, or is in none", str(args.output))
    compiler = open_compiler(args, cache=False)
    arrays = inputs_for(args, compiler)

    def report(tried: int, saved: float) -> None:
        nonlocal reported
        if (now := time.monotonic()) - reported > _SECONDS_BETWEEN_REPORTS or reported == started:
            spent, reported = f"{now - started:.0f} of {args.seconds:g} s", now
            say(f"{spent}: {tried} schedules tried, about {saved:.1%} saved")

    request, deadline = Request.of(args, compiler, arrays), started + args.seconds
    outcome = request.make(lambda shapes, _: Tuner(compiler, shapes, arrays).run(deadline, report))
    entries = [
        {
            "key": each.key,
            "kernels": ", ".join(map(str, each.numbers)),
            "schedule": str(each.schedule),
            "untuned": str(each.untuned),
            "microseconds": round(each.seconds * 1e6, 1),
            "untuned microseconds": round(each.untuned_seconds * 1e6, 1),
        }
        for each in outcome.kernels
    ]
    write_file(args.output, schedules_text(compiler.settings.tuned_for, entries).encode())
    rows = [
        (entry["kernels"], duration(each.untuned_seconds), duration(each.seconds), each.schedule)
        for entry, each in zip(entries, outcome.kernels, strict=True)
    ]
    if rows:
        show(table([("kernels", "untuned", "tuned", "schedule"), *rows], "<>><") + "\n")
        times = f"{duration(outcome.untuned_seconds)} to {duration(outcome.seconds)}"
        show(f"{len(rows)} of {outcome.tried} schedules are faster: a run goes from {times}")
    else:
        show(f"none of {outcome.tried} schedules is faster, so all kernels keep their own")
    if request.is_general:
        flags = shlex.join(shape_flags(opened(request.ports, request.hints)))
        timed = ", ".join(f"{name} {list(array.shape)}" for name, array in arrays.items())
        show(f"timed general code at {timed}; the schedules are for {flags}")
    show(f"wrote {args.output}; use it with --schedules")
