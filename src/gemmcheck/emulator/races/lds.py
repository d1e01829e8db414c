"""LDS races: two waves touch the same bytes in a common epoch, and one of them writes.

An access lasts from its issue until the wait that retires it. Waves that write equal bytes to one place
do not race: compilers do that when a tile has fewer elements than the workgroup has lanes.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.program import BasicBlock
from gemmcheck.emulator.races.waits import PendingAccess, follow
from gemmcheck.emulator.trace import LdsAccess, Trace


@dataclass(frozen=True)
class _Use:
    """An access by some waves of one workgroup that share a path."""

    access: LdsAccess
    operation: PendingAccess
    group: int
    waves: tuple[int, ...]

    @property
    def writes(self) -> bool:
        return self.access.data is not None

    @property
    def signature(self) -> tuple[object, ...]:
        """Equal in the rounds of a loop that touch the same bytes."""
        lanes = self.access.lanes
        addresses = self.access.addresses[self.group].tobytes()
        return (
            self.access.instruction,
            self.waves,
            addresses,
            lanes is not None and lanes[self.group].tobytes(),
        )


def check_batch(blocks: list[BasicBlock], trace: Trace, waves: int, lds_bytes: int) -> int | None:
    """Reports early uses of registers and LDS races. Returns any instruction that read unwritten LDS."""
    alike = all(active is None for _, active in trace.steps) and all(
        len(access.addresses) == 1 and (access.lanes is None or len(access.lanes) == 1)
        for access in trace.lds
    )
    blind_reads = [
        _check_workgroup(blocks, trace, group, waves, lds_bytes) for group in ((0,) if alike else (0, -1))
    ]
    return next((read for read in blind_reads if read is not None), None)


def _check_workgroup(
    blocks: list[BasicBlock], trace: Trace, group: int, waves: int, lds_bytes: int
) -> int | None:
    paths = defaultdict(list)
    for wave in range(waves):
        steps = (
            step for step, (_, active) in enumerate(trace.steps) if active is None or active[group, wave, 0]
        )
        paths[tuple(steps)].append(wave)
    epochs = defaultdict(list)
    for path, members in paths.items():
        operations = follow(blocks, trace, path)
        for access in trace.lds:
            if operation := operations.get((access.step, access.instruction)):
                for epoch in range(operation.first_epoch, operation.last_epoch + 1):
                    epochs[epoch].append(_Use(access, operation, group, tuple(members)))

    shadow = _Shadow(trace, waves, lds_bytes)
    seen = set()
    for _, uses in sorted(epochs.items()):
        signature = tuple(use.signature for use in uses)
        if signature not in seen:
            seen.add(signature)
            shadow.check_epoch(uses)
    return shadow.blind_read


class _Shadow:
    """Which waves wrote each unit of the LDS. Disabled and stray lanes go to a spare unit at the end."""

    def __init__(self, trace: Trace, waves: int, lds_bytes: int) -> None:
        self.blind_read: int | None = None
        self._trace = trace
        distinct = {(access.addresses.tobytes(), access.size): access for access in trace.lds}.values()
        alignment = 8
        for access in distinct:
            alignment |= int(np.bitwise_or.reduce(access.addresses, axis=None)) | access.size
        self._unit = alignment & -alignment
        self._spare = -(-lds_bytes // self._unit)
        self._wave = np.arange(waves, dtype=np.int8).reshape(-1, 1)
        self._written = np.zeros(self._spare + 1, bool)
        self._written[self._spare] = True

    def check_epoch(self, uses: list[_Use]) -> None:
        writes = [(use, self._units(use)) for use in uses if use.writes]
        reads = [(use, self._units(use)) for use in uses if not use.writes]
        if writes:
            self._check_against_writes(writes, reads)
        for use, units in reads:
            if self.blind_read is None and not self._written.take(units).all():
                self.blind_read = use.access.instruction

    def _check_against_writes(
        self, writes: list[tuple[_Use, Array]], reads: list[tuple[_Use, Array]]
    ) -> None:
        units = np.concatenate([units for _, units in writes], axis=1)
        self._written[units] = True
        # The last assignment wins, so these become the highest and the lowest wave that wrote.
        highest, lowest = np.full((2, self._spare + 1), -1, np.int8)
        highest[units] = self._wave
        lowest[units[::-1].copy()] = self._wave[::-1].copy()
        highest[self._spare] = lowest[self._spare] = -1
        if (highest != lowest).any():
            values = np.concatenate([self._values(use) for use, _ in writes], axis=1)
            final = np.empty(self._spare + 1, values.dtype)
            final[units] = values
            for use, mine in writes:
                self._report(
                    use, mine, (highest != lowest)[mine] & (final[mine] != self._values(use)), writes
                )
        for use, mine in reads:
            writer = highest.take(mine)
            self._report(
                use,
                mine,
                (writer >= 0) & ((writer != self._wave) | (lowest.take(mine) != self._wave)),
                writes,
            )
            self._check_own_loads(use, mine, writes)

    def _check_own_loads(self, read: _Use, units: Array, writes: list[tuple[_Use, Array]]) -> None:
        """A load straight into LDS is not in order with the same wave's LDS instructions."""
        for write, theirs in writes:
            load, operation = write.operation, read.operation
            overlaps = load.issued < operation.issued < load.finished
            unordered = load.queue == "vector" and write.waves == read.waves and overlaps
            if unordered and (np.isin(units, theirs) & (units != self._spare)).any():
                self._fault(read, write, "reads LDS before the wait for", "load-to-lds")

    def _report(self, use: _Use, units: Array, clashes: Array, writes: list[tuple[_Use, Array]]) -> None:
        if not clashes.any():
            return
        wave, position = np.argwhere(clashes)[0]
        unit = units[wave, position]
        for write, theirs in writes:
            if others := [other for other in np.flatnonzero((theirs == unit).any(axis=1)) if other != wave]:
                verb = "writes" if use.writes else "reads"
                text = f"of wave {wave} {verb} LDS byte {unit * self._unit}, and no wait and barrier "
                text += f"put it in order with wave {others[0]}'s"
                self._fault(use, write, text, "lds")
                return

    def _fault(self, use: _Use, write: _Use, text: str, rule: str) -> None:
        # A barrier between the two means that only the wait before it is missing.
        earlier, later = sorted((use, write), key=lambda each: each.operation.first_epoch)
        if earlier.operation.first_epoch == later.operation.first_epoch:
            symptom = "no-barrier"
        else:
            symptom = "write-crosses-barrier" if earlier.writes else "read-crosses-barrier"
        instructions = (each.access.instruction for each in (use, write))
        self._trace.report("race", f"{{}} {text} {{}}", {"rule": rule, "symptom": symptom}, *instructions)

    def _units(self, use: _Use) -> Array:
        """As (wave, unit touched)."""
        access = use.access
        first = np.empty((len(self._wave), WAVE_SIZE, 1), np.intp)
        first[..., 0] = access.addresses[use.group] // self._unit
        if access.lanes is not None:
            first[..., 0] = np.where(access.lanes[use.group], first[..., 0], self._spare)
        if len(use.waves) < len(self._wave):
            first[[wave for wave in range(len(self._wave)) if wave not in use.waves]] = self._spare
        return np.minimum(first + np.arange(access.size // self._unit), self._spare).reshape(len(first), -1)

    def _values(self, write: _Use) -> Array:
        assert write.access.data is not None
        return write.access.data[write.group].view(f"u{self._unit}").reshape(len(self._wave), -1)
