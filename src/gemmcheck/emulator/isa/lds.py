"""Reads and writes of the local data share."""

import numpy as np

from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.isa.lanes import need_every_lane
from gemmcheck.emulator.isa.transfer import Width, loaded_words, stored_bytes
from gemmcheck.emulator.kinds import read
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.spaces import local
from gemmcheck.emulator.waves import Wave
from gemmcheck.native.statements import load, store
from gemmcheck.native.values import Value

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

# A transposing read works on rows of 16 lanes. Element j of lane l is this one of a plain read's data.
_LANE, _HALF, _BYTE = np.arange(16)[:, None], np.arange(4), np.arange(8)
_TRANSPOSED = {
    "ds_read_b64_tr_b16": 4 * (4 * _HALF + (_LANE >> 2)) + (_LANE & 3),
    "ds_read_b64_tr_b8": 8 * (2 * _BYTE + (_LANE >> 3)) + (_LANE & 7),
    "ds_load_tr16_b128": 8 * (_BYTE + (_LANE & 8)) + (_LANE & 7),
    "ds_load_tr8_b64": 8 * (4 * (_LANE >> 3) + (_BYTE & 3) + 8 * (_BYTE >> 2)) + (_LANE & 7),
}


def _offsets(statement: Statement, wave: Wave, address: Operand, stride: int | None) -> list[Value]:
    """The two-address forms count their offsets in `stride` bytes."""
    base, names = read(wave, address, "u32"), ["offset"] if stride is None else ["offset0", "offset1"]
    return [base + (statement.immediate(wave, name) * (stride or 1)).astype(np.uint32) for name in names]


def _read(width: Width, stride: int | None = None) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        destination, address = statement.operands(2)
        local.keep_in_step(wave, writes=False)
        if (order := _TRANSPOSED.get(statement.mnemonic)) is not None:
            need_every_lane(wave, "a transposing LDS read")
        words = []
        for offsets in _offsets(statement, wave, address, stride):
            data = local.read(wave, statement.form, offsets, width.size)
            if order is not None:
                for row in (data + lane * width.size for lane in range(0, wave.size, 16)):
                    store(row, load(row, f"u{16 * width.size // order.size}", order.size)[order])
            words += loaded_words(wave, data, width)
        wave.set_words(destination, words)
        statement.enqueue("lds", destination)

    return decode


def _write(width: Width, stride: int | None = None) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        address, *sources = statement.operands(2 if stride is None else 3)
        local.keep_in_step(wave, writes=True)
        for offsets, source in zip(_offsets(statement, wave, address, stride), sources, strict=True):
            lanes = wave.exec
            if statement.architecture.is_cdna5:
                lanes &= wave.as_mask(offsets != local.NOWHERE)
            local.write(wave, statement.form, offsets, stored_bytes(wave, source, width), width.size, lanes)
        statement.enqueue("lds")

    return decode


DECODERS: dict[str, Decoder] = {
    **{f"ds_read_{name}": _read(width) for name, width in _READS.items()},
    **{f"ds_write_{name}": _write(width) for name, width in _WRITES.items()},
    **needing("cdna4", {f"ds_read_b64_tr_b{bits}": _read(Width(8)) for bits in (8, 16)}),
    **needing("cdna5", {"ds_load_tr16_b128": _read(Width(16)), "ds_load_tr8_b64": _read(Width(8))}),
}
for _size in (4, 8):
    for _form, _stride in (("2", _size), ("2st64", 64 * _size)):
        DECODERS[f"ds_read{_form}_b{8 * _size}"] = _read(Width(_size), _stride)
        DECODERS[f"ds_write{_form}_b{8 * _size}"] = _write(Width(_size), _stride)
