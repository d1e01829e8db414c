"""Operands as they are written in assembly, and how each type of value is read from and written to them."""

import functools
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.arrays import Array, join, pack_lanes, uniform, unpack_lanes
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.waves import AGPR0, EXEC, M0, VCC, VGPR0, Waves

Reader = Callable[[Waves], Array]
Writer = Callable[[Waves, Array], None]

_FILES = {"s": (0, 102), "v": (VGPR0, 256), "a": (AGPR0, 256)}
_NAMED = {
    "vcc": (VCC, 2),
    "vcc_lo": (VCC, 1),
    "vcc_hi": (VCC + 1, 1),
    "exec": (EXEC, 2),
    "exec_lo": (EXEC, 1),
    "exec_hi": (EXEC + 1, 1),
    "m0": (M0, 1),
    "flat_scratch_lo": (102, 1),
    "flat_scratch_hi": (103, 1),
}
_WIDTHS = {f"{sort}{bits}": bits for sort in "uif" for bits in (16, 32, 64)} | {"mask": 64}
_INLINE_INTEGERS = range(-16, 65)


@dataclass(frozen=True, eq=False)
class Operand:
    text: str
    register: int = -1
    count: int = 0  # of registers; 0 for a constant or `off`
    constant: int | float | None = None
    negated: bool = False
    absolute: bool = False
    sign_extended: bool = False

    @functools.cached_property
    def mask(self) -> int:
        """One bit for each of its registers."""
        return ((1 << self.count) - 1) << self.register if self.count else 0

    @property
    def is_vector(self) -> bool:
        return self.register >= VGPR0

    def span(self, count: int) -> slice:
        """Its registers, of which there must be `count`."""
        if self.count != count or self.negated or self.absolute or self.sign_extended:
            raise Unsupported(f"{self.text} where {count} plain registers are due")
        return slice(self.register, self.register + count)


@functools.lru_cache(maxsize=1 << 16)
def parse_operand(text: str) -> Operand:
    if re.fullmatch(r"-?(\d+|0x[0-9a-f]+)", text):
        return Operand(text, constant=int(text, 0))
    if re.fullmatch(r"-?\d+\.\d+", text):
        return Operand(text, constant=float(text))
    if text == "off":
        return Operand(text)
    if signed := re.fullmatch(r"neg\((-?\d[\d.]*)\)|(-?)\|(-?\d[\d.]*)\|", text):
        constant = parse_operand(signed[1] or signed[3]).constant
        return Operand(
            text, constant=constant, negated=bool(signed[1] or signed[2]), absolute=bool(signed[3])
        )
    match = re.fullmatch(r"(-?)(\|?)(sext\()?(?:([sva])(?:(\d+)|\[(\d+):(\d+)\])|(\w+))(?(3)\))\2", text)
    if match is None or (match[8] and match[8] not in _NAMED):
        raise Unsupported(f"the operand {text}")
    if match[8]:
        register, count = _NAMED[match[8]]
    else:
        first, last = int(match[5] or match[6]), int(match[5] or match[7])
        start, size = _FILES[match[4]]
        register, count = start + first, last - first + 1
        if not first <= last < size or (count > 1 and first % 2):
            raise Unsupported(f"the operand {text}")
    return Operand(text, register, count, None, bool(match[1]), bool(match[2]), bool(match[3]))


def _constant_bits(constant: int | float, kind: str) -> int:
    if isinstance(constant, float):
        if kind in ("u16", "i16"):  # AMD's manual says that it is an f16 there, and LLVM that it is an f32
            raise Unsupported("a float constant as a 16-bit integer")
        return int.from_bytes(struct.pack({16: "<e", 32: "<f", 64: "<d"}[width_of(kind)], constant), "little")
    if constant in _INLINE_INTEGERS:
        return constant
    if not (-(2**31) <= constant < 2**32 or 2**64 - 2**31 <= constant < 2**64):
        raise Unsupported("a constant of more than 32 bits")
    # Any other constant is a 32-bit literal. It is an f64's upper half, and an i64 extends its sign.
    if kind == "f64":
        return constant % 2**32 << 32
    return (constant + 2**31) % 2**32 - 2**31 if kind == "i64" else constant % 2**32


def bits_reader(operand: Operand, kind: str) -> Reader:
    """Its raw bits: 64 of them, or 32 for a `kind` of 16 or 32 bits."""
    width = width_of(kind)
    if operand.constant is not None:
        bits = _constant_bits(operand.constant, kind)
        value = uniform(bits % 2**64, np.uint64) if width == 64 else uniform(bits % 2**32)
        return lambda waves: value
    register = operand.register
    if operand.count != (2 if width == 64 else 1):
        raise Unsupported(f"{operand.text} as a {width}-bit value")
    if width < 64:
        return lambda waves: waves.registers[register]
    if operand.is_vector:
        return lambda waves: join(waves.registers[register], waves.registers[register + 1])
    return lambda waves: waves.scalar_pair(register)


@functools.lru_cache(maxsize=1 << 16)
def reader(operand: Operand, kind: str) -> Reader:
    if operand.sign_extended:
        raise Unsupported(f"{operand.text} outside an SDWA instruction")
    return interpreted(bits_reader(operand, kind), operand, kind)


def width_of(kind: str) -> int:
    return _WIDTHS[kind]


def interpreted(bits: Reader, operand: Operand, kind: str) -> Reader:
    """Raw bits as a value of `kind`, with the operand's sign modifiers. 16-bit values widen to 32 bits."""
    if operand.negated or operand.absolute:
        if kind not in ("f16", "f32", "f64"):
            raise Unsupported(f"a sign modifier on the integer {operand.text}")
        bits = with_sign(bits, kind, negated=operand.negated, absolute=operand.absolute)
    if kind in ("u32", "u64"):
        return bits
    convert = _FROM_BITS[kind]
    return lambda waves: convert(waves, bits(waves))


def with_sign(bits: Reader, kind: str, *, negated: bool, absolute: bool = False) -> Reader:
    word = np.uint64 if kind == "f64" else np.uint32
    sign = word(1 << width_of(kind) - 1)
    keep, flip = ~sign if absolute else ~word(0), sign if negated else word(0)
    return lambda waves: bits(waves) & keep ^ flip


def to_bits(kind: str) -> Callable[[Waves, Array], Array]:
    """A value of `kind` as raw bits. The upper half of a 16-bit value is zero."""
    return _TO_BITS[kind]


@functools.lru_cache(maxsize=1 << 16)
def writer(operand: Operand, kind: str) -> Writer:
    wide = width_of(kind) == 64
    register = operand.span(2 if wide else 1).start
    convert = _TO_BITS[kind]
    if not operand.is_vector:
        store = Waves.set_scalar_pair if wide else Waves.set_scalar
        return lambda waves, value: store(waves, register, convert(waves, value))
    if not wide:
        return lambda waves, value: waves.set_vector(register, convert(waves, value))

    def write_pair(waves: Waves, value: Array) -> None:
        value = convert(waves, value)
        waves.set_vector(register, value.astype(np.uint32))
        waves.set_vector(register + 1, (value >> np.uint64(32)).astype(np.uint32))

    return write_pair


def _as(dtype: type) -> Callable[[Waves, Array], Array]:
    return lambda waves, value: value.astype(dtype, copy=False)


def _f32_bits(waves: Waves, value: Array) -> Array:
    bits = value.astype(np.float32, copy=False).view(np.uint32)
    return floats.flush(bits) if waves.flushes_f32 else bits


_FROM_BITS: dict[str, Callable[[Waves, Array], Array]] = {
    "u16": lambda waves, bits: bits & 0xFFFF,
    "i16": lambda waves, bits: bits.astype(np.int16).astype(np.int32),
    "f16": lambda waves, bits: floats.from_f16(bits & 0xFFFF),
    "i32": lambda waves, bits: bits.view(np.int32),
    "f32": lambda waves, bits: (floats.flush(bits) if waves.flushes_f32 else bits).view(np.float32),
    "i64": lambda waves, bits: bits.view(np.int64),
    "f64": lambda waves, bits: bits.view(np.float64),
    "mask": lambda waves, bits: unpack_lanes(bits),
}
_TO_BITS: dict[str, Callable[[Waves, Array], Array]] = {
    "u16": lambda waves, value: value.astype(np.uint32) & 0xFFFF,
    "i16": lambda waves, value: value.astype(np.uint32) & 0xFFFF,
    "f16": lambda waves, value: floats.to_f16(value),
    "u32": _as(np.uint32),
    "i32": _as(np.uint32),
    "f32": _f32_bits,
    "u64": _as(np.uint64),
    "i64": _as(np.uint64),
    "f64": lambda waves, value: value.astype(np.float64, copy=False).view(np.uint64),
    # Disabled lanes compare as false.
    "mask": lambda waves, value: pack_lanes(value if waves.lanes is None else value & waves.lanes),
}
