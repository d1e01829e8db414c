"""Module launches of one kernel, and whether HIP takes each. tests/real_hip holds this table against HIP."""

import dataclasses

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.backends.triton import Triton
from gemmcheck.core.binary import Dispatch
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.machine import Machine
from gemmcheck.problem import Problem

TILE = Triton(configs=(TritonConfig(64, 64, 32, num_warps=4),))
PROBLEM = Problem.parse("mm-f16-133x67x77")
MODULE_LAUNCHES = {
    "as compiled": (Dispatch([6, 1, 1], 256, 8192), True),
    "an empty grid": (Dispatch([0, 1, 1], 256, 8192), False),
    "fewer threads than compiled for": (Dispatch([1, 1, 1], 128, 8192), True),
    "more threads than compiled for": (Dispatch([1, 1, 1], 512, 8192), False),
    "2048 threads": (Dispatch([1, 1, 1], 2048, 8192), False),
    "all of the LDS": (Dispatch([1, 1, 1], 256, 65536), True),
    "more than the LDS": (Dispatch([1, 1, 1], 256, 65537), False),
    "2^32 - 256 threads in x": (Dispatch([2**24 - 1, 1, 1], 256, 8192), True),
    "2^32 threads in x": (Dispatch([2**24, 1, 1], 256, 8192), False),
    "65536 in y": (Dispatch([1, 65536, 1], 256, 8192), True),
    "65537 in y": (Dispatch([1, 65537, 1], 256, 8192), False),
    "65536 in z": (Dispatch([1, 1, 65536], 256, 8192), True),
    "65537 in z": (Dispatch([1, 1, 65537], 256, 8192), False),
}


def emulator_accepts(launch, dispatch):
    shape = {"grid": tuple(dispatch.grid), "block": (dispatch.threads, 1, 1), "lds_bytes": dispatch.lds_bytes}
    try:
        Machine(ARCHITECTURES["gfx942"], workgroups=()).launch(dataclasses.replace(launch, **shape))
    except Aborted:
        return False
    return True
