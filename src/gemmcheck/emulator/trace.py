"""What one launch did: its faults so far and, for the race rules, what it executed and touched."""

from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Fault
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
class Store:
    instruction: int
    addresses: Addresses
    data: Array
    batch: Array  # the workgroups that executed it
    lanes: Array  # those of their lanes that the addresses and data belong to

    @property
    def workgroups(self) -> Array:
        """Of each address."""
        return np.broadcast_to(self.batch, self.lanes.shape)[self.lanes]


class Trace:
    def __init__(self, instructions: tuple[str, ...], *, checks_races: bool) -> None:
        self.checks_races = checks_races
        self.instruction = 0  # the one that is executing
        self.faults: list[Fault] = []
        self.stores: list[Store] = []
        # Of the current batch of workgroups: each block that ran with the waves that ran it, and its LDS use.
        self.steps: list[tuple[int, Array | None]] = []
        self.lds: list[LdsAccess] = []
        self._instructions = instructions

    def name(self, instruction: int) -> str:
        return f"`{self._instructions[instruction]}` (instruction {instruction})"

    @property
    def here(self) -> str:
        return self.name(self.instruction)

    def report(self, fault: Fault) -> None:
        """Only the first fault of each sort is kept."""
        if not any((fault.kind, fault.facts) == (earlier.kind, earlier.facts) for earlier in self.faults):
            self.faults.append(fault)

    def note_lds(self, addresses: Array, lanes: Array | None, size: int, data: Array | None) -> None:
        if self.checks_races:
            lanes, data = (None if array is None else _watched(array) for array in (lanes, data))
            addresses = _watched(addresses)
            self.lds.append(LdsAccess(len(self.steps) - 1, self.instruction, addresses, lanes, size, data))

    def note_store(self, addresses: Addresses, data: Array, batch: Array, lanes: Array) -> None:
        self.stores.append(Store(self.instruction, addresses, data, batch, lanes))


def _watched(array: Array) -> Array:
    """Waits and LDS are checked in a batch's first and last workgroup: one inside, one on the edge."""
    return array if len(array) <= 2 else array[:: len(array) - 1].copy()
