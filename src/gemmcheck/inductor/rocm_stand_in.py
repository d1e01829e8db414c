"""Make this process look like a ROCm machine with one MI GPU, as far as lowering and compiling can tell."""

import ctypes
import os
import sys
from types import SimpleNamespace
from typing import Any

import torch
from packaging.version import Version

from gemmcheck.amdgpu.architectures import MAX_WORKGROUP_SIZE, Architecture

_HIP_VERSION = "7.1.25424"
_CHOOSE_KERNELS = (
    *(f"torch._inductor.{name}" for name in ("utils", "kernel", "heuristics", "template_heuristics")),
    "torch._meta_registrations",  # for the fp8 type that a grouped GEMM takes
)


def be_rocm(architecture: Architecture) -> None:
    """Must precede the first import of Inductor, whose heuristics register by `torch.version.hip`."""
    if "torch._inductor.config" in sys.modules:
        raise RuntimeError("Inductor was imported before the process was set up for ROCm")
    torch.version.hip = torch.version.hip or _HIP_VERSION
    if Version(torch.version.hip.partition("-")[0]).release < architecture.first_rocm:
        torch.version.hip = torch.version.rocm = "{}.{}.0".format(*architecture.first_rocm)
    torch.version.cuda = None
    _describe_device(architecture)
    _install_device_guard()
    _install_triton_driver(architecture)

    from torch._inductor.runtime import triton_helpers
    from torch._subclasses import fake_tensor

    triton_helpers.set_driver_to_gpu = lambda: None
    fake_tensor.init_gpu_context = lambda device: None


def _describe_device(architecture: Architecture) -> None:
    major, minor = architecture.capability
    properties = SimpleNamespace(
        name=f"AMD Instinct {architecture.product}",
        gcnArchName=f"{architecture.name}:sramecc+:xnack-",
        major=major,
        minor=minor,
        multi_processor_count=architecture.compute_units,
        total_memory=architecture.memory_bytes,
        warp_size=architecture.wave.size,
        regs_per_multiprocessor=131072,  # four SIMDs, each with 32,768 words of vector registers
        max_threads_per_multi_processor=2048,
        max_threads_per_block=MAX_WORKGROUP_SIZE,
        shared_memory_per_block=architecture.lds_bytes,
        shared_memory_per_multiprocessor=architecture.lds_bytes,
        L2_cache_size=4 << 20,
    )
    torch.cuda.get_device_properties = lambda device=None: properties
    torch.cuda.get_device_capability = lambda device=None: architecture.capability
    torch.cuda.get_device_name = lambda device=None: properties.name
    torch.cuda.current_device = lambda: 0
    torch.cuda.device_count = lambda: 1
    torch.cuda.is_available = _is_available


def _is_available() -> bool:
    """True for the code that chooses kernels, and false for all that would go on to use the GPU.

    The answer depends on who asks and never on the job, because Inductor caches what it derives from it.
    """
    return sys._getframe(1).f_globals.get("__name__", "").startswith(_CHOOSE_KERNELS)


def _install_device_guard() -> None:
    """Views of fake `cuda` tensors need a C++ device guard that works without a GPU: lend them the CPU's."""
    # By its name alone: torch has loaded it, and in an editable checkout it is not beside torch's Python.
    library = ctypes.CDLL("libc10.so", os.RTLD_NOLOAD)
    guards = (ctypes.c_void_p * 2).in_dll(library, "_ZN3c104impl26device_guard_impl_registryE")
    guards[1] = guards[0]


def _install_triton_driver(architecture: Architecture) -> None:
    from triton.backends.compiler import GPUTarget
    from triton.runtime import driver

    class Driver:
        utils = SimpleNamespace(
            get_device_properties=lambda _device: {"max_shared_mem": architecture.lds_bytes}
        )

        def get_current_target(self) -> Any:
            return GPUTarget("hip", architecture.name, architecture.wave.size)

        def get_current_device(self) -> int:
            return 0

    driver.set_active(Driver())
