"""A cheap subset of some items in which every trait of any of them still occurs."""

import heapq
from collections.abc import Collection, Hashable, Mapping
from typing import TypeVar

from gemmcheck.core.candidate import Tile
from gemmcheck.problem import Problem

T = TypeVar("T", bound=Hashable)


def covering_subset(
    traits: Mapping[T, Collection[Hashable]], costs: Mapping[T, float], met: Collection[Hashable] = ()
) -> list[T]:
    """Greedy: each item adds the most traits for its cost. Those in `met` are not needed again."""
    items, seen, chosen = list(traits), set(met), []

    def rank(number: int) -> tuple[float, int]:
        return -sum(trait not in seen for trait in traits[items[number]]) / costs[items[number]], number

    heap = sorted(map(rank, range(len(items))))
    while heap:
        current = rank(heapq.heappop(heap)[1])
        if not current[0]:
            continue
        if heap and current > heap[0]:  # ranks only get worse, so the rest need not be recomputed yet
            heapq.heappush(heap, current)
        else:
            chosen.append(items[current[1]])
            seen.update(traits[chosen[-1]])
    return chosen


def cost_of(problem: Problem, tile: Tile | None) -> float:
    """Roughly the time to build and emulate a kernel, where 1 is a small tile on a small problem."""
    area = tile.m * tile.n if tile else 0
    return 1 + area / 8192 + problem.flops / (area or 1024) / 50_000
