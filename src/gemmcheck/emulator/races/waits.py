"""Follows one wave's path: when each memory operation is known to have finished, and what came too early.

Vector memory operations finish in order, as do LDS operations; scalar loads finish in any order.
A wave's epoch is the number of barriers that it has executed.
"""

from collections import deque
from dataclasses import dataclass

from gemmcheck.emulator.faults import Fault
from gemmcheck.emulator.program import Block
from gemmcheck.emulator.trace import Trace

NEVER = 1 << 30
_QUEUES_OF_COUNTER = {"vmcnt": "vector", "lgkmcnt": "lds"}


@dataclass(slots=True)
class Operation:
    instruction: int
    queue: str
    loads: int
    issued: int  # the wave's count of instructions
    first_epoch: int
    finished: int = NEVER
    last_epoch: int = NEVER


def follow(blocks: list[Block], trace: Trace, steps: tuple[int, ...]) -> dict[tuple[int, int], Operation]:
    """The operations of a wave that ran these steps, by step and instruction. Reports early uses."""
    queues: dict[str, deque[Operation]] = {"vector": deque(), "lds": deque(), "scalar": deque()}
    operations = {}
    epoch = clock = pending = 0
    for step in steps:
        block = blocks[trace.steps[step][0]]
        for number, instruction in block.instructions:
            clock += 1
            if (instruction.touches | instruction.loads) & pending:
                _report_early_use(
                    trace, queues, number, instruction.touches, instruction.loads, instruction.queue
                )
            if instruction.queue:
                operation = Operation(number, instruction.queue, instruction.loads, clock, epoch)
                operations[step, number] = operation
                queues[instruction.queue].append(operation)
                pending |= instruction.loads
            elif instruction.waits:
                _retire(queues, instruction.waits, clock, epoch)
                pending = 0
                for queue in queues.values():
                    for operation in queue:
                        pending |= operation.loads
        epoch += block.last.flow == "barrier"
    # A wave ends only when its operations have, and later barriers wait for that.
    _retire(queues, {"vmcnt": 0, "lgkmcnt": 0}, clock + 1, epoch)
    return operations


def _retire(queues: dict[str, deque[Operation]], waits: dict[str, int], clock: int, epoch: int) -> None:
    if waits.get("lgkmcnt") == 0:
        queues["scalar"].clear()
    for counter, name in _QUEUES_OF_COUNTER.items():
        queue = queues[name]
        while len(queue) > waits.get(counter, NEVER):
            operation = queue.popleft()
            operation.finished, operation.last_epoch = clock, epoch


def _report_early_use(
    trace: Trace, queues: dict[str, deque[Operation]], number: int, touches: int, loads: int, own: str | None
) -> None:
    for name, queue in queues.items():
        # A load may refill a register that an earlier load of its own in-order queue is still to fill.
        used = touches if name == own != "scalar" else touches | loads
        for operation in queue:
            if operation.loads & used:
                use, load = trace.name(number), trace.name(operation.instruction)
                message = f"{use} uses a register before the wait for {load}"
                trace.report(Fault("race", message, {"rule": "register"}))
                return
