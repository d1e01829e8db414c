"""How each kind of value is read from and written to registers: u, i, f or bf with a width, or a mask."""

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.operands import Operand, width_of
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.values import Value


def read(wave: Wave, operand: Operand, kind: str, lanes: int = 0) -> Value:
    if operand.sign_extended:
        raise Unsupported(f"{operand.text} outside an SDWA instruction")
    bits = wave.bits(operand, wave.mask_kind, 1) if kind == "mask" else wave.bits(operand, kind, lanes)
    return interpreted(wave, bits, operand, kind)


def interpreted(wave: Wave, bits: Value, operand: Operand, kind: str) -> Value:
    """Raw bits as a value of `kind`, with the operand's sign modifiers. 16-bit values widen to 32 bits."""
    if operand.negated or operand.absolute:
        if "f" not in kind:
            raise Unsupported(f"a sign modifier on the integer {operand.text}")
        bits = with_sign(bits, kind, negated=operand.negated, absolute=operand.absolute)
    match kind:
        case "u16":
            return bits & 0xFFFF
        case "i16":
            return bits.astype(np.int16).astype(np.int32)
        case "f16":
            return floats.from_f16(bits)
        case "bf16":
            return floats.from_bf16(bits)
        case "f32":
            return _in_mode(wave, bits).view(np.float32)
        case "mask":
            return bits.view(bool)
    return bits.view(f"{kind[0]}{width_of(kind) // 8}")


def with_sign(bits: Value, kind: str, *, negated: bool, absolute: bool = False) -> Value:
    sign = 1 << width_of(kind) - 1
    bits = bits & ~sign if absolute else bits
    return bits ^ sign if negated else bits


def to_bits(wave: Wave, value: Value, kind: str) -> Value:
    """The upper half of a 16-bit value is zero."""
    match kind:
        case "u16" | "i16":
            return value.astype(np.uint32) & 0xFFFF
        case "f16":
            return floats.to_f16(value)
        case "bf16":
            return floats.to_bf16(value)
        case "f32":
            return _in_mode(wave, value.astype(np.float32).view(np.uint32))
        case "f64":
            return value.astype(np.float64).view(np.uint64)
        case "mask":  # disabled lanes compare as false
            return wave.as_mask(value & wave.enabled)
    return value.astype(f"u{width_of(kind) // 8}")


def write(wave: Wave, operand: Operand, kind: str, value: Value) -> None:
    bits = to_bits(wave, value, kind)
    if bits.dtype.itemsize == 8:
        wave.set_words(operand, [bits.astype(np.uint32), (bits >> 32).astype(np.uint32)])
    elif kind.endswith("16") and operand.is_vector and wave.architecture.is_cdna5:
        write_part(wave, operand, kind, value, 0, 16)
    elif operand.half is None:
        wave.set_words(operand, [bits])
    else:
        raise Unsupported(f"{operand.text} for a result of 32 bits")


def write_part(
    wave: Wave, operand: Operand, kind: str, value: Value, offset: int, width: int, *, preserve: bool = True
) -> None:
    offset = 16 if operand.half else offset
    mask = (1 << width) - 1 << offset
    part = to_bits(wave, value, kind) << offset & mask
    wave.set_words(operand, [part | wave.words(operand, 1)[0] & ~mask if preserve and width < 32 else part])


def _in_mode(wave: Wave, bits: Value) -> Value:
    """The kernel's descriptor says whether f32 subnormals become zeros."""
    return ops.where(bits & 0x7F800000, bits, bits & wave.launch["subnormal_mask"].astype(np.uint32))
