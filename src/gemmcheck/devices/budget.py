"""What a large problem costs to emulate, and how much of that is spent. This module loads without torch.

The times are estimates from the sizes alone, for one core of a slow server. So a command executes the same
workgroups on every machine.
"""

import math
from dataclasses import dataclass

from gemmcheck.core.candidate import Candidate, Tile
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck

TRIAL_SECONDS = 1.3  # a trial that takes no longer runs in full. There are three, by default
COVER_SECONDS = 20.0  # for the first trial, if that is enough for every row and column of tiles
PARTIAL_SECONDS = 5.0  # and if it is not
BATCH_SECONDS = 3.0  # for every batch as well
DRY_RUN_SECONDS = 8.0
_SHARD_SECONDS = 5.0  # of one trial

_SMALL_BYTES = 256 << 20
_SMALL_WORK = 2**28  # multiply-adds; about 640 cubed
_STORED_BYTES = 48 << 20  # larger operands are computed as they are read
_ONE_LAUNCH_BYTES = 128 << 20  # of output
MOST_FUNCTION_BYTES = 1 << 30
_MOST_K = 2**20
_UNKNOWN_TILE = Tile(64, 64, 64)

# Seconds for each
_MULTIPLY_ADD, _LOADED, _COMPUTED, _STORED, _WORKGROUP = 1 / 16e9, 2e-9, 3e-9, 6e-9, 8e-6
_REFERENCE_MULTIPLY_ADD, _REFERENCE_READ, _COMPARED, _PAGE = 1 / 24e9, 4e-9, 10e-9, 2e-6
_INTERVAL = 1e-6
_DRY_WORKGROUP, _DRY_STORED = 2.5e-6, 1.5e-9


def is_small(problem: Problem) -> bool:
    """Whether it is laid out in memory with all its bounds, as on a GPU."""
    return not problem.out.extent or (_work(problem) <= _SMALL_WORK and problem.bytes <= _SMALL_BYTES)


def _work(problem: Problem) -> int:
    """Small sizes cost as much as the smallest tile, and a short K as much as the code around the loop."""
    depth = max(problem.terms, 64 * len(problem.spans("k")))
    return (problem.batch or 1) * max(problem.m, 16) * max(problem.n, 16) * depth


@dataclass(frozen=True)
class EmulationBudget:
    candidate: Candidate

    def refuse_if_too_large(self) -> None:
        problem = self.candidate.problem
        if problem.k > _MOST_K:
            raise CannotCheck(f"K = {problem.k} is past the emulator's limit of {_MOST_K}; it needs a GPU")
        if self.candidate.has_wrapper and problem.bytes > MOST_FUNCTION_BYTES:
            raise CannotCheck(
                "its wrapper needs all tensors in memory, and they are past the emulator's limit of 1 GiB"
            )

    @property
    def tile(self) -> Tile:
        return self.candidate.tile or _UNKNOWN_TILE

    @property
    def tiles(self) -> int:
        problem = self.candidate.problem
        rows, columns = (
            sum(math.ceil(len(span) / getattr(self.tile, axis)) for span in problem.spans(axis))
            for axis in "mn"
        )
        return math.prod(problem.out.shape[:-2]) * rows * columns

    @property
    def stores_operands(self) -> bool:
        return (
            self.candidate.has_wrapper or self.candidate.problem.bytes - self._output_bytes <= _STORED_BYTES
        )

    @property
    def fits_one_launch(self) -> bool:
        return self.candidate.has_wrapper or self._output_bytes <= _ONE_LAUNCH_BYTES

    @property
    def is_quick(self) -> bool:
        """Whether every trial runs in full. The candidates then share their reference, if it is small."""
        reference = self._reference(Tile(512, 512, 1)) * _work(self.candidate.problem) / self._depth / 512**2
        seconds = self.tiles * self._emulation + reference / 8
        return self.fits_one_launch and seconds <= TRIAL_SECONDS

    @property
    def tile_seconds(self) -> float:
        """For one tile in one trial of a sample."""
        return self._emulation + self._reference(self.tile) + self.tile.m * _PAGE

    @property
    def fused_tile_seconds(self) -> float:
        """A model's kernel is judged by interval arithmetic."""
        return self._emulation + 5 * self._reference(self.tile) + self.tile.m * self.tile.n * _INTERVAL

    @property
    def dry_run_seconds(self) -> float:
        return (
            self.tiles
            * self.candidate.arithmetic.splits
            * (_DRY_WORKGROUP + self.tile.m * self.tile.n * _DRY_STORED)
        )

    @property
    def shards(self) -> int:
        """The jobs that it takes to execute every workgroup."""
        candidate = self.candidate
        if is_small(candidate.problem) or self.is_quick or candidate.has_wrapper or not candidate.tile:
            return 1
        return min(math.ceil(self.tiles * self.tile_seconds / _SHARD_SECONDS), self.tiles)

    @property
    def _output_bytes(self) -> int:
        return self.candidate.problem.out.extent * self.candidate.problem.dtype_of("out").size

    @property
    def _depth(self) -> int:
        problem = self.candidate.problem
        return max(problem.terms // len(problem.spans("k")), 64)

    @property
    def _emulation(self) -> float:
        area, lines = self.tile.m * self.tile.n, self.tile.m + self.tile.n
        loop = area * _MULTIPLY_ADD + lines * (_LOADED + _COMPUTED * (not self.stores_operands))
        return self._depth * loop + self.candidate.arithmetic.splits * (area * _STORED + _WORKGROUP)

    def _reference(self, tile: Tile) -> float:
        area = tile.m * tile.n
        return (
            self._depth * (area * _REFERENCE_MULTIPLY_ADD + (tile.m + tile.n) * _REFERENCE_READ)
            + area * _COMPARED
        )
