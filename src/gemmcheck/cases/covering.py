"""Covering arrays: few rows in which every pair of values of any two factors occurs."""

import itertools
import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

Row = dict[str, Any]
Feature = tuple[str, Hashable]  # a factor and its value


def covering_array(
    factors: Mapping[str, Sequence[Hashable]],
    allowed: Callable[[Row], bool] = lambda row: True,
    *,
    paired: Iterable[tuple[str, str]] | None = None,
) -> list[Row]:
    """The same arguments give the same rows.

    `allowed` is also asked about rows that lack some factors, and must accept exactly those that can be
    completed. Given `paired`, only those pairs of factors meet in every way.
    Every other value occurs at least once.
    """
    pairs = list(itertools.combinations(factors, 2) if paired is None else paired)
    wanted = [frozenset([(name, value)]) for name, values in factors.items() for value in values]
    wanted[:0] = [
        frozenset(zip(pair, values, strict=True))
        for pair in sorted(pairs, key=lambda pair: -len(factors[pair[0]]) * len(factors[pair[1]]))
        for values in itertools.product(*(factors[name] for name in pair))
    ]
    missing = dict.fromkeys(each for each in wanted if allowed(dict(each)))
    chance, rows = random.Random(0), []
    while missing:
        row = dict(next(iter(missing)))
        for name in chance.sample(list(factors), len(factors)):
            if name not in row:
                values = [each for each in factors[name] if allowed({**row, name: each})]
                chance.shuffle(values)
                row[name] = max(values, key=lambda value: _gain(row, (name, value), missing))
        for covered in combinations_of(row.items()):
            missing.pop(covered, None)
        rows.append({name: row[name] for name in factors})
    return rows


def combinations_of(features: Iterable[Feature]) -> set[frozenset[Feature]]:
    """Each feature alone, and each pair."""
    return set(map(frozenset, itertools.combinations_with_replacement(features, 2)))


def _gain(row: Row, feature: Feature, missing: Mapping[frozenset[Feature], None]) -> int:
    return sum(frozenset((feature, other)) in missing for other in (feature, *row.items()))
