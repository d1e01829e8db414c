"""The caller's side of a check: it has a worker list the candidates, and spreads them over the pool."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import jobs, shards
from gemmcheck.checker.command_line import with_variables
from gemmcheck.checker.keeping import Keeping
from gemmcheck.checker.known_issues import KnownIssues
from gemmcheck.core.candidate import Backend, Candidate, InductorSettings, Offer
from gemmcheck.core.results import CandidateResult, Finding, ProblemResult
from gemmcheck.core.target import DEFAULT_ARCHITECTURE, Target, parse_target
from gemmcheck.devices import current
from gemmcheck.inductor.settings import arguments as inductor_arguments
from gemmcheck.oracle.trials import Trial, default_trials
from gemmcheck.problem import Problem
from gemmcheck.support import cache
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.workers.pool import Pool, default_size
from gemmcheck.support.workers.process import WorkerLost

_AMD_DRIVER = Path("/dev/kfd")


@dataclass(frozen=True)
class Request:
    problem: Problem
    backend: Backend = Triton()
    trials: tuple[Trial, ...] = ()  # by default, the oracle's choice for the problem
    max_candidates: int | None = None  # not counting rejected ones
    select: Callable[[list[Candidate]], Sequence[Candidate]] | None = None  # which to check, in which order
    requires_tf32: bool = False  # a candidate that multiplies in plain f32 is then unchecked
    # The words that repeat it, before a candidate's own, where `gemmcheck check` does not. Empty if none do.
    command: tuple[str, ...] | None = None
    every_workgroup: bool = False  # the emulator then takes no sample of a large problem
    inductor: InductorSettings = ()  # beside those of the checker

    def __str__(self) -> str:
        return str(self.problem)


@dataclass(kw_only=True)
class CheckedProblem(ProblemResult):
    """With what it takes to come back to a finding."""

    request: Request
    subjects: list[Candidate] = field(default_factory=list)  # those that `candidates` are the results of


class Stopped(CannotCheck):
    """The machine failed midway, or the checker was closed. `result` keeps the finished verdicts."""

    def __init__(self, cause: BaseException, result: ProblemResult) -> None:
        self.interrupted, self.result = isinstance(cause, CancelledError), result
        super().__init__("interrupted" if self.interrupted else str(cause))


class Checker:
    """Owns a pool of workers. `target` is as for `--target`; `environment` goes to the workers.

    So does `temporary`, but it is left out of the commands that repeat a check. `strict` goes into those.
    """

    def __init__(
        self,
        target: str = "auto",
        environment: Mapping[str, str] | None = None,
        *,
        temporary: Mapping[str, str] | None = None,
        strict: bool = False,
        keeping: Keeping | None = None,
        inductor: InductorSettings = (),
    ) -> None:
        cache.limit()  # refuses a bad setting before any work is done
        self.on_progress: Callable[[int, int], None] = lambda checked, offered: None
        self._environment, self._strict, self.keeping = dict(environment or {}), strict, keeping
        self._inductor = inductor
        self.architecture, self.visible_gpu = _resolve(parse_target(target))
        settings = {**self.visible_gpu, "GEMMCHECK_CACHE": str(cache.folder()), **self._environment}
        settings |= temporary or {}
        self.pool = Pool(default_size(), settings, functools.partial(current.prepare, self.architecture))
        # Asking several workers starts them side by side. The rest start when there is work for them.
        self._targets = [self.pool.submit(current.target) for _ in range(min(self.pool.size, 4))]
        self._requests = ThreadPoolExecutor(self.pool.size + 1)

    def __enter__(self) -> Checker:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._requests.shutdown(wait=False, cancel_futures=True)
        self.pool.close()
        self._requests.shutdown()
        cache.trim()

    @functools.cached_property
    def target(self) -> Target:
        return self._targets[0].result()

    @functools.cached_property
    def known(self) -> KnownIssues:
        return KnownIssues(self.target)

    def check(self, request: Request) -> CheckedProblem:
        return self.start(request).result()

    def start(self, request: Request) -> Future[CheckedProblem]:
        """Start several before waiting for any, to keep the workers busy."""
        return self._requests.submit(self._check, request, self.known)

    def offer(self, request: Request) -> Offer:
        try:
            return self.pool.submit(
                jobs.offer, request.backend, request.problem, self.settings(request)
            ).result()
        except WorkerLost as loss:
            return Offer([], [Finding("crash", loss.as_crash("lowering"))])

    def settings(self, request: Request) -> InductorSettings:
        """The checker's own Inductor configs, and the request's over them."""
        return tuple(dict(self._inductor + request.inductor).items())

    def _check(self, request: Request, known: KnownIssues) -> CheckedProblem:
        offer = self.offer(request)
        command = self._command(request, request.backend.arguments())
        about = request.problem, request.backend.name, command
        result = CheckedProblem(*about, [], offer.findings, len(offer.candidates), request=request)
        waiting = list(
            request.select(offer.candidates) if request.select and offer.candidates else offer.candidates
        )
        trials = request.trials or default_trials(request.problem)
        wanted = len(waiting) if request.max_candidates is None else request.max_candidates
        stops: list[Exception] = []
        while waiting and (room := wanted - len(result.candidates) + len(result.having("rejected"))) > 0:
            batch, waiting = waiting[:room], waiting[room:]
            # Lists end with their largest tiles, which take longest and so should start first.
            started = [self._submit(request, each, trials) for each in batch[::-1]]
            for candidate, parts in zip(batch, started[::-1], strict=True):
                result.candidates.append(self._verdict(request, candidate, parts, stops))
                result.subjects.append(candidate)
        known.label_result(result, self.settings(request))
        if stops:
            raise Stopped(stops[0], result) from stops[0]
        if self.keeping:
            self.keeping.keep_all(self.pool, zip(result.subjects, result.candidates, strict=True), trials)
        return result

    def _submit(
        self, request: Request, candidate: Candidate, trials: Sequence[Trial]
    ) -> list[Future[CandidateResult]]:
        is_split = request.every_workgroup and self.target.emulated
        parts, limit = shards.shards_of(candidate) if is_split else ([None], candidate.time_limit)
        self.on_progress(0, len(parts))
        started = [
            self.pool.submit(jobs.verify, candidate, trials, None, each, time_limit=limit) for each in parts
        ]
        for job in started:
            job.add_done_callback(lambda _: self.on_progress(1, 0))
        return started

    def _result(
        self, candidate: Candidate, job: Future[CandidateResult], stops: list[Exception]
    ) -> CandidateResult:
        """Trouble that is not the candidate's is added to `stops`."""
        try:
            return job.result()
        except WorkerLost as loss:
            return self._lost(candidate, loss)
        except (CancelledError, CannotCheck, OSError) as stop:
            stops.append(stop)
            return replace(jobs.blank_result(candidate), reason=str(stop) or "interrupted")

    def _verdict(
        self,
        request: Request,
        candidate: Candidate,
        parts: list[Future[CandidateResult]],
        stops: list[Exception],
    ) -> CandidateResult:
        result = shards.joined([self._result(candidate, job, stops) for job in parts])
        if request.requires_tf32 and result.executed and result.tf32 is False:
            result.reason = "it multiplies in plain f32, so TF32 was not tested"
            result.status = "failed" if result.findings else "unchecked"
        result.command = self._command(request, candidate.arguments or request.backend.arguments())
        return result

    def _lost(self, candidate: Candidate, loss: WorkerLost) -> CandidateResult:
        """The emulator finds endless loops by itself, so if it runs out of time, it was only slow."""
        result, is_building = jobs.blank_result(candidate), loss.stage == "build"
        message = f"while {'building' if is_building else 'running'} it, {loss}"
        if loss.cause == "time" and self.target.emulated and not is_building:
            result.reason = f"the emulation is too slow: {loss}"
        elif loss.cause == "machine":
            result.reason = message
        else:
            kind = "compile-error" if is_building else "crash"
            result.status, result.findings = (
                "failed",
                [Finding(kind, message, facts={"symptom": "worker-lost"})],
            )
        return result

    def _command(self, request: Request, selection: Sequence[str]) -> str:
        trials = ["--trials", ",".join(trial.value for trial in request.trials)] if request.trials else []
        if request.command == ():
            return ""
        words = list(request.command or ["gemmcheck", "check", *request.problem.arguments()])
        words += ["--target", self.target.argument, *selection, *trials, *["--strict"] * self._strict]
        words += ["--workgroups", "all"] * request.every_workgroup + inductor_arguments(
            self.settings(request)
        )
        return with_variables(words, self._environment, with_ck=request.backend.name.startswith("ck"))


def architecture_for(target: str) -> str:
    """For work that only the emulator does. `auto` is the architecture of the MI GPU, if there is one."""
    if parse_target(target) == "gpu":
        raise BadInput("this runs in the emulator only, so the target must be an architecture or auto")
    emulated, _ = _resolve(parse_target(target))
    gpu = None if emulated else find_gpus()[1]
    return gpu.name if gpu else str(emulated)


def _resolve(name: str) -> tuple[str | None, dict[str, str]]:
    """The architecture to emulate, or None for a GPU; and the variables that select that GPU."""
    if name == "gpu" or (name == "auto" and _AMD_DRIVER.exists()):
        count, gpu = find_gpus()
        if gpu and (name == "gpu" or gpu.architecture):
            return None, current.one_gpu(count)
        if name == "gpu":
            raise CannotCheck("the target is gpu, but torch sees no GPU")
    return (DEFAULT_ARCHITECTURE if name == "auto" else name), current.NO_GPU


@functools.cache
def find_gpus() -> tuple[int, Target | None]:
    """How many GPUs torch sees, and the first. A worker looks, so that this process stays off the GPU."""
    pool = Pool(1, {}, dict)
    try:
        return pool.submit(current.find_gpus).result()
    except WorkerLost as loss:
        raise CannotCheck(f"while looking for a GPU, {loss}") from None
    finally:
        pool.close()
