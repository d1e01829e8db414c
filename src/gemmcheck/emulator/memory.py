"""Global memory: named regions, far apart, each with exact bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.faults import Unsupported

Addresses = NDArray[np.int64]
Bytes = NDArray[np.uint8]

POISON_BYTE = 0xFF  # repeated, it is a NaN in every float format
_SPACING_BITS = 41  # more than any operand, so a stray access cannot land in a neighbour


class Region(ABC):
    """Offsets and sizes are in bytes. Data has one row for each offset."""

    def __init__(self, name: str, size: int, writable: bool) -> None:
        self.name, self.size, self.writable = name, size, writable

    @abstractmethod
    def read(self, offsets: Addresses, size: int) -> Bytes: ...

    def write(self, offsets: Addresses, data: Bytes) -> None:
        raise Unsupported(f"{self.name} is not stored, so it cannot be written")


class Stored(Region):
    """Backed by an array, which is written in place."""

    def __init__(self, name: str, data: Bytes, *, writable: bool = False) -> None:
        super().__init__(name, data.size, writable)
        self.data = data

    def read(self, offsets: Addresses, size: int) -> Bytes:
        items, indices = self._items(offsets, size)
        values = items.take(indices) if items.flags.contiguous else items[indices]
        return values.view(np.uint8).reshape(-1, size)

    def write(self, offsets: Addresses, data: Bytes) -> None:
        items, indices = self._items(offsets, data.shape[1])
        items[indices] = np.ascontiguousarray(data).view(items.dtype)[:, 0]

    def _items(self, offsets: Addresses, size: int) -> tuple[NDArray[np.void], Addresses]:
        """A view whose items are `size` bytes long, and the offsets as indices into it."""
        if size in _FAST_TYPES and not np.bitwise_or.reduce(offsets) & (size - 1):
            return self.data[: self.size & -size].view(_FAST_TYPES[size]), offsets >> (size.bit_length() - 1)
        return np.ndarray((self.size - size + 1,), f"V{size}", self.data, strides=(1,)), offsets


_FAST_TYPES = {1: "u1", 2: "u2", 4: "u4", 8: "u8", 16: "c16"}


def item_type(size: int) -> str:
    """A dtype of this many bytes that NumPy moves quickly."""
    return _FAST_TYPES.get(size) or f"V{size}"


class OnDemand(Region):
    """Too large to allocate: `generate` gives the bytes of the items with the given indices."""

    def __init__(self, name: str, items: int, item_size: int, generate: Callable[[Addresses], Bytes]) -> None:
        super().__init__(name, items * item_size, writable=False)
        self._item_size, self._generate = item_size, generate

    def read(self, offsets: Addresses, size: int) -> Bytes:
        if (np.bitwise_or.reduce(offsets) | size) % self._item_size:
            raise Unsupported(f"a read of part of an element of {self.name}, which is generated on demand")
        indices = (offsets // self._item_size)[:, None] + np.arange(size // self._item_size)
        return self._generate(indices.ravel()).reshape(-1, size)


class Recorded(Region):
    """Too large to allocate: only what is written is kept."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__(name, size, writable=True)
        self.writes: list[tuple[Addresses, Bytes]] = []

    def read(self, offsets: Addresses, size: int) -> Bytes:
        raise Unsupported(f"a read of {self.name}, which is too large to be stored")

    def write(self, offsets: Addresses, data: Bytes) -> None:
        self.writes.append((offsets, data))

    def elements(self, size: int) -> tuple[Addresses, Bytes]:
        """The index and the bytes of each item that was written, in that order. There must be some."""
        places = [(at[:, None] + np.arange(0, data.shape[1], size)).ravel() for at, data in self.writes]
        values = [data.reshape(-1, size) for _, data in self.writes]
        return np.concatenate(places) // size, np.concatenate(values)


class Memory:
    def __init__(self) -> None:
        self._regions: dict[int, tuple[int, Region]] = {}

    def map(self, region: Region, *, misalignment: int = 0) -> int:
        """The region's address: `misalignment` bytes past a page boundary."""
        slot = next(slot for slot in range(1, len(self._regions) + 2) if slot not in self._regions)
        # Just under a multiple of 2^32, so that address arithmetic which drops a carry shows.
        address = (slot << _SPACING_BITS) + (1 << _SPACING_BITS - 1) - 4096 + misalignment
        self._regions[slot] = address, region
        return address

    def unmap(self, address: int) -> None:
        del self._regions[address >> _SPACING_BITS]

    def regions(self) -> Iterator[Region]:
        return (region for _, region in self._regions.values())

    def nearest(self, address: int) -> tuple[Region | None, int]:
        """The region that an address is in or near, and its offset from that region's start."""
        start, region = self._regions.get(address >> _SPACING_BITS, (0, None))
        return region, address - start

    def split(
        self, addresses: Addresses, size: int
    ) -> Iterator[tuple[Region | None, Addresses, slice | NDArray[np.bool_]]]:
        """The accesses by region: their offsets, and which they are. Those in no region come with None."""
        lowest = int(addresses.min())
        region, offset = self.nearest(lowest)
        if region and offset >= 0 and offset + int(addresses.max()) - lowest + size <= region.size:
            yield region, addresses - (lowest - offset), slice(None)
            return
        stray = np.ones(addresses.shape, bool)
        for start, region in self._regions.values():
            inside = (addresses >= start) & (addresses <= start + region.size - size)
            if inside.any():
                stray &= ~inside
                yield region, addresses[inside] - start, inside
        if stray.any():
            yield None, addresses[stray], stray
