"""Operands as they are written in assembly."""

import functools
import re
import struct
from dataclasses import dataclass, field

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.state import AGPR0, EXEC, M0, VCC, VGPR0, register_offset
from gemmcheck.native.statements import address_of, allocate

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
_shapes: dict[object, int] = {}


@dataclass(eq=False, slots=True)
class Operand:
    text: str
    register: int = -1
    count: int = 0  # of registers; 0 for a constant or `off`
    constant: int | float | None = None
    negated: bool = False
    absolute: bool = False
    sign_extended: bool = False
    slot: int | None = None  # its place in the instruction's row, unless it is implied
    mask: int = field(init=False)  # one bit for each of its registers
    offset: int = field(init=False)
    shape: int = field(init=False)  # stands for all that an instruction's code may depend on

    def __post_init__(self) -> None:
        self.mask = ((1 << self.count) - 1) << self.register if self.count else 0
        self.offset = register_offset(self.register) if self.count else 0
        signs = self.negated, self.absolute, self.sign_extended
        shape = self.count, self.is_vector, type(self.constant), self.constant == 0, signs
        self.shape = _shapes.setdefault(shape, len(_shapes))

    @property
    def is_vector(self) -> bool:
        return self.register >= VGPR0

    def check_count(self, count: int) -> None:
        if self.count != count or self.negated or self.absolute or self.sign_extended:
            raise Unsupported(f"{self.text} where {count} plain registers are due")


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


def width_of(kind: str) -> int:
    return _WIDTHS[kind]


@functools.lru_cache(maxsize=1 << 16)
def constant_address(operand: Operand, kind: str) -> int:
    """Where the constant lies as two registers would."""
    assert operand.constant is not None
    return address_of(_as_registers(_constant_bits(operand.constant, kind) % 2**64))


@functools.cache  # decoded instructions point into these arrays, so none may be freed
def _as_registers(bits: int) -> np.typing.NDArray[np.uint32]:
    words = allocate(2 * WAVE_SIZE, np.uint32)
    words[:WAVE_SIZE], words[WAVE_SIZE:] = bits % 2**32, bits >> 32
    return words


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
