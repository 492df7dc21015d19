"""Declarations, and what they promise about storage."""

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.dialects.paddle.declaration import parse_declarations
from anchorfuse.dialects.paddle.ops import declarations
from anchorfuse.extend import Legalisations, Plugin, declare_paddle_ops
from anchorfuse.rewrites.legalise.paddle import LEGALISATIONS

ENTRY = """\
- op : blend
  args : (Tensor x, IntArray axes = {0, 1}, Tensor[] more, Tensor like, float w = 0.5f,
          int[] pads = {1, -1}, str mode = "a, b", DataType dtype = DataType::INT64, Scalar k = 2)
  output : Tensor, Tensor[](rest){more.size()}, Tensor(xshape)
  attributes : k
  optional : like
  no_need_buffer : like
  intermediate : xshape
  inplace : (x -> out, more -> rest)
  view : (x -> out), (like -> xshape)
  kernel :
    func : blend
"""


def test_one_parse_gives_operands_attributes_and_both_maps():
    blend = parse_declarations(ENTRY, "ops.yaml")["blend"]
    assert [port.name for port in blend.inputs] == ["x", "more", "like", "axes"]
    assert [port.name for port in blend.outputs] == ["out", "rest", "xshape"]
    assert blend.defaults == {"w": 0.5, "pads": (1, -1), "mode": "a, b", "dtype": "int64", "k": 2}
    assert blend.inplace == {"out": "x", "rest": "more"}
    assert blend.view == {"out": "x", "xshape": "like"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("more -> rest", "w -> rest", "ops.yaml:9: error: op blend: inplace: w is not an input"),
        ("like -> xshape", "like -> x", "ops.yaml:10: error: op blend: view: x is not an output"),
        ("more -> rest", "more", "ops.yaml:9: error: op blend: inplace: expected (input -> "),
        ("more -> rest", "more -> out", "inplace: out is given twice"),
        (
            "intermediate : xshape",
            "intermediate : x",
            ":8: error: op blend: intermediate: x is not",
        ),
        ("float w", "complex w", "ops.yaml:2: error: op blend: args: w has the unknown type"),
        ("0.5f", "half", "the default of w"),
        ("optional :", "optionl :", "ops.yaml:6: error: unknown key optionl"),
        ("- op :", "op :", "ops.yaml:2: error: this is not YAML"),
    ],
)
def test_a_wrong_declaration_is_refused_at_its_line(old, new, message):
    with pytest.raises(af.Error) as caught:
        parse_declarations(ENTRY.replace(old, new), "ops.yaml")
    assert message in str(caught.value)


def test_every_built_in_op_has_a_legalisation():
    assert declarations().keys() - LEGALISATIONS.functions.keys() <= {"pd_op.halve", "pd_op.halve_"}


def program(tmp_path, *lines, result="tensor<4x6xf32>"):
    """`%0` is the input `x`, and the last line defines `%out`."""
    path = tmp_path / "model.pir"
    data = '(%0) = "pd_op.data" () {name:"x"} : () -> tensor<4x6xf32>'
    fetch = f'(%f) = "pd_op.fetch" (%out) {{col:0,name:"y"}} : () -> {result}'
    path.write_text("\n".join(["{", data, *lines, fetch, "}"]))
    return path


def op(result, name, operands="", attrs="", type="4x6xf32"):
    return f'({result}) = "pd_op.{name}" ({operands}) {{{attrs}}} : () -> tensor<{type}>'


def integers(result, *values):
    return op(result, "full_int_array", "", f"value:{list(values)}", f"{len(values)}xi64")


X = np.arange(24, dtype=np.float32).reshape(4, 6) - 12


def test_a_plugin_declares_an_op_and_gets_its_twin(tmp_path):
    entry = "- op: halve\n  args: (Tensor x, float by = 2)\n  output: Tensor\n  inplace: (x -> out)"
    table = Legalisations()
    table.of(*declare_paddle_ops(entry))(lambda b, x, by: x / by)
    path = program(tmp_path, op("%1", "halve", "%0"), op("%out", "halve_", "%1", "by:4"))
    plugin = Plugin("halving", legalisations={"pd_op": lambda: table})
    np.testing.assert_array_equal(af.compile(path, plugins=[plugin])(X)[0], X / 8)
    with pytest.raises(af.Error, match="built in"):
        declare_paddle_ops(entry.replace("halve", "relu"))


def test_views_launch_nothing_and_take_no_memory(tmp_path):
    def between_products(*views):
        last = op("%out", "matmul", "%v, %v", "transpose_x:true", "6x6xf32")
        first = op("%1", "matmul", "%0, %0", "transpose_y:true", "4x4xf32")
        model = af.compile(program(tmp_path, first, *views, last), cache=False).specialise({})
        return len(model.kernels), model.arena_bytes

    views = [
        op("%2", "flatten", "%1", "start_axis:0", "16xf32"),
        integers("%axis", 0),
        op("%3", "unsqueeze", "%2, %axis", type="1x16xf32"),
        op("%4", "squeeze", "%3, %axis", type="16xf32"),
        integers("%shape", 4, 4),
        op("%v", "reshape", "%4, %shape", type="4x4xf32"),
    ]
    assert between_products(*views) == between_products(op("%v", "assign", "%1", type="4x4xf32"))


def test_a_write_through_a_view_reaches_neither_its_source_nor_the_input(tmp_path):
    lines = [integers("%s", 4, 6), op("%1", "reshape", "%0, %s"), op("%2", "relu_", "%1")]
    x = X.copy()
    (y,) = af.compile(program(tmp_path, *lines, op("%out", "add_", "%2, %0")))(x)
    np.testing.assert_array_equal(y, np.maximum(X, 0) + X)
    np.testing.assert_array_equal(x, X)


def test_an_operand_that_needs_no_buffer_is_never_computed(tmp_path):
    lines = [op("%1", "exp", "%0"), op("%2", "full", "", "shape:[1],value:3", "1xf32")]
    lines += [op("%3", "full_like", "%1, %2"), op("%out", "add", "%3, %0")]
    model = af.compile(program(tmp_path, *lines)).specialise({})
    assert [name for kernel in model.kernels for name in kernel.ops if "exp" in name] == []
    np.testing.assert_array_equal(model(X)[0], X + 3)


def test_training_mode_is_refused(tmp_path):
    rate = op("%p", "full", "", "shape:[1],value:0.5", "1xf32")
    dropout = op("%out, %mask", "dropout", "%0, <<NULL VALUE>>, %p") + ", tensor<4x6xu8>"
    with pytest.raises(af.Error, match=r"model.pir:4:.*training mode"):
        af.compile(program(tmp_path, rate, dropout))(X)
