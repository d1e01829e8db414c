"""Describes wrong elements: how many, the worst, and where in the output and in the tile they lie."""

import math
from typing import Any

import numpy as np
import torch

from gemmcheck.core.candidate import Tile
from gemmcheck.core.results import Finding
from gemmcheck.oracle.block import Block
from gemmcheck.oracle.bound import Expected
from gemmcheck.oracle.fault_models import MODELS, predicts
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.problem.tensors import is_poison
from gemmcheck.support.ranges import describe_ranges

_PICTURE_SIZE = 32


class Mismatch:
    """Gathers the wrong elements of an output that is compared block by block."""

    def __init__(self, inputs: Inputs, tile: Tile | None) -> None:
        self._inputs, self._tile = inputs, tile
        self._compared = self._wrong = self._unwritten = self._nan = 0
        self.wrong_blocks = 0
        self._distance, self._tolerance = -1.0, 0.0
        self._worst: dict[str, Any] = {}
        self._models = list(MODELS)  # those that predict every wrong element so far
        self._rows: set[int] = set()
        self._columns: set[int] = set()
        problem = inputs.problem
        self._cell = (math.ceil(problem.m / _PICTURE_SIZE), math.ceil(problem.n / _PICTURE_SIZE))
        self._cells = torch.zeros(_PICTURE_SIZE, _PICTURE_SIZE)

    def count_right(self, elements: int) -> None:
        self._compared += elements

    def compare(self, output: torch.Tensor, expected: Expected, block: Block) -> None:
        """`output` has the block's batches, rows and columns."""
        never_stored = is_poison(output)
        wrong = expected.wrong(output) | never_stored
        self._compared += wrong.numel()
        if not wrong.any():
            return
        self.wrong_blocks += 1
        shares = (expected.tolerance / expected.scale).nan_to_num(0, 0, 0)
        self._tolerance = max(self._tolerance, float(shares.max()))
        self._models = [model for model in self._models if predicts(model, block, output, wrong)]
        origin = int(block.batches[0]), int(block.rows[0]), int(block.columns[0])
        self._wrong += int(wrong.sum())
        self._unwritten += int(never_stored.sum())
        self._nan += int((wrong & output.isnan()).sum())
        distance = (
            (output.double() - expected.reference).abs().nan_to_num(math.inf, math.inf).where(wrong, -1)
        )
        at = tuple(map(int, torch.unravel_index(distance.argmax(), distance.shape)))
        position = [start + offset for start, offset in zip(origin, at, strict=True)]
        if distance[at] > self._distance:
            self._distance, self._worst = float(distance[at]), self._element(position, output, expected, at)
        self._locate(wrong.sum(dim=0).float(), origin[1], origin[2])

    def _locate(self, counts: torch.Tensor, row: int, column: int) -> None:
        """Only summaries leave the device: a large output may be wrong in billions of places."""
        height, width = counts.shape
        rows = torch.arange(row, row + height, device=counts.device)
        columns = torch.arange(column, column + width, device=counts.device)
        self._rows.update(rows[counts.any(dim=1)].tolist())
        self._columns.update(columns[counts.any(dim=0)].tolist())
        bands = counts.new_zeros(_PICTURE_SIZE, width).index_add_(0, rows // self._cell[0], counts)
        self._cells += (
            counts.new_zeros(self._cells.shape).index_add_(1, columns // self._cell[1], bands).cpu()
        )

    def finding(self) -> Finding | None:
        if not self._wrong:
            return None
        symptom = (
            "unwritten" if self._unwritten == self._wrong else "nan" if self._nan == self._wrong else "value"
        )
        what = {"unwritten": "were never written", "nan": "are NaN", "value": "are wrong"}[symptom]
        trial = self._inputs.trial.value
        extent = f"{self._wrong} of {self._compared} elements {what} ({trial} trial)"
        worst = "the worst, out{index}, is {actual} where {required} is required".format(**self._worst)
        message = f"{extent}; {worst}; {self._where()}"
        evidence = {**self._worst, "round": self._inputs.round, "tolerance": self._tolerance}
        facts = {"trial": trial, "symptom": symptom, "everywhere": self._wrong == self._compared}
        facts["predicted_by"] = self._models
        return Finding("wrong-result", message, facts=facts, picture=self._picture(), evidence=evidence)

    def _element(
        self, position: list[int], output: torch.Tensor, expected: Expected, at: tuple[int, ...]
    ) -> dict[str, Any]:
        low, high = float(expected.low[at]), float(expected.high[at])
        required = f"{low:.9g} to {high:.9g}" if low < high else f"{low:.9g}"
        index = position[1:] if len(self._inputs.problem.out.shape) == 2 else position
        return {"index": index, "actual": f"{float(output[at]):.9g}", "required": required}

    def _where(self) -> str:
        rows, columns = np.array(list(self._rows)), np.array(list(self._columns))
        text = f"they lie in rows {describe_ranges(rows)} and columns {describe_ranges(columns)}"
        if tile := self._tile:
            text += f", that is rows {describe_ranges(rows % tile.m)} and columns "
            text += f"{describe_ranges(columns % tile.n)} of the {tile.m}x{tile.n} tile"
        return text

    def _picture(self) -> list[str]:
        problem = self._inputs.problem
        heights, widths = (
            (torch.arange(size) // cell).bincount()
            for size, cell in zip((problem.m, problem.n), self._cell, strict=True)
        )
        share = self._cells[: len(heights), : len(widths)] / (
            heights[:, None] * widths * math.prod(problem.out.shape[:-2])
        )
        return ["".join(map(str, row)) for row in (9 * share).ceil().clamp(max=9).int().tolist()]
