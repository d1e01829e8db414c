import os
import subprocess
import sys

import pytest

from gemmcheck.checker import Checker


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
