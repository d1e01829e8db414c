"""The baseline file: one device's timings with their kernels, or one emulated architecture's costs."""

from __future__ import annotations

import math
import statistics
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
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
from gemmcheck.timing.serialization import MAY_BE_ABSENT

_KIND = "gemmcheck baseline"
# By the state of the L2 cache. A reader of version 1 would take cold timings for warm ones.
_FORMAT_VERSIONS = {"warm": 1, "cold": 2}
L2_STATES = tuple(_FORMAT_VERSIONS)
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


@dataclass(frozen=True)
class Trend:
    """What the run that measured a case made of it, and what that adds up to with the runs before."""

    verdict: str = "new"
    was_slower: bool = False  # in some measurement, whatever the verdict
    drift: float = 1.0  # its time over its best, as the product of changes that were each allowed
    inconclusive_runs: int = 0  # in a row


@dataclass(frozen=True, kw_only=True)
class BaselineCase(ABC):
    problem: Problem
    backend: str
    suite: str = ""  # the file that measures it
    history: list[HistoryPoint] = field(default_factory=list)  # of earlier baselines, oldest first
    trend: Trend = field(default=Trend(), metadata=MAY_BE_ABSENT)
    # Where the case was taken over from another baseline, the run that measured it.
    origin: HistoryPoint | None = field(default=None, metadata=MAY_BE_ABSENT)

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
    l2: str = field(default="warm", metadata=MAY_BE_ABSENT)

    def __post_init__(self) -> None:
        if self.l2 not in L2_STATES:
            raise ValueError(f"l2 must be {' or '.join(L2_STATES)}")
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
        return [*case.history, self.origin(case)][-_HISTORY_LENGTH:]

    def origin(self, case: BaselineCase) -> HistoryPoint:
        return case.origin or HistoryPoint(self.saved, self.target.versions, case.figure)

    def with_cases_of(self, other: Baseline, keys: Collection[CaseKey]) -> Baseline:
        """Those of the other's cases that have these keys are added, or replace this one's."""

        def merged(own: Sequence[C], theirs: Sequence[C]) -> list[C]:
            taken = (replace(case, origin=other.origin(case)) for case in theirs if case.key in keys)
            by_key = {case.key: case for case in (*own, *taken)}
            return [by_key[key] for key in sorted(by_key)]

        return replace(
            self, timings=merged(self.timings, other.timings), costs=merged(self.costs, other.costs)
        )

    def succeeding(self, earlier: Baseline) -> Baseline:
        """With the earlier baseline's figures as its history."""
        past = {key: earlier.history(case) for key, case in earlier.cases.items()}

        def continued(cases: Sequence[C]) -> list[C]:
            return [replace(case, history=past.get(case.key, [])) for case in cases]

        return replace(self, timings=continued(self.timings), costs=continued(self.costs))


def read(path: Path) -> Baseline:
    """Reading runs nothing. Replaying the kernels does."""
    document = read_versioned_json(path, kind=_KIND, newest=max(_FORMAT_VERSIONS.values()), limit=_MOST_BYTES)
    try:
        baseline = serialization.load(Baseline, document)
    except ValueError as error:
        raise BadInput(f"{path}: a damaged baseline: {error}") from None
    if not baseline.cases:
        raise BadInput(f"{path}: a baseline without cases")
    return baseline


def write(path: Path, baseline: Baseline) -> None:
    write_versioned_json(
        path, serialization.dump(baseline), kind=_KIND, version=_FORMAT_VERSIONS[baseline.l2]
    )


def same_device(one: Target, other: Target) -> bool:
    """The same model in the same partition mode, whatever the software."""
    close = math.isclose(one.memory_bytes, other.memory_bytes, rel_tol=_MEMORY_TOLERANCE)
    return close and replace(one, memory_bytes=other.memory_bytes, versions=other.versions) == other


def refusal(name: str, one: Baseline, other_name: str, other: Baseline) -> str | None:
    """Why the two cannot be compared or merged."""
    if not same_device(one.target, other.target):
        devices = f"{name} has {_device(one.target)}; {other_name} has {_device(other.target)}"
        return f"different devices cannot be compared: {devices}"
    if one.l2 != other.l2:
        return f"{name} is timed with a {one.l2} L2 cache, and {other_name} with a {other.l2} one"
    return None


def _device(target: Target) -> str:
    name = " ".join(str(target).split())  # a file's text must not break the message's one line
    if target.emulated:
        return name
    return f"{name} with {target.compute_units} compute units and {target.memory_bytes >> 30} GiB"
