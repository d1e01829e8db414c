"""Checks every GEMM that a worker has found in a model: alone, with what is fused into it, and through CK."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gemmcheck.backends.ck import Ck
from gemmcheck.backends.fused import Fused
from gemmcheck.checker import Checker, Request, Stopped
from gemmcheck.ck.instances import SERVED
from gemmcheck.ck.toolchain import toolchain_for
from gemmcheck.core.candidate import Backend
from gemmcheck.core.results import Finding, ProblemResult
from gemmcheck.core.target import Target
from gemmcheck.inductor.model.found import Found, ModelGemm, Omission, Site
from gemmcheck.model.sources import Source, find_gemms
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import BadInput, CannotCheck, Exit
from gemmcheck.support.workers.process import WorkerLost

CK_INSTANCES = 2
_COMPILE_SECONDS = 3600


@dataclass(frozen=True)
class Options:
    backward: bool = False
    max_candidates: int | None = None
    ck_instances: int = CK_INSTANCES
    kernel: str | None = None  # only the fused kernels with this label
    candidate: str | None = None

    def __post_init__(self) -> None:
        if self.max_candidates is not None and self.max_candidates < 1:
            raise BadInput(f"the number of candidates must be 1 or more, not {self.max_candidates}")
        if self.ck_instances < 0:
            raise BadInput(f"the number of CK instances must be 0 or more, not {self.ck_instances}")


@dataclass
class Part:
    """One check that the model needs, and the places that it serves."""

    request: Request
    sites: list[Site] = field(default_factory=list)
    formed: ModelGemm | None = None  # where the kernels are the model's own
    result: ProblemResult | None = None


@dataclass
class CheckedModel:
    target: Target
    parts: list[Part]
    omissions: list[Omission]
    stop: Stopped | None = None

    @property
    def results(self) -> list[ProblemResult]:
        return [part.result for part in self.parts if part.result]

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]

    def exit_status(self, *, strict: bool) -> Exit:
        statuses = {result.exit_status(strict=strict) for result in self.results}
        if Exit.FINDING in statuses:
            return Exit.FINDING
        is_whole = (
            statuses == {Exit.OK} and not self.stop and not any(each.in_scope for each in self.omissions)
        )
        return Exit.OK if is_whole else Exit.CANNOT_CHECK


def compile_model(checker: Checker, source: Source, options: Options) -> Found:
    try:
        return checker.pool.submit(find_gemms, source, options.backward, time_limit=_COMPILE_SECONDS).result()
    except WorkerLost as loss:
        raise CannotCheck(f"while compiling the model, {loss}") from None


def check_gemms(checker: Checker, source: Source, found: Found, options: Options) -> CheckedModel:
    found = replace(found, omissions=list(found.omissions))
    parts = _parts(checker.target, source, found, options)
    checked = CheckedModel(checker.target, parts, found.omissions)
    for part, job in [(part, checker.start(part.request)) for part in parts]:
        try:
            part.result = job.result()
        except Stopped as stop:
            part.result, checked.stop = stop.result, checked.stop or stop
        result = part.result
        is_refused = len(result.having("rejected")) == len(result.candidates) and not result.findings
        if result.backend == "ck" and is_refused:
            found.omit(f"{result.problem} through CK", "CK has no instance for it", *part.sites)
            part.result = None
        for finding in result.findings:
            finding.message += f"; in {describe_sites(part.sites)}"
    return checked


def describe_sites(sites: list[Site]) -> str:
    first, *others = dict.fromkeys(sites)
    return f"{first}" + f" and {len(others)} more" * bool(others)


def _parts(target: Target, source: Source, found: Found, options: Options) -> list[Part]:
    parts: dict[object, Part] = {}
    with_ck = not options.kernel and _has_ck(target, found, options)
    for gemm in found.gemms:
        for key, part in _parts_of(gemm, source, options, with_ck=with_ck):
            parts.setdefault(key, part).sites += gemm.sites
    if options.kernel and not parts:
        raise BadInput(f"the model has no fused kernel with the label {options.kernel!r}")
    return list(parts.values())


def _parts_of(
    gemm: ModelGemm, source: Source, options: Options, *, with_ck: bool
) -> Iterator[tuple[object, Part]]:
    """Each with a key that equal checks share."""
    problem, alone = gemm.problem, Request(gemm.problem, max_candidates=options.max_candidates)
    if not options.kernel:
        yield problem, Part(alone)
    if gemm.fusion and options.kernel in (None, label := gemm.fusion.label):
        kernels = tuple(each for each in gemm.kernels if options.candidate in (None, each.name))
        if not kernels:
            raise BadInput(f"the kernel {label} has no candidate {options.candidate!r}")
        words = source.words() and (*source.words(), *["--backward"] * options.backward, "--kernel", label)
        request = replace(alone, backend=Fused(gemm.fusion, kernels), command=words)
        yield (problem, label), Part(request, formed=gemm)
    if with_ck and problem.op in SERVED:
        ck = Ck(first=options.ck_instances)
        # Only the code around the GEMM shows what becomes of an offset, or of a buffer that is used twice.
        is_plain = not gemm.shared and not any(each.offset for each in problem.operands.values())
        backend: Backend = ck if is_plain else ck.in_function(Function(shared=gemm.shared))
        yield (problem, backend), Part(replace(alone, backend=backend))


def _has_ck(target: Target, found: Found, options: Options) -> bool:
    try:
        if not options.ck_instances:
            raise CannotCheck("none were asked for")
        toolchain_for(target)
    except CannotCheck as obstacle:
        found.omit("CK's instances", str(obstacle))
        return False
    return True
