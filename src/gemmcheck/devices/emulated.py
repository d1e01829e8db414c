"""Runs kernels in the emulator, with exact bounds on every operand."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import torch

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.core.candidate import Candidate, Kernel
from gemmcheck.core.results import Finding
from gemmcheck.devices import sampling
from gemmcheck.devices.device import Device, TrialResult
from gemmcheck.devices.fused import FusedRun
from gemmcheck.emulator.faults import Aborted, Fault
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Region, Stored
from gemmcheck.oracle.fused import FUSED_TRIALS
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData, shared_trial_data
from gemmcheck.oracle.trials import Trial
from gemmcheck.support.errors import CannotCheck

_ALLOCATION_ALIGNMENT = 512  # of torch's GPU allocator


class Emulated(Device):
    def run_trials(
        self, candidate: Candidate, kernel: Kernel, trials: Sequence[Trial]
    ) -> Iterator[TrialResult]:
        if candidate.fusion is None:
            return super().run_trials(candidate, kernel, trials)
        return self._run_fused(candidate, kernel)

    def _run_fused(self, candidate: Candidate, kernel: Kernel) -> Iterator[TrialResult]:
        """A model's kernel has trials of its own. Positive inputs are tried only if the others say little."""
        for number, trial in enumerate(FUSED_TRIALS):
            run = FusedRun(candidate, trial)
            try:
                machine = self.execute(candidate, kernel, run.regions, number == 0, run.workgroups)
            except Aborted as error:
                yield _crash(error)
                return
            executed, total = _workgroups(machine)
            verdict, is_telling = run.judge(executed)
            yield _outcome(machine, verdict, share=executed / max(total, 1))
            if number and is_telling:
                return
        raise CannotCheck("with every kind of input, the fused code is undefined for most of the output")

    def run(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, *, first: bool) -> TrialResult:
        run = self._run_sample if sampling.needs_sampling(candidate) else self._run_in_full
        try:
            return run(candidate, kernel, inputs, first)
        except Aborted as error:
            return _crash(error)

    def _run_in_full(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, first: bool) -> TrialResult:
        data = shared_trial_data(inputs, "cpu", flushes_subnormals=self.flushes_subnormals)
        output = data.poisoned_output()
        machine = self.execute(candidate, kernel, stored_regions(data, output), first)
        return _outcome(machine, data.judge(output, candidate.tile), output=output)

    def _run_sample(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, first: bool) -> TrialResult:
        sample = sampling.Sample(candidate, inputs, flushes_subnormals=self.flushes_subnormals)
        machine = self.execute(candidate, kernel, sample.regions, first, sample.workgroups)
        if not machine.launches:
            return _outcome(machine, Finding("wrong-result", "the grid is empty, so no output is written"))
        executed, total = _workgroups(machine)
        return _outcome(machine, sample.judge(), share=executed / total)

    def execute(
        self,
        candidate: Candidate,
        kernel: Kernel,
        regions: Sequence[Region],
        checks_races: bool,
        workgroups: Sequence[int] | None = None,
    ) -> Machine:
        problem = candidate.problem
        # No loop of a sound kernel comes near this, even one that takes a single k in each round.
        step_limit = 1000 + 4 * problem.terms
        machine = Machine(
            ARCHITECTURES[self.target.name],
            step_limit=step_limit,
            checks_races=checks_races,
            checks_hazards=checks_races,
            workgroups=workgroups,
        )
        offsets = {
            name: layout.offset * problem.dtype_of(name).size
            for name, layout in problem.operands.items()
            if candidate.fusion is None  # whose kernel adds the offsets itself
        }
        addresses = {
            region.name: machine.memory.map(
                region, misalignment=offsets.get(region.name, 0) % _ALLOCATION_ALIGNMENT
            )
            for region in regions
        }
        kernel.emulate(machine, addresses)
        return machine


def finding_of(fault: Fault) -> Finding:
    return Finding(fault.kind, fault.message, facts=fault.facts, places=list(map(asdict, fault.places)))


def _crash(error: Aborted) -> TrialResult:
    return TrialResult([finding_of(error.fault)])


def _workgroups(machine: Machine) -> tuple[int, int]:
    """How many of the last launch's were executed, and how many it has."""
    if not machine.launches:
        return 0, 0
    return len(machine.executed_workgroups(machine.launches[-1])), machine.launches[-1].workgroups


def _outcome(
    machine: Machine, verdict: Finding | None, share: float = 1.0, output: torch.Tensor | None = None
) -> TrialResult:
    findings = list(map(finding_of, machine.faults))
    return TrialResult(
        findings + ([verdict] if verdict else []), share, dict(machine.instructions), output, machine.blocks
    )


def stored_regions(data: TrialData, output: torch.Tensor) -> list[Region]:
    """Each operand from its first element to its last."""
    regions: list[Region] = [
        Stored(name, data.storages[name][layout.offset :].view(torch.uint8).numpy())
        for name, layout in data.problem.operands.items()
    ]
    return [*regions, Stored("out", output.view(torch.uint8).numpy(), writable=True)]
