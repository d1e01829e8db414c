"""The GEMMs of the published models in fixtures/workloads are as fast as in the baseline."""

import pytest

from gemmcheck import workloads
from gemmcheck.backends.aten import Aten
from gemmcheck.backends.ck import Ck
from gemmcheck.backends.triton import Triton
from gemmcheck.support.files import FIXTURES

PROBLEMS = [
    problem
    for path in sorted((FIXTURES / "workloads").glob("*.csv"))
    for problem in workloads.read(path).calls
]


@pytest.mark.tier("nightly")
@pytest.mark.needs("gpu")
@pytest.mark.baseline(*PROBLEMS, workload=())
@pytest.mark.parametrize(
    "backend",
    [Triton(), pytest.param(Ck(), marks=pytest.mark.needs("ck")), Aten()],
    ids=lambda each: each.name,
)
def test_a_published_models_best_kernel_is_no_slower(timings, problem, backend):
    timings.assert_no_regression(problem, backend)
