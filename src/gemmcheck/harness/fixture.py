"""The `gemm` fixture: how a test checks a problem, and how findings become its outcome."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pytest

from gemmcheck.checker import CheckedProblem, Request
from gemmcheck.checker.text import describe_counts, describe_finding, describe_trouble
from gemmcheck.core.results import Finding, ProblemResult
from gemmcheck.harness.run import SuiteRun
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck, Exit, NotServed

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


class Gemm:
    """A new finding fails the test at once. Known ones make it xfail when it ends, so they hide nothing."""

    def __init__(self, run: SuiteRun) -> None:
        self.run = run
        self.target = run.checker.target
        self.results: list[ProblemResult] = []
        self.findings: list[Finding] = []  # those of no result
        self.notes: list[str] = []  # for the run's summary
        self.could_not_check = False  # whether that alone made the test fail

    def check(self, case: Request | Problem) -> ProblemResult:
        """Every candidate must be right, and at least one must have been executed."""
        result = self.judge(self.run.result(case if isinstance(case, Request) else Request(case)))
        if _left_to_aten(result):
            pytest.skip("Inductor lowers this empty product to ATen alone, which needs a GPU")
        return result

    @contextmanager
    def skipping_what_is_not_served(self) -> Iterator[None]:
        """For problems that were chosen without regard to the target, such as one in another GPU's fp8."""
        try:
            yield
        except NotServed as reason:
            pytest.skip(str(reason))

    def judge(self, result: ProblemResult) -> ProblemResult:
        """The same for a result that was obtained otherwise."""
        self.results.append(result)
        if result.findings and self.run.illustrator and isinstance(result, CheckedProblem):
            self.run.illustrator.illustrate(result)
        if complaint := self.complaint(result):
            self.could_not_check = result.exit_status(strict=self.run.strict) is Exit.CANNOT_CHECK
            pytest.fail(complaint, pytrace=False)
        return result

    def complaint(self, result: ProblemResult) -> str:
        if not (result.executed or result.findings or result.having("unchecked") or _left_to_aten(result)):
            return (
                f"{result.problem}: nothing was executed, so nothing was checked "
                f"({describe_counts(result.candidates)})\n  repeat: {result.command}"
            )
        return describe_trouble(result, with_known=self.run.strict)

    def report(self, findings: Sequence[Finding], **facts: Any) -> None:
        """Findings that a test made itself. Known-issue entries match on `facts` and the findings' own."""
        self.run.checker.known.label(findings, facts)
        self.findings += findings
        if failing := [finding for finding in findings if self.run.strict or not finding.known]:
            self.could_not_check = False
            pytest.fail("\n".join(map(describe_finding, failing)), pytrace=False)

    def holds_for(
        self, cases: SearchStrategy[Request], *, examples: tuple[int, int, int]
    ) -> list[ProblemResult]:
        """`check` on generated cases. `examples` is their number in each tier."""
        from gemmcheck.harness.properties import Search

        results = Search(self.run, self.complaint).explore(cases, self.run.by_tier(*examples))
        return [self.judge(result) for result in results]

    @property
    def known(self) -> set[str]:
        findings = self.findings + [finding for result in self.results for finding in result.findings]
        return {finding.known for finding in findings if finding.known}


def _left_to_aten(result: ProblemResult) -> bool:
    return result.problem.flops == 0 and not result.offered and not result.findings


_GEMM = pytest.StashKey[Gemm]()


@pytest.fixture
def gemm(request: pytest.FixtureRequest, gemm_run: SuiteRun) -> Gemm:
    request.node.stash[_GEMM] = Gemm(gemm_run)
    return request.node.stash[_GEMM]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if (gemm := item.stash.get(_GEMM, None)) and gemm.known:
        pytest.xfail(f"known upstream issue: {', '.join(sorted(gemm.known))}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Attaches plain data to the report, which xdist carries to the controller."""
    report = yield
    record: dict[str, Any] = {}
    if call.when == "call" and (gemm := item.stash.get(_GEMM, None)):
        record = _record(item, gemm, report)
        del item.stash[_GEMM]
    if call.excinfo and isinstance(call.excinfo.value, CannotCheck | OSError) and _is_ours(item):
        # Every further test would fail in the same way.
        record["stopped"] = report.longrepr = f"could not check: {call.excinfo.value}"
    if record:
        report.gemmcheck = record  # type: ignore[attr-defined]
    return report


def _is_ours(item: pytest.Item) -> bool:
    return "gemm_run" in getattr(item, "fixturenames", ()) or item.get_closest_marker("needs") is not None


def _record(item: pytest.Item, gemm: Gemm, report: pytest.TestReport) -> dict[str, Any]:
    issues = gemm.run.checker.known.issues
    applicable = {name for name, each in issues.items() if gemm.target.emulated or not each.needs_emulator}
    markers = (each for each in item.iter_markers("known_issue") if not each.kwargs.get("may_be_absent"))
    expected = {marker.args[0] for marker in markers} & applicable
    completed = report.passed or hasattr(report, "wasxfail")
    return {
        "target": gemm.target.to_json(),
        "results": [result.to_json() for result in gemm.results],
        "findings": [asdict(finding) for finding in gemm.findings],
        "notes": gemm.notes,
        "could_not_check": gemm.could_not_check,
        "stale_known_issues": sorted(expected - gemm.known) if completed else [],
    }
