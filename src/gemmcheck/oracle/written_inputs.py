"""A trial's inputs as Python source, so that a repro script has the very values that a kernel failed on."""

import re
import textwrap

import torch

from gemmcheck.oracle import golden
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.thinning import Thinning
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout
from gemmcheck.support.errors import CannotCheck

_MOST_LISTED = 20_000  # values of one tensor


class WrittenInputs(Inputs):
    @property
    def is_listed(self) -> bool:
        """Whether the values and the bounds are written out, where their formulas would be long."""
        return self.problem.is_special

    def listed_bounds(self) -> tuple[str, str]:
        """Of the flat output."""
        self._refuse_long_list("out")
        low, high = TrialData(self).bounds()
        return _listed(low), _listed(high)

    def _refuse_long_list(self, tensor: str) -> None:
        if self.problem.tensors[tensor].extent > _MOST_LISTED:
            raise CannotCheck(
                f"{self.problem} did not shrink enough for a script to list the values of {tensor}"
            )

    def source(self, operand: str) -> list[str]:
        """The body of a function that is `values` for the indices `i`, given `torch` and `noise`."""
        if self.is_listed:
            self._refuse_long_list(operand)
            values = self.values(operand, torch.arange(self.problem.operands[operand].extent))
            return [
                f"values = {_listed(values)}",
                "return torch.tensor(values, dtype=torch.float64, device=i.device)[i]",
            ]
        lines = []
        if operand in self.function.shared:
            offset = self.problem.operands[operand].offset
            operand, lines = self._owner(operand), [f"i = i + {offset}"] * bool(offset)
        if self.trial is Trial.GOLDEN:
            numerators = golden.numerators(self.problem, operand)
            return [*lines, f"return i.new_tensor({list(numerators)})[i].double() / {golden.SCALE}"]
        if self.trial is Trial.IGNORED_BIAS and operand == "bias":
            return ["return i * torch.nan"]
        sign = self._overflow_source(operand) if self.trial is Trial.OVERFLOW else "(1 - 2 * (r & 1))"
        scale = self._scale(operand)
        factors = [f"{sign}.double()", self._magnitude_source(operand), repr(scale) * (scale != 1)]
        lines += [f"r = noise(i, {self._salt(operand)})", f"values = {' * '.join(filter(None, factors))}"]
        lines += self._thinning_source(operand) if self.trial is not Trial.OVERFLOW else []
        lines += [f'values[i == {place}] = float("{value}")' for place, value in self._non_finite(operand)]
        return [*lines, "return values"]

    def _magnitude_source(self, operand: str) -> str:
        one = 1 << self._fraction_bits(operand)
        significand = f"({one} + (r >> 2) % {one})"
        if not self.is_regular:
            return f"{significand} / {one} / (1 + (r >> 1 & 1))"
        if self.trial is Trial.TIES and self._axes(operand) != "mk":
            return significand
        return "" if self._stays_small else "(1 + (r >> 1) % 3)"

    def _overflow_source(self, operand: str) -> str:
        axes, place = self._axes(operand), _coordinates(self.problem.operands[operand])
        if axes == "mk":
            return f"(1 + {place[-2]} % 2)"
        return (
            f"(1 - 2 * ({place[-1]} % 2))" if axes == "kn" and self._has_distinct_columns else "(1 + 0 * i)"
        )

    def _thinning_source(self, operand: str) -> list[str]:
        offset = self.problem.operands[operand].offset * (operand in self.function.shared)
        for pair, thinning in zip(self.problem.spec.products, self._thinnings, strict=True):
            if operand in pair and thinning.thins[pair.index(operand)]:
                return _thinned(
                    thinning, pair.index(operand), self.round, f"(i - {offset})" if offset else "i"
                )
        return []


def _listed(values: torch.Tensor) -> str:
    words = (f"{each:.17g}" for each in values.tolist())
    text = re.sub("nan|inf", r"torch.\g<0>", ", ".join(words))
    return "\n        ".join(["[", *textwrap.wrap(text, 100)]) + "\n    ]"


def _thinned(thinning: Thinning, side: int, round_: int, index: str) -> list[str]:
    """As `Thinning.keeps`."""
    layout = (thinning.left, thinning.right)[side]
    if layout.overlaps:
        line, k = f"0 * {index}", f"{index} // {layout.strides[-1]}"
    else:
        *batches, line, k = _coordinates(layout, index)
        if batches and side == 0:
            line = f"{batches[0]} * {layout.distinct_shape[-2]} + {line}"
    rows, columns, rounds = thinning.rows, thinning.columns, thinning.rounds
    classes = rows * columns * rounds
    mine = (
        f"group % {rows} == line % {rows}"
        if side == 0
        else f"group // {rows} % {columns} == line % {columns}"
    )
    in_round = f" & (group // {rows * columns} == {round_ % rounds})" * (rounds > 1)
    return [
        "# Most values are zero, so that each sum has few terms and a tight bound.",
        f"line, k = {line}, {k}",
        f"group = (k + ((k // {classes}) ** 2 * 0x9E3779B1 >> 7)) % {classes}",
        f"values *= ({mine}){in_round} | (k == 0) | (k == {layout.shape[-1] - 1})",
    ]


def _coordinates(layout: Layout, index: str = "i") -> list[str]:
    """As `Layout.coordinates`."""
    found = [f"0 * {index}"] * len(layout.shape)
    for axis in reversed(layout.axes_by_stride):
        stride = layout.strides[axis]
        found[axis], index = index + f" // {stride}" * (stride != 1), f"{index} % {stride}"
    return found
