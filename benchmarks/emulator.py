"""Wave-instructions per CPU second, decoding included, and what race checking adds."""

import argparse
import time

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, jobs
from gemmcheck.problem import Problem


def measure(problem: Problem, checks_races: bool) -> tuple[int, float]:
    """Runs in a worker. Each candidate is executed once, from its text, with no line decoded beforehand.

    The code for each form of instruction is built once for all kernels, and is not counted.
    """
    from gemmcheck.amdgpu.assembly import read_kernel
    from gemmcheck.devices import current, emulated
    from gemmcheck.emulator import operands, program
    from gemmcheck.oracle.inputs import Inputs
    from gemmcheck.oracle.trial_data import TrialData
    from gemmcheck.oracle.trials import Trial

    device = current.device()
    kernels = [(each, each.build(device.target)) for each in jobs.offer(Triton(), problem).candidates]
    data = TrialData(Inputs(problem, Trial.INTEGERS))
    for cached in (read_kernel, program.decode, operands.operand_parser, operands.constant_address):
        cached.cache_clear()
    instructions, seconds = 0, 0.0
    for candidate, kernel in kernels:
        output = data.poisoned_output()
        start = time.process_time()
        machine = device.execute(candidate, kernel, emulated.stored_regions(data, output), checks_races)
        seconds += time.process_time() - start
        instructions += machine.instructions["total"]
        assert data.judge(output) is None, candidate.name
    return instructions, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="bmm-f16-2x133x259x77", type=Problem.parse)
    problem = parser.parse_args().problem
    best = {}
    with Checker("gfx942") as checker:
        for checks_races in (False, True):
            runs = [checker.pool.submit(measure, problem, checks_races).result() for _ in range(3)]
            instructions, best[checks_races] = min(runs)
            label = "with race checks" if checks_races else "plain"
            rate = instructions / best[checks_races] / 1e6
            print(f"{problem}, {label}: {instructions} wave-instructions, {rate:.1f} million per CPU second")
    print(f"race checking costs {best[True] / best[False]:.2f} times the plain emulation")
