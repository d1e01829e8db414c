"""The inputs of each trial. A value depends only on its place in storage, so parts can be made on demand."""

import math
import zlib
from dataclasses import dataclass

import torch

from gemmcheck.core.candidate import Arithmetic, Candidate
from gemmcheck.oracle import golden
from gemmcheck.oracle.trials import Trial, default_trials
from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import TF32
from gemmcheck.problem.function.options import CLAMP, PLAIN, Function
from gemmcheck.support.errors import CannotCheck

# Real inputs are thinned to about this many products in each sum, which keeps the bound tight at any K.
REAL_PRODUCTS = 32
# Where partial results are rounded to 16 bits, integers are thinned until that rounding is exact.
_SMALL_PRODUCTS = 24


@dataclass(frozen=True)
class Inputs:
    problem: Problem
    trial: Trial
    arithmetic: Arithmetic = Arithmetic()
    function: Function = PLAIN  # it may make operands share a storage, and add steps after the GEMM

    def __post_init__(self) -> None:
        if self.function.shared and self.trial not in (*default_trials(self.problem), Trial.WIDE_REALS):
            raise CannotCheck(f"the {self.trial.value} trial gives each operand values that it cannot share")

    @classmethod
    def of(cls, candidate: Candidate, trial: Trial) -> "Inputs":
        return cls(candidate.problem, trial, candidate.arithmetic, candidate.function)

    def values(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        """The float64 values at these storage indices, counted from the operand's first element."""
        if operand in self.function.shared:
            operand, index = min(self.function.shared), index + self.problem.operands[operand].offset
        if self.trial is Trial.GOLDEN:
            return index.new_tensor(golden.numerators(self.problem, operand)).double()[index] / golden.SCALE
        noise = _noise(index, f"{self.problem} {operand}")
        sign = 1.0 - 2.0 * (noise & 1).double()
        if not self.is_regular:
            return sign * self._real_magnitudes(operand, noise) * self._kept(operand, noise, REAL_PRODUCTS)
        if self._stays_small:
            return sign * self._kept(operand, noise, _SMALL_PRODUCTS) * self._scale(operand)
        magnitudes = (1 + (noise >> 1) % 3).double() * self._scale(operand)
        return magnitudes if self.trial is Trial.OVERFLOW else sign * magnitudes

    def plant(self, operand: str, storage: torch.Tensor, index: torch.Tensor) -> None:
        """Put in the values that belong at certain rows and columns. `index` has the operand's shape."""
        axes = self._axes(operand)
        if self.trial is Trial.NON_FINITE and index.numel():
            # The first and the last element, where clamped and masked indices land, and two between.
            places = index.flatten()[[0, index.numel() // 3, 2 * index.numel() // 3, -1]]
            for place, value in zip(places, _NON_FINITE[axes], strict=True):
                storage[place] = value
        elif self.trial is Trial.OVERFLOW and axes == "mk":
            storage[index[..., 1::2, :]] *= 2
        elif self.trial is Trial.OVERFLOW and axes == "kn" and self._columns_are_apart:
            # Each sum keeps one sign, so it overflows in any order or in none.
            storage[index[..., 1::2]] *= -1

    def epilogue(self, result: torch.Tensor) -> torch.Tensor:
        """What follows the GEMM.

        No step ever decreases, so an interval maps to an interval. Each commutes with rounding, so it
        makes no difference whether it is fused.
        """
        if "relu" in self.function.fused:
            result = result.relu()
        return result.clamp(*CLAMP) if "clamp" in self.function.fused else result

    @property
    def is_regular(self) -> bool:
        """Whether each operand has a `quantum`."""
        return self.trial not in (Trial.REALS, Trial.WIDE_REALS)

    def quantum(self, operand: str) -> float:
        """A power of two that divides all of the operand's finite values."""
        return 1 / golden.SCALE if self.trial is Trial.GOLDEN else self._scale(operand)

    @property
    def _stays_small(self) -> bool:
        rounds_early = self.arithmetic.splits > 1 or self.arithmetic.rounds_product
        return rounds_early and self.trial is not Trial.OVERFLOW

    @property
    def _columns_are_apart(self) -> bool:
        layouts = (self.problem.operands[right] for _, right in self.problem.spec.products)
        return all(layout.extent >= math.prod(layout.shape) for layout in layouts)

    def _axes(self, operand: str) -> str:
        """These tell its role: "mk" is a left factor, "kn" a right factor and "mn" the bias."""
        return self.problem.spec.tensors[operand].axes

    def _scale(self, operand: str) -> float:
        form, axes = self.problem.dtype_of(operand).format, self._axes(operand)
        if self.trial is Trial.IGNORED_BIAS and operand == "bias":
            return math.nan
        if self.trial is Trial.SUBNORMAL:
            tiny, large = form.smallest_normal / 4, 2.0 ** (form.max_exponent - 3)
            return {"mk": tiny, "kn": large, "mn": tiny * large}[axes]
        if self.trial is Trial.OVERFLOW:
            # The average sum, 4K, lands in the top binade. No sum may overflow that alpha would bring back.
            alpha = abs(self.problem.alpha)
            growth = 4 * max(self.problem.terms, 1) * (alpha if alpha >= 1 else 8)
            exponent = form.max_exponent + 1 - math.ceil(math.log2(growth))
            return {"mk": 2.0 ** (exponent // 2), "kn": 2.0 ** (exponent - exponent // 2), "mn": 0.0}[axes]
        return 1.0

    def _real_magnitudes(self, operand: str, noise: torch.Tensor) -> torch.Tensor:
        """From 0.5 up to 2."""
        narrowed = self.problem.tf32 and self.trial is Trial.REALS
        fraction_bits = (TF32 if narrowed else self.problem.dtype_of(operand).format).precision - 1
        significand = 1 + (noise >> 2 & (1 << fraction_bits) - 1).double() / 2**fraction_bits
        return significand / (1 + (noise >> 1 & 1))

    def _kept(self, operand: str, noise: torch.Tensor, products: int) -> torch.Tensor | float:
        terms, layout = self.problem.terms, self.problem.operands[operand]
        if self._axes(operand) != "mk" or terms <= products or layout.strides[-1] == 0:
            return 1.0
        return (noise >> 25) % terms < products


_NON_FINITE = {
    "mk": (math.inf, -math.inf, math.inf, math.nan),
    "kn": (math.nan, math.inf, -math.inf, math.inf),
    "mn": (-math.inf, math.nan, math.inf, math.inf),
}


def _noise(index: torch.Tensor, salt: str) -> torch.Tensor:
    """56 well-mixed bits for each index. Multiplication wraps."""
    mixed = (index + (zlib.crc32(salt.encode()) << 24)) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 32) * 0x4CF5AD432745937F
    mixed = (mixed ^ mixed >> 29) * 0x2545F4914F6CDD1D
    return mixed >> 8 & (1 << 56) - 1
