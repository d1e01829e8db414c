"""Runs kernels in the emulator, with exact bounds on every operand."""

import functools
from collections.abc import Callable, Iterator, Sequence

import torch

from gemmcheck.amdgpu.architectures import ARCHITECTURES, Architecture
from gemmcheck.core.candidate import Candidate, Kernel, Shard
from gemmcheck.devices import emulation
from gemmcheck.devices.budget import is_small
from gemmcheck.devices.device import Device, TrialResult, rounds_of
from gemmcheck.devices.fused import FusedRun
from gemmcheck.devices.large.run import LargeRun
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Region, Stored
from gemmcheck.oracle.fused import FUSED_TRIALS
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData, shared_trial_data
from gemmcheck.oracle.trials import Trial
from gemmcheck.support.errors import CannotCheck


class Emulated(Device):
    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.target.name]

    def run_trials(
        self, candidate: Candidate, kernel: Kernel, trials: Sequence[Trial], shard: Shard | None = None
    ) -> Iterator[TrialResult]:
        if candidate.fusion is not None:
            yield from self._run_fused(candidate, kernel)
            return
        run = self._runner(candidate, kernel, shard)
        for number, inputs in enumerate(rounds_of(candidate, trials)):
            yield _or_crash(functools.partial(run, inputs, number == 0))

    def run(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, *, first: bool) -> TrialResult:
        return _or_crash(functools.partial(self._runner(candidate, kernel, None), inputs, first))

    def execute(
        self, candidate: Candidate, kernel: Kernel, regions: Sequence[Region], checks_races: bool
    ) -> Machine:
        machine = emulation.machine_for(self.architecture, candidate, checks_races=checks_races)
        emulation.execute(machine, candidate, kernel, regions)
        return machine

    def _runner(
        self, candidate: Candidate, kernel: Kernel, shard: Shard | None
    ) -> Callable[[Inputs, bool], TrialResult]:
        if is_small(candidate.problem):
            return functools.partial(self._run_small, candidate, kernel)
        return LargeRun(self.architecture, candidate, kernel, shard).run

    def _run_small(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, first: bool) -> TrialResult:
        data = shared_trial_data(inputs, "cpu", flushes_subnormals=self.flushes_subnormals)
        output = data.poisoned_output()
        machine = self.execute(candidate, kernel, stored_regions(data, output), first)
        return emulation.outcome(machine, data.judge(output, candidate.tile), output)

    def _run_fused(self, candidate: Candidate, kernel: Kernel) -> Iterator[TrialResult]:
        """A model's kernel has trials of its own. Positive inputs are tried only if the others say little."""
        for number, trial in enumerate(FUSED_TRIALS):
            run = FusedRun(self.architecture, candidate, kernel, trial)
            yield _or_crash(functools.partial(run.run, number == 0))
            if number and run.is_telling:
                return
        raise CannotCheck("with every kind of input, the fused code is undefined for most of the output")


def _or_crash(run: Callable[[], TrialResult]) -> TrialResult:
    try:
        return run()
    except Aborted as error:
        return TrialResult([emulation.finding_of(error.fault)])


def stored_regions(data: TrialData, output: torch.Tensor) -> list[Region]:
    """Each operand from its first element to its last."""
    regions: list[Region] = [
        Stored(name, data.storages[name][layout.offset :].view(torch.uint8).numpy())
        for name, layout in data.problem.operands.items()
    ]
    return [*regions, Stored("out", output.view(torch.uint8).numpy(), writable=True)]
