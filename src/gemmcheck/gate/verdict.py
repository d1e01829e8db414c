"""Runs the gate's steps in order, and gives the verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from gemmcheck.cases.survey import Surveyed
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.gate import first_look
from gemmcheck.gate.benefit import TOLERANCE, Benefit, SmallestList
from gemmcheck.gate.changes import Change, Difference
from gemmcheck.gate.coverage import Coverage, Share, for_lists, for_source
from gemmcheck.gate.findings import GateFindings
from gemmcheck.gate.functions import FunctionComparison
from gemmcheck.gate.probes import probes
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.safety import Safety
from gemmcheck.gate.sides import Side
from gemmcheck.gate.source_change import SourceChange
from gemmcheck.gate.source_diff import SourceDiff
from gemmcheck.gate.warnings import add_warnings
from gemmcheck.gate.workload_timing import time_workload
from gemmcheck.inductor.source_tree import installed_tree
from gemmcheck.problem import Problem
from gemmcheck.support.errors import Exit

_REPRODUCED = 2  # probes that a snapshot's source must give again
_STOPPED_EARLY = "The gate stopped at the first fault. Other configs and problems may have it too."
_WITHOUT_SOURCE = (
    "{} has format version 1, which holds no source. Only its recorded kernels were compared, so a change to "
    "other shapes, other ops, wrappers or graph passes cannot show. Take the snapshot again to cover those."
)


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
    l2: str = "warm"  # the state of the cache in the timings
    smallest: SmallestList | None = None
    coverage: Coverage = field(default_factory=Coverage)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    versions: dict[str, dict[str, str]] = field(default_factory=dict)  # of each side
    function_example: SourceDiff | None = None

    @property
    def verdict(self) -> Literal["pass", "fail", "incomplete", "needs-timing"]:
        if self.findings.errors or any(change.findings.errors for change in self.difference.changes):
            return "fail"
        if self.coverage.unreached or self.coverage.gaps:
            return "incomplete"
        alters_code = self.difference.alters_kernels or self.coverage.functions.differing
        return "needs-timing" if (alters_code and self.benefit is None) or self.unchecked else "pass"

    def exit_status(self, *, safety_only: bool) -> Exit:
        if self.verdict == "fail":
            return Exit.FINDING
        is_safe = self.verdict == "needs-timing" and not self.unchecked
        return Exit.OK if self.verdict == "pass" or (safety_only and is_safe) else Exit.CANNOT_CHECK


def judge(
    runner: KernelRunner,
    new: Side,
    base: Side,
    calls: Mapping[Problem, int],
    *,
    timed: bool,
    l2: str = "warm",
) -> GateResult:
    probed, coverage = probes(new.configs, runner.target), Coverage()
    problems = list(dict.fromkeys([*probed, *calls]))
    change = None
    if new.source and base.source:
        change = SourceChange(new.source, base.source, amd=runner.target.is_amd)
    with ExitStack() as stack:
        surveyed: list[Surveyed] = []
        if change is not None:
            for side in (new, base):
                measured = change.files(removed=side is base)
                if measured or side.source != installed_tree():
                    stack.enter_context(side.with_own_workers(measured))
            surveyed = (
                for_source(change, new.configs, runner.target, coverage)
                if change
                else for_lists(new.configs, base.configs)
            )
        if change and (failed := _first_fault(runner, new, base, change, surveyed)):
            return failed
        difference = Difference(runner, new, base, problems, surveyed)
        result = GateResult(runner.target, new.name, base.name, difference, coverage=coverage, l2=l2)
        inherited = _check_kernels(runner, result, probed)
        if change and result.verdict != "fail":
            inherited |= _check_functions(FunctionComparison(runner, new, base, surveyed), result)
        if inherited:
            result.notes.append(
                f"Faults on the survey that the base has too: {', '.join(sorted(inherited))}."
            )
        if change is None:
            result.notes += [_WITHOUT_SOURCE.format(side.name) for side in (new, base) if not side.source]
        else:
            coverage.changed_lines = len(change.lines())
            if result.verdict != "fail":
                _find_gaps(result, (new, base), calls, has_changed=bool(change))
                has_effect = difference.alters_kernels or coverage.functions.differing > 0
                coverage.unreached = sorted(
                    change.unreached(new.reach(), base.reach(), has_effect=has_effect)
                )
        if timed and calls and not runner.target.emulated and result.verdict != "fail":
            _time(runner, new, base, calls, result)
    return result


def _first_fault(
    runner: KernelRunner, new: Side, base: Side, change: SourceChange, surveyed: Sequence[Surveyed]
) -> GateResult | None:
    """A failed result, if the first look leads to one. The full comparison reuses what it has done."""
    for batch in first_look.batches(surveyed):
        for case in filter(None, runner.map(partial(first_look.suspect, runner, new, base), batch)):
            result = GateResult(runner.target, new.name, base.name, Difference(runner, new, base, [], [case]))
            _check_kernels(runner, result, [])
            if result.verdict == "fail":
                result.coverage.changed_lines = len(change.lines())
                result.notes.append(_STOPPED_EARLY)
                return result
        for side in (new, base):
            side.stop_measuring_if(partial(change.is_reached_whole, removed=side is base))
    return None


def _check_kernels(runner: KernelRunner, result: GateResult, probed: list[Problem]) -> set[str]:
    """Returns the faults on the survey that the base has too."""
    difference = result.difference
    safety = Safety(runner, difference)
    safety.judge(result.findings)
    result.unchecked += [reason for change in difference.changes for reason in change.unchecked]
    result.unchecked += [
        f"{problem}: {difference.new[problem].crash or 'neither side offers a Triton kernel'}"
        for problem in probed
        if not difference.new[problem].count and not difference.base[problem].count
    ]
    result.notes += [
        f"Neither side has a Triton template for {problem}, so no kernel of it was compared."
        for problem in difference.problems
        if not (problem.spec.is_plain or difference.new[problem].count or difference.base[problem].count)
    ]
    add_warnings(runner, difference, result.findings)
    result.compile_time = _compile_time(runner, difference)
    differing = {kernel.fingerprint for change in difference.changes for kernel in change.kernels}
    checked = (each for change in difference.changes for each in change.checked)
    result.coverage.problems = len(difference.new)
    result.coverage.kernels = Share(
        sum(len(each.kernels) for each in difference.new.values()),
        len(differing),
        len(differing & {each.kernel.fingerprint for each in checked if each.result.executed}),
    )
    return safety.inherited


def _check_functions(comparison: FunctionComparison, result: GateResult) -> set[str]:
    comparison.judge(result.findings)
    result.unchecked += comparison.unchecked
    result.function_example = comparison.example()
    differing = len(comparison.differing) + comparison.removed
    result.coverage.functions = Share(
        comparison.compared + comparison.removed, differing, comparison.executed
    )
    if comparison.removed:
        result.notes.append(
            f"{comparison.removed} of the base's choices in whole functions are no longer offered."
        )
    return comparison.inherited


def _find_gaps(
    result: GateResult, sides: Sequence[Side], calls: Iterable[Problem], *, has_changed: bool
) -> None:
    difference = result.difference
    for side in sides:
        if missing := [str(problem) for problem in calls if side.lacks(problem)]:
            result.coverage.gaps.append(
                f"{side.name} has no kernels for {', '.join(missing)}; "
                "take the snapshot with the same --shapes"
            )
        if has_changed:
            doubtful = difference.problems[:_REPRODUCED]
        else:
            doubtful = [each.kernels[0].problem for each in difference.changes if each.kernels][:1]
        if problem := side.unreproduced(doubtful):
            result.coverage.gaps.append(
                f"the source in {side.name} gives other kernels for {problem} here than the snapshot has, so "
                "the survey does not stand for it; run the gate with the torch and the settings that took it"
            )


def _time(
    runner: KernelRunner, new: Side, base: Side, calls: Mapping[Problem, int], result: GateResult
) -> None:
    timings = time_workload(runner, new, base, calls, result.l2)
    if len(timings) < len(calls):
        untimed = ", ".join(map(str, calls.keys() - {each.problem for each in timings}))
        result.notes.append(f"Not timed, since one side has no Triton kernel that passes: {untimed}")
    if timings:
        weigh(result, Benefit(timings))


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
