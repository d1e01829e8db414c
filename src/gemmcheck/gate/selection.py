"""Which of the kernels that differ are executed."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Iterator

from gemmcheck.cases.subset import cost_of, covering_subset
from gemmcheck.gate.changes import Change, Difference
from gemmcheck.gate.recorded_kernels import RecordedKernel

ALL_UP_TO = 120  # kernels
_FREE = 1e-6  # the cost of a kernel that has been checked already

Job = tuple[Change, RecordedKernel]


def edit_between(new: str, old: str) -> frozenset[str]:
    """The lines that set two sources apart, without their numbers. It is alike wherever one edit shows."""
    return frozenset(re.sub(r"\d+", "", line) for line in set(new.splitlines()) ^ set(old.splitlines()))


class Selection:
    """All kernels if they are few. Otherwise every changed config and every pair of features still occurs."""

    def __init__(self, difference: Difference, is_checked: Callable[[RecordedKernel], bool]) -> None:
        self._difference, self._is_checked = difference, is_checked
        self._jobs = [
            (change, kernel) for change in difference.changes for kernel in change.kernels or change.stand_ins
        ]
        order = {problem: number for number, problem in enumerate(difference.new)}
        self._jobs.sort(key=lambda job: order[job[1].problem])
        self._takes_all = not difference.surveyed or len(self._jobs) <= ALL_UP_TO
        self._left = {number: set(self._traits(*job)) for number, job in enumerate(self._jobs)}
        self._met: set[Hashable] = set()

    def take(self) -> list[Job]:
        """What is needed beyond the jobs that `count` was told of. No job is given twice."""
        chosen = list(self._left)
        if not self._takes_all:
            kernels = {number: self._jobs[number][1] for number in self._left}
            costs = {
                number: _FREE if self._is_checked(each) else cost_of(each.problem, each.tile)
                for number, each in kernels.items()
            }
            chosen = covering_subset(self._left, costs, self._met)
        for number in chosen:
            del self._left[number]
        return [self._jobs[number] for number in chosen]

    def count(self, jobs: Iterable[Job]) -> None:
        """A kernel that does not fit the GPU shows nothing, so only the others count."""
        for job in jobs:
            self._met.update(self._traits(*job))

    def _traits(self, change: Change, kernel: RecordedKernel) -> Iterator[Hashable]:
        problem, config = kernel.problem, change.config
        old = self._difference.counterpart(kernel)
        edit = edit_between(kernel.live, old.live) if old else frozenset()
        is_whole = (config.BLOCK_M, config.BLOCK_N, config.BLOCK_K) == (
            kernel.key.BLOCK_M,
            kernel.key.BLOCK_N,
            kernel.key.BLOCK_K,
        )
        yield config
        yield from ((line, problem.dtype) for line in edit)
        if is_whole:
            yield config, kernel.template
        if problem not in self._difference.surveyed:
            yield problem
            yield config, "probe", problem.dtype  # whether it fits the GPU is judged on the probes
            if change.kind != "changed":  # nothing is known of a new config
                yield config, problem.dtype, problem.k % kernel.key.BLOCK_K == 0
        for case in self._difference.surveyed.get(problem, ()):
            if case.config is None:
                yield from itertools.combinations(case.features, 2)
                yield from itertools.product(edit, case.features)
            elif case.config == config:
                yield config, dict(case.features)["role"]
