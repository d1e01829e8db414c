"""Runs a batch of waves to the end. The waves that are furthest behind go next, so they rejoin the rest."""

from collections import Counter

import numpy as np

from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.program import BasicBlock
from gemmcheck.emulator.trace import Trace
from gemmcheck.emulator.waves import Waves

_ENDED = 1 << 30


def run(
    blocks: list[BasicBlock], waves: Waves, trace: Trace, step_limit: int, entered: set[int]
) -> Counter[str]:
    """The wave-instructions executed, by sort. No block may run more than `step_limit` times.

    The first instruction of each block that runs is added to `entered`.
    """
    positions = np.zeros((*waves.shape[:2], 1), np.int32)
    waiting = np.zeros(positions.shape, bool)
    visits = [0] * len(blocks)
    executions = [0] * len(blocks)
    while True:
        runnable = np.where(waiting, _ENDED, positions)
        index = int(runnable.min())
        if index == _ENDED:
            break
        if index == len(blocks):
            raise Aborted("execution runs past the last instruction", "trap")
        block, active = blocks[index], runnable == index
        visits[index] += 1
        if visits[index] > step_limit:
            where = trace.place(block.instructions[0][0])
            raise Aborted(f"endless loop: {where} hit the step limit of {step_limit} rounds", "endless")
        entered.add(block.instructions[0][0])
        count = int(np.count_nonzero(active))
        executions[index] += count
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
        if flow == "barrier":
            waiting |= active
        if flow in ("barrier", "end"):  # a barrier does not wait for waves that have ended
            waiting &= ~(waiting | (positions == _ENDED)).all(axis=1, keepdims=True)

    counts: Counter[str] = Counter()
    for block, count in zip(blocks, executions, strict=True):
        counts.update({sort: number * count for sort, number in block.counts.items()})
    return counts
