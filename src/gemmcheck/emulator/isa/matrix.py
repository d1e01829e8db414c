"""MFMA: D = A @ B + C, with the matrices spread over the lanes of a wave.

With g = 64 / size lane groups, lane l holds row (of A) or column (of B) l mod size, and depth / g
consecutive k from (l div size)(depth / g) on. Register r of C and D in lane l is column l mod size,
row 4g(r div 4) + 4(l div size) + r mod 4. In the 4x4 forms every four lanes are a product of their own.
"""

import functools
from collections.abc import Callable

import numpy as np

from gemmcheck.amdgpu.architectures import ARCHITECTURES, WAVE_SIZE, Mfma
from gemmcheck.emulator import floats
from gemmcheck.emulator.arrays import Array, stack, uniform
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement
from gemmcheck.emulator.memory import item_type
from gemmcheck.emulator.operands import Operand, Reader, reader
from gemmcheck.emulator.waves import Waves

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
    read_a, read_b = _input_reader(a, form, "a", flushes), _input_reader(b, form, "b", flushes)
    read_c = _accumulator_reader(c, count)

    def execute(waves: Waves) -> None:
        product = read_a(waves) @ read_b(waves).swapaxes(3, 4)
        if form.blocks > 1:
            product = product.swapaxes(2, 3)
        product, addend = product.reshape(*product.shape[:2], count, WAVE_SIZE), read_c(waves)
        fits = addend.shape == product.shape or addend.size == 1
        result = np.add(product, addend, out=product if fits else None).view(np.uint32)
        if flushes:
            result = result * (result & 0x7F800000 != 0)
        if waves.active is not None:  # MFMA ignores EXEC
            result = np.where(waves.active[..., None], result, _accumulators(waves, destination))
        waves.registers[destination] = list(result.transpose(2, 0, 1, 3))
        _accumulators(waves, destination, lambda _: result)  # the next MFMA takes it in one piece

    return Instruction(execute)


@functools.cache
def _lane_order(form: Mfma, side: str) -> Array:
    """The lanes as (block, row or column, group). A's rows go in the order that D's registers have."""
    lanes = np.arange(WAVE_SIZE).reshape(form.blocks, -1, form.size).swapaxes(1, 2)
    if side == "a":
        groups = lanes.shape[2]
        register, group = np.divmod(np.arange(form.size), groups)
        lanes = lanes[:, 4 * groups * (register // 4) + 4 * group + register % 4]
    return np.ascontiguousarray(lanes)


@functools.lru_cache(maxsize=1 << 12)
def _input_reader(operand: Operand, form: Mfma, side: str, flushes: bool) -> Reader:
    """As (workgroup, wave, block, row or column, k)."""
    per_lane = form.blocks * form.size * form.depth // WAVE_SIZE
    count = per_lane // 2 if form.dtype in _16_BIT else per_lane
    order, values = _lane_order(form, side), _VALUES[form.dtype]

    def matrix(registers: list[Array]) -> Array:
        words = floats.flush_halves(stack(registers), form.dtype) if flushes else stack(registers)
        return values(words.view(item_type(4 * count))[..., 0].take(order, axis=2).view(np.uint32))

    if operand.constant == 0:
        return lambda waves: matrix([uniform(0)] * count)
    span = operand.span(count)
    return lambda waves: waves.derived(matrix, span, matrix)  # neighbouring MFMAs share their inputs


def _accumulator_reader(operand: Operand, count: int) -> Reader:
    if operand.constant is not None:
        return reader(operand, "f32")
    span = operand.span(count)
    return lambda waves: _accumulators(waves, span).view(np.float32)


def _side_by_side(registers: list[Array]) -> Array:
    return np.stack(np.broadcast_arrays(*registers), axis=2)


def _accumulators(waves: Waves, span: slice, gather: Callable[[list[Array]], Array] = _side_by_side) -> Array:
    """As (workgroup, wave, register, lane)."""
    return waves.derived(("accumulators", span.start, span.stop), span, gather)


DECODERS: dict[str, Decoder] = {
    mnemonic: _mfma for architecture in ARCHITECTURES.values() for mnemonic in architecture.mfma
}
