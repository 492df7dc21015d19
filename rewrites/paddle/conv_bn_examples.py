"""Random programs on which the rule checker tries the rules of `fuse-conv-bn`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects.shapes import Spec, type_of


def example(
    conv: str, norm: str, bias: str | None = None, squeezed: bool = False
) -> Callable[[Any], str]:
    """`bias` is "vector", which is then reshaped as Paddle's layers do it, "shaped", or None.

    `squeezed` drops the first spatial axis before the norm, as a 1-D convolution does.
    """

    def draw_program(draw: Any) -> str:
        def tensor(*shape: int) -> str:
            return str(type_of(Spec(shape, np.dtype(draw.floats))))

        def image(batch: int, channels: int, side: int) -> tuple[int, ...]:
            space = [1 if squeezed else side, *[side] * (rank - 1)]
            return (batch, *space, channels) if last else (batch, channels, *space)

        choose, rank, transposed = draw.random.choice, 2 + ("3d" in conv), "transpose" in conv
        groups, inputs, outputs = (choose([1, 2, 3]) for _ in range(3))
        last, channels = choose([False, True]), groups * outputs
        x, y = (
            tensor(*image(2, groups * inputs, 3)),
            tensor(*image(2, channels, 2 + 2 * transposed)),
        )
        window = [1 if squeezed else 2, *[2] * (rank - 1)]
        w = tensor(*([groups * inputs, outputs] if transposed else [channels, inputs]), *window)
        vector, shaped = tensor(channels), tensor(*image(1, channels, 1))
        sizes, layout = f"tensor<{rank + 2}xi64>", "NHWC" if last else "NCHW"
        size = (", %empty", ", tensor<0xi64>") if transposed and rank == 2 else ("", "")
        affine = [choose([(f"%{name}", vector), ("%none", "none")]) for name in ("scale", "shift")]
        fed, normed, squeeze = "%z" if bias else "%y", y, ""
        if squeezed:
            normed = tensor(2, 2, channels) if last else tensor(2, channels, 2)
            squeeze = f"""
              %axes = pd_op.full_int_array {{value = [{-3 if last else 2}]}} : tensor<1xi64>
              %line = pd_op.squeeze {fed}, %axes : {y}, tensor<1xi64> -> {normed}"""
            fed = "%line"
        results = ", ".join([normed, *[vector] * 5])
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
              %root: {vector}, %scale: {vector}, %shift: {vector}) -> {normed} {{
            %none = pd_op.absent : none
            %empty = pd_op.full_int_array {{value = []}} : tensor<0xi64>
            %variance = pd_op.square %root : {vector} -> {vector}
            %y = pd_op.{conv} %x, %w{size[0]} {{groups = {groups}, data_format = "{layout}"}}
              : {x}, {w}{size[1]} -> {y}
            {added[bias]}{squeeze}
            %n:6 = pd_op.{norm} {fed}, %mean, %variance, {affine[0][0]},
              {affine[1][0]} {{is_test = true, epsilon = {choose([0.25, 2.0])},
              data_format = "{layout}"}}
              : {normed}, {vector}, {vector}, {affine[0][1]}, {affine[1][1]} -> {results}
            func.return %n#0 : {normed}
          }}"""

    return draw_program
