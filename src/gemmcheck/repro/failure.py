"""One finding, with the request and the candidate that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass

from gemmcheck.checker import CheckedProblem, Request
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import Finding

# In the order of preference. A script shows the last two only as instructions.
KINDS = ("wrong-result", "crash", "compile-error", "out-of-bounds", "race")
_SYMPTOMS = ("symptom", "rule", "access", "operand")


@dataclass(frozen=True)
class Failure:
    request: Request
    candidate: Candidate | None  # None if the lowering failed
    finding: Finding
    command: str

    @property
    def likeness(self) -> tuple[object, ...]:
        """Equal for findings that look like the same fault."""
        return self.finding.kind, self.finding.known, *map(self.finding.facts.get, _SYMPTOMS)


def failures(result: CheckedProblem) -> list[Failure]:
    """Those that a script can show; new ones first."""
    found = [each for each in _all(result) if _can_be_shown(each.finding)]
    return sorted(found, key=lambda each: (bool(each.finding.known), KINDS.index(each.finding.kind)))


def _all(result: CheckedProblem) -> Iterator[Failure]:
    yield from (Failure(result.request, None, each, result.command) for each in result.own_findings)
    for candidate, own in zip(result.subjects, result.candidates, strict=True):
        yield from (Failure(result.request, candidate, each, own.command) for each in own.findings)


def _can_be_shown(finding: Finding) -> bool:
    """A GPU shows that a stray write happened, but not which instruction made it."""
    return finding.kind in KINDS[:3] or (finding.kind in KINDS and bool(finding.places))
