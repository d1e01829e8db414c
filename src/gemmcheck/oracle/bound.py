"""The interval that each output element must lie in. docs/oracle.md derives it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import torch

from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trials import Trial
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

    def wrong(self, output: torch.Tensor) -> torch.Tensor:
        return ~((self.low <= output) & (output <= self.high) | self.low.isnan() & output.isnan())


def expect(
    inputs: Inputs,
    operands: Mapping[str, torch.Tensor],
    *,
    flushes_subnormals: bool = False,
    golden: torch.Tensor | None = None,
) -> Expected:
    """For any block of the output, given the rows and columns of each operand that it depends on."""
    problem, arithmetic = inputs.problem, inputs.arithmetic
    form, alpha = problem.dtype_of("out").format, abs(problem.alpha)
    # A sum of several products is one product of their factors, joined along K.
    left, right = zip(*problem.spec.products, strict=True)
    a = torch.cat([operands[name] for name in left], -1).double()
    b = torch.cat([operands[name] for name in right], -2).double()
    bias = operands["bias"].double() if "bias" in operands and problem.beta else a.new_zeros(())
    product = a @ b
    reference = problem.alpha * product + problem.beta * bias
    a, b, bias = (each.abs().nan_to_num(0, 0) for each in (a, b, bias))
    product_scale = a @ b
    scale = alpha * product_scale + abs(problem.beta) * bias

    product_quantum, result_quantum = _quanta(inputs)
    exact_sum = product_scale < product_quantum / _ULP
    products = 0 if exact_sum.all() else ((a != 0).double() @ (b != 0).double()) * ~exact_sum
    tolerance = _growth(2 * products + _EPILOGUE_ROUNDINGS, _ULP) * scale
    tolerance += alpha * arithmetic.product_error * ~exact_sum * product_scale
    if inputs.trial is Trial.WIDE_REALS:
        tolerance += alpha * _growth(2, 2 * TF32.roundoff) * product_scale
    exact = exact_sum & (scale < result_quantum / _ULP)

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
    return Expected(*map(inputs.epilogue, (reference, low, high)))


def _growth(count: torch.Tensor | int, error: float) -> torch.Tensor | float:
    """The relative error after `count` steps that each add `error`."""
    return (1 + error) ** count - 1


def _quanta(inputs: Inputs) -> tuple[float, float]:
    """Powers of two that divide every product, and every term of the result. Zero where there are none."""
    problem = inputs.problem
    if not inputs.is_regular:
        return 0.0, 0.0
    product = min(inputs.quantum(left) * inputs.quantum(right) for left, right in problem.spec.products)
    terms = [product * _lowest_bit(problem.alpha)]
    if problem.spec.has_bias and problem.beta and (bias := inputs.quantum("bias")):
        terms.append(bias * _lowest_bit(problem.beta))
    return product, min(terms)


def _lowest_bit(value: float) -> float:
    ratio = Fraction(value)
    return (ratio.numerator & -ratio.numerator) / ratio.denominator if value else math.inf
