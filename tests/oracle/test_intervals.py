"""Each rule's interval holds what f32 arithmetic gives anywhere inside its inputs, and little else."""

import pytest
import torch

from gemmcheck.oracle.intervals import Interval, apply
from gemmcheck.support.errors import CannotCheck

UNARY = """neg abs relu square reciprocal sqrt rsqrt exp exp2 expm1 sigmoid log log2 log10 log1p sin cos tan
    sinh cosh tanh asin acos atan asinh acosh atanh erf erfc erfinv lgamma i0 floor ceil round trunc sign
    signbit isinf isnan logical_not""".split()
BINARY = """add sub mul minimum maximum atan2 copysign hypot fmod remainder pow lt le gt ge eq ne logical_and
    logical_or logical_xor""".split()
RULES = {
    **{name: (getattr(torch, name), 1) for name in UNARY},
    **{name: (getattr(torch, name), 2) for name in BINARY},
    "erfcx": (torch.special.erfcx, 1),
    "i1": (torch.special.i1, 1),
    "truediv": (torch.div, 2),
    "fma": (lambda x, y, z: x * y + z, 3),
    "where": (lambda x, y, z: y.where(x != 0, z), 3),
}
COUNT = 20_000


def drawn(seed, width):
    """An interval of f32 numbers, and one of them."""
    generator = torch.Generator().manual_seed(seed)
    low = 2 * torch.randn(COUNT, generator=generator)
    high = low + width
    inside = torch.lerp(low, high, torch.rand(COUNT, generator=generator)).clamp(low, high)
    return Interval(low.double(), high.double()), inside


@pytest.mark.parametrize("width", [0, 2**-8, 0.5])
@pytest.mark.parametrize("op", RULES)
def test_the_result_holds_every_value_of_its_inputs(op, width):
    function, count = RULES[op]
    intervals, points = zip(*(drawn(seed, width) for seed in range(count)), strict=True)
    result = apply(op, list(intervals), ())
    value = function(*(each.double() for each in points)).float().double()
    is_known = ~(result.low.isnan() | result.high.isnan())
    assert ((result.low <= value) & (value <= result.high))[is_known].all()
    assert is_known.double().mean() > 0.2
    if not width:
        widest = 2**-16 if op == "erfcx" else 2**-17  # it grows as exp(x * x), and so magnifies a rounding
        assert ((result.high - result.low) / (1 + value.abs()))[is_known].quantile(0.9) < widest


def test_a_pole_makes_an_element_unknown():
    around = Interval(torch.tensor([-0.1, 1.5, 1.0]).double(), torch.tensor([0.1, 1.6, 1.1]).double())
    assert apply("reciprocal", [around], ()).low.isnan().tolist() == [True, False, False]
    assert apply("tan", [around], ()).low.isnan().tolist() == [False, True, False]


def test_a_cast_may_round_or_not():
    result = apply("to_dtype", [Interval.point(torch.tensor([1 + 2.0**-10]))], ("bfloat16",))
    assert (float(result.low), float(result.high)) == (1, 1 + 2.0**-10)


@pytest.mark.parametrize(("op", "constants"), [("nextafter", ()), ("indirect", (4,)), ("lshift", ())])
def test_what_cannot_be_judged_is_refused(op, constants):
    inputs = [Interval(torch.tensor([1]), torch.tensor([2]))] * (2 - len(constants))
    with pytest.raises(CannotCheck):
        apply(op, inputs, constants)
