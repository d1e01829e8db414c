"""Instructions on two values at once, and those that mix f16 with f32. `op_sel` picks each source's half."""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.kinds import interpreted, read, to_bits, with_sign, write, write_part
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.values import Value, value_of

_TABLE: dict[str, tuple[str, int, Callable[..., Value]]] = {
    "v_pk_add_f32": ("f32", 2, operator.add),
    "v_pk_mul_f32": ("f32", 2, operator.mul),
    "v_pk_fma_f32": ("f32", 3, ops.fma),
    "v_pk_add_f16": ("f16", 2, operator.add),
    "v_pk_mul_f16": ("f16", 2, operator.mul),
    "v_pk_fma_f16": ("f16", 3, floats.fused),
    "v_pk_min_f16": ("f16", 2, floats.minimum),
    "v_pk_max_f16": ("f16", 2, floats.maximum),
    "v_pk_minimum3_f16": ("f16", 3, floats.least_or_nan),
    "v_pk_maximum3_f16": ("f16", 3, floats.most_or_nan),
    "v_pk_add_u16": ("u16", 2, operator.add),
    "v_pk_sub_u16": ("u16", 2, operator.sub),
    "v_pk_sub_i16": ("u16", 2, operator.sub),
    "v_pk_mul_lo_u16": ("u16", 2, operator.mul),
    "v_pk_mad_u16": ("u16", 3, lambda a, b, c: a * b + c),
    "v_pk_min_u16": ("u16", 2, ops.minimum),
    "v_pk_max_u16": ("u16", 2, ops.maximum),
    "v_pk_min_i16": ("i16", 2, ops.minimum),
    "v_pk_max_i16": ("i16", 2, ops.maximum),
    "v_pk_lshlrev_b16": ("u16", 2, lambda count, a: a << (count & 15)),
    "v_pk_lshrrev_b16": ("u16", 2, lambda count, a: a >> (count & 15)),
    "v_pk_ashrrev_i16": ("i16", 2, lambda count, a: a >> (count & 15)),
}
_CDNA5: dict[str, tuple[str, int, Callable[..., Value]]] = {
    "v_pk_add_bf16": ("bf16", 2, lambda a, b: floats.fused(a, value_of(1, np.float32), b)),
    "v_pk_mul_bf16": ("bf16", 2, lambda a, b: a.astype(np.float64) * b),
    "v_pk_fma_bf16": ("bf16", 3, floats.fused),
    "v_pk_min_num_bf16": ("bf16", 2, floats.minimum),
    "v_pk_max_num_bf16": ("bf16", 2, floats.maximum),
    "v_pk_minimum_f16": ("f16", 2, floats.least_or_nan),
    "v_pk_maximum_f16": ("f16", 2, floats.most_or_nan),
}


def _half_bits(wave: Wave, operand: Operand, kind: str, half: int) -> Value:
    if kind == "bf16":  # a float constant is an f32, whose upper half is its bf16
        return wave.bits(operand, "f32") >> 16 * half
    if kind != "f32":
        return wave.bits(operand, kind) >> 16 * half
    if wave.architecture.is_cdna5 and not operand.is_vector:  # one word serves as both halves
        return wave.bits(replace(operand, count=min(operand.count, 1)), kind)
    if operand.constant is None:
        return wave.words(operand, 2)[half]
    if half and operand.constant != 0:
        raise Unsupported("the upper half of a constant")
    return wave.bits(operand, kind)


def _halves(
    wave: Wave, sources: list[Operand], kind: str, halves: list[int], negations: list[int]
) -> list[Value]:
    if any(negations) and "f" not in kind:
        raise Unsupported("a sign modifier on an integer")
    return [
        interpreted(
            wave, with_sign(_half_bits(wave, source, kind, half), kind, negated=bool(negated)), source, kind
        )
        for source, half, negated in zip(sources, halves, negations, strict=True)
    ]


def _packed(statement: Statement, wave: Wave) -> None:
    kind, count, function = (_TABLE | _CDNA5)[statement.mnemonic]
    destination, *sources = statement.operands(count + 1)
    zeros, ones = [0] * count, [1] * count
    low = _halves(wave, sources, kind, statement.numbers("op_sel", zeros), statement.numbers("neg_lo", zeros))
    high = _halves(
        wave, sources, kind, statement.numbers("op_sel_hi", ones), statement.numbers("neg_hi", zeros)
    )
    first, second = (to_bits(wave, function(*side), kind) for side in (low, high))
    wave.set_words(destination, [first, second] if kind == "f32" else [first | second << 16])


def _move(statement: Statement, wave: Wave) -> None:
    """The low result is a half of the first source, and the high result a half of the second."""
    destination, *sources = statement.operands(3)
    halves = statement.numbers("op_sel", [0, 0])
    statement.flag("op_sel_hi")  # the instruction ignores it
    words = [_half_bits(wave, source, "f32", half) for source, half in zip(sources, halves, strict=True)]
    wave.set_words(destination, words)


def _mixed(kind: str, result_half: int | None) -> Decoder:
    """Here `op_sel_hi` says that a source has 16 bits."""

    def decode(statement: Statement, wave: Wave) -> None:
        destination, *sources = statement.operands(4)
        halves, narrow = statement.numbers("op_sel", [0] * 3), statement.numbers("op_sel_hi", [0] * 3)
        values = [
            interpreted(wave, _half_bits(wave, each, kind, half), each, kind)
            if is_narrow
            else read(wave, each, "f32")
            for each, half, is_narrow in zip(sources, halves, narrow, strict=True)
        ]
        if result_half is None:
            write(wave, destination, "f32", ops.fma(*values))
        else:
            write_part(wave, destination, kind, ops.fma(*values), 16 * result_half, 16)

    return decode


def _dot(dtype: str, *, accumulates: bool) -> Decoder:
    widen = floats.from_f16 if dtype == "f16" else floats.from_bf16

    def function(a: Value, b: Value, c: Value) -> Value:
        low, high = (
            widen(a >> shift & 0xFFFF).astype(np.float64) * widen(b >> shift & 0xFFFF) for shift in (0, 16)
        )
        return low + high + c

    def flushing(a: Value, b: Value, c: Value) -> Value:
        return floats.flushed(
            function(floats.flush_halves(a, dtype), floats.flush_halves(b, dtype), floats.flushed(c))
        )

    def decode(statement: Statement, wave: Wave) -> None:
        destination, a, b, *rest = statement.operands(3 if accumulates else 4)
        if any(isinstance(source.constant, float) for source in (a, b)):
            raise Unsupported("a float constant as a packed source")
        values = (
            read(wave, a, "u32"),
            read(wave, b, "u32"),
            read(wave, rest[0] if rest else destination, "f32"),
        )
        flushes = statement.architecture.flushes_16_bit_subnormals
        write(wave, destination, "f32", (flushing if flushes else function)(*values))

    return decode


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(_TABLE, _packed),
    "v_pk_mov_b32": _move,
    "v_fma_mix_f32": _mixed("f16", None),
    "v_fma_mixlo_f16": _mixed("f16", 0),
    "v_fma_mixhi_f16": _mixed("f16", 1),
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
    **needing(
        "cdna5",
        {
            **dict.fromkeys(_CDNA5, _packed),
            "v_fma_mix_f32_bf16": _mixed("bf16", None),
            "v_fma_mixlo_bf16": _mixed("bf16", 0),
            "v_fma_mixhi_bf16": _mixed("bf16", 1),
        },
    ),
}
