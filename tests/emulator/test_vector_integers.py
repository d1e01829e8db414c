"""The vector unit's integer instructions against the ISA's description, one lane at a time."""

import operator

import pytest
from isa_lanewise import check
from isa_values import (
    CASES,
    leading_signs,
    leading_zeros,
    operands,
    register,
    reverse,
    signed,
    trailing_zeros,
)
from tiny_kernels import run

from gemmcheck.emulator.isa import cdna5, vector

U1, U2, U3 = "u32 < u32", "u32 < u32 u32", "u32 < u32 u32 u32"
ORDER = {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")}
SUMS = {"add": operator.add, "sub": operator.sub, "subrev": lambda a, b: b - a}


def with_carry(total, bits=32):
    return total, total >> bits & 1


def permute(high, low, selectors):
    data = (high << 32 | low).to_bytes(8, "little")
    choices = [*data, *(255 * (data[at] >> 7) for at in (1, 3, 5, 7)), 0, *[255] * 243]
    return int.from_bytes(bytes(choices[each] for each in selectors.to_bytes(4, "little")), "little")


def by_sign(s):
    low = (lambda a: signed(a, 24)) if s == "i" else (lambda a: a % 2**24)
    two, three = U2.replace("u", s), U3.replace("u", s)
    return {
        f"v_mul_{s}32_{s}24": (two, lambda a, b: low(a) * low(b)),
        f"v_mul_hi_{s}32_{s}24": (two, lambda a, b: low(a) * low(b) >> 32),
        f"v_mad_{s}32_{s}24": (three, lambda a, b, c: low(a) * low(b) + c),
        f"v_mul_hi_{s}32": (two, lambda a, b: a * b >> 32),
        f"v_mad_{s}32_{s}16": (f"{s}32 < {s}16 {s}16 {s}32", lambda a, b, c: a * b + c),
        f"v_mad_{s}64_{s}32": (f"{s}64 u1 < {s}32 {s}32 {s}64", lambda a, b, c: with_carry(a * b + c, 64)),
        f"v_min3_{s}32": (three, min),
        f"v_max3_{s}32": (three, max),
        f"v_med3_{s}32": (three, lambda *values: sorted(values)[1]),
        **{
            f"v_{pick.__name__}_{s}{n}": (f"{s}{n} < {s}{n} {s}{n}", pick)
            for pick in (min, max)
            for n in (16, 32)
        },
        **{
            f"v_cmp_{name}_{s}{n}": (f"u1 < {s}{n} {s}{n}", holds)
            for name, holds in (ORDER | {"ne": operator.ne}).items()
            for n in (16, 32, 64)
        },
    }


def shifts(n):
    count = "u16" if n == 16 else "u32"
    return {
        f"v_lshlrev_b{n}": (f"u{n} < {count} u{n}", lambda a, b: b << a % n),
        f"v_lshrrev_b{n}": (f"u{n} < {count} u{n}", lambda a, b: b >> a % n),
        f"v_ashrrev_i{n}": (f"i{n} < {count} i{n}", lambda a, b: b >> a % n),
    }


PLAIN = {
    **{f"v_{name}_{t}": (f"{t} < {t} {t}", each) for name, each in SUMS.items() for t in ("u16", "u32")},
    **by_sign("u"),
    **by_sign("i"),
    **shifts(16),
    **shifts(32),
    **shifts(64),
    "v_mov_b32": (U1, lambda a: a),
    "v_mov_b64": ("u64 < u64", lambda a: a),
    "v_cndmask_b32": (f"{U2} u1", lambda a, b, mask: b if mask else a),
    "v_not_b32": (U1, lambda a: ~a),
    "v_and_b32": (U2, operator.and_),
    "v_or_b32": (U2, operator.or_),
    "v_xor_b32": (U2, operator.xor),
    "v_xnor_b32": (U2, lambda a, b: a ^ ~b),
    "v_or3_b32": (U3, lambda a, b, c: a | b | c),
    "v_and_or_b32": (U3, lambda a, b, c: (a & b) | c),
    "v_lshl_or_b32": (U3, lambda a, b, c: (a << b % 32) | c),
    "v_bfe_u32": (U3, lambda a, b, c: (a >> b % 32) % 2 ** (c % 32)),
    "v_bfe_i32": ("i32 < i32 u32 u32", lambda a, b, c: signed(a >> b % 32, c % 32) if c % 32 else 0),
    "v_bfi_b32": (U3, lambda a, b, c: c ^ (a & (b ^ c))),
    "v_bfrev_b32": (U1, lambda a: reverse(a, 32)),
    "v_bcnt_u32_b32": (U2, lambda a, b: a.bit_count() + b),
    "v_ffbh_u32": (U1, lambda a: leading_zeros(a, 32)),
    "v_ffbh_i32": ("i32 < i32", leading_signs),
    "v_ffbl_b32": (U1, trailing_zeros),
    "v_alignbit_b32": (U3, lambda a, b, c: (a * 2**32 + b) >> c % 32),
    "v_alignbyte_b32": (U3, lambda a, b, c: (a * 2**32 + b) >> c % 4 * 8),
    "v_perm_b32": (U3, permute),
    "v_add3_u32": (U3, lambda a, b, c: a + b + c),
    "v_xad_u32": (U3, lambda a, b, c: (a ^ b) + c),
    "v_lshl_add_u32": (U3, lambda a, b, c: (a << b % 32) + c),
    "v_add_lshl_u32": (U3, lambda a, b, c: (a + b) << c % 32),
    "v_lshl_add_u64": ("u64 < u64 u32 u64", lambda a, b, c: (a << b % 8 if b % 8 <= 4 else a) + c),
    "v_add_co_u32": ("u32 u1 < u32 u32", lambda a, b: (a + b, a + b >= 2**32)),
    "v_sub_co_u32": ("u32 u1 < u32 u32", lambda a, b: (a - b, b > a)),
    "v_subrev_co_u32": ("u32 u1 < u32 u32", lambda a, b: (b - a, a > b)),
    "v_addc_co_u32": ("u32 u1 < u32 u32 u1", lambda a, b, c: with_carry(a + b + c)),
    "v_subb_co_u32": ("u32 u1 < u32 u32 u1", lambda a, b, c: (a - b - c, b + c > a)),
    "v_subbrev_co_u32": ("u32 u1 < u32 u32 u1", lambda a, b, c: (b - a - c, a + c > b)),
    "v_mul_lo_u16": ("u16 < u16 u16", operator.mul),
    "v_mul_lo_u32": (U2, operator.mul),
    "v_mad_legacy_u16": ("u16 < u16 u16 u16", lambda a, b, c: a * b + c),
}
CDNA5 = {
    "v_mov_b16": ("u16 < u16", lambda a: a),
    "v_cndmask_b16": ("u16 < u16 u16 u1", lambda a, b, mask: b if mask else a),
    "v_not_b16": ("u16 < u16", lambda a: ~a),
    **{f"v_{name}_b16": ("u16 < u16 u16", getattr(operator, f"__{name}__")) for name in ("and", "or", "xor")},
    "v_xor3_b32": (U3, lambda a, b, c: a ^ b ^ c),
    "v_mad_u32": (U3, lambda a, b, c: a * b + c),
    **{f"v_{name}_nc_u64": ("u64 < u64 u64", SUMS[name]) for name in ("add", "sub")},
    "v_mul_u64": ("u64 < u64 u64", operator.mul),
}
for s in "ui":
    CDNA5 |= {
        f"v_cvt_{s}32_{s}16": (f"{s}32 < {s}16", lambda a: a),
        f"v_mad_nc_{s}64_{s}32": (f"{s}64 < {s}32 {s}32 {s}64", lambda a, b, c: a * b + c),
        **{f"v_{pick.__name__}_{s}64": (f"{s}64 < {s}64 {s}64", pick) for pick in (min, max)},
        f"v_minmax_{s}32": (U3.replace("u", s), lambda a, b, c: max(min(a, b), c)),
        f"v_maxmin_{s}32": (U3.replace("u", s), lambda a, b, c: min(max(a, b), c)),
    }


def table_of(table, a, b, c):
    return sum((table >> 4 * (a >> at & 1) + 2 * (b >> at & 1) + (c >> at & 1) & 1) << at for at in range(32))


UPPER = 0xFFFF0000
THROUGH_AGPRS = "v_accvgpr_write_b32 a3, {1}; v_accvgpr_mov_b32 a255, a3; v_accvgpr_read_b32 {0}, a255"
# These need more than a list of registers.
OTHER_FORMS = {
    **{
        f"v_accvgpr_{verb}_b32": (U1, lambda a: a, {"template": THROUGH_AGPRS})
        for verb in ("read", "write", "mov")
    },
    "v_mad_u16": ("u16 < u16 u16 u16", lambda a, b, c: a * b + c, {"kept": UPPER}),
    "v_bitop3_b32": (U3, lambda *abc: table_of(0x6D, *abc), {"suffix": "bitop3:0x6d"}),
    "v_bitop3_b16": (
        "u16 < u16 u16 u16",
        lambda *abc: table_of(0xB2, *abc),
        {"suffix": "bitop3:0xb2", "kept": UPPER},
    ),
}
COUNTING = {"v_mbcnt_lo_u32_b32": 0, "v_mbcnt_hi_u32_b32": 32}
SETTING_EXEC = [name for name in vector.DECODERS if name.startswith("v_cmpx_")]


def test_every_integer_instruction_has_a_case():
    others = {name for name in vector.DECODERS if any(each in name for each in ("f16", "f32", "f64"))}
    assert {*PLAIN, *CDNA5, *OTHER_FORMS, *COUNTING} == set(vector.DECODERS) - others - {*SETTING_EXEC}


@pytest.mark.parametrize("mnemonic", SETTING_EXEC)
def test_cmpx_gives_the_plain_comparison_and_makes_it_the_mask(mnemonic):
    kind = "u64" if mnemonic.endswith("64") else "u32"
    inputs = dict(zip((register("v", first, kind) for first in (10, 12)), operands(kind, kind), strict=True))
    code = f"""s_mov_b32 exec_lo, 0xffff00ff; {mnemonic.replace("cmpx", "cmp")} s[4:5], {", ".join(inputs)}
        {mnemonic} s[6:7], {", ".join(inputs)}; s_mov_b64 s[8:9], exec"""
    outcome = run(code, inputs, ["s[4:5]", "s[6:7]", "s[8:9]"], threads=CASES)
    assert outcome["s[4:5]"] == outcome["s[6:7]"] == outcome["s[8:9]"]


@pytest.mark.parametrize("mnemonic", PLAIN)
def test_each_lane_computes_what_the_isa_says(mnemonic):
    check(mnemonic, *PLAIN[mnemonic])


@pytest.mark.parametrize("mnemonic", OTHER_FORMS)
def test_implied_operands_constants_and_kept_halves(mnemonic):
    signature, function, form = OTHER_FORMS[mnemonic]
    check(mnemonic, signature, function, **form)


@pytest.mark.parametrize("selectors", [0x05040100, 0x07060302, 0x0B0A0908, 0x0C0DFF03, 0x01000706])
def test_perm_with_one_selector_for_all_lanes(selectors):
    code = f"s_mov_b32 s8, {selectors:#x}; v_perm_b32 {{}}, {{}}, {{}}, s8"
    check("v_perm_b32", U2, lambda a, b: permute(a, b, selectors), template=code)


@pytest.mark.parametrize("mnemonic", COUNTING)
def test_mbcnt_counts_the_mask_bits_of_lower_lanes(mnemonic):
    column = operands("u32")[0][:64]
    due = [((mask << COUNTING[mnemonic]) % 2**lane).bit_count() + 7 for lane, mask in enumerate(column)]
    assert run(f"{mnemonic} v4, v1, 7", {"v1": column}, ["v4"])["v4"] == due


@pytest.mark.parametrize("mnemonic", [*CDNA5, *(each for each in PLAIN if cdna5.name_of(each))])
def test_a_wave_of_32_computes_the_same_under_its_own_names(mnemonic):
    check(cdna5.name_of(mnemonic), *(PLAIN | CDNA5)[mnemonic], on="gfx1250")
