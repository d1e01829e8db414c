"""The registers that the hardware sets up before a kernel's first instruction."""

import math

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE, Architecture
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.arrays import Array, pack_lanes, uniform
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa.global_memory import SCRATCH_DESCRIPTOR
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.waves import EXEC, VGPR0, Waves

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


def start_waves(
    architecture: Architecture, kernel: KernelText, launch: Launch, workgroups: Array, arguments_at: int
) -> Waves:
    descriptor = kernel.descriptor
    denormals = descriptor.get("float_denorm_mode_32", _FLUSH_ALL)
    odd = [name for name, value in _ASSUMED.items() if descriptor.get(name, value) != value]
    if odd or denormals not in (_FLUSH_ALL, _FLUSH_NONE):
        raise Unsupported(f"the kernel descriptor's {', '.join(odd) or 'float_denorm_mode_32'}")
    threads = math.prod(launch.block)
    waves = Waves(architecture, len(workgroups), math.ceil(threads / WAVE_SIZE), denormals == _FLUSH_ALL)

    scalars = [uniform(word) for word in _user_words(kernel, launch, arguments_at)]
    if len(scalars) != descriptor.get("user_sgpr_count", len(scalars)):
        raise Unsupported("the kernel descriptor's user_sgpr_count")
    for axis, ids in zip("xyz", np.unravel_index(workgroups, launch.grid, order="F"), strict=True):
        if descriptor.get(f"system_sgpr_workgroup_id_{axis}"):
            scalars.append((ids[:1] if (ids == ids[0]).all() else ids).astype(np.uint32).reshape(-1, 1, 1))
    if descriptor.get("system_sgpr_private_segment_wavefront_offset"):
        scalars.append(uniform(0))
    waves.registers[: len(scalars)] = scalars

    thread = np.arange(waves.shape[1] * WAVE_SIZE, dtype=np.uint32).reshape(1, -1, WAVE_SIZE)
    width, height, _ = launch.block
    waves.registers[VGPR0] = (
        thread % width | thread // width % height << 10 | thread // (width * height) << 20
    )
    waves.set_scalar_pair(EXEC, pack_lanes(thread < threads))
    return waves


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
