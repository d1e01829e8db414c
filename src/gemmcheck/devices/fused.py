"""Gives a model's fused kernel its buffers in the emulator, and judges what it stores in them."""

import functools
import math
import random

import numpy as np
import torch

from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import Finding
from gemmcheck.devices import sampling
from gemmcheck.emulator.memory import Addresses, Bytes, OnDemand, Recorded, Region
from gemmcheck.oracle.fused import PERIOD, FusedTrial
from gemmcheck.support.errors import CannotCheck

_RANDOM_WORKGROUPS = 2  # in each trial, beside the first and the last


class FusedRun:
    """One trial. Inputs are generated on demand and stores are recorded, so no size needs much memory."""

    def __init__(self, candidate: Candidate, trial: str) -> None:
        assert candidate.fusion is not None
        assert candidate.tile is not None
        self._problem, self._fusion, self._tile = candidate.problem, candidate.fusion, candidate.tile
        self._name, self._trial = trial, FusedTrial(candidate.problem, candidate.fusion, trial)
        self._outputs: dict[int, Recorded] = {}
        self.regions = list(map(self._region, self._fusion.arguments))
        self.workgroups: list[int] | None = None
        if not sampling.is_small(self._problem):
            count = (self._problem.batch or 1) * math.prod(self._tiles)
            drawn = random.Random(trial).choices(range(count), k=_RANDOM_WORKGROUPS)
            self.workgroups = [0, -1, *drawn]

    def judge(self, workgroups: int) -> tuple[Finding | None, bool]:
        """The verdict after so many workgroups, and whether it rests on most of the elements."""
        shares = []
        for buffer, region in self._outputs.items():
            index, actual = self._stores(buffer, region)
            if finding := self._misplaced(buffer, index):
                return finding, True
            expected = self._trial.stored(buffer, index)
            known = ~(expected.low.isnan() | expected.high.isnan())
            wrong = known & ~((expected.low <= actual) & (actual <= expected.high))
            if wrong.any():
                return self._mismatch(buffer, index, actual, expected.low, expected.high, wrong), True
            shares.append(float(known.double().mean()))
        return self._incomplete(workgroups), min(shares) > 0.5

    @property
    def _tiles(self) -> tuple[int, int]:
        return math.ceil(self._problem.m / self._tile.m), math.ceil(self._problem.n / self._tile.n)

    def _region(self, buffer: int) -> Region:
        described, name = self._fusion.buffers[buffer], self._fusion.name_of(buffer)
        items, size = (
            described.layout.offset + described.layout.extent,
            getattr(torch, described.dtype).itemsize,
        )
        if buffer in self._fusion.outputs:
            self._outputs[buffer] = Recorded(name, items * size)
            return self._outputs[buffer]
        period = self._trial.values(buffer).view(torch.uint8).numpy().view(f"u{size}")
        return OnDemand(name, items, size, functools.partial(_bytes, period))

    def _stores(self, buffer: int, region: Recorded) -> tuple[torch.Tensor, torch.Tensor]:
        """The index and the value of each element that was stored."""
        dtype = getattr(torch, self._fusion.buffers[buffer].dtype)
        if not region.writes:
            return torch.empty(0, dtype=torch.int64), torch.empty(0)
        index, data = region.elements(dtype.itemsize)
        return torch.from_numpy(index), torch.from_numpy(data).view(dtype).ravel().double()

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

    def _incomplete(self, workgroups: int) -> Finding | None:
        """Each workgroup owes one whole tile of every output."""
        problem, tile = self._problem, self._tile
        product = self._fusion.buffers[self._fusion.product].layout
        *batch, rows, columns = product.coordinates(self._trial.products_used)
        corners = torch.stack([*batch, rows - rows % tile.m, columns - columns % tile.n]).unique(dim=1)
        areas = (problem.m - corners[-2]).clamp(max=tile.m) * (problem.n - corners[-1]).clamp(max=tile.n)
        due = int(areas.sum()) if self.workgroups else math.prod(product.shape)
        for buffer, region in self._outputs.items():
            count = len(self._stores(buffer, region)[0].unique())
            if count < due:
                name = self._fusion.name_of(buffer)
                return self._finding(
                    f"{due - count} of {due} elements of {name} were never written", "unwritten"
                )
        if self.workgroups and len(areas) < workgroups:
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


def _bytes(period: np.typing.NDArray[np.unsignedinteger], index: Addresses) -> Bytes:
    return period.take(index % PERIOD).view(np.uint8)
