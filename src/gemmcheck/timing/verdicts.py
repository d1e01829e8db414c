"""Judges a timed case against its baseline: by replaying both kernels, or else through the reference."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from gemmcheck.core.results import Finding
from gemmcheck.support.errors import BadInput
from gemmcheck.timing import intervals
from gemmcheck.timing.baseline import Timed, TimingCase, Trend
from gemmcheck.timing.comparison import CaseResult
from gemmcheck.timing.intervals import Estimate, Session
from gemmcheck.timing.stopwatch import Stopwatch

Retime = Callable[[], Iterable[Session]]  # the new winner beside its reference
_LONG_INCONCLUSIVE = 3  # runs


def judge(
    old: TimingCase | None,
    new: TimingCase,
    *,
    cases: int,
    stopwatch: Stopwatch | None,
    retime: Retime | None = None,
    l2: str = "warm",
    tolerance: float = 0,
) -> CaseResult:
    """`cases` is how many verdicts the run gives. Without a stopwatch only the saved samples are used.

    A slowdown within `tolerance`, which is a fraction of the old time, is no finding.
    """
    case_result = CaseResult(
        problem=str(new.problem),
        backend=new.backend,
        verdict="new",
        new=new.figure,
        winner=new.winner.name,
        tflops=new.problem.flops / new.figure / 1e6,
        l2=l2,
    )
    if old is None:
        return case_result
    case_result.old, case_result.old_winner = old.figure, old.winner.name
    case_result.changed = _change(old.winner, new.winner)
    case_result.old_winner_offered = old.winner.code in new.offered if old.winner.code else None
    estimate = _replayed(old, new, cases, stopwatch, tolerance) if stopwatch else None
    if estimate is None:
        estimate = _referenced(old, new, stopwatch, retime, tolerance)
        if stopwatch and old.winner.binary:
            case_result.note = "a stored kernel no longer runs"
        elif retime is None:
            case_result.note = "from the saved sessions alone"
    if estimate is None or math.isinf(estimate.high):
        case_result.verdict = "inconclusive"
        case_result.note = (
            "too few samples" if estimate else "no kernel could be replayed, and no reference is shared"
        )
        return _with_trend(case_result, old.trend, tolerance, was_slower=False)
    case_result.verdict, case_result.method = estimate.verdict, estimate.method
    case_result.ratio, case_result.interval = estimate.ratio, [estimate.low, estimate.high]
    if estimate.verdict == "slower" and old.winner.code in set(new.offered) - {new.winner.code}:
        case_result.verdict = "inconclusive"
        case_result.note = "so the slowdown may come from noise in the choice of the fastest kernel"
    elif estimate.verdict == "slower":
        message = f"{new.problem} on {new.backend}: {case_result.timing_text()}"
        facts = {"candidate": new.winner.name, "ratio": estimate.ratio}
        case_result.findings.append(Finding("slower", message, facts=facts))
    elif estimate.was_slower:
        case_result.note = "it was slower in one of its measurements"
    elif estimate.verdict == "same" and estimate.low > 1:
        case_result.note = f"within the tolerance of {100 * tolerance:g}%"
    was_slower = estimate.was_slower or estimate.verdict == "slower"
    return _with_trend(case_result, old.trend, tolerance, was_slower=was_slower)


def _with_trend(result: CaseResult, before: Trend, tolerance: float, *, was_slower: bool) -> CaseResult:
    """Follows what no single run shows. A slowdown that is a finding starts the drift anew."""
    step = 1.0 if was_slower else _step(result)
    drift = 1.0 if result.verdict == "slower" else max(before.drift * step, 1.0)
    runs = before.inconclusive_runs + 1 if result.verdict == "inconclusive" else 0
    result.trend = Trend(result.verdict, was_slower, drift, runs)
    if result.method and drift > 1 + max(tolerance, intervals.METHODS[result.method].tolerance):
        result.warnings.append(f"changes that each passed add up to {drift - 1:+.1%} since it was fastest")
    if runs >= _LONG_INCONCLUSIVE:
        result.warnings.append(f"it has been inconclusive in {runs} runs in a row, so nothing guards it")
    return result


def _step(result: CaseResult) -> float:
    """Equal code has only noise, and of an inconclusive slowdown only the lower end is established."""
    if not (result.ratio and result.interval) or result.changed == "neither":
        return 1
    if result.verdict == "inconclusive":
        return min(result.ratio, max(result.interval[0], 1))
    return result.ratio


def parse_tolerance(option: str, text: str) -> float:
    """From a percentage to a fraction."""
    with suppress(ValueError):
        if 0 <= (percent := float(text.strip().removesuffix("%"))) < math.inf:
            return percent / 100
    raise BadInput(f"{option} {text!r} is not a percentage of 0 or more, such as 2 or 2%")


def _change(old: Timed, new: Timed) -> str | None:
    if old.code is None or new.code is None:
        return None
    return "neither" if old.code == new.code else "code" if old.name == new.name else "winner"


def _replayed(
    old: TimingCase, new: TimingCase, cases: int, stopwatch: Stopwatch, tolerance: float
) -> Estimate | None:
    after, before = (stopwatch.reloaded(case.problem, case.winner) for case in (new, old))
    if not (after and before):
        return None

    def estimate(*, fresh: bool = True) -> Estimate:
        new_times, old_times = stopwatch.samples(after, before, fresh=fresh)
        return intervals.paired(new_times, old_times, cases=cases).allowing(tolerance)

    return intervals.confirmed(estimate(fresh=False), estimate)


def _referenced(
    old: TimingCase, new: TimingCase, stopwatch: Stopwatch | None, retime: Retime | None, tolerance: float
) -> Estimate | None:
    if not (old.reference and new.reference):
        return None
    before = list(zip(old.winner.microseconds, old.reference.microseconds, strict=True))
    bridge = 1.0  # the new reference's time over the old one's
    if old.reference.code != new.reference.code:
        if stopwatch is None:
            return None
        ours, theirs = (stopwatch.reloaded(new.problem, each) for each in (new.reference, old.reference))
        if not (ours and theirs):
            return None
        bridge = intervals.paired(*stopwatch.samples(ours, theirs)).ratio

    def estimate(sessions: Iterable[Session]) -> Estimate:
        bridged = [(times, [each / bridge for each in reference]) for times, reference in sessions]
        return intervals.referenced(bridged, before).allowing(tolerance)

    first = estimate(zip(new.winner.microseconds, new.reference.microseconds, strict=True))
    return intervals.confirmed(first, lambda: estimate(retime())) if retime else first
