"""The interface that a GPU and the emulator share. Devices live in worker processes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch

from gemmcheck.core.candidate import Candidate, Kernel, Shard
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
    sample: str | None = None  # what it holds, if only some workgroups ran

    def add(self, part: "TrialResult") -> None:
        self.findings += part.findings
        self.share += part.share
        self.instructions = dict(Counter(self.instructions) + Counter(part.instructions))
        for code, (starts, entered) in part.blocks.items():
            self.blocks.setdefault(code, (starts, set()))[1].update(entered)


def rounds_of(candidate: Candidate, trials: Sequence[Trial]) -> Iterator[Inputs]:
    return (inputs for trial in trials for inputs in Inputs.of(candidate, trial).rounds())


class Device(ABC):
    def __init__(self, target: Target) -> None:
        self.target = target
        self.flushes_subnormals = bool(target.architecture and target.architecture.flushes_16_bit_subnormals)

    def run_trials(
        self, candidate: Candidate, kernel: Kernel, trials: Sequence[Trial], shard: Shard | None = None
    ) -> Iterator[TrialResult]:
        """Each round runs only when its result is asked for. Only the emulator has a use for a `shard`."""
        for number, inputs in enumerate(rounds_of(candidate, trials)):
            yield self.run(candidate, kernel, inputs, first=number == 0)

    @abstractmethod
    def run(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, *, first: bool) -> TrialResult:
        """Run and judge one round of a trial. Only the `first` makes the checks that no input can affect."""
