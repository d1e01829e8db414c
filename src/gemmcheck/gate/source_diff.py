"""One example of what a change does to the code that Inductor generates."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

from gemmcheck.gate.changes import Difference
from gemmcheck.problem import Problem

_MOST_LINES = 200
_DECORATOR = re.compile(r"(?ms)^@triton_heuristics\..*?(?=^@triton\.jit)")


@dataclass(frozen=True)
class SourceDiff:
    candidate: str
    problem: str
    lines: list[str]  # each starts with "+", "-" or " "; "..." stands for what lies between

    @classmethod
    def of(cls, candidate: str, problem: Problem, before: str, after: str) -> SourceDiff:
        """A kernel's decorator repeats its constants, so it is shown only if nothing else differs."""
        bare = [_DECORATOR.sub("", each) for each in (before, after)]
        sides = bare if _statements(bare[0]) != _statements(bare[1]) else [before, after]
        found = list(difflib.unified_diff(_statements(sides[0]), _statements(sides[1]), n=1, lineterm=""))[3:]
        lines = ["..." if line.startswith("@@") else line for line in found]
        return cls(candidate, str(problem), lines[:_MOST_LINES])


def _statements(source: str) -> list[str]:
    """The metadata of a kernel is one very long line, which is split so that a change in it can be seen."""
    parts = (
        re.split(r"(?<=,) (?='?\w+'?[:=])", line) if len(line) > 300 else [line]
        for line in source.split("\n")
    )
    return [part for each in parts for part in each if part.strip() and not part.lstrip().startswith("#")]


def of_kernels(difference: Difference) -> SourceDiff | None:
    """Of a kernel that has an error, if there is one."""
    failing = [
        each.kernel
        for change in difference.changes
        for error in change.findings.errors
        for each in change.checked
        if each.kernel.problem in error.problems[:1]
    ]
    for kernel in [*failing, *(each for change in difference.changes for each in change.kernels)]:
        if old := difference.counterpart(kernel):
            before, after = (
                f"{each.source}\ncompile options: {each.options}\nsizes and grid: {each.extra_arguments}"
                for each in (old, kernel)
            )
            if before != after:
                return SourceDiff.of(kernel.name, kernel.problem, before, after)
    return None
