"""`--gemm-budget MINUTES`: no test starts once the time is spent, and the seed decides which go first."""

import math
import time
from typing import Any

import pytest

from gemmcheck.harness.results import RESULTS, RunResults
from gemmcheck.harness.run import RUN, TIERS
from gemmcheck.support import cache
from gemmcheck.support.errors import Exit

SPENT = "the time budget was spent"
_NARROW_SCOPES = {"package", "module", "class"}


def cut(results: RunResults) -> list[str]:
    """The tests that the budget left no time for."""
    return [test["id"] for test in results.tests if (test["outcome"], test["message"]) == ("skipped", SPENT)]


class Budget:
    def __init__(self, config: pytest.Config, seconds: float) -> None:
        self._config = config
        self._deadline = time.monotonic() + seconds

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """A duration, since other machines have other clocks and a replacement worker starts late."""
        node.workerinput["gemm_seconds_left"] = self._deadline - time.monotonic()

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Lower tiers go first. Each tier is shuffled, so that no test is always in the part that is cut."""
        items.sort(key=self._rank)

    def _rank(self, item: pytest.Item) -> tuple[int, str]:
        marker = item.get_closest_marker("tier")
        definitions = item._fixtureinfo.name2fixturedefs.values() if isinstance(item, pytest.Function) else ()
        # Tests that share a module's fixtures stay together, or each would set them up again.
        shares = any(each[-1].scope in _NARROW_SCOPES for each in definitions)
        unit = item.nodeid.partition("::")[0] if shares else item.nodeid
        return TIERS.index(marker.args[0]) if marker else 0, cache.digest(self._config.stash[RUN].seed, unit)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if time.monotonic() >= self._deadline:
            pytest.skip(SPENT)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        results = self._config.stash[RESULTS]
        if cut(results) and all(test["outcome"] == "skipped" for test in results.tests):
            session.exitstatus = session.exitstatus or Exit.CANNOT_CHECK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if names := cut(self._config.stash[RESULTS]):
            line = f"gemmcheck: incomplete, {SPENT}; tests not checked: {len(names)}"
            terminalreporter.line(line, yellow=True)


def pytest_configure(config: pytest.Config) -> None:
    if (text := config.option.gemm_budget) is None:
        return
    try:
        minutes = float(text)
    except ValueError:
        minutes = math.nan
    if not 0 < minutes < math.inf:
        raise pytest.UsageError(f"--gemm-budget {text!r} is not a number of minutes above 0")
    seconds = getattr(config, "workerinput", {}).get("gemm_seconds_left", 60 * minutes)
    config.pluginmanager.register(Budget(config, seconds))
