"""What a worker does as the GPU fills up, or refuses a launch. The driver is a mock."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from gemmcheck.devices.device import TrialResult
from gemmcheck.devices.gpu import Gpu
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers import serve


@pytest.fixture
def retire(monkeypatch):
    monkeypatch.setattr(serve, "retire", Mock())
    return serve.retire


def run(monkeypatch, used_before, used_after, error=None):
    """One kernel on a GPU of 80 GiB."""
    used = [used_before]

    def launch(*_arguments):
        used.append(used_after)
        if error:
            raise error
        return TrialResult([])

    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: ((80 - used[-1]) << 30, 80 << 30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 0)
    gpu = SimpleNamespace(reserved=lambda alone: nullcontext(), _run=launch)
    candidate = SimpleNamespace(problem=Problem.parse("mm-f16-15x9x7"))
    return Gpu.run(gpu, candidate, None, None, first=True)


@pytest.mark.parametrize(("before", "after", "replaced"), [(38, 44, True), (10, 16, False), (60, 60, False)])
def test_only_a_worker_that_adds_to_a_crowded_gpu_is_replaced(monkeypatch, retire, before, after, replaced):
    assert run(monkeypatch, before, after).findings == []
    assert retire.called == replaced


@pytest.mark.parametrize("message", ["CUDA driver error: out of memory", "HIP error: out of memory"])
def test_a_driver_without_memory_is_no_finding(monkeypatch, retire, message):
    with pytest.raises(CannotCheck, match="too little free memory"):
        run(monkeypatch, 79, 79, RuntimeError(message))
    assert retire.called


def test_a_launch_that_tritons_launcher_turns_into_a_system_error_is_a_crash(monkeypatch, retire):
    error = SystemError("<built-in function launch> returned a result with an exception set")
    error.__cause__ = RuntimeError("Triton Error [HIP]:  Code: 1, Messsage: invalid argument")
    [finding] = run(monkeypatch, 1, 1, error).findings
    assert (finding.kind, finding.message, retire.called) == ("crash", str(error.__cause__), True)
