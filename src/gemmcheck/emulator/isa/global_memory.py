"""Loads and stores in global and scratch memory."""

from dataclasses import replace

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.isa import addressing
from gemmcheck.emulator.isa.transfer import Width, loaded_words, stored_bytes
from gemmcheck.emulator.kinds import read
from gemmcheck.emulator.operands import Operand, named
from gemmcheck.emulator.spaces import global_space, local
from gemmcheck.emulator.spaces.global_space import Reach
from gemmcheck.emulator.waves import SCRATCH, Wave
from gemmcheck.native import ops
from gemmcheck.native.statements import load, store, when
from gemmcheck.native.values import Value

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


def _declare(statement: Statement, loaded: Operand | None, otherwise: str = "store") -> None:
    statement.enqueue("load" if loaded else otherwise, loaded)
    # A load that waits for a flag must bypass the caches.
    modifiers = statement.modifiers
    bypasses = (
        "glc" in modifiers or "sc1" in modifiers or modifiers.get("scope") in ("SCOPE_DEV", "SCOPE_SYS")
    )
    statement.form.polls = bool(loaded) and bypasses
    addressing.ignore_cache_policy(statement)


def _access(statement: Statement, wave: Wave, reach: Reach, data: Operand, width: Width, loads: bool) -> None:
    _declare(statement, data if loads else None)
    if statement.architecture.is_cdna5:  # its manual and measurements on it disagree about this
        wave.refuse_if(reach.is_partial(width.size), "an access that is partly outside its buffer")
    if not loads:
        statement.form.stores = data
        global_space.write(wave, reach, stored_bytes(wave, data, width), width.size)
        return
    wave.set_words(data, loaded_words(wave, global_space.read(wave, reach, width.size), width))
    if statement.form.polls:
        lowest, highest = global_space.span(reach.addresses, reach.whole(1))
        with when(lowest == highest):  # a flag, and not a tile
            global_space.note_poll(wave, reach, width.size)


def _load_to_lds(statement: Statement, wave: Wave, reach: Reach, width: Width) -> None:
    """Lane l's data goes to M0 + offset + l * size. The vector counter says when it has arrived."""
    if width.size not in (4, 16):
        raise Unsupported("this width in a load to LDS")
    if width.size > 4:
        statement.needs("cdna4")
    _declare(statement, None, "to_lds")
    local.keep_in_step(wave, writes=True)
    base = read(wave, named("m0"), "u32", 1)
    first = base + statement.immediate(wave).astype(np.uint32)
    data = global_space.read(wave, reach, width.size)
    lanes = ops.where(base == local.NOWHERE, 0, wave.exec)
    local.write(wave, statement.form, first + wave.lanes * width.size, data, width.size, lanes)


def _asynchronous_load(size: int) -> Decoder:
    """Each lane has an LDS address of its own. A lane whose write is dropped reads nothing either.

    The latter is from https://github.com/triton-lang/triton/pull/9761.
    """

    def decode(statement: Statement, wave: Wave) -> None:
        address, vector, scalar = statement.operands(3)
        _declare(statement, None, "to_lds")
        local.keep_in_step(wave, writes=True)
        offsets = read(wave, address, "u32") + statement.immediate(wave).astype(np.uint32)
        lanes = wave.enabled & (offsets != local.NOWHERE)
        reach = replace(addressing.global_reach(statement, wave, vector, scalar, size), lanes=lanes)
        local.write(
            wave, statement.form, offsets, global_space.read(wave, reach, size), size, wave.as_mask(lanes)
        )

    return decode


def _spill(wave: Wave, offsets: Value, data: Operand, width: Width, loads: bool) -> None:
    slots = local.spill_slots(wave, offsets, width.registers)
    stored = [load(slot, np.uint32, wave.size) for slot in slots]
    (wave.reads if loads else wave.writes).add(SCRATCH)
    if loads:
        wave.set_words(data, stored)
    else:
        for slot, old, new in zip(slots, stored, wave.words(data, width.registers), strict=True):
            store(slot, ops.where(wave.enabled, new, old))


def _buffer(width: Width, *, loads: bool = False) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        *data, vector, descriptor, scalar = statement.operands(3, 4)
        offsets = addressing.buffer_offsets(statement, wave, vector)
        if loads and not data and statement.flag("lds"):
            _load_to_lds(statement, wave, addressing.buffer_reach(wave, offsets, descriptor, scalar), width)
            return
        is_spill = wave.words(descriptor, 4, 1)[3] == SCRATCH_DESCRIPTOR[3]
        if width.size < 4 or statement.architecture.is_cdna5:
            wave.refuse_if(is_spill, "this scratch access")
        else:
            with when(is_spill):  # the scalar offset counts the bytes of all lanes
                _spill(wave, offsets + read(wave, scalar, "u32", 1) // wave.size, data[0], width, loads)
                wave.finish()
        _access(
            statement, wave, addressing.buffer_reach(wave, offsets, descriptor, scalar), data[0], width, loads
        )

    return decode


def _global(width: Width, *, loads: bool = False) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        first, second, scalar = statement.operands(3)
        data, vector = (first, second) if loads else (second, first)
        reach = addressing.global_reach(statement, wave, vector, scalar, width.size)
        _access(statement, wave, reach, data, width, loads)

    return decode


def _global_to_lds(width: Width) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        vector, scalar = statement.operands(2)
        _load_to_lds(
            statement, wave, addressing.global_reach(statement, wave, vector, scalar, width.size), width
        )

    return decode


def _scratch(width: Width, *, loads: bool = False) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        first, second, scalar = statement.operands(3)
        data, vector = (first, second) if loads else (second, first)
        parts = [read(wave, operand, "u32") for operand in (vector, scalar) if operand.text != "off"]
        _spill(wave, sum(parts, statement.immediate(wave).astype(np.uint32)), data, width, loads)
        _declare(statement, data if loads else None)

    return decode


def _scalar_load(width: Width) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        destination, pointer, index = statement.operands(3)
        base, variable = read(wave, pointer, "i64", 1), read(wave, index, "u32" if index.count else "i32", 1)
        variable, unit = (
            addressing.scaled(statement, variable.astype(np.int64), width.size),
            min(width.size, 4),
        )
        address = (base & -unit) + (variable & -unit) + (statement.immediate(wave) & -unit)
        source = global_space.read_scalar(wave, address, width.size)
        dtype = f"{'i' if width.signed else 'u'}{unit}"
        words = [load(source + 4 * word, dtype).astype(np.uint32) for word in range(width.registers)]
        wave.set_words(destination, words)
        statement.enqueue("scalar", destination)
        statement.flag("nv")

    return decode


_SHORT = {f"{'ui'[signed]}{8 * size}": Width(size, signed) for size in (1, 2) for signed in (False, True)}
DECODERS: dict[str, Decoder] = {
    "s_load_dword": _scalar_load(Width(4)),
    **{f"s_load_dwordx{count}": _scalar_load(Width(4 * count)) for count in (2, 4, 8, 16)},
    **needing(
        "cdna5",
        {
            **{
                f"s_load_{name}": _scalar_load(width) for name, width in (_SHORT | {"b96": Width(12)}).items()
            },
            **{f"global_load_async_to_lds_b{8 * size}": _asynchronous_load(size) for size in (1, 4, 8, 16)},
        },
    ),
    **needing("cdna3", {"global_load_lds_dword": _global_to_lds(Width(4))}),
    **needing("cdna4", {"global_load_lds_dwordx4": _global_to_lds(Width(16))}),
    **{f"scratch_load_{name}": _scratch(width, loads=True) for name, width in _WORDS.items()},
    **{f"scratch_store_{name}": _scratch(width) for name, width in _WORDS.items()},
}
for _space, _decoder in (("buffer", _buffer), ("global", _global)):
    DECODERS |= {f"{_space}_load_{name}": _decoder(width, loads=True) for name, width in _LOADS.items()}
    DECODERS |= {f"{_space}_store_{name}": _decoder(width) for name, width in _STORES.items()}
