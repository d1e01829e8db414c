"""What a check found. These values cross process boundaries and become the JSON that users read."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from gemmcheck.problem import Problem
from gemmcheck.support.errors import Exit

Status = Literal["passed", "failed", "rejected", "unchecked"]
STATUSES: tuple[Status, ...] = ("passed", "failed", "rejected", "unchecked")


@dataclass
class Finding:
    """One thing that is wrong.

    `facts` tells this fault from others of its kind, for known-issue entries to match on.
    `picture` maps the output in rows of digits, from 0 (all right) to 9 (all wrong).
    `places` are the instructions that a race or a stray access names, with their lines.
    `evidence` has the trial's `round`, the worst element's `index`, its `actual` and `required` value,
    and the largest `tolerance` of any element, as a share of the sum of its terms' magnitudes.
    `source` and `script` are the generated kernel and a repro script, where a report has asked for them.
    """

    kind: str
    message: str
    known: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    picture: list[str] | None = None
    places: list[dict[str, Any]] = field(default_factory=list)
    evidence: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    script: str | None = None


@dataclass
class CandidateResult:
    name: str
    backend: str
    status: Status = "unchecked"
    reason: str | None = None  # why it is rejected or unchecked
    findings: list[Finding] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # for known-issue entries, beside the config
    command: str = ""  # repeats this check
    kept: str | None = None  # the folder with its files
    toolchain: str | None = None  # where that is not torch and Triton alone
    executed: bool = False
    share: float = 1.0  # of the workgroups, where a large problem was sampled
    sample: str | None = None  # what that sample holds and leaves out
    code: str | None = None  # a hash of the machine code
    mfma: list[str] = field(default_factory=list)
    tf32: bool | None = None  # whether the code multiplies in TF32; None where it cannot be seen
    options: dict[str, Any] = field(default_factory=dict)  # the AMD options that reached the compiler
    resources: dict[str, int] = field(default_factory=dict)
    instructions: dict[str, int] = field(default_factory=dict)  # executed in one emulated run
    build_seconds: float = 0.0  # of the original build, also when it came from the cache
    # The fields above describe the launch that computes the product. Each of these has `code`, `mfma`
    # and `resources`.
    other_launches: list[dict[str, Any]] = field(default_factory=list)
    # For the code of each emulated launch, the `count` of its basic blocks, and the first instruction of
    # each that was `missed`.
    blocks: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass
class ProblemResult:
    problem: Problem
    backend: str
    command: str
    candidates: list[CandidateResult] = field(default_factory=list)
    own_findings: list[Finding] = field(default_factory=list)  # those of no single candidate
    offered: int = 0

    @property
    def findings(self) -> list[Finding]:
        return self.own_findings + [finding for each in self.candidates for finding in each.findings]

    @property
    def executed(self) -> list[CandidateResult]:
        return [candidate for candidate in self.candidates if candidate.executed]

    def having(self, status: Status) -> list[CandidateResult]:
        return [candidate for candidate in self.candidates if candidate.status == status]

    def exit_status(self, *, strict: bool) -> Exit:
        if any(strict or not finding.known for finding in self.findings):
            return Exit.FINDING
        return Exit.CANNOT_CHECK if self.having("unchecked") or not self.executed else Exit.OK

    def to_json(self) -> dict[str, Any]:
        return {
            "problem": str(self.problem),
            "backend": self.backend,
            "command": self.command,
            "offered": self.offered,
            "findings": [asdict(finding) for finding in self.own_findings],
            "candidates": [asdict(candidate) for candidate in self.candidates],
        }
