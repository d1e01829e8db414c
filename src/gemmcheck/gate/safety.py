"""What fails a change: a fault in one of its kernels that the base did not have."""

import itertools
from dataclasses import replace

from gemmcheck.core.results import CandidateResult, Finding
from gemmcheck.gate.changes import Change, Difference, Outcome
from gemmcheck.gate.findings import Remarks
from gemmcheck.gate.recorded_kernels import Recipe
from gemmcheck.gate.runner import Bench
from gemmcheck.problem import Problem


class Safety:
    def __init__(self, bench: Bench, difference: Difference) -> None:
        self._bench, self._difference = bench, difference
        self._dtypes = {problem.dtype for problem in difference.problems}

    def judge(self, remarks: Remarks) -> None:
        """Fills in each change. What belongs to no single config goes into `remarks`."""
        for problem in self._difference.problems:
            self._judge_lowering(problem, remarks)
        self._bench.expect(sum(len(each.kernels or each.stand_ins) for each in self._difference.changes))
        for _, group in itertools.groupby(self._difference.problems, lambda each: (each.op, each.m)):
            jobs = [
                (change, recipe)
                for problem in group
                for change in self._difference.changes
                for recipe in change.kernels or change.stand_ins
                if recipe.problem == problem and not _has_failed(change, problem.dtype)
            ]
            self._bench.check_all([recipe for _, recipe in jobs], forwarded=True)
            for change, recipe in jobs:
                self._judge_kernel(change, recipe)
            for change in self._difference.changes:
                self._judge_overflow(change)

    def _judge_lowering(self, problem: Problem, remarks: Remarks) -> None:
        new, base = self._difference.new[problem], self._difference.base[problem]
        for change in self._difference.changes:
            if (crash := new.crashes.get(change.config)) and change.config not in base.crashes:
                change.remarks.add("error", Finding("crash", crash), problem)
        if new.crash:
            remarks.add("warning" if base.crash else "error", Finding("crash", new.crash), problem)
        elif base.count and not new.count:
            remarks.add("error", Finding("no-candidates", "no Triton kernel is left to choose"), problem)

    def _judge_kernel(self, change: Change, recipe: Recipe) -> None:
        failing: set[tuple[str, str | None]] = set()
        for forwarded in (False, True) if recipe.dropped else (False,):
            result = self._bench.checked(recipe, forwarded=forwarded)
            change.outcomes.append(Outcome(recipe, forwarded, result))
            if result.status == "unchecked":
                change.unchecked.append(f"{recipe.problem}: {result.reason}")
            for fault in self._faults(result):
                if _sort(fault) not in failing and self._judge_fault(change, change.outcomes[-1], fault):
                    failing.add(_sort(fault))

    def _judge_fault(self, change: Change, outcome: Outcome, fault: Finding) -> bool:
        """Whether it fails the change."""
        recipe, forwarded = outcome.recipe, outcome.forwarded
        old = self._difference.counterpart(recipe)
        before = self._bench.checked(old, forwarded=forwarded) if old else None
        if before and before.status == "unchecked":
            change.unchecked.append(f"{recipe.problem}: has a {fault.kind}, and in the base {before.reason}")
            return False
        excuse = None
        if before and self._has(before, fault):
            excuse = "the base has this too"
        elif self._whole_base_has(outcome, fault):
            excuse = "every base config has this too"
        change.remarks.add(
            "warning" if excuse else "error",
            replace(fault, message=f"{fault.message} ({excuse})") if excuse else fault,
            recipe.problem,
            forwarded=forwarded,
            command=outcome.result.command,
        )
        return excuse is None

    def _whole_base_has(self, outcome: Outcome, fault: Finding) -> bool:
        recipes = self._difference.base_side.offering(outcome.recipe.problem).recipes
        results = (self._bench.checked(recipe, forwarded=outcome.forwarded) for recipe in recipes)
        verdicts = (self._has(result, fault) for result in results if result.status != "rejected")
        return next(verdicts, False) and all(verdicts)

    def _has(self, result: CandidateResult, fault: Finding) -> bool:
        return _sort(fault) in map(_sort, self._faults(result))

    def _faults(self, result: CandidateResult) -> list[Finding]:
        if self._bench.target.architecture and result.executed and not result.mfma:
            return [*result.findings, Finding("no-mfma", "the kernel multiplies without the matrix cores")]
        return result.findings

    def _judge_overflow(self, change: Change) -> None:
        """Autotuning discards a kernel that does not fit, so only a config that never does is a fault."""
        for forwarded in (False, True):
            over = overflows(change, forwarded=forwarded)
            if change.remarks.errors or {each.recipe.problem.dtype for each in over} != self._dtypes:
                continue
            counterparts = filter(None, (self._difference.counterpart(each.recipe) for each in over))
            before = {
                old.problem.dtype
                for old in counterparts
                if self._bench.checked(old, forwarded=forwarded).status == "rejected"
            }
            if before != self._dtypes:
                finding = Finding("over-lds", f"fits in no dtype: {over[0].result.reason}")
                problems = [each.recipe.problem for each in over]
                change.remarks.add(
                    "error", finding, *problems, forwarded=forwarded, command=over[0].result.command
                )


def overflows(change: Change, *, forwarded: bool) -> list[Outcome]:
    """As this torch passes the options, or either way."""
    return [
        each
        for each in change.outcomes
        if each.result.status == "rejected" and (forwarded or not each.forwarded)
    ]


def _sort(fault: Finding) -> tuple[str, str | None]:
    return fault.kind, fault.known


def _has_failed(change: Change, dtype: str) -> bool:
    """One failure in a dtype settles it: more builds of a broken config only cost time."""
    return any(problem.dtype == dtype for error in change.remarks.errors for problem in error.problems)
