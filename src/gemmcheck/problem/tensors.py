"""A problem in torch's terms: its dtype, its views and its call."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gemmcheck.problem.problem import Layout, Problem

TORCH_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "tf32": torch.float32}
_FUNCTIONS = {"mm": torch.mm, "bmm": torch.bmm, "addmm": torch.addmm, "baddbmm": torch.baddbmm}


def view(storage: torch.Tensor, layout: Layout) -> torch.Tensor:
    """The tensor with this layout in a flat storage tensor."""
    return storage.as_strided(layout.shape, layout.strides, storage.storage_offset() + layout.offset)


def call(
    problem: Problem, a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None, **out: torch.Tensor
) -> torch.Tensor:
    if bias is None:
        return _FUNCTIONS[problem.op](a, b, **out)
    return _FUNCTIONS[problem.op](bias, a, b, alpha=problem.alpha, beta=problem.beta, **out)


@contextmanager
def matmul_precision(problem: Problem) -> Iterator[None]:
    """Allow TF32 for tf32 problems alone. Inductor's getters raise if `fp32_precision` is set instead."""
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = problem.dtype == "tf32"
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before
