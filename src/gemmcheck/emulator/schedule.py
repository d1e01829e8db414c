"""The order in which waves run.

The workgroups of a batch run one after another, and the waves of a workgroup take turns up to each barrier.
A wave that has polled memory, as one does that waits for a lock, rests until no other wave can run. That
ends a round.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.emulator.batch import Batch
from gemmcheck.emulator.start import start_wave
from gemmcheck.emulator.state import BATCH, LAUNCH, WAVE_LOG, State
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.function import NativeFunction
from gemmcheck.native.statements import (
    Record,
    call,
    fill,
    generate,
    leave,
    load,
    loop,
    repeat,
    stack,
    store,
    when,
)
from gemmcheck.native.values import Value, value_of

_ROUNDS_OF_A_TURN = 256
_Waves = Callable[[], Iterator[tuple[Value, Wave]]]  # generates a loop over those of a workgroup


@functools.cache
def round_of_a_batch(architecture: Architecture) -> NativeFunction:
    """It takes the addresses of a `LAUNCH` and a `BATCH`."""

    def run(launch_address: Value, batch_address: Value) -> None:
        launch, batch = Record(LAUNCH, launch_address), Record(BATCH, batch_address)
        with loop(0, batch["count"]) as index:
            memory = batch["memory"] + index * batch["stride"]
            waves = functools.partial(_each_wave, architecture, launch, memory)
            with when(batch["has_started"] == 0):
                _start_workgroup(launch, waves, batch, index, memory + batch["lds_at"])
            _change(waves, State.RESTING, State.RUNNING)
            _run_workgroup(launch, waves)
        batch["has_started"] = 1

    return generate(run)


def _each_wave(architecture: Architecture, launch: Record, memory: Value) -> Iterator[tuple[Value, Wave]]:
    with loop(0, launch["wave_count"]) as number:
        yield number, Wave(architecture, launch.address, memory + number * launch["wave_bytes"], value_of(0))


def _start_workgroup(launch: Record, waves: _Waves, batch: Record, index: Value, lds: Value) -> None:
    fill(lds, launch["lds_fill"], launch["lds_size"])
    is_watched = (batch["logs"] != 0) & ((index == 0) | (index == batch["count"] - 1))
    logs = Record(WAVE_LOG, batch["logs"]).item((index != 0) * launch["wave_count"])
    for number, wave in waves():
        wave.header["workgroup"] = load(batch["workgroups"] + 8 * index, np.int64)
        wave.header["lds"], wave.header["state"] = lds, int(State.RUNNING)
        wave.header["log"] = ops.where(is_watched, logs.item(number).address, 0)
        start_wave(wave, number)


def _change(waves: _Waves, old: State, new: State) -> None:
    for _, wave in waves():
        with when(wave.header["state"] == int(old)):
            wave.header["state"] = int(new)


def _run_workgroup(launch: Record, waves: _Waves) -> None:
    states = stack(8)
    with repeat() as go_on_if:
        store(states, value_of(0))
        for _, wave in waves():
            with when(wave.header["state"] == int(State.RUNNING)):
                row = wave.header["next"]
                call(load(row, np.int64), launch.address, wave.header.address, row)
            with when(launch["has_failed"]):
                leave()
            store(states, load(states, np.int64) | wave.header["state"])
        seen = load(states, np.int64)
        are_all_waiting = seen == int(State.AT_BARRIER)  # a barrier does not wait for waves that have ended
        with when(are_all_waiting):
            _change(waves, State.AT_BARRIER, State.RUNNING)
        go_on_if(are_all_waiting | (seen & int(State.RUNNING) != 0))


class Deadlock(Exception):
    def __init__(self, row: int, is_gpu_full: bool) -> None:
        self.row, self.is_gpu_full = row, is_gpu_full


def run(unstarted: Iterable[Batch], changes: Callable[[], int], most_waves: int) -> Iterator[Batch]:
    """Each batch as it ends. `changes` grows whenever global memory may have changed.

    A batch that does not poll ends in its first turn. One that does may be waiting for a later batch, which
    then starts beside it, unless the GPU would be full with `most_waves`.
    """
    batches, live = iter(unstarted), list[Batch]()
    is_last = False
    while live or not is_last:
        if not is_last and sum(batch.waves_left for batch in live) < most_waves:
            new = next(batches, None)
            live, is_last = (live, True) if new is None else ([*live, new], False)
        before, stuck = changes(), []
        for batch in live:
            stuck.append(_take_turn(batch, changes))
            if not batch.waves_left:
                yield batch
        live = [batch for batch in live if batch.waves_left]
        is_full = sum(batch.waves_left for batch in live) >= most_waves
        if live and all(stuck) and changes() == before and (is_full or is_last):
            raise Deadlock(live[0].resting_row(), not is_last and next(batches, None) is not None)


def _take_turn(batch: Batch, changes: Callable[[], int]) -> bool:
    """Whether it is stuck: it is back in an earlier state, so only another batch can free it."""
    earlier = None
    for number in range(1, _ROUNDS_OF_A_TURN):
        batch.run_round()
        if not batch.waves_left:
            break
        is_kept = number.bit_count() == 1  # Brent's way to find a cycle of any length
        if is_kept or (earlier and earlier[0] == changes()):
            state = changes(), batch.state()
            if state == earlier:
                return True
            earlier = state if is_kept else earlier
    return False
