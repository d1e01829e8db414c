"""The arrays that hold values. Each broadcasts to (workgroup, wave, lane)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.architectures import WAVE_SIZE

Array = NDArray[Any]
LANES = np.arange(WAVE_SIZE, dtype=np.uint32).reshape(1, 1, -1)


def uniform(value: Any, dtype: Any = np.uint32) -> Array:
    return np.array(value, dtype, ndmin=3)


def join(low: Array, high: Array) -> Array:
    return low | high.astype(np.uint64) << np.uint64(32)


def unpack_lanes(mask: Array) -> Array:
    return np.unpackbits(mask.view(np.uint8), axis=-1, bitorder="little").view(bool)


def pack_lanes(lanes: Array) -> Array:
    lanes = every_lane(lanes)
    return np.packbits(lanes.reshape(-1), bitorder="little").view(np.uint64).reshape(*lanes.shape[:2], 1)


def every_lane(value: Array) -> Array:
    """The value with its lane axis spelled out."""
    return value if value.shape[2] == WAVE_SIZE else value.repeat(WAVE_SIZE, axis=2)


def stack(values: list[Array], shape: tuple[int, ...] = (1, 1, WAVE_SIZE)) -> Array:
    """Registers side by side on a new last axis, spelled out to at least `shape`."""
    for value in values:
        if value.shape != shape:
            shape = tuple(map(max, shape, value.shape))
    stacked = np.empty((*shape, len(values)), np.uint32)
    for index, value in enumerate(values):
        stacked[..., index] = value
    return stacked
