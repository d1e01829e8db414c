"""Packed, mixed-precision and dot instructions against the ISA's description."""

import itertools
import operator

import pytest
from isa_lanewise import BEFORE
from isa_values import (
    CASES,
    canonical,
    decode,
    encode,
    fma,
    keeping_nan,
    maximum,
    minimum,
    operands,
    register,
    rounded,
    width,
)
from tiny_kernels import run

from gemmcheck.emulator.isa import packed

PAIRS = {
    **{f"v_pk_add_{t}": (t, 2, operator.add) for t in ("f32", "f16", "u16")},
    **{f"v_pk_mul_{t}": (t, 2, operator.mul) for t in ("f32", "f16")},
    **{f"v_pk_fma_{t}": (t, 3, fma) for t in ("f32", "f16")},
    **{f"v_pk_sub_{t}": (t, 2, operator.sub) for t in ("u16", "i16")},
    **{f"v_pk_min_{t}": (t, 2, minimum) for t in ("f16", "u16", "i16")},
    **{f"v_pk_max_{t}": (t, 2, maximum) for t in ("f16", "u16", "i16")},
    "v_pk_minimum3_f16": ("f16", 3, keeping_nan(minimum)),
    "v_pk_maximum3_f16": ("f16", 3, keeping_nan(maximum)),
    "v_pk_minimum_f16": ("f16", 2, keeping_nan(minimum)),
    "v_pk_maximum_f16": ("f16", 2, keeping_nan(maximum)),
    "v_pk_add_bf16": ("bf16", 2, lambda a, b: fma(a, 1, b)),
    "v_pk_mul_bf16": ("bf16", 2, operator.mul),
    "v_pk_fma_bf16": ("bf16", 3, fma),
    "v_pk_min_num_bf16": ("bf16", 2, minimum),
    "v_pk_max_num_bf16": ("bf16", 2, maximum),
    "v_pk_mul_lo_u16": ("u16", 2, operator.mul),
    "v_pk_mad_u16": ("u16", 3, lambda a, b, c: a * b + c),
    "v_pk_lshlrev_b16": ("u16", 2, lambda a, b: b << a % 16),
    "v_pk_lshrrev_b16": ("u16", 2, lambda a, b: b >> a % 16),
    "v_pk_ashrrev_i16": ("i16", 2, lambda a, b: b >> a % 16),
}
MIXED = {"v_fma_mix_f32": ("f32", 0), "v_fma_mixlo_f16": ("f16", 0), "v_fma_mixhi_f16": ("f16", 16)}
MIXED |= {"v_fma_mix_f32_bf16": ("f32", 0), "v_fma_mixlo_bf16": ("bf16", 0), "v_fma_mixhi_bf16": ("bf16", 16)}
DOTS = [f"v_dot2{form}_f32_{t}" for form in ("", "c") for t in ("f16", "bf16")]


def owner(mnemonic):
    return "gfx1250" if "bf16" in mnemonic or "imum_" in mnemonic else "gfx950"


def pair(kind, low, high):
    return encode(kind, low) | encode(kind, high) << width(kind)


def test_every_packed_instruction_has_a_case():
    assert {*PAIRS, *MIXED, *DOTS, "v_pk_mov_b32"} == set(packed.DECODERS)


@pytest.mark.parametrize("modified", [False, True])
@pytest.mark.parametrize("mnemonic", PAIRS)
def test_each_half_takes_the_halves_and_signs_chosen_for_it(mnemonic, modified):
    kind, count, function = PAIRS[mnemonic]
    size, given = width(kind), {}
    if modified:
        given = {"op_sel": [1, 0, 1], "op_sel_hi": [1, 0, 0]}
        given |= {"neg_lo": [1, 0, 0], "neg_hi": [0, 1, 1]} if "f" in kind else {}
    lows, highs = operands(*[kind] * count), operands(*[kind] * count, seed=1)
    inputs = {
        register("v", 10 + 2 * n, f"u{2 * size}"): [
            a % 2**size | b << size for a, b in zip(lows[n], reversed(highs[n]), strict=True)
        ]
        for n in range(count)
    }
    result = register("v", 4, f"u{2 * size}")
    suffix = " ".join(f"{name}:[{','.join(map(str, bits[:count]))}]" for name, bits in given.items())
    code = f"{mnemonic} {result}, {', '.join(inputs)} {suffix}"
    seen = run(code, inputs, [result], on=owner(mnemonic), threads=CASES)[result]
    for half, (choice, negation) in enumerate([("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi")]):
        chosen, negated = given.get(choice, [half] * 3), given.get(negation, [0] * 3)
        for bits, *row in zip(seen, *inputs.values(), strict=True):
            values = [
                decode(kind, each >> size * chosen[n]) * (-1) ** negated[n] for n, each in enumerate(row)
            ]
            due = encode(kind, function(*values))
            assert canonical(kind, (bits >> size * half) % 2**size) == canonical(kind, due), values


@pytest.mark.parametrize(
    ("code", "due"),
    [
        ("v_pk_mul_f32 v[4:5], v[2:3], 2.0 op_sel_hi:[1,0]", pair("f32", 6, 10)),
        ("v_pk_add_f32 v[4:5], v[2:3], 0", pair("f32", 3, 5)),
        ("v_pk_mul_f32 v[4:5], s[4:5], v[2:3] op_sel_hi:[0,1]", pair("f32", 21, 35)),
        ("v_pk_add_f32 v[4:5], v[4:5], v[2:3] op_sel:[1,0] op_sel_hi:[0,1]", pair("f32", 5, 6)),
        ("v_pk_add_f16 v4, v1, 1.0; v_mov_b32 v5, 0", pair("f16", 4, 5)),
        ("v_pk_add_u16 v4, v1, -1; v_mov_b32 v5, 0", pair("f16", 3, 5) - 0x10001),
        ("v_pk_mov_b32 v[4:5], v[4:5], v[4:5] op_sel:[1,0]", pair("f32", 2, 1)),
        ("v_pk_mov_b32 v[4:5], v[2:3], s[4:5] op_sel:[0,1]", pair("f32", 3, 9)),
    ],
)
def test_constants_scalars_and_sources_that_are_also_the_destination(code, due):
    inputs = {
        "v1": pair("f16", 3, 5),
        "v[2:3]": pair("f32", 3, 5),
        "v[4:5]": pair("f32", 1, 2),
        "s[4:5]": pair("f32", 7, 9),
    }
    assert run(code, inputs, ["v[4:5]"])["v[4:5]"] == [due] * 64


@pytest.mark.parametrize(
    "kinds", [("f32", "f32", "f32"), ("f16", "f32", "f16"), ("f32", "f16", "f16")], ids="-".join
)
@pytest.mark.parametrize("mnemonic", MIXED)
def test_mixed_fma_reads_f16_where_op_sel_hi_says_so(mnemonic, kinds):
    kind, shift = MIXED[mnemonic]
    kinds = [each.replace("f16", "bf16") if "bf16" in mnemonic else each for each in kinds]
    a, b, c = operands(*kinds)
    narrow = [int(each != "f32") for each in kinds]
    inputs = {"v1": a, "v2": b, "v3": [bits << 16 * narrow[2] for bits in c], "v4": BEFORE}
    code = f"{mnemonic} v4, -v1, |v2|, v3 op_sel:[0,0,{narrow[2]}] op_sel_hi:[{','.join(map(str, narrow))}]"
    kept = 0 if kind == "f32" else 0xFFFF0000 >> shift
    for bits, *row in zip(
        run(code, inputs, ["v4"], on=owner(mnemonic), threads=CASES)["v4"], a, b, c, strict=True
    ):
        x, y, z = map(decode, kinds, row)
        due = encode(kind, rounded("f32", fma(-x, abs(y), z)))
        assert (canonical(kind, (bits & ~kept) >> shift), bits & kept) == (
            canonical(kind, due),
            BEFORE & kept,
        )


def dot(mnemonic, on, rows):
    kind = mnemonic.rpartition("_")[2]
    columns = zip(*((pair(kind, *a), pair(kind, *b), encode("f32", c)) for a, b, c in rows), strict=True)
    code = f"{mnemonic} v4, v1, v2" + ("" if "dot2c" in mnemonic else ", v4")
    seen = run(code, dict(zip(("v1", "v2", "v4"), columns, strict=True)), ["v4"], on=on)["v4"]
    return [decode("f32", bits) for bits in seen[:: 64 // len(rows)]]


@pytest.mark.parametrize("mnemonic", DOTS)
def test_dot_adds_two_products(mnemonic):
    pairs = [(1, -2), (3, 0.5), (-7, 96), (0, 11)]
    rows = list(itertools.product(pairs, pairs, (0, 1, -1000.25, 4096)))
    assert dot(mnemonic, "gfx950", rows) == [a[0] * b[0] + a[1] * b[1] + c for a, b, c in rows]


@pytest.mark.parametrize(("on", "due"), [("gfx90a", [2, 0]), ("gfx942", [2 + 2.0**-10, 2.0**-130])])
def test_only_gfx90a_flushes_subnormals_in_a_dot(on, due):
    assert dot("v_dot2_f32_f16", on, [((2.0**-20, 1), (1024, 2), 0), ((0, 0), (0, 0), 2.0**-130)]) == due
