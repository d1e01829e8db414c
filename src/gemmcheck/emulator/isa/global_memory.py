"""Loads and stores in global and scratch memory."""

import functools
import operator

import numpy as np

from gemmcheck.emulator.arrays import LANES, Array, uniform
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Execute, Instruction, Statement, needing
from gemmcheck.emulator.isa import addressing
from gemmcheck.emulator.isa.addressing import Locate
from gemmcheck.emulator.isa.transfer import Width, loaded_writer, stored_reader
from gemmcheck.emulator.operands import Operand, Reader, reader
from gemmcheck.emulator.waves import M0, Waves

# On gfx90a spills go through a buffer with this descriptor, which the hardware provides.
SCRATCH_DESCRIPTOR = (0, 0x80000000, 0xFFFFFFFF, 0x00EA4FAC)

_WORDS = {"dword": Width(4), "dwordx2": Width(8), "dwordx3": Width(12), "dwordx4": Width(16)}
_LOADS = {
    **_WORDS,
    "ubyte": Width(1),
    "sbyte": Width(1, signed=True),
    "ushort": Width(2),
    "sshort": Width(2, signed=True),
    "short_d16": Width(2, half=0),
    "short_d16_hi": Width(2, half=1),
}
_STORES = {**_WORDS, "byte": Width(1), "short": Width(2), "short_d16_hi": Width(2, half=1)}


def _fetch(waves: Waves, parts: list[tuple[Array, Array | None]], size: int) -> Array:
    data = [waves.globals.load(addresses, lanes, size // len(parts)) for addresses, lanes in parts]
    return data[0] if len(data) == 1 else np.concatenate(np.broadcast_arrays(*data), axis=3)


def _polls(statement: Statement) -> bool:
    """Whether it is a load that bypasses the caches, as one must that waits for a flag."""
    return "_load_" in statement.mnemonic and not statement.modifiers.keys().isdisjoint(("glc", "sc1"))


def _load(statement: Statement, locate: Locate, destination: Operand, width: Width) -> Execute:
    write = loaded_writer(destination, width)

    def poll(waves: Waves) -> None:
        parts = locate(waves)  # before the load, which may overwrite its own address
        write(waves, _fetch(waves, parts, width.size))
        addresses, lanes = parts[0]
        enabled = True if lanes is None else lanes
        highest = np.where(enabled, addresses, 0).max(axis=2, keepdims=True)
        if ((addresses == highest) | np.logical_not(enabled)).all():  # a flag, and not a tile
            waves.globals.note_poll(addresses, lanes)

    return poll if _polls(statement) else lambda waves: write(waves, _fetch(waves, locate(waves), width.size))


def _store(locate: Locate, source: Operand, width: Width) -> Execute:
    read = stored_reader(source, width)

    def execute(waves: Waves) -> None:
        data, parts = read(waves), locate(waves)
        size = width.size // len(parts)
        for index, (addresses, lanes) in enumerate(parts):
            waves.globals.store(addresses, lanes, data[..., index * size : (index + 1) * size])

    return execute


def _load_to_lds(statement: Statement, offset: int, locate: Locate, width: Width) -> Instruction:
    """Lane l's data goes to M0 + offset + l * size. The vector counter says when it has arrived."""
    if width.size not in (4, 16):
        raise Unsupported("this width in a load to LDS")
    if width.size > 4:
        statement.needs("cdna4")

    def execute(waves: Waves) -> None:
        data = _fetch(waves, locate(waves), width.size)
        data = np.ascontiguousarray(np.broadcast_to(data, (*waves.shape, width.size)))
        waves.lds.store(waves.registers[M0] + LANES * width.size, offset, waves.lanes, data)

    return Instruction(execute, queue="vector")


def _spill(address: Reader, data: Operand, width: Width, *, loads: bool) -> Execute:
    def execute(waves: Waves) -> None:
        if width.size < 4:
            raise Unsupported("a scratch access of less than a word")
        words = waves.scratch.words
        slots = waves.scratch.slots(address(waves), width.registers)
        for register, slot in enumerate(slots, data.span(width.registers).start):
            stored = words.get(slot, uniform(0xFFFFFFFF))
            if loads:
                waves.set_vector(register, stored)
            else:
                value = waves.registers[register]
                words[slot] = value if waves.lanes is None else np.where(waves.lanes, value, stored)

    return execute


def _finished(
    statement: Statement, execute: Execute, loaded: Operand | None, *address: Operand
) -> Instruction:
    polls = _polls(statement)
    addressing.ignore_cache_policy(statement)
    touches = functools.reduce(operator.or_, (operand.mask for operand in address))
    loads = loaded.mask if loaded else 0
    return Instruction(execute, touches=touches, queue="vector", loads=loads, polls=polls)


def _buffer(width: Width, *, loads: bool = False) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        *data, vector, descriptor, scalar = statement.operands(3, 4)
        fixed_offset = int(statement.modifiers.get("offset", 0))
        offset = addressing.buffer_offset(statement, vector)
        locate = addressing.buffer_address(offset, descriptor, scalar, width.size)
        if loads and not data and statement.flag("lds"):
            addressing.ignore_cache_policy(statement)
            return _load_to_lds(statement, fixed_offset, locate, width)
        access = _load(statement, locate, data[0], width) if loads else _store(locate, data[0], width)
        wave_offset = reader(scalar, "u32")  # counts the bytes of all 64 lanes
        spill = _spill(lambda waves: offset(waves) + wave_offset(waves) // 64, data[0], width, loads=loads)

        def execute(waves: Waves) -> None:
            flags = waves.registers[descriptor.register + 3]
            (spill if flags.flat[0] == SCRATCH_DESCRIPTOR[3] else access)(waves)

        return _finished(statement, execute, data[0] if loads else None, vector, descriptor, scalar)

    return decode


def _global(width: Width, *, loads: bool = False) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        first, second, scalar = statement.operands(3)
        data, vector = (first, second) if loads else (second, first)
        locate = addressing.global_address(statement, vector, scalar)
        execute = _load(statement, locate, data, width) if loads else _store(locate, data, width)
        return _finished(statement, execute, data if loads else None, vector, scalar)

    return decode


def _global_to_lds(width: Width) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        vector, scalar = statement.operands(2)
        addressing.ignore_cache_policy(statement)
        offset = int(statement.modifiers.get("offset", 0))
        return _load_to_lds(statement, offset, addressing.global_address(statement, vector, scalar), width)

    return decode


def _scratch(width: Width, *, loads: bool = False) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        first, second, scalar = statement.operands(3)
        data, vector = (first, second) if loads else (second, first)
        offset = uniform(statement.number("offset") % 2**32)
        parts = [reader(operand, "u32") for operand in (vector, scalar) if operand.text != "off"]
        execute = _spill(lambda waves: sum((read(waves) for read in parts), offset), data, width, loads=loads)
        return _finished(statement, execute, data if loads else None, vector, scalar)

    return decode


def _scalar_load(count: int) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        destination, pointer, index = statement.operands(3)
        first, base, offset = (
            destination.span(count).start,
            reader(pointer, "i64"),
            statement.number("offset"),
        )
        variable = reader(index, "u32" if index.count else "i32")

        def execute(waves: Waves) -> None:
            address = (base(waves) >> 2) + (variable(waves) >> 2) + (offset >> 2) << 2  # each in whole words
            data = waves.globals.load(address, waves.active, 4 * count)
            for register, word in enumerate(data.view(np.uint32).transpose(3, 0, 1, 2), first):
                waves.set_scalar(register, word.copy())

        return Instruction(execute, touches=pointer.mask | index.mask, queue="scalar", loads=destination.mask)

    return decode


DECODERS: dict[str, Decoder] = {
    "s_load_dword": _scalar_load(1),
    **{f"s_load_dwordx{count}": _scalar_load(count) for count in (2, 4, 8, 16)},
    **needing("cdna3", {"global_load_lds_dword": _global_to_lds(Width(4))}),
    **needing("cdna4", {"global_load_lds_dwordx4": _global_to_lds(Width(16))}),
    **{f"scratch_load_{name}": _scratch(width, loads=True) for name, width in _WORDS.items()},
    **{f"scratch_store_{name}": _scratch(width) for name, width in _WORDS.items()},
}
for _space, _decoder in (("buffer", _buffer), ("global", _global)):
    DECODERS |= {f"{_space}_load_{name}": _decoder(width, loads=True) for name, width in _LOADS.items()}
    DECODERS |= {f"{_space}_store_{name}": _decoder(width) for name, width in _STORES.items()}
