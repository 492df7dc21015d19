"""`tvm.relay.qnn`, and `tvm.relay.qnn.op`."""

from .._tree import mirror
from . import _qnn_transform
from ._operator import operator, usual

_OUTPUT = "output_scale output_zero_point"
_RESCALED = f"input_scale input_zero_point {_OUTPUT}"
_UNARY = f"x scale zero_point {_OUTPUT}"
_BINARY = f"lhs rhs lhs_scale lhs_zero_point rhs_scale rhs_zero_point {_OUTPUT}"
_WEIGHTED = "input_zero_point kernel_zero_point input_scale kernel_scale"
_WINDOW = usual("strides padding dilation groups")
_LAYOUTS = usual("data_layout kernel_layout out_layout")

requantize_config = _qnn_transform.requantize_config
quantize = operator("qnn.quantize", f"data {_OUTPUT}", axis=-1, out_dtype="int8")
dequantize = operator(
    "qnn.dequantize", "data input_scale input_zero_point", axis=-1, out_dtype="float32"
)
requantize = operator(
    "qnn.requantize", f"data {_RESCALED}", **usual("axis rounding compute_dtype"), out_dtype="int8"
)
add = operator("qnn.add", _BINARY, lhs_axis=-1, rhs_axis=-1)
subtract = operator("qnn.subtract", _BINARY, lhs_axis=-1, rhs_axis=-1)
mul = operator("qnn.mul", _BINARY, lhs_axis=-1, rhs_axis=-1)
concatenate = operator("qnn.concatenate", f"data input_scales input_zero_points {_OUTPUT} axis")
conv2d = operator(
    "qnn.conv2d",
    f"data kernel {_WEIGHTED} kernel_size channels",
    **_WINDOW,
    **_LAYOUTS,
    out_dtype="int32",
)
conv2d_transpose = operator(
    "qnn.conv2d_transpose",
    f"data weight {_WEIGHTED}",
    **_WINDOW,
    **usual("channels kernel_size"),
    **_LAYOUTS,
    output_padding=(0, 0),
    out_dtype="int32",
)
dense = operator("qnn.dense", f"data weight {_WEIGHTED} units", out_dtype="int32")
avg_pool2d = operator(
    "qnn.avg_pool2d",
    f"data {_RESCALED} pool_size strides padding dilation",
    ceil_mode=False,
    count_include_pad=True,
    layout="NHWC",
    out_layout="",
)
leaky_relu = operator("qnn.leaky_relu", f"x alpha {_RESCALED}")
softmax = operator("qnn.softmax", _UNARY, axis=-1)
abs = operator("qnn.abs", _UNARY)
erf = operator("qnn.erf", _UNARY)
exp = operator("qnn.exp", _UNARY)
hardswish = operator("qnn.hardswish", _UNARY)
log = operator("qnn.log", _UNARY)
rsqrt = operator("qnn.rsqrt", _UNARY)
sigmoid = operator("qnn.sigmoid", _UNARY)
sqrt = operator("qnn.sqrt", _UNARY)
tanh = operator("qnn.tanh", _UNARY)
batch_matmul = operator(
    "qnn.batch_matmul",
    "x y x_zero_point y_zero_point x_scale y_scale",
    out_dtype="int32",
    transpose_b=True,
)

mirror(__name__, "op", "qnn", transform=_qnn_transform)
