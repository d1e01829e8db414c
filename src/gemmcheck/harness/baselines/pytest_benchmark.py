"""Gives device times to pytest-benchmark, and keeps a comparison that it did not make from passing."""

import itertools
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import pytest

from gemmcheck.harness.baselines.comparison import BASELINES, fail_closing_test
from gemmcheck.problem import Problem
from gemmcheck.support.errors import Exit

_XDIST = "pytest-benchmark measures nothing under xdist; run the timings in a pass of their own, without -n"
_elapsed = 0.0


def device_clock() -> float:
    """Stands in for the host's clock. It advances by one measured sample in each of the fixture's rounds."""
    return _elapsed


class BenchmarkRecorder:
    """pytest-benchmark's fixture and options, for times that a worker has measured on the device."""

    def __init__(self, config: pytest.Config, fixture: Any) -> None:
        self._fixture = fixture
        self.seconds = float(config.option.benchmark_max_time)
        self.obstacle = None
        if fixture.disabled:
            self.obstacle = _XDIST if hasattr(config, "workerinput") else "--benchmark-disable is given"

    def record(self, problem: Problem, microseconds: Sequence[float], facts: Mapping[str, Any]) -> None:
        samples = itertools.cycle(microseconds)  # --benchmark-cprofile makes further calls

        def advance() -> None:
            global _elapsed
            _elapsed += next(samples) / 1e6

        self._fixture.group = str(problem)
        self._fixture.params = {**self._fixture.params, "problem": str(problem)}
        self._fixture.params["backend"] = self._fixture.params["backend"].name
        self._fixture.extra_info.update(facts)
        self._fixture.pedantic(advance, rounds=len(microseconds))


def pytest_itemcollected(item: pytest.Item) -> None:
    if "timings" in getattr(item, "fixturenames", ()):
        item.add_marker(pytest.mark.benchmark(timer=device_clock))


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    old = config.stash[BASELINES].old
    compares = (
        config.option.benchmark_compare or config.option.benchmark_compare_fail or (old and old.timings)
    )
    if compares and config.pluginmanager.has_plugin("dsession"):
        pytest.exit(f"timings cannot be compared: {_XDIST}", Exit.BAD_INPUT)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    outcome = yield
    config = session.config
    if config.option.benchmark_compare and not config.option.collectonly:
        benchmarks = config.pluginmanager.get_plugin("pytest-benchmark")
        assert benchmarks is not None
        saved = {name for names in benchmarks.compared_mapping.values() for name in names}
        if not any(each.fullname in saved for each in benchmarks.benchmarks):
            message = (
                "could not check: --benchmark-compare found no timing both in this run and in a saved one"
            )
            fail_closing_test(session, message, {} if session.testsfailed else {"stopped": message})
    return outcome
