"""All that differs between the MI generations, as data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

SIMDS_PER_UNIT = 4
MAX_WORKGROUP_SIZE = 1024
MAX_GRID_THREADS = 2**32 - 1  # in each dimension: a dispatch packet holds these as 32-bit numbers
MAX_GRID_YZ = 65536  # workgroups: HIP's maxGridSize for the second and third dimension


MATRIX_PREFIXES = ("v_mfma", "v_wmma")  # of all instructions of the matrix cores, known here or not


@dataclass(frozen=True)
class Mfma:
    """One matrix instruction, MFMA or WMMA: `blocks` products of (size x depth) by (depth x size)."""

    size: int
    depth: int
    dtype: str  # "f8" stands for any of the 8-bit floats
    blocks: int = 1
    formats: tuple[str, ...] = ()  # of A and B, as "fp8" or "bf8", unless modifiers choose them

    @property
    def item_bits(self) -> int:
        return {"f8": 8, "i8": 8, "f16": 16, "bf16": 16}.get(self.dtype, 32)


@dataclass(frozen=True)
class Fp8:
    fraction_bits: int
    bias: int
    largest: int  # the bits of the largest finite value
    nan: int  # OCP's formats keep the sign beside this, and the others have no -0

    @property
    def has_infinity(self) -> bool:
        return self.largest < 0x7E


FP8_FORMATS = {
    "e4m3fnuz": Fp8(3, 8, 0x7F, 0x80),
    "e5m2fnuz": Fp8(2, 16, 0x7F, 0x80),
    "e4m3fn": Fp8(3, 7, 0x7E, 0x7F),
    "e5m2": Fp8(2, 15, 0x7B, 0x7F),
}


@dataclass(frozen=True, eq=False)
class Queue:
    """Memory operations that one counter of a wave tracks."""

    counter: str  # as waits name it
    capacity: int | None  # before it stalls the wave. None if they finish in any order
    fills_in_order: bool = False  # whether the later of two loads to one register is sure to win


@dataclass(frozen=True, eq=False)
class WaveModel:
    """A wave's registers and counters, and how waves share a SIMD."""

    size: int  # in lanes
    registers: Mapping[str, int]  # how many each file has, by its letters in assembly
    # Of "load", "store", "lds", "scalar", "to_lds" and "tensor". Sorts that share one stay in order.
    queues: Mapping[str, Queue]
    most_per_simd: int
    vector_file: tuple[int, int]  # a SIMD's registers, and the granule in which they are handed out
    scalar_file: tuple[int, int] | None  # None if every wave has its own
    splits_barriers: bool = False  # into a signal and a wait


_WAVE_64 = WaveModel(
    size=64,
    registers={"s": 102, "v": 256, "a": 256},
    queues={
        **dict.fromkeys(("load", "store", "to_lds"), Queue("vmcnt", 63, fills_in_order=True)),
        "lds": Queue("lgkmcnt", 15, fills_in_order=True),
        "scalar": Queue("lgkmcnt", None),
    },
    most_per_simd=8,
    vector_file=(512, 8),
    scalar_file=(800, 16),
)
_WAVE_32 = WaveModel(
    size=32,
    registers={"s": 106, "v": 1024, "ttmp": 16},
    queues={
        "load": Queue("loadcnt", 63),
        "store": Queue("storecnt", 63),
        "to_lds": Queue("asynccnt", 63),
        "tensor": Queue("tensorcnt", 63),
        "lds": Queue("dscnt", 63, fills_in_order=True),
        "scalar": Queue("kmcnt", None),
    },
    most_per_simd=16,
    vector_file=(1024, 16),
    scalar_file=None,
    splits_barriers=True,
)


@dataclass(frozen=True, eq=False)
class Architecture:
    name: str
    product: str
    capability: tuple[int, int]
    compute_units: int
    memory_bytes: int
    lds_bytes: int
    lds_granule: int  # LDS is handed out in multiples of this
    mfma: Mapping[str, Mfma]
    wave: WaveModel = _WAVE_64
    features: frozenset[str] = frozenset()  # instructions name the feature that they need
    flushes_16_bit_subnormals: bool = False  # in the inputs of f16 and bf16 MFMA
    fp8: Mapping[str, str] = field(default_factory=dict)  # the formats that instructions call fp8 and bf8
    ignored_options: tuple[str, ...] = ()  # of Triton's, which leave its machine code as it is
    has_ck: bool = True  # whether gemmcheck can check Composable Kernel on it
    first_rocm: tuple[int, int] = (6, 0)
    first_triton: tuple[int, int] = (3, 0)

    @property
    def is_cdna5(self) -> bool:
        """Its instructions are encoded and named as those of the RDNA GPUs are."""
        return "cdna5" in self.features

    @property
    def most_waves_per_unit(self) -> int:
        return SIMDS_PER_UNIT * self.wave.most_per_simd

    @property
    def has_tf32(self) -> bool:
        return any(form.dtype == "tf32" for form in self.mfma.values())


def _forms(spelling: str, dtype: str, *shapes: tuple[int, int]) -> dict[str, Mfma]:
    result, formats = "i32" if dtype == "i8" else "f32", tuple(re.findall("fp8|bf8", spelling))
    return {
        f"v_mfma_{result}_{size}x{size}x{depth}{spelling}": Mfma(size, depth, dtype, formats=formats)
        for size, depth in shapes
    }


_CDNA2 = {
    **_forms("f32", "f32", (16, 4), (32, 2)),
    **_forms("f16", "f16", (16, 16), (32, 8)),
    **_forms("bf16", "bf16", (16, 8), (32, 4)),
    **_forms("bf16_1k", "bf16", (16, 16), (32, 8)),
    **_forms("i8", "i8", (16, 16), (32, 8)),
    "v_mfma_f32_4x4x1f32": Mfma(4, 1, "f32", blocks=16),
    "v_mfma_f32_4x4x4f16": Mfma(4, 4, "f16", blocks=16),
    "v_mfma_f32_4x4x4bf16_1k": Mfma(4, 4, "bf16", blocks=16),
}
_CDNA3_AND_4 = {
    **_forms("_f32", "f32", (16, 4), (32, 2)),
    **_forms("_f16", "f16", (16, 16), (32, 8)),
    **_forms("_bf16", "bf16", (16, 16), (32, 8)),
    **_forms("_i8", "i8", (16, 32), (32, 16)),
    **_forms("_fp8_fp8", "f8", (16, 32), (32, 16)),
    **_forms("_fp8_bf8", "f8", (16, 32), (32, 16)),
    **_forms("_bf8_fp8", "f8", (16, 32), (32, 16)),
    **_forms("_bf8_bf8", "f8", (16, 32), (32, 16)),
    "v_mfma_f32_4x4x1_16b_f32": Mfma(4, 1, "f32", blocks=16),
    "v_mfma_f32_4x4x4_16b_f16": Mfma(4, 4, "f16", blocks=16),
    "v_mfma_f32_4x4x4_16b_bf16": Mfma(4, 4, "bf16", blocks=16),
}
_CDNA3 = {**_CDNA3_AND_4, **_forms("_xf32", "tf32", (16, 8), (32, 4))}
_CDNA4 = {
    **_CDNA3_AND_4,
    **_forms("_f16", "f16", (16, 32), (32, 16)),
    **_forms("_bf16", "bf16", (16, 32), (32, 16)),
    **_forms("_i8", "i8", (16, 64), (32, 32)),
    **_forms("_f8f6f4", "f8", (16, 128), (32, 64)),
}
_CDNA5 = {
    "v_wmma_f32_16x16x4_f32": Mfma(16, 4, "f32"),
    "v_wmma_f32_16x16x32_f16": Mfma(16, 32, "f16"),
    "v_wmma_f32_16x16x32_bf16": Mfma(16, 32, "bf16"),
    "v_wmma_i32_16x16x64_iu8": Mfma(16, 64, "i8"),
    **{
        f"v_wmma_f32_16x16x{depth}_{a}_{b}": Mfma(16, depth, "f8", formats=(a, b))
        for depth in (64, 128)
        for a in ("fp8", "bf8")
        for b in ("fp8", "bf8")
    },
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
            fp8={"fp8": "e4m3fnuz", "bf8": "e5m2fnuz"},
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
            fp8={"fp8": "e4m3fn", "bf8": "e5m2"},
            ignored_options=("kpack",),
        ),
        Architecture(
            name="gfx1250",
            product="MI455X",
            capability=(12, 5),
            compute_units=256,
            memory_bytes=432 << 30,
            lds_bytes=320 << 10,
            lds_granule=2048,
            mfma=_CDNA5,
            wave=_WAVE_32,
            features=frozenset({"cdna3", "cdna4", "cdna5"}),
            fp8={"fp8": "e4m3fn", "bf8": "e5m2"},
            ignored_options=("matrix_instr_nonkdim", "kpack"),
            has_ck=False,
            first_rocm=(7, 14),
            first_triton=(3, 6),
        ),
    )
}
