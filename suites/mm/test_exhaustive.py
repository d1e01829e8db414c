"""A seeded sample of the exhaustive config list, which users reach with one environment variable."""

import zlib

import pytest

from gemmcheck.backends.triton import Triton
from gemmcheck.cases.special import in_fp8_of
from gemmcheck.checker import Request
from gemmcheck.problem import Problem

# Large enough that no tile is clamped; aligned and ragged.
PROBLEMS = [
    "mm-f16-256x256x256",
    "addmm-bf16-256x256x256-b1:256",
    "mm-f32-144x160x272-a1:144",
    "addmm-f16-133x131x137",
    "mm-bf16-144x160x272-a1:144",
    pytest.param("mm-tf32-256x512x512", marks=pytest.mark.needs("tf32")),
    "int_mm-i8-256x256x272-b1:272",
    pytest.param("scaled_mm-E4M3-256x256x272-scalesrow", marks=pytest.mark.needs("fp8")),
    pytest.param("scaled_mm-E5M2-144x160x272-btypeE4M3", marks=pytest.mark.needs("fp8")),
]


@pytest.mark.tier("premerge")
@pytest.mark.parametrize("forward_options", [False, True], ids=["as-passed", "forwarded"])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_configs_of_the_exhaustive_list_are_right(gemm, problem, forward_options):
    seed = gemm.run.seed + zlib.crc32(problem.encode()) + forward_options
    sample = (gemm.run.by_tier(0, 6, 30), seed)
    backend = Triton(exhaustive=True, sample=sample, forward_options=forward_options)
    gemm.check(Request(in_fp8_of(gemm.target, problem), backend))


@pytest.mark.needs("mi")
@pytest.mark.known_issue("exhaustive-list-divides-by-zero")
def test_the_smallest_group_of_tiles_is_not_empty(gemm):
    def smallest(candidates):
        return [min(candidates, key=lambda each: each.config["GROUP_M"])]

    backend = Triton(exhaustive=True, sample=(16, 0))
    gemm.check(Request(Problem.parse("mm-f16-64x64x64"), backend, select=smallest))
