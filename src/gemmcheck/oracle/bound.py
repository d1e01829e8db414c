"""The interval that each output element must lie in. docs/oracle.md derives it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import torch

from gemmcheck.oracle.inputs import Inputs, lowest_bit
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import F32, TF32
from gemmcheck.problem.tensors import comparable, torch_dtype

_ULP = 2 * F32.roundoff  # matrix units truncate instead of rounding
_EPILOGUE_ROUNDINGS = 4  # alpha or beta to f32, the multiplication, the addition, and one to spare for f64


@dataclass(frozen=True)
class Expected:
    """`low` and `high` are in the output's format. All three are NaN where NaN is due."""

    reference: torch.Tensor
    low: torch.Tensor
    high: torch.Tensor
    tolerance: torch.Tensor  # around the reference, before it is rounded to the output's format
    scale: torch.Tensor  # the sum of the magnitudes of all terms
    # Further right results, where a scalar or a term of the epilogue leaves the range of f32.
    others: tuple[torch.Tensor, ...] = ()

    def wrong(self, output: torch.Tensor) -> torch.Tensor:
        right = (self.low <= output) & (output <= self.high)
        if output.dtype != self.low.dtype:  # widened to f32: either after its rounding, or instead of it
            right &= output == output.to(self.low.dtype)
            least, most = self.reference - self.tolerance, self.reference + self.tolerance
            right |= (least.float() <= output) & (output <= most.float())
        for other in (self.low, *self.others):
            right |= (other == output) | other.isnan() & output.isnan()
        return ~right


@dataclass(frozen=True)
class Sums:
    """Along K, for each element of a block."""

    product: torch.Tensor
    magnitudes: torch.Tensor  # of the finite products
    counts: torch.Tensor | int  # of the products that are not zero; not needed where a sum is exact


Factors = Callable[[], Iterable[tuple[torch.Tensor, torch.Tensor]]]  # parts of A and B along K, in float64


def sums_of(inputs: Inputs, factors: Factors) -> Sums:
    product = magnitudes = counts = torch.zeros(())
    for a, b in factors():
        product = product + a @ b
        a, b = a.abs().nan_to_num_(0, 0), b.abs().nan_to_num_(0, 0)
        magnitudes = magnitudes + a @ b
        if not inputs.is_regular:
            counts = counts + _counts(a, b)
    if (
        inputs.is_regular
        and not (magnitudes < _quanta(inputs, inputs.problem)[0] * 2**inputs.arithmetic.sum_bits).all()
    ):
        for a, b in factors():
            counts = counts + _counts(a.nan_to_num(0, 0, 0), b.nan_to_num(0, 0, 0))
    return Sums(product, magnitudes, counts.double() if counts.ndim else 0)


def _counts(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """On a CPU float32 is faster, and counts exactly up to 2^24."""
    dtype = torch.float32 if a.is_cpu and a.shape[-1] <= 2**24 else torch.float64
    return ((a != 0).to(dtype) @ (b != 0).to(dtype)).double()


def expect(
    inputs: Inputs,
    operands: Mapping[str, torch.Tensor],
    *,
    flushes_subnormals: bool = False,
    golden: torch.Tensor | None = None,
) -> Expected:
    """For any block of the output, given the rows and columns of each operand that it depends on."""
    pairs = inputs.problem.spec.products
    sums = sums_of(
        inputs, lambda: ((operands[left].double(), operands[right].double()) for left, right in pairs)
    )
    return bounds(inputs, sums, operands, flushes_subnormals=flushes_subnormals, golden=golden)


def terms_of(
    problem: Problem, product: torch.Tensor, others: Mapping[str, torch.Tensor]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The reference is their sum. `others` has the bias and the scales."""
    return _gain(problem, others) * product, problem.beta * _bias(problem, others, product)


def _gain(problem: Problem, others: Mapping[str, torch.Tensor]) -> torch.Tensor | float:
    return others["scale_a"].double() * others["scale_b"].double() if problem.spec.scales else problem.alpha


def _bias(problem: Problem, others: Mapping[str, torch.Tensor], like: torch.Tensor) -> torch.Tensor:
    return others["bias"].double() if "bias" in others and problem.beta else like.new_zeros(())


def rounded(problem: Problem, values: torch.Tensor) -> torch.Tensor:
    """To the output's format, as a `comparable` tensor. Integers wrap, and 8-bit floats saturate."""
    dtype = problem.dtype_of("out")
    if largest := dtype.format.saturates_at:
        values = values.clamp(-largest, largest)
    return comparable((values.long() if dtype.is_integer else values).to(torch_dtype(problem, "out")))


def bounds(
    inputs: Inputs,
    sums: Sums,
    others: Mapping[str, torch.Tensor],
    *,
    flushes_subnormals: bool = False,
    golden: torch.Tensor | None = None,
    scalars: tuple[float, float] | None = None,
) -> Expected:
    """`scalars` replace the problem's alpha and beta."""
    problem, arithmetic = inputs.problem, inputs.arithmetic
    if scalars:
        problem = replace(problem, alpha=scalars[0], beta=scalars[1])
    form, alpha = problem.dtype_of("out").format, abs(_gain(problem, others))
    product, product_scale = sums.product, sums.magnitudes
    terms = terms_of(problem, product, others)
    reference = terms[0] + terms[1]
    if problem.dtype_of("out").is_integer:
        due = inputs.epilogue(rounded(problem, reference if golden is None else golden))
        return Expected(due.double(), due, due, torch.zeros_like(reference), product_scale)
    bias = _bias(problem, others, product).abs().nan_to_num(0, 0)
    scale = alpha * product_scale + abs(problem.beta) * bias

    product_quantum, result_quantum = _quanta(inputs, problem)
    exact_sum = product_scale < product_quantum * 2**arithmetic.sum_bits
    products = 0 if isinstance(sums.counts, int) else sums.counts * ~exact_sum
    steps = 2 * products * 2.0**-arithmetic.sum_bits / _ULP  # in units of f32's last place
    tolerance = _growth(steps + _EPILOGUE_ROUNDINGS, _ULP) * scale
    tolerance += alpha * arithmetic.product_error * ~exact_sum * product_scale
    if inputs.trial is Trial.WIDE_REALS and not problem.spec.scales:
        tolerance += alpha * _growth(2, 2 * TF32.roundoff) * product_scale
    # Below f32's normal range, the scalars and the epilogue's products keep an absolute precision only.
    tolerance += _underflow(problem.alpha) * product_scale + _underflow(problem.beta) * bias
    tolerance += _EPILOGUE_ROUNDINGS * F32.smallest_subnormal
    exact = exact_sum & (scale < result_quantum / _ULP) & (result_quantum >= F32.smallest_subnormal)
    exact |= scale == 0

    if arithmetic.splits > 1:
        roundings = arithmetic.splits + arithmetic.rounds_product
        tolerance += (
            _growth(roundings, form.roundoff) * (scale + tolerance) + roundings * form.smallest_subnormal
        )
        exact &= (scale <= result_quantum / form.roundoff) & (
            product_scale <= product_quantum / form.roundoff
        )
    elif arithmetic.rounds_product:
        tolerance += form.roundoff * (alpha * product.abs() + tolerance) + alpha * form.smallest_subnormal
        exact &= product.abs() <= product_quantum / form.roundoff
    tolerance = torch.where(exact | ~reference.isfinite(), 0, tolerance)
    if flushes_subnormals and problem.dtype_of("a").format is not F32 and inputs.trial is Trial.SUBNORMAL:
        tolerance += alpha * product_scale

    if golden is not None:  # it is rounded already, so an interval around it has to allow for that
        reference, tolerance = golden, torch.where(exact, 0, tolerance + form.roundoff * golden.abs())
    low, high = rounded(problem, reference - tolerance), rounded(problem, reference + tolerance)
    further = [each.to(low.dtype) for each in _overflows(terms, tolerance, low)]
    for scalar, term in zip((problem.alpha, problem.beta), terms, strict=True):
        if 0 < abs(scalar) <= F32.smallest_subnormal / 2:  # in f32 it is 0, and 0 times infinity is NaN
            further.append(torch.where(term.isinf(), math.nan, low))
    if form.saturates_at and form.has_infinity:  # torch's own conversion gives infinity
        further += [
            each.to(torch_dtype(problem, "out")).float()
            for each in (reference - tolerance, reference + tolerance)
        ]
    elif form.saturates_at:
        further.append(torch.where(reference.isinf(), math.nan, low))
    reference, low, high = map(inputs.epilogue, (reference, low, high))
    return Expected(reference, low, high, tolerance, scale, tuple(map(inputs.epilogue, further)))


def _underflow(scalar: float) -> float:
    """The error of rounding it to f32, if that is not covered by a relative bound."""
    return F32.smallest_subnormal if 0 < abs(scalar) < F32.smallest_normal else 0.0


def _overflows(
    terms: tuple[torch.Tensor, torch.Tensor], tolerance: torch.Tensor, otherwise: torch.Tensor
) -> list[torch.Tensor]:
    """The sum if the first term, the second or both become infinite in f32 before they are added."""
    first, second = (
        torch.where((each.abs() + tolerance).float().isinf(), each * math.inf, 0) for each in terms
    )
    if not (first.any() or second.any()):
        return []
    sums = (first + terms[1], terms[0] + second, first + second)
    return [torch.where(each.isfinite() | otherwise.isnan(), otherwise.double(), each) for each in sums]


def _growth(count: torch.Tensor | float, error: float) -> torch.Tensor | float:
    """The relative error after `count` steps that each add `error`."""
    return (
        (1 + error) ** count - 1 if isinstance(count, int | float) else torch.expm1(count * math.log1p(error))
    )


def _quanta(inputs: Inputs, problem: Problem) -> tuple[float, float]:
    """Powers of two that divide every product, and every term of the result. Zero where there are none."""
    if not inputs.is_regular:
        return 0.0, 0.0
    product = min(inputs.quantum(left) * inputs.quantum(right) for left, right in problem.spec.products)
    gain = (
        inputs.quantum("scale_a") * inputs.quantum("scale_b")
        if problem.spec.scales
        else lowest_bit(problem.alpha)
    )
    terms = [product * gain]
    if problem.spec.has_bias and problem.beta and (bias := inputs.quantum("bias")):
        terms.append(bias * lowest_bit(problem.beta))
    return product, min(terms)
