"""Wall time and peak memory of the main job, emulated, from an empty cache and then again."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from gemmcheck.files import SUITES


def run_measured(arguments: list[str], cache: str) -> tuple[float, int, str]:
    """Runs Python with these arguments. Returns seconds, the peak MiB of its process tree, and its output."""
    start, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output:
        environment = os.environ | {"GEMMCHECK_CACHE": cache}
        process = psutil.Popen(
            [sys.executable, *arguments], env=environment, cwd=SUITES.parent, stdout=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(2)
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise subprocess.SubprocessError(
            f"{arguments} ended with status {process.returncode}:\n{text[-4000:]}"
        )
    return time.monotonic() - start, peak >> 20, text


def main() -> None:
    print(f"{len(os.sched_getaffinity(0))} cores, emulated gfx942")
    with tempfile.TemporaryDirectory() as cache:
        command = ["-m", "pytest", "-q", "-k", "bmm and not ck_backend", "--gemm-target=gfx942"]
        for label in ("cold", "warm"):
            seconds, memory, output = run_measured(command, cache)
            [kernels] = re.findall(r"(\d+) distinct kernels executed", output)
            print(f"{label}: {kernels} distinct kernels in {seconds:.0f} s and {memory} MiB", flush=True)
