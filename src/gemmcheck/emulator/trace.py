"""What one launch did: its faults so far and, for the race rules, what it executed and touched."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Fault, Place
from gemmcheck.emulator.memory import Addresses


@dataclass(frozen=True)
class LdsAccess:
    step: int  # into `Trace.steps`
    instruction: int
    addresses: Array
    lanes: Array | None
    size: int
    data: Array | None  # None for a read


@dataclass(frozen=True)
class GlobalAccess:
    time: int  # how many came before it
    instruction: int
    addresses: Addresses
    data: Array  # of a store
    batch: Array  # the workgroups that executed it
    lanes: Array  # those of their lanes that the addresses and data belong to

    @property
    def workgroups(self) -> Array:
        """Of each address."""
        return np.broadcast_to(self.batch, self.lanes.shape)[self.lanes]


class Trace:
    def __init__(self, kernel: KernelText | None, source: str = "", *, checks_races: bool) -> None:
        """Without a kernel, it follows a call of hipMemset."""
        self.checks_races = checks_races
        self.instruction = 0  # the one that is executing
        self.faults: list[Fault] = []
        self.changes = 0  # grows whenever global memory may have changed
        self.stores: list[GlobalAccess] = []
        self.atomics: list[GlobalAccess] = []
        self.polls: list[GlobalAccess] = []
        # Of the current batch of workgroups: each block that ran with the waves that ran it, and its LDS use.
        self.steps: list[tuple[int, Array | None]] = []
        self.lds: list[LdsAccess] = []
        self._kernel, self._source = kernel, source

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

    def note_lds(self, addresses: Array, lanes: Array | None, size: int, data: Array | None) -> None:
        if self.checks_races:
            lanes, data = (None if array is None else _watched(array) for array in (lanes, data))
            addresses = _watched(addresses)
            self.lds.append(LdsAccess(len(self.steps) - 1, self.instruction, addresses, lanes, size, data))

    def note(
        self, log: list[GlobalAccess], addresses: Array, data: Array, batch: Array, lanes: Array
    ) -> None:
        """`log` is one of its own three."""
        if self.checks_races:
            time = len(self.stores) + len(self.atomics) + len(self.polls)
            log.append(GlobalAccess(time, self.instruction, addresses, data, batch, lanes))


def _watched(array: Array) -> Array:
    """Waits and LDS are checked in a batch's first and last workgroup: one inside, one on the edge."""
    return array if len(array) <= 2 else array[:: len(array) - 1].copy()
