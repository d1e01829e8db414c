"""`--gemm-report DIR`: follows the run, and writes the report however the run ends."""

import sys
import time
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pytest

from gemmcheck import __version__
from gemmcheck.errors import BadInput, Exit
from gemmcheck.harness.ledger import LEDGER
from gemmcheck.report import folder


class Report:
    def __init__(self, config: pytest.Config, path: Path) -> None:
        self._config, self._path = config, path
        self._started, self._clock = datetime.now(timezone.utc), time.monotonic()
        self._session: pytest.Session | None = None
        self._selected: Sequence[str] = ()
        self._errors: list[str] = []
        self._interruption: str | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Any:
        self._session = session
        return (yield)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._selected = [item.nodeid for item in session.items]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._selected = ids

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._errors.append(f"{report.nodeid} could not be collected:\n{report.longreprtext}")

    def pytest_internalerror(self, excrepr: object) -> None:
        self._errors.append(f"internal error:\n{excrepr}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interruption = str(excinfo.value) or "interrupted"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        """A run that is killed must not leave an earlier run's pass behind."""
        self._write(None)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("-", f"gemmcheck report: {self._path}")

    def pytest_unconfigure(self) -> None:
        """The only hook that follows every ending, and the first to know the exit status for certain."""
        if self._session is not None:
            self._write(int(self._session.exitstatus))

    def _write(self, status: int | None) -> None:
        assert self._session is not None
        try:
            folder.write(self._path, self._document(status))
        except OSError as error:
            print(f"gemmcheck: could not write the report to {self._path}: {error.strerror}", file=sys.stderr)
            self._session.exitstatus = self._session.exitstatus or Exit.CANNOT_CHECK

    def _document(self, status: int | None) -> dict[str, Any]:
        run = self._config.stash[LEDGER].to_json()
        reported = {test["id"] for test in run["tests"]}
        not_run = [name for name in self._selected if name not in reported]
        stopped = run["stopped"] or self._why_stopped(status, not_run)
        outcomes = {test["outcome"] for test in run["tests"]}
        if stopped is None and not outcomes - {"skipped"}:
            stopped = "no test ran"
        failed = "failed" in outcomes and not run["stopped"]
        return {
            "verdict": "fail" if failed else "incomplete" if stopped else "fail" if status else "pass",
            "complete": stopped is None,
            "exit_status": status,
            "gemmcheck": __version__,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 1),
            **run,
            "stopped": stopped,
            "errors": self._errors,
            "not_run": not_run,
        }

    def _why_stopped(self, status: int | None, not_run: list[str]) -> str | None:
        assert self._session is not None
        if status is None:
            return "the run is still going, or was killed"
        if self._interruption:
            return self._interruption
        if status not in (
            pytest.ExitCode.OK,
            pytest.ExitCode.TESTS_FAILED,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            return f"pytest ended with exit status {status}"
        return str(self._session.shouldfail or "the run ended early") if not_run else None


def pytest_configure(config: pytest.Config) -> None:
    if config.option.gemm_report is None or config.option.collectonly or hasattr(config, "workerinput"):
        return
    path = config.invocation_params.dir / Path(config.option.gemm_report).expanduser()
    try:
        folder.prepare(path)
    except BadInput as error:
        raise pytest.UsageError(f"--gemm-report {error}") from None
    config.pluginmanager.register(Report(config, path))
