"""Fusing ten times as many ops should take about ten times as long.

python benchmarks/fusion_scaling.py [OPS]
"""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable

import numpy as np

from anchorfuse.driver.collector import collector_paused
from anchorfuse.extend import CompileContext, Spec, Value, build_program, core
from anchorfuse.rewrites.fusion import FusePass

SQUARE = Spec((32, 32), np.dtype(np.float32))


def chain(x: Value, ops: int) -> list[Value]:
    for _ in range(ops):
        x = core.tanh(x)
    return [x]


def layers(x: Value, ops: int) -> list[Value]:
    """Products, softmaxes and residuals, with one mask that every layer reads."""
    mask = core.exp(x)
    for _ in range(ops // 8):
        e = core.exp(core.matmul(x, core.transpose(x, perm=(1, 0))) + mask)
        sums = core.reduce(e, kind="add", axes=(1,))
        x = e / core.broadcast(sums, shape=e.shape, axes=(0,)) + x
    return [x]


def fan(x: Value, ops: int) -> list[Value]:
    t = core.exp(x)
    return [core.tanh(t) for _ in range(ops)]


def tangle(x: Value, ops: int) -> list[Value]:
    """Each op reads a recent value and one from anywhere before."""
    draw, values = random.Random(0), [x]
    for _ in range(ops):
        combine = draw.choice((core.add, core.mul, core.max, core.matmul))
        values.append(combine(draw.choice(values[-4:]), draw.choice(values)))
    return [value for value in values if value.ssa.first_use is None]


def seconds(graph: Callable[[Value, int], list[Value]], ops: int) -> float:
    with collector_paused():
        module = build_program({"x": SQUARE}, lambda x: graph(x, ops))
        start = time.process_time()
        FusePass().apply(CompileContext(), module)
        return time.process_time() - start


def main() -> None:
    ops = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"{'graph':8}{ops:>8} ops{10 * ops:>8} ops   ratio")
    for graph in (chain, layers, fan, tangle):
        small, large = seconds(graph, ops), seconds(graph, 10 * ops)
        print(f"{graph.__name__:8}{small:10.2f} s{large:10.2f} s{large / small:8.1f}", flush=True)


if __name__ == "__main__":
    main()
