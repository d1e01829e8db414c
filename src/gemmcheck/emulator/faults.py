"""What the emulator has to say about a kernel, beside its results."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from gemmcheck.support.errors import CannotCheck


class Unsupported(CannotCheck):
    """The kernel uses something that the emulator does not model. It never guesses."""


class Aborted(Exception):
    """The launch would be refused, trap or never end."""

    def __init__(self, message: str, symptom: str = "refused", places: tuple[Place, ...] = ()) -> None:
        super().__init__(message)
        self.symptom, self.places = symptom, places

    @property
    def fault(self) -> Fault:
        return Fault("crash", str(self), {"symptom": self.symptom}, self.places)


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
    """Execution goes on after a stray access or a race."""

    kind: str  # "out-of-bounds", "race" or "crash"
    message: str
    facts: dict[str, Any] = field(default_factory=dict)
    places: tuple[Place, ...] = ()
