import os
import subprocess
import sys
from pathlib import Path

import pytest

from gemmcheck.checker import Checker


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """A run of this whole folder uses every core, up to four, unless -n says otherwise."""
    option = config.option
    whole = [Path(each).resolve() for each in config.args] == [Path(__file__).resolve().parent]
    if whole and option.numprocesses is None and not hasattr(config, "workerinput"):
        option.numprocesses, option.maxprocesses, option.dist = "auto", 4, "loadfile"
    return (yield)


def pytest_configure():
    """The pools and pytest runs that a test starts must not take themselves for xdist workers."""
    for name in ("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def checker():
    """Emulated gfx942. Shared, since a worker takes seconds to start."""
    with Checker("gfx942") as shared:
        yield shared


@pytest.fixture
def gemmcheck():
    """Runs the command in a process of its own."""

    def run(*words, cwd=None, **variables):
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(sys.path),
            "GEMMCHECK_WORKERS": "1",
            **variables,
        }
        command = [sys.executable, "-m", "gemmcheck", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd, check=False)

    return run
