"""`torch._int_mm` is exact, and so are the prologues and epilogues that change a dtype."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.cases.functions import through_triton
from gemmcheck.cases.special import a_few
from gemmcheck.cases.strategies import problems
from gemmcheck.checker import Request
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem

premerge = pytest.mark.tier("premerge")


@pytest.mark.parametrize(
    "problem",
    [
        "int_mm-i8-33x47x97",
        "int_mm-i8-256x272x528-b1:528",
        "int_mm-i8-17x16x131056-b1:131056",  # the largest sums that 32 bits hold
    ],
)
def test_every_trial_is_exact(gemm, problem):
    gemm.check(a_few(Problem.parse(problem), gemm.run.by_tier(3, None, None)))


def test_results_equal_the_golden_values(gemm):
    gemm.check(Request(Problem.parse("int_mm-i8-17x15x31"), trials=(Trial.GOLDEN,)))


def test_any_problem(gemm):
    generated = problems("int_mm", "i8", largest_tile=gemm.run.by_tier(32, 128, 256))
    usable = generated.filter(lambda each: each.flops and min(each.m, each.n, each.k) > 1)
    gemm.holds_for(usable.map(lambda each: a_few(each, 2)), examples=(1, 8, 80))


def test_a_fused_epilogue_keeps_the_integers(gemm):
    gemm.check(through_triton(Problem.parse("int_mm-i8-33x47x97"), "fused=relu"))


def test_a_production_size_is_exact(gemm):
    gemm.check(
        Request(
            Problem.parse("int_mm-i8-4096x14336x1024-b1:1024"), max_candidates=gemm.run.by_tier(1, 4, None)
        )
    )


@pytest.mark.parametrize(
    "problem",
    [
        "mm-bf16-33x47x97-b1:97-btypei8",
        "addmm-f16-33x47x97-bias47-biastypef32",
        pytest.param("addmm-f16-33x48x96-bias48-btypei8", marks=premerge),
        pytest.param("mm-f32-33x47x97-btypei8", marks=premerge),
        pytest.param("addmm-bf16-33x47x97-bias33x47-biastypef16", marks=premerge),
    ],
)
def test_int8_weights_and_a_bias_of_another_dtype(gemm, problem):
    gemm.check(a_few(Problem.parse(problem), gemm.run.by_tier(1, 4, None)))


@pytest.mark.needs("gpu")
def test_aten_is_exact(gemm):
    gemm.check(Request(Problem.parse("int_mm-i8-40x48x96-b1:96"), Aten()))
