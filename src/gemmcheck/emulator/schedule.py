"""Runs a launch's batches of waves to the end.

In a batch, the waves that are furthest behind go next, so they rejoin the rest. A wave that has polled
memory, as one does that waits for a lock, rests until no other wave can run. That ends a round.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.program import BasicBlock
from gemmcheck.emulator.trace import LdsAccess, Trace
from gemmcheck.emulator.waves import Waves

_ENDED = 1 << 30
_ROUNDS_OF_A_TURN = 256


class Batch:
    def __init__(
        self, blocks: list[BasicBlock], waves: Waves, trace: Trace, step_limit: int, entered: set[int]
    ) -> None:
        """No block may run more than `step_limit` times. Those that run add their start to `entered`."""
        self.waves, self._entered = waves, entered
        self._blocks, self._trace, self._step_limit = blocks, trace, step_limit
        self._positions = np.zeros((*waves.shape[:2], 1), np.int32)
        self._at_barrier = np.zeros(self._positions.shape, bool)
        self._visits, self._executions = [0] * len(blocks), [0] * len(blocks)
        self._steps: list[tuple[int, Array | None]] = []
        self._lds: list[LdsAccess] = []
        self.last_poll = 0  # an instruction

    @property
    def waves_left(self) -> int:
        return int(np.count_nonzero(self._positions != _ENDED))

    @property
    def counts(self) -> Counter[str]:
        """The wave-instructions executed, by sort."""
        counts: Counter[str] = Counter()
        for block, count in zip(self._blocks, self._executions, strict=True):
            counts.update({sort: number * count for sort, number in block.counts.items()})
        return counts

    def take_turn(self) -> bool:
        """Whether it is stuck: it is back in an earlier state, so only another batch can free it."""
        self._trace.steps, self._trace.lds = self._steps, self._lds
        earlier: list[Any] = []
        for number in range(1, _ROUNDS_OF_A_TURN):
            self._run_round()
            if not self.waves_left:
                break
            state: list[Any] = [self._trace.changes, self._positions, self._at_barrier, *self.waves.state()]
            if len(earlier) == len(state) and all(
                np.all(a == b) for a, b in zip(earlier, state, strict=True)
            ):
                return True
            if number.bit_count() == 1:  # Brent's way to find a cycle of any length
                earlier = [np.copy(each) for each in state]
        return False

    def _run_round(self) -> None:
        blocks, waves, trace, positions = self._blocks, self.waves, self._trace, self._positions
        at_barrier, resting = self._at_barrier, np.zeros(positions.shape, bool)
        while True:
            runnable = np.where(at_barrier | resting, _ENDED, positions)
            index = int(runnable.min())
            if index == _ENDED:
                return
            if index == len(blocks):
                raise Aborted("execution runs past the last instruction", "trap")
            block, active = blocks[index], runnable == index
            self._visits[index] += 1
            if self._visits[index] > self._step_limit:
                where, limit = trace.place(block.instructions[0][0]), self._step_limit
                raise Aborted(f"endless loop: {where} hit the step limit of {limit} rounds", "endless")
            self._entered.add(block.instructions[0][0])
            count = int(np.count_nonzero(active))
            self._executions[index] += count
            waves.activate(None if count == active.size else active)
            if trace.checks_races:
                trace.steps.append((index, waves.active))
            for trace.instruction, execute in block.body:
                execute(waves)

            flow = block.last.flow
            if flow == "trap":
                raise Aborted(f"the kernel traps at {trace.place(block.instructions[-1][0])}", "trap")
            positions[active] = _ENDED if flow == "end" else index + 1
            if block.last.condition:
                positions[active & block.last.condition(waves)] = block.target
            if block.poll is not None:
                resting |= active
                self.last_poll = block.poll
            if flow == "barrier":
                at_barrier |= active
            if flow in ("barrier", "end"):  # a barrier does not wait for waves that have ended
                at_barrier &= ~(at_barrier | (positions == _ENDED)).all(axis=1, keepdims=True)


def run(
    unstarted: Iterable[Array], start: Callable[[Array], Batch], trace: Trace, most_waves: int
) -> Iterator[Batch]:
    """Each batch as it ends, while the trace still holds its steps.

    A batch that does not poll ends in its first turn. One that does may be waiting for a later batch, which
    then starts beside it, unless the GPU would be full with `most_waves`.
    """
    workgroups, live = list(unstarted)[::-1], list[Batch]()
    while workgroups or live:
        if workgroups and sum(batch.waves_left for batch in live) < most_waves:
            live.append(start(workgroups.pop()))
        changes, stuck = trace.changes, []
        for batch in live:
            stuck.append(batch.take_turn())
            if not batch.waves_left:
                yield batch
        live = [batch for batch in live if batch.waves_left]
        is_full = sum(batch.waves_left for batch in live) >= most_waves
        if live and all(stuck) and trace.changes == changes and (is_full or not workgroups):
            place = trace.place(live[0].last_poll)
            writer = "the workgroups that fit the GPU at once never write" if workgroups else "nothing writes"
            raise Aborted(f"deadlock: {place} waits for a value that {writer}", "endless", (place,))
