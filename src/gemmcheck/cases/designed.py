"""Cases that reach each tile edge, layout and bias shape by design, for a pair of ops such as (mm, addmm).

The smoke tier has each edge and layout once, with ops and dtypes taking turns. The premerge tier has
each of them in every op and dtype.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pytest

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.core.candidate import Backend
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import OPS, Problem
from gemmcheck.problem.layouts import arranged, bias_names, layout_names

Sizes = tuple[int, int, int]
PLAIN_DTYPES = ("f16", "bf16", "f32")

# 256 is a multiple of every tile and clamps none, so each candidate meets each edge in each dimension.
_EDGES = ((255, 256, 257), (256, 257, 255), (257, 255, 256))
# Multiples of 16 let Triton vectorise and pipeline, which is other code. 288 ends inside most tiles.
_ALIGNED = ((256, 256, 256), (288, 160, 192))
# Inductor asks for TF32 only where M >= 16 and N, K >= 512.
_TF32_EDGES = ((17, 513, 512), (16, 512, 513))
_TF32_WIDE_EDGES = ((255, 512, 513), (256, 513, 767), (257, 767, 512))
_SCALARS = ((2, 0.5), (1, 1), (-1, 3), (0.1, -0.3), (1, 0), (0, 2))


def request(problem: Problem, backend: Backend = Triton(), trials: tuple[Trial, ...] = ()) -> Request:
    """In the suites, a tf32 case counts only if its kernel uses TF32."""
    return Request(problem, backend, trials, requires_tf32=problem.tf32)


class DesignedCases:
    """Each method gives pytest parameters whose value is a `Request`."""

    def __init__(self, plain: str, biased: str) -> None:
        self.ops = (plain, biased)

    def tile_edges(self) -> list[Any]:
        turns = zip(itertools.cycle(self.ops), itertools.cycle(PLAIN_DTYPES), _EDGES + _ALIGNED)
        smoke = [self._problem(*turn, batch=1) for turn in turns]
        premerge = [
            self._problem(*each) for each in itertools.product(self.ops, PLAIN_DTYPES, _EDGES + _ALIGNED)
        ]
        premerge += [
            self._problem(op, "tf32", sizes, batch=1) for op in self.ops for sizes in _TF32_WIDE_EDGES
        ]
        premerge += [self._tf32_problem(op) for op in self.ops]
        return _parameters(smoke, premerge)

    def layouts(self) -> list[Any]:
        """Each layout on each side. The sizes end inside a tile but on a vector, so loads are vectorised."""
        names = layout_names(self.ops[0])
        pairs = list(zip(names, names[1:] + names[:1], strict=True))
        turns = zip(pairs, itertools.cycle(self.ops), itertools.cycle(PLAIN_DTYPES))
        smoke = [
            arranged(self._problem(op, dtype, (15, 9, 16) if "stepped" in pair else (40, 24, 17)), *pair)
            for pair, op, dtype in turns
        ]
        # Here the strides allow vectors along M and N, and only a false hint lets one cross the odd edge.
        smoke.append(arranged(self._problem(self.ops[0], "f16", (17, 17, 16)), "padded-transposed", "padded"))
        ops = itertools.cycle(self.ops)
        premerge = [
            arranged(self._problem(next(ops), dtype, (96, 80, 72)), *pair)
            for dtype in PLAIN_DTYPES
            for pair in pairs
        ]
        premerge += [
            arranged(self._problem(op, "tf32", (24, 520, 512)), "transposed", "transposed") for op in self.ops
        ]
        return _parameters(smoke, premerge)

    def epilogues(self) -> list[Any]:
        def cases(dtypes: Iterable[str], sizes: Sizes) -> Iterator[Problem]:
            for name, dtype, (alpha, beta) in zip(
                bias_names(self.ops[1]), dtypes, itertools.cycle(_SCALARS), strict=False
            ):
                yield arranged(self._problem(self.ops[1], dtype, sizes, alpha=alpha, beta=beta), bias=name)

        premerge = [each for dtype in PLAIN_DTYPES for each in cases(itertools.repeat(dtype), (65, 47, 33))]
        return _parameters(cases(itertools.cycle(PLAIN_DTYPES), (15, 9, 7)), premerge)

    def degenerate_sizes(self) -> list[Any]:
        """0 and 1 in each dimension, and 1 in all."""
        usual, axes = (2, 15, 9, 7), range(0 if self._batched else 1, 4)
        shapes = [(*usual[:axis], size, *usual[axis + 1 :]) for size in (0, 1) for axis in axes]
        shapes.append((1, 1, 1, 1))

        def problem(op: str, dtype: str, shape: tuple[int, ...]) -> Problem:
            return self._problem(op, dtype, (shape[1], shape[2], shape[3]), batch=shape[0])

        smoke = map(problem, itertools.cycle(self.ops), itertools.cycle(PLAIN_DTYPES), shapes)
        return _parameters(
            smoke, itertools.starmap(problem, itertools.product(self.ops, PLAIN_DTYPES, shapes))
        )

    def each_op_and_dtype(self, *trials: Trial, backend: Backend = Triton()) -> list[Any]:
        """The problems that have golden values. Whatever the trials, they share their kernels."""
        plain, biased = self.ops
        problems = [self._problem(plain, dtype, (17, 15, 31)) for dtype in PLAIN_DTYPES]
        problems += [self._problem(biased, dtype, (17, 15, 31), alpha=2, beta=0.5) for dtype in PLAIN_DTYPES]
        problems.append(self._tf32_problem(biased))
        return _parameters(problems, [self._tf32_problem(plain)], backend, trials)

    def ops_and_dtypes(self) -> list[Any]:
        """tf32 needs large sizes, so the smoke tier has it in one op: here the plain one."""
        return [
            pytest.param(
                op,
                dtype,
                marks=_marks("premerge" if (op, dtype) == (self.ops[1], "tf32") else "smoke", dtype),
            )
            for op in self.ops
            for dtype in OPS[op].dtypes
        ]

    @property
    def _batched(self) -> bool:
        return OPS[self.ops[0]].batched

    def _tf32_problem(self, op: str) -> Problem:
        return self._problem(op, "tf32", _TF32_EDGES[self.ops.index(op)], batch=1)

    def _problem(self, op: str, dtype: str, sizes: Sizes, batch: int = 2, **scalars: Any) -> Problem:
        return Problem(op, dtype, *sizes, batch=batch if self._batched else None, **scalars)


def _marks(tier: str, dtype: str) -> list[pytest.MarkDecorator]:
    return [pytest.mark.tier(tier), *[pytest.mark.needs("tf32")] * (dtype == "tf32")]


def _parameters(
    smoke: Iterable[Problem],
    premerge: Iterable[Problem],
    backend: Backend = Triton(),
    trials: tuple[Trial, ...] = (),
) -> list[Any]:
    tiers = dict.fromkeys(smoke, "smoke")
    tiers |= {problem: "premerge" for problem in premerge if problem not in tiers}
    return [
        pytest.param(request(each, backend, trials), id=str(each), marks=_marks(tier, each.dtype))
        for each, tier in tiers.items()
    ]
