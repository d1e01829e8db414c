"""Memory in each tenth of the main job at the premerge tier, from an empty cache. Arguments go to pytest."""

import sys
import tempfile

import numpy as np

from benchmarks._measured import run_measured
from benchmarks.main_job import MAIN_JOB


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        run = run_measured([*MAIN_JOB, "--gemm-tier=premerge", *sys.argv[1:]], cache)
    print(run.output.splitlines()[-1])
    print(f"{run.kernels} distinct kernels in {run.seconds:.0f} s")
    tenths = np.array_split(run.memory, 10)
    for statistic in (np.median, np.max):
        print(f"{statistic.__name__} MiB in each tenth:", *(round(statistic(each)) for each in tenths))
