"""Atomics in global memory. Each leaves a function of the old value and its data, and may return the old."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement, needing
from gemmcheck.emulator.isa import addressing
from gemmcheck.emulator.isa.addressing import Locate
from gemmcheck.emulator.isa.transfer import Width, loaded_writer, stored_reader
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.waves import Waves


@dataclass(frozen=True)
class _Atomic:
    size: int  # in bytes
    item: str  # the NumPy type that `function` takes
    function: Callable[[Array, Array], Array]
    values: int = 1  # in its data

    def combine(self, old: Array, data: Array) -> Array:
        """Both have a row of bytes for each lane."""
        return self.function(old.view(self.item), data.view(self.item)).astype(self.item).view(np.uint8)


def _adding(widen: Callable[[Array], Array], narrow: Callable[[Array], Array]) -> _Atomic:
    return _Atomic(4, "u2", lambda old, data: narrow(widen(old) + widen(data)))


def _swap_if_equal(old: Array, data: Array) -> Array:
    return np.where(old == data[:, 1:], data[:, :1], old)


_ATOMICS = {
    "add_f32": _Atomic(4, "f4", operator.add),
    "pk_add_f16": _adding(floats.from_f16, floats.to_f16),
    "pk_add_bf16": _adding(floats.from_bf16, floats.to_bf16),
}
_ON_INTEGERS: dict[str, tuple[str, Callable[[Array, Array], Array]]] = {
    "add": ("u", operator.add),
    "sub": ("u", operator.sub),
    "smin": ("i", np.minimum),
    "smax": ("i", np.maximum),
    "umin": ("u", np.minimum),
    "umax": ("u", np.maximum),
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
    returns = statement.flag("glc") | statement.flag("sc0")
    addressing.ignore_cache_policy(statement)
    return returns


def _instruction(
    atomic: _Atomic, locate: Locate, data: Operand, result: Operand | None, *address: Operand
) -> Instruction:
    read = stored_reader(data, Width(atomic.size * atomic.values))
    write = loaded_writer(result, Width(atomic.size)) if result else None

    def execute(waves: Waves) -> None:
        (addresses, lanes), *more = locate(waves)
        if more:
            raise Unsupported("an atomic that is partly outside its buffer")
        old = waves.globals.update(addresses, lanes, read(waves), atomic.size, atomic.combine)
        if write:
            waves.globals.note_poll(addresses, lanes)
            write(waves, old)

    touches = functools.reduce(operator.or_, (operand.mask for operand in (data, *address)))
    loads = result.mask if result else 0
    return Instruction(execute, touches=touches, queue="vector", loads=loads, polls=bool(result))


def _buffer(atomic: _Atomic) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        data, vector, descriptor, scalar = statement.operands(4)
        offset = addressing.buffer_offset(statement, vector)
        locate = addressing.buffer_address(offset, descriptor, scalar, atomic.size)
        result = replace(data, count=atomic.size // 4) if _returns(statement) else None
        return _instruction(atomic, locate, data, result, vector, descriptor, scalar)

    return decode


def _global(atomic: _Atomic) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        *result, vector, data, scalar = statement.operands(3, 4)
        if _returns(statement) != bool(result):
            raise Unsupported(f"{3 + len(result)} operands")
        locate = addressing.global_address(statement, vector, scalar)
        return _instruction(atomic, locate, data, result[0] if result else None, vector, scalar)

    return decode


DECODERS: dict[str, Decoder] = {
    f"{space}_atomic_{name}": decoder(atomic)
    for space, decoder in (("buffer", _buffer), ("global", _global))
    for name, atomic in _ATOMICS.items()
}
for _feature, _mnemonic in (("cdna3", "global_atomic_pk_add_bf16"), ("cdna4", "buffer_atomic_pk_add_bf16")):
    DECODERS |= needing(_feature, {_mnemonic: DECODERS[_mnemonic]})
