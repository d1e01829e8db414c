"""The registers of many waves that execute in lockstep.

A register is an immutable array that broadcasts to (workgroup, wave, lane), so a value that is the same
along an axis is stored and computed once. Waves that are elsewhere in the program are masked out.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE, Architecture
from gemmcheck.emulator.arrays import Array, join, uniform, unpack_lanes
from gemmcheck.emulator.spaces import GlobalSpace, LocalSpace, PrivateSpace

T = TypeVar("T")

# One numbering for all registers; the scalar ones keep their hardware numbers.
VCC, M0, EXEC, VGPR0, AGPR0, REGISTERS = 106, 124, 126, 128, 384, 640
_ALL_LANES = 2**WAVE_SIZE - 1


_UNWRITTEN = uniform(0x7FFF7FFF)  # a NaN in every float format


class Waves:
    globals: GlobalSpace
    lds: LocalSpace
    scratch: PrivateSpace

    def __init__(self, architecture: Architecture, groups: int, waves: int, flushes_f32: bool) -> None:
        self.architecture = architecture
        self.shape = (groups, waves, WAVE_SIZE)
        self.flushes_f32 = flushes_f32
        self.registers: list[Array] = [_UNWRITTEN] * REGISTERS
        self.active: Array | None = None  # the waves that execute now; None for all
        self.lanes: Array | None = None  # their enabled lanes; None for all
        self._derived: dict[Hashable, tuple[list[Array], Any]] = {}
        self._pairs: list[Array | None] = [None] * (VGPR0 // 2)  # aligned SGPR pairs, as 64 bits
        self._scc: Callable[[], Array] = lambda: uniform(False, bool)
        self.set_scalar_pair(EXEC, uniform(_ALL_LANES, np.uint64))

    def activate(self, active: Array | None) -> None:
        if active is not None or self.active is not None:
            self.active = active
            self._update_lanes()

    def state(self) -> list[Array]:
        """All that decides what the waves do next, beside their positions and global memory."""
        return [*self.registers, self.scc, self.lds.bytes, *self.scratch.words.values()]

    def derived(self, key: Hashable, span: slice, compute: Callable[[list[Array]], T]) -> T:
        """`compute` of these registers, kept under `key` for as long as they hold the same arrays."""
        registers = self.registers[span]
        kept = self._derived.get(key)
        if kept is None or not all(map(operator.is_, kept[0], registers)):
            kept = self._derived[key] = registers, compute(registers)
        return kept[1]

    def set_vector(self, register: int, value: Array) -> None:
        if self.lanes is not None:
            value = np.where(self.lanes, value, self.registers[register])
        self.registers[register] = value

    def set_regardless_of_exec(self, register: int, value: Array) -> None:
        if self.active is not None:
            value = np.where(self.active, value, self.registers[register])
        self.registers[register] = value

    def set_scalar(self, register: int, value: Array) -> None:
        self.set_regardless_of_exec(register, value)
        self._pairs[register >> 1] = None
        if register >= EXEC:
            self._update_lanes()

    def scalar_pair(self, register: int) -> Array:
        pair = self._pairs[register >> 1]
        if pair is None:
            pair = self._pairs[register >> 1] = join(*self.registers[register : register + 2])
        return pair

    def set_scalar_pair(self, register: int, value: Array) -> None:
        if self.active is not None:
            value = np.where(self.active, value, self.scalar_pair(register))
        self._pairs[register >> 1] = value
        halves = value.view(np.uint32)
        self.registers[register : register + 2] = halves[..., :1], halves[..., 1:]
        if register == EXEC:
            self._update_lanes()

    @property
    def scc(self) -> Array:
        return self._scc()

    def set_scc(self, compute: Callable[[], Array]) -> None:
        """Most conditions are never read, so they are computed on demand."""
        if self.active is None:
            self._scc = compute
        else:
            value = np.where(self.active, compute(), self._scc())
            self._scc = lambda: value

    def _update_lanes(self) -> None:
        mask = self.scalar_pair(EXEC)
        lanes = None if (mask == _ALL_LANES).all() else unpack_lanes(mask)
        if self.active is not None:
            lanes = self.active if lanes is None else lanes & self.active
        self.lanes = lanes
