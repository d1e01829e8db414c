"""The table of dtypes, their float formats, and exact rounding to a format."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Format:
    precision: int  # significand bits, the hidden one included
    max_exponent: int

    @property
    def roundoff(self) -> float:
        return 2.0**-self.precision

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    @property
    def smallest_subnormal(self) -> float:
        return self.smallest_normal * 2 * self.roundoff

    def round(self, value: Fraction) -> float:
        """To nearest, ties to even."""
        exponent = max(math.frexp(value)[1], 2 - self.max_exponent)
        spacing = Fraction(2) ** (exponent - self.precision)
        rounded = round(value / spacing) * spacing
        return (
            float(rounded) if abs(rounded) < 2 ** (self.max_exponent + 1) else math.copysign(math.inf, value)
        )


F32 = Format(24, 127)
TF32 = Format(11, 127)
# Repeated, these 16 bits are a NaN in every format, and one that no arithmetic produces.
POISON = 0x7FA5


@dataclass(frozen=True)
class Dtype:
    name: str
    size: int  # in bytes
    torch_name: str
    format: Format  # of a stored element
    poison: int  # the bits of an output element that has not been written
    tf32: bool = False  # whether the inputs may be rounded to TF32 before they are multiplied

    @property
    def poison_bytes(self) -> bytes:
        return self.poison.to_bytes(self.size, "little")


DTYPES = {
    dtype.name: dtype
    for dtype in (
        Dtype("f16", 2, "float16", Format(11, 15), POISON),
        Dtype("bf16", 2, "bfloat16", Format(8, 127), POISON),
        Dtype("f32", 4, "float32", F32, POISON << 16 | POISON),
        Dtype("tf32", 4, "float32", F32, POISON << 16 | POISON, tf32=True),
    )
}


def dtype_named(text: str) -> str:
    """Our name for one of ours or of torch's, in any letter case. Other text comes back as it is."""
    name = text.strip().lower().removeprefix("torch.")
    name = {"half": "f16", "float": "f32"}.get(name, name)
    return next((each.name for each in DTYPES.values() if name in (each.name, each.torch_name)), text)
