"""mm and addmm are as fast as in the baseline. Without a GPU: their kernels cost no more than they did."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.ck import Ck
from gemmcheck.backends.triton import Triton
from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import arranged

OPS = ("mm", "addmm")
SQUARE = Problem.of("mm", "2048x2048x2048", "f16")
DECODING = arranged(Problem.of("mm", "32x4096x4096", "bf16"), b="transposed")
LINEAR_LAYER = Problem.of("addmm", "1024x3072x768", "f16")


@pytest.mark.needs("gpu")
@pytest.mark.baseline(SQUARE, DECODING, LINEAR_LAYER, workload=OPS)
@pytest.mark.parametrize(
    "backend",
    [Triton(), pytest.param(Ck(), marks=pytest.mark.needs("ck")), Aten()],
    ids=lambda each: each.name,
)
def test_the_best_kernel_is_no_slower(timings, problem, backend):
    timings.assert_no_regression(problem, backend)


@pytest.mark.needs("emulator")
@pytest.mark.baseline(
    Problem.of("mm", "32x32x256", "bf16"), Problem.of("addmm", "16x32x128", "f16"), workload=OPS
)
@pytest.mark.parametrize("backend", [Triton()], ids=lambda each: each.name)
def test_no_candidate_costs_more(costs, problem, backend):
    costs.assert_no_regression(problem, backend)


@pytest.mark.tier("premerge")
@pytest.mark.needs("emulator", "ck")
@pytest.mark.baseline(Problem.of("mm", "264x136x200", "f16"), workload=())
@pytest.mark.parametrize("backend", [Ck(first=1)], ids=lambda each: each.name)
def test_the_first_ck_instance_costs_no_more(costs, problem, backend):
    costs.assert_no_regression(problem, backend)
