"""Made block.json and block.pdiparams: a convolution, batch norm and relu, with an open batch."""

from pathlib import Path

import paddle
from paddle import nn

paddle.seed(0)
block = nn.Sequential(nn.Conv2D(3, 8, 3, padding=1), nn.BatchNorm2D(8), nn.ReLU())
for tensor in block.state_dict().values():
    tensor.set_value(paddle.uniform(tensor.shape, min=0.1, max=1.0))
block.eval()
image = paddle.static.InputSpec([None, 3, 16, 16], "float32", "image")
paddle.jit.save(block, str(Path(__file__).with_name("block")), input_spec=[image])
