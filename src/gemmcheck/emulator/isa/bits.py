"""Integer operations that the scalar and the vector unit share."""

import operator
from collections.abc import Callable

import numpy as np

from gemmcheck.native import ops
from gemmcheck.native.values import Value

COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def shift_count(count: Value, value: Value) -> Value:
    """Shifts use as many bits of the count as the value's width needs."""
    return (count & (8 * value.dtype.itemsize - 1)).astype(value.dtype)


def shift_left(value: Value, count: Value) -> Value:
    return value << shift_count(count, value)


def shift_right(value: Value, count: Value) -> Value:
    """Arithmetic for a signed value."""
    return value >> shift_count(count, value)


def field(value: Value, offset: Value, width: Value) -> Value:
    """`width` bits from `offset` on, sign-extended if the value is signed."""
    size = 8 * value.dtype.itemsize
    spare = shift_count(size - ops.minimum(width, size), value)
    return ops.where(width == 0, 0, shift_right(value, offset) << spare >> spare)


def widen(value: Value) -> Value:
    return value.astype(np.int64 if value.dtype.kind == "i" else np.uint64)


def multiply_high(a: Value, b: Value) -> Value:
    return widen(a) * b >> 32


def lowest_one(value: Value) -> Value:
    return ops.where(value == 0, -1, ops.trailing_zeros(value))


def leading_zeros(value: Value) -> Value:
    return ops.where(value == 0, -1, ops.leading_zeros(value))


def leading_signs(value: Value) -> Value:
    return leading_zeros(value ^ value >> 31)
