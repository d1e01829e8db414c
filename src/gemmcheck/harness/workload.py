"""Reads `--gemm-shapes` before any test runs, and says in the summary what could not be read."""

from pathlib import Path
from typing import Any

import pytest

from gemmcheck import workloads
from gemmcheck.harness.results import RESULTS
from gemmcheck.support.errors import BadInput, Exit

WORKLOAD = pytest.StashKey[workloads.Workload | None]()
_MOST_LINES_SHOWN = 20


def pytest_configure(config: pytest.Config) -> None:
    name = config.option.gemm_shapes
    try:
        config.stash[WORKLOAD] = None if name is None else workloads.read(Path(name).expanduser())
    except BadInput as error:
        pytest.exit(f"--gemm-shapes {error}", Exit.BAD_INPUT)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if session.exitstatus == Exit.OK and _nothing_was_checked(session.config):
        session.exitstatus = Exit.CANNOT_CHECK


def _nothing_was_checked(config: pytest.Config) -> bool:
    """Whether the workload has no problem that can be checked, or every test of one was skipped."""
    workload = config.stash[WORKLOAD]
    if workload is None or hasattr(config, "workerinput") or config.option.collectonly:
        return False
    names = tuple(f"[{entry}]" for entry in workload.entries)
    outcomes = {test["outcome"] for test in config.stash[RESULTS].tests if test["id"].endswith(names)}
    return not workload.calls or outcomes == {"skipped"}


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if workload := config.stash[WORKLOAD]:
        terminalreporter.section(f"workload {config.option.gemm_shapes}")
        for line in workload.remarks(_MOST_LINES_SHOWN):
            terminalreporter.line(line)
        if _nothing_was_checked(config):
            terminalreporter.line("could not check any problem of this workload")
