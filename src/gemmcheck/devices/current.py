"""Finds the GPUs, and prepares the one device that a worker serves. This module loads without torch."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import importlib.util
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gemmcheck import __version__
from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.core.target import Target
from gemmcheck.support.errors import BadInput, CannotCheck

if TYPE_CHECKING:
    from gemmcheck.devices.device import Device

_device: Device | None = None


def device() -> Device:
    assert _device is not None, "only a prepared worker has a device"
    return _device


def target() -> Target:
    return device().target


def find_gpus() -> tuple[int, Target | None]:
    """How many GPUs torch sees, and the first."""
    import torch

    if not torch.cuda.is_available():
        return 0, None
    found = torch.cuda.get_device_properties(0)
    name = found.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{found.major}{found.minor}"
    return torch.cuda.device_count(), Target(
        name, False, found.name, found.multi_processor_count, found.total_memory
    )


def prepare(architecture: str | None) -> None:
    """Set this process up for an emulated architecture or, given None, for the visible GPU."""
    global _device
    if importlib.util.find_spec("triton") is None:
        raise CannotCheck("Triton is not installed; beside a CPU build of torch, run `pip install triton`")
    # With these set, importing torch would import Inductor before it can be told which GPU it has.
    logging = {
        name: os.environ.pop(name) for name in ("TORCH_LOGS", "TORCH_COMPILE_DEBUG") if name in os.environ
    }
    from gemmcheck.inductor import recorder, requirements, rocm_stand_in, source_tree

    os.environ.update(logging)
    recorder.prepare()
    versions = _versions(source_tree.installed_hash())
    if architecture:
        from gemmcheck.devices.emulated import Emulated

        rocm_stand_in.be_rocm(ARCHITECTURES[architecture])
        _device = Emulated(Target(architecture, emulated=True, versions=versions))
    else:
        from gemmcheck.devices.gpu import Gpu

        _, gpu = find_gpus()
        if gpu is None:
            raise CannotCheck("torch sees no GPU")
        _device = Gpu(dataclasses.replace(gpu, versions=versions))
    requirements.check()
    if _device.target.architecture:
        requirements.check_target(_device.target.architecture)
    from gemmcheck.inductor.triton import compiler, templates

    compiler.use_torchs_assembler()
    templates.protect_lists()
    templates.turn_off_origami()
    if logging:
        _start_logs()


def _start_logs() -> None:
    from torch._logging import _init_logs

    try:
        _init_logs(os.environ.get("TORCH_LOGS_OUT"))
    except ValueError as error:
        raise BadInput(f"TORCH_LOGS: {str(error).strip().splitlines()[0]}") from None


def _versions(inductor: str) -> dict[str, str]:
    import torch
    import triton

    runtimes = {name: version for name in ("hip", "cuda") if (version := getattr(torch.version, name))}
    if importlib.util.find_spec("origami"):
        runtimes["origami"] = _version_of("rocm-origami")
    return {
        "torch": str(torch.__version__),
        "inductor": inductor,
        "triton": triton.__version__,
        **runtimes,
        "gemmcheck": __version__,
    }


def _version_of(distribution: str) -> str:
    found = importlib.metadata.distributions(name=distribution)
    return next((each.version for each in found), "unknown")


# These take effect only before HIP or CUDA starts.
_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
NO_GPU = dict.fromkeys(_VARIABLES, "-1")


def one_gpu(count: int, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables that give this xdist worker its own GPU, of the `count` that are visible.

    ROCR_VISIBLE_DEVICES filters first and renumbers, so it is left alone. HIP_VISIBLE_DEVICES indexes
    what remains, and CUDA_VISIBLE_DEVICES counts only in its absence.
    """
    worker = int(re.sub(r"\D", "", environment.get("PYTEST_XDIST_WORKER", "")) or 0)
    inherited = next((environment[name] for name in _VARIABLES if environment.get(name)), "")
    entries = [entry.strip() for entry in inherited.split(",")] if inherited else list(map(str, range(count)))
    return dict.fromkeys(_VARIABLES, entries[worker % count])
