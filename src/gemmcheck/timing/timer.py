"""Times candidates against each other on a GPU, and finds the fastest. This module loads without torch."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gemmcheck.checker import Checker, Request
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import CandidateResult, ProblemResult
from gemmcheck.devices import current
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers import serve
from gemmcheck.support.workers.process import WorkerLost
from gemmcheck.timing import intervals

ROUNDS = 60


@dataclass(frozen=True)
class Plan:
    rounds: int = ROUNDS
    seconds: float = 0.0  # further rounds are added until they fill this much device time
    fresh: bool = False  # in another process than the last job, as a second measurement should be
    l2: str = "warm"  # if "cold", the cache is flushed before every launch


_TIME_LIMIT = 3600  # most of which may go into waiting for the GPU


def passing(
    checker: Checker, request: Request
) -> tuple[ProblemResult, list[tuple[Candidate, CandidateResult]]]:
    """Checks the request, and also gives the candidates that passed. Only those may be timed."""
    selected: list[Candidate] = []

    def keep(offered: list[Candidate]) -> list[Candidate]:
        selected.extend(request.select(offered) if request.select else offered)
        return selected

    result = checker.check(replace(request, select=keep))
    pairs = zip(selected, result.candidates, strict=False)
    return result, [(candidate, checked) for candidate, checked in pairs if checked.status == "passed"]


def measure(
    checker: Checker, problem: Problem, candidates: Sequence[Candidate], plan: Plan | None = None
) -> list[list[float]]:
    """For each candidate, its microseconds on the device in each round, with the GPU held alone."""
    plan = plan or Plan()
    if checker.target.emulated:
        raise CannotCheck(f"timings need a GPU, and the target is {checker.target}")
    try:
        if plan.fresh:
            checker.pool.submit(serve.retire).result()
        # AMD's driver gives even idle queues time slices, once there are more than the GPU can hold.
        checker.pool.stop_idle(keep=1)
        return checker.pool.submit(_measure, problem, candidates, plan, time_limit=_TIME_LIMIT).result()
    except WorkerLost as loss:
        raise CannotCheck(f"while timing {problem}, {loss}") from None


def _measure(problem: Problem, candidates: Sequence[Candidate], plan: Plan) -> list[list[float]]:
    from gemmcheck.devices.gpu import Gpu
    from gemmcheck.timing import rounds

    gpu = current.device()
    assert isinstance(gpu, Gpu)
    kernels = [candidate.build(gpu.target) for candidate in candidates]
    with gpu.reserved(alone=True):
        return rounds.run(problem, kernels, plan.rounds, plan.seconds, cold=plan.l2 == "cold")


_SCREENING_ROUNDS = 5
_FINALISTS = 4


def fastest(
    checker: Checker,
    problem: Problem,
    candidates: Sequence[Candidate],
    incumbent: str | None = None,
    l2: str = "warm",
) -> Candidate:
    """Ties go to the candidate named `incumbent` and then to the earlier one, so that they rarely flip."""
    finalists = sorted(candidates, key=lambda each: each.name != incumbent)
    if len(finalists) > _FINALISTS:
        screening = Plan(_SCREENING_ROUNDS, l2=l2)
        times = [statistics.median(each) for each in measure(checker, problem, finalists, screening)]
        limit = sorted(times)[_FINALISTS - 1]
        pairs = zip(finalists, times, strict=True)
        finalists = [each for each, time in pairs if time <= limit or each.name == incumbent]
    if len(finalists) == 1:
        return finalists[0]
    samples = measure(checker, problem, finalists, Plan(l2=l2))
    best = min(samples, key=lambda each: intervals.paired(each, samples[0]).ratio)
    entries = zip(finalists, samples, strict=True)
    return next(each for each, own in entries if intervals.paired(own, best).verdict != "slower")
