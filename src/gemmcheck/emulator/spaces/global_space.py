"""Accesses to global memory, each checked against the exact bounds of the regions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator.state import (
    FOOTPRINT,
    FOOTPRINT_CAPACITY,
    GLOBAL_ENTRY,
    GLOBAL_LOG_CAPACITY,
    REGION,
    WIDEST,
    Access,
    Service,
)
from gemmcheck.emulator.waves import Wave, shared
from gemmcheck.native import ops
from gemmcheck.native.formula import AT_ONCE
from gemmcheck.native.statements import Record, call, copy, fill, leave, load, loop, stack, store, when
from gemmcheck.native.values import Like, Value, value_of

_HIGHEST = 2**63 - 1
_UNROLLED = 8


@dataclass(frozen=True)
class Reach:
    """Where each lane of an instruction goes."""

    addresses: Value
    lanes: Value  # the enabled ones
    room: Value | None = None  # for a buffer, the bytes that are in its range from each address on

    def whole(self, size: int) -> Value:
        return self.lanes if self.room is None else self.lanes & (self.room >= size)

    def is_partial(self, size: int) -> Value:
        """Whether some lane's access starts inside a buffer's range and ends outside."""
        if self.room is None or size <= 4:
            return value_of(False)
        return ops.any_of(self.lanes & (self.room != 0) & (self.room < size))


def read(wave: Wave, reach: Reach, size: int) -> Value:
    """A disabled lane reads zero, as does a word outside a buffer's range."""
    data = stack(wave.size * size)
    _transfer(wave, reach, data, size, Access.READ)
    return data


def write(wave: Wave, reach: Reach, data: Value, size: int) -> None:
    _transfer(wave, reach, data, size, Access.STORE)


def read_scalar(wave: Wave, address: Value, size: int) -> Value:
    """The address of its bytes on the host."""
    _aim(wave, address, value_of(wave.lanes == 0))
    wave.call(_locate(Access.READ), size)
    return load(wave.launch.at("pointers"), np.int64)


def update(wave: Wave, reach: Reach, size: int, combine: Callable[[Value, Value], Value]) -> Value:
    """An atomic. `combine` takes the old bytes and the lane. Lanes take turns, and get what they found."""
    wave.refuse_if(reach.is_partial(size), "an atomic that is partly outside its buffer")
    found = stack(wave.size * size)
    fill(found, 0, wave.size * size)
    _aim(wave, reach.addresses, reach.whole(size))
    with when(wave.launch["footprints"]):
        wave.call(_note_footprint(), size)
    with when(wave.launch["is_dry"]):
        wave.finish()
    wave.call(_locate(Access.ATOMIC), size)
    with loop(0, wave.size) as lane, when(wave.launch["lanes"] >> lane.astype(np.uint64) & 1):
        target = _pointer(wave, lane)
        old = load(target, np.uint8, size)
        new = combine(old, lane)
        store(found + lane * size, old)
        store(target, new)
        wave.launch["changes"] += ops.any_of(old != new)
    wave.call(_log(Access.ATOMIC, size), 0)
    return found


def note_poll(wave: Wave, reach: Reach, size: int) -> None:
    _aim(wave, reach.addresses, reach.whole(min(size, 4)))
    wave.call(_log(Access.POLL, size), 0)


def span(addresses: Value, lanes: Value) -> tuple[Value, Value]:
    """The lowest and the highest address of these lanes."""
    return ops.least(ops.where(lanes, addresses, _HIGHEST)), ops.most(ops.where(lanes, addresses, -_HIGHEST))


def _transfer(wave: Wave, reach: Reach, data: Value, size: int, access: Access) -> None:
    is_partial = reach.is_partial(size)
    with when(~is_partial):
        _aim(wave, reach.addresses, reach.whole(size))
        wave.call(_move(access, size), data)
    if reach.room is not None and size > 4:
        words = stack(4 * wave.size)
        with when(is_partial), loop(0, size, 4) as at:
            _aim(wave, reach.addresses + at, reach.lanes & (reach.room >= at.astype(np.uint32) + 4))
            with loop(0, wave.size) as lane:
                copy(words + 4 * lane, data + size * lane + at, 4)
            wave.call(_move(access, 4), words)
            with loop(0, wave.size) as lane:
                copy(data + size * lane + at, words + 4 * lane, 4)


def _aim(wave: Wave, addresses: Value, lanes: Value) -> None:
    store(wave.launch.at("addresses"), addresses.spread(wave.size))
    wave.launch["lanes"] = wave.as_mask(lanes)


def _pointer(wave: Wave, lane: Value) -> Value:
    return load(wave.launch.at("pointers") + 8 * lane, np.int64)


def each_lane(wave: Wave) -> Iterator[Value]:
    """For a short loop body, which is generated several times over."""
    with loop(0, wave.size, _UNROLLED) as first:
        for step in range(_UNROLLED):
            yield first + step


@shared
def _move(wave: Wave, data: Value, access: Access, size: int) -> None:
    if access is Access.STORE:
        with when(wave.launch["footprints"]):
            wave.call(_note_footprint(), size)
        with when(wave.launch["is_dry"]):
            leave()
    wave.call(_locate(access), size)
    for lane in each_lane(wave):
        ends = data + lane * size, _pointer(wave, lane)
        copy(*(ends if access is Access.READ else ends[::-1]), size)
    if access is Access.STORE:
        wave.launch["changes"] += wave.launch["lanes"] != 0
        wave.call(_log(access, size), data)


@shared
def _locate(wave: Wave, size: Value, access: Access) -> None:
    """Sets each lane's pointer on the host."""
    launch = wave.launch
    addresses, lanes, pointers = wave.per_lane("addresses", np.int64), wave.accessing, launch.at("pointers")
    idle = launch.at("zeros" if access is Access.READ else "trash")
    lowest, highest = span(addresses, lanes)
    with when(launch["lanes"]), loop(0, launch["region_count"]) as index:
        region = Record(REGION, launch["regions"]).item(index)
        is_allowed = True if access is Access.READ else region["writable"] != 0
        with when((lowest >= region["start"]) & (highest <= region["end"] - size) & is_allowed):
            offsets = addresses - region["start"]
            with when(region["formula"] == 0):
                store(pointers, ops.where(lanes, offsets + region["host"], idle))
                leave()
            if access is Access.READ:
                with _computed(wave, region, ops.where(lanes, offsets, 0), size) as staged:
                    store(pointers, ops.where(lanes, staged, idle))
                    leave()
    store(pointers, idle.spread(wave.size))
    with when(launch["lanes"]):
        wave.ask(Service.LOCATE, int(access), size)


@contextmanager
def _computed(wave: Wave, region: Record, offsets: Value, size: Value) -> Iterator[Value]:
    """Pointers to what the region's formula gives, if the access is for whole items."""
    bits, staging = region["item_bits"], wave.launch.at("staging")
    with when(~ops.any_of((offsets | size) & (1 << bits) - 1 != 0) & (size <= WIDEST)):
        firsts, indices, count = (
            stack(8 * wave.size),
            stack(8 * WIDEST * (wave.size + 1) + 8 * AT_ONCE),
            size >> bits,
        )
        store(firsts, offsets >> bits)
        # Eight at once. The surplus is overwritten, or not used.
        with loop(0, count, 8) as at, loop(0, wave.size) as lane:
            step = ops.where(at == 0, 0, count - 8)
            first = load(firsts + 8 * lane, np.int64) + step
            store(indices + 8 * (lane * count + step), first + np.arange(8))
        if wave.size % AT_ONCE:  # a formula takes its indices in larger groups
            store(indices + 8 * wave.size * count, load(indices, np.int64, AT_ONCE - wave.size))
        call(region["formula"], indices, staging, wave.size * count, region["host"])
        yield staging + size * wave.lanes.astype(np.int64)


@shared
def _log(wave: Wave, data: Value, access: Access, size: int) -> None:
    launch = wave.launch
    with when((launch["log"] != 0) & (launch["lanes"] != 0)):
        with when(launch["log_count"] == GLOBAL_LOG_CAPACITY):
            wave.ask(Service.GLOBAL_LOG_FULL)
            launch["log_count"] = 0
        entry = Record(GLOBAL_ENTRY, launch["log"]).item(launch["log_count"])
        launch["log_count"] += 1
        fields: dict[str, Like] = {"access": int(access), "size": size, "row": wave.row.address}
        fields |= {"workgroup": wave.header["workgroup"], "lanes": launch["lanes"]}
        for name, value in (fields | {"addresses": launch["addresses"]}).items():
            entry[name] = value
        if access is Access.STORE:
            copy(entry.at("data"), data, wave.size * size)


@shared
def _note_footprint(wave: Wave, size: Value) -> None:
    launch, workgroup, round_ = wave.launch, wave.header["workgroup"], wave.header["round"]
    with when(launch["lanes"] == 0):
        leave()
    first, count = Record(FOOTPRINT, launch["footprints"]), launch["footprint_count"]
    last = first.item(ops.maximum(count - 1, 0))
    with when((count == 0) | (last["workgroup"] != workgroup) | (last["round"] != round_)):
        with when(count == FOOTPRINT_CAPACITY):
            wave.ask(Service.FOOTPRINTS_FULL)
        new = first.item(count % FOOTPRINT_CAPACITY)
        launch["footprint_count"] = count % FOOTPRINT_CAPACITY + 1
        new["workgroup"], new["round"] = workgroup, round_
        new["lowest"], new["highest"], new["bytes"] = _HIGHEST, -_HIGHEST, 0
    last = first.item(launch["footprint_count"] - 1)
    lowest, highest = span(wave.per_lane("addresses", np.int64), wave.accessing)
    last["lowest"] = ops.minimum(last["lowest"], lowest)
    last["highest"] = ops.maximum(last["highest"], highest + size - 1)
    last["bytes"] += size * ops.count_ones(launch["lanes"]).astype(np.int64)
