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
NO_SPARE_TIME = "no time was left for more"
_NIGHTLY_SHARE = "50"
_NARROW_SCOPES = {"package", "module", "class"}


def cut(results: RunResults) -> list[str]:
    """The tests that the budget left no time for."""
    return [test["id"] for test in results.tests if (test["outcome"], test["message"]) == ("skipped", SPENT)]


class Budget:
    def __init__(self, config: pytest.Config, seconds: float, least_share: float) -> None:
        self._config, self._least_share = config, least_share
        self._deadline = time.monotonic() + seconds

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """A duration, since other machines have other clocks and a replacement worker starts late."""
        node.workerinput["gemm_seconds_left"] = self._deadline - time.monotonic()

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Lower tiers go first. Each tier is shuffled, so that no test is always in the part that is cut."""
        items.sort(key=self._rank)

    def _rank(self, item: pytest.Item) -> tuple[int, str]:
        if item.get_closest_marker("spare_time"):
            return len(TIERS), ""
        marker = item.get_closest_marker("tier")
        definitions = item._fixtureinfo.name2fixturedefs.values() if isinstance(item, pytest.Function) else ()
        # Tests that share a module's fixtures stay together, or each would set them up again.
        shares = any(each[-1].scope in _NARROW_SCOPES for each in definitions)
        unit = item.nodeid.partition("::")[0] if shares else item.nodeid
        return TIERS.index(marker.args[0]) if marker else 0, cache.digest(self._config.stash[RUN].seed, unit)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if time.monotonic() >= self._deadline:
            pytest.skip(NO_SPARE_TIME if item.get_closest_marker("spare_time") else SPENT)

    def _shortfall(self) -> str | None:
        """Tests that do not apply to this machine count on neither side."""
        results = self._config.stash[RESULTS]
        ran = sum(test["outcome"] != "skipped" for test in results.tests)
        due = ran + len(cut(results))
        if due > ran and (not ran or ran < self._least_share * due):
            return f"only {ran} of {due} tests ran, and --gemm-min-share is {100 * self._least_share:g}%"
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._shortfall():
            session.exitstatus = session.exitstatus or Exit.CANNOT_CHECK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if names := cut(self._config.stash[RESULTS]):
            line = f"gemmcheck: incomplete, {SPENT}; tests not checked: {len(names)}"
            terminalreporter.line(line, yellow=True)
        if shortfall := self._shortfall():
            terminalreporter.line(f"could not check: {shortfall}", red=True)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "spare_time: runs last, in what is left of --gemm-budget")
    share = config.option.gemm_min_share or config.stash[RUN].by_tier("0", "0", _NIGHTLY_SHARE)
    if not 0 <= (percent := _number(share.strip().removesuffix("%"))) <= 100:
        raise pytest.UsageError(f"--gemm-min-share {share!r} is not a percentage from 0 to 100")
    if (text := config.option.gemm_budget) is None:
        return
    if not 0 < (minutes := _number(text)) < math.inf:
        raise pytest.UsageError(f"--gemm-budget {text!r} is not a number of minutes above 0")
    seconds = getattr(config, "workerinput", {}).get("gemm_seconds_left", 60 * minutes)
    config.pluginmanager.register(Budget(config, seconds, percent / 100))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
