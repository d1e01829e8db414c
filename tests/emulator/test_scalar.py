"""The scalar unit against the ISA's description. Each wave gets operands of its own."""

import operator
import re

import pytest
from isa_values import (
    CASES,
    decode,
    encode,
    leading_signs,
    leading_zeros,
    operands,
    register,
    reverse,
    signed,
    trailing_zeros,
)
from tiny_kernels import run

from gemmcheck.emulator.isa import cdna5, scalar

LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: a ^ ~b,
}
ORDER = {"lg": operator.ne} | {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")}
# What SCC becomes, if not a function of the sources.
KEPT, NONZERO, OVERFLOW = "kept", "nonzero", "overflow"


def signed_field(value, place, size):
    length = place >> 16 & 0x7F
    return signed(value >> place % size, length) if length else 0


def sized(n):
    u, i = f"u{n}", f"i{n}"
    return {
        **{f"s_{name}_b{n}": (f"{u} {u} {u}", logic, NONZERO) for name, logic in LOGIC.items()},
        f"s_mov_b{n}": (f"{u} {u}", lambda a: a, KEPT),
        f"s_not_b{n}": (f"{u} {u}", lambda a: ~a, NONZERO),
        f"s_brev_b{n}": (f"{u} {u}", lambda a: reverse(a, n), KEPT),
        f"s_cselect_b{n}": (f"{u} {u} {u} u1", lambda a, b, scc: a if scc else b, KEPT),
        f"s_lshl_b{n}": (f"{u} {u} u32", lambda a, b: a << b % n, NONZERO),
        f"s_lshr_b{n}": (f"{u} {u} u32", lambda a, b: a >> b % n, NONZERO),
        f"s_ashr_i{n}": (f"{i} {i} u32", lambda a, b: a >> b % n, NONZERO),
        f"s_bcnt1_i32_b{n}": (f"u32 {u}", int.bit_count, NONZERO),
        f"s_ff1_i32_b{n}": (f"i32 {u}", trailing_zeros, KEPT),
        f"s_flbit_i32_b{n}": (f"i32 {u}", lambda a: leading_zeros(a, n), KEPT),
        f"s_bfe_u{n}": (f"{u} {u} u32", lambda a, b: (a >> b % n) % 2 ** (b >> 16 & 0x7F), NONZERO),
        f"s_bfe_i{n}": (f"{i} {i} u32", lambda a, b: signed_field(a, b, n), NONZERO),
    }


# The types of the result and the sources (u1 is SCC), the result, and SCC.
ARITHMETIC = {
    **sized(32),
    **sized(64),
    **{f"s_add_{t}": (f"{t} {t} {t}", operator.add, OVERFLOW) for t in ("u32", "i32")},
    **{f"s_sub_{t}": (f"{t} {t} {t}", operator.sub, OVERFLOW) for t in ("u32", "i32")},
    **{f"s_min_{t}": (f"{t} {t} {t}", min, operator.lt) for t in ("u32", "i32")},
    **{f"s_max_{t}": (f"{t} {t} {t}", max, operator.ge) for t in ("u32", "i32")},
    **{f"s_mul_hi_{t}": (f"{t} {t} {t}", lambda a, b: a * b >> 32, KEPT) for t in ("u32", "i32")},
    **{f"s_lshl{n}_add_u32": ("u32 u32 u32", lambda a, b, n=n: a * 2**n + b, OVERFLOW) for n in (1, 2, 3, 4)},
    "s_addc_u32": ("u32 u32 u32 u1", lambda a, b, scc: a + b + scc, OVERFLOW),
    "s_subb_u32": ("u32 u32 u32 u1", lambda a, b, scc: a - b - scc, OVERFLOW),
    "s_mul_i32": ("i32 i32 i32", operator.mul, KEPT),
    "s_abs_i32": ("i32 i32", abs, NONZERO),
    "s_flbit_i32": ("i32 i32", leading_signs, KEPT),
    "s_sext_i32_i8": ("i32 u32", lambda a: signed(a, 8), KEPT),
    "s_sext_i32_i16": ("i32 u32", lambda a: signed(a, 16), KEPT),
    "s_bfm_b32": ("u32 u32 u32", lambda a, b: (2 ** (a % 32) - 1) * 2 ** (b % 32), KEPT),
    "s_pack_ll_b32_b16": ("u32 u32 u32", lambda a, b: a % 65536 + b % 65536 * 65536, KEPT),
    "s_pack_lh_b32_b16": ("u32 u32 u32", lambda a, b: a % 65536 + b // 65536 * 65536, KEPT),
    "s_pack_hh_b32_b16": ("u32 u32 u32", lambda a, b: a // 65536 + b // 65536 * 65536, KEPT),
}
CDNA5 = {
    "s_add_nc_u64": ("u64 u64 u64", operator.add, KEPT),
    "s_sub_nc_u64": ("u64 u64 u64", operator.sub, KEPT),
    "s_mul_u64": ("u64 u64 u64", operator.mul, KEPT),
    "s_pack_hl_b32_b16": ("u32 u32 u32", lambda a, b: a // 65536 + b % 65536 * 65536, KEPT),
}
COMPARISONS = {
    **{f"s_cmp_{name}_{t}": (f"{t} {t}", holds) for name, holds in ORDER.items() for t in ("u32", "i32")},
    **{f"s_cmp_{name}_u64": ("u64 u64", ORDER[name]) for name in ("eq", "lg")},
    **{
        f"s_bitcmp{bit}_b{n}": (f"u{n} u32", lambda a, b, bit=bit, n=n: a >> b % n & 1 == bit)
        for bit in (0, 1)
        for n in (32, 64)
    },
}
# The type of the register and the constant, then the register and SCC afterwards (None: as before).
WITH_CONSTANT = {
    "s_movk_i32": ("i", lambda d, k: (k, None)),
    "s_addk_i32": ("i", lambda d, k: (d + k, d + k != signed(d + k, 32))),
    "s_mulk_i32": ("i", lambda d, k: (d * k, None)),
    "s_bitset0_b32": ("u", lambda d, k: (d & ~(2 ** (k % 32)), None)),
    "s_bitset1_b32": ("u", lambda d, k: (d | 2 ** (k % 32), None)),
    **{
        f"s_cmpk_{name}_{sign}32": (sign, lambda d, k, holds=holds: (d, holds(d, k)))
        for name, holds in ORDER.items()
        for sign in "ui"
    },
}
SAVING_EXEC = {f"s_{name}_saveexec_b64": logic for name, logic in LOGIC.items()}
MOVING_IF = {"s_cmov_b32": "u32", "s_cmov_b64": "u64"}
SCC_BEFORE = [case % 3 % 2 for case in range(CASES)]


def results(instruction, inputs, result="s4", on="gfx942"):
    """The result and SCC afterwards, for each case."""
    code = f"s_cmp_eq_u32 s20, 1; {instruction}; s_cselect_b32 s21, 1, 0"
    threads = 128 if on == "gfx1250" else 256
    outcome = run(
        code, inputs | {"s20": SCC_BEFORE}, [result, "s21"], on=on, groups=CASES // 4, threads=threads
    )
    return list(zip(outcome[result], outcome["s21"], strict=True))


def sources(kinds):
    return {
        register("s", 10 + 2 * index, kind): column
        for index, (kind, column) in enumerate(zip(kinds, operands(*kinds), strict=True))
    }


def test_every_scalar_instruction_has_a_case():
    """Those on floats are tested beside the vector unit's."""
    tested = {*ARITHMETIC, *CDNA5, *COMPARISONS, *WITH_CONSTANT, *SAVING_EXEC, *MOVING_IF}
    tested |= {name.replace("b64", "b32") for name in SAVING_EXEC}
    assert tested == {name for name in scalar.DECODERS if not re.search("f(16|32)", name)}


@pytest.mark.parametrize(
    ("on", "mnemonic"),
    [*(("gfx942", each) for each in ARITHMETIC), *(("gfx1250", each) for each in ARITHMETIC | CDNA5)],
)
def test_arithmetic_gives_its_result_and_scc(on, mnemonic):
    signature, function, rule = (ARITHMETIC | CDNA5)[mnemonic]
    mnemonic = cdna5.name_of(mnemonic) if on == "gfx1250" else mnemonic
    kind, *kinds = signature.split()
    inputs, result = sources([each for each in kinds if each != "u1"]), register("s", 4, kind)
    due = []
    for row in zip(*inputs.values(), SCC_BEFORE, strict=True):
        values = list(map(decode, kinds, row))
        exact = function(*values)
        bits = encode(kind, exact)
        named = {KEPT: row[-1], NONZERO: bits != 0, OVERFLOW: decode(kind, bits) != exact}
        due.append((bits, named[rule] if rule in named else rule(*values)))
    assert results(f"{mnemonic} {result}, {', '.join(inputs)}", inputs, result, on) == due


@pytest.mark.parametrize("mnemonic", COMPARISONS)
def test_comparisons_set_scc(mnemonic):
    signature, holds = COMPARISONS[mnemonic]
    inputs = sources(signature.split())
    due = [holds(*map(decode, signature.split(), row)) for row in zip(*inputs.values(), strict=True)]
    assert [scc for _, scc in results(f"{mnemonic} {', '.join(inputs)}", inputs)] == due


@pytest.mark.parametrize("constant", [0x1F, 0x8000, 0xFFFE])
@pytest.mark.parametrize("mnemonic", WITH_CONSTANT)
def test_a_short_constant_is_extended_as_the_name_says(mnemonic, constant):
    sign, function = WITH_CONSTANT[mnemonic]
    [column] = operands("u32")
    due = []
    for bits, before in zip(column, SCC_BEFORE, strict=True):
        value, scc = function(decode(f"{sign}32", bits), decode(f"{sign}16", constant))
        due.append((encode("u32", value), before if scc is None else scc))
    assert results(f"{mnemonic} s4, {constant:#x}", {"s4": column}) == due


@pytest.mark.parametrize("mnemonic", MOVING_IF)
def test_a_conditional_move_keeps_the_register_unless_scc_is_set(mnemonic):
    inputs = sources([MOVING_IF[mnemonic]] * 2)
    due = [(new if scc else old, scc) for old, new, scc in zip(*inputs.values(), SCC_BEFORE, strict=True)]
    assert results(f"{mnemonic} {', '.join(inputs)}", inputs, next(iter(inputs))) == due


@pytest.mark.parametrize("mnemonic", SAVING_EXEC)
def test_saveexec_returns_the_old_mask_and_sets_the_new(mnemonic):
    inputs = sources(["u64", "u64"])
    code = f"s_mov_b64 exec, s[12:13]; {mnemonic} s[4:5], s[10:11]; s_mov_b64 s[6:7], exec"
    after = [encode("u64", SAVING_EXEC[mnemonic](*row)) for row in zip(*inputs.values(), strict=True)]
    assert results(code, inputs, "s[4:7]") == [
        (old | new << 64, new != 0) for old, new in zip(inputs["s[12:13]"], after, strict=True)
    ]


@pytest.mark.parametrize(
    ("instruction", "due"),
    [
        ("s_mov_b64 s[4:5], -16", -16),
        ("s_mov_b64 s[4:5], 0xffffff9c", 0xFFFFFF9C),
        ("s_mov_b64 s[4:5], -100", 0xFFFFFF9C),
        ("s_ashr_i64 s[4:5], 0xffffff9c, 1", -50),
        ("s_mov_b64 s[4:5], 1.0", 0x3FF0 << 48),
    ],
)
def test_a_literal_is_sign_extended_to_64_bits_by_signed_instructions_only(instruction, due):
    assert run(instruction, outputs=["s[4:5]"])["s[4:5]"] == [due % 2**64]


def test_a_pair_and_its_halves_are_the_same_registers():
    code = "s_mov_b64 s[4:5], -1; s_mov_b32 s5, 2; s_lshr_b64 s[6:7], s[4:5], 1; s_mov_b32 s8, s6"
    outcome = run(code, outputs=["s7", "s8"])
    assert (outcome["s7"], outcome["s8"]) == ([1], [0x7FFFFFFF])


@pytest.mark.parametrize("mnemonic", SAVING_EXEC)
def test_saveexec_in_a_wave_of_32(mnemonic):
    inputs, name = sources(["u32", "u32"]), cdna5.name_of(mnemonic.replace("b64", "b32"))
    code = f"s_mov_b32 exec_lo, s12; {name} s4, s10; s_mov_b32 s5, exec_lo"
    after = [encode("u32", SAVING_EXEC[mnemonic](*row)) for row in zip(*inputs.values(), strict=True)]
    assert results(code, inputs, "s[4:5]", "gfx1250") == [
        (old | new << 32, new != 0) for old, new in zip(inputs["s12"], after, strict=True)
    ]
