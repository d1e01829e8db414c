"""Checks one square tile on a problem, and prints what its worker spent. The first release runs this too."""

import json
import os
import re
import sys
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

import psutil

from gemmcheck.checker import Checker, Request
from gemmcheck.problem import Problem


def main() -> None:
    os.environ["GEMMCHECK_WORKERS"] = "1"
    problem, side = Problem.parse(sys.argv[1]), int(sys.argv[2])
    tile = f"-{side}x{side}x64-"
    request = Request(problem, select=lambda offered: [each for each in offered if tile in each.name][:1])
    with Checker("gfx942") as checker:
        checker.offer(request)  # so that the worker's imports are not counted
        [worker] = psutil.Process().children()
        start, job = sum(worker.cpu_times()[:2]), checker.start(request)
        while True:
            is_done = wait([job], 0.2).done
            with suppress(psutil.Error, OSError, TypeError):  # a worker that has grown is replaced
                seconds = sum(worker.cpu_times()[:2]) - start
                peak = (
                    int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]) >> 10
                )
            if is_done:
                break
        [candidate] = job.result().candidates
    workgroups = round(candidate.share * (problem.m // side) * (problem.n // side))
    print(json.dumps({"status": candidate.status, "seconds": seconds, "mib": peak, "workgroups": workgroups}))


if __name__ == "__main__":
    main()
