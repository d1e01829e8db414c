"""Gives findings the kernel's source and a script, for a report to show."""

import re
from collections import Counter
from contextlib import suppress

from gemmcheck.checker import CheckedProblem, Checker
from gemmcheck.core.candidate import Candidate, CompileError, Rejected
from gemmcheck.devices import current
from gemmcheck.repro import script
from gemmcheck.repro.failure import failures
from gemmcheck.support.errors import describe_error

_MOST_OF_A_NEW_FAULT = 20  # each takes a few kilobytes


class Illustrator:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._done: Counter[object] = Counter()

    def illustrate(self, result: CheckedProblem) -> None:
        """The first finding of each sort on a problem, until that sort has enough examples."""
        for failure in {each.likeness: each for each in reversed(failures(result))}.values():
            finding, sort = failure.finding, (result.backend, result.problem.op, failure.likeness)
            self._done[sort] += 1
            if self._done[sort] <= (1 if finding.known else _MOST_OF_A_NEW_FAULT):
                try:
                    finding.script = script.write(self._checker, failure)
                    if failure.candidate and failure.candidate.backend == "triton":
                        finding.source = self._checker.pool.submit(_source, failure.candidate).result()
                except Exception as error:  # the finding stands without them
                    finding.script = (
                        finding.script or f"# No script could be written: {describe_error(error)}"
                    )


def _source(candidate: Candidate) -> str | None:
    """The kernel's function, with the line numbers of its file."""
    module = getattr(candidate, "source", None)
    if module is None:
        with suppress(CompileError, Rejected):
            module = next((each.source for each in candidate.build(current.target()).launches), None)
    if not module:
        return None
    lines = list(enumerate(module.split("\n"), 1))
    start = next((number for number, line in lines if re.match(r"def \w+\(", line)), 1)
    return "\n".join(f"{number:3}  {line}".rstrip() for number, line in lines[start - 1 :] if line.strip())
