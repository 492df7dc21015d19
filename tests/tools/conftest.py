import io
import sys
from typing import NamedTuple

import pytest

from anchorfuse.tools import cli, opt


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run `anchorfuse` or `anchorfuse-opt` in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        main = {"anchorfuse": cli.main, "anchorfuse-opt": opt.main}[name]
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as usage:
            status = usage.code
        return Done(status, *capsys.readouterr())

    return run
