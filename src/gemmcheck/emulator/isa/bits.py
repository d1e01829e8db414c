"""Integer operations that the scalar and the vector unit share."""

import operator
from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.arrays import Array

COMPARISONS: dict[str, Callable[[Array, Array], Array]] = {
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def shift_count(count: Array, value: Array) -> Array:
    """Shifts use as many bits of the count as the value's width needs."""
    return (count & (8 * value.itemsize - 1)).astype(value.dtype, copy=False)


def shift_left(value: Array, count: Array) -> Array:
    return value << shift_count(count, value)


def shift_right(value: Array, count: Array) -> Array:
    """Arithmetic for a signed value."""
    return value >> shift_count(count, value)


def field(value: Array, offset: Array, width: Array) -> Array:
    """`width` bits from `offset` on, sign-extended if the value is signed."""
    size = 8 * value.itemsize
    spare = (size - np.minimum(width, size)).astype(value.dtype)
    return np.where(width == 0, value.dtype.type(0), shift_right(value, offset) << spare >> spare)


def widen(value: Array) -> Array:
    return value.astype(np.int64 if value.dtype.kind == "i" else np.uint64)


def multiply_high(a: Array, b: Array) -> Array:
    return widen(a) * b >> 32


def _bits(value: Array) -> Array:
    """A new last axis of bits, lowest first."""
    return np.unpackbits(np.ascontiguousarray(value)[..., None].view(np.uint8), axis=-1, bitorder="little")


def reverse(value: Array) -> Array:
    return np.packbits(_bits(value)[..., ::-1], axis=-1, bitorder="little").view(value.dtype)[..., 0]


def count_ones(value: Array) -> Array:
    return _bits(value).sum(axis=-1, dtype=np.uint32)


def lowest_one(value: Array) -> Array:
    return np.where(value == 0, -1, _bits(value).argmax(axis=-1))


def leading_zeros(value: Array) -> Array:
    return lowest_one(reverse(value))


def leading_signs(value: Array) -> Array:
    return leading_zeros(value ^ value >> 31)
