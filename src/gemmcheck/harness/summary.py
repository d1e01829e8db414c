"""The lines that open and close a run on the terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest

from gemmcheck.checker.text import describe_target
from gemmcheck.core.target import Target
from gemmcheck.harness.results import LEDGER
from gemmcheck.harness.run import RUN


def pytest_report_header(config: pytest.Config) -> str:
    run = config.stash[RUN]
    return f"gemmcheck: target {run.target_name}, {run.tier} tier, seed {run.seed}"


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    ledger = config.stash[LEDGER]
    if ledger.targets:
        terminalreporter.section("gemmcheck")
        for target in ledger.targets:
            terminalreporter.line(describe_target(Target.from_json(target)))
        for line in _lines(ledger.to_json()):
            terminalreporter.line(line)


def _lines(run: dict[str, Any]) -> Iterator[str]:
    yield from run["toolchains"]
    backends = ", ".join(f"{count} {name}" for name, count in run["kernels_by_backend"].items())
    kernels = f"{run['kernels_executed']} distinct kernels executed ({backends})"
    yield f"{run['tier']} tier, seed {run['seed']}: {kernels}"
    yield "candidates: " + ", ".join(
        f"{count} {status}" for status, count in run["candidates_by_status"].items()
    )
    known = Counter(finding["known"] for finding in run["findings"])
    yield f"findings: {known.pop(None, 0)} new, {known.total()} known"
    yield from (f"  known issue {name}: {count}" for name, count in sorted(known.items()))
    for name in run["stale_known_issues"]:
        yield f"known issue {name} no longer reproduces: narrow or remove its entry in known_issues.toml"
    yield from run["notes"]
