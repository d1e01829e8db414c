"""The Triton templates of one GEMM of a model, each with the code that Inductor fuses into it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gemmcheck.core.candidate import Backend, Candidate, Kernel, Offer, Tile
from gemmcheck.core.target import Target
from gemmcheck.inductor.model.found import FormedKernel
from gemmcheck.problem import Problem
from gemmcheck.problem.fusion import Fusion

if TYPE_CHECKING:
    from gemmcheck.core.candidate import TileOrder


@dataclass(frozen=True)
class Fused(Backend):
    """Its kernels were generated while the model was compiled, so it serves only their problem."""

    fusion: Fusion
    kernels: tuple[FormedKernel, ...]

    name = "triton"

    def arguments(self) -> list[str]:
        return []

    def offer(self, problem: Problem, target: Target) -> Offer:
        return Offer([self._candidate(problem, each) for each in self.kernels])

    def _candidate(self, problem: Problem, kernel: FormedKernel) -> FusedCandidate:
        return FusedCandidate(
            name=kernel.name,
            backend=self.name,
            problem=problem,
            arguments=("--candidate", kernel.name),
            config=kernel.config,
            facts={"template": kernel.template},
            tile=Tile(*(kernel.config[f"BLOCK_{axis}"] for axis in "MNK")),
            fusion=self.fusion,
            formed=kernel,
        )


@dataclass(frozen=True, kw_only=True)
class FusedCandidate(Candidate):
    formed: FormedKernel

    def build(self, target: Target) -> Kernel:
        from gemmcheck.inductor.triton.kernel import TemplateKernel, compile_first_config, load_autotuner

        assert self.fusion is not None
        autotuner = load_autotuner(self.formed.source, self.formed.template)
        built = compile_first_config(autotuner, target, {})
        buffers = [self.fusion.name_of(each) for each in self.fusion.arguments]
        return TemplateKernel(autotuner, built, buffers, self.formed.numbers)

    def tile_order(self) -> TileOrder | None:
        from gemmcheck.inductor.triton import tile_order

        assert self.tile is not None
        return tile_order.of(
            self.formed.source, self.formed.template, self.formed.numbers[-3], self.problem, self.tile
        )
