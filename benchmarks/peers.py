"""Time models beside ONNX Runtime and OpenVINO in one run, and print a Markdown table.

python benchmarks/peers.py resnet18 resnet50 --chart speed.svg
"""

from __future__ import annotations

from html import escape
from pathlib import Path

import measuring

ENGINES = (measuring.time_onnxruntime, measuring.time_openvino, measuring.time_anchorfuse)
COLOURS = ("#8fb8de", "#1f5f9e")


def chart(ratios: dict[str, list[float]], threads: list[int]) -> str:
    left, row, bar = 140, 14 * len(threads) + 10, 13
    scale, bottom = 440 / max(map(max, ratios.values())), 40 + row * len(ratios)
    counts = ", ".join(
        f"{shade}: {n}" for shade, n in zip(("light", "dark"), threads, strict=False)
    )
    parts = [
        f'<rect width="640" height="{bottom + 10}" fill="white"/>',
        f'<text x="{left}" y="20">The faster peer\'s time over ours (threads, {counts})</text>',
    ]
    for i, (name, values) in enumerate(ratios.items()):
        top = 36 + i * row
        parts.append(f'<text x="{left - 8}" y="{top + 17}" text-anchor="end">{escape(name)}</text>')
        for j, ratio in enumerate(values):
            y, width = top + j * 14, round(ratio * scale)
            size = f'width="{width}" height="{bar}" fill="{COLOURS[j % 2]}"'
            parts.append(f'<rect x="{left}" y="{y}" {size}/>')
            parts.append(f'<text x="{left + width + 4}" y="{y + 11}">{ratio:.2f}</text>')
    parts.append(f'<path d="M{left + scale:.0f} 30V{bottom}" stroke="#333" stroke-dasharray="3"/>')
    head = f'viewBox="0 0 640 {bottom + 10}" width="640" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *parts, "</svg>\n"])


def main() -> None:
    parser = measuring.parser_with_workloads(__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--chart", type=Path, help="where to write an SVG of the ratios")
    args = parser.parse_args()
    print("| Model | Threads | ONNX Runtime, ms | OpenVINO, ms | Anchorfuse, ms | Ratio | Error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {}
    for name, path, inputs in measuring.workloads(args):
        for threads in args.threads:
            rounds = [
                [measuring.apart(engine, path, inputs, threads) for engine in ENGINES]
                for _ in range(args.rounds)
            ]
            best = [min(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True)]
            error = measuring.relative_error(rounds[0][-1][1], rounds[0][0][1])
            ratios.setdefault(name, []).append(min(best[:-1]) / best[-1])
            times = " | ".join(f"{1e3 * seconds:.2f}" for seconds in best)
            print(
                f"| {name} | {threads} | {times} | {ratios[name][-1]:.2f} | {error:.0e} |",
                flush=True,
            )
    if args.chart:
        args.chart.write_text(chart(ratios, args.threads))


if __name__ == "__main__":
    main()
