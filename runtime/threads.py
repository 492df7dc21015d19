"""How many threads this process can keep busy."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

from .native.abi import MOST_THREADS


def default_threads() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MOST_THREADS, *cpu_quotas(Path("/")))


def cpu_quotas(root: Path) -> Iterator[int]:
    """The limits, in whole CPUs, of this process's control groups and of those around them."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        inner = Path(group.lstrip("/"))
        for folder in (inner, *inner.parents):
            place = root / "sys/fs/cgroup" / controllers / folder
            match " ".join(_read(place / file) for file in files).split():
                case [quota, period] if quota.isdigit() and period.isdigit() and int(period):
                    yield max(1, math.ceil(int(quota) / int(period)))
                case _:
                    pass


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
