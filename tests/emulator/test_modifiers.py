"""Sign modifiers, clamping, constants, SDWA, `op_sel`, the subnormal mode and disabled lanes."""

import pytest
from isa_lanewise import BEFORE, check
from isa_values import decode, encode, flushed, fma, signed
from tiny_kernels import run

PARTS = {"DWORD": (0, 32), "WORD_0": (0, 16), "WORD_1": (16, 16)} | {
    f"BYTE_{n}": (8 * n, 8) for n in range(4)
}
F2, U2 = "f32 < f32 f32", "u32 < u32 u32"
OLD = BEFORE % 2**32


def part(value, name):
    offset, size = PARTS[name]
    return (value >> offset) % 2**size


def sdwa(destination="DWORD", unused="PAD", first="DWORD", second="DWORD"):
    return f"dst_sel:{destination} dst_unused:UNUSED_{unused} src0_sel:{first} src1_sel:{second}"


CASES = {
    "v_add_f32_e64 {}, -{}, |{}|": (F2, lambda a, b: -a + abs(b)),
    "v_mul_f16_e64 {}, -|{}|, {}": ("f16 < f16 f16", lambda a, b: -abs(a) * b),
    "v_fma_f32 {}, {}, {}, neg(0)": (F2, lambda a, b: fma(a, b, -0.0)),
    "v_fma_f32 {}, {}, -|-2.0|, {}": (F2, lambda a, b: fma(a, -2.0, b)),
    "v_cndmask_b32_e64 {}, -{}, |{}|, {}": (f"{U2} u1", lambda a, b, mask: b % 2**31 if mask else a ^ 2**31),
    "v_pack_b32_f16 {}, -{}, {} op_sel:[0,1,0]": (U2, lambda a, b: (a ^ 0x8000) % 65536 | b & 0xFFFF0000),
    "v_pack_b32_f16 {}, {}, 1.0": ("u32 < u16", lambda a: a | 0x3C000000),
    "v_add_f32_e64 {}, {}, {} clamp": (F2, lambda a, b: min(a + b, 1.0) if a + b > 0 else 0.0),
    "v_add_u32_e64 {}, {}, {} clamp": (U2, lambda a, b: min(a + b, 2**32 - 1)),
    "v_sub_u32_e64 {}, {}, {} clamp": (U2, lambda a, b: max(a - b, 0)),
    "v_mul_f16_e32 {}, -4.0, {}": ("f16 < f16", lambda a: -4 * a),
    "v_mul_f16_e32 {}, 0x4200, {}": ("f16 < f16", lambda a: 3 * a),
    "v_mul_f32_e32 {}, 0.15915494, {}": ("f32 < f32", lambda a: decode("f32", 0x3E22F983) * a),
    "v_add_f32_e32 {}, 1, {}": ("f32 < f32", lambda a: 2.0**-149 + a),
    "v_xor_b32_e32 {}, 2.0, {}": ("u32 < u32", lambda a: a ^ 0x40000000),
    "v_add_u16_e32 {}, -3, {}": ("u16 < u16", lambda a: a - 3),
    "v_cmp_lt_i64_e32 vcc, 0xffffff9c, {1}; s_mov_b64 {0}, vcc": ("u1 < i64", lambda a: a > -100),
    "v_cmp_lt_u64_e32 vcc, 0xffffff9c, {1}; s_mov_b64 {0}, vcc": ("u1 < u64", lambda a: a > 0xFFFFFF9C),
    "v_mad_u16 {}, {}, {}, 5 op_sel:[1,0,0,1]": (U2, lambda a, b: ((a >> 16) * b + 5) << 16 | OLD % 65536),
    "v_cmp_lt_u32_sdwa {}, {}, {} src0_sel:BYTE_1 src1_sel:WORD_1": (
        "u1 < u32 u32",
        lambda a, b: part(a, "BYTE_1") < b >> 16,
    ),
    "v_cvt_f32_f16_sdwa {}, -{} dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1": (
        "f32 < u32",
        lambda a: -decode("f16", a >> 16),
    ),
    "v_cvt_f16_f32_sdwa {}, {} dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:DWORD": (
        "u32 < f32",
        lambda a: encode("f16", a) << 16,
    ),
    f"v_add_u16_sdwa {{}}, {{}}, {{}} {sdwa(first='WORD_1')}": (U2, lambda a, b: ((a >> 16) + b) % 65536),
}


@pytest.mark.parametrize("code", CASES)
def test_modifiers_and_constants(code):
    check(code, *CASES[code], template=code)


@pytest.mark.parametrize("name", PARTS)
def test_sdwa_reads_a_part_with_or_without_its_sign(name):
    code = f"v_sub_u32_sdwa {{}}, sext({{}}), {{}} {sdwa(first=name, second=name)}"
    check(code, U2, lambda a, b: signed(part(a, name), PARTS[name][1]) - part(b, name), template=code)


@pytest.mark.parametrize("unused", ["PAD", "PRESERVE"])
@pytest.mark.parametrize("name", PARTS)
def test_sdwa_writes_a_part_and_pads_or_preserves_the_rest(name, unused):
    offset, size = PARTS[name]
    rest = OLD - (part(OLD, name) << offset) if unused == "PRESERVE" else 0
    check("v_add_u32_sdwa", U2, lambda a, b: (a + b) % 2**size << offset | rest, suffix=sdwa(name, unused))


def test_the_descriptor_can_flush_f32_subnormals_in_and_out():
    check("v_mul_f32", F2, lambda a, b: flushed(flushed(a) * flushed(b)), float_denorm_mode_32=0)
    check("v_mov_b32", "f32 < f32", lambda a: a, float_denorm_mode_32=0)


@pytest.mark.parametrize(("mnemonic", "value"), [("v_exp_f32", -130), ("v_rcp_f32", 1.5 * 2.0**127)])
def test_approximations_give_no_subnormals_in_any_mode(mnemonic, value):
    assert run(f"{mnemonic} v4, v1", {"v1": encode("f32", value)}, ["v4"])["v4"][0] == 0


def test_disabled_lanes_keep_their_registers_and_compare_as_false():
    mask = 0xF0F0_0000_0000_FF01
    code = "s_mov_b64 exec, s[4:5]; v_add_co_u32_e32 v1, vcc, -1, v1; v_cmp_eq_u32_e64 s[6:7], v0, v0"
    outcome = run(code, {"s[4:5]": mask, "v1": 9, "vcc": 2**64 - 1}, ["v1", "vcc", "s[6:7]"])
    assert outcome["v1"] == [9 - (mask >> lane & 1) for lane in range(64)]
    assert outcome["vcc"] == outcome["s[6:7]"] == [mask]
