"""`a @ b + c @ d`, which Inductor computes in one template, is right in every dtype and layout."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.cases.designed import surveyed
from gemmcheck.cases.functions import through_triton
from gemmcheck.cases.strategies import problems
from gemmcheck.checker import Request
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial
from gemmcheck.problem import Problem

SMALL = [f"mm_plus_mm-{dtype}-17x15x31" for dtype in ("f16", "bf16", "f32")]


@pytest.mark.parametrize("problem", SMALL)
def test_every_trial_is_right(gemm, problem):
    gemm.check(Request(Problem.parse(problem), trials=(Trial.GOLDEN, Trial.REALS, *SPECIAL_VALUES)))


@pytest.mark.parametrize(
    "problem",
    [
        "mm_plus_mm-f16-129x127x131-a1:129-d1:131+3",  # every config, and the two products in other layouts
        pytest.param("mm_plus_mm-bf16-256x256x256", marks=pytest.mark.tier("premerge")),
        pytest.param("mm_plus_mm-f32-160x144x192-b1:192-c1:160", marks=pytest.mark.tier("premerge")),
    ],
)
def test_each_product_has_strides_of_its_own(gemm, problem):
    gemm.check(Problem.parse(problem))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
def test_any_problem_that_has_a_template(gemm, dtype):
    generated = problems("mm_plus_mm", dtype, largest_tile=128).filter(
        lambda each: each.k > 16 and each.flops
    )
    gemm.holds_for(generated.map(Request), examples=(1, 2, 30))


@pytest.mark.parametrize("case", surveyed("mm_plus_mm"))
def test_any_two_features_together(gemm, case):
    gemm.check(case)


def test_a_fused_epilogue_follows_the_sum(gemm):
    gemm.check(through_triton(Problem.parse(SMALL[0]), "fused=relu"))


@pytest.mark.needs("gpu")
@pytest.mark.parametrize("problem", SMALL)
def test_aten_is_right(gemm, problem):
    gemm.check(Request(Problem.parse(problem), Aten()))
