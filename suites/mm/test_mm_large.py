"""Production sizes. A GPU runs them in full; the emulator executes chosen workgroups."""

import pytest

from gemmcheck.checker import Request
from gemmcheck.problem import Problem

known = pytest.mark.known_issue
PAST_32_BITS = [
    pytest.param("mm-bf16-32768x131072x1024-b1:1024", marks=known("empty-output-test-has-32-bits")),
    "mm-f16-32768x66000x32",  # the output
    pytest.param("mm-f16-4200000x16x512", marks=known("template-indices-have-32-bits")),  # A
    "addmm-bf16-16x4200000x512-b1:512",  # B
    "mm-f32-32768x16400x64",  # in bytes, though not in elements
]


@pytest.mark.parametrize("problem", PAST_32_BITS)
def test_indices_past_32_bits_reach_the_right_elements(gemm, problem):
    gemm.check(Request(Problem.parse(problem), max_candidates=gemm.run.by_tier(1, 8, None)))
