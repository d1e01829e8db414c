"""What the oracle has to know about the function: shared storage, and what follows the GEMM."""

from dataclasses import dataclass

import torch

from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trials import Trial, default_trials
from gemmcheck.problem.function.options import CLAMP, PLAIN, Function
from gemmcheck.support.errors import CannotCheck


@dataclass(frozen=True)
class FunctionInputs(Inputs):
    function: Function = PLAIN

    def __post_init__(self) -> None:
        if self.function.shared and self.trial not in (*default_trials(self.problem), Trial.WIDE_REALS):
            raise CannotCheck(f"the {self.trial.value} trial gives each operand values that it cannot share")

    def values(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        if operand not in self.function.shared:
            return super().values(operand, index)
        return super().values(min(self.function.shared), index + self.problem.operands[operand].offset)

    def epilogue(self, result: torch.Tensor) -> torch.Tensor:
        """Both commute with rounding, so it makes no difference whether they are fused."""
        if "relu" in self.function.fused:
            result = result.relu()
        return result.clamp(*CLAMP) if "clamp" in self.function.fused else result
