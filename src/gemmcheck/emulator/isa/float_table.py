"""What each lane of the vector unit computes on floats."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.instruction import Definition
from gemmcheck.emulator.isa import bits, division

_F1, _F2, _F3 = "f32 < f32", "f32 < f32 f32", "f32 < f32 f32 f32"


def _to_integer(dtype: type[np.integer[Any]]) -> Callable[[Array], Array]:
    """Toward zero and saturating; NaN becomes 0."""
    limits = np.iinfo(dtype)
    return lambda a: np.nan_to_num(a.astype(np.float64)).clip(limits.min, limits.max).astype(dtype)


def _approximate(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """These flush subnormals in every mode. The hardware is within one unit in the last place of this."""
    return lambda a: floats.flushed(function(floats.flushed(a).astype(np.float64)))


def _unfused(a: Array, b: Array, c: Array) -> Array:
    """Rounds the product, and flushes subnormals in every mode."""
    return floats.flushed(floats.flushed(floats.flushed(a) * floats.flushed(b)) + floats.flushed(c))


def _of_three(pick: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda a, b, c: pick(pick(a, b), c)


def _median(a: Array, b: Array, c: Array) -> Array:
    """With a NaN among them it is the least."""
    least, most = _of_three(floats.minimum)(a, b, c), _of_three(floats.maximum)(a, b, c)
    median = floats.maximum(np.where(most == a, c, a), np.where((most != a) & (most == b), c, b))
    return np.where(np.isnan(a) | np.isnan(b) | np.isnan(c), least, median)


def _packed(convert: Callable[[Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda a, b: convert(a) | convert(b) << 16


def _byte(index: int) -> Callable[[Array], Array]:
    return lambda a: a >> 8 * index & 0xFF


def _in_class(a: Array, classes: Array, width: int = 32, fraction: int = 23) -> Array:
    """Bits: signalling and quiet NaN; negative infinity, normal, subnormal and zero; the same, mirrored."""
    magnitude, infinity = a & (1 << width - 1) - 1, (1 << width - 1) - (1 << fraction)
    rank = np.searchsorted([1, 1 << fraction, infinity], magnitude, side="right")
    index = np.where(
        magnitude > infinity, a >> fraction - 1 & 1, np.where(a != magnitude, 5 - rank, 6 + rank)
    )
    return classes >> index.astype(np.uint32) & 1 == 1


def _exponent(a: Array) -> Array:
    return np.where(np.isfinite(a), np.frexp(a)[1], 0)


def _in_float64(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda a: function(a.astype(np.float64))


def _negation(comparison: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda a, b: ~comparison(a, b)


TABLE: dict[str, Definition] = {
    "v_fma_f32": (_F3, floats.fused),
    "v_fmac_f32": (_F3, floats.fused),
    "v_min3_f32": (_F3, _of_three(floats.minimum)),
    "v_max3_f32": (_F3, _of_three(floats.maximum)),
    "v_med3_f32": (_F3, _median),
    "v_fract_f32": (_F1, lambda a: np.minimum(a - np.floor(a), np.float32(1 - 2**-24))),
    "v_frexp_mant_f32": (_F1, lambda a: np.frexp(a)[0]),
    "v_frexp_exp_i32_f32": ("i32 < f32", _exponent),
    "v_ldexp_f32": ("f32 < f32 i32", np.ldexp),
    "v_rcp_iflag_f32": (_F1, _approximate(np.reciprocal)),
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
_APPROXIMATED: dict[str, Callable[[Array], Array]] = {
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsq": lambda a: 1 / np.sqrt(a),
    "exp": np.exp2,
    "log": np.log2,
}
for _name, _unary in _APPROXIMATED.items():
    TABLE[f"v_{_name}_f32"] = (_F1, _approximate(_unary))
    TABLE[f"v_{_name}_f16"] = ("f16 < f16", _in_float64(_unary))  # these keep subnormals
_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "add": operator.add,
    "sub": operator.sub,
    "subrev": lambda a, b: b - a,
    "mul": operator.mul,
    "min": floats.minimum,
    "max": floats.maximum,
}
_ORDERED = {**bits.COMPARISONS, "lg": lambda a, b: (a < b) | (a > b), "o": lambda a, b: (a == a) & (b == b)}
for _type in ("f16", "f32"):
    for _name, _unary in {"trunc": np.trunc, "floor": np.floor, "ceil": np.ceil, "rndne": np.rint}.items():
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
CDNA3: dict[str, Definition] = dict.fromkeys(("v_fmamk_f32", "v_fmaak_f32"), (_F3, floats.fused))
CDNA4: dict[str, Definition] = {
    "v_cvt_pk_f16_f32": ("u32 < f32 f32", _packed(floats.to_f16)),
    "v_cvt_pk_bf16_f32": ("u32 < f32 f32", _packed(floats.to_bf16)),
    "v_cvt_f32_bf16": ("f32 < u16", floats.from_bf16),
    "v_minimum3_f32": (_F3, floats.minimum_of_three),
    "v_maximum3_f32": (_F3, floats.maximum_of_three),
}
