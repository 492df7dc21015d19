"""Templates for convolutions, matrix products and windows.

One register-tiled multiply-accumulate (`tiles`) sits inside different loops: `blocked` for matrix
products and direct convolutions, `winograd` for 3x3 ones. `windows` vectorises across channels.
"""

from __future__ import annotations

from ...dialects.core import ops
from ...dialects.locations import error_at
from ..plan import Plan, Site
from . import direct, windows, winograd


def lower(plan: Plan, site: Site) -> None:
    anchor = site.anchor
    if anchor.spec.size == 0:
        return
    match anchor:
        case ops.MatmulOp():
            direct.lower_matmul(plan, site)
        case ops.PoolOp():
            windows.windows_of(plan, site).lower()
        case ops.ConvOp() if windows.is_depthwise(anchor, plan.target) and plan.uses("depthwise"):
            windows.windows_of(plan, site).lower()
        case ops.ConvOp():
            if (transform := winograd.best_transform(plan, site)) is not None:
                winograd.lower(plan, site, transform)
            else:
                direct.lower_conv(plan, site)
        case _:
            raise error_at(anchor, f"{anchor.name} has no template", help="run shape-contractions")
