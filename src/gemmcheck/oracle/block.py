"""A part of the output, and what it must hold. Its operands are read in slices along K."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import torch

from gemmcheck.oracle.bound import Expected, bounds, rounded, sums_of, terms_of
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.problem import Layout

_SLICE_ELEMENTS = 1 << 18  # of both factors, which then stay in the CPU's cache
_SHORTEST_SLICE = 256


@dataclass(frozen=True)
class Block:
    """The output elements with these batch, row and column numbers.

    `rows` and `columns` are vectors, or have one row for each item of `batches`. In a problem with groups,
    `batches` are the groups that the elements belong to.
    """

    inputs: Inputs
    batches: torch.Tensor
    rows: torch.Tensor
    columns: torch.Tensor
    # An operand's values at storage indices that are counted from its first element.
    read: Callable[[str, torch.Tensor], torch.Tensor]
    flushes_subnormals: bool = False

    def expect(
        self, moved: Mapping[str, Layout] | None = None, scalars: tuple[float, float] | None = None
    ) -> Expected:
        """`moved` has other strides for some operands, and an offset from their first element."""
        sums = sums_of(self.inputs, lambda: self._factors(moved or {}, torch.float64))
        others = self._others(moved or {})
        return bounds(self.inputs, sums, others, flushes_subnormals=self.flushes_subnormals, scalars=scalars)

    def computed(self) -> torch.Tensor:
        """As a sound kernel might: with sums in float32. That lies within the bounds, and is cheaper."""
        problem, product = self.inputs.problem, torch.zeros(())
        for a, b in self._factors({}, torch.float64 if problem.dtype_of("out").is_integer else torch.float32):
            product = product + a @ b
        if others := self._others({}):
            product = sum(terms_of(problem, product.double(), others))
        return self.inputs.epilogue(rounded(problem, product))

    def highest_indices(self, name: str, layout: Layout) -> torch.Tensor:
        """For each output element, of the elements of a tensor that it depends on."""
        return self._indices(name, layout, self.rows.new_tensor([max(self.inputs.problem.k - 1, 0)]))

    def _factors(
        self, moved: Mapping[str, Layout], dtype: torch.dtype
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        problem = self.inputs.problem
        lines = len(self.batches) * (self.rows.shape[-1] + self.columns.shape[-1])
        spans = self.rows.new_tensor([(each.start, each.stop) for each in problem.spans("k")])
        starts, stops = spans[self.batches * (len(spans) > 1)].T[..., None, None]
        along = torch.arange(int(starts.min()), int(stops.max()), device=self.rows.device)
        for left, right in problem.spec.products:
            for k in along.split(max(_SLICE_ELEMENTS // lines, _SHORTEST_SLICE)):
                a, b = (self._values(name, moved, k).to(dtype) for name in (left, right))
                if len(spans) > 1:
                    outside = (k < starts) | (k >= stops)
                    a, b = a.masked_fill(outside, 0), b.masked_fill(outside.mT, 0)
                yield a, b

    def _others(self, moved: Mapping[str, Layout]) -> dict[str, torch.Tensor]:
        names = (each.name for each in self.inputs.problem.spec.operands if each.role in ("bias", "scale"))
        return {name: self._values(name, moved, self.rows) for name in names}

    def _values(self, name: str, moved: Mapping[str, Layout], k: torch.Tensor) -> torch.Tensor:
        if name in moved:
            return self.read(name, self._indices(name, moved[name], k) + moved[name].offset)
        return self.read(name, self._indices(name, self.inputs.problem.in_layers(name), k))

    def _indices(self, name: str, layout: Layout, k: torch.Tensor) -> torch.Tensor:
        along = {"m": self.rows, "n": self.columns, "k": k}
        rows, columns = (along[axis] for axis in self.inputs.problem.spec.tensors[name].axes)
        strides = [stride * (size > 1) for size, stride in zip(layout.shape, layout.strides, strict=True)]
        batch_stride, row_stride, column_stride = (0, 0, 0, *strides)[-3:]
        starts = self.batches[:, None, None] * batch_stride + rows[..., :, None] * row_stride
        return starts + columns[..., None, :] * column_stride
