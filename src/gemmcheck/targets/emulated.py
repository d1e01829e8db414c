"""Runs kernels in the emulator, with exact bounds on every operand."""

import functools
from collections.abc import Sequence

import torch

from gemmcheck.amdgpu.architectures import ARCHITECTURES, Architecture
from gemmcheck.candidate import Candidate, Kernel
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Region, Stored
from gemmcheck.oracle.case import Case
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import ITEM_SIZES
from gemmcheck.results import Finding
from gemmcheck.targets import sampling
from gemmcheck.targets.device import Device, Outcome

_ALLOCATION_ALIGNMENT = 512  # of torch's GPU allocator


class Emulated(Device):
    def run(self, candidate: Candidate, kernel: Kernel, trial: Trial, *, first: bool) -> Outcome:
        inputs = Inputs(candidate.problem, trial, candidate.arithmetic)
        try:
            if sampling.is_due(candidate):
                sample = sampling.Sample(candidate, inputs)
                machine = self.execute(candidate, kernel, sample.regions, first, sample.workgroups)
                verdict, launch = sample.judge(), machine.launches[-1]
                share = len(machine.executed_workgroups(launch)) / launch.workgroups
            else:
                case = _case(inputs, self._architecture.flushes_16_bit_subnormals)
                output = case.poisoned_output()
                machine = self.execute(candidate, kernel, stored_regions(case, output), first)
                verdict, share = case.judge(output, candidate.tile), 1.0
        except Aborted as error:
            return Outcome([Finding("crash", str(error), facts={"symptom": error.symptom})])
        findings = [Finding(fault.kind, fault.message, facts=fault.facts) for fault in machine.faults]
        return Outcome(findings + ([verdict] if verdict else []), share, dict(machine.instructions))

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
        step_limit = 1000 + 4 * problem.k
        machine = Machine(
            self._architecture, step_limit=step_limit, checks_races=checks_races, workgroups=workgroups
        )
        offsets = {
            name: layout.offset * ITEM_SIZES[problem.dtype] for name, layout in problem.operands.items()
        }
        addresses = {
            region.name: machine.memory.map(
                region, misalignment=offsets.get(region.name, 0) % _ALLOCATION_ALIGNMENT
            )
            for region in regions
        }
        kernel.emulate(machine, addresses)
        return machine

    @property
    def _architecture(self) -> Architecture:
        return ARCHITECTURES[self.target.name]


def stored_regions(case: Case, output: torch.Tensor) -> list[Region]:
    """Each operand from its first element to its last."""
    regions: list[Region] = [
        Stored(name, case.storages[name][layout.offset :].view(torch.uint8).numpy())
        for name, layout in case.problem.operands.items()
    ]
    return [*regions, Stored("out", output.view(torch.uint8).numpy(), writable=True)]


@functools.lru_cache(maxsize=8)
def _case(inputs: Inputs, flushes_subnormals: bool) -> Case:
    return Case(inputs, flushes_subnormals=flushes_subnormals)
