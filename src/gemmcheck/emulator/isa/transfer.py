"""Between registers and the bytes of a load or store, whatever the address space."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator.arrays import Array, stack
from gemmcheck.emulator.operands import Operand, Writer
from gemmcheck.emulator.waves import Waves


@dataclass(frozen=True)
class Width:
    size: int  # bytes for each lane
    signed: bool = False
    half: int | None = None  # the half of the register that a d16 form uses

    @property
    def registers(self) -> int:
        return max(self.size // 4, 1)


def loaded_writer(destination: Operand, width: Width) -> Writer:
    """Takes bytes as (workgroup, wave, lane, byte)."""
    first = destination.span(width.registers).start

    def write_words(waves: Waves, data: Array) -> None:
        for register, words in enumerate(data.view(np.uint32).transpose(3, 0, 1, 2), first):
            waves.set_vector(register, words)

    def write_part(waves: Waves, data: Array) -> None:
        value = data.view(f"{'i' if width.signed else 'u'}{width.size}")[..., 0].astype(np.uint32)
        # With ECC on, as on every MI GPU, a d16 load zeroes the other half of its register.
        waves.set_vector(first, value if width.half is None else (value & 0xFFFF) << 16 * width.half)

    return write_words if width.size >= 4 else write_part


def stored_reader(source: Operand, width: Width) -> Callable[[Waves], Array]:
    """Gives bytes as (workgroup, wave, lane, byte), spelled out in full."""
    span = source.span(width.registers)

    def read_words(waves: Waves) -> Array:
        return stack(waves.registers[span], waves.shape).view(np.uint8)

    def read_part(waves: Waves) -> Array:
        data = np.empty((*waves.shape, 1), f"u{width.size}")
        value = waves.registers[span.start]
        data[..., 0] = value >> 16 if width.half else value
        return data.view(np.uint8)

    return read_words if width.size >= 4 else read_part
