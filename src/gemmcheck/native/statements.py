"""What generated code can do beside arithmetic: use memory, branch, loop and call. Addresses are int64."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemmcheck.native.function import NativeFunction, current
from gemmcheck.native.values import Dtype, Like, Value, emit, type_of, value_of

_ALIGNMENT = 64  # a cache line


def generate(body: Callable[..., Like | None]) -> NativeFunction:
    """Records what `body` does with its parameters. The result is 0 unless it returns one."""
    function = NativeFunction(len(inspect.signature(body).parameters))
    token = current.set(function)
    try:
        result = body(*(Value(f"%p{number}", np.int64) for number in range(function.parameters)))
        function.lines.append(f"ret {value_of(0 if result is None else result, np.int64)}")
    finally:
        current.reset(token)
    return function


def leave(result: Like = 0) -> None:
    function = current.get()
    function.lines.append(f"ret {value_of(result, np.int64)}")
    function.start_block(function.new_name())


def call(callee: NativeFunction | Value, *arguments: Like) -> Value:
    """Of a function, or of the address of one."""
    function, values = current.get(), [value_of(each, np.int64) for each in arguments]
    if isinstance(callee, Value):
        return emit(f"call i64 {_pointer(callee)}({', '.join(map(str, values))})", np.int64)
    function.callees.append(callee)
    return Value(function.call(callee.name, "i64", *((each.type, each.name) for each in values)), np.int64)


def jump(address: Value, *arguments: Value) -> None:
    """Goes on in a function with the same parameters, which returns in place of this one."""
    leave(emit(f"musttail call i64 {_pointer(address)}({', '.join(map(str, arguments))})", np.int64))


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """Values that are made inside cannot be used outside."""
    function = current.get()
    inside, after = function.new_name(), function.new_name()
    function.lines.append(f"br {condition.astype(bool)}, label %{inside}, label %{after}")
    function.start_block(inside)
    yield
    function.lines.append(f"br label %{after}")
    function.start_block(after)


def otherwise(condition: Value, value: Value, compute: Callable[[], Value]) -> Value:
    """`value` if the condition holds. Only if it does not is the other computed."""
    function = current.get()
    before = function.block
    with when(~condition):
        other, inside = compute(), function.block
    return emit(
        f"phi {value.type} [{value.name}, %{before}], [{other.name}, %{inside}]", value.dtype, value.lanes
    )


@contextmanager
def repeat() -> Iterator[Callable[[Value], None]]:
    """An endless loop. It gives a function that leaves the loop unless a condition holds."""
    function = current.get()
    start, after = function.new_name(), function.new_name()

    def go_on_if(condition: Value) -> None:
        rest = function.new_name()
        function.lines.append(f"br {condition.astype(bool)}, label %{rest}, label %{after}")
        function.start_block(rest)

    function.lines.append(f"br label %{start}")
    function.start_block(start)
    yield go_on_if
    function.lines.append(f"br label %{start}")
    function.start_block(after)


@contextmanager
def loop(start: Like, end: Like, step: Like = 1) -> Iterator[Value]:
    """As `for number in range(start, end, step)`."""
    function, first = current.get(), value_of(start, np.int64)
    before = function.block
    with repeat() as go_on_if:
        number, at = emit("phi", np.int64), len(function.lines) - 1
        go_on_if(number < end)
        yield number
        following = number + step
        function.lines[at] += f" i64 [{first.name}, %{before}], [{following.name}, %{function.block}]"


def _pointer(address: Like) -> str:
    return current.get().assign(f"inttoptr {value_of(address, np.int64)} to ptr")


def load(address: Like, dtype: DTypeLike, lanes: int = 1) -> Value:
    return emit(f"load {type_of(np.dtype(dtype), lanes)}, ptr {_pointer(address)}, align 1", dtype, lanes)


def store(address: Like, value: Value) -> None:
    current.get().lines.append(f"store {value}, ptr {_pointer(address)}, align 1")


def copy(target: Value, source: Value, size: Like) -> None:
    arguments = ("ptr", _pointer(target)), ("ptr", _pointer(source)), ("i64", value_of(size, np.int64).name)
    current.get().call("llvm.memcpy.p0.p0.i64", "void", *arguments, ("i1", "0"))


def fill(target: Value, byte: Like, size: Like) -> None:
    arguments = ("i8", value_of(byte, np.uint8).name), ("i64", value_of(size, np.int64).name)
    current.get().call("llvm.memset.p0.i64", "void", ("ptr", _pointer(target)), *arguments, ("i1", "0"))


def stack(size: int) -> Value:
    """The address of this many bytes, which last until the function returns."""
    function = current.get()
    name = function.new_name()
    function.stack.append(f"%{name} = alloca [{size} x i8], align {_ALIGNMENT}")
    return emit(f"ptrtoint ptr %{name} to i64", np.int64)


def take(source: Value, indices: Value, dtype: DTypeLike) -> Value:
    """For each lane, that item of the array at this address."""
    size = np.dtype(dtype).itemsize
    places, items = stack(8 * indices.lanes), stack(size * indices.lanes)
    store(places, source + indices.astype(np.int64) * size)
    with loop(0, indices.lanes) as lane:
        store(items + lane * size, load(load(places + lane * 8, np.int64), dtype))
    return load(items, dtype, indices.lanes)


class Record:
    """A NumPy structure at an address, so that Python and generated code share one description of it."""

    def __init__(self, dtype: Dtype, address: Value) -> None:
        self.dtype, self.address = dtype, address

    def at(self, field: str) -> Value:
        return self.address + self._field(field)[1]

    def item(self, index: Value | int) -> Record:
        """Of an array that starts with this record."""
        return Record(self.dtype, self.address + index * self.dtype.itemsize)

    def __getitem__(self, field: str) -> Value:
        dtype = self._field(field)[0]
        return load(self.at(field), dtype.base, dtype.itemsize // dtype.base.itemsize)

    def __setitem__(self, field: str, value: Like) -> None:
        dtype = self._field(field)[0]
        store(self.at(field), value_of(value, dtype.base).spread(dtype.itemsize // dtype.base.itemsize))

    def _field(self, name: str) -> tuple[Any, ...]:
        assert self.dtype.fields
        return self.dtype.fields[name]


def allocate(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array for generated code to work on."""
    size = count * np.dtype(dtype).itemsize
    data = np.empty(size + _ALIGNMENT, np.uint8)
    return data[-address_of(data) % _ALIGNMENT :][:size].view(dtype)


def address_of(array: NDArray[Any]) -> int:
    return array.ctypes.data
