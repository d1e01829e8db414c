"""Runs one built kernel on the worker's own device and in the emulator, and says where they disagree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gemmcheck.core.candidate import Candidate, Rejected
from gemmcheck.core.results import Finding
from gemmcheck.devices import current
from gemmcheck.oracle.trials import Trial
from gemmcheck.support.errors import CannotCheck

if TYPE_CHECKING:
    from gemmcheck.devices.device import TrialResult

# Sums of reals depend on their order, which the emulator does not share with the hardware.
_EXACT_TRIALS = (Trial.INTEGERS, Trial.NON_FINITE, Trial.OVERFLOW, Trial.SUBNORMAL)


@dataclass
class CrosscheckResult:
    problem: str
    name: str
    status: str = "agreed"  # or "disagreed", "rejected" or "unchecked"
    reason: str | None = None
    findings: list[Finding] = field(default_factory=list)


def compare(candidate: Candidate) -> CrosscheckResult:
    from gemmcheck.devices.emulated import Emulated
    from gemmcheck.oracle.inputs import Inputs

    device, comparison = current.device(), CrosscheckResult(str(candidate.problem), candidate.name)
    try:
        kernel = candidate.build(device.target)
        for trial in (*_EXACT_TRIALS, Trial.REALS):
            inputs = Inputs.of(candidate, trial)
            real = device.run(candidate, kernel, inputs, first=False)
            emulated = Emulated(device.target).run(candidate, kernel, inputs, first=False)
            if message := disagreement(real, emulated, exact=trial in _EXACT_TRIALS):
                comparison.status = "disagreed"
                comparison.findings.append(Finding("disagreement", f"{trial.value} trial: {message}"))
    except Rejected as refusal:
        comparison.status, comparison.reason = "rejected", str(refusal)
    except CannotCheck as obstacle:
        comparison.status, comparison.reason = "unchecked", str(obstacle)
    return comparison


def disagreement(real: TrialResult, emulated: TrialResult, *, exact: bool) -> str | None:
    """A GPU cannot see races or stray reads, so only results and crashes are compared."""
    first, second = (
        [finding for finding in each.findings if finding.kind in ("wrong-result", "crash")]
        for each in (real, emulated)
    )
    if [finding.kind for finding in first] != [finding.kind for finding in second]:
        verdicts = [found[0].message if found else "the result is right" for found in (first, second)]
        return f"on the GPU {verdicts[0]}, but in the emulator {verdicts[1]}"
    if not exact or real.output is None or emulated.output is None:
        return None
    a, b = real.output.cpu(), emulated.output
    differing = ((a != b) & ~(a.isnan() & b.isnan())).nonzero().flatten().tolist()
    if not differing:
        return None
    at = differing[0]
    values = f"{a[at].item()} on the GPU and {b[at].item()} in the emulator"
    return f"{len(differing)} elements differ; element {at} is {values}"
