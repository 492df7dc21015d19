"""`anchorfuse view`: one page, which needs no other file and no network."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...driver.collector import collector_paused
from ...driver.engines import NativeEngine
from ...driver.general import Guards, as_declared
from ...driver.model import Model
from ...driver.pipeline import LADDER
from ...driver.ports import Array, Shapes
from ...driver.whole_calls import called_whole
from ...errors import Error
from ...files import write_file
from ...lowering.target import Target, find_target
from ...rewrites.language.trace import journal
from ...runtime.codegen import make_image
from ...runtime.executable import Executable
from ...runtime.image import Image
from ..opening import Request, generality, inputs_for, open_compiler
from ..peak import Peak
from ..profile import Row, time_kernels
from ..terminal import say, show
from .page import pack, page
from .recorder import Recorder
from .source import source_of, with_names


def _timing(row: Row, peak: Peak) -> dict[str, Any]:
    """Rates are known only at the sizes for which the code is fastest."""
    timing = {"seconds": row.seconds, "trips": row.trips}
    if not row.kernel.bytes:
        return timing
    rates = {"flops": row.rate(row.kernel.flops), "bytes": row.rate(row.kernel.bytes)}
    return {**timing, "rates": rates, "peak": row.share_of(peak)}


def _timings(
    executable: Executable, arrays: Mapping[str, Array], target: Target
) -> tuple[list[dict[str, Any]], str | None]:
    """Each kernel's, and why there are none."""
    try:
        rows = time_kernels(called_whole(executable), arrays)
    except Error as error:
        say(f"note: the page has no times, since the model does not run: {error.message}")
        return [{"seconds": None}] * len(executable.kernels), error.message
    peak = Peak(target, executable.threads)
    return [_timing(row, peak) for row in rows], None


def main(args: argparse.Namespace) -> None:
    compiler = open_compiler(args, cache=False)
    arrays = inputs_for(args, compiler)

    def recorded(shapes: Shapes, pins: Guards) -> tuple[Recorder, Image]:
        ctx = compiler.settings.context(shapes)
        ctx.notes_reasons = True
        with collector_paused(), journal() as entries:
            recorder = Recorder(ctx, entries)
            image = make_image(compiler.lower(ctx, LADDER, recorder), ctx.options)
        return recorder, replace(image, description=as_declared(image.description, shapes, pins))

    recorder, image = Request.of(args, compiler, arrays).make(recorded)
    executable = Executable(image, compiler.settings.thread_count)
    launches = image.description.kernels
    timings, failure = _timings(executable, arrays, find_target(args.cpu, None))
    kernels = [
        {"template": kernel.template, "schedule": kernel.schedule, "ops": kernel.ops} | facts | time
        for kernel, facts, time in zip(launches, recorder.kernels(launches), timings, strict=True)
    ]
    rows, names = source_of(args.model, recorder.places.origins, recorder.places.read)
    sizes = generality(Model.of(NativeEngine(executable)), arrays)
    sizes = [with_names(line, recorder.places.origins, names) for line in sizes]
    model = {
        "title": args.model.name,
        "inputs": [(name, str(x.dtype), x.shape) for name, x in arrays.items()],
        "sizes": [" ".join(line.split()) for line in sizes if not line.startswith("run at")],
        "cpu": image.description.cpu,
        "threads": executable.threads,
        "failure": failure,
        "source": rows,
        "ops": [
            {"kind": kind, "name": name, "rules": recorder.rules.get(origin, [])}
            for origin, (kind, name) in enumerate(names)
        ],
        "passes": recorder.headings(),
        "kernels": kernels,
        "graph": recorder.graph(),
    }
    write_file(args.output, page(pack([model, *recorder.listings()])).encode())
    show(f"wrote {args.output}")
