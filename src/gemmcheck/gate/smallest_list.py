"""The fewest configs that serve a workload nearly as well as all of them."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MOST_SUBSETS = 300_000  # of one size; a few seconds


def shortest(costs: NDArray[np.float64], tolerance: float) -> tuple[list[int], bool]:
    """The chosen columns, and whether it is proven that no fewer would do.

    A row is a problem and a column is a config. The cost is infinite where the config cannot run.
    """
    limit = costs.min(axis=1).sum() * (1 + tolerance)
    # Finite, so that covering one more problem counts as progress.
    costs = np.minimum(costs, 2 * limit)

    def total(columns: Sequence[int]) -> float:
        return costs[:, columns].min(axis=1).sum() if columns else math.inf

    useful = _undominated(costs)
    for size in range(1, len(useful) + 1):
        if math.comb(len(useful), size) > _MOST_SUBSETS:
            break
        best = min(itertools.combinations(useful, size), key=total)
        if total(best) <= limit:
            return list(best), True
    chosen: list[int] = []
    while total(chosen) > limit:
        chosen.append(min(useful, key=lambda column: total([*chosen, column])))
    for column in list(chosen):
        if total(rest := [each for each in chosen if each != column]) <= limit:
            chosen = rest
    return sorted(chosen), len(chosen) == size


def _undominated(costs: NDArray[np.float64]) -> list[int]:
    """Leaves out each config that is nowhere faster than some other one. Of equals, the first stays."""
    kept: list[int] = []
    for column in np.argsort(costs.sum(axis=0), kind="stable"):
        if not (costs[:, kept] <= costs[:, [column]]).all(axis=0).any():
            kept.append(int(column))
    return sorted(kept)
