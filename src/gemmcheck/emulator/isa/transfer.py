"""Between registers and the bytes of a load or store, whatever the address space."""

from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.statements import load, stack, store
from gemmcheck.native.values import Value

_AT_ONCE = 16  # lanes; LLVM makes poor code for longer shuffles


@dataclass(frozen=True)
class Width:
    size: int  # bytes for each lane
    signed: bool = False
    half: int | None = None  # the half of the register that a d16 form uses

    @property
    def registers(self) -> int:
        return max(self.size // 4, 1)


def loaded_words(wave: Wave, data: Value, width: Width) -> list[Value]:
    """What each register gets from the bytes at this address."""
    if width.size < 4:
        value = load(data, f"{'i' if width.signed else 'u'}{width.size}", wave.size).astype(np.uint32)
        # With ECC on, as on every MI GPU, a d16 load zeroes the other half of its register.
        return [value if width.half is None else (value & 0xFFFF) << 16 * width.half]
    count = width.registers
    parts = [
        load(data + lane * width.size, np.uint32, _AT_ONCE * count) for lane in range(0, wave.size, _AT_ONCE)
    ]
    return [ops.concatenate([part[word::count] for part in parts]) for word in range(count)]


def stored_bytes(wave: Wave, source: Operand, width: Width) -> Value:
    """The address of what each lane stores."""
    data, words = stack(wave.size * width.size), wave.words(source, width.registers)
    if width.size < 4:
        store(data, (words[0] >> 16 if width.half or source.half else words[0]).astype(f"u{width.size}"))
    else:
        for lane in range(0, wave.size, _AT_ONCE):
            store(data + lane * width.size, ops.interleave([word[lane : lane + _AT_ONCE] for word in words]))
    return data
