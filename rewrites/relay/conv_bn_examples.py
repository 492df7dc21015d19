"""Random convolutions with a batch_norm after them, on which `--check-rules` tests the folding."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from ...dialects.relay.expressions import Call, Constant, Expr, Op, TupleGetItem, Var
from ...dialects.relay.module import IRModule
from ...dialects.relay.to_ir import to_ir
from ...dialects.relay.types import TensorType
from ...dialects.shapes import Shape
from .infer_types import infer_types


def _laid_out(random: Random, sizes: dict[str, int]) -> tuple[str, Shape]:
    layout = "".join(random.sample(list(sizes), len(sizes)))
    return layout, tuple(sizes[axis] for axis in layout)


def examples(
    kind: str,
    *,
    constant: bool = False,
    bias: bool = False,
    one_axis: bool | None = None,
    off: str = "",
) -> Callable[[Any], str]:
    """`one_axis` is whether the weight has one axis for all the channels; `off` is a flag unset."""

    def example(draw: Any) -> str:
        random: Random = draw.random
        values, space = np.random.default_rng(random.getrandbits(32)), "DHW"[-int(kind[4]) :]
        spread = random.random() < 0.3 if one_axis is None else not one_axis
        groups, inner, each = (
            random.randint(1 + spread, 3),
            random.randint(1, 2),
            random.randint(2, 3),
        )
        if kind.endswith("transpose"):
            groups = groups if spread else 1
            weight = {"I": groups * inner, "O": each}
        else:
            inner = 1 if spread else inner
            weight = {"O": groups, "I": each} if spread else {"O": groups * each, "I": inner}
        data_layout, data = _laid_out(
            random, {"N": 2, "C": groups * inner, **dict.fromkeys(space, 3)}
        )
        kernel_layout, kernel = _laid_out(random, weight | {s: random.randint(1, 2) for s in space})

        def operand(shape: Shape, *, fixed: bool = constant, least: float = -2) -> Expr:
            if fixed:
                return Constant(values.uniform(least, 2, shape).astype(draw.floats))
            return Var("input", TensorType(shape, draw.floats))

        attrs = {"groups": groups, "data_layout": data_layout, "kernel_layout": kernel_layout}
        attrs |= {"padding": random.randint(0, 1), "strides": random.randint(1, 2)}
        y = Call(Op.get(f"nn.{kind}"), [operand(data, fixed=False), operand(kernel)], attrs)
        axis, vector = data_layout.index("C") - random.choice([0, len(data)]), (groups * each,)
        if bias:
            y = Call(Op.get("nn.bias_add"), [y, operand(vector)], {"axis": axis})
        flags = {
            flag: flag != off and (not constant or random.random() < 0.7)
            for flag in ("center", "scale")
        }
        statistics = [*(operand(vector) for _ in range(3)), operand(vector, fixed=True, least=0.1)]
        settings = {"axis": axis, "epsilon": random.choice([1e-5, 0.25]), **flags}
        norm = Call(Op.get("nn.batch_norm"), [y, *statistics], settings)
        module = to_ir(IRModule.from_expr(TupleGetItem(norm, 0)))
        infer_types(module)
        return str(module)

    return example
