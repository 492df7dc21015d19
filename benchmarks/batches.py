"""The time for each image of a batch, over the time for one image alone.

python benchmarks/batches.py resnet18 resnet18-batch8
"""

from __future__ import annotations

import measuring

import anchorfuse as af


def main() -> None:
    parser = measuring.parser_with_workloads(__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    single, batched = measuring.workloads(args)
    images = len(next(iter(batched[2].values())))
    for threads in args.threads:
        models = [(af.compile(path, threads=threads), x) for _, path, x in (single, batched)]
        turns = models * args.rounds
        times = [measuring.median_seconds(lambda m=m, x=x: m(**x)) for m, x in turns]
        ratio = min(times[1::2]) / images / min(times[::2])
        print(f"{batched[0]}, {threads} thread(s): {ratio:.2f} of the time for each image")


if __name__ == "__main__":
    main()
