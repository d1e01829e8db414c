"""Accesses to a workgroup's LDS, and to a wave's scratch memory."""

import numpy as np

from gemmcheck.emulator.instruction import Form
from gemmcheck.emulator.spaces.global_space import each_lane
from gemmcheck.emulator.state import REGISTER_BYTES, WAVE_LOG, WIDEST, Service, State
from gemmcheck.emulator.waves import Wave, shared
from gemmcheck.native import ops
from gemmcheck.native.statements import Record, copy, load, stack, store, when
from gemmcheck.native.values import Value

SPARE_BYTES = WIDEST  # after the LDS, where disabled and stray lanes are sent
# The hardware drops a write outside the LDS. Triton gives this address to what is to be left out
# (https://github.com/triton-lang/triton/pull/10332 and 10588), and any other such address is a fault.
NOWHERE = 0x7FFFFFFF


def keep_in_step(wave: Wave, *, writes: bool) -> None:
    """A wave lets the others catch up before it turns from reading LDS to writing it, or back.

    So a missing barrier leaves the result as it would be on most runs, and shows as a race alone.
    """
    with when(wave.header["writes_lds"] != int(writes)):
        wave.header["writes_lds"] = int(writes)
        wave.stop(State.RUNNING, repeats=True)


def read(wave: Wave, form: Form, offsets: Value, size: int) -> Value:
    data = stack(wave.size * size)
    _access(wave, form, offsets, wave.exec, data, size, writes=False)
    return data


def write(wave: Wave, form: Form, offsets: Value, data: Value, size: int, lanes: Value) -> None:
    _access(wave, form, offsets, lanes, data, size, writes=True)


def _access(
    wave: Wave, form: Form, offsets: Value, lanes: Value, data: Value, size: int, *, writes: bool
) -> None:
    form.lds_accesses.append((size, writes))
    move(wave, offsets, lanes, data, size, writes=writes, is_noted=True)


def move(
    wave: Wave, offsets: Value, lanes: Value, data: Value, size: int, *, writes: bool, is_noted: bool
) -> None:
    store(wave.launch.at("offsets"), offsets.spread(wave.size))
    wave.launch["lanes"] = lanes
    wave.call(_move(size, writes, is_noted), data)


def note(wave: Wave, offsets: Value, data: Value, data_bytes: int) -> None:
    """For the race rules, if the wave is watched."""
    log = Record(WAVE_LOG, wave.header["log"])
    with when(log.address):
        store(log["offsets"] + log["access_count"] * (4 * wave.size), offsets)
        if data_bytes:
            copy(log["data"] + log["access_count"] * (wave.size * WIDEST), data, data_bytes)
        log["access_count"] += 1


@shared
def _move(wave: Wave, data: Value, size: int, writes: bool, is_noted: bool) -> None:
    launch, lds, end = wave.launch, wave.header["lds"], wave.launch["lds_size"].astype(np.uint32)
    offsets = wave.per_lane("offsets", np.uint32)
    inside = offsets < end - ops.minimum(end, size - 1)
    with when(launch["lanes"] & ~wave.as_mask(inside)):
        wave.ask(Service.STRAY_LDS, int(writes))
    offsets = ops.where(inside & wave.accessing, offsets, end)
    store(launch.at("offsets"), offsets)
    for lane in each_lane(wave):
        ends = data + lane * size, lds + load(launch.at("offsets") + 4 * lane, np.uint32)
        copy(*(ends[::-1] if writes else ends), size)
    if is_noted:
        note(wave, offsets, data, wave.size * size * writes)


def spill_slots(wave: Wave, offsets: Value, words: int) -> list[Value]:
    """Their addresses. Spills use whole words at fixed offsets, and only that is modelled."""
    start = offsets[0].astype(np.int64)
    is_odd = (
        (start & 3 != 0) | (start + 4 * words > wave.launch["scratch_size"]) | ops.any_of(offsets != start)
    )
    wave.refuse_if(is_odd, "scratch memory is used for more than register spills")
    first = wave.header.address + wave.launch["scratch_at"] + start * (REGISTER_BYTES // 4)
    return [first + word * REGISTER_BYTES for word in range(words)]
