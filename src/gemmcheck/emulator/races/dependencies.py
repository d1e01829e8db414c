"""Finds registers that CDNA5 code uses before it has waited for another unit to be done with them.

Triton turns on two modes in which the hardware leaves this to three counters. `va_vdst` counts the vector ALU
instructions that have not finished, `vm_vsrc` the memory instructions that have not read their registers, and
`xcnt` those that a page fault could make the wave repeat. LLVM is the only source for when they are needed,
and the rules demand no more than it does. They read the code alone, and look across one branch at most.
"""

from __future__ import annotations

import copy
import functools
import operator
import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from dataclasses import dataclass

from gemmcheck.amdgpu.architectures import Architecture, Queue
from gemmcheck.emulator.decoding import decode
from gemmcheck.emulator.operands import named
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.state import SPARE, VGPR0
from gemmcheck.emulator.trace import Trace

_LOWER_HALVES = (1 << SPARE) - (1 << VGPR0)
_VECTOR_REGISTERS = _LOWER_HALVES | _LOWER_HALVES << SPARE
_NARROW_STORE = re.compile(r"(\w+)_store_(d16_hi_)?b(?:8|16)(_d16_hi)? ")
_EXEC = named("exec").mask
_MODES = {
    "HW_REG_WAVE_SCHED_MODE, 0, 2), 2": ("va_vdst", "vm_vsrc"),
    "HW_REG_WAVE_MODE, 25, 1), 1": ("xcnt",),
}
_DRAINS_XCNT = ("s_setreg", "s_sendmsg", "s_barrier", "s_set_vgpr_msb")  # as does every branch


@dataclass(frozen=True, slots=True)
class _Use:
    """Sets of registers are bit masks, with further bits for the upper halves of vector registers."""

    reads: int
    writes: int
    is_vector_alu: bool
    queue: Queue | None
    is_scalar_load: bool
    is_load_to_lds: bool
    can_repeat: bool
    waits: dict[str, int]


def check_dependencies(program: Program, trace: Trace) -> None:
    if not program.architecture.is_cdna5:
        return
    modes = [text for text in program.texts if text.startswith("s_setreg")]
    counters = [name for end, names in _MODES.items() if any(end in text for text in modes) for name in names]
    uses = [_use_of(text, program.architecture) for text in program.texts] if counters else []
    for name in counters:
        for block in program.blocks:
            counter = _COUNTERS[name](name, uses, trace)
            counter.follow(block.numbers)
            for successor in block.successors if counter.pending else ():
                counter.copy().follow(program.blocks[successor].numbers)


@functools.lru_cache(maxsize=1 << 15)
def _use_of(text: str, architecture: Architecture) -> _Use:
    instruction, queues = decode(text, architecture), architecture.wave.queues
    form = instruction.form
    reads = instruction.touches if form.loads else instruction.mask_of(form.reads)
    is_draining = bool(form.flow) or form.mnemonic.startswith(_DRAINS_XCNT)
    halves = [(each.mask, each.half) for each in instruction.operands]
    if store := _NARROW_STORE.match(text):
        data = int(store[1] != "buffer")
        halves[data] = halves[data][0], int(bool(store[2] or store[3]))
    return _Use(
        _in_halves(reads & instruction.registers, halves),
        _in_halves(instruction.mask_of(form.writes), halves[:1]),
        form.mnemonic.startswith("v_") and form.has_effect,
        form.queue,
        form.queue is queues["scalar"],
        form.queue is queues["to_lds"],
        form.queue in (queues["load"], queues["store"], queues["scalar"]),
        form.waits or ({"xcnt": 0} if is_draining else {}),
    )


def _in_halves(registers: int, operands: list[tuple[int, int | None]]) -> int:
    """Leaves out a half if the operands name only the other."""
    lower = upper = registers & ~functools.reduce(operator.or_, (mask for mask, _ in operands), 0)
    for mask, half in operands:
        lower |= registers & mask * (half != 1)
        upper |= registers & mask * (half != 0)
    return lower | (upper & _LOWER_HALVES) << SPARE


class _Counter(ABC):
    CAPACITY: int

    def __init__(self, name: str, uses: list[_Use], trace: Trace) -> None:
        self.pending = deque[int]((), self.CAPACITY)  # the instructions that it counts, oldest first
        self._path: list[int] = []  # all that it has followed
        self._name, self._uses, self._trace = name, uses, trace

    def copy(self) -> _Counter:
        other = copy.copy(self)
        other.pending, other._path = self.pending.copy(), self._path.copy()
        return other

    def follow(self, numbers: range) -> None:
        for number in numbers:
            use = self._uses[number]
            self._path.append(number)
            if use.waits:
                self._wait(use.waits)
            elif self.pending and self._must_wait(use):
                for earlier in (each for each in self.pending if self._clashes(self._uses[each], use)):
                    self._report(number, earlier)
            self._count(number, use)

    def _report(self, number: int, earlier: int) -> None:
        """The last three facts tell LLVM's known oversights from any other."""
        first, second = self._uses[earlier], self._uses[number]
        since = [self._uses[each] for each in self._path[self._path.index(earlier) :]]
        facts = {
            "rule": "dependency",
            "symptom": self._name,
            "exec_changes": any(each.writes & _EXEC for each in since[:-1]),
            "load_to_lds": any(each.is_load_to_lds for each in since),
            "only_read": not first.writes & (second.reads | second.writes),
        }
        message = f"{{}} uses a register of {{}} without a wait for {self._name}"
        self._trace.report("race", message, facts, number, earlier)

    def _wait(self, waits: dict[str, int]) -> None:
        """A memory operation that has finished needs its registers no more, nor do those before it."""
        finished, later = len(self.pending) - waits.get(self._name, self.CAPACITY), Counter[Queue]()
        for index, number in reversed(list(enumerate(self.pending))):
            if queue := self._uses[number].queue:
                later[queue] += 1
                if later[queue] > waits.get(queue.counter, self.CAPACITY):
                    finished = max(finished, index + 1)
        for _ in range(finished):
            self.pending.popleft()

    def _clashes(self, earlier: _Use, use: _Use) -> int:
        return use.writes & earlier.reads

    @abstractmethod
    def _must_wait(self, use: _Use) -> bool: ...

    @abstractmethod
    def _count(self, number: int, use: _Use) -> None: ...


class _VectorAlu(_Counter):
    CAPACITY = 15

    def _must_wait(self, use: _Use) -> bool:
        return use.queue is not None

    def _clashes(self, earlier: _Use, use: _Use) -> int:
        return (
            use.reads & earlier.writes | use.writes & (earlier.reads | earlier.writes)
        ) & _VECTOR_REGISTERS

    def _count(self, number: int, use: _Use) -> None:
        if use.is_vector_alu:
            self.pending.append(number)


class _MemorySources(_Counter):
    CAPACITY = 7

    def _must_wait(self, use: _Use) -> bool:
        return use.is_vector_alu and bool(use.writes & _VECTOR_REGISTERS)

    def _clashes(self, earlier: _Use, use: _Use) -> int:
        return use.writes & earlier.reads & _VECTOR_REGISTERS

    def _count(self, number: int, use: _Use) -> None:
        if use.queue and not use.is_scalar_load:
            self.pending.append(number)


class _Repeatable(_Counter):
    CAPACITY = 63

    def _must_wait(self, use: _Use) -> bool:
        return use.queue is None

    def _count(self, number: int, use: _Use) -> None:
        """The hardware waits by itself when it turns from scalar loads to vector memory, or back."""
        if use.queue and self.pending and self._uses[self.pending[-1]].is_scalar_load != use.is_scalar_load:
            self.pending.clear()
        # LLVM takes a load that overwrites a register of an earlier access to wait for that access.
        while use.queue and any(self._clashes(self._uses[each], use) for each in self.pending):
            self.pending.popleft()
        if use.can_repeat:
            self.pending.append(number)


_COUNTERS: dict[str, type[_Counter]] = {"va_vdst": _VectorAlu, "vm_vsrc": _MemorySources, "xcnt": _Repeatable}
