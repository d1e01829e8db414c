"""The ordinary `torch.compile(mode="max-autotune")`, whatever wins in it. It needs a GPU."""

import dataclasses
from dataclasses import dataclass

from gemmcheck.backends.aten import blas_arithmetic
from gemmcheck.core.candidate import Backend, Candidate, Kernel, Offer
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function

_UNFORCED = Function(mode="unforced")


@dataclass(frozen=True)
class MaxAutotune(Backend):
    function: Function = _UNFORCED

    @property
    def name(self) -> str:
        return "triton"

    def arguments(self) -> list[str]:
        return self.function.arguments()

    def offer(self, problem: Problem, target: Target) -> Offer:
        self.function.check(problem)
        # Anything that follows an addmm may make a graph pass take its bias out.
        apart = problem.bias is not None and bool(set(self.function.fused) - {"negate"})
        candidate = _Unforced(
            name="max-autotune",
            backend="compiled",
            problem=problem,
            facts={**self.function.facts_for(problem), "bias_apart": apart},
            arithmetic=dataclasses.replace(blas_arithmetic(problem, target), rounds_product=apart),
            function=self.function,
        )
        return Offer([candidate])


@dataclass(frozen=True, kw_only=True)
class _Unforced(Candidate):
    def build(self, target: Target) -> Kernel:
        from gemmcheck.backends.function_kernel import UnforcedKernel

        return UnforcedKernel(self.problem, self.function)
