"""Write a residual network as Relay text, with its parameters named as timm names them.

Run as a script, it makes `resnet8.relay` and `resnet8.npz` again. Those weights are seeded random
numbers: that network shows the compiler at work, and recognises nothing.
"""

from pathlib import Path

import numpy as np


class ResNet:
    def __init__(self, size, widths, blocks, classes):
        self.parameters, self.lines = {}, []
        if size > 64:
            x = self.relu(self.conv_norm("%image", "conv1", "bn1", 3, widths[0], 7, 2))
            x = self.op(f"nn.max_pool2d({x}, pool_size=[3, 3], strides=[2, 2], padding=[1, 1])")
        else:
            x = self.relu(self.conv_norm("%image", "conv1", "bn1", 3, widths[0], 3, 1))
        channels = widths[0]
        for layer, width in enumerate(widths, start=1):
            for block in range(blocks):
                x = self.block(x, f"layer{layer}.{block}", channels, width)
                channels = width
        x = self.op(f"nn.batch_flatten({self.op(f'nn.global_avg_pool2d({x})')})")
        x = self.op(f"nn.dense({x}, {self.parameter('fc.weight', classes, channels)})")
        result = f"nn.bias_add({x}, {self.parameter('fc.bias', classes)})"
        shapes = {"image": (1, 3, size, size), **self.parameters}
        arguments = [f"  %{name}: Tensor[{shape}, float32]" for name, shape in shapes.items()]
        head = ['#[version = "0.0.5"]', "def @main(", ",\n".join(arguments), ") {"]
        self.text = "\n".join([*head, *self.lines, f"  {result}", "}\n"]).replace(",)", ")")

    def parameter(self, name, *shape):
        self.parameters[name] = shape
        return f"%{name}"

    def op(self, call):
        self.lines.append(f"  %{len(self.lines)} = {call};")
        return f"%{len(self.lines) - 1}"

    def relu(self, x):
        return self.op(f"nn.relu({x})")

    def conv_norm(self, x, conv, norm, channels, width, kernel, stride):
        weight = self.parameter(f"{conv}.weight", width, channels, kernel, kernel)
        x = self.op(
            f"nn.conv2d({x}, {weight}, strides={[stride] * 2}, padding={[kernel // 2] * 2})"
        )
        parts = ("weight", "bias", "running_mean", "running_var")
        vectors = ", ".join(self.parameter(f"{norm}.{part}", width) for part in parts)
        return self.op(f"{self.op(f'nn.batch_norm({x}, {vectors})')}.0")

    def block(self, x, name, channels, width):
        stride = 1 if channels == width else 2
        y = self.relu(self.conv_norm(x, f"{name}.conv1", f"{name}.bn1", channels, width, 3, stride))
        y = self.conv_norm(y, f"{name}.conv2", f"{name}.bn2", width, width, 3, 1)
        if stride > 1:
            shortcut = f"{name}.downsample"
            x = self.conv_norm(x, f"{shortcut}.0", f"{shortcut}.1", channels, width, 1, stride)
        return self.relu(self.op(f"add({y}, {x})"))


def random_weights(parameters):
    random = np.random.default_rng(0)

    def draw(name, shape):
        if len(shape) > 1:
            return random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        is_scale = name.endswith(("weight", "running_var"))
        return random.uniform(0.5, 1.5, shape) if is_scale else random.normal(0, 0.1, shape)

    return {name: draw(name, shape).astype(np.float32) for name, shape in parameters.items()}


if __name__ == "__main__":
    network = ResNet(size=32, widths=(16, 32, 64), blocks=1, classes=10)
    Path(__file__).with_name("resnet8.relay").write_text(network.text)
    np.savez(Path(__file__).with_name("resnet8.npz"), **random_weights(network.parameters))
