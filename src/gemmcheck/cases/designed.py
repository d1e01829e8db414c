"""Cases that reach each tile edge, layout and bias shape by design, for a pair of ops such as (mm, addmm).

The smoke tier has each edge and layout once. The premerge tier adds the survey, in which every two features
of a problem meet, and the problems that are made for each config. It checks fewer candidates on each of
those, since a new problem reaches more than another tile on an old one.
"""

import dataclasses
import functools
import itertools
import zlib
from collections.abc import Iterable
from typing import Any

import pytest

from gemmcheck.backends.triton import Triton
from gemmcheck.cases.special import shuffled
from gemmcheck.cases.survey import SIZES, Surveyed, for_config, large_and_dense, other_choices, survey
from gemmcheck.checker import Request
from gemmcheck.core.candidate import Backend, Candidate
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.oracle.trials import Trial, every_trial
from gemmcheck.problem import OPS, Problem
from gemmcheck.problem.layouts import arranged, layout_names

Sizes = tuple[int, int, int]
PLAIN_DTYPES = ("f16", "bf16", "f32")

# 256 is a multiple of every tile and clamps none, so each candidate meets each edge in each dimension.
_EDGES = ((255, 256, 257), (256, 257, 255), (257, 255, 256))
# Multiples of 16 let Triton vectorise and pipeline, which is other code. 288 ends inside most tiles.
_ALIGNED = ((256, 256, 256), (288, 160, 192))
# Inductor asks for TF32 only where M >= 16 and N, K >= 512.
_TF32_EDGES = ((17, 513, 512), (16, 512, 513))
_TF32_WIDE_EDGES = ((255, 512, 513), (256, 513, 767), (257, 767, 512))


def request(problem: Problem, backend: Backend = Triton(), trials: tuple[Trial, ...] = ()) -> Request:
    """In the suites, a tf32 case counts only if its kernel uses TF32. With alpha = 0 it need not multiply."""
    return Request(problem, backend, trials, requires_tf32=problem.tf32 and problem.alpha != 0)


class DesignedCases:
    """Each method gives pytest parameters whose value is a `Request`."""

    def __init__(self, plain: str, biased: str) -> None:
        self.ops = (plain, biased)

    def tile_edges(self) -> list[Any]:
        """The premerge tier gives each problem a third of the candidates, in turns.

        So every candidate still meets every edge in each op, and every dtype in each op.
        """
        turns = zip(itertools.cycle(self.ops), itertools.cycle(PLAIN_DTYPES), _EDGES + _ALIGNED)
        smoke = [self._problem(*turn, batch=1) for turn in turns]
        parameters = _parameters(smoke, map(self._tf32_problem, self.ops))
        for dtypes, shapes, batch in ((PLAIN_DTYPES, _EDGES + _ALIGNED, 2), (("tf32",), _TF32_WIDE_EDGES, 1)):
            for turn in itertools.product(*map(enumerate, (self.ops, dtypes, shapes))):
                places, (op, dtype, sizes) = zip(*turn, strict=True)
                if (problem := self._problem(op, dtype, sizes, batch)) not in smoke:
                    parameters += _in_thirds(problem, sum(places))
        return parameters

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
        premerge = [
            arranged(self._problem(op, "tf32", (24, 520, 512)), "transposed", "transposed") for op in self.ops
        ]
        return _parameters(smoke, premerge)

    def epilogues(self) -> list[Any]:
        """Every bias shape with every pair of scalars."""
        rows = survey(
            self.ops[1:],
            paired=[("bias", "scalars"), ("bias", "dtype"), ("scalars", "dtype")],
            dtype=PLAIN_DTYPES,
            m=[15],
            n=[9],
            k=[7],
            a=["contiguous"],
            b=["contiguous"],
        )
        linear = arranged(self._problem(self.ops[1], "bf16", (24, 48, 32)), b="transposed")  # nn.Linear's
        return _parameters([linear], []) + _with_few_candidates(rows, "smoke", 1)

    def other_choices(self) -> list[Any]:
        """Subgraph choices and replacement kernels. The smoke tier takes those with both scalars."""
        return [
            pytest.param(
                Request(each.problem, select=_without_plain_templates),
                id=str(each.problem),
                marks=_marks("premerge" if 1 in (each.problem.alpha, each.problem.beta) else "smoke", "f32"),
            )
            for each in other_choices(self.ops)
        ]

    def large_and_dense(self) -> list[Any]:
        return _with_few_candidates(large_and_dense(self.ops), "premerge", 2)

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


def surveyed(*ops: str) -> list[Any]:
    """Parameters for the premerge tier, in which every two features of a problem meet."""
    shortest = max(OPS[op].smallest_template_k for op in ops)
    # Below that, an op without replacement kernels is ATen's alone.
    k = [name for name, sizes in SIZES.items() if shortest <= 2 or min(sizes) >= shortest]
    return _with_few_candidates(survey(ops, k=k), "premerge", 2)


def generated(problem: Problem, tier: str) -> Request:
    """For a problem that Hypothesis drew."""
    if tier != "premerge":
        return request(problem)
    return dataclasses.replace(request(problem), max_candidates=6, select=shuffled)


def for_each_config(configs: Iterable[TritonConfig], op: str) -> list[Request]:
    """Each config on the problems that are made for it. The smallest of them gets every trial."""
    requests = []
    for config in configs:
        cases = [each.problem for each in for_config(config, op)]
        smallest = min(cases, key=lambda each: each.flops, default=None)
        for problem in cases:
            trials = every_trial(problem) if problem is smallest else ()
            requests.append(request(problem, Triton(configs=(config,)), trials))
    return requests


def _with_few_candidates(rows: Iterable[Surveyed], tier: str, count: int) -> list[Any]:
    """The candidates differ from problem to problem, and are the same in every run."""
    return [
        pytest.param(
            Request(
                problem,
                # Rendering is most of a lowering. The spare ones replace those that do not fit the GPU.
                Triton(sample=(count + 4, zlib.crc32(str(problem).encode()))),
                trials=every_trial(problem) if tier != "smoke" else (),
                max_candidates=count,
                select=shuffled,
            ),
            id=str(problem),
            marks=_marks(tier, problem.dtype),
        )
        for problem in dict.fromkeys(each.problem for each in rows)
    ]


def _in_thirds(problem: Problem, turn: int) -> list[Any]:
    """One third of the candidates is for the premerge tier, and the rest for the nightly tier."""

    def part(tier: str, candidates: list[Candidate]) -> list[Candidate]:
        third = candidates[turn % 3 :: 3]
        return third if tier == "premerge" else [each for each in candidates if each not in third]

    return [
        pytest.param(
            dataclasses.replace(request(problem), select=functools.partial(part, tier)),
            id=f"{problem}{suffix}",
            marks=_marks(tier, problem.dtype),
        )
        for tier, suffix in (("premerge", ""), ("nightly", "-rest"))
    ]


def _without_plain_templates(candidates: list[Candidate]) -> list[Candidate]:
    """One template stands in where Inductor offers nothing else."""
    return [each for each in candidates if not each.config] or shuffled(candidates)[:1]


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
