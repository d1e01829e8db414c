"""A problem in torch's terms: its dtype, its views and its call."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gemmcheck.problem.dtypes import POISON
from gemmcheck.problem.problem import Layout, Problem
from gemmcheck.support.errors import CannotCheck

_INTEGERS = {2: torch.int16, 4: torch.int32}  # by their size


def torch_dtype(problem: Problem, tensor: str) -> torch.dtype:
    return getattr(torch, problem.dtype_of(tensor).torch_name)


def view(storage: torch.Tensor, layout: Layout) -> torch.Tensor:
    """The tensor with this layout in a flat storage tensor."""
    return storage.as_strided(layout.shape, layout.strides, storage.storage_offset() + layout.offset)


def poisoned(count: int, dtype: torch.dtype, device: str) -> torch.Tensor:
    """Flat storage in which every element shows that it has not been written."""
    return torch.full((count * dtype.itemsize // 2,), POISON, dtype=torch.int16, device=device).view(dtype)


def is_poison(output: torch.Tensor) -> torch.Tensor:
    bits = _INTEGERS[output.itemsize]
    return output.view(bits) == int(poisoned(1, bits, "cpu"))


def call(problem: Problem, *operands: torch.Tensor, **named: torch.Tensor) -> torch.Tensor:
    """Operands are given in the order of `problem.operands`, or by name. `out` may be given too."""
    tensors = dict(zip(problem.operands, operands, strict=False), **named)
    return eval(problem.call_source(*["out=out"] * ("out" in tensors)), {"torch": torch}, tensors)


@contextmanager
def matmul_precision(problem: Problem) -> Iterator[None]:
    """Allow TF32 for tf32 problems alone. Inductor's getters raise if `fp32_precision` is set instead."""
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = problem.tf32
    try:
        if torch.backends.cuda.matmul.allow_tf32 != problem.tf32:
            raise CannotCheck(f"this torch ignores allow_tf32 = {problem.tf32}")
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before
