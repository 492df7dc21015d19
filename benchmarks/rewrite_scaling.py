"""Rewriting time on chains of 2,000 and 20,000 ops, as the ratio of their times for each op.

    python benchmarks/rewrite_scaling.py [--ops 2000]

A ratio near 1 means linear time. The recursion limit is lowered to show that no walk recurses.
"""

import argparse
import gc
import sys
import time

import numpy as np

from anchorfuse.extend import CompileContext, Spec, build_program, core
from anchorfuse.rewrites.library import SimplifyPass

WEIGHT = np.eye(4, dtype=np.float32) / 2

STEPS = {
    "nothing matches": lambda x: core.tanh(x) * x,
    "transposes cancel": lambda x: core.transpose(x, perm=(1, 0)),
    "transposes sink, shifts merge": lambda x: core.transpose(x, perm=(1, 0)) + 1,
    "scales fold into weights": lambda x: core.tanh(core.matmul(x, WEIGHT) * 3 + 1),
    "parallel matmuls merge": lambda x: core.matmul(x, WEIGHT) * core.matmul(x, WEIGHT + 1),
}


def chain(step, ops):
    def body(x):
        block = step(x).builder.block
        for _ in range(ops // len(block.ops) - 1):
            x = step(x)
        return x

    return build_program({"x": Spec((4, 4), np.dtype("float32"))}, body)


def microseconds_an_op(step, ops):
    module, ctx = chain(step, ops), CompileContext()
    gc.collect()
    started = time.process_time()
    SimplifyPass().apply(ctx, module)
    return (time.process_time() - started) / ops * 1e6, sum(ctx.hits.values())


def main():
    parser = argparse.ArgumentParser(description="Show that rewriting takes linear time.")
    parser.add_argument("--ops", type=int, default=2000, help="the shorter chain's length")
    ops = parser.parse_args().ops
    sys.setrecursionlimit(200)
    gc.disable()
    print(f"{'chain':32}{f'us/op at {ops}':>16}{f'at {10 * ops}':>12}{'ratio':>8}{'rewrites':>10}")
    for name, step in STEPS.items():
        (short, _), (long, hits) = (microseconds_an_op(step, n) for n in (ops, 10 * ops))
        print(f"{name:32}{short:16.1f}{long:12.1f}{long / short:8.2f}{hits:10}")


if __name__ == "__main__":
    main()
