"""What one launch did: its faults so far and, for the race rules, what it did to global memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.faults import Fault, Place
from gemmcheck.emulator.memory import Addresses, Bytes
from gemmcheck.emulator.state import MOST_LANES, Access


@dataclass(frozen=True)
class GlobalAccesses:
    """Of one sort and size. The last two fields have a row for each lane, and the others for each wave."""

    access: Access
    size: int
    times: NDArray[np.int64]  # how many came before it
    instructions: NDArray[np.int64]
    workgroups: NDArray[np.int64]
    lane_counts: NDArray[np.int64]
    addresses: Addresses
    data: Bytes  # of stores

    def for_each_lane(self, field: NDArray[np.int64]) -> NDArray[np.int64]:
        return field.repeat(self.lane_counts)


class Trace:
    def __init__(self, kernel: KernelText | None, source: str = "", *, checks_races: bool) -> None:
        """Without a kernel, it follows a call of hipMemset."""
        self.checks_races = checks_races
        self.faults: list[Fault] = []
        self.accesses: list[GlobalAccesses] = []  # stores, atomics and polls
        self._kernel, self._source, self._time = kernel, source, 0

    @property
    def stores(self) -> list[GlobalAccesses]:
        return [each for each in self.accesses if each.access is Access.STORE]

    def place(self, instruction: int) -> Place:
        if self._kernel is None:
            return Place("hipMemset", "hipMemset", 0)
        line, source_line = self._kernel.lines_of(instruction)
        text = (
            "".join(self._source.split("\n")[source_line - 1 : source_line]).strip() if source_line else None
        )
        return Place(self._kernel.name, self._kernel.instructions[instruction], line, source_line, text)

    def report(self, kind: str, message: str, facts: dict[str, Any], *instructions: int) -> None:
        """The message has a {} for each instruction. Only the first fault of each sort is kept."""
        if not any((kind, facts) == (earlier.kind, earlier.facts) for earlier in self.faults):
            places = tuple(map(self.place, instructions))
            self.faults.append(Fault(kind, message.format(*places), facts, places))

    def note(self, entries: NDArray[np.void], instructions: NDArray[np.int64]) -> None:
        """Copies them out of the generated code's log."""
        sorts = entries["size"] * len(Access) + entries["access"]
        for sort in np.flatnonzero(np.bincount(sorts)).tolist():
            size, access = divmod(sort, len(Access))
            chosen = np.flatnonzero(sorts == sort)
            lanes = np.unpackbits(entries["lanes"][chosen].view(np.uint8), bitorder="little").view(bool)
            kept = MOST_LANES * size * (access == Access.STORE)
            addresses, data = entries["addresses"][chosen].ravel(), entries["data"][chosen, :kept]
            if not lanes.all():
                addresses, data = addresses[lanes], data.view(f"V{size}").ravel()[lanes] if kept else data
            counts = lanes.reshape(-1, MOST_LANES).sum(axis=1)
            about = self._time + chosen, instructions[chosen], entries["workgroup"][chosen], counts
            rows = data.view(np.uint8).reshape(-1, size)
            self.accesses.append(GlobalAccesses(Access(access), size, *about, addresses, rows))
        self._time += len(entries)
