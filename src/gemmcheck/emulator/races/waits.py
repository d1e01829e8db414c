"""Follows one wave's path: when each memory operation is known to have finished, and what came too early.

Vector memory operations finish in order, as do LDS operations; scalar loads finish in any order.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.trace import Trace

_NEVER = 1 << 30
_QUEUES_OF_COUNTERS = {"vmcnt": "vector", "lgkmcnt": "lds"}
# An operation that would overflow its counter stalls until the oldest has finished. LLVM relies on that.
_CAPACITIES = {"vector": 63, "lds": 15, "scalar": _NEVER}

Outstanding = tuple[int, ...]  # the instructions whose operations are in flight, oldest first

# `issued` and `finished` count the wave's instructions. One that was in flight already is issued at 0.
LDS_ACCESS = np.dtype(
    [(name, "i4") for name in ("instruction", "size", "issued", "finished")]
    + [(name, "?") for name in ("writes", "is_from_global")]
)


@dataclass(frozen=True, eq=False)
class Stretch:
    """What follows from running some blocks."""

    accesses: NDArray[np.void]  # to LDS: those that were in flight at its start, and then its own
    new_accesses: int
    unfinished: NDArray[np.intp]  # those of them that are in flight at its end
    outstanding: Outstanding


@dataclass(slots=True)
class _Operation:
    number: int
    loads: int
    issued: int
    finished: int = _NEVER


def follow(program: Program, trace: Trace, outstanding: Outstanding, blocks: Iterable[int]) -> Stretch:
    """Reports each use of a register that a load has yet to fill."""
    wave, instructions = _Wave(), program.instructions
    for number in outstanding:
        wave.issue(number, instructions[number])
    for block in blocks:
        for number in program.blocks[block].numbers:
            instruction = instructions[number]
            form = instruction.form
            wave.clock += 1
            if form.queue:
                wave.retire(form.queue, _CAPACITIES[form.queue] - 1)
            if instruction.registers & wave.pending and (load := wave.awaited_by(instruction)):
                message = "{} uses a register before the wait for {}"
                trace.report("race", message, {"rule": "register"}, number, load.number)
            if form.queue:
                wave.issue(number, instruction)
            elif form.waits:
                wave.wait(form.waits)
            elif form.flow == "end":  # a wave ends only when its operations have
                wave.wait({"vmcnt": 0, "lgkmcnt": 0})
    rows = [
        (each.number, size, each.issued, each.finished, writes, program.forms[each.number].queue == "vector")
        for each in wave.operations
        for size, writes in program.forms[each.number].lds_accesses
    ]
    accesses = np.array(rows, LDS_ACCESS)
    left = tuple(each.number for each in wave.operations if each.finished == _NEVER)
    new = int(np.count_nonzero(accesses["issued"]))
    return Stretch(accesses, new, np.flatnonzero(accesses["finished"] == _NEVER), left)


class _Wave:
    def __init__(self) -> None:
        self.clock = 0
        self.pending = 0  # the registers that outstanding loads will fill
        self.operations: list[_Operation] = []
        self._queues: dict[str, deque[_Operation]] = {name: deque() for name in _CAPACITIES}

    def issue(self, number: int, instruction: Instruction) -> None:
        assert instruction.form.queue
        operation = _Operation(number, instruction.loads, self.clock)
        self._queues[instruction.form.queue].append(operation)
        self.operations.append(operation)
        self.pending |= operation.loads

    def wait(self, counters: dict[str, int]) -> None:
        for counter, name in _QUEUES_OF_COUNTERS.items():
            self.retire(name, counters.get(counter, _NEVER))
        if counters.get("lgkmcnt") == 0:
            self.retire("scalar", 0)

    def retire(self, name: str, youngest: int) -> None:
        """All but the `youngest` operations of a queue have finished."""
        queue, filled = self._queues[name], 0
        while len(queue) > youngest:
            operation = queue.popleft()
            operation.finished = self.clock
            filled |= operation.loads
        if filled:
            self.pending = 0
            for each in self._queues.values():
                for operation in each:
                    self.pending |= operation.loads

    def awaited_by(self, instruction: Instruction) -> _Operation | None:
        """An outstanding load of one of the instruction's registers."""
        for name, queue in self._queues.items():
            # A load may refill a register that an earlier load of its own in-order queue is still to fill.
            used = (
                instruction.touches if name == instruction.form.queue != "scalar" else instruction.registers
            )
            for operation in queue:
                if operation.loads & used:
                    return operation
        return None
