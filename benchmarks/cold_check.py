"""A cold check against the bare compile time of the same kernels on the same workers, start-up aside."""

import os
import statistics
import tempfile
import time

from gemmcheck.checker import Checker, Request
from gemmcheck.problem import Problem
from gemmcheck.support import cache

PROBLEM = Request(Problem.parse("bmm-f16-2x133x259x77"))
_WARM_UP = Request(Problem.parse("bmm-f16-2x15x9x7"))
_ROUNDS = 3


def compile_only(candidate) -> float:
    """Runs in a worker. The seconds inside `triton.compile`."""
    from gemmcheck.devices import current

    return candidate.build(current.target()).launches[0].build_seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GEMMCHECK_CACHE"] = folder
        with Checker("gfx942") as checker:
            for job in [checker.start(_WARM_UP) for _ in range(checker.pool.size)]:
                job.result()
            candidates, ratios = checker.offer(PROBLEM).candidates, []
            for _ in range(_ROUNDS):
                cache.clear()
                jobs = [checker.pool.submit(compile_only, candidate) for candidate in candidates]
                bare = sum(job.result() for job in jobs) / checker.pool.size
                cache.clear()
                start = time.perf_counter()
                passed = len(checker.check(PROBLEM).having("passed"))
                seconds = time.perf_counter() - start
                ratios.append(seconds / bare)
                print(f"{passed} candidates checked in {seconds:.1f} s; compiling alone takes {bare:.1f} s")
    print(f"{checker.pool.size} workers: {statistics.median(ratios):.2f} times the bare compile time")
