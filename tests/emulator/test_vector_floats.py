"""The vector unit's float instructions against the ISA's description, one lane at a time."""

import math
import operator
import random
import re

import pytest
from isa_lanewise import check
from isa_values import (
    CASES,
    canonical,
    decode,
    encode,
    flushed,
    fma,
    keeping_nan,
    maximum,
    minimum,
    operands,
    rounded,
)
from tiny_kernels import run

from gemmcheck.emulator.isa import cdna5, scalar, vector

F1, F2, F3 = "f32 < f32", "f32 < f32 f32", "f32 < f32 f32 f32"
ORDER = {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")}


def to_whole(function):
    return lambda a: math.copysign(function(a), a) if math.isfinite(a) else a


def to_integer(least, most):
    return lambda a: 0 if math.isnan(a) else math.trunc(min(max(a, least), most))


def truncated(a):
    """The bits of the largest f16 that is no farther from zero."""
    if math.isfinite(a):
        unit = 2.0 ** (max(math.frexp(a)[1] - 1, -14) - 10)
        a = math.copysign(min(abs(a) // unit * unit, 65504), a)
    return encode("f16", a)


def divide(a, b):
    return a / b if b else a * math.copysign(math.inf, b)


def root(a):
    return math.nan if a < 0 else math.sqrt(a)


def approximate(function):
    return F1, lambda a: flushed(function(flushed(a)))


def median(a, b, c):
    if any(map(math.isnan, (a, b, c))):
        return minimum(minimum(a, b), c)
    most = maximum(maximum(a, b), c)
    return maximum(b, c) if most == a else maximum(a, c) if most == b else maximum(a, b)


def in_class(bits, classes, kind="f32"):
    value, (quiet, least) = decode(kind, bits), {"f32": (22, -126), "f16": (9, -14)}[kind]
    if math.isnan(value):
        return classes >> (bits >> quiet & 1) & 1
    rank = (value != 0) + (abs(value) >= 2.0**least) + math.isinf(value)
    return classes >> (5 - rank if math.copysign(1, value) < 0 else 6 + rank) & 1


def fixed_up(quotient, below, above):
    is_ordinary = below and above and math.isfinite(below) and math.isfinite(above)
    return math.copysign(quotient, below * above) if is_ordinary else divide(above, below)


APPROXIMATED = {
    "rcp": lambda a: divide(1, a),
    "sqrt": root,
    "rsq": lambda a: divide(1, root(a)),
    "exp": lambda a: 2.0 ** min(a, 400),
    "log": lambda a: math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan,
}


def float_family(t):
    whole = {"trunc": math.trunc, "floor": math.floor, "ceil": math.ceil, "rndne": round}
    ordered = ORDER | {"lg": lambda a, b: a < b or a > b}
    return {
        f"v_add_{t}": (f"{t} < {t} {t}", operator.add),
        f"v_sub_{t}": (f"{t} < {t} {t}", operator.sub),
        f"v_subrev_{t}": (f"{t} < {t} {t}", lambda a, b: b - a),
        f"v_mul_{t}": (f"{t} < {t} {t}", operator.mul),
        f"v_min_{t}": (f"{t} < {t} {t}", minimum),
        f"v_max_{t}": (f"{t} < {t} {t}", maximum),
        **{f"v_{name}_{t}": (f"{t} < {t}", to_whole(function)) for name, function in whole.items()},
        f"v_cmp_u_{t}": (f"u1 < {t} {t}", lambda a, b: math.isnan(a) or math.isnan(b)),
        f"v_cmp_o_{t}": (f"u1 < {t} {t}", lambda a, b: not (math.isnan(a) or math.isnan(b))),
        **{f"v_cmp_{name}_{t}": (f"u1 < {t} {t}", holds) for name, holds in ordered.items()},
        **{
            f"v_cmp_n{name}_{t}": (f"u1 < {t} {t}", lambda a, b, holds=holds: not holds(a, b))
            for name, holds in ordered.items()
        },
    }


PLAIN = {
    **float_family("f16"),
    **float_family("f32"),
    "v_fma_f32": (F3, fma),
    "v_min3_f32": (F3, lambda a, b, c: minimum(minimum(a, b), c)),
    "v_max3_f32": (F3, lambda a, b, c: maximum(maximum(a, b), c)),
    "v_med3_f32": (F3, median),
    "v_minimum3_f32": (F3, keeping_nan(minimum)),
    "v_maximum3_f32": (F3, keeping_nan(maximum)),
    "v_ldexp_f32": ("f32 < f32 i32", lambda a, b: a * 2.0 ** min(max(b, -400), 400)),
    "v_fract_f32": (F1, lambda a: min(a % 1, 1 - 2**-24) if math.isfinite(a) else math.nan),
    "v_frexp_mant_f32": (F1, lambda a: math.frexp(a)[0]),
    **{f"v_frexp_exp_i32_{t}": (f"i32 < {t}", lambda a: math.frexp(a)[1]) for t in ("f32", "f64")},
    **{f"v_{name}_f32": approximate(function) for name, function in APPROXIMATED.items()},
    **{f"v_{name}_f16": ("f16 < f16", function) for name, function in APPROXIMATED.items()},
    "v_rcp_iflag_f32": approximate(APPROXIMATED["rcp"]),
    "v_add_f64": ("f64 < f64 f64", operator.add),
    "v_mul_f64": ("f64 < f64 f64", operator.mul),
    "v_cvt_f64_f32": ("f64 < f32", lambda a: a),
    **{f"v_cvt_f16_{t}": (f"f16 < {t}", float) for t in ("u16", "i16")},
    "v_cvt_u16_f16": ("u16 < f16", to_integer(0, 2**16 - 1)),
    "v_cvt_i16_f16": ("i16 < f16", to_integer(-(2**15), 2**15 - 1)),
    "v_cmp_class_f16": ("u1 < u16 u32", lambda a, b: in_class(a, b, "f16")),
    "v_cmp_class_f32": ("u1 < u32 u32", in_class),
    **{f"v_cvt_f32_{t}": (f"f32 < {t}", lambda a: a) for t in ("f16", "bf16", "f64", "u32", "i32")},
    **{f"v_cvt_f32_ubyte{n}": ("f32 < u32", lambda a, n=n: a // 256**n % 256) for n in range(4)},
    "v_cvt_f16_f32": ("f16 < f32", lambda a: a),
    "v_cvt_u32_f32": ("u32 < f32", to_integer(0, 2**32 - 1)),
    "v_cvt_i32_f32": ("i32 < f32", to_integer(-(2**31), 2**31 - 1)),
    "v_cvt_pk_f16_f32": ("u32 < f32 f32", lambda a, b: encode("f16", a) | encode("f16", b) << 16),
    "v_cvt_pk_bf16_f32": ("u32 < f32 f32", lambda a, b: encode("bf16", a) | encode("bf16", b) << 16),
    "v_cvt_pkrtz_f16_f32": ("u32 < f32 f32", lambda a, b: truncated(a) | truncated(b) << 16),
    "v_pack_b32_f16": ("u32 < u16 u16", lambda a, b: a | b << 16),
}
least, most = keeping_nan(minimum), keeping_nan(maximum)
CDNA5 = {}
for t in ("f16", "f32"):
    CDNA5 |= {
        f"v_tanh_{t}": (f"{t} < {t}", math.tanh),
        f"v_minimum_{t}": (f"{t} < {t} {t}", least),
        f"v_maximum_{t}": (f"{t} < {t} {t}", most),
        f"v_minimummaximum_{t}": (f"{t} < {t} {t} {t}", lambda a, b, c: most(least(a, b), c)),
        f"v_maximumminimum_{t}": (f"{t} < {t} {t} {t}", lambda a, b, c: least(most(a, b), c)),
        f"v_minmax_num_{t}": (f"{t} < {t} {t} {t}", lambda a, b, c: maximum(minimum(a, b), c)),
        f"v_maxmin_num_{t}": (f"{t} < {t} {t} {t}", lambda a, b, c: minimum(maximum(a, b), c)),
    }


def mad(a, b, c):
    return flushed(flushed(flushed(a) * flushed(b)) + flushed(c))


def accumulating(mnemonic):
    return f"v_mov_b32 {{0}}, {{3}}; {mnemonic} {{0}}, {{1}}, {{2}}"


PI = decode("f32", 0x40490FDB)
# These need more than a list of registers.
OTHER_FORMS = {
    "v_fmac_f32": (F3, fma, {"template": accumulating("v_fmac_f32")}),
    "v_fmamk_f32": (F2, lambda a, b: fma(a, PI, b), {"template": "v_fmamk_f32 {}, {}, 0x40490fdb, {}"}),
    "v_fmaak_f32": (F2, lambda a, b: fma(a, b, PI), {"template": "v_fmaak_f32 {}, {}, {}, 0x40490fdb"}),
    "v_mad_f32": (F3, mad, {"on": "gfx90a"}),
    "v_mac_f32": (F3, mad, {"on": "gfx90a", "template": accumulating("v_mac_f32")}),
    "v_madmk_f32": (
        F2,
        lambda a, b: mad(a, PI, b),
        {"on": "gfx90a", "template": "v_madmk_f32 {}, {}, 0x40490fdb, {}"},
    ),
    "v_madak_f32": (
        F2,
        lambda a, b: mad(a, b, PI),
        {"on": "gfx90a", "template": "v_madak_f32 {}, {}, {}, 0x40490fdb"},
    ),
    "v_fma_f16": ("f16 < f16 f16 f16", fma, {"kept": 0xFFFF0000}),
    "v_div_fixup_f16": ("f16 < f16 f16 f16", fixed_up, {"kept": 0xFFFF0000}),
}
# What LLVM emits for v4 = v1 / v2.
DIVISION = """v_div_scale_f32 v5, s[4:5], v2, v2, v1; v_rcp_f32_e32 v6, v5
    v_div_scale_f32 v7, vcc, v1, v2, v1
    v_fma_f32 v8, -v5, v6, 1.0; v_fmac_f32_e32 v6, v8, v6; v_mul_f32_e32 v8, v7, v6
    v_fma_f32 v9, -v5, v8, v7; v_fmac_f32_e32 v8, v9, v6; v_fma_f32 v5, -v5, v8, v7
    v_div_fmas_f32 v5, v5, v6, v8; v_div_fixup_f32 v4, v5, v2, v1"""


def test_every_float_instruction_has_a_case():
    division = {word for word in DIVISION.split() if word.startswith("v_div")}
    assert {*PLAIN, *CDNA5, *OTHER_FORMS, *division} == {
        name.replace("v_cmpx_", "v_cmp_") for name in vector.DECODERS if re.search("f(16|32|64)", name)
    }


@pytest.mark.parametrize("mnemonic", PLAIN)
def test_each_lane_computes_what_the_isa_says(mnemonic):
    check(mnemonic, *PLAIN[mnemonic])


@pytest.mark.parametrize("mnemonic", OTHER_FORMS)
def test_implied_operands_constants_and_kept_halves(mnemonic):
    signature, function, form = OTHER_FORMS[mnemonic]
    check(mnemonic, signature, function, **form)


def test_a_literal_is_the_upper_half_of_an_f64():
    check("v_add_f64", "f64 < f64", lambda a: 3.5 - abs(a), template="v_add_f64 {}, -|{}|, 0x400c0000")


def test_class_tells_all_ten_classes_apart():
    positive = [0, 1, 0x00800000, 0x7F800000]
    members = [0x7F800001, 0x7FC00000, *(bits | 1 << 31 for bits in reversed(positive)), *positive]
    for index in range(10):
        inputs = {"v1": members, "v2": 1 << index}
        seen = run("v_cmp_class_f32_e32 vcc, v1, v2", inputs, ["vcc"], threads=640)["vcc"]
        assert [mask != 0 for mask in seen] == [member == index for member in range(10)]


def test_fma_rounds_once():
    a, b, c = 1 + 2.0**-12, 1 + 2.0**-12, 2.0**-80  # the product is a tie, and only c breaks it
    inputs = {f"v{n}": encode("f32", value) for n, value in enumerate((a, b, c), 1)}
    assert rounded("f32", a * b + c) != rounded("f32", fma(a, b, c))
    assert run("v_fma_f32 v4, v1, v2, v3", inputs, ["v4"])["v4"][0] == encode("f32", fma(a, b, c))


def test_the_division_sequence_rounds_correctly_over_the_whole_range():
    generator = random.Random(0)
    columns = [
        [*column, *(generator.getrandbits(32) for _ in range(11 * 384))] for column in operands("f32", "f32")
    ]
    seen = run(DIVISION, dict(zip(("v1", "v2"), columns, strict=True)), ["v4"], groups=12, threads=384)["v4"]
    due = [encode("f32", divide(decode("f32", a), decode("f32", b))) for a, b in zip(*columns, strict=True)]
    assert [canonical("f32", bits) for bits in seen] == [canonical("f32", bits) for bits in due]


# There a median refuses some NaNs, so test_gfx1250.py has it.
@pytest.mark.parametrize(
    "mnemonic", [*CDNA5, *(each for each in PLAIN if cdna5.name_of(each) and each != "v_med3_f32")]
)
def test_a_wave_of_32_computes_the_same_under_its_own_names(mnemonic):
    check(cdna5.name_of(mnemonic), *(PLAIN | CDNA5)[mnemonic], on="gfx1250")


# The scalar unit's, each beside the vector instruction that computes the same.
SCALAR = {
    name: "v_" + name.removeprefix("v_").removeprefix("s_").replace("_num", "")
    for name in scalar.DECODERS
    if re.search("f(16|32)", name) and not re.search("fma[cam]|_hi_", name)
}


@pytest.mark.parametrize("mnemonic", SCALAR)
def test_the_scalar_unit_computes_what_a_lane_does(mnemonic):
    signature, function = (PLAIN | CDNA5)[SCALAR[mnemonic]]
    [kind], kinds = (side.split() for side in signature.split("<"))
    inputs = {f"s{10 + index}": column for index, column in enumerate(operands(*kinds))}
    code = f"{mnemonic} s4, {', '.join(inputs)}"
    if kind == "u1":
        code = f"{mnemonic} {', '.join(inputs)}; s_cselect_b32 s4, 1, 0"
    seen = run(code, inputs, ["s4"], on="gfx1250", groups=CASES, threads=32)["s4"]
    due = [encode(kind, function(*map(decode, kinds, row))) for row in zip(*inputs.values(), strict=True)]
    assert [canonical(kind, each) for each in seen] == [canonical(kind, each) for each in due]


@pytest.mark.parametrize(
    ("code", "due"),
    [
        ("s_fmac_f32 s4, s5, s6", 3 * 5 + 2),
        ("s_fmaak_f32 s4, s5, s6, 0x41000000", 3 * 5 + 8),
        ("s_fmamk_f32 s4, s5, 0x41000000, s6", 3 * 8 + 5),
        ("s_cvt_hi_f32_f16 s4, 0x42003c00", 3),
    ],
)
def test_scalar_floats_with_implied_operands_and_constants(code, due):
    inputs = {name: encode("f32", value) for name, value in {"s4": 2, "s5": 3, "s6": 5}.items()}
    assert run(code, inputs, ["s4"], on="gfx1250", threads=32)["s4"] == [encode("f32", due)]
