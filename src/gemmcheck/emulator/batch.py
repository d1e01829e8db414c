"""Workgroups that the generated code runs in one call, and the memory that they live in."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.memory import Sparse
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.races.watch import LaunchWatch
from gemmcheck.emulator.spaces.local import SPARE_BYTES
from gemmcheck.emulator.state import BATCH, REGISTER_BYTES, WAVE, WAVE_LOG, State, register_offset
from gemmcheck.native.statements import address_of, allocate


def _whole_registers(size: int) -> int:
    return -(-size // REGISTER_BYTES) * REGISTER_BYTES


class WorkgroupLayout:
    """A workgroup's memory holds each of its waves, and then its LDS."""

    def __init__(self, program: Program, waves: int, scratch_size: int, lds_bytes: int) -> None:
        self.program, self.waves, self.scratch_size, self.lds_bytes = program, waves, scratch_size, lds_bytes
        self.scratch_at = register_offset(program.registers[-1] + 1)
        self.visits_at = self.scratch_at + -(-scratch_size // 4) * REGISTER_BYTES
        self.wave_bytes = self.visits_at + _whole_registers(8 * len(program.blocks))
        self.lds_at = waves * self.wave_bytes
        self.size = self.lds_at + _whole_registers(lds_bytes + SPARE_BYTES)


class Batch:
    def __init__(
        self,
        workgroups: NDArray[np.int64],
        layout: WorkgroupLayout,
        watch: LaunchWatch | None,
        run_round: Callable[[Batch], None],
    ) -> None:
        self._workgroups, self._layout, self._run_round = (
            np.ascontiguousarray(workgroups, np.int64),
            layout,
            run_round,
        )
        # Workgroups that never wait for each other share one memory, which then stays in the CPU's cache.
        count = len(workgroups) if layout.program.polls else 1
        memory = allocate(layout.size, np.uint8) if count == 1 else Sparse("waves", count * layout.size).data
        self._memory = memory.reshape(count, -1)
        self._waves = self._memory[:, : layout.lds_at].reshape(count, layout.waves, -1)
        self._headers = self._waves[..., : WAVE.itemsize].view(WAVE)[..., 0]
        # Waits and LDS are checked in the first and the last workgroup: one inside, and one on the edge.
        self._logs = np.zeros((min(len(workgroups), 2), layout.waves), WAVE_LOG)
        self.watches = [watch.workgroup(logs) for logs in self._logs] if watch else []
        places = (
            address_of(memory),
            layout.size * (count > 1),
            layout.lds_at,
            address_of(self._logs) * bool(watch),
        )
        self.description = np.array([(address_of(self._workgroups), len(workgroups), *places, 0)], BATCH)

    def run_round(self) -> None:
        self._run_round(self)

    @property
    def waves_left(self) -> int:
        return int(np.count_nonzero(self._headers["state"]))

    def resting_row(self) -> int:
        """Of a wave that is waiting for memory to change."""
        return int(self._headers["next"][self._headers["state"] == State.RESTING][0]) - 1

    def state(self) -> bytes:
        """All that decides what the waves do next, beside global memory."""
        layout = self._layout
        offsets = [*map(register_offset, layout.program.registers)]
        offsets += range(layout.scratch_at, layout.visits_at, REGISTER_BYTES)
        registers = self._waves.view(f"V{REGISTER_BYTES}")[..., np.array(offsets) // REGISTER_BYTES]
        lds = self._memory[:, layout.lds_at :][:, : layout.lds_bytes]
        parts = (registers, lds, *(self._headers[name] for name in ("next", "state", "scc")))
        return b"".join(part.tobytes() for part in parts)
