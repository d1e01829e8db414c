"""Atomics in global memory. Each leaves a function of the old value and its data, and may return the old."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.isa import addressing
from gemmcheck.emulator.isa.transfer import Width, loaded_words, stored_bytes
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.spaces import global_space
from gemmcheck.emulator.spaces.global_space import Reach
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.statements import load
from gemmcheck.native.values import Value


@dataclass(frozen=True)
class _Atomic:
    size: int  # in bytes
    item: str  # the NumPy type that `function` takes
    function: Callable[[Value, Value], Value]
    values: int = 1  # in its data


def _adding(widen: Callable[[Value], Value], narrow: Callable[[Value], Value]) -> _Atomic:
    return _Atomic(4, "u2", lambda old, data: narrow(widen(old) + widen(data)))


def _swap_if_equal(old: Value, data: Value) -> Value:
    return ops.where(old == data[1], data[0], old)


_ATOMICS = {
    "add_f32": _Atomic(4, "f4", operator.add),
    "pk_add_f16": _adding(floats.from_f16, floats.to_f16),
    "pk_add_bf16": _adding(floats.from_bf16, floats.to_bf16),
}
_ON_INTEGERS: dict[str, tuple[str, Callable[[Value, Value], Value]]] = {
    "add": ("u", operator.add),
    "sub": ("u", operator.sub),
    "smin": ("i", ops.minimum),
    "smax": ("i", ops.maximum),
    "umin": ("u", ops.minimum),
    "umax": ("u", ops.maximum),
    "and": ("u", operator.and_),
    "or": ("u", operator.or_),
    "xor": ("u", operator.xor),
    "swap": ("u", lambda old, data: data),
}
for _size, _suffix in ((4, ""), (8, "_x2")):
    for _name, (_sign, _function) in _ON_INTEGERS.items():
        _ATOMICS[_name + _suffix] = _Atomic(_size, f"{_sign}{_size}", _function)
    _ATOMICS[f"cmpswap{_suffix}"] = _Atomic(_size, f"u{_size}", _swap_if_equal, values=2)


def _returns(statement: Statement) -> bool:
    returns = statement.flag("glc") | statement.flag("sc0") | ("RETURN" in statement.modifiers.get("th", ""))
    addressing.ignore_cache_policy(statement)
    return returns


def _execute(
    statement: Statement, wave: Wave, atomic: _Atomic, reach: Reach, data: Operand, result: Operand | None
) -> None:
    size = atomic.size * atomic.values
    given = stored_bytes(wave, data, Width(size))

    def combine(old: Value, lane: Value) -> Value:
        mine = load(given + lane * size, np.uint8, size).view(atomic.item)
        return atomic.function(old.view(atomic.item), mine).astype(atomic.item).view(np.uint8)

    found = global_space.update(wave, reach, atomic.size, combine)
    if result:
        global_space.note_poll(wave, reach, atomic.size)
        wave.set_words(result, loaded_words(wave, found, Width(atomic.size)))
    statement.enqueue("load" if result else "store", result)
    statement.form.stores, statement.form.polls = data, bool(result)


def _buffer(atomic: _Atomic) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        data, vector, descriptor, scalar = statement.operands(4)
        offsets = addressing.buffer_offsets(statement, wave, vector)
        reach = addressing.buffer_reach(wave, offsets, descriptor, scalar)
        result = replace(data, count=atomic.size // 4) if _returns(statement) else None
        _execute(statement, wave, atomic, reach, data, result)

    return decode


def _global(atomic: _Atomic) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        *result, vector, data, scalar = statement.operands(3, 4)
        if _returns(statement) != bool(result):
            raise Unsupported(f"{3 + len(result)} operands")
        reach = addressing.global_reach(statement, wave, vector, scalar, atomic.size)
        _execute(statement, wave, atomic, reach, data, result[0] if result else None)

    return decode


DECODERS: dict[str, Decoder] = {
    f"{space}_atomic_{name}": decoder(atomic)
    for space, decoder in (("buffer", _buffer), ("global", _global))
    for name, atomic in _ATOMICS.items()
}
for _feature, _mnemonic in (("cdna3", "global_atomic_pk_add_bf16"), ("cdna4", "buffer_atomic_pk_add_bf16")):
    DECODERS |= needing(_feature, {_mnemonic: DECODERS[_mnemonic]})
