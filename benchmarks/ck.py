"""Wall time of the CK smoke tier and of `pytest -k bmm`, each from an empty build cache and then again.

With --warm, only the second run is made, on the usual cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gemmcheck.ck import toolchain
from gemmcheck.support import cache
from gemmcheck.support.files import SUITES

# The pytest arguments, then the targets in seconds, cold and warm.
JOBS = {
    "CK smoke tier": ([str(SUITES / "ck_backend")], 600, 60),
    "pytest -k bmm": ([str(SUITES), "-k", "bmm"], 360, 90),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm", action="store_true")
    parser.add_argument("--job", choices=JOBS, help="by default, both")
    options = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, emulated gfx942, {toolchain.find(emulated=True)}")
    for name in [options.job] if options.job else JOBS:
        arguments, cold, warm = JOBS[name]
        with tempfile.TemporaryDirectory() as empty:
            Path(empty, "ck").symlink_to(cache.folder() / "ck")  # the toolchain, which holds no builds
            if not options.warm:
                _time(f"{name}, cold", arguments, Path(empty), cold)
            _time(f"{name}, warm", arguments, cache.folder() if options.warm else Path(empty), warm)


def _time(label: str, arguments: list[str], folder: Path, target: int) -> None:
    with tempfile.TemporaryDirectory() as report:
        options = ["-q", "--gemm-target=gfx942", "--gemm-require=ck", f"--gemm-report={report}"]
        start = time.monotonic()
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *options, *arguments],
            env={**os.environ, "GEMMCHECK_CACHE": str(folder)},
            cwd=SUITES.parent,
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - start
        if run.returncode:
            sys.exit(f"{label}: pytest ended with status {run.returncode}\n{run.stdout[-4000:]}{run.stderr}")
        results = json.loads(Path(report, "results.json").read_text())
    candidates = (
        each for test in results["tests"] for result in test["results"] for each in result["candidates"]
    )
    instances = {each["name"] for each in candidates if each["backend"] == "ck" and each["executed"]}
    kernels = results["kernels_by_backend"]
    print(
        f"{label}: {seconds:.0f} s (target {target} s); {kernels['ck']} CK kernels of {len(instances)} "
        f"instances and splits, {kernels['triton']} Triton kernels"
    )
