"""The gate's findings. One fault that shows on many problems is one finding."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem

Severity = Literal["error", "warning"]


@dataclass
class GateFinding:
    kind: str
    message: str  # about the first of `problems`
    known: str | None
    severity: Severity
    forwarded: bool  # whether it shows only once the dropped options are passed on
    command: str | None
    problems: list[Problem] = field(default_factory=list)


class GateFindings:
    def __init__(self) -> None:
        self._findings: dict[object, GateFinding] = {}

    def add(
        self,
        severity: Severity,
        finding: Finding,
        *problems: Problem,
        forwarded: bool = False,
        command: str | None = None,
    ) -> None:
        first = GateFinding(finding.kind, finding.message, finding.known, severity, forwarded, command)
        kept = self._findings.setdefault((finding.kind, finding.known, severity, forwarded), first)
        kept.problems += [problem for problem in dict.fromkeys(problems) if problem not in kept.problems]

    def __iter__(self) -> Iterator[GateFinding]:
        return iter(sorted(self._findings.values(), key=lambda each: each.severity))

    @property
    def errors(self) -> list[GateFinding]:
        return [each for each in self if each.severity == "error"]
