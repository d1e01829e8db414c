"""Float formats, and arithmetic that the host's CPU lacks. Rounding is to nearest even by default."""

import functools
import math

import numpy as np

from gemmcheck.amdgpu.architectures import Fp8
from gemmcheck.native.ops import absolute, isfinite, isnan, rint, select, signbit, where
from gemmcheck.native.values import Value


def from_f16(bits: Value) -> Value:
    return bits.astype(np.uint16).view(np.float16).astype(np.float32)


def to_f16(values: Value) -> Value:
    single = _to_odd_f32(values) if values.dtype == np.float64 else values.astype(np.float32)
    return single.astype(np.float16).view(np.uint16).astype(np.uint32)


def _to_odd_f32(values: Value) -> Value:
    """Rounding this again to fewer bits gives the correctly rounded result."""
    nearest = values.astype(np.float32)
    toward_zero = nearest.view(np.uint32) - (absolute(nearest) > absolute(values))
    return (toward_zero | (nearest != values)).view(np.float32)


def truncated_to_f16(values: Value) -> Value:
    """Toward zero, so that no finite value overflows."""
    nearest = to_f16(values)
    return nearest - (absolute(from_f16(nearest)) > absolute(values))


def from_bf16(bits: Value) -> Value:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bf16(values: Value) -> Value:
    bits = (_to_odd_f32(values) if values.dtype == np.float64 else values.astype(np.float32)).view(np.uint32)
    return where(isnan(values), bits >> 16 | 0x40, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def from_fp8(bits: Value, form: Fp8) -> Value:
    """Of the lowest byte of each word."""
    code, shift = bits & 0x7F, 23 - form.fraction_bits
    normal = ((code << shift) + (127 - form.bias << 23)).view(np.float32)
    subnormal = code.view(np.int32).astype(np.float32) * 2.0 ** (1 - form.bias - form.fraction_bits)
    is_infinite = (code == form.largest + 1) & form.has_infinity
    is_nan = bits & 0xFF == form.nan if form.nan == 0x80 else code > form.largest
    magnitude = select(
        [(is_infinite, math.inf), (is_nan, math.nan), (code >> form.fraction_bits == 0, subnormal)], normal
    )
    return (magnitude.view(np.uint32) | (bits & 0x80) << 24).view(np.float32)


def to_fp8(values: Value, form: Fp8, *, saturates: Value | bool) -> Value:
    """An infinity never saturates."""
    magnitude, shift = absolute(values), 23 - form.fraction_bits
    bits, is_subnormal = magnitude.view(np.uint32), magnitude < 2.0 ** (1 - form.bias)
    normal = (bits + (1 << shift - 1) - 1 + (bits >> shift & 1) >> shift) - (
        127 - form.bias << form.fraction_bits
    )
    steps = rint(where(is_subnormal, magnitude, 0) * 2.0 ** (form.bias + form.fraction_bits - 1))
    code = where(is_subnormal, steps.astype(np.int32).view(np.uint32), normal)
    too_large = where(isfinite(values) & saturates, form.largest, code & 0 | form.largest + 1)
    code = where(isnan(values), form.nan, where(code > form.largest, too_large, code))
    return code | (values.view(np.uint32) >> 24 & 0x80) * ((code != 0) | (form.nan != 0x80))


def flushed(values: Value) -> Value:
    """Rounded to f32, where subnormals become zeros of the same sign."""
    bits = values.astype(np.float32).view(np.uint32)
    return where(bits & 0x7F800000, bits, bits & 0x80000000).view(np.float32)


def flush_halves(words: Value, dtype: str) -> Value:
    """Words of two f16 or bf16 values each, with zeros for the subnormals."""
    halves = words.view(np.uint16)
    return where(halves & {"f16": 0x7C00, "bf16": 0x7F80}[dtype], halves, 0).view(np.uint32)


def power_of_two(exponent: Value) -> Value:
    """In f64, within its normal range."""
    return (exponent.astype(np.int64) + 1023 << 52).view(np.float64)


def minimum(a: Value, b: Value) -> Value:
    """A NaN loses against a number, and -0 is less than +0."""
    return where((a < b) | (a == b) & signbit(a) | isnan(b), a, b)


def maximum(a: Value, b: Value) -> Value:
    return -minimum(-a, -b)


def least_or_nan(*values: Value) -> Value:
    """Here a NaN wins."""
    return functools.reduce(lambda a, b: where(isnan(a) | isnan(b), a + b, minimum(a, b)), values)


def most_or_nan(*values: Value) -> Value:
    return -least_or_nan(*(-each for each in values))


def fused(a: Value, b: Value, c: Value) -> Value:
    """a * b + c in f64, rounded to odd, so that rounding it again gives the correctly rounded result."""
    product = a.astype(np.float64) * b
    total = product + c
    partial = total - product
    error = (product - (total - partial)) + (c - partial)
    is_inexact = absolute(error) > 0
    toward_zero = total.view(np.uint64) - (is_inexact & (signbit(error) != signbit(total)))
    return (toward_zero | is_inexact).view(np.float64)
