"""Gives a model's fused kernel its buffers in the emulator, and judges what it stores in them."""

import math

import numpy as np
import torch

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.core.candidate import Candidate, Kernel
from gemmcheck.core.results import Finding
from gemmcheck.devices import emulation
from gemmcheck.devices.budget import EmulationBudget, is_small
from gemmcheck.devices.device import TrialResult
from gemmcheck.devices.large import sample
from gemmcheck.devices.large.grid import Grid
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Computed, Region, Sparse
from gemmcheck.native.formula import Formula
from gemmcheck.native.statements import take
from gemmcheck.oracle.fused import PERIOD, FusedTrial
from gemmcheck.support.errors import CannotCheck

_ELEMENTS_AT_ONCE = 1 << 16

Stores = tuple[torch.Tensor, torch.Tensor]  # the index and the value of each element


class FusedRun:
    """One trial. Inputs are computed when read and outputs are sparse, so no size needs much memory."""

    def __init__(self, architecture: Architecture, candidate: Candidate, kernel: Kernel, trial: str) -> None:
        assert candidate.fusion is not None
        assert candidate.tile is not None
        self._architecture, self._candidate, self._kernel = architecture, candidate, kernel
        self._problem, self._fusion, self._tile = candidate.problem, candidate.fusion, candidate.tile
        self._name, self._grid = trial, Grid(candidate.problem, candidate.tile)
        self._known: list[float] = []  # the share of each part's elements that have a defined result

    @property
    def is_telling(self) -> bool:
        """Whether the verdict rests on most of the elements."""
        return min(self._known, default=1) > 0.5

    def run(self, first: bool) -> TrialResult:
        order = None if is_small(self._problem) else self._candidate.tile_order()
        if order is None:
            if not is_small(self._problem) and not EmulationBudget(self._candidate).is_quick:
                raise CannotCheck(sample.UNKNOWN_ORDER)
            return self._run_part(None, first)
        tiles = np.sort(
            sample.choose(self._grid, self._name, EmulationBudget(self._candidate).fused_tile_seconds, first)
        )
        result, step = TrialResult([], share=0), max(_ELEMENTS_AT_ONCE // (self._tile.m * self._tile.n), 1)
        for part in np.split(tiles, range(step, len(tiles), step)):
            result.add(
                self._run_part(
                    order(*self._grid.positions(part)), first and part[0] in (tiles[0], tiles[-len(part)])
                )
            )
            if any(finding.kind == "wrong-result" for finding in result.findings):
                break
        result.share = min(round(result.share, 12), 1)
        result.sample = sample.describe(self._grid, tiles) if len(tiles) < self._grid.count else None
        return result

    def _run_part(self, workgroups: np.typing.NDArray[np.int64] | None, checks_races: bool) -> TrialResult:
        trial = FusedTrial(self._problem, self._fusion, self._name)
        regions = {buffer: self._region(trial, buffer) for buffer in self._fusion.arguments}
        options = {"workgroups": workgroups, "logs_stores": True}
        machine = emulation.machine_for(
            self._architecture, self._candidate, checks_races=checks_races, **options
        )
        addresses = emulation.execute(machine, self._candidate, self._kernel, list(regions.values()))
        stores = {
            buffer: self._stores(machine, buffer, region, addresses[region.name])
            for buffer, region in regions.items()
            if isinstance(region, Sparse)
        }
        result = emulation.outcome(
            machine, self._judge(trial, stores, None if workgroups is None else len(workgroups))
        )
        if workgroups is not None and machine.launches:
            result.share = len(workgroups) / machine.launches[-1].workgroups
        return result

    def _judge(self, trial: FusedTrial, stores: dict[int, Stores], workgroups: int | None) -> Finding | None:
        for buffer, (index, actual) in stores.items():
            if finding := self._misplaced(buffer, index):
                return finding
            expected = trial.stored(buffer, index)
            known = ~(expected.low.isnan() | expected.high.isnan())
            wrong = known & ~((expected.low <= actual) & (actual <= expected.high))
            if wrong.any():
                return self._mismatch(buffer, index, actual, expected.low, expected.high, wrong)
            self._known.append(float(known.double().mean()))
        return self._incomplete(trial, stores, workgroups)

    def _region(self, trial: FusedTrial, buffer: int) -> Region:
        described, name = self._fusion.buffers[buffer], self._fusion.name_of(buffer)
        items, size = (
            described.layout.offset + described.layout.extent,
            getattr(torch, described.dtype).itemsize,
        )
        if buffer in self._fusion.outputs:
            return Sparse(name, items * size)
        period = trial.values(buffer).view(torch.uint8).numpy()
        return Computed(
            name, items, Formula(lambda index, table: take(table, index % PERIOD, f"u{size}"), period)
        )

    def _stores(self, machine: Machine, buffer: int, region: Sparse, address: int) -> Stores:
        dtype = getattr(torch, self._fusion.buffers[buffer].dtype)
        places = [
            (each.addresses[:, None] + np.arange(0, each.size, dtype.itemsize)).ravel()
            for each in machine.stores
        ]
        offsets = np.unique(np.concatenate([np.empty(0, np.int64), *places])) - address
        index = torch.from_numpy(offsets[(offsets >= 0) & (offsets < region.size)] // dtype.itemsize)
        return index, torch.from_numpy(region.data).view(dtype)[index].double()

    def _misplaced(self, buffer: int, index: torch.Tensor) -> Finding | None:
        layout, name = self._fusion.buffers[buffer].layout, self._fusion.name_of(buffer)
        if layout.overlaps:
            raise CannotCheck(f"the elements of {name} overlap")
        if not index.numel():
            return self._finding(f"{name} was never written", "unwritten", everywhere=True)
        placed = zip(layout.coordinates(index - layout.offset), layout.shape, layout.strides, strict=True)
        rebuilt = sum(at.clamp(max=size - 1) * stride for at, size, stride in placed) + layout.offset
        if (stray := index[rebuilt != index]).numel():
            message = (
                f"element {int(stray[0])} of the storage of {name} was written, which lies between its rows"
            )
            return Finding("out-of-bounds", message, facts={"access": "write", "operand": name})
        return None

    def _incomplete(
        self, trial: FusedTrial, stores: dict[int, Stores], workgroups: int | None
    ) -> Finding | None:
        """Each workgroup owes one whole tile of every output."""
        problem, tile = self._problem, self._tile
        product = self._fusion.buffers[self._fusion.product].layout
        *batch, rows, columns = product.coordinates(trial.products_used)
        corners = torch.stack([*batch, rows - rows % tile.m, columns - columns % tile.n]).unique(dim=1)
        areas = (problem.m - corners[-2]).clamp(max=tile.m) * (problem.n - corners[-1]).clamp(max=tile.n)
        due = int(areas.sum()) if workgroups else math.prod(product.shape)
        for buffer, (index, _) in stores.items():
            if (count := len(index)) < due:
                name = self._fusion.name_of(buffer)
                return self._finding(
                    f"{due - count} of {due} elements of {name} were never written", "unwritten"
                )
        if workgroups and len(areas) < workgroups:
            return self._finding(f"{workgroups} workgroups wrote only {len(areas)} tiles", "unwritten")
        return None

    def _mismatch(
        self,
        buffer: int,
        index: torch.Tensor,
        actual: torch.Tensor,
        low: torch.Tensor,
        high: torch.Tensor,
        wrong: torch.Tensor,
    ) -> Finding:
        layout, name = self._fusion.buffers[buffer].layout, self._fusion.name_of(buffer)
        distance = torch.maximum(low - actual, actual - high).nan_to_num(math.inf, math.inf)
        at = int(distance.where(wrong, -1).argmax())
        position = layout.coordinates(int(index[at]) - layout.offset)
        required = f"{low[at]:.9g}" + f" to {high[at]:.9g}" * bool(low[at] < high[at])
        is_nan = bool(actual[wrong].isnan().all())
        extent = f"{int(wrong.sum())} of {len(wrong)} elements are {'NaN' if is_nan else 'wrong'}"
        worst = f"; the worst, {name}{position}, is {actual[at]:.9g} where {required} is required"
        finding = self._finding(extent, "nan" if is_nan else "value", worst, everywhere=bool(wrong.all()))
        finding.evidence = {"index": position, "actual": f"{actual[at]:.9g}", "required": required}
        return finding

    def _finding(self, text: str, symptom: str, detail: str = "", *, everywhere: bool = False) -> Finding:
        facts = {"trial": self._name, "symptom": symptom, "everywhere": everywhere}
        return Finding("wrong-result", f"{text} ({self._name} trial){detail}", facts=facts)
