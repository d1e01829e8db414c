"""Inductor's Triton kernels, recorded with all that it takes to build and launch them under any torch."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Any

from gemmcheck.backends.triton import TritonCandidate
from gemmcheck.core.candidate import Backend, Candidate, Kernel, Offer, Tile
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig, config_label, dropped_options, format_config
from gemmcheck.inductor.triton.live_code import live_code
from gemmcheck.problem import Problem
from gemmcheck.support import cache


@dataclass(frozen=True)
class RecordedKernel:
    problem: Problem
    template: str
    config: dict[str, int]
    source: str
    source_hash: str | None  # Triton's; None if the source was not taken as far as the compiler
    options: dict[str, Any]  # as they reached the compiler
    operands: list[str]
    extra_arguments: list[int]

    @functools.cached_property
    def live(self) -> str:
        """The source without the branches that its constants rule out."""
        return live_code(self.source).text

    def compiles_like(self, other: RecordedKernel) -> bool:
        """Whether the two sources differ, but only in code that is not compiled."""
        launches = [(each.options, each.operands, each.extra_arguments) for each in (self, other)]
        return (
            self.source != other.source
            and launches[0] == launches[1]
            and self.live == other.live
            and not re.search(r"triton_helpers\.(?!set_driver)", self.live)  # a helper may have changed
        )

    @property
    def name(self) -> str:
        return f"{self.template}-{config_label(self.config)}"

    @functools.cached_property
    def key(self) -> TritonConfig:
        return TritonConfig(**self.config)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for records that give the same launch of the same kernel."""
        launch = (self.problem, self.operands, self.extra_arguments)
        return cache.digest(self.source_hash or self.source, sorted(self.options.items()), self.name, launch)

    @property
    def tile(self) -> Tile:
        return Tile(self.key.BLOCK_M, self.key.BLOCK_N, self.key.BLOCK_K)

    @property
    def dropped(self) -> dict[str, int]:
        return dropped_options(self.config, self.options) if self.source_hash else {}

    def candidate(self, *, forwarded: bool = False) -> RecordedCandidate:
        return RecordedCandidate(
            name=self.name,
            backend="triton",
            problem=self.problem,
            arguments=("--config", format_config(self.config), *["--forward-options"] * forwarded),
            config=self.config,
            facts={"template": self.template},
            tile=self.tile,
            source=self.source,
            operands=tuple(self.operands),
            extra_arguments=tuple(self.extra_arguments),
            forward_options=forwarded,
            source_hash=self.source_hash,
            options={**self.options, **(self.dropped if forwarded else {})},
        )


@dataclass(frozen=True, kw_only=True)
class RecordedCandidate(TritonCandidate):
    source_hash: str | None
    options: dict[str, Any]

    def build(self, target: Target) -> Kernel:
        from gemmcheck.inductor.triton import compile_requests
        from gemmcheck.inductor.triton.kernel import (
            TemplateKernel,
            compile_first_config,
        )

        if self.source_hash is None:
            return super().build(target)
        name = self.facts["template"]
        autotuner = compile_requests.replaying(self.source, name, self.source_hash, self.options)
        built = compile_first_config(autotuner, target, {})
        return TemplateKernel(autotuner, built, (*self.operands, "out"), self.extra_arguments)


@dataclass(frozen=True)
class RecordedBackend(Backend):
    """Offers candidates that were lowered before."""

    candidates: tuple[Candidate, ...]

    @property
    def name(self) -> str:
        return "triton"

    def offer(self, problem: Problem, target: Target) -> Offer:
        return Offer(list(self.candidates))


@dataclass
class OfferedKernels:
    """What one side offers for one problem."""

    entries: list[tuple[TritonConfig, TritonConfig | None]] = field(default_factory=list)  # written, offered
    count: int = 0  # of the offered kernels; `kernels` may hold only those that concern a change
    kernels: list[RecordedKernel] = field(default_factory=list)
    dropped: list[RecordedKernel] = field(
        default_factory=list
    )  # added entries that are not offered, as written
    crashes: dict[TritonConfig, str] = field(default_factory=dict)  # entries on which lowering raises
    crash: str | None = None  # where no entry is to blame

    @property
    def fingerprints(self) -> set[str]:
        return {kernel.fingerprint for kernel in self.kernels}

    def writers(self, kernel: RecordedKernel) -> list[TritonConfig]:
        """The entries that lead to this kernel."""
        found = dict.fromkeys(written for written, offered in self.entries if offered == kernel.key)
        return list(found) or [kernel.key]
