"""A module in the `llvm` dialect, as LLVM's text, as assembly, or as an image that can run."""

from __future__ import annotations

from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.declared import decode
from ..errors import Error
from ..lowering.target import Target, target_for
from ..lowering.to_llvm.export import export
from ..rewrites.context import Options
from . import machine
from .image import ENTRY, Description, Image, Kernel, Tensor
from .native.halves import HALVES


def model_text(module: ModuleOp, target: Target, linkage: str = "") -> str:
    text = export(module, target, ENTRY, linkage)
    return text + HALVES if target.architecture == "x86_64" and " half" in text else text


def llvm_text(module: ModuleOp, options: Options) -> str:
    target = target_for(options)
    return machine.with_header(model_text(module, target), target.triple)


def assembly(module: ModuleOp, options: Options) -> str:
    target = target_for(options)
    return machine.emit(model_text(module, target), target.triple, assembly=True).decode()


def make_image(module: ModuleOp, options: Options) -> Image:
    target = target_for(options)
    code = machine.emit(model_text(module, target), target.triple)
    return Image(describe(module, target), code, fact(module, "weights"))


def fact(module: ModuleOp, name: str) -> Any:
    if f"af.{name}" not in module.attributes:
        raise Error(f"the module has no af.{name}", help="run tile and convert-to-llvm first")
    return decode(module.attributes[f"af.{name}"])


def describe(module: ModuleOp, target: Target) -> Description:
    inputs, outputs = (
        tuple(Tensor(name, shape, np.dtype(dtype)) for name, shape, dtype in fact(module, side))
        for side in ("inputs", "outputs")
    )
    return Description(
        inputs,
        outputs,
        tuple(Kernel(*kernel) for kernel in fact(module, "kernels")),
        fact(module, "arena_bytes"),
        fact(module, "scratch_bytes"),
        fact(module, "failures"),
        target.triple,
        target.cpu,
        tuple(sorted(target.features)),
    )
