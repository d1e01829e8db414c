"""How much longer a kernel takes than another, with an interval, and the verdict that this supports.

Samples are times in rounds: those with one index were taken within milliseconds of each other, so
their ratio is free of drift. The interval for the median ratio comes from order statistics and
assumes no distribution. It is then widened by the error that more rounds would not remove.
"""

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

Verdict = Literal["slower", "faster", "same", "inconclusive"]
Samples = Sequence[float]
Session = Sequence[Samples]  # a kernel's samples, and the reference's in the same rounds

RUN_RISK = 0.01  # that chance puts any paired interval of a run off the truth; the cases share it
SESSIONS = 5
_POOLED_RISK = 0.05
_MOST_MEASUREMENTS = 3


@dataclass(frozen=True)
class Method:
    name: str
    systematic: float  # what separates identical kernels in every round, and so the smallest effect
    tolerance: float  # `same` rules out a change of this size


REPLAY = Method("replay", systematic=0.003, tolerance=0.015)
REFERENCE = Method("reference", systematic=0.03, tolerance=0.05)
METHODS = {each.name: each for each in (REPLAY, REFERENCE)}


@dataclass(frozen=True)
class Estimate:
    """New time over old. With too few rounds the interval runs from 0 to infinity."""

    ratio: float
    low: float
    high: float
    verdict: Verdict
    method: str
    was_slower: bool = False  # in this measurement or in one that it follows up

    def allowing(self, tolerance: float) -> "Estimate":
        """With the verdict for someone to whom a slowdown of this fraction does not matter."""
        return replace(self, verdict=_verdict(self.low, self.high, METHODS[self.method], tolerance))

    def __str__(self) -> str:
        return f"{self.ratio - 1:+.2%} ({self.low - 1:+.2%} to {self.high - 1:+.2%})"


def paired(new: Samples, old: Samples, *, cases: int = 1) -> Estimate:
    """For two kernels that were timed in the same rounds. `cases` is how many verdicts the run gives."""
    return _estimate(*_median(_log_ratios(new, old), _outside(len(new), RUN_RISK / cases)), REPLAY)


def referenced(new: Sequence[Session], old: Sequence[Session]) -> Estimate:
    """For two kernels that were timed apart, each in `SESSIONS` sessions beside one reference kernel.

    Unlike kernels answer differently to a power cap, so now and then a whole session is far off.
    Each side's interval therefore spans its sessions, but for the lowest and the highest.
    """
    new_median, new_below, new_above = _across(new)
    old_median, old_below, old_above = _across(old)
    below, above = math.hypot(new_below, old_above), math.hypot(new_above, old_below)
    return _estimate(new_median - old_median, below, above, REFERENCE)


def confirmed(first: Estimate, again: Callable[[], Estimate]) -> Estimate:
    """Measures a suspect or an unclear case again. `slower` stands only when it has been seen twice."""
    seen = [first]
    while seen[-1].verdict not in ("same", "faster"):
        if sum(each.verdict == "slower" for each in seen) == 2:
            return replace(seen[-1], was_slower=True)
        if len(seen) == _MOST_MEASUREMENTS:
            was_slower = any(each.verdict == "slower" for each in seen)
            return replace(seen[-1], verdict="inconclusive", was_slower=was_slower)
        seen.append(again())
    return seen[-1]


def _log_ratios(times: Samples, others: Samples) -> list[float]:
    return [math.log(time / other) for time, other in zip(times, others, strict=True)]


def _across(sessions: Sequence[Session]) -> tuple[float, float, float]:
    """Only the last third of a session counts, since the clocks are still falling before it.

    Noisy sessions can agree by chance, so the interval is never narrower than that of all their rounds.
    """
    rounds = [_log_ratios(*session)[2 * len(session[0]) // 3 :] for session in sessions]
    medians, pooled = list(map(statistics.median, rounds)), [ratio for each in rounds for ratio in each]
    median, below, above = _median(medians, 1 if len(sessions) >= SESSIONS else -1)
    _, least_below, least_above = _median(pooled, _outside(len(pooled), _POOLED_RISK))
    return median, max(below, least_below), max(above, least_above)


def _median(values: Samples, outside: int) -> tuple[float, float, float]:
    """The median, and how far below and above it the values reach without the `outside` furthest."""
    ordered, median = sorted(values), statistics.median(values)
    if outside < 0:
        return median, math.inf, math.inf
    return median, median - ordered[outside], ordered[-1 - outside] - median


@functools.cache
def _outside(count: int, risk: float) -> int:
    """How many samples may lie beyond each end of the interval: the sign test's critical value."""
    outside, ways = -1, 1
    while ways / 2**count <= risk / 2:
        outside += 1
        ways += math.comb(count, outside + 1)
    return outside


def _estimate(median: float, below: float, above: float, method: Method) -> Estimate:
    low = math.exp(median - math.hypot(below, method.systematic))
    high = math.exp(median + math.hypot(above, method.systematic))
    return Estimate(math.exp(median), low, high, _verdict(low, high, method, 0), method.name)


def _verdict(low: float, high: float, method: Method, allowed: float) -> Verdict:
    if low > 1 + allowed:
        return "slower"
    if high < 1:
        return "faster"
    is_narrow = 1 - method.tolerance < low and high < 1 + allowed + method.tolerance
    return "same" if is_narrow else "inconclusive"
