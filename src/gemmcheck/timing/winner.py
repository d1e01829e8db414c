"""Which of a problem's candidates is the fastest."""

import statistics
from collections.abc import Sequence

from gemmcheck.checker import Checker
from gemmcheck.core.candidate import Candidate
from gemmcheck.problem import Problem
from gemmcheck.timing import intervals
from gemmcheck.timing.plan import Plan
from gemmcheck.timing.timer import measure

_SCREENING = Plan(rounds=5)
_FINALISTS = 4


def fastest(
    checker: Checker, problem: Problem, candidates: Sequence[Candidate], incumbent: str | None = None
) -> Candidate:
    """Ties go to the candidate named `incumbent` and then to the earlier one, so that they rarely flip."""
    finalists = sorted(candidates, key=lambda each: each.name != incumbent)
    if len(finalists) > _FINALISTS:
        times = [statistics.median(each) for each in measure(checker, problem, finalists, _SCREENING)]
        limit = sorted(times)[_FINALISTS - 1]
        pairs = zip(finalists, times, strict=True)
        finalists = [each for each, time in pairs if time <= limit or each.name == incumbent]
    if len(finalists) == 1:
        return finalists[0]
    samples = measure(checker, problem, finalists)
    best = min(samples, key=lambda each: intervals.paired(each, samples[0]).ratio)
    entries = zip(finalists, samples, strict=True)
    return next(each for each, own in entries if intervals.paired(own, best).verdict != "slower")
