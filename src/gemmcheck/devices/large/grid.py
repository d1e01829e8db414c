"""The tiles of an output. They are numbered along each row of tiles, then down the rows, then by batch."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gemmcheck.core.candidate import Element, Tile
from gemmcheck.problem import Problem

Numbers = NDArray[np.int64]


class _Axis:
    """The tiles along M or N. Each group starts a tile of its own."""

    def __init__(self, spans: list[range], step: int) -> None:
        self._starts, self._stops = np.array([(each.start, each.stop) for each in spans]).T
        self._firsts = np.cumsum([0, *(math.ceil(len(each) / step) for each in spans)])
        self._step, self.count, self.longest = step, int(self._firsts[-1]), min(step, max(map(len, spans)))

    def groups(self, tiles: Numbers) -> Numbers:
        return np.searchsorted(self._firsts, tiles, side="right") - 1

    def bounds(self, tiles: Numbers) -> tuple[Numbers, Numbers]:
        groups = self.groups(tiles)
        starts = self._starts[groups] + (tiles - self._firsts[groups]) * self._step
        return starts, np.minimum(starts + self._step, self._stops[groups])

    def holding(self, lines: Numbers) -> Numbers:
        groups = np.searchsorted(self._starts, lines, side="right") - 1
        return self._firsts[groups] + (lines - self._starts[groups]) // self._step

    def lines(self, tiles: Numbers) -> Numbers:
        starts, stops = self.bounds(tiles)
        return np.minimum(starts[:, None] + np.arange(self.longest), stops[:, None] - 1)


class Grid:
    def __init__(self, problem: Problem, tile: Tile) -> None:
        self.problem, self.tile = problem, tile
        self._rows, self._columns = _Axis(problem.spans("m"), tile.m), _Axis(problem.spans("n"), tile.n)
        self.shape = math.prod(problem.out.shape[:-2]), self._rows.count, self._columns.count
        self.count = math.prod(self.shape)

    def number(self, batch: Numbers, row: Numbers, column: Numbers) -> Numbers:
        """Of the tiles at these positions, which are counted in tiles."""
        return (batch * self.shape[1] + row) * self.shape[2] + column

    def positions(self, tiles: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        rest, column = np.divmod(tiles, self.shape[2])
        return *np.divmod(rest, self.shape[1]), column

    def holding(self, elements: Iterable[Element]) -> Numbers:
        batch, row, column = np.array(list(elements), np.int64).reshape(-1, 3).T
        return self.number(batch % self.shape[0], self._rows.holding(row), self._columns.holding(column))

    def at_indices(self, indices: Numbers) -> Numbers:
        rest, column = np.divmod(indices, self.problem.n)
        batch, row = np.divmod(rest, self.problem.m)
        return self.number(batch, self._rows.holding(row), self._columns.holding(column))

    def areas(self, tiles: Numbers) -> Numbers:
        _, row, column = self.positions(tiles)
        (top, bottom), (left, right) = self._rows.bounds(row), self._columns.bounds(column)
        return (bottom - top) * (right - left)

    def lines(self, tiles: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """The layer, the rows and the columns of each. On an edge the last row or column repeats."""
        batch, row, column = self.positions(tiles)
        layers = batch + self._rows.groups(row) + self._columns.groups(column)  # two of these are 0
        return layers, self._rows.lines(row), self._columns.lines(column)


def in_order_once(numbers: Numbers) -> Numbers:
    return numbers[np.sort(np.unique(numbers, return_index=True)[1])]
