"""Streams of requests whose shapes all differ, beside ONNX Runtime and OpenVINO."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import engines
import page
from measuring import OURS, Run, race
from workloads.streams import FROM_DATA, OPEN, Stream

from . import table as t

ENGINES = {
    "ONNX Runtime": engines.onnxruntime,
    "OpenVINO": engines.openvino,
    OURS: partial(engines.anchorfuse, cache=False),
}
PEERS = ("onnxruntime", "openvino")
PASSES = {"first": "New shapes", "best": "Again"}


def opened(engine: Callable[..., engines.Serve], stream: Stream, threads: int) -> Run:
    """Opening includes the first request, and a run is all the others."""
    path, (opening, *others) = stream
    serve = engine(path, None, threads)
    serve(opening)
    return lambda: [output for inputs in others for output in serve(inputs)]


@t.for_each_threads
def measure(row: str, threads: int, options: t.Options) -> t.Race:
    stream = (OPEN | FROM_DATA)[row]()
    openers = {name: partial(opened, each, stream, threads) for name, each in ENGINES.items()}
    # A vocoder amplifies rounding.
    return race(openers, options.rounds, 5e-2 if row == "speech" else 1e-3)


def render(rows: t.Races, options: t.Options) -> str:
    lines = []
    for row, races in rows.items():
        starts = (t.cell(t.figures(races, engine, "open"), 1) for engine in ENGINES)
        lines.append([row, "First result, s", *starts, ""])
        for key, title in PASSES.items():
            times = (t.cell(t.figures(races, engine, key), 0, 1e3) for engine in ENGINES)
            lines.append(["", f"{title}, ms", *times, t.cell(t.ratio(r, key) for r in races)])
    for key, title in PASSES.items() if len(rows) > 1 else ():
        gap = [""] * len(ENGINES)
        lines.append(["**Geometric mean**", title, *gap, t.mean_cell(rows.values(), key)])
    return t.with_notes(page.table(["Stream", "", *ENGINES, "Ratio"], lines, 2), rows, options)


def chart(rows: t.Races, options: t.Options) -> str:
    series = [f"{word}, {each}" for word in ("new", "again") for each in t.thread_counts(options)]
    ratios = {row: [t.ratio(r, key) for key in PASSES for r in rows[row]] for row in rows}
    return page.chart("Shapes that change: the faster peer's time over ours", series, ratios)


CHANGING = t.Table("changing", [*OPEN], measure, render, PEERS, ("shapes.svg", chart))
DATA = t.Table("data", [*FROM_DATA], measure, render, PEERS)
