"""What each mechanism is worth: a model's time with it switched off, over its time with it on.

python benchmarks/mechanisms.py resnet18 mobilenet-v2 --off winograd prefetch
"""

from __future__ import annotations

import measuring

import anchorfuse as af


def main() -> None:
    parser = measuring.parser_with_workloads(__doc__)
    parser.add_argument("--off", nargs="+", required=True, help="names that --disable takes")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print("| Model | Switched off | Time, as a multiple |\n|---|---|--:|")
    for name, path, inputs in measuring.workloads(args):
        whole = af.compile(path, threads=args.threads)
        for mechanism in args.off:
            without = af.compile(path, threads=args.threads, disable=[mechanism])
            turns = [whole, without] * args.rounds
            times = [measuring.median_seconds(lambda m=m, x=inputs: m(**x), 0.3) for m in turns]
            print(
                f"| {name} | `{mechanism}` | {min(times[1::2]) / min(times[::2]):.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
