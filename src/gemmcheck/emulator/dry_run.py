"""Finds where each workgroup would store, at a small part of the cost of running it.

A dry run executes the kernel's own instructions, but only those that lead to the address of a store. It
leaves each loop that has no store in its first round. So it is right unless such a loop, or LDS,
decides an address.
"""

import functools
from collections.abc import Callable
from dataclasses import replace

import networkx as nx
import numpy as np

from gemmcheck.amdgpu.architectures import MATRIX_PREFIXES, Architecture
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.execution import Execution, Footprints, Settings
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.program import Program, Rows
from gemmcheck.emulator.state import VGPR0
from gemmcheck.emulator.trace import Trace
from gemmcheck.emulator.waves import EXEC_PAIR, SCC, SCRATCH

_BATCH = 1 << 16
_SCALARS = (1 << VGPR0) - 1 | SCC.mask


class DryMachine(Machine):
    """Its launches change no memory, and report no faults."""

    def __init__(
        self,
        architecture: Architecture,
        step_limit: Callable[[Launch], int],
        on_footprints: Callable[[Launch, Footprints], None],
    ) -> None:
        super().__init__(architecture, step_limit=step_limit, on_footprints=on_footprints)

    def fill(self, address: int, value: int, size: int) -> None:
        pass

    def _run(self, launch: Launch, kernel: KernelText, program: Program, settings: Settings) -> None:
        if program.polls:
            raise Aborted("its workgroups may wait for each other", "endless")
        trace, count = Trace(kernel, checks_races=False), launch.workgroups
        settings = replace(settings, is_dry=True, lds_bytes=0)
        batches = (np.arange(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH))
        Execution(kernel, program, _skeleton(program), self.memory, trace, settings).run(launch, batches)


@functools.lru_cache(maxsize=2)
def _skeleton(program: Program) -> Rows:
    jumps = _loop_exits(program)
    successors = [
        (jumps[at],) if at in jumps else block.successors for at, block in enumerate(program.blocks)
    ]
    masked = _reachable(successors, [at for at in range(len(successors)) if _writes_exec(program, at)])
    kept: list[Instruction | None] = [None] * len(program.instructions)
    wanted = [0] * len(program.blocks)  # the registers that matter at the start of each block
    is_settled = False
    while not is_settled:
        is_settled = True
        for at, block in reversed(list(enumerate(program.blocks))):
            live = functools.reduce(int.__or__, (wanted[each] for each in successors[at]), 0)
            for number in reversed(block.numbers):
                instruction = program.instructions[number]
                if _matters(instruction, live) and not (at in jumps and instruction.label):
                    kept[number], live = instruction, _live_before(instruction, live, at in masked)
            is_settled &= live == wanted[at]
            wanted[at] = live
    return Rows(program, kept, jumps)


def _matters(instruction: Instruction, live: int) -> bool:
    form = instruction.form
    if form.lds_accesses or form.flow == "barrier" or form.mnemonic.startswith(MATRIX_PREFIXES):
        return bool(form.stores)
    return bool(form.flow or form.stores or instruction.mask_of(form.writes) & live)


def _live_before(instruction: Instruction, live: int, is_masked: bool) -> int:
    """Where lanes may be disabled, a vector register can keep an older value in them."""
    form = instruction.form
    replaced = instruction.mask_of(form.writes) & (_SCALARS if is_masked else ~SCRATCH.mask)
    needs_data = SCRATCH in form.writes and live & SCRATCH.mask
    return live & ~replaced | instruction.mask_of(
        [each for each in form.reads if needs_data or each is not form.stores]
    )


def _writes_exec(program: Program, block: int) -> bool:
    instructions = (program.instructions[number] for number in program.blocks[block].numbers)
    return any(each.mask_of(each.form.writes) & EXEC_PAIR.mask for each in instructions)


def _loop_exits(program: Program) -> dict[int, int]:
    """For each branch out of a loop without stores: its block, and where it leads."""
    blocks = program.blocks
    graph = nx.DiGraph((at, successor) for at, block in enumerate(blocks) for successor in block.successors)
    graph.add_node(0)
    dominators = nx.DiGraph((above, at) for at, above in nx.immediate_dominators(graph, 0).items() if at)
    exits: dict[int, int] = {}
    for head in (each for each in dominators if graph.in_degree(each) > 1):
        below = nx.descendants(dominators, head) | {head}
        if not below.isdisjoint(graph.predecessors(head)):
            loop = nx.ancestors(graph.subgraph(below), head) | {head}
            if not any(program.forms[number].stores for at in loop for number in blocks[at].numbers):
                exits |= {at: outside for at in loop for outside in set(blocks[at].successors) - loop}
    return exits


def _reachable(successors: list[tuple[int, ...]], starts: list[int]) -> set[int]:
    found, waiting = set(starts), list(starts)
    while waiting:
        new = set(successors[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
