"""Which of a problem's candidates is the fastest."""

import statistics
from collections.abc import Sequence

from gemmcheck.candidate import Candidate
from gemmcheck.checker import Checker
from gemmcheck.problem import Problem
from gemmcheck.timing import intervals
from gemmcheck.timing.timer import Plan, measure

_SCREENING = Plan(rounds=5)
_FINALISTS = 4


def fastest(
    checker: Checker, problem: Problem, candidates: Sequence[Candidate], incumbent: str | None = None
) -> Candidate:
    """The candidate named `incumbent` stays unless it is clearly beaten, so that ties do not flip."""
    finalists = list(candidates)
    if len(finalists) > _FINALISTS:
        times = map(statistics.median, measure(checker, problem, finalists, _SCREENING))
        ranked = [each for _, each in sorted(zip(times, finalists, strict=True), key=lambda pair: pair[0])]
        finalists = [
            each for place, each in enumerate(ranked) if place < _FINALISTS or each.name == incumbent
        ]
    if len(finalists) == 1:
        return finalists[0]
    final = list(zip(finalists, measure(checker, problem, finalists), strict=True))
    best, best_times = min(final, key=lambda pair: intervals.paired(pair[1], final[0][1]).ratio)
    for candidate, samples in final:
        if candidate.name == incumbent and intervals.paired(best_times, samples).verdict != "faster":
            return candidate
    return best
