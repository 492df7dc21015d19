"""A hit must be the model that a compile would give."""

import subprocess
import sys

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.driver import fingerprint

X = np.arange(6, dtype="float32").reshape(2, 3)
W = np.array([1, 10, 100], "float32")
RULE = """\
from anchorfuse.extend import Rewrite, Tensor, core, rewrite, rule

@rule
def change(x: Tensor, y: Tensor) -> Rewrite:
    return rewrite(core.mul(x, y), to=core.{}(x, x))
"""


def test_the_same_request_compiles_once(scale, compiles):
    for source in (scale, scale, af.read(scale), af.read(scale)):
        np.testing.assert_array_equal(af.compile(source, {"w": W})(X)[0], X * W)
    assert len(compiles) == 2


@pytest.mark.parametrize(
    "options",
    [{"strict_floats": True}, {"disable": "fusion"}, {"threads": 3}, {"cache": False}],
    ids=str,
)
def test_an_option_is_part_of_the_key(scale, compiles, options):
    af.compile(scale, threads=1)
    af.compile(scale, **{"threads": 1, **options})
    assert len(compiles) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"threads": 2}, {"threads": 1}),
        pytest.param({"threads": 1}, {"threads": 3}, marks=pytest.mark.slow),
        pytest.param({"threads": 4}, {"threads": 2}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_kernels_for_open_shapes_serve_only_the_same_threads(tmp_path, monkeypatch, first, second):
    monkeypatch.setenv("ANCHORFUSE_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "m.relay").write_text(
        "def @main(%x: Tensor[(?, 64), float32], %w: Tensor[(64, 64), float32]) {"
        " nn.softmax(nn.dense(%x, %w)) + %x }"
    )
    x, w = np.arange(4096 * 64, dtype="float32").reshape(-1, 64), np.zeros((64, 64), "float32")
    for options in (first, second):
        np.testing.assert_array_equal(af.compile(path, {"w": w}, **options)(x)[0], x + 1 / 64)


def test_the_compilers_own_source_is_part_of_the_key(scale, compiles, monkeypatch, tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    monkeypatch.setattr(fingerprint, "PACKAGE", package)
    monkeypatch.setattr(fingerprint, "installation", fingerprint.installation.__wrapped__)
    for text in ("a = 1", "a = 1", "a = 2"):
        (package / "a.py").write_text(text)
        af.compile(scale)
    assert len(compiles) == 2


def test_the_model_and_its_weights_are_part_of_the_key(scale, compiles, tmp_path):
    for factor in (1, 2):
        np.savez(tmp_path / "w.npz", w=W * factor)
        for params in (tmp_path / "w.npz", {"w": W * factor}, af.read(scale, {"w": W * factor})):
            is_module = not isinstance(params, dict | type(scale))
            model = af.compile(params) if is_module else af.compile(scale, params)
            np.testing.assert_array_equal(model(X)[0], X * W * factor)
    scale.write_text(scale.read_text().replace("core.mul", "core.sub"))
    np.testing.assert_array_equal(af.compile(scale, {"w": W})(X)[0], X - W)


def test_a_file_of_rules_is_part_of_the_key(scale, compiles, tmp_path):
    rules = tmp_path / "rules.py"
    for op, expected in (("add", X + X), ("sub", X - X), ("sub", X - X)):
        rules.write_text(RULE.format(op))
        np.testing.assert_array_equal(af.compile(scale, rules=rules)(X, W)[0], expected)
    assert len(compiles) == 2


def save_with_external_data(path, weights):
    onnx = pytest.importorskip("onnx")
    header = '<ir_version: 8, opset_import: ["": 17]>'
    model = onnx.parser.parse_model(
        f"{header} g (float[n,3] x) => (float[n,3] y) {{y = Mul(x, w)}}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path, save_as_external_data=True, location="w.data", size_threshold=0)


def test_external_weights_are_part_of_the_key(compiles, tmp_path):
    save_with_external_data(tmp_path / "m.onnx", W)
    np.testing.assert_array_equal(af.compile(tmp_path / "m.onnx")(X)[0], X * W)
    (tmp_path / "w.data").write_bytes((-W).tobytes())
    np.testing.assert_array_equal(af.compile(tmp_path / "m.onnx")(X)[0], X * -W)


def test_a_warm_hit_imports_neither_xdsl_nor_onnx(compiles, tmp_path):
    save_with_external_data(tmp_path / "m.onnx", W)
    af.compile(tmp_path / "m.onnx")(X)
    script = (
        "import sys, numpy, anchorfuse\n"
        "print(anchorfuse.compile(sys.argv[1])(numpy.ones((2, 3), 'float32'))[0].sum())\n"
        "print({'xdsl', 'onnx'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", script, tmp_path / "m.onnx"]
    assert subprocess.check_output(command, text=True, cwd=tmp_path).split() == ["222.0", "set()"]
