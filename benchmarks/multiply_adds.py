"""The emulator's multiply-adds per CPU second on large tiles, against one core's own f32 matmul."""

import time

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, jobs
from gemmcheck.problem import Problem

PROBLEM = Problem.parse("mm-bf16-512x512x4096")
TILES = ("256x256x64", "128x128x64", "64x64x64", "16x16x256")
_WORK = PROBLEM.m * PROBLEM.n * PROBLEM.k


def best_rate(run) -> float:
    seconds = []
    for _ in range(5):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return _WORK / min(seconds) / 1e9


def measure() -> list[str]:
    """Runs in a worker, which has one thread."""
    from functools import partial

    import torch

    from gemmcheck.devices import current, emulated
    from gemmcheck.oracle.inputs import Inputs
    from gemmcheck.oracle.trial_data import TrialData
    from gemmcheck.oracle.trials import Trial

    limit = best_rate(partial(torch.mm, torch.rand(PROBLEM.m, PROBLEM.k), torch.rand(PROBLEM.k, PROBLEM.n)))
    lines = [f"torch.mm in f32: {limit:.1f} billion multiply-adds per second"]
    device, offered = current.device(), jobs.offer(Triton(), PROBLEM).candidates
    data = TrialData(Inputs(PROBLEM, Trial.INTEGERS))
    for tile in TILES:
        candidate, output = next(each for each in offered if f"-{tile}-" in each.name), data.poisoned_output()
        kernel, regions = candidate.build(device.target), emulated.stored_regions(data, output)
        rate = best_rate(partial(device.execute, candidate, kernel, regions, False))
        assert data.judge(output) is None, candidate.name
        lines.append(f"{tile}: {rate:.1f} billion, or {rate / limit:.0%} of that")
    return lines


def main() -> None:
    with Checker("gfx942") as checker:
        print(*checker.pool.submit(measure).result(), sep="\n")
