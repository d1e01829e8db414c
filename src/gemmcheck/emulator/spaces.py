"""The three address spaces as a batch of waves sees them.

Addresses and lane masks broadcast to (workgroup, wave, lane); data has a further axis of bytes.
A mask of None means every lane.
"""

from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.arrays import Array, every_lane
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.memory import POISON_BYTE, Addresses, Memory, Region, item_type
from gemmcheck.emulator.trace import Trace

_EVERY_LANE = np.ones((1, 1, 1), bool)
_NO_DATA = np.zeros((0, 0), np.uint8)


class GlobalSpace:
    def __init__(self, memory: Memory, trace: Trace, workgroups: Array) -> None:
        self._memory, self._trace = memory, trace
        self._workgroups = workgroups.reshape(-1, 1, 1)

    def load(self, addresses: Addresses, lanes: Array | None, size: int) -> Array:
        """Disabled lanes read zero."""
        if lanes is None:
            return self._read(addresses.ravel(), size).reshape(*addresses.shape, size)
        addresses, lanes = _same_shape(addresses, lanes)
        data = np.zeros(addresses.shape, item_type(size))
        data[lanes] = self._read(addresses[lanes], size).view(data.dtype)[:, 0]
        return data[..., None].view(np.uint8)

    def store(self, addresses: Addresses, lanes: Array | None, data: Array) -> None:
        """`data` is spelled out in full."""
        addresses, rows, chosen = _enabled(addresses, lanes, data)
        self._write(addresses, rows)
        self._trace.changes += bool(addresses.size)
        self._trace.note(self._trace.stores, addresses, rows, self._workgroups, chosen)

    def update(
        self,
        addresses: Addresses,
        lanes: Array | None,
        data: Array,
        size: int,
        combine: Callable[[Array, Array], Array],
    ) -> Array:
        """An atomic on `size` bytes. Lanes that share an address take turns, and each gets what it found."""
        addresses, rows, chosen = _enabled(addresses, lanes, data)
        found, waiting = np.zeros((addresses.size, size), np.uint8), np.arange(addresses.size)
        while waiting.size:
            _, first = np.unique(addresses[waiting], return_index=True)
            turn, waiting = waiting[first], np.delete(waiting, first)
            found[turn] = old = self._read(addresses[turn], size)
            new = combine(old, rows[turn])
            self._write(addresses[turn], new)
            self._trace.changes += not np.array_equal(old, new)
        self._trace.note(self._trace.atomics, addresses, _NO_DATA, self._workgroups, chosen)
        result = np.zeros((*chosen.shape, size), np.uint8)
        result[chosen] = found
        return result

    def note_poll(self, addresses: Addresses, lanes: Array | None) -> None:
        addresses, chosen, _ = np.broadcast_arrays(
            addresses, _EVERY_LANE if lanes is None else lanes, self._workgroups
        )
        self._trace.note(self._trace.polls, addresses[chosen], _NO_DATA, self._workgroups, chosen)

    def _read(self, addresses: Addresses, size: int) -> Array:
        parts = list(self._memory.split(addresses, size)) if addresses.size else []
        if len(parts) == 1 and parts[0][0]:
            return parts[0][0].read(parts[0][1], size)
        data = np.full((addresses.size, size), POISON_BYTE, np.uint8)
        for region, offsets, which in parts:
            if region:
                data[which] = region.read(offsets, size)
            else:
                data[which] = self._read_partly(offsets, size)
        return data

    def _read_partly(self, addresses: Addresses, size: int) -> Array:
        """A read that strays still gets those of its bytes that are in bounds."""
        self._report_stray("reads", int(addresses[0]), size)
        if size <= 2:
            return np.full((addresses.size, size), POISON_BYTE, np.uint8)
        return self._read((addresses[:, None] + np.arange(0, size, 2)).ravel(), 2).reshape(-1, size)

    def _write(self, addresses: Addresses, rows: Array) -> None:
        for region, offsets, which in self._memory.split(addresses, rows.shape[1]) if addresses.size else []:
            if region and region.writable:
                region.write(offsets, rows[which])
            else:
                self._report_stray("writes", int(addresses[which][0]), rows.shape[1])

    def _report_stray(self, verb: str, address: int, size: int) -> None:
        region, offset = self._memory.nearest(address)
        facts = {"access": verb.removesuffix("s"), "operand": region.name if region else None}
        message = f"{{}} {verb} {size} bytes at {_place(region, offset, size)}"
        self._trace.report("out-of-bounds", message, facts, self._trace.instruction)


def _place(region: Region | None, offset: int, size: int) -> str:
    if region is None:
        return f"address {offset:#x}, far from every operand"
    inside = 0 <= offset <= region.size - size
    return f"byte {offset} of {region.name}, which " + (
        "is an input" if inside else f"has {region.size} bytes"
    )


def _same_shape(first: Array, second: Array) -> tuple[Array, ...]:
    return (first, second) if first.shape == second.shape else tuple(np.broadcast_arrays(first, second))


def _enabled(addresses: Addresses, lanes: Array | None, data: Array) -> tuple[Addresses, Array, Array]:
    """The enabled lanes' addresses and data as flat lists, and the mask that picked them."""
    shape, size = data.shape[:3], data.shape[3]
    if lanes is None:
        return (
            _spelled_out(addresses, shape).ravel(),
            data.reshape(-1, size),
            _spelled_out(_EVERY_LANE, shape),
        )
    chosen = _spelled_out(lanes, shape)
    rows = data.view(item_type(size))[..., 0][chosen]
    return _spelled_out(addresses, shape)[chosen], rows.view(np.uint8).reshape(-1, size), chosen


def _spelled_out(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


class LocalSpace:
    """Each workgroup's LDS."""

    _SPARE = 16  # bytes past the end, where disabled and stray lanes are sent

    def __init__(self, groups: int, size: int, fill: int, trace: Trace) -> None:
        self._size, self._trace = size, trace
        self._end = -(-size // 16) * 16
        self.bytes = np.full((groups, self._end + self._SPARE), fill, np.uint8)
        self._groups = np.arange(groups).reshape(-1, 1, 1, 1)
        self._places: dict[tuple[int, int], tuple[Array, Array | None, tuple[Array, ...]]] = {}

    def load(self, base: Array, offset: int, lanes: Array | None, size: int) -> Array:
        addresses, items, indices = self._place("reads", base, offset, lanes, size)
        self._trace.note_lds(addresses, lanes, size, None)
        if len(indices) == 1:
            return items.take(indices[0], axis=1).view(np.uint8)
        return items[self._groups, indices].view(np.uint8)

    def store(self, base: Array, offset: int, lanes: Array | None, data: Array) -> None:
        addresses, items, indices = self._place("writes", base, offset, lanes, data.shape[3])
        self._trace.note_lds(addresses, lanes, data.shape[3], data)
        if len(indices) == 1:
            items[:, indices[0]] = data.view(items.dtype)
        else:
            items[self._groups, indices] = data.view(items.dtype)

    def _place(
        self, verb: str, base: Array, offset: int, lanes: Array | None, size: int
    ) -> tuple[Array, ...]:
        """Most instructions use the same addresses in every round of their loop."""
        key = self._trace.instruction, offset
        kept = self._places.get(key)
        if kept is None or kept[0] is not base or kept[1] is not lanes:
            addresses = base + offset
            kept = self._places[key] = base, lanes, (addresses, *self._locate(verb, addresses, lanes, size))
        return kept[2]

    def _locate(self, verb: str, addresses: Array, lanes: Array | None, size: int) -> tuple[Array, Array]:
        """The LDS in the widest items that the addresses allow, and each lane's indices into those."""
        addresses = every_lane(addresses)
        enabled = addresses if lanes is None else np.where(lanes, addresses, 0)
        if int(enabled.max()) + size > self._size and (lanes is None or lanes.any()):
            message = f"{{}} {verb} LDS byte {enabled.max()}, of {self._size} allocated"
            facts = {"access": verb.removesuffix("s"), "operand": "lds"}
            self._trace.report("out-of-bounds", message, facts, self._trace.instruction)
            lanes = (enabled.astype(np.int64) + size <= self._size) & (True if lanes is None else lanes)
        if lanes is not None:
            addresses = np.where(lanes, addresses, self._end)
        misaligned = int(np.bitwise_or.reduce(addresses, axis=None)) | size | 8
        width = misaligned & -misaligned
        indices = (addresses >> (width.bit_length() - 1)).astype(np.intp)[..., None]
        return self.bytes.view(f"u{width}"), indices if width == size else indices + np.arange(size // width)


class PrivateSpace:
    """Each lane's scratch memory. Spills use whole words at fixed offsets, and only that is modelled."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.words: dict[int, Array] = {}

    def slots(self, addresses: Array, words: int) -> range:
        start = int(addresses.flat[0])
        if start % 4 or start + 4 * words > self._size or (addresses != start).any():
            raise Unsupported("scratch memory is used for more than register spills")
        return range(start // 4, start // 4 + words)
