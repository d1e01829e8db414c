"""What `gemmcheck.emulated` raises. This module loads without torch."""

from gemmcheck.checker.text import describe_finding
from gemmcheck.core.results import Finding


class KernelFault(AssertionError):
    """A kernel did something wrong. `findings` says what, and where."""

    def __init__(self, subject: str, findings: list[Finding]) -> None:
        super().__init__(subject, findings)
        self.subject, self.findings = subject, findings

    def __str__(self) -> str:
        return "\n  ".join([f"{self.subject}:", *map(describe_finding, self.findings)])
