"""All that Inductor offers with CK among its backends."""

from dataclasses import dataclass

from gemmcheck.backends.ck_instances import CkInstances
from gemmcheck.backends.function import WholeFunction
from gemmcheck.core.candidate import Offer
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function


@dataclass(frozen=True)
class Ck(CkInstances):
    """Where Inductor copies or replaces an operand first, only the whole function can run an instance."""

    def _behind_other_kernels(self, problem: Problem, target: Target) -> Offer:
        return WholeFunction(self, Function(views="passed")).offer(problem, target)
