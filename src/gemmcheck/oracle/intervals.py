"""Interval arithmetic for Inductor's scalar operations. docs/models.md states the rules.

Floats are intervals in float64 that hold the exact value and whatever f32 arithmetic may make of it.
NaN means that nothing is known of an element. Integers and booleans are intervals in int64.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gemmcheck.problem.dtypes import F32
from gemmcheck.support.errors import CannotCheck

_ARITHMETIC = 2.0**-23  # one unit in the last place, which allows for any rounding
_LIBRARY = 2.0**-19  # 16 units: the most that OpenCL, and so AMD's device library, allows any function


@dataclass(frozen=True)
class Interval:
    low: torch.Tensor
    high: torch.Tensor

    @classmethod
    def point(cls, value: torch.Tensor) -> "Interval":
        value = value.double() if value.is_floating_point() else value.long()
        return cls(value, value)

    @property
    def is_float(self) -> bool:
        return self.low.is_floating_point()

    @property
    def is_point(self) -> bool:
        return self.low is self.high or torch.equal(self.low, self.high)

    def each(self, function: Callable[[torch.Tensor], torch.Tensor]) -> "Interval":
        """For a function that never falls."""
        low = function(self.low)
        return Interval(low, low if self.low is self.high else function(self.high))

    def rounded(self, dtype: str) -> "Interval":
        """A kernel has the value in f32 before it narrows it."""
        return (
            self.each(lambda end: end.float().to(getattr(torch, dtype)).double()) if self.is_float else self
        )

    def maybe_rounded(self, dtype: str) -> "Interval":
        """Inside a kernel, Inductor may keep in f32 what eager mode would round."""
        return _hull(self, self.rounded(dtype)) if self.is_float else self

    def widened(self, error: float) -> "Interval":
        """By a relative error, and by what flushing to zero may lose."""
        if not self.is_float:
            return self
        low = torch.minimum(self.low * (1 - error), self.low * (1 + error))
        high = torch.maximum(self.high * (1 - error), self.high * (1 + error))
        low = low.where((low < 0) | (low >= F32.smallest_normal), 0)
        high = high.where((high > 0) | (high <= -F32.smallest_normal), 0)
        return _unknown_where(
            self.low.isnan() | self.high.isnan(),
            _hull(Interval(low, high), Interval(low, high).rounded("float32")),
        )


def apply(op: str, inputs: list[Interval], constants: tuple[Any, ...]) -> Interval:
    if op in _OPS:
        return _OPS[op](*inputs, *constants)
    if op in _EXACT and all(each.is_point for each in inputs):
        return Interval.point(getattr(torch, _EXACT[op])(*(each.low for each in inputs)))
    raise CannotCheck(f"there is no rule to judge the fused operation {op}")


def _hull(*parts: Interval) -> Interval:
    low = functools.reduce(torch.minimum, (each.low for each in parts))
    return Interval(low, functools.reduce(torch.maximum, (each.high for each in parts)))


def _unknown_where(mask: torch.Tensor, value: Interval) -> Interval:
    return Interval(value.low.where(~mask, math.nan), value.high.where(~mask, math.nan))


def _corners(function: Callable[..., torch.Tensor], x: Interval, y: Interval) -> Interval:
    """For a function that is monotonic in each argument."""
    lefts, rights = ([each.low] if each.low is each.high else [each.low, each.high] for each in (x, y))
    return _hull(*(Interval.point(function(left, right)) for left in lefts for right in rights))


def _arithmetic(function: Callable[..., torch.Tensor]) -> Callable[[Interval, Interval], Interval]:
    return lambda x, y: _corners(function, x, y).widened(_ARITHMETIC)


def _monotonic(function: Callable[[torch.Tensor], torch.Tensor], error: float) -> Callable[..., Interval]:
    def rule(x: Interval) -> Interval:
        result = _hull(*(Interval.point(function(end)) for end in (x.low, x.high)))
        return result.widened(error) if error else result

    return rule


def _exponential(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Interval], Interval]:
    """The hardware has only 2^x, so the argument is scaled first, with two roundings."""
    return lambda x: _monotonic(function, _LIBRARY)(x.widened(2 * _ARITHMETIC))


def _logarithm(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Interval], Interval]:
    """Near 1, the hardware's error is absolute."""
    return lambda x: _monotonic(function, _LIBRARY)(x.widened(_ARITHMETIC))


def _periodic(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Interval], Interval]:
    """Sine and cosine change no faster than their argument."""

    def rule(x: Interval) -> Interval:
        middle, radius = function((x.low + x.high) / 2), (x.high - x.low) / 2 + _LIBRARY
        return Interval(middle - radius, middle + radius)

    return rule


def _tangent(x: Interval) -> Interval:
    low, high = ((end / math.pi).round() for end in (x.low, x.high))
    return _unknown_where(low != high, _monotonic(torch.tan, _LIBRARY)(x))


def _angle(y: Interval, x: Interval) -> Interval:
    on_the_cut = (y.low <= 0) & (y.high >= 0) & (x.low <= 0)
    return _unknown_where(on_the_cut, _corners(torch.atan2, y, x).widened(_LIBRARY))


def _log_gamma(x: Interval) -> Interval:
    """Left out around a pole or a turn. Near its zeros, the library's error is absolute."""
    turns = (x.low.digamma() > 0) != (x.high.digamma() > 0)
    value = _monotonic(torch.lgamma, _LIBRARY)(x)
    has_pole = (x.low <= 0) & (x.low.ceil() <= x.high)
    return _unknown_where(turns | has_pole, Interval(value.low - _LIBRARY, value.high + _LIBRARY))


def _with_sign(x: Interval, y: Interval) -> Interval:
    return _where(_OPS["signbit"](y), _OPS["neg"](_absolute(x)), _absolute(x))


def _bits_as(x: Interval, dtype: str, source: str) -> Interval:
    if not x.is_point:
        raise CannotCheck("the fused code takes the bits of a number that depends on rounding")
    return Interval.point(x.low.to(getattr(torch, source)).view(getattr(torch, dtype)))


def _divide(x: Interval, y: Interval) -> Interval:
    return _unknown_where((y.low <= 0) & (y.high >= 0), _corners(torch.div, x, y).widened(4 * _ARITHMETIC))


def _absolute(x: Interval) -> Interval:
    return Interval(torch.maximum(x.low, -x.high).clamp(min=0), torch.maximum(-x.low, x.high))


def _power(x: Interval, y: Interval) -> Interval:
    """A negative base is left out, unless it and the exponent are exact."""
    is_exact = (x.low == x.high) & (y.low == y.high)
    return _unknown_where((x.low < 0) & ~is_exact, _corners(torch.pow, x, y).widened(_LIBRARY))


def _truth(certainly: torch.Tensor, certainly_not: torch.Tensor) -> Interval:
    return Interval(certainly.long(), (~certainly_not).long())


def _less(x: Interval, y: Interval) -> Interval:
    return _truth(x.high < y.low, x.low >= y.high)


def _at_most(x: Interval, y: Interval) -> Interval:
    return _truth(x.high <= y.low, x.low > y.high)


def _equal(x: Interval, y: Interval) -> Interval:
    return _truth((x.low == y.high) & (x.high == y.low), (x.high < y.low) | (x.low > y.high))


def _negation(x: Interval) -> Interval:
    return _truth((x.low == 0) & (x.high == 0), (x.low > 0) | (x.high < 0))


def _boolean(x: Interval) -> Interval:
    return _negation(_negation(x))


def _bitwise(function: Callable[..., torch.Tensor]) -> Callable[[Interval, Interval], Interval]:
    def rule(x: Interval, y: Interval) -> Interval:
        if any(((each.low != each.high) & ((each.low < 0) | (each.high > 1))).any() for each in (x, y)):
            raise CannotCheck("the fused code takes the bits of an integer that depends on rounding")
        return _corners(function, x, y)

    return rule


def _where(condition: Interval, x: Interval, y: Interval) -> Interval:
    def chosen(truth: torch.Tensor) -> Interval:
        return Interval(x.low.where(truth, y.low), x.high.where(truth, y.high))

    condition = _boolean(condition)
    return _hull(chosen(condition.low > 0), chosen(condition.high > 0))


def _to_dtype(x: Interval, dtype: str) -> Interval:
    wanted = getattr(torch, dtype)
    if wanted is torch.bool:
        return _boolean(x)
    if wanted.is_floating_point:
        return x.each(torch.Tensor.double).maybe_rounded(dtype)
    limits = torch.iinfo(wanted)
    if not x.is_float and x.is_point:
        return Interval.point(x.low.to(wanted))
    outside = ~((x.low >= limits.min) & (x.high <= limits.max))  # where the result is not defined
    return Interval(x.low.long().where(~outside, limits.min), x.high.long().where(~outside, limits.max))


def _constant(text: str, dtype: str) -> Interval:
    value = torch.tensor(float.fromhex(text), dtype=torch.float64)
    if not getattr(torch, dtype).is_floating_point:
        return Interval.point(value.long())
    return Interval.point(value).maybe_rounded("float32").maybe_rounded(dtype)


def _indirect(x: Interval, size: int) -> Interval:
    if not x.is_point:
        raise CannotCheck("the fused code has an index that depends on rounding")
    return Interval.point(x.low.where(x.low >= 0, x.low + size))


def _philox(seed: Interval, counter: Interval) -> list[Any]:
    """The first two words of Philox-4x32-10 (Salmon et al., 2011), from which Triton draws its numbers."""
    seeds, counters = (
        each.numpy().astype(np.uint64) for each in torch.broadcast_tensors(seed.low, counter.low)
    )
    shift, word = np.uint64(32), np.uint64(0xFFFFFFFF)
    state, key = [counters & word, *[counters * np.uint64(0)] * 3], [seeds & word, seeds >> shift]
    for _ in range(10):
        left, right = state[0] * np.uint64(0xD2511F53), state[2] * np.uint64(0xCD9E8D57)
        state = [
            right >> shift ^ state[1] ^ key[0],
            right & word,
            left >> shift ^ state[3] ^ key[1],
            left & word,
        ]
        key = [
            each + np.uint64(step) & word for each, step in zip(key, (0x9E3779B9, 0xBB67AE85), strict=True)
        ]
    return state[:2]


def _uniform(word: Any) -> Interval:
    folded = np.minimum(word, np.uint64(0xFFFFFFFF) - word).astype(np.float64)
    return Interval.point(torch.as_tensor(folded / 2**31)).widened(3 * _ARITHMETIC)


def _normal(seed: Interval, counter: Interval) -> Interval:
    """By Box and Muller."""
    size, turn = map(_uniform, _philox(seed, counter))
    log = _OPS["log"](size.each(lambda end: end.clamp(min=1e-7)))
    radius = _OPS["sqrt"](_OPS["neg"](log).each(lambda end: 2 * end.clamp(min=0)))
    return _OPS["mul"](radius, _OPS["cos"](turn.each(lambda end: math.tau * end).widened(2 * _ARITHMETIC)))


def _random_integer(seed: Interval, counter: Interval, least: Interval, end: Interval) -> Interval:
    low, high = _philox(seed, counter)
    drawn = (low | high << np.uint64(32)) % (end.low - least.low).numpy().astype(np.uint64)
    return Interval.point(torch.as_tensor(drawn.astype(np.int64)) + least.low)


def _remainder(function: Callable[..., torch.Tensor], rounding: str) -> Callable[..., Interval]:
    """Left out where it jumps."""

    def rule(x: Interval, y: Interval) -> Interval:
        value = _corners(function, x, y).widened(_ARITHMETIC)
        if x.is_point and y.is_point:
            return value
        if not value.is_float:
            raise CannotCheck("the fused code divides an integer that depends on rounding")
        quotient = _corners(functools.partial(torch.div, rounding_mode=rounding), x, y)
        return _unknown_where(quotient.low != quotient.high, value)

    return rule


def _is_finite(x: Interval) -> torch.Tensor:
    return x.low.isfinite() & x.high.isfinite()


_OPS: dict[str, Callable[..., Interval]] = {
    "identity": lambda x: x,
    "constant": _constant,
    "to_dtype": _to_dtype,
    "to_dtype_bitcast": _bits_as,
    "indirect": _indirect,
    "where": _where,
    "rand": lambda seed, counter: _uniform(_philox(seed, counter)[0]),
    "randn": _normal,
    "randint64": _random_integer,
    "remainder": _remainder(torch.remainder, "floor"),
    **dict.fromkeys(("mod", "fmod"), _remainder(torch.fmod, "trunc")),
    "add": _arithmetic(torch.add),
    "sub": _arithmetic(torch.sub),
    "mul": _arithmetic(torch.mul),
    "mul_rn": _arithmetic(torch.mul),
    "fma": lambda x, y, z: _OPS["add"](_OPS["mul"](x, y), z),
    "square": lambda x: _monotonic(torch.square, _ARITHMETIC)(_absolute(x)),
    "truediv": _divide,
    "div_rn": _divide,
    "reciprocal": lambda x: _divide(Interval.point(torch.ones(())), x),
    "pow": _power,
    "neg": lambda x: Interval(-x.high, -x.low),
    "abs": _absolute,
    "relu": lambda x: x.each(torch.relu),
    "minimum": functools.partial(_corners, torch.minimum),
    "maximum": functools.partial(_corners, torch.maximum),
    "lt": _less,
    "gt": lambda x, y: _less(y, x),
    "le": _at_most,
    "ge": lambda x, y: _at_most(y, x),
    "eq": _equal,
    "ne": lambda x, y: _negation(_equal(x, y)),
    "isnan": lambda x: _truth(torch.tensor(False), ~x.low.isnan()),
    "isinf": lambda x: _truth(x.low.isinf() & (x.low == x.high), _is_finite(x)),
    "signbit": lambda x: _truth(x.high < 0, x.low > 0),
    "logical_not": _negation,
    "logical_and": lambda x, y: _corners(torch.minimum, _boolean(x), _boolean(y)),
    "logical_or": lambda x, y: _corners(torch.maximum, _boolean(x), _boolean(y)),
    "logical_xor": lambda x, y: _corners(torch.bitwise_xor, _boolean(x), _boolean(y)),
    **dict.fromkeys(("and_", "bitwise_and"), _bitwise(torch.bitwise_and)),
    **dict.fromkeys(("or_", "bitwise_or"), _bitwise(torch.bitwise_or)),
    **dict.fromkeys(("xor", "bitwise_xor"), _bitwise(torch.bitwise_xor)),
    "sin": _periodic(torch.sin),
    "cos": _periodic(torch.cos),
    "tan": _tangent,
    "atan2": _angle,
    "lgamma": _log_gamma,
    "copysign": _with_sign,
    "hypot": lambda x, y: _corners(torch.hypot, _absolute(x), _absolute(y)).widened(_LIBRARY),
    "ldexp": _arithmetic(lambda x, exponent: x * exponent.double().exp2()),
    "erfcx": _exponential(torch.special.erfcx),
    **dict.fromkeys(("i0", "modified_bessel_i0"), lambda x: _exponential(torch.i0)(_absolute(x))),
    **dict.fromkeys(("i1", "modified_bessel_i1"), _exponential(torch.special.i1)),
    "cosh": lambda x: _exponential(torch.cosh)(_absolute(x)),
    **{name: _monotonic(getattr(torch, name), 0) for name in ("floor", "ceil", "round", "trunc", "sign")},
    **{name: _exponential(getattr(torch, name)) for name in ("exp", "exp2", "expm1", "sigmoid", "sinh")},
    **{name: _logarithm(getattr(torch, name)) for name in ("log", "log2", "log10", "log1p")},
    **{
        name: _monotonic(getattr(torch, name), _LIBRARY)
        for name in "sqrt rsqrt tanh erf erfc erfinv asin acos atan asinh acosh atanh".split()
    },
}
# Those that jump, which are judged only where their inputs are exact. The values are torch's names.
_EXACT = {"floordiv": "floor_divide"}
_EXACT |= dict.fromkeys(("lshift", "bitwise_left_shift"), "bitwise_left_shift")
_EXACT |= dict.fromkeys(("rshift", "bitwise_right_shift"), "bitwise_right_shift")
