"""One run of a launch: the memory that the generated code works on, and the services that it asks for."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator import schedule
from gemmcheck.emulator.batch import Batch, WorkgroupLayout
from gemmcheck.emulator.faults import Aborted, Unsupported
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.memory import POISON_BYTE, Memory, Stored
from gemmcheck.emulator.program import Program, Rows
from gemmcheck.emulator.races.watch import LaunchWatch
from gemmcheck.emulator.start import describe_start
from gemmcheck.emulator.state import (
    FOOTPRINT,
    FOOTPRINT_CAPACITY,
    GLOBAL_ENTRY,
    GLOBAL_LOG_CAPACITY,
    LAUNCH,
    Access,
    Service,
)
from gemmcheck.emulator.strays import Strays
from gemmcheck.emulator.trace import Trace
from gemmcheck.native.statements import address_of, allocate

Footprints = NDArray[np.void]
_SERVICE = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)


@dataclass(frozen=True)
class Settings:
    step_limit: int
    most_waves: int  # that the GPU holds at once
    lds_bytes: int
    logs_stores: bool = False
    on_footprints: Callable[[Footprints], None] | None = None
    lds_fill: int = POISON_BYTE
    is_dry: bool = False


class Execution:
    def __init__(
        self,
        kernel: KernelText,
        program: Program,
        rows: Rows,
        memory: Memory,
        trace: Trace,
        settings: Settings,
    ) -> None:
        self._kernel, self._program, self._rows = kernel, program, rows
        self._memory, self._trace, self._settings = memory, trace, settings
        self.executions = np.zeros(len(program.blocks), np.int64)  # of each block, by any wave
        self.watch: LaunchWatch | None = None
        self._strays = Strays(memory, trace)
        self._log = np.empty(GLOBAL_LOG_CAPACITY * (trace.checks_races or settings.logs_stores), GLOBAL_ENTRY)
        self._footprints = np.empty(FOOTPRINT_CAPACITY * bool(settings.on_footprints), FOOTPRINT)
        self._state = allocate(1, LAUNCH)
        self._state.view(np.uint8)[:] = 0
        self._fields = self._state[0]
        self._error: BaseException | None = None
        self._running: Batch | None = None

    def run(self, launch: Launch, batches: Iterable[NDArray[np.int64]]) -> None:
        """Raises `Unsupported` or `Aborted`."""
        segment = np.frombuffer(launch.argument_segment(self._kernel), np.uint8)
        arguments_at = self._memory.map(Stored("the kernel's arguments", segment))
        try:
            scratch_size = self._kernel.metadata[".private_segment_fixed_size"]
            waves = launch.waves(self._program.architecture)
            if self._trace.checks_races:
                self.watch = LaunchWatch(self._program, self._trace, self._settings.lds_bytes, waves)
            layout = WorkgroupLayout(self._program, waves, scratch_size, self._settings.lds_bytes)
            _in_use = self._prepare(launch, layout, arguments_at)
            unstarted = (Batch(each, layout, self.watch, self._run_round) for each in batches)
            for batch in schedule.run(unstarted, lambda: self._fields["changes"], self._settings.most_waves):
                for watch in batch.watches:
                    watch.finish()
        except schedule.Deadlock as deadlock:
            place = self._trace.place(self._rows.number_of(deadlock.row))
            writer = (
                "the workgroups that fit the GPU at once never write"
                if deadlock.is_gpu_full
                else "nothing writes"
            )
            raise Aborted(f"deadlock: {place} waits for a value that {writer}", "endless", (place,)) from None
        finally:
            self._memory.unmap(arguments_at)
            self._running = None
        self._empty_log()
        self._empty_footprints()

    def _prepare(self, launch: Launch, layout: WorkgroupLayout, arguments_at: int) -> object:
        """What it returns must stay alive while the generated code runs."""
        program, settings = self._program, self._settings
        start = describe_start(self._kernel, launch, arguments_at, program)
        regions, service = self._memory.table(), _SERVICE(self._serve)
        arrays = {"regions": regions, "start_values": start.values, "thread_ids": start.thread_ids}
        arrays |= {"executions": self.executions, "log": self._log, "footprints": self._footprints}
        fields = {name: address_of(array) if array.size else 0 for name, array in arrays.items()} | {
            "service": ctypes.c_int64.from_address(
                ctypes.addressof(service)
            ).value,  # `cast` would make a reference cycle
            "region_count": len(regions),
            "start_count": len(start.values),
            "id_offsets": [offset for offset, _ in start.ids],
            "id_shifts": [shift for _, shift in start.ids],
            "subnormal_mask": 0x80000000 if start.flushes_f32 else 0xFFFFFFFF,
            "step_limit": settings.step_limit,
            "lds_size": settings.lds_bytes,
            "lds_fill": settings.lds_fill,
            "is_dry": settings.is_dry,
            "scratch_at": layout.scratch_at,
            "scratch_size": layout.scratch_size,
            "visits_at": layout.visits_at,
            "wave_bytes": layout.wave_bytes,
            "wave_count": layout.waves,
            "threads": math.prod(launch.block),
            "grid_x": launch.grid[0],
            "grid_y": launch.grid[1],
            "first_row": self._rows.address,
        }
        for name, value in fields.items():
            self._fields[name] = value
        return arrays, service

    def _run_round(self, batch: Batch) -> None:
        self._running = batch
        code = schedule.round_of_a_batch(self._program.architecture)
        code.run(address_of(self._state), address_of(batch.description))
        if self._error:
            raise self._error

    def _serve(self, service: int, wave: int, row: int, first: int, second: int) -> int:
        """An exception cannot pass through generated code, which stops when it sees `has_failed`."""
        try:
            if not self._error:
                self._answer(Service(service), self._rows.number_of(row), first, second)
        except BaseException as error:
            self._error, self._fields["has_failed"] = error, 1
        return 0

    def _answer(self, service: Service, instruction: int, first: int, second: int) -> None:
        fields, trace = self._fields, self._trace
        match service:
            case Service.LOCATE:
                lanes = self._lanes()
                pointers = self._strays.pointers(
                    instruction, Access(first), fields["addresses"][lanes], second
                )
                fields["pointers"][lanes] = pointers
            case Service.STRAY_LDS:
                access, highest = "write" if first else "read", fields["offsets"][self._lanes()].max()
                message = f"{{}} {access}s LDS byte {highest}, of {self._settings.lds_bytes} allocated"
                trace.report("out-of-bounds", message, {"access": access, "operand": "lds"}, instruction)
            case Service.GLOBAL_LOG_FULL:
                self._empty_log()
            case Service.FOOTPRINTS_FULL:
                self._empty_footprints()
            case Service.WAVE_LOG_FULL:
                assert self._running is not None
                next(each for each in self._running.watches if each.owns(first)).make_room()
            case Service.REFUSE:
                raise Unsupported(ctypes.string_at(first, second).decode())
            case Service.ENDLESS:
                where, limit = trace.place(instruction), self._settings.step_limit
                raise Aborted(f"endless loop: {where} hit the step limit of {limit} rounds", "endless")
            case Service.TRAP:
                raise Aborted(f"the kernel traps at {trace.place(instruction)}", "trap")
            case Service.PAST_THE_END:
                raise Aborted("execution runs past the last instruction", "trap")

    def _lanes(self) -> NDArray[np.bool_]:
        return np.unpackbits(self._state["lanes"].view(np.uint8), bitorder="little").view(bool)

    def _empty_log(self) -> None:
        if len(entries := self._log[: self._fields["log_count"]]):
            self._trace.note(entries, self._rows.numbers_of(entries["row"]))

    def _empty_footprints(self) -> None:
        if self._settings.on_footprints:
            self._settings.on_footprints(self._footprints[: self._fields["footprint_count"]])
