"""Faults that were found in released PyTorch and Triton, each pinned on the case that showed it."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.triton import Triton
from gemmcheck.cases.functions import through_triton
from gemmcheck.checker import Request
from gemmcheck.core.results import Finding
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem


def with_config(problem, config):
    return Request(Problem.parse(problem), Triton((TritonConfig.parse(config),)))


@pytest.mark.known_issue("template-reads-ignored-bias")
def test_a_bias_of_nan_is_ignored_when_beta_is_zero(gemm):
    gemm.check(with_config("addmm-f16-64x64x64-beta0", "BLOCK_M=64,BLOCK_N=64,BLOCK_K=64"))


@pytest.mark.known_issue("scalar-bias-crashes-lowering")
def test_a_bias_without_dimensions_lowers(gemm):
    gemm.check(with_config("addmm-f16-16x16x16-biasscalar", "BLOCK_M=16,BLOCK_N=16,BLOCK_K=16"))


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("ping-pong-reads-cross-barrier")
def test_lds_reads_finish_before_the_barrier(gemm):
    config = "BLOCK_M=128,BLOCK_N=128,BLOCK_K=64,num_warps=8,matrix_instr_nonkdim=0"
    gemm.check(with_config("mm-f32-256x256x256", config))


@pytest.mark.needs("gpu")
@pytest.mark.known_issue("ptxas-miscompiles-negated-product", may_be_absent=True)
def test_a_product_may_be_negated_before_a_scaled_bias_is_added(gemm):
    """The fault is absent where torch ships a newer ptxas than Triton."""
    config = "BLOCK_M=64,BLOCK_N=32,BLOCK_K=32,num_stages=5,num_warps=8"
    gemm.check(with_config("addmm-f16-65x47x33-bias65x47-alpha-1-beta3", config))


@pytest.mark.needs("gpu")
@pytest.mark.known_issue("cublas-rounds-before-bias")
def test_aten_rounds_once_where_the_bias_is_a_column(gemm):
    gemm.check(Request(Problem.parse("addmm-bf16-8x40x40-b1:40-bias8x1"), Aten()))


@pytest.mark.parametrize("problem", ["mm-f16-97x97x1", "addmm-f16-97x97x1"])
def test_alignment_hints_hold_where_k_is_one(gemm, problem):
    """Both of A's strides are then 1. Later releases use no template here."""
    gemm.check(Request(Problem.parse(problem), max_candidates=gemm.run.by_tier(2, None, None)))


@pytest.mark.tier("premerge")
def test_alignment_hints_hold_where_a_tile_is_larger_than_the_matrix(gemm):
    gemm.check(Problem.parse("mm-f16-96x96x64-a1:96"))


@pytest.mark.parametrize("problem", ["mm-f16-16x16x512-b1:512", "addmm-bf16-16x16x512-b1:512"])
def test_the_choice_that_copies_b_first_is_right(gemm, problem):
    """ROCm offers it where K is 16 times M and N. The last candidates are no plain templates."""
    gemm.check(Request(Problem.parse(problem), select=lambda candidates: candidates[-2:]))


@pytest.mark.needs("mi")
@pytest.mark.parametrize(
    "scalars",
    [
        pytest.param("alpha2-beta0.5", marks=pytest.mark.known_issue("contiguous-addmm-drops-scalars")),
        "beta0",
    ],
)
def test_the_choice_that_copies_b_first_keeps_alpha_and_beta(gemm, scalars):
    """Since torch 2.14, beta=0 is lowered as mm, so only the other case must show the known issue."""
    problem = Problem.parse(f"addmm-f16-2x2x32-b1:32-{scalars}")
    gemm.check(Request(problem, select=lambda candidates: candidates[-1:]))


@pytest.mark.known_issue("padding-leaks-into-strides")
def test_padding_leaves_the_strides_of_the_result_alone(gemm):
    gemm.check(through_triton(Problem.parse("mm-f16-3x2x5"), "mode=padded"))


def test_warps_and_stages_reach_the_compiler(gemm):
    """The AMD options were once lost on the way, which the MFMA suite checks. These travel beside them."""
    config = "BLOCK_M=32,BLOCK_N=32,BLOCK_K=16,num_warps=2,num_stages=3"
    [kernel] = gemm.check(with_config("mm-f16-64x64x64", config)).candidates
    lost = [
        key
        for key in ("num_warps", "num_stages")
        if kernel.facts.get(f"compiled_{key}") != kernel.config[key]
    ]
    gemm.report(
        [Finding("option-dropped", f"{key} does not reach Triton", facts={"option": key}) for key in lost]
    )
