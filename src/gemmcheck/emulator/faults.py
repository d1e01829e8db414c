"""What the emulator has to say about a kernel, beside its results."""

from dataclasses import dataclass, field
from typing import Any

from gemmcheck.support.errors import CannotCheck


class Unsupported(CannotCheck):
    """The kernel uses something that the emulator does not model. It never guesses."""


class Aborted(Exception):
    """The launch would be refused, trap or never end."""

    def __init__(self, message: str, symptom: str = "refused") -> None:
        super().__init__(message)
        self.symptom = symptom


@dataclass(frozen=True)
class Fault:
    """A stray access or a race. Execution goes on after one."""

    kind: str  # "out-of-bounds" or "race"
    message: str
    facts: dict[str, Any] = field(default_factory=dict)
