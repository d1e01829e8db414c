"""bmm is as fast as in the baseline. Without a GPU: its kernels cost no more than they did."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.ck import Ck
from gemmcheck.backends.triton import Triton
from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import arranged

OPS = ("bmm", "baddbmm")
ATTENTION_SCORES = arranged(Problem.of("bmm", "32x1024x1024x128", "bf16"), b="transposed")
ATTENTION_VALUES = Problem.of("bmm", "32x1024x128x1024", "f16")
EXPERTS = arranged(Problem.of("bmm", "8x256x2048x2048", "bf16"), b="transposed")


@pytest.mark.needs("gpu")
@pytest.mark.baseline(ATTENTION_SCORES, ATTENTION_VALUES, EXPERTS, workload=OPS)
@pytest.mark.parametrize(
    "backend",
    [Triton(), pytest.param(Ck(), marks=pytest.mark.needs("ck")), Aten()],
    ids=lambda each: each.name,
)
def test_the_best_kernel_is_no_slower(timings, problem, backend):
    timings.assert_no_regression(problem, backend)


@pytest.mark.needs("emulator")
@pytest.mark.baseline(Problem.of("bmm", "2x133x259x77", "f16"), workload=OPS)
@pytest.mark.parametrize("backend", [Triton()], ids=lambda each: each.name)
def test_no_candidate_costs_more(costs, problem, backend):
    costs.assert_no_regression(problem, backend)
