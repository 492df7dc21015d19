"""`tvm.relay.transform`, with each pass at the level that it has in TVM."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....dialects.relay.expressions import Function
from ....dialects.relay.from_ir import from_ir
from ....dialects.relay.module import IRModule
from ....dialects.relay.to_ir import to_ir
from ....formats.relay.parser import parse_module
from ....formats.relay.printer import print_text
from ....rewrites.relay.fold_constant import fold_constant
from ....rewrites.relay.fold_scale_axis import fold_backward, fold_forward
from ....rewrites.relay.fuse_ops import defuse_ops, fuse_ops
from ....rewrites.relay.infer_types import infer_types
from ....rewrites.relay.simplify_inference import simplify_inference
from .._tree import mirror
from ..transform import Pass, PassContext, PassInfo, Sequential, module_pass, pass_decorator

__all__ = [
    "AnnotateSpans",
    "BackwardFoldScaleAxis",
    "DefuseOps",
    "FoldConstant",
    "FoldScaleAxis",
    "ForwardFoldScaleAxis",
    "FuseOps",
    "InferType",
    "PassContext",
    "Sequential",
    "SimplifyInference",
    "build_config",
    "function_pass",
    "module_pass",
]

build_config = PassContext


def _typed(mod: IRModule) -> IRModule:
    module = to_ir(mod)
    infer_types(module)
    typed = from_ir(module)
    for name, function in typed.by_name.items():
        for param in function.params:
            if param.type_annotation is None:
                message = f"nothing tells the type of %{param.name_hint} in @{name}"
                raise param.error(message, help="give it a shape, or give its user `channels`")
    return IRModule({var: typed[var] for var in mod.get_global_vars()})


def _on_functions(info: PassInfo, change: Callable[..., Function]) -> Pass:
    """Types are inferred before, as the passes need them, and after, as TVM does."""

    def run(mod: IRModule, context: PassContext) -> IRModule:
        mod = _typed(mod)
        return _typed(IRModule({k: change(f, mod, context) for k, f in mod.functions.items()}))

    return Pass(info, run)


def _pass(name: str, level: int, change: Callable[..., Function], **options: Any) -> Pass:
    return _on_functions(PassInfo(level, name), lambda function, *_: change(function, **options))


function_pass = pass_decorator("transform_function", _on_functions)


def InferType() -> Pass:
    return Pass(PassInfo(0, "InferType"), lambda mod, _: _typed(mod))


def SimplifyInference() -> Pass:
    return _pass("SimplifyInference", 0, simplify_inference)


def FoldConstant(fold_qnn: bool = False) -> Pass:
    return _pass("FoldConstant", 2, fold_constant, fold_qnn=fold_qnn)


def BackwardFoldScaleAxis() -> Pass:
    return _pass("BackwardFoldScaleAxis", 3, fold_backward)


def ForwardFoldScaleAxis() -> Pass:
    return _pass("ForwardFoldScaleAxis", 3, fold_forward)


def FoldScaleAxis() -> Pass:
    """The folding itself needs a `PassContext` of level 3."""
    passes = [BackwardFoldScaleAxis(), ForwardFoldScaleAxis(), FoldConstant()]
    return Sequential(passes, name="FoldScaleAxis")


def FuseOps(fuse_opt_level: int = -1) -> Pass:
    def fuse(function: Function, _: IRModule, context: PassContext) -> Function:
        level = context.opt_level if fuse_opt_level < 0 else fuse_opt_level
        return fuse_ops(function, merges=level > 0)

    return _on_functions(PassInfo(0, "FuseOps"), fuse)


def DefuseOps() -> Pass:
    return _pass("DefuseOps", 3, defuse_ops)


def AnnotateSpans() -> Pass:
    """Each expression's span becomes its place in the module's `astext()`."""

    def annotate(mod: IRModule, _: PassContext) -> IRModule:
        return _typed(parse_module(print_text(mod), "GeneratedSource", keep_old_spans=False))

    return Pass(PassInfo(0, "AnnotateSpans"), annotate)


mirror(__name__, "transform")
