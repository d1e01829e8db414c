"""Accesses to a workgroup's LDS, and to a wave's scratch memory."""

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE
from gemmcheck.emulator.instruction import Form
from gemmcheck.emulator.spaces.global_space import each_lane
from gemmcheck.emulator.state import REGISTER_BYTES, WAVE_LOG, WIDEST, Service, State
from gemmcheck.emulator.waves import Wave, shared
from gemmcheck.native import ops
from gemmcheck.native.statements import Record, copy, load, stack, store, when
from gemmcheck.native.values import Value

SPARE_BYTES = WIDEST  # after the LDS, where disabled and stray lanes are sent


def keep_in_step(wave: Wave, *, writes: bool) -> None:
    """A wave lets the others catch up before it turns from reading LDS to writing it, or back.

    So a missing barrier leaves the result as it would be on most runs, and shows as a race alone.
    """
    with when(wave.header["writes_lds"] != int(writes)):
        wave.header["writes_lds"] = int(writes)
        wave.stop(State.RUNNING, repeats=True)


def read(wave: Wave, form: Form, offsets: Value, size: int) -> Value:
    data = stack(WAVE_SIZE * size)
    _access(wave, form, offsets, wave.exec, data, size, writes=False)
    return data


def write(wave: Wave, form: Form, offsets: Value, data: Value, size: int, lanes: Value | None = None) -> None:
    _access(wave, form, offsets, wave.exec if lanes is None else lanes, data, size, writes=True)


def _access(
    wave: Wave, form: Form, offsets: Value, lanes: Value, data: Value, size: int, *, writes: bool
) -> None:
    form.lds_accesses.append((size, writes))
    wave.launch["offsets"], wave.launch["lanes"] = offsets, lanes
    wave.call(_move(size, writes), data)


@shared
def _move(wave: Wave, data: Value, size: int, writes: bool) -> None:
    launch, lds, end = wave.launch, wave.header["lds"], wave.launch["lds_size"].astype(np.uint32)
    inside = launch["offsets"] < end - ops.minimum(end, size - 1)
    with when(launch["lanes"] & ~inside.view(np.uint64)):
        wave.ask(Service.STRAY_LDS, int(writes))
    offsets = launch["offsets"] = ops.where(inside & launch["lanes"].view(bool), launch["offsets"], end)
    for lane in each_lane():
        ends = data + lane * size, lds + load(launch.at("offsets") + 4 * lane, np.uint32)
        copy(*(ends[::-1] if writes else ends), size)
    log = Record(WAVE_LOG, wave.header["log"])
    with when(log.address):
        store(log["offsets"] + log["access_count"] * REGISTER_BYTES, offsets)
        if writes:
            copy(log["data"] + log["access_count"] * WAVE_SIZE * WIDEST, data, WAVE_SIZE * size)
        log["access_count"] += 1


def spill_slots(wave: Wave, offsets: Value, words: int) -> list[Value]:
    """Their addresses. Spills use whole words at fixed offsets, and only that is modelled."""
    start = offsets[0].astype(np.int64)
    is_odd = (
        (start & 3 != 0) | (start + 4 * words > wave.launch["scratch_size"]) | ops.any_of(offsets != start)
    )
    wave.refuse_if(is_odd, "scratch memory is used for more than register spills")
    first = wave.header.address + wave.launch["scratch_at"] + start * WAVE_SIZE
    return [first + word * REGISTER_BYTES for word in range(words)]
