"""Runs the gate's steps in order, and gives the verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.gate.benefit import TOLERANCE, Benefit, Shortlist
from gemmcheck.gate.changes import Change, Difference
from gemmcheck.gate.findings import Remarks
from gemmcheck.gate.probes import probes
from gemmcheck.gate.runner import Bench
from gemmcheck.gate.safety import Safety
from gemmcheck.gate.sides import Side
from gemmcheck.gate.warnings import raise_concerns
from gemmcheck.gate.workload_timing import time_workload
from gemmcheck.problem import Problem
from gemmcheck.support.errors import Exit


@dataclass(frozen=True)
class CompileTime:
    """What autotuning one problem costs more, on one core."""

    problem: Problem
    seconds: float
    kernels_before: int
    kernels_after: int


@dataclass
class Judgement:
    target: Target
    new: str
    base: str
    difference: Difference
    remarks: Remarks = field(default_factory=Remarks)  # those of no single config
    compile_time: CompileTime | None = None
    benefit: Benefit | None = None
    shortlist: Shortlist | None = None
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Literal["pass", "fail", "needs-timing"]:
        if self.remarks.errors or any(change.remarks.errors for change in self.difference.changes):
            return "fail"
        is_untimed = self.difference.alters_kernels and self.benefit is None
        return "needs-timing" if is_untimed or self.unchecked else "pass"

    def exit_status(self, *, safety_only: bool) -> Exit:
        if self.verdict == "fail":
            return Exit.FINDING
        is_settled = self.verdict == "pass" or (safety_only and not self.unchecked)
        return Exit.OK if is_settled else Exit.CANNOT_CHECK


def judge(bench: Bench, new: Side, base: Side, calls: Mapping[Problem, int], *, timed: bool) -> Judgement:
    probed = probes(new.configs, bench.target)
    difference = Difference(bench, new, base, list(dict.fromkeys([*probed, *calls])))
    judgement = Judgement(bench.target, new.name, base.name, difference)
    Safety(bench, difference).judge(judgement.remarks)
    judgement.unchecked += [reason for change in difference.changes for reason in change.unchecked]
    judgement.unchecked += [
        f"{problem}: {difference.new[problem].crash or 'neither side offers a Triton kernel'}"
        for problem in probed
        if not difference.new[problem].count and not difference.base[problem].count
    ]
    raise_concerns(bench, difference, judgement.remarks)
    judgement.compile_time = _compile_time(bench, difference)
    if timed and calls and not bench.target.emulated and judgement.verdict != "fail":
        timings = time_workload(bench, new, base, calls)
        if len(timings) < len(calls):
            untimed = ", ".join(map(str, calls.keys() - {each.problem for each in timings}))
            judgement.notes.append(f"Not timed, since one side has no Triton kernel that passes: {untimed}")
        if timings:
            weigh(judgement, Benefit(timings))
    return judgement


def weigh(judgement: Judgement, benefit: Benefit) -> None:
    judgement.benefit, judgement.shortlist = benefit, benefit.shortlist()
    if benefit.total.verdict == "slower":
        finding = Finding("slower", f"the workload's time changes by {benefit.total}")
        judgement.remarks.add("error" if benefit.total.low > 1 + TOLERANCE else "warning", finding)
    for change in judgement.difference.changes:
        estimate = benefit.share(change.config).estimate
        if change.kind == "added" and not (estimate and estimate.verdict == "faster"):
            change.remarks.add(
                "warning", Finding("no-benefit", "it gains nothing measurable on this workload")
            )


def _compile_time(bench: Bench, difference: Difference) -> CompileTime | None:
    """On the first problem for which the kernels differ."""
    every: list[Change] = [*difference.changes, *difference.removals]
    touched = {recipe.problem for change in every for recipe in change.kernels}
    problem = next((each for each in difference.problems if each in touched), None)
    if problem is None:
        return None
    new, base = difference.new[problem], difference.base[problem]

    def seconds(fingerprints: set[str]) -> float:
        recipes = [each for each in (*new.recipes, *base.recipes) if each.fingerprint in fingerprints]
        return sum(result.build_seconds for result in bench.map(bench.built, recipes))

    added = seconds(new.fingerprints - base.fingerprints) - seconds(base.fingerprints - new.fingerprints)
    return CompileTime(problem, round(added, 3), base.count, new.count)
