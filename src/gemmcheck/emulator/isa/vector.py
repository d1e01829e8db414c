"""Binds the vector tables' functions to operands, in the plain, SDWA and DPP encodings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gemmcheck.emulator.arrays import Array, uniform
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Definition, Execute, Instruction, Statement, needing
from gemmcheck.emulator.isa import dpp, float_table, integer_table
from gemmcheck.emulator.operands import (
    Operand,
    Reader,
    Writer,
    bits_reader,
    interpreted,
    parse_operand,
    reader,
    to_bits,
    width_of,
    with_sign,
    writer,
)
from gemmcheck.emulator.waves import EXEC, Waves

# SDWA's names for the parts of a register: (offset, width) in bits.
_PARTS = {
    "DWORD": (0, 32),
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    **{f"BYTE_{i}": (8 * i, 8) for i in range(4)},
}


def _plain(signature: str, function: Callable[..., Any]) -> Decoder:
    result_types, source_types = (side.split() for side in signature.split("<"))

    def decode(statement: Statement) -> Instruction:
        implied = float_table.IMPLIED_SOURCES.get(statement.mnemonic)
        operands = statement.operands(len(result_types) + len(source_types) - bool(implied))
        if implied:
            operands.append(operands[0] if implied == "destination" else parse_operand(implied))
        if operands[0].is_vector == (result_types[0] == "mask"):
            raise Unsupported(f"{operands[0].text} as the destination")
        results = list(zip(operands, result_types, strict=False))
        sources = list(zip(operands[len(results) :], source_types, strict=True))
        if statement.encoding == "_sdwa":
            statement.encoding = ""
            readers, writers = _sdwa(statement, results, sources)
        else:
            readers = [_source(statement, *source) for source in sources]
            writers = [writer(*result) for result in results]
        if statement.encoding == "_dpp" and len(results) == 1:
            statement.encoding = ""
            return Instruction(dpp.bind(statement, function, readers, *results[0]))
        if result_types in (["f16"], ["f32"]) and statement.flag("clamp"):
            return Instruction(bind(lambda *values: _clamp(function(*values)), readers, writers))
        if statement.mnemonic in integer_table.SATURATING and statement.flag("clamp"):
            return Instruction(bind(integer_table.SATURATING[statement.mnemonic], readers, writers))
        return Instruction(bind(function, readers, writers))

    return decode


def _source(statement: Statement, operand: Operand, kind: str) -> Reader:
    if statement.mnemonic == "v_cndmask_b32" and (operand.negated or operand.absolute):
        return with_sign(
            bits_reader(operand, "f32"), "f32", negated=operand.negated, absolute=operand.absolute
        )
    return reader(operand, kind)


def _clamp(value: Array) -> Array:
    """To [0, 1]. NaN becomes 0."""
    return np.where(value > 0, np.minimum(value, 1), 0)


def bind(function: Callable[..., Any], readers: list[Reader], writers: list[Writer]) -> Execute:
    if len(writers) > 1:

        def execute(waves: Waves) -> None:
            for write, value in zip(writers, function(*[read(waves) for read in readers]), strict=True):
                write(waves, value)

        return execute
    [write] = writers
    if len(readers) == 2:  # the common case, spelled out for speed
        first, second = readers
        return lambda waves: write(waves, function(first(waves), second(waves)))
    return lambda waves: write(waves, function(*[read(waves) for read in readers]))


def _sdwa(
    statement: Statement, results: list[tuple[Operand, str]], sources: list[tuple[Operand, str]]
) -> tuple[list[Reader], list[Writer]]:
    readers = [
        reader(operand, kind)
        if kind == "mask"
        else _part_reader(operand, kind, *_PARTS[statement.modifiers.pop(f"src{index}_sel")])
        for index, (operand, kind) in enumerate(sources)
    ]
    writers = [writer(*result) for result in results]
    if results[0][1] != "mask":
        part, unused = _PARTS[statement.modifiers.pop("dst_sel")], statement.modifiers.pop("dst_unused")
        if unused not in ("UNUSED_PAD", "UNUSED_PRESERVE"):
            raise Unsupported(unused)
        writers[0] = part_writer(*results[0], *part, preserve=unused == "UNUSED_PRESERVE")
    return readers, writers


def _part_bits(operand: Operand, kind: str, offset: int, width: int) -> Reader:
    whole = bits_reader(operand, kind)
    dtype = np.int32 if operand.sign_extended else np.uint32
    return lambda waves: ((whole(waves) << 32 - offset - width).view(dtype) >> 32 - width).view(np.uint32)


def _part_reader(operand: Operand, kind: str, offset: int, width: int) -> Reader:
    return interpreted(_part_bits(operand, kind, offset, width), operand, kind)


def part_writer(operand: Operand, kind: str, offset: int, width: int, *, preserve: bool) -> Writer:
    register, convert = operand.span(1).start, to_bits(kind)
    mask = np.uint32((1 << width) - 1 << offset)

    def write(waves: Waves, value: Array) -> None:
        part = convert(waves, value) << offset & mask
        waves.set_vector(register, part | waves.registers[register] & ~mask if preserve else part)

    return write


def _half_writing(signature: str, function: Callable[..., Array]) -> Decoder:
    """These write one half of their destination and keep the other. `op_sel` chooses the halves."""
    kind = signature.split()[0]

    def decode(statement: Statement) -> Instruction:
        destination, *sources = statement.operands(4)
        *halves, result_half = statement.numbers("op_sel", [0] * 4)
        readers = [
            _part_reader(each, kind, 16 * half, 16) for each, half in zip(sources, halves, strict=True)
        ]
        return Instruction(
            bind(function, readers, [part_writer(destination, kind, 16 * result_half, 16, preserve=True)])
        )

    return decode


def _pack_halves(statement: Statement) -> Instruction:
    destination, *sources = statement.operands(3)
    halves = statement.numbers("op_sel", [0] * 3)
    readers = [
        with_sign(_part_bits(each, "f16", 16 * half, 16), "f16", negated=each.negated, absolute=each.absolute)
        for each, half in zip(sources, halves, strict=False)
    ]
    return Instruction(bind(lambda low, high: low | high << 16, readers, [writer(destination, "u32")]))


def _truth_table(kind: str) -> Decoder:
    """Bit 4a + 2b + c of the table is the result for the source bits a, b and c."""

    def decode(statement: Statement) -> Instruction:
        destination, *sources = statement.operands(4)
        table = statement.number("bitop3")
        rows = [row for row in range(8) if table >> row & 1]

        def function(a: Array, b: Array, c: Array) -> Array:
            result = uniform(0)
            for row in rows:
                result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            return result

        write = part_writer(destination, kind, 0, width_of(kind), preserve=True)
        return Instruction(bind(function, [reader(source, kind) for source in sources], [write]))

    return decode


def _setting_exec(compare: Decoder) -> Decoder:
    """v_cmpx writes its result to EXEC as well."""

    def decode(statement: Statement) -> Instruction:
        plain, read = compare(statement).execute, reader(statement.operands(3)[0], "u64")

        def execute(waves: Waves) -> None:
            assert plain is not None
            plain(waves)
            waves.set_scalar_pair(EXEC, read(waves))

        return Instruction(execute)

    return decode


def _decoders(table: dict[str, Definition]) -> dict[str, Decoder]:
    return {mnemonic: _plain(*operation) for mnemonic, operation in table.items()}


DECODERS: dict[str, Decoder] = {
    **_decoders(integer_table.TABLE | float_table.TABLE),
    **{
        name: _half_writing(*each)
        for name, each in (integer_table.HALF_WRITING | float_table.HALF_WRITING).items()
    },
    **{
        name.replace("v_cmp_", "v_cmpx_"): _setting_exec(decoder)
        for name, decoder in _decoders(integer_table.TABLE | float_table.TABLE).items()
        if name.startswith("v_cmp_")
    },
    "v_pack_b32_f16": _pack_halves,
    **needing("cdna3", _decoders(float_table.BEFORE_CDNA3), present=False),
    **needing("cdna3", _decoders(integer_table.CDNA3 | float_table.CDNA3)),
    **needing("cdna4", _decoders(float_table.CDNA4)),
    **needing("cdna4", {"v_bitop3_b32": _truth_table("u32"), "v_bitop3_b16": _truth_table("u16")}),
}
