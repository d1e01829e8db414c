"""The verdicts on a run's cases against a baseline, as JSON and as text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gemmcheck.checker.text import describe_finding
from gemmcheck.core.results import Finding
from gemmcheck.support.errors import Exit
from gemmcheck.timing import serialization
from gemmcheck.timing.baseline import Baseline, BaselineCase, CaseKey, Trend

_METHODS = {"replay": "timed side by side", "reference": "timed against a reference kernel"}


def describe_change(changed: str | None, old_winner: str | None, is_offered: bool | None) -> str | None:
    if changed != "winner":
        return {"code": "the machine code changed", "neither": "the machine code is the same"}.get(
            changed or ""
        )
    fates = {True: " is still offered, but lost", False: " is no longer offered as it was", None: " lost"}
    return f"the baseline's fastest kernel, {old_winner},{fates[is_offered]}"


@dataclass(kw_only=True)
class CaseResult:
    """One case. Figures are median microseconds, or executed instructions summed over the candidates."""

    problem: str
    backend: str
    verdict: str
    old: float | None = None
    new: float | None = None
    ratio: float | None = None
    interval: list[float] | None = None
    method: str | None = None
    changed: str | None = None  # None where the code cannot be seen
    winner: str | None = None
    old_winner: str | None = None
    old_winner_offered: bool | None = None  # with the same machine code, and right
    tflops: float | None = None
    note: str | None = None
    l2: str | None = None  # for timings
    trend: Trend = field(default_factory=Trend)
    warnings: list[str] = field(default_factory=list)  # about several runs together; they fail nothing
    findings: list[Finding] = field(default_factory=list)

    @property
    def key(self) -> CaseKey:
        return self.problem, self.backend

    def timing_text(self) -> str:
        parts = []
        if self.new is not None:
            before = "" if self.old is None else f", and took {self.old:.2f} us in the baseline"
            parts.append(f"{self.winner} takes {self.new:.2f} us ({self.tflops:.3g} TFLOP/s){before}")
        if self.ratio is not None and self.interval:
            low, high = (f"{end - 1:+.2%}" for end in self.interval)
            how = _METHODS.get(self.method or "", "measured")
            parts.append(f"{how}, the change is {self.ratio - 1:+.2%} ({low} to {high})")
        change = describe_change(self.changed, self.old_winner, self.old_winner_offered)
        return "; ".join(filter(None, [*parts, change, self.note]))

    def cost_text(self) -> str:
        figures = [f"{figure:,.0f}" for figure in (self.old, self.new) if figure is not None]
        return "; ".join([f"{' -> '.join(figures)} instructions", *([self.note] if self.note else [])])


def vanished(old: BaselineCase) -> CaseResult:
    problem, backend = old.key
    finding = Finding("vanished", f"{problem} on {backend} is in the baseline, but is no longer measured")
    return CaseResult(
        problem=problem, backend=backend, verdict="vanished", old=old.figure, findings=[finding]
    )


def unmeasured(old: BaselineCase, reason: str) -> CaseResult:
    problem, backend = old.key
    note = f"not measured: {reason}"
    return CaseResult(problem=problem, backend=backend, verdict="inconclusive", old=old.figure, note=note)


@dataclass(frozen=True)
class BaselineComparison:
    old: Baseline | None
    new: Baseline
    case_results: list[CaseResult]

    @property
    def findings(self) -> list[Finding]:
        return [finding for each in self.case_results for finding in each.findings]

    @property
    def why_incomplete(self) -> str | None:
        """Why the comparison did not take place in full. A wide interval here and there does not count."""
        if self.old is None:
            return None
        for each in self.case_results:
            if each.verdict == "inconclusive" and each.ratio is None:
                return f"{each.problem} on {each.backend} was not compared with the baseline; {each.note}"
        if all(each.verdict in ("new", "inconclusive") for each in self.case_results):
            return "no case of the baseline was compared to a conclusion"
        return None

    @property
    def exit_status(self) -> Exit:
        return Exit.FINDING if self.findings else Exit.CANNOT_CHECK if self.why_incomplete else Exit.OK

    @property
    def changed_versions(self) -> dict[str, list[str | None]]:
        if self.old is None:
            return {}
        old, new = self.old.target.versions, self.new.target.versions
        if "inductor" not in old:  # older files have no hash of it
            new = {name: version for name, version in new.items() if name != "inductor"}
        return {name: [old.get(name), new.get(name)] for name in old | new if old.get(name) != new.get(name)}

    def to_json(self) -> dict[str, Any]:
        emulated = self.new.target.emulated
        history = {key: self.old.history(case) for key, case in self.old.cases.items()} if self.old else {}
        return {
            "target": self.new.target.name,
            "emulated": emulated,
            "kind": "cost" if emulated else "timing",
            "unit": "instructions" if emulated else "microseconds",
            "l2": None if emulated else self.new.l2,
            "old": self.old and {"saved": self.old.saved, "versions": self.old.target.versions},
            "new": {"saved": self.new.saved, "versions": self.new.target.versions},
            "changed_versions": self.changed_versions,
            "findings": serialization.dump(self.findings),
            "cases": [
                {**serialization.dump(each), "history": serialization.dump(history.get(each.key, []))}
                for each in self.case_results
            ],
        }

    def lines(self) -> Iterator[str]:
        emulated = self.new.target.emulated
        against = f", against the baseline of {self.old.saved}" if self.old else ""
        cache = "" if emulated else f", with a {self.new.l2} L2 cache"
        yield f"{'costs' if emulated else 'timings'} on {self.new.target}{against}{cache}"
        for name, (old, new) in self.changed_versions.items():
            yield f"{name} changed: {old or 'none'} -> {new or 'none'}"
        for each in self.case_results:
            details = each.cost_text() if emulated else each.timing_text()
            yield f"{each.verdict:<12} {each.problem} {each.backend}: {details}".removesuffix(": ")
            if emulated:
                yield from (f"  {describe_finding(finding)}" for finding in each.findings)
            yield from (f"  warning: {warning}" for warning in each.warnings)
        counts = Counter(each.verdict for each in self.case_results)
        yield "cases: " + (", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "none")
