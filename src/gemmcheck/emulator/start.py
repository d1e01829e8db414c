"""The registers that the hardware sets up before a kernel's first instruction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.architectures import WAVE_SIZE
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa.global_memory import SCRATCH_DESCRIPTOR
from gemmcheck.emulator.kinds import write
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.memory import POISON_BYTE
from gemmcheck.emulator.state import LANES, REGISTER_BYTES, VGPR0, register_offset
from gemmcheck.emulator.waves import EXEC_PAIR, Wave
from gemmcheck.native.statements import fill, load, loop, store, when
from gemmcheck.native.values import Value

_UNWRITTEN = 0x7FFF7FFF  # a NaN in every float format
# Descriptor fields that must have these values, since nothing else is modelled.
_ASSUMED = {
    "float_round_mode_32": 0,
    "float_round_mode_16_64": 0,
    "float_denorm_mode_16_64": 3,
    "fp16_overflow": 0,
    "ieee_mode": 1,
    "dx10_clamp": 1,
    "tg_split": 0,
    "uses_dynamic_stack": 0,
    "system_sgpr_workgroup_info": 0,
    "user_sgpr_private_segment_size": 0,
}
_FLUSH_ALL, _FLUSH_NONE = 0, 3
# In hardware order. These are left null, so a kernel that reads through one makes a stray access.
_POINTERS = ("dispatch_ptr", "queue_ptr", "kernarg_segment_ptr", "dispatch_id", "flat_scratch_init")


@dataclass(frozen=True)
class Start:
    values: NDArray[np.uint32]  # the offset and the value of each register that the kernel uses
    id_offsets: list[int]
    thread_ids: NDArray[np.uint32]
    flushes_f32: bool


def describe_start(kernel: KernelText, launch: Launch, arguments_at: int, used: Sequence[int]) -> Start:
    descriptor = kernel.descriptor
    denormals = descriptor.get("float_denorm_mode_32", _FLUSH_ALL)
    odd = [name for name, value in _ASSUMED.items() if descriptor.get(name, value) != value]
    if odd or denormals not in (_FLUSH_ALL, _FLUSH_NONE):
        raise Unsupported(f"the kernel descriptor's {', '.join(odd) or 'float_denorm_mode_32'}")
    scalars = _user_words(kernel, launch, arguments_at)
    if len(scalars) != descriptor.get("user_sgpr_count", len(scalars)):
        raise Unsupported("the kernel descriptor's user_sgpr_count")
    id_offsets = []
    for axis in "xyz":
        is_given = bool(descriptor.get(f"system_sgpr_workgroup_id_{axis}"))
        id_offsets.append(register_offset(len(scalars)) * is_given)
        scalars += [0] * is_given
    scalars += [0] * bool(descriptor.get("system_sgpr_private_segment_wavefront_offset"))
    values = [(register_offset(each), scalars[each] if each < len(scalars) else _UNWRITTEN) for each in used]
    thread = np.arange(math.ceil(math.prod(launch.block) / WAVE_SIZE) * WAVE_SIZE, dtype=np.uint32)
    width, height, _ = launch.block
    thread_ids = thread % width | thread // width % height << 10 | thread // (width * height) << 20
    return Start(
        np.array(values, np.uint32), id_offsets, thread_ids.astype(np.uint32), denormals == _FLUSH_ALL
    )


def start_wave(wave: Wave, number: Value) -> None:
    """Generates the code that applies a `Start` to this wave of a workgroup."""
    launch, memory, workgroup = wave.launch, wave.header.address, wave.header["workgroup"]
    with loop(launch["start_values"], launch["start_values"] + 8 * launch["start_count"], 8) as pair:
        store(memory + load(pair, np.uint32), load(pair + 4, np.uint32).spread(WAVE_SIZE))
    row = workgroup // launch["grid_x"]
    for axis, id_ in enumerate(
        (workgroup % launch["grid_x"], row % launch["grid_y"], row // launch["grid_y"])
    ):
        with when(offset := launch["id_offsets"][axis]):
            store(memory + offset, id_.astype(np.uint32).spread(WAVE_SIZE))
    thread_ids = load(launch["thread_ids"] + number * REGISTER_BYTES, np.uint32, WAVE_SIZE)
    store(memory + register_offset(VGPR0), thread_ids)
    threads_left = (launch["threads"] - number * WAVE_SIZE).astype(np.uint32)
    write(wave, EXEC_PAIR, "u64", (threads_left > LANES).view(np.uint64))
    fill(memory + launch["scratch_at"], POISON_BYTE, launch["visits_at"] - launch["scratch_at"])
    fill(memory + launch["visits_at"], 0, launch["wave_bytes"] - launch["visits_at"])
    wave.header["next"], wave.header["scc"], wave.header["writes_lds"] = launch["first_row"], 0, 0
    wave.header["saturates"] = 0


def _user_words(kernel: KernelText, launch: Launch, arguments_at: int) -> list[int]:
    descriptor = kernel.descriptor
    words = list(SCRATCH_DESCRIPTOR) if descriptor.get("user_sgpr_private_segment_buffer") else []
    for name in _POINTERS:
        if descriptor.get(f"user_sgpr_{name}"):
            address = arguments_at if name == "kernarg_segment_ptr" else 0
            words += [address % 2**32, address >> 32]
    first = descriptor.get("user_sgpr_kernarg_preload_offset", 0)
    count = descriptor.get("user_sgpr_kernarg_preload_length", 0)
    return words + np.frombuffer(launch.argument_segment(kernel), np.uint32)[first : first + count].tolist()
