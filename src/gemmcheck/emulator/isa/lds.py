"""Reads and writes of the local data share."""

import numpy as np

from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement, needing
from gemmcheck.emulator.isa.transfer import Width, loaded_writer, stored_reader
from gemmcheck.emulator.operands import reader
from gemmcheck.emulator.waves import Waves

_WORDS = {"b32": Width(4), "b64": Width(8), "b96": Width(12), "b128": Width(16)}
_READS = {
    **_WORDS,
    "u8": Width(1),
    "i8": Width(1, signed=True),
    "u16": Width(2),
    "i16": Width(2, signed=True),
    "u16_d16": Width(2, half=0),
    "u16_d16_hi": Width(2, half=1),
}
_WRITES = {
    **_WORDS,
    "b8": Width(1),
    "b16": Width(2),
    "b8_d16_hi": Width(1, half=1),
    "b16_d16_hi": Width(2, half=1),
}

# In a transposing read, element j of lane l is this halfword of what a plain read would give the wave.
_LANE, _ELEMENT = np.ogrid[:64, :4]
_TRANSPOSED = 4 * ((_LANE & 48) + 4 * _ELEMENT + (_LANE >> 2 & 3)) + (_LANE & 3)


def _offsets(statement: Statement, stride: int | None) -> list[int]:
    """The two-address forms count their offsets in `stride` bytes."""
    if stride is None:
        return [statement.number("offset")]
    return [statement.number("offset0") * stride, statement.number("offset1") * stride]


def _read(width: Width, stride: int | None = None, *, transposes: bool = False) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        destination, address = statement.operands(2)
        offsets, base = _offsets(statement, stride), reader(address, "u32")
        write = loaded_writer(destination, width if stride is None else Width(2 * width.size))

        def execute(waves: Waves) -> None:
            parts = [waves.lds.load(base(waves), offset, waves.lanes, width.size) for offset in offsets]
            if transposes:
                write(waves, _transposed(waves, parts[0]))
            else:
                write(waves, parts[0] if stride is None else _side_by_side(*parts))

        return Instruction(execute, touches=address.mask, queue="lds", loads=destination.mask)

    return decode


def _side_by_side(first: Array, second: Array) -> Array:
    item = f"u{first.shape[3]}"
    return np.concatenate([first.view(item), second.view(item)], axis=3).view(np.uint8)


def _transposed(waves: Waves, data: Array) -> Array:
    if waves.lanes is not None and (waves.lanes.any(axis=2) != waves.lanes.all(axis=2)).any():
        raise Unsupported("a transposing LDS read with some lanes disabled")
    return data.view(np.uint16).reshape(*data.shape[:2], -1).take(_TRANSPOSED, axis=2).view(np.uint8)


def _write(width: Width, stride: int | None = None) -> Decoder:
    def decode(statement: Statement) -> Instruction:
        address, *sources = statement.operands(2 if stride is None else 3)
        base = reader(address, "u32")
        readers = [stored_reader(source, width) for source in sources]
        parts = list(zip(_offsets(statement, stride), readers, strict=True))

        def execute(waves: Waves) -> None:
            for offset, read in parts:
                waves.lds.store(base(waves), offset, waves.lanes, read(waves))

        return Instruction(execute, queue="lds")

    return decode


DECODERS: dict[str, Decoder] = {
    **{f"ds_read_{name}": _read(width) for name, width in _READS.items()},
    **{f"ds_write_{name}": _write(width) for name, width in _WRITES.items()},
    **needing("cdna4", {"ds_read_b64_tr_b16": _read(Width(8), transposes=True)}),
}
for _size in (4, 8):
    for _form, _stride in (("2", _size), ("2st64", 64 * _size)):
        DECODERS[f"ds_read{_form}_b{8 * _size}"] = _read(Width(_size), _stride)
        DECODERS[f"ds_write{_form}_b{8 * _size}"] = _write(Width(_size), _stride)
