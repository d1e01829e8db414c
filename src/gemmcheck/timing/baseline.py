"""The baseline file: one device's timings with their kernels, or one emulated architecture's costs."""

from __future__ import annotations

import math
import statistics
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import TypeVar

from gemmcheck.core.binary import Binary
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import read_versioned_json, write_versioned_json
from gemmcheck.timing import serialization

_KIND, _FORMAT_VERSION = "gemmcheck baseline", 1
_MOST_BYTES = 1 << 30
_HISTORY_LENGTH = 30
_MEMORY_TOLERANCE = 0.05  # drivers reserve different amounts

CaseKey = tuple[str, str]  # a problem's id and a backend


@dataclass(frozen=True)
class HistoryPoint:
    """A case's figure in one baseline."""

    saved: str
    versions: dict[str, str]
    value: float


@dataclass(frozen=True, kw_only=True)
class BaselineCase(ABC):
    problem: Problem
    backend: str
    suite: str = ""  # the file that measures it
    history: list[HistoryPoint] = field(default_factory=list)  # of earlier baselines, oldest first

    @property
    def key(self) -> CaseKey:
        return str(self.problem), self.backend

    @property
    @abstractmethod
    def figure(self) -> float:
        """The one number that the history keeps."""


@dataclass(frozen=True)
class Timed:
    name: str
    code: str | None  # a hash, where the machine code can be seen
    microseconds: list[list[float]]  # by session and round
    binary: Binary | None

    def __post_init__(self) -> None:
        if not self.microseconds or not all(map(_are_times, self.microseconds)):
            raise ValueError("the samples are missing, or not times")

    @property
    def rounds(self) -> list[int]:
        return [len(session) for session in self.microseconds]


def _are_times(microseconds: list[float]) -> bool:
    return bool(microseconds) and all(1e-3 < time < 1e12 for time in microseconds)


@dataclass(frozen=True, kw_only=True)
class TimingCase(BaselineCase):
    winner: Timed
    reference: Timed | None  # timed in the same rounds
    offered: list[str]  # the code of every candidate that passed

    def __post_init__(self) -> None:
        if self.reference and self.reference.rounds != self.winner.rounds:
            raise ValueError("the winner and the reference have different numbers of rounds")
        for each in (self.winner, self.reference):
            if each and each.binary and not {*each.binary.operands} <= {*self.problem.tensors}:
                raise ValueError("a kernel takes an operand that the problem lacks")

    @property
    def figure(self) -> float:
        return statistics.median(map(statistics.median, self.winner.microseconds))


@dataclass(frozen=True)
class Cost:
    """Instructions are those executed, summed over waves."""

    code: str
    vgprs: int
    sgprs: int
    spills: int
    sgpr_spills: int
    lds_bytes: int
    occupancy: int
    mfma_instructions: int
    memory_instructions: int
    total_instructions: int


@dataclass(frozen=True, kw_only=True)
class CostCase(BaselineCase):
    candidates: dict[str, Cost]

    @property
    def figure(self) -> float:
        return sum(cost.total_instructions for cost in self.candidates.values())


C = TypeVar("C", bound=BaselineCase)


@dataclass(frozen=True)
class Baseline:
    target: Target
    timings: list[TimingCase] = field(default_factory=list)
    costs: list[CostCase] = field(default_factory=list)
    saved: str = field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))

    def __post_init__(self) -> None:
        if self.timings if self.target.emulated else self.costs:
            raise ValueError("an emulated target has costs only, and a GPU timings only")
        for key, count in Counter(case.key for case in (*self.timings, *self.costs)).items():
            if count > 1:
                raise ValueError(f"it has {' '.join(key)} twice")

    @property
    def cases(self) -> dict[CaseKey, BaselineCase]:
        return {case.key: case for case in (*self.timings, *self.costs)}

    def history(self, case: BaselineCase) -> list[HistoryPoint]:
        """Up to and including this baseline."""
        return [*case.history, HistoryPoint(self.saved, self.target.versions, case.figure)][-_HISTORY_LENGTH:]

    def succeeding(self, earlier: Baseline) -> Baseline:
        """With the earlier baseline's figures as its history."""
        past = {key: earlier.history(case) for key, case in earlier.cases.items()}

        def continued(cases: Sequence[C]) -> list[C]:
            return [replace(case, history=past.get(case.key, [])) for case in cases]

        return replace(self, timings=continued(self.timings), costs=continued(self.costs))


def read(path: Path) -> Baseline:
    """Reading runs nothing. Replaying the kernels does."""
    document = read_versioned_json(path, kind=_KIND, newest=_FORMAT_VERSION, limit=_MOST_BYTES)
    try:
        baseline = serialization.load(Baseline, document)
    except ValueError as error:
        raise BadInput(f"{path}: a damaged baseline: {error}") from None
    if not baseline.cases:
        raise BadInput(f"{path}: a baseline without cases")
    return baseline


def write(path: Path, baseline: Baseline) -> None:
    write_versioned_json(path, serialization.dump(baseline), kind=_KIND, version=_FORMAT_VERSION)


def same_device(one: Target, other: Target) -> bool:
    """The same model in the same partition mode, whatever the software."""
    close = math.isclose(one.memory_bytes, other.memory_bytes, rel_tol=_MEMORY_TOLERANCE)
    return close and replace(one, memory_bytes=other.memory_bytes, versions=other.versions) == other


def refusal(name: str, one: Target, other_name: str, other: Target) -> str | None:
    if same_device(one, other):
        return None
    return (
        f"different devices cannot be compared: {name} has {_device(one)}; {other_name} has {_device(other)}"
    )


def _device(target: Target) -> str:
    name = " ".join(str(target).split())  # a file's text must not break the message's one line
    if target.emulated:
        return name
    return f"{name} with {target.compute_units} compute units and {target.memory_bytes >> 30} GiB"
