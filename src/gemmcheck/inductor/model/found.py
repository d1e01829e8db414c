"""What compiling a model shows, as plain values. They go to the caller, so this loads without torch."""

from dataclasses import dataclass, field

from gemmcheck.core.triton_config import config_label
from gemmcheck.problem import Problem
from gemmcheck.problem.fusion import Fusion


@dataclass(frozen=True)
class Site:
    """Where an operation comes from. Whatever torch does not record is empty."""

    module: str = ""  # as in `named_modules`
    file: str = ""
    line: int = 0
    backward: bool = False

    def __str__(self) -> str:
        module = "module " * self.module[:1].isdigit() + self.module  # as in a Sequential
        place = " at ".join(filter(None, [module, self.file and f"{self.file}:{self.line}"]))
        return "the backward pass of " * self.backward + (place or "the model")


@dataclass(frozen=True)
class FormedKernel:
    """One template choice, as it would stand in the model's compiled code."""

    template: str
    config: dict[str, int]
    source: str
    numbers: tuple[int, ...]  # its arguments after the buffers, and then the grid

    @property
    def name(self) -> str:
        return f"{self.template}-{config_label(self.config)}"


@dataclass
class ModelGemm:
    """Layers that give the same kernel share one of these."""

    problem: Problem
    shared: tuple[str, ...] = ()  # the operands that lie in one buffer
    fusion: Fusion | None = None  # None if its kernels are those of the problem alone
    kernels: list[FormedKernel] = field(default_factory=list)
    before: tuple[str, ...] = ()  # the names of the fused ATen operations
    after: tuple[str, ...] = ()
    sites: list[Site] = field(default_factory=list)


@dataclass
class Omission:
    """A part of the model that is not checked."""

    what: str
    reason: str
    in_scope: bool = False  # Inductor generates GEMM kernels for it, so the model cannot pass
    sites: list[Site] = field(default_factory=list)


@dataclass
class Found:
    gemms: list[ModelGemm] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)

    def omit(self, what: str, reason: str, *sites: Site, in_scope: bool = False) -> None:
        same = [each for each in self.omissions if (each.what, each.reason) == (what, reason)]
        if same:
            same[0].sites += [site for site in sites if site not in same[0].sites]
        else:
            self.omissions.append(Omission(what, reason, in_scope, list(dict.fromkeys(sites))))
