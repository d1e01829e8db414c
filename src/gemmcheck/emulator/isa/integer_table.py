"""What each lane of the vector unit computes on integers and bits."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.instruction import Definition
from gemmcheck.emulator.isa import bits
from gemmcheck.emulator.state import MOST_LANES
from gemmcheck.native import ops
from gemmcheck.native.statements import otherwise
from gemmcheck.native.values import Value

_U2, _U3 = "u32 < u32 u32", "u32 < u32 u32 u32"
_LOWER_LANES = (np.uint64(1) << np.arange(MOST_LANES, dtype=np.uint64)) - np.uint64(1)


def _low24(value: Value) -> Value:
    return value << 8 >> 8


def _with_carry(total: Value) -> tuple[Value, Value]:
    return total, total >> 32 != 0


def _multiply_add_64(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """The second result is bit 64 of the full sum."""
    product = bits.widen(a) * b
    total = product + c
    if total.dtype.kind == "u":
        return total, total < c
    return total, (product >> 1) + (c >> 1) + (product & c & 1) < 0


def _permute_bytes(high: Value, low: Value, selectors: Value) -> Value:
    """Selectors 0-7 pick a byte, 8-11 spread the sign of byte 1, 3, 5 or 7, 12 is zero and the rest 0xff."""
    # Nearly every use packs two halves, which takes fewer steps.
    lows, highs = (~ops.any_of(selectors != each) for each in (0x05040100, 0x07060302))
    halves = ops.where(lows, low & 0xFFFF | high << 16, low >> 16 | high & 0xFFFF0000)

    def in_general() -> Value:
        parts = (_selected_byte(high, low, selectors >> at & 0xFF) << at for at in range(0, 32, 8))
        return functools.reduce(operator.or_, parts)

    return otherwise(lows | highs, halves, in_general)


def _selected_byte(high: Value, low: Value, selector: Value) -> Value:
    picked = ops.where(selector & 4, high, low) >> 8 * (selector & 3) & 0xFF
    sign = ops.where(selector & 2, high, low) >> 15 + 16 * (selector & 1) & 1
    return ops.select(
        [(selector < 8, picked), (selector < 12, sign * 0xFF), (selector == 12, selector & 0)], 0xFF
    )


def _shift_and_add_64(a: Value, count: Value, c: Value) -> Value:
    """A count above 4 is taken as 0."""
    return (a << ops.where(count & 7 > 4, 0, count & 7)) + c


def _align(high: Value, low: Value, count: Value) -> Value:
    return (bits.widen(high) << 32 | low) >> (count & 31)


def _median(a: Value, b: Value, c: Value) -> Value:
    return ops.maximum(ops.minimum(a, b), ops.minimum(ops.maximum(a, b), c))


TABLE: dict[str, Definition] = {
    "v_mov_b32": ("u32 < u32", lambda a: a),
    "v_accvgpr_read_b32": ("u32 < u32", lambda a: a),
    "v_accvgpr_write_b32": ("u32 < u32", lambda a: a),
    "v_accvgpr_mov_b32": ("u32 < u32", lambda a: a),
    "v_cndmask_b32": ("u32 < u32 u32 mask", lambda a, b, mask: ops.where(mask, b, a)),
    # Bits
    "v_not_b32": ("u32 < u32", operator.invert),
    "v_and_b32": (_U2, operator.and_),
    "v_or_b32": (_U2, operator.or_),
    "v_xor_b32": (_U2, operator.xor),
    "v_xnor_b32": (_U2, lambda a, b: ~(a ^ b)),
    "v_or3_b32": (_U3, lambda a, b, c: a | b | c),
    "v_and_or_b32": (_U3, lambda a, b, c: a & b | c),
    "v_lshl_or_b32": (_U3, lambda a, count, c: a << (count & 31) | c),
    "v_lshlrev_b32": (_U2, lambda count, a: a << (count & 31)),
    "v_lshrrev_b32": (_U2, lambda count, a: a >> (count & 31)),
    "v_ashrrev_i32": ("i32 < i32 i32", lambda count, a: a >> (count & 31)),
    "v_lshlrev_b16": ("u16 < u16 u16", lambda count, a: a << (count & 15)),
    "v_lshrrev_b16": ("u16 < u16 u16", lambda count, a: a >> (count & 15)),
    "v_ashrrev_i16": ("i16 < i16 i16", lambda count, a: a >> (count & 15)),
    "v_lshlrev_b64": ("u64 < u32 u64", lambda count, a: bits.shift_left(a, count)),
    "v_lshrrev_b64": ("u64 < u32 u64", lambda count, a: bits.shift_right(a, count)),
    "v_ashrrev_i64": ("i64 < u32 i64", lambda count, a: bits.shift_right(a, count)),
    "v_bfe_u32": (_U3, lambda a, offset, width: a >> (offset & 31) & (1 << (width & 31)) - 1),
    "v_bfe_i32": ("i32 < i32 u32 u32", lambda a, offset, width: bits.field(a, offset, width & 31)),
    "v_bfi_b32": (_U3, lambda mask, a, b: mask & a | ~mask & b),
    "v_bfrev_b32": ("u32 < u32", ops.reverse_bits),
    "v_bcnt_u32_b32": (_U2, lambda a, b: ops.count_ones(a) + b),
    "v_ffbh_u32": ("i32 < u32", bits.leading_zeros),
    "v_ffbh_i32": ("i32 < i32", bits.leading_signs),
    "v_ffbl_b32": ("i32 < u32", bits.lowest_one),
    "v_alignbit_b32": (_U3, _align),
    "v_alignbyte_b32": (_U3, lambda high, low, count: _align(high, low, count << 3)),
    "v_perm_b32": (_U3, _permute_bytes),
    "v_mbcnt_lo_u32_b32": (_U2, lambda mask, b: ops.count_ones(mask & _LOWER_LANES[: mask.lanes]) + b),
    "v_mbcnt_hi_u32_b32": (_U2, lambda mask, b: ops.count_ones(mask & _LOWER_LANES[: mask.lanes] >> 32) + b),
    # Integers
    "v_add3_u32": (_U3, lambda a, b, c: a + b + c),
    "v_xad_u32": (_U3, lambda a, b, c: (a ^ b) + c),
    "v_lshl_add_u32": (_U3, lambda a, count, c: (a << (count & 31)) + c),
    "v_add_lshl_u32": (_U3, lambda a, b, count: a + b << (count & 31)),
    "v_add_co_u32": ("u32 mask < u32 u32", lambda a, b: _with_carry(bits.widen(a) + b)),
    "v_sub_co_u32": ("u32 mask < u32 u32", lambda a, b: _with_carry(bits.widen(a) - b)),
    "v_subrev_co_u32": ("u32 mask < u32 u32", lambda a, b: _with_carry(bits.widen(b) - a)),
    "v_addc_co_u32": ("u32 mask < u32 u32 mask", lambda a, b, c: _with_carry(bits.widen(a) + b + c)),
    "v_subb_co_u32": ("u32 mask < u32 u32 mask", lambda a, b, c: _with_carry(bits.widen(a) - b - c)),
    "v_subbrev_co_u32": ("u32 mask < u32 u32 mask", lambda a, b, c: _with_carry(bits.widen(b) - a - c)),
    "v_mul_lo_u16": ("u16 < u16 u16", operator.mul),
    "v_mad_legacy_u16": ("u16 < u16 u16 u16", lambda a, b, c: a * b + c),
    "v_mul_lo_u32": (_U2, operator.mul),
    "v_mul_hi_u32": (_U2, bits.multiply_high),
    "v_mul_hi_i32": ("i32 < i32 i32", bits.multiply_high),
    "v_mad_u32_u16": ("u32 < u16 u16 u32", lambda a, b, c: a * b + c),
    "v_mad_i32_i16": ("i32 < i16 i16 i32", lambda a, b, c: a * b + c),
    "v_mad_u64_u32": ("u64 mask < u32 u32 u64", _multiply_add_64),
    "v_mad_i64_i32": ("i64 mask < i32 i32 i64", _multiply_add_64),
}
for _type in ("u16", "u32"):
    TABLE[f"v_add_{_type}"] = (f"{_type} < {_type} {_type}", operator.add)
    TABLE[f"v_sub_{_type}"] = (f"{_type} < {_type} {_type}", operator.sub)
    TABLE[f"v_subrev_{_type}"] = (f"{_type} < {_type} {_type}", lambda a, b: b - a)
for _type in ("u16", "i16", "u32", "i32"):
    TABLE[f"v_min_{_type}"] = (f"{_type} < {_type} {_type}", ops.minimum)
    TABLE[f"v_max_{_type}"] = (f"{_type} < {_type} {_type}", ops.maximum)
for _sign in "ui":
    _two, _three = f"{_sign}32 < {_sign}32 {_sign}32", f"{_sign}32 < {_sign}32 {_sign}32 {_sign}32"
    TABLE |= {
        f"v_mul_{_sign}32_{_sign}24": (_two, lambda a, b: _low24(a) * _low24(b)),
        f"v_mul_hi_{_sign}32_{_sign}24": (_two, lambda a, b: bits.multiply_high(_low24(a), _low24(b))),
        f"v_mad_{_sign}32_{_sign}24": (_three, lambda a, b, c: _low24(a) * _low24(b) + c),
        f"v_min3_{_sign}32": (_three, lambda a, b, c: ops.minimum(ops.minimum(a, b), c)),
        f"v_max3_{_sign}32": (_three, lambda a, b, c: ops.maximum(ops.maximum(a, b), c)),
        f"v_med3_{_sign}32": (_three, _median),
    }
for _type in ("u16", "i16", "u32", "i32", "u64", "i64"):
    for _name, _function in {**bits.COMPARISONS, "ne": operator.ne}.items():
        TABLE[f"v_cmp_{_name}_{_type}"] = (f"mask < {_type} {_type}", _function)

# What these compute with the `clamp` modifier.
SATURATING: dict[str, Callable[[Value, Value], Value]] = {
    "v_add_u32": lambda a, b: a + ops.minimum(b, ~a),
    "v_sub_u32": lambda a, b: a - ops.minimum(a, b),
}

HALF_WRITING: dict[str, Definition] = {"v_mad_u16": ("u16 < u16 u16 u16", lambda a, b, c: a * b + c)}

CDNA3: dict[str, Definition] = {
    "v_mov_b64": ("u64 < u64", lambda a: a),
    "v_lshl_add_u64": ("u64 < u64 u32 u64", _shift_and_add_64),
}

CDNA5: dict[str, Definition] = {
    "v_mov_b16": ("u16 < u16", lambda a: a),
    "v_cndmask_b16": ("u16 < u16 u16 mask", lambda a, b, mask: ops.where(mask, b, a)),
    "v_not_b16": ("u16 < u16", operator.invert),
    "v_and_b16": ("u16 < u16 u16", operator.and_),
    "v_or_b16": ("u16 < u16 u16", operator.or_),
    "v_xor_b16": ("u16 < u16 u16", operator.xor),
    "v_xor3_b32": (_U3, lambda a, b, c: a ^ b ^ c),
    "v_cvt_u32_u16": ("u32 < u16", lambda a: a),
    "v_cvt_i32_i16": ("i32 < i16", lambda a: a),
    "v_mad_u32": (_U3, lambda a, b, c: a * b + c),
    "v_add_nc_u64": ("u64 < u64 u64", operator.add),
    "v_sub_nc_u64": ("u64 < u64 u64", operator.sub),
    "v_mul_u64": ("u64 < u64 u64", operator.mul),
}
for _sign in "ui":
    _two, _three = f"{_sign}64 < {_sign}64 {_sign}64", _U3.replace("u", _sign)
    CDNA5 |= {
        f"v_mad_nc_{_sign}64_{_sign}32": (
            f"{_sign}64 < {_sign}32 {_sign}32 {_sign}64",
            lambda a, b, c: bits.widen(a) * b + c,
        ),
        f"v_min_{_sign}64": (_two, ops.minimum),
        f"v_max_{_sign}64": (_two, ops.maximum),
        f"v_minmax_{_sign}32": (_three, lambda a, b, c: ops.maximum(ops.minimum(a, b), c)),
        f"v_maxmin_{_sign}32": (_three, lambda a, b, c: ops.minimum(ops.maximum(a, b), c)),
    }
