"""Score a data set on Dask. The model is compiled once, here, and each worker gets one copy.

python examples/score_with_dask.py                             # on a local cluster
python examples/score_with_dask.py --address tcp://HOST:8786   # on yours
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import numpy.typing as npt
from distributed import Client

import anchorfuse as af

HERE = Path(__file__).parent
ROWS_IN_A_TASK = 32


def score(model: af.Model, rows: npt.NDArray[np.float32]) -> list[int]:
    return [int(model(row[None])[0].argmax()) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description="Score a data set on Dask.")
    parser.add_argument("--address", help="a Dask scheduler (default: start a local cluster)")
    parser.add_argument("--cpu", help="a CPU that every worker has (default: this one)")
    parser.add_argument("--data", type=Path, help="a .npy file of inputs (default: random ones)")
    args = parser.parse_args()

    # Dask runs a task on each core already, so each call keeps to its own thread.
    model = af.compile(HERE / "resnet8.relay", HERE / "resnet8.npz", threads=1, cpu=args.cpu)
    if args.data:
        data = np.load(args.data, mmap_mode="r")
    else:
        shape = (256, *model.inputs[0].shape[1:])
        data = np.random.default_rng(0).standard_normal(shape, np.float32)

    local = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with Client(args.address) if args.address else Client(**local) as client:
        shared = client.scatter(model, broadcast=True, hash=False)
        starts = range(0, len(data), ROWS_IN_A_TASK)
        parts = client.scatter([np.array(data[n : n + ROWS_IN_A_TASK]) for n in starts], hash=False)
        futures = [client.submit(score, shared, part) for part in parts]
        classes = [each for future in futures for each in future.result()]

    print(f"scored {len(classes)} rows; rows in each class: {np.bincount(classes).tolist()}")


if __name__ == "__main__":
    main()
