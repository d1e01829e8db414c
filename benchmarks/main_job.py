"""Wall time and peak memory of the main job, emulated, from an empty cache and then again."""

import os
import tempfile

from benchmarks._measured import run_measured

MAIN_JOB = ["-m", "pytest", "-q", "-k", "bmm and not ck_backend", "--gemm-target=gfx942"]


def main() -> None:
    print(f"{len(os.sched_getaffinity(0))} cores, emulated gfx942")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("cold", "warm"):
            run = run_measured(MAIN_JOB, cache)
            print(f"{label}: {run.kernels} distinct kernels in {run.seconds:.0f} s and {max(run.memory)} MiB")
