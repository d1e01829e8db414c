"""Chooses the tiles of a sample, and says what it leaves out."""

import zlib
from collections.abc import Sequence

import numpy as np

from gemmcheck.core.candidate import Element
from gemmcheck.devices import budget
from gemmcheck.devices.large.grid import Grid, Numbers, in_order_once
from gemmcheck.devices.large.landmarks import boundaries, edges
from gemmcheck.support.ranges import describe_ranges

UNKNOWN_ORDER = "the kernel orders its workgroups in an unknown way, so they cannot be sampled"
_AXES = ("batches", "rows of tiles", "columns of tiles")


def choose(
    grid: Grid, trial: str, tile_seconds: float, is_first: bool, marked: Sequence[Element] = ()
) -> Numbers:
    """The first trial tests where the data goes, and so gets most of the time."""
    problem = grid.problem
    cover = max(
        *grid.shape[1:], grid.shape[0] * (is_first and grid.shape[0] * tile_seconds <= budget.BATCH_SECONDS)
    )
    is_covered = cover * tile_seconds <= (budget.COVER_SECONDS if is_first else budget.TRIAL_SECONDS)
    affordable = int(
        (budget.PARTIAL_SECONDS if is_first and not is_covered else budget.TRIAL_SECONDS) / tile_seconds
    )
    elements = [(grid.shape[0] - 1, problem.m - 1, problem.n - 1), *marked]
    needed = in_order_once(grid.holding(elements + [(0, 0, 0), *boundaries(problem)] * is_first))
    if is_covered:
        needed = in_order_once(np.concatenate([needed, _cover(grid, trial, cover)]))
    further = [grid.holding(edges(problem)), _cover(grid, trial, min(max(grid.shape), affordable))]
    return in_order_once(np.concatenate([needed, *further]))[: max(len(needed), affordable)]


def _cover(grid: Grid, trial: str, count: int) -> Numbers:
    """So many tiles, of which no two share a batch, a row or a column before all have been taken."""
    random = np.random.default_rng(zlib.crc32(f"{grid.problem} {trial}".encode()))
    lines = (np.resize(random.permutation(size), count) for size in grid.shape)
    return grid.number(*lines)


def describe(grid: Grid, tiles: Numbers) -> str:
    left_out = [
        f"{len(missed)} of {size} {name} ({describe_ranges(missed)})"
        for name, size, seen in zip(_AXES, grid.shape, grid.positions(tiles), strict=True)
        if len(missed := np.flatnonzero(np.bincount(seen, minlength=size) == 0))
    ]
    if left_out:
        return f"the sample leaves out {' and '.join(left_out)}"
    return f"the sample has every {'batch and every ' * (grid.shape[0] > 1)}row and column of tiles"
