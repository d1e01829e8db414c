"""Time `gemmcheck gate` on five added configs with an empty cache: `python -m benchmarks gate`.

With `--duplicates WORKLOAD`, on a GPU: what the gate credits to a list in which every kernel appears twice.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gemmcheck.checker import Checker, Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.benefit import Benefit, ProblemTimings
from gemmcheck.gate.probes import read_workload
from gemmcheck.support.files import FIXTURES
from gemmcheck.timing.timer import Plan, measure, passing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--duplicates", type=Path, metavar="WORKLOAD")
    arguments = parser.parse_args()
    if arguments.duplicates:
        duplicates(arguments.duplicates)
    else:
        cold(arguments.target)


def cold(target: str) -> None:
    proposal = str(FIXTURES / "configs" / "five_more.toml")
    command = [
        sys.executable,
        "-m",
        "gemmcheck",
        "gate",
        proposal,
        "--target",
        target,
        "--safety-only",
        "--json",
    ]
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        done = subprocess.run(
            command, env={**os.environ, "GEMMCHECK_CACHE": cache}, stdout=subprocess.PIPE, check=True
        )
        seconds = time.perf_counter() - start
    report, usage = json.loads(done.stdout), resource.getrusage(resource.RUSAGE_CHILDREN)
    kernels = [kernel for config in report["configs"] for kernel in config["kernels"]]
    print(
        f"gate five_more.toml, {target}, cold: {seconds:.0f} s on {len(os.sched_getaffinity(0))} cores "
        f"({usage.ru_utime + usage.ru_stime:.0f} s of CPU); {len(kernels)} kernels; {report['verdict']}"
    )


def duplicates(workload: Path) -> None:
    """The gate itself gives equal code one arm. Here each copy has its own, so that noise gets its chance."""
    calls, _ = read_workload([workload])
    with Checker("gpu") as checker:
        fields = {problem: [each for each, _ in passing(checker, Request(problem))[1]] for problem in calls}
        first, second = (
            [
                measure(checker, problem, 2 * arms, Plan(fresh=again and not index))
                for index, (problem, arms) in enumerate(fields.items())
            ]
            for again in (False, True)
        )
        print(f"every kernel twice, on {len(calls)} problems; {checker.target}")
    for name, judging in (("the same samples", first), ("separate samples", second)):
        timings = []
        for (problem, arms), choose, judge in zip(fields.items(), first, judging, strict=True):
            doubled = {
                TritonConfig(16, 16, 16, GROUP_M=arm): arm for arm in range(2 * len(arms))
            }  # mere names
            base = {config: arm for config, arm in doubled.items() if arm < len(arms)}
            timings.append(ProblemTimings(problem, calls[problem], base, doubled, 0, choose, judge))
        benefit = Benefit(timings)
        copies = sum(winners.new != winners.base for winners in benefit.winners())
        print(f"judged on {name}: a copy wins {copies}; time {benefit.total}: {benefit.total.verdict}")
