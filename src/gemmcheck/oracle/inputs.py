"""The inputs of each trial. A value depends only on its place in storage, so parts can be made on demand."""

import functools
import math
import zlib
from dataclasses import dataclass, replace

import torch

from gemmcheck.core.candidate import Arithmetic, Candidate
from gemmcheck.oracle import golden
from gemmcheck.oracle.thinning import Thinning
from gemmcheck.oracle.trials import Trial, default_trials, every_trial
from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import F32, TF32, Format
from gemmcheck.problem.function.options import CLAMP, PLAIN, Function
from gemmcheck.support.errors import CannotCheck

# Real inputs are thinned to about this many products in each sum, which keeps the bound tight at any K.
_REAL_PRODUCTS = 32
# With few products, a sum has only a bit or two more than the output keeps, so that many sums are ties.
_TIE_PRODUCTS = 4
# Where partial results are rounded to the output format, integers are thinned until that rounding is exact.
_FEWEST_SMALL_PRODUCTS = 22
# A thinned trial is repeated until every k has counted, but no more often than this.
_MOST_ROUNDS = {Trial.INTEGERS: 64, Trial.REALS: 8}


@dataclass(frozen=True)
class Inputs:
    problem: Problem
    trial: Trial
    arithmetic: Arithmetic = Arithmetic()
    function: Function = PLAIN  # it may make operands share a storage, and add steps after the GEMM
    round: int = 0

    def __post_init__(self) -> None:
        if self.function.shared and self.trial not in (*default_trials(self.problem), Trial.WIDE_REALS):
            raise CannotCheck(f"the {self.trial.value} trial gives each operand values that it cannot share")
        if self.function.is_chain and self.trial in (Trial.NON_FINITE, Trial.OVERFLOW):
            raise CannotCheck(f"in the {self.trial.value} trial, a chain's second product spreads NaN")
        if self._is_integer("out") and self.trial not in (*every_trial(self.problem), Trial.GOLDEN):
            raise CannotCheck(f"the {self.trial.value} trial needs floats, and {self.problem.op} has none")

    @classmethod
    def of(cls, candidate: Candidate, trial: Trial) -> "Inputs":
        return cls(candidate.problem, trial, candidate.arithmetic, candidate.function)

    def rounds(self) -> list["Inputs"]:
        """The whole trial. It takes several rounds if the output is too small to share out all of K."""
        needed = max(thinning.rounds for thinning in self._thinnings)
        most = _MOST_ROUNDS.get(self.trial, 1)
        if needed > most and self.trial is Trial.INTEGERS:
            raise CannotCheck(
                f"this kernel rounds partial sums, and its output is too small to test K = {self.problem.k} "
                f"exactly in {most} runs"
            )
        return [replace(self, round=number) for number in range(min(needed, most))]

    def values(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        """The float64 values at these storage indices, counted from the operand's first element.

        For large problems this is traced and compiled, so it may use only what a `native` value offers too.
        """
        if operand in self.function.shared:
            operand, index = self._owner(operand), index + self.problem.operands[operand].offset
        if self._role(operand) == "offsets":
            return sum(
                ((index >= at) * size for at, size in enumerate(self.problem.groups or ())), index * 0
            ).double()
        if self.trial is Trial.GOLDEN:
            numerators = index.new_tensor(golden.numerators(self.problem, operand))
            return numerators.double()[index] / golden.denominator(self.problem, operand)
        if self.trial is Trial.OVERFLOW and self._is_integer("out"):
            return (127 - 255 * (self._line(operand, index) % 2)).double()
        noise = _noise(index, self._salt(operand))
        if self.trial is Trial.OVERFLOW or self._role(operand) == "scale":
            factor = self._overflow_factor(operand, index)
        else:
            factor = (1.0 - 2.0 * (noise & 1).double()) * self._kept(operand, index)
        values = factor * self._magnitudes(operand, noise) * self._scale(operand)
        for place, value in self._non_finite(operand):
            values = values.masked_fill(index == place, value)
        return values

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
        return self.trial not in (Trial.REALS, Trial.WIDE_REALS) or self._is_integer("out")

    def non_finite_indices(self, operand: str) -> list[int]:
        return [index for index, _ in self._non_finite(operand)]

    def quantum(self, operand: str) -> float:
        """A power of two that divides all of the operand's finite values."""
        if self.trial is Trial.GOLDEN:
            return 1 / golden.denominator(self.problem, operand)
        return self._scale(self._owner(operand))

    def _role(self, operand: str) -> str:
        return self.problem.spec.tensors[operand].role

    def _is_integer(self, tensor: str) -> bool:
        return self.problem.dtype_of(tensor).is_integer

    def _line(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        """The row of a left factor, or the column of a right one."""
        return self.problem.operands[operand].coordinates(index)[-2 if self._axes(operand) == "mk" else -1]

    def _salt(self, operand: str) -> int:
        return zlib.crc32(f"{self.problem} {operand}".encode())

    def _owner(self, operand: str) -> str:
        """The operand whose values fill this one's storage."""
        return min(self.function.shared) if operand in self.function.shared else operand

    @property
    def _stays_small(self) -> bool:
        rounds_early = self.arithmetic.splits > 1 or self.arithmetic.rounds_product
        return (
            rounds_early and self.is_regular and self.trial not in (Trial.OVERFLOW, Trial.TIES, Trial.GOLDEN)
        )

    def _axes(self, operand: str) -> str:
        """These tell its role: "mk" is a left factor, "kn" a right factor and "mn" the bias."""
        return self.problem.spec.tensors[operand].axes

    def _scale(self, operand: str) -> float:
        form, axes = self.problem.dtype_of(operand).format, self._axes(operand)
        if self.trial is Trial.IGNORED_BIAS and operand == "bias":
            return math.nan
        if self._role(operand) == "scale":
            return 2.0 ** self._scale_exponent() if operand == "scale_b" else 1.0
        if self._is_integer(operand) or (self.problem.spec.scales and self.trial is Trial.TIES):
            return 1.0
        if self.trial is Trial.SUBNORMAL:
            tiny, large = form.smallest_normal / 4, 2.0 ** (form.max_exponent - 3)
            return {"mk": tiny, "kn": large, "mn": tiny * large}[axes]
        if self.trial is Trial.TIES:
            # If the format allows it, A and the result lie above the range of f16, and B below it.
            wide = form.max_exponent == F32.max_exponent
            return 2.0 ** ({"mk": 40, "kn": -30, "mn": 10} if wide else {"mk": 0, "kn": -10, "mn": -10})[axes]
        if self.trial is Trial.OVERFLOW:
            exponent = 0 if self.problem.spec.scales else self._overflow_exponent(form)
            left = min(exponent, form.max_exponent - 3) if self.problem.converts_b else exponent // 2
            return {"mk": 2.0**left, "kn": 2.0 ** (exponent - left), "mn": 0.0}[axes]
        return 1.0

    def _overflow_exponent(self, form: Format) -> int:
        """The average sum, 4K, lands in the top binade. No sum may overflow that alpha would bring back."""
        alpha, terms = (
            abs(self.problem.alpha),
            max(map(len, self.problem.spans("k"))) * len(self.problem.spec.products),
        )
        return form.max_exponent + 1 - math.ceil(math.log2(4 * max(terms, 1) * (alpha if alpha >= 1 else 8)))

    def _scale_exponent(self) -> int:
        """Brings the results into the output's range. In a regular trial, the odd parts give about 2^6."""
        problem, out = self.problem, self.problem.dtype_of("out").format
        if self.trial is Trial.OVERFLOW:
            return self._overflow_exponent(out) - 6
        if self.trial is Trial.WIDE_REALS:
            return min(
                out.max_exponent - 4 - sum(problem.dtype_of(name).format.max_exponent for name in "ab"), 0
            )
        narrowing = math.ceil(math.log2(max(min(problem.k, self._products), 4)) / 2) - 1
        return -4 * self.is_regular - narrowing * bool(out.saturates_at)

    def _fraction_bits(self, operand: str) -> int:
        narrowed = self.problem.tf32 and self.trial is not Trial.WIDE_REALS
        return (TF32 if narrowed else self.problem.dtype_of(operand).format).precision - 1

    def _magnitudes(self, operand: str, noise: torch.Tensor) -> torch.Tensor | float:
        fraction_bits, dtype = self._fraction_bits(operand), self.problem.dtype_of(operand)
        significand = (noise >> 2 & (1 << fraction_bits) - 1).double() + 2**fraction_bits
        is_tie = self.trial is Trial.TIES and self._axes(operand) != "mk"
        if dtype.is_integer and (is_tie or self.trial in (Trial.REALS, Trial.WIDE_REALS)):
            return ((noise >> 2 & 127) + (noise & 1)).double()  # with its sign, from -128 to 127
        if dtype.is_fp8 and self.trial is Trial.WIDE_REALS:
            code = (noise >> 2) % _finite_codes(dtype.format)
            binade = (code >> fraction_bits) - (code >> fraction_bits > 0) * 1
            return (code - (binade << fraction_bits) << binade).double() * dtype.format.smallest_subnormal
        if not self.is_regular:  # from 0.5 up to 2
            return significand / 2**fraction_bits / (1 + (noise >> 1 & 1))
        if self._role(operand) == "scale":  # odd, and never the other scale's
            return (2 * (noise >> 1 & 3) + (3 if operand == "scale_a" else 11)).double()
        if is_tie:
            return significand
        return 1.0 if self._stays_small else (1 + (noise >> 1) % 3).double()

    def _overflow_factor(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        """Doubles every second row and negates every second column.

        Each sum keeps one sign, so it overflows in any order or in none.
        """
        axes = self._axes(operand)
        if axes == "mk":
            return 1.0 + self._line(operand, index) % 2
        if axes == "kn" and self._has_distinct_columns:
            return 1.0 - 2 * (self._line(operand, index) % 2)
        return index * 0 + 1

    @property
    def _has_distinct_columns(self) -> bool:
        rights = (self.problem.operands[right] for _, right in self.problem.spec.products)
        return not any(each.overlaps or each.strides[-1] == 0 for each in rights)

    def _non_finite(self, operand: str) -> list[tuple[int, float]]:
        """In the first and the last element, where clamped and masked indices land, and in two between."""
        # An ignored bias has a trial of its own. With alpha = 0, BLAS lets a kernel skip the product or not.
        scalar = self.problem.beta if operand == "bias" else self.problem.alpha
        if (
            self.trial is not Trial.NON_FINITE
            or scalar == 0
            or self._role(operand) == "scale"
            or self._is_integer(operand)
        ):
            return []
        layout = self.problem.operands[operand]
        count = math.prod(layout.shape)
        parts = 3 + 2 * (self.problem.spec.factors.index(operand) // 2 if operand != "bias" else 0)
        numbers = (0, count // parts, 2 * count // parts, count - 1)
        has_infinity = self.problem.dtype_of(operand).format.has_infinity
        values = _NON_FINITE[self._axes(operand)] if has_infinity else [math.nan] * len(numbers)
        return list(zip(map(layout.index_of, numbers), values, strict=True))

    def _kept(self, operand: str, index: torch.Tensor) -> torch.Tensor | bool:
        if operand in self.function.shared:
            index = index - self.problem.operands[operand].offset
        for pair, thinning in zip(self.problem.spec.products, self._thinnings, strict=True):
            if operand in pair:
                return thinning.keeps(pair.index(operand), index, self.round)
        return True

    @functools.cached_property
    def _thinnings(self) -> list[Thinning]:
        layouts, classes = self.problem.operands, math.ceil(self.problem.terms / self._products)
        classes *= bool(self.problem.out.extent)
        return [
            Thinning.of(layouts[left], layouts[right], classes, left_only=right in self.function.shared)
            for left, right in self.problem.spec.products
        ]

    @property
    def _products(self) -> float:
        """How many products a sum may hold, besides those of the first and the last k."""
        if self.trial is Trial.TIES or (self.trial is Trial.WIDE_REALS and self.problem.spec.scales):
            return _TIE_PRODUCTS
        if not self.is_regular:
            return _REAL_PRODUCTS
        if not self._stays_small:  # a short accumulator must hold them exactly, and each is 9 at most
            is_short = self.arithmetic.sum_bits < F32.precision - 1 and self.trial is not Trial.GOLDEN
            return 2**self.arithmetic.sum_bits // 10 if is_short else math.inf
        # Half as many as the output format can count, which leaves room for the first and the last k.
        problem = self.problem
        unit = min(lowest_bit(problem.alpha), lowest_bit(problem.beta) if problem.spec.has_bias else math.inf)
        room = unit / problem.dtype_of("out").format.roundoff - abs(problem.beta)
        most = (
            min(room / abs(problem.alpha), 1 / problem.dtype_of("out").format.roundoff)
            if problem.alpha
            else 0
        )
        return max(most // 2, _FEWEST_SMALL_PRODUCTS)


def _finite_codes(form: Format) -> int:
    """How many values of an 8-bit format are not negative."""
    assert form.saturates_at
    binades = form.max_exponent - math.frexp(form.smallest_normal)[1] + 1
    return (
        (binades << form.precision - 1)
        + int(form.saturates_at / 2**form.max_exponent / (2 * form.roundoff))
        + 1
    )


def lowest_bit(value: float) -> float:
    """The largest power of two that divides it."""
    numerator, denominator = float(value).as_integer_ratio()
    return (numerator & -numerator) / denominator if value else math.inf


_NON_FINITE = {
    "mk": (math.inf, -math.inf, math.inf, math.nan),
    "kn": (math.nan, math.inf, -math.inf, math.inf),
    "mn": (-math.inf, math.nan, math.inf, math.inf),
}


def _noise(index: torch.Tensor, salt: int) -> torch.Tensor:
    """56 well-mixed bits for each index. Multiplication wraps."""
    mixed = (index + (salt << 24)) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 32) * 0x4CF5AD432745937F
    mixed = (mixed ^ mixed >> 29) * 0x2545F4914F6CDD1D
    return mixed >> 8 & (1 << 56) - 1
