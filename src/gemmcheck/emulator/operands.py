"""Operands as they are written in assembly."""

import functools
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.state import AGPR0, EXEC, M0, MOST_LANES, TTMP0, VCC, VGPR0, register_offset
from gemmcheck.native.statements import address_of, allocate

_FILES = {"s": 0, "ttmp": TTMP0, "v": VGPR0, "a": AGPR0}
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
_WIDTHS = {f"{sort}{bits}": bits for sort in "uif" for bits in (16, 32, 64)} | {"bf16": 16}
_REGISTER = re.compile(
    r"(?P<minus>-?)(?P<bar>\|?)(?P<sext>sext\()?"
    r"(?:(?P<file>[sva]|ttmp)(?:(?P<only>\d+)(?:\.(?P<half>[lh]))?|\[(?P<first>\d+):(?P<last>\d+)\])|(?P<name>\w+))"
    r"(?(sext)\))(?P=bar)"
)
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
    half: int | None = None  # of a 16-bit register, such as v1.h
    is_wide: bool = False  # a constant that may have 64 bits of its own
    slot: int | None = None  # its place in the instruction's row, unless it is implied
    mask: int = field(init=False)  # one bit for each of its registers
    offset: int = field(init=False)
    shape: int = field(init=False)  # stands for all that an instruction's code may depend on

    def __post_init__(self) -> None:
        self.mask = ((1 << self.count) - 1) << self.register if self.count else 0
        self.offset = register_offset(self.register) if self.count else 0
        signs = self.negated, self.absolute, self.sign_extended
        shape = self.count, self.is_vector, type(self.constant), self.constant == 0, signs, self.half
        self.shape = _shapes.setdefault(shape, len(_shapes))

    @property
    def is_vector(self) -> bool:
        return self.register >= VGPR0

    @property
    def is_null(self) -> bool:
        """As a destination, it discards the result."""
        return self.constant == 0

    def check_count(self, count: int) -> None:
        if self.count != count or self.negated or self.absolute or self.sign_extended:
            raise Unsupported(f"{self.text} where {count} plain registers are due")


@functools.cache
def named(name: str) -> Operand:
    """A register that an instruction may use without saying so."""
    return Operand(name, *_NAMED[name])


@functools.cache
def operand_parser(architecture: Architecture) -> Callable[[str], Operand]:
    return functools.lru_cache(maxsize=1 << 16)(functools.partial(_parse, architecture))


def _parse(architecture: Architecture, text: str) -> Operand:
    if re.fullmatch(r"-?(\d+|0x[0-9a-f]+)", text):
        return Operand(text, constant=int(text, 0), is_wide=architecture.is_cdna5)
    if text == "null" and architecture.is_cdna5:
        return Operand(text, constant=0)
    if re.fullmatch(r"-?\d+\.\d+", text):
        return Operand(text, constant=float(text))
    if text == "off":
        return Operand(text)
    if signed := re.fullmatch(r"neg\((-?\d[\d.]*)\)|(-?)\|(-?\d[\d.]*)\|", text):
        constant = _parse(architecture, signed[1] or signed[3]).constant
        return Operand(
            text, constant=constant, negated=bool(signed[1] or signed[2]), absolute=bool(signed[3])
        )
    match = _REGISTER.fullmatch(text)
    if match is None or (match["name"] and match["name"] not in _NAMED):
        raise Unsupported(f"the operand {text}")
    if match["name"]:
        register, count = _NAMED[match["name"]]
    else:
        first, last = int(match["only"] or match["first"]), int(match["only"] or match["last"])
        register, count = _FILES[match["file"]] + first, last - first + 1
        is_inside = first <= last < architecture.wave.registers.get(match["file"], 0)
        if not is_inside or (count > 1 and first % 2) or (match["half"] and not architecture.is_cdna5):
            raise Unsupported(f"the operand {text}")
    half = "lh".index(match["half"]) if match["half"] else None
    return Operand(
        text, register, count, None, bool(match["minus"]), bool(match["bar"]), bool(match["sext"]), half
    )


def width_of(kind: str) -> int:
    return _WIDTHS[kind]


@functools.lru_cache(maxsize=1 << 16)
def constant_address(operand: Operand, kind: str) -> int:
    """Where the constant lies as two registers would."""
    assert operand.constant is not None
    # Where a literal can have 64 bits, the assembler takes one if 32 would give another value.
    is_whole = operand.is_wide and (kind in ("u64", "i64") or (kind == "f64" and operand.constant >= 2**32))
    bits = int(operand.constant) if is_whole else _constant_bits(operand.constant, kind)
    return address_of(_as_registers(bits % 2**64))


@functools.cache  # decoded instructions point into these arrays, so none may be freed
def _as_registers(bits: int) -> np.typing.NDArray[np.uint32]:
    words = allocate(2 * MOST_LANES, np.uint32)
    words[:MOST_LANES], words[MOST_LANES:] = bits % 2**32, bits >> 32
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
