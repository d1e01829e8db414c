"""CK's instances of `torch._scaled_mm`. Each takes about a minute to build."""

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.cases.special import in_fp8_of
from gemmcheck.checker import Request
from gemmcheck.oracle.trials import every_trial

pytestmark = [pytest.mark.needs("ck", "fp8"), pytest.mark.tier("premerge")]
known = pytest.mark.known_issue
BY_COLUMN = [known("ck-takes-row-scale-by-column"), known("ck-reads-past-row-scale")]


@pytest.mark.parametrize("problem", [pytest.param("scaled_mm-E4M3-64x128x256-scalesrow", marks=BY_COLUMN)])
def test_row_scales_reach_their_rows(gemm, problem):
    problem = in_fp8_of(gemm.target, problem)
    gemm.check(Request(problem, Ck(first=gemm.run.by_tier(1, 1, 4)), every_trial(problem)))
