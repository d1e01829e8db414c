"""The two sides of a change. Each is a config list, which the installed torch lowers, or a snapshot."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from concurrent.futures import Future
from pathlib import Path

from gemmcheck.checker import Checker
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate import config_list, snapshot
from gemmcheck.gate.config_list import INSTALLED, ConfigList
from gemmcheck.gate.recorded_kernels import OfferedKernels
from gemmcheck.gate.snapshot import Snapshot
from gemmcheck.gate.survey import installed_configs, survey
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.files import read_text
from gemmcheck.support.workers.process import WorkerLost


def read(path: Path | None) -> ConfigList | Snapshot:
    """The content tells the kind, whatever the name. No path stands for the installed torch."""
    if path is None:
        return INSTALLED
    is_json = read_text(path, limit=snapshot.MAX_BYTES).lstrip().startswith("{")
    return snapshot.read(path) if is_json else config_list.read(path)


class Side(ABC):
    name: str
    configs: list[TritonConfig]  # the whole list, as written

    @staticmethod
    def of(content: ConfigList | Snapshot, path: Path | None, checker: Checker) -> Side:
        name = str(path or "the installed torch")
        return (
            ListSide(content, name, checker)
            if isinstance(content, ConfigList)
            else SnapshotSide(content, name, checker)
        )

    @abstractmethod
    def offering(self, problem: Problem, against: Side | None = None) -> OfferedKernels:
        """With another side, kernels that the two are sure to share may be left out."""


class ListSide(Side):
    def __init__(self, listing: ConfigList, name: str, checker: Checker) -> None:
        self.name = name
        self.listing = listing if checker.target.is_amd else listing.without_amd_keys()
        self.configs = self.listing.applied_to(checker.pool.submit(installed_configs).result())
        self._pool = checker.pool
        self._surveys: dict[tuple[Problem, ConfigList | None], Future[OfferedKernels]] = {}
        self._lock = threading.Lock()

    def offering(self, problem: Problem, against: Side | None = None) -> OfferedKernels:
        other = against.listing if isinstance(against, ListSide) else None
        with self._lock:
            if (problem, other) not in self._surveys:
                self._surveys[problem, other] = self._pool.submit(survey, problem, self.listing, other)
        try:
            return self._surveys[problem, other].result()
        except WorkerLost as loss:
            return OfferedKernels(crash=f"while lowering, {loss}")


class SnapshotSide(Side):
    def __init__(self, taken: Snapshot, name: str, checker: Checker) -> None:
        ours, theirs = checker.target, taken.target
        if theirs.name != ours.name:
            raise BadInput(
                f"{name}: a snapshot for {theirs.name}, but the target is {ours.name}; "
                f"take one with --target {ours.argument}"
            )
        if theirs.versions["triton"] != ours.versions["triton"]:
            raise CannotCheck(
                f"{name} was taken with triton {theirs.versions['triton']}, "
                f"and its kernels cannot be built with the installed {ours.versions['triton']}"
            )
        self.name, self.configs = name, taken.configs
        self._offerings = taken.offerings
        self._as_list = ListSide(ConfigList(tuple(taken.configs)), name, checker)

    def offering(self, problem: Problem, against: Side | None = None) -> OfferedKernels:
        """For a problem that it lacks, its list stands in, if that is all that sets it apart."""
        if problem in self._offerings:
            return self._offerings[problem]
        alike = [each for each in self._offerings if (each.op, each.dtype) == (problem.op, problem.dtype)]
        if not alike or any(
            self._as_list.offering(each).fingerprints != self._offerings[each].fingerprints for each in alike
        ):
            raise BadInput(
                f"{self.name}: has no kernels for {problem}, and the installed torch cannot supply them; "
                "take the snapshot with --shapes and a file that lists it"
            )
        return self._as_list.offering(problem)
