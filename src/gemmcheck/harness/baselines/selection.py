"""Which timing and cost tests run, on which problems, and which cases of the baseline that leaves out."""

from collections.abc import Generator, Sequence
from pathlib import Path

import pytest

from gemmcheck.harness.baselines.comparison import BASELINES
from gemmcheck.harness.run import RUN
from gemmcheck.harness.workload import WORKLOAD
from gemmcheck.problem import Problem
from gemmcheck.support.files import SUITES
from gemmcheck.timing.baseline import CaseKey

_MARKER = (
    "baseline(*problems, workload=ops): measures each as `problem`, and those of --gemm-shapes with these ops"
)
_BENCHMARK_OPTIONS = (
    "benchmark_only",
    "benchmark_enable",
    "benchmark_save",
    "benchmark_autosave",
    "benchmark_json",
    "benchmark_compare",
    "benchmark_histogram",
)


def key_of(item: pytest.Item) -> CaseKey | None:
    if item.get_closest_marker("baseline") is None or not hasattr(item, "callspec"):
        return None
    return str(item.callspec.params["problem"]), item.callspec.params["backend"].name


def suite_of(item: pytest.Item) -> str:
    """The test's file, wherever the suites are installed."""
    return Path(*item.path.parts[-2:]).as_posix()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("baseline"):
        workload = metafunc.config.stash[WORKLOAD]
        problems: list[Problem] = list(marker.args)
        problems += [
            each for each in (workload.calls if workload else ()) if each.op in marker.kwargs["workload"]
        ]
        metafunc.parametrize("problem", [each for each in dict.fromkeys(problems) if each.flops], ids=str)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    yield
    if not all(map(key_of, items)):  # a selection of these tests alone asks for them
        unwanted = {item for item in items if key_of(item) and not _is_wanted(item)}
        config.hook.pytest_deselected(items=list(unwanted))
        items[:] = [item for item in items if item not in unwanted]
    left_out = _left_out(config, collected, items)
    config.stash[BASELINES].left_out = left_out
    if hasattr(config, "workeroutput"):
        config.workeroutput["gemm_left_out"] = list(left_out)


def _is_wanted(item: pytest.Item) -> bool:
    """Costs say nothing without a baseline. Timings are a part of the higher tiers."""
    config = item.config
    if config.stash[BASELINES].requested:
        return True
    asked = config.stash[RUN].tier != "smoke" or any(map(config.getoption, _BENCHMARK_OPTIONS))
    return asked and "benchmark" in getattr(item, "fixturenames", ())


def _left_out(
    config: pytest.Config, collected: Sequence[pytest.Item], selected: Sequence[pytest.Item]
) -> set[CaseKey]:
    """The cases that were deselected, or whose file was not named or only in part. They have not vanished."""
    cases = {key: case for each in config.stash[BASELINES].earlier for key, case in each.cases.items()}
    narrowed = {Path(word.partition("::")[0]).resolve() for word in config.args if "::" in word}
    whole = {suite_of(item) for item in collected if item.path.resolve() not in narrowed}
    known = set(map(key_of, collected))
    return {
        key
        for key, case in cases.items()
        if key in known or (case.suite not in whole and (SUITES / case.suite).is_file())
    } - set(map(key_of, selected))
