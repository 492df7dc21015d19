"""Show that reading Relay text takes linear time: the cost of a line at 5,000 and 50,000 lines."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import anchorfuse as af

SHAPES: dict[str, Callable[[int], str]] = {
    "graph": lambda n: (
        "%0 = exp(%x);\n"
        + "".join(f"%{i + 1} = add(%{i}, %x) /* span=Add{i}:0:0 */;\n" for i in range(n))
        + f"%{n}"
    ),
    "lets": lambda n: "let %x = nn.relu(%x);\n" * n + "%x",
}


def seconds_a_line(body: str, folder: Path) -> float:
    path = folder / "chain.relay"
    path.write_text(f"def @main(%x: Tensor[(4), float32]) {{\n{body}\n}}\n")
    start = time.process_time()
    af.read(path)
    return (time.process_time() - start) / body.count("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=50_000)
    lines = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as folder:
        for name, make in SHAPES.items():
            _, short, long = (
                seconds_a_line(make(n), Path(folder)) for n in (9, lines // 10, lines)
            )
            print(f"{name}: {short * 1e6:.0f} and {long * 1e6:.0f} us a line, {long / short:.2f} x")


if __name__ == "__main__":
    main()
