"""`tvm.relay.testing`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....dialects.relay.expressions import Expr, Function
from ....dialects.relay.module import IRModule
from ....dialects.relay.objects import NDArray
from ....dialects.shapes import Array
from .._tree import mirror
from ..testing import enabled_targets
from ..transform import Pass
from .transform import InferType

__all__ = ["create_workload", "enabled_targets", "run_infer_type", "run_opt_pass"]


def run_opt_pass(expr: Expr, opt_pass: Pass) -> Any:
    main = opt_pass(InferType()(IRModule.from_expr(expr)))["main"]
    return main if isinstance(expr, Function) else main.body


def run_infer_type(expr: Expr) -> Any:
    main = InferType()(IRModule.from_expr(expr))["main"]
    return main if isinstance(expr, Function) else main.body


def _initialise(name: str, array: Array, random: np.random.Generator) -> None:
    if name.endswith(("gamma", "var")):
        array[...] = 1
    elif not name.endswith(("bias", "beta", "mean")):
        fans = sum(array.shape[:2]) * math.prod(array.shape[2:])
        bound = math.sqrt(6 / max(fans, 1))
        array[...] = random.uniform(-bound, bound, array.shape)


def create_workload(
    net: Expr, initializer: Callable[[str, Array], object] | None = None, seed: int = 0
) -> tuple[IRModule, dict[str, NDArray]]:
    """The typed module, and values for all its parameters but `data`.

    By the end of its name, a parameter is ones (gamma, var), zeros (bias, beta, mean) or uniform
    after Glorot.
    """
    mod, random = InferType()(IRModule.from_expr(net)), np.random.default_rng(seed)
    fill = initializer or (lambda name, array: _initialise(name, array, random))
    params: dict[str, NDArray] = {}
    for param in mod["main"].params:
        if param.name_hint != "data":
            array = np.zeros(param.checked_type.concrete_shape, param.checked_type.dtype)
            fill(param.name_hint, array)
            params[param.name_hint] = NDArray(array)
    return mod, params


mirror(__name__, "init")
