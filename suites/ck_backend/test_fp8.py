"""CK's instances of `torch._scaled_mm`. Each takes about a minute to build."""

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.cases.functions import through_ck
from gemmcheck.cases.special import in_fp8_of
from gemmcheck.checker import Request
from gemmcheck.oracle.trials import every_trial

pytestmark = [pytest.mark.needs("ck", "fp8"), pytest.mark.tier("premerge")]
WITH_BIAS = "scaled_mm-E4M3-{}-bias{}"
known = pytest.mark.known_issue
BY_COLUMN = [known("ck-takes-row-scale-by-column"), known("ck-reads-past-row-scale")]


@pytest.mark.parametrize(
    "problem",
    [
        pytest.param("scaled_mm-E4M3-64x128x256-scalesrow", marks=BY_COLUMN),
        pytest.param("scaled_mm-E4M3-61x48x272-bias48-scalesrow", marks=BY_COLUMN[0]),
        pytest.param("scaled_mm-E4M3-64x128x256", marks=known("ck-rounds-before-scale")),
        "scaled_mm-E4M3-61x48x272-bias48-scales1x1-fast",
    ],
)
def test_each_kind_of_scale_with_and_without_a_bias(gemm, problem):
    problem = in_fp8_of(gemm.target, problem)
    gemm.check(Request(problem, Ck(first=gemm.run.by_tier(1, 1, 4)), every_trial(problem)))


def test_the_second_form_of_the_call(gemm):
    problem = in_fp8_of(gemm.target, "scaled_mm_v2-E4M3-61x48x272-bias48-scales1x1-fast")
    with gemm.skipping_what_is_not_served():
        gemm.check(Request(problem, Ck(first=1)))


def test_the_whole_function(gemm):
    gemm.check(through_ck(in_fp8_of(gemm.target, WITH_BIAS.format("64x128x256", 128)), "fused=relu"))


def test_a_production_size(gemm):
    gemm.check(Request(in_fp8_of(gemm.target, WITH_BIAS.format("4096x14336x1024", 14336)), Ck(first=1)))
