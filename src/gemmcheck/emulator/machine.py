"""An emulated MI GPU: map memory, launch kernels, then read what they did wrong and what they cost."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE, Architecture
from gemmcheck.amdgpu.assembly import KernelText, read_kernel
from gemmcheck.emulator import races, schedule
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Aborted, Fault
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.memory import POISON_BYTE, Bytes, Memory, Stored
from gemmcheck.emulator.program import decode_kernel
from gemmcheck.emulator.spaces import GlobalSpace, LocalSpace, PrivateSpace
from gemmcheck.emulator.start import start_waves
from gemmcheck.emulator.trace import Trace

_BATCH_WAVES = 512  # more would push a kernel's live registers out of the CPU's cache
_WAVES_OF_A_COMPUTE_UNIT = 32  # at most


class Machine:
    def __init__(
        self,
        architecture: Architecture,
        *,
        step_limit: int = 10_000,
        checks_races: bool = True,
        checks_hazards: bool = False,
        workgroups: Sequence[int] | None = None,
    ) -> None:
        """`step_limit` bounds the rounds of any loop. `checks_hazards` demands the hardware's wait states.

        Given `workgroups`, only those are executed. They count x first, and -1 is the last.
        """
        self.architecture = architecture
        self.memory = Memory()
        self.faults: list[Fault] = []
        self.instructions: Counter[str] = Counter()  # "total", "mfma" and "memory", summed over waves
        # For each kernel's code hash, the first instructions of all its basic blocks and of those that ran.
        self.blocks: dict[str, tuple[set[int], set[int]]] = {}
        self.launches: list[Launch] = []
        self._step_limit, self._checks_races, self._workgroups = step_limit, checks_races, workgroups
        self._checks_hazards = checks_hazards

    def fill(self, address: int, value: int, size: int) -> None:
        """hipMemset."""
        trace = Trace(None, checks_races=False)
        addresses = (address + np.arange(size)).reshape(1, 1, -1)
        data = np.full((*addresses.shape, 1), value, np.uint8)
        GlobalSpace(self.memory, trace, np.zeros(1)).store(addresses, None, data)
        self.faults += trace.faults

    def launch(self, launch: Launch) -> None:
        """Raises `Unsupported` or `Aborted`."""
        kernel = read_kernel(launch.assembly, launch.name)
        decode_kernel(kernel, self.architecture.name)
        launch.check_limits(kernel)
        if self._lds_bytes(kernel, launch) > self.architecture.lds_bytes:
            raise Aborted(f"the launch asks for {self._lds_bytes(kernel, launch)} bytes of LDS")
        self.launches.append(launch)
        outputs = [each for each in self.memory.regions() if each.writable and isinstance(each, Stored)]
        before = [region.data.copy() for region in outputs] if self._checks_races else []
        trace = Trace(kernel, launch.source, checks_races=self._checks_races)
        if self._checks_hazards:
            races.check_hazards(kernel, self.architecture, trace)
        counts, blind_read = self._run(kernel, launch, trace, POISON_BYTE)
        self.instructions.update(counts)
        if self._checks_races:
            races.check_stores(trace)
        if blind_read is not None:
            self._follow_blind_read(
                kernel, launch, trace, blind_read, list(zip(outputs, before, strict=True))
            )
        self.faults += trace.faults

    def executed_workgroups(self, launch: Launch) -> Array:
        if self._workgroups is None:
            return np.arange(launch.workgroups)
        return np.unique(
            [number % launch.workgroups for number in self._workgroups if number < launch.workgroups]
        )

    def _follow_blind_read(
        self, kernel: KernelText, launch: Launch, trace: Trace, read: int, before: list[tuple[Stored, Bytes]]
    ) -> None:
        """Unwritten LDS matters only if the stores change with its contents, so run again with others."""
        after = [region.data.copy() for region, _ in before]
        for region, data in before:
            region.data[:] = data
        again = Trace(kernel, checks_races=True)
        self._run(kernel, launch, again, lds_fill=0)
        for (region, _), data in zip(before, after, strict=True):
            region.data[:] = data
        races.check_unwritten_lds(trace, again, read)

    def _run(
        self, kernel: KernelText, launch: Launch, trace: Trace, lds_fill: int
    ) -> tuple[Counter[str], int | None]:
        """The instruction counts, and an instruction that read unwritten LDS, if any did."""
        blocks = decode_kernel(kernel, self.architecture.name)
        starts = {block.instructions[0][0] for block in blocks}
        _, entered = self.blocks.setdefault(kernel.code_hash, (starts, set()))
        segment = np.frombuffer(launch.argument_segment(kernel), np.uint8)
        arguments_at = self.memory.map(Stored("the kernel's arguments", segment))
        lds_bytes = self._lds_bytes(kernel, launch)
        counts: Counter[str] = Counter()
        blind_read = None

        def start(workgroups: Array) -> schedule.Batch:
            waves = start_waves(self.architecture, kernel, launch, workgroups, arguments_at)
            waves.globals = GlobalSpace(self.memory, trace, workgroups)
            waves.lds = LocalSpace(len(workgroups), lds_bytes, lds_fill, trace)
            waves.scratch = PrivateSpace(kernel.metadata[".private_segment_fixed_size"])
            return schedule.Batch(blocks, waves, trace, self._step_limit, entered)

        most_waves = self.architecture.compute_units * _WAVES_OF_A_COMPUTE_UNIT
        try:
            with np.errstate(all="ignore"):
                for batch in schedule.run(self._batches(launch), start, trace, most_waves):
                    counts.update(batch.counts)
                    if trace.checks_races:
                        found = races.check_batch(blocks, trace, batch.waves.shape[1], lds_bytes)
                        blind_read = found if blind_read is None else blind_read
        finally:
            self.memory.unmap(arguments_at)
        return counts, blind_read

    def _batches(self, launch: Launch) -> list[Array]:
        chosen = self.executed_workgroups(launch)
        waves = len(chosen) * math.ceil(math.prod(launch.block) / WAVE_SIZE)
        return np.array_split(chosen, math.ceil(waves / _BATCH_WAVES)) if waves else []

    @staticmethod
    def _lds_bytes(kernel: KernelText, launch: Launch) -> int:
        return kernel.metadata[".group_segment_fixed_size"] + launch.lds_bytes
