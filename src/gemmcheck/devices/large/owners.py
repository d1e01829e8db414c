"""Which workgroups store which tiles, for all of them, and whether each tile is stored exactly once."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from gemmcheck.amdgpu.architectures import MATRIX_PREFIXES
from gemmcheck.core.candidate import Candidate
from gemmcheck.devices.large.grid import Grid, Numbers
from gemmcheck.emulator.execution import Footprints
from gemmcheck.emulator.launch import Launch

NONE = np.empty(0, np.int64)
_MOST_DOUBTS = 16  # of each sort; one is enough to show a fault


class Owners(ABC):
    remark: str  # what is established about all workgroups
    # What a sample must hold: tiles that no workgroup stores or that are stored unlike the rest, and
    # workgroups that store outside the output, or store nothing but may still load.
    doubtful_tiles = doubtful_workgroups = NONE
    tiles_each = 1  # the most that one workgroup stores

    @abstractmethod
    def of(self, tiles: Numbers) -> tuple[Numbers, Numbers]:
        """The workgroups that store these, and the tiles that are complete once those have run."""

    @abstractmethod
    def in_range(self, start: int, end: int) -> tuple[Numbers, Numbers]:
        """The same for a range of tiles. Over all ranges, each workgroup comes once."""


class PredictedOwners(Owners):
    """From the arithmetic in a kernel's source, where a dry run would take too long."""

    remark = "by its source, each tile is computed once"

    def __init__(self, grid: Grid, workgroups_of: Callable[[Numbers, Numbers, Numbers], Numbers]) -> None:
        self._grid, self._workgroups_of = grid, workgroups_of

    def of(self, tiles: Numbers) -> tuple[Numbers, Numbers]:
        return self._workgroups_of(*self._grid.positions(tiles)), tiles

    def in_range(self, start: int, end: int) -> tuple[Numbers, Numbers]:
        return self.of(np.arange(start, end))


class ObservedOwners(Owners):
    """From a dry run, which gives triples of a tile, a workgroup and the bytes that it stores there."""

    def __init__(
        self, grid: Grid, count: int, tiles: Numbers, workgroups: Numbers, sizes: Numbers, odd: Numbers
    ) -> None:
        """`count` is that of all workgroups, and `odd` are those that store outside the output."""
        pairs = np.unique(tiles * count + workgroups)
        self._tiles, self._workgroups = np.divmod(pairs, count)
        self._owner_counts = np.bincount(self._tiles, minlength=grid.count)
        self.tiles_each = int(np.bincount(self._workgroups, minlength=1).max(initial=1))
        # Workgroups that start with the same tile stay together, and are spread evenly over the ranges.
        firsts = np.arange(count) * grid.count // count
        firsts[self._workgroups[::-1]] = self._tiles[::-1]
        distinct, ranks = np.unique(firsts, return_inverse=True)
        self._places = ranks * grid.count // len(distinct)
        # Several waves may store one element, but then they do so in all tiles of one size alike.
        stored, areas = np.bincount(tiles, sizes, grid.count), grid.areas(np.arange(grid.count))
        usual = int(np.median(self._owner_counts))
        unowned, is_unusual = np.flatnonzero(self._owner_counts == 0), self._owner_counts != usual
        for area in np.unique(areas):
            is_unusual |= (areas == area) & (stored != np.median(stored[areas == area]))
        unusual = np.flatnonzero(is_unusual & (self._owner_counts > 0))
        extremes = unusual[np.argsort((stored / areas)[unusual], kind="stable")]
        self.doubtful_tiles = np.concatenate([_spread(unowned), _spread(extremes)])
        idle = np.flatnonzero(~_marks(workgroups, count))
        self.doubtful_workgroups = np.union1d(_spread(np.unique(odd)), _spread(idle))
        if len(unowned) or len(unusual):
            self.remark = (
                f"of {grid.count} tiles, {len(unowned)} are never stored and {len(unusual)} unlike the rest"
            )
        else:
            self.remark = f"each of the {grid.count} tiles is stored " + (
                f"by {usual} workgroups" if usual > 1 else "once"
            )

    def of(self, tiles: Numbers) -> tuple[Numbers, Numbers]:
        workgroups = np.unique(self._workgroups[_marks(tiles, len(self._owner_counts))[self._tiles]])
        return workgroups, np.union1d(self._completed_by(workgroups), tiles)

    def in_range(self, start: int, end: int) -> tuple[Numbers, Numbers]:
        workgroups = np.flatnonzero((start <= self._places) & (self._places < end))
        theirs = self._tiles[_marks(workgroups, len(self._places))[self._workgroups]]
        partners, tiles = self.of(
            np.union1d(theirs, start + np.flatnonzero(self._owner_counts[start:end] == 0))
        )
        return np.union1d(workgroups, partners), tiles

    def _completed_by(self, workgroups: Numbers) -> Numbers:
        tiles, counts = np.unique(
            self._tiles[_marks(workgroups, len(self._places))[self._workgroups]], return_counts=True
        )
        return tiles[counts == self._owner_counts[tiles]]


def _marks(numbers: Numbers, count: int) -> np.typing.NDArray[np.bool_]:
    marks = np.zeros(count, bool)
    marks[numbers] = True
    return marks


def _spread(numbers: Numbers) -> Numbers:
    return numbers[np.linspace(0, len(numbers) - 1, min(len(numbers), _MOST_DOUBTS)).astype(np.int64)]


def multiplies(launch: Launch) -> bool:
    """Among the launches of a whole function, this tells the GEMM."""
    return any(f"\t{prefix}" in launch.assembly for prefix in MATRIX_PREFIXES)


class FootprintLog:
    """Gathers the footprints of a run, and turns them into tiles."""

    def __init__(self, candidate: Candidate, grid: Grid) -> None:
        self._candidate, self._grid = candidate, grid
        self._chunks: dict[int, list[Footprints]] = defaultdict(list)
        self._launches: list[Launch] = []

    def __call__(self, launch: Launch, footprints: Footprints) -> None:
        if not self._launches or self._launches[-1] is not launch:
            self._launches.append(launch)
        if multiplies(launch) or not self._candidate.has_wrapper:
            self._chunks[len(self._launches) - 1].append(footprints.copy())

    def tiles(self, output_at: int) -> Numbers:
        """Those of a lone kernel in which a footprint starts or ends."""
        ends = [
            self._tiles_at(chunk[end], output_at)
            for each in self._chunks.values()
            for chunk in each
            for end in ("lowest", "highest")
        ]
        return np.setdiff1d(np.concatenate([NONE, *ends]), [-1])

    def owners(self, output_at: int) -> Owners | None:
        """None unless one launch computes the product, and its workgroups store one tile at a time."""
        if len(self._chunks) != 1:
            return None
        [(number, chunks)] = self._chunks.items()
        footprints, count = np.concatenate(chunks), self._launches[number].workgroups
        if self._candidate.has_wrapper:
            ranked = self._tiles_by_rank(footprints["lowest"], is_last=number == len(self._launches) - 1)
            if ranked is None:
                return None
            first = last = ranked
        else:
            first, last = (self._tiles_at(footprints[end], output_at) for end in ("lowest", "highest"))
        is_inside = (first >= 0) & (last >= 0)
        if (is_inside & (first != last)).any():
            return None
        inside, odd = footprints[is_inside], footprints["workgroup"][~is_inside]
        return ObservedOwners(self._grid, count, first[is_inside], inside["workgroup"], inside["bytes"], odd)

    def _tiles_at(self, addresses: Numbers, output_at: int) -> Numbers:
        """-1 outside the output."""
        problem = self._grid.problem
        indices = (addresses - output_at) // problem.dtype_of("out").size
        return np.where((indices >= 0) & (indices < problem.out.extent), self._grid.at_indices(indices), -1)

    def _tiles_by_rank(self, addresses: Numbers, *, is_last: bool) -> Numbers | None:
        """A wrapper chooses the buffer and may pad its rows, but the tiles still start in their order."""
        origins, ranks = np.unique(addresses, return_inverse=True)
        batches, rows, columns = self._grid.shape
        is_transposed = is_last and "transpose" in self._candidate.function.fused
        shape = (batches, columns, rows) if is_transposed else (batches, rows, columns)
        if len(origins) != self._grid.count or any(
            len(np.unique(np.diff(origins.reshape(shape), axis=axis))) > 1 for axis in range(3)
        ):
            return None
        batch, slow, fast = np.unravel_index(ranks, shape)
        return self._grid.number(batch, *((fast, slow) if is_transposed else (slow, fast)))
