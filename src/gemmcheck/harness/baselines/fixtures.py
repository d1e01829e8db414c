"""The `timings` and `costs` fixtures: each measures one case, and judges it if there is a baseline."""

import functools
import statistics
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from gemmcheck.checker import Request
from gemmcheck.core.candidate import Backend
from gemmcheck.core.results import ProblemResult
from gemmcheck.harness.baselines.comparison import BASELINES
from gemmcheck.harness.baselines.pytest_benchmark import BenchmarkRecorder
from gemmcheck.harness.baselines.selection import key_of, suite_of
from gemmcheck.harness.fixture import Gemm
from gemmcheck.harness.run import SuiteRun
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck
from gemmcheck.timing import costs as cost_rules
from gemmcheck.timing import serialization, timer, verdicts
from gemmcheck.timing.baseline import Baseline, TimingCase
from gemmcheck.timing.comparison import CaseResult
from gemmcheck.timing.intervals import SESSIONS
from gemmcheck.timing.stopwatch import Stopwatch
from gemmcheck.timing.timer import ROUNDS, Plan

_MEASURED = pytest.StashKey[dict[str, Any]]()


class _Measuring:
    def __init__(self, item: pytest.Item, gemm: Gemm) -> None:
        self._item, self._gemm = item, gemm
        baselines = item.config.stash[BASELINES]
        if refusal := baselines.refusal(gemm.target):
            raise CannotCheck(refusal)
        self._baselines = baselines
        self._old = baselines.old or Baseline(gemm.target)

    def _conclude(self, result: ProblemResult, new: Baseline, case_result: CaseResult) -> None:
        """A wrong candidate fails the test too, but does not keep the right ones from being measured."""
        self._item.stash[_MEASURED] = {
            "baseline": serialization.dump(new),
            "case_result": serialization.dump(case_result),
        }
        try:
            self._gemm.judge(result)
        finally:
            self._gemm.report(case_result.findings)
        if case_result.verdict == "inconclusive":
            pytest.skip(f"inconclusive: {case_result.timing_text()}")

    def _give_up(self, result: ProblemResult) -> None:
        if result.findings or result.having("unchecked"):
            self._gemm.judge(result)
        if not self._gemm.known:
            pytest.skip(f"{result.backend} has no candidate that runs {result.problem}")


class Costs(_Measuring):
    def assert_no_regression(self, problem: Problem, backend: Backend) -> None:
        """No candidate has vanished, spills more, has lower occupancy or executes 5% more instructions."""
        with self._gemm.skipping_what_is_not_served():
            result = self._gemm.run.result(Request(problem, backend))
        case = cost_rules.case_of(result)
        if case is None:
            return self._give_up(result)
        old = next((each for each in self._old.costs if each.key == case.key), None)
        judged = cost_rules.judge(old, case)
        new = Baseline(
            self._gemm.target, costs=[replace(case, suite=suite_of(self._item), trend=judged.trend)]
        )
        self._conclude(result, new, judged)


class Timings(_Measuring):
    def __init__(
        self, item: pytest.Item, gemm: Gemm, recorder: BenchmarkRecorder, stopwatch: Stopwatch
    ) -> None:
        super().__init__(item, gemm)
        self._recorder, self._stopwatch = recorder, stopwatch

    def assert_no_regression(self, problem: Problem, backend: Backend) -> None:
        """The fastest candidate that passed the oracle is no slower than the baseline's."""
        recorder, stopwatch = self._recorder, self._stopwatch
        with self._gemm.skipping_what_is_not_served():
            result, passed = timer.passing(self._gemm.run.checker, Request(problem, backend))
        if not passed:
            return self._give_up(result)
        if recorder.obstacle:
            self._gemm.judge(result)
            pytest.skip(recorder.obstacle)
        old = next((each for each in self._old.timings if each.key == (str(problem), backend.name)), None)
        winner, reference = stopwatch.winner(passed, old), stopwatch.reference(problem, old)
        first = stopwatch.samples(winner, *filter(None, [reference]), seconds=recorder.seconds)
        # A session ends with the plan's rounds, however long pytest-benchmark's options make the first.
        times, sessions = first[0], [[each[: stopwatch.plan.rounds] for each in first]]
        retime = None
        if reference and self._baselines.requested:
            sessions += stopwatch.sessions(winner, reference, SESSIONS - 1)
            retime = functools.partial(stopwatch.sessions, winner, reference, SESSIONS)
        case = TimingCase(
            problem=problem,
            backend=backend.name,
            suite=suite_of(self._item),
            winner=winner.timed([session[0] for session in sessions]),
            reference=reference.timed([session[1] for session in sessions]) if reference else None,
            offered=sorted({checked.code for _, checked in passed if checked.code}),
        )
        facts = {
            "tflops": problem.flops / statistics.median(times) / 1e6,
            "winner": case.winner.name,
            "config": next(checked.config for _, checked in passed if checked.name == case.winner.name),
            "l2": stopwatch.plan.l2,
            **stopwatch.target.to_json(),
        }
        recorder.record(problem, times, facts)
        case_result = verdicts.judge(
            old,
            case,
            cases=len(self._old.timings),
            stopwatch=stopwatch,
            retime=retime,
            l2=stopwatch.plan.l2,
            tolerance=self._baselines.tolerance,
        )
        new = Baseline(stopwatch.target, [replace(case, trend=case_result.trend)], l2=stopwatch.plan.l2)
        self._conclude(result, new, case_result)


@pytest.fixture
def costs(request: pytest.FixtureRequest, gemm: Gemm) -> Costs:
    return Costs(request.node, gemm)


@pytest.fixture(scope="session")
def gemm_stopwatch(pytestconfig: pytest.Config, gemm_run: SuiteRun) -> Stopwatch:
    rounds = max(pytestconfig.option.benchmark_min_rounds, ROUNDS)
    return Stopwatch(gemm_run.checker, Plan(rounds, l2=pytestconfig.stash[BASELINES].l2))


@pytest.fixture
def timings(request: pytest.FixtureRequest, gemm: Gemm, benchmark: Any, gemm_stopwatch: Stopwatch) -> Timings:
    return Timings(request.node, gemm, BenchmarkRecorder(request.config, benchmark), gemm_stopwatch)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Attaches the case, or what stood in its way, as plain data that xdist carries to the controller."""
    report = yield
    if (key := key_of(item)) and call.when != "teardown":
        obstacle = str(call.excinfo.value).partition("\n")[0] if call.excinfo else ""
        record = {"problem": key[0], "backend": key[1], "obstacle": obstacle or "its test failed"}
        report.gemmcheck_case = record | item.stash.get(_MEASURED, {})  # type: ignore[attr-defined]
    return report
