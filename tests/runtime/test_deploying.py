"""The shipped network, deployed in the ways that the manual's own snippets do not compare."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anchorfuse as af

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL, PARAMS = EXAMPLES / "resnet8.relay", EXAMPLES / "resnet8.npz"


@pytest.fixture(scope="module")
def reference():
    return af.compile(MODEL, PARAMS, engine="reference")


@pytest.mark.parametrize(
    ("triple", "compiler", "runner"),
    [
        (None, "cc", []),
        (
            "aarch64-linux-gnu",
            "aarch64-linux-gnu-gcc",
            ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
        ),
    ],
)
def test_the_c_example_agrees_with_the_reference(reference, tmp_path, triple, compiler, runner):
    if not all(map(shutil.which, [compiler, *runner[:1]])):
        pytest.skip(f"needs {compiler} {runner[:1]}")
    af.build(MODEL, tmp_path / "model.so", PARAMS, threads=2, triple=triple)
    command = [compiler, "-I.", EXAMPLES / "run_model.c", "./model.so", "-o", "program"]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output([*runner, "./program"], cwd=tmp_path, text=True)
    ones = np.ones(reference.inputs[0].shape, np.float32)
    expected = reference(ones)[0].ravel()[:10]
    np.testing.assert_allclose(np.array(printed.split()[1:], float), expected, 1e-4, 1e-5)
    if triple is None:
        loaded = af.load(tmp_path / "model.so")(ones)[0]
        np.testing.assert_allclose(loaded.ravel()[:10], expected, 1e-4, 1e-5)


def test_the_dask_example_on_a_cluster_with_an_address(reference, tmp_path, monkeypatch, capsys):
    distributed = pytest.importorskip("distributed")
    shape = (40, *reference.inputs[0].shape[1:])
    random = np.random.default_rng(1)
    data = (random.normal(0, 3, (40, shape[1], 1, 1)) + random.normal(size=shape)).astype("f4")
    np.save(tmp_path / "data.npy", data)
    expected = np.bincount([reference(row[None])[0].argmax() for row in data]).tolist()
    with distributed.LocalCluster(n_workers=1, dashboard_address=None) as cluster:
        arguments = ["--address", cluster.scheduler_address, "--data", str(tmp_path / "data.npy")]
        monkeypatch.setattr(sys, "argv", ["score", *arguments])
        runpy.run_path(str(EXAMPLES / "score_with_dask.py"), run_name="__main__")
    assert capsys.readouterr().out == f"scored 40 rows; rows in each class: {expected}\n"
