"""Runs the lit tests."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent / "filecheck"
SUFFIXES = (".mlir", ".relay", ".pir", ".test")
FILES = sorted(p for p in ROOT.rglob("*") if p.suffix in SUFFIXES)
TESTS = [p for p in FILES if not {"Inputs", "Output"} & set(p.parts)]


@pytest.mark.parametrize("path", TESTS, ids=lambda path: str(path.relative_to(ROOT)))
def test_lit(path, tmp_path):
    command = ["lit", "--verbose", "--param", f"scratch={tmp_path}", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    if "UNSUPPORTED" in done.stdout:
        assert not os.environ.get("CI"), "CI has every tool that a test asks for"
        pytest.skip("needs a tool that is not installed")
