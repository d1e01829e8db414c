"""Faults that released PyTorch has had with CK, each in its smallest case. docs/ck.md explains them."""

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.checker import Request
from gemmcheck.problem import Problem

pytestmark = pytest.mark.needs("ck")
premerge = pytest.mark.tier("premerge")


def cases(*problems, **selection):
    requests = [Request(Problem.parse(problem), Ck(first=1, **selection)) for problem in problems]
    return pytest.mark.parametrize("case", requests, ids=str)


@pytest.mark.known_issue("ck-split-k-repeats-bias")
@cases("addmm-f16-128x32x1024-bias32-alpha2-beta0.5", split_k=4)
def test_split_k_adds_the_bias_once(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("ck-reads-ignored-bias")
@cases("addmm-f16-16x16x16-bias16-beta0")
def test_a_bias_is_not_read_when_beta_is_zero(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("ck-assumes-dense-batches")
@pytest.mark.known_issue("ck-reads-past-shared-batches")
@cases("bmm-bf16-3x64x32x320-a0:320:1-b10240:1:320")
def test_an_operand_may_be_shared_by_the_whole_batch(gemm, case):
    gemm.check(case)


# Its entry probes CK's header, so it needs no reminder once CK is fixed.
@pytest.mark.known_issue("ck-bf16-epilogue-casts", may_be_absent=True)
@cases("addmm-bf16-8x8x8-b1:8-bias8")
def test_the_epilogue_converts_its_result_to_bf16(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.known_issue("ck-size-limit-misses")
@cases("mm-bf16-65536x65536x8-b1:8", "mm-bf16-4096x64x128-a1048576:1-b1:128")
def test_a_matrix_past_2_gib_is_refused_or_right(gemm, case):
    result = gemm.run.result(case)
    if result.findings or not result.having("rejected"):
        gemm.judge(result)


@premerge
@cases("bmm-bf16-70000x16x16x16-b256:1:16")
def test_a_batch_may_exceed_the_grid_limit(gemm, case):
    gemm.check(case)
