"""Which entries and kernels differ between two sides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gemmcheck.cases.survey import Surveyed
from gemmcheck.core.results import CandidateResult
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.findings import GateFindings
from gemmcheck.gate.lowering import Lowering
from gemmcheck.gate.recorded_kernels import OfferedKernels, RecordedKernel
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.sides import Side
from gemmcheck.problem import Problem

Kind = Literal["added", "repeated", "changed", "removed"]
_MOST_COMPARED = 60  # kernels of one config that are built on both sides to see whether they are equal


@dataclass(frozen=True)
class CheckedKernel:
    kernel: RecordedKernel
    forwarded: bool
    result: CandidateResult


@dataclass
class Change:
    """One entry of a list, as written. `kernels` are those that the other side does not have."""

    config: TritonConfig
    kind: Kind
    kernels: list[RecordedKernel] = field(default_factory=list)
    stand_ins: list[RecordedKernel] = field(default_factory=list)  # to judge it by, where it brings no kernel
    checked: list[CheckedKernel] = field(default_factory=list)
    findings: GateFindings = field(default_factory=GateFindings)
    unchecked: list[str] = field(default_factory=list)


class Difference:
    """`problems` are the probes and the workload. On the survey, only sources are compared."""

    def __init__(
        self,
        runner: KernelRunner,
        new: Side,
        base: Side,
        problems: Sequence[Problem],
        surveyed: Sequence[Surveyed] = (),
    ) -> None:
        self.problems, self._base_side = problems, base
        self.surveyed: dict[Problem, list[Surveyed]] = {}
        for each in surveyed:
            if each.problem not in problems:
                self.surveyed.setdefault(each.problem, []).append(each)
        every = [*problems, *self.surveyed]
        pairs = runner.map(
            lambda each: (self._offering(new, each, base), self._offering(base, each, new)), every
        )
        self.new = {problem: ours for problem, (ours, _) in zip(every, pairs, strict=True)}
        self.base = {problem: theirs for problem, (_, theirs) in zip(every, pairs, strict=True)}
        runner.assign((kernel for each in self.new.values() for kernel in each.kernels), new.checker)
        runner.assign((kernel for each in self.base.values() for kernel in each.kernels), base.checker)
        changes: dict[TritonConfig, Change] = {}
        removals: dict[TritonConfig, Change] = {}
        for problem in every:
            _note_additions(changes, self.new[problem], self.base[problem])
            _note_removals(removals, self.new[problem], self.base[problem])
        for change in changes.values():
            if not change.kernels:
                change.stand_ins = self._stand_ins(change.config)
        kept = runner.map(lambda change: not self._is_cosmetic(runner, change), changes.values())
        self.changes = [change for change, keep in zip(changes.values(), kept, strict=True) if keep]
        self.removals = list(removals.values())

    def _offering(self, side: Side, problem: Problem, against: Side) -> OfferedKernels:
        if problem not in self.surveyed:
            return side.offering(problem, against)
        return on_the_survey(side, against, self.surveyed[problem])

    def whole_base(self, problem: Problem) -> list[RecordedKernel]:
        if problem in self.surveyed:
            return self._base_side.lower(Lowering(problem, with_options=False)).kernels
        return self._base_side.offering(problem).kernels

    @property
    def alters_kernels(self) -> bool:
        return any(change.kernels for change in [*self.changes, *self.removals])

    def counterpart(self, kernel: RecordedKernel) -> RecordedKernel | None:
        """The base's kernel for the same problem and config."""
        return next((each for each in self.base[kernel.problem].kernels if each.name == kernel.name), None)

    def _stand_ins(self, config: TritonConfig) -> list[RecordedKernel]:
        """The kernel that the entry repeats or, if it is never offered, the entry as written."""
        offerings = [self.new[problem] for problem in self.problems]
        offered = [kernel for each in offerings for kernel in each.kernels if config in each.writers(kernel)]
        return offered[:1] or [
            kernel for each in offerings for kernel in each.dropped if kernel.key == config
        ]

    def _is_cosmetic(self, runner: KernelRunner, change: Change) -> bool:
        """Whether the source changed but the machine code did not."""
        if change.kind != "changed" or (self.surveyed and len(change.kernels) > _MOST_COMPARED):
            return False
        return all(
            (old := self.counterpart(kernel)) and runner.same_code(kernel, old, forwarded=forwarded)
            for kernel in change.kernels
            for forwarded in (False, True)
        )


def on_the_survey(side: Side, against: Side, cases: Sequence[Surveyed]) -> OfferedKernels:
    """For cases of one problem. If each is made for a config, only those configs are rendered."""
    configs = [each.config for each in cases]
    only = tuple(filter(None, configs)) if all(configs) else ()
    return side.lower(Lowering(cases[0].problem, with_options=False, only=only), against)


def _written(offering: OfferedKernels) -> Counter[TritonConfig]:
    return Counter([written for written, _ in offering.entries] + list(offering.crashes))


def differing(new: OfferedKernels, base: OfferedKernels) -> list[RecordedKernel]:
    shared, named = base.fingerprints, {kernel.name: kernel for kernel in base.kernels}
    return [
        kernel
        for kernel in new.kernels
        if kernel.fingerprint not in shared
        and not (kernel.name in named and kernel.compiles_like(named[kernel.name]))
    ]


def _note_additions(changes: dict[TritonConfig, Change], new: OfferedKernels, base: OfferedKernels) -> None:
    before = _written(base)
    for config in _written(new) - before:
        changes.setdefault(config, Change(config, "repeated" if config in before else "added"))
    for kernel in differing(new, base):
        for config in new.writers(kernel):
            change = changes.setdefault(config, Change(config, "changed" if config in before else "added"))
            change.kernels.append(kernel)


def _note_removals(removals: dict[TritonConfig, Change], new: OfferedKernels, base: OfferedKernels) -> None:
    """A kernel whose entry now leads to another is a change, not a removal."""
    names = {kernel.name for kernel in new.kernels}
    replaced = {each for kernel in differing(new, base) for each in new.writers(kernel)}
    for kernel in base.kernels:
        if kernel.name not in names and not new.crash:
            for config in set(base.writers(kernel)) - replaced:
                removals.setdefault(config, Change(config, "removed")).kernels.append(kernel)
