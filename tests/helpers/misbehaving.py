"""Backends whose second candidate really aborts, hangs or kills its worker."""

import dataclasses
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from gemmcheck.backends.triton import Triton, TritonCandidate
from gemmcheck.core.candidate import Offer


def abort(_path):
    print("LLVM ERROR: out of registers", flush=True)
    os.abort()


def be_killed(_path):
    os.kill(os.getpid(), signal.SIGKILL)


def run_out_of_memory(_path):
    bytearray(1 << 60)


def have_a_bug(_path):
    return {}["key"]


def be_slow(_path):
    time.sleep(600)


def hang(path):
    """Starts a child, as a compiler would, and writes both process ids to the path."""
    child = subprocess.Popen(["sleep", "600"])
    Path(path).write_text(f"{os.getpid()} {child.pid}")
    time.sleep(600)


@dataclass(frozen=True, kw_only=True)
class _Candidate(TritonCandidate):
    backend_settings: "Misbehaving"

    def build(self, target):
        settings = self.backend_settings
        if settings.stage == "build":
            settings.action(settings.path)
        kernel = super().build(target)
        kernel.emulate = kernel.launch = lambda *_: settings.action(settings.path)
        return kernel


@dataclass(frozen=True)
class Misbehaving(Triton):
    action: object = abort
    stage: str = "build"
    path: str = ""
    time_limit: float = 600

    def offer(self, problem, target):
        first, second, third, *_ = super().offer(problem, target).candidates
        fields = {field.name: getattr(second, field.name) for field in dataclasses.fields(second)}
        return Offer(
            [first, _Candidate(**fields | {"time_limit": self.time_limit}, backend_settings=self), third]
        )


_leaked = []


def leak(mebibytes):
    _leaked.append(b"x" * (mebibytes << 20))
    return os.getpid()


@contextmanager
def lowering_raises(error):
    """For `Triton(context=...)`: Inductor's own code raises the error."""
    from torch._inductor.graph import GraphLowering

    with mock.patch.object(GraphLowering, "run", side_effect=error):
        yield


@contextmanager
def our_own_bug():
    from gemmcheck.inductor.triton import templates

    with mock.patch.object(templates, "KEYS", None):
        yield
