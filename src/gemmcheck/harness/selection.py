"""Which tests run: tiers and needs. A test whose `case` parameter is a `Request` starts ahead of its turn."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from gemmcheck.checker import Request
from gemmcheck.harness.run import RUN, TIERS, SuiteRun

_MARKERS = (
    "tier(name): runs from this tier up; smoke by default",
    "needs(*what): skipped without gpu, rocm, mi, emulator, tf32, fp8, grouped or ck",
    "known_issue(id, may_be_absent=False): shows this entry of known_issues.toml; it is reported if not",
)
DESELECTED = pytest.StashKey[Counter[str]]()  # how many tests, by the reason
_FOLLOWING = pytest.StashKey[pytest.Item | None]()


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    config.stash[DESELECTED] = Counter()


def pytest_deselected(items: Sequence[pytest.Item]) -> None:
    for item in items:
        is_above = TIERS.index(_tier(item)) > TIERS.index(item.config.stash[RUN].tier)
        item.config.stash[DESELECTED]["in a higher tier" if is_above else "left out by the options"] += 1


def pytest_sessionfinish(session: pytest.Session) -> None:
    if hasattr(session.config, "workeroutput"):  # under xdist, only the workers collect
        session.config.workeroutput["gemm_deselected"] = dict(session.config.stash[DESELECTED])


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    node.config.stash[DESELECTED] |= Counter(getattr(node, "workeroutput", {}).get("gemm_deselected", {}))


def pytest_itemcollected(item: pytest.Item) -> None:
    """A known issue's id selects its tests with -k. A part of one, such as bmm, must not."""
    item.extra_keyword_matches.update(_named_issues(item))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    tiers = TIERS[: TIERS.index(config.stash[RUN].tier) + 1]
    included = {item for item in items if _tier(item) in tiers or _named_issues(item)}
    config.hook.pytest_deselected(items=[item for item in items if item not in included])
    items[:] = [item for item in items if item in included]


def _named_issues(item: pytest.Item) -> set[str]:
    named = re.findall(r"[\w-]+", item.config.option.keyword.lower())
    return {marker.args[0] for marker in item.iter_markers("known_issue")}.intersection(named)


def pytest_collection_finish(session: pytest.Session) -> None:
    for item, following in itertools.pairwise([*session.items, None]):
        assert item is not None
        item.stash[_FOLLOWING] = following


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    if hasattr(item.config, "workerinput"):  # an xdist worker learns its tests one at a time
        item.stash[_FOLLOWING] = nextitem
        if nextitem:
            nextitem.stash[_FOLLOWING] = None


def pytest_runtest_setup(item: pytest.Item) -> None:
    run = item.config.stash[RUN]
    if reason := _unmet_need(item, run):
        pytest.skip(reason)
    if _case(item):
        upcoming = itertools.islice(_onward(item), run.checker.pool.size + 3)
        run.start_early(case for each in upcoming if (case := _case(each)) and not _unmet_need(each, run))


def _onward(item: pytest.Item | None) -> Iterator[pytest.Item]:
    while item:
        yield item
        item = item.stash[_FOLLOWING]


def _tier(item: pytest.Item) -> str:
    marker = item.get_closest_marker("tier")
    return TIERS[TIERS.index(marker.args[0]) if marker else 0]


def _unmet_need(item: pytest.Item, run: SuiteRun) -> str | None:
    needs = [need for marker in item.iter_markers("needs") for need in marker.args]
    return next(filter(None, map(run.lacks, needs)), None)


def _case(item: pytest.Item) -> Request | None:
    case = item.callspec.params.get("case") if hasattr(item, "callspec") else None
    return case if isinstance(case, Request) else None
