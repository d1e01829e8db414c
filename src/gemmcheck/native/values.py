"""Symbolic numbers and vectors. Their operators follow NumPy: integers wrap, and mixed types are promoted."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemmcheck.native.function import current

Dtype: TypeAlias = np.dtype[Any]
Like: TypeAlias = "Value | int | float | np.generic | NDArray[Any]"
BOOL = np.dtype(bool)
_FLOATS = {2: "half", 4: "float", 8: "double"}
# Each operator's instruction for unsigned integers and bools, for signed integers, and for floats.
_ARITHMETIC = {
    "+": ("add", "add", "fadd"),
    "-": ("sub", "sub", "fsub"),
    "*": ("mul", "mul", "fmul"),
    "/": ("", "", "fdiv"),
    "//": ("udiv", "udiv", ""),  # these two are for numbers that are not negative
    "%": ("urem", "urem", ""),
    "&": ("and", "and", ""),
    "|": ("or", "or", ""),
    "^": ("xor", "xor", ""),
    "<<": ("shl", "shl", ""),  # a count must be less than the width
    ">>": ("lshr", "ashr", ""),
}
_COMPARISONS = {
    "==": ("icmp eq", "icmp eq", "fcmp oeq"),
    "!=": ("icmp ne", "icmp ne", "fcmp une"),
    "<": ("icmp ult", "icmp slt", "fcmp olt"),
    "<=": ("icmp ule", "icmp sle", "fcmp ole"),
    ">": ("icmp ugt", "icmp sgt", "fcmp ogt"),
    ">=": ("icmp uge", "icmp sge", "fcmp oge"),
}


@functools.cache
def type_of(dtype: Dtype, lanes: int = 1) -> str:
    item = (
        "i1" if dtype == BOOL else _FLOATS[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
    )
    return item if lanes == 1 else f"<{lanes} x {item}>"


def by_sort(dtype: Dtype, unsigned: str, signed: str, floating: str) -> str:
    return {"i": signed, "f": floating}.get(dtype.kind, unsigned)


def _operator(symbol: str, *, reflected: bool = False) -> Callable[[Value, Like], Value]:
    def apply(self: Value, other: Like) -> Value:
        if (
            symbol in ("//", "%")
            and not reflected
            and isinstance(other, int)
            and _is_slow_to_divide(self, other)
        ):
            quotient = _quotient(self, other)
            return quotient if symbol == "//" else self - quotient * other
        a, b = promoted(other, self) if reflected else promoted(self, other)
        instruction = by_sort(a.dtype, *(_COMPARISONS.get(symbol) or _ARITHMETIC[symbol]))
        if not instruction:
            raise TypeError(f"{symbol} of {a.dtype}")
        return emit(f"{instruction} {a}, {b.name}", BOOL if symbol in _COMPARISONS else a.dtype, a.lanes)

    return apply


def _is_slow_to_divide(value: Value, divisor: int) -> bool:
    """LLVM would take the lanes one by one."""
    return value.dtype == np.int64 and value.lanes > 1 and divisor.bit_count() > 1


def _quotient(value: Value, divisor: int) -> Value:
    """By Granlund and Montgomery's multiplication with a reciprocal, of which the upper half is needed."""
    shift = divisor.bit_length() - 1
    above, below = divmod((1 << 64 + shift) // divisor + 1, 1 << 32)
    high, low = value.view(np.uint64) >> 32, value.view(np.uint64) & 0xFFFFFFFF
    middle = high * below + (low * below >> 32)
    upper = high * above + (middle >> 32) + ((middle & 0xFFFFFFFF) + low * above >> 32)
    return (upper >> shift).view(np.int64)


def _operators(symbol: str) -> tuple[Callable[[Value, Like], Value], Callable[[Value, Like], Value]]:
    return _operator(symbol), _operator(symbol, reflected=True)


class Value:
    """A single number if it has one lane."""

    __slots__ = ("dtype", "lanes", "name", "type")
    __array_ufunc__ = None  # NumPy's operators then leave the work to these

    def __init__(self, name: str, dtype: DTypeLike, lanes: int = 1) -> None:
        self.name, self.dtype, self.lanes = name, np.dtype(dtype), lanes
        self.type = type_of(self.dtype, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a value is known only when the code runs; use `when` or `where`")

    __add__, __radd__ = _operators("+")
    __sub__, __rsub__ = _operators("-")
    __mul__, __rmul__ = _operators("*")
    __truediv__, __rtruediv__ = _operators("/")
    __floordiv__, __rfloordiv__ = _operators("//")
    __mod__, __rmod__ = _operators("%")
    __and__, __rand__ = _operators("&")
    __or__, __ror__ = _operators("|")
    __xor__, __rxor__ = _operators("^")
    __lshift__, __rlshift__ = _operators("<<")
    __rshift__, __rrshift__ = _operators(">>")
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")

    def __eq__(self, other: Like) -> Value:  # type: ignore[override]
        return _operator("==")(self, other)

    def __ne__(self, other: Like) -> Value:  # type: ignore[override]
        return _operator("!=")(self, other)

    def __invert__(self) -> Value:
        return self ^ (True if self.dtype == BOOL else -1)

    def __neg__(self) -> Value:
        return emit(f"fneg {self}", self.dtype, self.lanes) if self.dtype.kind == "f" else 0 - self

    def __getitem__(self, lanes: int | slice | NDArray[Any]) -> Value:
        return shuffled(self, self, np.arange(self.lanes)[lanes].ravel().tolist())

    def astype(self, dtype: DTypeLike) -> Value:
        """Floats round to nearest even. A float that becomes an integer must be in its range."""
        old, new = self.dtype, np.dtype(dtype)
        if new == BOOL and old != BOOL:
            return self != 0
        if type_of(old) == type_of(new):
            return Value(self.name, new, self.lanes)
        if old.kind != "f" and new.kind == "f":
            instruction = "sitofp" if old.kind == "i" else "uitofp"
        elif new.itemsize < old.itemsize and (old.kind == "f") == (new.kind == "f"):
            instruction = by_sort(new, "trunc", "trunc", "fptrunc")
        elif old.kind == "f":
            instruction = by_sort(new, "fptoui", "fptosi", "fpext")
        else:
            instruction = "sext" if old.kind == "i" else "zext"
        return emit(f"{instruction} {self} to {type_of(new, self.lanes)}", new, self.lanes)

    def view(self, dtype: DTypeLike) -> Value:
        """The same bits, in as many lanes as they fill. A bool is one bit."""
        new = np.dtype(dtype)
        lanes = self.lanes * _bits(self.dtype) // _bits(new)
        if type_of(new, lanes) == self.type:
            return Value(self.name, new, lanes)
        return emit(f"bitcast {self} to {type_of(new, lanes)}", new, lanes)

    def spread(self, lanes: int) -> Value:
        """A single number goes to each lane."""
        if self.lanes == lanes:
            return self
        if self.lanes != 1:
            raise TypeError(f"{self.lanes} lanes beside {lanes}")
        kind = type_of(self.dtype, lanes)
        if not self.name.startswith("%"):
            return Value(f"splat ({self})", self.dtype, lanes)
        first = emit(f"insertelement {kind} poison, {self}, i32 0", self.dtype, lanes)
        return emit(f"shufflevector {first}, {first}, <{lanes} x i32> zeroinitializer", self.dtype, lanes)

    # These two are torch's, so that a formula can serve tensors too.

    def double(self) -> Value:
        return self.astype(np.float64)

    def masked_fill(self, mask: Value, number: float) -> Value:
        filled, kept = promoted(number, self)
        return emit(f"select {mask}, {filled}, {kept}", kept.dtype, kept.lanes)


def _bits(dtype: Dtype) -> int:
    return 1 if dtype == BOOL else 8 * dtype.itemsize


def emit(expression: str, dtype: DTypeLike, lanes: int = 1) -> Value:
    return Value(current.get().assign(expression), dtype, lanes)


def shuffled(first: Value, second: Value, lanes: list[int]) -> Value:
    """These lanes of the two side by side."""
    if first.lanes == 1:
        return first.spread(len(lanes))
    if len(lanes) == 1:
        return emit(f"extractelement {first}, i32 {lanes[0]}", first.dtype)
    order = f"<{len(lanes)} x i32> <i32 {', i32 '.join(map(str, lanes))}>"
    return emit(f"shufflevector {first}, {second}, {order}", first.dtype, len(lanes))


def value_of(given: Like, dtype: DTypeLike | None = None) -> Value:
    if isinstance(given, Value):
        return given if dtype is None else given.astype(dtype)
    kind = np.result_type(given) if dtype is None else np.dtype(dtype)
    if isinstance(given, np.ndarray):
        items = ", ".join(f"{type_of(kind)} {_literal(each, kind)}" for each in given.tolist())
        return Value(f"<{items}>", kind, len(given))
    return Value(_literal(given, kind), kind)


def _literal(number: Any, dtype: Dtype) -> str:
    if dtype.kind == "f":
        return f"0x{struct.pack('>d', dtype.type(number)).hex()}"
    half = 1 << _bits(dtype) - 1
    return str((int(number) + half) % (2 * half) - half)


def promoted(*given: Like) -> list[Value]:
    """In one type and with equally many lanes. Python's own numbers adapt to the others."""
    types: list[Any] = [getattr(each, "dtype", type(each)) for each in given]
    dtype = _common(*types)
    values = [value_of(each, dtype) for each in given]
    lanes = max(each.lanes for each in values)
    return [each.spread(lanes) for each in values]


@functools.lru_cache(maxsize=None, typed=True)
def _common(*types: Any) -> Dtype:
    fixed = [each for each in types if isinstance(each, np.dtype)]
    dtype = np.result_type(BOOL, *fixed)
    if dtype.kind == "f":
        if all(each.kind != "f" for each in fixed):
            raise TypeError(f"no integer type holds all of {fixed}")
        return dtype
    loose = [each for each in types if not isinstance(each, np.dtype)]
    if float in loose:
        return np.dtype(np.float64)
    return np.dtype(np.int64) if dtype == BOOL and int in loose else dtype
