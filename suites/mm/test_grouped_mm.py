"""`torch._grouped_mm` and its scaled form are right in each 2D and 3D form, whatever the groups' sizes."""

import pytest
from hypothesis import strategies as st

from gemmcheck.backends.aten import Aten
from gemmcheck.cases.functions import through_triton
from gemmcheck.cases.special import a_few, grouped_problems, in_fp8_of
from gemmcheck.cases.special_survey import grouped_layouts
from gemmcheck.checker import Request
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem

pytestmark = pytest.mark.needs("grouped")
# Each has an empty group and a ragged one. Along M there is also one of a single row.
FORMS = ["140x32x80-groups7:0:132:1", "40x96x80-ngroups16:0:80", "40x32x112-kgroups16:0:96", "3x40x32x80"]
in_fp8 = pytest.mark.needs("fp8", "grouped-fp8")
SCALED = [pytest.param(f"scaled_grouped_mm-E4M3-{form}", marks=in_fp8) for form in FORMS]
PLAIN = [f"grouped_mm-bf16-{form}" for form in FORMS]
# In f32, only the tiles of 16 rows fit in 64 KiB of LDS, and Inductor offers those up to this many rows.
MOST_ROWS_IN_F32 = 32
in_tf32 = pytest.mark.known_issue("grouped-mm-multiplies-in-tf32")


@pytest.mark.parametrize("problem", [*PLAIN, *SCALED])
def test_every_trial_is_right(gemm, problem):
    gemm.check(a_few(in_fp8_of(gemm.target, problem), gemm.run.by_tier(2, 8, None)))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(
    "problem",
    [
        "grouped_mm-f16-136x32x80-a1:136-b2560:1:80-groups8:0:128",
        pytest.param("grouped_mm-f32-24x32x72-kgroups8:0:64", marks=in_tf32),
    ],
)
def test_other_dtypes_and_layouts(gemm, problem):
    with gemm.skipping_what_is_not_served():  # older releases compile bf16 alone
        gemm.check(a_few(Problem.parse(problem), gemm.run.by_tier(2, 8, None)))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize("problem", [each.problem for each in grouped_layouts()], ids=str)
def test_each_form_with_operands_by_row_and_by_column(gemm, problem):
    gemm.check(a_few(problem, gemm.run.by_tier(1, 1, 8)))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(
    "problem",
    [
        "grouped_mm-bf16-40x32x80-b1073741824:32:1-groups7:0:33",
        "grouped_mm-bf16-40x32x112-a67108864:1-kgroups24:0:88",
        pytest.param("scaled_grouped_mm-E4M3-3x40x32x80-a1073741824:80:1-fast", marks=in_fp8),
        pytest.param("scaled_grouped_mm-E4M3-40x96x80-a1073741824:80:1-ngroups16:0:80", marks=in_fp8),
    ],
)
def test_an_operand_past_32_bits_is_read_without_descriptors(gemm, problem):
    gemm.check(Request(in_fp8_of(gemm.target, problem), max_candidates=gemm.run.by_tier(1, 1, 4)))


@in_fp8
@pytest.mark.tier("premerge")
def test_fast_accumulation_is_right(gemm):
    problem = in_fp8_of(gemm.target, "scaled_grouped_mm-E4M3-140x32x80-fast-groups7:0:132:1")
    gemm.check(a_few(problem, gemm.run.by_tier(1, 2, None)))


@pytest.mark.tier("premerge")
def test_a_dynamic_size_may_take_another_value(gemm):
    gemm.check(through_triton(Problem.parse(PLAIN[3]), "dynamic=m48"))


def test_results_equal_the_golden_values(gemm):
    problem = Problem.parse("grouped_mm-bf16-17x16x32-groups7:0:9:1")
    gemm.check(Request(problem, trials=(Trial.GOLDEN,), max_candidates=gemm.run.by_tier(2, 8, None)))


def test_any_groups(gemm):
    gemm.holds_for(st.builds(a_few, grouped_problems(["bf16"]), st.just(1)), examples=(1, 6, 50))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_any_groups_in_other_dtypes(gemm, dtype):
    problems = grouped_problems([dtype]).filter(lambda each: dtype != "f32" or each.m <= MOST_ROWS_IN_F32)
    with gemm.skipping_what_is_not_served():
        gemm.holds_for(st.builds(a_few, problems, st.just(1)), examples=(1, 3, 20))


def test_a_fused_epilogue_follows_each_group(gemm):
    gemm.check(through_triton(Problem.parse(PLAIN[0]), "fused=relu"))


def test_the_experts_of_a_production_size_are_right(gemm):
    problem = Problem.parse("grouped_mm-bf16-8192x4096x1024-groups1500:0:37:2048:1:4606")
    gemm.check(Request(problem, max_candidates=gemm.run.by_tier(1, 4, None)))


@pytest.mark.needs("gpu")
@pytest.mark.parametrize("problem", [*PLAIN, *SCALED])
def test_aten_is_right(gemm, problem):
    gemm.check(Request(in_fp8_of(gemm.target, problem), Aten()))
