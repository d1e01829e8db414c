"""The usual test, for comparison: one winner, round shapes, random inputs and `assert_close`.

With no GPU to pick the winner, it is the 64x64x64 tile, or CK's first instance. A run that faults or has
no kernel counts as caught; races and stray accesses that leave the result right do not.
"""

import sys

from gemmcheck.backends.ck import Ck
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker
from gemmcheck.problem import Problem

_PROBLEMS = {
    "mm": ["mm-f16-256x256x256", "addmm-f16-256x256x256", "mm-f32-256x256x256"],
    "bmm": ["bmm-f16-2x256x256x256", "baddbmm-f16-2x256x256x256", "bmm-f32-2x256x256x256"],
    "ck_backend": [
        "mm-f16-256x256x256",
        "addmm-f16-256x256x256",  # in bf16 it is wrong without any edit
        "bmm-bf16-2x256x256x256-b65536:1:256",
    ],
}


def passes(suite: str) -> bool:
    """Runs in a worker."""
    import torch

    from gemmcheck.devices import current, emulated
    from gemmcheck.oracle.inputs import Inputs
    from gemmcheck.oracle.trial_data import TrialData
    from gemmcheck.oracle.trials import Trial
    from gemmcheck.problem.tensors import call, view

    device = current.device()
    torch.manual_seed(0)
    for problem in map(Problem.parse, _PROBLEMS[suite]):
        offered = (
            (Ck(first=1) if suite == "ck_backend" else Triton()).offer(problem, device.target).candidates
        )
        winners = [each for each in offered if each.backend == "ck" or "-64x64x64-" in each.name]
        if not winners:
            return False
        data = TrialData(Inputs.of(winners[0], Trial.REALS))
        operands = [
            view(data.storages[name], each).normal_().double() for name, each in problem.operands.items()
        ]
        output = data.poisoned_output()
        try:
            device.execute(
                winners[0], winners[0].build(device.target), emulated.stored_regions(data, output), False
            )
            expected = call(problem, *operands).to(output.dtype).flatten()
            torch.testing.assert_close(
                output, expected, atol=1e-2, rtol=1e-2 if problem.dtype != "bf16" else 0.2
            )
        except Exception:
            return False
    return True


if __name__ == "__main__":
    from benchmarks.detection import winner_only  # workers cannot import __main__

    with Checker(sys.argv[2]) as checker:
        print("passed" if checker.pool.submit(winner_only.passes, sys.argv[1]).result() else "failed")
