"""Times a case on the GPU: its fastest candidate beside a reference kernel, or two stored kernels."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, Request, jobs
from gemmcheck.core.binary import Binary
from gemmcheck.core.candidate import Arithmetic, Candidate, Kernel
from gemmcheck.core.results import CandidateResult
from gemmcheck.core.target import Target
from gemmcheck.devices import current
from gemmcheck.oracle.trials import default_trials
from gemmcheck.problem import Problem
from gemmcheck.support.workers.process import WorkerLost
from gemmcheck.timing import timer
from gemmcheck.timing.baseline import Timed, TimingCase
from gemmcheck.timing.timer import Plan, fastest


@dataclass(frozen=True, kw_only=True)
class StoredCandidate(Candidate):
    """Lets a binary be checked and timed like any other candidate."""

    binary: Binary

    def build(self, target: Target) -> Kernel:
        from gemmcheck.timing.replay import StoredKernel

        return StoredKernel(self.binary, target)


@dataclass(frozen=True)
class VerifiedKernel:
    """A kernel that passed the oracle in the form in which it is timed."""

    candidate: Candidate
    code: str | None

    def timed(self, microseconds: list[list[float]]) -> Timed:
        binary = self.candidate.binary if isinstance(self.candidate, StoredCandidate) else None
        return Timed(self.candidate.name, self.code, microseconds, binary)


class Stopwatch:
    def __init__(self, checker: Checker, plan: Plan | None = None) -> None:
        self._checker, self.plan = checker, plan or Plan()
        self._winners: dict[tuple[Problem, str], VerifiedKernel] = {}

    @functools.cached_property
    def target(self) -> Target:
        """With the versions of the driver and the BLAS as well."""
        target = self._checker.target
        return replace(target, versions=target.versions | self._checker.pool.submit(_versions).result())

    def winner(
        self, passed: Sequence[tuple[Candidate, CandidateResult]], old: TimingCase | None
    ) -> VerifiedKernel:
        candidates = [candidate for candidate, _ in passed]
        incumbent = old.winner.name if old else None
        best = fastest(self._checker, candidates[0].problem, candidates, incumbent, self.plan.l2)
        self._winners[best.problem, best.backend] = self._storable(*passed[candidates.index(best)])
        return self._winners[best.problem, best.backend]

    def reference(self, problem: Problem, old: TimingCase | None) -> VerifiedKernel | None:
        """The baseline's own for as long as that runs, and at first the problem's fastest Triton kernel.

        That one meets the same limits as its rivals. A poorly tuned kernel waits for memory instead,
        and its time then moves by a tenth with the operands' addresses.
        """
        if old and old.reference and (kept := self.reloaded(problem, old.reference)):
            return kept
        if known := self._winners.get((problem, Triton().name)):
            return known
        _, passed = timer.passing(self._checker, Request(problem, Triton()))
        return self.winner(passed, None) if passed else None

    def reloaded(self, problem: Problem, timed: Timed) -> VerifiedKernel | None:
        """None unless the stored kernel still loads and still passes the oracle."""
        return self._checked(problem, timed.name, timed.code, timed.binary)

    def samples(
        self, *kernels: VerifiedKernel, fresh: bool = False, seconds: float = 0.0
    ) -> list[list[float]]:
        candidates = [kernel.candidate for kernel in kernels]
        plan = replace(self.plan, fresh=fresh, seconds=seconds)
        return timer.measure(self._checker, candidates[0].problem, candidates, plan)

    def sessions(
        self, winner: VerifiedKernel, reference: VerifiedKernel, count: int
    ) -> list[list[list[float]]]:
        """A winner that cannot be stored is judged by these alone, so each gets a process of its own."""
        fresh = not isinstance(winner.candidate, StoredCandidate)
        return [self.samples(winner, reference, fresh=fresh) for _ in range(count)]

    def _storable(self, candidate: Candidate, checked: CandidateResult) -> VerifiedKernel:
        """The binary is what gets timed, so that old and new kernels are launched in the same way."""
        binary = self._checker.pool.submit(_binary, candidate).result()
        stored = self._checked(candidate.problem, candidate.name, checked.code, binary)
        return stored or VerifiedKernel(candidate, checked.code)

    def _checked(
        self, problem: Problem, name: str, code: str | None, binary: Binary | None
    ) -> VerifiedKernel | None:
        if binary is None:
            return None
        candidate = StoredCandidate(
            name=name, backend="stored", problem=problem, arithmetic=Arithmetic(binary.splits), binary=binary
        )
        with suppress(WorkerLost):
            job = self._checker.pool.submit(jobs.verify, candidate, default_trials(problem))
            if job.result().status == "passed":
                return VerifiedKernel(candidate, code)
        return None


def _binary(candidate: Candidate) -> Binary | None:
    return candidate.build(current.target()).binary()


def _versions() -> dict[str, str]:
    import torch

    from gemmcheck.timing import driver

    amd = current.target().is_amd
    versions = {"driver_api": driver.version(amd)}
    with suppress(OSError):  # a module that is built into the kernel has no version
        versions["driver"] = Path("/sys/module", "amdgpu" if amd else "nvidia", "version").read_text().strip()
    for name, value in torch.cuda.tunable.get_validators():
        if "BLAS" in name:
            versions[name.lower().removesuffix("_version")] = value
    return versions
