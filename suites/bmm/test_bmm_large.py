"""Production sizes. A GPU runs them in full; the emulator executes chosen workgroups."""

import pytest

from gemmcheck.checker import Request
from gemmcheck.problem import Problem


@pytest.mark.known_issue("batch-past-grid-limit")
@pytest.mark.parametrize("problem", ["bmm-f16-70000x16x24x32", "baddbmm-bf16-131071x16x16x16"])
def test_a_batch_past_the_grids_limit_runs(gemm, problem):
    gemm.check(Request(Problem.parse(problem), max_candidates=gemm.run.by_tier(1, 8, None)))


@pytest.mark.parametrize("problem", ["bmm-bf16-8200x512x512x32", "bmm-f16-33000x256x16x256"])
def test_batch_offsets_past_32_bits_reach_the_right_elements(gemm, problem):
    gemm.check(Request(Problem.parse(problem), max_candidates=gemm.run.by_tier(1, 8, None)))
