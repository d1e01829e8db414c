"""Wall time and peak memory of `gemmcheck check` at production sizes, emulated, from an empty cache."""

import json
import tempfile

from benchmarks._measured import run_measured
from gemmcheck.problem import Problem

PROBLEMS = ("mm-bf16-32768x131072x1024-b1:1024", "bmm-f16-70000x128x128x64")


def main() -> None:
    for problem in map(Problem.parse, PROBLEMS):
        with tempfile.TemporaryDirectory() as cache:
            command = ["-m", "gemmcheck", "check", *problem.arguments(), "--target=gfx942", "--json"]
            run = run_measured(command, cache)
        executed = sum(candidate["executed"] for candidate in json.loads(run.output)["candidates"])
        print(
            f"{problem}: {executed} candidates in {run.seconds:.0f} s and {max(run.memory)} MiB", flush=True
        )
