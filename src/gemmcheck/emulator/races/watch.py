"""Reads the logs of watched waves while they run, and applies the rules on waits and LDS to each epoch.

A wave's epoch is the number of barriers that it has executed. The rounds of a loop repeat the same few
epochs, and each is checked once, so memory does not grow with the number of rounds.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.program import Program
from gemmcheck.emulator.races.lds import Epoch, Touched, WaveAccesses
from gemmcheck.emulator.races.waits import Outstanding, Stretch, follow
from gemmcheck.emulator.state import WIDEST
from gemmcheck.emulator.trace import Trace
from gemmcheck.native.statements import address_of

_CAPACITY = 256  # of a log at first, in steps and in accesses


class LaunchWatch:
    def __init__(self, program: Program, trace: Trace, lds_bytes: int, waves: int) -> None:
        self.program, self.trace, self.lds_bytes, self._is_alone = program, trace, lds_bytes, waves == 1
        self.blind_read: int | None = None  # an instruction that read LDS which nothing had written
        self.touched: dict[Hashable, Touched] = {}  # by each epoch that has been checked
        self._stretches: dict[tuple[Outstanding, bytes], Stretch] = {}

    def workgroup(self, logs: NDArray[np.void]) -> WorkgroupWatch:
        return WorkgroupWatch(self, logs)

    def stretch(self, outstanding: Outstanding, blocks: NDArray[np.int32]) -> Stretch:
        key = outstanding, blocks.tobytes()
        if key not in self._stretches:
            self._stretches[key] = follow(
                self.program, self.trace, outstanding, blocks.tolist(), self._is_alone
            )
        return self._stretches[key]

    @functools.cached_property
    def most_accesses(self) -> int:
        """Of one block."""
        counts = [len(form.lds_accesses) for form in self.program.forms]
        return max(sum(counts[block.numbers.start : block.numbers.stop]) for block in self.program.blocks)

    @functools.cached_property
    def ends_epoch(self) -> NDArray[np.bool_]:
        """A wave that is alone needs no barriers, so each round of a loop counts as an epoch."""
        return np.array(
            [
                block.flow in ("barrier", "end") or (self._is_alone and 0 <= block.target <= at)
                for at, block in enumerate(self.program.blocks)
            ]
        )


class WorkgroupWatch:
    def __init__(self, launch: LaunchWatch, logs: NDArray[np.void]) -> None:
        self._launch, self._logs = launch, logs
        self._waves = [_WaveLog(launch, log) for log in logs]
        self._seen: set[Hashable] = set()
        self._written = 0  # a bit for each byte of LDS

    def owns(self, log_address: int) -> bool:
        return 0 <= log_address - address_of(self._logs) < self._logs.nbytes

    def make_room(self) -> None:
        self.finish()
        for wave in self._waves:
            wave.drop_what_was_read()

    def finish(self) -> None:
        """Checks each epoch that all waves have left."""
        ends = [wave.epoch_ends(self._launch.ends_epoch) for wave in self._waves]
        running = [len(each) for each, wave in zip(ends, self._waves, strict=True) if not wave.has_ended]
        for number in range(min(running) if running else max(map(len, ends))):
            waves = enumerate(zip(self._waves, ends, strict=True))
            self._check(
                [wave.read(index, each[number]) for index, (wave, each) in waves if number < len(each)]
            )

    def _check(self, waves: list[WaveAccesses]) -> None:
        launch = self._launch
        signature = tuple((each.wave, each.stretch, hash(each.offsets.tobytes())) for each in waves)
        if signature in self._seen or not any(len(each.offsets) for each in waves):
            return
        self._seen.add(signature)
        if signature not in launch.touched:
            launch.touched[signature] = Epoch(waves, launch.lds_bytes, launch.trace).check()
        written, read = launch.touched[signature]
        self._written |= written
        if launch.blind_read is None and (unwritten := read & ~self._written):
            launch.blind_read = Epoch(waves, launch.lds_bytes, launch.trace).reader_of(
                unwritten.bit_length() - 1
            )


class _WaveLog:
    """The arrays that a `WAVE_LOG` points to, and how far they have been read."""

    def __init__(self, launch: LaunchWatch, log: np.void) -> None:
        self._launch, self._log = launch, log
        self._steps_read = self._accesses_read = 0
        self._outstanding: Outstanding = ()
        self._allocate(_CAPACITY)
        self._unfinished = self._nothing = self._offsets[:0], self._data[:0]

    @property
    def has_ended(self) -> bool:
        return bool(self._log["has_ended"])

    def epoch_ends(self, ends_epoch: NDArray[np.bool_]) -> list[int]:
        """In steps. A running wave may be anywhere in its last block."""
        steps = self._steps[self._steps_read : max(self._log["step_count"] - (not self.has_ended), 0)]
        return (np.flatnonzero(ends_epoch[steps]) + (self._steps_read + 1)).tolist()

    def read(self, wave: int, end: int) -> WaveAccesses:
        stretch = self._launch.stretch(self._outstanding, self._steps[self._steps_read : end])
        new = slice(self._accesses_read, self._accesses_read + stretch.new_accesses)
        self._steps_read, self._accesses_read, self._outstanding = end, new.stop, stretch.outstanding
        offsets, data = self._offsets[new], self._data[new]
        if len(self._unfinished[0]):
            offsets = np.concatenate([self._unfinished[0], offsets])
            data = np.concatenate([self._unfinished[1], data])
        kept = stretch.unfinished
        self._unfinished = (offsets[kept], data[kept]) if len(kept) else self._nothing
        return WaveAccesses(wave, stretch, offsets, data)

    def drop_what_was_read(self) -> None:
        log = self._log
        steps = self._steps[self._steps_read : log["step_count"]]
        offsets, data = (
            each[self._accesses_read : log["access_count"]] for each in (self._offsets, self._data)
        )
        if (needed := 2 * max(len(steps), len(offsets))) > log["capacity"]:
            self._allocate(2 * needed)
        self._steps[: len(steps)], self._offsets[: len(offsets)], self._data[: len(data)] = (
            steps,
            offsets,
            data,
        )
        log["step_count"], log["access_count"] = len(steps), len(offsets)
        self._steps_read = self._accesses_read = 0

    def _allocate(self, capacity: int) -> None:
        accesses = capacity + self._launch.most_accesses  # the capacity is checked when a block starts
        lanes = self._launch.program.architecture.wave.size
        self._steps = np.empty(capacity, np.int32)
        self._offsets = np.empty((accesses, lanes), np.uint32)
        self._data = np.empty((accesses, lanes * WIDEST), np.uint8)
        log = self._log
        log["steps"], log["capacity"] = address_of(self._steps), capacity
        log["offsets"], log["data"] = address_of(self._offsets), address_of(self._data)
