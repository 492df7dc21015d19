"""`anchorfuse explain`."""

from __future__ import annotations

import argparse

from ..driver.pipeline import LADDER, collector_paused, remaining_ladder
from ..errors import Error
from ..rewrites.fusion import explain_fusion
from .opening import open_compiler, shapes_for
from .terminal import show


def main(args: argparse.Namespace) -> None:
    compiler = open_compiler(args, cache=False)
    ctx = compiler.settings.context(shapes_for(args, compiler))
    with collector_paused():
        module = compiler.lower(ctx, LADDER[: LADDER.index("fuse")])
        if "fuse" not in remaining_ladder(module):
            raise Error("this dump is fused already", help="give the model")
        reports = explain_fusion(module, ctx)
    for report in reports:
        show(f"{report}\n")
    show(f"{len(reports)} kernel{'s' * (len(reports) != 1)}")
