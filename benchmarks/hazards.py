"""The wait-state rules on the default candidates: alarms as they are, and with each `s_nop` removed."""

import argparse
import dataclasses
import time
from collections import Counter

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.amdgpu.assembly import KernelText, kernel_names, read_kernel
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, jobs
from gemmcheck.core.candidate import Candidate, CompileError, Rejected
from gemmcheck.devices import current
from gemmcheck.emulator.faults import Fault
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.races import check_dependencies, check_hazards
from gemmcheck.emulator.trace import Trace
from gemmcheck.problem import Problem

PROBLEMS = ("mm-f16-512x512x512", "bmm-bf16-2x133x259x77", "addmm-f32-256x256x256", "mm-tf32-256x256x256")
REMOVED, MOST_REMOVALS = ("s_nop", "v_nop", "s_wait_alu", "s_wait_xcnt"), 20  # of each, in one kernel


def _faults(kernel: KernelText) -> list[Fault]:
    trace = Trace(kernel, checks_races=True)
    program = Program(kernel, ARCHITECTURES[current.target().name])
    check_hazards(program, trace)
    check_dependencies(program, trace)
    return trace.faults


def _without(kernel: KernelText, number: int) -> KernelText:
    """Findings in it have the wrong line numbers."""
    instructions = kernel.instructions[:number] + kernel.instructions[number + 1 :]
    labels = {name: at - (at > number) for name, at in kernel.labels.items()}
    return dataclasses.replace(kernel, instructions=instructions, labels=labels)


def survey(candidate: Candidate) -> tuple[Counter[str], list[str], float]:
    """Runs in a worker. What the removals set off, the alarms without any, and the CPU time of one check."""
    try:
        assembly = candidate.build(current.target()).launches[0].assembly
    except (CompileError, Rejected):
        return Counter({"not built": 1}), [], 0
    assert assembly is not None
    kernel = read_kernel(assembly, kernel_names(assembly)[0])
    alarms = [fault.message for fault in _faults(kernel)]
    start = time.process_time()
    _faults(kernel)  # again, now that it is decoded
    seconds = time.process_time() - start
    counts = Counter(kernels=1)
    for number, text in enumerate(kernel.instructions):
        if text.startswith(REMOVED) and counts[name := text.split()[0]] < MOST_REMOVALS:
            symptoms = {fault.facts["symptom"] for fault in _faults(_without(kernel, number))}
            counts.update([name, *(symptoms or ["no rule"])])
    return counts, alarms, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--target", choices=ARCHITECTURES, action="append", help="gfx1250 is slow")
    options = parser.parse_args()
    problems = list(map(Problem.parse, options.problems))
    for target in options.target or ("gfx90a", "gfx942", "gfx950"):
        total: Counter[str] = Counter(alarms=0)
        seconds = 0.0
        with Checker(target) as checker:
            for problem in problems:
                if "tf32" in str(problem) and not ARCHITECTURES[target].has_tf32:
                    continue
                candidates = checker.pool.submit(jobs.offer, Triton(), problem).result().candidates
                surveys = [checker.pool.submit(survey, each) for each in candidates]
                for candidate, done in zip(candidates, surveys, strict=True):
                    counts, alarms, spent = done.result()
                    total.update(counts, alarms=len(alarms))
                    seconds += spent
                    for alarm in alarms:
                        print(f"{target}, {candidate.name} on {problem}: {alarm}")
        print(f"{target}: {dict(total)}, {1000 * seconds / total['kernels']:.1f} ms for each kernel")
