"""Sets up the emulator for a candidate, and turns what it saw into a result."""

import functools
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.core.candidate import Candidate, Kernel
from gemmcheck.core.results import Finding
from gemmcheck.devices.budget import EmulationBudget
from gemmcheck.devices.device import TrialResult
from gemmcheck.emulator.faults import Fault
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Region

_ALLOCATION_ALIGNMENT = 512  # of torch's GPU allocator


def step_limit(candidate: Candidate, launch: Launch) -> int:
    """No loop of a sound kernel comes near this, even one that takes a single k in each round."""
    tiles_each = math.ceil(
        EmulationBudget(candidate).tiles / launch.workgroups
    )  # more than one if it is persistent
    return (
        1000 + 4 * candidate.problem.terms + candidate.problem.layers * candidate.problem.spec.is_grouped
    ) * max(tiles_each, 1)


def machine_for(
    architecture: Architecture, candidate: Candidate, *, checks_races: bool, **options: Any
) -> Machine:
    limit = functools.partial(step_limit, candidate)
    return Machine(
        architecture, step_limit=limit, checks_races=checks_races, checks_hazards=checks_races, **options
    )


def execute(
    machine: Machine, candidate: Candidate, kernel: Kernel, regions: Sequence[Region]
) -> dict[str, int]:
    """Returns the address of each region."""
    problem = candidate.problem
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
    return addresses


def finding_of(fault: Fault) -> Finding:
    return Finding(fault.kind, fault.message, facts=fault.facts, places=list(map(asdict, fault.places)))


def outcome(machine: Machine, verdict: Finding | None, output: torch.Tensor | None = None) -> TrialResult:
    findings = [*map(finding_of, machine.faults), *filter(None, [verdict])]
    return TrialResult(findings, 1.0, dict(machine.instructions), output, machine.blocks)
