"""Global memory: named regions, far apart, each with exact bounds."""

import copy
import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.state import REGION
from gemmcheck.native.formula import Formula
from gemmcheck.native.statements import address_of

Addresses = NDArray[np.int64]
Bytes = NDArray[np.uint8]

POISON_BYTE = 0xFF  # repeated, it is a NaN in every float format
_SPACING_BITS = 41  # more than any operand, so a stray access cannot land in a neighbour
_NO_RESERVE = 0x4000  # Linux's MAP_NORESERVE, which Python names only from 3.13 on


class Region(ABC):
    """Offsets and sizes are in bytes."""

    def __init__(self, name: str, size: int, writable: bool) -> None:
        self.name, self.size, self.writable = name, size, writable

    @abstractmethod
    def read(self, offsets: Addresses, size: int) -> Bytes:
        """One row for each offset."""

    def twin(self) -> "Region":
        """One that a launch can write to in its place."""
        return self

    @abstractmethod
    def for_generated_code(self) -> tuple[int, int, int]:
        """The last three fields of a `REGION`."""


class Stored(Region):
    """Backed by a contiguous array, which is written in place."""

    def __init__(self, name: str, data: Bytes, *, writable: bool = False) -> None:
        super().__init__(name, data.size, writable)
        if not data.flags.c_contiguous or data.itemsize != 1:
            raise ValueError(f"the data of {name} is not a contiguous array of bytes")
        self.data = data

    def read(self, offsets: Addresses, size: int) -> Bytes:
        return self.data[offsets[:, None] + np.arange(size)]

    def fill(self, start: int, end: int, value: int) -> None:
        self.data[start:end] = value

    def twin(self) -> Region:
        return Stored(self.name, self.data.copy(), writable=True) if self.writable else self

    def for_generated_code(self) -> tuple[int, int, int]:
        return address_of(self.data), 0, 0


class Sparse(Stored):
    """Too large to allocate. It starts as zeros, and only the pages that are touched take memory."""

    def __init__(self, name: str, size: int) -> None:
        self._pages = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
        self._pages.madvise(mmap.MADV_NOHUGEPAGE)
        super().__init__(name, np.frombuffer(self._pages, np.uint8)[:size], writable=True)

    def twin(self) -> Region:
        """It starts as zeros again."""
        return Sparse(self.name, self.size)

    def fill(self, start: int, end: int, value: int) -> None:
        """Zeros give the pages back."""
        first, last = -(-start // mmap.PAGESIZE) * mmap.PAGESIZE, end // mmap.PAGESIZE * mmap.PAGESIZE
        if value or first >= last:
            super().fill(start, end, value)
        else:
            self._pages.madvise(mmap.MADV_DONTNEED, first, last - first)
            self.data[start:first] = self.data[last:end] = 0


class Computed(Region):
    """Too large to allocate: a formula gives each item when it is read."""

    def __init__(self, name: str, items: int, formula: Formula) -> None:
        super().__init__(name, items * formula.item_size, writable=False)
        self._formula = formula

    def read(self, offsets: Addresses, size: int) -> Bytes:
        item_size = self._formula.item_size
        if (np.bitwise_or.reduce(offsets) | size) % item_size:
            raise Unsupported(f"a read of part of an element of {self.name}, which is generated on demand")
        indices = (offsets // item_size)[:, None] + np.arange(size // item_size)
        return self._formula(indices).view(np.uint8)

    def for_generated_code(self) -> tuple[int, int, int]:
        return (
            self._formula.table_address,
            self._formula.code.address,
            self._formula.item_size.bit_length() - 1,
        )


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

    def twin(self) -> "Memory":
        """With what it holds now, and unaffected by later writes."""
        twin = copy.copy(self)
        twin._regions = {slot: (start, region.twin()) for slot, (start, region) in self._regions.items()}
        return twin

    def table(self) -> NDArray[np.void]:
        """The regions as generated code looks them up."""
        places = self._regions.values()
        return np.array(
            [(at, at + each.size, each.writable, *each.for_generated_code()) for at, each in places], REGION
        )

    def nearest(self, address: int) -> tuple[Region | None, int]:
        """The region that an address is in or near, and its offset from that region's start."""
        start, region = self._regions.get(address >> _SPACING_BITS, (0, None))
        return region, address - start

    def split(
        self, addresses: Addresses, size: int
    ) -> Iterator[tuple[Region | None, Addresses, NDArray[np.bool_]]]:
        """The accesses by region: their offsets, and which they are. Those in no region come with None."""
        stray = np.ones(addresses.shape, bool)
        for start, region in self._regions.values():
            inside = (addresses >= start) & (addresses <= start + region.size - size)
            if inside.any():
                stray &= ~inside
                yield region, addresses[inside] - start, inside
        if stray.any():
            yield None, addresses[stray], stray
