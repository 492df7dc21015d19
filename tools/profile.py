"""`anchorfuse profile`."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import PurePath
from typing import Any, NamedTuple, cast

from ..driver.model import Model, engine_of
from ..driver.ports import Array
from ..driver.whole_calls import WholeCalls
from ..files import write_file
from ..lowering.description import Kernel
from ..lowering.target import find_target
from ..runtime.executable import Runnable
from ..runtime.library import is_library
from .opening import Request, generality, inputs_for, open_compiler, open_library
from .peak import Peak
from .terminal import duration, show, table

_SECONDS, _LEAST_RUNS, _MOST_RUNS = 1.0, 5, 1000


class Row(NamedTuple):
    number: int
    kernel: Kernel
    seconds: float
    trips: int
    """How often the kernel ran in that time: many times in a loop, never in a branch not taken."""

    def rate(self, amount: int) -> float:
        """Per second, given the `amount` of one trip."""
        return amount * self.trips / self.seconds if self.seconds else 0.0

    def share_of(self, peak: Peak) -> tuple[float, str]:
        """The larger of its shares of the peak, and whether that is of "flops" or "bytes"."""
        flops, traffic = self.kernel.flops, self.kernel.bytes
        return max(
            (self.rate(flops) / peak.flops, "flops"),
            (self.rate(traffic) / peak.bandwidth(traffic), "bytes"),
        )


def are_hinted(executable: Runnable | WholeCalls, arrays: Mapping[str, Array]) -> bool:
    """Whether these are the sizes at which the kernels' flops and bytes were counted."""
    pairs = zip(executable.inputs, executable.description.hinted, strict=False)
    return all(arrays[tensor.name].shape == shape for tensor, shape in pairs)


def time_kernels(
    executable: Runnable | WholeCalls, arrays: Mapping[str, Array], runs: int | None = None
) -> list[Row]:
    """Each kernel's median time, within whole runs, so that the caches are as a run leaves them."""
    ordered = [arrays[tensor.name] for tensor in executable.inputs]
    trips = executable.trips(*ordered)
    samples: list[Sequence[float]] = []
    deadline = time.monotonic() + _SECONDS
    while len(samples) < (runs or _MOST_RUNS):
        samples.append(executable.profile(*ordered))
        if runs is None and len(samples) >= _LEAST_RUNS and time.monotonic() > deadline:
            break
    medians = [statistics.median(times) for times in zip(*samples, strict=True)]
    kernels = executable.kernels
    if not are_hinted(executable, arrays):
        kernels = [kernel._replace(flops=0, bytes=0) for kernel in kernels]
    columns = zip(kernels, medians, trips, strict=True)
    return [Row(number, *each) for number, each in enumerate(columns)]


def _brief(names: Sequence[str], most: int) -> str:
    more = f" +{len(names) - most}" if len(names) > most else ""
    return (
        ", ".join(name if len(name) <= 40 else f"...{name[-37:]}" for name in names[:most]) + more
    )


def _source_lines(spans: Sequence[str]) -> str:
    """`model.relay:4,5,6` for lines of one file; other places by their names."""
    lines: dict[str, dict[str, None]] = {}
    for span in spans:
        match span.rsplit(":", 2):
            case [file, line, column] if line.isdigit() and column.isdigit():
                lines.setdefault(PurePath(file).name, {})[line] = None
            case _:
                lines[span] = {}
    listed = [f"{name}:{','.join(each)}" if each else name for name, each in lines.items()]
    return _brief(listed, 2)


def _cells(row: Row, total: float, peak: Peak) -> list[str]:
    kernel = row.kernel
    flops, traffic = row.rate(kernel.flops), row.rate(kernel.bytes)
    share, limit = row.share_of(peak)
    rates = f"{flops / 1e9:.1f}", f"{traffic / 1e9:.1f}", f"{share:.0%} {limit}"
    ops = [name.removeprefix("core.") for name in kernel.ops]
    return [
        str(row.number),
        f"{row.seconds * 1e6:.1f}",
        f"{row.seconds / total:.1%}",
        *(rates if kernel.bytes else ["-"] * len(rates)),
        kernel.template if row.trips == 1 else f"{kernel.template} ({row.trips} trips)",
        _brief([name for name in ops if name not in ("constant", "broadcast")] or ops, 4),
        _source_lines(kernel.spans),
    ]


def _trace(rows: Sequence[Row]) -> dict[str, Any]:
    """Chrome's trace events: the kernels end to end, each with its median time."""
    starts = accumulate((row.seconds for row in rows), initial=0.0)
    events = [
        {
            "name": f"{row.number} {row.kernel.template}",
            "cat": "kernel",
            "ph": "X",
            "ts": start * 1e6,
            "dur": row.seconds * 1e6,
            "pid": 1,
            "tid": 1,
            "args": {
                "ops": row.kernel.ops,
                "sources": row.kernel.spans,
                "trips": row.trips,
                "GFLOP/s": row.rate(row.kernel.flops) / 1e9,
                "GB/s": row.rate(row.kernel.bytes) / 1e9,
            },
        }
        for row, start in zip(rows, starts, strict=False)
    ]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _open(args: argparse.Namespace) -> tuple[Model, dict[str, Array]]:
    if is_library(args.model):
        model = open_library(args)
        return model, inputs_for(args, model)
    compiler = open_compiler(args)
    arrays = inputs_for(args, compiler)
    return Request.of(args, compiler, arrays).model(arrays), arrays


def main(args: argparse.Namespace) -> None:
    model, arrays = _open(args)
    executable = cast(Runnable | WholeCalls, engine_of(model).run)
    rows = time_kernels(executable, arrays, args.runs)
    if args.trace:
        write_file(args.trace, json.dumps(_trace(rows)).encode())
    target = find_target(args.cpu, None)
    peak = Peak(target, executable.threads)
    total = sum(row.seconds for row in rows) or 1e-9
    shown = sorted(rows, key=lambda row: -row.seconds)[: args.top] if args.top else rows
    heads = ["#", "us", "share", "GFLOP/s", "GB/s", "of peak", "template", "ops", "source"]
    show(table([heads, *(_cells(row, total, peak) for row in shown)], ">>>>>><<<"))

    families: dict[str, list[Row]] = {}
    for row in rows:
        families.setdefault(row.kernel.template.partition(" ")[0].rstrip(",:"), []).append(row)
    seconds = Counter({name: sum(row.seconds for row in each) for name, each in families.items()})
    summary = [
        (name, len(families[name]), duration(spent), f"{spent / total:.1%}")
        for name, spent in seconds.most_common()
    ]
    show("\n" + table([("template", "kernels", "time", "share"), *summary], "<>>>"))
    flops = sum(row.kernel.flops * row.trips for row in rows) / total
    threads = f"{executable.threads} thread{'s' * (executable.threads > 1)}"
    show("\n".join(["", *generality(model, arrays)]))
    if are_hinted(executable, arrays):
        show(f"{len(rows)} kernels in {duration(total)}: {flops / 1e9:.1f} GFLOP/s")
        show("flops are counted as a direct convolution does them, so Winograd can pass 100%")
    else:
        show(f"{len(rows)} kernels in {duration(total)}; rates are known only where it is fastest")
    show(
        f"measured peak of {target.cpu}, {threads}: {peak.flops / 1e9:.1f} GFLOP/s in float32,"
        f" {peak.bandwidth(1 << 30) / 1e9:.1f} GB/s from memory"
    )
