"""MFMA: D = A @ B + C, with the matrices spread over the lanes of a wave.

With g = 64 / size lane groups, lane l holds row (of A) or column (of B) l mod size, and depth / g
consecutive k from (l div size)(depth / g) on. Register r of C and D in lane l is column l mod size,
row 4g(r div 4) + 4(l div size) + r mod 4. In the 4x4 forms every four lanes are a product of their own.
"""

import operator
from collections.abc import Callable

import numpy as np

from gemmcheck.amdgpu.architectures import ARCHITECTURES, WAVE_SIZE, Mfma
from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement
from gemmcheck.emulator.operands import Operand, Reader, reader
from gemmcheck.emulator.waves import Array, Waves, stack

_VALUES: dict[str, Callable[[Array], Array]] = {
    "f16": lambda words: floats.from_f16(words.view(np.uint16)),
    "bf16": lambda words: floats.from_bf16(words.view(np.uint16)),
    "f32": lambda words: words.view(np.float32),
    "tf32": lambda words: (words & 0xFFFFE000).view(np.float32),
}
_16_BIT = ("f16", "bf16")


def _mfma(statement: Statement) -> Instruction:
    form = statement.architecture.mfma.get(statement.mnemonic)
    if form is None:
        raise Unsupported(f"not an instruction of {statement.architecture.name}")
    d, a, b, c = statement.operands(4)
    count = form.blocks * form.size**2 // WAVE_SIZE
    destination = d.span(count)
    flushes = statement.architecture.flushes_16_bit_subnormals and form.dtype in _16_BIT
    read_a, read_b = (_input_reader(operand, form, flushes) for operand in (a, b))
    read_c = _accumulator_reader(c, count)
    groups = WAVE_SIZE // (form.size * form.blocks)
    # A's rows in the order of the registers and lane groups that they end up in.
    rows = np.array(
        [4 * groups * (r // 4) + 4 * group + r % 4 for r in range(count) for group in range(groups)]
    )

    def execute(waves: Waves) -> None:
        product = read_a(waves).take(rows, axis=3) @ read_b(waves).swapaxes(3, 4)
        if form.blocks > 1:
            product = product.swapaxes(2, 3)
        result = (product.reshape(*product.shape[:2], count, WAVE_SIZE) + read_c(waves)).view(np.uint32)
        if flushes:
            result = result * (result & 0x7F800000 != 0)
        if waves.active is not None:  # MFMA ignores EXEC
            result = np.where(waves.active[..., None], result, _accumulators(waves, destination))
        registers = list(result.transpose(2, 0, 1, 3))
        waves.registers[destination] = registers
        waves.accumulators[destination.start] = result, registers

    return Instruction(execute)


def _input_reader(operand: Operand, form: Mfma, flushes: bool) -> Reader:
    """As (workgroup, wave, block, row or column, k)."""
    per_lane = form.blocks * form.size * form.depth // WAVE_SIZE
    count = per_lane // 2 if form.dtype in _16_BIT else per_lane
    span = operand.span(count) if operand.constant != 0 else None
    values = _VALUES[form.dtype]

    def read(waves: Waves) -> Array:
        words = stack(waves.registers[span]) if span else np.zeros((1, 1, WAVE_SIZE, count), np.uint32)
        if flushes:
            words = floats.flush_halves(words, form.dtype)
        by_group = words.view(f"V{4 * count}").reshape(*words.shape[:2], form.blocks, -1, form.size)
        return values(np.ascontiguousarray(by_group.swapaxes(3, 4)).view(np.uint32))

    return read


def _accumulator_reader(operand: Operand, count: int) -> Reader:
    if operand.constant is not None:
        return reader(operand, "f32")
    span = operand.span(count)
    return lambda waves: _accumulators(waves, span).view(np.float32)


def _accumulators(waves: Waves, span: slice) -> Array:
    """As (workgroup, wave, register, lane)."""
    registers = waves.registers[span]
    whole, parts = waves.accumulators.get(span.start, (None, []))
    if whole is not None and len(parts) == len(registers) and all(map(operator.is_, parts, registers)):
        return whole
    return np.stack(np.broadcast_arrays(*registers), axis=2)


DECODERS: dict[str, Decoder] = {
    mnemonic: _mfma for architecture in ARCHITECTURES.values() for mnemonic in architecture.mfma
}
