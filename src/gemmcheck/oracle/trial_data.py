"""A trial laid out in memory: its operands, a poisoned output, and the verdict on that output."""

import functools
import itertools
import math
from collections.abc import Iterator

import torch

from gemmcheck.core.candidate import Tile
from gemmcheck.core.results import Finding
from gemmcheck.oracle import golden
from gemmcheck.oracle.block import Block
from gemmcheck.oracle.bound import Expected, expect
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.mismatch import Mismatch
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout
from gemmcheck.problem.function.arguments import output_dtype
from gemmcheck.problem.tensors import poisoned, torch_dtype, view

_BLOCK_ELEMENTS = 1 << 25  # bounds the float64 temporaries

_Slices = tuple[slice, slice, slice]


class TrialData:
    """`storages` are flat and start at offset 0. Elements that an operand does not cover are NaN."""

    def __init__(self, inputs: Inputs, device: str = "cpu", *, flushes_subnormals: bool = False) -> None:
        self.inputs, self.problem, self.device = inputs, inputs.problem, device
        self._flushes_subnormals = flushes_subnormals
        self.storages = {name: self._storage(name, layout) for name, layout in self.problem.operands.items()}

    def poisoned_output(self) -> torch.Tensor:
        return poisoned(
            self.problem.out.extent, output_dtype(self.problem, self.inputs.function), self.device
        )

    def judge(self, output: torch.Tensor, tile: Tile | None = None) -> Finding | None:
        problem = self.problem
        output = output.reshape(self._batch, problem.m, problem.n)
        mismatch = Mismatch(self.inputs, tile)
        for block, expected in self._kept if output.numel() <= _BLOCK_ELEMENTS else self._expectations():
            batches, rows, columns = (
                torch.arange(*part.indices(size), device=self.device)
                for part, size in zip(block, output.shape, strict=True)
            )
            place = Block(self.inputs, batches, rows, columns, self._read, self._flushes_subnormals)
            mismatch.compare(output[block], expected, place)
        return mismatch.finding()

    def _read(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        """What a kernel finds at these indices, counted from the operand's first element."""
        shared = self.inputs.function.shared
        index = index + self.problem.operands[operand].offset
        found = torch.full(index.shape, math.nan, dtype=torch.float64, device=self.device)
        for storage in (self.storages[name] for name in (shared if operand in shared else [operand])):
            missing = found.isnan() & (index < len(storage))
            found[missing] = storage[index[missing]].double()
        return found

    @property
    def _batch(self) -> int:
        return 1 if self.problem.batch is None else self.problem.batch

    @functools.cached_property
    def _kept(self) -> list[tuple[_Slices, Expected]]:
        return list(self._expectations())

    def _expectations(self) -> Iterator[tuple[_Slices, Expected]]:
        problem = self.problem
        shape = (self._batch, problem.m, problem.n)
        operands = {
            name: view(self.storages[name], layout).expand(shape if name == "bias" else (self._batch, -1, -1))
            for name, layout in problem.operands.items()
        }
        stored = None
        if self.inputs.trial is Trial.GOLDEN:
            stored = torch.tensor(golden.load(problem), dtype=torch.float64, device=self.device).view(shape)
        for batches, rows, columns in self._blocks():
            block = batches, rows, columns
            parts = {"m": rows, "n": columns, "k": slice(None)}
            needed = {
                each.name: operands[each.name][batches, parts[each.axes[0]], parts[each.axes[1]]]
                for each in problem.spec.operands
            }
            expected = expect(
                self.inputs,
                needed,
                flushes_subnormals=self._flushes_subnormals,
                golden=None if stored is None else stored[block],
            )
            yield block, expected

    def _blocks(self) -> Iterator[_Slices]:
        """Parts of the output whose float64 temporaries stay small."""
        m, n, k = (max(size, 1) for size in (self.problem.m, self.problem.n, self.problem.terms))
        width = min(n, max(_BLOCK_ELEMENTS // k, 1))
        height = min(m, max(_BLOCK_ELEMENTS // max(width, k), 1))
        depth = max(_BLOCK_ELEMENTS // max(height * width, height * k, k * width), 1)
        sizes = zip((self._batch, self.problem.m, self.problem.n), (depth, height, width), strict=True)
        batches, rows, columns = (
            [slice(at, at + step) for at in range(0, size, step)] for size, step in sizes
        )
        return itertools.product(batches, rows, columns)

    def _storage(self, name: str, layout: Layout) -> torch.Tensor:
        dtype = torch_dtype(self.problem, name)
        storage = torch.full((layout.offset + layout.extent,), math.nan, dtype=dtype, device=self.device)
        elements = storage[layout.offset :]
        count = math.prod(layout.shape)
        for start in range(0, count, _BLOCK_ELEMENTS):
            index = layout.index_of(
                torch.arange(start, min(start + _BLOCK_ELEMENTS, count), device=self.device)
            )
            elements[index] = self.inputs.values(name, index).to(dtype)
        return storage


shared_trial_data = functools.lru_cache(maxsize=16)(TrialData)  # all candidates of a problem use the same few
