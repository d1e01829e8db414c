"""Where kernels run, and with which software."""

from __future__ import annotations

import dataclasses
from dataclasses import asdict, dataclass, field
from typing import Any

from gemmcheck.amdgpu.architectures import ARCHITECTURES, Architecture
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput

TARGET_NAMES = ("auto", "gpu", *ARCHITECTURES)
DEFAULT_ARCHITECTURE = "gfx942"


@dataclass(frozen=True)
class Target:
    name: str  # the architecture: gfx942, or sm_90 on an NVIDIA card
    emulated: bool
    device: str = ""  # the product name that a real GPU reports
    compute_units: int = 0
    memory_bytes: int = 0
    versions: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def architecture(self) -> Architecture | None:
        """None unless this is an MI architecture."""
        return ARCHITECTURES.get(self.name)

    @property
    def has_tf32(self) -> bool:
        """Whether Triton can multiply in TF32 here."""
        return self.architecture.has_tf32 if self.architecture else not self.is_amd

    @property
    def fp8(self) -> tuple[str, ...]:
        """The 8-bit float types that its matrix units multiply."""
        return tuple(self.architecture.fp8.values()) if self.architecture else ("e4m3fn", "e5m2")

    @property
    def ignored_options(self) -> tuple[str, ...]:
        """The AMD options that Triton ignores on this MI architecture."""
        return self.architecture.ignored_options if self.architecture else ()

    def refusal(self, problem: Problem) -> str | None:
        """Why its matrix units cannot multiply the problem's operands, if they cannot."""
        if not problem.dtype_of("a").is_fp8 or problem.dtype in self.fp8:
            return None
        own = f"its own are {' and '.join(self.fp8)}" if self.fp8 else "it has no fp8 instructions"
        return f"{self.name} cannot multiply {problem.dtype}; {own}"

    @property
    def argument(self) -> str:
        """The value of `--target` that selects it."""
        return self.name if self.emulated else "gpu"

    def __str__(self) -> str:
        if self.emulated:
            return f"{self.name}, emulated"
        return f"{self.name} on {self.device}" + ("" if self.architecture else " (not an MI GPU)")

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"target": fields.pop("name"), **fields}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Target:
        """Takes any document that `to_json` was merged into."""
        return cls(document["target"], *(document[each.name] for each in dataclasses.fields(cls)[1:]))


def parse_target(text: str) -> str:
    if text.lower() not in TARGET_NAMES:
        raise BadInput(f"target {text!r} is not one of {', '.join(TARGET_NAMES)}")
    return text.lower()
