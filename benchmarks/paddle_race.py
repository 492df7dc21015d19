"""Time models that Paddle saved, beside Paddle Inference with oneDNN on and off.

Each engine runs in a process of its own, and the engines take turns. Paddle may be installed in
another environment: name its interpreter with --paddle-python.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measuring import median_seconds, relative_error

MODELS = ["resnet18", "mobilenet_v3_small", "shufflenet_v2_x0_25", "encoder"]
ENGINES = ["anchorfuse", "onednn-on", "onednn-off"]
SAVER = Path(__file__).resolve().parents[1] / "tests" / "paddle" / "save_with_paddle.py"


def paddle_runner(folder: Path, x: Any, threads: int, onednn: bool) -> Callable[[], list[Any]]:
    from paddle import inference  # pyright: ignore[reportMissingImports]

    config = inference.Config(str(folder / "model.json"), str(folder / "model.pdiparams"))
    config.disable_glog_info()
    config.enable_onednn() if onednn else config.disable_onednn()
    config.set_cpu_math_library_num_threads(threads)
    predictor = inference.create_predictor(config)
    fed = predictor.get_input_handle("x")
    names = predictor.get_output_names()

    def run() -> list[Any]:
        fed.copy_from_cpu(x)
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in names]

    return run


def time_engine(engine: str, folder: Path, threads: int) -> None:
    """Print the seconds for a batch of one, and the error against Paddle's eager result."""
    x = np.load(folder / "inputs.npz")["x"][:1]
    expected = [y[:1] for y in np.load(folder / "expected.npz").values()]
    if engine == "anchorfuse":
        import anchorfuse as af

        model = af.compile(folder / "model.json", threads=threads)
        run: Callable[[], Any] = lambda: model(x)
    else:
        run = paddle_runner(folder, x, threads, engine == "onednn-on")
    print(json.dumps([median_seconds(run), relative_error(run(), expected)]))


def call(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return done.stdout


def race(args: argparse.Namespace, top: Path) -> bool:
    if missing := [name for name in args.names if not (top / name / "expected.npz").exists()]:
        call(args.paddle_python, SAVER, "models", top, *missing)
    print("| Model | Threads | Anchorfuse ms | oneDNN on ms | oneDNN off ms | Speed-up | Error |")
    print("|---|---|---|---|---|---|---|")
    wins = True
    for name, threads in ((name, threads) for name in args.names for threads in args.threads):
        results: dict[str, list[list[float]]] = {engine: [] for engine in ENGINES}
        for engine in ENGINES * args.rounds:
            python = sys.executable if engine == "anchorfuse" else args.paddle_python
            output = call(python, __file__, "--time", engine, top / name, threads)
            results[engine].append(json.loads(output.splitlines()[-1]))
        ours, *theirs = (statistics.median(s for s, _ in results[each]) for each in ENGINES)
        error = float(np.max([e for _, e in results["anchorfuse"]]))
        times = " | ".join(f"{seconds * 1e3:.2f}" for seconds in (ours, *theirs))
        print(
            f"| {name} | {threads} | {times} | {min(theirs) / ours:.2f} | {error:.0e} |", flush=True
        )
        wins &= ours < min(theirs) and error < 1e-3
    return wins


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS, help="paddle.vision models, or encoder")
    parser.add_argument("--paddle-python", default=sys.executable)
    parser.add_argument("--models", type=Path, help="a folder to keep the saved models in")
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--time", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.time:
        time_engine(args.time[0], Path(args.time[1]), int(args.time[2]))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        return int(not race(args, args.models or Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
