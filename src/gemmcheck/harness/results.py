"""Gathers what every test found, and prints the summary. Under xdist the controller holds all results."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from gemmcheck.checker.text import describe_target
from gemmcheck.core.results import STATUSES
from gemmcheck.core.target import Target
from gemmcheck.harness.run import RUN, WITHOUT_CK, SuiteRun
from gemmcheck.reach import summary
from gemmcheck.support.errors import Exit


class RunResults:
    def __init__(self, run: SuiteRun) -> None:
        self.tests: list[dict[str, Any]] = []
        self.targets: list[dict[str, Any]] = []  # several if xdist spans unlike machines
        self.stopped: str | None = None
        self._unchecked: set[str] = set()  # the tests that failed only because they could not check
        self._coverage: dict[str, Any] | None = None  # until the tests have ended
        self._run = run
        self._session: pytest.Session | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when != "call":
            return
        record: dict[str, Any] = {"results": [], "findings": [], "notes": [], "stale_known_issues": []}
        record |= getattr(report, "gemmcheck", {})
        target: Any = record.pop("target", None)
        if target and target not in self.targets:
            self.targets.append(target)
        if stopped := record.pop("stopped", None):
            self._stop(str(stopped))
        if record.pop("could_not_check", False):
            self._unchecked.add(report.nodeid)
        outcome = "xfailed" if hasattr(report, "wasxfail") else report.outcome
        self.tests.append({"id": report.nodeid, "outcome": outcome, "message": _message(report), **record})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.targets:
            lines = summary.of_inductor(self._run.reach_folder, amd=Target.from_json(self.targets[0]).is_amd)
            self._coverage = lines | summary.of_kernels(self.candidates())
        failed = [test["id"] for test in self.tests if test["outcome"] == "failed"]
        stale = any(test["stale_known_issues"] for test in self.tests)
        if self.stopped:
            session.exitstatus = Exit.CANNOT_CHECK
        elif session.exitstatus in (Exit.OK, Exit.FINDING):
            if stale and session.config.option.gemm_fail_stale:
                session.exitstatus = Exit.FINDING
            elif failed and self._unchecked.issuperset(failed):
                session.exitstatus = Exit.CANNOT_CHECK

    def _stop(self, reason: str) -> None:
        assert self._session is not None
        self.stopped = self._session.shouldfail = reason
        if distributor := self._session.config.pluginmanager.get_plugin("dsession"):
            distributor.shouldstop = reason

    def _notes(self) -> list[str]:
        """Of those that start with the same heading and a colon, the last one stands."""
        notes = {note.partition(":")[0]: note for test in self.tests for note in test["notes"]}
        reasons = [test["message"] for test in self.tests if test["outcome"] == "skipped"]
        if without_ck := [reason for reason in reasons if reason.startswith(WITHOUT_CK)]:
            notes[WITHOUT_CK] = f"{without_ck[0]} ({len(without_ck)} tests were skipped)"
        return list(notes.values())

    def candidates(self) -> Iterator[dict[str, Any]]:
        return (each for test in self.tests for result in test["results"] for each in result["candidates"])

    def findings(self) -> Iterator[dict[str, Any]]:
        """Each with the test, problem, candidate and command that it belongs to."""
        for test in self.tests:
            nowhere = {"test": test["id"], "problem": None, "candidate": None, "command": None}
            yield from ({**finding, **nowhere} for finding in test["findings"])
            for result in test["results"]:
                for owner in (result, *result["candidates"]):
                    place = {
                        "problem": result["problem"],
                        "candidate": owner.get("name"),
                        "command": owner["command"],
                    }
                    yield from ({**finding, **nowhere, **place} for finding in owner["findings"])

    def to_json(self) -> dict[str, Any]:
        """`kernels_executed` counts distinct machine code."""
        kernels = {
            (each["backend"], each["code"]) for each in self.candidates() if each["executed"] and each["code"]
        }
        statuses = Counter(candidate["status"] for candidate in self.candidates())
        return {
            **(self.targets[0] if self.targets else {"target": None, "emulated": None}),
            "other_targets": self.targets[1:],
            "tier": self._run.tier,
            "seed": self._run.seed,
            "strict": self._run.strict,
            "stopped": self.stopped,
            "kernels_executed": len(kernels),
            "kernels_by_backend": {"triton": 0, "ck": 0, **Counter(backend for backend, _ in kernels)},
            "candidates_by_status": {status: statuses[status] for status in STATUSES},
            "toolchains": sorted({each["toolchain"] for each in self.candidates() if each["toolchain"]}),
            "stale_known_issues": sorted(
                {name for test in self.tests for name in test["stale_known_issues"]}
            ),
            "notes": self._notes(),
            "coverage": self._coverage,
            "findings": list(self.findings()),
            "tests": self.tests,
        }


def _message(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return getattr(report, "wasxfail", None) or report.longreprtext


RESULTS = pytest.StashKey[RunResults]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[RESULTS] = RunResults(config.stash[RUN])
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(config.stash[RESULTS])


def pytest_report_header(config: pytest.Config) -> str:
    run = config.stash[RUN]
    return f"gemmcheck: target {run.target_name}, {run.tier} tier, seed {run.seed}"


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    results = config.stash[RESULTS]
    if results.targets:
        terminalreporter.section("gemmcheck")
        for target in results.targets:
            terminalreporter.line(describe_target(Target.from_json(target)))
        for line in _lines(results.to_json()):
            terminalreporter.line(line)


def _lines(run: dict[str, Any]) -> Iterator[str]:
    yield from run["toolchains"]
    backends = ", ".join(f"{count} {name}" for name, count in run["kernels_by_backend"].items())
    kernels = f"{run['kernels_executed']} distinct kernels executed ({backends})"
    yield f"{run['tier']} tier, seed {run['seed']}: {kernels}"
    yield "candidates: " + ", ".join(
        f"{count} {status}" for status, count in run["candidates_by_status"].items()
    )
    yield from summary.describe(run["coverage"])
    known = Counter(finding["known"] for finding in run["findings"])
    yield f"findings: {known.pop(None, 0)} new, {known.total()} known"
    yield from (f"  known issue {name}: {count}" for name, count in sorted(known.items()))
    for name in run["stale_known_issues"]:
        yield f"known issue {name} no longer reproduces: narrow or remove its entry in known_issues.toml"
    yield from run["notes"]
