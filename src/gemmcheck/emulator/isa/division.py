"""The three helpers around the Newton steps of an f32 division.

The manual's pseudocode does not give a correct quotient near the ends of the range. These follow what
AMD's emulator, rocjitsu, measured on hardware, and with them LLVM's sequence rounds correctly.
"""

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.native import ops
from gemmcheck.native.values import Value

_STEP = 64  # in the exponent
_FAR_APART = 96


def _exponent(value: Value) -> Value:
    """As encoded: 0 for a subnormal, 127 for 1."""
    return value.view(np.int32) >> 23 & 0xFF


def scale(value: Value, denominator: Value, numerator: Value) -> tuple[Value, Value]:
    """One of the two, moved to where no step underflows, and whether that has changed the quotient."""
    below, above = _exponent(denominator), _exponent(numerator)
    is_denominator = value.view(np.uint32) == denominator.view(np.uint32)
    huge, tiny = above - below >= _FAR_APART, below - above >= _FAR_APART
    steps = ops.select(
        [
            (huge, is_denominator * 1),
            (below == 0, 1),
            (below >= 253, (is_denominator | ~tiny) * -1),
            (tiny, ~is_denominator * 1),
            (above <= 24, 1),
        ],
        0,
    )
    scaled = value * floats.power_of_two(_STEP * steps)
    return ops.where((denominator == 0) | (numerator == 0), np.nan, scaled), huge | tiny


def fused_and_rescaled(a: Value, b: Value, quotient: Value, changed: Value) -> Value:
    steps = changed * ops.where(_exponent(quotient) > 127, 1, -1)
    return floats.fused(a, b, quotient) * floats.power_of_two(_STEP * steps)


def fix_up(quotient: Value, denominator: Value, numerator: Value) -> Value:
    """Zeros, infinities, NaNs, underflow, overflow and the sign."""
    exact = numerator.astype(np.float64) / denominator
    special = (exact == 0) | ~ops.isfinite(exact)
    underflows = _exponent(numerator) - _exponent(denominator) < -150
    magnitude = ops.select([(special, exact), (underflows, 0), (~ops.isfinite(quotient), np.inf)], quotient)
    return ops.copysign(magnitude, exact)


def fix_up_f16(quotient: Value, denominator: Value, numerator: Value) -> Value:
    """Zeros, infinities, NaNs and the sign. The steps before it were in f32, so nothing else is left."""
    exact = numerator / denominator
    return ops.copysign(ops.where((exact == 0) | ~ops.isfinite(exact), exact, quotient), exact)
