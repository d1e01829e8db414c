"""Float formats and arithmetic that NumPy lacks or leaves open. Rounding is to nearest even by default."""

import numpy as np

from gemmcheck.emulator.arrays import Array

_F16_VALUES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def from_f16(bits: Array) -> Array:
    return _F16_VALUES.take(bits)


def to_f16(values: Array) -> Array:
    return values.astype(np.float16).view(np.uint16).astype(np.uint32)


def truncated_to_f16(values: Array) -> Array:
    """Toward zero, so that no finite value overflows."""
    nearest = to_f16(values)
    return nearest - (np.abs(from_f16(nearest)) > np.abs(values))


def from_bf16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bf16(values: Array) -> Array:
    bits = values.astype(np.float32, copy=False).view(np.uint32)
    return np.where(np.isnan(values), bits >> 16 | 0x40, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def flush(bits: Array) -> Array:
    """f32 subnormals become zeros of the same sign."""
    return np.where(bits & 0x7F800000, bits, bits & 0x80000000)


def flushed(values: Array) -> Array:
    """Rounded to f32, without subnormals."""
    return flush(values.astype(np.float32, copy=False).view(np.uint32)).view(np.float32)


def flush_halves(words: Array, dtype: str) -> Array:
    """Words of two f16 or bf16 values each, with zeros for the subnormals."""
    exponent = {"f16": 0x7C00, "bf16": 0x7F80}[dtype]
    halves = np.ascontiguousarray(words).view(np.uint16)
    return (halves * (halves & exponent != 0)).view(np.uint32)


def minimum(a: Array, b: Array) -> Array:
    """A NaN loses against a number, and -0 is less than +0."""
    return np.where((a < b) | (a == b) & np.signbit(a) | np.isnan(b), a, b)


def maximum(a: Array, b: Array) -> Array:
    return -minimum(-a, -b)


def minimum_of_three(a: Array, b: Array, c: Array) -> Array:
    """Here a NaN wins."""
    return np.where(np.isnan(a) | np.isnan(b) | np.isnan(c), a + b + c, minimum(minimum(a, b), c))


def maximum_of_three(a: Array, b: Array, c: Array) -> Array:
    return -minimum_of_three(-a, -b, -c)


def fused(a: Array, b: Array, c: Array) -> Array:
    """a * b + c in float64, rounded to odd, so that rounding it again gives the correctly rounded result."""
    product = a.astype(np.float64) * b
    total = product + c
    partial = total - product
    error = (product - (total - partial)) + (c - partial)
    inexact_and_even = (np.abs(error) > 0) & (total.view(np.uint64) & np.uint64(1) == 0)
    if not inexact_and_even.any():
        return total
    return np.where(inexact_and_even, np.nextafter(total, np.copysign(np.inf, error)), total)
