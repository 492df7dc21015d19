"""Random programs on which the rule checker tries the rules of `fuse-conv-bn`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects.shapes import Spec, type_of


def example(conv: str, norm: str, bias: str | None = None) -> Callable[[Any], str]:
    """`bias` is "vector", which is then reshaped as Paddle's layers do it, "shaped", or None."""

    def draw_program(draw: Any) -> str:
        def tensor(*shape: int) -> str:
            return str(type_of(Spec(shape, np.dtype(draw.floats))))

        def image(batch: int, channels: int, side: int) -> tuple[int, ...]:
            return (batch, *[side] * rank, channels) if last else (batch, channels, *[side] * rank)

        choose, rank, transposed = draw.random.choice, 2 + ("3d" in conv), "transpose" in conv
        groups, inputs, outputs = (choose([1, 2, 3]) for _ in range(3))
        last, channels = choose([False, True]), groups * outputs
        x, y = (
            tensor(*image(2, groups * inputs, 3)),
            tensor(*image(2, channels, 2 + 2 * transposed)),
        )
        w = tensor(*([groups * inputs, outputs] if transposed else [channels, inputs]), *[2] * rank)
        vector, shaped = tensor(channels), tensor(*image(1, channels, 1))
        sizes, layout = f"tensor<{rank + 2}xi64>", "NHWC" if last else "NCHW"
        size = (", %empty", ", tensor<0xi64>") if transposed and rank == 2 else ("", "")
        affine = [choose([(f"%{name}", vector), ("%none", "none")]) for name in ("scale", "shift")]
        results = ", ".join([y, *[vector] * 5])
        added = {
            None: "",
            "shaped": f"%z = pd_op.add %y, %c : {y}, {shaped} -> {y}",
            "vector": f"""
              %sizes = pd_op.full_int_array {{value = {list(image(1, -1, 1))}}} : {sizes}
              %r = pd_op.reshape %b, %sizes : {vector}, {sizes} -> {shaped}
              %z = pd_op.add %y, %r : {y}, {shaped} -> {y}""",
        }
        return f"""
          func.func @main(%x: {x}, %w: {w}, %b: {vector}, %c: {shaped}, %mean: {vector},
              %root: {vector}, %scale: {vector}, %shift: {vector}) -> {y} {{
            %none = pd_op.absent : none
            %empty = pd_op.full_int_array {{value = []}} : tensor<0xi64>
            %variance = pd_op.square %root : {vector} -> {vector}
            %y = pd_op.{conv} %x, %w{size[0]} {{groups = {groups}, data_format = "{layout}"}}
              : {x}, {w}{size[1]} -> {y}
            {added[bias]}
            %n:6 = pd_op.{norm} {"%z" if bias else "%y"}, %mean, %variance, {affine[0][0]},
              {affine[1][0]} {{is_test = true, epsilon = {choose([0.25, 2.0])},
              data_format = "{layout}"}}
              : {y}, {vector}, {vector}, {affine[0][1]}, {affine[1][1]} -> {results}
            func.return %n#0 : {y}
          }}"""

    return draw_program
