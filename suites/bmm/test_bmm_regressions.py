"""Faults that were found in released PyTorch, each pinned on the case that showed it."""

import pytest

from gemmcheck.checker import Request
from gemmcheck.problem import Problem


@pytest.mark.known_issue("batched-template-reads-ignored-bias")
def test_a_bias_of_nan_is_ignored_when_beta_is_zero(gemm):
    gemm.check(Request(Problem.parse("baddbmm-f16-2x64x64x64-beta0"), max_candidates=1))


@pytest.mark.tier("premerge")
def test_alignment_hints_hold_where_a_tile_is_larger_than_the_matrix(gemm):
    gemm.check(Problem.parse("bmm-f16-2x96x96x64-a6144:1:96"))
