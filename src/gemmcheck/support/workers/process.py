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
from typing import Any, Literal

import psutil

from gemmcheck.support import variables
from gemmcheck.support.errors import OUT_OF_MEMORY, CannotCheck, diagnostic

Cause = Literal["job", "time", "machine"]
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


class WorkerLost(CannotCheck):
    """The worker died or overran its time limit. `stage` is what it last announced."""

    def __init__(self, message: str, stage: str, cause: Cause, output: str = "") -> None:
        super().__init__(message)
        self.stage, self.cause, self.output = stage, cause, output

    def as_crash(self, doing: str) -> str:
        """The message of a finding. Raises `CannotCheck` if the job is not to blame."""
        if self.cause == "machine":
            raise CannotCheck(f"while {doing}, {self}") from None
        return f"while {doing}, {self}"


class _RemoteTraceback(Exception):
    pass


class Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._jobs = self._settled_bytes = 0
        self.alive = True
        # Inductor's and Triton's own caches start empty, since they would hide edits.
        self._scratch = Path(tempfile.mkdtemp(prefix="gemmcheck-"))
        self._shows_output = variables.asks_for_output()
        inherited = {
            **os.environ,
            **variables.absolute_paths(),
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
                env=inherited,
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
                output = self._output()
                self.stop()
                raise WorkerLost(f"no answer within {time_limit:g} s", stage, "time", output)
        except (EOFError, OSError):
            raise self._ending(stage) from None
        if self._shows_output:
            self._output()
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

    def _output(self) -> str:
        """Of the latest job. It is passed on if the user has asked torch or Triton for logs."""
        output = ""
        with suppress(OSError):
            output = (self._scratch / "log").read_text(errors="replace")
        if self._shows_output:
            sys.stderr.write(output)
        return output

    def _ending(self, stage: str) -> WorkerLost:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        output = self._output()
        self.stop()
        status, said = (
            self._process.returncode,
            diagnostic(output) or output.strip().rpartition("\n")[2][:300],
        )
        if status == -signal.SIGKILL:  # no job sends that to itself
            message = "the worker was killed by SIGKILL, as happens when the machine runs out of memory"
            return WorkerLost(message, stage, "machine", output)
        ending = (
            f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        is_the_machines = status == -signal.SIGTERM or OUT_OF_MEMORY.search(said)
        message = f"the worker {ending}" + f": {said}" * bool(said)
        return WorkerLost(message, stage, "machine" if is_the_machines else "job", output)
