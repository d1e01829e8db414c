"""Emulates a large problem by executing chosen workgroups, on operands that are generated on demand."""

import functools
import itertools
import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from gemmcheck.core.candidate import Candidate, Element
from gemmcheck.core.results import Finding
from gemmcheck.emulator.memory import Addresses, Bytes, OnDemand, Recorded, Region
from gemmcheck.oracle.fault_models import Block
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.mismatch import Mismatch
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout, Problem
from gemmcheck.problem.tensors import torch_dtype
from gemmcheck.support.errors import CannotCheck

_FULL_BYTES = 256 << 20
_FULL_WORK = 2**28  # multiply-adds; about 640 cubed
_MOST_WORK = 2**32  # for a candidate that cannot be sampled
_MOST_K = 2**20
_UNKNOWN_ORDER = "the kernel orders its workgroups in an unknown way, so they cannot be sampled"


def needs_sampling(candidate: Candidate) -> bool:
    """Whether the problem is too large to execute in full. Raises if it cannot be sampled either."""
    problem = candidate.problem
    if is_small(problem):
        return False
    if problem.k > _MOST_K:
        raise CannotCheck(f"K = {problem.k} is past the emulator's limit of {_MOST_K}; it needs a GPU")
    if candidate.workgroups_of([(0, 0, 0)]):
        return True
    if _work(problem) > _MOST_WORK or problem.bytes > 4 * _FULL_BYTES:
        raise CannotCheck("too large to emulate in full, and this candidate's workgroups cannot be sampled")
    return False


def is_small(problem: Problem) -> bool:
    """Whether it is always executed in full."""
    return not problem.out.extent or (_work(problem) <= _FULL_WORK and problem.bytes <= _FULL_BYTES)


def _work(problem: Problem) -> int:
    """Small sizes cost as much as the smallest tile, and a short K as much as the code around the loop."""
    return (problem.batch or 1) * max(problem.m, 16) * max(problem.n, 16) * max(problem.terms, 64)


class Sample:
    def __init__(self, candidate: Candidate, inputs: Inputs, *, flushes_subnormals: bool = False) -> None:
        problem = self._problem = candidate.problem
        if inputs.trial is Trial.GOLDEN:
            raise CannotCheck(
                f"the {inputs.trial.value} trial needs a problem small enough to emulate in full"
            )
        assert candidate.tile is not None
        self._inputs, self._tile = inputs, candidate.tile
        self._flushes_subnormals = flushes_subnormals
        self._out_dtype = problem.dtype_of("out")
        self._wanted = {self._origin(*element) for element in landmarks(problem)}
        self._output = Recorded("out", problem.out.extent * self._out_dtype.size)
        owners = candidate.workgroups_of(self._wanted)
        if owners is None:
            raise CannotCheck(_UNKNOWN_ORDER)
        self.workgroups = [0, -1, *owners]
        self.regions: list[Region] = [self._output] + [
            OnDemand(name, layout.extent, problem.dtype_of(name).size, functools.partial(self._bytes, name))
            for name, layout in problem.operands.items()
        ]

    def judge(self) -> Finding | None:
        """Every tile that was written to, and every tile that was wanted, must be whole and right."""
        tiles = self._written_tiles()
        mismatch = Mismatch(self._inputs, self._tile)
        for origin, block in tiles.items():
            self._compare(mismatch, origin, block)
        missing, others = self._wanted - tiles.keys(), tiles.keys() - self._wanted
        if missing and len(others) >= len(missing) and not mismatch.finding():
            raise CannotCheck(_UNKNOWN_ORDER)
        for origin in sorted(missing):
            self._compare(mismatch, origin, self._poisoned_tile())
        return mismatch.finding()

    def _origin(self, batch: int, row: int, column: int) -> Element:
        return batch, row - row % self._tile.m, column - column % self._tile.n

    def _bytes(self, operand: str, index: Addresses) -> Bytes:
        values = self._inputs.values(operand, torch.from_numpy(index))
        return values.to(torch_dtype(self._problem, operand)).view(torch.uint8).numpy()

    def _poisoned_tile(self) -> Bytes:
        return np.tile(np.frombuffer(self._out_dtype.poison_bytes, np.uint8), (self._tile.m, self._tile.n, 1))

    def _written_tiles(self) -> dict[Element, Bytes]:
        tiles: dict[Element, Bytes] = defaultdict(self._poisoned_tile)
        if not self._output.writes:
            return tiles
        problem, (index, values) = self._problem, self._output.elements(self._out_dtype.size)
        batch, row, column = np.unravel_index(index, (problem.batch or 1, problem.m, problem.n))
        in_row, in_column = row % self._tile.m, column % self._tile.n
        first = index - in_row * problem.n - in_column
        order = np.argsort(first, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(first[order])) + 1):
            origin = self._origin(int(batch[group[0]]), int(row[group[0]]), int(column[group[0]]))
            tiles[origin][in_row[group], in_column[group]] = values[group]
        return tiles

    def _compare(self, mismatch: Mismatch, origin: Element, block: Bytes) -> None:
        problem, (batch, row, column) = self._problem, origin
        rows = torch.arange(row, min(row + self._tile.m, problem.m))
        columns = torch.arange(column, min(column + self._tile.n, problem.n))
        place = Block(
            self._inputs, torch.tensor([batch]), rows, columns, self._inputs.values, self._flushes_subnormals
        )
        tile = torch.from_numpy(block).view(torch_dtype(problem, "out"))
        mismatch.compare(tile[None, : len(rows), : len(columns), 0], place.expect(), place)


_BOUNDARY_BYTES = 2**31  # its multiples include every multiple of 2^31 and 2^32, in bytes and in elements
_GRID_BOUNDARY = 65535  # batches past this are spread over a further grid dimension
_RANDOM_ELEMENTS = 8


def landmarks(problem: Problem) -> set[Element]:
    """Corners, the middle of each edge, both sides of every 32-bit boundary, and a seeded sample."""
    sizes = (problem.batch or 1, problem.m, problem.n)
    batches, rows, columns = ((0, size // 2, size - 1) for size in sizes)
    found = set(itertools.product(batches[::2], rows, columns))
    splits = (batches[1] - 1, batches[1], _GRID_BOUNDARY - 1, _GRID_BOUNDARY, _GRID_BOUNDARY + 1)
    found |= {(batch, 0, 0) for batch in splits if 0 <= batch < sizes[0]}
    for name, layout in problem.tensors.items():
        axes = problem.spec.tensors[name].axes
        for position in _around_boundaries(layout, _BOUNDARY_BYTES // problem.dtype_of(name).size):
            batch, row, column = (0, 0, 0, *position)[-3:]
            found.add((batch, row if "m" in axes else rows[-1], column if "n" in axes else columns[-1]))
    draw = random.Random(str(problem)).randrange
    return found | {(draw(sizes[0]), draw(sizes[1]), draw(sizes[2])) for _ in range(_RANDOM_ELEMENTS)}


def _around_boundaries(layout: Layout, step: int) -> Iterator[list[int]]:
    """The last element before each multiple of `step`, and the next one in storage."""
    axes = sorted(
        (axis for axis, stride in enumerate(layout.strides) if stride), key=layout.strides.__getitem__
    )
    for boundary in range(step, layout.extent, step):
        position, rest = [0] * len(layout.shape), boundary - 1
        for axis in reversed(axes):
            position[axis] = min(rest // layout.strides[axis], layout.shape[axis] - 1)
            rest -= position[axis] * layout.strides[axis]
        yield position.copy()
        for axis in axes:
            position[axis] = (position[axis] + 1) % layout.shape[axis]
            if position[axis]:
                break
        yield position
