"""Follows one wave's path: when each memory operation is known to have finished, and what came too early.

Vector memory operations finish in order, as do LDS operations; scalar loads finish in any order.
A wave's epoch is the number of barriers that it has executed.
"""

from collections import deque
from dataclasses import dataclass

from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.program import BasicBlock
from gemmcheck.emulator.trace import Trace

_NEVER = 1 << 30
_QUEUES_OF_COUNTERS = {"vmcnt": "vector", "lgkmcnt": "lds"}
# An operation that would overflow its counter stalls until the oldest has finished. LLVM relies on that.
_CAPACITIES = {"vector": 63, "lds": 15, "scalar": _NEVER}


@dataclass(slots=True)
class PendingAccess:
    instruction: int
    queue: str
    loads: int
    issued: int  # the wave's count of instructions
    first_epoch: int
    finished: int = _NEVER
    last_epoch: int = _NEVER


def follow(
    blocks: list[BasicBlock], trace: Trace, steps: tuple[int, ...]
) -> dict[tuple[int, int], PendingAccess]:
    """The operations of a wave that ran these steps, by step and instruction. Reports early uses."""
    wave = _Wave()
    operations = {}
    for step in steps:
        block = blocks[trace.steps[step][0]]
        for number, instruction in block.instructions:
            wave.clock += 1
            if instruction.queue:
                wave.retire(instruction.queue, _CAPACITIES[instruction.queue] - 1)
            if (instruction.touches | instruction.loads) & wave.pending and (
                load := wave.awaited_by(instruction)
            ):
                message = "{} uses a register before the wait for {}"
                trace.report("race", message, {"rule": "register"}, number, load.instruction)
            if instruction.queue:
                operations[step, number] = wave.issue(number, instruction.queue, instruction.loads)
            elif instruction.waits:
                wave.wait(instruction.waits)
        wave.epoch += block.last.flow == "barrier"
    wave.wait({"vmcnt": 0, "lgkmcnt": 0})  # a wave ends only when its operations have
    return operations


class _Wave:
    def __init__(self) -> None:
        self.clock = self.epoch = 0
        self.pending = 0  # the registers that outstanding loads will fill
        self._queues: dict[str, deque[PendingAccess]] = {name: deque() for name in _CAPACITIES}

    def issue(self, number: int, queue: str, loads: int) -> PendingAccess:
        self._queues[queue].append(PendingAccess(number, queue, loads, self.clock, self.epoch))
        self.pending |= loads
        return self._queues[queue][-1]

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
            operation.finished, operation.last_epoch = self.clock, self.epoch
            filled |= operation.loads
        if filled:
            self.pending = 0
            for each in self._queues.values():
                for operation in each:
                    self.pending |= operation.loads

    def awaited_by(self, instruction: Instruction) -> PendingAccess | None:
        """An outstanding load of one of the instruction's registers."""
        for name, queue in self._queues.items():
            # A load may refill a register that an earlier load of its own in-order queue is still to fill.
            used = instruction.touches | (0 if name == instruction.queue != "scalar" else instruction.loads)
            for operation in queue:
                if operation.loads & used:
                    return operation
        return None
