"""Runs Python with a cache of its own, and watches the time and memory that it takes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from gemmcheck.support.files import SUITES


@dataclass(frozen=True)
class Measured:
    seconds: float
    memory: list[int]  # resident MiB of the process tree, every two seconds
    output: str

    @property
    def kernels(self) -> int:
        """As a pytest run's summary counts them."""
        [count] = re.findall(r"(\d+) distinct kernels executed", self.output)
        return int(count)


def run_measured(arguments: list[str], cache: str) -> Measured:
    start, memory = time.monotonic(), []
    with tempfile.TemporaryFile("w+") as output:
        environment = os.environ | {"GEMMCHECK_CACHE": cache}
        process = psutil.Popen(
            [sys.executable, *arguments], env=environment, cwd=SUITES.parent, stdout=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                memory.append(
                    sum(each.memory_info().rss for each in [process, *process.children(True)]) >> 20
                )
            with suppress(psutil.TimeoutExpired):
                process.wait(2)
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise subprocess.SubprocessError(
            f"{arguments} ended with status {process.returncode}:\n{text[-4000:]}"
        )
    return Measured(time.monotonic() - start, memory, text)
