"""An emulated MI GPU: map memory, launch kernels, then read what they did wrong and what they cost."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.amdgpu.assembly import KernelText, read_kernel
from gemmcheck.emulator import races
from gemmcheck.emulator.execution import Execution, Footprints, Settings
from gemmcheck.emulator.faults import Aborted, Fault
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.memory import Memory
from gemmcheck.emulator.program import COUNTS, Program, decode_kernel
from gemmcheck.emulator.strays import Strays
from gemmcheck.emulator.trace import GlobalAccesses, Trace

_BATCH_WAVES = 512

# The workgroups of a launch that are executed, or None for all. They count x first, and -1 is the last.
Chosen = Sequence[int] | NDArray[np.int64] | None


class Machine:
    def __init__(
        self,
        architecture: Architecture,
        *,
        step_limit: int | Callable[[Launch], int] = 10_000,
        checks_races: bool = True,
        checks_hazards: bool = False,
        logs_stores: bool = False,
        workgroups: Chosen | Callable[[Launch], Chosen] = None,
        on_footprints: Callable[[Launch, Footprints], None] | None = None,
    ) -> None:
        """`step_limit` bounds the rounds of any loop. `checks_hazards` demands the hardware's wait states.

        `on_footprints` learns where the workgroups store, in an array that is reused afterwards.
        """
        self.architecture = architecture
        self.memory = Memory()
        self.faults: list[Fault] = []
        self.instructions: Counter[str] = Counter()  # "total", "mfma" and "memory", summed over waves
        # For each kernel's code hash, the first instructions of all its basic blocks and of those that ran.
        self.blocks: dict[str, tuple[set[int], set[int]]] = {}
        self.launches: list[Launch] = []
        self.stores: list[GlobalAccesses] = []  # with `logs_stores`
        self._logs_stores = logs_stores
        self._step_limit, self._checks_races, self._workgroups = step_limit, checks_races, workgroups
        self._checks_hazards, self._on_footprints = checks_hazards, on_footprints

    def fill(self, address: int, value: int, size: int) -> None:
        """hipMemset."""
        trace = Trace(None, checks_races=False)
        if size:
            Strays(self.memory, trace).fill(address, value, size)
        self.faults += trace.faults

    def launch(self, launch: Launch) -> None:
        """Raises `Unsupported` or `Aborted`."""
        kernel = read_kernel(launch.assembly, launch.name)
        program = decode_kernel(kernel, self.architecture)
        launch.check_limits(kernel)
        lds_bytes = kernel.metadata[".group_segment_fixed_size"] + launch.lds_bytes
        if lds_bytes > self.architecture.lds_bytes:
            raise Aborted(f"the launch asks for {lds_bytes} bytes of LDS")
        self.launches.append(launch)
        most_waves = self.architecture.compute_units * self.architecture.most_waves_per_unit
        step_limit = self._step_limit(launch) if callable(self._step_limit) else self._step_limit
        on_footprints = self._on_footprints and functools.partial(self._on_footprints, launch)
        self._run(
            launch,
            kernel,
            program,
            Settings(step_limit, most_waves, lds_bytes, self._logs_stores, on_footprints),
        )

    def executed_workgroups(self, launch: Launch) -> NDArray[np.int64]:
        chosen = self._workgroups(launch) if callable(self._workgroups) else self._workgroups
        if chosen is None:
            return np.arange(launch.workgroups)
        numbers = np.asarray(chosen, np.int64)
        return np.unique(numbers[numbers < launch.workgroups] % launch.workgroups)

    def _run(self, launch: Launch, kernel: KernelText, program: Program, settings: Settings) -> None:
        before = self.memory.twin() if self._checks_races else self.memory
        trace = Trace(kernel, launch.source, checks_races=self._checks_races)
        if self._checks_hazards:
            races.check_hazards(program, trace)
            races.check_dependencies(program, trace)
        chosen = self.executed_workgroups(launch)
        batches = (
            np.array_split(chosen, math.ceil(len(chosen) * launch.waves(self.architecture) / _BATCH_WAVES))
            if len(chosen)
            else []
        )
        execution = Execution(kernel, program, program.rows, self.memory, trace, settings)
        execution.run(launch, batches)
        self._count(kernel, program, execution.executions)
        if execution.watch:
            races.check_stores(trace)
        if execution.watch and (read := execution.watch.blind_read) is not None:
            # Unwritten LDS matters only if the stores change with its contents, so run again with others.
            again = Trace(kernel, checks_races=False)
            other_lds = replace(settings, lds_fill=0, logs_stores=True, on_footprints=None)
            Execution(kernel, program, program.rows, before, again, other_lds).run(launch, batches)
            races.check_unwritten_lds(trace, again, read)
        self.faults += trace.faults
        self.stores += trace.stores if self._logs_stores else []

    def _count(self, kernel: KernelText, program: Program, executions: NDArray[np.int64]) -> None:
        self.instructions.update(dict(zip(COUNTS, (executions @ program.counts).tolist(), strict=True)))
        starts = [block.numbers.start for block in program.blocks]
        _, entered = self.blocks.setdefault(kernel.code_hash, (set(starts), set()))
        entered.update(starts[block] for block in np.flatnonzero(executions).tolist())
