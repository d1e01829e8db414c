"""A quick search for a fault: one changed kernel of each surveyed problem, as soon as it is lowered.

Most faulty edits to a template show on one of the first problems. Comparing the whole survey first would
keep their author waiting for minutes.
"""

import zlib
from collections.abc import Iterator, Sequence

from gemmcheck.cases.subset import cost_of
from gemmcheck.cases.survey import Surveyed
from gemmcheck.gate.changes import differing, on_the_survey
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.sides import Side

_FIRST_BATCH = 4
_LARGEST_BATCH = 64


def batches(surveyed: Sequence[Surveyed]) -> Iterator[list[Surveyed]]:
    """The problems that are for no single config, in batches that grow. Any stretch of them is varied."""
    waiting, size = sorted((each for each in surveyed if each.config is None), key=_shuffled), _FIRST_BATCH
    while waiting:
        yield waiting[:size]
        waiting, size = waiting[size:], min(size + size // 2, _LARGEST_BATCH)


def suspect(runner: KernelRunner, new: Side, base: Side, case: Surveyed) -> Surveyed | None:
    """The case, narrowed to one config where possible, if the new side has a fault that the base lacks."""
    ours, theirs = on_the_survey(new, base, [case]), on_the_survey(base, new, [case])
    if ours.crash and not theirs.crash:
        return case
    before = {kernel.name: kernel for kernel in theirs.kernels}
    listed = {written for written, _ in theirs.entries}
    # An added config is left to the full comparison, which reports on each of them.
    changed = [kernel for kernel in differing(ours, theirs) if listed.issuperset(ours.writers(kernel))]
    if not changed:
        return None
    changed.sort(key=lambda each: cost_of(case.problem, each.tile))
    kernel = min(changed[: len(changed) // 2 + 1], key=lambda each: _shuffled((case.problem, each.name)))
    runner.assign(ours.kernels, new.checker)
    runner.assign(theirs.kernels, base.checker)
    faults = {(each.kind, each.known) for each in runner.checked(kernel).findings}
    if faults and kernel.name in before:
        faults -= {(each.kind, each.known) for each in runner.checked(before[kernel.name]).findings}
    return Surveyed(case.problem, (("role", "suspect"),), ours.writers(kernel)[0]) if faults else None


def _shuffled(value: object) -> int:
    return zlib.crc32(repr(value).encode())
