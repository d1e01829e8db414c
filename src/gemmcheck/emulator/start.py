"""The registers that the hardware sets up before a kernel's first instruction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa.global_memory import SCRATCH_DESCRIPTOR
from gemmcheck.emulator.kinds import write
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.memory import POISON_BYTE
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.state import TTMP0, VGPR0, register_offset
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
    "named_barrier_count": 0,
}
_FLUSH_ALL, _FLUSH_NONE = 0, 3
# In hardware order. These are left null, so a kernel that reads through one makes a stray access.
_POINTERS = ("dispatch_ptr", "queue_ptr", "kernarg_segment_ptr", "dispatch_id", "flat_scratch_init")
# On CDNA5, the register and the shift of the workgroup's x, y and z and of the wave's number.
_IDS_IN_TRAP_REGISTERS = ((TTMP0 + 9, 0), (TTMP0 + 7, 0), (TTMP0 + 7, 16), (TTMP0 + 8, 25))


@dataclass(frozen=True)
class Start:
    values: NDArray[np.uint32]  # the offset and the value of each register that the kernel uses
    ids: list[tuple[int, int]]  # as in a `LAUNCH`
    thread_ids: NDArray[np.uint32]
    flushes_f32: bool


def describe_start(kernel: KernelText, launch: Launch, arguments_at: int, program: Program) -> Start:
    descriptor, lanes = kernel.descriptor, program.architecture.wave.size
    denormals = descriptor.get("float_denorm_mode_32", _FLUSH_ALL)
    assumed = _ASSUMED | {"wavefront_size32": lanes == 32}
    odd = [name for name, value in assumed.items() if descriptor.get(name, value) != value]
    if odd or denormals not in (_FLUSH_ALL, _FLUSH_NONE):
        raise Unsupported(f"the kernel descriptor's {', '.join(odd) or 'float_denorm_mode_32'}")
    scalars = _user_words(kernel, launch, arguments_at)
    if len(scalars) != descriptor.get("user_sgpr_count", len(scalars)):
        raise Unsupported("the kernel descriptor's user_sgpr_count")
    known, places = dict(enumerate(scalars)), _places_of_ids(kernel, program, len(scalars))
    known |= {place[0]: 0 for place in places if place}
    if descriptor.get("system_sgpr_private_segment_wavefront_offset"):
        known[len(known)] = 0
    values = [(register_offset(each), known.get(each, _UNWRITTEN)) for each in program.registers]
    ids = [(register_offset(place[0]), place[1]) if place else (0, 0) for place in places]
    thread = np.arange(launch.waves(program.architecture) * lanes, dtype=np.uint32)
    width, height, _ = launch.block
    thread_ids = thread % width | thread // width % height << 10 | thread // (width * height) << 20
    return Start(np.array(values, np.uint32), ids, thread_ids.astype(np.uint32), denormals == _FLUSH_ALL)


def _places_of_ids(kernel: KernelText, program: Program, first_free: int) -> list[tuple[int, int] | None]:
    x, y, z = (kernel.descriptor.get(f"system_sgpr_workgroup_id_{axis}", 0) for axis in "xyz")
    if program.architecture.is_cdna5:
        given = (True, y or z, z, True)
        return [
            place if is_given else None for place, is_given in zip(_IDS_IN_TRAP_REGISTERS, given, strict=True)
        ]
    registers = (first_free, first_free + x, first_free + x + y)
    return [(each, 0) if is_given else None for each, is_given in zip(registers, (x, y, z), strict=True)] + [
        None
    ]


def start_wave(wave: Wave, number: Value) -> None:
    """Generates the code that applies a `Start` to this wave of a workgroup."""
    launch, memory, workgroup = wave.launch, wave.header.address, wave.header["workgroup"]
    with loop(launch["start_values"], launch["start_values"] + 8 * launch["start_count"], 8) as pair:
        store(memory + load(pair, np.uint32), load(pair + 4, np.uint32).spread(wave.size))
    row = workgroup // launch["grid_x"]
    for index, id_ in enumerate(
        (workgroup % launch["grid_x"], row % launch["grid_y"], row // launch["grid_y"], number)
    ):
        with when(offset := launch["id_offsets"][index]):
            word = load(memory + offset, np.uint32) | (id_ << launch["id_shifts"][index]).astype(np.uint32)
            store(memory + offset, word.spread(wave.size))
    thread_ids = load(launch["thread_ids"] + number * (4 * wave.size), np.uint32, wave.size)
    store(memory + register_offset(VGPR0), thread_ids)
    threads_left = (launch["threads"] - number * wave.size).astype(np.uint32)
    write(wave, EXEC_PAIR, "u64", wave.as_mask(threads_left > wave.lanes).astype(np.uint64))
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
