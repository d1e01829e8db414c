"""`gemmcheck.check`: what `gemmcheck check` does, from Python."""

from dataclasses import dataclass, field

from gemmcheck.backends import registry
from gemmcheck.checker import Checker, Request
from gemmcheck.checker.text import describe_counts, describe_trouble
from gemmcheck.core.results import CandidateResult, Finding
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput, Exit


@dataclass(frozen=True)
class Result:
    """`ok` means that some candidate ran, that none is unchecked, and that no finding counts.

    Known issues count only with `strict`. Printing it gives the findings and the counts.
    """

    ok: bool
    target: str
    emulated: bool
    findings: list[Finding]
    candidates: list[CandidateResult] = field(repr=False)
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._text


def check(
    problem: Problem | str,
    *,
    target: str = "auto",
    backend: str = "triton",
    max_candidates: int | None = None,
    strict: bool = False,
) -> Result:
    """Checks every candidate for a problem or its id, in worker processes.

    Raises `ValueError` for a bad argument, and `CannotCheck` if the machine lacks something.
    """
    if backend not in registry.BACKENDS:
        raise BadInput(f"backend {backend!r} is not one of {', '.join(registry.BACKENDS)}")
    if max_candidates is not None and max_candidates < 1:
        raise BadInput(f"max_candidates {max_candidates} must be 1 or more")
    problem = Problem.parse(problem) if isinstance(problem, str) else problem
    with Checker(target, strict=strict) as checker:
        result = checker.check(Request(problem, registry.BACKENDS[backend], max_candidates=max_candidates))
    where = checker.target
    lines = [
        describe_trouble(result, with_known=True),
        f"{problem} on {where}: {describe_counts(result.candidates)}",
    ]
    is_ok = result.exit_status(strict=strict) is Exit.OK
    text = "\n".join(filter(None, lines))
    return Result(is_ok, where.name, where.emulated, result.findings, result.candidates, text)
