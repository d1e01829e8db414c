"""The table of dtypes, their formats, and exact rounding to a format."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Format:
    precision: int  # significand bits, the hidden one included
    max_exponent: int
    # The 8-bit formats depart from IEEE's rules for these.
    min_exponent: int | None = None
    saturates_at: float | None = None
    has_infinity: bool = True

    @property
    def roundoff(self) -> float:
        return 2.0**-self.precision

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (self.min_exponent or 1 - self.max_exponent)

    @property
    def smallest_subnormal(self) -> float:
        return self.smallest_normal * 2 * self.roundoff

    def round(self, value: Fraction) -> float:
        """To nearest, ties to even."""
        exponent = max(math.frexp(value)[1], math.frexp(self.smallest_normal)[1])
        spacing = Fraction(2) ** (exponent - self.precision)
        rounded = round(value / spacing) * spacing
        if self.saturates_at:
            return max(-self.saturates_at, min(float(rounded), self.saturates_at))
        return (
            float(rounded) if abs(rounded) < 2 ** (self.max_exponent + 1) else math.copysign(math.inf, value)
        )


F32 = Format(24, 127)
TF32 = Format(11, 127)
# Repeated, these 16 bits are a NaN in every format of 16 bits or more, and one that no arithmetic produces.
POISON = 0x7FA5


@dataclass(frozen=True)
class Dtype:
    name: str
    size: int  # in bytes
    torch_name: str
    format: Format  # of a stored element. For an integer, a format that holds each of its values
    tf32: bool = False  # whether the inputs may be rounded to TF32 before they are multiplied

    @property
    def is_integer(self) -> bool:
        return self.torch_name.startswith("int")

    @property
    def is_fp8(self) -> bool:
        return self.torch_name.startswith("float8")


DTYPES = {
    dtype.name: dtype
    for dtype in (
        Dtype("f16", 2, "float16", Format(11, 15)),
        Dtype("bf16", 2, "bfloat16", Format(8, 127)),
        Dtype("f32", 4, "float32", F32),
        Dtype("tf32", 4, "float32", F32, tf32=True),
        Dtype("e4m3fnuz", 1, "float8_e4m3fnuz", Format(4, 7, -7, 240, has_infinity=False)),
        Dtype("e5m2fnuz", 1, "float8_e5m2fnuz", Format(3, 15, -15, 57344, has_infinity=False)),
        Dtype("e4m3fn", 1, "float8_e4m3fn", Format(4, 8, -6, 448, has_infinity=False)),
        Dtype("e5m2", 1, "float8_e5m2", Format(3, 15, -14, 57344)),
        Dtype("i8", 1, "int8", Format(7, 7)),
        Dtype("i32", 4, "int32", Format(31, 31)),
    )
}
FLOATS = ("f16", "bf16", "f32", "tf32")
FP8 = tuple(name for name, dtype in DTYPES.items() if dtype.is_fp8)


def dtype_named(text: str) -> str:
    """Our name for one of ours or of torch's, in any letter case. Other text comes back as it is."""
    name = text.strip().lower().removeprefix("torch.")
    name = {"half": "f16", "float": "f32"}.get(name, name)
    return next((each.name for each in DTYPES.values() if name in (each.name, each.torch_name)), text)
