"""Which elements of A and B stay non-zero when each sum may hold only a few products.

The indices along K are dealt into classes of a few scattered members. Each class goes to one row of A, one
column of B and one round of the trial, so every k counts in some output element. Neighbouring rows and
columns take different classes, which lets a single tile see all of them. The first and the last k count in
every element.
"""

import math
from dataclasses import dataclass

import torch

from gemmcheck.problem import Layout

_SMALLEST_TILE = 16


@dataclass(frozen=True)
class Thinning:
    """For one product. The classes are shared out among this many `rows`, `columns` and `rounds`."""

    left: Layout
    right: Layout
    rows: int = 1
    columns: int = 1
    rounds: int = 1
    thins: tuple[bool, bool] = (False, False)

    @classmethod
    def of(cls, left: Layout, right: Layout, classes: int, *, left_only: bool = False) -> "Thinning":
        right = right.transposed  # K is now the last axis of both
        thins = _can_thin(left), _can_thin(right) and not left_only
        if not any(thins):  # rows that overlap are thinned as one long row
            thins = left.strides[-1] != 0, False
        if classes <= 1 or not any(thins):
            return cls(left, right)
        most_rows = math.prod(left.distinct_shape[:-1]) if _can_thin(left) else 1
        most_columns = right.distinct_shape[-2] if thins[1] else 1
        columns = min(most_columns, _SMALLEST_TILE, math.ceil(classes / min(most_rows, _SMALLEST_TILE)))
        rows = min(most_rows, math.ceil(classes / columns))
        columns = min(most_columns, math.ceil(classes / rows))
        return cls(left, right, rows, columns, math.ceil(classes / (rows * columns)), thins)

    def keeps(self, side: int, index: torch.Tensor, round_: int) -> torch.Tensor | bool:
        """Whether these storage indices of the left (0) or right (1) factor stay non-zero."""
        if not self.thins[side]:
            return True
        layout = (self.left, self.right)[side]
        if layout.overlaps:
            batch, line, k = 0, index * 0, index // layout.strides[-1]
        else:
            *batches, line, k = layout.coordinates(index)
            batch = batches[0] if batches else 0
        classes = self.rows * self.columns * self.rounds
        # Each run of indices is rotated by an amount of its own, so that no stride lines up with a class.
        run = k // classes
        member = (k + (run * run * 0x9E3779B1 >> 7)) % classes
        if side == 0:
            mine = member % self.rows == (batch * layout.distinct_shape[-2] + line) % self.rows
        else:
            mine = member // self.rows % self.columns == line % self.columns
        in_round = member // (self.rows * self.columns) == round_ % self.rounds
        return mine & in_round | (k == 0) | (k == layout.shape[-1] - 1)


def _can_thin(layout: Layout) -> bool:
    return layout.strides[-1] != 0 and not layout.overlaps
