"""Inductor's Composable Kernel instances."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gemmcheck.backends.function import ForcedCandidate, InductorBackend
from gemmcheck.ck import build, instances, known_issue_facts, package
from gemmcheck.ck.build import BuildSpec
from gemmcheck.ck.instances import Instance
from gemmcheck.ck.toolchain import Toolchain, toolchain_for
from gemmcheck.core.candidate import Arithmetic, Backend, Candidate, Kernel, Offer, Option
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.inductor.choice import Choice, CkChoice
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput

if TYPE_CHECKING:
    from gemmcheck.core.candidate import Numbers, TileOrder

MAX_SPLITS = 65535  # they are the grid's third dimension


@dataclass(frozen=True)
class Ck(InductorBackend):
    """By default, every instance that Inductor offers; those that serve the most shapes come first."""

    instance: str = "*"  # a pattern for the name, such as "*-MNPadding-*"
    split_k: int | None = None  # instead of the factor that Inductor would choose
    first: int | None = None  # keep only this many

    name = "ck"
    served: ClassVar[Mapping[str, tuple[str, ...]]] = instances.SERVED
    options = (
        Option("instance", "the instances whose names match, such as '*-MNPadding-*'", "PATTERN"),
        Option("split-k", "the split-K factor, instead of Inductor's choice", "N", int),
    )

    def __post_init__(self) -> None:
        if self.split_k is not None and not 1 <= self.split_k <= MAX_SPLITS:
            raise BadInput(f"split-k {self.split_k} is not between 1 and {MAX_SPLITS}")

    @classmethod
    def from_options(cls, given: Mapping[str, Any]) -> Ck:
        return cls(given.get("instance") or "*", given.get("split-k"))

    def cost_warning(self) -> str | None:
        return "building every CK instance takes hours" if self.instance == "*" else None

    def arguments(self) -> list[str]:
        return _selecting(self.name, self.instance, self.split_k, self.first)

    @contextmanager
    def applied(self, target: Target) -> Iterator[dict[str, Any]]:
        from gemmcheck.inductor import ck as ck_choices

        def select(offered: list[tuple[Instance, int]]) -> list[tuple[Instance, int]]:
            return instances.in_order(pair for pair in offered if self._matches(pair[0]))[: self.first]

        settings = ck_choices.settings(toolchain_for(target), target.name)
        if self.split_k is not None:
            settings |= {"rocm.kBatch_sweep": [self.split_k], "rocm.split_k_threshold": 0}
        with ck_choices.narrowed(select):
            yield settings

    def offer(self, problem: Problem, target: Target) -> Offer:
        from gemmcheck.inductor import ck as ck_choices
        from gemmcheck.inductor.lowering import BACKENDS

        ck = toolchain_for(target)
        with self.applied(target) as settings:
            choices = (
                ck_choices.choices(problem, ck, target.name, settings | {BACKENDS: self.inductor_name}) or []
            )
        if not choices and self.instance != "*":
            listed = self.listed(problem, ck)
            if listed and not any(map(self._matches, listed)):
                raise BadInput(f"instance {self.instance!r} matches no name; one is {listed[0].name}")
        if not choices and self.expects_choices(problem):
            return Offer([], [Finding("no-candidates", f"Inductor offers no instance of {ck}")])
        if any(name not in problem.operands for choice in choices for name in choice.operands):
            return self.offer_with_wrapper(problem, target)
        return Offer([_candidate(self.name, problem, choice) for choice in choices])

    def listed(self, problem: Problem, ck: Toolchain) -> list[Instance]:
        """The instances among which Inductor's filter looks."""
        return package.pool(ck.package, "mm" if problem.batch is None else "bmm")

    def expects_choices(self, problem: Problem) -> bool:
        return (self.instance, self.split_k) == ("*", None) and instances.expects_instances(
            problem, self.served
        )

    def narrowed_to(self, candidate: Candidate) -> Backend:
        if isinstance(candidate, ForcedCandidate):
            return self.in_function(candidate.function).narrowed_to(candidate)
        assert isinstance(candidate, CkCandidate)
        return type(self)(candidate.instance.name, candidate.arithmetic.splits)

    def forcing(self, choice: Choice) -> Ck:
        return dataclasses.replace(self, instance=choice.ck.instance.name) if choice.ck else self

    def wants(self, choice: Choice) -> bool:
        return choice.ck is not None

    def forced_candidate(self, problem: Problem, target: Target, choice: Choice | None) -> ForcedCandidate:
        assert choice is not None
        assert choice.ck is not None
        alone = _candidate(self.name, problem, choice.ck)
        shared = {each.name: getattr(alone, each.name) for each in dataclasses.fields(Candidate)}
        return ForcedCandidate(**shared, inner=self, choice=choice, alone=alone)

    def _matches(self, instance: Instance) -> bool:
        return fnmatchcase(instance.name.lower(), self.instance.lower())


@dataclass(frozen=True)
class CkTile(Ck):
    """The instances that Inductor builds from CK's tile library. They serve mm alone."""

    name = "ck-tile"
    served = instances.SERVED_BY_TILE

    @contextmanager
    def applied(self, target: Target) -> Iterator[dict[str, Any]]:
        from gemmcheck.inductor import ck as ck_choices

        def select(offered: list[tuple[Instance, int]]) -> list[tuple[Instance, int]]:
            wanted = (pair for pair in offered if self._matches(pair[0]) and self.split_k in (None, pair[1]))
            return instances.tiles_in_order(wanted)[: self.first]

        with ck_choices.tiles_narrowed(select):
            yield ck_choices.settings(toolchain_for(target), target.name)

    def listed(self, problem: Problem, ck: Toolchain) -> list[Instance]:
        from gemmcheck.inductor import ck as ck_choices

        return ck_choices.tile_pool()


def _selecting(backend: str, instance: str, split_k: int | None, first: int | None = None) -> list[str]:
    words = ["--backend", backend]
    for option, value in (("instance", instance), ("split-k", split_k), ("max-candidates", first)):
        if value not in ("*", None):
            words += [f"--{option}", str(value)]
    return words


def _candidate(backend: str, problem: Problem, choice: CkChoice) -> CkCandidate:
    instance, splits = choice.instance, choice.splits
    return CkCandidate(
        name=instance.name + (f"-split{splits}" if splits > 1 else ""),
        backend=backend,
        problem=problem,
        arguments=tuple(_selecting(backend, instance.name, None if instance.batched else splits)),
        config={"kBatch": splits},
        facts={
            "padding": instance.padding,
            "pipeline": instance.pipeline,
            "epilogue": instance.epilogue,
            **known_issue_facts.facts(problem, instance, splits, choice.spec.toolchain),
        },
        toolchain=str(choice.spec.toolchain),
        tile=instance.tile,
        arithmetic=Arithmetic(splits=splits),
        time_limit=3 * build.time_limit(),  # the host-only build, the wait for a slot, and the build
        instance=instance,
        spec=choice.spec,
        operands=choice.operands,
        sizes=choice.sizes,
    )


@dataclass(frozen=True, kw_only=True)
class CkCandidate(Candidate):
    instance: Instance
    spec: BuildSpec
    operands: tuple[str, ...]
    sizes: tuple[int, ...]

    def build(self, target: Target) -> Kernel:
        from gemmcheck.ck.kernel import CkKernel, workspace_or_reject

        build.keep(self.spec)
        # The host code alone can refuse, at a fraction of the cost; but a real runtime cannot load it.
        if self._may_refuse and target.emulated and not build.is_built(self.spec):
            workspace_or_reject(self.spec.host_only(), self.operands, self.sizes)
        return CkKernel(self.spec, self.operands, self.sizes, self.arithmetic.splits)

    @property
    def _may_refuse(self) -> bool:
        """Inductor's filter misses a K too short for the pipeline, missing atomics, and CK's size limit."""
        if self.instance.epilogue:  # CK-Tile looks at the sizes only when it is launched
            return False
        splits_bf16 = self.arithmetic.splits > 1 and self.problem.dtype == "bf16"
        return self.instance.pipeline != "v1" or splits_bf16 or self.problem.bytes > 2**31

    def tile_order(self) -> TileOrder | None:
        return self._workgroups_of

    def _workgroups_of(self, batch: Numbers, row: Numbers, column: Numbers) -> Numbers:
        """Tiles are numbered in bands of four rows, and then dealt to eight groups of workgroups.

        The splits of K lie along the grid's last axis, as batches do.
        """
        tile = self.instance.tile
        rows, columns = math.ceil(self.problem.m / tile.m), math.ceil(self.problem.n / tile.n)
        band, row_in_band = np.divmod(row, 4)
        number = band * 4 * columns + column * np.minimum(4, rows - band * 4) + row_in_band
        if rows > 1 and columns > 1:
            short, long_groups = divmod(rows * columns, 8)
            in_long, in_short = np.divmod(number, short + 1), np.divmod(number - long_groups, max(short, 1))
            group, place = np.where(number < long_groups * (short + 1), in_long, in_short)
            number = place * 8 + group
        layers = batch + np.arange(self.arithmetic.splits)[:, None]
        return (layers * rows * columns + number).ravel()
