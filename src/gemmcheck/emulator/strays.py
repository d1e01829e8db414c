"""Global accesses that are not wholly inside one region. Most of them are faults."""

import numpy as np

from gemmcheck.emulator.memory import POISON_BYTE, Addresses, Bytes, Memory, Region, Stored
from gemmcheck.emulator.state import Access
from gemmcheck.emulator.trace import Trace
from gemmcheck.native.statements import address_of


class Strays:
    def __init__(self, memory: Memory, trace: Trace) -> None:
        self._memory, self._trace = memory, trace
        self._staging = np.empty(0, np.uint8)

    def pointers(self, instruction: int, access: Access, addresses: Addresses, size: int) -> Addresses:
        """Where on the host each access goes. They last until the next call."""
        if access is Access.STORE:
            self._staging = np.empty((addresses.size, size), np.uint8)
        else:
            self._staging = self._read(instruction, addresses, size)
        pointers = address_of(self._staging) + size * np.arange(addresses.size)
        for region, offsets, which in (
            self._memory.split(addresses, size) if access is not Access.READ else ()
        ):
            if isinstance(region, Stored) and region.writable:
                pointers[which] = address_of(region.data) + offsets
            else:
                self._report(instruction, "writes", int(addresses[which][0]), size)
        return pointers

    def fill(self, address: int, value: int, size: int) -> None:
        """hipMemset."""
        region, start = self._memory.nearest(address)
        if not (isinstance(region, Stored) and region.writable) or start < 0:
            self._report(0, "writes", address, 1)
            return
        region.fill(min(start, region.size), min(start + size, region.size), value)
        if start + size > region.size:
            self._report(0, "writes", address + max(region.size - start, 0), 1)

    def _read(self, instruction: int, addresses: Addresses, size: int) -> Bytes:
        """A read that strays still gets those of its bytes that are in bounds."""
        data = np.full((addresses.size, size), POISON_BYTE, np.uint8)
        for region, offsets, which in self._memory.split(addresses, size):
            if region:
                data[which] = region.read(offsets, size)
                continue
            self._report(instruction, "reads", int(offsets[0]), size)
            if size > 2:
                halves = (offsets[:, None] + np.arange(0, size, 2)).ravel()
                data[which] = self._read(instruction, halves, 2).reshape(-1, size)
        return data

    def _report(self, instruction: int, verb: str, address: int, size: int) -> None:
        region, offset = self._memory.nearest(address)
        facts = {"access": verb.removesuffix("s"), "operand": region.name if region else None}
        message = f"{{}} {verb} {size} bytes at {_place(region, offset, size)}"
        self._trace.report("out-of-bounds", message, facts, instruction)


def _place(region: Region | None, offset: int, size: int) -> str:
    if region is None:
        return f"address {offset:#x}, far from every operand"
    inside = 0 <= offset <= region.size - size
    return f"byte {offset} of {region.name}, which " + (
        "is an input" if inside else f"has {region.size} bytes"
    )
