"""Which entries and kernels differ between two sides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gemmcheck.core.results import CandidateResult
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.findings import Remarks
from gemmcheck.gate.recorded_kernels import Offering, Recipe
from gemmcheck.gate.runner import Bench
from gemmcheck.gate.sides import Side
from gemmcheck.problem import Problem

Kind = Literal["added", "repeated", "changed", "removed"]


@dataclass(frozen=True)
class Outcome:
    recipe: Recipe
    forwarded: bool
    result: CandidateResult


@dataclass
class Change:
    """One entry of a list, as written. `kernels` are those that the other side does not have."""

    config: TritonConfig
    kind: Kind
    kernels: list[Recipe] = field(default_factory=list)
    stand_ins: list[Recipe] = field(default_factory=list)  # to judge it by, where it brings no kernel
    outcomes: list[Outcome] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)
    unchecked: list[str] = field(default_factory=list)


class Difference:
    def __init__(self, bench: Bench, new: Side, base: Side, problems: Sequence[Problem]) -> None:
        self.problems, self.base_side = problems, base
        self.new = dict(
            zip(problems, bench.map(lambda each: new.offering(each, base), problems), strict=True)
        )
        self.base = dict(
            zip(problems, bench.map(lambda each: base.offering(each, new), problems), strict=True)
        )
        changes: dict[TritonConfig, Change] = {}
        removals: dict[TritonConfig, Change] = {}
        for problem in problems:
            _note_additions(changes, self.new[problem], self.base[problem])
            _note_removals(removals, self.new[problem], self.base[problem])
        for change in changes.values():
            if not change.kernels:
                change.stand_ins = self._stand_ins(change.config)
        kept = bench.map(lambda change: not self._is_cosmetic(bench, change), changes.values())
        self.changes = [change for change, keep in zip(changes.values(), kept, strict=True) if keep]
        self.removals = list(removals.values())

    @property
    def alters_kernels(self) -> bool:
        return any(change.kernels for change in [*self.changes, *self.removals])

    def counterpart(self, recipe: Recipe) -> Recipe | None:
        """The base's kernel for the same problem and config."""
        return next((each for each in self.base[recipe.problem].recipes if each.name == recipe.name), None)

    def _stand_ins(self, config: TritonConfig) -> list[Recipe]:
        """The kernel that the entry repeats or, if it is never offered, the entry as written."""
        offerings = self.new.values()
        offered = [recipe for each in offerings for recipe in each.recipes if config in each.writers(recipe)]
        return offered[:1] or [
            recipe for each in offerings for recipe in each.dropped if recipe.key == config
        ]

    def _is_cosmetic(self, bench: Bench, change: Change) -> bool:
        """Whether the source changed but the machine code did not."""
        return change.kind == "changed" and all(
            (old := self.counterpart(recipe)) and bench.same_code(recipe, old, forwarded=forwarded)
            for recipe in change.kernels
            for forwarded in (False, True)
        )


def _written(offering: Offering) -> Counter[TritonConfig]:
    return Counter([written for written, _ in offering.entries] + list(offering.crashes))


def _note_additions(changes: dict[TritonConfig, Change], new: Offering, base: Offering) -> None:
    before, shared = _written(base), base.fingerprints
    for config in _written(new) - before:
        changes.setdefault(config, Change(config, "repeated" if config in before else "added"))
    for recipe in new.recipes:
        if recipe.fingerprint not in shared:
            for config in new.writers(recipe):
                change = changes.setdefault(
                    config, Change(config, "changed" if config in before else "added")
                )
                change.kernels.append(recipe)


def _note_removals(removals: dict[TritonConfig, Change], new: Offering, base: Offering) -> None:
    """A kernel whose entry now leads to another is a change, not a removal."""
    names = {recipe.name for recipe in new.recipes}
    shared = base.fingerprints
    replaced = {
        each for recipe in new.recipes if recipe.fingerprint not in shared for each in new.writers(recipe)
    }
    for recipe in base.recipes:
        if recipe.name not in names and not new.crash:
            for config in set(base.writers(recipe)) - replaced:
                removals.setdefault(config, Change(config, "removed")).kernels.append(recipe)
