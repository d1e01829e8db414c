"""All that Inductor offers with Triton among its backends."""

from dataclasses import dataclass

from gemmcheck.backends.templates import Templates
from gemmcheck.backends.whole import Forced, Whole
from gemmcheck.candidate import Candidate
from gemmcheck.problem import Problem
from gemmcheck.target import Target
from gemmcheck.whole.function import Function


@dataclass(frozen=True)
class Triton(Templates):
    """What is no plain template is checked inside the whole function, since only its wrapper can run it."""

    def _beyond_templates(self, problem: Problem, target: Target) -> list[Candidate]:
        return [
            each
            for each in Whole(self, Function(views="passed")).offer(problem, target).candidates
            if not (isinstance(each, Forced) and each.choice and each.choice.stands_alone)
        ]
