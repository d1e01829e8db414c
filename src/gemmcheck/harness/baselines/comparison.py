"""`--gemm-baseline` and `--gemm-save-baseline`: gathers the run's cases, closes the comparison and saves."""

import os
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from gemmcheck.checker.text import describe_finding
from gemmcheck.core.target import Target
from gemmcheck.harness.run import RUN
from gemmcheck.support.errors import BadInput, CannotCheck, Exit
from gemmcheck.timing import baseline, serialization, verdicts
from gemmcheck.timing.baseline import Baseline, CaseKey
from gemmcheck.timing.comparison import BaselineComparison, CaseResult, unmeasured, vanished

_CLOSING_TEST = "baseline"


class Baselines:
    """Under xdist every process reads the old baseline, and the controller holds the outcome."""

    def __init__(self, config: pytest.Config) -> None:
        self._source, self._destination = (
            None if name is None else config.invocation_params.dir / Path(name).expanduser()
            for name in (config.option.gemm_baseline, config.option.gemm_save_baseline)
        )
        self.tolerance = verdicts.parse_tolerance("--gemm-tolerance", config.option.gemm_tolerance)
        self.l2: str = config.option.gemm_l2
        self.old = baseline.read(self._source) if self._source else None
        self.requested = bool(self._source or self._destination)
        self.left_out: set[CaseKey] = set()  # by the user's selection of tests
        self._replaced = _replaceable(self._destination) if self._destination else None
        self._measured: dict[CaseKey, tuple[Baseline, CaseResult]] = {}
        self._obstacles: dict[CaseKey, str] = {}
        self._missing: list[CaseResult] = []
        self._saved_to: Path | None = None
        self._kept = 0

    def refusal(self, target: Target) -> str | None:
        own = Baseline(target, l2="warm" if target.emulated else self.l2)
        return baseline.refusal(str(self._source), self.old, "this run", own) if self.old else None

    @property
    def earlier(self) -> list[Baseline]:
        """The file that is to be replaced, and the one to compare with."""
        return list(filter(None, [self._replaced, self.old]))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, "gemmcheck_case", None):
            key = record["problem"], record["backend"]
            if "case_result" in record:
                alone = serialization.load(Baseline, record["baseline"])
                self._measured[key] = alone, serialization.load(CaseResult, record["case_result"])
            elif not report.passed:
                self._obstacles[key] = record["obstacle"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.left_out |= set(getattr(node, "workeroutput", {}).get("gemm_left_out", ()))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """A run that ends early raises here, so it saves nothing and calls nothing vanished."""
        outcome = yield
        if self.requested and not session.config.option.collectonly:
            self._close(session)
        return outcome

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if comparison := self._comparison():
            terminalreporter.section("gemmcheck baseline")
            for line in comparison.lines():
                terminalreporter.line(line)
        if self._destination:
            done = f"saved {len(self._measured)} cases to" if self._saved_to else "nothing was saved to"
            kept = f", which also keeps {self._kept} that this run left out" * bool(self._kept)
            terminalreporter.line(f"{done} {self._destination}{kept}")

    def to_json(self) -> dict[str, Any] | None:
        comparison = self._comparison()
        saved_to = self._saved_to and str(self._saved_to)
        return {**comparison.to_json(), "saved_to": saved_to} if comparison else None

    def _comparison(self) -> BaselineComparison | None:
        measured = [self._measured[key] for key in sorted(self._measured)]
        case_results = [case_result for _, case_result in measured] + self._missing
        first = measured[0][0] if measured else self.old
        if first is None or not case_results:
            return None
        timings = [case for each, _ in measured for case in each.timings]
        costs = [case for each, _ in measured for case in each.costs]
        return BaselineComparison(self.old, replace(first, timings=timings, costs=costs), case_results)

    def _close(self, session: pytest.Session) -> None:
        for key, case in self.old.cases.items() if self.old else ():
            if key not in self._measured and key not in self.left_out:
                obstacle = self._obstacles.get(key)
                self._missing.append(unmeasured(case, obstacle) if obstacle else vanished(case))
        comparison = self._comparison()
        why_incomplete = comparison and comparison.why_incomplete
        if comparison is None or not self._measured:
            reason = next(iter(self._obstacles.values()), "the selection holds no timing or cost test")
            why_incomplete = f"nothing was measured for the baseline: {reason}"
        elif self._destination:
            try:
                self._save(self._destination, comparison)
            except OSError as error:
                why_incomplete = f"could not write {self._destination}: {error.strerror}"
        findings = [finding for each in self._missing for finding in each.findings]
        if findings or why_incomplete:
            lines = [
                *map(describe_finding, findings),
                *([f"could not check: {why_incomplete}"] if why_incomplete else []),
            ]
            record = {"findings": serialization.dump(findings)}
            if not (findings or session.testsfailed):
                record["stopped"] = lines[-1]
            fail_closing_test(session, "\n".join(lines), record)

    def _save(self, path: Path, comparison: BaselineComparison) -> None:
        """A baseline that the run does not live up to is never replaced by that same run."""
        falls_short = comparison.exit_status or any(each.trend.was_slower for each in comparison.case_results)
        if self._source and path.exists() and path.samefile(self._source) and falls_short:
            return
        alike = [each for each in self.earlier if not baseline.refusal("", each, "", comparison.new)]
        new = comparison.new.succeeding(alike[-1]) if alike else comparison.new
        for earlier in alike:  # only a case that no test has any more is dropped
            new = new.with_cases_of(earlier, (self.left_out | self._obstacles.keys()) - self._measured.keys())
        baseline.write(path, new)
        self._saved_to, self._kept = path, len(new.cases) - len(self._measured)


def fail_closing_test(session: pytest.Session, message: str, record: dict[str, Any]) -> None:
    """Trouble that belongs to no test becomes one, so that it reaches every report and the exit status."""
    session.testscollected += 1
    place = (_CLOSING_TEST, None, _CLOSING_TEST)
    for when, outcome, text in (("call", "failed", message), ("teardown", "passed", None)):
        report = pytest.TestReport(_CLOSING_TEST, place, {}, outcome, text, when, gemmcheck=record)  # type: ignore[arg-type]
        session.ihook.pytest_runtest_logreport(report=report)


def _replaceable(path: Path) -> Baseline | None:
    """The baseline that saving will replace. Any other file, or a place that is read-only, is refused now."""
    folder = next(each for each in path.parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise BadInput(f"{path}: {folder} is not a folder that can be written to")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        return baseline.read(path)
    except BadInput as error:
        raise BadInput(f"{error}; it is left as it is, so remove it or save elsewhere") from None


BASELINES = pytest.StashKey[Baselines]()


def pytest_configure(config: pytest.Config) -> None:
    try:
        config.stash[BASELINES] = Baselines(config)
    except BadInput as error:
        pytest.exit(str(error), Exit.BAD_INPUT)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(config.stash[BASELINES])


def pytest_sessionstart(session: pytest.Session) -> None:
    """Refuses a baseline from another device before any test runs. xdist's workers do so in the tests."""
    config = session.config
    baselines = config.stash[BASELINES]
    if baselines.old and not (hasattr(config, "workerinput") or config.pluginmanager.has_plugin("dsession")):
        try:
            refusal = baselines.refusal(config.stash[RUN].checker.target)
        except CannotCheck as error:
            pytest.exit(f"could not check: {error}", Exit.CANNOT_CHECK)
        if refusal:
            pytest.exit(refusal, Exit.BAD_INPUT)
