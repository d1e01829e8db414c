"""`torch._scaled_mm` is right in each fp8 type, with each kind of scale and each output."""

import pytest
from hypothesis import strategies as st

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.triton import Triton
from gemmcheck.cases.functions import through_triton
from gemmcheck.cases.special import a_few, in_fp8_of, scaled_problems
from gemmcheck.checker import Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.oracle.trials import Trial

pytestmark = pytest.mark.needs("fp8")
premerge = pytest.mark.tier("premerge")
# E4M3 and E5M2 stand for the target's own forms of these types.
KINDS = [
    "scaled_mm-E4M3-33x48x272",
    "scaled_mm-E4M3-33x48x272-bias48-scalesrow-fast",
    "scaled_mm-E5M2-17x32x144-bias32-outf16-btypeE4M3",
    "scaled_mm-E4M3-1x32x144-outf32-btypeE5M2-scales1x1",
    pytest.param("scaled_mm-E4M3-17x32x144-a160:1+16-b1:176", marks=premerge),
    pytest.param(
        "scaled_mm-E4M3-17x32x144-scales1",
        marks=pytest.mark.known_issue("scale-of-one-dimension-crashes-lowering"),
    ),
]


@pytest.mark.parametrize("problem", KINDS)
def test_every_trial_is_right(gemm, problem):
    gemm.check(a_few(in_fp8_of(gemm.target, problem), gemm.run.by_tier(3, 12, None)))


@pytest.mark.parametrize("problem", [KINDS[0], KINDS[1], pytest.param(KINDS[3], marks=premerge)])
def test_the_second_form_of_the_call_is_right(gemm, problem):
    problem = in_fp8_of(gemm.target, problem.replace("scaled_mm", "scaled_mm_v2"))
    with gemm.skipping_what_is_not_served():  # older releases leave it to ATen
        gemm.check(a_few(problem, gemm.run.by_tier(1, 4, None)))


@pytest.mark.parametrize(
    "out",
    ["e4m3fn", pytest.param("e5m2", marks=pytest.mark.known_issue("scaled-mm-accumulates-in-e5m2"))],
)
def test_an_fp8_output_is_rounded_and_saturates(gemm, out):
    problem = in_fp8_of(gemm.target, f"scaled_mm-E4M3-33x48x272-out{out}")
    gemm.check(a_few(problem, gemm.run.by_tier(1, 4, None)))


@pytest.mark.known_issue("mixed-fp8-types-are-swapped")
def test_each_operand_is_read_in_its_own_type(gemm):
    # Triton chooses the MFMA size, as some releases cannot compile so short a tile with a given one.
    tile = Triton((TritonConfig(16, 16, 32, matrix_instr_nonkdim=0),))
    gemm.check(Request(in_fp8_of(gemm.target, "scaled_mm-E4M3-16x16x32-btypeE5M2"), tile))


def test_results_equal_the_golden_values(gemm):
    problem = in_fp8_of(gemm.target, "scaled_mm-E4M3-17x16x144-bias16-scalesrow")
    gemm.check(Request(problem, trials=(Trial.GOLDEN,)))


@premerge
def test_every_candidate_at_its_full_tile(gemm):
    gemm.check(in_fp8_of(gemm.target, "scaled_mm-E4M3-257x272x528-bias272-scalesrow"))


@premerge
def test_the_shortest_k_is_right_or_left_to_aten(gemm):
    with gemm.skipping_what_is_not_served():
        gemm.check(a_few(in_fp8_of(gemm.target, "scaled_mm-E4M3-33x48x16"), gemm.run.by_tier(1, 4, None)))


def test_any_problem(gemm):
    generated = scaled_problems(gemm.target.fp8)
    gemm.holds_for(st.builds(a_few, generated, st.just(2)), examples=(1, 8, 80))


def test_a_fused_epilogue_follows_the_scales(gemm):
    gemm.check(through_triton(in_fp8_of(gemm.target, KINDS[1]), "fused=relu"))


@premerge
def test_a_fused_epilogue_follows_the_second_form_of_the_call(gemm):
    problem = in_fp8_of(gemm.target, KINDS[1].replace("scaled_mm", "scaled_mm_v2"))
    with gemm.skipping_what_is_not_served():
        gemm.check(through_triton(problem, "fused=relu"))


def test_a_production_size_is_right(gemm):
    problem = in_fp8_of(gemm.target, "scaled_mm-E4M3-4096x14336x1024-scalesrow")
    gemm.check(Request(problem, max_candidates=gemm.run.by_tier(1, 4, None)))


@pytest.mark.needs("gpu")
@pytest.mark.parametrize("problem", KINDS[:3])
def test_aten_is_right(gemm, problem):
    gemm.check(Request(in_fp8_of(gemm.target, problem), Aten()))
