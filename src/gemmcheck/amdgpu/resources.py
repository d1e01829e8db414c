"""The registers and LDS that a kernel takes, and how many of its waves then fit."""

import math

from gemmcheck.amdgpu.architectures import SIMDS_PER_UNIT, Architecture
from gemmcheck.amdgpu.assembly import KernelText


def resources(kernel: KernelText, dynamic_lds_bytes: int, architecture: Architecture) -> dict[str, int]:
    """`occupancy` is the waves that a compute unit holds, in whole workgroups."""
    metadata, wave = kernel.metadata, architecture.wave
    lds = metadata[".group_segment_fixed_size"] + dynamic_lds_bytes
    waves_per_simd = min(
        wave.most_per_simd,
        _fitting(metadata[".vgpr_count"], *wave.vector_file),  # which includes the AGPRs
        _fitting(metadata[".sgpr_count"], *wave.scalar_file) if wave.scalar_file else wave.most_per_simd,
    )
    waves_per_group = math.ceil(metadata[".max_flat_workgroup_size"] / wave.size)
    groups = min(
        waves_per_simd * SIMDS_PER_UNIT // waves_per_group,
        _fitting(lds, architecture.lds_bytes, architecture.lds_granule),
    )
    return {
        "vgprs": metadata[".vgpr_count"],
        "sgprs": metadata[".sgpr_count"],
        "spills": metadata[".vgpr_spill_count"],
        "sgpr_spills": metadata[".sgpr_spill_count"],
        "lds_bytes": lds,
        "occupancy": groups * waves_per_group,
    }


def _fitting(amount: int, total: int, granule: int) -> int:
    return total // (max(math.ceil(amount / granule), 1) * granule)
