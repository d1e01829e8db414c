"""Register bits as Python numbers and back, and operands to try. Nothing here uses NumPy or the emulator."""

import functools
import itertools
import math
import random
import struct
from fractions import Fraction

CASES = 384  # six waves
_FLOATS = {"f16": (11, -14, 15), "bf16": (8, -126, 127), "f32": (24, -126, 127)}  # precision, exponents
_FLOATS["f64"] = (53, -1022, 1023)
_CODES = {"f16": "<e", "bf16": "<f", "f32": "<f", "f64": "<d"}


def width(kind):
    return int(kind.lstrip("bfiu"))


def signed(value, bits):
    value %= 2**bits
    return value - 2**bits if value >> bits - 1 else value


def decode(kind, bits):
    bits %= 2 ** width(kind)
    if kind == "bf16":
        return decode("f32", bits << 16)
    if kind in _FLOATS:
        return struct.unpack(_CODES[kind], bits.to_bytes(width(kind) // 8, "little"))[0]
    return signed(bits, width(kind)) if kind[0] == "i" else bits


def encode(kind, value):
    if kind not in _FLOATS:
        return int(value) % 2 ** width(kind)
    bits = int.from_bytes(struct.pack(_CODES[kind], rounded(kind, value)), "little")
    return bits >> 16 if kind == "bf16" else bits


def rounded(kind, value):
    """To nearest, ties to even, from a float or an exact fraction."""
    if kind == "f64" or value == 0 or not math.isfinite(value):
        return float(value)
    precision, least, most = _FLOATS[kind]
    unit = type(value)(2) ** (max(math.frexp(value)[1] - 1, least) - precision + 1)
    result = abs(round(value / unit) * unit)
    return math.copysign(math.inf if result >= 2 ** (most + 1) else result, value)


def flushed(value, kind="f32"):
    value = rounded(kind, value)
    return math.copysign(0, value) if abs(value) < 2.0 ** _FLOATS[kind][1] else value


def fma(a, b, c):
    """Exact."""
    if not all(map(math.isfinite, (a, b, c))):
        return a * b + c
    return Fraction(a) * Fraction(b) + Fraction(c) or a * b + c


def minimum(a, b):
    if math.isnan(a) or math.isnan(b):
        return b if math.isnan(a) else a
    return min(a, b, key=lambda value: (value, math.copysign(1, value)))


def maximum(a, b):
    if math.isnan(a) or math.isnan(b):
        return b if math.isnan(a) else a
    return max(a, b, key=lambda value: (value, math.copysign(1, value)))


def keeping_nan(pick):
    return lambda *values: math.nan if any(map(math.isnan, values)) else functools.reduce(pick, values)


def leading_zeros(value, bits):
    return bits - value.bit_length() if value else -1


def leading_signs(value):
    return leading_zeros(~value if value < 0 else value, 32)


def trailing_zeros(value):
    return (value & -value).bit_length() - 1


def reverse(value, bits):
    return int(f"{value:0{bits}b}"[::-1], 2)


def canonical(kind, bits):
    """The bits with one spelling for every NaN. Those beyond the type's width are kept."""
    is_nan = kind in _FLOATS and math.isnan(decode(kind, bits))
    return bits | 2 ** width(kind) - 1 if is_nan else bits


@functools.cache
def _edges(kind):
    if kind not in _FLOATS:
        top = 2 ** (width(kind) - 1)
        values = (0, 1, 5, 15, 16, 31, 32, 63, 64, 0x8000, 0x800000, 2**32 - 1, top - 1, top, -2, -1)
        return [encode(kind, value) for value in values]
    precision, least, most = _FLOATS[kind]
    largest, smallest = (2 - 2.0 ** (1 - precision)) * 2.0**most, 2.0 ** (least - precision + 1)
    ordinary = (1, -1, 0.5, 2.5, -3.5, 1 + 2.0 ** (1 - precision), 65520 if kind == "f32" else 7)
    extreme = (0.0, -0.0, smallest, -(2.0 ** (least - 1)), 2.0**least, largest, math.inf, -math.inf, math.nan)
    return [encode(kind, value) for value in (*ordinary, *extreme)]


@functools.cache
def operands(*kinds, seed=0):
    """Bits for each: all pairs of edges in the first two, then seeded ones. Unused halves hold noise."""
    generator = random.Random(seed)

    def any_of(kind):
        if kind in _FLOATS:
            return encode(
                kind, generator.gauss(0, 1) * 2.0 ** generator.choice((0, 0, 0, -12, 8, 31 * (kind != "f16")))
            )
        return generator.getrandbits(generator.choice((width(kind), width(kind), min(width(kind), 6))))

    rows = [
        [*pair, *(generator.choice([*_edges(kind), *[any_of(kind)] * 8]) for kind in kinds[2:])]
        for pair in itertools.product(*map(_edges, kinds[:2]))
    ]
    rows += [[any_of(kind) for kind in kinds] for _ in range(CASES - len(rows))]
    return [
        [bits | generator.getrandbits(16) << 16 if width(kind) == 16 else bits for bits in column]
        for kind, column in zip(kinds, zip(*rows, strict=True), strict=True)
    ]


def masks(lanes, size=64):
    """A bit for each thread as a mask for each wave."""
    return [
        sum(int(bit) << lane for lane, bit in enumerate(lanes[at : at + size]))
        for at in range(0, len(lanes), size)
    ]


def register(file, first, kind):
    return f"{file}[{first}:{first + 1}]" if width(kind) == 64 else f"{file}{first}"
