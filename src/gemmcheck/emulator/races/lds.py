"""LDS races: two waves touch the same bytes in a common epoch, and one of them writes.

An access lasts from its issue until the wait that retires it. Waves that write equal bytes to one place
do not race: compilers do that when a tile has fewer elements than the workgroup has lanes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemmcheck.emulator.memory import Bytes
from gemmcheck.emulator.races.waits import Stretch
from gemmcheck.emulator.spaces import tiles
from gemmcheck.emulator.state import WIDEST
from gemmcheck.emulator.trace import Trace

Touched = tuple[int, int]  # a bit for each byte that is written, and for each that is read
Indices = NDArray[np.intp]


class WaveAccesses(NamedTuple):
    """Of one epoch. Disabled and stray lanes have an offset past the end of the LDS."""

    wave: int
    stretch: Stretch
    offsets: NDArray[np.uint32]
    data: Bytes


class _Touches(NamedTuple):
    """Each unit of LDS that some accesses touch, with the access and the place in its data."""

    units: Indices
    accesses: Indices
    places: Indices


class Epoch:
    def __init__(self, waves: list[WaveAccesses], lds_bytes: int, trace: Trace) -> None:
        self._lds_bytes, self._trace = lds_bytes, trace
        self._accesses = np.concatenate(
            [each.stretch.accesses for each in waves], dtype=waves[0].stretch.accesses.dtype
        )
        self._offsets = np.concatenate([each.offsets for each in waves])
        self._wave = np.repeat([each.wave for each in waves], [len(each.offsets) for each in waves]).astype(
            np.int8
        )
        self._data = [each.data for each in waves]
        if not self._accesses["size"].all():
            self._spell_out_tiles()
        self._inside = self._offsets < lds_bytes
        alignment = int(np.bitwise_or.reduce(self._offsets * self._inside, axis=None))
        alignment |= int(np.bitwise_or.reduce(self._accesses["size"])) | WIDEST
        self._unit = alignment & -alignment
        self._unit_count = -(-lds_bytes // self._unit)

    def _spell_out_tiles(self) -> None:
        entries = zip(self._accesses["size"].tolist(), self._offsets, np.concatenate(self._data), strict=True)
        sizes, offsets, data = zip(
            *(
                (size, offsets[None], data[None])
                if size
                else tiles.as_plain_accesses(offsets, data, self._lds_bytes)
                for size, offsets, data in entries
            ),
            strict=True,
        )
        counts, self._accesses["size"] = list(map(len, offsets)), sizes
        self._accesses, self._wave = self._accesses.repeat(counts), self._wave.repeat(counts)
        self._offsets, self._data = np.concatenate(offsets), list(data)

    def check(self) -> Touched:
        """Accesses that are both left over from earlier epochs have met there already."""
        writes, is_new = self._accesses["writes"], self._accesses["issued"] > 0
        new_writes, new_reads = self._touches(writes & is_new), self._touches(~writes & is_new)
        old_writes, old_reads = self._touches(writes & ~is_new), self._touches(~writes & ~is_new)
        self._compare(new_writes, [new_writes, new_reads], "no-barrier")
        self._compare(old_writes, [new_writes, new_reads], "write-crosses-barrier")
        self._compare(new_writes, [old_reads], "read-crosses-barrier")
        self._check_own_loads()
        return self._as_bits(new_writes), self._as_bits(new_reads)

    def reader_of(self, byte: int) -> int:
        reads = self._touches(~self._accesses["writes"])
        return int(self._accesses["instruction"][reads.accesses[reads.units == byte // self._unit][0]])

    def _touches(self, chosen: NDArray[np.bool_]) -> _Touches:
        parts = [_Touches(*[np.empty(0, np.intp)] * 3)]
        sizes = self._accesses["size"] * chosen
        for size in set(sizes.tolist()) - {0}:
            lanes = np.flatnonzero(self._inside & (sizes == size)[:, None])
            firsts, count = self._offsets.take(lanes).astype(np.intp) // self._unit, size // self._unit
            accesses, places = np.divmod(lanes, self._offsets.shape[1])
            parts += [_Touches(firsts + each, accesses, places * count + each) for each in range(count)]
        return parts[-1] if len(parts) <= 2 else _Touches(*map(np.concatenate, zip(*parts, strict=True)))

    def _as_bits(self, touches: _Touches) -> int:
        marks = np.zeros(self._unit_count, bool)
        marks[touches.units] = True
        return int.from_bytes(np.packbits(marks.repeat(self._unit), bitorder="little").tobytes(), "little")

    def _compare(self, writes: _Touches, others: list[_Touches], symptom: str) -> None:
        if not len(writes.units):
            return
        writers = np.zeros(self._unit_count, np.int32)  # a bit for each wave
        bits = np.left_shift(1, self._wave, dtype=np.int32)
        mine = writers[writes.units] = bits[writes.accesses]
        if (is_hidden := writers[writes.units] != mine).any():
            np.bitwise_or.at(writers, writes.units[is_hidden], mine[is_hidden])
        for touches in others:
            clashes = writers[touches.units] & ~bits[touches.accesses] != 0
            if clashes.any() and self._accesses["writes"][touches.accesses[0]]:
                final = np.empty(self._unit_count, f"V{self._unit}")
                final[writes.units] = self._values(writes)
                clashes &= final[touches.units] != self._values(touches)
            if clashes.any():
                first = np.flatnonzero(clashes)[touches.accesses[clashes].argmin()]
                self._report(touches.accesses[first], touches.units[first], writes, symptom)

    def _values(self, writes: _Touches) -> NDArray[np.void]:
        return np.concatenate(self._data).view(f"V{self._unit}")[writes.accesses, writes.places]

    def _report(self, access: int, unit: int, writes: _Touches, symptom: str) -> None:
        wave = self._wave[access]
        write = writes.accesses[(writes.units == unit) & (self._wave[writes.accesses] != wave)].min()
        verb = "writes" if self._accesses["writes"][access] else "reads"
        text = f"of wave {wave} {verb} LDS byte {unit * self._unit}, and no wait and barrier "
        self._fault(access, write, f"{text}put it in order with wave {self._wave[write]}'s", "lds", symptom)

    def _check_own_loads(self) -> None:
        """A load straight into LDS is not in order with the same wave's LDS instructions."""
        accesses = self._accesses
        for load in np.flatnonzero(accesses["is_from_global"] & accesses["writes"]).tolist():
            during = (accesses["issued"] > accesses["issued"][load]) & (
                accesses["issued"] < accesses["finished"][load]
            )
            reads = np.flatnonzero(during & ~accesses["writes"] & (self._wave == self._wave[load]))
            if len(reads) and len(filled := np.sort(self._offsets[load][self._inside[load]])):
                starts, ends = self._offsets[reads], self._offsets[reads] + accesses["size"][reads, None]
                below = np.searchsorted(filled, ends) - 1
                overlaps = (
                    (below >= 0) & (filled[below] + accesses["size"][load] > starts) & self._inside[reads]
                )
                if overlaps.any():
                    symptom = "no-barrier" if accesses["issued"][load] else "write-crosses-barrier"
                    read = reads[overlaps.any(axis=1).argmax()]
                    self._fault(read, load, "reads LDS before the wait for", "load-to-lds", symptom)

    def _fault(self, access: int, write: int, text: str, rule: str, symptom: str) -> None:
        instructions = self._accesses["instruction"][[access, write]].tolist()
        self._trace.report("race", f"{{}} {text} {{}}", {"rule": rule, "symptom": symptom}, *instructions)
