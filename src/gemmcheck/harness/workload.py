"""Reads `--gemm-shapes` before any test runs, and says in the summary what could not be read."""

from pathlib import Path
from typing import Any

import pytest

from gemmcheck import workloads
from gemmcheck.harness.results import RESULTS
from gemmcheck.support.errors import BadInput, Exit
from gemmcheck.workloads.reader import STANDARD_INPUT

WORKLOAD = pytest.StashKey[workloads.Workload | None]()
_MOST_LINES_SHOWN = 20


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    paths = [Path(name).expanduser() for name in option.gemm_shapes or ()]
    if STANDARD_INPUT in paths and getattr(option, "dist", "no") != "no":
        pytest.exit("--gemm-shapes - does not go with xdist, whose workers have no input", Exit.BAD_INPUT)
    capture = config.pluginmanager.get_plugin("capturemanager") if STANDARD_INPUT in paths else None
    if capture:  # pytest resumes it when it starts to collect
        capture.suspend_global_capture(in_=True)
    try:
        defaults = workloads.Defaults.of(option.gemm_dtype, option.gemm_layout)
        config.stash[WORKLOAD] = workloads.read(*paths, defaults=defaults) if paths else None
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
        terminalreporter.section(f"workload {', '.join(config.option.gemm_shapes)}")
        for line in workload.remarks(_MOST_LINES_SHOWN):
            terminalreporter.line(line)
        if _nothing_was_checked(config):
            terminalreporter.line("could not check any problem of this workload")
