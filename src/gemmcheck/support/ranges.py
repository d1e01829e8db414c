"""Sets of numbers as short text."""

import numpy as np
from numpy.typing import ArrayLike

_MOST_RANGES = 6


def describe_ranges(numbers: ArrayLike) -> str:
    """Such as 0-3,8,...,60-63. There must be at least one number."""
    ordered = np.unique(numbers)
    breaks = np.flatnonzero(np.diff(ordered) > 1)
    runs = np.stack([ordered[np.append(0, breaks + 1)], ordered[np.append(breaks, -1)]], axis=1)
    shown = runs if len(runs) <= _MOST_RANGES else runs[[*range(_MOST_RANGES - 1), -1]]
    texts = [str(first) if first == last else f"{first}-{last}" for first, last in shown.tolist()]
    return ",".join(texts if shown is runs else [*texts[:-1], "...", texts[-1]])
