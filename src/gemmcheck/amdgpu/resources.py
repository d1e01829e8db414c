"""The registers and LDS that a kernel takes, and how many of its waves then fit."""

import math

from gemmcheck.amdgpu.architectures import WAVE_SIZE, Architecture
from gemmcheck.amdgpu.assembly import KernelText

_SIMDS_PER_UNIT = 4
_MAX_WAVES_PER_SIMD = 8
_VECTOR_REGISTERS, _VECTOR_GRANULE = 512, 8  # VGPRs and AGPRs share one file
_SCALAR_REGISTERS, _SCALAR_GRANULE = 800, 16


def resources(kernel: KernelText, dynamic_lds_bytes: int, architecture: Architecture) -> dict[str, int]:
    """`occupancy` is the waves that a compute unit holds, in whole workgroups: 0 to 32."""
    metadata = kernel.metadata
    lds = metadata[".group_segment_fixed_size"] + dynamic_lds_bytes
    waves_per_simd = min(
        _MAX_WAVES_PER_SIMD,
        _VECTOR_REGISTERS // _round_up(metadata[".vgpr_count"], _VECTOR_GRANULE),
        _SCALAR_REGISTERS // _round_up(metadata[".sgpr_count"], _SCALAR_GRANULE),
    )
    waves_per_group = math.ceil(metadata[".max_flat_workgroup_size"] / WAVE_SIZE)
    groups = min(
        waves_per_simd * _SIMDS_PER_UNIT // waves_per_group,
        architecture.lds_bytes // _round_up(lds, architecture.lds_granule),
    )
    return {
        "vgprs": metadata[".vgpr_count"],
        "sgprs": metadata[".sgpr_count"],
        "spills": metadata[".vgpr_spill_count"],
        "sgpr_spills": metadata[".sgpr_spill_count"],
        "lds_bytes": lds,
        "occupancy": groups * waves_per_group,
    }


def _round_up(amount: int, granule: int) -> int:
    return max(math.ceil(amount / granule), 1) * granule
