"""What a table is, and the layout of those in which engines race."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import page
from measuring import OURS, Result

Race = dict[str, Result]
"""By engine."""
Races = dict[str, list[Race]]
"""By row, a race for each number of threads."""


@dataclass(frozen=True)
class Options:
    threads: Sequence[int]
    rounds: int
    llama_bench: str | None
    other_python: str | None


@dataclass(frozen=True)
class Table:
    name: str
    rows: Sequence[str]
    measure: Callable[[str, Options], Any]
    """A row's figures, as JSON."""
    render: Callable[[dict[str, Any], Options], str]
    peers: Sequence[str] = ()
    """The packages that it needs, whose versions the page gives."""
    chart: tuple[str, Callable[[dict[str, Any], Options], str]] | None = None
    """A file beside the page, and what draws it."""


def for_each_threads(race: Callable[[str, int, Options], Race]) -> Callable[..., list[Race]]:
    return lambda row, options: [race(row, threads, options) for threads in options.threads]


def ratio(race: Race, key: str = "best") -> float | None:
    """The fastest peer's time over ours."""
    times = {engine: result[key] for engine, result in race.items() if key in result}
    ours = times.pop(OURS, None)
    return min(times.values()) / ours if ours and times else None


def cell(values: Iterable[float | None], digits: int = 2, scale: float = 1) -> str:
    texts = ["fails" if each is None else f"{each * scale:.{digits}f}" for each in values]
    return "fails" if set(texts) == {"fails"} else " / ".join(texts)


def mean_cell(rows: Iterable[list[Race]], key: str = "best") -> str:
    """The geometric mean of the rows' ratios, in bold."""
    columns = zip(*([ratio(race, key) for race in races] for races in rows))
    return f"**{cell(statistics.geometric_mean(c) if all(c) else None for c in columns)}**"


def figures(races: list[Race], engine: str, key: str) -> list[float | None]:
    return [race[engine].get(key) for race in races]


def engines_in(rows: Races) -> list[str]:
    return list(dict.fromkeys(engine for races in rows.values() for engine in races[0]))


def thread_counts(options: Options) -> list[str]:
    return [f"{n} thread{'s' * (n > 1)}" for n in options.threads]


def with_notes(table: str, rows: Races, options: Options) -> str:
    """Adds the meaning of a cell, our largest error, and each failure's cause."""
    results = [(row, *each) for row, races in rows.items() for r in races for each in r.items()]
    errors = [(r["error"], row) for row, engine, r in results if engine == OURS and "error" in r]
    legend = f"Cells are for {' / '.join(thread_counts(options))}."
    legend += " Anchorfuse's largest error is {:.0e}, on {}.".format(*max(errors)) if errors else ""
    causes = {(row, engine): r["failure"] for row, engine, r in results if "failure" in r}
    failures = [
        f"- {engine} fails on {row}: `{cause.replace('`', chr(39))}`"
        for (row, engine), cause in causes.items()
    ]
    return "\n\n".join(filter(None, [table, legend, "\n".join(failures)]))


def latencies(
    rows: Races, options: Options, groups: Mapping[str, Iterable[str]] = {}, first: bool = False
) -> str:
    """Each engine's milliseconds and the ratio, with a mean below each whole group of rows."""
    engines, lines = engines_in(rows), []
    heads = ["Model", *(f"{engine}, ms" for engine in engines), "Ratio"]
    heads += [f"First call, s: {', '.join(engines)}"] * first
    for row, races in rows.items():
        times = [cell(figures(races, engine, "best"), 2, 1e3) for engine in engines]
        starts = (cell([races[-1][engine].get("first")], 1) for engine in engines)
        lines.append([row, *times, cell(map(ratio, races)), *[", ".join(starts)] * first])
        for group, (*others, last) in groups.items():
            if row == last and set(others) <= rows.keys():
                title, gap = f"**{group}, geometric mean**", [""] * len(engines)
                means = mean_cell(rows[name] for name in (*others, last))
                lines.append([title, *gap, means, *[""] * first])
    return with_notes(page.table(heads, lines), rows, options)
