"""`anchorfuse run`."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..driver.compiler import Compiler
from ..driver.model import Model, engine_of
from ..driver.ports import Array
from ..files import write_file
from ..formats.weights import npz_bytes
from ..runtime.library import is_library
from .opening import (
    Request,
    compiled,
    difference,
    generality,
    inputs_for,
    open_compiler,
    open_library,
)
from .terminal import duration, show, size

_TIMED_SECONDS, _MOST_TIMED_RUNS = 0.2, 100


def main(args: argparse.Namespace) -> None:
    started = time.perf_counter()
    compiler = None
    if is_library(args.model):
        model = open_library(args)
        arrays = inputs_for(args, model)
    else:
        seed = 0 if args.compare and args.random_seed is None else args.random_seed
        compiler = open_compiler(args, engine=args.engine, cache=not args.no_cache, seed=seed)
        arrays = inputs_for(args, compiler)
        model = Request.of(args, compiler, arrays).model(arrays)
    compile_seconds = time.perf_counter() - started
    outputs = model(**arrays)
    first_seconds = time.perf_counter() - started - compile_seconds
    is_native = args.engine == "compiled"
    report: dict[str, Any] = {
        "engine": args.engine,
        "kernels": len(model.kernels),
        "arena_bytes": model.arena_bytes,
        "compile_seconds": compile_seconds,
        "run_seconds": _best_time(model, arrays, first_seconds) if is_native else first_seconds,
        **({"guards": model.guards} if model.guards else {}),
        **engine_of(model).notes,
    }
    if args.compare and compiler is not None:
        reference = Compiler(compiler.source, replace(compiler.settings, engine="reference"))
        expected = compiled(reference, arrays)(**arrays)
        pairs = zip(outputs, expected, strict=True)
        report["difference"] = max((difference(*pair) for pair in pairs), default=0.0)
    if args.output:
        write_file(args.output, npz_bytes({f"out{i}": each for i, each in enumerate(outputs)}))
    if args.report:
        write_file(args.report, f"{json.dumps(report, indent=2)}\n".encode())
    for line in generality(model, arrays):
        show(line)
    _summarise(report, model, outputs)


def _best_time(model: Model, arrays: Mapping[str, Array], first: float) -> float:
    """The first call also pays for paging the weights in, so a quick model is called again."""
    best = first
    for _ in range(min(int(_TIMED_SECONDS / max(first, 1e-9)), _MOST_TIMED_RUNS)):
        started = time.perf_counter()
        model(**arrays)
        best = min(best, time.perf_counter() - started)
    return best


def _summarise(report: Mapping[str, Any], model: Model, outputs: Sequence[Array]) -> None:
    if "ops_read" in report:
        show(
            f"ops         {report['ops_read']} as read, {report['ops_legalised']} in core,"
            f" {report['ops_rewritten']} after rewriting"
        )
    if report["engine"] == "compiled":
        show(f"kernels     {report['kernels']}, with an arena of {size(report['arena_bytes'])}")
    show(f"ready in    {duration(report['compile_seconds'])}")
    show(f"one run     {duration(report['run_seconds'])}")
    if "difference" in report:
        show(f"difference  {report['difference']:.1e} from the reference engine, relative")
    for index, (port, array) in enumerate(zip(model.outputs, outputs, strict=True)):
        values = np.array2string(array.ravel(), threshold=6, precision=4, max_line_width=200)
        named = "" if port.name == f"out{index}" else f"{port.name}: "
        show(f"{f'out{index}':<11} {named}{port._replace(shape=array.shape).type} {values}")
