"""The LDS that the tensor data mover touches. A wave's log has one entry for a whole tile."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.instruction import Form
from gemmcheck.emulator.spaces import local
from gemmcheck.emulator.state import WIDEST
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.statements import stack, store
from gemmcheck.native.values import Value

Number = TypeVar("Number", int, Value)


@dataclass(frozen=True)
class LdsTile(Generic[Number]):
    """In bytes. `padding` is skipped after each `interval`, which is a power of two."""

    start: Number
    size: Number
    interval: Number
    padding: Number

    def offset_of(self, byte: Any) -> Any:
        return self.start + byte + byte // self.interval * self.padding


def note(wave: Wave, form: Form, tile: LdsTile[Value], address: Value, *, writes: bool) -> None:
    """The entry has the tile in place of its lanes' offsets, and the global address in place of data."""
    form.lds_accesses.append((0, writes))
    fields = [each.astype(np.uint32) for each in (tile.start, tile.size, tile.interval, tile.padding)]
    data = stack(8)
    store(data, address)
    local.note(wave, ops.concatenate(fields)[wave.lanes & 3], data, 8)


def as_plain_accesses(
    offsets: NDArray[np.uint32], data: NDArray[np.uint8], lds_bytes: int
) -> tuple[int, NDArray[np.uint32], NDArray[np.uint8]]:
    """The size, offsets and data of accesses that touch what an entry stands for.

    Their data is equal only where two tiles come from the same address.
    """
    tile, lanes = LdsTile(*offsets[:4].tolist()), len(offsets)
    bits = tile.start | tile.size | tile.padding | tile.interval * bool(tile.padding) | WIDEST
    unit = bits & -bits
    at = np.arange(-(-tile.size // (unit * lanes)) * lanes).reshape(-1, lanes) * unit
    places = np.where(at < tile.size, np.minimum(tile.offset_of(at), lds_bytes), lds_bytes)
    return unit, places.astype(np.uint32), np.resize(data[:8], (len(at), len(data)))
