"""A hit must be the model that a compile would give."""

import os
import subprocess
import sys

import numpy as np
import pytest

import anchorfuse as af
from anchorfuse.driver import fingerprint
from anchorfuse.formats.weights import read_safetensors, safetensors_pieces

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


PLUGIN = """\
from importlib import import_module
from anchorfuse.extend import Plugin

PLUGIN = Plugin("changer", rules=lambda: [import_module("{}").change])
"""


def in_new_process(model, folder, options="", before=""):
    """The first number of the model's result for `x` = 3, with `folder` on the path."""
    script = (
        f"import sys, numpy, anchorfuse as af\nfrom pathlib import Path\n{before}\n"
        f"model = af.compile(sys.argv[1], {options})\n"
        "print(model(numpy.full((2, 3), 3, 'float32'), [1, 1, 1])[0][0, 0])"
    )
    environment = {**os.environ, "PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", script, model]
    return float(subprocess.check_output(command, cwd=model.parent, env=environment))


def install(folder, name, entry_points=""):
    (info := folder / f"{name}-1.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "entry_points.txt").unlink(missing_ok=True)
    (info / "entry_points.txt").write_text(entry_points)


@pytest.mark.slow
def test_an_installed_plugin_is_part_of_the_key(scale, compiles, tmp_path):
    install(site := tmp_path / "site", "changer", "[anchorfuse.plugins]\nchanger = changer:PLUGIN")
    (site / "changer").mkdir()
    (site / "changer/__init__.py").write_text(PLUGIN.format("changer.rules"))
    for op, expected in (("add", 6), ("sub", 0)):
        (site / "changer/rules.py").write_text(RULE.format(op))
        assert in_new_process(scale, site) == expected


@pytest.mark.slow
def test_an_installed_package_that_rules_import_is_part_of_the_key(scale, compiles, tmp_path):
    site = tmp_path / "lib/site-packages"
    (tmp_path / "rules.py").write_text("from helper import change")
    for op, expected in (("add", 6), ("sub", 0)):
        install(site, "helper")
        (site / "helper.py").write_text(RULE.format(op))
        assert in_new_process(scale, site, "rules='rules.py'") == expected


@pytest.mark.slow
def test_a_hit_needs_what_a_plugin_imported_late_unchanged(scale, compiles, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN.format("helper"))
    for op, expected in (("add", 6), ("sub", 0)):
        (tmp_path / "helper.py").write_text(RULE.format(op))
        assert in_new_process(scale, tmp_path, "plugins='plugin.py'") == expected
    no_compile = "from anchorfuse.driver.compiler import Compiler; del Compiler.image"
    assert in_new_process(scale, tmp_path, "plugins='plugin.py'", no_compile) == 0


@pytest.mark.slow
def test_a_module_that_was_edited_since_its_import_leaves_no_entry(scale, compiles, tmp_path):
    (tmp_path / "rules.py").write_text("from helper import change")
    (tmp_path / "helper.py").write_text(RULE.format("add"))
    edit = f"af.compile; import helper; Path('helper.py').write_text({RULE.format('sub')!r})"
    assert in_new_process(scale, tmp_path, "rules='rules.py'", edit) == 6
    assert in_new_process(scale, tmp_path, "rules='rules.py'") == 0


def test_a_modules_weights_are_keyed_by_contents_and_not_by_handles(compiles, tmp_path):
    (path := tmp_path / "m.relay").write_text(
        "def @main(%x: Tensor[(99), float32], %w: Tensor[(99), float32]) { %x * %w }"
    )
    x = np.arange(99, dtype="float32")
    af.write(af.read(path, {"w": x}), stored := tmp_path / "m.mlir")
    [handle] = read_safetensors(beside := tmp_path / "m.weights.safetensors")
    for w in (x, -x):
        beside.write_bytes(b"".join(safetensors_pieces({handle: w})))
        np.testing.assert_array_equal(af.compile(af.read(stored))(x)[0], x * w)


@pytest.mark.slow
def test_weights_that_are_overwritten_under_a_module_get_no_entry(open_scale, compiles, tmp_path):
    (path := tmp_path / "w.safetensors").write_bytes(b"".join(safetensors_pieces({"w": W})))
    model = af.compile(af.read(open_scale, path))
    np.testing.assert_array_equal(model(X)[0], X * W)
    path.write_bytes(b"".join(safetensors_pieces({"w": -W})))
    with pytest.raises(af.Error, match="overwritten since"):
        model.specialise({"x": (2, 3)})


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


@pytest.mark.parametrize("location", ["w.data", "up/../w.data"])
def test_external_weights_are_those_beside_the_model_in_hand(compiles, tmp_path, location):
    onnx = pytest.importorskip("onnx")
    for name, weights in (("old", W), ("new", -W)):
        (tmp_path / name).mkdir()
        save_with_external_data(path := tmp_path / name / "m.onnx", weights)
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        (link := tmp_path / "current").unlink(missing_ok=True)
        link.symlink_to(name)
        np.testing.assert_array_equal(af.compile(link / "m.onnx")(X)[0], X * weights)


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
