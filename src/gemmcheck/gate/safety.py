"""What fails a change: a fault in one of its kernels that the base did not have."""

from dataclasses import replace

from gemmcheck.cases.subset import cost_of
from gemmcheck.core.results import CandidateResult, Finding
from gemmcheck.gate.changes import Change, CheckedKernel, Difference
from gemmcheck.gate.findings import GateFindings
from gemmcheck.gate.recorded_kernels import RecordedKernel
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.selection import Selection
from gemmcheck.problem import Problem

_ROUNDS = 3  # each replaces the kernels that did not fit the GPU in the one before
_BATCH = 16  # kernels that are built side by side before any is judged


class Safety:
    def __init__(self, runner: KernelRunner, difference: Difference) -> None:
        self._runner, self._difference = runner, difference
        self._dtypes = {problem.dtype for problem in difference.problems}
        self._in_whole_base: set[str] = set()  # known issues that every base config was seen to have
        self.inherited: set[str] = set()  # faults on the survey that the base has too

    def judge(self, findings: GateFindings) -> None:
        """Fills in each change. What belongs to no single config goes into `findings`."""
        for problem in self._difference.new:
            self._judge_lowering(problem, findings)
        for change in self._difference.changes:
            if not (change.kernels or change.stand_ins or change.findings.errors):
                change.unchecked.append(f"{change.config}: Inductor generated no kernel with this config")
        selection = Selection(self._difference, self._runner.has_checked)
        for _ in range(_ROUNDS):
            jobs = selection.take()
            self._runner.expect(len(jobs))
            for start in range(0, len(jobs), _BATCH):
                batch = [job for job in jobs[start : start + _BATCH] if not self._is_settled(*job)]
                self._runner.check_all([kernel for _, kernel in batch], forwarded=True)
                self._runner.map(self._check_counterpart, [kernel for _, kernel in batch])
                for change, kernel in batch:
                    self._judge_kernel(change, kernel)
                selection.count(job for job in batch if self._runner.checked(job[1]).status != "rejected")
                for change in self._difference.changes:
                    self._judge_overflow(change)

    def _check_counterpart(self, kernel: RecordedKernel) -> None:
        """Ahead of the judging, which goes one kernel at a time."""
        if self._faults(self._runner.checked(kernel)):
            old = self._difference.counterpart(kernel) or next(
                iter(self._cheapest_first(kernel.problem)), None
            )
            if old:
                self._runner.checked(old)

    def _cheapest_first(self, problem: Problem) -> list[RecordedKernel]:
        return sorted(self._difference.whole_base(problem), key=lambda each: cost_of(problem, each.tile))

    def _is_settled(self, change: Change, kernel: RecordedKernel) -> bool:
        """More builds of what is known to be broken only cost time."""
        errors = change.findings.errors
        if self._difference.surveyed and change.kind == "changed":
            return any(each.findings.errors for each in self._difference.changes if each.kind == "changed")
        if kernel.problem in self._difference.surveyed:
            return bool(errors)
        return any(problem.dtype == kernel.problem.dtype for error in errors for problem in error.problems)

    def _judge_lowering(self, problem: Problem, findings: GateFindings) -> None:
        new, base = self._difference.new[problem], self._difference.base[problem]
        for change in self._difference.changes:
            if (crash := new.crashes.get(change.config)) and change.config not in base.crashes:
                change.findings.add("error", Finding("crash", crash), problem)
        is_probe = problem not in self._difference.surveyed
        if new.crash and (is_probe or not base.crash):
            findings.add("warning" if base.crash else "error", Finding("crash", new.crash), problem)
        elif is_probe and base.count and not new.count:
            findings.add("error", Finding("no-candidates", "no Triton kernel is left to choose"), problem)

    def _judge_kernel(self, change: Change, kernel: RecordedKernel) -> None:
        failing: set[tuple[str, str | None]] = set()
        for forwarded in (False, True) if kernel.dropped else (False,):
            result = self._runner.checked(kernel, forwarded=forwarded)
            change.checked.append(CheckedKernel(kernel, forwarded, result))
            if result.status == "unchecked":
                change.unchecked.append(f"{kernel.problem}: {result.reason}")
            for fault in self._faults(result):
                if _sort(fault) not in failing and self._judge_fault(change, change.checked[-1], fault):
                    failing.add(_sort(fault))

    def _judge_fault(self, change: Change, checked: CheckedKernel, fault: Finding) -> bool:
        """Whether it fails the change."""
        kernel, forwarded = checked.kernel, checked.forwarded
        old = self._difference.counterpart(kernel)
        before = self._runner.checked(old, forwarded=forwarded) if old else None
        if before and before.status == "unchecked":
            change.unchecked.append(f"{kernel.problem}: has a {fault.kind}, and in the base {before.reason}")
            return False
        excuse = None
        if before and self._has(before, fault):
            excuse = "the base has this too"
        elif self._whole_base_has(checked, fault):
            excuse = "every base config has this too"
        if excuse and kernel.problem in self._difference.surveyed:
            self.inherited.add(fault.known or fault.kind)
            return False
        change.findings.add(
            "warning" if excuse else "error",
            replace(fault, message=f"{fault.message} ({excuse})") if excuse else fault,
            kernel.problem,
            forwarded=forwarded,
            command=checked.result.command,
        )
        return excuse is None

    def _whole_base_has(self, checked: CheckedKernel, fault: Finding) -> bool:
        def has(kernel: RecordedKernel) -> bool | None:
            result = self._runner.checked(kernel, forwarded=checked.forwarded)
            return None if result.status == "rejected" else self._has(result, fault)

        kernels = self._cheapest_first(checked.kernel.problem)
        found = next((each for each in map(has, kernels) if each is not None), False)
        if found and fault.known not in self._in_whole_base:
            found = False not in self._runner.map(has, kernels)
        if found and fault.known:
            self._in_whole_base.add(fault.known)
        return found

    def _has(self, result: CandidateResult, fault: Finding) -> bool:
        return _sort(fault) in map(_sort, self._faults(result))

    def _faults(self, result: CandidateResult) -> list[Finding]:
        if self._runner.target.architecture and result.executed and not result.mfma:
            return [*result.findings, Finding("no-mfma", "the kernel multiplies without the matrix cores")]
        return result.findings

    def _judge_overflow(self, change: Change) -> None:
        """Autotuning discards a kernel that does not fit, so only a config that never does is a fault."""
        for forwarded in (False, True):
            over = overflows(change, forwarded=forwarded)
            over = [each for each in over if each.kernel.problem in self._difference.problems]
            if change.findings.errors or not {each.kernel.problem.dtype for each in over} >= self._dtypes:
                continue
            counterparts = filter(None, (self._difference.counterpart(each.kernel) for each in over))
            before = {
                old.problem.dtype
                for old in counterparts
                if self._runner.checked(old, forwarded=forwarded).status == "rejected"
            }
            if not before >= self._dtypes:
                finding = Finding("over-lds", f"fits in no dtype: {over[0].result.reason}")
                problems = [each.kernel.problem for each in over]
                change.findings.add(
                    "error", finding, *problems, forwarded=forwarded, command=over[0].result.command
                )


def overflows(change: Change, *, forwarded: bool) -> list[CheckedKernel]:
    """As this torch passes the options, or either way."""
    return [
        each
        for each in change.checked
        if each.result.status == "rejected" and (forwarded or not each.forwarded)
    ]


def _sort(fault: Finding) -> tuple[str, str | None]:
    return fault.kind, fault.known
