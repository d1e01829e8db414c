"""Builds and executes kernels, each at most once."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from gemmcheck.checker import Checker, Request, jobs
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import CandidateResult
from gemmcheck.gate.recorded_kernels import RecordedBackend, RecordedKernel
from gemmcheck.oracle.trials import every_trial
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers.process import WorkerLost

T = TypeVar("T")
U = TypeVar("U")


class KernelRunner:
    """`forwarded` asks for the kernel as it will be once torch passes on the options that it drops."""

    def __init__(self, checker: Checker) -> None:
        self.checker, self.target, self.known = checker, checker.target, checker.known
        # The checker sees one kernel at a time, so it cannot tell how many are to come.
        self._progress, checker.on_progress = checker.on_progress, lambda checked, offered: None
        self._results: dict[tuple[str, bool, bool], CandidateResult] = {}
        self._locks: dict[tuple[str, bool, bool], threading.Lock] = {}
        self._checkers: dict[str, Checker] = {}

    def assign(self, kernels: Iterable[RecordedKernel], checker: Checker) -> None:
        """These kernels are built and launched by the Inductor of this checker's workers."""
        self._checkers |= {kernel.fingerprint: checker for kernel in kernels}

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """Side by side, to keep every worker busy."""
        threads = ThreadPoolExecutor(self.checker.pool.size + 1)
        try:
            return list(threads.map(function, items))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def expect(self, count: int) -> None:
        """Announces work for `check_all`."""
        self._progress(0, count)

    def check_all(self, kernels: Iterable[RecordedKernel], *, forwarded: bool = False) -> None:
        def check(kernel: RecordedKernel) -> None:
            self.checked(kernel, forwarded=forwarded)
            self._progress(1, 0)

        self.map(check, kernels)

    def built(self, kernel: RecordedKernel, *, forwarded: bool = False) -> CandidateResult:
        """Only its code, resources and build time mean anything."""
        return self._once(kernel, forwarded, execute=False)

    def checked(self, kernel: RecordedKernel, *, forwarded: bool = False) -> CandidateResult:
        return self._once(kernel, forwarded, execute=True)

    def has_checked(self, kernel: RecordedKernel) -> bool:
        return (kernel.fingerprint, False, True) in self._results

    def same_code(self, one: RecordedKernel, other: RecordedKernel, *, forwarded: bool = False) -> bool:
        if (one.operands, one.extra_arguments) != (other.operands, other.extra_arguments):
            return False
        return _same_code(self.built(one, forwarded=forwarded), self.built(other, forwarded=forwarded))

    def _once(self, kernel: RecordedKernel, forwarded: bool, *, execute: bool) -> CandidateResult:
        forwarded = forwarded and bool(kernel.dropped)
        if checked := self._results.get((kernel.fingerprint, forwarded, True)):
            return checked
        key = (kernel.fingerprint, forwarded, execute)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = (self._check if execute else self._build)(kernel, forwarded)
        return self._results[key]

    def _build(self, kernel: RecordedKernel, forwarded: bool) -> CandidateResult:
        candidate = kernel.candidate(forwarded=forwarded)
        try:
            return self._checker_of(kernel).pool.submit(jobs.verify, candidate, ()).result()
        except WorkerLost:
            return jobs.blank_result(candidate)

    def _check(self, kernel: RecordedKernel, forwarded: bool) -> CandidateResult:
        if forwarded:
            plain, built = self.checked(kernel), self.built(kernel, forwarded=True)
            if _same_code(plain, built):
                return replace(plain, options=built.options)
        return execute(self._checker_of(kernel), kernel.candidate(forwarded=forwarded))

    def _checker_of(self, kernel: RecordedKernel) -> Checker:
        return self._checkers.get(kernel.fingerprint, self.checker)


def execute(checker: Checker, candidate: Candidate) -> CandidateResult:
    """Under every trial."""
    problem = candidate.problem
    result = checker.check(Request(problem, RecordedBackend((candidate,)), every_trial(problem)))
    if not result.candidates:
        raise CannotCheck(f"{candidate.name} on {problem}: {result.own_findings[0].message}")
    return result.candidates[0]


def _same_code(one: CandidateResult, other: CandidateResult) -> bool:
    return one.code is not None and (one.code, one.resources) == (other.code, other.resources)
