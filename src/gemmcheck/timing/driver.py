"""Loads and launches machine code through the HIP or CUDA library that torch has loaded."""

import ctypes
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from gemmcheck.core.binary import Dispatch
from gemmcheck.support.errors import CannotCheck


class Calls(NamedTuple):
    """HIP's module calls take the same arguments as CUDA's driver calls."""

    load: Any
    find: Any
    launch: Any
    version: Any
    allow_lds: Any = None  # HIP needs no leave to use all of the LDS
    clear_error: Any = None  # CUDA's driver keeps no error


_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
_CUDA_DEFAULT_SHARED_BYTES = 48 << 10


def loaded_library(name: str) -> ctypes.CDLL:
    """Another copy, found by name, would know nothing of torch's streams and memory."""
    for mapping in psutil.Process().memory_maps():
        if Path(mapping.path).name.startswith(name):
            return ctypes.CDLL(mapping.path)
    raise CannotCheck(f"torch has not loaded {name}")


@functools.cache
def calls(amd: bool) -> Calls:
    if amd:
        hip = loaded_library("libamdhip64.so")
        return Calls(
            hip.hipModuleLoadData,
            hip.hipModuleGetFunction,
            hip.hipModuleLaunchKernel,
            hip.hipDriverGetVersion,
            clear_error=hip.hipGetLastError,
        )
    cuda = loaded_library("libcuda.so")
    return Calls(
        cuda.cuModuleLoadData,
        cuda.cuModuleGetFunction,
        cuda.cuLaunchKernel,
        cuda.cuDriverGetVersion,
        cuda.cuFuncSetAttribute,
    )


def version(amd: bool) -> str:
    number = ctypes.c_int()
    _require(amd, calls(amd).version(ctypes.byref(number)), "tell its version")
    return str(number.value)


@functools.cache  # which also keeps `image` alive: HIP does not copy it
def function(amd: bool, image: bytes, name: str, lds_bytes: int) -> ctypes.c_void_p:
    driver, module, handle = calls(amd), ctypes.c_void_p(), ctypes.c_void_p()
    _require(amd, driver.load(ctypes.byref(module), image), "load the kernel")
    _require(amd, driver.find(ctypes.byref(handle), module, name.encode()), f"find {name}")
    if driver.allow_lds and lds_bytes > _CUDA_DEFAULT_SHARED_BYTES:
        _require(
            amd, driver.allow_lds(handle, _MAX_DYNAMIC_SHARED_SIZE_BYTES, lds_bytes), "grant shared memory"
        )
    return handle


def launch(
    amd: bool, handle: ctypes.c_void_p, dispatch: Dispatch, values: Sequence[int], stream: int
) -> None:
    """The driver copies as many bytes of each value as the kernel declares, so 64 bits serve for all."""
    slots = [ctypes.c_uint64(value) for value in values]
    parameters = (ctypes.c_void_p * len(slots))(*map(ctypes.addressof, slots))
    shape = map(ctypes.c_uint, (*dispatch.grid, dispatch.threads, 1, 1, dispatch.lds_bytes))
    _require(
        amd, calls(amd).launch(handle, *shape, ctypes.c_void_p(stream), parameters, None), "launch the kernel"
    )


def _require(amd: bool, status: int, action: str) -> None:
    if status:
        if clear_error := calls(amd).clear_error:
            clear_error()  # CK's next launch would take it for its own, and abort
        raise CannotCheck(f"the driver could not {action}: error {status}")
