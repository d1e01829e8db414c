"""Follows one wave's path: when each memory operation is known to have finished, and what came too early.

The operations of one queue finish in order, except for scalar loads. One that would overflow its counter
stalls until the oldest has finished, and LLVM relies on that.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.architectures import Queue
from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.trace import Trace

_NEVER = 1 << 30

# The instructions whose operations other waves must take to be in flight, oldest first. One that has
# finished, but only after the wave signalled the barrier, has its number inverted.
Outstanding = tuple[int, ...]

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


def follow(
    program: Program, trace: Trace, outstanding: Outstanding, blocks: Iterable[int], is_alone: bool
) -> Stretch:
    """Reports each use of a register that a load has yet to fill, and halves of barriers that do not pair."""
    model, instructions = program.architecture.wave, program.instructions
    wave, barrier = _Wave(model.queues.values()), _Barrier(trace)
    is_split = model.splits_barriers and not is_alone  # for a wave that is alone, barriers do nothing
    for number in outstanding:
        if number < 0:
            wave.operations.append(_Operation(~number, 0, 0, 0))
        else:
            wave.issue(number, instructions[number])
    for block in blocks:
        for number in program.blocks[block].numbers:
            instruction = instructions[number]
            form = instruction.form
            wave.clock += 1
            if form.queue and form.queue.capacity:
                wave.retire(form.queue, form.queue.capacity - 1)
            if instruction.registers & wave.pending and (load := wave.awaited_by(instruction)):
                message = "{} uses a register before the wait for {}"
                trace.report("race", message, {"rule": "register"}, number, load.number)
            if form.queue:
                wave.issue(number, instruction)
            elif form.waits:
                wave.wait(form.waits)
            elif form.flow == "end":  # a wave ends only when its operations have
                wave.wait({queue.counter: 0 for queue in model.queues.values()})
            if is_split and form.mnemonic in _Barrier.MNEMONICS:
                barrier.meet(form.mnemonic, number, wave.clock)
    lds = model.queues["lds"]
    rows = [
        (each.number, size, each.issued, each.finished, writes, program.forms[each.number].queue is not lds)
        for each in wave.operations
        for size, writes in program.forms[each.number].lds_accesses
    ]
    accesses = np.array(rows, LDS_ACCESS)
    left = tuple(
        each.number if each.finished == _NEVER else ~each.number
        for each in wave.operations
        if each.finished >= barrier.signalled_at
    )
    new = int(np.count_nonzero(accesses["issued"]))
    return Stretch(accesses, new, np.flatnonzero(accesses["finished"] >= barrier.signalled_at), left)


class _Barrier:
    """A split one. Other waves may go on once this wave has signalled, so what ends later is not in order."""

    MNEMONICS = frozenset({"s_barrier_signal", "s_barrier_wait", "s_endpgm"})

    def __init__(self, trace: Trace) -> None:
        self.signalled_at = _NEVER
        self._trace, self._signal = trace, 0

    def meet(self, mnemonic: str, number: int, clock: int) -> None:
        has_signalled = self.signalled_at != _NEVER
        if mnemonic == "s_barrier_wait" and not has_signalled:
            message = "deadlock: {} waits for a barrier that its own wave has not signalled"
            self._trace.report("crash", message, {"symptom": "endless"}, number)
        elif mnemonic != "s_barrier_wait" and has_signalled:
            self._trace.report(
                "race", "{} comes before a wait for {}", {"rule": "barrier"}, number, self._signal
            )
        if mnemonic == "s_barrier_signal":
            self.signalled_at, self._signal = clock, number


class _Wave:
    def __init__(self, queues: Iterable[Queue]) -> None:
        self.clock = 0
        self.pending = 0  # the registers that outstanding loads will fill
        self.operations: list[_Operation] = []
        self._queues: dict[Queue, deque[_Operation]] = {each: deque() for each in queues}

    def issue(self, number: int, instruction: Instruction) -> None:
        assert instruction.form.queue
        operation = _Operation(number, instruction.loads, self.clock)
        self._queues[instruction.form.queue].append(operation)
        self.operations.append(operation)
        self.pending |= operation.loads

    def wait(self, counters: dict[str, int]) -> None:
        for each in self._queues:
            if (count := counters.get(each.counter)) is not None and (each.capacity or not count):
                self.retire(each, count)

    def retire(self, which: Queue, youngest: int) -> None:
        """All but the `youngest` operations of a queue have finished."""
        queue, filled = self._queues[which], 0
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
        for which, queue in self._queues.items():
            # A load may refill a register that an earlier load of its own in-order queue is still to fill.
            is_in_order = which is instruction.form.queue and which.fills_in_order
            used = instruction.touches if is_in_order else instruction.registers
            for operation in queue:
                if operation.loads & used:
                    return operation
        return None
