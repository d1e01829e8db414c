"""What the gate looks at beyond its probes, and its account of what that covered."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from gemmcheck.cases.special_survey import special_survey
from gemmcheck.cases.survey import (
    Surveyed,
    around,
    for_config,
    large_and_dense,
    other_choices,
    past_a_limit,
    survey,
)
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.source_change import Line, SourceChange
from gemmcheck.problem import PLAIN_OPS

_NUMBERS_TOGETHER = 3
_MOST_AROUND = 500  # problems


@dataclass
class Share:
    compared: int = 0
    differing: int = 0
    executed: int = 0


@dataclass
class Coverage:
    problems: int = 0
    kernels: Share = field(default_factory=Share)
    functions: Share = field(default_factory=Share)
    changed_lines: int | None = None  # None if a snapshot has no source
    unreached: list[Line] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # the other reasons for which the verdict is incomplete


def for_lists(new: list[TritonConfig], base: list[TritonConfig]) -> list[Surveyed]:
    """Where Inductor is the same on both sides, only added entries can bring a kernel."""
    added = list(Counter(new) - Counter(base))
    ops = [name for name, op in PLAIN_OPS.items() if len(op.products) == 1]
    return [*survey(ops), *_for_configs(added)] if added else []


def for_source(
    change: SourceChange, configs: list[TritonConfig], target: Target, coverage: Coverage
) -> list[Surveyed]:
    near: dict[Surveyed, None] = {}
    for group in change.numbers():
        if len(near) > _MOST_AROUND:
            coverage.gaps.append(
                f"the changed lines have too many numbers, so no sizes around {group[0]:g} were tried; "
                "gate the change in smaller parts"
            )
            break
        for start in range(0, len(group), _NUMBERS_TOGETHER):
            near |= dict.fromkeys(around(group[start : start + _NUMBERS_TOGETHER]))
    general = [*survey(), *other_choices(), *large_and_dense(), *past_a_limit(), *special_survey(target.fp8)]
    return [*general, *near, *_for_configs(configs)]


def _for_configs(configs: list[TritonConfig]) -> list[Surveyed]:
    return [each for config in configs for op in ("mm", "bmm") for each in for_config(config, op)]
