"""What a change gains on a workload. Winners are chosen on one set of samples and judged on another."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.smallest_list import shortest
from gemmcheck.problem import Problem
from gemmcheck.timing.intervals import Estimate, Samples, paired

TOLERANCE = 0.01


@dataclass(frozen=True)
class ProblemTimings:
    """An arm is one kernel: an index into both lists of samples. Configs with the same code share an arm."""

    problem: Problem
    calls: int
    base: dict[TritonConfig, int]
    new: dict[TritonConfig, int]
    aten: int
    choosing: Sequence[Samples]
    judging: Sequence[Samples]

    def fastest(self, arms: Iterable[int]) -> int:
        return min(arms, key=self.time)

    def time(self, arm: int) -> float:
        return statistics.median(self.choosing[arm])


@dataclass(frozen=True)
class Winners:
    """The two sides' winners on one problem."""

    problem: Problem
    calls: int
    base: TritonConfig
    new: TritonConfig
    base_microseconds: float
    estimate: Estimate


@dataclass(frozen=True)
class Contribution:
    """The problems that one config wins, or used to, and what they do to the whole workload's time."""

    wins: int
    estimate: Estimate | None


@dataclass(frozen=True)
class SmallestList:
    configs: list[TritonConfig]
    proven: bool  # that no shorter one would do
    estimate: Estimate  # against the best of both lists


class Benefit:
    """Every estimate is the workload's time after the change over its time before, weighted by calls."""

    def __init__(self, timings: Sequence[ProblemTimings]) -> None:
        self._timings = timings
        self._base = [each.fastest(each.base.values()) for each in timings]
        self._new = [each.fastest(each.new.values()) for each in timings]
        self.total = self._estimate(self._new, self._base)
        self.total_with_aten = self._estimate(self._or_aten(self._new), self._or_aten(self._base))

    def winners(self) -> list[Winners]:
        return [
            Winners(
                each.problem,
                each.calls,
                next(config for config, arm in each.base.items() if arm == base),
                next(config for config, arm in each.new.items() if arm == new),
                statistics.median(each.judging[base]),
                paired(each.judging[new], each.judging[base], cases=len(self._timings)),
            )
            for each, base, new in zip(self._timings, self._base, self._new, strict=True)
        ]

    def share(self, config: TritonConfig, *, removed: bool = False) -> Contribution:
        """A win with the kernel that the other side also chose is none."""
        won = [
            new != base and (each.base.get(config) == base if removed else each.new.get(config) == new)
            for each, base, new in zip(self._timings, self._base, self._new, strict=True)
        ]
        arms = [new if wins else base for wins, base, new in zip(won, self._base, self._new, strict=True)]
        return Contribution(sum(won), self._estimate(arms, self._base) if any(won) else None)

    def smallest(self) -> SmallestList:
        """The fewest configs of either list that keep the workload within `TOLERANCE` of the best."""
        pool = list(dict.fromkeys(config for each in self._timings for config in (*each.base, *each.new)))
        arms = [each.base | each.new for each in self._timings]
        costs = [
            [each.calls * each.time(of[config]) if config in of else np.inf for config in pool]
            for each, of in zip(self._timings, arms, strict=True)
        ]
        columns, proven = shortest(np.array(costs), TOLERANCE)
        chosen = [pool[column] for column in columns]

        def winners(configs: Collection[TritonConfig]) -> list[int]:
            return [
                each.fastest(of[config] for config in configs if config in of)
                for each, of in zip(self._timings, arms, strict=True)
            ]

        return SmallestList(chosen, proven, self._estimate(winners(chosen), winners(pool)))

    def _or_aten(self, arms: Sequence[int]) -> list[int]:
        return [each.fastest((arm, each.aten)) for each, arm in zip(self._timings, arms, strict=True)]

    def _estimate(self, arms: Sequence[int], against: Sequence[int]) -> Estimate:
        return paired(self._rounds(arms), self._rounds(against))

    def _rounds(self, arms: Sequence[int]) -> list[float]:
        """The workload's time in each round."""
        times = [
            [each.calls * time for time in each.judging[arm]]
            for each, arm in zip(self._timings, arms, strict=True)
        ]
        return [sum(one_round) for one_round in zip(*times, strict=False)]
