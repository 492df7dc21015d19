"""Run a corpus on both engines with its own runner, without starting Python anew for each case.

The runner calls `anchorfuse run` through `subprocess.run`. Here each call is a fork of a process
that has the compiler loaded, which is several times quicker and just as isolated.
"""

import importlib.util
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import anchorfuse
from anchorfuse.tools import cli


def forked(command, *, timeout, **_):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        if (child := os.fork()) == 0:
            os.dup2(output.fileno(), 1)
            os.dup2(errors.fileno(), 2)
            signal.alarm(timeout)
            status = 2
            try:
                status = cli.main([str(word) for word in command[1:]])
                sys.stderr.flush()
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(command, status, output.read(), errors.read())


def load_runner(corpus):
    spec = importlib.util.spec_from_file_location("runner", corpus / "run.py")
    runner = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(runner)
    runner.subprocess = SimpleNamespace(run=forked, TimeoutExpired=subprocess.TimeoutExpired)
    return runner


def fault(folder, engine):
    with tempfile.TemporaryDirectory() as scratch:
        problem = RUNNER.fault(folder, engine, Path(scratch))
    if problem:
        print(f"FAIL {folder.parent.name}/{folder.name} on {engine}: {problem}", flush=True)
    return problem


if __name__ == "__main__":
    corpus = Path(sys.argv[1]).resolve()
    RUNNER = load_runner(corpus)
    for module in pkgutil.walk_packages(anchorfuse.__path__, "anchorfuse."):
        import_module(module.name)
    folders = [corpus / name for name in sys.argv[2:]] or [corpus]
    cases = [file.parent for folder in folders for file in sorted(folder.rglob("case.json"))]
    jobs = [(folder, engine) for folder in cases for engine in ("reference", "compiled")]
    with multiprocessing.get_context("fork").Pool() as pool:
        faults = [each for each in pool.starmap(fault, jobs, chunksize=1) if each]
    print(f"{len(jobs) - len(faults)} of {len(jobs)} runs pass: {len(cases)} cases on two engines")
    sys.exit(bool(faults or not jobs))
