"""Where a tensor's elements lie in its storage."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import torch

Index = TypeVar("Index", int, "torch.Tensor")


@dataclass(frozen=True)
class Layout:
    """Strides and offset are in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def contiguous(cls, shape: tuple[int, ...]) -> Layout:
        sizes = [max(size, 1) for size in shape]
        return cls(shape, tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(shape))))

    @property
    def extent(self) -> int:
        """The number of storage elements from the first element to the last, gaps included."""
        if 0 in self.shape:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def transposed(self) -> Layout:
        """With the last two axes exchanged."""
        shape, strides = ((*each[:-2], each[-1], each[-2]) for each in (self.shape, self.strides))
        return Layout(shape, strides, self.offset)

    @property
    def distinct_shape(self) -> tuple[int, ...]:
        """The shape, with 1 for each axis that is broadcast."""
        return tuple(size if stride else 1 for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def overlaps(self) -> bool:
        """Whether a stride falls within the span of the smaller ones, as in a sliding window."""
        span = 1
        for axis in self.axes_by_stride:
            if self.strides[axis] < span:
                return True
            span += (self.shape[axis] - 1) * self.strides[axis]
        return False

    def coordinates(self, index: Index) -> list[Index]:
        """Of the elements at these storage indices, counted from the first. Exact unless it `overlaps`."""
        found = [index * 0] * len(self.shape)
        for axis in reversed(self.axes_by_stride):
            found[axis], index = index // self.strides[axis], index % self.strides[axis]
        return found

    def index_of(self, number: Index) -> Index:
        """The storage indices of the elements with these row-major numbers, counted from the first."""
        index = number * 0
        for size, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            index, number = index + number % size * stride, number // size
        return index

    @property
    def axes_by_stride(self) -> list[int]:
        axes = (axis for axis, size in enumerate(self.distinct_shape) if size > 1)
        return sorted(axes, key=self.strides.__getitem__)


def joined(values: tuple[object, ...], separator: str) -> str:
    return separator.join(map(str, values))
