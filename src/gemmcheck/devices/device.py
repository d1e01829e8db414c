"""The interface that a GPU and the emulator share. Devices live in worker processes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch

from gemmcheck.core.candidate import Candidate, Kernel
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trials import Trial


@dataclass
class TrialResult:
    findings: list[Finding]
    share: float = 1.0
    instructions: dict[str, int] = field(default_factory=dict)
    output: torch.Tensor | None = None  # flat; None for a large problem
    blocks: dict[str, tuple[set[int], set[int]]] = field(default_factory=dict)  # as in `Machine`


class Device(ABC):
    def __init__(self, target: Target) -> None:
        self.target = target
        self.flushes_subnormals = bool(target.architecture and target.architecture.flushes_16_bit_subnormals)

    def run_trials(
        self, candidate: Candidate, kernel: Kernel, trials: Sequence[Trial]
    ) -> Iterator[TrialResult]:
        """Each round runs only when its result is asked for."""
        rounds = (inputs for trial in trials for inputs in Inputs.of(candidate, trial).rounds())
        for number, inputs in enumerate(rounds):
            yield self.run(candidate, kernel, inputs, first=number == 0)

    @abstractmethod
    def run(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, *, first: bool) -> TrialResult:
        """Run and judge one round of a trial. Only the `first` makes the checks that no input can affect."""
