"""The interval that each output element must lie in. docs/oracle.md derives it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch

from gemmcheck.oracle.inputs import Inputs, lowest_bit
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import F32, TF32
from gemmcheck.problem.tensors import torch_dtype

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


def expect(
    inputs: Inputs,
    operands: Mapping[str, torch.Tensor],
    *,
    flushes_subnormals: bool = False,
    golden: torch.Tensor | None = None,
    scalars: tuple[float, float] | None = None,
) -> Expected:
    """For any block of the output, given the rows and columns of each operand that it depends on.

    `scalars` replace the problem's alpha and beta.
    """
    problem, arithmetic = inputs.problem, inputs.arithmetic
    if scalars:
        problem = replace(problem, alpha=scalars[0], beta=scalars[1])
    form, alpha = problem.dtype_of("out").format, abs(problem.alpha)
    # A sum of several products is one product of their factors, joined along K.
    left, right = zip(*problem.spec.products, strict=True)
    a = torch.cat([operands[name] for name in left], -1).double()
    b = torch.cat([operands[name] for name in right], -2).double()
    bias = operands["bias"].double() if "bias" in operands and problem.beta else a.new_zeros(())
    product = a @ b
    terms = problem.alpha * product, problem.beta * bias
    reference = terms[0] + terms[1]
    a, b, bias = (each.abs().nan_to_num(0, 0) for each in (a, b, bias))
    product_scale = a @ b
    scale = alpha * product_scale + abs(problem.beta) * bias

    product_quantum, result_quantum = _quanta(inputs, problem)
    exact_sum = product_scale < product_quantum / _ULP
    products = 0 if exact_sum.all() else ((a != 0).double() @ (b != 0).double()) * ~exact_sum
    tolerance = _growth(2 * products + _EPILOGUE_ROUNDINGS, _ULP) * scale
    tolerance += alpha * arithmetic.product_error * ~exact_sum * product_scale
    if inputs.trial is Trial.WIDE_REALS:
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

    dtype = torch_dtype(problem, "out")
    if golden is not None:  # it is rounded already, so an interval around it has to allow for that
        reference, tolerance = golden, torch.where(exact, 0, tolerance + form.roundoff * golden.abs())
    low, high = (reference - tolerance).to(dtype), (reference + tolerance).to(dtype)
    others = _overflows(terms, tolerance, low)
    for scalar, term in zip((problem.alpha, problem.beta), terms, strict=True):
        if 0 < abs(scalar) <= F32.smallest_subnormal / 2:  # in f32 it is 0, and 0 times infinity is NaN
            others.append(torch.where(term.isinf(), math.nan, low))
    reference, low, high = map(inputs.epilogue, (reference, low, high))
    return Expected(
        reference, low, high, tolerance, scale, tuple(inputs.epilogue(each.to(dtype)) for each in others)
    )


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


def _growth(count: torch.Tensor | int, error: float) -> torch.Tensor | float:
    """The relative error after `count` steps that each add `error`."""
    return (1 + error) ** count - 1


def _quanta(inputs: Inputs, problem: Problem) -> tuple[float, float]:
    """Powers of two that divide every product, and every term of the result. Zero where there are none."""
    if not inputs.is_regular:
        return 0.0, 0.0
    product = min(inputs.quantum(left) * inputs.quantum(right) for left, right in problem.spec.products)
    terms = [product * lowest_bit(problem.alpha)]
    if problem.spec.has_bias and problem.beta and (bias := inputs.quantum("bias")):
        terms.append(bias * lowest_bit(problem.beta))
    return product, min(terms)
