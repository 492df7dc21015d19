"""Compare Anchorfuse with ONNX Runtime on the models that `export_models.py` wrote.

    python export_check.py FOLDER|MODEL.onnx... [--engine reference] [--tolerance 1e-3]

The error is the largest difference, relative to the largest value of its output.
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import numpy as np

import anchorfuse as af


def expected_outputs(path: Path, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    wide = expected.astype(np.float64)
    error = np.abs(actual - wide).max(initial=0) / np.abs(wide).max(initial=1e-6)
    return float(np.nan_to_num(error, nan=np.inf))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--engine", default="compiled", choices=["compiled", "reference"])
    parser.add_argument("--tolerance", type=float, default=1e-3)
    args = parser.parse_args()
    models = [m for p in args.paths for m in (sorted(p.glob("*.onnx")) if p.is_dir() else [p])]
    passed = 0
    for path in models:
        inputs = dict(np.load(path.with_suffix(".npz")))
        try:
            actual = af.compile(path, engine=args.engine)(**inputs)
        except af.Error as refusal:
            print(f"{path.stem:32} REFUSED {refusal}", flush=True)
            continue
        pairs = zip(actual, expected_outputs(path, inputs), strict=True)
        error = max(relative_error(*pair) for pair in pairs)
        passed += (agrees := error <= args.tolerance)
        print(f"{path.stem:32} error {error:.1e}  {'agrees' if agrees else 'WRONG'}", flush=True)
    print(f"{passed} of {len(models)} models agree with ONNX Runtime on the {args.engine} engine")
    return int(not models or passed < len(models))


if __name__ == "__main__":
    sys.exit(main())
