"""Looks for a simpler problem on which the same candidate has the same fault."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gemmcheck.checker import Checker, Request
from gemmcheck.core.candidate import Candidate
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import with_sizes
from gemmcheck.repro.failure import Failure, failures
from gemmcheck.support.errors import BadInput, CannotCheck

SECONDS = 120
# On and just past the edges of tiles. A size of 1 would take other paths through torch.
_SIZES = [2, 3, 8, *(2**power + more for power in range(4, 31) for more in (0, 1))]
_Step = Callable[[Problem], Iterator[Callable[[], Problem]]]


def shrunk(checker: Checker, failure: Failure) -> Failure:
    """Tries each simplification in turn, and keeps those that leave the fault in."""
    deadline = time.monotonic() + SECONDS
    sizes = [functools.partial(_smaller, name) for name in ("batch", "m", "n", "k")]
    operands = failure.request.problem.spec.operands
    layouts = [functools.partial(_plainer, each.name) for each in operands if each.is_placed]
    steps: list[_Step] = [
        *layouts,
        *sizes,
        _unscaled,
    ]  # new scalars come last, since CK builds again for them
    for step in steps:
        for simplified in step(failure.request.problem):
            if time.monotonic() > deadline:
                return failure
            with suppress(BadInput, CannotCheck):
                if again := _recurrence(checker, failure, simplified()):
                    failure = again
                    break
    return failure


def _smaller(name: str, problem: Problem) -> Iterator[Callable[[], Problem]]:
    for size in _SIZES:
        if size < (getattr(problem, name) or 0):
            yield functools.partial(with_sizes, problem, {name: size})


def _plainer(operand: str, problem: Problem) -> Iterator[Callable[[], Problem]]:
    strides: dict[str, Any] = {f"{operand}_strides": None} if getattr(problem, f"{operand}_strides") else {}
    offset: dict[str, Any] = {f"{operand}_offset": 0} if problem.operands[operand].offset else {}
    for changes in [strides | offset, strides, offset] if strides and offset else [strides | offset]:
        if changes:
            yield functools.partial(replace, problem, **changes)


def _unscaled(problem: Problem) -> Iterator[Callable[[], Problem]]:
    for alpha, beta in dict.fromkeys([(1, 1), (1, problem.beta), (problem.alpha, 1)]):
        if (alpha, beta) != (problem.alpha, problem.beta):
            yield functools.partial(replace, problem, alpha=alpha, beta=beta)


def _recurrence(checker: Checker, failure: Failure, problem: Problem) -> Failure | None:
    asked, culprit = failure.request, failure.candidate
    trial = Trial(failure.finding.facts.get("trial", Trial.INTEGERS.value))
    if trial is Trial.IGNORED_BIAS and problem.beta != 0:
        return None

    def same_name(offered: list[Candidate]) -> list[Candidate]:
        return [each for each in offered if culprit and each.name == culprit.name]

    backend = asked.backend.narrowed_to(culprit) if culprit else asked.backend
    result = checker.check(Request(problem, backend, (trial,), select=same_name, inductor=asked.inductor))
    return next((each for each in failures(result) if each.likeness == failure.likeness), None)
