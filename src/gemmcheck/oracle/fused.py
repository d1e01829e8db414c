"""The inputs of a model's fused kernel, and the interval that each element of its outputs must lie in."""

import functools
import math

import torch

from gemmcheck.oracle import intervals
from gemmcheck.oracle.intervals import Interval
from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import F32, TF32
from gemmcheck.problem.fusion import Fusion, OperandView
from gemmcheck.support.errors import CannotCheck

FUSED_TRIALS = ("integers", "reals", "positive")
PERIOD = 1_000_003  # a buffer's values repeat after so many elements. It is prime, so no stride divides it
_ULP = 2 * F32.roundoff  # matrix units truncate instead of rounding
_BLOCK_ELEMENTS = 1 << 21  # bounds the float64 temporaries
_LARGEST_INTEGER = 7


@functools.lru_cache(maxsize=32)
def _drawn(trial: str, seed: int, dtype: str, scale: float, least: int, most: int) -> torch.Tensor:
    generator, wanted = torch.Generator().manual_seed(seed), getattr(torch, dtype)
    if not wanted.is_floating_point:
        return torch.randint(least, most + 1, (PERIOD,), generator=generator).to(wanted)
    if trial == "integers":
        sizes = torch.randint(1, 4, (PERIOD,), generator=generator) / 2
    else:
        sizes = 0.25 + 1.5 * torch.rand(PERIOD, generator=generator)
    signs = 1 if trial == "positive" else 2 * torch.randint(2, (PERIOD,), generator=generator) - 1
    return (scale * signs * sizes).to(wanted)


class FusedTrial:
    """Elements are named by their index in a buffer, so any part of a large output can be judged."""

    def __init__(self, problem: Problem, fusion: Fusion, trial: str) -> None:
        self._problem, self._fusion, self._trial = problem, fusion, trial
        factors = [each.buffer for each in fusion.operands if each.name != "bias"]
        self._multiplied = {source for each in factors for source in fusion.sources(each)}
        self._indexed = [
            step.constants[0] for each in fusion.buffers for step in each.steps if step.op == "indirect"
        ]
        self._products: list[tuple[torch.Tensor, Interval]] = []

    def values(self, buffer: int) -> torch.Tensor:
        """One period of an input. Factors are scaled so that the product is about 1, where GELU bends."""
        dtype = self._fusion.buffers[buffer].dtype
        root = 2 if self._trial == "positive" else 4
        scale = 2.0 ** -round(math.log2(self._problem.terms) / root) if buffer in self._multiplied else 1
        most = 1 if dtype == "bool" else min([_LARGEST_INTEGER + 1, *self._indexed]) - 1
        is_signed = dtype.startswith("int") and not self._indexed and self._trial != "positive"
        return _drawn(self._trial, buffer, dtype, scale, -most * is_signed, most)

    def stored(self, buffer: int, index: torch.Tensor) -> Interval:
        """What the buffer must hold at these indices, in its own dtype."""
        return self._computed(buffer, index).rounded(self._fusion.buffers[buffer].dtype)

    @property
    def products_used(self) -> torch.Tensor:
        """The indices of the GEMM's own output that have gone into the results so far."""
        return torch.cat([index.ravel() for index, _ in self._products]).unique()

    def _computed(self, buffer: int, index: torch.Tensor) -> Interval:
        if buffer == self._fusion.product:
            return self._product(index)
        described = self._fusion.buffers[buffer]
        if not described.steps:
            return Interval.point(self.values(buffer)[index % PERIOD])
        axes = described.layout.coordinates(index - described.layout.offset)
        last_use = {each: at for at, step in enumerate(described.steps) for each in step.inputs}
        values: dict[int, Interval] = {}
        for at, step in enumerate(described.steps):
            inputs = [values[each] for each in step.inputs]
            if step.op == "axis":
                values[at] = Interval.point(axes[step.constants[0]])
            elif step.op == "load":
                values[at] = self._loaded(step.constants[0], inputs[0].low)
            else:
                values[at] = intervals.apply(step.op, inputs, step.constants)
            values = {each: value for each, value in values.items() if last_use.get(each, math.inf) > at}
        return values[len(described.steps) - 1].each(lambda end: end.expand(index.shape))

    def _loaded(self, buffer: int, index: torch.Tensor) -> Interval:
        value, described = self._computed(buffer, index), self._fusion.buffers[buffer]
        is_input = not described.steps and buffer != self._fusion.product
        return value if is_input else value.maybe_rounded(described.dtype)

    def _product(self, index: torch.Tensor) -> Interval:
        for earlier, value in self._products:
            if torch.equal(earlier, index):
                return value
        *batches, rows, columns = self._fusion.buffers[self._fusion.product].layout.coordinates(index)
        batch = batches[0] if batches else torch.zeros_like(rows)
        low, high = (torch.empty(index.shape, dtype=torch.float64) for _ in range(2))
        for number in batch.unique().tolist():
            among = batch == number
            (some_rows, row), (some_columns, column) = (
                each[among].unique(return_inverse=True) for each in (rows, columns)
            )
            block = self._block(number, some_rows[:, None], some_columns[None, :])
            low[among], high[among] = block.low[row, column], block.high[row, column]
        self._products.append((index, Interval(low, high)))
        return self._products[-1][1]

    def _block(self, batch: int, rows: torch.Tensor, columns: torch.Tensor) -> Interval:
        problem, operands = self._problem, {each.name: each for each in self._fusion.operands}
        total, spread, scale = (
            torch.zeros(len(rows), columns.numel(), dtype=torch.float64) for _ in range(3)
        )
        quantum = math.inf
        for left, right in problem.spec.products:
            for k in torch.arange(problem.k).split(max(_BLOCK_ELEMENTS // max(total.shape), 1)):
                a, a_radius = self._factor(operands[left], batch, rows, k[None, :])
                b, b_radius = self._factor(operands[right], batch, k[:, None], columns)
                total += a @ b
                scale += (sizes := a.abs() @ b.abs())
                if a_radius.any() or b_radius.any():
                    spread += (a.abs() + a_radius) @ (b.abs() + b_radius) - sizes
                    quantum = 0
                quantum = quantum and min(quantum, _quantum(a) * _quantum(b))
        growth = (1 + _ULP) ** (2 * problem.terms) - 1
        radius = spread + torch.where(scale < quantum / _ULP, 0, growth * (scale + spread))
        value = Interval(total - radius, total + radius)
        if problem.alpha != 1:
            value = intervals.apply("mul", [value, _scalar(problem.alpha)], ())
        if "bias" in operands and problem.beta:
            bias = self._loaded(operands["bias"].buffer, _index(operands["bias"], batch, rows, columns))
            value = intervals.apply("fma", [bias, _scalar(problem.beta), value], ())
        return value

    def _factor(
        self, operand: OperandView, batch: int, rows: torch.Tensor, columns: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The middle and the radius of what the matrix unit multiplies."""
        described, index = self._fusion.buffers[operand.buffer], _index(operand, batch, rows, columns)
        value = (
            self.stored(operand.buffer, index) if described.steps else self._computed(operand.buffer, index)
        )
        if not value.is_float:
            raise CannotCheck(f"the operand {operand.name} is no float")
        if not described.steps and not self._problem.tf32:
            return value.low, torch.zeros(())
        middle, radius = (value.low + value.high) / 2, (value.high - value.low) / 2
        sizes = middle.abs() + radius
        if self._problem.tf32:
            fits = (torch.frexp(middle).mantissa * 2**TF32.precision).frac() == 0
            radius = radius + torch.where(fits & (radius == 0), 0, 2 * TF32.roundoff * sizes)
        # gfx90a multiplies subnormals as zero.
        may_vanish = middle.abs() - radius < self._problem.dtype_of(operand.name).format.smallest_normal
        return middle, torch.where(may_vanish, sizes, radius)


def _index(operand: OperandView, batch: int, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    batch_stride, row_stride, column_stride = (0, *operand.layout.strides)[-3:]
    return operand.layout.offset + batch * batch_stride + rows * row_stride + columns * column_stride


def _scalar(value: float) -> Interval:
    return intervals.apply("constant", [], (float(value).hex(), "float32"))


def _quantum(values: torch.Tensor) -> float:
    """A power of two that divides them all, or 0 if they span more than 12 bits."""
    largest = float(values.abs().max())
    if not math.isfinite(largest):
        return 0
    unit = 2.0 ** (math.frexp(largest)[1] - 12)
    whole = values / unit
    if whole.frac().any():
        return 0
    bits = functools.reduce(int.__or__, whole.abs().long().ravel().bincount().nonzero().ravel().tolist())
    return unit * (bits & -bits) or math.inf
