"""What a backend provides: it offers candidates, a candidate builds a kernel, and a kernel runs.

Backends and candidates are pickled between the caller and the workers, so their modules load without
torch. `offer`, `build` and everything on a kernel run in a worker.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import PLAIN, Function


@dataclass(frozen=True)
class Arithmetic:
    """The liberties that a kernel may take beyond f32 accumulation and one rounding of the result."""

    splits: int = 1  # partial results that are each rounded to the output format as they are added up
    rounds_product: bool = False  # A @ B is rounded to the output format before alpha and the bias
    product_error: float = 0.0  # relative, in each product, where one format imitates another


@dataclass(frozen=True)
class Tile:
    """The block of the output that one workgroup computes, and the step that it takes along K."""

    m: int
    n: int
    k: int


if TYPE_CHECKING:
    import torch

    from gemmcheck.core.target import Target
    from gemmcheck.emulator.machine import Machine

Element = tuple[int, int, int]  # of the output: batch, row, column


class Rejected(Exception):
    """The candidate refuses the problem or cannot fit the device, so autotuning would discard it."""


class CompileError(Exception):
    """The compiler failed on the candidate."""


class Kernel(ABC):
    """A built candidate. Operands are named "a", "b", "bias" and "out"."""

    assembly: str | None = None  # the AMD code, where it can be seen
    code: str | None = None  # a hash of the machine code, where that is not `assembly`
    lds_bytes: int = 0  # what the launch asks for, beyond what the code declares
    tf32: bool | None = None  # where `assembly` does not tell
    options: Mapping[str, Any] = {}
    facts: Mapping[str, Any] = {}  # for known-issue entries
    build_seconds: float = 0.0

    @abstractmethod
    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Compute `out` on the GPU. The tensors have the problem's layouts. May raise `Rejected`."""

    @abstractmethod
    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        """Compute `out` in the emulator, given each operand's first element. May raise `Rejected`."""


@dataclass(frozen=True, kw_only=True)
class Candidate(ABC):
    """One choice for one problem."""

    name: str
    backend: str
    problem: Problem
    arguments: tuple[str, ...] = ()  # those of `gemmcheck check` that single it out
    config: Mapping[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    toolchain: str | None = None
    tile: Tile | None = None
    arithmetic: Arithmetic = Arithmetic()
    function: Function = PLAIN  # the code around the GEMM, where the kernel includes it
    time_limit: float = 600  # seconds to build and check it

    @abstractmethod
    def build(self, target: Target) -> Kernel:
        """May raise `Rejected` or `CompileError`."""

    def workgroups_of(self, elements: Collection[Element]) -> list[int] | None:
        """The workgroups expected to store these, counted x first, if known. Large problems need it."""
        return None


@dataclass
class Offer:
    candidates: list[Candidate]
    findings: list[Finding] = field(default_factory=list)


class Backend(ABC):
    """A way to get candidates. Implementations are frozen dataclasses."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The value of `gemmcheck check --backend`."""

    @abstractmethod
    def offer(self, problem: Problem, target: Target) -> Offer:
        """No candidates where some are due is a `no-candidates` finding."""

    def arguments(self) -> list[str]:
        """Those of `gemmcheck check` that select this backend with these settings."""
        return ["--backend", self.name]
