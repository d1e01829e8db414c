"""Whole functions that take a GEMM through each of Inductor's graph passes, fusions and kinds of view."""

from contextlib import suppress

from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import FUSED, Function
from gemmcheck.problem.layouts import arranged
from gemmcheck.support.errors import BadInput

_VIEWS = {"sliced": "sliced", "split": "padded", "selected": "stepped", "strided": "padded-transposed"}


def surveyed_functions() -> list[tuple[Problem, Function]]:
    problems = [
        Problem("mm", "f16", 37, 27, 43),
        arranged(Problem("addmm", "bf16", 40, 24, 72), b="transposed"),
        Problem("addmm", "f32", 37, 27, 43, alpha=2, beta=0.5),
        Problem("bmm", "bf16", 37, 27, 43, batch=3),
        Problem("baddbmm", "f16", 40, 24, 72, batch=2, alpha=-1, beta=3),
    ]
    words = [*(f"fused={step}" for step in FUSED), "mode=padded", "dynamic=m48+n32+k64"]
    cases = [(problem, each) for problem in problems for each in words]
    cases += [
        (arranged(problem, layout, layout), f"views={way}")
        for problem in (problems[0], problems[3])
        for way, layout in _VIEWS.items()
    ]
    usable = []
    for problem, each in cases:
        with suppress(BadInput):  # not every step suits every op
            Function.parse(each).check(problem)
            usable.append((problem, Function.parse(each)))
    return usable
