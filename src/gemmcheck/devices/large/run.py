"""Runs the trials of one candidate on a large problem."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import torch

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.core.candidate import Candidate, Kernel, Shard
from gemmcheck.core.results import Finding
from gemmcheck.devices import budget, emulation
from gemmcheck.devices.budget import EmulationBudget
from gemmcheck.devices.device import TrialResult
from gemmcheck.devices.large import sample
from gemmcheck.devices.large.grid import Grid, Numbers
from gemmcheck.devices.large.landmarks import non_finite_elements
from gemmcheck.devices.large.owners import NONE, FootprintLog, Owners, PredictedOwners, multiplies
from gemmcheck.emulator.dry_run import DryMachine
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Region, Sparse
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.large_data import LargeData
from gemmcheck.oracle.mismatch import Mismatch
from gemmcheck.problem.function.arguments import output_dtype
from gemmcheck.problem.tensors import as_bits, poisoned
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck

_PART_ROWS = 1 << 14  # of tiles that run in one launch. Each row may take a page of memory
_SIDE = 512  # of the blocks in which a whole output is judged
_TILE_ELEMENTS = 1 << 17  # of the tiles that are judged at once, and of their operands' slices

_last_owners: dict[str, Owners | None] = {}  # which the trials and the shards of a candidate share


class LargeRun:
    def __init__(
        self, architecture: Architecture, candidate: Candidate, kernel: Kernel, shard: Shard | None
    ) -> None:
        self._architecture, self._candidate, self._kernel, self._shard = (
            architecture,
            candidate,
            kernel,
            shard,
        )
        self._budget = EmulationBudget(candidate)
        self._budget.refuse_if_too_large()
        self._grid = Grid(candidate.problem, self._budget.tile)
        self._dtype = output_dtype(candidate.problem, candidate.function)
        self._poison = int(as_bits(poisoned(1, self._dtype, "cpu")))
        self._key = cache.digest(candidate, [each.assembly for each in kernel.launches])

    def run(self, inputs: Inputs, first: bool) -> TrialResult:
        data = LargeData(inputs, flushes_subnormals=self._architecture.flushes_16_bit_subnormals)
        costs, shard = self._budget, self._shard
        if costs.is_quick or (shard and shard.count == 1 and costs.fits_one_launch):
            return self._run_in_full(data, first)
        owners = self._owners(data)
        if owners is None:
            if not costs.fits_one_launch or (
                not shard and costs.tiles * costs.tile_seconds > budget.COVER_SECONDS
            ):
                raise CannotCheck(sample.UNKNOWN_ORDER)
            if shard and shard.number:  # the first shard does it all
                return TrialResult([], share=0)
            return self._run_in_full(data, first)
        step = max(_PART_ROWS // costs.tile.m, 1)
        if shard:
            start, end = (
                self._grid.count * number // shard.count for number in (shard.number, shard.number + 1)
            )
            parts = (owners.in_range(at, min(at + step, end)) for at in range(start, end, step))
            return self._run_parts(data, parts, first)[0]
        tiles = sample.choose(
            self._grid,
            f"{inputs.trial.value} {inputs.round}",
            costs.tile_seconds * owners.tiles_each,
            first,
            non_finite_elements(inputs),
        )
        tiles = np.union1d(tiles, owners.doubtful_tiles if first else NONE)
        step = max(step // owners.tiles_each, 1)
        chunks = [tiles] if self._candidate.has_wrapper else np.split(tiles, range(step, len(tiles), step))
        odd = [(owners.doubtful_workgroups, NONE)] * bool(first and len(owners.doubtful_workgroups))
        result, judged = self._run_parts(data, itertools.chain(map(owners.of, chunks), odd), first)
        if result.share < 1 and len(judged):
            result.sample = f"{sample.describe(self._grid, judged)}; {owners.remark}"
        return result

    def _owners(self, data: LargeData) -> Owners | None:
        if self._key not in _last_owners:
            _last_owners.clear()
            _last_owners[self._key] = self._find_owners(data)
        return _last_owners[self._key]

    def _find_owners(self, data: LargeData) -> Owners | None:
        if self._candidate.tile is None:
            return None
        seconds = self._budget.dry_run_seconds
        if seconds <= budget.DRY_RUN_SECONDS:
            return self._dry_run(data) or self._predicted()
        return self._predicted() or (self._dry_run(data) if seconds <= 4 * budget.COVER_SECONDS else None)

    def _predicted(self) -> Owners | None:
        workgroups_of = self._candidate.tile_order()
        return workgroups_of and PredictedOwners(self._grid, workgroups_of)

    def _dry_run(self, data: LargeData) -> Owners | None:
        log = FootprintLog(self._candidate, self._grid)
        machine = DryMachine(
            self._architecture, functools.partial(emulation.step_limit, self._candidate), log
        )
        try:
            addresses = emulation.execute(
                machine, self._candidate, self._kernel, [*self._operands(data), self._output()[0]]
            )
        except Aborted as error:
            if error.symptom == "endless":
                return None
            raise
        return log.owners(addresses["out"]) if machine.launches else None

    def _operands(self, data: LargeData) -> list[Region]:
        return data.regions(stored=self._budget.stores_operands)

    def _output(self) -> tuple[Sparse, torch.Tensor]:
        """With its bits as (layer, row, column)."""
        problem = self._candidate.problem
        region = Sparse("out", problem.out.extent * self._dtype.itemsize)
        bits = as_bits(torch.from_numpy(region.data).view(self._dtype))
        return region, bits.view(-1, problem.m, problem.n).expand(problem.layers, -1, -1)

    def _run_in_full(self, data: LargeData, first: bool) -> TrialResult:
        region, output = self._output()
        torch.from_numpy(region.data).view(output.dtype).fill_(self._poison)
        machine = emulation.machine_for(self._architecture, self._candidate, checks_races=first)
        emulation.execute(machine, self._candidate, self._kernel, [*self._operands(data), region])
        mismatch = Mismatch(data.inputs, self._candidate.tile)
        height = min(output.shape[1], _SIDE**2 // min(output.shape[2], _SIDE))
        width = min(output.shape[2], _SIDE**2 // height)
        steps = (
            max(_SIDE**2 // (height * width + 64 * (height + width)), 1),
            min(height, 4 * _SIDE),
            min(width, 4 * _SIDE),
        )
        for segment in self._candidate.problem.segments():
            spans = (
                [(at, min(at + step, span.stop)) for at in span[::step]]
                for span, step in zip(segment, steps, strict=False)
            )
            for place in itertools.product(*spans):
                block = data.block(*(torch.arange(*span) for span in place))
                data.judge(
                    block,
                    output[tuple(slice(*span) for span in place)].view(self._dtype),
                    mismatch,
                    key=place,
                )
        return emulation.outcome(machine, mismatch.finding())

    def _run_parts(
        self, data: LargeData, parts: Iterator[tuple[Numbers, Numbers]], first: bool
    ) -> tuple[TrialResult, Numbers]:
        """Each part is some workgroups, and the tiles that they must complete."""
        mismatch = Mismatch(data.inputs, self._candidate.tile)
        result, executed, judged, total = TrialResult([]), [NONE], [NONE], 1
        for workgroups, tiles in parts:
            machine = self._run_part(data, workgroups, tiles, mismatch, first)
            products = [each for each in machine.launches if self._is_sampled(each)]
            if not products:
                return TrialResult(
                    [Finding("wrong-result", "the grid is empty, so no output is written")]
                ), NONE
            result.add(emulation.outcome(machine, None))
            executed.append(machine.executed_workgroups(products[-1]))
            judged.append(tiles)
            total = products[-1].workgroups
        result.findings += filter(None, [mismatch.finding()])
        result.share = len(np.unique(np.concatenate(executed))) / total
        return result, np.concatenate(judged)

    def _is_sampled(self, launch: Launch) -> bool:
        return multiplies(launch) or not self._candidate.has_wrapper

    def _run_part(
        self, data: LargeData, workgroups: Numbers, tiles: Numbers, mismatch: Mismatch, first: bool
    ) -> Machine:
        (region, output), log = self._output(), FootprintLog(self._candidate, self._grid)
        layers, rows, columns = self._lines(tiles)
        output[: self._grid.shape[0]][_places(layers % self._grid.shape[0], rows, columns)] = self._poison
        machine = emulation.machine_for(
            self._architecture,
            self._candidate,
            checks_races=first,
            workgroups=lambda launch: workgroups if self._is_sampled(launch) else None,
            on_footprints=log,
        )
        addresses = emulation.execute(machine, self._candidate, self._kernel, [*self._operands(data), region])
        if not self._candidate.has_wrapper and len(
            others := np.setdiff1d(written := log.tiles(addresses["out"]), tiles)
        ):
            self._judge(data, others, output, mismatch)
            if 0 < len(np.setdiff1d(tiles, written)) <= len(others) and not mismatch.wrong_blocks:
                raise CannotCheck(sample.UNKNOWN_ORDER)
        self._judge(data, tiles, output, mismatch)
        return machine

    def _lines(self, tiles: Numbers) -> list[torch.Tensor]:
        return list(map(torch.from_numpy, self._grid.lines(tiles)))

    def _judge(self, data: LargeData, tiles: Numbers, output: torch.Tensor, mismatch: Mismatch) -> None:
        tile, depth = self._grid.tile, min(self._candidate.problem.k, 256)
        step = max(_TILE_ELEMENTS // max(tile.m * tile.n, (tile.m + tile.n) * depth // 2), 1)
        for start in range(0, len(tiles), step):
            lines = self._lines(tiles[start : start + step])
            data.judge(data.block(*lines), output[_places(*lines)].view(self._dtype), mismatch)


def _places(batches: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return batches[:, None, None], rows[:, :, None], columns[:, None, :]
