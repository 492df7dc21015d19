"""What the speed benchmarks share: finding workloads, and timing an engine in its own process."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import runpy
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Inputs = dict[str, Any]
T = TypeVar("T")


def parser_with_workloads(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="+", help="ONNX files, or names from --workloads")
    parser.add_argument(
        "--workloads",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "bench" / "workloads.py",
        help="a Python file with dicts of name -> function that gives (ONNX path, inputs)",
    )
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def workloads(args: argparse.Namespace) -> Iterator[tuple[str, Path, Inputs]]:
    """A file is run on seeded noise, so its shapes must be fixed."""
    makers: dict[str, Callable[[], tuple[Path, Inputs]]] = {}
    if args.workloads.exists():
        defined = runpy.run_path(str(args.workloads))
        for group in ("NETWORKS", "SUBGRAPHS", "QUANTISED"):
            makers |= defined.get(group, {})
        makers["resnet18-batch8"] = lambda: defined["resnet"](18, 8)
        makers["resnet50-batch8"] = lambda: defined["resnet"](50, 8)
    for name in args.names:
        if name in makers:
            yield name, *makers[name]()
        else:
            import anchorfuse as af

            noise = np.random.default_rng(0)
            tensors = af.compile(name, engine="reference").inputs
            yield name, Path(name), {t.name: noise.random(t.shape).astype(t.dtype) for t in tensors}


def apart(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Call `function` in a new process, where no other engine's threads spin."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def median_seconds(run: Callable[[], object], budget: float = 0.6) -> float:
    for _ in range(3):
        run()
    ends = [time.perf_counter()]
    while len(ends) < 8 or ends[-1] - ends[0] < budget:
        run()
        ends.append(time.perf_counter())
    return statistics.median(np.diff(ends).tolist())


def time_anchorfuse(path: Path, inputs: Inputs, threads: int, **options: Any) -> tuple[float, Any]:
    import anchorfuse as af

    model = af.compile(path, threads=threads, **options)
    return median_seconds(lambda: model(**inputs)), model(**inputs)


def time_onnxruntime(path: Path, inputs: Inputs, threads: int) -> tuple[float, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(str(path), settings)
    return median_seconds(lambda: session.run(None, inputs)), session.run(None, inputs)


def time_openvino(path: Path, inputs: Inputs, threads: int) -> tuple[float, Any]:
    sys.modules["openvino_telemetry"] = None  # pyright: ignore[reportArgumentType]
    import openvino

    runtime = openvino.Core()
    graph = runtime.read_model(path)
    graph.reshape({name: openvino.PartialShape(x.shape) for name, x in inputs.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = runtime.compile_model(graph, "CPU", settings).create_infer_request()
    seconds = median_seconds(lambda: request.infer(inputs, share_inputs=True))
    return seconds, [np.array(output) for output in request.infer(inputs).values()]


def relative_error(outputs: Any, expected: Any) -> float:
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([np.abs(a - b).max() / max(np.abs(b).max(), 1e-2) for a, b in pairs]))
