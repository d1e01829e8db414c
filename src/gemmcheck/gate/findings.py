"""The gate's findings. One fault that shows on many problems is one remark."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem

Severity = Literal["error", "warning"]


@dataclass
class Remark:
    kind: str
    message: str  # about the first of `problems`
    known: str | None
    severity: Severity
    forwarded: bool  # whether it shows only once the dropped options are passed on
    command: str | None
    problems: list[Problem] = field(default_factory=list)


class Remarks:
    def __init__(self) -> None:
        self._remarks: dict[object, Remark] = {}

    def add(
        self,
        severity: Severity,
        finding: Finding,
        *problems: Problem,
        forwarded: bool = False,
        command: str | None = None,
    ) -> None:
        first = Remark(finding.kind, finding.message, finding.known, severity, forwarded, command)
        remark = self._remarks.setdefault((finding.kind, finding.known, severity, forwarded), first)
        remark.problems += [problem for problem in dict.fromkeys(problems) if problem not in remark.problems]

    def __iter__(self) -> Iterator[Remark]:
        return iter(sorted(self._remarks.values(), key=lambda remark: remark.severity))

    @property
    def errors(self) -> list[Remark]:
        return [remark for remark in self if remark.severity == "error"]
