"""Hand each kernel to the template for its anchor. No fusion is decided here."""

from __future__ import annotations

from xdsl.ir import Operation

from ...dialects.declared import attrs_of
from ...dialects.kernel.body import Kind
from .. import contract
from ..plan import Plan
from . import maps, rows, serial
from .kernel import Kernel
from .site import KernelSite


def lower_kernel(op: Operation, plan: Plan) -> None:
    """Fill `plan` for an op that has the region and tracker of a `kernel.fused`."""
    kernel = Kernel(op, plan)
    match kernel.layout.kind:
        case Kind.MAP:
            maps.lower(kernel)
        case Kind.REDUCTION:
            rows.lower(kernel)
        case kind:
            site = KernelSite(kernel, attrs_of(op)["constants"])
            (contract.lower if kind is Kind.CONTRACTION else serial.lower)(plan, site)
