"""All that differs between the MI generations, as data."""

from collections.abc import Mapping
from dataclasses import dataclass

WAVE_SIZE = 64
MAX_WORKGROUP_SIZE = 1024
MAX_GRID_THREADS = 2**32 - 1  # in each dimension: a dispatch packet holds these as 32-bit numbers
MAX_GRID_YZ = 65536  # workgroups: HIP's maxGridSize for the second and third dimension


@dataclass(frozen=True)
class Mfma:
    """One matrix instruction: `blocks` separate products of (size x depth) by (depth x size)."""

    size: int
    depth: int
    dtype: str
    blocks: int = 1


@dataclass(frozen=True)
class Architecture:
    name: str
    product: str
    capability: tuple[int, int]
    compute_units: int
    memory_bytes: int
    lds_bytes: int
    lds_granule: int  # LDS is handed out in multiples of this
    mfma: Mapping[str, Mfma]
    features: frozenset[str] = frozenset()  # instructions name the feature that they need
    flushes_16_bit_subnormals: bool = False  # in the inputs of f16 and bf16 MFMA

    @property
    def has_tf32(self) -> bool:
        return any(form.dtype == "tf32" for form in self.mfma.values())


def _forms(spelling: str, dtype: str, *shapes: tuple[int, int]) -> dict[str, Mfma]:
    return {f"v_mfma_f32_{size}x{size}x{depth}{spelling}": Mfma(size, depth, dtype) for size, depth in shapes}


_CDNA2 = {
    **_forms("f32", "f32", (16, 4), (32, 2)),
    **_forms("f16", "f16", (16, 16), (32, 8)),
    **_forms("bf16", "bf16", (16, 8), (32, 4)),
    **_forms("bf16_1k", "bf16", (16, 16), (32, 8)),
    "v_mfma_f32_4x4x1f32": Mfma(4, 1, "f32", blocks=16),
    "v_mfma_f32_4x4x4f16": Mfma(4, 4, "f16", blocks=16),
    "v_mfma_f32_4x4x4bf16_1k": Mfma(4, 4, "bf16", blocks=16),
}
_CDNA3_AND_4 = {
    **_forms("_f32", "f32", (16, 4), (32, 2)),
    **_forms("_f16", "f16", (16, 16), (32, 8)),
    **_forms("_bf16", "bf16", (16, 16), (32, 8)),
    "v_mfma_f32_4x4x1_16b_f32": Mfma(4, 1, "f32", blocks=16),
    "v_mfma_f32_4x4x4_16b_f16": Mfma(4, 4, "f16", blocks=16),
    "v_mfma_f32_4x4x4_16b_bf16": Mfma(4, 4, "bf16", blocks=16),
}
_CDNA3 = {**_CDNA3_AND_4, **_forms("_xf32", "tf32", (16, 8), (32, 4))}
_CDNA4 = {
    **_CDNA3_AND_4,
    **_forms("_f16", "f16", (16, 32), (32, 16)),
    **_forms("_bf16", "bf16", (16, 32), (32, 16)),
}

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture(
            name="gfx90a",
            product="MI250X",
            capability=(9, 0),
            compute_units=110,
            memory_bytes=64 << 30,
            lds_bytes=64 << 10,
            lds_granule=512,
            mfma=_CDNA2,
            flushes_16_bit_subnormals=True,
        ),
        Architecture(
            name="gfx942",
            product="MI300X",
            capability=(9, 4),
            compute_units=304,
            memory_bytes=192 << 30,
            lds_bytes=64 << 10,
            lds_granule=512,
            mfma=_CDNA3,
            features=frozenset({"cdna3"}),
        ),
        Architecture(
            name="gfx950",
            product="MI355X",
            capability=(9, 5),
            compute_units=256,
            memory_bytes=288 << 30,
            lds_bytes=160 << 10,
            lds_granule=1280,
            mfma=_CDNA4,
            features=frozenset({"cdna3", "cdna4"}),
        ),
    )
}
