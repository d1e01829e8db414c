"""The parent's handle on one worker process."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

_SETTINGS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1",
    "HIPBLASLT_ALLOW_TF32": "1",  # up to torch 2.9, ROCm builds ignore allow_tf32 without it
    # Keep freed arrays in the heap: page faults on fresh ones would halve the emulator's speed.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_MOST_JOBS = 1000
_MOST_GROWTH_BYTES = 350 << 20
_SETTLING_JOBS = 20  # growth counts from here on, when the compilers and the GPU's libraries are loaded


class WorkerLost(Exception):
    """The worker died or overran its time limit. `stage` is what it last announced."""

    def __init__(self, message: str, stage: str) -> None:
        super().__init__(message)
        self.stage = stage


class _RemoteTraceback(Exception):
    pass


class Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._jobs = self._settled_bytes = 0
        self.alive = True
        # Inductor's and Triton's own caches start empty, since they would hide edits.
        self._scratch = Path(tempfile.mkdtemp(prefix="gemmcheck-"))
        variables = {
            **os.environ,
            **_SETTINGS,
            "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
            "TORCHINDUCTOR_CACHE_DIR": str(self._scratch / "inductor"),
            "TRITON_CACHE_DIR": str(self._scratch / "triton"),
            "TMPDIR": str(self._scratch),
            **environment,
        }
        self._connection, theirs = multiprocessing.Pipe()
        with theirs, (self._scratch / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    "from gemmcheck.support.workers.serve import main; main()",
                    str(theirs.fileno()),
                ],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                cwd=self._scratch,
                env=variables,
                start_new_session=True,
            )

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], time_limit: float) -> Any:
        self._jobs += 1
        deadline, stage = time.monotonic() + time_limit, "start"
        try:
            os.truncate(self._scratch / "log", 0)
            self._connection.send((function, arguments))
            while self._connection.poll(max(deadline - time.monotonic(), 0)):
                kind, content, retiring = self._connection.recv()
                if kind != "stage":
                    break
                stage = content
            else:
                self.stop()
                raise WorkerLost(f"no answer within {time_limit:g} s", stage)
        except (EOFError, OSError):
            raise WorkerLost(self._describe_ending(), stage) from None
        if retiring:
            self.stop()
        if kind == "error":
            raise content[0] from _RemoteTraceback(content[1])
        return content

    def needs_replacing(self) -> bool:
        """Ask after each job. Inductor and Triton keep a little of everything that they compile."""
        try:
            resident = psutil.Process(self._process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return True
        if self._jobs <= _SETTLING_JOBS:
            self._settled_bytes = resident
        return self._jobs >= _MOST_JOBS or resident - self._settled_bytes > _MOST_GROWTH_BYTES

    def stop(self) -> None:
        """Ends the worker and everything that it started."""
        if self.alive:
            self.alive = False
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _describe_ending(self) -> str:
        lines: list[str] = []
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
            lines = (self._scratch / "log").read_text(errors="replace").strip().splitlines()
        self.stop()
        status = self._process.returncode
        ending = (
            f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        return f"the worker {ending}" + "".join(f": {line[:300]}" for line in lines[-1:])
