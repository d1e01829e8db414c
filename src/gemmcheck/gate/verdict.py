"""Runs the gate's steps in order, and gives the verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.gate.benefit import TOLERANCE, Benefit, SmallestList
from gemmcheck.gate.changes import Change, Difference
from gemmcheck.gate.findings import GateFindings
from gemmcheck.gate.probes import probes
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.safety import Safety
from gemmcheck.gate.sides import Side
from gemmcheck.gate.warnings import add_warnings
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
class GateResult:
    target: Target
    new: str
    base: str
    difference: Difference
    findings: GateFindings = field(default_factory=GateFindings)  # those of no single config
    compile_time: CompileTime | None = None
    benefit: Benefit | None = None
    smallest: SmallestList | None = None
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Literal["pass", "fail", "needs-timing"]:
        if self.findings.errors or any(change.findings.errors for change in self.difference.changes):
            return "fail"
        is_untimed = self.difference.alters_kernels and self.benefit is None
        return "needs-timing" if is_untimed or self.unchecked else "pass"

    def exit_status(self, *, safety_only: bool) -> Exit:
        if self.verdict == "fail":
            return Exit.FINDING
        is_settled = self.verdict == "pass" or (safety_only and not self.unchecked)
        return Exit.OK if is_settled else Exit.CANNOT_CHECK


def judge(
    runner: KernelRunner, new: Side, base: Side, calls: Mapping[Problem, int], *, timed: bool
) -> GateResult:
    probed = probes(new.configs, runner.target)
    difference = Difference(runner, new, base, list(dict.fromkeys([*probed, *calls])))
    result = GateResult(runner.target, new.name, base.name, difference)
    Safety(runner, difference).judge(result.findings)
    result.unchecked += [reason for change in difference.changes for reason in change.unchecked]
    result.unchecked += [
        f"{problem}: {difference.new[problem].crash or 'neither side offers a Triton kernel'}"
        for problem in probed
        if not difference.new[problem].count and not difference.base[problem].count
    ]
    add_warnings(runner, difference, result.findings)
    result.compile_time = _compile_time(runner, difference)
    if timed and calls and not runner.target.emulated and result.verdict != "fail":
        timings = time_workload(runner, new, base, calls)
        if len(timings) < len(calls):
            untimed = ", ".join(map(str, calls.keys() - {each.problem for each in timings}))
            result.notes.append(f"Not timed, since one side has no Triton kernel that passes: {untimed}")
        if timings:
            weigh(result, Benefit(timings))
    return result


def weigh(result: GateResult, benefit: Benefit) -> None:
    result.benefit, result.smallest = benefit, benefit.smallest()
    if benefit.total.verdict == "slower":
        finding = Finding("slower", f"the workload's time changes by {benefit.total}")
        result.findings.add("error" if benefit.total.low > 1 + TOLERANCE else "warning", finding)
    for change in result.difference.changes:
        estimate = benefit.share(change.config).estimate
        if change.kind == "added" and not (estimate and estimate.verdict == "faster"):
            change.findings.add(
                "warning", Finding("no-benefit", "it gains nothing measurable on this workload")
            )


def _compile_time(runner: KernelRunner, difference: Difference) -> CompileTime | None:
    """On the first problem for which the kernels differ."""
    every: list[Change] = [*difference.changes, *difference.removals]
    touched = {kernel.problem for change in every for kernel in change.kernels}
    problem = next((each for each in difference.problems if each in touched), None)
    if problem is None:
        return None
    new, base = difference.new[problem], difference.base[problem]

    def seconds(fingerprints: set[str]) -> float:
        kernels = [each for each in (*new.kernels, *base.kernels) if each.fingerprint in fingerprints]
        return sum(result.build_seconds for result in runner.map(runner.built, kernels))

    added = seconds(new.fingerprints - base.fingerprints) - seconds(base.fingerprints - new.fingerprints)
    return CompileTime(problem, round(added, 3), base.count, new.count)
