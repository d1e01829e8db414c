"""What a backend provides: it offers candidates, a candidate builds a kernel, and a kernel runs.

Backends and candidates are pickled between the caller and the workers, so their modules load without
torch. `offer`, `build` and everything on a kernel run in a worker.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from gemmcheck.core.binary import Binary
from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import PLAIN, Function
from gemmcheck.problem.fusion import Fusion


@dataclass(frozen=True)
class Arithmetic:
    """The liberties that a kernel may take beyond f32 accumulation and one rounding of the result."""

    splits: int = 1  # partial results that are each rounded to the output format as they are added up
    rounds_product: bool = False  # A @ B is rounded to the output format before alpha and the bias
    product_error: float = 0.0  # relative, in each product, where one format imitates another
    sum_bits: int = 23  # that the matrix unit keeps after a sum's leading bit


@dataclass(frozen=True)
class Tile:
    """The block of the output that one workgroup computes, and the step that it takes along K."""

    m: int
    n: int
    k: int


if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray

    from gemmcheck.core.target import Target
    from gemmcheck.emulator.machine import Machine

    Numbers = NDArray[np.int64]
    # The workgroups, counted x first, of the tiles in these batches, rows of tiles and columns of tiles.
    TileOrder = Callable[[Numbers, Numbers, Numbers], Numbers]

InductorSettings = tuple[tuple[str, str], ...]  # configs, each with its value as it was typed
Element = tuple[int, int, int]  # of the output: batch, row, column


class Rejected(Exception):
    """The candidate refuses the problem or cannot fit the device, so autotuning would discard it."""


class CompileError(Exception):
    """The compiler failed on the candidate."""


@dataclass(frozen=True)
class MachineCode:
    """What one launch runs."""

    assembly: str | None = None  # the AMD code, where it can be seen
    digest: str | None = None  # a hash of the code, where there is no `assembly`
    lds_bytes: int = 0  # what the launch asks for, beyond what the code declares
    tf32: bool | None = None  # where `assembly` does not tell
    options: Mapping[str, Any] = field(default_factory=dict)  # as they reached the compiler
    facts: Mapping[str, Any] = field(default_factory=dict)  # for known-issue entries
    build_seconds: float = 0.0
    name: str | None = None  # of a Triton kernel
    source: str | None = None  # the module that Inductor generated for it
    # What Triton was given: the `function` as text, its `signature`, `constexprs` and `attrs`.
    request: Mapping[str, Any] = field(default_factory=dict)


class Kernel(ABC):
    """A built candidate, which may take several launches. Tensors have the names in `Problem.tensors`."""

    # The launch that computes the product comes first. Code inside a library cannot be listed.
    launches: Sequence[MachineCode] = ()
    # What its last run did wrong that does not show in the output's values.
    findings: Sequence[Finding] = ()

    @abstractmethod
    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Compute `out` on the GPU. The tensors have the problem's layouts. May raise `Rejected`."""

    @abstractmethod
    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        """Compute `out` in the emulator, given each operand's first element. May raise `Rejected`."""

    def binary(self) -> Binary | None:
        """What a baseline stores in order to launch it again, if it can be stored."""
        return None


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
    fusion: Fusion | None = None  # for a model's kernel, which takes its buffers in place of the operands
    inductor: InductorSettings = ()  # the user's, under which it was offered
    time_limit: float = 600  # seconds to build and check it

    @abstractmethod
    def build(self, target: Target) -> Kernel:
        """May raise `Rejected` or `CompileError`."""

    @property
    def has_wrapper(self) -> bool:
        """Whether generated Python code allocates its buffers and launches its kernels."""
        return False

    def tile_order(self) -> TileOrder | None:
        """If it is known to give each tile a workgroup of its own. Only the largest problems need it."""
        return None


@dataclass(frozen=True)
class Shard:
    """One of the jobs that together execute every workgroup of a candidate."""

    number: int
    count: int


@dataclass
class Offer:
    candidates: list[Candidate]
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Option:
    """An option of `gemmcheck check` that belongs to one backend. Without a `metavar` it is a switch."""

    name: str
    help: str
    metavar: str | None = None
    type: Callable[[str], Any] = str


class Backend(ABC):
    """A way to get candidates. Implementations are frozen dataclasses, listed in `backends/registry.py`."""

    options: ClassVar[tuple[Option, ...]] = ()

    @classmethod
    def from_options(cls, given: Mapping[str, Any]) -> Backend:
        """`given` has the values of those `options` that the user gave."""
        return cls()

    @property
    @abstractmethod
    def name(self) -> str:
        """The value of `gemmcheck check --backend`."""

    @abstractmethod
    def offer(self, problem: Problem, target: Target) -> Offer:
        """Having no candidate where some are expected is a `no-candidates` finding."""

    def arguments(self) -> list[str]:
        """Those of `gemmcheck check` that select this backend with these settings."""
        return ["--backend", self.name]

    def in_function(self, function: Function) -> Backend | None:
        """The same choices, each forced inside the compiled function. None if they cannot be forced."""
        return None

    def with_config(self, config: Mapping[str, Any]) -> Backend | None:
        """A backend that offers one candidate's config for any problem, if there can be one."""
        return None

    def narrowed_to(self, candidate: Candidate) -> Backend:
        """A backend that offers one of this one's candidates for other problems too, and few others."""
        return self

    def cost_warning(self) -> str | None:
        """What to tell a user who is about to check every candidate."""
        return None
