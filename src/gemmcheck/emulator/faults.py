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
class Place:
    """Where an instruction stands."""

    kernel: str
    instruction: str
    assembly_line: int
    source_line: int | None = None
    source: str | None = None  # the text of that line

    def __str__(self) -> str:
        if not self.assembly_line:
            return self.instruction
        source = f", source line {self.source_line}" if self.source_line else ""
        return f"`{self.instruction}` (assembly line {self.assembly_line}{source})"


@dataclass(frozen=True)
class Fault:
    """A stray access or a race. Execution goes on after one."""

    kind: str  # "out-of-bounds" or "race"
    message: str
    facts: dict[str, Any] = field(default_factory=dict)
    places: tuple[Place, ...] = ()
