"""Runs a Hypothesis strategy of cases, and shrinks a failure in bounded time."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from hypothesis.strategies import SearchStrategy

from gemmcheck.checker import Request
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import CandidateResult, ProblemResult
from gemmcheck.harness.run import SuiteRun
from gemmcheck.support import seeded_hypothesis

SHRINK_SECONDS = 60


class _Falsified(Exception):
    pass


class Search:
    def __init__(self, run: SuiteRun, complaint: Callable[[ProblemResult], str]) -> None:
        """`complaint` is empty for an acceptable result. Known issues are, so the search goes past them."""
        self._run, self._complaint = run, complaint

    def explore(self, cases: SearchStrategy[Request], examples: int) -> list[ProblemResult]:
        """The results up to the first failure, which comes last and shrunk."""
        # The first draw is the simplest case, the same in every run, so it does not count.
        drawn = seeded_hypothesis.draw(cases, examples + 1, self._run.seed)
        waiting = list(dict.fromkeys(drawn[1:] or drawn))
        results = []
        for index, case in enumerate(waiting):
            self._run.start_early(waiting[index : index + self._run.checker.pool.size // 2 + 2])
            results.append(self._run.result(case))
            if self._complaint(results[-1]):
                self._run.abandon(waiting)
                results[-1] = self._shrunk(cases, examples, case, results[-1])
                break
        return results

    def _shrunk(
        self, cases: SearchStrategy[Request], examples: int, first: Request, failure: ProblemResult
    ) -> ProblemResult:
        """Replays the draws up to the failing one, then tries simpler cases on its candidate alone."""
        culprit = next((each for each in failure.candidates if self._fails(failure, each)), None)
        failures = {first: failure}
        smallest = [first]
        deadline = time.monotonic() + SHRINK_SECONDS
        shrinking = False

        def test(case: Request) -> None:
            nonlocal shrinking
            if shrinking and case not in failures and time.monotonic() < deadline:
                result = self._run.result(_narrowed(case, culprit))
                if _kinds(result) & _kinds(failure) and self._complaint(result):
                    failures[case] = result
            if case in failures:
                shrinking, smallest[0] = True, case
                raise _Falsified

        with suppress(_Falsified):
            seeded_hypothesis.run_property(cases, test, examples + 1, self._run.seed, shrink=True)
        return failures[smallest[0]]

    def _fails(self, result: ProblemResult, candidate: CandidateResult) -> bool:
        alone = dataclasses.replace(result, candidates=[candidate], own_findings=[])
        return candidate.status != "rejected" and bool(self._complaint(alone))


def _kinds(result: ProblemResult) -> set[str]:
    """Shrinking keeps to the same sort of trouble."""
    return {finding.kind for finding in result.findings} | {
        each.status for each in result.having("unchecked")
    }


def _narrowed(case: Request, culprit: CandidateResult | None) -> Request:
    if culprit is None:
        return dataclasses.replace(case, max_candidates=1)
    if alone := case.backend.with_config(culprit.config):
        return dataclasses.replace(case, backend=alone, select=None)

    def same_name(candidates: list[Candidate]) -> Sequence[Candidate]:
        return [candidate for candidate in candidates if candidate.name == culprit.name]

    return dataclasses.replace(case, select=same_name)
