"""The tiles of an output. They are numbered along each row of tiles, then down the rows, then by batch."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gemmcheck.core.candidate import Element, Tile
from gemmcheck.problem import Problem

Numbers = NDArray[np.int64]


class Grid:
    def __init__(self, problem: Problem, tile: Tile) -> None:
        self.problem, self.tile = problem, tile
        self.shape = problem.batch or 1, math.ceil(problem.m / tile.m), math.ceil(problem.n / tile.n)
        self.count = math.prod(self.shape)

    def number(self, batch: Numbers, row: Numbers, column: Numbers) -> Numbers:
        """Of the tiles at these positions, which are counted in tiles."""
        return (batch * self.shape[1] + row) * self.shape[2] + column

    def positions(self, tiles: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        rest, column = np.divmod(tiles, self.shape[2])
        return *np.divmod(rest, self.shape[1]), column

    def holding(self, elements: Iterable[Element]) -> Numbers:
        batch, row, column = np.array(list(elements), np.int64).reshape(-1, 3).T
        return self.number(batch, row // self.tile.m, column // self.tile.n)

    def at_indices(self, indices: Numbers) -> Numbers:
        rest, column = np.divmod(indices, self.problem.n)
        batch, row = np.divmod(rest, self.problem.m)
        return self.number(batch, row // self.tile.m, column // self.tile.n)

    def areas(self, tiles: Numbers) -> Numbers:
        _, row, column = self.positions(tiles)
        heights = np.minimum(self.problem.m - row * self.tile.m, self.tile.m)
        return heights * np.minimum(self.problem.n - column * self.tile.n, self.tile.n)

    def lines(self, tiles: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """The batch, the rows and the columns of each. On an edge the last row or column repeats."""
        batch, row, column = self.positions(tiles)
        height, width = min(self.tile.m, self.problem.m), min(self.tile.n, self.problem.n)
        rows = np.minimum(row[:, None] * self.tile.m + np.arange(height), self.problem.m - 1)
        return batch, rows, np.minimum(column[:, None] * self.tile.n + np.arange(width), self.problem.n - 1)


def in_order_once(numbers: Numbers) -> Numbers:
    return numbers[np.sort(np.unique(numbers, return_index=True)[1])]
