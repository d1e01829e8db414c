"""`--gemm-report DIR`: follows the run, and writes the report however the run ends."""

import os
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pytest

from gemmcheck.checker import known_issues
from gemmcheck.checker.command_line import variables_to_repeat
from gemmcheck.harness import budget
from gemmcheck.harness.baselines.comparison import BASELINES
from gemmcheck.harness.results import RESULTS
from gemmcheck.harness.selection import DESELECTED
from gemmcheck.report import folder
from gemmcheck.support.errors import BadInput, Exit
from gemmcheck.support.files import prepare_folder

_ORDINARY_ENDINGS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Report:
    def __init__(self, config: pytest.Config, path: Path) -> None:
        self._config, self._path = config, path
        self._started, self._clock = datetime.now(timezone.utc), time.monotonic()
        self._session: pytest.Session | None = None
        self._selected: Sequence[str] = ()
        self._errors: list[str] = []
        self._interruption: str | None = None
        self._junit: bytes | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None, None, None]:
        self._session = session  # before a missing requirement can end the run
        yield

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
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """A run that is killed must not leave an earlier run's pass behind."""
        self._write(session, None)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        yield
        with suppress(OSError):  # such as a --junitxml that is no file
            self._junit = Path(os.path.expandvars(self._config.option.xmlpath)).expanduser().read_bytes()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("-", f"gemmcheck report: {self._path / 'index.html'}")

    def pytest_unconfigure(self) -> None:
        """The only hook that follows every ending, and the first to know the exit status for certain."""
        if self._session is not None:
            self._write(self._session, int(self._session.exitstatus))

    def _write(self, session: pytest.Session, status: int | None) -> None:
        try:
            folder.write(self._path, self._document(session, status), self._junit)
        except OSError as error:
            print(f"gemmcheck: could not write the report to {self._path}: {error.strerror}", file=sys.stderr)
            session.exitstatus = session.exitstatus or Exit.CANNOT_CHECK

    def _document(self, session: pytest.Session, status: int | None) -> dict[str, Any]:
        results = self._config.stash[RESULTS]
        run = results.to_json()
        cut = budget.cut(results)
        reported = {test["id"] for test in run["tests"]}
        missing = [name for name in self._selected if name not in reported]
        outcomes = {test["outcome"] for test in run["tests"] if test["message"] != run["stopped"]}
        stopped = run["stopped"] or self._why_stopped(session, status, bool(missing))
        stopped = stopped or (budget.SPENT if cut else None if outcomes - {"skipped"} else "no test ran")
        failed = "failed" in outcomes or (status == pytest.ExitCode.TESTS_FAILED and not self._interruption)
        return {
            "verdict": "fail" if failed else "incomplete" if stopped else "pass",
            "complete": stopped is None,
            "exit_status": status,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 1),
            "arguments": self._arguments(run),
            **run,
            "stopped": stopped,
            "baseline": self._config.stash[BASELINES].to_json(),
            "errors": self._errors,
            "not_run": missing + cut,
            "deselected": dict(self._config.stash[DESELECTED]),
            "variables": variables_to_repeat(),
            "known_issues": known_issues.described(finding["known"] for finding in run["findings"]),
        }

    def _why_stopped(self, session: pytest.Session, status: int | None, missing: bool) -> str | None:
        if status is None:
            return "the run is still going, or was killed"
        if self._interruption:
            return self._interruption
        if status not in _ORDINARY_ENDINGS:
            return f"pytest ended with exit status {status}"
        return str(session.shouldfail or "the run ended early") if missing else None

    def _arguments(self, run: dict[str, Any]) -> list[str]:
        """Those with which a single test does the same again."""
        option = self._config.option
        values = {"target": option.gemm_target, "tier": run["tier"], "seed": run["seed"]}
        values |= {"dtype": option.gemm_dtype, "layout": option.gemm_layout, "baseline": option.gemm_baseline}
        values |= {"tolerance": option.gemm_tolerance, "l2": option.gemm_l2} if option.gemm_baseline else {}
        words = [f"--gemm-{name}={value}" for name, value in values.items() if value is not None]
        words += [f"--gemm-shapes={name}" for name in option.gemm_shapes or ()]
        return words + ["--gemm-strict"] * run["strict"]


@pytest.hookimpl(tryfirst=True)  # before pytest's JUnit writer reads its option
def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.gemm_report is None or option.collectonly or hasattr(config, "workerinput"):
        return
    path = config.invocation_params.dir / Path(option.gemm_report).expanduser()
    try:
        prepare_folder("--gemm-report", path)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    option.xmlpath = getattr(option, "xmlpath", None) or str(path / folder.JUNIT)
    config.pluginmanager.register(Report(config, path))
