"""The two sides of a change. Each is a config list, which the installed torch lowers, or a snapshot."""

from __future__ import annotations

import functools
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from gemmcheck.checker import Checker
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate import config_list, snapshot
from gemmcheck.gate.config_list import INSTALLED, ConfigList
from gemmcheck.gate.lowering import Lowering, installed_configs, lower
from gemmcheck.gate.recorded_kernels import OfferedKernels
from gemmcheck.gate.snapshot import Snapshot
from gemmcheck.inductor.source_tree import SourceTree, installed_tree
from gemmcheck.problem import Problem
from gemmcheck.reach import measurement
from gemmcheck.reach.measurement import FileReach
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.files import read_text
from gemmcheck.support.workers.process import WorkerLost


def read(path: Path | None) -> ConfigList | Snapshot:
    """No path stands for the installed torch.

    A snapshot holds code that gets run, so a file that is named as a list is never taken for one.
    """
    if path is None:
        return INSTALLED
    is_json = read_text(path, limit=snapshot.MAX_BYTES).lstrip().startswith("{")
    if is_json and path.name.lower().endswith(".toml"):
        raise BadInput(f"{path}: holds JSON, but a .toml file is only ever read as a config list")
    return snapshot.read(path) if is_json else config_list.read(path)


class Side:
    """A config list, applied to the installed torch."""

    def __init__(self, listing: ConfigList, name: str, checker: Checker) -> None:
        self.name, self.versions = name, checker.target.versions
        self.listing = listing if checker.target.is_amd else listing.without_amd_keys()
        self.checker = checker  # whose workers import this side's Inductor
        self._lowered: dict[tuple[Lowering, ConfigList | None], Future[OfferedKernels]] = {}
        self._lock = threading.Lock()
        self._measured: dict[Path, str] = {}
        self._has_stopped = False

    @staticmethod
    def of(content: ConfigList | Snapshot, path: Path | None, checker: Checker) -> Side:
        name = str(path or "the installed torch")
        if isinstance(content, ConfigList):
            return Side(content, name, checker)
        return SnapshotSide(content, name, checker)

    @functools.cached_property
    def configs(self) -> list[TritonConfig]:
        """The whole list, as written."""
        return self.listing.applied_to(self.checker.pool.submit(installed_configs).result())

    @property
    def source(self) -> SourceTree | None:
        return installed_tree()

    @contextmanager
    def with_own_workers(self, measured: Collection[str]) -> Iterator[None]:
        """Runs this side's Inductor, and records how much of the measured files runs."""
        assert self.source is not None
        shared = self.checker
        with tempfile.TemporaryDirectory(prefix="gemmcheck-side-") as temporary:
            root, records = Path(temporary, "source"), Path(temporary)
            environment = self.source.install(root)
            self._records, self._measured = records, {root / name: name for name in measured}
            if measured:
                environment |= measurement.environment(records, list(map(str, self._measured)))
            with Checker(shared.target.argument, temporary=environment, strict=True) as self.checker:
                try:
                    yield
                finally:
                    self.checker, self._measured = shared, {}

    def reach(self) -> dict[str, FileReach]:
        """So far. Ask only while the workers are idle."""
        found = measurement.read(self._records, self._measured) if self._measured else {}
        return {self._measured[path]: each for path, each in found.items()}

    def stop_measuring_if(self, is_enough: Callable[[dict[str, FileReach]], bool]) -> None:
        if self._measured and not self._has_stopped and is_enough(self.reach()):
            measurement.stop(self._records)
            self._has_stopped = True

    def offering(self, problem: Problem, against: Side | None = None) -> OfferedKernels:
        """With another side, kernels that the two are sure to share may be left out."""
        return self.lower(Lowering(problem), against)

    def lower(self, job: Lowering, against: Side | None = None) -> OfferedKernels:
        # The other ops have config lists of their own.
        is_listed = len(job.problem.spec.products) == 1 and job.problem.spec.is_plain
        other = against.listing if type(against) is type(self) is Side and against and is_listed else None
        with self._lock:
            if (job, other) not in self._lowered:
                listing = self.listing if is_listed else INSTALLED
                self._lowered[job, other] = self.checker.pool.submit(lower, job, listing, other)
        try:
            return self._lowered[job, other].result()
        except WorkerLost as loss:
            return OfferedKernels(crash=loss.as_crash("lowering"))

    def lacks(self, problem: Problem) -> bool:
        return False

    def unreproduced(self, problems: Sequence[Problem]) -> Problem | None:
        """A problem for which this side's source gives other kernels here than it has on record."""
        return None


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
        super().__init__(INSTALLED, name, checker)
        self.configs, self._source, self._offerings = taken.configs, taken.source, taken.offerings
        self.versions = theirs.versions
        self._as_list = Side(ConfigList(tuple(taken.configs)), name, checker)
        self._shared = checker

    @property
    def source(self) -> SourceTree | None:
        return self._source

    def lacks(self, problem: Problem) -> bool:
        return problem not in self._offerings

    def unreproduced(self, problems: Sequence[Problem]) -> Problem | None:
        return next(
            (
                each
                for each in problems
                if not self.lacks(each)
                and self.lower(Lowering(each)).fingerprints != self._offerings[each].fingerprints
            ),
            None,
        )

    def offering(self, problem: Problem, against: Side | None = None) -> OfferedKernels:
        if problem in self._offerings:
            return self._offerings[problem]
        if self.checker is not self._shared:
            return self.lower(Lowering(problem))
        # Without its source, its list stands in, if that is all that sets it apart.
        alike = [each for each in self._offerings if (each.op, each.dtype) == (problem.op, problem.dtype)]
        if not alike or any(
            self._as_list.offering(each).fingerprints != self._offerings[each].fingerprints for each in alike
        ):
            raise BadInput(
                f"{self.name}: has no kernels for {problem}, and the installed torch cannot supply them; "
                "take the snapshot with --shapes and a file that lists it"
            )
        return self._as_list.offering(problem)
