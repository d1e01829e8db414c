"""Whole functions by kind. Each generator varies one problem, so that CK serves all with few builds."""

import dataclasses
import zlib
from collections.abc import Callable, Collection, Iterator

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.backends.function import WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.problem import Layout, Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.layouts import arranged

FunctionCase = tuple[Problem, str]  # with the words of `--function`

# The layouts for which each way of making a view writes something other than slices.
_WAYS = {
    "views=split": ("padded", "sliced", "padded-transposed"),
    "views=selected": ("stepped",),
    "views=unfolded": ("sliced",),
    "views=strided": ("sliced", "padded-transposed", "overlapping"),
    "fused=negate": ("sliced", "transposed", "stepped"),  # a view of a temporary
}
_EPILOGUES = ("relu", "clamp", "widen", "transpose", "negate", "negate+relu+widen+transpose")


def through_triton(problem: Problem, words: str = "") -> Request:
    """With one of Inductor's configs, which differs from case to case."""
    inner = Triton(sample=(4, zlib.crc32(f"{problem} {words}".encode())))
    return Request(problem, WholeFunction(inner, Function.parse(words)), max_candidates=1)


def through_ck(problem: Problem, words: str = "") -> Request:
    """With the instance that serves the most shapes."""
    return Request(problem, WholeFunction(Ck(first=1), Function.parse(words)))


def each(through: Callable[[Problem, str], Request], *cases: FunctionCase) -> pytest.MarkDecorator:
    """Parametrizes a test's `case`."""
    names = [f"{problem}-{words}".removesuffix("-") for problem, words in cases]
    return pytest.mark.parametrize("case", [through(*case) for case in cases], ids=names)


def views(problem: Problem, operands: str, layouts: Collection[str]) -> Iterator[FunctionCase]:
    """Each layout of the named operands, passed in and made inside in every way that suits it."""
    for layout in layouts:
        placed = arranged(problem, layout, layout)
        fields = [f"{operand}_{part}" for operand in operands for part in ("strides", "offset")]
        varied = dataclasses.replace(problem, **{field: getattr(placed, field) for field in fields})
        for words in ("views=passed", "", *(way for way, suits in _WAYS.items() if layout in suits)):
            yield varied, words


def diagonal(problem: Problem) -> FunctionCase:
    first, *rest = problem.operands["a"].strides
    strides = (first * (problem.operands["a"].shape[0] + 1), *rest)
    return dataclasses.replace(problem, a_strides=strides), "views=diagonal"


def shared_storage(problem: Problem) -> Iterator[Problem]:
    """For a cube: B starts where A does, halfway through it, right after it, and between its rows."""
    a, b = problem.operands["a"], problem.operands["b"]
    for offset in (0, a.extent // 2, a.extent):
        yield dataclasses.replace(problem, b_offset=offset)
    a_strides, b_strides = (_spread(layout) for layout in (a, b))
    yield dataclasses.replace(problem, a_strides=a_strides, b_strides=b_strides, b_offset=problem.k)


def fused(problem: Problem) -> Iterator[FunctionCase]:
    return ((problem, f"fused={steps}") for steps in _EPILOGUES)


def dynamic(make: Callable[[int, int, int], Problem], step: int) -> Iterator[FunctionCase]:
    """Compiled for 48x32x64 and called with less, as much and more. N and K stay multiples of `step`."""
    for m in (2, 48, 131):
        yield make(m, 32, 64), "dynamic=m48"
    for m, n, k in ((7, 2 * step, 3 * step), (49, 32 + step, 64 - step), (70, 72, 136)):
        yield make(m, n, k), "dynamic=m48+n32+k64"


def _spread(layout: Layout) -> tuple[int, ...]:
    return tuple(stride if stride == 1 else 2 * stride for stride in layout.strides)
