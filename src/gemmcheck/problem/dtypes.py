"""The float formats, and exact rounding to them."""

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
STORAGE_FORMATS = {"f16": Format(11, 15), "bf16": Format(8, 127), "f32": F32, "tf32": F32}
