"""Hypothesis, seeded and without its database, deadline or health checks."""

from collections.abc import Callable
from typing import TypeVar

import hypothesis
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


def run_property(
    strategy: SearchStrategy[T], test: Callable[[T], None], count: int, seed: int | str, *, shrink: bool
) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
        deadline=None,
        database=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def holds(value: T) -> None:
        test(value)

    holds()


def draw(strategy: SearchStrategy[T], count: int, seed: int | str) -> list[T]:
    """The values that `run_property` would try, so that slow checks can share a process or overlap."""
    values: list[T] = []
    run_property(strategy, values.append, count, seed, shrink=False)
    return values
