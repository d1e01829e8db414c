"""A run's timings or costs beside the baseline's, ready to be laid out as a table."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from gemmcheck.timing.comparison import describe_change

_VERDICTS = ("slower", "worse", "vanished", "inconclusive", "faster", "better", "new", "same")
_TIMING_CAVEAT = (
    "The change is measured side by side, which cancels drift. The times come from separate runs, "
    "so their ratio can differ from it."
)
_COST_CAVEAT = (
    "These are instructions that the emulator executed, summed over the candidates. They are not time."
)
_CHART_WIDTH, _CHART_HEIGHT = 100, 20
_WIDEST_CHANGE = 0.1  # the ends of an interval's axis
_LEAST_RANGE = 0.1  # of a history's axis, so that noise does not look like a trend


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class TableRow:
    problem: str
    backend: str
    verdict: str
    old: str
    new: str
    change: str
    tflops: str
    remarks: list[str]
    interval: list[float]  # its ends on the chart, where no change is in the middle
    history: list[ChartPoint]


class BaselineTable:
    def __init__(self, baseline: dict[str, Any]) -> None:
        self.timed = baseline["kind"] == "timing"
        self.title = "Timings" if self.timed else "Costs"
        self.unit = "µs" if self.timed else "instructions"
        self.caveat = _TIMING_CAVEAT if self.timed else _COST_CAVEAT
        cases = sorted(baseline["cases"], key=_urgency)
        self.rows = [self._row(case) for case in cases]
        self.counts = Counter(row.verdict for row in self.rows)
        old, changed = baseline["old"], baseline["changed_versions"]
        self.setting = [
            f"Against the baseline saved {old['saved']}."
            if old
            else "No baseline was given to compare with.",
            *([f"Timed with a {baseline.get('l2') or 'warm'} L2 cache."] if self.timed else []),
            *(
                f"Warning: {case['problem']} on {case['backend']}: {warning}."
                for case in cases
                for warning in case.get("warnings", ())
            ),
            *(f"{name} changed from {before} to {after}." for name, (before, after) in changed.items()),
            *([f"Saved to {baseline['saved_to']}."] if baseline["saved_to"] else []),
        ]

    def _row(self, case: dict[str, Any]) -> TableRow:
        interval = case["interval"] or []
        change = _percent(case["ratio"]) if case["ratio"] else ""
        earlier = [(f"{each['saved']} {_versions(each)}", each["value"]) for each in case["history"]]
        return TableRow(
            problem=case["problem"],
            backend=case["backend"],
            verdict=case["verdict"],
            old=self._figure(case["old"]),
            new=self._figure(case["new"]),
            change=change + (f" ({' to '.join(map(_percent, interval))})" if interval else ""),
            tflops=f"{case['tflops']:,.1f}" if case["tflops"] else "",
            remarks=_remarks(case),
            interval=[_across(ratio) for ratio in interval],
            history=self._chart([each for each in [*earlier, ("this run", case["new"])] if each[1]]),
        )

    def _figure(self, value: float | None) -> str:
        return "" if value is None else f"{value:,.{2 if self.timed else 0}f}"

    def _chart(self, history: list[tuple[str, float]]) -> list[ChartPoint]:
        if len(history) < 2:
            return []
        low, high = (extreme(value for _, value in history) for extreme in (min, max))
        extent = max(high - low, _LEAST_RANGE * high)
        return [
            ChartPoint(
                round(_CHART_WIDTH * index / (len(history) - 1), 1),
                round(_CHART_HEIGHT * (0.5 - (value - (low + high) / 2) / extent), 1),
                f"{self._figure(value)} {self.unit}: {label}",
            )
            for index, (label, value) in enumerate(history)
        ]


def _urgency(case: dict[str, Any]) -> tuple[int, float]:
    return _VERDICTS.index(case["verdict"]), -abs(math.log(case["ratio"] or 1))


def _percent(ratio: float) -> str:
    return f"{ratio - 1:+.1%}"


def _across(ratio: float) -> float:
    return round(_CHART_WIDTH / 2 * (1 + min(max((ratio - 1) / _WIDEST_CHANGE, -1), 1)), 1)


def _versions(saved: dict[str, Any]) -> str:
    return ", ".join(f"{name} {saved['versions'].get(name)}" for name in ("torch", "triton"))


def _remarks(case: dict[str, Any]) -> list[str]:
    is_dull = (case["changed"], case["verdict"]) == ("neither", "same")
    change = describe_change(case["changed"], case["old_winner"], case.get("old_winner_offered"))
    method = "timed against a reference kernel" if case["method"] == "reference" else None
    return list(filter(None, [case["winner"], None if is_dull else change, method, case["note"]]))
