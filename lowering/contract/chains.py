"""A window and the convolutions on either side of it, run together line by line.

The wide tensors between them are never whole: each task keeps the few lines that the window spans
in its own cache. A task computes again the lines that it shares with the one before.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...dialects.core import ops
from ...dialects.kernel.index import Expr
from ...dialects.shapes import Spec
from ..emitter import Buffer
from ..plan import Plan, Site
from . import blocked, direct, windows, winograd
from .operands import operand_spec, reads_whole
from .tiles import Split

_MOST_REPEATED = 1 / 12
"""The share of the first convolution that tasks may compute twice."""


@dataclass(frozen=True)
class Chain:
    before: Site | None
    window: Site
    after: Site | None

    @property
    def sites(self) -> list[Site]:
        return [site for site in (self.before, self.window, self.after) if site is not None]


def is_window(plan: Plan, anchor: ops.CoreOp) -> bool:
    depthwise = isinstance(anchor, ops.ConvOp) and windows.is_depthwise(anchor, plan.target)
    return (depthwise or isinstance(anchor, ops.PoolOp)) and anchor.spec.rank == 4


def _is_small_conv(plan: Plan, site: Site) -> bool:
    if not isinstance(site.anchor, ops.ConvOp) or site.anchor.attrs["groups"] > 1:
        return False
    fits = site.constant(1) is not None and operand_spec(site, 1).nbytes <= plan.target.l2_bytes / 4
    return fits and site.anchor.spec.rank == 4 and winograd.best_transform(plan, site) is None


def _outgrows_cache(plan: Plan, image: Spec) -> bool:
    """As a whole, whereas a few of its lines fit."""
    return image.nbytes > plan.target.l2_bytes >= 6 * image.nbytes // math.prod(image.shape[:2])


def _reach(window: Site) -> tuple[int, int]:
    """How many lines a window spans, and by how many it moves."""
    attrs = window.anchor.attrs
    taps = attrs["window"][0] if "window" in attrs else operand_spec(window, 1).shape[0]
    return (taps - 1) * attrs["dilations"][0] + 1, attrs["strides"][0]


def _most_tasks(window: Site) -> int:
    span, stride = _reach(window)
    lines = math.prod(operand_spec(window, 0).shape[:2])
    return int(lines * _MOST_REPEATED / max(span - stride, _MOST_REPEATED)) + 1


def links(plan: Plan, first: Site, between: Buffer, second: Site) -> bool:
    """Whether `second` should take its operand `between` line by line from `first`."""
    if first.anchor.spec.shape != operand_spec(second, 0).shape or not plan.uses("depthwise"):
        return False
    if is_window(plan, second.anchor):
        suits = _is_small_conv(plan, first) and _most_tasks(second) >= plan.options.threads
    else:
        suits = (
            is_window(plan, first.anchor) and _is_small_conv(plan, second) and _is_pointwise(second)
        )
        suits = suits and math.prod(first.anchor.spec.shape[:2]) >= 4 * plan.options.threads
    return suits and reads_whole(second, between) and _outgrows_cache(plan, first.anchor.spec)


def _is_pointwise(site: Site) -> bool:
    attrs, w = site.anchor.attrs, operand_spec(site, 1)
    one_to_one = attrs["strides"] == w.shape[:2] == (1, 1) and not any(attrs["low"] + attrs["high"])
    return one_to_one and w.dtype.kind == "f" and w.dtype.itemsize >= 4


def lower(plan: Plan, chain: Chain, between: Sequence[Buffer]) -> None:
    """`between` holds the result of each site but the last."""
    before, after = (
        direct.conv_product(plan, site, by_lines=True) if site else None
        for site in (chain.before, chain.after)
    )
    window = windows.windows_of(plan, chain.window)
    images, height = chain.window.anchor.spec.shape[:2]
    source_height, top = operand_spec(chain.window, 0).shape[1], window.axes[0].low
    (span, stride), threads = _reach(chain.window), plan.options.threads
    each = min(_most_tasks(chain.window) // threads, 8) if before else 8
    tasks = Split(images * height, min(threads * each, images * height) if threads > 1 else 1)
    plan.template = "lines: " + " > ".join(
        window.name if site is chain.window else "conv" for site in chain.sites
    )
    with plan.stage(tasks.parts) as e:
        if before:
            e.keep_last(between[0], span * between[0].size // (images * source_height))
        first, count = tasks.run(e, e.task)
        with e.loop(count) as i:
            line = e.narrowed(first + i, tasks.total)
            if before:
                image, y = line // height, line % height
                goes_on = e.both(e.inside(i, 1, tasks.total), e.inside(y, 1, height))
                held = e.choose(goes_on, max(span - stride, 0), 0)
                start = e.maximum(y * stride - top + held, 0)
                stop = e.minimum(y * stride - top + span, source_height)
                with e.loop(e.maximum(stop - start, 0)) as j:
                    source = image * source_height + e.narrowed(start + j, source_height)
                    blocked.one_line(e, before, Expr.of(source))
            if after:
                line_size = between[-1].size // tasks.total
                e.keep_part(between[-1], line * line_size, line_size)
            window.one_line(e, line, prefetches=not before)
            if after:
                blocked.one_line(e, after, line)
