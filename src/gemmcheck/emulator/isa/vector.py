"""Binds the vector tables' functions to operands, in the plain, SDWA and DPP encodings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Definition, Statement, needing
from gemmcheck.emulator.isa import dpp, float_table, integer_table
from gemmcheck.emulator.kinds import interpreted, read, with_sign, write, write_part
from gemmcheck.emulator.operands import Operand, width_of
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.values import Value

# SDWA's names for the parts of a register: (offset, width) in bits.
_PARTS = {
    "DWORD": (0, 32),
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    **{f"BYTE_{i}": (8 * i, 8) for i in range(4)},
}


def _plain(signature: str, function: Callable[..., Any], *, into_exec: bool = False) -> Decoder:
    result_types, source_types = (side.split() for side in signature.split("<"))

    def decode(statement: Statement, wave: Wave) -> None:
        implied = float_table.IMPLIED_SOURCES.get(statement.mnemonic)
        count = len(result_types) + len(source_types) - bool(implied)
        operands = (
            [wave.exec_register, *statement.operands(count - 1)] if into_exec else statement.operands(count)
        )
        _forget_halves(statement, operands)
        if implied:
            operands.append(operands[0] if implied == "destination" else wave.vcc)
        if operands[0].is_vector == (result_types[0] == "mask"):
            raise Unsupported(f"{operands[0].text} as the destination")
        results = list(zip(operands, result_types, strict=False))
        sources = enumerate(zip(operands[len(results) :], source_types, strict=True))
        values = [_source(statement, wave, index, *source) for index, source in sources]
        if statement.encoding == "_dpp" and len(results) == 1:
            statement.encoding = ""
            dpp.execute(statement, wave, function, values, *results[0])
            return
        computed = _with_clamp(statement, function, result_types)(*values)
        for index, value in enumerate(computed if len(results) > 1 else [computed]):
            if statement.encoding == "_sdwa" and results[index][1] != "mask":
                _write_sdwa(statement, wave, *results[index], value)
            else:
                write(wave, *results[index], value)
        statement.encoding = statement.encoding.removesuffix("_sdwa")

    return decode


def _forget_halves(statement: Statement, operands: list[Operand]) -> None:
    """Where 16-bit registers name their halves, an `op_sel` may say the same again."""
    if any(each.half is not None for each in operands):
        halves = [each.half or 0 for each in (*operands[1:], operands[0])]
        if any(
            given != half for given, half in zip(statement.numbers("op_sel", halves), halves, strict=False)
        ):
            raise Unsupported("this op_sel")


def _source(statement: Statement, wave: Wave, index: int, operand: Operand, kind: str) -> Value:
    if statement.encoding == "_sdwa" and kind != "mask":
        return _read_part(wave, operand, kind, *_PARTS[statement.modifiers.pop(f"src{index}_sel")])
    if statement.mnemonic.startswith("v_cndmask") and (operand.negated or operand.absolute):
        kind = kind.replace("u", "f")
        return with_sign(wave.bits(operand, kind), kind, negated=operand.negated, absolute=operand.absolute)
    return read(wave, operand, kind)


def _with_clamp(statement: Statement, function: Callable[..., Any], results: list[str]) -> Callable[..., Any]:
    if results in (["f16"], ["f32"]) and statement.flag("clamp"):
        return lambda *values: _clamp(function(*values))
    if statement.mnemonic in integer_table.SATURATING and statement.flag("clamp"):
        return integer_table.SATURATING[statement.mnemonic]
    return function


def _clamp(value: Value) -> Value:
    """To [0, 1]. NaN becomes 0."""
    return ops.where(value > 0, ops.minimum(value, 1), 0)


def _write_sdwa(statement: Statement, wave: Wave, operand: Operand, kind: str, value: Value) -> None:
    part, unused = _PARTS[statement.modifiers.pop("dst_sel")], statement.modifiers.pop("dst_unused")
    if unused not in ("UNUSED_PAD", "UNUSED_PRESERVE"):
        raise Unsupported(unused)
    write_part(wave, operand, kind, value, *part, preserve=unused == "UNUSED_PRESERVE")


def _part_bits(wave: Wave, operand: Operand, kind: str, offset: int, width: int) -> Value:
    dtype = np.int32 if operand.sign_extended else np.uint32
    return ((wave.bits(operand, kind) << 32 - offset - width).view(dtype) >> 32 - width).view(np.uint32)


def _read_part(wave: Wave, operand: Operand, kind: str, offset: int, width: int) -> Value:
    return interpreted(wave, _part_bits(wave, operand, kind, offset, width), operand, kind)


def _half_writing(signature: str, function: Callable[..., Value]) -> Decoder:
    """These write one half of their destination and keep the other. `op_sel` chooses the halves."""
    kind = signature.split()[0]

    def decode(statement: Statement, wave: Wave) -> None:
        destination, *sources = statement.operands(4)
        _forget_halves(statement, [destination, *sources])
        *halves, result_half = statement.numbers("op_sel", [0] * 4)
        values = [
            _read_part(wave, each, kind, 16 * half, 16) for each, half in zip(sources, halves, strict=True)
        ]
        write_part(wave, destination, kind, function(*values), 16 * result_half, 16)

    return decode


def _pack_halves(statement: Statement, wave: Wave) -> None:
    destination, *sources = statement.operands(3)
    _forget_halves(statement, [destination, *sources])
    low, high = (
        with_sign(
            _part_bits(wave, each, "f16", 16 * half, 16), "f16", negated=each.negated, absolute=each.absolute
        )
        for each, half in zip(sources, statement.numbers("op_sel", [0] * 3), strict=False)
    )
    write(wave, destination, "u32", low | high << 16)


def _truth_table(kind: str) -> Decoder:
    """Bit 4a + 2b + c of the table is the result for the source bits a, b and c."""

    def decode(statement: Statement, wave: Wave) -> None:
        destination, *sources = statement.operands(4)
        _forget_halves(statement, [destination, *sources])
        (a, b, c), table = (read(wave, source, kind) for source in sources), statement.number("bitop3")
        result = a & 0
        for row in (row for row in range(8) if table >> row & 1):
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        write_part(wave, destination, kind, result, 0, width_of(kind))

    return decode


def _setting_exec(compare: Definition) -> Decoder:
    """v_cmpx writes its result to EXEC. Before CDNA5 it has a destination as well."""

    def decode(statement: Statement, wave: Wave) -> None:
        _plain(*compare, into_exec=statement.architecture.is_cdna5)(statement, wave)
        if not statement.architecture.is_cdna5:
            write(wave, wave.exec_register, "u64", read(wave, statement.operands(3)[0], "u64", 1))

    return decode


def _median(statement: Statement, wave: Wave) -> None:
    """On CDNA5 a NaN is established only as the value to be clamped, where LLVM relies on the lower bound."""
    if statement.architecture.is_cdna5:
        low, high = (read(wave, each, "f32") for each in statement.operands(4)[2:])
        is_open = wave.as_mask(ops.isnan(low) | ops.isnan(high))
        wave.refuse_if(wave.exec & is_open, "a NaN as a bound of a median")
    _plain(*float_table.TABLE["v_med3_f32"])(statement, wave)


def _decoders(table: dict[str, Definition]) -> dict[str, Decoder]:
    return {mnemonic: _plain(*operation) for mnemonic, operation in table.items()}


DECODERS: dict[str, Decoder] = {
    **_decoders(integer_table.TABLE | float_table.TABLE),
    **{
        name: _half_writing(*each)
        for name, each in (integer_table.HALF_WRITING | float_table.HALF_WRITING).items()
    },
    **{
        name.replace("v_cmp_", "v_cmpx_"): _setting_exec(compare)
        for name, compare in (integer_table.TABLE | float_table.TABLE).items()
        if name.startswith("v_cmp_")
    },
    "v_pack_b32_f16": _pack_halves,
    "v_med3_f32": _median,
    **needing("cdna3", _decoders(float_table.BEFORE_CDNA3), present=False),
    **needing("cdna3", _decoders(integer_table.CDNA3 | float_table.CDNA3)),
    **needing("cdna4", _decoders(float_table.CDNA4)),
    **needing("cdna5", _decoders(integer_table.CDNA5 | float_table.CDNA5)),
    **needing("cdna4", {"v_bitop3_b32": _truth_table("u32"), "v_bitop3_b16": _truth_table("u16")}),
}
