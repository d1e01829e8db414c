"""The three helpers around the Newton steps of an f32 division.

The manual's pseudocode does not give a correct quotient near the ends of the range. These follow what
AMD's emulator, rocjitsu, measured on hardware, and with them LLVM's sequence rounds correctly.
"""

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.arrays import Array

_STEP = 64  # in the exponent
_FAR_APART = 96


def _exponent(value: Array) -> Array:
    """As encoded: 0 for a subnormal, 127 for 1."""
    return value.view(np.int32) >> 23 & 0xFF


def scale(value: Array, denominator: Array, numerator: Array) -> tuple[Array, Array]:
    """One of the two, moved to where no step underflows, and whether that has changed the quotient."""
    below, above = _exponent(denominator), _exponent(numerator)
    is_denominator = value.view(np.uint32) == denominator.view(np.uint32)
    huge, tiny = above - below >= _FAR_APART, below - above >= _FAR_APART
    steps = np.select(
        [huge, below == 0, below >= 253, tiny, above <= 24],
        [is_denominator * 1, 1, (is_denominator | ~tiny) * -1, ~is_denominator * 1, 1],
    )
    scaled = value * np.exp2(_STEP * steps)
    return np.where((denominator == 0) | (numerator == 0), np.nan, scaled), huge | tiny


def fused_and_rescaled(a: Array, b: Array, quotient: Array, changed: Array) -> Array:
    steps = changed * np.where(_exponent(quotient) > 127, 1, -1)
    return floats.fused(a, b, quotient) * np.exp2(_STEP * steps)


def fix_up(quotient: Array, denominator: Array, numerator: Array) -> Array:
    """Zeros, infinities, NaNs, underflow, overflow and the sign."""
    exact = numerator.astype(np.float64) / denominator
    special = (exact == 0) | ~np.isfinite(exact)
    underflows = _exponent(numerator) - _exponent(denominator) < -150
    magnitude = np.select([special, underflows, ~np.isfinite(quotient)], [exact, 0, np.inf], quotient)
    return np.copysign(magnitude, exact)


def fix_up_f16(quotient: Array, denominator: Array, numerator: Array) -> Array:
    """Zeros, infinities, NaNs and the sign. The steps before it were in f32, so nothing else is left."""
    exact = numerator / denominator
    return np.copysign(np.where((exact == 0) | ~np.isfinite(exact), exact, quotient), exact)
