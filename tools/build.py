"""`anchorfuse build`."""

from __future__ import annotations

import argparse

from ..driver.api import build_with
from .opening import open_compiler
from .terminal import show


def main(args: argparse.Namespace) -> None:
    build_with(open_compiler(args, cache=False), args.output, dict(args.shape))
    show(f"wrote {args.output} and {args.output.with_suffix('.h')}")
