"""Instructions on two values at once, and those that mix f16 with f32. `op_sel` picks each source's half."""

import operator
from collections.abc import Callable

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement, needing
from gemmcheck.emulator.isa.vector import bind, part_writer
from gemmcheck.emulator.operands import (
    Operand,
    Reader,
    bits_reader,
    interpreted,
    reader,
    to_bits,
    with_sign,
    writer,
)
from gemmcheck.emulator.waves import Waves

_TABLE: dict[str, tuple[str, int, Callable[..., Array]]] = {
    "v_pk_add_f32": ("f32", 2, operator.add),
    "v_pk_mul_f32": ("f32", 2, operator.mul),
    "v_pk_fma_f32": ("f32", 3, floats.fused),
    "v_pk_add_f16": ("f16", 2, operator.add),
    "v_pk_mul_f16": ("f16", 2, operator.mul),
    "v_pk_fma_f16": ("f16", 3, floats.fused),
    "v_pk_min_f16": ("f16", 2, floats.minimum),
    "v_pk_max_f16": ("f16", 2, floats.maximum),
    "v_pk_minimum3_f16": ("f16", 3, floats.minimum_of_three),
    "v_pk_maximum3_f16": ("f16", 3, floats.maximum_of_three),
    "v_pk_add_u16": ("u16", 2, operator.add),
    "v_pk_sub_u16": ("u16", 2, operator.sub),
    "v_pk_sub_i16": ("u16", 2, operator.sub),
    "v_pk_mul_lo_u16": ("u16", 2, operator.mul),
    "v_pk_mad_u16": ("u16", 3, lambda a, b, c: a * b + c),
    "v_pk_min_u16": ("u16", 2, np.minimum),
    "v_pk_max_u16": ("u16", 2, np.maximum),
    "v_pk_min_i16": ("i16", 2, np.minimum),
    "v_pk_max_i16": ("i16", 2, np.maximum),
    "v_pk_lshlrev_b16": ("u16", 2, lambda count, a: a << (count & 15)),
    "v_pk_lshrrev_b16": ("u16", 2, lambda count, a: a >> (count & 15)),
    "v_pk_ashrrev_i16": ("i16", 2, lambda count, a: a >> (count & 15)),
}


def _half_bits(operand: Operand, kind: str, half: int) -> Reader:
    if kind != "f32":
        whole = bits_reader(operand, kind)
        return (lambda waves: whole(waves) >> 16) if half else whole
    if operand.constant is None:
        register = operand.span(2).start + half
        return lambda waves: waves.registers[register]
    if half and operand.constant != 0:
        raise Unsupported("the upper half of a constant")
    return bits_reader(operand, kind)


def _half_readers(sources: list[Operand], kind: str, halves: list[int], negations: list[int]) -> list[Reader]:
    readers = []
    for source, half, negated in zip(sources, halves, negations, strict=True):
        bits = _half_bits(source, kind, half)
        if negated and kind[0] != "f":
            raise Unsupported("a sign modifier on an integer")
        readers.append(interpreted(with_sign(bits, kind, negated=True) if negated else bits, source, kind))
    return readers


def _packed(statement: Statement) -> Instruction:
    kind, count, function = _TABLE[statement.mnemonic]
    destination, *sources = statement.operands(count + 1)
    zeros, ones = [0] * count, [1] * count
    low = _half_readers(sources, kind, statement.numbers("op_sel", zeros), statement.numbers("neg_lo", zeros))
    high = _half_readers(
        sources, kind, statement.numbers("op_sel_hi", ones), statement.numbers("neg_hi", zeros)
    )
    register, convert = destination.span(2 if kind == "f32" else 1).start, to_bits(kind)

    def execute(waves: Waves) -> None:
        first, second = [convert(waves, function(*[read(waves) for read in side])) for side in (low, high)]
        if kind == "f32":
            waves.set_vector(register, first)
            waves.set_vector(register + 1, second)
        else:
            waves.set_vector(register, first | second << 16)

    return Instruction(execute)


def _move(statement: Statement) -> Instruction:
    """The low result is a half of the first source, and the high result a half of the second."""
    destination, *sources = statement.operands(3)
    halves = statement.numbers("op_sel", [0, 0])
    statement.flag("op_sel_hi")  # the instruction ignores it
    low, high = (_half_bits(source, "f32", half) for source, half in zip(sources, halves, strict=True))
    register = destination.span(2).start

    def execute(waves: Waves) -> None:
        first, second = low(waves), high(waves)
        waves.set_vector(register, first)
        waves.set_vector(register + 1, second)

    return Instruction(execute)


def _mixed(result_half: int | None) -> Decoder:
    """Here `op_sel_hi` says that a source is f16."""

    def decode(statement: Statement) -> Instruction:
        destination, *sources = statement.operands(4)
        halves, narrow = statement.numbers("op_sel", [0] * 3), statement.numbers("op_sel_hi", [0] * 3)
        readers = [
            interpreted(_half_bits(source, "f16", half), source, "f16") if is_f16 else reader(source, "f32")
            for source, half, is_f16 in zip(sources, halves, narrow, strict=True)
        ]
        if result_half is None:
            return Instruction(bind(floats.fused, readers, [writer(destination, "f32")]))
        write = part_writer(destination, "f16", 16 * result_half, 16, preserve=True)
        return Instruction(bind(lambda *values: floats.fused(*values).astype(np.float32), readers, [write]))

    return decode


def _dot(dtype: str, *, accumulates: bool) -> Decoder:
    widen = floats.from_f16 if dtype == "f16" else floats.from_bf16

    def function(a: Array, b: Array, c: Array) -> Array:
        low, high = (
            widen(a >> shift & 0xFFFF).astype(np.float64) * widen(b >> shift & 0xFFFF) for shift in (0, 16)
        )
        return low + high + c

    def flushing(a: Array, b: Array, c: Array) -> Array:
        return floats.flushed(
            function(floats.flush_halves(a, dtype), floats.flush_halves(b, dtype), floats.flushed(c))
        )

    def decode(statement: Statement) -> Instruction:
        destination, a, b, *rest = statement.operands(3 if accumulates else 4)
        if any(isinstance(source.constant, float) for source in (a, b)):
            raise Unsupported("a float constant as a packed source")
        readers = [reader(a, "u32"), reader(b, "u32"), reader(rest[0] if rest else destination, "f32")]
        flushes = statement.architecture.flushes_16_bit_subnormals
        return Instruction(bind(flushing if flushes else function, readers, [writer(destination, "f32")]))

    return decode


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(_TABLE, _packed),
    "v_pk_mov_b32": _move,
    "v_fma_mix_f32": _mixed(None),
    "v_fma_mixlo_f16": _mixed(0),
    "v_fma_mixhi_f16": _mixed(1),
    "v_dot2_f32_f16": _dot("f16", accumulates=False),
    "v_dot2c_f32_f16": _dot("f16", accumulates=True),
    **needing(
        "cdna4",
        {
            "v_pk_minimum3_f16": _packed,
            "v_pk_maximum3_f16": _packed,
            "v_dot2_f32_bf16": _dot("bf16", accumulates=False),
            "v_dot2c_f32_bf16": _dot("bf16", accumulates=True),
        },
    ),
}
