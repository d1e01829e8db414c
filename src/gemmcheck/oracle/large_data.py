"""A trial of a large problem: its operands as formulas, and the verdict on parts of its output."""

import functools
import math
from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np
import torch

from gemmcheck.amdgpu.architectures import FP8_FORMATS, Fp8
from gemmcheck.emulator import floats
from gemmcheck.emulator.memory import Computed, Region, Stored
from gemmcheck.native.formula import Formula
from gemmcheck.native.values import Value
from gemmcheck.oracle.block import Block
from gemmcheck.oracle.bound import Expected
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.mismatch import Mismatch
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem.tensors import comparable, gap_value, is_poison, torch_dtype
from gemmcheck.support.errors import CannotCheck

_AT_ONCE = 1 << 16
_KEPT_BYTES = 160 << 20
_MOST_WRONG_BLOCKS = 64  # after these, a verdict stands and is described well enough
_COST_ALONE = 100  # of bounding one element by itself, against doing so within a block


def _as_fp8(form: Fp8, values: Value) -> Value:
    return floats.to_fp8(values.astype(np.float32), form, saturates=False).astype(np.uint8)


_ENCODINGS: dict[torch.dtype, Callable[[Value], Value]] = {
    torch.float16: lambda values: floats.to_f16(values.astype(np.float32)).astype(np.uint16),
    torch.bfloat16: lambda values: floats.to_bf16(values).astype(np.uint16),
    torch.float32: lambda values: values.astype(np.float32),
    torch.int8: lambda values: values.astype(np.int32).astype(np.int8),
    torch.int32: lambda values: values.astype(np.int32),
    **{
        getattr(torch, f"float8_{name}"): functools.partial(_as_fp8, form)
        for name, form in FP8_FORMATS.items()
    },
}

_Tensors = tuple[torch.Tensor, ...]


class _Kept:
    """What the candidates of a problem share. The least recently used goes first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _Tensors] = OrderedDict()
        self._bytes = 0

    def __call__(self, key: Hashable, compute: Callable[[], _Tensors]) -> _Tensors:
        if key is None:
            return compute()
        if key not in self._entries:
            self._entries[key] = compute()
            self._bytes += sum(each.nbytes for each in self._entries[key])
        self._entries.move_to_end(key)
        while self._bytes > _KEPT_BYTES and len(self._entries) > 1:
            self._bytes -= sum(each.nbytes for each in self._entries.popitem(last=False)[1])
        return self._entries[key]


_shared = _Kept()


class LargeData:
    def __init__(self, inputs: Inputs, *, flushes_subnormals: bool = False) -> None:
        if inputs.trial is Trial.GOLDEN:
            raise CannotCheck(f"the {inputs.trial.value} trial needs a smaller problem")
        self.inputs, self._flushes_subnormals = inputs, flushes_subnormals
        self._formulas = {name: _formula(inputs, name) for name in inputs.problem.operands}

    def regions(self, *, stored: bool) -> list[Region]:
        """Each operand from its first element to its last."""
        layouts = self.inputs.problem.operands
        if not stored:
            return [Computed(name, layouts[name].extent, formula) for name, formula in self._formulas.items()]
        storages = _shared(self.inputs, self._storages)
        return [Stored(name, each.numpy()) for name, each in zip(layouts, storages, strict=True)]

    def block(self, batches: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> Block:
        return Block(self.inputs, batches, rows, columns, self._read, self._flushes_subnormals)

    def judge(self, block: Block, output: torch.Tensor, mismatch: Mismatch, key: Hashable = None) -> None:
        """`block` may repeat its last row or column. With a `key`, other candidates share the work."""
        count, output = len(block.batches), comparable(output)
        rows, columns = (each.expand(count, -1) for each in (block.rows, block.columns))
        heights, widths = (each[:, -1] - each[:, 0] + 1 for each in (rows, columns))
        is_right = torch.ones(count, dtype=torch.bool)
        at, row, column = self._doubtful(block, output, key)
        if len(at) * _COST_ALONE > output.numel():
            is_right = ~_has_wrong(block.expect(), output)
        elif len(at):
            alone = self.block(block.batches[at], rows[at, row, None], columns[at, column, None])
            is_right[at[_has_wrong(alone.expect(), output[at, row, column, None, None])]] = False
        mismatch.count_right(int((heights * widths)[is_right].sum()))
        for at in (~is_right).nonzero().flatten().tolist():
            if mismatch.wrong_blocks < _MOST_WRONG_BLOCKS:
                one = self.block(block.batches[at, None], rows[at, : heights[at]], columns[at, : widths[at]])
                mismatch.compare(output[at, None, : heights[at], : widths[at]], one.expect(), one)

    def _doubtful(self, block: Block, output: torch.Tensor, key: Hashable) -> tuple[torch.Tensor, ...]:
        """The places of the elements that cheap comparisons do not show to be right."""
        if (
            self.inputs.is_regular or self.inputs.problem.dtype_of("out").size < 4
        ):  # nearly all sound kernels then agree
            [sound] = _shared(key and (self.inputs, key), lambda: (block.computed(),))
            low = high = sound.to(output.dtype)
            if torch.equal(output, low):
                return (torch.empty(0, dtype=torch.int64),) * 3
        else:
            low, high = _shared(key and (self.inputs, key), lambda: _ends(block.expect()))
        is_right = (low <= output) & (output <= high) | low.isnan() & output.isnan() & ~is_poison(output)
        return (~is_right).nonzero(as_tuple=True)

    def _read(self, operand: str, index: torch.Tensor) -> torch.Tensor:
        bits = torch.from_numpy(self._formulas[operand](index.numpy()).view(np.uint8))
        return bits.view(torch_dtype(self.inputs.problem, operand))

    def _storages(self) -> tuple[torch.Tensor, ...]:
        storages = []
        for name, layout in self.inputs.problem.operands.items():
            items = np.empty(layout.extent, self._formulas[name].dtype)
            for start in range(0, layout.extent, _AT_ONCE):
                part = items[start : start + _AT_ONCE]
                part[:] = self._formulas[name](np.arange(start, start + len(part)))
            storages.append(torch.from_numpy(items.view(np.uint8)))
        return tuple(storages)


def _ends(expected: Expected) -> tuple[torch.Tensor, ...]:
    return expected.low, expected.high


def _has_wrong(expected: Expected, output: torch.Tensor) -> torch.Tensor:
    return (expected.wrong(output) | is_poison(output)).flatten(1).any(dim=1)


@functools.lru_cache(maxsize=64)
def _formula(inputs: Inputs, operand: str) -> Formula:
    layout = inputs.problem.operands[operand]

    def items(index: Value, _table: Value) -> Value:
        values = inputs.values(operand, index)
        if not layout.overlaps and math.prod(layout.distinct_shape) < layout.extent:
            places = zip(layout.coordinates(index), layout.shape, layout.strides, strict=True)
            values = values.masked_fill(
                sum(at * (at < size) * stride for at, size, stride in places) != index,
                gap_value(torch_dtype(inputs.problem, operand)),
            )
        return _ENCODINGS[torch_dtype(inputs.problem, operand)](values)

    return Formula(items)
