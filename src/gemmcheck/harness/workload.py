"""Reads `--gemm-shapes` before any test runs, and says in the summary what could not be read."""

from pathlib import Path
from typing import Any

import pytest

from gemmcheck import workloads
from gemmcheck.support.errors import BadInput, Exit

WORKLOAD = pytest.StashKey[workloads.Workload | None]()
_MOST_LINES_SHOWN = 20


def pytest_configure(config: pytest.Config) -> None:
    name = config.option.gemm_shapes
    try:
        config.stash[WORKLOAD] = None if name is None else workloads.read(Path(name))
    except BadInput as error:
        pytest.exit(f"--gemm-shapes {error}", Exit.BAD_INPUT)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if workload := config.stash[WORKLOAD]:
        terminalreporter.section(f"workload {config.option.gemm_shapes}")
        for line in workload.remarks(_MOST_LINES_SHOWN):
            terminalreporter.line(line)
