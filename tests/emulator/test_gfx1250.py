"""What is new in gfx1250's instructions, against AMD's manual. The arithmetic is beside the others'."""

import itertools
import random
import re

import numpy as np
import pytest
from isa_values import encode
from tiny_kernels import DATA, hazards, run

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa import tensor

LANES = list(range(32))
NOWHERE, NAN = 0x7FFFFFFF, 0x7FC00000
BYTES = np.array([random.Random(at).randrange(1, 255) for at in range(4096)], np.uint8)


def wave(code, inputs=None, outputs=(), **options):
    return run(code, inputs, outputs, **{"on": "gfx1250", "threads": 32, **options})


def number(data):
    return int.from_bytes(bytes(data), "little")


def test_a_wave_learns_its_place_from_the_trap_registers():
    seen = wave("s_mov_b32 s4, ttmp9; s_bfe_u32 s5, ttmp8, 0x50019", {}, ["s4", "s5"], groups=2, threads=96)
    assert (seen["s4"], seen["s5"]) == ([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2)


@pytest.mark.parametrize(
    ("code", "due"),
    [
        ("v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1", (5, 3)),
        ("v_dual_add_nc_u32 v1, v1, v2 :: v_dual_sub_nc_u32 v2, v2, v1", (8, 2)),
        ("v_dual_lshlrev_b32 v1, 2, v1 :: v_dual_bitop2_b32 v2, v1, v2 bitop3:0x14", (12, 3 ^ 5)),
        (
            "s_mov_b32 vcc_lo, -1; s_mov_b32 s4, 0; "
            "v_dual_cndmask_b32 v1, 7, v2 :: v_dual_cndmask_b32 v2, 9, v1, s4",
            (5, 9),
        ),
        ("v_mov_b16_e32 v1.h, v2.l; v_mov_b16_e32 v2.l, v1.h", (0x50003, 5)),
        ("v_lshlrev_b32 v1, 16, v1; v_add_nc_u16 v2.h, v1.h, v2.l op_sel:[1,0,1]", (0x30000, 0x80005)),
        ("v_add_co_u32 v1, null, v1, null", (3, 5)),
        ("v_cmpx_gt_u32_e32 v1, v2; v_mov_b32 v1, 0", (3, 5)),
        ("s_mov_b32 vcc_hi, 9; v_cmp_lt_u32_e32 vcc_lo, v1, v2; v_mov_b32 v1, vcc_hi", (9, 5)),
        ("s_mov_b64 s[4:5], 0x700000006; v_dual_mov_b32 v1, s4 :: v_dual_mov_b32 v2, s5", (6, 7)),
        ("s_mov_b64 s[4:5], 0x80000000; s_ashr_i64 s[4:5], 0x80000000, 31; v_mov_b32 v1, s4", (1, 5)),
    ],
)
def test_dual_issue_halves_masks_and_literals(code, due):
    seen = wave(code, {"v1": 3, "v2": 5}, ["v1", "v2"])
    assert {*zip(seen["v1"], seen["v2"], strict=True)} == {due}


@pytest.mark.parametrize(("value", "due"), [(1, 2), (3, 3), (5, 4), (float("nan"), 2)])
def test_a_median_clamps(value, due):
    seen = wave("v_med3_num_f32 v1, v1, 2.0, 4.0", {"v1": encode("f32", value)}, ["v1"])
    assert set(seen["v1"]) == {encode("f32", due)}


def test_one_scalar_word_serves_both_halves_of_a_packed_f32():
    inputs = {"v[2:3]": encode("f32", 3) | encode("f32", 5) << 32, "s4": encode("f32", 2), "s5": 0}
    seen = wave("v_pk_mul_f32 v[2:3], v[2:3], s[4:5]", inputs, ["v[2:3]"])["v[2:3]"]
    assert set(seen) == {encode("f32", 6) | encode("f32", 10) << 32}


def test_each_role_has_a_bank_of_its_own():
    fills = [f"s_set_vgpr_msb {bank << 6}; v_mov_b32 v1, {10**bank}" for bank in range(4)]
    # The sources come from banks 1, 2 and 3 in turn.
    code = (
        f"{'; '.join(fills)}; s_set_vgpr_msb {0b00111001}; v_mad_u32 v2, v1, v1, v1; v_sub_nc_u32 v3, v1, v1"
    )
    seen = wave(f"{code}; s_set_vgpr_msb 0", {}, ["v1", "v2", "v3"])
    assert (seen["v1"][0], seen["v2"][0], seen["v3"][0]) == (1, 2000, 2**32 - 90)


@pytest.mark.parametrize(("mnemonic", "other_row"), [("v_permlane16_b32", 0), ("v_permlanex16_b32", 16)])
def test_each_lane_of_a_row_chooses_where_it_reads(mnemonic, other_row):
    choices = [lane * 7 % 16 for lane in range(16)]
    inputs = {"v1": LANES, "s[4:5]": sum(each << 4 * lane for lane, each in enumerate(choices))}
    seen = wave(f"{mnemonic} v2, v1, s4, s5", inputs, ["v2"])["v2"]
    assert seen == [lane & 16 ^ other_row | choices[lane % 16] for lane in LANES]


@pytest.mark.parametrize(
    ("control", "source"),
    [("row_share:5", lambda lane: lane & 16 | 5), ("row_xmask:6", lambda lane: lane ^ 6)],
)
def test_new_controls_of_dpp(control, source):
    code = f"v_mov_b32_dpp v2, v1 {control} row_mask:0xf bank_mask:0xf"
    assert wave(code, {"v1": LANES}, ["v2"])["v2"] == list(map(source, LANES))


@pytest.mark.parametrize(("name", "due"), [("u8", 0x81), ("i8", -127), ("u16", 0x8281), ("i16", -0x7D7F)])
def test_short_scalar_loads(name, due):
    code = f"s_load_{name} s4, {DATA}, 0x2; s_wait_kmcnt 0x0"
    assert wave(code, {}, ["s4"], data=np.array([0, 0, 0x81, 0x82], np.uint8))["s4"] == [due % 2**32]


def test_offsets_may_be_scaled_and_a_vector_offset_is_signed():
    code = f"""s_load_b96 s[4:6], {DATA}, s8 offset:0x4 scale_offset; s_wait_kmcnt 0x0
        s_add_nc_u64 s[10:11], {DATA}, 0x400; global_load_b64 v[2:3], v1, s[10:11] offset:4 scale_offset"""
    seen = wave(code, {"s8": 2, "v1": [-lane for lane in LANES]}, ["s[4:6]", "v[2:3]"], data=BYTES)
    assert seen["s[4:6]"] == [number(BYTES[28:40])]
    assert seen["v[2:3]"] == [number(BYTES[1028 - 8 * lane :][:8]) for lane in LANES]


def buffer_of(records):
    return f"s_or_b64 s[8:9], {DATA}, {(records % 128) << 57:#x}; s_mov_b64 s[10:11], {records >> 7:#x}"


def test_a_buffers_record_count_has_45_bits_and_its_offset_does_not_wrap():
    offsets = [0, 120, 124, 2**32 - 8] * 8
    code = f"{buffer_of(132)}; buffer_load_b32 v2, v1, s[8:11], null offen offset:8"
    seen = wave(code, {"v1": offsets}, ["v2"], data=BYTES)["v2"]
    assert seen == [number(BYTES[8:12]), number(BYTES[128:132]), 0, 0] * 8


@pytest.mark.parametrize("size", [1, 4, 8, 16])
def test_an_asynchronous_load_scatters_and_a_dropped_lane_reads_nothing(size):
    places = [NOWHERE - 32 if lane == 5 else 16 * (31 - lane) for lane in LANES]
    sources = [1 << 20 if lane == 5 else 20 * lane for lane in LANES]
    code = f"""ds_store_b128 v3, v[8:11] offset:32; ds_store_b32 v4, v4; s_wait_dscnt 0x0
        global_load_async_to_lds_b{8 * size} v1, v2, {DATA} offset:32; s_wait_asynccnt 0x0
        ds_load_b128 v[8:11], v3 offset:32"""
    inputs = {
        "v1": places,
        "v2": sources,
        "v3": [16 * (31 - lane) for lane in LANES],
        "v4": NOWHERE,
        "v[8:11]": 0,
    }
    seen = wave(code, inputs, ["v[8:11]"], data=BYTES, lds=544)["v[8:11]"]
    assert seen == [number(BYTES[32 + 20 * lane :][:size]) * (lane != 5) for lane in LANES]


@pytest.mark.parametrize(
    ("mnemonic", "item", "source_lane"),
    [
        ("ds_load_tr16_b128", 2, lambda lane, n: lane // 8 * 8 + n),
        ("ds_load_tr8_b64", 1, lambda lane, n: lane // 16 * 16 + lane // 8 % 2 * 4 + n % 4 + n // 4 * 8),
    ],
)
def test_a_transposing_load(mnemonic, item, source_lane):
    rows, result = BYTES[:512].reshape(32, 16), f"v[8:{7 + 2 * item}]"
    code = f"ds_store_b128 v1, v[4:7]; {mnemonic} {result}, v1"
    seen = wave(
        code, {"v1": [16 * lane for lane in LANES], "v[4:7]": list(map(number, rows))}, [result], lds=512
    )
    assert seen[result] == [
        number(np.concatenate([rows[source_lane(lane, n), item * (lane % 8) :][:item] for n in range(8)]))
        for lane in LANES
    ]


def descriptor(item, sizes, tile, strides, *, lds=0, pad=None, count=1, more=0):
    """Sizes go from the innermost dimension on. `pad` is an interval and an amount, in words."""
    sizes, tile, strides = ([*each, 0, 0, 0, 0][:5] for each in (sizes, tile, strides))
    first = (item.bit_length() - 1) << 16 | sizes[0] << 48 | sizes[1] << 80 | more
    first |= tile[0] << 112 | tile[1] << 128 | tile[2] << 144 | strides[0] << 160 | strides[1] << 208
    if pad:
        first |= 1 << 20 | (pad[0].bit_length() - 2) << 22 | (pad[1] - 1) << 25
    second = sizes[2] | sizes[3] << 32 | strides[2] << 64 | tile[3] << 112
    third = strides[3] | sizes[4] << 48 | tile[4] << 80
    return {"s[8:9]": count | lds << 32, "s[12:19]": first, "s[20:23]": second, "s[24:27]": third}


def moving(mnemonic, rank):
    groups = "s[8:11], s[12:19]" + ", s[20:23], s[24:27]" * (rank > 2)
    return f"s_or_b64 s[10:11], {DATA}, 0x8000000000000000; {mnemonic} {groups}; s_wait_tensorcnt 0x0"


def places_in(item, sizes, tile, strides):
    """For each byte of the tile, where it lies in the tensor; None if it is outside."""
    for index in itertools.product(*map(range, reversed(tile))):
        index = index[::-1]
        start = item * sum(map(int.__mul__, index, [1, *strides]))
        is_inside = all(map(int.__lt__, index, sizes))
        yield from (start + byte if is_inside else None for byte in range(item))


TILES = [
    (2, (100, 100), (16, 8), (40,)),
    (2, (8, 5), (16, 8), (40,)),
    (2, (7, 5), (16, 8), (41,)),
    (1, (13, 9), (20, 3), (33,)),
    (4, (3, 0), (4, 4), (9,)),
    (8, (3, 2, 2), (4, 3, 3), (5, 17)),
    (1, (9, 2, 9, 1, 9), (4, 3, 2, 2, 2), (5, 20, 70, 300)),
]
WHOLE_LDS = {"v1": [16 * lane for lane in LANES], "v[4:7]": 2**128 - 1}


def test_every_tensor_instruction_has_a_case():
    assert set(tensor.DECODERS) == {"tensor_load_to_lds", "tensor_store_from_lds"}


@pytest.mark.parametrize("pad", [None, (2, 1), (16, 4)])
@pytest.mark.parametrize("shape", TILES)
def test_a_tile_is_loaded_with_zeros_outside_the_tensor_and_skips_its_padding(shape, pad):
    due = [255] * 512
    for byte, place in enumerate(places_in(*shape)):
        due[16 + byte + (byte // (4 * pad[0]) * 4 * pad[1] if pad else 0)] = (
            0 if place is None else BYTES[place]
        )
    code = f"""ds_store_b128 v1, v[4:7]; s_wait_dscnt 0x0; s_mov_b32 exec_lo, 0
        {moving("tensor_load_to_lds", len(shape[1]))}; s_mov_b32 exec_lo, -1; ds_load_b128 v[4:7], v1"""
    seen = wave(code, WHOLE_LDS | descriptor(*shape, lds=16, pad=pad), ["v[4:7]"], data=BYTES, lds=512)
    assert seen["v[4:7]"] == [number(due[16 * lane :][:16]) for lane in LANES]


@pytest.mark.parametrize("shape", TILES)
def test_a_tile_is_stored_only_inside_the_tensor(shape):
    data, due = np.zeros(1024, np.uint8), np.zeros(1024, np.uint8)
    for byte, place in enumerate(places_in(*shape)):
        if place is not None:
            due[place] = BYTES[byte]
    inputs = WHOLE_LDS | {"v[4:7]": list(map(number, BYTES[:512].reshape(32, 16)))} | descriptor(*shape)
    code = f"ds_store_b128 v1, v[4:7]; s_wait_dscnt 0x0; {moving('tensor_store_from_lds', len(shape[1]))}"
    assert wave(code, inputs, data=data, lds=512).faults == []
    assert data.tolist() == due.tolist()


@pytest.mark.parametrize(
    ("options", "operands"),
    [({"lds": 272}, {"lds"}), ({}, {"data"}), ({"lds": 272, "count": 0}, set())],
    ids=["past the LDS", "past the operand", "switched off"],
)
def test_a_tile_is_checked_against_exact_bounds(options, operands):
    data = BYTES[: 591 if not options else 592]
    outcome = wave(moving("tensor_load_to_lds", 2), descriptor(*TILES[0], **options), data=data, lds=512)
    assert {fault.facts["operand"] for fault in outcome.faults} == operands


@pytest.mark.parametrize(
    ("code", "inputs", "cause"),
    [
        (moving("tensor_load_to_lds", 2), descriptor(*TILES[0], more=3), "mode of the tensor data mover"),
        (
            moving("tensor_load_to_lds", 2),
            descriptor(*TILES[0], more=1 << 19),
            "mode of the tensor data mover",
        ),
        (moving("tensor_load_to_lds", 2), descriptor(*TILES[0], count=1 | 1 << 31), "mode of the tensor"),
        (f"{buffer_of(4)}; buffer_load_b64 v[2:3], off, s[8:11], null", {}, "partly outside"),
        ("s_mov_b32 exec_lo, 1; v_wmma_f32_16x16x4_f32 v[0:7], v[8:9], v[8:9], 0", {}, "lanes disabled"),
        ("v_med3_num_f32 v1, 1.0, 2.0, v2", {"v2": NAN}, "a NaN as a bound"),
        ("s_barrier_signal 3", {}, "this barrier"),
        ("v_mov_b32 v1, a1", {}, "the operand a1"),
        ("s_cbranch_scc0 .LBB0_1; s_set_vgpr_msb 1; .LBB0_1:; v_mov_b32 v1, v2", {}, "depend on the path"),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1; s_set_vgpr_msb 1; v_mov_b32 v1, v2",
            {},
            "on timing",
        ),
    ],
)
def test_what_is_not_established_is_refused(code, inputs, cause):
    with pytest.raises(Unsupported, match=re.escape(cause)):
        wave(code, inputs, data=BYTES, lds=512)


WRITE, READ = "ds_store_b32 v1, v0", "ds_load_b32 v3, v2; s_wait_dscnt 0x0"
SIGNAL, WAIT, DONE = "s_barrier_signal -1", "s_barrier_wait -1", "s_wait_dscnt 0x0"


@pytest.mark.parametrize(
    ("steps", "due"),
    [
        ([WRITE, DONE, SIGNAL, WAIT, READ], set()),
        ([WRITE, SIGNAL, DONE, WAIT, READ], {"write-crosses-barrier"}),
        ([SIGNAL, WRITE, DONE, WAIT, READ], {"write-crosses-barrier"}),
        ([WRITE, DONE, SIGNAL, READ, WAIT], {"no-barrier"}),
        ([SIGNAL, READ, WAIT, WRITE], {"read-crosses-barrier"}),
        ([SIGNAL, WRITE, DONE, WAIT, SIGNAL, WAIT, READ], set()),
    ],
)
def test_a_split_barrier_orders_what_ended_before_the_signal_with_what_follows_the_wait(steps, due):
    inputs = {"v1": [4 * thread for thread in range(64)], "v2": [4 * (thread ^ 32) for thread in range(64)]}
    faults = wave("; ".join(steps), inputs, threads=64, lds=256).faults
    assert {fault.facts["symptom"] for fault in faults} == due


@pytest.mark.parametrize(
    ("steps", "kind"), [([WAIT], "crash"), ([SIGNAL, SIGNAL, WAIT], "race"), ([SIGNAL], "race")]
)
def test_the_halves_of_a_barrier_must_pair_unless_the_wave_is_alone(steps, kind):
    assert [fault.kind for fault in wave("; ".join(steps), threads=64).faults] == [kind]
    assert wave("; ".join(steps)).faults == []


@pytest.mark.parametrize(
    ("mnemonic", "registers", "slots"),
    [
        ("v_wmma_f32_16x16x32_bf16", 8, 4),
        ("v_wmma_f32_16x16x64_fp8_bf8", 8, 1),
        ("v_wmma_f32_16x16x128_fp8_fp8", 16, 3),
        ("v_wmma_i32_16x16x64_iu8", 8, 8),
    ],
)
def test_a_wmma_needs_the_vector_instructions_that_the_manual_lists(mnemonic, registers, slots):
    def wmma(result, a):
        return (
            f"{mnemonic} v[{result}:{result + 7}], v[{a}:{a + registers - 1}], v[32:{31 + registers}], v[0:7]"
        )

    for second, needed, symptom in [
        ("v_mov_b32 v60, v1", slots, "wmma-result"),
        ("v_dual_mov_b32 v60, 0 :: v_dual_mov_b32 v17, 0", slots, "wmma-source"),
        (wmma(64, 0), slots + 1, "wmma-result"),
    ]:
        assert hazards([wmma(0, 16), *["v_nop"] * needed, second], on="gfx1250") == []
        assert hazards([wmma(0, 16), *["v_nop"] * (needed - 1), "s_nop 7", second], on="gfx1250") == [symptom]
    assert hazards([wmma(0, 16), wmma(0, 16)], on="gfx1250") == []


@pytest.mark.parametrize(
    ("written", "store", "clashes"),
    [
        ("v0.h", "ds_store_b16 v1, v0", False),
        ("v0.l", "ds_store_b16 v1, v0", True),
        ("v0.h", "ds_store_b16_d16_hi v1, v0", True),
        ("v0.l", "buffer_store_d16_hi_b16 v0, v1, s[8:11], null offen", False),
        ("v0.h", "ds_store_b32 v1, v0", True),
        ("v0.h", "ds_store_b16 v0, v0", True),
    ],
)
def test_a_store_waits_only_for_the_halves_that_it_reads(written, store, clashes):
    mode = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
    found = hazards([mode, f"v_mov_b16_e32 {written}, v2.l", store], on="gfx1250")
    assert found == ["va_vdst"] * clashes
