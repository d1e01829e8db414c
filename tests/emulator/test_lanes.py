"""Moves between lanes: DPP, swizzles, permutes, swaps and single lanes."""

import pytest
from tiny_kernels import run

from gemmcheck.emulator.isa import lanes

LANES = range(64)
SOME = 0xFF0F_F7FF_7FFE_BFFC
ALL = 2**64 - 1
INPUTS = {
    "v1": [100 + lane for lane in LANES],
    "v2": [200 + lane for lane in LANES],
    "v3": [148 * lane for lane in LANES],
}

# The lane that each lane reads, or None.
DPP = {
    "quad_perm:[2,0,3,3]": lambda n: n - n % 4 + (2, 0, 3, 3)[n % 4],
    "row_shl:3": lambda n: n + 3 if n % 16 < 13 else None,
    "row_shr:5": lambda n: n - 5 if n % 16 >= 5 else None,
    "row_ror:3": lambda n: n - 3 if n % 16 >= 3 else n + 13,
    "wave_shl:1": lambda n: n + 1 if n < 63 else None,
    "wave_shr:1": lambda n: n - 1 if n else None,
    "wave_rol:1": lambda n: (n + 1) % 64,
    "wave_ror:1": lambda n: (n + 63) % 64,
    "row_mirror": lambda n: n - n % 16 + 15 - n % 16,
    "row_half_mirror": lambda n: n - n % 8 + 7 - n % 8,
    "row_newbcast:6": lambda n: n - n % 16 + 6,
    "row_bcast:15": lambda n: n - n % 16 - 1 if n >= 16 else None,
    "row_bcast:31": lambda n: 31 if n >= 32 else None,
}
GATHERS = {
    "ds_bpermute_b32 v2, v3, v1 offset:8": lambda n: (37 * n + 2) % 64,
    "ds_swizzle_b32 v2, v1 offset:swizzle(SWAP,16)": lambda n: n + 16 if n % 32 < 16 else n - 16,
    "ds_swizzle_b32 v2, v1 offset:swizzle(REVERSE,8)": lambda n: n - n % 8 + 7 - n % 8,
    "ds_swizzle_b32 v2, v1 offset:swizzle(BROADCAST,8,3)": lambda n: n - n % 8 + 3,
    "ds_swizzle_b32 v2, v1 offset:swizzle(QUAD_PERM,1,1,0,2)": lambda n: n - n % 4 + (1, 1, 0, 2)[n % 4],
    'ds_swizzle_b32 v2, v1 offset:swizzle(BITMASK_PERM,"01pip")': lambda n: (n & 0b100111 | 0b1000) ^ 0b10,
}
# What v1 and v2 hold afterwards.
SWAPS = {
    "v_swap_b32": lambda n: (200 + n, 100 + n),
    "v_permlane16_swap_b32": lambda n: (100 + n, 116 + n) if n % 32 < 16 else (184 + n, 200 + n),
    "v_permlane32_swap_b32": lambda n: (100 + n, 132 + n) if n < 32 else (168 + n, 200 + n),
}
READS = [
    ("v_readfirstlane_b32 s6, v1", [ALL, SOME, 1 << 63, 0], [100, 102, 163, 100]),
    ("v_readlane_b32 s6, v1, 33", [ALL, SOME, 1, 0], [133] * 4),
    ("v_readlane_b32 s6, v1, s4", [1, 63, 64 + 5, 0], [101, 163, 105, 100]),
]


def masked(code, mask, outputs, waves=1):
    inputs = {name: values * waves for name, values in INPUTS.items()} | {"s[4:5]": mask}
    return run(f"s_mov_b64 exec, s[4:5]; {code}", inputs, outputs, on="gfx950", threads=64 * waves)


def test_every_lane_instruction_has_a_case():
    tested = [*GATHERS, *SWAPS, *(code for code, _, _ in READS), "v_writelane_b32", "ds_permute_b32"]
    tested += ["v_permlane16_b32", "v_permlanex16_b32"]  # in test_gfx1250.py
    assert {code.split()[0] for code in tested} == set(lanes.DECODERS)


@pytest.mark.parametrize(("mask", "rows", "banks"), [(ALL, 0xF, 0xF), (SOME, 0xB, 0xD)], ids=["all", "some"])
@pytest.mark.parametrize("bound", ["", "bound_ctrl:1"])
@pytest.mark.parametrize("control", DPP)
def test_dpp_takes_the_first_source_from_another_lane(control, bound, mask, rows, banks):
    def due(lane):
        source = DPP[control](lane)
        valid = source is not None and mask >> source & 1
        if not (mask >> lane & rows >> lane // 16 & banks >> lane % 16 // 4 & 1 and (valid or bound)):
            return 200 + lane
        return (100 + source if valid else 0) + 148 * lane

    code = f"v_add_u32_dpp v2, v1, v3 {control} row_mask:{rows:#x} bank_mask:{banks:#x} {bound}"
    assert masked(code, mask, ["v2"])["v2"] == [due(lane) for lane in LANES]


@pytest.mark.parametrize("mask", [ALL, SOME], ids=["all", "some"])
@pytest.mark.parametrize("code", GATHERS)
def test_a_gather_reads_zero_from_a_disabled_lane(code, mask):
    sources = [GATHERS[code](lane) for lane in LANES]
    due = [
        (100 + at) * (mask >> at & 1) if mask >> lane & 1 else 200 + lane for lane, at in enumerate(sources)
    ]
    assert masked(code, mask, ["v2"])["v2"] == due


@pytest.mark.parametrize("mask", [ALL, SOME], ids=["all", "some"])
def test_a_scatter_keeps_the_highest_enabled_sender_and_leaves_zero_without_one(mask):
    received = {(74 * lane + 2) % 64: 100 + lane for lane in LANES if mask >> lane & 1}
    due = [received.get(lane, 0) if mask >> lane & 1 else 200 + lane for lane in LANES]
    assert masked("v_add_u32_e32 v4, v3, v3; ds_permute_b32 v2, v4, v1 offset:8", mask, ["v2"])["v2"] == due


@pytest.mark.parametrize("mnemonic", SWAPS)
def test_swaps_exchange_parts_of_two_registers(mnemonic):
    outcome = masked(f"{mnemonic} v1, v2", ALL, ["v1", "v2"])
    assert list(zip(outcome["v1"], outcome["v2"], strict=True)) == [SWAPS[mnemonic](lane) for lane in LANES]


@pytest.mark.parametrize(("code", "masks", "due"), READS)
def test_each_wave_reads_its_own_lane(code, masks, due):
    assert masked(code, masks, ["s6"], waves=4)["s6"] == due


def test_writelane_writes_even_a_disabled_lane():
    due = [7 if lane == 40 else 100 + lane for lane in LANES]
    assert masked("v_writelane_b32 v1, 7, 40", 0, ["v1"])["v1"] == due
