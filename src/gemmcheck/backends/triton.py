"""All that Inductor offers with Triton among its backends."""

from dataclasses import dataclass

from gemmcheck.backends.function import ForcedCandidate, WholeFunction
from gemmcheck.backends.templates import Templates
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function


@dataclass(frozen=True)
class Triton(Templates):
    """What is no plain template is checked inside the whole function, since only its wrapper can run it."""

    def _beyond_templates(self, problem: Problem, target: Target) -> list[Candidate]:
        return [
            each
            for each in WholeFunction(self, Function(views="passed")).offer(problem, target).candidates
            if not (isinstance(each, ForcedCandidate) and each.choice and each.choice.stands_alone)
        ]
