"""What Inductor computes a GEMM with only under some settings is right too."""

import pytest

from gemmcheck.checker import Request
from gemmcheck.inductor import settings
from gemmcheck.oracle.trials import every_trial
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput


def named(word):
    return lambda candidates: [each for each in candidates if word in each.name]


@pytest.mark.parametrize(
    "problem",
    [
        "mm-bf16-1x133x700-b1:700",
        "mm-f32-133x1x77",
        pytest.param("bmm-f16-3x1x40x5000", marks=pytest.mark.tier("premerge")),
    ],
)
def test_the_reduction_that_max_autotune_makes_of_a_vector_product(gemm, problem):
    problem = Problem.parse(problem)
    gemm.check(Request(problem, trials=every_trial(problem), select=named("reduction")))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(
    ("setting", "problem", "word"),
    [
        ("triton.native_matmul=True", "mm-f16-133x67x200", "no-template"),
        ("triton.native_matmul=True", "bmm-bf16-2x33x67x64", "no-template"),
        ("triton.enable_persistent_tma_matmul=True", "mm-bf16-2000x1300x200", "persistent"),
        ("triton.enable_persistent_tma_matmul=True", "addmm-f16-133x259x77-bias259-alpha2", "persistent"),
        ("bmm_shared_a=True", "bmm-f16-70x33x40x48-a0:48:1", "shared_a"),
        ("triton.num_decompose_k_splits=4", "mm-f32-16x16x2048", "decompose_k"),
    ],
)
def test_a_choice_that_is_off_by_default(gemm, setting, problem, word):
    problem, count = Problem.parse(problem), gemm.run.by_tier(1, 4, None)
    request = Request(
        problem,
        trials=every_trial(problem),
        max_candidates=count,
        select=named(word),
        inductor=settings.parse([setting]),
    )
    try:
        offered = gemm.run.checker.offer(request).candidates
    except BadInput as missing:
        pytest.skip(str(missing))
    if not named(word)(offered):
        pytest.skip(f"with {setting}, this torch offers no such choice on {gemm.target.name}")
    gemm.check(request)
