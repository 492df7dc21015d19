"""What compiling costs: time and peak memory when cold, and time to a first result when cached.

    python benchmarks/resources.py resnet50 minilm

Times include importing Anchorfuse. The last line is the cost of one call to a one-op model.
"""

from __future__ import annotations

import os
import re
import tempfile
import time
from pathlib import Path

import measuring
import numpy as np


def first_result(path: Path, inputs: measuring.Inputs, cache: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    os.environ["ANCHORFUSE_CACHE"] = cache
    start = time.perf_counter()
    import anchorfuse as af

    af.compile(path)(**inputs)
    seconds = time.perf_counter() - start
    # getrusage would report the parent's peak, which survives exec.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, int(peak) * 1024 / 1e6


def call_seconds() -> float:
    import anchorfuse as af

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "one.relay")
        path.write_text("def @main(%x: Tensor[(4), float32]) { nn.relu(%x) }")
        model, x = af.compile(path, cache=False), np.ones(4, np.float32)
        return measuring.median_seconds(lambda: model(x=x))


def main() -> None:
    args = measuring.parser_with_workloads(__doc__).parse_args()
    print("| Model | File, MB | Cold, s | Peak memory, MB | Cached, s |\n|---|--:|--:|--:|--:|")
    for name, path, inputs in measuring.workloads(args):
        cold: list[tuple[float, float]] = []
        warm: list[float] = []
        for _ in range(args.rounds):
            with tempfile.TemporaryDirectory() as cache:
                cold.append(measuring.apart(first_result, path, inputs, cache))
                warm.append(measuring.apart(first_result, path, inputs, cache)[0])
        (seconds, peak), size = min(cold), path.stat().st_size / 1e6
        print(f"| {name} | {size:.0f} | {seconds:.1f} | {peak:.0f} | {min(warm):.2f} |", flush=True)
    print(f"\nA call to a one-op model: {1e6 * measuring.apart(call_seconds):.1f} µs")


if __name__ == "__main__":
    main()
