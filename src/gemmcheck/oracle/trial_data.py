"""A trial laid out in memory: its operands, a poisoned output, and the verdict on that output."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from gemmcheck.core.candidate import Tile
from gemmcheck.core.results import Finding
from gemmcheck.oracle import golden
from gemmcheck.oracle.block import Block
from gemmcheck.oracle.bound import Expected, expect
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.mismatch import Mismatch
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout, Problem
from gemmcheck.problem.function.arguments import output_dtype
from gemmcheck.problem.tensors import as_bits, comparable, gap_value, poisoned, torch_dtype, view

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
        output = _in_layers(comparable(output.reshape(-1)), problem, "out")
        mismatch = Mismatch(self.inputs, tile)
        for block, expected in self._kept if output.numel() <= _BLOCK_ELEMENTS else self._expectations():
            batches, rows, columns = (
                torch.arange(*part.indices(size), device=self.device)
                for part, size in zip(block, output.shape, strict=True)
            )
            place = Block(self.inputs, batches, rows, columns, self._read, self._flushes_subnormals)
            mismatch.compare(output[block], expected, place)
        return mismatch.finding()

    def bounds(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The lowest and the highest right value of each element, flat."""
        low, high = torch.zeros(2, self.problem.out.extent, dtype=torch.float64, device=self.device).unbind()
        for (layers, *place), expected in self._expectations():
            for flat, end in ((low, expected.low), (high, expected.high)):
                whole = flat.view(-1, self.problem.m, self.problem.n)
                whole[(layers if len(whole) > 1 else slice(None), *place)] = end
        return low, high

    def _read(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        """What a kernel finds at these indices, counted from the operand's first element."""
        shared = self.inputs.function.shared
        index = index + self.problem.operands[operand].offset
        found = torch.full(index.shape, math.nan, dtype=torch.float64, device=self.device)
        for storage in (self.storages[name] for name in (shared if operand in shared else [operand])):
            missing = found.isnan() & (index < len(storage))
            found[missing] = as_bits(storage)[index[missing]].view(storage.dtype).double()
        return found

    @functools.cached_property
    def _kept(self) -> list[tuple[_Slices, Expected]]:
        return list(self._expectations())

    def _expectations(self) -> Iterator[tuple[_Slices, Expected]]:
        problem = self.problem
        used = [each for each in problem.spec.operands if each.role != "offsets"]
        operands = {each.name: _in_layers(self.storages[each.name], problem, each.name) for each in used}
        stored = None
        if self.inputs.trial is Trial.GOLDEN:
            stored = _in_layers(
                torch.tensor(golden.load(problem), dtype=torch.float64, device=self.device), problem, "out"
            )
        for layers, rows, columns, depth in self._blocks():
            block, parts = (layers, rows, columns), {"m": rows, "n": columns, "k": depth}
            needed = {
                each.name: operands[each.name][layers, parts[each.axes[0]], parts[each.axes[1]]]
                for each in used
            }
            expected = expect(
                self.inputs,
                needed,
                flushes_subnormals=self._flushes_subnormals,
                golden=None if stored is None else stored[block],
            )
            yield block, expected

    def _blocks(self) -> Iterator[tuple[slice, slice, slice, slice]]:
        """Parts of the output whose float64 temporaries stay small, each with its part of K."""
        m, n, k = (max(size, 1) for size in (self.problem.m, self.problem.n, self.problem.terms))
        width = min(n, max(_BLOCK_ELEMENTS // k, 1))
        height = min(m, max(_BLOCK_ELEMENTS // max(width, k), 1))
        depth = max(_BLOCK_ELEMENTS // max(height * width, height * k, k * width), 1)
        for *spans, along in self.problem.segments():
            parts = (
                [slice(at, min(at + step, span.stop)) for at in span[::step]]
                for span, step in zip(spans, (depth, height, width), strict=True)
            )
            yield from (
                (layers, rows, columns, slice(along.start, along.stop))
                for layers, rows, columns in itertools.product(*parts)
            )

    def _storage(self, name: str, layout: Layout) -> torch.Tensor:
        dtype = torch_dtype(self.problem, name)
        storage = torch.full(
            (layout.offset + layout.extent,), gap_value(dtype), dtype=dtype, device=self.device
        )
        elements = as_bits(storage[layout.offset :])
        count = math.prod(layout.shape)
        for start in range(0, count, _BLOCK_ELEMENTS):
            index = layout.index_of(
                torch.arange(start, min(start + _BLOCK_ELEMENTS, count), device=self.device)
            )
            elements[index] = as_bits(self.inputs.values(name, index).to(dtype))
        return storage


def _in_layers(storage: torch.Tensor, problem: Problem, name: str) -> torch.Tensor:
    sizes = (getattr(problem, axis) for axis in problem.spec.tensors[name].axes)
    return view(storage, replace(problem.in_layers(name), shape=(problem.layers, *sizes)))


shared_trial_data = functools.lru_cache(maxsize=16)(TrialData)  # all candidates of a problem use the same few
