"""Functions of values. Those that NumPy also has bear its names."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gemmcheck.native.function import current
from gemmcheck.native.values import Like, Value, by_sort, emit, promoted, shuffled, type_of, value_of


def intrinsic(name: str, *arguments: Value, lanes: int | None = None) -> Value:
    """One of LLVM's, whose result has the type of its first argument."""
    first = arguments[0]
    item = f"{'f' if first.dtype.kind == 'f' else 'i'}{8 * first.dtype.itemsize}"
    symbol = f"llvm.{name}.{f'v{first.lanes}' * (first.lanes > 1)}{item}"
    lanes = lanes or first.lanes
    typed = [(each.type, each.name) for each in arguments]
    return Value(current.get().call(symbol, type_of(first.dtype, lanes), *typed), first.dtype, lanes)


def _lanewise(name: str) -> Callable[..., Value]:
    return lambda *given: intrinsic(name, *promoted(*given))


floor, ceil, trunc, rint = map(_lanewise, ("floor", "ceil", "trunc", "rint"))
sqrt, exp2, log2, tanh, copysign = map(_lanewise, ("sqrt", "exp2", "log2", "tanh", "copysign"))
fma = _lanewise("fma")  # a * b + c, rounded once
multiply_add = _lanewise("fmuladd")  # rounded once or twice, whichever is faster
count_ones, reverse_bits = _lanewise("ctpop"), _lanewise("bitreverse")


def leading_zeros(value: Value) -> Value:
    return intrinsic("ctlz", value, value_of(False))


def trailing_zeros(value: Value) -> Value:
    return intrinsic("cttz", value, value_of(False))


def where(condition: Like, chosen: Like, other: Like) -> Value:
    condition, (a, b) = value_of(condition, bool), promoted(chosen, other)
    lanes = max(condition.lanes, a.lanes)
    return emit(f"select {condition}, {a.spread(lanes)}, {b.spread(lanes)}", a.dtype, lanes)


def select(cases: Sequence[tuple[Value, Like]], default: Like) -> Value:
    """The value that goes with the first condition that holds."""
    (condition, chosen), *rest = cases
    return where(condition, chosen, select(rest, default) if rest else default)


def minimum(first: Like, second: Like) -> Value:
    """If either is NaN, the first."""
    a, b = promoted(first, second)
    return where(b < a, b, a)


def maximum(first: Like, second: Like) -> Value:
    a, b = promoted(first, second)
    return where(b > a, b, a)


def absolute(value: Value) -> Value:
    return intrinsic("fabs", value) if value.dtype.kind == "f" else maximum(value, -value)


def isnan(value: Value) -> Value:
    return value != value


def isfinite(value: Value) -> Value:
    return absolute(value) < math.inf


def signbit(value: Value) -> Value:
    return value.view(f"i{value.dtype.itemsize}") < 0


def least(value: Value) -> Value:
    """Of all lanes."""
    return intrinsic(f"vector.reduce.{by_sort(value.dtype, 'umin', 'smin', 'fmin')}", value, lanes=1)


def most(value: Value) -> Value:
    return intrinsic(f"vector.reduce.{by_sort(value.dtype, 'umax', 'smax', 'fmax')}", value, lanes=1)


def any_of(flags: Value) -> Value:
    if flags.lanes == 1:
        return flags
    bits = current.get().assign(f"bitcast {flags} to i{flags.lanes}")
    return emit(f"icmp ne i{flags.lanes} {bits}, 0", bool)


def concatenate(parts: Sequence[Value]) -> Value:
    """Of equally long parts."""
    first, total = parts[0], parts[0].lanes * len(parts)
    if len(parts) == 1:
        return first
    if first.lanes == 1:
        result = first.spread(total)
        for lane, part in enumerate(parts[1:], 1):
            result = emit(f"insertelement {result}, {part}, i32 {lane}", first.dtype, total)
        return result
    half = (len(parts) + 1) // 2
    return shuffled(concatenate(parts[:half]), concatenate(parts[-half:]), _halves(first.lanes * half, total))


def _halves(each: int, total: int) -> list[int]:
    """With an odd number of parts, the two halves overlap."""
    return [*range(each), *range(3 * each - total, 2 * each)]


def interleave(parts: Sequence[Value]) -> Value:
    """Lane 0 of each part, then lane 1 of each, and so on."""
    joined = concatenate(parts)
    return joined if len(parts) == 1 else joined[np.arange(joined.lanes).reshape(len(parts), -1).T]
