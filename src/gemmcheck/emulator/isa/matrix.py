"""MFMA and WMMA: D = A @ B + C, with the matrices spread over the lanes of a wave.

The lanes form groups of `size`. Lane l holds row l mod size of A, and that column of B, C and D. The groups
take turns at the rest: at runs of k in A and B, and at runs of rows in C and D. In MFMA a run of k is all
that a lane holds, and a run of rows is 4. In WMMA both are 8, or as many as a lane holds. In the 4x4 forms
every four lanes are a product of their own.
"""

import functools
from collections.abc import Callable

import numpy as np

from gemmcheck.amdgpu.architectures import ARCHITECTURES, FP8_FORMATS, Fp8, Mfma
from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.state import REGISTER_BYTES
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.statements import copy, load, loop, stack, store
from gemmcheck.native.values import Value, value_of

_BYTES = range(0, 32, 8)


def _fp8_values(form: Fp8, word: Value) -> list[Value]:
    return [floats.from_fp8(word >> at, form) for at in _BYTES]


# The values in a word, lowest first.
_VALUES: dict[str, Callable[[Value], list[Value]]] = {
    "f16": lambda word: [floats.from_f16(word), floats.from_f16(word >> 16)],
    "bf16": lambda word: [floats.from_bf16(word), (word & 0xFFFF0000).view(np.float32)],
    "i8": lambda word: [(word >> at).astype(np.int8).astype(np.float32) for at in _BYTES],
    "u8": lambda word: [(word >> at).astype(np.uint8).astype(np.float32) for at in _BYTES],
    **{name: functools.partial(_fp8_values, form) for name, form in FP8_FORMATS.items()},
    "f32": lambda word: [word.view(np.float32)],
    "tf32": lambda word: [(word & 0xFFFFE000).view(np.float32)],
}
_16_BIT = ("f16", "bf16")
_SUMS_AT_ONCE = 128  # enough to keep the host's multipliers busy, and few enough for its registers


def _mfma(statement: Statement, wave: Wave) -> None:
    """MFMA ignores EXEC."""
    form = statement.architecture.mfma.get(statement.mnemonic)
    if form is None:
        raise Unsupported(f"not an instruction of {statement.architecture.name}")
    d, a, b, c = statement.operands(4)
    if statement.architecture.is_cdna5:
        _refuse_what_wmma_leaves_open(statement, wave)
    count = form.blocks * form.size**2 // wave.size
    flushes = statement.architecture.flushes_16_bit_subnormals and form.dtype in _16_BIT
    if c.constant is None:
        c.check_count(count)
    left, right = (
        _elements(wave, *each, form, flushes) for each in zip((a, b), _formats(statement, form), strict=True)
    )
    multiply = _small_products if form.blocks > 1 else _product
    products, addends = multiply(wave, form, left, right), wave.source(c, "f32")
    # All of C is read before D is written, since the two may overlap in any way.
    for register in range(count):
        at = register * REGISTER_BYTES
        total = load(products + at, np.float32, wave.size)
        if form.dtype == "i8":  # f32 holds the sum of one instruction exactly
            total = total.astype(np.int32)
        total += load(addends + at * (c.constant is None), total.dtype, wave.size)
        bits = total.view(np.uint32)
        store(products + at, ops.where(bits & 0x7F800000, bits, 0) if flushes else bits)
    copy(wave.destination(d, count), products, count * REGISTER_BYTES)


def _refuse_what_wmma_leaves_open(statement: Statement, wave: Wave) -> None:
    wave.refuse_if(~wave.exec, "WMMA with some lanes disabled")
    if statement.mnemonic.endswith("iu8"):  # the mode leaves an f32 result alone, as it does in rocjitsu
        wave.refuse_if(wave.header["saturates"], "an integer WMMA with saturation turned on")
    for hint in ("matrix_a_reuse", "matrix_b_reuse"):
        statement.flag(hint)


def _formats(statement: Statement, form: Mfma) -> list[str]:
    """Of A and of B."""
    if statement.mnemonic.endswith("iu8"):
        *are_signed, negates_c = statement.numbers("neg_lo", [0] * 3)
        if negates_c:
            raise Unsupported("a sign modifier on C")
        return ["i8" if each else "u8" for each in are_signed]
    if form.dtype != "f8":
        return [form.dtype] * 2
    names = form.formats or [("fp8", "bf8")[statement.number(each)] for each in ("cbsz", "blgp")]
    return [statement.architecture.fp8[name] for name in names]


def _elements(wave: Wave, operand: Operand, dtype: str, form: Mfma, flushes: bool) -> list[Value]:
    """Each lane's first element, each lane's second, and so on."""
    per_lane = form.blocks * form.size * form.depth // wave.size
    count = per_lane * form.item_bits // 32
    zero = value_of(0, np.uint32).spread(wave.size)
    words = [zero] * count if operand.constant == 0 else wave.words(operand, count)
    if flushes:
        words = [floats.flush_halves(word, form.dtype) for word in words]
    return [value for word in words for value in _VALUES[dtype](word)]


def _product(wave: Wave, form: Mfma, left: list[Value], right: list[Value]) -> Value:
    """The address of A @ B, laid out as D is."""
    size, groups = form.size, wave.size // form.size
    run, row_run = (min(len(left), 8), 8) if wave.architecture.is_cdna5 else (len(left), 4)
    a, b, products = (stack(each * REGISTER_BYTES) for each in (len(left), len(left), size // groups))
    for address, elements in ((a, left), (b, right)):
        for index, element in enumerate(elements):
            store(address + index * REGISTER_BYTES, element)
    # For each k, where A's column and B's row start.
    starts = [
        index * REGISTER_BYTES + 4 * size * group
        for first in range(0, len(left), run)
        for group in range(groups)
        for index in range(first, first + run)
    ]
    rows = _SUMS_AT_ONCE // size
    with loop(0, size, rows) as first:
        sums: list[Value] = []
        for start in starts:
            factors = [load(a + 4 * first + (start + 4 * row), np.float32) for row in range(rows)]
            b_row = load(b + start, np.float32, size)
            if sums:
                sums = [ops.multiply_add(x, b_row, total) for x, total in zip(factors, sums, strict=True)]
            else:
                sums = [x * b_row for x in factors]
        for row, total in enumerate(sums):
            turn = first // row_run + row // row_run
            register, group = row_run * (turn // groups) + row % row_run, turn % groups
            store(products + register * REGISTER_BYTES + group * (4 * size), total)
    return products


def _small_products(wave: Wave, form: Mfma, left: list[Value], right: list[Value]) -> Value:
    products = stack(form.size * REGISTER_BYTES)
    for row in range(form.size):
        terms = [a[wave.lanes // form.size * form.size + row] * b for a, b in zip(left, right, strict=True)]
        store(products + row * REGISTER_BYTES, sum(terms[1:], terms[0]))
    return products


DECODERS: dict[str, Decoder] = {
    mnemonic: _mfma for architecture in ARCHITECTURES.values() for mnemonic in architecture.mfma
}
