"""What each lane of the vector unit computes on floats."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.instruction import Definition
from gemmcheck.emulator.isa import bits, division
from gemmcheck.native import ops
from gemmcheck.native.values import Value

_F1, _F2, _F3 = "f32 < f32", "f32 < f32 f32", "f32 < f32 f32 f32"


def _to_integer(dtype: type[np.integer[Any]]) -> Callable[[Value], Value]:
    """Toward zero and saturating; NaN becomes 0."""
    limits = np.iinfo(dtype)

    def convert(a: Value) -> Value:
        number = ops.where(ops.isnan(a), 0, a.astype(np.float64))
        return ops.minimum(ops.maximum(number, limits.min), limits.max).astype(dtype)

    return convert


def _approximate(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """These flush subnormals in every mode. The hardware is within one unit in the last place of this."""
    return lambda a: floats.flushed(function(floats.flushed(a).astype(np.float64)))


def _unfused(a: Value, b: Value, c: Value) -> Value:
    """Rounds the product, and flushes subnormals in every mode."""
    return floats.flushed(floats.flushed(floats.flushed(a) * floats.flushed(b)) + floats.flushed(c))


def _of_three(pick: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda a, b, c: pick(pick(a, b), c)


def _median(a: Value, b: Value, c: Value) -> Value:
    """With a NaN among them it is the least."""
    least, most = _of_three(floats.minimum)(a, b, c), _of_three(floats.maximum)(a, b, c)
    median = floats.maximum(ops.where(most == a, c, a), ops.where((most != a) & (most == b), c, b))
    return ops.where(ops.isnan(a) | ops.isnan(b) | ops.isnan(c), least, median)


def _packed(convert: Callable[[Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: convert(a) | convert(b) << 16


def _byte(index: int) -> Callable[[Value], Value]:
    return lambda a: a >> 8 * index & 0xFF


def _in_class(a: Value, classes: Value, width: int = 32, fraction: int = 23) -> Value:
    """Bits: signalling and quiet NaN; negative infinity, normal, subnormal and zero; the same, mirrored."""
    magnitude, infinity = a & (1 << width - 1) - 1, (1 << width - 1) - (1 << fraction)
    rank = sum((magnitude >= least).astype(np.uint32) for least in (1, 1 << fraction, infinity))
    index = ops.where(
        magnitude > infinity, a >> fraction - 1 & 1, ops.where(a != magnitude, 5 - rank, 6 + rank)
    )
    return classes >> index.astype(np.uint32) & 1 == 1


def _exponent(a: Value) -> Value:
    """As C's frexp gives it."""
    is_tiny = ops.absolute(a) < 2.0**-100
    normal = a.astype(np.float64) * ops.where(is_tiny, 2.0**100, 1.0)
    exponent = (normal.view(np.int64) >> 52 & 0x7FF) - 1022 - 100 * is_tiny
    return ops.where(ops.isfinite(a) & (a != 0), exponent, 0)


def _scaled(a: Value, exponent: Value) -> Value:
    """Beyond these exponents, every f32 overflows or vanishes."""
    return a * floats.power_of_two(ops.minimum(ops.maximum(exponent, -400), 400))


def _in_float64(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda a: function(a.astype(np.float64))


def _negation(comparison: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: ~comparison(a, b)


TABLE: dict[str, Definition] = {
    "v_fma_f32": (_F3, ops.fma),
    "v_fmac_f32": (_F3, ops.fma),
    "v_min3_f32": (_F3, _of_three(floats.minimum)),
    "v_max3_f32": (_F3, _of_three(floats.maximum)),
    "v_med3_f32": (_F3, _median),
    "v_fract_f32": (_F1, lambda a: ops.minimum(a - ops.floor(a), np.float32(1 - 2**-24))),
    "v_frexp_mant_f32": (_F1, lambda a: _scaled(a, -_exponent(a))),
    "v_frexp_exp_i32_f32": ("i32 < f32", _exponent),
    "v_ldexp_f32": ("f32 < f32 i32", _scaled),
    "v_rcp_iflag_f32": (_F1, _approximate(lambda a: 1 / a)),
    "v_div_scale_f32": ("f32 mask < f32 f32 f32", division.scale),
    "v_div_fmas_f32": ("f32 < f32 f32 f32 mask", division.fused_and_rescaled),
    "v_div_fixup_f32": (_F3, division.fix_up),
    "v_cmp_class_f32": ("mask < u32 u32", _in_class),
    "v_cmp_class_f16": ("mask < u16 u32", lambda a, classes: _in_class(a, classes, 16, 10)),
    # What the device library's f32 functions need of f64, and the arithmetic that NumPy has exactly.
    "v_frexp_exp_i32_f64": ("i32 < f64", _exponent),
    "v_add_f64": ("f64 < f64 f64", operator.add),
    "v_mul_f64": ("f64 < f64 f64", operator.mul),
    # Conversions; the types do most of the work.
    "v_cvt_f32_f16": ("f32 < f16", lambda a: a),
    "v_cvt_f16_f32": ("f16 < f32", lambda a: a),
    "v_cvt_pkrtz_f16_f32": ("u32 < f32 f32", _packed(floats.truncated_to_f16)),
    "v_cvt_f32_u32": ("f32 < u32", lambda a: a),
    "v_cvt_f32_i32": ("f32 < i32", lambda a: a),
    **{f"v_cvt_f32_ubyte{index}": ("f32 < u32", _byte(index)) for index in range(4)},
    "v_cvt_u32_f32": ("u32 < f32", _to_integer(np.uint32)),
    "v_cvt_i32_f32": ("i32 < f32", _to_integer(np.int32)),
    "v_cvt_f16_u16": ("f16 < u16", lambda a: a),
    "v_cvt_f16_i16": ("f16 < i16", lambda a: a),
    "v_cvt_u16_f16": ("u16 < f16", _to_integer(np.uint16)),
    "v_cvt_i16_f16": ("i16 < f16", _to_integer(np.int16)),
    "v_cvt_f64_f32": ("f64 < f32", lambda a: a),
    "v_cvt_f32_f64": ("f32 < f64", lambda a: a),
}
_APPROXIMATED: dict[str, Callable[[Value], Value]] = {
    "rcp": lambda a: 1 / a,
    "sqrt": ops.sqrt,
    "rsq": lambda a: 1 / ops.sqrt(a),
    "exp": ops.exp2,
    "log": ops.log2,
}
for _name, _unary in _APPROXIMATED.items():
    TABLE[f"v_{_name}_f32"] = (_F1, _approximate(_unary))
    TABLE[f"v_{_name}_f16"] = ("f16 < f16", _in_float64(_unary))  # these keep subnormals
_ARITHMETIC: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "subrev": lambda a, b: b - a,
    "mul": operator.mul,
    "min": floats.minimum,
    "max": floats.maximum,
}
_ORDERED = {**bits.COMPARISONS, "lg": lambda a, b: (a < b) | (a > b), "o": lambda a, b: (a == a) & (b == b)}
for _type in ("f16", "f32"):
    for _name, _unary in {
        "trunc": ops.trunc,
        "floor": ops.floor,
        "ceil": ops.ceil,
        "rndne": ops.rint,
    }.items():
        TABLE[f"v_{_name}_{_type}"] = (f"{_type} < {_type}", _unary)
    for _name, _function in _ARITHMETIC.items():
        TABLE[f"v_{_name}_{_type}"] = (f"{_type} < {_type} {_type}", _function)
    for _name, _function in _ORDERED.items():
        TABLE[f"v_cmp_{_name}_{_type}"] = (f"mask < {_type} {_type}", _function)
        _opposite = "u" if _name == "o" else f"n{_name}"
        TABLE[f"v_cmp_{_opposite}_{_type}"] = (f"mask < {_type} {_type}", _negation(_function))

# The last source of these is not among their operands.
IMPLIED_SOURCES = {"v_fmac_f32": "destination", "v_mac_f32": "destination", "v_div_fmas_f32": "vcc"}

HALF_WRITING: dict[str, Definition] = {
    "v_fma_f16": ("f16 < f16 f16 f16", floats.fused),
    "v_div_fixup_f16": ("f16 < f16 f16 f16", division.fix_up_f16),
}

BEFORE_CDNA3: dict[str, Definition] = dict.fromkeys(
    ("v_mad_f32", "v_mac_f32", "v_madmk_f32", "v_madak_f32"), (_F3, _unfused)
)
CDNA3: dict[str, Definition] = dict.fromkeys(("v_fmamk_f32", "v_fmaak_f32"), (_F3, ops.fma))
CDNA4: dict[str, Definition] = {
    "v_cvt_pk_f16_f32": ("u32 < f32 f32", _packed(floats.to_f16)),
    "v_cvt_pk_bf16_f32": ("u32 < f32 f32", _packed(floats.to_bf16)),
    "v_cvt_f32_bf16": ("f32 < u16", floats.from_bf16),
    "v_minimum3_f32": (_F3, floats.least_or_nan),
    "v_maximum3_f32": (_F3, floats.most_or_nan),
}
CDNA5: dict[str, Definition] = {}
for _type in ("f16", "f32"):
    _two, _three = _F2.replace("f32", _type), _F3.replace("f32", _type)
    CDNA5 |= {
        f"v_minimum_{_type}": (_two, floats.least_or_nan),
        f"v_maximum_{_type}": (_two, floats.most_or_nan),
        f"v_minimummaximum_{_type}": (
            _three,
            lambda a, b, c: floats.most_or_nan(floats.least_or_nan(a, b), c),
        ),
        f"v_maximumminimum_{_type}": (
            _three,
            lambda a, b, c: floats.least_or_nan(floats.most_or_nan(a, b), c),
        ),
        f"v_tanh_{_type}": (f"{_type} < {_type}", _in_float64(ops.tanh)),
        f"v_minmax_num_{_type}": (_three, lambda a, b, c: floats.maximum(floats.minimum(a, b), c)),
        f"v_maxmin_num_{_type}": (_three, lambda a, b, c: floats.minimum(floats.maximum(a, b), c)),
    }
